//! What is kept of a run to judge a job by. A job may have 86,400 of them.

use std::{
    collections::HashSet,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash},
};

use engine::Start;
use jiff::Timestamp;
use scaleway::{jobs::Definition, runs::Run};
use uuid::Uuid;

use super::{after, before};
use crate::run::{
    marker::{Facts, Marker, Series, WorkId},
    retry::{self, may_be_retried, server_time},
    success,
    variables::OwnVariables,
};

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
    /// It has been waiting since then for an attempt to begin.
    Waiting(Timestamp),
    /// Its program has begun, and it has not ended.
    Running,
    Succeeded,
    /// It has failed, timed out or been preempted, as these words say.
    Failed(Box<str>),
    /// Somebody has stopped it.
    Cancelled,
}

/// The piece of work that a run is a try at. Only a success of the same piece clears a failure.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Piece {
    /// That of an idempotency key.
    Key(Words),
    /// One task of one batch, whatever its inputs.
    Task { batch: Words, key: Box<str> },
    /// The job's part in a pipeline, whatever it is mended to run.
    Step,
    /// Whatever has this command, these arguments and these [extras](Past::extras).
    Plain(Work, Option<Words>),
    /// The run has this marker, which cannot be read.
    Unknown(Words),
}

#[derive(Clone, Debug)]
pub struct Past {
    pub id: Uuid,
    pub created_at: Timestamp,
    pub began_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
    pub outcome: Outcome,
    may_be_retried: bool,
    /// What a retry has in common with it.
    words: u64,
    pub work: Work,
    /// What else it set itself: variables, or a deprecated command. A firing sets neither.
    pub extras: Option<Words>,
    /// Only a run that this program has started has one, and no firing.
    pub marker: Option<Words>,
    /// Shared by the replicas of one run, also if a quota made them start apart.
    pub sender: Option<Words>,
    /// Shared by the tries at one key, or at one task with the same inputs.
    pub work_id: Option<Words>,
    pub is_over_quota: bool,
    /// `None` for a [`Piece::Plain`].
    named: Option<Box<Piece>>,
}

impl Past {
    /// `None` if the API does not say when the run was made.
    pub fn of(run: &Run, job: &Definition) -> Option<Self> {
        let created_at = run.created_at?;
        let outcome = if success::succeeded_as_marked(run) {
            Outcome::Succeeded
        } else if run.is_cancelled() {
            Outcome::Cancelled
        } else if run.has_ended() {
            Outcome::Failed(success::in_brief(run).into())
        } else if !run.has_begun() {
            Outcome::Waiting(created_at)
        } else if run.is_queued() {
            Outcome::Waiting(run.updated_at.unwrap_or(created_at))
        } else {
            Outcome::Running
        };
        Some(Self {
            id: run.id,
            created_at,
            began_at: run.started_at,
            ended_at: run.ended_at(),
            may_be_retried: may_be_retried(run, job.retries()),
            words: retry::words_of(run),
            work: Work {
                command: run.startup_command.as_deref().map(Words::of),
                args: run.args.as_deref().map(Words::of),
            },
            extras: extras(run, job, outcome == Outcome::Succeeded),
            outcome,
            marker: Marker::on(run).map(Words::of),
            sender: Marker::sender_on(run).map(Words::of),
            work_id: WorkId::text_on(run).map(Words::of),
            is_over_quota: run.is_over_quota(),
            named: named_piece(run).map(Box::new),
        })
    }

    /// The run as it was at `time`. `None` if it had not been made.
    pub fn as_of(&self, time: Timestamp) -> Option<Self> {
        if self.created_at > time {
            return None;
        }
        let began_at = self.began_at.filter(|&at| at <= time);
        let outcome = match self.outcome {
            _ if self.ended_at.is_some_and(|at| at <= time) => return Some(self.clone()),
            Outcome::Waiting(since) if since <= time => Outcome::Waiting(since),
            _ if began_at.is_some() => Outcome::Running,
            _ => Outcome::Waiting(self.created_at),
        };
        Some(Self {
            began_at,
            ended_at: None,
            outcome,
            may_be_retried: false,
            is_over_quota: false,
            ..self.clone()
        })
    }

    /// When it was known to have ended for good.
    pub fn settled_at(&self) -> Option<Timestamp> {
        let doubt = self.may_be_retried.then(retry::retry_window);
        Some(after(self.ended_at?, doubt.unwrap_or_default()))
    }

    pub fn piece(&self) -> Piece {
        match &self.named {
            Some(piece) => (**piece).clone(),
            None => Piece::Plain(self.work, self.extras),
        }
    }

    /// The key of its task, if it is one.
    pub fn task(&self) -> Option<&str> {
        match self.named.as_deref()? {
            Piece::Task { key, .. } => Some(key),
            _ => None,
        }
    }

    /// Whether it has succeeded, and is known to have done what its command, arguments and extras say.
    pub fn is_clear_success(&self) -> bool {
        self.outcome == Outcome::Succeeded
            && !matches!(self.named.as_deref(), Some(Piece::Unknown(_)))
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.outcome, Outcome::Failed(_))
    }

    pub fn is_unfinished(&self) -> bool {
        matches!(self.outcome, Outcome::Waiting(_) | Outcome::Running)
    }

    /// Whether it shows a failure so fresh that a retry may yet follow.
    pub fn awaits_retry(&self, now: Timestamp) -> bool {
        self.may_be_retried && self.ended_at > Some(before(now, retry::retry_window()))
    }

    /// Whether it can be the retry of `failed`, where a retry is a run of its own.
    pub fn is_retry_of(&self, failed: &Self) -> bool {
        self.for_engine().is_retry_of(&failed.for_engine())
    }

    /// The last attempt of each replica among `runs`, which have markers and are oldest first.
    pub fn last_attempts<'a>(runs: &[&'a Self]) -> Vec<&'a Self> {
        let seen = Vec::from_iter(runs.iter().map(|run| run.for_engine()));
        let groups = engine::group_attempts(&seen);
        let lasts = HashSet::<_>::from_iter(groups.iter().filter_map(|it| Some(it.last()?.id)));
        runs.iter()
            .copied()
            .filter(|run| lasts.contains(&run.id))
            .collect()
    }

    /// As much as the engine's rule on retries needs.
    fn for_engine(&self) -> engine::Run {
        engine::Run {
            id: self.id,
            start: self
                .marker
                .map_or(Start::Unmarked, |marker| Start::Foreign(marker.0)),
            words: self.words,
            created_at: server_time(self.created_at),
            began_at: self.began_at.map(server_time),
            ended_at: self.ended_at.map(server_time),
            may_be_retried: self.may_be_retried,
            ..engine::Run::default()
        }
    }
}

fn named_piece(run: &Run) -> Option<Piece> {
    if Facts::on(run).is_err() {
        return Some(Piece::Unknown(Words::of(Marker::on(run))));
    }
    if WorkId::is_of_step(run) {
        return Some(Piece::Step);
    }
    match (Series::text_on(run), Series::task_on(run)) {
        (Some(batch), Some(key)) => Some(Piece::Task {
            batch: Words::of(batch),
            key: key.into(),
        }),
        _ => WorkId::key_on(run).map(|work_id| Piece::Key(Words::of(work_id))),
    }
}

/// A variable that may have been the run's own is taken for that in a success, which then clears less.
fn extras(run: &Run, job: &Definition, has_succeeded: bool) -> Option<Words> {
    let OwnVariables {
        mut known,
        doubtful,
        ..
    } = OwnVariables::of(run, job);
    if has_succeeded {
        known.extend(doubtful);
    }
    let is_command_used = run.startup_command.as_ref().is_none_or(Vec::is_empty);
    let command = Some(&run.command).filter(|command| is_command_used && **command != job.command);
    (!known.is_empty() || command.is_some()).then(|| Words::of((known, command)))
}
