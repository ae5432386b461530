//! Waiting for the moment at which a job can take its identity's new key.
//!
//! A run has its access key from when it was made, and reads its secret key anew for each attempt.

use std::time::Duration;

use jiff::Timestamp;
use scaleway::{
    Kind, LIST_LAG,
    jobs::{CronConfig, Definition, Target},
};
use tokio::time::Instant;

use super::{Error, Result, Settings, Spec, credentials};
use crate::{
    job_secrets::Observed,
    platform::{During, Platform, job_key},
    run, schedule,
    secret_store::is_released,
};

/// How long what [`wait_for_quiet`] has seen is relied on.
const QUIET_FOR: Duration = Duration::from_secs(10);
/// How long it may take to restore a job that has waited in vain, even after Ctrl-C.
pub const TO_GO_BACK: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_secs(2);
/// Ten minutes.
const MOST_POLLS: u32 = 300;

/// The access key that the job is to leave, if it has both halves of it and that is not known to be dead.
pub fn key_to_leave(
    platform: &Platform,
    current: &Settings,
    spec: &Spec,
    observed: &Observed,
) -> Option<String> {
    spec.settings.identity.as_ref()?;
    let target = Target::Variable(job_key::SECRET_KEY.to_owned());
    let pointer = &observed.references.own_at(&target)?.pointer;
    let is_half_moved = spec.existing_secrets().iter().any(|(at, new)| {
        credentials::is_secret(at.as_str()) && observed.references.points(at, new)
    });
    let is_revoked = observed
        .secrets
        .get(pointer.secret)
        .is_some_and(is_released);
    let life = current.key().and_then(|key| key.life);
    let has_expired = life.is_some_and(|life| life.expires_at() <= platform.now());
    let access_key = |settings: &Settings| settings.variables().remove(job_key::ACCESS_KEY);
    let old = access_key(current).filter(|old| Some(old) != access_key(&spec.settings).as_ref());
    old.filter(|_| !is_half_moved && !is_revoked && !has_expired)
}

/// The watch for that moment, throughout one update.
pub struct Quiet<'a> {
    platform: &'a Platform,
    /// With the schedule that it had before the update.
    job: &'a Definition,
    old_key: Option<String>,
    seen_at: Option<Instant>,
}

impl<'a> Quiet<'a> {
    pub fn new(platform: &'a Platform, job: &'a Definition, old_key: Option<String>) -> Self {
        Self {
            platform,
            job,
            old_key,
            seen_at: None,
        }
    }

    /// Returns at once if the job leaves no key, or has just been seen quiet.
    pub async fn wait(&mut self) -> Result<()> {
        if let Some(old_key) = &self.old_key
            && self.seen_at.is_none_or(|at| at.elapsed() > QUIET_FOR)
        {
            wait_for_quiet(self.platform, self.job, old_key).await?;
            self.seen_at = Some(Instant::now());
        }
        Ok(())
    }
}

/// Waits until no firing is near and no run of the job may begin another attempt, unless IAM says that the `old_key`
/// is gone.
async fn wait_for_quiet(platform: &Platform, job: &Definition, old_key: &str) -> Result<()> {
    let schedules = schedules_of(platform, job).await?;
    let mut polls = 0;
    loop {
        let runs = run::unfinished(platform, job).await.map_err(Box::new)?;
        let run = runs
            .iter()
            .find(|run| job.retries() > 0 || !run.has_begun());
        if run.is_none()
            && !schedules
                .iter()
                .any(|each| fires_near(each, platform.now()))
        {
            return Ok(());
        }
        if polls == 0
            && let Err(error) = platform.client.failing_fast().api_key(old_key).await
            && error.is(Kind::NotFound)
        {
            return Ok(());
        }
        polls += 1;
        if let Some(run) = run.filter(|_| polls >= MOST_POLLS) {
            return Err(Error::RunNeedsOldKey {
                run: platform.id(run.id),
            });
        }
        let pause = platform.clock().sleep(POLL_INTERVAL).await;
        pause.during("wait for a run that still needs the old key")?;
    }
}

/// Those of the job's triggers, and its own.
async fn schedules_of(platform: &Platform, job: &Definition) -> Result<Vec<CronConfig>> {
    let triggers = platform.client.triggers(job.id).await;
    let triggers = triggers.during("list the job's triggers")?;
    let own = CronConfig {
        schedule: job.cron_schedule.schedule.clone().unwrap_or_default(),
        timezone: job.cron_schedule.timezone.clone().unwrap_or_default(),
        ..CronConfig::default()
    };
    let of_triggers = triggers.into_iter().map(|trigger| trigger.cron_config);
    Ok(of_triggers.chain([own]).collect())
}

/// Whether it has fired so lately that no list need show the run yet, or fires as soon.
fn fires_near(config: &CronConfig, now: Timestamp) -> bool {
    let (Ok(cron), Ok(zone), Ok(from)) = (
        schedule::schedule(&config.schedule),
        schedule::time_zone(&config.timezone),
        now.checked_sub(LIST_LAG),
    ) else {
        return false;
    };
    let next = schedule::fire_times(&cron, zone, from).next();
    next.is_some_and(|next| now.duration_until(next.timestamp()).unsigned_abs() <= LIST_LAG)
}
