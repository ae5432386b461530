//! What can go wrong with a batch. The words for it are in `messages`.

use scaleway::{GoDuration, Halt};

use crate::run::{self, error::RunStatus};

/// Why a batch is not done.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// No task was started.
    #[error(transparent)]
    Run(#[from] run::Error),
    #[error("The task {key:?} sets a secret variable")]
    VariableIsSecret {
        key: String,
        job: String,
        name: String,
    },
    #[error("The batch {} is not done", .0.name)]
    Undone(Box<Undone>),
}

/// What came of a batch that is not done, or in which this apply has doubled a task.
#[derive(Debug, Default)]
pub struct Undone {
    pub name: String,
    pub counts: Counts,
    /// In the order of the tasks.
    pub failures: Vec<FailedTask>,
    pub doubles: Vec<Double>,
    /// Those of tasks that are not done.
    pub going: Vec<GoingRun>,
    /// Its own runs of tasks that are done, which it could not stop.
    pub spares: Vec<RunStatus>,
    pub cut: Option<Cut>,
    /// Set if it kept tasks from starting.
    pub max_failures: Option<usize>,
    /// Whether a task that somebody cancelled kept others from starting.
    pub was_cancelled: bool,
    /// The name of its job, if that was changed under it.
    pub changed_job: Option<String>,
    /// Whether lists showed no marker, which ends the batch.
    pub are_markers_hidden: bool,
    /// Whether a quota has turned away the last start of any task.
    pub is_over_quota: bool,
}

/// The tasks by their outcomes.
#[derive(Debug, Default, PartialEq)]
pub struct Counts {
    /// In this apply or an earlier one.
    pub done: usize,
    pub failed: usize,
    /// Because the batch was cut short.
    pub stopped: usize,
    /// With those whose start may have made a run.
    pub left_going: usize,
    pub not_started: usize,
}

#[derive(Debug)]
pub struct FailedTask {
    pub key: String,
    pub reason: Reason,
}

#[derive(Debug)]
pub enum Reason {
    /// Its start or its run failed.
    Run(run::Error),
    /// It had not ended after the default limit. `run` is the last that was known of it.
    Overdue {
        limit: GoDuration,
        run: Option<RunStatus>,
    },
}

#[derive(Debug)]
pub struct GoingRun {
    pub key: String,
    pub run: RunStatus,
    /// If so, the task has been waiting for it to end.
    pub has_other_inputs: bool,
}

/// A task of which two runs began.
#[derive(Debug)]
pub struct Double {
    pub key: String,
    pub runs: [RunStatus; 2],
}

/// Why a batch ended before its tasks did.
#[derive(Debug)]
pub enum Cut {
    Halted(Halt),
    /// The job's runs could not be read for too long.
    LostSight(scaleway::Error),
}

/// Something that the user should know, and that changes no outcome.
#[derive(Debug)]
pub enum Warning {
    /// Others have doubled these tasks.
    Doubled(Vec<Double>),
    /// A list never showed a run, or the batch was cut short before it would have shown another apply's.
    Unchecked,
    /// A create has found every task done, as when it replaces a finished batch.
    CreatedInVain,
    /// Two resources are the batch of this name.
    SharedName(String),
    /// A destroy leaves these runs of the batch's name, which the resource does not know for its own.
    LeftGoing(Vec<RunStatus>),
    /// Of its runs, or of reading a failed task's log.
    Run(run::Warning),
}

impl Error {
    /// Whether any task may still be going.
    pub fn leaves_tasks_going(&self) -> bool {
        matches!(self, Self::Undone(undone) if undone.counts.left_going > 0)
    }
}
