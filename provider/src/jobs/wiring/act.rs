//! Carries out steps, and keeps track of what exists after each, so that a failure can be
//! reported together with the state that was reached.

use std::{
    collections::BTreeMap,
    sync::{Mutex, PoisonError},
    time::Duration,
};

use futures::future::join_all;
use uuid::Uuid;

use super::{
    Attempt, Content, FOLDER, Observed, Owner, Record, Stored, Wire, Wires,
    decide::Placement,
    labels::{self, Note},
    observe::Held,
};
use crate::{
    jobs::{During, Error, Platform, Result, definition},
    scaleway::{
        Kind,
        jobs::{Definition, DefinitionFields, Pointer, Reference, Target},
        secrets::{NewSecret, SecretInfo, Version},
    },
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
enum Effect {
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

fn out_of_order() -> Error {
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
            if let Some(error) = failure {
                self.recount(&stage).await;
                return Err(self.roll_back(error).await);
            }
        }
        Ok(())
    }

    /// Finds the references of a failed stage: a refused batch may have taken effect in part.
    async fn recount(&mut self, stage: &[Step]) {
        let (Some(Step::Attach(targets)), Ok(job)) = (stage.last(), self.job_id()) else {
            return;
        };
        let client = self.platform.client.overtime(ROLLBACK_TIME).impatient();
        let mut found = client.references(job).await.unwrap_or_default();
        found.retain(|each| {
            targets.contains(&each.target)
                && self
                    .pointer(&each.target)
                    .is_ok_and(|wanted| wanted == each.pointer)
        });
        self.absorb(Effect::References(found));
    }

    /// Deletes the secrets made for an owner that never came to exist.
    async fn roll_back(&self, mut error: Error) -> Error {
        let client = self.platform.client.overtime(ROLLBACK_TIME).impatient();
        for (&id, held) in self.seen.secrets.iter().filter(|_| self.owner.is_none()) {
            if client.delete_secret(id).await.is_err() {
                let name = &held.info.name;
                error = error.and(format!(
                    "The empty secret {FOLDER}/{name} could not be deleted."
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

    fn content(&self, target: &Target) -> Result<&Content> {
        match self.wires.get(target) {
            Some(Wire::Own(content)) => Ok(content),
            _ => Err(out_of_order()),
        }
    }

    fn held(&self, target: &Target) -> Result<&Held> {
        let secret = self
            .placements
            .get(target)
            .and_then(|placement| placement.secret);
        secret
            .and_then(|id| self.seen.secrets.get(&id))
            .ok_or_else(out_of_order)
    }

    fn pointer(&self, target: &Target) -> Result<Pointer> {
        match self.wires.get(target) {
            Some(Wire::Existing(pointer)) => Ok(pointer.clone()),
            _ => Ok(self.stored(target).ok_or_else(out_of_order)?.pointer()),
        }
    }

    fn job_id(&self) -> Result<Uuid> {
        self.job.as_ref().map(|job| job.id).ok_or_else(out_of_order)
    }

    /// How messages refer to a value.
    fn subject(&self, target: &Target) -> String {
        match self.attached {
            true => format!("the {target}"),
            false => format!("{:?}", self.label),
        }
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

    async fn perform(&self, step: &Step) -> Result<Effect> {
        let client = &self.platform.client;
        Ok(match step {
            Step::CreateJob(fields) => Effect::Job(Box::new(
                definition::post(self.platform, self.project, fields).await?,
            )),
            Step::UpdateJob(fields) => Effect::Job(Box::new(
                definition::patch(self.platform, self.job_id()?, fields).await?,
            )),
            Step::CreateSecret(target) => {
                Effect::Secret(target.clone(), self.create_secret(target).await?)
            }
            Step::Claim(target) => {
                let (info, owner) = (
                    &self.held(target)?.info,
                    self.owner.as_ref().ok_or_else(out_of_order)?,
                );
                let tags = labels::tags(owner.tag(), target, &info.tags);
                let claimed = client.fresh().tag_secret(info.id, &tags).await;
                Effect::Secret(
                    target.clone(),
                    claimed.during(format!("tag the secret for {}", self.subject(target)))?,
                )
            }
            Step::AddVersion(target) => Effect::Version(
                target.clone(),
                self.held(target)?.info.id,
                self.add_version(target).await?,
            ),
            Step::Attach(targets) => Effect::References(self.attach(targets).await?),
            Step::Repoint(Reference { id, target, .. }) => {
                let repointed = client
                    .fresh()
                    .repoint_reference(*id, &self.pointer(target)?.version)
                    .await;
                Effect::References(vec![
                    repointed.during(format!("point the {target} at its new version"))?,
                ])
            }
            Step::Detach(Reference { id, target, .. }) => {
                client
                    .delete_reference(*id)
                    .await
                    .during(format!("take the {target} off the job"))?;
                Effect::Detached(*id)
            }
            &Step::RetireVersion(secret, revision) => {
                let deleted = client.delete_version(secret, revision).await;
                deleted.during(format!("delete version {revision} of the secret {secret}"))?;
                Effect::VersionRetired(secret, revision)
            }
            &Step::RetireSecret(secret) => {
                client
                    .delete_secret(secret)
                    .await
                    .during(format!("delete the secret {secret}"))?;
                Effect::SecretRetired(secret)
            }
        })
    }

    async fn create_secret(&self, target: &Target) -> Result<SecretInfo> {
        let (name, description) = match self.attached {
            true => (
                labels::name(&format!("{} {}", self.label, target.as_str())),
                format!(
                    "{:.200}",
                    format!(
                        "Managed by Terraform: the {target} of the job {}",
                        self.label
                    )
                ),
            ),
            false => (labels::name(self.label), self.label.to_owned()),
        };
        let holder = self
            .owner
            .as_ref()
            .map_or_else(|| self.attempt.tag(), Owner::tag);
        let tags = labels::tags(holder, target, &[]);
        let (project, name, client) = (self.project, name.as_str(), &self.platform.client);
        let new = NewSecret {
            project_id: project,
            name,
            path: FOLDER,
            description: &description,
            tags: &tags,
        };
        let created = client.once(
            || client.create_secret(&new),
            |client, _| async move {
                let found = client.secrets(project, "name", name).await?;
                Ok(found.into_iter().find(|secret| secret.name == name))
            },
        );
        let created = created
            .await
            .during(format!("create a secret for {}", self.subject(target)));
        created.map_err(|error| match error.is(Kind::Quota) {
            true => error.and(
                "An organization has 100 to 250 secrets, and each of a job's own entries takes \
                 one. Put values that several jobs share in a scwjobs_secret, and wire it with \
                 `secret_reference`.",
            ),
            false => error,
        })
    }

    async fn add_version(&self, target: &Target) -> Result<Version> {
        let (content, held) = (self.content(target)?, self.held(target)?);
        let counter = self
            .placements
            .get(target)
            .ok_or_else(out_of_order)?
            .counter;
        let note = &Note {
            source: content.source,
            counter,
        }
        .text();
        let newest = held.versions.iter().map(|version| version.revision).max();
        let (secret, client) = (held.info.id, self.platform.client.fresh());
        let added = client.once(
            || client.add_version(secret, &content.value, note),
            |client, _| async move {
                let mut versions = client.versions(secret).await?.into_iter();
                Ok(versions.find(|each| Some(each.revision) > newest && each.description == *note))
            },
        );
        added
            .await
            .during(format!("store the value of {}", self.subject(target)))
    }

    async fn attach(&self, targets: &[Target]) -> Result<Vec<Reference>> {
        let wanted = targets
            .iter()
            .map(|target| Ok((target.clone(), self.pointer(target)?)));
        let wanted: &Vec<_> = &wanted.collect::<Result<_>>()?;
        let (job, client) = (self.job_id()?, &self.platform.client.fresh());
        // A batch may take effect in part, and only the rest is sent again.
        let arrived = &Mutex::new(Vec::<Reference>::new());
        let attached = client.once(
            || async move {
                let mut all = arrived
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .clone();
                let mut rest = wanted.clone();
                rest.retain(|(target, _)| all.iter().all(|found| found.target != *target));
                all.extend(client.create_references(job, &rest).await?);
                Ok(all)
            },
            |client, _| async move {
                let mut found = client.references(job).await?;
                found.retain(|each| wanted.contains(&(each.target.clone(), each.pointer.clone())));
                arrived
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .clone_from(&found);
                Ok((found.len() == wanted.len()).then_some(found))
            },
        );
        let names: Vec<_> = targets.iter().map(Target::as_str).collect();
        let attached = attached.await.during("wire the secrets to the job");
        attached.map_err(|error| error.and(format!("The request was for: {}.", names.join(", "))))
    }
}
