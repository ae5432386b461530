//! Scaleway's own retries, and a run as the engine sees it. No I/O.

use std::{
    collections::HashMap,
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

/// A job's retries, and what its runs have shown of how attempts are counted.
#[derive(Clone, Copy)]
pub struct Retries {
    allowed: i64,
    counts_from_zero: bool,
}

impl Retries {
    pub fn new(allowed: i64) -> Self {
        Self {
            allowed,
            counts_from_zero: false,
        }
    }

    pub fn learn_from(mut self, runs: &[Run]) -> Self {
        self.counts_from_zero |= runs
            .iter()
            .any(|run| run.has_begun() && run.attempts == Some(0));
        self
    }

    fn are_spent_by(self, run: &Run) -> bool {
        self.counts_from_zero && run.attempts >= Some(self.allowed)
    }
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

/// The attempts of each replica or firing among `runs`. Both are oldest first.
pub fn group_attempts(mut runs: Vec<Run>, retries: Retries) -> Vec<Vec<Run>> {
    runs.sort_by_key(|run| (run.created_at, run.id));
    runs.dedup_by_key(|run| run.id);
    let seen = Vec::from_iter(runs.iter().map(|run| of_others(run, retries)));
    let mut by_id = HashMap::<_, _>::from_iter(runs.into_iter().map(|run| (run.id, run)));
    let originals = |group: Vec<&engine::Run>| {
        let runs = group.iter().filter_map(|run| by_id.remove(&run.id));
        runs.collect()
    };
    let groups = engine::group_attempts(&seen);
    groups.into_iter().map(originals).collect()
}

/// The last attempt of each replica among `runs`, oldest first.
pub fn last_attempts(runs: Vec<Run>, retries: i64) -> Vec<Run> {
    let retries = Retries::new(retries).learn_from(&runs);
    let groups = group_attempts(runs, retries).into_iter();
    groups.filter_map(|mut group| group.pop()).collect()
}

/// Whether `run` can be the retry of `failed`, whatever other runs there are.
pub fn can_be_retry_of(run: &Run, failed: &Run, retries: Retries) -> bool {
    of_others(run, retries).is_retry_of(&of_others(failed, retries))
}

fn of_others(run: &Run, retries: Retries) -> engine::Run {
    for_engine(run, start_of(run), retries, &[0])
}

/// The start that made the run, for a process that has not sent it.
pub fn start_of(run: &Run) -> Start {
    Marker::on(run).map_or(Start::Unmarked, |marker| Start::Foreign(hash(marker)))
}

/// What the engine is told of a run that `start` made.
pub fn for_engine(
    run: &Run,
    start: Start,
    retries: Retries,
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
        retries: u8::try_from(retries.allowed).unwrap_or(u8::MAX),
        has_spent_retries: retries.are_spent_by(run),
        may_be_retried: may_be_retried(run, retries.allowed),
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

#[cfg(test)]
mod tests {
    #[test]
    fn the_engine_allows_for_as_much_lag_as_the_client() {
        assert_eq!(engine::Timing::default().list_lag, scaleway::LIST_LAG);
    }
}
