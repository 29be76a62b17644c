//! The pause after AWX has refused a login. Doc comments here become the `AWXRollout` CRD's descriptions.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Digest, Duration};

/// Credentials that AWX has answered with 401. They are tried ever less often, so that the account is not locked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RefusedLogin {
    /// A hash of the Secret's uid and resource version. Any other version is tried at once.
    pub secret_version: Digest,
    /// How many times in a row they were refused.
    pub count: u32,
    /// When they are tried again.
    pub retry_at: Timestamp,
}

impl RefusedLogin {
    /// Four tries in the first half hour. Directory servers commonly lock an account at five.
    pub fn after(earlier: Option<&Self>, secret_version: Digest, now: Timestamp) -> Self {
        let earlier = earlier.filter(|earlier| earlier.secret_version == secret_version);
        let count = earlier.map_or(1, |earlier| earlier.count.saturating_add(1));
        let minutes = match count {
            1 => 1,
            2 => 4,
            3 => 16,
            _ => 30,
        };
        Self { secret_version, count, retry_at: Duration::from_secs(minutes * 60).after(now) }
    }

    pub fn forbids(&self, secret_version: &Digest, now: Timestamp) -> bool {
        self.secret_version == *secret_version && now < self.retry_at
    }
}
