//! Waiting for the moment at which a job can take its identity's new key.
//!
//! A run has its access key from when it was made, and reads its secret key anew for each attempt.

use std::time::Duration;

use scaleway::jobs::{Definition, Target};

use super::{Error, Result, Settings};
use crate::{
    job_secrets::Observed,
    platform::{During, Platform, job_key},
    run,
    secret_store::is_released,
};

const BETWEEN_LOOKS: Duration = Duration::from_secs(2);
/// Ten minutes.
const MOST_LOOKS: u32 = 300;

/// Whether the job is to leave a key that has not been revoked.
pub fn leaves_working_key(current: &Settings, wanted: &Settings, observed: &Observed) -> bool {
    let access_key = |settings: &Settings| settings.variables().remove(job_key::ACCESS_KEY);
    let reference = observed
        .references
        .own_at(&Target::Variable(job_key::SECRET_KEY.to_owned()));
    let secret = reference.and_then(|it| observed.secrets.get(it.pointer.secret));
    wanted.identity.is_some()
        && access_key(current).is_some_and(|old| Some(old) != access_key(wanted))
        && !secret.is_some_and(is_released)
}

/// Waits until no run of the job may begin another attempt.
pub async fn wait_for_attempts(platform: &Platform, job: &Definition) -> Result<()> {
    let mut looks = 0;
    loop {
        let runs = run::unfinished(platform, job).await.map_err(Box::new)?;
        let Some(run) = runs
            .iter()
            .find(|run| job.retries() > 0 || !run.has_begun())
        else {
            return Ok(());
        };
        looks += 1;
        if looks == MOST_LOOKS {
            return Err(Error::RunNeedsOldKey {
                run: platform.id(run.id),
            });
        }
        let pause = platform.clock().sleep(BETWEEN_LOOKS).await;
        pause.during("wait for a run that still needs the old key")?;
    }
}
