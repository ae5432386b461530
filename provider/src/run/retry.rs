//! Scaleway's own retries. A run may show `failed` between two tries, and a retry may be a new run.

use std::time::Duration;

use scaleway::runs::{Run, state};

use super::marker::Marker;

/// How long a run with retries left may show `failed` before its retry shows.
pub const DELAY: Duration = Duration::from_secs(5);

/// Whether a job that allows `retries` may try this run again. It is not known whether `attempts`
/// counts from 0 or from 1, so the last try is doubted too.
pub fn may_be_retried(run: &Run, retries: i64) -> bool {
    run.state == state::FAILED
        && retries > 0
        && run.attempts.is_none_or(|attempts| attempts <= retries)
}

/// Whether `run` can be the retry of `failed`, where a retry is a run of its own.
pub fn is_retry_of(run: &Run, failed: &Run, retries: i64) -> bool {
    may_be_retried(failed, retries)
        && Marker::on(failed).is_some()
        && Marker::on(failed) == Marker::on(run)
        && run.created_at > failed.started_at.or(failed.updated_at)
}
