//! Seeing a batch through.

use scaleway::jobs::Definition;
use tokio::time::Instant;
use uuid::Uuid;

use super::{
    Error, Ledger, Spec, Warning,
    history::{self, History},
    report,
    spec::Assignment,
    tasks::Tasks,
};
use crate::{
    platform::{During, Lock, Platform},
    run::{
        self, Refusal,
        driver::{self, Outset},
        feed::Feed,
        marker::Facts,
        refusal,
        success::succeeded,
        variables,
    },
};

/// What an apply found to do.
#[derive(Debug, PartialEq)]
pub enum Found {
    AllDone,
    TasksToRun,
}

/// Runs the tasks that neither the `ledger` nor the job's history knows to be done, and waits for them.
///
/// Whatever comes of it, the ledger then has every task that is done, and the runs that were left going.
///
/// # Errors
/// Unless every task is done, and none was doubled by this apply.
pub async fn execute(
    platform: &Platform,
    spec: &Spec,
    ledger: &mut Ledger,
    warnings: &mut Vec<Warning>,
) -> Result<Found, Error> {
    let undone = ledger.undone(&spec.tasks);
    if undone.is_empty() {
        return Ok(Found::AllDone);
    }

    let timed = match spec.options.timeout {
        Some(limit) => platform.with_clock(platform.clock().within(limit)),
        None => platform.clone(),
    };
    let name = Lock::IdempotencyKey {
        job: spec.job,
        work_id: spec.series.to_string(),
    };
    let _lock = timed.lock(name).await.map_err(run::Error::from)?;
    let job = timed
        .job(spec.job)
        .await
        .map_err(run::Error::UnreadableJob)?;
    let job_read_at = Instant::now();
    let known: Vec<Uuid> = ledger.left_going.keys().copied().collect();
    let client = timed.client_for(job.id);
    let search = async {
        let found = history::search(&client, spec, &undone, &known).await;
        Ok(found
            .during("search the job's history for the batch")
            .map_err(run::Error::from)?)
    };
    let ((), history) = tokio::try_join!(check_variables(&timed, &job, &undone), search)?;
    let found = check_history(platform, spec, &job, &undone, &history).map_err(run::Error::from)?;

    let feed = Feed::of(platform, job.id);
    for (&run, marker) in &ledger.left_going {
        feed.note_marker(run, marker.clone());
    }
    let sender = ledger.sender.clone();
    let tasks = Tasks::new(platform, spec, &job, &undone, &sender);
    let outset = Outset {
        job: &job,
        job_read_at,
        history: history.runs,
    };
    let progress = driver::drive(&timed, tasks.wanted(), &tasks, outset, &mut |_| {}).await;
    Box::pin(report::conclude(&tasks, progress, ledger, warnings)).await?;
    Ok(found)
}

/// Refuses to go on if the history does not tell which `tasks` are done, or the job cannot run one as it is written.
fn check_history(
    platform: &Platform,
    spec: &Spec,
    job: &Definition,
    tasks: &[&Assignment],
    history: &History,
) -> Result<Found, Refusal> {
    if variables::are_hidden(job, history.bare_run.as_slice()) {
        return Err(Refusal::MarkersHidden { begun: None });
    }
    for run in history
        .runs
        .listed
        .iter()
        .filter(|run| spec.series.includes(run))
    {
        let has_succeeded = succeeded(run, &spec.options.success_exit_codes);
        if Facts::on(run).is_err() && (has_succeeded || !run.has_ended()) {
            let run = platform.id(run.id);
            return Err(Refusal::UnreadableMarker { run });
        }
    }
    let mut found = Found::AllDone;
    for task in tasks {
        if !history.has_done(task) {
            refusal::check(job, &task.inputs())?;
            found = Found::TasksToRun;
        }
    }
    Ok(found)
}

/// Refuses a task that sets a variable which the job gets as a secret.
async fn check_variables(
    platform: &Platform,
    job: &Definition,
    tasks: &[&Assignment],
) -> Result<(), Error> {
    for name in run::secret_names(platform, job).await? {
        if let Some(task) = tasks.iter().find(|task| task.sets(&name)) {
            return Err(Error::VariableIsSecret {
                key: task.key.clone(),
                job: job.name.clone(),
                name,
            });
        }
    }
    Ok(())
}
