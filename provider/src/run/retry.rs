//! Scaleway's own retries, and a run as the engine sees it. No I/O.

use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash},
    time::Duration,
};

use engine::{Ending, ServerTime, Start, State};
use jiff::Timestamp;
use scaleway::{
    jobs::Definition,
    runs::{Run, state},
};

use super::{marker::Marker, success::succeeded};

/// Whether a job that allows `retries` may try this run again. It is not known whether `attempts`
/// counts from 0 or from 1, so the last try is doubted too.
pub fn may_be_retried(run: &Run, retries: i64) -> bool {
    run.state == state::FAILED
        && retries > 0
        && run.attempts.is_none_or(|attempts| attempts <= retries)
}

/// How long after a failure its retry may still show in a list.
pub fn retry_window() -> Duration {
    let timing = engine::Timing::default();
    timing.retry_delay + timing.list_lag
}

/// How long a run can take with all its retries.
pub fn longest_run(job: &Definition) -> Duration {
    /// Allowed for each try to be scheduled and to pull its image.
    const QUEUEING: Duration = Duration::from_mins(15);

    let tries = u32::try_from(job.retries()).unwrap_or(0).saturating_add(1);
    job.timeout()
        .0
        .saturating_add(QUEUEING)
        .saturating_mul(tries)
}

/// The last attempt of each replica among `runs`, oldest first.
pub fn last_attempts(runs: Vec<Run>, retries: i64) -> Vec<Run> {
    let groups = first_and_last_attempts(runs, retries);
    groups.into_iter().map(|(_, last)| last).collect()
}

/// The same, and each failure of which it is in doubt whether the run that follows is its retry.
pub fn open_attempts(mut runs: Vec<Run>, retries: i64) -> Vec<Run> {
    let lasts = last_attempts(runs.clone(), retries);
    runs.retain(|run| for_engine(run, start_of(run), retries, &[0]).is_retry_in_doubt());
    runs.extend(lasts);
    runs.sort_by_key(|run| (run.created_at, run.id));
    runs.dedup_by_key(|run| run.id);
    runs
}

/// The first and the last attempt of each replica among `runs`, oldest first.
pub fn first_and_last_attempts(mut runs: Vec<Run>, retries: i64) -> Vec<(Run, Run)> {
    runs.sort_by_key(|run| (run.created_at, run.id));
    runs.dedup_by_key(|run| run.id);
    let seen: Vec<_> = runs
        .iter()
        .map(|run| for_engine(run, start_of(run), retries, &[0]))
        .collect();
    let groups = engine::group_attempts(&seen);
    groups
        .iter()
        .map(|group| (runs[group.first].clone(), runs[group.last].clone()))
        .collect()
}

/// The failure among `runs` that `run` may be the retry of, then the one that this may be the retry of, and so on.
pub fn attempts_before(run: &Run, runs: &[Run], retries: i64) -> Vec<Run> {
    let seen = |run: &Run| for_engine(run, start_of(run), retries, &[0]);
    let before = |retry: &&Run| {
        let earlier = runs
            .iter()
            .filter(|each| each.created_at < retry.created_at);
        let retried = earlier.filter(|each| seen(retry).is_retry_of(&seen(each)));
        retried.max_by_key(|each| (each.created_at, each.id))
    };
    std::iter::successors(Some(run), before)
        .skip(1)
        .cloned()
        .collect()
}

/// The start that made the run, for a process that has not sent it.
pub fn start_of(run: &Run) -> Start {
    Marker::on(run).map_or(Start::Unmarked, |marker| Start::Foreign(hash(marker)))
}

/// What the engine is told of a run that `start` made.
pub fn for_engine(
    run: &Run,
    start: Start,
    retries: i64,
    success_exit_codes: &[i64],
) -> engine::Run {
    let state = match run.state.as_str() {
        state::RUNNING => State::Running,
        state::INTERRUPTING => State::Stopping,
        _ if !run.has_ended() => State::Queued,
        _ if succeeded(run, success_exit_codes) => State::Ended(Ending::Succeeded),
        _ if run.is_over_quota() => State::Ended(Ending::OverQuota),
        _ if run.is_cancelled() => State::Ended(Ending::Cancelled),
        _ => State::Ended(Ending::Failed),
    };
    let time = |at: Option<Timestamp>| at.map(server_time).unwrap_or_default();
    engine::Run {
        id: run.id,
        start,
        // A marker stands for the words of its start.
        words: match start {
            Start::Unmarked => words_of(run),
            _ => 0,
        },
        state,
        awaits_admission: run.awaits_admission(),
        created_at: time(run.created_at),
        updated_at: time(run.updated_at),
        began_at: run
            .has_begun()
            .then(|| time(run.started_at.or(run.created_at))),
        ended_at: run.has_ended().then(|| time(run.ended_at())),
        may_be_retried: may_be_retried(run, retries),
        is_exclusive: Marker::says_exclusive(run),
    }
}

/// A hash of all that the run runs, which its retry has too.
pub fn words_of(run: &Run) -> u64 {
    hash((
        &run.command,
        &run.startup_command,
        &run.args,
        &run.environment_variables,
    ))
}

pub fn server_time(at: Timestamp) -> ServerTime {
    ServerTime(at.as_microsecond())
}

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}
