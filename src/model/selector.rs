//! Label selectors.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Expression, Selector, SelectorExt};

use super::StringMap;

/// An absent selector selects everything. So does an invalid one: a mistake must not lift a pin.
pub fn selects(selector: Option<&LabelSelector>, labels: &StringMap) -> bool {
    selector.and_then(|selector| Selector::try_from(selector.clone()).ok()).is_none_or(|s| s.matches(labels))
}

/// Reads a selector as kubectl's `-l` does, such as `tier=prod,zone notin (a,b),!canary`.
pub fn parse_selector(text: &str) -> Result<Selector, String> {
    let mut is_in_set = false;
    let parts = text.split(|c| {
        is_in_set = (is_in_set || c == '(') && c != ')';
        c == ',' && !is_in_set
    });
    let read = |part: &str| {
        expression(part.trim()).ok_or_else(|| format!("{part:?} is not like tier=prod or tier in (a,b)"))
    };
    parts.filter(|_| !text.trim().is_empty()).map(read).collect()
}

fn expression(text: &str) -> Option<Expression> {
    let word = |word: &str| {
        let is_word = word.trim().chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
        is_word.then(|| word.trim().to_owned())
    };
    let key = |key: &str| word(key).filter(|key| !key.is_empty());
    Some(if let Some((head, values)) = text.strip_suffix(')').and_then(|text| text.split_once('(')) {
        let values = values.split(',').map(word).collect::<Option<_>>()?;
        match head.split_whitespace().collect::<Vec<_>>()[..] {
            [name, "in"] => Expression::In(key(name)?, values),
            [name, "notin"] => Expression::NotIn(key(name)?, values),
            _ => return None,
        }
    } else if let Some((name, value)) = text.split_once("!=") {
        Expression::NotEqual(key(name)?, word(value)?)
    } else if let Some((name, value)) = text.split_once("==").or_else(|| text.split_once('=')) {
        Expression::Equal(key(name)?, word(value)?)
    } else if let Some(name) = text.strip_prefix('!') {
        Expression::DoesNotExist(key(name)?)
    } else {
        Expression::Exists(key(text)?)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_kubectl_reads() {
        let labels =
            StringMap::from([("tier".to_owned(), "prod".to_owned()), ("a.b/c".to_owned(), String::new())]);
        let matches = |text| parse_selector(text).unwrap().matches(&labels);
        for text in
            ["", "tier=prod", "tier == prod, a.b/c=", "tier in (dev, prod),!x", "x notin (a),x!=a,tier"]
        {
            assert!(matches(text), "{text}");
        }
        for text in ["tier=dev", "tier=prod,x", "!tier", "tier notin(dev,prod)", "tier!=prod"] {
            assert!(!matches(text), "{text}");
        }
        for text in ["=a", "a=b,", "a b", "a in (b", "a is (b)", "a=b=c"] {
            assert!(parse_selector(text).is_err(), "{text}");
        }
    }
}
