//! Jobs in order, each once and with no overlap.
//!
//! Each step is keyed and exclusive work for the run engine, under the id of the pipeline's own run. So a retry of that
//! run finds what is done, and nothing has to be remembered.

mod error;
mod turn;

use std::time::Duration;

use scaleway::{Halt, jobs::Definition};
use uuid::Uuid;

pub use self::{
    error::Error,
    turn::{Obstacle, Overlap},
};
use crate::{
    platform::{During, Platform},
    run::{self, Event, Firing, Inputs, Inside, Leftovers, Listener, Options, Warning, refusal},
};

/// How long Scaleway is given to end the process once its run has been stopped.
const ENDING: Duration = Duration::from_secs(60);

/// A job, and the platform in its region.
pub struct Step {
    pub platform: Platform,
    pub job: Definition,
}

#[derive(Debug)]
pub enum Outcome {
    /// Every step has succeeded.
    Done,
    /// Nothing was started, and the pipeline's own run has been asked to stop.
    Skipped,
}

/// Runs the steps in order. `inside` is the pipeline's own run, if it has one.
///
/// # Errors
/// If the steps cannot be a pipeline or one is paused, and then nothing is started. Or if one does not succeed.
pub async fn run(
    steps: &[Step],
    overlap: Overlap,
    inside: Option<&Inside>,
    listener: Listener<'_>,
) -> Result<Outcome, Error> {
    check(steps, inside)?;
    let firing = Firing {
        id: inside.map_or_else(Uuid::new_v4, |inside| inside.first_attempt().id),
        at: match inside {
            Some(inside) => inside.first_attempt().created_at,
            None => steps.first().and_then(|step| step.platform.client.now()),
        },
    };
    if let Some(Obstacle { job, run }) =
        turn::take(steps, overlap, inside, firing, listener).await?
    {
        listener(Event::Status(format!(
            "Skipped: the run {run} of {job} is still going"
        )));
        if let Some(inside) = inside {
            cancel(inside).await?;
        }
        return Ok(Outcome::Skipped);
    }
    for (place, step) in steps.iter().enumerate() {
        let (number, count, name) = (place + 1, steps.len(), &step.job.name);
        listener(Event::Status(format!("Step {number} of {count}: {name}")));
        let done = Box::pin(run_step(step, firing, listener)).await;
        done.map_err(|source| Error::Step {
            held_back: steps[number..]
                .iter()
                .map(|step| step.job.name.clone())
                .collect(),
            source: Box::new(source),
        })?;
    }
    Ok(Outcome::Done)
}

fn check(steps: &[Step], inside: Option<&Inside>) -> Result<(), Error> {
    for (place, Step { job, .. }) in steps.iter().enumerate() {
        if steps[..place]
            .iter()
            .any(|earlier| earlier.job.id == job.id)
        {
            return Err(Error::NamedTwice {
                job: job.name.clone(),
            });
        }
        if inside.is_some_and(|inside| inside.job.id == job.id) {
            return Err(Error::Itself {
                job: job.name.clone(),
            });
        }
        refusal::check_step(job).map_err(run::Error::from)?;
    }
    if let Some(inside) = inside
        && let Some(run) = inside
            .attempts
            .iter()
            .find(|run| run.reason.as_deref() == Some("timeout"))
    {
        return Err(Error::MayBeRetry {
            timed_out: inside.platform.id(run.id),
        });
    }
    Ok(())
}

async fn run_step(step: &Step, firing: Firing, listener: Listener<'_>) -> run::Result<()> {
    let inputs = Inputs {
        job: step.job.id,
        replicas: 1,
        ..Inputs::default()
    };
    let options = Options {
        firing: Some(firing),
        exclusive: true,
        ..Options::default()
    };
    // The run of an earlier attempt counts as a matter of course.
    let listener = |event| match event {
        Event::Warning(Warning::AlreadyDone { run, .. }) => {
            listener(Event::Status(format!(
                "Run {run}: succeeded in an earlier attempt"
            )));
        }
        Event::Warning(Warning::PickedUp { .. }) => {}
        event => listener(event),
    };
    let leftovers = &mut Leftovers::default();
    let runs = run::execute(&step.platform, &inputs, &options, leftovers, &listener).await;
    runs.map(drop).map_err(|failed| failed.error)
}

/// Stops the pipeline's own run, and waits for the signal. To exit first could pass for a failure, and be retried.
async fn cancel(inside: &Inside) -> Result<(), Error> {
    let clock = inside.platform.clock();
    let stopped = inside.platform.client.stop(inside.run.id).await;
    if clock.check() != Err(Halt::Cancelled) {
        stopped
            .during("stop this run, to show that it was skipped")
            .map_err(run::Error::from)?;
        clock.sleep(ENDING).await.ok();
    }
    Ok(())
}
