//! Stopping a batch's tasks when it is destroyed.

use std::time::Duration;

use scaleway::{Kind, Optional};
use uuid::Uuid;

use super::{Ledger, Warning};
use crate::{
    platform::{During, Platform},
    run::{self, custody, error::RunStatus, history, marker::Series},
};

/// Stops the unfinished runs that the resource has started or taken over, whatever their inputs, and waits for them
/// to end. Those that another resource has taken over go on. So do the others of its name, with a warning. A job that
/// is gone is no error.
///
/// # Errors
/// If the runs cannot be listed or stopped, or have not ended within `limit`.
pub async fn stop_tasks(
    platform: &Platform,
    series: &Series,
    ledger: &Ledger,
    limit: Option<Duration>,
    warn: &mut (dyn FnMut(Warning) + Send),
) -> run::Result<()> {
    let platform = &platform.with_clock(platform.clock().within(limit.unwrap_or(run::ENDING)));
    let job = match platform.client.definition(series.job()).await.optional() {
        // A job that is gone may be denied. Its runs are not, and say whether it is.
        Err(error) if error.is(Kind::Denied) && has_no_run(platform, series.job()).await => None,
        job => job.during("read the job")?,
    };
    let Some(job) = job else {
        return Ok(());
    };
    let mut runs = run::unfinished(platform, &job).await?;
    runs.retain(|run| series.includes(run) && !ledger.left_going.contains_key(&run.id));
    let of_others = runs.extract_if(.., |run| !ledger.owns(run));
    let left: Vec<_> = of_others
        .filter(|run| run.is_going() && !custody::is_taken_over(platform, run))
        .map(|run| RunStatus::of(platform, &run))
        .collect();
    if !left.is_empty() {
        warn(Warning::LeftGoing(left));
    }
    let known: Vec<Uuid> = ledger.left_going.keys().copied().collect();
    let read = history::read(&platform.client, &known).await;
    runs.extend(read.during("read the runs that were left going")?);
    runs.retain(|run| custody::claim_stop(platform, run));
    run::cut_short(platform, &job, runs, &mut |it| warn(Warning::Run(it))).await
}

async fn has_no_run(platform: &Platform, job: Uuid) -> bool {
    let listed = history::newest(&platform.client, job).await;
    listed.is_ok_and(|runs| runs.is_empty())
}
