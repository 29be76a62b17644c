//! The objects of a review, parsed only as deep as most decisions read. The rest stays borrowed text.
//!
//! A review of a Deployment is some 60 KB, and building a tree of it would be most of a request's cost.

use std::{borrow::Cow, collections::BTreeMap, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{DeserializeSeed, Error, IgnoredAny, MapAccess, SeqAccess, Visitor},
};
use serde_json::{Value, value::RawValue};

use super::size::Size;
use crate::model::Digest;

/// In each map that is opened here, but for the next.
const MAX_FIELDS: usize = 2_000;
/// In labels and in annotations.
const MAX_KEYS: usize = 10_000;
/// What is read of an object: its spec, and some more.
const READABLE_OBJECT: Size = Size { maps: 12_000, values: 120_000, ..Size::READABLE };

#[derive(Debug)]
pub enum Json<'a> {
    Map(BTreeMap<Cow<'a, str>, Json<'a>>),
    Raw(&'a RawValue),
    /// Too large to be made into a tree. It can still be compared.
    Unread(&'a RawValue),
    /// Something else where a map belongs, a list without its items. The API server refuses that after the webhooks.
    Misplaced(Value),
}

static ABSENT: Json = Json::Raw(RawValue::NULL);

impl<'a> Json<'a> {
    pub fn absent() -> &'a Self {
        &ABSENT
    }

    /// Gives up an object's largest parts, until the rest fits in memory as a tree. The spec comes first, so that
    /// managed fields and annotations cannot crowd it out. What `stored` has given up and this repeats goes too.
    pub fn leave_largest_unread(&mut self, stored: &Json) {
        let Self::Map(fields) = self else { return };
        let (mut spec, mut others) = (Vec::new(), Vec::new());
        for (name, value) in fields {
            value.gather(name, stored.get(name), if name == "spec" { &mut spec } else { &mut others });
        }
        let mut used = Size::default();
        for (mut leaves, limit) in [(spec, Size::READABLE), (others, READABLE_OBJECT)] {
            leaves.sort_by_key(|leaf| (leaf.is_least_needed, leaf.size));
            for Leaf { json, size, .. } in leaves {
                match json {
                    Self::Raw(raw) if (used + size).exceeds(limit) => *json = Self::Unread(raw),
                    _ => used = used + size,
                }
            }
        }
    }

    fn gather<'j>(&'j mut self, name: &str, stored: &Json, leaves: &mut Vec<Leaf<'j, 'a>>) {
        match self {
            Self::Map(fields) => {
                fields.iter_mut().for_each(|(name, value)| value.gather(name, stored.get(name), leaves))
            }
            Self::Raw(raw) if matches!(stored, Json::Unread(same) if same.get() == raw.get()) => {
                *self = Self::Unread(raw)
            }
            _ => {
                leaves.push(Leaf { size: self.size(), json: self, is_least_needed: name == "managedFields" })
            }
        }
    }

    /// Of what is read and what is not.
    pub fn size(&self) -> Size {
        match self {
            Self::Map(fields) => (fields.iter())
                .map(|(key, value)| value.size() + Size { bytes: key.len(), ..Size::default() })
                .sum(),
            Self::Raw(raw) | Self::Unread(raw) => Size::of_text(raw.get()),
            Self::Misplaced(value) => Size::of(value),
        }
    }

    pub fn is_unread(&self) -> bool {
        matches!(self, Self::Unread(_))
    }

    /// A leaf as it was written, read or not.
    pub fn raw(&self) -> Option<&'a RawValue> {
        match self {
            Self::Map(_) | Self::Misplaced(_) => None,
            Self::Raw(raw) | Self::Unread(raw) => Some(raw),
        }
    }

    /// The length of a string, read or not.
    pub fn text_len(&self) -> usize {
        self.raw().and_then(|raw| Self::Raw(raw).text()).map_or(0, |text| text.len())
    }

    /// Null if there is no such field. Reaches the fields of the object, `spec`, `metadata`, its labels and
    /// its annotations.
    pub fn get(&self, name: &str) -> &Json<'a> {
        if let Self::Map(fields) = self { fields.get(name).unwrap_or(&ABSENT) } else { &ABSENT }
    }

    pub fn label(&self, name: &str) -> Option<Cow<'a, str>> {
        self.get("metadata").get("labels").get(name).text()
    }

    pub fn annotation(&self, name: &str) -> &Json<'a> {
        self.get("metadata").get("annotations").get(name)
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Raw(raw) if raw.get() == "null")
    }

    pub fn is_map(&self) -> bool {
        matches!(self, Self::Map(_)) || self.raw().is_some_and(|raw| raw.get().starts_with('{'))
    }

    pub fn text(&self) -> Option<Cow<'a, str>> {
        self.parse().map(|Text(text)| text)
    }

    /// For the leaves that are read.
    pub fn parse<T: Deserialize<'a>>(&self) -> Option<T> {
        let Self::Raw(raw) = self else { return None };
        serde_json::from_str(raw.get()).ok()
    }

    /// Fails on nesting too deep to handle. A part that is unread becomes a string that only its equals share.
    pub fn to_value(&self) -> serde_json::Result<Value> {
        match self {
            Self::Map(fields) => {
                fields.iter().map(|(key, value)| Ok((key.as_ref(), value.to_value()?))).collect()
            }
            Self::Raw(raw) => serde_json::from_str(raw.get()),
            Self::Unread(raw) => Ok(format!("unread {}", Digest::of(raw)).into()),
            Self::Misplaced(value) => Ok(value.clone()),
        }
    }

    pub fn is_same(&self, other: &Json) -> bool {
        match (self.raw(), other.raw()) {
            // The API server writes equal values alike, so these two settle nearly every comparison.
            (Some(a), Some(b)) if a.get() == b.get() => true,
            (Some(a), Some(b)) if surely_differ(a.get().as_bytes(), b.get().as_bytes()) => false,
            _ => self.to_value().ok().zip(other.to_value().ok()).is_some_and(|(a, b)| a == b),
        }
    }

    /// Whether two maps have the same fields, apart from those named.
    pub fn is_same_except(&self, other: &Json, except: &[&str]) -> bool {
        let count = |json: &Json| json.fields().filter(|(key, _)| !except.contains(key)).count();
        count(self) == count(other)
            && self.fields().all(|(key, value)| except.contains(&key) || value.is_same(other.get(key)))
    }

    pub fn fields(&self) -> impl Iterator<Item = (&str, &Json<'a>)> {
        let fields = if let Self::Map(fields) = self { Some(fields) } else { None };
        fields.into_iter().flatten().map(|(key, value)| (key.as_ref(), value))
    }
}

struct Leaf<'j, 'a> {
    json: &'j mut Json<'a>,
    size: Size,
    is_least_needed: bool,
}

/// By the sum of their bytes, which is blind to spacing and to the order of keys. Their common ends cancel out.
fn surely_differ(a: &[u8], b: &[u8]) -> bool {
    const STEP: usize = 256;
    let length_if_same = |(a, b): (&[u8], &[u8])| (a == b).then_some(a.len());
    let start: usize = a.chunks(STEP).zip(b.chunks(STEP)).map_while(length_if_same).sum();
    let (a, b) = (&a[start..], &b[start..]);
    let end: usize = a.rchunks(STEP).zip(b.rchunks(STEP)).map_while(length_if_same).sum();
    let sum = |text: &[u8]| {
        text[..text.len() - end].iter().map(|byte| u64::from(byte.saturating_sub(b' '))).sum::<u64>()
    };
    sum(a) != sum(b)
}

/// A string, borrowed unless it has escapes.
#[derive(Deserialize)]
#[serde(transparent)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// A map that is opened.
#[derive(Clone, Copy)]
enum Depth {
    Object,
    Metadata,
    Spec,
    /// A CronJob's `spec.jobTemplate`, and its spec.
    JobTemplate,
    JobSpec,
    /// Labels or annotations.
    Keys,
}

impl Depth {
    fn below(self, field: &str) -> Option<Self> {
        match (self, field) {
            (Self::Object, "metadata") => Some(Self::Metadata),
            (Self::Object, "spec") => Some(Self::Spec),
            (Self::Spec, "jobTemplate") => Some(Self::JobTemplate),
            (Self::JobTemplate, "spec") => Some(Self::JobSpec),
            (Self::Metadata, "labels" | "annotations") => Some(Self::Keys),
            _ => None,
        }
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Json<'a> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Depth::Object.deserialize(input)
    }
}

impl<'a> DeserializeSeed<'a> for Depth {
    type Value = Json<'a>;

    fn deserialize<D: Deserializer<'a>>(self, input: D) -> Result<Json<'a>, D::Error> {
        input.deserialize_any(self)
    }
}

impl<'a> Visitor<'a> for Depth {
    type Value = Json<'a>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a map")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Json<'a>, A::Error> {
        let mut fields = BTreeMap::new();
        let limit = if matches!(self, Self::Keys) { MAX_KEYS } else { MAX_FIELDS };
        while let Some(Text(key)) = map.next_key()? {
            if fields.len() == limit {
                return Err(Error::custom(format!("the map has more than {limit} fields")));
            }
            let value = match self.below(&key) {
                Some(depth) => map.next_value_seed(depth)?,
                None => Json::Raw(map.next_value()?),
            };
            fields.insert(key, value);
        }
        Ok(Json::Map(fields))
    }

    fn visit_unit<E>(self) -> Result<Json<'a>, E> {
        Ok(Json::Raw(RawValue::NULL))
    }

    fn visit_seq<A: SeqAccess<'a>>(self, items: A) -> Result<Json<'a>, A::Error> {
        IgnoredAny.visit_seq(items).map(|_| Json::Misplaced(Value::Array(Vec::new())))
    }

    fn visit_str<E>(self, value: &str) -> Result<Json<'a>, E> {
        Ok(Json::Misplaced(value.into()))
    }

    fn visit_bool<E>(self, value: bool) -> Result<Json<'a>, E> {
        Ok(Json::Misplaced(value.into()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Json<'a>, E> {
        Ok(Json::Misplaced(value.into()))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Json<'a>, E> {
        Ok(Json::Misplaced(value.into()))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Json<'a>, E> {
        Ok(Json::Misplaced(value.into()))
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, sample::Index, test_runner::RngSeed};

    use super::*;

    const OBJECT: &str = r#"{"metadata": {"labels":{"a\n":"b"},"annotations":[]},
        "spec":{"n":12,"m":[{"x":"\"}"}],"jobTemplate":{"spec":-1.5}},"status":null}"#;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 4000, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn reads_and_refuses_what_serde_json_does(at: Index, cut in 0..3_usize, typo in r#"[{}\[\],:"\\ 1n]{0,2}"#) {
            let (mut text, at) = (OBJECT.to_owned(), at.index(OBJECT.len()));
            text.replace_range(at..(at + cut).min(OBJECT.len()), &typo);
            let ours = serde_json::from_str::<Json>(&text).ok().and_then(|json| json.to_value().ok());
            let mut whole = serde_json::from_str::<Value>(&text).ok();
            if let Some(Value::Array(items)) = whole.as_mut().and_then(|it| it.pointer_mut("/metadata/annotations")) {
                items.clear();
            }
            prop_assert_eq!(ours, whole, "{}", text);
        }
    }

    #[test]
    fn long_texts_are_compared_wherever_they_differ() {
        for (before, after) in [(0, 0), (0, 700), (255, 256), (256, 255), (700, 0), (700, 700)] {
            let text = |middle| format!(r#"["{}",{middle},"{}"]"#, "a".repeat(before), "z".repeat(after));
            let texts = [r#"{"x":1,"y":2}"#, r#"{"y": 2, "x": 1}"#, r#"{"x":1,"y":23}"#].map(text);
            let [one, same, other] =
                texts.each_ref().map(|text| Json::Raw(serde_json::from_str(text).unwrap()));
            assert!(one.is_same(&same) && !one.is_same(&other) && !other.is_same(&one), "{before} {after}");
        }
    }

    #[test]
    fn sameness_ignores_spacing_and_the_order_of_keys_only() {
        let raw = |text| Json::Raw(serde_json::from_str(text).unwrap());
        let value = raw(r#"{"a":[1,2],"b":"x y"}"#);
        assert!(value.is_same(&raw("{\n\t\"b\": \"x y\", \"a\": [1, 2]}")));
        for other in [r#"{"a":[2,1],"b":"x y"}"#, r#"{"a":[1,2],"b":"xy"}"#, r#"{"a":[1,3],"b":"x y"}"#] {
            assert!(!value.is_same(&raw(other)), "{other}");
        }
    }
}
