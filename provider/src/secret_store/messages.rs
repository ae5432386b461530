//! The wording of the store's errors and warnings.

use super::{Error, Warning};
use crate::message::{Audience, Explain, Message, bullets};

impl Explain for Error {
    fn explain(&self, audience: Audience) -> Message {
        match self {
            Self::Platform(error) => error.explain(audience),
            Self::QuotaReached { source } => source.explain(audience).and(
                "An organization has 100 to 250 secrets, and each of a job's own entries takes one. Put \
                 values that several jobs share in a scwjobs_secret, and wire it with `secret_reference`.",
            ),
            Self::KeptUnchecked { source } => {
                let cause = "A secret is deleted only once no job of the project is known to use it, and the key may not look. \
                             Give the key ServerlessJobsReadOnly on the project, and destroy again.";
                Message::new(self.to_string(), cause).and(source.explain(audience).detail)
            }
            Self::UsersUnknown { source } => {
                let cause = "A version is deleted only once no job of the project is known to use it, and the key may not look.";
                Message::new(self.to_string(), cause).and(source.explain(audience).detail)
            }
        }
    }
}

impl Explain for Warning {
    fn explain(&self, _: Audience) -> Message {
        match self {
            Self::StillReferenced { secret, jobs } => {
                let cause = format!(
                    "The secret {secret} was not deleted, since these jobs still reference it:{}",
                    bullets(jobs)
                );
                Message::new("A secret stays until its last reference goes", cause).and(
                    "It is deleted when this provider removes the last of those references, which may be later in \
                     this apply. If another tool made them, or the value must go now, delete the secret in the console.",
                )
            }
            Self::NotSurelyOurs { secret } => Message::new(
                "A secret was left alone",
                format!(
                    "The secret {secret} has the tag of what was destroyed, but is in another folder or holds a \
                     version that somebody else wrote. Delete it in the console if nothing needs it."
                ),
            ),
        }
    }
}
