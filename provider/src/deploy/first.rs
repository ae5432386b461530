//! The first job of a deploy, which gets the image and runs once before any other gets it.

use std::sync::atomic::{AtomicBool, Ordering};

use scaleway::{jobs::Definition, runs::Run};

use super::{Error, FirstRun, Member};
use crate::{
    platform::{Deployment, During},
    run::{
        self, Event, Inputs, Leftovers, Listener, Options, Warning,
        error::{Cause, Fate},
        history::Search,
        marker::Marker,
        success::succeeded_as_marked,
    },
};

/// Gives the job the image, and makes sure that it runs that once.
///
/// # Errors
/// Unless the run has succeeded with that image. The job then has its old one back, unless the run may have succeeded
/// or be going: the same command finds that run only while the job keeps the image.
pub async fn run(
    first: &mut Member,
    image: &str,
    shows_logs: bool,
    listener: Listener<'_>,
) -> Result<FirstRun, Error> {
    if Deployment::in_force(&first.job, image).is_none() {
        wait_for_other_runs(first, listener).await?;
    }
    let resumed = Deployment::in_force(&first.job, image);
    let is_new = resumed.is_none();
    let deployment = resumed.unwrap_or_else(|| Deployment::new(&first.job, image));
    first.old_image.clone_from(&deployment.previous);
    let is_ours = |job: &Definition| Deployment::in_force(job, image).as_ref() == Some(&deployment);

    let mut leftovers = Leftovers::default();
    let outcome = async {
        first.set(image, is_new.then_some(&deployment)).await?;
        let options = Options {
            marker: Some(Marker::of_deployment(first.job.id, &deployment, image)),
            exclusive: true,
            stream_logs: shows_logs,
            ..Options::default()
        };
        execute(first, &options, &mut leftovers, listener).await
    };
    let error = match outcome.await {
        Ok(run) => {
            // A run does not show its image. It had this one if nobody has changed the job since.
            first.read().await?;
            return is_ours(&first.job)
                .then_some(run)
                .ok_or_else(|| first.overtaken());
        }
        Err(error) => error,
    };
    let is_surely_undone = match &error {
        Error::Run(run::Error::Failed(failure)) => failure.cause != Cause::Vanished,
        Error::Run(run::Error::Abandoned(abandoned)) => matches!(abandoned.fate, Fate::Stopped),
        _ => is_new && leftovers.attempt.is_none(),
    };
    if is_surely_undone && let Err(cause) = first.restore(is_ours).await {
        return Err(first.not_restored(cause, error));
    }
    Err(error)
}

/// Waits before the image changes, so that a run which is going keeps its image for its retries.
async fn wait_for_other_runs(first: &mut Member, listener: Listener<'_>) -> Result<(), Error> {
    let going = run::unfinished(&first.platform, &first.job).await?;
    if let Some(oldest) = going.first() {
        listener(Event::Status(format!(
            "Waiting for {} other run(s) of {} to end, such as {}",
            going.len(),
            first.job.name,
            oldest.id
        )));
        run::await_end(&first.platform, &first.job, going).await?;
    }
    Ok(first.read().await?)
}

async fn execute(
    first: &Member,
    options: &Options,
    leftovers: &mut Leftovers,
    listener: Listener<'_>,
) -> Result<FirstRun, Error> {
    let inputs = Inputs {
        job: first.job.id,
        replicas: 1,
        ..Inputs::default()
    };
    let is_earlier = AtomicBool::new(false);
    let listener = |event| match event {
        Event::Warning(Warning::DoneSince { .. }) => is_earlier.store(true, Ordering::Relaxed),
        // Its status tells, and a deploy has no key to speak of.
        Event::Warning(Warning::PickedUp { .. }) => {}
        event => listener(event),
    };
    let runs = run::execute(&first.platform, &inputs, options, leftovers, &listener).await;
    let runs = runs.map_err(|failed| failed.error)?;
    Ok(FirstRun {
        id: first.platform.id(runs[0].id),
        is_earlier: is_earlier.into_inner(),
    })
}

/// The run for which a deploy of `image` would start none.
pub async fn earlier_success(first: &Member, image: &str) -> Result<Option<FirstRun>, Error> {
    let Some(deployment) = Deployment::in_force(&first.job, image) else {
        return Ok(None);
    };
    let work_id = Marker::of_deployment(first.job.id, &deployment, image).work_id;
    let has_done_it = |run: &Run| work_id.includes(run) && succeeded_as_marked(run);
    let search = Search::wide(first.job.id, None);
    let found = search.until(&first.platform.client, has_done_it, |runs| !runs.is_empty());
    let found = found.await.during("list the job's runs")?;
    Ok(found.first().map(|run| FirstRun {
        id: first.platform.id(run.id),
        is_earlier: true,
    }))
}
