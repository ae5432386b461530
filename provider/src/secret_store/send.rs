//! The requests behind each step.

use std::sync::{Mutex, PoisonError};

use scaleway::{
    Kind,
    jobs::{Pointer, Reference, Target},
    secrets::{NewSecret, SecretInfo, Version},
};

use super::{
    Executor, FOLDER, Owner, Step,
    act::{Effect, out_of_order},
    labels::{self, Note},
};
use crate::{
    job as definition,
    legacy::{During, Result},
};

impl Executor<'_> {
    /// How messages refer to a value.
    fn subject(&self, target: &Target) -> String {
        match self.attached {
            true => format!("the {target}"),
            false => format!("{:?}", self.label),
        }
    }

    pub(super) async fn perform(&self, step: &Step) -> Result<Effect> {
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
                let claimed = client.retrying_not_found().tag_secret(info.id, &tags).await;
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
                    .retrying_not_found()
                    .repoint_reference(*id, target, &self.pointer(target)?.version)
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
        let created = client.create_once(
            || client.create_secret(&new),
            |client| async move {
                let mut found = client.secrets(project, "name", name).await?;
                found.retain(|secret| secret.name == name);
                Ok(found)
            },
            |client, copy| async move { client.delete_secret(copy.id).await },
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
        let (secret, client) = (held.info.id, self.platform.client.retrying_not_found());
        let added = client.create_once(
            || client.add_version(secret, &content.value, note),
            |client| async move {
                let mut found = client.versions(secret).await?;
                found.retain(|each| Some(each.revision) > newest && each.description == *note);
                found.sort_by_key(|each| each.revision);
                Ok(found)
            },
            |client, copy| async move { client.delete_version(secret, copy.revision).await },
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
        let (job, client) = (self.job_id()?, &self.platform.client.retrying_not_found());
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
        let attached = attached
            .await
            .map(|made| made.object)
            .during("wire the secrets to the job");
        attached.map_err(|error| {
            if !error.is(Kind::NotFound) && !error.is(Kind::Other) {
                return error;
            }
            let entries = wanted.iter().map(|(target, Pointer { secret, version })| {
                format!("\n  - the {target}: version {version} of the secret {secret}")
            });
            error.and(format!(
                "Each of these must exist in the job's region:{}",
                entries.collect::<String>()
            ))
        })
    }
}
