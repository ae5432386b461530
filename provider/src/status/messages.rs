//! The warnings of a status.

use scaleway::{Id, Region};
use uuid::Uuid;

use super::JobStatus;
use crate::message::{Audience, Explain, Message};

/// Two firings of one schedule that were going at once, and are not any more.
pub struct Overlapped {
    job: String,
    trigger: Option<String>,
    run: Id,
}

pub fn overlapped(statuses: &[JobStatus]) -> Vec<Overlapped> {
    let mut all = Vec::new();
    for job in statuses {
        for overlap in &job.past_overlaps {
            all.extend(job.run_id(overlap).map(|run| Overlapped {
                job: job.name.clone(),
                trigger: overlap.trigger.clone(),
                run,
            }));
        }
    }
    all
}

impl Explain for Overlapped {
    fn explain(&self, _: Audience) -> Message {
        let Self { job, trigger, run } = self;
        let schedule = match trigger {
            Some(name) => format!("the trigger {name}"),
            None => "its schedule".to_owned(),
        };
        Message::new(
            format!("Two runs of {job} overlapped"),
            format!("The run {run} was still going when {schedule} began the next."),
        )
    }
}

/// A project with nothing to judge, which is more likely the wrong project or region.
pub struct NoJob {
    pub project: Uuid,
    pub region: Region,
}

impl Explain for NoJob {
    fn explain(&self, audience: Audience) -> Message {
        let Self { project, region } = self;
        let settings = match audience {
            Audience::Terraform => "`project_id` and `region`",
            Audience::CommandLine => "--project and --region",
        };
        let detail = format!("The project {project} has none in {region}. Check {settings}.");
        Message::new("There is no job", detail)
    }
}
