//! The flags that `serve` and `review` share: all that a decision depends on.

use std::path::PathBuf;

use socket2::{Domain, Socket, Type};
use wildmatch::WildMatch;

use crate::admission::{Mode, Options};

#[derive(clap::Args)]
#[command(next_help_heading = "Decisions")]
pub struct DecisionFlags {
    /// Judge against the objects in these files and folders, with no cluster
    #[arg(long, env = "AWX_GUARD_FROM", value_name = "PATH", num_args = 1..)]
    pub from: Vec<PathBuf>,

    /// Whether decisions take effect
    #[arg(long, env = "AWX_GUARD_MODE", default_value = "enforce")]
    mode: Mode,

    /// The operator's user names, with * and ? as wildcards [default: ServiceAccounts that are named and write as it does]
    #[arg(long, env = "AWX_GUARD_OPERATOR_USER", value_name = "GLOB", value_delimiter = ',')]
    operator_user: Vec<String>,

    /// ipv6_disabled for an AWX that leaves it out and has no policy for it
    #[arg(long, env = "AWX_GUARD_DEFAULT_IPV6_DISABLED", value_name = "VALUE", default_value = "auto")]
    default_ipv6_disabled: Ipv6Disabled,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Ipv6Disabled {
    True,
    False,
    /// True if this node cannot open an IPv6 socket
    Auto,
}

impl DecisionFlags {
    pub fn options(&self) -> Options {
        Options {
            mode: self.mode,
            operator_users: self
                .operator_user
                .iter()
                .filter(|glob| !glob.is_empty())
                .map(|glob| WildMatch::new(glob))
                .collect(),
            ipv6_disabled: match self.default_ipv6_disabled {
                Ipv6Disabled::True => true,
                Ipv6Disabled::False => false,
                Ipv6Disabled::Auto => Socket::new(Domain::IPV6, Type::STREAM, None).is_err(),
            },
        }
    }
}
