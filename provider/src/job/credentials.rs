//! The `credentials` of an identity, which a job takes as its `identity`. No I/O.
//!
//! They map each variable to its value, and each secret variable to `<region>/<secret>/<version>`.

use std::collections::BTreeMap;

use scaleway::{
    Id, Region,
    jobs::{Pointer, Target},
};
use uuid::Uuid;

use crate::{
    job_secrets::ExistingSecrets,
    platform::job_key::{self, JobKey},
};

/// The one entry that is no variable. It has the key's life, or [`INDEFINITELY`].
pub const VALID: &str = "valid";
const INDEFINITELY: &str = "indefinitely";

pub type Credentials = BTreeMap<String, String>;

/// What a job has of an identity, beside its references.
#[derive(Clone, Debug, PartialEq)]
pub struct Identity {
    pub key: JobKey,
    pub variables: BTreeMap<String, String>,
}

impl Identity {
    /// The identity among a job's plain `variables`.
    pub fn among(key: JobKey, variables: &BTreeMap<String, String>) -> Self {
        let mut variables = variables.clone();
        variables.retain(|name, _| key.variables().contains(&name.as_str()));
        Self { key, variables }
    }

    /// `None` if there are no credentials. Those of a job that has drifted may lack entries.
    pub fn of(credentials: &Credentials) -> Option<Self> {
        let key = JobKey {
            has_s3: has_s3(credentials.keys()),
            life: credentials.get(VALID)?.parse().ok(),
        };
        Some(Self::among(key, credentials))
    }

    /// Whether the reference at `target` is the identity's.
    pub fn fills(&self, target: &Target) -> bool {
        self.key.secrets().contains(&target.as_str())
    }

    /// Its credentials, with those of the `references` that are its own.
    pub fn credentials(&self, region: &Region, references: &ExistingSecrets) -> Credentials {
        let mut credentials = self.variables.clone();
        for (target, pointer) in references.iter().filter(|(at, _)| self.fills(at)) {
            let text = format!("{}/{}", Id::new(region, pointer.secret), pointer.version);
            credentials.insert(target.as_str().to_owned(), text);
        }
        let life = self.key.life.map(|life| life.to_string());
        credentials.insert(VALID.to_owned(), life.unwrap_or(INDEFINITELY.to_owned()));
        credentials
    }
}

/// Whether credentials of these `names` are for S3 too.
pub fn has_s3<'a>(mut names: impl Iterator<Item = &'a String>) -> bool {
    names.any(|name| name.starts_with("AWS_"))
}

/// The names of all the entries of whole credentials.
pub fn names(has_s3: bool) -> impl Iterator<Item = &'static str> {
    let key = JobKey { has_s3, life: None };
    let variables = key.variables().iter().chain(key.secrets());
    variables.copied().chain([VALID])
}

/// The variables that follow from where an identity is.
pub fn of_place(region: &Region, project: Uuid, organization: Uuid) -> Credentials {
    let variables = [
        (job_key::PROJECT, project.to_string()),
        (job_key::ORGANIZATION, organization.to_string()),
        (job_key::REGION, region.to_string()),
        (job_key::S3_REGION, region.to_string()),
        (
            job_key::S3_ENDPOINT,
            format!("https://s3.{region}.scw.cloud"),
        ),
    ];
    variables
        .map(|(name, value)| (name.to_owned(), value))
        .into()
}

/// Whether the entry of this `name` holds a pointer.
pub fn is_secret(name: &str) -> bool {
    [job_key::SECRET_KEY, job_key::S3_SECRET_KEY].contains(&name)
}

/// The pointer in the entry of a secret variable.
pub fn pointer(text: &str) -> Option<Pointer> {
    let (secret, version) = text.rsplit_once('/')?;
    Some(Pointer {
        secret: secret.parse::<Id>().ok()?.uuid,
        version: version.to_owned(),
    })
}

/// The references that the credentials ask for.
pub fn references(credentials: &Credentials) -> ExistingSecrets {
    let secrets = credentials.iter().filter(|(name, _)| is_secret(name));
    secrets
        .filter_map(|(name, text)| Some((Target::Variable(name.clone()), pointer(text)?)))
        .collect()
}
