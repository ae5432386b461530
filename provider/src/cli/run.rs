//! The command `run`.

use clap::{builder::NonEmptyStringValueParser, error::ErrorKind};
use scaleway::Id;

use super::{Failure, connect, json, screen::Screen};
use crate::{
    job,
    platform::Platform,
    run::{self, Inputs, Options, Unsettled},
};

// The comments on the fields are the text of `--help`.
#[derive(clap::Args)]
pub struct Arguments {
    /// The job: <region>/<uuid>, a bare UUID, or its name in the default project
    #[arg(long, value_name = "ID_OR_NAME")]
    job: String,
    /// Replace the job's arguments, as in '["--since", "1d"]'
    #[arg(long, value_name = "JSON")]
    args: Option<String>,
    /// Add plain variables, as in '{"DRY_RUN": true}'. Not for secrets
    #[arg(long, value_name = "JSON")]
    env: Option<String>,
    /// Start nothing if a run with this key has succeeded in the last 60 days, and pick up one that is going
    #[arg(long, value_name = "KEY", value_parser = NonEmptyStringValueParser::new())]
    idempotency_key: Option<String>,
    /// Begin only once every other run of the job has ended
    #[arg(long)]
    exclusive: bool,
    /// Print the run's log as it goes
    #[arg(long, conflicts_with = "no_wait")]
    logs: bool,
    /// Print the run's id and return once it has been started
    #[arg(long)]
    no_wait: bool,
}

/// Starts the job once. Bad JSON ends the process as bad usage, before any request.
///
/// # Errors
/// If the run cannot be started, or is waited for and does not succeed.
pub async fn main(screen: &Screen, arguments: Arguments) -> Result<(), Failure> {
    // These are not parsed by clap, whose errors quote the value.
    let args = json::args(arguments.args.as_deref()).unwrap_or_else(|error| exit_with(&error));
    let env = json::env(arguments.env.as_deref()).unwrap_or_else(|error| exit_with(&error));

    let platform = connect(screen)?;
    let job = find_job(&platform, &arguments.job).await?;
    let platform = platform.at(&job);
    let inputs = Inputs {
        job: job.uuid,
        args,
        env,
        replicas: 1,
        idempotency_key: arguments.idempotency_key,
        ..Inputs::default()
    };
    let mut options = Options {
        exclusive: arguments.exclusive,
        stream_logs: arguments.logs,
        ..Options::default()
    };
    if arguments.no_wait {
        options.wait = None;
    }

    let listener = |event| screen.show(event);
    let mut unsettled = Unsettled::default();
    let runs = run::execute(&platform, &inputs, &options, &mut unsettled, &listener)
        .await
        .map_err(|failed| failed.error)?;
    if arguments.no_wait {
        for run in runs {
            screen.output(&platform.id(run.id).to_string());
        }
    }
    Ok(())
}

fn exit_with(error: &json::Error) -> ! {
    clap::Error::raw(ErrorKind::InvalidValue, format!("{error}\n")).exit()
}

async fn find_job(platform: &Platform, id_or_name: &str) -> Result<Id, Failure> {
    if let Ok(id) = id_or_name.parse() {
        return Ok(id);
    }
    let job = job::find_by_name(platform, platform.default_project()?, id_or_name).await?;
    Ok(platform.id(job.id))
}
