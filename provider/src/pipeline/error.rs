//! Why a pipeline fails, and the wording of it.

use scaleway::Id;

use crate::{
    message::{Audience, Explain, Message},
    run,
};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Other runs could not be read, waited for or stopped.
    #[error(transparent)]
    Run(#[from] run::Error),
    #[error("The step {job} is named twice")]
    NamedTwice { job: String },
    #[error("The step {job} is the pipeline itself")]
    Itself { job: String },
    /// Scaleway does not say whether it retries a timeout.
    #[error("This run may be a retry, or the next firing")]
    MayBeRetry { timed_out: Id },
    #[error("A step did not succeed")]
    Step {
        /// The steps after it.
        held_back: Vec<String>,
        source: Box<run::Error>,
    },
}

impl Explain for Error {
    fn explain(&self, audience: Audience) -> Message {
        match self {
            Self::Run(error) => error.explain(audience),
            Self::NamedTwice { .. } => Message::new(
                self.to_string(),
                "A pipeline runs each job once. Nothing was started. Name it once, or make a second job.",
            ),
            Self::Itself { .. } => Message::new(
                self.to_string(),
                "It would wait for itself. Nothing was started. Take it out of the steps.",
            ),
            Self::MayBeRetry { timed_out } => Message::new(
                self.to_string(),
                format!(
                    "The run {timed_out} timed out just before it. Nothing was started. Raise the pipeline's timeout."
                ),
            ),
            Self::Step { held_back, source } if held_back.is_empty() => source.explain(audience),
            Self::Step { held_back, source } => source.explain(audience).and(format!(
                "These steps were held back: {}.",
                held_back.join(", ")
            )),
        }
    }
}
