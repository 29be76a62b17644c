//! Registry mirrors: where an image is pulled from, and what it was before.

use std::{borrow::Cow, collections::BTreeMap};

use container_image_dist_ref::ImgRef;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{FieldError, containers_mut};

/// In one policy.
pub const MAX_MIRRORS: usize = 100;

/// More than a name, a tag and a digest can have together.
const LONGEST_REFERENCE: usize = 600;
const DOCKER_HUB: &str = "docker.io";

/// Images whose name begins with one prefix are pulled from another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ImageMirror {
    /// A registry, with or without a path, such as quay.io or docker.io/library.
    pub from: String,
    /// What takes its place, such as registry.example.com/quay.
    pub to: String,
}

/// Those of one instance, in the order of `from`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Mirrors(Vec<ImageMirror>);

/// The whole references before and after, by container. Part of a workload's overlay annotation.
pub type MirroredImages = BTreeMap<String, ImageMirror>;

/// A reference in two parts.
pub struct FullImage<'a> {
    /// With the registry, and with Docker Hub's `library`.
    name: String,
    /// The tag and the digest as they are written, with their `:` or `@`.
    version: &'a str,
}

impl<'a> FullImage<'a> {
    /// `None` for what no runtime could pull.
    pub fn parse(image: &'a str) -> Option<Self> {
        let reference = ImgRef::new(Some(image).filter(|image| image.len() <= LONGEST_REFERENCE)?).ok()?;
        let (name, version) = image.split_at_checked(reference.name().to_str().len())?;
        // The grammar cannot tell a registry from a folder. This is how every runtime does.
        let name = match name.split_once('/') {
            Some((DOCKER_HUB | "index.docker.io", path)) => on_docker_hub(path),
            Some((host, _)) if host.contains(['.', ':']) || host == "localhost" => name.to_owned(),
            _ => on_docker_hub(name),
        };
        Some(Self { name, version })
    }

    pub fn registry(&self) -> &str {
        self.name.split('/').next().unwrap_or_default()
    }
}

impl std::fmt::Display for FullImage<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}{}", self.name, self.version)
    }
}

impl ImageMirror {
    /// Values are left out, as people put passwords in front of a registry.
    pub fn errors(&self, path: &str) -> impl Iterator<Item = FieldError> {
        let is_prefix = |prefix: &str| {
            let below = format!("{}/a/b", trimmed(prefix));
            FullImage::parse(&below).is_some_and(|image| image.name == below)
        };
        let message = "must be a registry with or without a path, such as quay.io or docker.io/library, and have no \
            scheme, login or tag";
        let wrong =
            [("from", &self.from), ("to", &self.to)].into_iter().filter(move |(_, it)| !is_prefix(it));
        wrong.map(move |(field, _)| FieldError::new(format!("{path}.{field}"), message))
    }

    fn is_valid(&self) -> bool {
        self.errors("").next().is_none()
    }

    pub fn has_source_of(&self, other: &Self) -> bool {
        trimmed(&self.from) == trimmed(&other.from)
    }

    /// Whether all that `other` would move is in this mirror, and so stays.
    pub fn shadows(&self, other: &Self) -> bool {
        !other.is_exception() && self.holds(trimmed(&other.from))
    }

    /// It keeps images from the mirror of a shorter prefix.
    fn is_exception(&self) -> bool {
        trimmed(&self.from) == trimmed(&self.to)
    }

    /// Whether an image of this name is in the mirror.
    fn holds(&self, name: &str) -> bool {
        !self.is_exception() && below(name, trimmed(&self.to)).is_some()
    }
}

impl Mirrors {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn errors(&self) -> impl Iterator<Item = FieldError> {
        self.0.iter().flat_map(|mirror| mirror.errors("imageMirrors[]"))
    }

    /// An invalid one can be stored while the guard is down.
    pub fn valid_ones(&self) -> Self {
        self.0.iter().filter(|mirror| mirror.is_valid()).collect()
    }

    /// Where an image is pulled from, if any mirror speaks of it. One that is in a mirror stays there.
    pub fn target(&self, image: &str) -> Option<String> {
        let FullImage { name, version } = FullImage::parse(Some(image).filter(|_| !self.is_empty())?)?;
        if self.0.iter().any(|mirror| mirror.holds(&name)) {
            return Some(image.to_owned());
        }
        let matches = self.0.iter().filter_map(|mirror| Some((mirror, below(&name, &mirror.from)?)));
        match matches.filter(|(mirror, _)| mirror.is_valid()).min_by_key(|(_, rest)| rest.len())? {
            (mirror, _) if mirror.is_exception() => Some(image.to_owned()),
            (mirror, rest) => Some(format!("{}{rest}{version}", mirror.to)),
        }
    }

    pub fn apply(&self, image: &str) -> String {
        self.target(image).unwrap_or_else(|| image.to_owned())
    }

    /// Moves the image of each container and init container.
    pub fn apply_to_pod(&self, template: &mut Value) -> MirroredImages {
        let moved = containers_mut(template).filter_map(|container| {
            let (name, from) =
                (container["name"].as_str()?.to_owned(), container["image"].as_str()?.to_owned());
            let to = self.target(&from).filter(|to| *to != from)?;
            container["image"] = to.as_str().into();
            Some((name, ImageMirror { from, to }))
        });
        moved.collect()
    }
}

/// Of two with the same `from`, the first counts.
impl<'a> FromIterator<&'a ImageMirror> for Mirrors {
    fn from_iter<I: IntoIterator<Item = &'a ImageMirror>>(mirrors: I) -> Self {
        let mut targets = BTreeMap::new();
        for ImageMirror { from, to } in mirrors {
            targets.entry(trimmed(from)).or_insert(trimmed(to));
        }
        Self(targets.into_iter().map(|(from, to)| ImageMirror { from: from.into(), to: to.into() }).collect())
    }
}

/// A workload's pod template with the images that it would have without mirrors. `record` is its overlay annotation.
///
/// Whatever compares images or writes them into a spec goes by these, so that a mirror is never a new version.
pub fn without_mirrors<'a>(template: &'a Value, record: Option<&str>) -> Cow<'a, Value> {
    #[derive(Deserialize)]
    struct Record {
        mirrored: MirroredImages,
    }
    let mut template = Cow::Borrowed(template);
    if let Some(Record { mirrored }) = record.and_then(|text| serde_json::from_str(text).ok()) {
        for container in containers_mut(template.to_mut()) {
            let moved = container["name"].as_str().and_then(|name| mirrored.get(name));
            if let Some(moved) = moved.filter(|moved| container["image"] == moved.to) {
                container["image"] = moved.from.as_str().into();
            }
        }
    }
    template
}

fn on_docker_hub(path: &str) -> String {
    format!("{DOCKER_HUB}/{}{path}", if path.contains('/') { "" } else { "library/" })
}

fn trimmed(prefix: &str) -> &str {
    prefix.trim_end_matches('/')
}

/// What follows `prefix`, if that ends at a boundary of the path. An official image is also known without `library`.
fn below<'a>(name: &'a str, prefix: &str) -> Option<&'a str> {
    let official = name.strip_prefix("docker.io/library/");
    match official.is_some() && official == prefix.strip_prefix("docker.io/") {
        true => Some(""),
        false => name.strip_prefix(prefix).filter(|rest| rest.is_empty() || rest.starts_with('/')),
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;
    use crate::model::image_version;

    fn mirrors<T: AsRef<str>>(pairs: &[(T, T)]) -> Mirrors {
        let mirror = |(from, to): &(T, T)| ImageMirror { from: from.as_ref().into(), to: to.as_ref().into() };
        Vec::from_iter(pairs.iter().map(mirror)).iter().collect()
    }

    #[test]
    fn the_longest_prefix_wins_at_a_path_boundary() {
        let mirrors = mirrors(&[
            ("quay.io/", "m.test/quay/"),
            ("quay.io/ansible/awx", "m.test:5000/ours"),
            ("quay.io/sclorg", "quay.io/sclorg"),
            ("docker.io", "m.test/hub"),
            ("docker.io", "weaker.test"),
            ("docker.io/postgres", "m.test/pg"),
            ("quay.io/ansible", "no-registry"),
        ]);
        let digest = format!("@sha256:{}", "a".repeat(64));
        for (image, expected) in [
            ("quay.io/ansible/awx:24.6.1", "m.test:5000/ours:24.6.1"),
            ("quay.io/ansible/awx-ee", "m.test/quay/ansible/awx-ee"),
            (&format!("quay.io/a/b:1{digest}"), &format!("m.test/quay/a/b:1{digest}")),
            (&format!("redis{digest}"), &format!("m.test/hub/library/redis{digest}")),
            ("postgres:13", "m.test/pg:13"),
            ("docker.io/redis:7", "m.test/hub/library/redis:7"),
            ("index.docker.io/fluent/bit:3", "m.test/hub/fluent/bit:3"),
        ] {
            assert_eq!(mirrors.apply(image), expected);
        }
        assert_eq!(mirrors.target("quay.io/sclorg/pg:1").unwrap(), "quay.io/sclorg/pg:1");
        for image in ["quay.io.test/a:1", "quay.io:443/a:1", "me:hunter2@quay.io/a:1", "", "quay.io/A"] {
            assert_eq!(mirrors.target(image), None, "{image}");
        }
    }

    #[test]
    fn a_prefix_begins_with_a_registry_and_names_no_version() {
        let errors = |prefix| mirrors(&[("quay.io", prefix)]).errors().count();
        assert_eq!(["localhost", "m:5000/a_b/", "10.0.0.1/a", "docker.io/library"].map(errors), [0; 4]);
        let wrong = ["", "hub", "ansible/awx", "https://m.test", "m.test/a:1", "me:pw@m.test", "m.test/*"];
        assert_eq!(wrong.map(errors), [1; 7]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_text_is_moved_to_a_valid_reference_or_left_alone(text in "(quay\\.io/)?([a-b/:@._-]|é|\\[|a{120}|sha256){0,9}") {
            let target = mirrors(&[("quay.io", "m.io")]).target(&text);
            prop_assert!(target.is_none_or(|it| it.starts_with("m.io/") && FullImage::parse(&it).is_some()));
        }

        #[test]
        fn an_image_moves_once_and_keeps_its_version(
            pairs in prop::collection::vec(("(docker|q|m)\\.io(/(library|a)){0,2}", "(docker|q|m)\\.io(/[ab]){0,2}"), 0..5),
            image in "((docker|q|m)\\.io/)?([ab]/){0,2}[ab](:7)?(@sha256:0{64})?",
        ) {
            let mirrors = mirrors(&pairs);
            let moved = mirrors.apply(&image);
            prop_assert_eq!(image_version(&moved), image_version(&image));
            prop_assert_eq!(mirrors.apply(&moved), moved);
        }
    }
}
