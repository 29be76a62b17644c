//! Which image the operator gives each container: the spec's, else its variable's, else its release's.

use serde_json::Value;

use super::{Database, InstalledOperator};
use crate::{
    model::{Awx, Release, Role, container_image, containers, is_templated},
    overlay::Layers,
    policy::Settings,
};

/// The containers that share an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Part {
    Awx,
    Postgres,
    Redis,
    ControlPlaneEe,
    Init,
    InitProjects,
}

pub struct Image {
    pub reference: String,
    pub source: Source,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    PodTemplate,
    Spec,
    Variable,
    Default,
}

impl Part {
    pub const ALL: [Self; 6] =
        [Self::Awx, Self::Postgres, Self::Redis, Self::ControlPlaneEe, Self::Init, Self::InitProjects];

    /// Its field in the spec, and the one for its version if that is separate.
    pub fn fields(self) -> (&'static str, Option<&'static str>) {
        match self {
            Self::Awx => ("image", Some("image_version")),
            Self::Postgres => ("postgres_image", Some("postgres_image_version")),
            Self::Redis => ("redis_image", Some("redis_image_version")),
            Self::ControlPlaneEe => ("control_plane_ee_image", None),
            Self::Init => ("init_container_image", Some("init_container_image_version")),
            Self::InitProjects => ("init_projects_container_image", None),
        }
    }

    pub fn variable(self) -> &'static str {
        match self {
            Self::Awx => "RELATED_IMAGE_AWX",
            Self::Postgres => "RELATED_IMAGE_AWX_POSTGRES",
            Self::Redis => "RELATED_IMAGE_AWX_REDIS",
            Self::ControlPlaneEe => "RELATED_IMAGE_CONTROL_PLANE_EE",
            Self::Init => "RELATED_IMAGE_AWX_INIT_CONTAINER",
            Self::InitProjects => "RELATED_IMAGE_AWX_INIT_PROJECTS_CONTAINER",
        }
    }

    /// The pods that have it.
    pub fn role(self) -> Role {
        if self == Self::Postgres { Role::Postgres } else { Role::Task }
    }

    /// Its image in a whole or partial template of those pods.
    pub fn image_in<'a>(self, template: &'a Value, instance: &str) -> Option<&'a str> {
        container_image(template, |name| match self {
            Self::Awx => name.strip_prefix(instance) == Some("-task"),
            Self::Postgres => name == "postgres",
            Self::Redis => name == "redis",
            Self::ControlPlaneEe => name.strip_prefix(instance) == Some("-ee"),
            Self::Init => matches!(name, "init" | "init-receptor"),
            Self::InitProjects => name == "init-projects",
        })
    }

    /// What the spec says. Half a pair counts for nothing.
    pub fn in_spec(self, awx: &Awx) -> Option<String> {
        match self.fields() {
            (image, Some(version)) => Some(format!("{}:{}", awx.written(image)?, awx.written(version)?)),
            (image, None) => awx.written(image),
        }
    }

    pub(super) fn is_used(self, awx: &Awx, release: Option<&Release>, database: &Database) -> bool {
        match self {
            Self::Postgres => !matches!(database, Database::External),
            Self::InitProjects => {
                awx.flag("projects_persistence") == Some(true)
                    && release.is_none_or(|release| release.init_projects_image.is_some())
            }
            Self::Awx | Self::Redis | Self::ControlPlaneEe | Self::Init => true,
        }
    }

    pub fn image(
        self,
        settings: &Settings,
        release: Option<&Release>,
        operator: &InstalledOperator,
    ) -> Option<Image> {
        let layers = Layers::of(settings, self.role());
        let overlaid =
            layers.templates().filter_map(|layer| self.image_in(layer, &settings.awx.metadata.name)).last();
        let is_settable =
            self != Self::InitProjects || release.is_none_or(|release| release.number >= (1, 3, 0));
        let variable = operator.variable(self.variable()).filter(|image| !image.is_empty());
        let choices = [
            (overlaid.map(str::to_owned), Source::PodTemplate),
            (self.in_spec(settings.awx).filter(|_| is_settable), Source::Spec),
            (variable.filter(|_| is_settable).map(str::to_owned), Source::Variable),
            (release.and_then(|release| self.default(release, operator)), Source::Default),
        ];
        let chosen =
            choices.into_iter().find_map(|(reference, source)| Some(Image { reference: reference?, source }));
        chosen.filter(|image| !is_templated(&image.reference))
    }

    fn default(self, release: &Release, operator: &InstalledOperator) -> Option<String> {
        let image = match self {
            Self::Awx => "quay.io/ansible/awx:{awx}",
            Self::Postgres => release.postgres_image,
            Self::Redis => release.redis_image,
            Self::ControlPlaneEe => release.ee_image,
            Self::Init => release.init_image,
            Self::InitProjects => release.init_projects_image?,
        };
        Some(image.replace("{awx}", default_version(release, operator)))
    }
}

/// The images that are no [`Part`] of the instance's own pods, as far as they are known.
pub(super) fn others(
    settings: &Settings,
    release: Option<&Release>,
    operator: &InstalledOperator,
    running_postgres: Option<String>,
) -> Vec<String> {
    let awx = settings.awx;
    let mut images: Vec<_> = match awx.field("ee_images").and_then(Value::as_array) {
        Some(listed) => listed.iter().filter_map(|it| it["image"].as_str()).map(str::to_owned).collect(),
        None => {
            let known = release.map(|release| (release, default_version(release, operator)));
            Release::job_images(known).map(|(_, image)| image).collect()
        }
    };
    images.extend(awx.written("metrics_utility_image"));
    // An AWXBackup that names no client gets the operator's, whatever the AWX says.
    let variable =
        operator.variable(Part::Postgres.variable()).filter(|image| !image.is_empty()).map(str::to_owned);
    images.extend(variable.or_else(|| Part::Postgres.default(release?, operator)));
    if settings.backs_up() {
        let spec = settings.backup_spec().cloned().unwrap_or_default();
        images.extend(Part::Postgres.in_spec(&Awx { spec, ..Awx::default() }).or(running_postgres));
    }
    for layers in Role::ALL.map(|role| Layers::of(settings, role)) {
        let added = layers.templates().flat_map(containers).filter_map(|it| it["image"].as_str());
        images.extend(added.map(str::to_owned));
    }
    images
}

fn default_version<'a>(release: &'a Release, operator: &'a InstalledOperator) -> &'a str {
    match operator.variable("DEFAULT_AWX_VERSION") {
        Some("") => "latest",
        set => set.unwrap_or(release.awx),
    }
}
