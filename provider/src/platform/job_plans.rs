//! What a job's own resource has planned. Terraform plans a job before whatever refers to it, so those can ask.

use std::collections::{BTreeSet, HashMap};

use parking_lot::Mutex;
use uuid::Uuid;

use super::{During, Platform, Result};

/// A value that is `None` is unknown until apply. There is no `Debug`, as a command may hold secrets.
#[derive(Clone, Default)]
pub struct JobPlan {
    /// Whether the plan changes anything of the job.
    pub has_change: bool,
    pub is_paused: Option<bool>,
    pub command: Option<Vec<String>>,
    pub args: Option<Vec<String>>,
    /// The [marks](super::note::reference_mark) of the references that it may remove.
    pub dropped_references: BTreeSet<String>,
}

#[derive(Default)]
struct JobPlans(Mutex<HashMap<Uuid, JobPlan>>);

impl Platform {
    pub fn note_job_plan(&self, job: Uuid, plan: JobPlan) {
        self.singleton::<JobPlans>().0.lock().insert(job, plan);
    }

    /// The job's plan, if this process has planned a change to it. An apply plans only those jobs again, so it gets
    /// the same answer as its plan did.
    pub fn job_change(&self, job: Uuid) -> Option<JobPlan> {
        self.job_plan(job).filter(|plan| plan.has_change)
    }

    /// The command and the arguments that the job has, or is about to get. `None` if they are unknown until apply, or
    /// if the job is gone or denied, which a write reports.
    ///
    /// # Errors
    /// If the job cannot be read for another reason.
    pub async fn job_words(&self, job: Uuid) -> Result<Option<(Vec<String>, Vec<String>)>> {
        if let Some(planned) = self.job_plan(job) {
            return Ok(planned.command.zip(planned.args));
        }
        match self.client.seen_job(job).await {
            Err(error) if error.says_job_is_gone() => Ok(None),
            seen => {
                let seen = seen.during(format!("read the job {}", self.id(job)))?;
                Ok(Some((seen.startup_command, seen.args)))
            }
        }
    }

    /// The job's plan, if this process has made one.
    pub fn job_plan(&self, job: Uuid) -> Option<JobPlan> {
        self.singleton::<JobPlans>().0.lock().get(&job).cloned()
    }
}
