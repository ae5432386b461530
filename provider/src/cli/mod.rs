//! The command line, for those on call, for CI and for OpenTofu. Each command has a file.

mod connection;
mod deploy;
mod doctor;
mod flags;
mod jobs;
mod json;
mod logs;
mod monitor;
mod outlet;
mod pipeline;
mod rerun;
mod run;
mod runs;
mod screen;
mod show;
mod signals;
mod status;
mod stop;
mod table;
mod wait;
mod which_run;

use std::{env, path::Path, process::ExitCode};

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use clap_complete::Shell;

use self::{connection::Account, screen::Screen};
use crate::message::{Audience, Explain, Message, name_program, program};

const AFTER_HELP: &str = "\
Credentials, project and region come from the SCW_* variables and Scaleway's config.yaml.
SCW_COCKPIT_TOKEN gives a token for reading logs. Times are in your own zone, and in UTC under --json. NO_COLOR turns colour off.

Exit status: 0 succeeded, 1 failed or interrupted, 2 bad usage.";

/// Runs Scaleway Serverless Jobs, and shows how they are doing. This program is also a provider plugin,
/// which Terraform starts by itself.
#[derive(Parser)]
#[command(version, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    account: Account,
}

#[derive(Subcommand)]
enum Command {
    /// Find failed, missed, overlapping and stuck runs. Exits 1 if there is any
    #[command(after_long_help = include_str!("help/status.md"))]
    Status(status::Arguments),
    /// List the jobs, with their schedules, next firings and last runs
    Jobs(jobs::Arguments),
    /// List recent runs, newest first
    Runs(runs::Arguments),
    /// Show what a run ran, its times and attempts, and why it ended
    Show(show::Arguments),
    /// Print the log of a run
    #[command(after_long_help = include_str!("help/logs.md"))]
    Logs(logs::Arguments),
    /// Start a job once and wait for it. Ctrl-C stops the run
    #[command(after_long_help = include_str!("help/run.md"))]
    Run(run::Arguments),
    /// Start a job again with one run's command and arguments, and the variables that it set itself
    #[command(after_long_help = include_str!("help/rerun.md"))]
    Rerun(rerun::Arguments),
    /// Wait for runs, and exit with 1 unless all succeed. Or wait until a job is idle. Ctrl-C leaves runs going
    #[command(after_long_help = include_str!("help/wait.md"))]
    Wait(wait::Arguments),
    /// Stop runs, and wait until they have ended
    #[command(after_long_help = include_str!("help/stop.md"))]
    Stop(stop::Arguments),
    /// Give jobs a new image, after running one of them with it, such as a migration
    #[command(after_long_help = include_str!("help/deploy.md"))]
    Deploy(deploy::Arguments),
    /// Run jobs in order, each once and with no overlap. A step that fails holds back the rest
    #[command(after_long_help = include_str!("help/pipeline.md"))]
    Pipeline(pipeline::Arguments),
    /// Judge as `status` does, and tell a webhook what is new
    #[command(after_long_help = include_str!("help/monitor.md"))]
    Monitor(status::Judged),
    /// Check your account, and with --live what the provider assumes of Scaleway. Exits 1 if a check differs
    #[command(after_long_help = include_str!("help/doctor.md"))]
    Doctor(doctor::Arguments),
    /// Print the script that completes these commands in a shell
    Completions {
        /// The shell
        shell: Shell,
    },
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
    if let Some(called) = env::args_os().next()
        && let Some(name) = Path::new(&called).file_name()
    {
        name_program(name.to_string_lossy().trim_end_matches(".exe").to_owned());
    }
    let cli = Cli::from_arg_matches(&grammar().get_matches()).unwrap_or_else(|error| error.exit());
    let screen = Screen::new();
    let outcome = Box::pin(carry_out(&screen, &cli.account, cli.command)).await;
    screen.finish_status();
    let status = match outcome {
        Ok(status) => status,
        Err(Failure(message)) => {
            screen.error(&message);
            ExitCode::FAILURE
        }
    };
    if let Err(Failure(message)) = screen.check_output() {
        screen.warning(&message);
    }
    screen.flush();
    status
}

pub fn grammar() -> clap::Command {
    Cli::command().name(program()).bin_name(program())
}

fn completions(shell: Shell) -> String {
    // The script for Bash loses its way under a name with a hyphen, and works under any name that it is given to.
    let name = if shell == Shell::Bash {
        "scwjobs"
    } else {
        program()
    };
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut grammar().name(name), name, &mut script);
    let script = String::from_utf8_lossy(&script);
    script.replace(
        &format!("-o default {name}\n"),
        &format!("-o default {}\n", program()),
    )
}

async fn carry_out(
    screen: &Screen,
    account: &Account,
    command: Command,
) -> Result<ExitCode, Failure> {
    match command {
        Command::Status(arguments) => return status::main(screen, account, arguments).await,
        Command::Doctor(arguments) => {
            return Box::pin(doctor::main(screen, account, arguments)).await;
        }
        Command::Pipeline(arguments) => {
            return Box::pin(pipeline::main(screen, account, arguments)).await;
        }
        Command::Monitor(judged) => return Box::pin(monitor::main(screen, account, judged)).await,
        Command::Jobs(arguments) => jobs::main(screen, account, arguments).await?,
        Command::Runs(arguments) => runs::main(screen, account, arguments).await?,
        Command::Show(arguments) => show::main(screen, account, arguments).await?,
        Command::Logs(arguments) => logs::main(screen, account, arguments).await?,
        Command::Run(arguments) => run::main(screen, account, arguments).await?,
        Command::Rerun(arguments) => rerun::main(screen, account, arguments).await?,
        Command::Wait(arguments) => wait::main(screen, account, arguments).await?,
        Command::Stop(arguments) => stop::main(screen, account, arguments).await?,
        Command::Deploy(arguments) => deploy::main(screen, account, arguments).await?,
        Command::Completions { shell } => {
            screen.output(completions(shell).trim_end());
            screen.check_output()?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
