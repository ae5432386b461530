//! Finding runs in a job's history without reading all of it.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap, HashSet},
};

use futures::future::try_join_all;
use jiff::{SignedDuration, Timestamp};
use scaleway::{
    Client, Optional,
    jobs::Definition,
    runs::{Run, Scope, state},
};
use uuid::Uuid;

use super::{
    Result,
    retry::{self, may_be_retried},
};
use crate::platform::{During, Platform};

/// How many of the newest runs are read at once.
pub const PAGE: usize = 100;
/// Covers the spread of one start's replicas, and a clock that is a little off.
const SLACK: SignedDuration = SignedDuration::from_secs(60);
/// With more runs than this, one list is cheaper than a request for each.
const FEW: usize = 2;

/// Whether the run changed so lately that, if it shows `failed`, it could be on its way to a retry.
pub fn is_recent(run: &Run) -> bool {
    run.updated_at
        .is_none_or(|at| Timestamp::now().duration_since(at) < SLACK)
}

/// One page of the job's runs, newest first.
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

/// The job's runs, newest first, until there are `enough` or they are older than `oldest`. If its age
/// is not known, that is one page.
pub async fn back_to(
    client: &Client,
    job: Uuid,
    oldest: &Run,
    mut enough: impl FnMut(&[Run]) -> bool,
) -> scaleway::Result<Vec<Run>> {
    let is_far_enough = |runs: &[Run]| oldest.created_at.is_none_or(|at| reaches_past(runs, at));
    client
        .runs(Scope::Job(job), &[], 5 * PAGE, |runs| {
            enough(runs) || is_far_enough(runs)
        })
        .await
}

/// The job's runs, newest first, at least as far back as `time`. With no time, all of them.
pub async fn back_to_time(
    client: &Client,
    job: Uuid,
    time: Option<Timestamp>,
) -> scaleway::Result<Vec<Run>> {
    let is_far_enough = |runs: &[Run]| time.is_some_and(|at| reaches_past(runs, at));
    client
        .runs(Scope::Job(job), &[], 5 * PAGE, is_far_enough)
        .await
}

/// Whether runs that are listed newest first go back to well before `time`.
fn reaches_past(runs: &[Run], time: Timestamp) -> bool {
    let horizon = time.checked_sub(SLACK).unwrap_or(time);
    runs.last()
        .is_some_and(|run| run.created_at < Some(horizon))
}

/// Reads each run by its id. Those that answer 404 are left out.
pub async fn read(client: &Client, ids: &[Uuid]) -> scaleway::Result<Vec<Run>> {
    let reads: Vec<_> = ids
        .iter()
        .map(|&id| async move { client.run(id).await.optional() })
        .collect();
    Ok(try_join_all(reads).await?.into_iter().flatten().collect())
}

/// Runs of one job as they are now, in few requests. Those that answer 404 are left out.
pub async fn current(client: &Client, runs: &[&Run]) -> scaleway::Result<HashMap<Uuid, Run>> {
    let wanted: HashSet<_> = runs.iter().map(|run| run.id).collect();
    let mut found = HashMap::new();
    if runs.len() > FEW
        && let Some(oldest) = runs.iter().min_by_key(|run| run.created_at)
    {
        let has_all = |listed: &[Run]| {
            listed.iter().filter(|run| wanted.contains(&run.id)).count() >= wanted.len()
        };
        for run in back_to(client, oldest.job_definition_id, oldest, has_all).await? {
            if wanted.contains(&run.id) {
                found.insert(run.id, run);
            }
        }
    }

    let ids = runs.iter().map(|run| run.id);
    let unlisted: Vec<_> = ids.filter(|id| !found.contains_key(id)).collect();
    for run in read(client, &unlisted).await? {
        found.insert(run.id, run);
    }
    Ok(found)
}

/// Like [`current`], for runs of which only the ids are known.
///
/// # Errors
/// If a request fails.
pub async fn refresh(platform: &Platform, job: Uuid, ids: &[Uuid]) -> Result<HashMap<Uuid, Run>> {
    let unread: Vec<_> = ids
        .iter()
        .map(|&id| Run {
            id,
            job_definition_id: job,
            ..Run::default()
        })
        .collect();
    let unread: Vec<_> = unread.iter().collect();
    let runs = current(&platform.client, &unread).await;
    Ok(runs.during("read the runs")?)
}

/// Every run of the job that has not ended for good, whoever started it, newest first. If one has just
/// failed and may be retried, this first waits to see.
///
/// # Errors
/// If the list cannot be read.
pub async fn unfinished(platform: &Platform, job: &Definition) -> Result<Vec<Run>> {
    const STEP: &str = "list the job's runs";

    let client = &platform.client;
    let mut runs = unfinished_and_newest(client, job.id).await.during(STEP)?;
    let awaits_retry = |run: &Run| may_be_retried(run, job.retries()) && is_recent(run);
    if runs.iter().any(awaits_retry) {
        platform.clock().sleep(retry::DELAY).await.during(STEP)?;
        runs = unfinished_and_newest(client, job.id).await.during(STEP)?;
    }
    runs.retain(|run| !run.has_ended());
    Ok(runs)
}

/// The filter finds old runs, and the newest page finds states that the filter cannot name.
async fn unfinished_and_newest(client: &Client, job: Uuid) -> scaleway::Result<Vec<Run>> {
    let filtered = client.runs(Scope::Job(job), &state::UNFINISHED, usize::MAX, |_| false);
    let (mut runs, newest) = tokio::try_join!(filtered, newest(client, job))?;
    let known: HashSet<_> = runs.iter().map(|run| run.id).collect();
    runs.extend(newest.into_iter().filter(|run| !known.contains(&run.id)));
    runs.sort_by_key(|run| Reverse(run.created_at));
    Ok(runs)
}

/// An overview of a job's or a project's runs.
pub struct Summary {
    /// Newest first.
    pub runs: Vec<Run>,
    /// How many of all the runs are in each state. Every known state is present.
    pub counts: BTreeMap<String, i64>,
    /// When the latest success of all the runs ended.
    pub last_succeeded_at: Option<Timestamp>,
}

/// Reads the whole history. `states` and `limit` narrow only the runs that the summary lists.
///
/// # Errors
/// If the list cannot be read.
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

    let known_states = state::UNFINISHED.iter().chain(&state::ENDED);
    let mut counts: BTreeMap<_, _> = known_states.map(|&state| (state.to_owned(), 0)).collect();
    for run in &all {
        *counts.entry(run.state.clone()).or_default() += 1;
    }
    let last_succeeded_at = all
        .iter()
        .filter(|run| run.state == state::SUCCEEDED)
        .filter_map(|run| run.terminated_at.or(run.updated_at))
        .max();
    let runs = all
        .into_iter()
        .filter(|run| states.is_empty() || states.contains(&run.state))
        .take(limit)
        .collect();
    Ok(Summary {
        runs,
        counts,
        last_succeeded_at,
    })
}
