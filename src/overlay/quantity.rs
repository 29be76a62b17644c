//! Kubernetes' quantities, such as `500m` and `2Gi`, just exactly enough to compare them.

use serde_json::Value;

/// In thousandths, rounded up as the API server rounds resources.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Quantity(f64);

impl Quantity {
    pub fn of(value: &Value) -> Option<Self> {
        let amount = match value {
            Value::Number(number) => number.as_f64()?,
            Value::String(text) => parse(text.trim())?,
            _ => return None,
        };
        // Rounding to a millionth first keeps 0.1 from becoming 101m.
        Some(Self(((amount * 1e6).round() / 1e3).ceil()))
    }

    pub fn plus(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }

    pub fn is_negative(self) -> bool {
        self.0 < 0.0
    }
}

fn parse(text: &str) -> Option<f64> {
    let end = text.find(|c: char| c.is_ascii_alphabetic()).unwrap_or(text.len());
    let (number, suffix) = text.split_at_checked(end)?;
    let power =
        |units: [&str; 6]| units.iter().zip(1..).find(|(unit, _)| **unit == suffix).map(|(_, power)| power);
    let factor = match suffix {
        "" => 1.0,
        "m" => 1e-3,
        "u" => 1e-6,
        "n" => 1e-9,
        _ => (power(["k", "M", "G", "T", "P", "E"]).map(|power| 1000_f64.powi(power)))
            .or_else(|| power(["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]).map(|power| 1024_f64.powi(power)))
            .or_else(|| Some(10_f64.powi(suffix.strip_prefix(['e', 'E'])?.parse().ok()?)))?,
    };
    Some(number.parse::<f64>().ok()? * factor)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn spellings_of_one_amount_are_equal() {
        for (one, other) in [
            (json!(0.1), "100m"),
            (json!("1000m"), "1"),
            (json!("1.5Gi"), "1536Mi"),
            (json!("2e3"), "2k"),
            (json!("0.0001"), "1m"),
            (json!("1E"), "1e18"),
        ] {
            assert!(Quantity::of(&one).is_some());
            assert_eq!(Quantity::of(&one), Quantity::of(&json!(other)), "{one}");
        }
        assert!(Quantity::of(&json!("1G")) < Quantity::of(&json!("1Gi")));
    }

    #[test]
    fn other_text_is_no_quantity() {
        for text in ["", "2GB", "1K", "Gi", "1 Gi", "inf", "1.2.3", "1e", "é"] {
            assert_eq!(Quantity::of(&json!(text)), None, "{text}");
        }
    }
}
