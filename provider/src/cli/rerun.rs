//! The command `rerun`.

use scaleway::Id;

use super::{
    Account, Failure,
    connection::{FoundRun, find_run},
    flags,
    run::{Waiting, start},
    screen::{Screen, paragraph},
};
use crate::{
    message::Message,
    run::{self, Repeat},
};

// The comments on the fields are the text of `--help`.
#[derive(clap::Args)]
pub struct Arguments {
    /// The run to repeat: <region>/<uuid> or a bare UUID
    run: Id,
    /// Set a plain variable, in place of the run's or the job's. Can be repeated. Not for secrets
    #[arg(short = 'e', value_name = "NAME=VALUE")]
    variable: Vec<String>,
    #[command(flatten)]
    waiting: Waiting,
}

/// Starts the run's job as it is now, with the run's command, arguments and variables.
///
/// # Errors
/// If the run has not ended, or as for `run`.
pub async fn main(screen: &Screen, account: &Account, arguments: Arguments) -> Result<(), Failure> {
    let variables = flags::variables(&arguments.variable);
    let FoundRun { platform, job, run } =
        find_run(&account.connect(screen)?, &arguments.run).await?;
    if !run.has_ended() {
        let id = platform.id(run.id).to_string();
        let detail = format!(
            "The run {id} is {}, and a second would double its work. Wait for it, or stop it first with `{}`.",
            run.state,
            account.command_line(&["stop", &id])
        );
        return Err(Failure(Message::new("The run has not ended", detail)));
    }
    let secrets = run::secret_names(&platform, &job).await?;
    let repeat = Repeat::of(&run, &job, &secrets, variables);
    for remark in remarks(&repeat) {
        screen.remark(&paragraph("", &remark));
    }
    start(
        screen,
        &platform,
        &repeat.inputs,
        repeat.options,
        &arguments.waiting,
    )
    .await
}

fn remarks(repeat: &Repeat) -> Vec<String> {
    let mut remarks = Vec::new();
    let mut name_all = |names: &[String], remark: &str| {
        if !names.is_empty() {
            remarks.push(format!("{remark}: {}.", names.join(", ")));
        }
    };
    name_all(&repeat.defined, "Left out, since the job defines them");
    name_all(
        &repeat.changed,
        "The run had other values for these, which -e can set again",
    );
    name_all(
        &repeat.secret,
        "Left out, since the job gets them as secrets",
    );
    if repeat.gains_words {
        remarks.push(
            "The run had no command or no arguments, so the job's take their place.".to_owned(),
        );
    }
    remarks
}
