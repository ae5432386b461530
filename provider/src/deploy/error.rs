//! Why a deploy fails. The words for it are in `messages`.

use crate::{job, platform, run};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Platform(#[from] platform::Error),
    #[error(transparent)]
    Job(#[from] job::Error),
    /// The first job's run did not succeed, or its outcome is unknown.
    #[error(transparent)]
    Run(#[from] run::Error),
    #[error("No job to deploy to")]
    NoMatch {
        pattern: String,
        /// The names of those that match, and run another repository.
        passed_over: Vec<String>,
    },
    #[error("Only one job can run first")]
    SeveralFirst { pattern: String, names: Vec<String> },
    /// A pattern matches it, and the list did not show it at first.
    #[error("The job {job} has not got the image")]
    NewMatch { job: String },
    #[error("Cannot set the image of {job}")]
    NotSet {
        job: String,
        source: Box<job::Error>,
    },
    /// Scaleway accepted the write, and the job has its old image.
    #[error("The job {job} did not keep the image")]
    NotKept { job: String },
    /// Somebody else has changed the job's image since this deploy set it.
    #[error("Another deploy has changed {job}")]
    Overtaken { job: String },
    /// After the `source`, the job could not be given its old image back.
    #[error("The job {job} may still have the new image")]
    NotRestored {
        job: String,
        cause: Box<job::Error>,
        source: Box<Error>,
    },
}
