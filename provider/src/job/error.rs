//! What can go wrong with a job, and what is worth a warning.

use scaleway::{Id, Region};
use uuid::Uuid;

use super::Schedule;
use crate::{job_secrets, platform, references, run, secret_store};

/// Why a job could not be found, read or changed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Platform(#[from] platform::Error),
    #[error(transparent)]
    Secrets(#[from] job_secrets::Error),
    /// Its runs could not be stopped.
    #[error(transparent)]
    Runs(#[from] Box<run::Error>),
    #[error("No such job")]
    NoSuchName {
        name: String,
        project: Uuid,
        region: Region,
        names_in_use: Vec<String>,
    },
    #[error("Invalid pattern")]
    InvalidPattern {
        pattern: String,
        reason: &'static str,
    },
    #[error("No such job")]
    NoMatch {
        pattern: String,
        project: Uuid,
        region: Region,
    },
    #[error("Ambiguous job name")]
    AmbiguousName {
        name: String,
        project: Uuid,
        region: Region,
        jobs: Vec<Id>,
    },
    /// The plan could not check the name. The apply will.
    #[error("The name could not be checked")]
    NameUnchecked { source: platform::Error },
    #[error("Scaleway refused the storage")]
    StorageRefused { source: platform::Error },
    #[error("Scaleway did not find the image")]
    ImageNotFound { source: platform::Error },
    /// Somebody else's reference has the name of a new plain variable.
    #[error("A plain variable's name is taken")]
    VariableTaken { source: references::Error },
    /// Scaleway accepted a write, and its answer shows these variables otherwise.
    #[error("Scaleway did not take the variables")]
    VariablesNotTaken { names: Vec<String> },
    /// Scaleway accepted a write, and its answer shows the schedule otherwise.
    #[error("Scaleway did not take the schedule")]
    ScheduleNotTaken,
    /// This run may yet begin an attempt, which would get halves of two keys.
    #[error("A run still needs the job's old key")]
    RunNeedsOldKey { run: Id },
    /// Another apply has paused the job or left it halfway, and the plan has not seen that.
    #[error("The job has changed since the plan")]
    SwitchedOffSincePlan,
    /// An update failed while it had the schedule switched off.
    #[error("The schedule is switched off")]
    ScheduleLeftOff {
        schedule: Schedule,
        source: Box<Error>,
    },
}

/// The result of work on a job.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// Whether a name, an id or a pattern does not stand for the jobs that it should.
    pub fn is_about_the_name(&self) -> bool {
        matches!(
            self,
            Self::NoSuchName { .. }
                | Self::InvalidPattern { .. }
                | Self::NoMatch { .. }
                | Self::AmbiguousName { .. }
                | Self::Platform(platform::Error::NoSuchJob { .. })
        )
    }
}

impl From<secret_store::Error> for Error {
    fn from(error: secret_store::Error) -> Self {
        Self::Secrets(error.into())
    }
}

/// Something that the user should know of, although the command goes on.
#[derive(Debug)]
pub enum Warning {
    /// The apply will refuse a create, unless the name is given up first.
    NameTaken(platform::Error),
    /// A renamed job has the name of another.
    SharedName {
        name: String,
        job: Id,
        other: Id,
    },
    /// A job of the same name was made just before this one.
    Double {
        name: String,
        other: Id,
    },
    /// A create of a job of this name left these secrets, which no job owns.
    UnclaimedSecrets {
        name: String,
        secrets: Vec<String>,
    },
    /// An apply has switched the schedule off, and has not restored it.
    Suspended {
        name: String,
    },
    LegacyCommand {
        name: String,
    },
    Store(secret_store::Warning),
    Run(run::Warning),
}
