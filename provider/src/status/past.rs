//! What is kept of a run to judge a job by. A job may have 86,400 of them.

use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash},
    time::Duration,
};

use jiff::Timestamp;
use scaleway::runs::{Run, state};
use uuid::Uuid;

use super::{after, before};
use crate::{
    batch,
    run::{
        marker::{Marker, Series},
        retry::{self, may_be_retried},
        verdict,
    },
};

/// How soon after a failure its retry is made, where a retry is a run of its own.
const RETRY_WITHIN: Duration = Duration::from_secs(60);

/// A hash of a command, of arguments or of a marker, which is all it takes to compare them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Words(u64);

impl Words {
    pub fn of(words: impl Hash) -> Self {
        Self(BuildHasherDefault::<DefaultHasher>::new().hash_one(words))
    }
}

/// What a run ran. A part is `None` if the API does not say.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Work {
    pub command: Option<Words>,
    pub args: Option<Words>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    /// Its program has not begun.
    Waiting,
    /// Its program has begun, and it has not ended.
    Running,
    Succeeded,
    /// It has failed, timed out or been preempted, as these words say.
    Failed(Box<str>),
    /// Somebody has stopped it.
    Cancelled,
}

/// One task of one batch, whatever its inputs.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Task {
    batch: Words,
    pub key: String,
}

#[derive(Debug)]
pub struct Past {
    pub id: Uuid,
    pub created_at: Timestamp,
    pub ended_at: Option<Timestamp>,
    pub outcome: Outcome,
    may_be_retried: bool,
    pub work: Work,
    /// Only a run that this program has started has one, and no firing.
    pub marker: Option<Words>,
    pub task: Option<Box<Task>>,
}

impl Past {
    /// `None` if the API does not say when the run was made.
    pub fn of(run: &Run, retries: i64) -> Option<Self> {
        let outcome = if run.state == state::SUCCEEDED {
            Outcome::Succeeded
        } else if run.is_cancelled() {
            Outcome::Cancelled
        } else if run.has_ended() {
            Outcome::Failed(verdict::in_brief(run).into())
        } else if run.has_begun() {
            Outcome::Running
        } else {
            Outcome::Waiting
        };
        let key = run.environment_variables.get(batch::KEY_VARIABLE);
        let task = Series::text_on(run).zip(key).map(|(batch, key)| Task {
            batch: Words::of(batch),
            key: key.clone(),
        });
        Some(Self {
            id: run.id,
            created_at: run.created_at?,
            ended_at: run.ended_at(),
            outcome,
            may_be_retried: may_be_retried(run, retries),
            work: Work {
                command: run.startup_command.as_deref().map(Words::of),
                args: run.args.as_deref().map(Words::of),
            },
            marker: Marker::on(run).map(Words::of),
            task: task.map(Box::new),
        })
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.outcome, Outcome::Failed(_))
    }

    pub fn is_unfinished(&self) -> bool {
        matches!(self.outcome, Outcome::Waiting | Outcome::Running)
    }

    /// Whether it shows a failure so fresh that a retry may yet follow.
    pub fn awaits_retry(&self, now: Timestamp) -> bool {
        self.may_be_retried && self.ended_at > Some(before(now, 2 * retry::DELAY))
    }

    /// Whether it can be the retry of `failed`, where a retry is a run of its own.
    pub fn is_retry_of(&self, failed: &Self) -> bool {
        let follows = |end| (end..after(end, RETRY_WITHIN)).contains(&self.created_at);
        failed.may_be_retried
            && failed.ended_at.is_some_and(follows)
            && self.work == failed.work
            && self.marker == failed.marker
    }
}
