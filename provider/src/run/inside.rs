//! The run whose program this process is, when `scwjobs` is itself a job.

use std::time::Duration;

use scaleway::{
    LIST_LAG,
    jobs::Definition,
    runs::{Run, state},
};
use uuid::Uuid;

use super::{Result, history, retry};
use crate::platform::{During, Platform};

const BETWEEN_LISTS: Duration = Duration::from_secs(1);
const MOST_LISTS: u32 = 120;

/// The process's own run, once lists have caught up with it. They then show every run that was made before it.
pub struct Inside {
    /// In the run's region.
    pub platform: Platform,
    pub job: Definition,
    pub run: Run,
    /// Itself, unless Scaleway has made it as the retry of another.
    pub first_attempt: Run,
    /// The runs of the job that came first, and were listed as ones that [may yet act](may_yet_act).
    earlier: Vec<Run>,
}

impl Inside {
    /// # Errors
    /// If the job has no such run, or lists do not show it within two minutes.
    pub async fn find(platform: Platform, job: Uuid, run: Uuid) -> Result<Self> {
        let (job, listed) = tokio::try_join!(
            async { Ok(platform.job(job).await?) },
            list_with(&platform, job, run)
        )?;
        let own = listed.iter().find(|each| each.id == run);
        let own = own.expect("the list shows it").clone();
        let mut groups = retry::first_and_last_attempts(listed, job.retries());
        let place = groups
            .iter()
            .position(|(first, last)| [first.id, last.id].contains(&run));
        let first = place.map(|place| groups.split_off(place).remove(0).0);
        // A run that has had more attempts was retried in place, and this is the next firing.
        let first = first.filter(|first| own.attempts.is_none() || first.attempts <= own.attempts);
        let earlier = groups.into_iter().map(|(_, last)| last);
        let earlier = earlier.filter(|run| may_yet_act(&platform, &job, run));
        Ok(Self {
            earlier: earlier.collect(),
            first_attempt: first.unwrap_or(own.clone()),
            run: own,
            job,
            platform,
        })
    }

    /// Whether it is known that an attempt has come before this one.
    pub fn is_retry(&self) -> bool {
        self.first_attempt.id != self.run.id || self.run.attempts > Some(1)
    }

    /// The last attempts of the earlier runs that might yet act, as they are now.
    ///
    /// # Errors
    /// If they cannot be read.
    pub async fn earlier_runs(&self) -> Result<Vec<Run>> {
        super::watch::as_they_are(&self.platform, &self.job, &self.earlier).await
    }
}

/// Whether the run is unfinished, or was cut short so lately that lists need not show what it has started.
pub fn may_yet_act(platform: &Platform, job: &Definition, run: &Run) -> bool {
    let is_recent = |age| platform.clock().unscaled(age) < LIST_LAG;
    let was_just_cut_short = run.has_begun()
        && run.state != state::SUCCEEDED
        && platform.client.age_of(run.ended_at()).is_none_or(is_recent);
    was_just_cut_short || history::is_unfinished(&platform.client, job, run)
}

/// The job's newest and unfinished runs, once `run` is among them.
async fn list_with(platform: &Platform, job: Uuid, run: Uuid) -> Result<Vec<Run>> {
    const STEP: &str = "find the run that this command is in";

    for attempt in 0..MOST_LISTS {
        let listed = history::newest_and_unfinished(&platform.client, job).await;
        let listed = listed.during(STEP)?;
        if listed.iter().any(|each| each.id == run) {
            return Ok(listed);
        }
        if attempt == 0 {
            platform.client.run(run).await.during(STEP)?;
        }
        platform.clock().sleep(BETWEEN_LISTS).await.during(STEP)?;
    }
    Ok(Err(scaleway::Error::NeverListed(MOST_LISTS * BETWEEN_LISTS)).during(STEP)?)
}
