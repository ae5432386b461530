//! The names of which there may be only one.

use std::fmt;

use scaleway::jobs::Target;
use uuid::Uuid;

/// A name, with the place in which it must be unique.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum UniqueName {
    Job {
        project: Uuid,
        name: String,
    },
    Runner {
        project: Uuid,
        name: String,
    },
    Identity {
        project: Uuid,
        name: String,
    },
    Trigger {
        job: Uuid,
        name: String,
    },
    /// A wiring is named by its variable or path.
    Target {
        job: Uuid,
        target: Target,
    },
}

impl fmt::Display for UniqueName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Job { name, .. } => write!(f, "The job name {name:?}"),
            Self::Runner { name, .. } => write!(f, "The runner name {name:?}"),
            Self::Identity { name, .. } => write!(f, "The identity name {name:?}"),
            Self::Trigger { name, .. } => write!(f, "The trigger name {name:?}"),
            Self::Target { target, .. } => write!(f, "The {target}"),
        }
    }
}
