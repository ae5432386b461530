//! A trigger that does not set `paused` follows its job.
//!
//! Terraform plans a job before its triggers, so in one configuration the job's plan says what it is about to be.
//! Anywhere else the job's note says what it is.

use scaleway::jobs::Definition;
use uuid::Uuid;

use crate::{
    message::{Audience, Explain, Message},
    platform::{During, JobPlan, Platform, Result, note::Note},
};

/// Whether the job is paused, or is about to be. `None` if nothing says.
pub async fn is_job_paused(platform: &Platform, job: Uuid) -> Result<Option<bool>> {
    match platform.job_plan(job).and_then(|planned| planned.is_paused) {
        Some(is_paused) => Ok(Some(is_paused)),
        None => in_account(platform, job).await,
    }
}

async fn in_account(platform: &Platform, job: Uuid) -> Result<Option<bool>> {
    let read = platform.client_for(job).failing_fast();
    match read.definition(job).await {
        Err(error) if error.says_job_is_gone() => Ok(None),
        read => Ok(shows_pause(&read.during("read the trigger's job")?)),
    }
}

/// Without a note, a job that has no schedule may be paused or not.
fn shows_pause(job: &Definition) -> Option<bool> {
    let schedule = job.cron_schedule.schedule.as_ref();
    match Note::of(job) {
        Some(note) => Some(note.paused_since.is_some()),
        None => schedule.filter(|cron| !cron.is_empty()).map(|_| false),
    }
}

/// What a trigger's `paused` is to be, or `None` if only the apply will know. `change` is the one that is planned for
/// its job, `refreshed` what its refresh learnt of the job, and `is_paused` what it is now.
pub fn decide(change: Option<JobPlan>, refreshed: Option<bool>, is_paused: bool) -> Option<bool> {
    match change {
        Some(job) => job.is_paused,
        None => Some(refreshed.unwrap_or(is_paused)),
    }
}

/// Only the state knows that the job is paused, so the apply of a new trigger would not.
pub struct UnnotedPause;

/// Looks for that.
pub async fn check_new(platform: &Platform, job: Uuid) -> Result<Option<UnnotedPause>> {
    let stays_paused = platform
        .job_plan(job)
        .is_some_and(|job| !job.has_change && job.is_paused == Some(true));
    let is_unnoted = stays_paused && in_account(platform, job).await? != Some(true);
    Ok(is_unnoted.then_some(UnnotedPause))
}

impl Explain for UnnotedPause {
    fn explain(&self, _: Audience) -> Message {
        Message::new(
            "A new trigger cannot follow its job's pause",
            "The job is paused, but its variable TF_JOB_META does not say so, and the trigger would fire. Change \
             the job's `description` in this apply, which writes that variable, or set `paused` on the trigger.",
        )
        .at("paused")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_that_changes_decides_and_then_the_refresh() {
        for is_paused in [true, false] {
            for planned in [Some(true), Some(false), None] {
                let change = JobPlan {
                    is_paused: planned,
                    ..JobPlan::default()
                };
                assert_eq!(decide(Some(change), Some(true), is_paused), planned);
            }
            assert_eq!(decide(None, Some(!is_paused), is_paused), Some(!is_paused));
            assert_eq!(decide(None, None, is_paused), Some(is_paused));
        }
    }
}
