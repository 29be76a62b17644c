//! What is noted with each upgrade, so that it can be undone. Doc comments here become the `AWXRollout` CRD's
//! descriptions.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Digest, Dump, InstallUuid, OperatorVersion, RolloutId, image_version};

/// What an instance's pods ran while no rollout was under way.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Deployed {
    /// The version of awx-operator.
    pub operator_version: OperatorVersion,
    /// The version that AWX reported.
    pub awx_version: Option<String>,
    /// AWX's own image.
    pub image: String,
    #[serde(flatten)]
    pub side_images: SideImages,
    /// The StatefulSets of a managed database.
    #[serde(default)]
    pub databases: Vec<String>,
}

/// The other images of a task pod.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SideImages {
    /// The image of the control plane's execution environment.
    pub ee_image: Option<String>,
    /// The image of the init containers.
    pub init_image: Option<String>,
    /// The image of Redis.
    pub redis_image: Option<String>,
}

/// What a rollback of the last upgrade needs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WayBack {
    /// The upgrade's id. Repairs and later tries belong to it until one completes.
    pub id: RolloutId,
    /// When it was released.
    pub started_at: Timestamp,
    /// The operator version that it moved to.
    pub operator_version: OperatorVersion,
    /// What ran before it.
    pub before: Deployed,
    /// The last backup from before its door first opened.
    pub backup: Option<Dump>,
    /// The install_uuid before it, if AWX could be asked.
    pub install_uuid: Option<InstallUuid>,
    /// What the Secrets held as it began.
    pub secrets: Option<SecretHashes>,
    /// False for as long as no migration can have started.
    pub may_have_migrated: bool,
    /// Whether the instance has come to rest since.
    pub is_over: bool,
}

/// Hashes that show a change. Each is absent if its Secret could not be read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SecretHashes {
    /// Of the database's host.
    pub database_host: Option<Digest>,
    /// Of the key that encrypts AWX's credentials.
    pub secret_key: Option<Digest>,
}

impl Deployed {
    /// Only the tag or digest counts, as another webhook may have put a mirror in front.
    pub fn has_version_of(&self, image: &str) -> bool {
        image_version(image) == image_version(&self.image)
    }

    /// As people call it: by AWX's version, or else by the image.
    pub fn title(&self) -> &str {
        self.awx_version.as_deref().unwrap_or(&self.image)
    }
}
