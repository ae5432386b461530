//! The runs of a job or of a project, for people to read.

use std::{
    collections::{BTreeMap, HashMap},
    ops::ControlFlow,
    time::Duration,
};

use jiff::Timestamp;
use scaleway::{
    Optional,
    runs::{Run, Scope, state},
};
use uuid::Uuid;

use super::{history::PAGE, success::succeeded_as_marked};
use crate::platform::{During, Freshness, Platform, Result};

/// Which runs to list.
pub struct Filter<'a> {
    /// All, if there are none.
    pub states: &'a [String],
    /// How long ago they may have been made.
    pub since: Option<Duration>,
    pub limit: usize,
}

impl Filter<'_> {
    fn admits_state(&self, run: &Run) -> bool {
        self.states.is_empty() || self.states.contains(&run.state)
    }

    /// Drops the runs that are too old, and tells whether there were any.
    fn cut_off(&self, platform: &Platform, page: &mut Vec<Run>) -> ControlFlow<()> {
        let earliest = self
            .since
            .and_then(|since| platform.now().checked_sub(since).ok());
        let count = page.len();
        page.retain(|run| run.created_at >= earliest || run.created_at.is_none());
        if page.len() < count {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }
}

/// The runs that pass the filter and are `wanted`, newest first. It reads no further than that takes.
///
/// # Errors
/// If the list cannot be read.
pub async fn find(
    platform: &Platform,
    scope: Scope,
    filter: &Filter<'_>,
    wanted: impl Fn(&Run) -> bool,
) -> Result<Vec<Run>> {
    let mut runs = Vec::new();
    let visit = |mut page: Vec<Run>| {
        let flow = filter.cut_off(platform, &mut page);
        runs.extend(
            page.into_iter()
                .filter(|run| filter.admits_state(run) && wanted(run)),
        );
        if runs.len() >= filter.limit {
            ControlFlow::Break(())
        } else {
            flow
        }
    };
    let states: Vec<_> = filter.states.iter().map(String::as_str).collect();
    let scanned = platform
        .client
        .scan_runs(scope, &states, filter.limit.max(PAGE), visit)
        .await;
    scanned.during("list the runs")?;
    runs.truncate(filter.limit);
    Ok(runs)
}

/// The newest run that is `wanted`, among those in any of `states` if there are some.
///
/// # Errors
/// If the list cannot be read.
pub async fn newest(
    platform: &Platform,
    scope: Scope,
    states: &[&str],
    wanted: impl Fn(&Run) -> bool,
) -> Result<Option<Run>> {
    let filter = Filter {
        states: &Vec::from_iter(states.iter().map(ToString::to_string)),
        since: None,
        limit: 1,
    };
    Ok(find(platform, scope, &filter, wanted).await?.pop())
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

/// Reads all runs back to the filter's `since`. Its states and its limit narrow only those that the summary lists.
///
/// # Errors
/// If the list cannot be read.
pub async fn summarize(platform: &Platform, scope: Scope, filter: &Filter<'_>) -> Result<Summary> {
    let known_states = state::UNFINISHED.iter().chain(&state::ENDED);
    let mut summary = Summary {
        runs: Vec::new(),
        counts: known_states.map(|&state| (state.to_owned(), 0)).collect(),
        last_succeeded_at: None,
    };
    let add = |mut page: Vec<Run>| {
        let flow = filter.cut_off(platform, &mut page);
        for run in page {
            *summary.counts.entry(run.state.clone()).or_default() += 1;
            if succeeded_as_marked(&run) {
                summary.last_succeeded_at = summary.last_succeeded_at.max(run.ended_at());
            }
            if summary.runs.len() < filter.limit && filter.admits_state(&run) {
                summary.runs.push(run);
            }
        }
        flow
    };
    let scanned = platform.client.scan_runs(scope, &[], usize::MAX, add).await;
    scanned.during("list the runs")?;
    Ok(summary)
}

/// The names of the jobs in `scope`, which a run does not give. A job that is gone has none.
///
/// # Errors
/// If the jobs cannot be read.
pub async fn job_names(platform: &Platform, scope: Scope) -> Result<HashMap<Uuid, String>> {
    let jobs = match scope {
        Scope::Job(id) => platform
            .client
            .definition(id)
            .await
            .optional()
            .map(Vec::from_iter),
        Scope::Project(id) => platform.jobs(id, Freshness::Cached, |_| true).await,
    };
    let jobs = jobs.during("read the names of the jobs")?;
    Ok(jobs.into_iter().map(|job| (job.id, job.name)).collect())
}
