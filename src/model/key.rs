//! The identity of an instance.

use std::fmt;

/// The namespace and name of an AWX resource, which its `AWXRollout` shares.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct InstanceKey {
    pub namespace: String,
    pub name: String,
}

impl InstanceKey {
    pub fn new(namespace: impl Into<String>, name: impl Into<String>) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }

    /// A command that merges the JSON object `spec` into the AWX's, ready to paste.
    pub fn patch_command(&self, spec: &str) -> String {
        let (Self { namespace, name }, spec) = (self, spec.replace('\'', r"'\''"));
        format!(r#"kubectl patch awx {name} -n {namespace} --type merge -p '{{"spec":{spec}}}'"#)
    }
}

impl fmt::Display for InstanceKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// Names come from users' specs and command lines, and go into URLs and printed commands as they are.
pub fn is_name(name: &str) -> bool {
    name.len() <= 253
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit() || b == b'-' || b == b'.')
}
