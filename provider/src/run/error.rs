//! What can go wrong with a run. The words for it are in `messages`.

use std::fmt;

use scaleway::{GoDuration, Halt, Id, runs::Run};

use super::{Refusal, marker::Override, withheld::Withheld};
use crate::platform::{self, Platform};

/// The result of work on runs.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a run was not started, did not succeed, or could not be stopped or read.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Platform(#[from] platform::Error),
    /// The job that was to be run cannot be read.
    #[error(transparent)]
    UnreadableJob(platform::Error),
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// The run sets a variable that the job gets as a secret. Which would win is not known.
    #[error("Variable or path given twice")]
    VariableIsSecret { job: String, name: String },
    /// The start failed in a way that does not rule out a run.
    #[error("Cannot start the job {job}")]
    StartUnconfirmed {
        job: String,
        next_try: NextTry,
        source: Box<scaleway::Error>,
    },
    /// The start's answer was lost, and runs with no marker have appeared since.
    #[error("Cannot tell whether the run started")]
    StartAmbiguous { candidates: Vec<Id> },
    /// The start was sent again, and a run with no marker may come from its first try.
    #[error("Cannot tell whether the run started")]
    ResendAmbiguous { candidate: Id },
    /// A list hid the `first` run until a second had been started.
    #[error("The job {job} was started twice")]
    StartedTwice {
        job: String,
        first: Id,
        next_try: NextTry,
        /// Why the second may still be going. Without this, it was stopped after it had begun.
        source: Option<Box<WaitError>>,
    },
    /// Another's run under the idempotency key has other overrides.
    #[error("The idempotency key names other work")]
    KeyClash {
        run: RunStatus,
        differing: Vec<Override>,
    },
    /// The programs of two starts under one key both began.
    #[error("The job {job} ran twice under one key")]
    RanTwice { job: String, runs: Vec<RunStatus> },
    /// An exclusive start gave way to `other`, and was stopped only after it had begun.
    #[error("The run of {job} gave way too late")]
    StoppedTooLate { job: String, other: Id },
    /// Other runs came first every time.
    #[error("The run of {job} never got its turn")]
    NoTurn { job: String, rounds: usize },
    #[error("Not every replica started")]
    TooFewReplicas { wanted: i64, started: Vec<Id> },
    /// The quota had turned the other replicas away, and their next start failed.
    #[error("Not every replica started")]
    PartlyStarted {
        wanted: i64,
        started: Vec<RunStatus>,
        next_try: NextTry,
        source: Box<Error>,
    },
    #[error(transparent)]
    Failed(Box<Failure>),
    #[error(transparent)]
    Abandoned(Box<Abandoned>),
    /// A wait for runs other than the execution's own ended before they did.
    #[error("Cannot {purpose}")]
    Wait {
        purpose: Purpose,
        source: Box<WaitError>,
    },
    #[error(transparent)]
    Withheld(#[from] Withheld),
    #[error("Cannot create a token to read logs")]
    LogToken { source: Box<scaleway::Error> },
    /// The log host ignores the order that it is asked for, and the log is longer than one page.
    #[error("Cannot read the logs")]
    LogNewestFirst { page: usize },
}

/// Something that the user should know, and that changes no outcome.
#[derive(Debug)]
pub enum Warning {
    /// A run with the idempotency key has already succeeded. Only the resource's own may have `differing` overrides.
    AlreadyDone {
        job: String,
        run: Id,
        differing: Vec<Override>,
    },
    /// A run that was already going was taken, and no other started.
    PickedUp {
        job: String,
        run: RunStatus,
        is_keyed: bool,
        differing: Vec<Override>,
    },
    /// The run that was picked up has left its place free, so the work is decided again.
    WinnerCancelled { run: Id },
    /// The resource lets go of a run that it only took under its key.
    AnothersRunLeft { run: Id },
    /// An older state records a run whose overrides are not the resource's.
    RecordsOtherWork { run: Id, differing: Vec<Override> },
    /// A start that got no answer was not sent again, because the job had been changed.
    NotResent { job: String },
    /// Something else went wrong, beside the outcome that is reported.
    AlsoFailed(Error),
    /// The plan destroys a job, which stops these runs.
    WillBeStopped {
        subject: String,
        runs: Vec<RunStatus>,
    },
    /// A destroy, or an update with other inputs, has stopped these runs. Some may still be ending.
    Stopped { job: String, runs: Vec<RunStatus> },
    /// The work of a repeat or of a deploy has been done already.
    DoneSince { run: Id },
    /// The run of an update that failed was taken, and no other started.
    AttemptTaken { job: String, run: RunStatus },
    /// The list that would show a doubled start could not be read.
    StartUnchecked { cause: scaleway::Error },
    /// A list hid the `first` run, and the second was stopped in time.
    SecondRunStopped { first: Id },
    /// A list hid a run with the same inputs.
    DuplicateListedLate { job: String, run: Id },
    /// A run was already going, and lists show no marker that could tell whose it is.
    DuplicateUnmarked { job: String, run: Id },
    /// Another run has been going beside an exclusive one.
    NotAlone { job: String, run: Id },
    /// The run has arguments that its script never sees, as this advice says.
    UnseenArguments(String),
    /// Cockpit has no line of the run.
    NoLog { job: String },
    /// Streaming the log failed.
    LogUnreadable(Error),
    /// A temporary token may be left. With no `cause`, no list showed it.
    TokenLeft {
        name: String,
        cause: Option<scaleway::Error>,
    },
    /// The job of a run at destroy no longer exists.
    JobGone { job: Id },
}

impl Warning {
    /// Why a start that got no answer was not sent again. It may have made a run all the same.
    pub fn after_lost_start(refusal: Error) -> Self {
        match refusal {
            Error::Refused(Refusal::JobChanged { job }) => Self::NotResent { job },
            other => Self::AlsoFailed(other),
        }
    }
}

/// What the next execution with the same inputs makes of a run that this one leaves.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NextTry {
    /// It takes the run if that is going or has succeeded.
    Recognises,
    /// It takes the run only while that is unfinished.
    PicksUpUnfinished,
    /// It starts another.
    RunsAgain,
}

/// A run as a message names it.
#[derive(Clone, Debug, PartialEq)]
pub struct RunStatus {
    pub id: Id,
    /// Its state when it was last seen, fit to show.
    pub state: String,
}

impl RunStatus {
    /// The status of a run in the platform's region.
    pub fn of(platform: &Platform, run: &Run) -> Self {
        Self {
            id: platform.id(run.id),
            state: platform.client.clean(&run.state),
        }
    }
}

/// Lines that a job printed. They may hold secrets, so `Debug` only counts them.
#[derive(Clone, Default, PartialEq)]
pub struct Output(pub Vec<String>);

impl fmt::Debug for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<{} lines>", self.0.len())
    }
}

/// Why runs other than the execution's own were waited for. It completes "Cannot ...".
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    /// They were being stopped.
    Stop,
    /// An exclusive run comes after them.
    Exclusive,
    /// Somebody wants their log or their outcome.
    Watch,
}

impl fmt::Display for Purpose {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Stop => "stop the unfinished runs",
            Self::Exclusive => "wait for the job's other runs",
            Self::Watch => "wait for the run",
        })
    }
}

/// A wait that ended before its runs did.
#[derive(Debug, thiserror::Error)]
#[error("Gave up waiting for {} run(s)", awaited.len())]
pub struct WaitError {
    /// The runs that had not ended.
    pub awaited: Vec<RunStatus>,
    /// Set if Ctrl-C or the deadline ended the wait.
    pub halt: Option<Halt>,
    /// The request or the pause that failed last.
    pub source: scaleway::Error,
    /// Why the poll before that failed, if it did.
    pub failed_poll: Option<scaleway::Error>,
    /// Why the last stop was refused, if it was.
    pub refused_stop: Option<scaleway::Error>,
}

impl WaitError {
    /// The error of a wait that had this purpose.
    pub fn during(self: Box<Self>, purpose: Purpose) -> Error {
        Error::Wait {
            purpose,
            source: self,
        }
    }
}

/// A start of which at least one run did not succeed.
#[derive(Debug, thiserror::Error)]
#[error("Run of {job}{}", if *cause == Cause::Vanished { ": outcome unknown" } else { " failed" })]
pub struct Failure {
    pub job: String,
    /// How many replicas there are.
    pub replicas: usize,
    /// How many of those never got a place in the quota.
    pub not_started: usize,
    /// The first that did not succeed. The cause and the log are its own.
    pub first: FailedRun,
    /// The others that did not.
    pub others: Vec<FailedRun>,
    pub cause: Cause,
    /// Whether the job allows more retries than the run is known to have had.
    pub may_be_retried: bool,
    pub log: Log,
}

/// One run that did not succeed.
#[derive(Clone, Debug, PartialEq)]
pub struct FailedRun {
    /// Its place among the replicas, from 1.
    pub replica: usize,
    pub status: RunStatus,
    /// `None` if it vanished before it ended.
    pub ending: Option<Ending>,
}

/// What Scaleway says of a run that has ended, fit to show. It holds none of the job's output.
#[derive(Clone, Debug, PartialEq)]
pub struct Ending {
    pub reason: Option<String>,
    pub exit_code: Option<i64>,
    pub attempts: Option<i64>,
    /// Why it never began.
    pub explanation: Option<String>,
}

/// Why a run did not succeed, as far as that decides the remedy.
#[derive(Clone, Debug, PartialEq)]
pub enum Cause {
    Vanished,
    OutOfMemory {
        limit_mib: i64,
    },
    OutOfStorage {
        limit_mib: i64,
    },
    OutOfTime {
        limit: GoDuration,
    },
    ImageNotFound {
        image: String,
    },
    InvalidImage,
    ProgramNotStarted,
    SecretNotFound,
    SecretDisabled,
    QuotaExceeded,
    InvalidRequest,
    TechnicalError,
    Cancelled,
    /// It was stopped or preempted, with no known reason.
    Interrupted,
    /// The program reported an error.
    ProgramFailed,
    /// Its exit code is a shell's for a command that is missing or cannot be executed.
    CommandNotRun,
    /// Its exit code is that of SIGKILL.
    Killed {
        limit_mib: i64,
    },
    /// Its exit code is that of another signal.
    Signalled {
        signal: i64,
    },
    /// It exited with 0, which is not one of the codes that count as success.
    ExitCodeNotAccepted,
    Unknown,
}

/// What an error shows of a failed run's log.
#[derive(Debug)]
pub enum Log {
    /// Nothing, since nobody asked for it.
    NotRequested,
    /// Nothing more, since it was shown as it came.
    Streamed,
    /// Its last lines, from Cockpit.
    Tail(Output),
    /// Cockpit has no line, and this is what Scaleway keeps with the run.
    Kept(Output),
    /// There is no line anywhere yet.
    Empty,
    /// Cockpit could not be read. `kept` may be empty.
    Unreadable { cause: Box<Error>, kept: Output },
}

/// A wait for the execution's own run that ended with the outcome unknown.
#[derive(Debug, thiserror::Error)]
#[error("Run of {job}{}", match source.halt {
    Some(Halt::Cancelled) => " interrupted",
    Some(Halt::TimedOut(_)) => " timed out",
    None => ": outcome unknown",
})]
pub struct Abandoned {
    pub job: String,
    pub source: Box<WaitError>,
    pub fate: Fate,
    /// How many replicas had succeeded.
    pub succeeded: usize,
    /// How many replicas never got a place in the quota.
    pub not_started: usize,
    pub next_try: NextTry,
    /// What Scaleway keeps with the run, if its log was asked for and Cockpit gave none.
    pub kept: Output,
}

/// What became of a run that was given up on.
#[derive(Debug)]
pub enum Fate {
    /// It was not to be stopped.
    LeftGoing,
    Stopped,
    /// The stop was accepted, and the wait for its end was cut short.
    Stopping(Box<WaitError>),
    /// No stop is known to have been accepted.
    NotStopped(Box<WaitError>),
}
