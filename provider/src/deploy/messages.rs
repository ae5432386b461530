//! The wording of a deploy's errors.

use super::Error;
use crate::{
    message::{Audience, Explain, Message},
    run::{self, Refusal},
};

impl Explain for Error {
    fn explain(&self, audience: Audience) -> Message {
        let detail = match self {
            Self::Platform(error) => return error.explain(audience),
            Self::Job(error) => return error.explain(audience),
            Self::Run(error @ run::Error::Refused(Refusal::MarkersHidden { .. })) => {
                let detail = "Its list of runs leaves out the markers, so the first job could run twice. Check that \
                              job's runs. Then deploy with --job alone, and start it with `run`.";
                return Message::new(error.to_string(), detail);
            }
            Self::Run(error) => return error.explain(audience),
            Self::NotRestored { cause, source, .. } => {
                let cause = cause.explain(audience);
                return source.explain(audience).and(format!("{self}. {cause}"));
            }
            Self::NoMatch { pattern, passed_over } => format!(
                "A pattern takes only jobs that already run the image's repository, and those that match {pattern:?} \
                 run another: {}. To give one this image, name it.",
                passed_over.join(", ")
            ),
            Self::SeveralFirst { pattern, names } => {
                format!("{pattern:?} matches {}. Name one of them.", names.join(", "))
            }
            Self::NewMatch { .. } => "It was not listed yet when this deploy began. Run the same command again.".to_owned(),
            Self::NotSet { source, .. } => source.explain(audience).detail,
            Self::NotKept { .. } => {
                "It was read back with its old image. Check whether another deploy, or an apply without \
                 `ignore_changes = [image]`, has put that back."
                    .to_owned()
            }
            Self::Overtaken { .. } => {
                "This one has stopped, so that the two do not undo each other. Let the other end, and then deploy the \
                 image that you want."
                    .to_owned()
            }
        };
        Message::new(self.to_string(), detail)
    }
}
