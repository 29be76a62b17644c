//! A Kubernetes object, parsed only as deep as most decisions read. The rest stays borrowed text.
//!
//! A review of a Deployment is some 60 KB, and building a tree of it would be most of a request's cost.

use std::{borrow::Cow, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{DeserializeSeed, Error, IgnoredAny, MapAccess, SeqAccess, Visitor},
};
use serde_json::{Value, value::RawValue};

/// In each map that is opened here. Comparing two takes time by the square of this.
const MAX_FIELDS: usize = 2_000;
/// In a whole review, which for the AWX CRD has some 2,000 of each.
const MAX_MAPS: usize = 10_000;
const MAX_VALUES: usize = 100_000;

/// As a tree, `{"a":0}` takes eighty times its size, so a cap on bytes does not bound memory. Strings are
/// counted too: some hold JSON that is parsed in turn.
pub fn check_tree_size(body: &str) -> Result<(), String> {
    // Counting in bytes, a chunk at a time, lets the compiler use vector instructions.
    let count = |[a, b]: [u8; 2]| -> usize {
        let in_chunk =
            |chunk: &[u8]| chunk.iter().fold(0_u8, |n, byte| n + u8::from(*byte == a || *byte == b));
        body.as_bytes().chunks(128).map(|chunk| usize::from(in_chunk(chunk))).sum()
    };
    if count(*b"{{") > MAX_MAPS || body.len() > MAX_VALUES && count(*b",[") > MAX_VALUES {
        return Err(format!("the review has more than {MAX_MAPS} maps or {MAX_VALUES} values"));
    }
    Ok(())
}

#[derive(Debug)]
pub enum Json<'a> {
    Map(Vec<(Cow<'a, str>, Json<'a>)>),
    Raw(&'a RawValue),
    /// Something else where a map was expected.
    Other(Value),
}

static ABSENT: Json = Json::Other(Value::Null);

impl<'a> Json<'a> {
    /// Null if there is no such field. Reaches the fields of the object, `spec`, `metadata`, its labels and
    /// its annotations.
    pub fn get(&self, name: &str) -> &Json<'a> {
        self.fields().find(|(key, _)| *key == name).map_or(&ABSENT, |(_, value)| value)
    }

    pub fn label(&self, name: &str) -> Option<Cow<'a, str>> {
        self.get("metadata").get("labels").get(name).text()
    }

    pub fn annotation(&self, name: &str) -> &Json<'a> {
        self.get("metadata").get("annotations").get(name)
    }

    pub fn is_null(&self) -> bool {
        match self {
            Self::Map(_) => false,
            Self::Raw(raw) => raw.get() == "null",
            Self::Other(value) => value.is_null(),
        }
    }

    pub fn text(&self) -> Option<Cow<'a, str>> {
        self.parse().map(|Text(text)| text)
    }

    /// For the leaves.
    pub fn parse<T: Deserialize<'a>>(&self) -> Option<T> {
        let Self::Raw(raw) = self else { return None };
        serde_json::from_str(raw.get()).ok()
    }

    /// Fails on nesting too deep to handle.
    pub fn to_value(&self) -> serde_json::Result<Value> {
        match self {
            Self::Map(fields) => {
                fields.iter().map(|(key, value)| Ok((key.as_ref(), value.to_value()?))).collect()
            }
            Self::Raw(raw) => serde_json::from_str(raw.get()),
            Self::Other(value) => Ok(value.clone()),
        }
    }

    pub fn is_same(&self, other: &Json) -> bool {
        match (self, other) {
            // The API server writes equal values alike, so this settles nearly every comparison.
            (Self::Raw(a), Json::Raw(b)) if a.get() == b.get() => true,
            _ => self.to_value().ok().zip(other.to_value().ok()).is_some_and(|(a, b)| a == b),
        }
    }

    /// Whether two maps have the same fields, apart from those named.
    pub fn is_same_except(&self, other: &Json, except: &[&str]) -> bool {
        let count = |json: &Json| json.fields().filter(|(key, _)| !except.contains(key)).count();
        count(self) == count(other)
            && self.fields().all(|(key, value)| except.contains(&key) || value.is_same(other.get(key)))
    }

    fn fields(&self) -> impl Iterator<Item = (&str, &Json<'a>)> {
        let fields = if let Self::Map(fields) = self { fields.as_slice() } else { &[] };
        fields.iter().map(|(key, value)| (key.as_ref(), value))
    }
}

/// A string, borrowed unless it has escapes.
#[derive(Deserialize)]
#[serde(transparent)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de: 'a, 'a> Deserialize<'de> for Json<'a> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Depth::Object.deserialize(input)
    }
}

/// Where in the object the parser is, which tells the fields that it opens.
#[derive(Clone, Copy)]
enum Depth {
    Object,
    Metadata,
    Last,
}

impl Depth {
    fn below(self, field: &str) -> Option<Self> {
        match (self, field) {
            (Self::Object, "metadata") => Some(Self::Metadata),
            (Self::Object, "spec") | (Self::Metadata, "labels" | "annotations") => Some(Self::Last),
            _ => None,
        }
    }
}

impl<'de> DeserializeSeed<'de> for Depth {
    type Value = Json<'de>;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Json<'de>, D::Error> {
        input.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Depth {
    type Value = Json<'de>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a Kubernetes object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Json<'de>, A::Error> {
        let mut fields = Vec::new();
        while let Some(Text(key)) = map.next_key()? {
            if fields.len() == MAX_FIELDS {
                return Err(A::Error::custom(format_args!("more than {MAX_FIELDS} fields")));
            }
            let value = match self.below(&key) {
                Some(depth) => map.next_value_seed(depth)?,
                None => Json::Raw(map.next_value()?),
            };
            fields.push((key, value));
        }
        Ok(Json::Map(fields))
    }

    // A custom resource is mutated before its types are checked, and the API server explains a wrong one best.

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Json<'de>, A::Error> {
        IgnoredAny.visit_seq(items).map(|_| Json::Other(Value::Array(Vec::new())))
    }

    fn visit_unit<E>(self) -> Result<Json<'de>, E> {
        Ok(Json::Other(Value::Null))
    }

    fn visit_str<E>(self, value: &str) -> Result<Json<'de>, E> {
        Ok(Json::Other(value.into()))
    }

    fn visit_bool<E>(self, value: bool) -> Result<Json<'de>, E> {
        Ok(Json::Other(value.into()))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Json<'de>, E> {
        Ok(Json::Other(value.into()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Json<'de>, E> {
        Ok(Json::Other(value.into()))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Json<'de>, E> {
        Ok(Json::Other(value.into()))
    }
}
