//! How far a task has come, which decides when the instance gets its next.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Progress {
    /// It failed, or did only what it may have done before.
    None,
    /// A step has looked, and has to wait.
    Polled,
    Made,
    /// A step has noted something that it will do only once that is stored.
    Promised,
}
