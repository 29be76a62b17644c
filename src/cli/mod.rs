//! The command line: one file per command, each with its flags and a `run`.

mod approve;
mod audit;
mod cancel;
mod completions;
mod connection;
mod decision_flags;
mod demo;
mod doctor;
mod history;
mod instances;
mod output;
mod pin;
mod plan;
mod plugin;
mod preview;
mod question;
mod reason;
mod review;
mod rollback;
mod runtime;
mod serve;
mod status;
mod uninstall;
mod version;

use std::{borrow::Cow, env, process::ExitCode};

use clap::{Parser, Subcommand};

use self::output::{print, print_error};
use crate::model::printable;

/// Safe upgrades, defaults, pod templates and audits for AWX on Kubernetes.
#[derive(Parser)]
#[command(name = "awx-guard", bin_name = plugin::typed_name(), version, args_override_self = true)]
struct Cli {
    #[command(subcommand)]
    command: Command,

    // For the help and for completions. Each command reads its own.
    #[command(flatten)]
    _connection: connection::Connection,
}

#[derive(Subcommand)]
enum Command {
    /// Show a plan, a check that stops an upgrade, its fix and the release, with no cluster
    Demo,
    /// Show where instances stand, or explain one
    Status(status::Args),
    /// Say what an upgrade will do, and what would break
    Plan(plan::Args),
    /// Hold the restarts of an instance until they are approved
    Pin(pin::Args),
    /// Stop holding an instance, which releases what is pending
    Unpin(instances::Changed),
    /// Release a pending rollout
    Approve(approve::Args),
    /// Withdraw an approval or a rollback, end a drain or free a stalled slot
    Cancel(cancel::Args),
    /// Return an instance to before its last upgrade
    Rollback(rollback::Args),
    /// Show past rollouts, with who has approved each and why
    History(history::Args),
    /// Check the installation and each instance, and give the fix for each fault
    Doctor(doctor::Args),
    /// Run the webhook and the controller
    Serve(serve::Serve),
    /// Run recorded AdmissionReviews through mutation and validation
    Review(review::Review),
    /// Check AWX resources, restores and policies for mistakes, in files or in the cluster
    Audit(audit::Args),
    /// Show what pod templates do to the operator's pods, as a diff
    Preview(preview::Args),
    /// Freeze pinned instances and remove the webhooks; works while the guard is down
    Uninstall(uninstall::Args),
    /// Print the version of this program, and of the guard in the cluster
    Version(version::Args),
    /// Print a completion script for a shell
    Completions(completions::Completions),
}

/// How a command that could run ended. One that could not run exits with 2.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Outcome {
    Fine = 0,
    Denied = 1,
}

/// Runs the command that the process's arguments name.
pub fn run() -> ExitCode {
    // Fails only if a provider is installed already.
    let _ = crate::pki::provider().install_default();
    let command = match Cli::try_parse_from(connection::with_the_command_first(env::args_os().collect())) {
        Ok(cli) => cli.command,
        // It quotes the argument, which can be the name of anyone's file.
        Err(error)
            if env::args_os()
                .any(|argument| matches!(printable(&argument.to_string_lossy()), Cow::Owned(_))) =>
        {
            error.to_string().lines().for_each(|line| anstream::eprintln!("{}", printable(line)));
            return ExitCode::from(2);
        }
        Err(error) => error.exit(),
    };
    let outcome =
        runtime::new().map_err(anyhow::Error::from).and_then(|runtime| runtime.block_on(dispatch(command)));
    match outcome {
        Ok(outcome) => ExitCode::from(outcome as u8),
        Err(error) => {
            print_error(&error);
            ExitCode::from(2)
        }
    }
}

async fn dispatch(command: Command) -> anyhow::Result<Outcome> {
    match command {
        Command::Demo => demo::run().await,
        Command::Status(args) => status::run(args).await,
        Command::Plan(args) => plan::run(args).await,
        Command::Pin(args) => pin::run(args).await,
        Command::Unpin(args) => pin::unpin(args).await,
        Command::Approve(args) => approve::run(args).await,
        Command::Cancel(args) => cancel::run(args).await,
        Command::Rollback(args) => rollback::run(args).await,
        Command::History(args) => history::run(args).await,
        Command::Doctor(args) => doctor::run(args).await,
        Command::Version(args) => version::run(args).await,
        Command::Serve(command) => command.run().await,
        Command::Review(command) => command.run(),
        Command::Audit(args) => audit::run(args).await,
        Command::Preview(args) => preview::run(args).await,
        Command::Uninstall(args) => uninstall::run(args).await,
        Command::Completions(command) => command.run(),
    }
}
