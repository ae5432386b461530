//! Carries out steps, and keeps track of what exists after each, so that a failure can be
//! reported together with the state that was reached.

use std::{collections::BTreeMap, time::Duration};

use futures::future::join_all;
use scaleway::{
    self,
    jobs::{Definition, DefinitionFields, Pointer, Reference, Target},
    secrets::{SecretInfo, Version},
};
use uuid::Uuid;

use super::{
    Attempt, Content, FOLDER, Observed, Owner, Record, Stored, Wire, Wires, decide::Placement,
    observe::Held,
};
use crate::{
    job as definition,
    legacy::{Error, Result},
    platform::Platform,
};

/// For each request that clears up after a failure, which may be Ctrl-C.
const ROLLBACK_TIME: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    CreateJob(Box<DefinitionFields>),
    UpdateJob(Box<DefinitionFields>),
    CreateSecret(Target),
    /// Tags a secret with its owner.
    Claim(Target),
    AddVersion(Target),
    Attach(Vec<Target>),
    Repoint(Reference),
    Detach(Reference),
    RetireVersion(Uuid, u32),
    RetireSecret(Uuid),
}

/// What a step changed.
pub(super) enum Effect {
    Job(Box<Definition>),
    Secret(Target, SecretInfo),
    Version(Target, Uuid, Version),
    References(Vec<Reference>),
    Detached(Uuid),
    VersionRetired(Uuid, u32),
    SecretRetired(Uuid),
}

pub struct Executor<'a> {
    pub platform: &'a Platform,
    pub project: Uuid,
    /// The name of the job or shared secret, for the names of new secrets.
    pub label: &'a str,
    pub wires: &'a Wires,
    pub attempt: Attempt,
    /// Until it is known, the first job or else the first secret to be made becomes the owner.
    pub owner: Option<Owner>,
    pub job: Option<Definition>,
    /// Whether the values are wired to a job, or only stored.
    pub attached: bool,
    pub seen: Observed,
    pub placements: BTreeMap<Target, Placement>,
}

pub(super) fn out_of_order() -> Error {
    Error::new(
        "A step came before what it needs",
        "This is a bug in the provider: please report it.",
    )
}

impl Executor<'_> {
    /// Runs stage after stage. A failure lets its stage finish, and skips the later ones.
    pub async fn run(&mut self, stages: Vec<Vec<Step>>) -> Result<()> {
        for stage in stages {
            let results = join_all(
                stage
                    .iter()
                    .map(|step| self.perform(step))
                    .collect::<Vec<_>>(),
            )
            .await;
            let mut failure = None;
            for result in results {
                match result {
                    Ok(effect) => self.absorb(effect),
                    Err(error) => failure = failure.or(Some(error)),
                }
            }
            if let Some(mut error) = failure.or_else(|| self.check_job(&stage).err()) {
                if let Err(cause) = self.recount(&stage).await {
                    error = error.and(format!("Some references may have been made all the same, and reading them failed. {cause}"));
                }
                return Err(self.roll_back(error).await);
            }
        }
        Ok(())
    }

    /// Checks that the job shows what the stage sent to it.
    fn check_job(&self, stage: &[Step]) -> Result<()> {
        for step in stage {
            if let (Step::CreateJob(fields) | Step::UpdateJob(fields), Some(job)) =
                (step, &self.job)
            {
                definition::check_taken(fields, job)?;
            }
        }
        Ok(())
    }

    /// Finds the references of a failed stage: a refused batch may have taken effect in part.
    async fn recount(&mut self, stage: &[Step]) -> scaleway::Result<()> {
        let (Some(Step::Attach(targets)), Ok(job)) = (stage.last(), self.job_id()) else {
            return Ok(());
        };
        let client = self
            .platform
            .client
            .for_cleanup(ROLLBACK_TIME)
            .failing_fast();
        let mut found = client.references(job).await?;
        found.retain(|each| {
            targets.contains(&each.target)
                && self
                    .pointer(&each.target)
                    .is_ok_and(|wanted| wanted == each.pointer)
        });
        self.absorb(Effect::References(found));
        Ok(())
    }

    /// Deletes the secrets made for an owner that never came to exist.
    async fn roll_back(&self, mut error: Error) -> Error {
        let client = self
            .platform
            .client
            .for_cleanup(ROLLBACK_TIME)
            .failing_fast();
        for (&id, held) in self.seen.secrets.iter().filter(|_| self.owner.is_none()) {
            if let Err(cause) = client.delete_secret(id).await {
                let name = &held.info.name;
                error = error.and(format!(
                    "The empty secret {FOLDER}/{name} could not be deleted. {cause}"
                ));
            }
        }
        error
    }

    /// The record as it now stands: an entry changes once the job gets the new value.
    pub fn record(&self, before: &Record) -> Record {
        let in_use = |target: &Target, stored: &Stored| {
            !self.attached
                || self
                    .seen
                    .reference(target)
                    .is_some_and(|found| found.pointer == stored.pointer())
        };
        let mut record = before.clone();
        record.retain(|target, stored| match self.wires.get(target) {
            Some(Wire::Own(_) | Wire::Keep) => true,
            Some(Wire::Existing(pointer)) if *pointer == stored.pointer() => false,
            _ => in_use(target, stored),
        });
        for target in self.placements.keys() {
            if let Some(stored) = self.stored(target).filter(|stored| in_use(target, stored)) {
                record.insert(target.clone(), stored);
            }
        }
        record
    }

    fn stored(&self, target: &Target) -> Option<Stored> {
        let (placement, content) = (self.placements.get(target)?, self.content(target).ok()?);
        Some(Stored {
            secret: placement.secret?,
            revision: placement.revision?,
            counter: placement.counter,
            source: content.source,
            stamp: Some(content.stamp.clone()),
        })
    }

    pub(super) fn content(&self, target: &Target) -> Result<&Content> {
        match self.wires.get(target) {
            Some(Wire::Own(content)) => Ok(content),
            _ => Err(out_of_order()),
        }
    }

    pub(super) fn held(&self, target: &Target) -> Result<&Held> {
        let secret = self
            .placements
            .get(target)
            .and_then(|placement| placement.secret);
        secret
            .and_then(|id| self.seen.secrets.get(&id))
            .ok_or_else(out_of_order)
    }

    pub(super) fn pointer(&self, target: &Target) -> Result<Pointer> {
        match self.wires.get(target) {
            Some(Wire::Existing(pointer)) => Ok(pointer.clone()),
            _ => Ok(self.stored(target).ok_or_else(out_of_order)?.pointer()),
        }
    }

    pub(super) fn job_id(&self) -> Result<Uuid> {
        self.job.as_ref().map(|job| job.id).ok_or_else(out_of_order)
    }

    fn absorb(&mut self, effect: Effect) {
        let Observed {
            secrets,
            references,
            ..
        } = &mut self.seen;
        match effect {
            Effect::Job(job) => {
                self.owner.get_or_insert(Owner::Job(job.id));
                self.job = Some(*job);
            }
            Effect::Secret(target, info) => {
                if !self.attached {
                    self.owner.get_or_insert(Owner::Shared(info.id));
                }
                self.placements
                    .entry(target)
                    .and_modify(|each| each.secret = Some(info.id));
                let versions = secrets
                    .remove(&info.id)
                    .map(|held| held.versions)
                    .unwrap_or_default();
                secrets.insert(info.id, Held { info, versions });
            }
            Effect::Version(target, secret, version) => {
                self.placements
                    .entry(target)
                    .and_modify(|each| each.revision = Some(version.revision));
                secrets
                    .entry(secret)
                    .and_modify(|held| held.versions.push(version));
            }
            Effect::References(made) => {
                references.retain(|old| made.iter().all(|new| new.id != old.id));
                references.extend(made);
            }
            Effect::Detached(id) => references.retain(|each| each.id != id),
            Effect::VersionRetired(secret, revision) => {
                secrets
                    .entry(secret)
                    .and_modify(|held| held.versions.retain(|v| v.revision != revision));
            }
            Effect::SecretRetired(secret) => drop(secrets.remove(&secret)),
        }
    }
}
