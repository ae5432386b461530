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

use futures::future::join_all;
use scaleway::Id;

pub use self::{
    error::Error,
    fleet::{Fleet, Member},
    rollback::{Rollback, WayBack, way_back},
    select::{look_for_more, select},
};
use crate::run::Listener;

/// The run with which the first job has succeeded.
#[derive(Debug)]
pub struct FirstRun {
    pub id: Id,
    /// Whether an earlier deploy has recorded it, so that this one skips it.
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
    let outcome = take_steps(fleet, shows_logs, listener).await;
    if outcome.is_err() {
        // Another deploy may have changed them too.
        let members = fleet.first.iter_mut().chain(&mut fleet.others);
        join_all(members.map(Member::take_last_look)).await;
    }
    outcome
}

async fn take_steps(
    fleet: &mut Fleet,
    shows_logs: bool,
    listener: Listener<'_>,
) -> Result<(), Error> {
    fleet.first_run = None;
    if let Some(first) = &mut fleet.first {
        first::wait_for_turn(first, listener).await?;
    }
    fleet.correct_old_images();
    if let Some(first) = &mut fleet.first {
        let run = first::run(first, shows_logs, listener).await?;
        first::record(first, fleet.first_run.insert(run)).await?;
        // That may have taken long.
        others::refresh(&mut fleet.others).await?;
        fleet.correct_old_images();
    }
    others::set_all(fleet).await?;
    look_for_more(fleet).await
}
