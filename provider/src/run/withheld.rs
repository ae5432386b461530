//! Why a job's output is not shown.

use scaleway::jobs::Target;

use crate::{
    message::{Audience, Explain, Message},
    platform,
};

/// A secret that the output may hold cannot be masked.
#[derive(Debug, thiserror::Error)]
pub enum Withheld {
    /// A request for the job's secrets failed.
    #[error("The job's output is not shown")]
    Unreadable(#[from] platform::Error),
    /// A version that the run may have had has been disabled or deleted since.
    #[error("The job's output is not shown")]
    Rotated { target: Target, revision: u32 },
    /// The secret at this target is not one that the run can have had.
    #[error("The job's output is not shown")]
    Replaced(Target),
    /// A reference that the run had is gone, and nothing says to which secret it led.
    #[error("The job's output is not shown")]
    Unwired,
    /// One of the job's own secrets has been deleted since.
    #[error("The job's output is not shown")]
    Deleted { name: String },
}

impl Explain for Withheld {
    fn explain(&self, audience: Audience) -> Message {
        let cause = match self {
            Self::Unreadable(error) => {
                let why = "It may hold the job's secrets, which have to be read to be masked.";
                return Message::new(self.to_string(), why)
                    .and(error.explain(audience).to_string());
            }
            Self::Rotated { target, revision } => format!(
                "Version {revision} of the secret of the {target} has been disabled or deleted since the run began."
            ),
            Self::Replaced(target) => {
                format!(
                    "The secret of the {target} has been added, replaced or deleted since the run began."
                )
            }
            Self::Unwired => {
                "A secret of the job has been removed or replaced since the run began.".to_owned()
            }
            Self::Deleted { name } => {
                format!("The job's secret {name} has been deleted since the run began.")
            }
        };
        Message::new(self.to_string(), cause).and(
            "The output may hold a value that can no longer be read, and so cannot be masked. Read it in \
             Scaleway's console, which masks nothing, or run the job again.",
        )
    }
}
