//! What AWX tells anyone about itself, at `/api/v2/ping/`.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The instance group whose members are given jobs to control.
pub const CONTROL_PLANE: &str = "controlplane";

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Ping {
    /// Of the web pod that answered.
    pub version: String,
    pub install_uuid: InstallUuid,
    pub instances: Vec<PingNode>,
    instance_groups: Vec<PingGroup>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct PingNode {
    #[serde(rename = "node")]
    pub hostname: String,
    /// Empty until its first heartbeat.
    pub version: String,
    /// Zero until then too, and once it is stopped or disabled.
    pub capacity: u64,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
struct PingGroup {
    name: String,
    instances: Vec<String>,
}

impl Ping {
    /// The hostnames in [`CONTROL_PLANE`].
    pub fn control_plane(&self) -> impl Iterator<Item = &str> {
        let groups = self.instance_groups.iter().filter(|group| group.name == CONTROL_PLANE);
        groups.flat_map(|group| &group.instances).map(String::as_str)
    }
}

/// Names one database of AWX. A dump carries it, and an empty database gets a new one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct InstallUuid(String);

impl TryFrom<String> for InstallUuid {
    type Error = &'static str;

    /// It comes from an answer, and goes into a status.
    fn try_from(text: String) -> Result<Self, Self::Error> {
        let is_plain = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        (is_plain && (1..=36).contains(&text.len())).then_some(Self(text)).ok_or("not a UUID")
    }
}

impl fmt::Display for InstallUuid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
