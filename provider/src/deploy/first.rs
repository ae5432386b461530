//! The first job of a deploy, which gets the image and runs once before any other gets it.

use std::time::Duration;

use scaleway::{jobs::Definition, runs::Run};
use uuid::Uuid;

use super::{Error, FirstRun, Member};
use crate::{
    job,
    platform::{Deployment, During},
    run::{
        self, Event, Inputs, Leftovers, Listener, Options, Warning,
        error::{Cause, Fate},
        marker::Marker,
    },
};

/// How long another deploy may take to see that its run has ended. After that it is taken to be dead.
const RECORDING_SECONDS: usize = 10;

/// Gives the job the image, and makes sure that it runs that once.
///
/// # Errors
/// Unless the run has succeeded with that image. If it has failed or was refused, the job has its old image back.
/// Otherwise it keeps the new one, since only then does the same command find a run that may have succeeded.
pub async fn run(
    first: &mut Member,
    shows_logs: bool,
    listener: Listener<'_>,
) -> Result<FirstRun, Error> {
    if let Some(earlier) = first.earlier_run() {
        return Ok(earlier);
    }
    let is_resumed = first.remembered().is_some();
    let mut leftovers = Leftovers::default();
    let error = match set_and_run(first, shows_logs, &mut leftovers, listener).await {
        Ok(run) => return confirm(first, run).await,
        Err(error) => error,
    };
    let has_no_run = !is_resumed && leftovers.attempt.is_none();
    let is_undone = has_run_failed(&error) || (has_no_run && was_refused(&error));
    if is_undone && let Err(cause) = undo(first).await {
        return Err(first.not_restored(cause, error));
    }
    Err(error)
}

/// Gives the job its old image back, unless a second deploy of the new one has a run going or has recorded one.
async fn undo(first: &mut Member) -> job::Result<()> {
    first.begin_clean_up();
    let work_id = marker(first).work_id;
    let unfinished = run::unfinished(&first.platform, &first.job)
        .await
        .map_err(Box::new)?;
    if unfinished
        .iter()
        .any(|run| run.is_going() && work_id.includes(run))
    {
        return Ok(());
    }
    first
        .restore(|first| first.remembered().is_some_and(|its| its.run.is_none()))
        .await
}

fn marker(first: &Member) -> Marker {
    Marker::of_deployment(first.job.id, &first.deployment, &first.wanted)
}

/// Waits before the image changes, so that a run which is going keeps its image for its retries, and a deploy that
/// has started it can record it.
pub async fn wait_for_turn(first: &mut Member, listener: Listener<'_>) -> Result<(), Error> {
    let mut seconds = 0;
    while first.remembered().is_none() {
        let going = run::unfinished(&first.platform, &first.job).await?;
        if let Some(oldest) = going.first() {
            listener(Event::Status(format!(
                "Waiting for {} other run(s) of {} to end, such as {}",
                going.len(),
                first.job.name,
                oldest.id
            )));
            run::await_end(&first.platform, &first.job, going.clone()).await?;
        }
        first.refresh().await?;
        if going.iter().any(|run| is_of_last_deploy(&first.job, run)) {
            seconds = 0;
        }
        let is_unfinished = Deployment::in_force(&first.job).is_some_and(|its| its.run.is_none());
        if !is_unfinished || first.remembered().is_some() || seconds == RECORDING_SECONDS {
            break;
        }
        let pause = first.platform.clock().sleep(Duration::from_secs(1));
        pause.await.during("wait for another deploy")?;
        seconds += 1;
    }
    Ok(())
}

fn is_of_last_deploy(job: &Definition, run: &Run) -> bool {
    Deployment::in_force(job).is_some_and(|its| {
        let marker = Marker::of_deployment(job.id, &its, &job.image_uri);
        marker.work_id.includes(run)
    })
}

/// Gives the id of the run that has succeeded.
async fn set_and_run(
    first: &mut Member,
    shows_logs: bool,
    leftovers: &mut Leftovers,
    listener: Listener<'_>,
) -> Result<Uuid, Error> {
    first.set(Some(first.deployment.clone())).await?;
    let inputs = Inputs {
        job: first.job.id,
        replicas: 1,
        ..Inputs::default()
    };
    let options = Options {
        marker: Some(marker(first)),
        exclusive: true,
        stream_logs: shows_logs,
        ..Options::default()
    };
    let listener = |event| match event {
        // The run of a killed deploy counts as a matter of course, and the result names it.
        Event::Warning(Warning::DoneSince { .. } | Warning::PickedUp { .. }) => {}
        event => listener(event),
    };
    let runs = run::execute(&first.platform, &inputs, &options, leftovers, &listener).await;
    Ok(runs.map_err(|failed| failed.error)?[0].id)
}

/// A run does not show its image. It had the wanted one if the job's has not been changed since.
async fn confirm(first: &mut Member, run: Uuid) -> Result<FirstRun, Error> {
    first.read().await?;
    if first.remembered().is_none() {
        return Err(first.overtaken());
    }
    Ok(FirstRun {
        id: first.platform.id(run),
        is_earlier: false,
    })
}

/// Has the job remember the run, so that its image counts as released and is never run for again.
pub async fn record(first: &mut Member, run: &FirstRun) -> Result<(), Error> {
    let mut deployment = first.deployment.clone();
    deployment.run = Some(run.id.uuid);
    first.set(Some(deployment)).await
}

/// Whether the error is of a run that is known to have ended without success.
fn has_run_failed(error: &Error) -> bool {
    match error {
        Error::Run(run::Error::Failed(failure)) => failure.cause != Cause::Vanished,
        Error::Run(run::Error::Abandoned(abandoned)) => matches!(abandoned.fate, Fate::Stopped),
        _ => false,
    }
}

/// Whether Scaleway has refused the run for good. After anything else, a second deploy of the image may be starting it.
fn was_refused(error: &Error) -> bool {
    let Error::Run(run::Error::Platform(cause) | run::Error::UnreadableJob(cause)) = error else {
        return false;
    };
    cause
        .api()
        .is_some_and(|api| api.refusal().is_some() && !api.is_transient())
}
