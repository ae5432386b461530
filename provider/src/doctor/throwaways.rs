//! Making the objects that the probes work on, and remembering each.

use std::{collections::BTreeSet, sync::OnceLock, time::Duration};

use parking_lot::{Mutex, MutexGuard};
use scaleway::{
    Client, GoDuration, Result,
    cockpit::NewToken,
    iam::{Entities, Entity, EntityFields, Rule},
    jobs::{CronConfig, Definition, DefinitionFields, Trigger, TriggerFields},
    secrets::{NewSecret, SecretInfo},
};
use tokio::time::Instant;
use uuid::Uuid;

use super::inventory::{Object, ObjectKind};
use crate::{
    doctor::DoctorName,
    platform::{Platform, SECRET_FOLDER},
};

const DESCRIPTION: &str = "Made by scwjobs doctor, which removes it within minutes.";
/// In the description of a doctor's first job, before the id of a job that it deletes with its parts in place.
const DELETING: &str = " Deleting: ";
const IMAGE: &str = "docker.io/library/alpine:3";

/// The maker of one doctor's objects. Only the create of a job is tried again after a lost answer, since all else
/// depends on those. Whatever a lost answer made is found by its name, and removed with the rest.
pub struct Throwaways<'a> {
    pub platform: &'a Platform,
    pub project: Uuid,
    pub name: &'a DoctorName,
    heart: OnceLock<Uuid>,
    made: Mutex<Made>,
}

/// What a doctor knows itself to have made.
#[derive(Clone, Default)]
pub struct Made {
    pub objects: BTreeSet<Object>,
    /// When a create last ended without telling whether it had made something.
    pub last_doubt: Option<Instant>,
}

impl<'a> Throwaways<'a> {
    pub fn new(platform: &'a Platform, project: Uuid, name: &'a DoctorName) -> Self {
        Self {
            platform,
            project,
            name,
            heart: OnceLock::new(),
            made: Mutex::default(),
        }
    }

    pub fn made(&self) -> MutexGuard<'_, Made> {
        self.made.lock()
    }

    fn client(&self) -> &Client {
        &self.platform.client
    }

    fn note<T>(&self, created: Result<T>, object: impl FnOnce(&T) -> Object) -> Result<T> {
        let mut made = self.made();
        match &created {
            Ok(created) => drop(made.objects.insert(object(created))),
            Err(error) if error.is_not_implemented() => {}
            Err(error) if error.is_uncertain() => made.last_doubt = Some(Instant::now()),
            Err(_) => {}
        }
        created
    }

    /// The job that shows the doctor to be at work.
    pub async fn heart(&self) -> Result<Definition> {
        let name = self.name.as_str();
        let fields = self.smallest_job(name, DefinitionFields::default());
        let heart = self.create_job(ObjectKind::Heart, name, &fields).await?;
        self.heart.get_or_init(|| heart.id);
        Ok(heart)
    }

    /// A small job that runs `true`, except as `changes` say.
    pub async fn job(&self, purpose: &str, changes: DefinitionFields) -> Result<Definition> {
        let name = self.name.of(purpose);
        let fields = self.smallest_job(&name, changes);
        self.create_job(ObjectKind::Job, &name, &fields).await
    }

    async fn create_job(
        &self,
        kind: ObjectKind,
        name: &str,
        fields: &DefinitionFields,
    ) -> Result<Definition> {
        let send = || async {
            let created = self.client().create_definition(fields).await;
            self.note(created, |job| kind.object(job.id, name))
        };
        let list = |client: Client| async move {
            let mut jobs = client.definitions(self.project).await?;
            jobs.retain(|job| job.name == name);
            Ok(jobs)
        };
        let discard =
            |client: Client, job: Definition| async move { client.delete_definition(job.id).await };
        self.client().create_once(send, list, discard).await
    }

    /// The sizes are the smallest that were recorded being accepted.
    fn smallest_job(&self, name: &str, changes: DefinitionFields) -> DefinitionFields {
        let a_minute = GoDuration(Duration::from_secs(60));
        DefinitionFields {
            project_id: Some(self.project),
            name: Some(name.to_owned()),
            description: Some(DESCRIPTION.to_owned()),
            cpu_limit: Some(120),
            memory_limit: Some(128),
            local_storage_capacity: Some(1000),
            image_uri: changes.image_uri.or(Some(IMAGE.to_owned())),
            startup_command: changes.startup_command.or(Some(vec!["true".to_owned()])),
            job_timeout: changes.job_timeout.or(Some(a_minute)),
            ..changes
        }
    }

    /// Deletes a job with its references and triggers in place. They may outlive it, and nothing would then
    /// lead to them, so its id is first written where the next doctor looks.
    pub async fn delete_job_whole(&self, job: Uuid) -> Result<()> {
        if let Some(&heart) = self.heart.get() {
            let note = DefinitionFields {
                description: Some(format!("{DESCRIPTION}{DELETING}{job}")),
                ..DefinitionFields::default()
            };
            self.client().update_definition(heart, &note).await?;
        }
        self.client().delete_definition(job).await
    }

    pub async fn trigger(&self, job: Uuid, purpose: &str, schedule: &str) -> Result<Trigger> {
        let fields = TriggerFields {
            name: self.name.of(purpose),
            cron_config: CronConfig {
                schedule: schedule.to_owned(),
                timezone: "UTC".to_owned(),
                ..CronConfig::default()
            },
        };
        let created = self.client().create_trigger(job, &fields).await;
        self.note(created, |trigger| {
            ObjectKind::Trigger.object(trigger.id, &fields.name)
        })
    }

    /// An empty secret, in the folder that the provider's own are in.
    pub async fn secret(&self, purpose: &str) -> Result<SecretInfo> {
        let name = self.name.of(purpose);
        let fields = NewSecret {
            project_id: self.project,
            name: &name,
            path: SECRET_FOLDER,
            description: DESCRIPTION,
            tags: &[],
        };
        let created = self.client().create_secret(&fields).await;
        self.note(created, |secret| {
            ObjectKind::Secret.object(secret.id, &name)
        })
    }

    pub async fn application(&self, organization: Uuid) -> Result<Entity> {
        let name = self.name.of("runner");
        let fields = EntityFields {
            organization_id: Some(organization),
            name: &name,
            description: Some(DESCRIPTION),
            ..EntityFields::default()
        };
        let kind = Entities::Applications;
        let created = self.client().create_entity(kind, &fields).await;
        self.note(created, |made| {
            ObjectKind::Application.object(made.id, &name)
        })
    }

    /// A policy that gives the application `sets` on the project.
    pub async fn policy(
        &self,
        application: &Entity,
        purpose: &str,
        sets: &[&str],
    ) -> Result<Entity> {
        let name = self.name.of(purpose);
        let rules = [Rule {
            permission_set_names: sets.iter().map(ToString::to_string).collect(),
            project_ids: [self.project].into(),
            condition: String::new(),
        }];
        let fields = EntityFields {
            organization_id: Some(application.organization_id),
            name: &name,
            description: Some(DESCRIPTION),
            tags: &[],
            application_id: Some(application.id),
            rules: Some(&rules),
        };
        let kind = Entities::Policies;
        let created = self.client().create_entity(kind, &fields).await;
        self.note(created, |made| ObjectKind::Policy.object(made.id, &name))
    }

    pub async fn log_token(&self) -> Result<NewToken> {
        let name = self.name.of("logs");
        let created = self.client().create_log_token(self.project, &name).await;
        self.note(created, |token| ObjectKind::Token.object(token.id, &name))
    }
}

/// The job that [`Throwaways::delete_job_whole`] has named in a doctor's first job.
pub fn job_deleted_whole(heart: &Definition) -> Option<Uuid> {
    heart.description.split_once(DELETING)?.1.parse().ok()
}
