//! What can go wrong with a batch. The words for it are in `messages`.

use scaleway::{GoDuration, Halt};

use crate::run::{self, error::RunStatus};

/// Why a batch is not done.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// No task was started.
    #[error(transparent)]
    Run(#[from] run::Error),
    #[error("The batch {} is not done", .0.name)]
    Undone(Box<Undone>),
}

/// What came of a batch that is not done, or in which this apply has doubled a task.
#[derive(Debug)]
pub struct Undone {
    pub name: String,
    pub counts: Counts,
    /// In the order of the tasks.
    pub failures: Vec<FailedTask>,
    pub doubles: Vec<Double>,
    pub cut: Option<Cut>,
    /// Set if it kept tasks from starting.
    pub max_failures: Option<usize>,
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
    /// Lists show no marker, so only the state knows which tasks are done.
    MarkersHidden,
    /// A list never showed a run, and so may have hidden a rival's.
    NeverListed,
    /// Of reading a failed task's log.
    Run(run::Warning),
}

impl Error {
    /// Whether any task may still be going.
    pub fn leaves_tasks_going(&self) -> bool {
        matches!(self, Self::Undone(undone) if undone.counts.left_going > 0)
    }
}
