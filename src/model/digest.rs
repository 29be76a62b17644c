//! Short content hashes. They are stored, so the way they are computed never changes.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

/// The first 64 bits of the SHA-256 of compact JSON with sorted keys, in hex.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Digest(String);

impl Digest {
    pub fn of(value: &impl Serialize) -> Self {
        // Only maps with keys other than strings fail to serialize, and none is hashed.
        let hash = Sha256::digest(serde_json::to_vec(value).unwrap_or_default());
        let prefix = hash.iter().take(8).fold(0_u64, |prefix, byte| prefix << 8 | u64::from(*byte));
        Self(format!("{prefix:016x}"))
    }

    /// A digest as it was stored.
    pub fn stored(text: &str) -> Self {
        Self(text.to_owned())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Fails if a dependency turns on `serde_json/preserve_order`, which would change every stored digest.
    #[test]
    fn is_the_sha256_of_sorted_json() {
        let value: serde_json::Value = serde_json::from_str(r#"{"b": 2, "a": 1}"#).unwrap();
        assert_eq!(Digest::of(&value).as_str(), "43258cff783fe703");
    }
}
