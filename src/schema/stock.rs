//! The names and types of the spec fields of awx-operator 2.19.1, for when no CRD is at hand.

use std::{collections::BTreeMap, sync::LazyLock};

use super::{Schema, shape::Shape};

/// Names are separated by white space, and `{a,b}` stands for each of its parts.
const TEXT: &str = "
    admin_{email,user} api_{urlpattern_prefix,version} ca_trust_bundle deployment_type hostname kind
    receptor_log_level nginx_worker_cpu_affinity {csrf,session}_cookie_secure
    {admin_password,broadcast_websocket,secret_key,ee_pull_credentials,image_pull}_secret
    {bundle_cacert,ldap_cacert,ldap_password}_secret {,old_}postgres_configuration_secret
    {,redis_,postgres_,init_container_,metrics_utility_}image{,_version} {,metrics_utility_}image_pull_policy
    control_plane_{ee_image,priority_class} init_projects_container_image init_container_extra_commands
    {,web_,task_}{annotations,node_selector,tolerations,topology_spread_constraints}
    {web,task,ee,rsyslog}_extra_env {,postgres_}extra_volumes
    {web,task,ee,rsyslog,init_container,postgres}_extra_volume_mounts
    service_{type,labels,annotations,account_annotations} loadbalancer_{class,ip,protocol}
    ingress_{type,annotations,api_version,class_name,controller,path,path_type,tls_secret}
    route_{api_version,host,tls_secret,tls_termination_mechanism}
    postgres_{init_container_commands,label_selector,priority_class,selector,storage_class,tolerations}
    projects_{,use_}existing_claim projects_storage_{access_mode,class,size}
    metrics_utility_{configmap,secret,ship_target} metrics_utility_cronjob_{gather,report}_schedule
    metrics_utility_pvc_claim{,_size,_storage_class}";

const BOOLEAN: &str = "
    auto_upgrade create_preload_data development_mode garbage_collect_secrets ipv6_disabled no_log
    projects_persistence set_self_labels task_privileged {web,task}_manage_replicas
    metrics_utility_{,console_}enabled postgres_{data_volume_init,keep_pvc_after_upgrade,keepalives}";

const INTEGER: &str = "
    {,web_,task_}replicas {loadbalancer,nodeport}_port termination_grace_period_seconds
    {nginx,uwsgi}_listen_queue_size nginx_worker_{connections,processes} uwsgi_processes
    postgres_keepalives_{count,idle,interval}
    {web,task}_{liveness,readiness}_{failure_threshold,initial_delay,period,timeout}";

const TEXT_LISTS: &str = "additional_labels image_pull_secrets postgres_extra_args redis_capabilities {web,task,rsyslog}_{args,command}";

pub static STOCK: LazyLock<Schema> = LazyLock::new(|| {
    let list = |item| Shape::List(Box::new(item));
    let texts = |names| map([(names, Shape::Text)]);
    let requirements = |resources| map([("requests limits", texts(resources))]);
    Schema::with_own_fields(map([
        (TEXT, Shape::Text),
        (BOOLEAN, Shape::Boolean),
        (INTEGER, Shape::Integer),
        (TEXT_LISTS, list(Shape::Text)),
        ("{,web_,task_}affinity", map([("{node,pod,podAnti}Affinity", Shape::open_map())])),
        ("{,postgres_}security_context_settings", Shape::open_map()),
        (
            "{web,task,ee,redis,rsyslog,init_container}_resource_requirements",
            requirements("cpu memory {,ephemeral-}storage"),
        ),
        ("postgres_init_container_resource_requirements", requirements("cpu memory storage")),
        ("postgres_resource_requirements", requirements("cpu memory")),
        ("postgres_storage_requirements", requirements("storage")),
        ("ee_images", list(texts("name image"))),
        ("ingress_hosts", list(texts("hostname tls_secret"))),
        ("host_aliases", list(map([("ip", Shape::Text), ("hostnames", list(Shape::Text))]))),
        ("extra_settings", list(map([("setting", Shape::Text), ("value", Shape::Any)]))),
        ("extra_settings_files", map([("configmaps secrets", list(texts("name key")))])),
    ]))
});

fn map<const N: usize>(groups: [(&str, Shape); N]) -> Shape {
    let mut fields = BTreeMap::new();
    for (names, shape) in groups {
        fields.extend(names.split_whitespace().flat_map(expand).map(|name| (name, shape.clone())));
    }
    Shape::Map { fields, others: None }
}

fn expand(pattern: &str) -> Vec<String> {
    match pattern.split_once('{').and_then(|(head, rest)| Some((head, rest.split_once('}')?))) {
        Some((head, (parts, tail))) => {
            parts.split(',').flat_map(|part| expand(&format!("{head}{part}{tail}"))).collect()
        }
        None => vec![pattern.to_owned()],
    }
}
