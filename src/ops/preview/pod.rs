//! One kind of pod, before and after.

use serde::{Serialize, Serializer};
use serde_json::Value;

use super::diff;
use crate::{
    model::{FieldError, Role, Workload, containers_mut, without_password},
    overlay::{self, BarePod, Layers, Overlaid},
    policy::Settings,
};

/// The JSON is public.
#[derive(Serialize)]
pub struct Preview {
    namespace: String,
    instance: String,
    kind: String,
    name: String,
    role: Role,
    /// Absent if there are errors.
    template: Option<Value>,
    pub warnings: Vec<String>,
    #[serde(serialize_with = "as_sentences")]
    pub errors: Vec<FieldError>,
    #[serde(skip)]
    before: Value,
}

/// A pod template, with a sentence for each entry that matched no container.
type Merged = Result<(Value, Vec<String>), Vec<FieldError>>;

fn as_sentences<S: Serializer>(errors: &[FieldError], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(errors.iter().map(ToString::to_string))
}

impl Preview {
    /// It starts from the overlay that the workload has if `is_edit`, and else from the operator's pod.
    pub(super) fn of_workload(
        settings: &Settings,
        workload: &Workload,
        object: &Value,
        is_edit: bool,
    ) -> Self {
        let (stored, instance) = (Overlaid::of(object), &workload.instance.name);
        let base = overlay::render(instance, stored, Some(stored), &Layers::default())
            .map_or_else(|_| stored.template.clone(), |rendered| rendered.template);
        // Both sides are rendered afresh, or what the API server has defaulted would show as removed.
        let plain = Overlaid { template: &base, record: None, last_applied: None };
        let merge = |layers: &Layers| {
            overlay::render(instance, plain, None, layers).map(|it| (it.template, it.skipped))
        };
        let before = is_edit.then(|| merge(&Layers::recorded(stored.record)).ok()).flatten();
        let before = before.map_or_else(|| base.clone(), |(template, _)| template);
        Self::new(settings, workload.role, [workload.kind.to_string(), workload.name.clone()], before, merge)
    }

    /// On the usual pod of its kind, starting from the `earlier` settings if any. `None` if nothing shapes it.
    pub(super) fn of_bare(settings: &Settings, bare: BarePod, earlier: Option<&Settings>) -> Option<Self> {
        let (stock, role) = (bare.stock(), bare.role());
        let earlier = earlier.map(|earlier| Layers::of(earlier, role)).unwrap_or_default();
        if earlier.is_empty() && Layers::of(settings, role).is_empty() {
            return None;
        }
        let merge = |layers: &Layers| bare.render(&stock, layers).map(|it| (it.pod, it.skipped));
        let name = format!("{}-{role}", settings.awx.metadata.name);
        Some(Self::new(settings, role, ["Pod".to_owned(), name], bare.shape(&stock, &earlier).0, merge))
    }

    fn new(
        settings: &Settings,
        role: Role,
        [kind, name]: [String; 2],
        mut before: Value,
        merge: impl Fn(&Layers) -> Merged,
    ) -> Self {
        let field = role.template_field();
        let own = settings.awx.field(field).map(|own| (own, format!("spec.{field}")));
        let policies = (settings.policy_templates(role)).map(|template| {
            (template.value, format!("AWXPolicy {}: spec.podTemplates.{role}", template.policy))
        });
        let (mut warnings, mut errors, mut template) = (Vec::new(), Vec::new(), None);
        for (partial, path) in policies.chain(own) {
            errors.extend(overlay::validate(partial, role, &path));
            warnings.extend(overlay::unknown_fields(partial, &path).iter().map(ToString::to_string));
        }
        if errors.is_empty() {
            match merge(&Layers::of(settings, role)) {
                Ok((merged, skipped)) => {
                    warnings.extend(skipped);
                    template = Some(merged);
                }
                Err(found) => errors = found,
            }
        }
        template.iter_mut().chain([&mut before]).for_each(hide_passwords);
        let metadata = &settings.awx.metadata;
        let (namespace, instance) = (metadata.namespace.clone(), metadata.name.clone());
        Self { namespace, instance, kind, name, role, template, warnings, errors, before }
    }

    pub fn title(&self) -> String {
        match BarePod::of(self.role) {
            Some(_) => format!("A {} pod of {}/{}", self.role, self.namespace, self.instance),
            None => format!("{} {}/{}", self.kind, self.namespace, self.name),
        }
    }

    /// With terminal colours. Empty if nothing changes.
    pub fn diff(&self) -> String {
        self.template
            .as_ref()
            .map(|after| diff::unified(&self.title(), &self.before, after))
            .unwrap_or_default()
    }
}

fn hide_passwords(template: &mut Value) {
    for image in containers_mut(template).filter_map(|container| container.get_mut("image")) {
        if let Value::String(image) = image {
            *image = without_password(image);
        }
    }
}
