//! Finding runs in a job's history, page by page, keeping only those that are needed.

use std::{
    cmp::Reverse,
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

use super::{
    Result,
    marker::Marker,
    retry::{self, may_be_retried},
};
use crate::{
    platform::{During, Platform},
    run::claims::Claim,
};

/// How many of the newest runs are read at once.
pub const PAGE: usize = 100;
/// Covers the spread of one start's replicas, and runs that are listed out of order.
const SLACK: Duration = Duration::from_secs(60);
/// With more runs than this, one list is cheaper than a request for each.
pub const FEW: usize = 2;

/// Whether the run changed so lately that, if it shows `failed`, it could be on its way to a retry.
pub fn is_recent(client: &Client, run: &Run) -> bool {
    client.age_of(run.updated_at).is_none_or(|age| age < SLACK)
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

/// Reads each run by its id. Those that answer 404 are left out.
pub async fn read(client: &Client, ids: &[Uuid]) -> scaleway::Result<Vec<Run>> {
    let reads: Vec<_> = ids
        .iter()
        .map(|&id| async move { client.run(id).await.optional() })
        .collect();
    Ok(try_join_all(reads).await?.into_iter().flatten().collect())
}

/// Some runs of one job as they are now, in few requests. They are given by their ids, each with the time
/// at which it was made if that is known. Those that answer 404 are left out.
pub async fn current(
    client: &Client,
    job: Uuid,
    wanted: &HashMap<Uuid, Option<Timestamp>>,
) -> scaleway::Result<Vec<Run>> {
    let mut found = Vec::new();
    if wanted.len() > FEW {
        let oldest = wanted.values().copied().min().flatten();
        // If their age is not known, one page has to do.
        let is_enough = |found: &[Run]| oldest.is_none() || found.len() >= wanted.len();
        found = Search::wide(job, oldest)
            .until(client, |run| wanted.contains_key(&run.id), is_enough)
            .await?;
    }
    let listed: HashSet<_> = found.iter().map(|run| run.id).collect();
    let mut unlisted: Vec<_> = wanted.keys().copied().collect();
    unlisted.retain(|id| !listed.contains(id));
    found.extend(read(client, &unlisted).await?);
    Ok(found)
}

/// Like [`current`], for runs of which only the ids are known.
///
/// # Errors
/// If a request fails.
pub async fn refresh(platform: &Platform, job: Uuid, ids: &[Uuid]) -> Result<HashMap<Uuid, Run>> {
    let wanted = ids.iter().map(|&id| (id, None)).collect();
    let runs = current(&platform.client, job, &wanted).await;
    let runs = runs.during("read the runs")?;
    Ok(runs.into_iter().map(|run| (run.id, run)).collect())
}

/// The runs that this process has started under a key or as exclusive, and that a list may still lack. With
/// `family`, only those of that one.
pub async fn unlisted(
    platform: &Platform,
    job: Uuid,
    family: Option<&str>,
) -> scaleway::Result<Vec<Run>> {
    let claims = platform.run_claims(|claim| match claim {
        Claim::UnlistedRun {
            job: its_job,
            family: its_family,
            run,
        } if *its_job == job && family.is_none_or(|family| family == its_family) => {
            Some((*run, claim.clone()))
        }
        _ => None,
    });
    let ids: Vec<_> = claims.iter().map(|(id, _)| *id).collect();
    let runs = read(&platform.client, &ids).await?;
    for (id, claim) in &claims {
        let is_long_over = |run: &Run| run.has_ended() && !is_recent(&platform.client, run);
        if runs.iter().any(|run| run.id == *id && is_long_over(run)) {
            platform.withdraw(claim);
        }
    }
    Ok(runs)
}

/// The job's newest runs and all its unfinished ones, whoever started them, newest first. If one has just
/// failed and may be retried, this first waits to see.
///
/// # Errors
/// If the list cannot be read.
pub async fn look(platform: &Platform, job: &Definition) -> Result<Vec<Run>> {
    const STEP: &str = "list the job's runs";

    let mut runs = look_once(platform, job.id).await.during(STEP)?;
    let awaits_retry =
        |run: &Run| may_be_retried(run, job.retries()) && is_recent(&platform.client, run);
    if runs.iter().any(awaits_retry) {
        platform.clock().sleep(retry::DELAY).await.during(STEP)?;
        runs = look_once(platform, job.id).await.during(STEP)?;
    }
    Ok(runs)
}

/// Those runs of a [`look`] that have not ended, or have failed too lately for it to have waited for their retry.
///
/// # Errors
/// If the list cannot be read.
pub async fn unfinished(platform: &Platform, job: &Definition) -> Result<Vec<Run>> {
    let mut runs = look(platform, job).await?;
    let has_just_failed = |run: &Run| {
        let age = platform.client.age_of(run.updated_at);
        may_be_retried(run, job.retries())
            && age.is_some_and(|age| platform.clock().unscaled(age) < retry::DELAY)
    };
    runs.retain(|run| !run.has_ended() || has_just_failed(run));
    Ok(runs)
}

/// The run itself or its retry, if that is going or may yet come.
pub async fn going_attempt(
    platform: &Platform,
    job: &Definition,
    run: &Run,
) -> Result<Option<Run>> {
    if !run.has_ended() {
        return Ok(Some(run.clone()));
    }
    if !may_be_retried(run, job.retries()) {
        return Ok(None);
    }
    let is_the_same_work = |other: &Run| {
        other.created_at >= run.created_at
            && Marker::on(other) == Marker::on(run)
            && (&other.startup_command, &other.args) == (&run.startup_command, &run.args)
    };
    Ok(unfinished(platform, job)
        .await?
        .into_iter()
        .find(is_the_same_work))
}

/// The filter finds old runs, and the newest page finds states that the filter cannot name.
async fn look_once(platform: &Platform, job: Uuid) -> scaleway::Result<Vec<Run>> {
    let client = &platform.client;
    let mut filtered = Vec::new();
    // The filter may be ignored.
    let keep_unfinished = |page: Vec<Run>| {
        filtered.extend(page.into_iter().filter(|run| !run.has_ended()));
        ControlFlow::Continue(())
    };
    let (mut runs, newest, ()) = tokio::try_join!(
        unlisted(platform, job, None),
        newest(client, job),
        client.scan_runs(
            Scope::Job(job),
            &state::UNFINISHED,
            usize::MAX,
            keep_unfinished
        ),
    )?;
    let mut known: HashSet<_> = runs.iter().map(|run| run.id).collect();
    for run in filtered.into_iter().chain(newest) {
        if known.insert(run.id) {
            runs.push(run);
        }
    }
    runs.sort_by_key(|run| Reverse(run.created_at));
    Ok(runs)
}
