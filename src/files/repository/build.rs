//! Applies each kustomization's patches to the objects that it reaches.

use std::{
    collections::{HashMap, HashSet},
    path::Path,
    sync::Arc,
};

use super::{
    helm,
    input::File,
    kustomization::{Body, Kustomization, Patch, Target},
};
use crate::files::{Document, FileError, Kind};

/// Of kustomizations inside each other, and of patches on one object.
const MAX_DEPTH: usize = 200;
/// Patches and components, in all. Overlays that each take in the one before twice would apply any number.
const MAX_STEPS: usize = 100_000;

#[derive(Clone)]
pub struct Built {
    pub document: Arc<Document>,
    /// The file that it is written in.
    pub base: Arc<Path>,
}

pub struct Output {
    pub built: Built,
    /// Whether by the kustomization that it comes out of, rather than one inside that.
    pub is_patched: bool,
}

pub type Outputs = Arc<[Output]>;

/// The patches that have had no effect.
#[derive(Default)]
pub struct LeftOver {
    pub without_base: Vec<Arc<Document>>,
    /// Operations of a JSON patch that could not be applied.
    pub misfits: Vec<Arc<Document>>,
}

struct TooMany;

/// Returns what comes out of each of `all`.
pub fn build(
    all: &[Kustomization],
    by_path: &HashMap<Arc<Path>, usize>,
    files: &[File],
) -> Result<(Vec<Outputs>, LeftOver), FileError> {
    let mut builder = Builder {
        all,
        by_path,
        files: files.iter().map(|file| (&*file.spot.path, file.documents.as_slice())).collect(),
        outputs: vec![None; all.len()],
        under_way: Vec::new(),
        applied: HashSet::new(),
        misfits: Vec::new(),
        steps: 0,
    };
    let too_many = format!("the kustomizations come to more than {MAX_STEPS} patches, or {MAX_DEPTH} levels");
    let outputs = (all.iter().enumerate())
        .map(|(index, one)| builder.output(index).map_err(|TooMany| FileError::new(&one.file, &too_many)))
        .collect::<Result<_, _>>()?;
    let patches = all.iter().flat_map(|one| &one.patches).flat_map(|patch| builder.documents(patch));
    let without_base =
        patches.filter(|patch| !builder.applied.contains(&Arc::as_ptr(patch))).cloned().collect();
    Ok((outputs, LeftOver { without_base, misfits: builder.misfits }))
}

struct Builder<'a> {
    all: &'a [Kustomization],
    by_path: &'a HashMap<Arc<Path>, usize>,
    files: HashMap<&'a Path, &'a [Arc<Document>]>,
    outputs: Vec<Option<Outputs>>,
    under_way: Vec<usize>,
    applied: HashSet<*const Document>,
    misfits: Vec<Arc<Document>>,
    steps: usize,
}

impl<'a> Builder<'a> {
    fn output(&mut self, index: usize) -> Result<Outputs, TooMany> {
        if let Some(output) = &self.outputs[index] {
            return Ok(Arc::clone(output));
        }
        let mut objects = Vec::new();
        self.run(index, &mut objects)?;
        Ok(Arc::clone(self.outputs[index].insert(objects.into())))
    }

    /// A component starts with the objects of the kustomization that lists it. In a loop, the inner turn does nothing.
    fn run(&mut self, index: usize, objects: &mut Vec<Output>) -> Result<(), TooMany> {
        if self.under_way.contains(&index) {
            return Ok(());
        }
        if self.under_way.len() == MAX_DEPTH {
            return Err(TooMany);
        }
        self.under_way.push(index);
        let (kustomization, by_path) = (&self.all[index], self.by_path);
        let mut seen = HashSet::new();
        for resource in &kustomization.resources {
            let reached =
                self.reached(resource)?.into_iter().filter(|it| seen.insert(Arc::as_ptr(&it.document)));
            objects.extend(reached.map(|built| Output { built, is_patched: false }));
        }
        for component in kustomization.components.iter().filter_map(|path| by_path.get(path)) {
            self.step(0)?;
            self.run(*component, objects)?;
        }
        self.patch(&kustomization.patches, objects)?;
        self.under_way.pop();
        Ok(())
    }

    fn reached(&mut self, resource: &Arc<Path>) -> Result<Vec<Built>, TooMany> {
        if let Some(index) = self.by_path.get(resource) {
            return Ok(self.output(*index)?.iter().map(|output| output.built.clone()).collect());
        }
        let is_wanted = |document: &&Arc<Document>| {
            matches!(document.kind(), Some(Kind::Awx | Kind::Restore | Kind::Policy))
                || helm::may_hold_values(document)
        };
        let documents = self.files.get(&**resource).copied().unwrap_or_default().iter().filter(is_wanted);
        Ok(documents
            .map(|document| Built { document: Arc::clone(document), base: Arc::clone(resource) })
            .collect())
    }

    fn patch(&mut self, patches: &'a [Patch], objects: &mut Vec<Output>) -> Result<(), TooMany> {
        let mut by_name = HashMap::<_, Vec<_>>::new();
        for (index, output) in objects.iter().enumerate() {
            by_name.entry(output.built.document.name().to_owned()).or_default().push(index);
        }
        let mut deleted = HashSet::new();
        for listed in patches {
            let target = listed.target.as_ref();
            for patch in self.documents(listed) {
                let named = match target.map_or(Some(patch.name()), Target::name) {
                    Some(name) => by_name.get(name).cloned().unwrap_or_default(),
                    None => (0..objects.len()).collect(),
                };
                for index in chosen(named, objects, patch, target) {
                    if !self.apply(patch, &mut objects[index])? {
                        deleted.insert(index);
                    }
                }
            }
        }
        let kept =
            std::mem::take(objects).into_iter().enumerate().filter(|(index, _)| !deleted.contains(index));
        objects.extend(kept.map(|(_, output)| output));
        Ok(())
    }

    /// Returns whether the object is still there.
    fn apply(
        &mut self,
        patch: &Arc<Document>,
        Output { built, is_patched }: &mut Output,
    ) -> Result<bool, TooMany> {
        // Most releases and their patches are other applications'.
        if !patch.may_hold_awx() && !built.document.may_hold_awx() {
            return Ok(true);
        }
        self.step(built.document.sources.len())?;
        self.applied.insert(Arc::as_ptr(patch));
        let is_operation = patch.value.get("op").is_some();
        let patched =
            if is_operation { built.document.operated_on(patch) } else { built.document.merged_with(patch) };
        let Some(patched) = patched else {
            self.misfits.extend(is_operation.then(|| Arc::clone(patch)));
            return Ok(is_operation);
        };
        (built.document, *is_patched) = (Arc::new(patched), true);
        Ok(true)
    }

    fn documents(&self, patch: &'a Patch) -> &'a [Arc<Document>] {
        match &patch.body {
            Body::File(path) => self.files.get(&**path).copied().unwrap_or_default(),
            Body::Inline(documents) => documents,
        }
    }

    fn step(&mut self, earlier_patches: usize) -> Result<(), TooMany> {
        self.steps += 1;
        if self.steps > MAX_STEPS || earlier_patches > MAX_DEPTH { Err(TooMany) } else { Ok(()) }
    }
}

/// Those among `named` that a patch is for. A kustomization may have moved them, so the namespace only breaks a tie.
fn chosen(
    mut named: Vec<usize>,
    objects: &[Output],
    patch: &Document,
    target: Option<&Target>,
) -> Vec<usize> {
    let document = |index: &usize| &objects[*index].built.document;
    named.retain(|index| match target {
        Some(target) => target.selects(document(index)),
        None => document(index).value["kind"] == patch.value["kind"],
    });
    let namespace = target.map_or(patch.value["metadata"]["namespace"].as_str(), Target::namespace);
    let is_there = |index: &usize| Some(document(index).namespace()) == namespace;
    if named.iter().any(is_there) {
        named.retain(is_there);
    }
    named
}
