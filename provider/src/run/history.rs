//! Finding runs in a job's history without reading all of it, and stopping them.

use std::{
    collections::{BTreeMap, HashSet},
    time::Duration,
};

use futures::future::try_join_all;
use jiff::{SignedDuration, Timestamp};
use scaleway::{
    self, Client, Id, Optional,
    jobs::Definition,
    runs::{Run, Scope, state},
};
use uuid::Uuid;

use super::watch::{RETRY_SETTLING, Watch, may_be_retried};
use crate::{
    legacy::{During, Result},
    platform::{Claim, Platform},
};

/// How many of the newest runs are read at once.
pub const PAGE: usize = 100;
/// How long stopped runs may take to end.
const ENDING: Duration = Duration::from_secs(10 * 60);
/// Covers the spread of one start's replicas, and a clock that is a little off.
const SLACK: SignedDuration = SignedDuration::from_secs(60);

/// Whether a run that shows `failed` could still be on its way to a retry.
fn is_recent(run: &Run) -> bool {
    run.updated_at
        .is_none_or(|at| Timestamp::now().duration_since(at) < SLACK)
}

pub async fn newest(client: &Client, job: Uuid) -> scaleway::Result<Vec<Run>> {
    client.runs(Scope::Job(job), &[], PAGE, |_| true).await
}

/// The job's runs, newest first, at least as far as those that were its newest `before`.
pub async fn since(
    client: &Client,
    job: Uuid,
    before: &[Run],
    page_size: usize,
) -> scaleway::Result<Vec<Run>> {
    let known: HashSet<_> = before.iter().map(|run| run.id).collect();
    let reaches_known = |runs: &[Run]| runs.iter().any(|run| known.contains(&run.id));
    client
        .runs(Scope::Job(job), &[], page_size, reaches_known)
        .await
}

/// The job's runs, newest first, until there are `enough` or they are older than `oldest`.
pub async fn back_to(
    client: &Client,
    job: Uuid,
    oldest: &Run,
    mut enough: impl FnMut(&[Run]) -> bool,
) -> scaleway::Result<Vec<Run>> {
    let horizon = oldest.created_at.and_then(|at| at.checked_sub(SLACK).ok());
    let is_past = |run: &Run| horizon.is_none() || run.created_at < horizon;
    client
        .runs(Scope::Job(job), &[], 5 * PAGE, |runs| {
            enough(runs) || runs.last().is_some_and(is_past)
        })
        .await
}

/// Every run of the job that has not ended for good, whoever started it, newest first.
pub async fn unfinished(platform: &Platform, job: &Definition) -> Result<Vec<Run>> {
    let list = || async {
        // The filter finds old runs; the newest page finds states that the filter cannot name.
        let filtered =
            platform
                .client
                .runs(Scope::Job(job.id), &state::UNFINISHED, usize::MAX, |_| {
                    false
                });
        let (mut runs, newest) = tokio::try_join!(filtered, newest(&platform.client, job.id))?;
        let more: Vec<_> = newest
            .into_iter()
            .filter(|new| runs.iter().all(|run| run.id != new.id))
            .collect();
        runs.extend(more);
        runs.sort_by_key(|run| std::cmp::Reverse(run.created_at));
        Ok::<_, scaleway::Error>(runs)
    };
    let mut runs: Vec<Run> = list().await.during("list the job's runs")?;

    if runs
        .iter()
        .any(|run| may_be_retried(run, job.retries()) && is_recent(run))
    {
        platform
            .clock()
            .sleep(RETRY_SETTLING)
            .await
            .during("list the job's runs")?;
        runs = list().await.during("list the job's runs")?;
    }
    runs.retain(|run| !run.has_ended());
    Ok(runs)
}

async fn stop_and_wait(platform: &Platform, runs: Vec<Run>, retries: i64) -> Result<()> {
    let mut watch = Watch::new(platform, runs, retries);
    let stopped = watch.stop().await.during("stop the unfinished runs");
    stopped.map_err(|error| error.and(format!("Still going: {}.", watch.describe())))
}

/// Stops every unfinished run of the job, and waits for them to end.
pub async fn stop_all(platform: &Platform, job: &Definition) -> Result<()> {
    let platform = &platform.with_clock(platform.clock().within(ENDING));
    stop_and_wait(platform, unfinished(platform, job).await?, job.retries()).await
}

/// Stops those of the runs that are unfinished and have not been picked up, and waits for them.
pub async fn stop(platform: &Platform, ids: &[Id], limit: Option<Duration>) -> Result<()> {
    let platform = platform.with_clock(platform.clock().within(limit.unwrap_or(ENDING)));
    stop_except(&platform, ids, |run| {
        platform.is_claimed(&Claim::PickedUpRun(run.id))
    })
    .await
}

pub async fn stop_except(
    platform: &Platform,
    ids: &[Id],
    spared: impl Fn(&Run) -> bool,
) -> Result<()> {
    for group in ids.chunk_by(|a, b| a.region == b.region) {
        let platform = &platform.at(&group[0]);
        let reads = group
            .iter()
            .map(|id| async { platform.client.run(id.uuid).await.optional() });
        let runs = try_join_all(reads.collect::<Vec<_>>())
            .await
            .during("read the earlier runs")?;
        let mut runs: Vec<_> = runs.into_iter().flatten().collect();
        runs.retain(|run| !spared(run) && (!run.has_ended() || is_recent(run)));
        let job = match runs.iter().find(|run| run.state != state::SUCCEEDED) {
            Some(run) => platform
                .client
                .definition(run.job_definition_id)
                .await
                .optional()
                .during("read the job")?,
            None => None,
        };
        stop_and_wait(platform, runs, job.as_ref().map_or(0, Definition::retries)).await?;
    }
    Ok(())
}

/// The runs of one job as they are now, less those that have left its history.
pub async fn refresh(platform: &Platform, job: Uuid, ids: &[Uuid]) -> Result<Vec<Run>> {
    let unknown = ids.iter().map(|&id| Run {
        id,
        job_definition_id: job,
        ..Run::default()
    });
    let polled = Watch::new(platform, unknown.collect(), 0)
        .poll(&platform.client)
        .await;
    Ok(polled
        .during("read the runs")?
        .into_values()
        .flatten()
        .collect())
}

/// An overview of a job's or a project's runs.
pub struct Summary {
    /// Newest first.
    pub runs: Vec<Run>,
    /// Over all runs. Every known state is present.
    pub counts: BTreeMap<String, i64>,
    pub last_succeeded_at: Option<Timestamp>,
}

/// `states` and `limit` narrow the listed runs only.
pub async fn summarize(
    platform: &Platform,
    scope: Scope,
    states: &[String],
    limit: usize,
) -> Result<Summary> {
    let all = platform
        .client
        .runs(scope, &[], usize::MAX, |_| false)
        .await
        .during("list the runs")?;
    let known = state::UNFINISHED.iter().chain(&state::ENDED);
    let mut counts: BTreeMap<_, _> = known.map(|&state| (state.to_owned(), 0)).collect();
    for run in &all {
        *counts.entry(run.state.clone()).or_default() += 1;
    }
    let successes = all.iter().filter(|run| run.state == state::SUCCEEDED);
    let last_succeeded_at = successes
        .filter_map(|run| run.terminated_at.or(run.updated_at))
        .max();
    let wanted = all
        .into_iter()
        .filter(|run| states.is_empty() || states.contains(&run.state));
    Ok(Summary {
        runs: wanted.take(limit).collect(),
        counts,
        last_succeeded_at,
    })
}
