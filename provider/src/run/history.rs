//! Finding runs in a job's history, page by page, keeping only those that are needed.

use std::{
    collections::{HashMap, HashSet},
    ops::ControlFlow,
    time::Duration,
};

use futures::future::try_join_all;
use jiff::Timestamp;
use scaleway::{
    Client, Optional,
    jobs::Definition,
    runs::{Run, Scope, state},
};
use uuid::Uuid;

use super::retry::{longest_run, may_be_retried, retry_window};

/// How many of the newest runs are read at once.
pub const PAGE: usize = 100;
/// Covers the spread of one start's replicas, and runs that are listed out of order.
const SLACK: Duration = Duration::from_secs(60);
/// With more runs than this, one list is cheaper than a request for each.
pub const FEW: usize = 2;

/// Whether the run has not ended, or has failed so lately that its retry may yet show.
pub fn is_unfinished(client: &Client, job: &Definition, run: &Run) -> bool {
    let is_recent = |age| client.clock.unscaled(age) < retry_window();
    !run.has_ended()
        || (may_be_retried(run, job.retries())
            && client.age_of(run.updated_at).is_none_or(is_recent))
}

/// Whether `runs` has this one, in whatever state.
pub fn contains(runs: &[Run], run: &Run) -> bool {
    runs.iter().any(|each| each.id == run.id)
}

/// When the newest of `runs` was made.
pub fn newest_time(runs: &[Run]) -> Option<Timestamp> {
    runs.iter().filter_map(|run| run.created_at).max()
}

/// One page of the job's runs, newest first.
pub async fn newest(client: &Client, job: Uuid) -> scaleway::Result<Vec<Run>> {
    client.newest_runs(Scope::Job(job), &[], PAGE).await
}

/// A job that is gone has no runs.
pub fn none_if_gone(listed: scaleway::Result<Vec<Run>>) -> scaleway::Result<Vec<Run>> {
    match listed {
        Err(error) if error.says_job_is_gone() => Ok(Vec::new()),
        listed => listed,
    }
}

/// A walk through a job's runs, newest first.
pub struct Search {
    pub job: Uuid,
    /// It goes back to well before this time. With none, it reads the whole history.
    pub since: Option<Timestamp>,
    pub page_size: usize,
}

impl Search {
    /// Among the runs since `since`, which are expected to be few.
    pub fn recent(job: Uuid, since: Option<Timestamp>) -> Self {
        Self {
            job,
            since,
            page_size: PAGE,
        }
    }

    /// Among runs that may be the replicas of one start.
    pub fn wide(job: Uuid, since: Option<Timestamp>) -> Self {
        Self {
            job,
            since,
            page_size: 5 * PAGE,
        }
    }

    /// The runs that `wanted` picks.
    pub async fn all(
        &self,
        client: &Client,
        wanted: impl FnMut(&Run) -> bool,
    ) -> scaleway::Result<Vec<Run>> {
        self.until(client, wanted, |_| false).await
    }

    /// The runs that `wanted` picks, up to the end of the page with which they are `enough`.
    pub async fn until(
        &self,
        client: &Client,
        mut wanted: impl FnMut(&Run) -> bool,
        enough: impl Fn(&[Run]) -> bool,
    ) -> scaleway::Result<Vec<Run>> {
        let horizon = self.since.map(|at| at.checked_sub(SLACK).unwrap_or(at));
        let is_past_horizon = |run: &Run| horizon.is_some() && run.created_at < horizon;
        let mut found = Vec::new();
        let visit = |page: Vec<Run>| {
            let is_far_enough = page.last().is_some_and(is_past_horizon);
            found.extend(page.into_iter().filter(&mut wanted));
            if is_far_enough || enough(&found) {
                return ControlFlow::Break(());
            }
            ControlFlow::Continue(())
        };
        let scope = Scope::Job(self.job);
        client.scan_runs(scope, &[], self.page_size, visit).await?;
        Ok(found)
    }
}

/// If `runs` may have retries: the listed runs up to the last that can be one. Some are from before the first failure,
/// and may show how attempts are counted.
pub async fn possible_retries(
    client: &Client,
    job: &Definition,
    runs: &[Run],
) -> scaleway::Result<Vec<Run>> {
    let failed = runs.iter().filter(|run| may_be_retried(run, job.retries()));
    let Some(since) = failed.map(|run| run.created_at).min() else {
        return Ok(Vec::new());
    };
    let until = newest_time(runs).and_then(|time| time.checked_add(longest_run(job)).ok());
    let is_in_time = |run: &Run| until.is_none() || run.created_at <= until;
    Search::wide(job.id, since).all(client, is_in_time).await
}

/// The runs as they are now, since a list may show them as they were. Those that answer 404 are left out.
pub async fn read_again(client: &Client, runs: &[Run]) -> scaleway::Result<Vec<Run>> {
    let mut ids = Vec::from_iter(runs.iter().map(|run| run.id));
    ids.sort_unstable();
    ids.dedup();
    read(client, &ids).await
}

/// Reads each run by its id. Those that answer 404 are left out.
pub async fn read(client: &Client, ids: &[Uuid]) -> scaleway::Result<Vec<Run>> {
    let reads: Vec<_> = ids
        .iter()
        .map(|&id| async move { client.run(id).await.optional() })
        .collect();
    Ok(try_join_all(reads).await?.into_iter().flatten().collect())
}

/// Some runs of one job as they are now, in few requests. Those that answer 404 are left out.
pub async fn current(
    client: &Client,
    job: Uuid,
    ids: &[Uuid],
) -> scaleway::Result<HashMap<Uuid, Run>> {
    let mut unlisted: HashSet<Uuid> = ids.iter().copied().collect();
    let mut found = Vec::new();
    if ids.len() > FEW {
        let one_page = Search::wide(job, None);
        found = one_page
            .until(client, |run| unlisted.remove(&run.id), |_| true)
            .await?;
    }
    found.extend(read(client, &Vec::from_iter(unlisted)).await?);
    Ok(found.into_iter().map(|run| (run.id, run)).collect())
}

/// The job's newest runs, and all older ones that have not ended. Some may be there twice.
///
/// The filter finds old runs, and the newest page finds states that the filter cannot name.
pub async fn newest_and_unfinished(client: &Client, job: Uuid) -> scaleway::Result<Vec<Run>> {
    let (mut runs, are_all) = client.first_runs(job, PAGE).await?;
    if !are_all {
        // The filter may be ignored.
        let keep_unfinished = |page: Vec<Run>| {
            runs.extend(page.into_iter().filter(|run| !run.has_ended()));
            ControlFlow::Continue(())
        };
        client
            .scan_runs(
                Scope::Job(job),
                &state::UNFINISHED,
                usize::MAX,
                keep_unfinished,
            )
            .await?;
    }
    Ok(runs)
}
