//! What can go wrong with an identity, and the wording of it.

use scaleway::Region;

use crate::{
    message::{Audience, Explain, Message, bullets},
    platform, rules,
    runner::{self, RefusedSetting},
    secret_store,
};

const EXPIRY_REMEDY: &str = "Set `expires_after` within the longest life that the organization's security \
    settings allow a key.";

/// Why an identity could not be planned, read or changed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Platform(#[from] platform::Error),
    #[error(transparent)]
    Iam(#[from] runner::Error),
    #[error(transparent)]
    Store(#[from] secret_store::Error),
    #[error("The key may not look into IAM")]
    IamDenied(#[source] platform::Error),
    #[error("The identity has changed")]
    ChangedSincePlan,
    #[error("Not a job identity")]
    NotAnIdentity,
    #[error("The identity has no secret in this region")]
    NoSecretHere { region: Region },
    #[error("The identity is still in use")]
    InUse { name: String, jobs: Vec<String> },
    #[error("Unknown permission set")]
    UnknownSet { name: String, hint: String },
    #[error("Not a permission set of a project")]
    OrganizationSet { name: String },
}

/// The result of work on an identity.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Explain for Error {
    fn explain(&self, audience: Audience) -> Message {
        let summary = self.to_string();
        match self {
            Self::Platform(error) => error.explain(audience),
            Self::Iam(error) => explain_iam(error, audience),
            Self::Store(error) => error.explain(audience),
            Self::IamDenied(error) => error
                .explain(audience)
                .and("To apply an identity, it needs IAMManager on the organization."),
            Self::ChangedSincePlan => Message::new(
                summary,
                "Its key or its policy was deleted or replaced after the plan was made. Plan again.",
            ),
            Self::NotAnIdentity => Message::new(
                summary,
                "Only an application that a scwjobs_job_identity made can be imported, since no other key's \
                 secret half is known. Give the job a new identity, and then delete the old application.",
            ),
            Self::NoSecretHere { region } => Message::new(
                summary,
                format!(
                    "None is in {region}. Import it as `<region>/<application id>`, with the region of its jobs."
                ),
            ),
            Self::InUse { name, jobs } => {
                let cause = format!(
                    "These jobs have the key of the identity {name}:{}",
                    bullets(jobs)
                );
                Message::new(summary, cause).and(
                    "Nothing was deleted. Keep the identity in the configuration for one apply that takes it from them, \
                     and then remove it. If you have only renamed its block, add a `moved` block.",
                )
            }
            Self::UnknownSet { name, hint } => {
                let detail = format!(
                    "Scaleway has none named {name:?}.{hint} `scw iam permission-set list` shows them all."
                );
                Message::new(summary, detail).at("permission_sets")
            }
            Self::OrganizationSet { name } => {
                let detail = format!(
                    "{name} applies to the whole organization. {}",
                    rules::ORGANIZATION_SET_REMEDY
                );
                Message::new(summary, detail).at("permission_sets")
            }
        }
    }
}

/// As for a runner, but with an identity's arguments.
fn explain_iam(error: &runner::Error, audience: Audience) -> Message {
    match error {
        runner::Error::Refused {
            setting: RefusedSetting::Expiry,
            source,
        } => source
            .explain(audience)
            .and(EXPIRY_REMEDY)
            .at("expires_after"),
        runner::Error::Refused {
            setting: RefusedSetting::OrganizationSet | RefusedSetting::UnknownPermissionSet,
            ..
        } => error.explain(audience).at("permission_sets"),
        runner::Error::ExpiryChanged { .. } => {
            Message::new(error.to_string(), EXPIRY_REMEDY).at("expires_after")
        }
        runner::Error::KeyLeft { failure, .. } => {
            explain_iam(failure, audience).and(format!("{error}. The next apply deletes it."))
        }
        _ => error.explain(audience),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::render;

    #[test]
    fn messages() {
        let name = |text: &str| text.to_owned();
        insta::assert_snapshot!(render(&[
            Error::ChangedSincePlan,
            Error::NotAnIdentity,
            Error::NoSecretHere {
                region: "nl-ams".parse().unwrap()
            },
            Error::InUse {
                name: name("backup"),
                jobs: vec![name("dump"), name("prune")]
            },
            Error::UnknownSet {
                name: name("ObjectStorage"),
                hint: String::new()
            },
            Error::OrganizationSet {
                name: name("IAMManager")
            },
        ]));
    }
}
