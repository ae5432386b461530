//! Whether a firing goes ahead while other runs are going.

use std::time::Duration;

use futures::future::try_join_all;
use scaleway::{Id, LIST_LAG, jobs::Definition, runs::Run};

use super::Step;
use crate::{
    platform::{During, Platform},
    run::{self, Event, Firing, Inside, Listener, history, marker::WorkId},
};

const POLL_INTERVAL: Duration = Duration::from_secs(1);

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

/// The unfinished runs of one job, with their earlier attempts.
struct Busy<'a> {
    platform: &'a Platform,
    job: &'a Definition,
    runs: Vec<Run>,
}

/// Returns once nothing is in the way, or with what the firing is skipped for.
pub async fn take(
    steps: &[Step],
    overlap: Overlap,
    inside: Option<&Inside>,
    firing: Firing,
    listener: Listener<'_>,
) -> run::Result<Option<Obstacle>> {
    if let Some(inside) = inside.filter(|inside| inside.is_retry()) {
        let pause = inside.platform.clock().sleep(LIST_LAG).await;
        pause.during("wait for the runs of the last attempt to be listed")?;
    }
    // A retry has had its turn, and must not leave the work half done.
    let began = try_join_all(steps.iter().map(|step| has_begun(step, firing))).await?;
    if began.contains(&true) {
        return Ok(None);
    }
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
        let going = Vec::from_iter(runs.iter().filter(|run| run.is_going()).map(|run| run.id));
        let status =
            |doing| Event::Status(format!("{doing} {} run(s) of {}", going.len(), job.name));
        match (overlap, going.first()) {
            (Overlap::Skip, Some(&run)) => {
                let (job, run) = (job.name.clone(), platform.id(run));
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
                let pause = platform.clock().sleep(POLL_INTERVAL).await;
                pause.during("wait for other runs")?;
            }
        }
    }
    Ok(None)
}

async fn has_begun(step: &Step, firing: Firing) -> run::Result<bool> {
    let work_id = WorkId::of_step(step.job.id, firing.id);
    let search = history::Search::recent(step.job.id, firing.at);
    let found = search
        .all(&step.platform.client, |run| work_id.includes(run))
        .await;
    Ok(!found.during("list the runs of a step")?.is_empty())
}

/// An earlier run of the pipeline comes first, since it would start more steps.
async fn first_busy<'a>(
    steps: &'a [Step],
    inside: Option<&'a Inside>,
) -> run::Result<Option<Busy<'a>>> {
    if let Some(inside @ Inside { platform, job, .. }) = inside {
        let runs = inside.earlier_runs().await?;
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
        let read = history::read_again(&platform.client, &listed).await;
        let mut runs = read.during("read the runs of a step")?;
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
