//! Finding the objects of doctors by their names.

use std::collections::{BTreeMap, BTreeSet};

use scaleway::{Kind, iam::Entities};
use uuid::Uuid;

use crate::{
    doctor::DoctorName,
    platform::{self, During, Platform, SECRET_FOLDER},
};

/// The kinds of a doctor's objects, in the order in which they are removed. Runs and references go with their
/// job, and keys with their application.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ObjectKind {
    Policy,
    Application,
    Token,
    Trigger,
    Job,
    Secret,
    /// The job that shows the doctor to be at work.
    Heart,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Object {
    pub kind: ObjectKind,
    pub id: Uuid,
    pub name: String,
}

/// The objects of all doctors of a project and region, as far as lists show them to this key.
pub struct Inventory {
    objects: BTreeMap<DoctorName, BTreeSet<Object>>,
    /// A list that could not be read, although the key may be allowed to.
    pub failure: Option<platform::Error>,
    /// Why the other lists that are missing could not be asked for: the key's rights, or no organization.
    pub out_of_reach: Vec<platform::Error>,
}

impl Inventory {
    pub async fn take(platform: &Platform, project: Uuid) -> Self {
        let (jobs, secrets, tokens, applications, policies) = tokio::join!(
            jobs(platform, project),
            secrets(platform, project),
            tokens(platform, project),
            entities(platform, Entities::Applications, ObjectKind::Application),
            entities(platform, Entities::Policies, ObjectKind::Policy),
        );
        let mut inventory = Self {
            objects: BTreeMap::new(),
            failure: None,
            out_of_reach: Vec::new(),
        };
        // The jobs tell who is at work, so even a 403 for them is a failure.
        match jobs {
            Ok(objects) => inventory.add(objects, platform, project),
            Err(error) => inventory.failure = Some(error),
        }
        for list in [secrets, tokens, applications, policies] {
            match list {
                Ok(objects) => inventory.add(objects, platform, project),
                Err(error) if error.is(Kind::Denied) || error.api().is_none() => {
                    inventory.out_of_reach.push(error)
                }
                Err(error) => inventory.failure = Some(error),
            }
        }
        inventory
    }

    fn add(&mut self, listed: Vec<Object>, platform: &Platform, project: Uuid) {
        for mut object in listed {
            let Some(doctor) = DoctorName::behind(&object.name, project, platform.region()) else {
                continue;
            };
            if object.kind == ObjectKind::Job && object.name == doctor.as_str() {
                object.kind = ObjectKind::Heart;
            }
            self.objects.entry(doctor).or_default().insert(object);
        }
    }

    pub fn doctors(&self) -> impl Iterator<Item = &DoctorName> {
        self.objects.keys()
    }

    pub fn of(&self, doctor: &DoctorName) -> BTreeSet<Object> {
        self.objects.get(doctor).cloned().unwrap_or_default()
    }

    /// The job that shows the doctor to be at work, if it is listed.
    pub fn heart_of(&self, doctor: &DoctorName) -> Option<Uuid> {
        let mut objects = self.objects.get(doctor)?.iter();
        let heart = objects.find(|object| object.kind == ObjectKind::Heart)?;
        Some(heart.id)
    }
}

type Listed = platform::Result<Vec<Object>>;

impl ObjectKind {
    pub fn object(self, id: Uuid, name: &str) -> Object {
        Object {
            kind: self,
            id,
            name: name.to_owned(),
        }
    }
}

async fn jobs(platform: &Platform, project: Uuid) -> Listed {
    let jobs = platform.client.definitions(project).await;
    let jobs = jobs.during("list the jobs")?.into_iter();
    Ok(jobs
        .map(|job| ObjectKind::Job.object(job.id, &job.name))
        .collect())
}

async fn secrets(platform: &Platform, project: Uuid) -> Listed {
    let client = &platform.client;
    let secrets = client.secrets(project, "path", SECRET_FOLDER).await;
    let secrets = secrets.during("list the secrets")?.into_iter();
    Ok(secrets
        .map(|secret| ObjectKind::Secret.object(secret.id, &secret.name))
        .collect())
}

async fn tokens(platform: &Platform, project: Uuid) -> Listed {
    let tokens = platform.client.tokens(project).await;
    let tokens = tokens.during("list the tokens")?.into_iter();
    Ok(tokens
        .map(|token| ObjectKind::Token.object(token.id, &token.name))
        .collect())
}

async fn entities(platform: &Platform, entities: Entities, kind: ObjectKind) -> Listed {
    let organization = platform.default_organization()?;
    let listed = platform.client.all_entities(entities, organization).await;
    let listed = listed.during("list IAM's objects")?.into_iter();
    Ok(listed
        .map(|entity| kind.object(entity.id, &entity.name))
        .collect())
}

/// Counts one doctor's objects by kind, as in `2 jobs, 1 token, named scwjobs-doctor-0123456789abcdef*`.
pub fn describe<'a>(objects: impl IntoIterator<Item = &'a Object>) -> String {
    let mut counts = BTreeMap::new();
    let mut doctor = "";
    for object in objects {
        let nouns = match object.kind {
            ObjectKind::Policy => ["policy", "policies"],
            ObjectKind::Application => {
                ["application with its keys", "applications with their keys"]
            }
            ObjectKind::Token => ["log token", "log tokens"],
            ObjectKind::Trigger => ["trigger", "triggers"],
            ObjectKind::Job | ObjectKind::Heart => ["job", "jobs"],
            ObjectKind::Secret => ["secret", "secrets"],
        };
        *counts.entry(nouns).or_insert(0) += 1;
        doctor = object.name.get(..DoctorName::LENGTH).unwrap_or_default();
    }
    let mut parts = Vec::new();
    for ([one, many], count) in counts {
        parts.push(format!("{count} {}", if count == 1 { one } else { many }));
    }
    format!("{}, named {doctor}*", parts.join(", "))
}
