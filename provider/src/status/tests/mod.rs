//! The status of jobs on the emulator, in process, on a paused clock.

mod cases;
mod cost;
mod firings;
mod month;
mod rules;

use std::time::Duration;

use jiff::Timestamp;
use scwjobs_emulator::{Attempt, Emulator, Options};
use serde_json::{Value as Json, json};
use tokio::time::sleep;
use uuid::Uuid;

use super::{Criteria, JobStatus, Kind, check};
use crate::testing::{JOBS, platform, seed_job};

const MINUTE: Duration = Duration::from_mins(1);
const HOUR: Duration = Duration::from_hours(1);
const DAY: Duration = Duration::from_hours(24);
const USUAL: Criteria = Criteria {
    since: DAY,
    grace: Duration::from_mins(10),
    max_pause: None,
};

/// A problem's kind, trigger and run.
type Finding = (Kind, Option<String>, Option<Uuid>);

/// One job, whose firings the test makes.
struct Stage {
    emulator: Emulator,
    job: Uuid,
}

fn cron(schedule: &str, timezone: &str) -> Json {
    json!({ "schedule": schedule, "timezone": timezone })
}

impl Stage {
    fn new(starts_at: &str, job: Json) -> Self {
        let emulator = Emulator::new(Options {
            starts_at: Some(starts_at.parse().unwrap()),
            ..Options::default()
        });
        Self {
            job: seed_job(&emulator, job),
            emulator,
        }
    }

    fn call(&self, method: &str, path: &str, body: Json) -> Json {
        let (status, answer) = self.emulator.call(method, &format!("{JOBS}/{path}"), body);
        assert!(status < 300, "{answer}");
        answer
    }

    fn edit(&self, fields: Json) {
        self.call("PATCH", &format!("job-definitions/{}", self.job), fields);
    }

    /// Gives the trigger's path.
    fn add_trigger(&self, name: &str, cron_config: Json) -> String {
        let body =
            json!({ "job_definition_id": self.job, "name": name, "cron_config": cron_config });
        format!(
            "triggers/{}",
            self.call("POST", "triggers", body)["id"].as_str().unwrap()
        )
    }

    /// Starts a run as a firing or the console does.
    fn start(&self, overrides: Json, attempts: impl Into<Vec<Attempt>>) -> Uuid {
        let attempts = attempts.into();
        self.emulator.script_runs(move |_| attempts.clone());
        let started = self.call(
            "POST",
            &format!("job-definitions/{}/start", self.job),
            overrides,
        );
        started["job_runs"][0]["id"]
            .as_str()
            .unwrap()
            .parse()
            .unwrap()
    }

    fn stop(&self, run: Uuid) {
        self.call("POST", &format!("job-runs/{run}/stop"), json!({}));
    }

    async fn wait_until(&self, time: Timestamp) {
        sleep(
            time.duration_since(self.emulator.now())
                .try_into()
                .unwrap_or_default(),
        )
        .await;
    }

    async fn status(&self, criteria: Criteria) -> JobStatus {
        let platform = platform(&self.emulator);
        let job = (
            platform.region().clone(),
            platform.job(self.job).await.unwrap(),
        );
        check(&platform, vec![job], criteria, &|| {})
            .await
            .unwrap()
            .remove(0)
    }

    async fn findings(&self) -> Vec<Finding> {
        let problems = self.status(USUAL).await.problems.into_iter();
        problems
            .map(|problem| (problem.kind, problem.trigger, problem.run))
            .collect()
    }
}
