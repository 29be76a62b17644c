//! The operator's own Deployment.

use serde_json::Value;

use crate::model::{
    Lookup, ObjectKind, OperatorVersion, Stored, StringMap, if_seen, image_version, operator, version_number,
};

/// The default is a stock operator, or one that is out of sight.
#[derive(Default)]
pub struct InstalledOperator {
    /// From its image's tag, and so only a hint.
    pub version: Option<OperatorVersion>,
    /// Those that choose an image.
    variables: StringMap,
}

/// How far the operator that an upgrade moves to has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arrival {
    /// It has yet to be installed, and may bring its own CRDs and variables.
    Expected,
    Deployed,
    /// It has come to the door.
    Started,
}

impl InstalledOperator {
    /// The one that watches the instance's namespace, if there is exactly one.
    pub fn of(stored: &Stored) -> Result<Self, Lookup> {
        let managers = operators_of(stored)?.into_iter().filter_map(operator::manager);
        let [manager] = Vec::from_iter(managers)[..] else { return Ok(Self::default()) };
        let tag = manager["image"].as_str().and_then(image_version).and_then(|rest| rest.split('@').next());
        let variables = manager["env"].as_array().into_iter().flatten().filter_map(|variable| {
            let name = variable["name"].as_str()?;
            let chooses_an_image = name.starts_with("RELATED_IMAGE_") || name == "DEFAULT_AWX_VERSION";
            (chooses_an_image && variable["valueFrom"].is_null())
                .then(|| (name.to_owned(), variable["value"].as_str().unwrap_or_default().to_owned()))
        });
        Ok(Self {
            version: tag.filter(|tag| version_number(tag).is_some()).map(OperatorVersion::new),
            variables: variables.collect(),
        })
    }

    /// The names of its variables that choose an image.
    pub fn variable_names(&self) -> impl Iterator<Item = &str> {
        self.variables.keys().map(String::as_str)
    }

    pub(super) fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str)
    }

    pub(super) fn arrival(
        &self,
        stored: &Stored,
        from: Option<&OperatorVersion>,
        to: &OperatorVersion,
    ) -> Arrival {
        let at_the_door = stored.status().and_then(|status| status.observed.operator_version.as_ref());
        if [from, at_the_door, stored.awx.operator_version().as_ref()].contains(&Some(to)) {
            Arrival::Started
        } else if self.version.as_ref() == Some(to) {
            Arrival::Deployed
        } else {
            Arrival::Expected
        }
    }
}

/// The operators' Deployments that watch the instance's namespace, as far as they can be seen.
pub fn operators_of(stored: &Stored) -> Result<Vec<&Value>, Lookup> {
    let namespace = stored.awx.metadata.namespace.as_str();
    let deployments = if_seen(stored.surroundings.some(ObjectKind::Deployment, namespace))?;
    Ok(deployments
        .into_iter()
        .flatten()
        .filter_map(|deployment| {
            let manager = operator::manager(deployment)?;
            let watches = match variable(manager, "WATCH_NAMESPACE") {
                Some(watched) if watched["valueFrom"].is_null() => {
                    let list = watched["value"].as_str().unwrap_or_default();
                    list.is_empty() || list.split(',').any(|one| one.trim() == namespace)
                }
                _ => deployment["metadata"]["namespace"] == namespace,
            };
            watches.then_some(deployment)
        })
        .collect())
}

fn variable<'a>(container: &'a Value, name: &str) -> Option<&'a Value> {
    container["env"].as_array()?.iter().rfind(|variable| variable["name"] == name)
}
