//! What an edit makes the operator do, which no diff of pod templates shows.

use std::fmt;

use serde::Serialize;

use crate::{
    model::{Change, Pin},
    policy::Settings,
    rollout,
};

/// The JSON is public.
#[derive(Serialize)]
pub struct Restart {
    namespace: String,
    instance: String,
    changes: Vec<Change>,
    pinned: bool,
}

impl Restart {
    pub(super) fn between(before: &Settings, after: &Settings) -> Option<Self> {
        let (changes, metadata) = (rollout::restarts_by_operator(before, after), &after.awx.metadata);
        (!changes.is_empty()).then(|| Self {
            namespace: metadata.namespace.clone(),
            instance: metadata.name.clone(),
            changes,
            pinned: after.pin() != Pin::Off,
        })
    }
}

impl fmt::Display for Restart {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { namespace, instance, changes, pinned } = self;
        let when = if *pinned { "once it is approved, " } else { "" };
        let fields = Vec::from_iter(changes.iter().map(Change::to_string)).join(", ");
        write!(f, "AWX {namespace}/{instance}: {when}the operator will restart the pods for {fields}")
    }
}
