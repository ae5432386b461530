//! What answers have said of each job, so that it need not be read again for that.

use std::collections::HashMap;

use parking_lot::{Mutex, MutexGuard};
use uuid::Uuid;

use crate::{Client, Result, jobs::Definition};

/// A part of a job, as it was last seen. It has no `Debug`, as a command may hold secrets.
#[derive(Clone)]
pub struct SeenJob {
    /// It never changes.
    pub project_id: Uuid,
    /// It may have changed since.
    pub startup_command: Vec<String>,
    /// They may have changed since.
    pub args: Vec<String>,
}

#[derive(Default)]
pub struct SeenJobs(Mutex<HashMap<Uuid, SeenJob>>);

impl From<&Definition> for SeenJob {
    fn from(job: &Definition) -> Self {
        Self {
            project_id: job.project_id,
            startup_command: job.startup_command.clone(),
            args: job.args.clone(),
        }
    }
}

impl SeenJobs {
    fn all(&self) -> MutexGuard<'_, HashMap<Uuid, SeenJob>> {
        self.0.lock()
    }

    pub fn note(&self, job: &Definition) {
        self.all().insert(job.id, job.into());
    }
}

impl Client {
    /// The job as this process last saw it. It is read only if no answer has shown it yet.
    pub async fn seen_job(&self, id: Uuid) -> Result<SeenJob> {
        let seen = self.seen_jobs().all().get(&id).cloned();
        match seen {
            Some(job) => Ok(job),
            None => Ok((&self.definition(id).await?).into()),
        }
    }
}
