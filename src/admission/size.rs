//! How much room JSON takes. As a tree, `{"a":0}` takes eighty times its bytes, so maps and values count too.

use std::{iter::Sum, ops::Add};

use serde_json::Value;

/// Counted in the text, strings included: some hold JSON or YAML that is parsed in turn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size {
    pub maps: usize,
    pub values: usize,
    pub bytes: usize,
}

impl Size {
    /// The most of an object's spec that is made into a tree. A review of the AWX CRD has some 2,000 maps.
    pub const READABLE: Self = Self { maps: 10_000, values: 100_000, bytes: usize::MAX };

    pub fn of_text(text: &str) -> Self {
        let count = |byte| memchr::memchr_iter(byte, text.as_bytes()).count();
        Self { maps: count(b'{'), values: count(b',') + count(b'['), bytes: text.len() }
    }

    pub fn of(value: &Value) -> Self {
        Self::of_text(&value.to_string())
    }

    pub fn times(self, factor: usize) -> Self {
        let [maps, values, bytes] = [self.maps, self.values, self.bytes].map(|n| n.saturating_mul(factor));
        Self { maps, values, bytes }
    }

    pub fn exceeds(self, limit: Self) -> bool {
        self.maps > limit.maps || self.values > limit.values || self.bytes > limit.bytes
    }

    /// What has grown to beyond the limit, in words. What was beyond it before may stay or shrink.
    pub fn growth_past(self, limit: Self, before: Self) -> Option<String> {
        // Even a change from `true` to `false` takes a byte.
        const SPARE_BYTES: usize = 1024;
        let allowed_bytes = if before.bytes > limit.bytes { before.bytes + SPARE_BYTES } else { limit.bytes };
        let (size, limit, unit) = if self.maps > limit.maps.max(before.maps) {
            (self.maps, limit.maps, "maps")
        } else if self.values > limit.values.max(before.values) {
            (self.values, limit.values, "values")
        } else if self.bytes > allowed_bytes {
            (self.bytes.div_ceil(1024), limit.bytes / 1024, "KiB")
        } else {
            return None;
        };
        Some(format!("{size} {unit}, and the limit is {limit}"))
    }
}

impl Add for Size {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            maps: self.maps.saturating_add(other.maps),
            values: self.values.saturating_add(other.values),
            bytes: self.bytes.saturating_add(other.bytes),
        }
    }
}

impl Sum for Size {
    fn sum<I: Iterator<Item = Self>>(sizes: I) -> Self {
        sizes.fold(Self::default(), Add::add)
    }
}
