//! The rules, one a file. The comment on top of each is its entry in the manual.

mod auto_upgrade_off;
mod awx_downgrade;
mod ca_secret_lacks_key;
mod default_missing;
mod deprecated_field;
mod floating_tag;
mod ignored_field;
mod image_half_ignored;
mod image_reference;
mod image_without_version;
mod ingress_host;
mod ipv6_reenabled;
mod mount_without_volume;
mod name_invalid;
mod overlay_outdated;
mod pin_without_door;
mod postgres_major_change;
mod postgres_storage_change;
mod postgres_template_conflict;
mod projects_rwo;
mod projects_storage_change;
mod pull_policy_case;
mod quantity_invalid;
mod request_above_limit;
mod route_passthrough;
mod schema;
mod secret_key_change;
mod secret_lacks_key;
mod secret_missing;
mod service_without_ports;
mod settings_bare_name;
mod settings_duplicate;
mod settings_files;
mod settings_multiline;
mod settings_python;
mod task_cpu_limit;
mod upgrade_bad_release;
mod upgrade_ca_bundle;
mod upgrade_crd_outdated;
mod upgrade_image_pinned;
mod upgrade_migration_leftover;
mod upgrade_postgres_image;
mod upgrade_postgres_leftover;
mod upgrade_postgres_not_ready;
mod upgrade_postgres_permissions;
mod upgrade_postgres_secret;
mod upgrade_postgres_volume;
mod upgrade_restore_leftover;
mod upgrade_unchecked;
mod upgrade_unhealthy;
mod upgrade_unmanaged_replicas;
mod upgrade_unmirrored_image;
mod volume_name;
mod volume_without_source;
mod yaml_shape;
mod yaml_syntax;

use super::{Rule, upgrades::UpgradeRule};

/// In the order that findings are listed.
pub const RULES: &[Rule] = &[
    schema::RULE,
    name_invalid::RULE,
    secret_missing::RULE,
    secret_lacks_key::RULE,
    ca_secret_lacks_key::RULE,
    image_without_version::RULE,
    image_half_ignored::RULE,
    image_reference::RULE,
    floating_tag::RULE,
    pull_policy_case::RULE,
    settings_python::RULE,
    settings_multiline::RULE,
    settings_bare_name::RULE,
    settings_duplicate::RULE,
    settings_files::RULE,
    yaml_syntax::RULE,
    yaml_shape::RULE,
    mount_without_volume::RULE,
    volume_name::RULE,
    volume_without_source::RULE,
    quantity_invalid::RULE,
    request_above_limit::RULE,
    task_cpu_limit::RULE,
    ignored_field::RULE,
    deprecated_field::RULE,
    service_without_ports::RULE,
    route_passthrough::RULE,
    ingress_host::RULE,
    projects_rwo::RULE,
    postgres_storage_change::RULE,
    postgres_template_conflict::RULE,
    projects_storage_change::RULE,
    secret_key_change::RULE,
    postgres_major_change::RULE,
    awx_downgrade::RULE,
    ipv6_reenabled::RULE,
    auto_upgrade_off::RULE,
    pin_without_door::RULE,
    default_missing::RULE,
    overlay_outdated::RULE,
];

/// The id of the check that reports a request which has failed.
pub const UNCHECKED: &str = upgrade_unchecked::RULE.id;

/// The checks of an upgrade.
pub const UPGRADE_RULES: &[UpgradeRule] = &[
    upgrade_postgres_permissions::RULE,
    upgrade_postgres_volume::RULE,
    upgrade_postgres_not_ready::RULE,
    upgrade_postgres_image::RULE,
    upgrade_postgres_secret::RULE,
    upgrade_postgres_leftover::RULE,
    upgrade_migration_leftover::RULE,
    upgrade_crd_outdated::RULE,
    upgrade_bad_release::RULE,
    upgrade_restore_leftover::RULE,
    upgrade_unmanaged_replicas::RULE,
    upgrade_image_pinned::RULE,
    upgrade_unmirrored_image::RULE,
    upgrade_ca_bundle::RULE,
    upgrade_unhealthy::RULE,
    upgrade_unchecked::RULE,
];
