//! What can go wrong with a job's references.

use scaleway::jobs::{Pointer, Reference, Target};

use crate::platform;

/// Why a job's references are not what is wanted.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Platform(#[from] platform::Error),
    /// Somebody else's reference is at a variable or path that is wanted.
    #[error("Variable or path given twice")]
    Taken { reference: Box<Reference> },
    #[error("Too many secrets for one job")]
    TooMany { count: usize, limit: usize },
    /// Scaleway refused a batch, and does not say which entry is at fault.
    #[error("The references were refused")]
    Refused {
        wanted: Vec<(Target, Pointer)>,
        source: platform::Error,
    },
}
