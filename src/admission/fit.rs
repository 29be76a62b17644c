//! Whether an overlay may go onto a workload. Asked when a template is written, and again when it is merged.

use serde_json::{Value, json};

use super::{
    Decision, Fleet,
    decision::{Trial, Untried},
    limits,
    size::Size,
};
use crate::{
    model::{Digest, FieldError, InstanceKey, Role, annotation},
    overlay::{self, BarePod, Conflict, Layers, Overlaid, Rendered},
};

/// A write to a workload, real or imagined.
pub(super) struct Target<'a> {
    pub instance: &'a InstanceKey,
    pub role: Role,
    pub incoming: Overlaid<'a>,
    pub stored: Option<Overlaid<'a>>,
    /// The overlay that it has.
    pub kept: &'a Layers,
    /// A StatefulSet's `volumeClaimTemplates`.
    pub claims: &'a Value,
    /// The bytes in the write's annotations, without the guard's.
    pub annotations: usize,
    pub is_operators: bool,
}

pub(super) enum Misfit {
    Invalid(Vec<String>),
    TooLarge(String),
    Conflicts(Vec<Conflict>),
    /// Why the API server could not tell.
    Untried(String),
}

impl From<Vec<FieldError>> for Misfit {
    fn from(errors: Vec<FieldError>) -> Self {
        Self::Invalid(errors.iter().map(ToString::to_string).collect())
    }
}

impl Misfit {
    pub fn explain(&self) -> String {
        match self {
            Self::Invalid(errors) => errors.join("; "),
            Self::TooLarge(text) => text.clone(),
            Self::Conflicts(conflicts) => {
                conflicts.iter().map(Conflict::explain).collect::<Vec<_>>().join("; ")
            }
            Self::Untried(cause) => format!("the dry run of a PodTemplate that checks it failed ({cause})"),
        }
    }
}

impl Target<'_> {
    pub fn render(&self, layers: &Layers) -> Result<Rendered, Vec<FieldError>> {
        let render = if self.is_operators { overlay::render_for_operator } else { overlay::render };
        render(&self.instance.name, self.incoming, self.stored, layers)
    }

    pub fn fit(&self, layers: &Layers, fleet: &Fleet, decision: &mut Decision) -> Result<Rendered, Misfit> {
        let is_new = !layers.is_part_of(self.kept);
        if is_new {
            let [added, before] = [layers, self.kept].map(|l| limits::added_by(l.templates(), self.role));
            refuse_growth(added.growth_past(limits::SPEC, before), "the pod templates would add")?;
        }
        let rendered = self.render(layers)?;
        if layers.is_empty() {
            return Ok(rendered);
        }
        self.check_room(&rendered, is_new)?;
        // A mirror makes no pod invalid.
        let has_templates = layers.templates().next().is_some();
        if !has_templates || self.stored.is_some_and(|stored| *stored.template == rendered.template) {
            return Ok(rendered);
        }
        if is_new {
            let before = Size::of(self.before().template);
            let growth = Size::of(&rendered.template).growth_past(limits::MERGED_POD, before);
            refuse_growth(growth, "the pod would have")?;
        }
        self.check_conflicts(&rendered)?;
        match dry_run(&self.instance.namespace, self.with_claims(&rendered.template), fleet, decision) {
            Trial::Valid => Ok(rendered),
            Trial::Invalid(errors) => Err(Misfit::Invalid(errors)),
            Trial::Unknown(cause) if is_new => Err(Misfit::Untried(cause)),
            // The pods run with these templates already, and would restart without them for no known reason.
            Trial::Unknown(_) => Ok(rendered),
        }
    }

    /// A workload that is restored from a backup brings its overlay along.
    fn before(&self) -> Overlaid<'_> {
        self.stored.unwrap_or(self.incoming)
    }

    fn check_room(&self, rendered: &Rendered, is_new: bool) -> Result<(), Misfit> {
        let [record, before] =
            [rendered.record.as_deref(), self.before().record].map(|r| r.map_or(0, str::len));
        let total = self.annotations + annotation::OVERLAY.len() + record;
        let is_repeat = self.stored.is_some_and(|stored| stored.last_applied == self.incoming.last_applied);
        let limit = match (record > before, is_new) {
            (true, true) => limits::ANNOTATIONS,
            (true, false) => limits::ALL_ANNOTATIONS,
            // The overlay gives way to the operator's own annotations. A person is told by the API server.
            (false, _) if self.is_operators && !is_repeat => limits::ALL_ANNOTATIONS,
            (false, _) => return Ok(()),
        };
        let growth = (total > limit)
            .then(|| format!("{} KiB, and the limit is {}", total.div_ceil(1024), limit >> 10));
        refuse_growth(growth, "the annotations, which hold a record of the pod templates, would take")
    }

    /// Only the StatefulSet is written while the guard is down. A conflict that it has already may stay.
    fn check_conflicts(&self, rendered: &Rendered) -> Result<(), Misfit> {
        if self.role != Role::Postgres {
            return Ok(());
        }
        let after =
            Overlaid { template: &rendered.template, record: rendered.record.as_deref(), ..self.incoming };
        let added = &Conflict::in_workload(after) - &Conflict::in_workload(self.before());
        if added.is_empty() { Ok(()) } else { Err(Misfit::Conflicts(Vec::from_iter(added))) }
    }

    /// A StatefulSet's claims become volumes only in its pods.
    fn with_claims(&self, template: &Value) -> Value {
        let mut template = template.clone();
        if let (Some(claims), Some(Value::Object(pod))) = (self.claims.as_array(), template.get_mut("spec"))
            && let Value::Array(volumes) = pod.entry("volumes").or_insert(json!([]))
        {
            for name in claims.iter().map(|claim| &claim["metadata"]["name"]) {
                volumes.retain(|volume| volume["name"] != *name);
                volumes.push(json!({"name": name, "persistentVolumeClaim": {"claimName": name}}));
            }
        }
        template
    }
}

/// Whether the layers suit the usual pod of a job or a backup. Returns a sentence for each entry that matched no container.
pub(super) fn fit_bare(
    bare: BarePod,
    namespace: &str,
    layers: &Layers,
    fleet: &Fleet,
    decision: &mut Decision,
) -> Result<Vec<String>, Misfit> {
    let shaped = bare.render(&bare.stock(), layers)?;
    match dry_run(namespace, shaped.pod, fleet, decision) {
        Trial::Valid => Ok(shaped.skipped),
        Trial::Invalid(errors) => Err(Misfit::Invalid(errors)),
        Trial::Unknown(cause) => Err(Misfit::Untried(cause)),
    }
}

/// What the API server says of a pod template. If it has not been asked yet, the decision asks for that.
fn dry_run(namespace: &str, template: Value, fleet: &Fleet, decision: &mut Decision) -> Trial {
    // Files have no API server, and nothing is stored in them.
    if !fleet.has_controller {
        return Trial::Valid;
    }
    let digest = Digest::of(&(namespace, &template));
    fleet.dry_runs.get(&digest).cloned().unwrap_or_else(|| {
        decision.untried.push(Untried { digest, namespace: namespace.to_owned(), template });
        Trial::Unknown("the API server did not answer in time".to_owned())
    })
}

fn refuse_growth(growth: Option<String>, subject: &str) -> Result<(), Misfit> {
    growth.map_or(Ok(()), |growth| Err(Misfit::TooLarge(format!("{subject} {growth}"))))
}
