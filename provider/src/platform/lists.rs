//! A project's jobs, secrets and references, listed once for all the resources of a process.
//!
//! A list is a hint: it may lag, or skip an object. What it lacks is confirmed by id.

use futures::{StreamExt, TryStreamExt, stream};
use scaleway::{
    Kind, Optional,
    jobs::{Definition, Reference},
    secrets::SecretInfo,
};
use uuid::Uuid;

use super::{During, Error, Freshness, Platform, Result, cache::ListCache};

/// The path of every secret that this provider makes, which IAM conditions can name.
pub const SECRET_FOLDER: &str = "/scwjobs";
/// How many jobs are asked for their references at once.
const CONCURRENT_LISTS: usize = 10;

#[derive(Default)]
pub(super) struct Lists {
    jobs: ListCache<Definition>,
    secrets: ListCache<SecretInfo>,
    references: ListCache<Reference>,
}

/// What became of a job.
pub enum Lookup {
    Found(Box<Definition>),
    Deleted,
    /// It is denied and not listed, which only a delete can tell from a missing permission.
    ProbablyDeleted,
}

impl Platform {
    /// Reads a job that must exist.
    ///
    /// # Errors
    /// [`Error::NoSuchJob`] if it does not.
    pub async fn job(&self, id: Uuid) -> Result<Definition> {
        match self.client_for(id).definition(id).await {
            Err(error) if error.is(Kind::NotFound) => Err(Error::NoSuchJob {
                id: self.id(id),
                source: Box::new(error),
            }),
            read => read.during(format!("read the job {}", self.id(id))),
        }
    }

    /// Reads a job of `project` that may have been deleted.
    pub async fn look_up_job(&self, project: Uuid, id: Uuid) -> Result<Lookup> {
        match self.client.definition(id).await {
            Err(error) if error.is(Kind::NotFound) => Ok(Lookup::Deleted),
            // Rights on Jobs cover a whole project, so a key that can list it can read its jobs.
            Err(error) if error.is(Kind::Denied) => {
                let listed = self
                    .jobs(project, Freshness::Fresh, |job| job.id == id)
                    .await;
                match listed.during("list the project's jobs")?.pop() {
                    Some(job) => Ok(Lookup::Found(Box::new(job))),
                    None => Ok(Lookup::ProbablyDeleted),
                }
            }
            read => Ok(Lookup::Found(Box::new(read.during("read the job")?))),
        }
    }

    /// The project's jobs that `wanted` picks, oldest first.
    pub async fn jobs(
        &self,
        project: Uuid,
        freshness: Freshness,
        wanted: impl Fn(&Definition) -> bool,
    ) -> scaleway::Result<Vec<Definition>> {
        let list = self.client.definitions(project);
        self.shared
            .lists
            .jobs
            .find(&self.client, project, freshness, list, wanted)
            .await
    }

    /// Records that this process has created or changed a job.
    pub async fn note_job(&self, job: &Definition) {
        let change = |all: &mut Vec<Definition>| {
            all.retain(|each| each.id != job.id);
            all.push(job.clone());
        };
        self.shared
            .lists
            .jobs
            .amend(&self.client, job.project_id, change)
            .await;
    }

    /// Records that this process has deleted a job, and so its references.
    pub async fn note_deleted_job(&self, project: Uuid, job: Uuid) {
        let Lists {
            jobs, references, ..
        } = &self.shared.lists;
        jobs.amend(&self.client, project, |all| {
            all.retain(|each| each.id != job)
        })
        .await;
        references
            .amend(&self.client, project, |all| {
                all.retain(|each| each.job != job)
            })
            .await;
    }

    /// The live secrets in [`SECRET_FOLDER`] that `wanted` picks, oldest first.
    pub async fn secrets(
        &self,
        project: Uuid,
        freshness: Freshness,
        wanted: impl Fn(&SecretInfo) -> bool,
    ) -> scaleway::Result<Vec<SecretInfo>> {
        let list = self.client.secrets(project, "path", SECRET_FOLDER);
        self.shared
            .lists
            .secrets
            .find(&self.client, project, freshness, list, wanted)
            .await
    }

    /// The references that `wanted` picks, among those of all the project's jobs.
    ///
    /// Scaleway lists references only by job, so this takes a request for each job, once a minute at most.
    pub async fn references(
        &self,
        project: Uuid,
        wanted: impl Fn(&Reference) -> bool,
    ) -> scaleway::Result<Vec<Reference>> {
        let list = self.list_references(project);
        self.shared
            .lists
            .references
            .find(&self.client, project, Freshness::Cached, list, wanted)
            .await
    }

    async fn list_references(&self, project: Uuid) -> scaleway::Result<Vec<Reference>> {
        let jobs = self.jobs(project, Freshness::Fresh, |_| true).await?;
        let ids: Vec<Uuid> = jobs.iter().map(|job| job.id).collect();
        let client = &self.client.failing_fast();
        let lists = stream::iter(ids).map(|job| async move {
            match client.references(job).await.optional() {
                // A key that can list the project is denied only a job that has been deleted.
                Err(error) if error.is(Kind::Denied) => Ok(Vec::new()),
                listed => listed.map(Option::unwrap_or_default),
            }
        });
        lists.buffer_unordered(CONCURRENT_LISTS).try_concat().await
    }

    /// Records the references that a job has now, after this process has changed them.
    pub async fn note_references(&self, project: Uuid, job: Uuid, now: &[Reference]) {
        let change = |all: &mut Vec<Reference>| {
            all.retain(|each| each.job != job);
            all.extend_from_slice(now);
        };
        self.shared
            .lists
            .references
            .amend(&self.client, project, change)
            .await;
    }
}
