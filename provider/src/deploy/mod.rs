//! Giving jobs a new image, after one of them has run it successfully.
//!
//! Nothing here has to survive a kill. The first job's [`Deployment`](crate::platform::Deployment) names the run that
//! is to happen once, and a job that has the image needs no write.

mod error;
mod first;
mod fleet;
mod messages;
mod others;
mod rollback;
mod select;

use scaleway::Id;

pub use self::{
    error::Error,
    fleet::{Fleet, Member},
    rollback::Rollback,
    select::select,
};
use crate::run::Listener;

/// The run that the first job has had with the image.
#[derive(Debug)]
pub struct FirstRun {
    pub id: Id,
    /// Whether an earlier deploy had it, so that this one has skipped it.
    pub is_earlier: bool,
}

/// Deploys the fleet's image. Afterwards the fleet tells what each job has, also after an error.
///
/// # Errors
/// Unless the first job's run has succeeded, and every job was then seen to have the image.
pub async fn deploy(
    fleet: &mut Fleet,
    shows_logs: bool,
    listener: Listener<'_>,
) -> Result<(), Error> {
    if let Some(first) = &mut fleet.first {
        fleet.first_run = Some(first::run(first, &fleet.image, shows_logs, listener).await?);
        // That may have taken long.
        others::refresh(&mut fleet.others).await?;
    }
    others::set_all(fleet).await
}

/// Only finds out whether a deploy would skip the first job's run.
///
/// # Errors
/// If its history cannot be read.
pub async fn rehearse(fleet: &mut Fleet) -> Result<(), Error> {
    if let Some(first) = &fleet.first {
        fleet.first_run = first::earlier_success(first, &fleet.image).await?;
    }
    Ok(())
}
