//! A replica whose CRDs are too old leaves reviews to the one that leads.

use std::sync::Arc;

use super::{Bytes, Webhook};
use crate::{
    cluster::{OwnCrds, lease::Rivalry},
    model::Route,
};

/// `webhook`, unready while it may not lead and another replica does. An upgrade then leaves the old replicas in
/// place. With none of them left, this one is better than none.
pub struct Standby<W> {
    pub webhook: W,
    pub own_crds: Arc<OwnCrds>,
    pub rivalry: Arc<Rivalry>,
}

impl<W: Webhook> Webhook for Standby<W> {
    fn review(&self, route: Route, body: Bytes) -> impl Future<Output = Result<Vec<u8>, String>> + Send {
        self.webhook.review(route, body)
    }

    fn is_ready(&self) -> bool {
        self.webhook.is_ready()
    }

    fn handicap(&self) -> Option<&'static str> {
        let is_led = self.rivalry.is_led_by_another();
        let outdated = "the guard's CRDs are older than this replica, or cannot be read; the log says more";
        self.webhook.handicap().or((is_led && !self.own_crds.are_current()).then_some(outdated))
    }
}
