//! Labelled lines, as `kubectl describe` prints them.

use crate::model::printable;

const LABEL_WIDTH: usize = 14;

#[derive(Default)]
pub struct Page {
    pub lines: Vec<String>,
}

impl Page {
    pub fn says(&self, text: &str) -> bool {
        self.lines.iter().any(|line| line.contains(&*printable(text)))
    }

    /// A label without a value is left out.
    pub fn add(&mut self, label: &str, values: impl IntoIterator<Item = String>) {
        let mut label = format!("{label}:");
        for value in values {
            self.lines.push(format!("{:LABEL_WIDTH$}{}", std::mem::take(&mut label), printable(&value)));
        }
    }
}
