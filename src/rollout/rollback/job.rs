//! The Jobs that run `restore.sh`, and what their pods tell.

use serde_json::{Value, json};

use crate::{
    model::{
        Awx, JobState, MigrationState, Notice, NoticeReason, Restore, RestoreTask, Role, Rollback,
        RollbackStage, newer_dump_folder, operator, printable,
    },
    overlay::{self, BarePod, Layers},
    policy::Settings,
};

const SCRIPT: &str = include_str!("restore.sh");
/// The script's exit status for a database that is whole, and as it was.
const DECLINED: i64 = 10;
const CONTAINER: &str = "restore";
/// That of Postgres in sclorg's image, which also writes the backups.
const USER: u32 = 26;
/// Long enough to read its log.
const KEPT_SECONDS: u32 = 7 * 24 * 3600;

/// So that a check whose pod never starts is cleared away too. A restore has no limit.
const LONGEST_CHECK_SECONDS: u32 = 6 * 3600;

/// Who chooses a pod's user and group.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ids {
    Own,
    /// OpenShift gives each namespace a range, and refuses any other.
    Assigned,
}

/// The Job of the rollback's stage. It has no owner, so that nothing cuts a restore short. The notice is of a
/// backup template that it does not get.
pub fn manifest(rollback: &Rollback, settings: &Settings, ids: Ids) -> Option<(Value, Option<Notice>)> {
    let (awx, restore) = (settings.awx, rollback.plan.restore.as_ref()?);
    let (task, name) = rollback.job(&awx.metadata.name)?;
    let labels = Value::from_iter(labels(&awx.metadata.name));
    let container = json!({
        "name": CONTAINER,
        "image": restore.image,
        "imagePullPolicy": awx.field("image_pull_policy"),
        "command": ["bash", "-c", literal(SCRIPT), "restore.sh", task.to_string()],
        "resources": settings.backup_spec().and_then(|spec| spec.get("backup_resource_requirements")),
        "volumeMounts": [{"name": "backups", "mountPath": "/backups"}],
        "securityContext": {
            "allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]},
        },
    });
    let id = (ids == Ids::Own).then_some(USER);
    let pod = json!({
        "restartPolicy": "Never",
        "automountServiceAccountToken": false,
        "enableServiceLinks": false,
        "imagePullSecrets": overlay::database_pull_secrets(settings),
        "hostAliases": awx.field("host_aliases"),
        "securityContext": {
            "runAsNonRoot": true, "runAsUser": id, "fsGroup": id, "seccompProfile": {"type": "RuntimeDefault"},
        },
        "containers": [container],
        "volumes": [{"name": "backups", "persistentVolumeClaim": {"claimName": restore.backup.claim}}],
    });
    let template = json!({"metadata": {"labels": labels}, "spec": pod});
    let layers = Layers::of(settings, Role::Backup)
        .followed_by(own_template(awx, environment(rollback, restore, task)));
    let (template, errors) = BarePod::Backup.shape(&template, &layers);
    let notice = errors.first().map(|error| {
        let text = format!("Job {name} is created without a pod template that does not fit it: {error}");
        NoticeReason::OverlayRejected.saying(text)
    });
    let spec = json!({
        // The guard decides on another try, by how this one has ended.
        "backoffLimit": 0,
        "activeDeadlineSeconds": (task == RestoreTask::Check).then_some(LONGEST_CHECK_SECONDS),
        "ttlSecondsAfterFinished": KEPT_SECONDS,
        "template": template,
    });
    Some((json!({"metadata": {"name": name, "labels": labels}, "spec": spec}), notice))
}

/// What the script needs beyond a backup's pod, as a pod template that wins over the users'.
fn own_template(awx: &Awx, variables: Vec<Value>) -> Value {
    let authorities = awx
        .written("bundle_cacert_secret")
        .map(|secret| json!({"name": "authorities", "secret": {"secretName": secret, "optional": true}}));
    let volumes = Vec::from_iter([json!({"name": "tmp", "emptyDir": {}})].into_iter().chain(authorities));
    let names = volumes.iter().filter_map(|volume| volume["name"].as_str());
    let mounts = names.map(|name| json!({"name": name, "mountPath": format!("/{name}")})).collect();
    let whole = |mut entries: Vec<Value>| {
        entries.iter_mut().for_each(|entry| entry["$patch"] = "replace".into());
        entries
    };
    let container = json!({"name": CONTAINER, "env": whole(variables), "volumeMounts": whole(mounts)});
    // A deadline that suits a backup would cut a restore short.
    json!({"spec": {"containers": [container], "volumes": whole(volumes), "activeDeadlineSeconds": null}})
}

/// Those of an instance's Jobs, and of their pods.
pub fn labels(instance: &str) -> [(&'static str, &str); 3] {
    [
        (operator::MANAGED_BY_LABEL, "awx-guard"),
        (operator::COMPONENT_LABEL, "rollback"),
        (operator::PART_OF_LABEL, instance),
    ]
}

fn environment(rollback: &Rollback, restore: &Restore, task: RestoreTask) -> Vec<Value> {
    let text = |name: &str, value: &str| json!({"name": name, "value": literal(value)});
    let from = |name: &str, secret: &str, key: &str, is_optional: bool| json!({"name": name, "valueFrom": {"secretKeyRef": {"name": secret, "key": key, "optional": is_optional}}});
    let database = |name, key, is_optional| from(name, &restore.database_secret, key, is_optional);
    let mut variables = vec![
        text("BACKUP", &restore.backup.directory),
        text("NEWER", &newer_dump_folder(&rollback.id)),
        text("EXTRA_CA", "/authorities/bundle-ca.crt"),
        text("REPORT", "/dev/termination-log"),
        text("HOME", "/tmp"),
        text("TMPDIR", "/tmp"),
        database("PGHOST", "host", false),
        database("PGPORT", "port", false),
        database("PGDATABASE", "database", false),
        database("PGUSER", "username", false),
        database("PGPASSWORD", "password", false),
        database("PGSSLMODE", "sslmode", true),
        database("PGTARGETSESSIONATTRS", "target_session_attrs", true),
    ];
    let is_retry = matches!(rollback.stage, RollbackStage::Restoring { attempt: 2.., .. });
    variables.extend(is_retry.then(|| text("IS_RETRY", "true")));
    variables.extend(
        (task == RestoreTask::Check).then(|| from("SECRET_KEY", &restore.key_secret, "secret_key", false)),
    );
    variables
}

/// The kubelet expands `$(NAME)` in a command and in a variable, and reads `$$` as `$`.
fn literal(text: &str) -> String {
    text.replace('$', "$$")
}

/// The Job of a pod that a sidecar keeps running after the script has ended.
pub fn kept_running(pod: &Value) -> Option<String> {
    let has_ended = script_states(pod).any(|state| state["terminated"].is_object());
    let has_sidecar = containers(pod).any(|it| it["state"]["running"].is_object());
    let job = pod["metadata"]["labels"]["job-name"].as_str()?;
    (has_ended && has_sidecar).then(|| job.to_owned())
}

fn containers(pod: &Value) -> impl Iterator<Item = &Value> {
    pod["status"]["containerStatuses"].as_array().into_iter().flatten()
}

fn script_states(pod: &Value) -> impl Iterator<Item = &Value> {
    containers(pod).filter(|it| it["name"] == CONTAINER).map(|it| &it["state"])
}

/// It goes by the container, as a sidecar that a mesh has added keeps the Job from ending.
pub fn state(job: &Value, pods: &[Value]) -> JobState {
    let states = Vec::from_iter(pods.iter().flat_map(script_states));
    let shown =
        |text: &Value| text.as_str().filter(|it| !it.is_empty()).map(|it| format!("{:.400}", printable(it)));
    let ended = states.iter().map(|state| &state["terminated"]).find(|ended| ended.is_object());
    match (ended, MigrationState::of(job)) {
        _ if states.iter().any(|state| state["running"].is_object()) => JobState::Running,
        (Some(ended), _) => {
            let message = shown(&ended["message"]).or(shown(&ended["reason"])).unwrap_or_default();
            match ended["exitCode"].as_i64() {
                Some(0) => JobState::Succeeded(message),
                // A second pod may have come further.
                Some(DECLINED) if pods.len() == 1 => JobState::Declined(message),
                _ => JobState::CutOff(message),
            }
        }
        (None, MigrationState::Succeeded) => JobState::Succeeded("its Job has succeeded".to_owned()),
        (None, MigrationState::Failed) => JobState::CutOff("its pod was stopped or deleted".to_owned()),
        (None, MigrationState::Running) => {
            let conditions = pods.iter().flat_map(|pod| pod["status"]["conditions"].as_array()).flatten();
            let waiting = states.iter().map(|state| &state["waiting"]).chain(conditions);
            let reason = waiting.filter_map(|it| shown(&it["reason"])).next();
            JobState::NotStarted(reason.unwrap_or_else(|| "it has no running pod".to_owned()))
        }
    }
}
