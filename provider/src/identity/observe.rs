//! What exists of an identity, and what it lacks.

use std::collections::BTreeSet;

use scaleway::iam::{ApiKey, Entities};
use uuid::Uuid;

use super::{
    Record,
    error::{Error, Result},
};
use crate::{
    platform::{self, During, Freshness, Platform},
    runner::{self, KeyChange, Lookup, Purpose, Spec, Step, Upkeep},
    secret_store::{Damage, Expectation, OwnSecrets, Owner, Search, Slot, Stored},
};

/// An identity whose application exists.
#[derive(Debug)]
pub struct Observed {
    /// Its `key` is that of the newest version, and its `old_keys` are all the others.
    pub iam: runner::Observed,
    pub secrets: OwnSecrets,
}

/// What became of an identity.
pub enum Reading {
    Present(Box<Observed>),
    /// Its application was deleted, and its policy or its secret is left.
    Remains,
    Gone,
}

pub async fn secrets(
    platform: &Platform,
    spec: &Spec,
    record: &Record,
    freshness: Freshness,
) -> platform::Result<OwnSecrets> {
    let search = Search {
        project: spec.project,
        owner: Owner::Identity(record.application),
        recorded: Vec::from_iter(record.version.clone()),
        remembered: BTreeSet::new(),
        expectation: Expectation::Likely,
        freshness,
    };
    search.run(platform).await
}

/// The versions that hold a secret key, newest first. The `stamp` of each is its access key.
pub fn stored_keys(secrets: &OwnSecrets) -> Vec<Stored> {
    let history = secrets.history();
    let mut keys = Vec::from_iter(
        history
            .iter()
            .filter_map(|pointer| secrets.recover(pointer)),
    );
    keys.sort_by_key(|stored| stored.counter);
    keys.reverse();
    keys
}

pub async fn read(
    platform: &Platform,
    spec: &Spec,
    record: &Record,
    freshness: Freshness,
) -> Result<Reading> {
    let secrets = secrets(platform, spec, record, freshness).await?;
    let mut access_keys = stored_keys(&secrets).into_iter().map(|stored| stored.stamp);
    let ids = runner::Record {
        policy: record.policy,
        access_key: access_keys.next().flatten(),
        old_keys: access_keys.flatten().collect(),
        ..runner::Record::bare(spec, record.application)
    };
    Ok(match runner::look_up(&platform.client, &ids).await? {
        Lookup::Found(iam) => Reading::Present(Box::new(Observed { iam: *iam, secrets })),
        Lookup::Deleted if secrets.surely_ours().next().is_none() => Reading::Gone,
        Lookup::Deleted | Lookup::OnlyPolicy(_) => Reading::Remains,
    })
}

/// Reads an identity by the id of its application alone, and gives the spec that it has.
///
/// # Errors
/// Unless this provider has made it, and it has a key in this region.
pub async fn adopt(platform: &Platform, id: Uuid) -> Result<(Spec, Observed)> {
    let application = platform.client.entity(Entities::Applications, id).await;
    let application = application.during("read the application")?;
    let spec = Spec {
        purpose: Purpose::Identity,
        project: runner::project_of(&application, Purpose::Identity).ok_or(Error::NotAnIdentity)?,
        name: application.name,
        organization: application.organization_id,
        extra_permission_sets: BTreeSet::new(),
        registry_project: None,
        expires_at: None,
    };
    let reading = read(platform, &spec, &Record::bare(id), Freshness::Fresh).await?;
    let Reading::Present(observed) = reading else {
        return Err(Error::NotAnIdentity);
    };
    // In the wrong region its keys would pass for unstored ones, and be deleted.
    if observed.secrets.is_empty() {
        return Err(Error::NoSecretHere {
            region: platform.region().clone(),
        });
    }
    Ok((observed.iam.as_spec(&spec), *observed))
}

impl Observed {
    /// The newest key, if it exists and a run could read its secret half.
    pub fn current(&self) -> Option<(&ApiKey, Stored)> {
        let (key, stored) = (
            self.iam.key.as_ref()?,
            stored_keys(&self.secrets).into_iter().next()?,
        );
        let is_whole =
            stored.stamp.as_ref() == Some(&key.access_key) && self.secrets.is_readable(&stored);
        is_whole.then_some((key, stored))
    }

    /// Whether the version that the state has given to jobs no longer holds a key.
    pub fn has_lost(&self, record: &Record) -> bool {
        record
            .version
            .as_ref()
            .is_some_and(|version| !self.secrets.history().contains(version))
    }

    /// The versions that stay whether or not a job has them: the newest, and the newest other one whose key exists.
    pub fn last_two(&self) -> Vec<Stored> {
        let mut stored = stored_keys(&self.secrets).into_iter();
        let newest = stored.next();
        let exists = |it: &Stored| {
            it.stamp
                .as_ref()
                .is_some_and(|key| self.iam.old_keys.contains(key))
        };
        newest.into_iter().chain(stored.find(exists)).collect()
    }

    /// The steps in IAM that bring it to `spec`, but for a new key. They delete each key that no version holds.
    pub fn steps(&self, spec: &Spec) -> Vec<Step> {
        let stored = stored_keys(&self.secrets);
        let mut steps = runner::decide(spec, &self.iam, KeyChange::Keep, Upkeep::Full);
        steps.retain(|step| match step {
            Step::CreateKey => false,
            Step::DeleteKey { access_key } => stored
                .iter()
                .all(|it| it.stamp.as_ref() != Some(access_key)),
            _ => true,
        });
        steps
    }

    /// What an apply of `spec` would put right, in words.
    pub fn findings(&self, spec: &Spec, record: &Record) -> Vec<String> {
        let mut findings = Vec::new();
        match self.current().filter(|_| !self.has_lost(record)) {
            None => findings
                .push("Its key is gone, or the secret that holds it cannot be read.".to_owned()),
            Some((_, stored)) if self.secrets.needs_tags(stored.secret, &Slot::only()) => {
                findings.push(format!("Its key works, but {}.", Damage::TagsReplaced));
            }
            Some(_) => {}
        }
        findings.extend(self.steps(spec).iter().map(runner::finding));
        findings
    }
}
