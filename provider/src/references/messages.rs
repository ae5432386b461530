//! The wording of the errors about references.

use super::Error;
use crate::message::{Audience, Explain, Message, bullets};

impl Explain for Error {
    fn explain(&self, audience: Audience) -> Message {
        match self {
            Self::Platform(error) => error.explain(audience),
            Self::Taken { reference } => Message::new(
                self.to_string(),
                format!(
                    "The job already gets the {} from the secret {}, through the reference {}, which this \
                     resource did not make. A scwjobs_secret_wiring, the job's own resource or another tool \
                     gives it too: keep one of them, or delete that reference. If this apply destroys such a \
                     wiring under `create_before_destroy`, which a dependent can pass on, remove it in an apply of \
                     its own first.",
                    reference.target, reference.pointer.secret, reference.id
                ),
            ),
            Self::TooMany { count, limit } => Message::new(
                self.to_string(),
                format!(
                    "The job would have {count} secrets, and Scaleway allows at most {limit}. Every secret \
                     variable, file and reference counts, whichever resource or tool gives it. Put several \
                     values into one file, or split the job."
                ),
            ),
            Self::Refused { wanted, source } => {
                let entries = wanted.iter().map(|(target, pointer)| {
                    format!(
                        "the {target}: version {} of the secret {}",
                        pointer.version, pointer.secret
                    )
                });
                source.explain(audience).and(format!(
                    "Each of these must exist in the job's region:{}",
                    bullets(entries)
                ))
            }
        }
    }
}
