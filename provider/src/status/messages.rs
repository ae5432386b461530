//! The warnings of a status.

use scaleway::Region;
use uuid::Uuid;

use super::JobStatus;
use crate::message::{Audience, Explain, Message};

/// A schedule whose times cannot be worked out.
pub struct UnreadSchedule {
    job: String,
    schedule: String,
    timezone: String,
}

pub fn unread_schedules(statuses: &[JobStatus]) -> Vec<UnreadSchedule> {
    let mut unread = Vec::new();
    for job in statuses {
        for timetable in job
            .timetables
            .iter()
            .filter(|timetable| !timetable.is_understood())
        {
            unread.push(UnreadSchedule {
                job: job.name.clone(),
                schedule: timetable.config.schedule.clone(),
                timezone: timetable.config.timezone.clone(),
            });
        }
    }
    unread
}

impl Explain for UnreadSchedule {
    fn explain(&self, _: Audience) -> Message {
        let Self {
            job,
            schedule,
            timezone,
        } = self;
        Message::new(
            format!("A missed firing of {job} would go unnoticed"),
            format!(
                "The times of {schedule:?} in {timezone:?} cannot be worked out, so only its runs are judged. Use \
                 numbers, names and the operators * , - and /, in an IANA time zone."
            ),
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
