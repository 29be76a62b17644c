//! The paths at which the operator mounts something in each container.

use std::collections::HashSet;

use super::{
    secrets::{BUNDLE_CA, LDAP_CA, SecretField},
    volumes::settings_files,
};
use crate::rules::Subject;

pub const PROJECTS: &str = "/var/lib/awx/projects";

/// Those that are certain. `container` is the prefix of an `*_extra_volume_mounts` field.
pub fn own(subject: &Subject, container: &str) -> HashSet<String> {
    if subject.has_early_operator() {
        return HashSet::new();
    }
    let is = |containers: &[&str]| containers.contains(&container);
    let has_settings = is(&["web", "task", "rsyslog"]);
    let groups: [(bool, &[&str]); 16] = [
        (
            has_settings,
            &["/etc/tower/SECRET_KEY", "/etc/tower/settings.py", "/etc/tower/conf.d/credentials.py"],
        ),
        (has_settings, &["/var/run/redis", "/var/run/awx-rsyslog"]),
        (has_settings && subject.is_true("development_mode"), &["/awx_devel"]),
        (is(&["web", "task"]), &["/etc/tower/conf.d/execution_environments.py", "/etc/tower/conf.d/ldap.py"]),
        (
            is(&["web"]),
            &["/etc/tower/uwsgi.ini", "/etc/nginx/nginx.conf", "/etc/receptor/work_public_key.pem"],
        ),
        (is(&["web"]) && subject.is_true("projects_persistence"), &[PROJECTS]),
        (is(&["web"]) && subject.is_passthrough_route(), &["/etc/nginx/pki"]),
        (is(&["web"]) && is_mounted(subject, LDAP_CA), &["/etc/openldap/certs/ldap-ca.crt"]),
        (
            is(&["task", "ee"]),
            &[PROJECTS, "/etc/receptor/", "/etc/receptor/work_private_key.pem", "/var/run/receptor"],
        ),
        (is(&["ee"]), &["/etc/receptor/receptor-default.conf"]),
        (is(&["web", "ee", "init_container"]), &["/etc/receptor/tls/ca/mesh-CA.crt"]),
        (is(&["web", "init_container"]), &["/etc/receptor/tls/ca/mesh-CA.key"]),
        (is(&["ee", "init_container"]), &["/etc/receptor/tls/"]),
        (
            is(&["task", "ee", "rsyslog"]) && subject.is_set("termination_grace_period_seconds"),
            &["/var/lib/pre-stop", "/var/lib/pre-stop/scripts"],
        ),
        (!is(&["postgres"]) && is_mounted(subject, BUNDLE_CA), &["/etc/pki/ca-trust/extracted"]),
        (is(&["postgres"]), &["/var/lib/pgsql/data"]),
    ];
    let fixed = groups.into_iter().filter(|(is_on, _)| *is_on).flat_map(|(_, paths)| paths);
    let files = settings_files(subject).filter(|_| has_settings).filter_map(|file| file.key());
    fixed.map(|path| (*path).to_owned()).chain(files.map(|key| format!("/etc/tower/conf.d/{key}"))).collect()
}

/// The operator skips a CA Secret that lacks its key.
fn is_mounted(subject: &Subject, authority: SecretField) -> bool {
    let keys = authority.name(subject.awx).and_then(|name| subject.secret(&name));
    subject.is_set(authority.field)
        && keys.is_none_or(|keys| authority.keys.iter().all(|key| keys.contains_key(*key)))
}
