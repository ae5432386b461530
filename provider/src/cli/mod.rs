//! The command line, for OpenTofu and CI: `run`, `logs` and `doctor`.

mod doctor;
mod json;
mod logs;
mod outlet;
mod run;
mod screen;
mod signals;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use scaleway::{
    Client,
    credentials::{Credentials, process_environment},
};

use self::screen::Screen;
use crate::{
    message::{Audience, Explain, Message},
    platform::Platform,
};

const AFTER_HELP: &str = "\
Credentials, project and region come from the SCW_* variables and Scaleway's config.yaml.

Exit status: 0 succeeded, 1 failed or interrupted, 2 bad usage.";

/// Runs Scaleway Serverless Jobs, shows their logs, and checks an account. This program is also a
/// provider plugin, which Terraform starts by itself.
#[derive(Parser)]
#[command(name = env!("CARGO_PKG_NAME"), version, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Start a job once and wait for it. Ctrl-C stops the run
    Run(run::Arguments),
    /// Print the log of a run
    Logs(logs::Arguments),
    /// Check your account, and with --live what the provider assumes of Scaleway. Exits 1 if a check differs
    Doctor(doctor::Arguments),
}

/// Why a command failed, in the command line's words. `?` makes one of any typed error.
struct Failure(Message);

impl<E: Explain> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(error.explain(Audience::CommandLine))
    }
}

/// Carries out the command in the process's arguments. On bad usage the process exits at once, with 2.
pub async fn main() -> ExitCode {
    let command = Cli::parse().command;
    let screen = Screen::new();
    let work = async {
        match command {
            Command::Run(arguments) => run::main(&screen, arguments).await?,
            Command::Logs(arguments) => logs::main(&screen, arguments).await?,
            Command::Doctor(arguments) => return Box::pin(doctor::main(&screen, arguments)).await,
        }
        Ok(ExitCode::SUCCESS)
    };
    let status = match screen.while_busy(work).await {
        Ok(status) => status,
        Err(Failure(message)) => {
            screen.error(&message);
            ExitCode::FAILURE
        }
    };
    if let Some(message) = screen.lost_output() {
        screen.warning(&message);
    }
    screen.flush();
    status
}

/// The platform that the environment and config.yaml describe. Ctrl-C ends its requests and waits.
fn connect(screen: &Screen) -> Result<Platform, Failure> {
    let (platform, _) = set_up(screen)?;
    listen_for_signals(screen, &platform);
    Ok(platform)
}

/// Like [`connect`], but Ctrl-C still ends the process.
fn set_up(screen: &Screen) -> Result<(Platform, Credentials), Failure> {
    let credentials = Credentials::resolve(&|_| None, &process_environment)?;
    for surprise in &credentials.surprises {
        screen.warning(&surprise.explain(Audience::CommandLine));
    }
    let client = Client::connect(&credentials)?;
    let platform = Platform::new(client, &credentials).cancelled_by(&screen.interrupt);
    Ok((platform, credentials))
}

fn listen_for_signals(screen: &Screen, platform: &Platform) {
    if let Err(error) = signals::listen(platform.clone(), screen.interrupt.clone()) {
        screen.warning(&Message::new(
            "Ctrl-C will not stop what this command starts",
            error.to_string(),
        ));
    }
}
