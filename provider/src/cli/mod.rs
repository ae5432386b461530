//! The command line, for OpenTofu and CI: `run` and `logs`.

mod json;
mod screen;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use scaleway::{
    Client, Id,
    credentials::{Credentials, process_environment},
};
use screen::Screen;
use tokio_util::sync::CancellationToken;

use crate::{
    job as definition,
    legacy::{During, Error, Result},
    platform::Platform,
    run::{self, Event, Inputs, Options, Until, logs},
};

/// Runs Scaleway Serverless Jobs and shows their logs. This program is also a provider plugin,
/// which Terraform starts by itself.
#[derive(Parser)]
#[command(name = env!("CARGO_PKG_NAME"), version, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const AFTER_HELP: &str = "\
Credentials, project and region come from the SCW_* variables and Scaleway's config.yaml.

Exit status: 0 succeeded, 1 failed or interrupted, 2 bad usage.";

#[derive(Subcommand)]
enum Command {
    /// Start a job once and wait for it. Ctrl-C stops the run
    Run {
        /// The job: <region>/<uuid>, a bare UUID, or its name in the default project
        #[arg(long, value_name = "ID_OR_NAME")]
        job: String,
        /// Replace the job's arguments, as in '["--since", "1d"]'
        #[arg(long, value_name = "JSON")]
        args: Option<String>,
        /// Add plain variables, as in '{"DRY_RUN": true}'. Not for secrets
        #[arg(long, value_name = "JSON")]
        env: Option<String>,
        /// Print the run's log as it goes
        #[arg(long, conflicts_with = "no_wait")]
        logs: bool,
        /// Print the run's id and return once it has been started
        #[arg(long)]
        no_wait: bool,
    },
    /// Print the log of a run
    Logs {
        /// The run: <region>/<uuid> or a bare UUID
        run_id: Id,
        /// Keep printing until the run has ended
        #[arg(long)]
        follow: bool,
    },
}

pub async fn main() -> ExitCode {
    let (command, screen) = (Cli::parse().command, Screen::new());
    let work = async {
        match command {
            Command::Run {
                job,
                args,
                env,
                logs,
                no_wait,
            } => {
                let (args, env) = json::args(args.as_deref())
                    .and_then(|args| Ok((args, json::env(env.as_deref())?)))
                    .unwrap_or_else(|reason| {
                        clap::Error::raw(clap::error::ErrorKind::InvalidValue, reason + "\n").exit()
                    });
                let inputs = Inputs {
                    args,
                    env,
                    replicas: 1,
                    ..Inputs::default()
                };
                let options = Options {
                    wait: (!no_wait).then_some(Until::Ended),
                    stream_logs: logs,
                    ..Options::default()
                };
                start(&screen, &job, inputs, &options).await
            }
            Command::Logs { run_id, follow } => print_logs(&screen, &run_id, follow).await,
        }
    };
    match screen.while_busy(work).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            screen.problem("Error", &error);
            ExitCode::FAILURE
        }
    }
}

fn connect(screen: &Screen) -> Result<Platform> {
    let worded = |cause: &dyn crate::message::Explain| {
        let message = cause.explain(crate::message::Audience::CommandLine);
        Error::new(message.summary, message.detail)
    };
    let credentials =
        Credentials::resolve(&|_| None, &process_environment).map_err(|error| worded(&error))?;
    for surprise in &credentials.surprises {
        screen.show(Event::Warning(worded(surprise)));
    }
    let client = Client::connect(&credentials).map_err(|error| worded(&error))?;
    Ok(Platform::new(client, &credentials).cancelled_by(&on_interrupt()))
}

/// Cancelled by Ctrl-C, or by the SIGTERM with which CI cancels a step.
fn on_interrupt() -> CancellationToken {
    let cancel = CancellationToken::new();
    #[cfg(unix)]
    let signals = {
        use tokio::signal::unix::{SignalKind, signal};
        [
            signal(SignalKind::interrupt()),
            signal(SignalKind::terminate()),
        ]
    };
    #[cfg(windows)]
    let signals = [tokio::signal::windows::ctrl_c()];
    for mut signal in signals.into_iter().flatten() {
        let cancel = cancel.clone();
        tokio::spawn(async move { signal.recv().await.inspect(|()| cancel.cancel()) });
    }
    cancel
}

async fn start(screen: &Screen, job: &str, mut inputs: Inputs, options: &Options) -> Result<()> {
    let platform = connect(screen)?;
    let id = match job.parse() {
        Ok(id) => id,
        Err(_) => {
            platform.id(
                definition::find_by_name(&platform, platform.default_project()?, job)
                    .await?
                    .id,
            )
        }
    };
    let platform = platform.at(&id);
    inputs.job = id.uuid;
    let ran = run::execute(&platform, &inputs, options, &[], &|event| {
        screen.show(event)
    })
    .await;
    for run in ran
        .map_err(|failed| failed.error)?
        .iter()
        .filter(|_| options.wait.is_none())
    {
        screen.show(Event::Output(platform.id(run.id).to_string()));
    }
    Ok(())
}

async fn print_logs(screen: &Screen, id: &Id, follow: bool) -> Result<()> {
    let platform = connect(screen)?.at(id);
    let run = platform
        .client
        .run(id.uuid)
        .await
        .during(format!("read the run {}", platform.id(id.uuid)))?;
    let (job, runs) = (platform.job(run.job_definition_id).await?, [run.clone()]);
    let (over, show) = (CancellationToken::new(), |event| screen.show(event));
    let (streamed, latest) = if follow {
        let waiting = async {
            let ended = over
                .run_until_cancelled(run::await_end(&platform, &job, run))
                .await;
            over.cancel();
            ended.transpose()
        };
        let streaming = async {
            let streamed = logs::stream(&platform, &job, &runs, Some(&over), &show).await;
            over.cancel();
            streamed
        };
        let (waited, streamed) = tokio::join!(waiting, streaming);
        (streamed, waited?.unwrap_or(runs.to_vec()))
    } else {
        (
            logs::stream(&platform, &job, &runs, None, &show).await,
            runs.to_vec(),
        )
    };
    if !matches!(streamed, Ok(logs::Streamed::Lines)) {
        for line in latest
            .iter()
            .flat_map(|run| platform.client.output_kept_with(run, usize::MAX))
        {
            show(Event::Output(line));
        }
    }
    streamed.map(drop)
}
