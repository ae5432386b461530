//! The command `rerun`.

use scaleway::Id;

use super::{
    Account, Failure, flags,
    run::{Waiting, start},
    screen::{Screen, paragraph},
    which_run::{FoundRun, WhichRun},
};
use crate::{
    message::Message,
    run::{
        self, Refusal,
        marker::Series,
        repeat::{Difference, Obstacle, Repeat},
    },
};

// The comments on the fields are the text of `--help`.
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    run: WhichRun,
    /// Set a plain variable, in place of the run's or the job's. Can be repeated. Not for secrets
    #[arg(short = 'e', value_name = "NAME=VALUE")]
    variable: Vec<String>,
    #[command(flatten)]
    waiting: Waiting,
}

/// Starts the run's job as it is now, with the run's command, arguments and own variables.
///
/// # Errors
/// If the run has not ended, if other work would count for its key or task, or as for `run`.
pub async fn main(screen: &Screen, account: &Account, arguments: Arguments) -> Result<(), Failure> {
    let variables = flags::variables(&arguments.variable);
    let FoundRun { platform, job, run } = arguments
        .run
        .find(screen, &account.connect(screen)?)
        .await?;
    if let Some(going) = run::unfinished_attempt(&platform, &job, &run).await? {
        let id = platform.id(going.id).to_string();
        let detail = format!(
            "The run {id} is going or may yet be retried, and a second would double its work. Wait for it, or stop \
             it first with `{}`.",
            account.command_line(&["stop", &id])
        );
        return Err(Failure(Message::new("The run has not ended", detail)));
    }
    let secrets = run::secret_names(&platform, &job).await?;
    let repeat =
        Repeat::of(&run, &job, &secrets, variables).map_err(|obstacle| match obstacle {
            Obstacle::OtherWork(difference) => {
                other_work(account, &platform.id(job.id), &difference)
            }
            Obstacle::DoubtfulVariables(names) => {
                let detail = format!(
                    "The run set variables of its own, and its job has been changed since. Say with -e which value \
                     each of these is to have: {}.",
                    names.join(", ")
                );
                Failure(Message::new("No run was started", detail))
            }
            Obstacle::PartOfDeploy => {
                let detail = format!(
                    "A deploy started this run, with an image that its job may no longer have. Run that deploy again. \
                     To run the job as it is now, use `{}`.",
                    account.command_line(&["run", "--job", &platform.id(job.id).to_string()])
                );
                Failure(Message::new("No run was started", detail))
            }
            Obstacle::HiddenVariables => {
                run::Error::from(Refusal::MarkersHidden { begun: None }).into()
            }
            Obstacle::UnreadableMarker => {
                let run = platform.id(run.id);
                run::Error::from(Refusal::UnreadableMarker { run }).into()
            }
        })?;
    for remark in remarks(&repeat) {
        screen.remark(&paragraph("", &remark));
    }
    let differs = |own: &[String], of_job: &[String]| !own.is_empty() && own != of_job;
    if Series::text_on(&run).is_none()
        && (differs(&repeat.inputs.command, &job.startup_command)
            || differs(&repeat.inputs.args, &job.args))
    {
        let as_it_is = account.command_line(&["run", "--job", &platform.id(job.id).to_string()]);
        let remark = "This repeats the run's command and arguments, which are not those that the job has now. \
                      If you have mended those, use:";
        screen.remark(&format!("{}  {as_it_is}\n", paragraph("", remark)));
    }
    if Series::text_on(&run).is_some() {
        screen.remark(&paragraph(
            "",
            "This is one task of a batch. Only an apply runs any others that are not done.",
        ));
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

fn other_work(account: &Account, job: &Id, difference: &Difference) -> Failure {
    let cause = match difference {
        Difference::Image => "The job has another image now".to_owned(),
        Difference::Job => "The job has been changed, and may have another image now".to_owned(),
        Difference::Words => "The job has another command or other arguments now".to_owned(),
        Difference::Variables(names) => {
            format!("It would get another value of {}", names.join(", "))
        }
    };
    let detail = format!(
        "{cause}, so other work would count for the run's key or task. To do the run's work, apply again. To run \
         something else, use `{}`.",
        account.command_line(&["run", "--job", &job.to_string()])
    );
    Failure(Message::new("No run was started", detail))
}

fn remarks(repeat: &Repeat) -> impl Iterator<Item = String> {
    let remarks = [
        (
            "The run had other values for these than the job has now, which -e can set again",
            &repeat.doubtful,
        ),
        (
            "Left out, since the job gets them as secrets",
            &repeat.secret,
        ),
    ];
    remarks
        .into_iter()
        .filter(|(_, names)| !names.is_empty())
        .map(|(remark, names)| format!("{remark}: {}.", names.join(", ")))
}
