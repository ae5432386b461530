//! A project's jobs, secrets, references and unfinished runs, listed once for all the resources of a process.
//!
//! A list is a hint: it may lag, or skip an object. What it lacks is confirmed by id.

use std::collections::HashMap;

use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::{Mutex, MutexGuard};
use scaleway::{
    Kind, LIST_LAG, Optional, Region,
    jobs::{Definition, Reference},
    runs::{Run, Scope, state},
    secrets::SecretInfo,
};
use tokio::time::sleep_until;
use uuid::Uuid;

use super::{During, Error, Freshness, Platform, Result, cache::ListCache};

/// The path of every secret that this provider makes, which IAM conditions can name.
pub const SECRET_FOLDER: &str = "/scwjobs";
/// How many jobs are asked for their references at once.
const CONCURRENT_LISTS: usize = 10;

type WrittenJobs = HashMap<Uuid, Option<(Region, Definition)>>;

#[derive(Default)]
pub(super) struct Lists {
    jobs: ListCache<Definition>,
    /// The jobs that this process has written, which no list may show yet. A deleted one is `None`.
    written_jobs: Mutex<WrittenJobs>,
    secrets: ListCache<SecretInfo>,
    references: ListCache<Reference>,
    unfinished_runs: ListCache<Run>,
}

/// What became of a job.
pub enum Lookup {
    Found(Box<Definition>),
    Deleted,
    /// It is denied and not listed, which only a delete can tell from a missing permission.
    ProbablyDeleted,
}

impl Lookup {
    /// The job, if it is there.
    pub fn found(&self) -> Option<&Definition> {
        match self {
            Self::Found(job) => Some(job),
            Self::Deleted | Self::ProbablyDeleted => None,
        }
    }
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

    /// The project's jobs that `wanted` picks, oldest first. This process's own writes show, however the list lags.
    pub async fn jobs(
        &self,
        project: Uuid,
        freshness: Freshness,
        wanted: impl Fn(&Definition) -> bool,
    ) -> scaleway::Result<Vec<Definition>> {
        let list = self.client.definitions(project);
        let mut jobs = self
            .shared
            .lists
            .jobs
            .find(&self.client, project, freshness, list, &wanted)
            .await?;
        let written = self.written_jobs();
        jobs.retain(|job| !written.contains_key(&job.id));
        for (region, job) in written.values().flatten() {
            if region == self.region() && job.project_id == project && wanted(job) {
                jobs.push(job.clone());
            }
        }
        jobs.sort_by_key(|job| job.created_at);
        Ok(jobs)
    }

    /// Records that this process has created or changed a job.
    pub fn note_job(&self, job: &Definition) {
        self.written_jobs()
            .insert(job.id, Some((self.region().clone(), job.clone())));
    }

    /// Records that this process has deleted a job, and so its references.
    pub async fn note_deleted_job(&self, project: Uuid, job: Uuid) {
        self.written_jobs().insert(job, None);
        let change = |all: &mut Vec<Reference>| all.retain(|each| each.job != job);
        self.shared
            .lists
            .references
            .amend(&self.client, project, change)
            .await;
    }

    fn written_jobs(&self) -> MutexGuard<'_, WrittenJobs> {
        self.shared.lists.written_jobs.lock()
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

    /// Waits until lists show what an apply that ended just before this one has made, and gives the freshness that
    /// asks for such a list. A process waits once, and not at all if it has been going for long enough.
    ///
    /// # Errors
    /// On Ctrl-C.
    pub async fn wait_for_earlier_applies(&self) -> Result<Freshness> {
        let caught_up = self.process_began + self.clock().scaled(LIST_LAG);
        let waited = self.clock().race(sleep_until(caught_up)).await;
        waited.during("wait for new jobs to be listed")?;
        Ok(Freshness::Since(caught_up))
    }

    /// For a plan: the runs that `wanted` picks, on one page of the project's unfinished ones.
    pub async fn unfinished_runs(
        &self,
        project: Uuid,
        wanted: impl Fn(&Run) -> bool,
    ) -> scaleway::Result<Vec<Run>> {
        let list = self
            .client
            .newest_runs(Scope::Project(project), &state::UNFINISHED, usize::MAX);
        let cache = &self.shared.lists.unfinished_runs;
        cache
            .find(&self.client, project, Freshness::Cached, list, wanted)
            .await
    }

    /// The references that `wanted` picks, among those of all the project's jobs.
    ///
    /// Scaleway lists references only by job, so this takes a request for each job, once a minute at most.
    pub async fn references(
        &self,
        project: Uuid,
        freshness: Freshness,
        wanted: impl Fn(&Reference) -> bool,
    ) -> scaleway::Result<Vec<Reference>> {
        let list = self.list_references(project);
        self.shared
            .lists
            .references
            .find(&self.client, project, freshness, list, wanted)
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

    /// Records that this process has made a reference, or pointed it elsewhere.
    pub async fn note_reference(&self, project: Uuid, reference: &Reference) {
        let change = |all: &mut Vec<Reference>| {
            all.retain(|each| each.id != reference.id);
            all.push(reference.clone());
        };
        self.shared
            .lists
            .references
            .amend(&self.client, project, change)
            .await;
    }

    /// Records that this process has deleted a reference.
    pub async fn note_deleted_reference(&self, project: Uuid, id: Uuid) {
        let change = |all: &mut Vec<Reference>| all.retain(|each| each.id != id);
        self.shared
            .lists
            .references
            .amend(&self.client, project, change)
            .await;
    }
}
