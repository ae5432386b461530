//! Running a job once and telling the truth about it.
//!
//! The protocol is the crate `engine`, and `driver` carries it out over the job's `feed`. The resource, the action and
//! the command line say what they want through [`execute`], a batch through the driver itself, and whoever only waits
//! or stops through `watch`.

mod attempt;
pub mod claims;
mod conclusion;
pub mod custody;
pub mod driver;
mod earlier;
pub mod error;
mod execute;
pub mod feed;
mod followers;
pub mod generations;
pub mod history;
mod inside;
mod key;
pub mod listing;
pub mod logs;
pub mod marker;
mod messages;
mod narrator;
mod output;
mod own_runs;
pub mod progress;
pub mod refusal;
pub mod repeat;
pub mod retry;
mod single;
mod start;
mod state_v0;
mod stop;
pub mod success;
pub mod terraform;
#[cfg(test)]
mod tests;
pub mod variables;
pub mod verdict;
mod watch;
mod withheld;

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use scaleway::jobs::Definition;
use uuid::Uuid;

pub use self::{
    attempt::Leftovers,
    error::{Error, Result, Warning},
    execute::{execute, secret_names},
    inside::Inside,
    output::log_of_failure,
    own_runs::OwnRuns,
    refusal::Refusal,
    single::{DUPLICATE_WINDOW, QUOTA_PATIENCE},
    stop::{ENDING, check_for_unfinished, stop_all},
    watch::{await_end, await_success, cut_short, stop_and_wait, unfinished, unfinished_attempt},
};

/// What makes one run differ from another.
#[derive(Clone, Debug, Default)]
pub struct Inputs {
    /// The job, in the platform's region.
    pub job: Uuid,
    /// Replaces the job's command, unless it is empty.
    pub command: Vec<String>,
    /// Replaces the job's arguments, unless it is empty.
    pub args: Vec<String>,
    /// Replaces the job's deprecated single string, unless it is empty.
    pub deprecated_command: String,
    /// What was given as an empty list, and so must not be the job's.
    pub emptied: Vec<marker::Override>,
    /// Plain variables, laid over the job's.
    pub env: BTreeMap<String, String>,
    /// How many runs the one start makes.
    pub replicas: i64,
    /// Values that only tell one piece of work from another. The job never sees them.
    pub triggers: BTreeMap<String, String>,
    /// Names the work: it is not started again once it has succeeded. Other work under it is an error.
    pub idempotency_key: Option<String>,
}

impl Inputs {
    /// Sets the command and the arguments. `None` leaves the job's, and an empty list asks for none.
    pub fn set_words(&mut self, command: Option<Vec<String>>, args: Option<Vec<String>>) {
        let parts = [
            (marker::Override::Command, &command),
            (marker::Override::Args, &args),
        ];
        for (part, words) in parts {
            if words.as_ref().is_some_and(Vec::is_empty) {
                self.emptied.push(part);
            }
        }
        self.command = command.unwrap_or_default();
        self.args = args.unwrap_or_default();
    }

    /// The command that a run of `job` gets.
    fn command_on<'a>(&'a self, job: &'a Definition) -> &'a [String] {
        if self.command.is_empty() {
            &job.startup_command
        } else {
            &self.command
        }
    }

    /// The arguments that a run of `job` gets.
    fn args_on<'a>(&'a self, job: &'a Definition) -> &'a [String] {
        if self.args.is_empty() {
            &job.args
        } else {
            &self.args
        }
    }

    /// [`replicas`](Self::replicas), to compare with a number of runs.
    fn run_count(&self) -> usize {
        usize::try_from(self.replicas).unwrap_or_default()
    }
}

/// How far a run must get before the wait for it is over.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WaitUntil {
    /// Every replica has ended.
    Ended,
    /// Every replica has started, or one has failed.
    Running,
}

/// Which earlier runs without an idempotency key an execution takes for its own.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Resume {
    /// None: each execution is a new piece of work.
    Never,
    /// An unfinished run with the same inputs, as a killed apply leaves it.
    Unfinished,
    /// That, and the run of the last attempt even if it has ended. The caller keeps its [`Leftovers`]
    /// from one execution to the next.
    LastAttempt,
}

/// One pass through a pipeline's steps, which Scaleway's retries of its run go on with.
#[derive(Clone, Copy, Debug)]
pub struct Firing {
    pub id: Uuid,
    /// No run of its steps is older, by the server's clock.
    pub at: Option<Timestamp>,
}

/// How a run is started, waited for and judged. None of this makes it another piece of work.
#[derive(Clone, Debug)]
pub struct Options {
    /// `None` returns as soon as the quota has admitted the run.
    pub wait: Option<WaitUntil>,
    /// Which earlier runs make a start needless.
    pub resume: Resume,
    /// The earlier runs of the same resource, which are no clash under its key.
    pub own_runs: OwnRuns,
    /// For an update, the state that it starts from.
    pub follows: Option<generations::Recorded>,
    /// Whether arguments that a script never sees are refused, as where no plan has warned of them.
    pub refuses_unseen_arguments: bool,
    /// For a repeat or a deploy: in place of the marker that the inputs give. The job must have the image that it names.
    pub marker: Option<marker::Marker>,
    /// For a step of a pipeline, which is done once in each firing.
    pub firing: Option<Firing>,
    /// Whether the run begins only while the job has no other going.
    pub exclusive: bool,
    /// Whether Ctrl-C or the timeout stops the run.
    pub stop_on_cancel: bool,
    /// The exit codes that count as success.
    pub success_exit_codes: Vec<i64>,
    /// How many of a failed run's last lines end the error.
    pub log_lines: usize,
    /// Whether the log is passed on as [`Event::Output`] while the run goes.
    pub stream_logs: bool,
    /// The limit of each wait, and of the search for a key. By default, what the job's timeout and retries can take.
    pub timeout: Option<Duration>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            wait: Some(WaitUntil::Ended),
            resume: Resume::Never,
            own_runs: OwnRuns::default(),
            follows: None,
            refuses_unseen_arguments: false,
            marker: None,
            firing: None,
            exclusive: false,
            stop_on_cancel: true,
            success_exit_codes: vec![0],
            log_lines: 0,
            stream_logs: false,
            timeout: None,
        }
    }
}

/// Something to show while the work goes on.
pub enum Event {
    /// What the execution or its run is doing now.
    Status(String),
    /// A line of a run's log, with known secrets masked.
    Output(String),
    /// The end of some lines. No more are read until this is dropped, which lets a slow listener keep a long log out
    /// of memory without blocking.
    Pause(tokio::sync::oneshot::Sender<()>),
    /// Something that does not change the outcome.
    Warning(Warning),
}

/// Receives each [`Event`] as it happens.
pub type Listener<'a> = &'a (dyn Fn(Event) + Sync);

/// Receives each warning, whether or not the work then succeeds.
pub type Warn<'a> = &'a mut (dyn FnMut(Warning) + Send);
