//! Whether a firing goes ahead while other runs are going.

use std::time::Duration;

use futures::future::try_join_all;
use scaleway::{
    Id, LIST_LAG,
    jobs::Definition,
    runs::{Run, state},
};

use super::{Error, Step};
use crate::{
    platform::{During, Platform},
    run::{self, Event, Firing, Inside, Listener, history, marker::WorkId},
};

const BETWEEN_LOOKS: Duration = Duration::from_secs(1);

// The comments on the variants are the text of `--help`.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Overlap {
    /// Start nothing
    Skip,
    /// Begin once they have ended
    Wait,
    /// Stop them, and then begin
    Replace,
}

/// The run for which a firing is skipped.
pub struct Obstacle {
    pub job: String,
    pub run: Id,
}

/// The unfinished runs of one job.
struct Busy<'a> {
    platform: &'a Platform,
    job: &'a Definition,
    runs: Vec<Run>,
}

/// Returns once nothing is in the way, or with what the firing is skipped for.
///
/// # Errors
/// If runs cannot be read or stopped, or an earlier attempt has ended with a step being stopped.
pub async fn take(
    steps: &[Step],
    overlap: Overlap,
    inside: Option<&Inside>,
    firing: Firing,
    listener: Listener<'_>,
) -> Result<Option<Obstacle>, Error> {
    let earlier = runs_of_earlier_attempts(steps, inside, firing).await?;
    for (Step { platform, job }, runs) in steps.iter().zip(&earlier) {
        if let Some(run) = stopped_run(runs) {
            let (job, run) = (job.name.clone(), platform.id(run.id));
            return Err(Error::Stopped { job, run });
        }
    }
    // A retry has had its turn, and must not leave the work half done.
    if earlier.iter().any(|runs| !runs.is_empty()) {
        return Ok(None);
    }
    Ok(follow_overlap(steps, overlap, inside, firing, listener).await?)
}

/// The run with which a step's work has ended or is ending, if that is a stop.
fn stopped_run(runs: &[Run]) -> Option<&Run> {
    let does_the_work = |run: &Run| run.is_going() || run.state == state::SUCCEEDED;
    let being_stopped = runs.iter().find(|run| run.state == state::INTERRUPTING);
    let last = runs.iter().max_by_key(|run| run.ended_at());
    let stopped = being_stopped.or(last.filter(|run| run.is_cancelled()));
    stopped.filter(|_| !runs.iter().any(does_the_work))
}

async fn follow_overlap(
    steps: &[Step],
    overlap: Overlap,
    inside: Option<&Inside>,
    firing: Firing,
    listener: Listener<'_>,
) -> run::Result<Option<Obstacle>> {
    while let Some(Busy {
        platform,
        job,
        runs,
    }) = first_busy(steps, inside).await?
    {
        if runs
            .iter()
            .any(|run| WorkId::of_step(job.id, firing.id).includes(run))
        {
            break;
        }
        let going = runs.iter().find(|run| run.is_going());
        let status =
            |doing| Event::Status(format!("{doing} {} run(s) of {}", runs.len(), job.name));
        match (overlap, going) {
            (Overlap::Skip, Some(run)) => {
                let (job, run) = (job.name.clone(), platform.id(run.id));
                return Ok(Some(Obstacle { job, run }));
            }
            (Overlap::Wait, Some(_)) => {
                listener(status("Waiting for"));
                run::await_end(platform, job, runs).await?;
            }
            (Overlap::Replace, Some(_)) => {
                listener(status("Stopping"));
                let platform = platform.with_clock(platform.clock().within(run::ENDING));
                run::stop_and_wait(&platform, job, runs).await?;
            }
            // They are ending, or have just ended.
            (_, None) => {
                let pause = platform.clock().sleep(BETWEEN_LOOKS).await;
                pause.during("wait for other runs")?;
            }
        }
    }
    Ok(None)
}

/// The runs that each step has had in this firing.
async fn runs_of_earlier_attempts(
    steps: &[Step],
    inside: Option<&Inside>,
    firing: Firing,
) -> run::Result<Vec<Vec<Run>>> {
    if let Some(inside) = inside.filter(|inside| inside.is_retry()) {
        let pause = inside.platform.clock().sleep(LIST_LAG).await;
        pause.during("wait for the runs of the last attempt to be listed")?;
    }
    let of_step = async |Step { platform, job }: &Step| {
        let work_id = WorkId::of_step(job.id, firing.id);
        let search = history::Search::recent(job.id, firing.at);
        let found = search.all(&platform.client, |run| work_id.includes(run));
        found.await.during("list the runs of a step")
    };
    Ok(try_join_all(steps.iter().map(of_step)).await?)
}

/// An earlier run of the pipeline comes first, since it would start more steps.
async fn first_busy<'a>(
    steps: &'a [Step],
    inside: Option<&'a Inside>,
) -> run::Result<Option<Busy<'a>>> {
    if let Some(inside @ Inside { platform, job, .. }) = inside {
        let mut runs = inside.earlier_runs().await?;
        runs.retain(|run| run::may_yet_act(platform, job, run));
        if !runs.is_empty() {
            return Ok(Some(Busy {
                platform,
                job,
                runs,
            }));
        }
    }
    let of_step = async |Step { platform, job }: &'a Step| {
        let listed = run::unfinished(platform, job).await?;
        let mut runs = run::as_they_are(platform, job, &listed).await?;
        runs.retain(|run| history::is_unfinished(&platform.client, job, run));
        Ok::<_, run::Error>(Busy {
            platform,
            job,
            runs,
        })
    };
    let busy = try_join_all(steps.iter().map(of_step)).await?;
    Ok(busy.into_iter().find(|each| !each.runs.is_empty()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use uuid::Uuid;

    use super::*;

    /// Whether a step counts as stopped whose runs have come to these states, one after the other.
    fn is_stopped(states: &[&str]) -> bool {
        let run = |(second, &state)| {
            let run = json!({
                "id": Uuid::new_v4(),
                "job_definition_id": Uuid::nil(),
                "state": state,
                "reason": (state == state::INTERRUPTED).then_some("cancellation"),
                "started_at": "2026-01-01T00:00:00Z",
                "updated_at": format!("2026-01-01T00:01:0{second}Z"),
            });
            serde_json::from_value(run).unwrap()
        };
        stopped_run(&Vec::from_iter(states.iter().enumerate().map(run))).is_some()
    }

    #[test]
    fn a_step_is_stopped_if_its_last_run_was_or_is_being_and_no_other_does_its_work() {
        for stop in [state::INTERRUPTED, state::INTERRUPTING] {
            assert!(is_stopped(&[stop]) && is_stopped(&[state::FAILED, stop]));
            assert!(!is_stopped(&[state::SUCCEEDED, stop]) && !is_stopped(&[state::RUNNING, stop]));
        }
        assert!(!is_stopped(&[state::INTERRUPTED, state::FAILED]) && !is_stopped(&[]));
    }
}
