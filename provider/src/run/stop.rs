//! Stopping the runs that a destroy or a change of inputs leaves behind.

use std::time::Duration;

use scaleway::{
    Id, LIST_LAG, Optional,
    jobs::Definition,
    runs::{Run, state},
};
use uuid::Uuid;

use super::{
    Leftovers, Result, Warn, Warning,
    attempt::Attempt,
    custody,
    error::RunStatus,
    generations::Recorded,
    history::{self, none_if_gone},
    watch::{cut_short, unfinished},
};
use crate::platform::{During, Platform};

/// How long stopped runs may take to end, unless the caller sets a limit.
pub const ENDING: Duration = Duration::from_secs(10 * 60);

/// Stops every unfinished run of the job, whoever started it, and waits for them to end.
///
/// # Errors
/// If the runs cannot be listed or stopped, or have not ended after ten minutes.
pub async fn stop_all(platform: &Platform, job: &Definition, warn: Warn<'_>) -> Result<()> {
    let platform = platform.with_clock(platform.clock().within(ENDING));
    let runs = unfinished(&platform, job).await?;
    cut_short(&platform, job, runs, warn).await
}

/// For a plan that destroys `subject`, such as "The job etl": a warning of the runs that it would stop now.
/// Without its `project`, the job is read for that.
///
/// # Errors
/// If the runs cannot be listed.
pub async fn check_for_unfinished(
    platform: &Platform,
    job: Uuid,
    project: Option<Uuid>,
    subject: String,
    would_stop: impl Fn(&Run) -> bool,
) -> Result<Option<Warning>> {
    let list = async {
        let project = match project {
            Some(project) => project,
            None => platform.client.seen_job(job).await?.project_id,
        };
        platform
            .unfinished_runs(project, |run| run.job_definition_id == job)
            .await
    };
    let listed = none_if_gone(list.await).during("list the runs of the job to destroy")?;
    let going = listed
        .iter()
        .filter(|run| run.is_going() && would_stop(run));
    let runs: Vec<_> = going.map(|run| RunStatus::of(platform, run)).collect();
    if runs.is_empty() {
        return Ok(None);
    }
    Ok(Some(Warning::WillBeStopped { subject, runs }))
}

/// Stops what a resource has left going, and waits for it to end.
///
/// # Errors
/// If the runs cannot be read or stopped, or have not ended within `limit`.
pub async fn stop_leftovers(
    platform: &Platform,
    leftovers: &Leftovers,
    limit: Option<Duration>,
    warn: Warn<'_>,
) -> Result<()> {
    let platform = platform.with_clock(platform.clock().within(limit.unwrap_or(ENDING)));
    stop_by_id(&platform, &leftovers.superseded, |_| false, warn).await?;
    if let Some(attempt) = &leftovers.attempt {
        stop_attempt(&platform, attempt, |_| false, warn).await?;
    }
    Ok(())
}

/// Stops what updates from this state have left going without its knowledge.
///
/// # Errors
/// As for [`stop_leftovers`].
pub async fn stop_followers(
    platform: &Platform,
    job: Uuid,
    recorded: &Recorded,
    limit: Option<Duration>,
    warn: Warn<'_>,
) -> Result<()> {
    let platform = platform.with_clock(platform.clock().within(limit.unwrap_or(ENDING)));
    let listed = history::newest_and_unfinished(&platform.client, job).await;
    let mut runs = none_if_gone(listed).during("list the job's runs")?;
    runs.retain(|run| recorded.is_followed_by(run));
    stop_unfinished(&platform, runs, warn).await
}

/// Stops the runs, in whatever regions, except those that `may_go_on`. One that is gone is no error.
pub async fn stop_by_id(
    platform: &Platform,
    ids: &[Id],
    may_go_on: impl Fn(&Run) -> bool,
    warn: Warn<'_>,
) -> Result<()> {
    for of_one_region in ids.chunk_by(|a, b| a.region == b.region) {
        let platform = platform.at(&of_one_region[0]);
        let uuids: Vec<_> = of_one_region.iter().map(|id| id.uuid).collect();
        let mut runs = history::read(&platform.client, &uuids)
            .await
            .during("read the earlier runs")?;
        runs.retain(|run| !may_go_on(run));
        stop_unfinished(&platform, runs, warn).await?;
    }
    Ok(())
}

/// Stops the runs of an attempt, if it made any, except those that `may_go_on`.
pub async fn stop_attempt(
    platform: &Platform,
    attempt: &Attempt,
    may_go_on: impl Fn(&Run) -> bool,
    warn: Warn<'_>,
) -> Result<()> {
    let mut runs = attempt.find(platform).await?;
    if runs.is_empty() && attempt.runs.is_empty() {
        // The answer to its start was lost, and a list may yet show a run.
        platform
            .clock()
            .sleep(LIST_LAG)
            .await
            .during("look for the run of an earlier start")?;
        runs = attempt.find(platform).await?;
    }
    runs.retain(|run| !may_go_on(run));
    stop_unfinished(&platform.at(&attempt.job), runs, warn).await
}

/// Stops those of one job's runs that have not ended for good, unless another resource counts on them. The job may be gone.
async fn stop_unfinished(platform: &Platform, mut runs: Vec<Run>, warn: Warn<'_>) -> Result<()> {
    runs.retain(|run| !run.has_ended() || run.state == state::FAILED);
    runs.retain(|run| custody::claim_stop(platform, run));
    let Some(id) = runs.first().map(|run| run.job_definition_id) else {
        return Ok(());
    };
    let job = platform.client.definition(id).await;
    let job = job.optional().during("read the job")?;
    let job = job.unwrap_or(Definition {
        id,
        name: id.to_string(),
        ..Definition::default()
    });
    cut_short(platform, &job, runs, warn).await
}
