//! What still starts a paused job.

use super::{Job, Result, Warning};
use crate::platform::{During, Platform};

/// Looks for triggers, which a job's `paused` does not reach.
pub async fn check_for_triggers(platform: &Platform, job: &Job) -> Result<Option<Warning>> {
    let listed = platform.client.triggers(job.id).await;
    let listed = listed.during("list the triggers of a paused job")?;
    let triggers: Vec<_> = listed.into_iter().map(|trigger| trigger.name).collect();
    Ok((!triggers.is_empty()).then(|| Warning::LiveTriggers {
        name: job.settings.name.clone(),
        triggers,
    }))
}
