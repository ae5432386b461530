//! What can go wrong with a wiring, and the wording of it.

use scaleway::{Id, jobs::Target};

use crate::{
    job_secrets,
    message::{Audience, Explain, Message},
    platform,
};

/// Why a wiring could not be read or changed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Platform(#[from] platform::Error),
    #[error(transparent)]
    Secrets(#[from] job_secrets::Error),
    /// The job of this name has the variable in its plain environment.
    #[error("Variable or path given twice")]
    PlainVariable { job: String, target: Target },
    /// The reference to import is part of the job's own resource.
    #[error("Not a separate wiring")]
    JobsOwnSecret { target: Target },
    #[error("No such wiring")]
    NoSuchWiring { job: Id, target: Target },
}

/// The result of work on a wiring.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Explain for Error {
    fn explain(&self, audience: Audience) -> Message {
        let with_detail = |detail: String| Message::new(self.to_string(), detail);
        match self {
            Self::Platform(error) => error.explain(audience),
            Self::Secrets(error) => error.explain(audience),
            Self::PlainVariable { job, target } => with_detail(format!(
                "The job {job} has the {target} in its plain environment. Remove it there, or choose \
                 another name."
            ))
            .at("environment"),
            Self::JobsOwnSecret { target } => with_detail(format!(
                "The {target} is one of the job's own secrets. Import the scwjobs_job_definition instead."
            )),
            Self::NoSuchWiring { job, target } => with_detail(format!("The job {job} has no secret at the {target}. Check the identity.")),
        }
    }
}

#[cfg(test)]
mod tests {
    use scaleway::jobs::Reference;

    use super::*;
    use crate::{
        references,
        secret_store::testing::{JOB, at, uuid},
        testing::{failure, render},
    };

    #[test]
    fn messages() {
        let target = || Target::Variable("DB_URL".to_owned());
        let job: Id = "fr-par/11111111-2222-4333-8444-555555555555"
            .parse()
            .unwrap();
        let reference = Box::new(Reference {
            id: uuid(5),
            job: JOB,
            target: target(),
            pointer: at(1, "latest"),
        });
        let of_references = |error: references::Error| Error::Secrets(error.into());
        insta::assert_snapshot!(render(&[
            Error::PlainVariable {
                job: "report".to_owned(),
                target: target()
            },
            Error::JobsOwnSecret { target: target() },
            Error::NoSuchWiring {
                job: job.clone(),
                target: target()
            },
            Error::Platform(platform::Error::NameTaken {
                name: crate::wiring::unique_name(JOB, &target()),
                holder: job
            }),
            of_references(references::Error::Taken { reference }),
            of_references(references::Error::TooMany {
                count: 21,
                limit: 20
            }),
            of_references(references::Error::Refused {
                wanted: vec![(target(), at(1, "2"))],
                source: failure()
            }),
        ]));
    }
}
