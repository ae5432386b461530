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
    run::{self, Repeat, history, marker::Marker},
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
/// If the run has not ended, if it is unclear which values its work needs, or as for `run`.
pub async fn main(screen: &Screen, account: &Account, arguments: Arguments) -> Result<(), Failure> {
    let variables = flags::variables(&arguments.variable);
    let FoundRun { platform, job, run } =
        find_run(&account.connect(screen)?, &arguments.run).await?;
    if let Some(going) = history::going_attempt(&platform, &job, &run).await? {
        let id = platform.id(going.id).to_string();
        let detail = format!(
            "The run {id} is going or may yet be retried, and a second would double its work. Wait for it, or stop \
             it first with `{}`.",
            account.command_line(&["stop", &id])
        );
        return Err(Failure(Message::new("The run has not ended", detail)));
    }
    let secrets = run::secret_names(&platform, &job).await?;
    let repeat = Repeat::of(&run, &job, &secrets, variables);
    if repeat.may_pass_for_other_work {
        return Err(Failure(ask_for_values(&repeat.changed)));
    }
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

fn ask_for_values(names: &[String]) -> Message {
    let flags: Vec<_> = names
        .iter()
        .map(|name| format!("-e {name}=VALUE"))
        .collect();
    let detail = format!(
        "The run had other values than the job has now, and they may have been its own. With the job's, other work \
         could count as this key or task. Say which values to use, with {}, or apply again.",
        flags.join(" ")
    );
    Message::new("No run was started", detail)
}

fn remarks(repeat: &Repeat) -> Vec<String> {
    let mut remarks = Vec::new();
    if repeat
        .options
        .repeats
        .as_ref()
        .is_some_and(Marker::is_keyed)
    {
        remarks.push(
            "If this succeeds, its key or task counts as done, whatever -e has set.".to_owned(),
        );
    }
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
