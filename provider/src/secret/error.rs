//! What can go wrong with a shared secret, what is worth a warning, and the wording of both.

use scaleway::Id;

use crate::{
    message::{Audience, Explain, Message, bullets},
    platform, secret_store,
};

/// Why a shared secret could not be read or changed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Platform(#[from] platform::Error),
    #[error(transparent)]
    Store(#[from] secret_store::Error),
    #[error("Not a scwjobs_secret")]
    NotShared,
    #[error("No such secret")]
    NoSuchSecret { id: Id },
}

/// The result of work on a shared secret.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Something that the user should know of, although the apply goes on.
#[derive(Debug)]
pub enum Warning {
    /// Other shared secrets have this name, and no job uses them.
    Double { name: String, others: Vec<Id> },
    /// Old versions stay, for this reason.
    NotRetired(secret_store::Error),
}

impl Explain for Error {
    fn explain(&self, audience: Audience) -> Message {
        match self {
            Self::Platform(error) => error.explain(audience),
            Self::Store(error) => error.explain(audience),
            Self::NotShared => Message::new(
                self.to_string(),
                "Only a secret that a scwjobs_secret made can be imported, since this resource \
                 deletes old versions. Wire any other secret with `secret_reference`.",
            ),
            Self::NoSuchSecret { id } => Message::new(
                self.to_string(),
                format!("There is no secret {id} with a value. Check the id and its region."),
            ),
        }
    }
}

impl Explain for Warning {
    fn explain(&self, audience: Audience) -> Message {
        match self {
            Self::Double { name, others } => {
                let cause = format!(
                    "These secrets are labelled {name:?} too, and no job uses them:{}",
                    bullets(others)
                );
                Message::new("The secret may exist twice", cause)
                    .and(
                        "An apply that was killed may have left one. Delete it, unless another resource \
                         manages it or this apply replaces it.",
                    )
                    .at("name")
            }
            Self::NotRetired(error) => error.explain(audience),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{failure, render};

    #[test]
    fn messages() {
        let id: Id = "fr-par/11111111-2222-4333-8444-555555555555"
            .parse()
            .unwrap();
        let errors = render(&[
            Error::NotShared,
            Error::NoSuchSecret { id: id.clone() },
            Error::Store(secret_store::Error::QuotaReached { source: failure() }),
            Error::Store(secret_store::Error::KeptUnchecked { source: failure() }),
        ]);
        let warnings = render(&[
            Warning::Double {
                name: "db".to_owned(),
                others: vec![id.clone()],
            },
            Warning::NotRetired(secret_store::Error::UsersUnknown { source: failure() }),
        ]);
        let released = render(&[
            secret_store::Warning::StillReferenced {
                secret: "/scwjobs/db-0a1b2c3d".to_owned(),
                jobs: vec![id.clone()],
            },
            secret_store::Warning::NotSurelyOurs { secret: id },
        ]);
        insta::assert_snapshot!(errors + &warnings + &released);
    }
}
