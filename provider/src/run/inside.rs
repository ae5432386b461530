//! The run whose program this process is, when `scwjobs` is itself a job.

use std::time::Duration;

use scaleway::{
    LIST_LAG,
    jobs::Definition,
    runs::{Run, state},
};
use uuid::Uuid;

use super::{
    Result, history,
    retry::{self, Retries},
};
use crate::platform::{During, Platform};

const BETWEEN_LISTS: Duration = Duration::from_secs(1);
const MOST_LISTS: u32 = 120;

/// The process's own run, once lists have caught up with it. They then show every run that was made before it.
pub struct Inside {
    /// In the run's region.
    pub platform: Platform,
    pub job: Definition,
    pub run: Run,
    /// Its earlier attempts, oldest first, where Scaleway makes a retry a run of its own.
    pub attempts: Vec<Run>,
    /// The attempts of the firings that came first, and were listed as ones that [may yet act](may_yet_act).
    earlier: Vec<Run>,
    retries: Retries,
}

impl Inside {
    /// # Errors
    /// If the job has no such run, or lists do not show it within two minutes.
    pub async fn find(platform: Platform, job: Uuid, run: Uuid) -> Result<Self> {
        let (job, mut listed) = tokio::try_join!(
            async { Ok(platform.job(job).await?) },
            list_with(&platform, job, run)
        )?;
        let own = listed.iter().find(|each| each.id == run);
        let own = own.expect("the list shows it").clone();
        if job.retries() > 0 {
            listed.extend(failures_before(&platform, &job, &own).await?);
        }
        let retries = Retries::new(job.retries()).learn_from(&listed);
        let mut earlier = retry::group_attempts(listed, retries);
        let place = earlier.iter().position(|it| history::contains(it, &own));
        let firing = earlier
            .split_off(place.expect("each run is in a group"))
            .remove(0);
        earlier.retain(|firing| may_yet_act(&platform, &job, firing));
        Ok(Self {
            earlier: earlier.concat(),
            attempts: firing.into_iter().take_while(|it| it.id != run).collect(),
            run: own,
            retries,
            job,
            platform,
        })
    }

    pub fn first_attempt(&self) -> &Run {
        self.attempts.first().unwrap_or(&self.run)
    }

    /// Whether it is known that an attempt has come before this one.
    pub fn is_retry(&self) -> bool {
        !self.attempts.is_empty() || self.run.attempts > Some(1)
    }

    /// The attempts of the earlier firings that may yet act, as they are now.
    ///
    /// # Errors
    /// If they cannot be read.
    pub async fn earlier_runs(&self) -> Result<Vec<Run>> {
        const STEP: &str = "read the job's earlier runs";

        let (client, job) = (&self.platform.client, &self.job);
        let mut runs = history::read_again(client, &self.earlier)
            .await
            .during(STEP)?;
        runs.extend(
            history::possible_retries(client, job, &runs)
                .await
                .during(STEP)?,
        );
        let retries = self.retries.learn_from(&runs);
        // It is settled which firing this run is of.
        runs.retain(|run| run.id != self.run.id && !history::contains(&self.attempts, run));
        let mut firings = retry::group_attempts(runs, retries);
        firings.retain(|firing| {
            firing
                .iter()
                .any(|run| history::contains(&self.earlier, run))
                && may_yet_act(&self.platform, job, firing)
        });
        Ok(firings.concat())
    }
}

/// Whether one of the `attempts` is unfinished, or was cut short so lately that lists need not show what it has started.
fn may_yet_act(platform: &Platform, job: &Definition, attempts: &[Run]) -> bool {
    let is_recent = |age| platform.clock().unscaled(age) < LIST_LAG;
    attempts.iter().any(|run| {
        let was_just_cut_short = run.has_begun()
            && run.state != state::SUCCEEDED
            && platform.client.age_of(run.ended_at()).is_none_or(is_recent);
        was_just_cut_short || history::is_unfinished(&platform.client, job, run)
    })
}

/// The runs that `own` may be a later attempt of, however many others were made meanwhile.
async fn failures_before(platform: &Platform, job: &Definition, own: &Run) -> Result<Vec<Run>> {
    let since = own
        .created_at
        .and_then(|at| at.checked_sub(retry::longest_run(job)).ok());
    let search = history::Search::wide(job.id, since);
    let found = search
        .all(&platform.client, |run| run.state == state::FAILED)
        .await;
    Ok(found.during("list the earlier attempts")?)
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

#[cfg(test)]
mod tests {
    use scwjobs_emulator::{Attempt, Emulator, Options, Outcome, Reading};
    use serde_json::json;
    use tokio::time::{sleep, timeout};

    use super::*;
    use crate::{
        pipeline::{self, Overlap},
        testing::{JOBS, platform, seed_job},
    };

    /// A job with one retry, whose runs go on until they are ended.
    struct Stage(Emulator, Uuid);

    impl Stage {
        fn new(reading: Option<Reading>) -> Self {
            let emulator = Emulator::new(Options::default());
            emulator.set_readings(reading);
            emulator.script_runs(|_| vec![Attempt::endless()]);
            let job = json!({ "retry_policy": { "max_retries": 1 }, "job_timeout": "86400s" });
            let job = seed_job(&emulator, job);
            Self(emulator, job)
        }

        async fn fire(&self) -> Uuid {
            let start = format!("{JOBS}/job-definitions/{}/start", self.1);
            self.0.call("POST", &start, json!({}));
            self.newest().await
        }

        async fn newest(&self) -> Uuid {
            sleep(Duration::from_secs(5)).await;
            let runs = history::newest(&platform(&self.0).client, self.1).await;
            runs.unwrap()[0].id
        }

        fn end(&self, run: Uuid, outcome: Outcome) {
            self.0.finish_run(&run.to_string(), outcome);
        }

        async fn firing_of(&self, run: Uuid) -> Uuid {
            let inside = Inside::find(platform(&self.0), self.1, run).await;
            inside.unwrap().first_attempt().id
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_pipeline_that_may_or_may_not_be_the_retry_of_a_timeout_refuses() {
        let stage = Stage::new(Some(Reading::RetryAsNewRun));
        stage.fire().await;
        sleep(Duration::from_hours(24)).await;
        let inside = Inside::find(platform(&stage.0), stage.1, stage.newest().await).await;
        let ran = pipeline::run(&[], Overlap::Skip, Some(&inside.unwrap()), &drop).await;
        assert!(matches!(ran, Err(pipeline::Error::MayBeRetry { .. })));
    }

    #[tokio::test(start_paused = true)]
    async fn where_runs_are_retried_in_place_none_is_anothers_retry() {
        let stage = Stage::new(Some(Reading::AttemptsFromZero));
        let earliest = stage.fire().await;
        stage.end(earliest, Outcome::Exit(0));
        let failed = stage.fire().await;
        stage.end(failed, Outcome::Exit(1));
        stage.newest().await;
        stage.end(failed, Outcome::Exit(1));
        let next = stage.fire().await;
        stage.end(next, Outcome::Exit(1));
        assert_eq!(stage.firing_of(stage.newest().await).await, next);
    }

    #[tokio::test(start_paused = true)]
    async fn a_firing_just_after_the_last_retry_is_a_new_one() {
        let stage = Stage::new(Some(Reading::RetryAsNewRun));
        stage.end(stage.fire().await, Outcome::Exit(1));
        stage.end(stage.newest().await, Outcome::Exit(1));
        let next = stage.fire().await;
        assert_eq!(stage.firing_of(next).await, next);
        let inside = Inside::find(platform(&stage.0), stage.1, next).await;
        let earlier = inside.unwrap().earlier_runs().await.unwrap();
        assert!(earlier.iter().all(|run| run.id != next));
    }

    #[tokio::test(start_paused = true)]
    async fn of_two_such_firings_only_the_later_waits_for_the_other_and_its_retry() {
        let stage = Stage::new(Some(Reading::RetryAsNewRun));
        stage.end(stage.fire().await, Outcome::Exit(1));
        stage.end(stage.newest().await, Outcome::Exit(1));
        let firings = [stage.fire().await, stage.fire().await];
        let going_before = async |run| {
            let inside = Inside::find(platform(&stage.0), stage.1, run).await;
            let earlier = inside.unwrap().earlier_runs().await.unwrap();
            Vec::from_iter(earlier.iter().filter(|it| it.is_going()).map(|it| it.id))
        };
        assert!(going_before(firings[0]).await.is_empty());
        assert_eq!(going_before(firings[1]).await, [firings[0]]);

        stage.end(firings[0], Outcome::Exit(1));
        let retry = stage.newest().await;
        sleep(Duration::from_secs(60)).await;
        let waits = (going_before(retry).await, going_before(firings[1]).await);
        assert_eq!(waits, (vec![], vec![retry]));
    }

    #[tokio::test(start_paused = true)]
    async fn a_firing_does_not_wait_for_a_later_one_that_follows_the_last_failure_of_an_earlier() {
        for reading in [Reading::AttemptsFromZero, Reading::RetryAsNewRun] {
            let stage = Stage::new(Some(reading));
            stage.end(stage.fire().await, Outcome::Exit(1));
            let last_attempt = stage.newest().await;
            sleep(Duration::from_secs(60)).await;
            let inside = Inside::find(platform(&stage.0), stage.1, stage.fire().await).await;
            let inside = inside.unwrap();
            let waiting = pipeline::run(&[], Overlap::Wait, Some(&inside), &drop);
            let meanwhile = async {
                sleep(Duration::from_secs(10)).await;
                stage.end(last_attempt, Outcome::Exit(1));
                stage.fire().await;
            };
            let (ran, ()) = tokio::join!(timeout(Duration::from_secs(120), waiting), meanwhile);
            assert!(
                matches!(ran, Ok(Ok(pipeline::Outcome::Done))),
                "{reading:?}"
            );
        }
    }

    #[tokio::test(start_paused = true)]
    async fn nor_while_that_is_queued_and_has_no_count_of_attempts() {
        let stage = Stage::new(Some(Reading::AttemptsFromZero));
        let earliest = stage.fire().await;
        stage.end(earliest, Outcome::Exit(1));
        sleep(Duration::from_secs(60)).await;
        let inside = Inside::find(platform(&stage.0), stage.1, stage.fire().await).await;
        stage.end(earliest, Outcome::Exit(1));
        sleep(Duration::from_secs(1)).await;
        let start = format!("{JOBS}/job-definitions/{}/start", stage.1);
        stage.0.call("POST", &start, json!({}));
        let earlier = inside.unwrap().earlier_runs().await.unwrap();
        assert_eq!(Vec::from_iter(earlier.iter().map(|it| it.id)), [earliest]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_retry_finds_its_first_attempt_behind_a_page_of_other_runs() {
        let stage = Stage::new(Some(Reading::RetryAsNewRun));
        let first = stage.fire().await;
        for _ in 0..history::PAGE {
            stage.end(stage.fire().await, Outcome::Exit(0));
        }
        stage.end(first, Outcome::Exit(1));
        let retry = stage.newest().await;
        assert_ne!(retry, first);
        assert_eq!(stage.firing_of(retry).await, first);
    }
}
