//! Scaleway's own retries. A retry may keep its run, or be a new run: which is not known.

use std::time::Duration;

use crate::{Run, ServerTime, Start};

/// How soon after a failure an unmarked run must be made to count as its retry. The next firing looks the same.
const RETRY_WITHIN: Duration = Duration::from_secs(15);
/// By how much a retry may seem to precede the end of the failure.
const SLACK: Duration = Duration::from_secs(2);

/// The runs that are attempts of one replica, as the indexes of the first and the last. The last says how it ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Attempts {
    /// It decides the rank.
    pub first: usize,
    /// The same, unless a retry is a new run.
    pub last: usize,
    /// When the program first began, if it has.
    pub began_at: Option<ServerTime>,
}

impl Run {
    /// Whether it may be retried in place although a run follows it. Without a marker, that may only look like a retry.
    pub fn is_retry_in_doubt(&self) -> bool {
        self.may_be_retried && self.start == Start::Unmarked
    }

    /// Whether this can be the retry of `failed`, as a run of its own.
    pub fn is_retry_of(&self, failed: &Self) -> bool {
        let Some(ended_at) = failed.ended_at.filter(|_| failed.may_be_retried) else {
            return false;
        };
        self.id != failed.id
            && self.start == failed.start
            && self.words == failed.words
            && self.created_at >= failed.began_at.unwrap_or(ended_at)
            && ended_at.since(self.created_at) <= SLACK
            && (self.start != Start::Unmarked || self.created_at.since(ended_at) <= RETRY_WITHIN)
    }
}

/// Groups `runs`, which are in the order of their ranks, into the attempts of each replica.
pub fn group_attempts<'a>(runs: impl IntoIterator<Item = &'a Run>) -> Vec<Attempts> {
    let mut groups: Vec<Attempts> = Vec::new();
    // The failures that no retry has followed yet, each with its group.
    let mut failures: Vec<(&Run, usize)> = Vec::new();
    for (index, run) in runs.into_iter().enumerate() {
        let retried = failures
            .iter()
            .rposition(|(failed, _)| run.is_retry_of(failed));
        let group = match retried {
            Some(position) => failures.remove(position).1,
            None => {
                groups.push(Attempts {
                    first: index,
                    last: index,
                    began_at: None,
                });
                groups.len() - 1
            }
        };
        let attempts = &mut groups[group];
        attempts.last = index;
        attempts.began_at = attempts.began_at.or(run.began_at);
        if run.may_be_retried {
            failures.push((run, group));
        }
    }
    groups
}
