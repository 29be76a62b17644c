//! What a run of the operator at another version would do to an instance, read as its playbook reads things.
//! The checks in `rules` judge that, and `plan` shows it.

mod database;
mod images;
mod operator;

use serde_json::Value;

pub use self::{
    database::{
        Database, Postgres, claim_of, class_of_new_claim, default_class, default_secret, major_of,
        stateful_set_of,
    },
    images::{Image, Part, Source},
    operator::{Arrival, InstalledOperator, operators_of},
};
use crate::{
    model::{
        Awx, Lookup, ObjectKind, OperatorVersion, Release, Stored, Unseen, Versions, image_version,
        printable, without_password,
    },
    policy::Settings,
};

pub struct Upgrade<'a> {
    pub settings: &'a Settings<'a>,
    pub stored: &'a Stored,
    pub from: Option<OperatorVersion>,
    pub to: OperatorVersion,
    pub arrival: Arrival,
    pub database: Database<'a>,
    pub operator: InstalledOperator,
}

/// The copy of a managed database to a new major version, which the operator makes onto a new volume.
#[derive(Clone, Copy)]
pub struct DataMove {
    pub from: u32,
    pub to: u32,
    /// Whether the new StatefulSet exists.
    pub has_begun: bool,
}

impl<'a> Upgrade<'a> {
    /// The error is what has to be read first.
    pub fn new(
        settings: &'a Settings<'a>,
        stored: &'a Stored,
        from: Option<OperatorVersion>,
        to: OperatorVersion,
    ) -> Result<Self, Lookup> {
        let operator = InstalledOperator::of(stored)?;
        // An operator that has yet to show its version at the door has it in its image's tag.
        let to = operator.version.clone().filter(|tag| !to.is_exact() && to.admits(tag)).unwrap_or(to);
        let database = Database::of(stored, from.as_ref().and_then(Release::of))?;
        let arrival = operator.arrival(stored, from.as_ref(), &to);
        Ok(Self { settings, stored, from, to, arrival, database, operator })
    }

    pub fn awx(&self) -> &'a Awx {
        self.settings.awx
    }

    pub fn name(&self) -> &'a str {
        &self.awx().metadata.name
    }

    pub fn namespace(&self) -> &'a str {
        &self.awx().metadata.namespace
    }

    /// The release that it moves to.
    pub fn release(&self) -> Result<&'static Release, Unseen> {
        Release::of(&self.to)
            .ok_or_else(|| Unseen::Because(format!("operator {} is not a known release", self.to)))
    }

    /// False for a new AWX image under the same operator.
    pub fn changes_operator(&self) -> bool {
        self.from.as_ref() != Some(&self.to)
    }

    /// Whether a run for it, or for an upgrade that failed before it, has passed the door.
    pub fn has_begun(&self) -> bool {
        let is_rolling =
            self.stored.status().is_some_and(|it| it.rolling.is_some() || it.unfinished.is_some());
        is_rolling || self.stored.new_door_pass().is_some()
    }

    /// `None` for a database that is not the operator's.
    pub fn postgres(&self) -> Result<Option<&Postgres<'a>>, Unseen> {
        match &self.database {
            Database::Managed(postgres) => Ok(Some(postgres)),
            Database::External => Ok(None),
            Database::Unknown(why) => Err(Unseen::Because(why.clone())),
        }
    }

    pub fn data_move(&self) -> Result<Option<DataMove>, Unseen> {
        let Some(postgres) = self.postgres()?.filter(|_| self.changes_operator()) else { return Ok(None) };
        let to = self.release()?.postgres_major;
        let from =
            postgres.major.ok_or_else(|| Unseen::Because("the running operator is not known".to_owned()))?;
        let name = stateful_set_of(self.name(), to);
        let has_begun = self.stored.workloads.iter().any(|workload| workload.name == name);
        Ok((from < to).then_some(DataMove { from, to, has_begun }))
    }

    /// Every new operator changes a label of the StatefulSet, and scales AWX to zero for that.
    pub fn stops_awx(&self) -> Option<bool> {
        let precedes_split = |version: &OperatorVersion| version.is_older_than(&OperatorVersion::split());
        let splits = self.from.as_ref().is_some_and(precedes_split) && !precedes_split(&self.to);
        match self.postgres() {
            _ if splits => Some(true),
            _ if !self.changes_operator() => Some(false),
            postgres => postgres.ok().map(|postgres| postgres.is_some()),
        }
    }

    /// The images of the instance's pods.
    pub fn images(&self) -> Vec<(Part, Option<Image>)> {
        let release = self.release().ok();
        let parts = Part::ALL.into_iter().filter(|part| part.is_used(self.awx(), release, &self.database));
        parts.map(|part| (part, self.image(part))).collect()
    }

    /// Those of the jobs, the metrics and a backup, and of the containers that pod templates add.
    pub fn other_images(&self) -> Vec<String> {
        images::others(self.settings, self.release().ok(), &self.operator, self.running_image(Part::Postgres))
    }

    /// `None` if it is unknown.
    pub fn image(&self, part: Part) -> Option<Image> {
        let paused = self.stored.deployments().filter(|_| part == Part::Awx && !self.changes_operator());
        // The operator has written it already, from a variable that may be out of sight.
        let held = paused.filter_map(|deployment| self.stored.held_image(deployment)).next();
        match part.image(self.settings, self.release().ok(), &self.operator) {
            Some(Image { source: Source::Default | Source::Variable, .. }) | None
                if let Some((_, held)) = held =>
            {
                Some(Image { reference: held.to_owned(), source: Source::Variable })
            }
            image => image,
        }
    }

    /// As far as that can be told without the pod templates of the workloads.
    pub fn running_image(&self, part: Part) -> Option<String> {
        let mut workloads = self.stored.deployments().filter(|_| part == Part::Awx);
        let seen = match (part, &self.database) {
            (Part::Postgres, Database::Managed(postgres)) => {
                postgres.workload.and_then(|set| set.image.as_deref())
            }
            _ => workloads.find_map(|deployment| self.stored.running_image(deployment)),
        };
        let declared = || {
            let mut awx = self.awx().clone();
            if let Some(running) = self.stored.status().and_then(|status| status.running.as_ref()) {
                let fields = running
                    .images
                    .iter()
                    .filter_map(|(path, value)| Some((path.strip_prefix("spec.")?, value)));
                awx.spec = fields.map(|(field, value)| (field.to_owned(), value.as_str().into())).collect();
            }
            // The variables are those of whichever operator is installed.
            let stock = InstalledOperator::default();
            let operator = if self.arrival == Arrival::Expected { &self.operator } else { &stock };
            let image =
                part.image(&self.settings.before(&awx), self.from.as_ref().and_then(Release::of), operator)?;
            // A manifest may have the new image already.
            let is_manifest = self.stored.deployed_version().or(awx.operator_version()).is_none();
            (!is_manifest || matches!(image.source, Source::Default | Source::Variable)).then_some(image)
        };
        seen.map(str::to_owned).or_else(|| Some(declared()?.reference))
    }

    pub fn versions(&self) -> [Versions; 2] {
        let tag = |image: String| {
            let image = without_password(&image);
            Some(printable(image_version(&image)?.split('@').next()?).into_owned())
                .filter(|tag| !tag.contains(':'))
        };
        // An image's tag need not be a version, and after a failed upgrade the operator reports the new one.
        let reported = self
            .awx()
            .status
            .version
            .as_deref()
            .map(|it| printable(it).into_owned())
            .filter(|_| !self.has_begun());
        let postgres = self.postgres().ok().flatten();
        let major = postgres.and_then(|postgres| postgres.major);
        let next_major = match self.changes_operator() {
            // The operator never moves a database back.
            true => {
                postgres.and(self.release().ok()).and_then(|release| major.max(Some(release.postgres_major)))
            }
            false => major,
        };
        [
            Versions {
                operator: self.from.clone(),
                awx: reported.or_else(|| tag(self.running_image(Part::Awx)?)),
                postgres: major,
            },
            Versions {
                operator: Some(self.to.clone()),
                awx: self.image(Part::Awx).and_then(|image| tag(image.reference)),
                postgres: next_major,
            },
        ]
    }

    /// An object in the instance's namespace, or in none. `None` if it is known not to exist.
    pub fn one(&self, kind: ObjectKind, name: &str) -> Result<Option<&'a Value>, Unseen> {
        self.stored.surroundings.one(kind, self.namespace(), name)
    }

    pub fn all(&self, kind: ObjectKind) -> Result<&'a [Value], Unseen> {
        self.stored.surroundings.all(kind)
    }
}
