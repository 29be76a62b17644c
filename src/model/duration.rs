//! Lengths of time as policies write them.

use std::{borrow::Cow, fmt, str::FromStr};

use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};

/// A length of time from zero to a year, such as `90s`, `1h30m` or `2d`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Duration(SignedDuration);

const LONGEST: i64 = 366 * 24 * 3600;

impl Duration {
    /// Clamps `seconds` to the range.
    pub const fn from_secs(seconds: i64) -> Self {
        let seconds = if seconds < 0 { 0 } else { seconds };
        Self(SignedDuration::from_secs(if seconds > LONGEST { LONGEST } else { seconds }))
    }

    /// Whole seconds from `start` to `end`; zero if `end` is earlier.
    pub fn between(start: Timestamp, end: Timestamp) -> Self {
        Self::from_secs(end.duration_since(start).as_secs())
    }

    pub fn as_secs(self) -> i64 {
        self.0.as_secs()
    }

    pub fn is_zero(self) -> bool {
        self.0.is_zero()
    }

    pub fn after(self, start: Timestamp) -> Timestamp {
        start.checked_add(self.0).unwrap_or(Timestamp::MAX)
    }

    pub fn before(self, end: Timestamp) -> Timestamp {
        end.checked_sub(self.0).unwrap_or(Timestamp::MIN)
    }
}

impl FromStr for Duration {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let span = if text == "0" { Ok(Span::new()) } else { text.parse() };
        match span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours())) {
            Ok(duration) if !duration.is_negative() && duration.as_secs() <= LONGEST => Ok(Self(duration)),
            _ => Err(format!("{text:?} is not a duration of up to 366d, such as 90s, 1h30m or 2d")),
        }
    }
}

impl TryFrom<String> for Duration {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Duration> for String {
    fn from(duration: Duration) -> Self {
        duration.to_string()
    }
}

impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{:#}", self.0).replace(' ', ""))
    }
}

impl JsonSchema for Duration {
    fn schema_name() -> Cow<'static, str> {
        "Duration".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        String::json_schema(generator)
    }
}
