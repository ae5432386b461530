//! Scaleway's own retries. A retry may keep its run, or be a new run: which is not known.

use std::time::Duration;

use crate::{Run, Start};

/// How soon after a failure an unmarked run must be made to count as its retry. The next firing looks the same.
const RETRY_WITHIN: Duration = Duration::from_secs(15);
/// By how much a retry may seem to precede the end of the failure.
const SLACK: Duration = Duration::from_secs(2);

impl Run {
    /// Whether it may be retried in place although a run follows it. Without a marker, that may only look like a retry.
    pub(crate) fn is_retry_in_doubt(&self) -> bool {
        self.may_be_retried && self.start == Start::Unmarked
    }

    /// Whether this can be the retry of `failed`, as a run of its own.
    pub fn is_retry_of(&self, failed: &Self) -> bool {
        let Some(ended_at) = failed.ended_at.filter(|_| failed.may_be_retried) else {
            return false;
        };
        let is_due =
            || !failed.has_spent_retries && self.created_at.since(ended_at) <= RETRY_WITHIN;
        self.id != failed.id
            && self.start == failed.start
            && self.words == failed.words
            && self.created_at >= failed.began_at.unwrap_or(ended_at)
            && ended_at.since(self.created_at) <= SLACK
            && (self.start != Start::Unmarked || is_due())
    }
}

/// Groups `runs`, which are in the order of their ranks, into the attempts of each replica. The first attempt decides
/// the rank of a group, and the last how it has ended.
pub fn group_attempts<T: AsRef<Run>>(runs: &[T]) -> Vec<Vec<&T>> {
    let mut groups: Vec<Vec<&T>> = Vec::new();
    // The failures that a retry may yet follow, each with its group.
    let mut failures: Vec<(&Run, usize)> = Vec::new();
    for each in runs {
        let run = each.as_ref();
        let retried = (0..failures.len())
            .filter(|&position| run.is_retry_of(failures[position].0))
            .max_by_key(|&position| failures[position].0.ended_at);
        let group = match retried {
            Some(position) => failures.remove(position).1,
            None => {
                groups.push(Vec::new());
                groups.len() - 1
            }
        };
        // Without a marker the next firing looks like a retry, so a group takes no more than its job allows.
        let is_full = run.start == Start::Unmarked && groups[group].len() >= run.retries.into();
        if run.may_be_retried && !is_full {
            failures.push((run, group));
        }
        groups[group].push(each);
    }
    groups
}
