//! A file of JSON values, one after another.

use std::path::Path;

use serde::de::IgnoredAny;

use super::{FileError, source::Source, walk};

pub struct JsonValue {
    pub text: String,
    /// The file and the line that it starts on.
    pub place: String,
}

/// Ends after the first value that does not parse. A file without any is an error.
pub fn json_values(path: &Path) -> Result<impl Iterator<Item = Result<JsonValue, FileError>>, FileError> {
    let source = walk::contents(path).and_then(|(name, bytes)| Source::decode(&name, &bytes))?;
    if source.text().trim().is_empty() {
        return Err(FileError::new(&source.name, "holds no JSON"));
    }
    let mut next = Some(0);
    Ok(std::iter::from_fn(move || {
        let rest = source.text().get(next.take()?..)?.trim_start();
        let start = source.text().len() - rest.len();
        let mut values = serde_json::Deserializer::from_str(rest).into_iter::<IgnoredAny>();
        if let Err(error) = values.next()? {
            let cause = error.to_string();
            let cause = cause.rsplit_once(" at line ").map_or(cause.as_str(), |(cause, _)| cause);
            let line = source.line_number(start) + error.line().saturating_sub(1);
            return Some(Err(FileError {
                line: Some(line),
                ..FileError::new(&source.name, format!("not JSON: {cause}"))
            }));
        }
        next = Some(start + values.byte_offset());
        let place = format!("{}:{}", source.name, source.line_number(start));
        Some(Ok(JsonValue { text: rest.get(..values.byte_offset())?.to_owned(), place }))
    }))
}
