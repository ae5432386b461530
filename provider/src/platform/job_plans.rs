//! What a job's own resource has planned. Terraform plans a job before whatever refers to it, so those can ask.

use std::collections::{BTreeSet, HashMap};

use parking_lot::Mutex;
use uuid::Uuid;

use super::Platform;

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

    /// The job's plan, if this process has made one.
    pub fn job_plan(&self, job: Uuid) -> Option<JobPlan> {
        self.singleton::<JobPlans>().0.lock().get(&job).cloned()
    }
}
