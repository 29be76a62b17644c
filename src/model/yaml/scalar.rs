//! What an unquoted scalar means.

use serde_json::{Number, Value};

use super::Dialect;

/// `None` for a string. Dates stay strings, and so do `.inf` and `.nan`, which JSON cannot hold.
pub fn resolve(text: &str, dialect: Dialect) -> Option<Value> {
    Some(match (text, dialect) {
        ("" | "~" | "null" | "Null" | "NULL", _) => Value::Null,
        ("true" | "True" | "TRUE" | "yes" | "Yes" | "YES" | "on" | "On" | "ON", _) => true.into(),
        ("false" | "False" | "FALSE" | "no" | "No" | "NO" | "off" | "Off" | "OFF", _) => false.into(),
        ("y" | "Y", Dialect::Kubernetes) => true.into(),
        ("n" | "N", Dialect::Kubernetes) => false.into(),
        _ if text.starts_with(|c: char| c.is_ascii_digit() || matches!(c, '+' | '-' | '.')) => {
            let text = text.replace('_', "");
            integer(&text, dialect).or_else(|| float(&text, dialect))?.into()
        }
        _ => return None,
    })
}

fn integer(text: &str, dialect: Dialect) -> Option<Number> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let digits = |text: &str, radix| {
        let is_unsigned = !text.starts_with('+');
        u64::from_str_radix(text, radix).ok().filter(|_| is_unsigned)
    };
    let magnitude = match (unsigned.split_at_checked(2), dialect) {
        (Some(("0x", rest)), _) | (Some(("0X", rest)), Dialect::Kubernetes) => digits(rest, 16),
        (Some(("0b", rest)), _) | (Some(("0B", rest)), Dialect::Kubernetes) => digits(rest, 2),
        (Some(("0o" | "0O", rest)), Dialect::Kubernetes) => digits(rest, 8),
        _ if unsigned.starts_with('0') => digits(unsigned, 8),
        (_, Dialect::Kubernetes) => digits(unsigned, 10),
        // Base 60: `22:30` is 1350.
        (_, Dialect::Ansible) => {
            let mut places = unsigned.split(':');
            let first = digits(places.next()?, 10)?;
            places.try_fold(first, |sum, place| {
                let value = digits(place, 10).filter(|value| *value < 60 && place.len() <= 2)?;
                sum.checked_mul(60)?.checked_add(value)
            })
        }
    }?;
    Number::from_i128(i128::from(magnitude) * if text.starts_with('-') { -1 } else { 1 })
}

fn float(text: &str, dialect: Dialect) -> Option<Number> {
    // Rust's syntax for finite floats is go-yaml's. PyYAML also wants a dot, and a sign in any exponent.
    let value: f64 = text.parse().ok()?;
    match dialect {
        // On its way through JSON, `1.0` becomes `1`.
        Dialect::Kubernetes if value.fract() == 0.0 && value.abs() < 1e18 => Some((value as i64).into()),
        Dialect::Kubernetes => Number::from_f64(value),
        Dialect::Ansible => {
            let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "+"));
            let is_float = mantissa.contains('.')
                && exponent.starts_with(['+', '-'])
                && !matches!(mantissa.as_bytes(), [b'+' | b'-', b'.', ..]);
            Number::from_f64(value).filter(|_| is_float)
        }
    }
}
