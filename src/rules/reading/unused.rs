//! Fields that the operator reads only when others have certain values. No rule but `ignored-field` sees them.

use crate::rules::Subject;

pub struct Unused {
    pub field: String,
    /// Why, and what to do instead.
    pub reason: &'static str,
}

pub fn find(subject: &Subject) -> Vec<Unused> {
    let is_external = subject.has_external_database();
    let unused =
        |field: &String| Some(Unused { reason: reason(subject, field, is_external)?, field: field.clone() });
    subject.awx.spec.keys().filter_map(unused).collect()
}

fn reason(subject: &Subject, field: &str, is_external: bool) -> Option<&'static str> {
    let may_be_service = |kind| subject.may_be("service_type", kind);
    let may_be_ingress = |kind| subject.may_be("ingress_type", kind);
    Some(match field {
        "nodeport_port" if !may_be_service("NodePort") => "it needs `service_type: NodePort`",
        "loadbalancer_port" | "loadbalancer_class" if !may_be_service("LoadBalancer") => {
            "it needs `service_type: LoadBalancer`"
        }
        "loadbalancer_protocol" if subject.is("service_type", "NodePort") => {
            "it needs `service_type: LoadBalancer`"
        }
        "loadbalancer_ip" => {
            "its template misspells the Service's field; put your load balancer's own annotation in service_annotations"
        }
        "ingress_annotations"
        | "ingress_class_name"
        | "ingress_hosts"
        | "ingress_controller"
        | "ingress_tls_secret"
            if !may_be_ingress("ingress") =>
        {
            "it needs `ingress_type: ingress`"
        }
        "ingress_tls_secret" if subject.is_set("ingress_hosts") => {
            "ingress_hosts is set; give each host its tls_secret"
        }
        "route_host" | "route_tls_secret" if !may_be_ingress("route") => "it needs `ingress_type: route`",
        "projects_existing_claim"
        | "projects_storage_class"
        | "projects_storage_size"
        | "projects_storage_access_mode"
            if !subject.may_be_true("projects_persistence") =>
        {
            "it needs `projects_persistence: true`"
        }
        "projects_storage_class" | "projects_storage_size" | "projects_storage_access_mode"
            if subject.is_set("projects_existing_claim") =>
        {
            "projects_existing_claim is set; change that claim instead"
        }
        "postgres_keep_pvc_after_upgrade" => {
            "no task reads it; delete the old claim yourself after an upgrade"
        }
        _ if is_external && is_for_managed_database(field) => {
            "the database is external, as its Secret lacks `type: managed`; remove the field"
        }
        "postgres_init_container_commands" if !subject.may_be_true("postgres_data_volume_init") => {
            "it needs `postgres_data_volume_init: true`"
        }
        "annotations" | "node_selector" | "tolerations" | "topology_spread_constraints" | "affinity"
            if ["web", "task"].iter().all(|role| subject.is_set(&format!("{role}_{field}"))) =>
        {
            "its web_ and task_ forms are both set and replace it; repeat its entries in them"
        }
        _ => return None,
    })
}

fn is_for_managed_database(field: &str) -> bool {
    field.strip_prefix("postgres_").is_some_and(|rest| {
        !matches!(rest, "configuration_secret" | "label_selector") && !rest.starts_with("keepalives")
    })
}
