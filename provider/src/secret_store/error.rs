//! What can go wrong with the store.

use scaleway::{Id, Kind};

use crate::platform;

/// Why a value was not stored, or a secret not deleted.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Platform(#[from] platform::Error),
    #[error("The quota of secrets is used up")]
    QuotaReached { source: platform::Error },
    /// The key may not read the project's jobs, so nothing is known to be unused.
    #[error("Old secret versions were not deleted")]
    UsersUnknown { source: platform::Error },
    /// The same, in a destroy.
    #[error("The secret was not deleted")]
    KeptUnchecked { source: platform::Error },
}

impl Error {
    /// Whether Scaleway turned a request down, which therefore made nothing.
    pub fn is_refusal(&self) -> bool {
        let (Self::Platform(source)
        | Self::QuotaReached { source }
        | Self::UsersUnknown { source }
        | Self::KeptUnchecked { source }) = self;
        [Kind::Quota, Kind::Denied, Kind::NotFound, Kind::Other]
            .into_iter()
            .any(|kind| source.is(kind))
    }
}

/// Something that the user should know of, although the apply goes on.
#[derive(Debug)]
pub enum Warning {
    /// The secret's owner was destroyed, and the secret stays for the sake of these jobs.
    StillReferenced { secret: String, jobs: Vec<Id> },
    /// The secret has the tag of the owner that was destroyed, and nothing else says that it was that one's.
    NotSurelyOurs { secret: Id },
}
