//! Kubernetes quantities, such as `500m` and `1.5Gi`.

use serde_json::Value;

use crate::rules::{Subject, subject::known_text};

/// Two spellings of one amount are equal: each is rounded once, from its exact decimal value.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Quantity(f64);

impl Quantity {
    /// What the operator requests for the database and for projects.
    pub const DEFAULT_STORAGE: Self = Self((8_u64 << 30) as f64);

    /// `None` for a text that is no quantity, or a negative one.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let is_suffix = |c: char| !(c.is_ascii_digit() || matches!(c, '.' | '+' | '-'));
        let (number, suffix) = text.split_at(text.find(is_suffix).unwrap_or(text.len()));
        let binary = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].iter().zip(1..).find(|(unit, _)| **unit == suffix);
        let decimal = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]
            .iter()
            .zip(-3..)
            .find(|(unit, _)| **unit == suffix);
        let amount: f64 = match (binary, decimal) {
            (Some((_, power)), _) => number.parse::<f64>().ok()? * (1_u64 << (10 * power)) as f64,
            (_, Some((_, power))) => format!("{number}e{}", 3 * power).parse().ok()?,
            _ => text.parse().ok().filter(|_| suffix.starts_with(['e', 'E']))?,
        };
        (amount >= 0.0).then_some(Self(amount))
    }

    /// `None` unless the value is known and valid.
    pub fn of(value: &Value) -> Option<Self> {
        Self::parse(&known_text(value)?)
    }
}

/// The `*_resource_requirements` that reach a container.
pub fn container_requirements<'a>(subject: &Subject<'a>) -> impl Iterator<Item = (&'a str, &'a Value)> {
    const CONTAINERS: [&str; 7] = ["web", "task", "ee", "redis", "rsyslog", "init_container", "postgres"];
    subject.awx.spec.keys().filter_map(|field| {
        let is_used = match field.strip_suffix("_resource_requirements")? {
            "postgres_init_container" => subject.is_true("postgres_data_volume_init"),
            container => CONTAINERS.contains(&container),
        };
        Some((field.as_str(), subject.get(field).filter(|_| is_used)?))
    })
}

/// What a container can ask for.
pub const RESOURCES: [&str; 3] = ["cpu", "memory", "ephemeral-storage"];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_amount_are_equal() {
        for (a, b) in [
            ("0.1", "100m"),
            ("8Gi", "8192Mi"),
            ("1e9", "1G"),
            ("1E", "1E18"),
            (".5", "+500m"),
            ("1.1Ki", "1126.4"),
        ] {
            assert_eq!(Quantity::parse(a).unwrap(), Quantity::parse(b).unwrap());
        }
    }

    #[test]
    fn look_alikes_are_no_quantities() {
        for text in [
            "", "2GB", "1K", "1gi", "1 Gi", "1,5", "1.2.3", "1e", "1e1.5", "1e3Ki", "-1", "inf", "NaN",
            "0x10", "1é",
        ] {
            assert_eq!(Quantity::parse(text), None, "{text}");
        }
    }
}
