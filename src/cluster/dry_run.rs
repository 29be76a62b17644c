//! Writes that change nothing.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum DryRun {
    /// Write
    #[default]
    None,
    /// Send no write
    Client,
    /// Have the API server try each write, with its permissions and webhooks
    Server,
}

impl DryRun {
    pub fn is_on(self) -> bool {
        self != Self::None
    }

    /// What kubectl adds to a line that reports a write.
    pub fn remark(self) -> &'static str {
        match self {
            Self::None => "",
            Self::Client => " (dry run)",
            Self::Server => " (server dry run)",
        }
    }
}
