//! The one warning of a status.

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
