//! The command `run`.

use std::time::Duration;

use clap::builder::NonEmptyStringValueParser;

use super::{
    Account, Failure,
    connection::find_job_id,
    flags::{self, refuse_usage},
    json,
    screen::Screen,
};
use crate::{
    message::Message,
    platform::Platform,
    rules,
    run::{self, Inputs, Leftovers, Options},
};

// The comments on the fields are the text of `--help`.
#[derive(clap::Args)]
pub struct Arguments {
    /// The job, by its name or id
    #[arg(long)]
    job: String,
    /// Replace the job's command, as in '["sh", "-c", "echo hi"]'
    #[arg(long, value_name = "JSON")]
    command: Option<String>,
    /// Replace the job's arguments
    #[arg(last = true, value_name = "ARG")]
    words: Vec<String>,
    /// Replace them with a list, as in '["--since", "1d"]'
    #[arg(long, value_name = "JSON")]
    args: Option<String>,
    /// Add a plain variable. Can be repeated. Not for secrets
    #[arg(short = 'e', value_name = "NAME=VALUE")]
    variable: Vec<String>,
    /// Add several, as in '{"DRY_RUN": true}'. -e wins over these
    #[arg(long, value_name = "JSON")]
    env: Option<String>,
    /// Start this many runs at once. All must succeed
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    replicas: u16,
    /// Stop the run if it has not ended after this long, such as 30m
    #[arg(long, value_name = "DURATION", value_parser = flags::period, conflicts_with = "no_wait")]
    timeout: Option<Duration>,
    /// Start nothing if a run with this key has succeeded in the last 60 days, and pick up one that is going
    #[arg(long, value_name = "KEY", value_parser = NonEmptyStringValueParser::new())]
    idempotency_key: Option<String>,
    /// Begin only once every other run of the job has ended
    #[arg(long)]
    exclusive: bool,
    #[command(flatten)]
    waiting: Waiting,
}

#[derive(clap::Args)]
pub struct Waiting {
    /// Print the run's log as it goes
    #[arg(long, conflicts_with = "no_wait")]
    logs: bool,
    /// Print the run's id and return once the quota has admitted it
    #[arg(long)]
    no_wait: bool,
}

/// Starts the job once. Bad JSON ends the process as bad usage, before any request.
///
/// # Errors
/// If the run cannot be started, or is waited for and does not succeed.
pub async fn main(screen: &Screen, account: &Account, arguments: Arguments) -> Result<(), Failure> {
    let options = Options {
        exclusive: arguments.exclusive,
        timeout: arguments.timeout,
        ..Options::default()
    };
    let mut inputs = inputs(&arguments).unwrap_or_else(|error| refuse_usage(error));
    let platform = account.connect(screen)?;
    let job = find_job_id(&platform, &arguments.job).await?;
    inputs.job = job.uuid;
    start(
        screen,
        &platform.at(&job),
        &inputs,
        options,
        &arguments.waiting,
    )
    .await
}

/// All but the job. The JSON is not parsed by clap, whose errors quote the value.
fn inputs(arguments: &Arguments) -> Result<Inputs, json::Error> {
    let mut args = json::args(arguments.args.as_deref())?;
    if args.as_ref().is_some_and(|args| !args.is_empty()) && !arguments.words.is_empty() {
        refuse_usage("Give the arguments either after -- or with --args.");
    }
    if arguments.idempotency_key.is_some() && arguments.replicas > 1 {
        refuse_usage(
            "--idempotency-key stands for one run, so it cannot go with --replicas above 1.",
        );
    }
    if !arguments.words.is_empty() {
        args = Some(arguments.words.clone());
    }
    let mut env = json::env(arguments.env.as_deref())?;
    env.extend(flags::variables(&arguments.variable));
    let mut inputs = Inputs {
        env,
        replicas: arguments.replicas.into(),
        idempotency_key: arguments.idempotency_key.clone(),
        ..Inputs::default()
    };
    inputs.set_words(json::command(arguments.command.as_deref())?, args);
    Ok(inputs)
}

/// Starts a run, and waits for it or prints its id.
pub async fn start(
    screen: &Screen,
    platform: &Platform,
    inputs: &Inputs,
    mut options: Options,
    waiting: &Waiting,
) -> Result<(), Failure> {
    warn_of_secrets(screen, inputs);
    options.stream_logs = waiting.logs;
    options.refuses_unseen_arguments = true;
    if waiting.no_wait {
        options.wait = None;
    }
    let listener = |event| screen.show(event);
    let runs = run::execute(
        platform,
        inputs,
        &options,
        &mut Leftovers::default(),
        &listener,
    )
    .await
    .map_err(|failed| failed.error)?;
    if waiting.no_wait {
        for run in runs {
            screen.output(&platform.id(run.id).to_string());
        }
    }
    Ok(())
}

fn warn_of_secrets(screen: &Screen, inputs: &Inputs) {
    for (name, value) in &inputs.env {
        if let Some(advice) =
            rules::secret_name_advice(name).or_else(|| rules::url_password_advice(value))
        {
            screen.warning(&Message::new(format!("{name} is a plain variable"), advice));
        }
    }
}
