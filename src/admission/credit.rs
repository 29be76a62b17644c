//! Writes down who has approved, cancelled or asked for a rollback, whatever the request says of that.

use std::collections::BTreeMap;

use serde_json::{Value, json, value::RawValue};

use super::{Context, Decision, json::Json, request::Write};
use crate::model::{Credit, FieldError, Object, ROLLBACK_VERB, annotation};

/// Who sends a request, as the authorizer needs it.
#[derive(Clone, Debug)]
pub struct User {
    pub username: String,
    pub uid: Option<String>,
    pub groups: Option<Vec<String>>,
    pub extra: Option<Object>,
}

/// The fields of an `AWXRollout`'s spec. Each has a `by`.
#[derive(Clone, Copy, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
enum Part {
    Approval,
    Cancellation,
    Rollback,
}

/// A write to an `AWXRollout`.
pub struct RolloutWrite {
    pub user: User,
    /// The parts whose `by` is not what it should be.
    miscredited: Vec<Miscredited>,
    /// A request in a new object asks for nothing, as it cannot name the uid.
    pub asks_for_rollback: bool,
}

struct Miscredited {
    part: Part,
    claimed: Option<String>,
    /// Whoever has last changed anything else in the part.
    author: Option<String>,
}

/// A part as it is written. The API server writes equal values alike, so its text will do, however large it is.
struct Signed<'a> {
    by: Option<String>,
    content: BTreeMap<String, &'a str>,
}

impl<'a> Signed<'a> {
    fn read(rollout: &Json<'a>, part: Part) -> Option<Self> {
        let text = rollout.get("spec").get(part.into()).raw()?.get();
        let mut fields: BTreeMap<String, &RawValue> = serde_json::from_str(text).ok()?;
        Some(Self {
            by: fields.remove("by").and_then(|by| serde_json::from_str(by.get()).ok()),
            content: fields.into_iter().map(|(name, value)| (name, value.get())).collect(),
        })
    }
}

impl RolloutWrite {
    pub(super) fn of(new: &Json, old: Option<&Json>, user: User) -> Self {
        let mut write = Self { user, miscredited: Vec::new(), asks_for_rollback: false };
        for part in [Part::Approval, Part::Cancellation, Part::Rollback] {
            let Some(Signed { by: claimed, content }) = Signed::read(new, part) else { continue };
            let unchanged = old.and_then(|old| Signed::read(old, part)).filter(|old| old.content == content);
            let is_changed = unchanged.is_none();
            let author = unchanged.map_or_else(|| Some(write.user.username.clone()), |old| old.by);
            write.miscredited.extend((claimed != author).then_some(Miscredited { part, claimed, author }));
            write.asks_for_rollback |= part == Part::Rollback && is_changed && old.is_some();
        }
        write
    }
}

pub(super) fn mutate(write: &RolloutWrite) -> Decision {
    let mut decision = Decision::routine();
    for Miscredited { part, author, .. } in &write.miscredited {
        decision.set(&["spec", part.into(), "by"], author.as_deref().map(Value::from));
    }
    decision
}

pub(super) fn validate(write: &RolloutWrite, context: &Context) -> Decision {
    // An older CRD drops `by`, and the approval is then nobody's. A rollback that is nobody's would be ignored.
    let forged = write.miscredited.iter().filter(|it| it.claimed.is_some() || it.part == Part::Rollback);
    let mut errors = Vec::from_iter(forged.map(|Miscredited { part, author, .. }| {
        let field = format!("spec.{}.by", <&str>::from(part));
        FieldError::new(field, format!("must be {}", author.as_deref().unwrap_or("left out")))
    }));
    let (user, namespace) = (&write.user.username, &context.request.object.namespace);
    let obstacle = match context.fleet.may_roll_back {
        _ if !write.asks_for_rollback => None,
        Some(true) => None,
        Some(false) => Some(format!(
            "{user} lacks the verb {ROLLBACK_VERB} on awxrollouts in {namespace}; the role awx-guard-rollback has it"
        )),
        None => Some(format!("awx-guard cannot tell whether {user} may roll back. Try again")),
    };
    errors.extend(obstacle.map(|obstacle| FieldError::new("spec.rollback", obstacle)));
    let decision = Decision { is_routine: !write.asks_for_rollback, ..Decision::default() };
    if errors.is_empty() { decision } else { decision.refusing(errors) }
}

/// Credits the annotation `approve` of an AWX.
pub(super) fn on_awx(write: &Write, user: &str, decision: &mut Decision) {
    keep_credit(write, |awx| &awx["metadata"]["annotations"][annotation::APPROVE], user, decision);
}

/// Credits `rollout.approve` of a policy.
pub(super) fn on_policy(write: &Write, user: &str) -> Decision {
    let mut decision = Decision::routine();
    keep_credit(write, |policy| &policy["spec"]["rollout"]["approve"], user, &mut decision);
    decision
}

fn keep_credit(write: &Write, approval: impl Fn(&Value) -> &Value, user: &str, decision: &mut Decision) {
    let objects = [&write.new, &write.old];
    let [value, old_value] = objects.map(|object| approval(object).as_str().map(str::trim));
    let [claimed, stored] = objects.map(|it| it["metadata"]["annotations"][annotation::APPROVED].as_str());
    let credit = match value {
        Some(_) if value == old_value => stored.map(str::to_owned),
        _ => value.filter(|value| !value.is_empty()).map(|value| Credit::write(value, user)),
    };
    match write.new["metadata"]["annotations"] {
        _ if credit.as_deref() == claimed => {}
        Value::Object(_) => {
            decision.set(&["metadata", "annotations", annotation::APPROVED], credit.map(Value::from))
        }
        Value::Null => {
            decision.set(&["metadata", "annotations"], Some(json!({annotation::APPROVED: credit})))
        }
        // The API server refuses anything else.
        _ => {}
    }
}
