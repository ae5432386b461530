//! The run engine under faults and over long times, on a paused clock.

mod cost;
mod honest;
mod once;
mod readings;
mod stopping;

use scwjobs_emulator::{Attempt, Call, Emulator, Fault, Outcome, Reading};
use serde_json::{Value as Json, json};
use tokio::time::{Instant, sleep, timeout};

use super::*;
use crate::{
    job as definition,
    testing::{JOBS, answer, break_first, emulator, platform, seed_job},
};

const MINUTE: Duration = Duration::from_secs(60);

struct Bench {
    emulator: Emulator,
    inputs: Inputs,
    options: Options,
}

impl Bench {
    fn new(job: Json, script: Vec<Attempt>) -> Self {
        Self::on(emulator(), job, script)
    }

    fn on(emulator: Emulator, job: Json, script: Vec<Attempt>) -> Self {
        emulator.script_runs(move |_| script.clone());
        Self {
            inputs: Inputs {
                job: seed_job(&emulator, job),
                replicas: 1,
                ..Inputs::default()
            },
            options: Options {
                resume: true,
                ..Options::default()
            },
            emulator,
        }
    }

    fn lasting(duration: Duration) -> Self {
        Self::new(json!({}), vec![Attempt::exits(0).lasting(duration)])
    }

    async fn run_on(&self, platform: &Platform) -> Result<Vec<Run>, String> {
        let ran = execute(platform, &self.inputs, &self.options, &[], &|_| {}).await;
        ran.map_err(|failed| failed.error.to_string())
    }

    async fn run(&self) -> Result<Vec<Run>, String> {
        self.run_on(&platform(&self.emulator)).await
    }

    async fn run_and_get_killed(&self, after: Duration) {
        assert!(timeout(after, self.run()).await.is_err());
    }

    /// Runs until Ctrl-C, and tells how long that took to return.
    async fn run_and_get_interrupted(
        &self,
        after: Duration,
    ) -> (Result<Vec<Run>, String>, Duration) {
        let (cancel, began) = (tokio_util::sync::CancellationToken::new(), Instant::now());
        let process = platform(&self.emulator).cancelled_by(&cancel);
        let ran = async {
            (
                self.run_on(&process).await,
                began.elapsed().saturating_sub(after),
            )
        };
        tokio::join!(ran, async {
            sleep(after).await;
            cancel.cancel()
        })
        .0
    }

    async fn destroy_job(&self) {
        let process = platform(&self.emulator);
        let job = definition::adopt(&process, self.inputs.job)
            .await
            .unwrap()
            .unwrap()
            .job;
        definition::destroy(&process, &job).await.unwrap();
    }

    fn states(&self) -> Vec<String> {
        let runs = self.emulator.snapshot().runs;
        runs.iter()
            .map(|run| run["state"].as_str().unwrap().to_owned())
            .collect()
    }

    fn start_by_hand(&self) {
        self.emulator.call(
            "POST",
            &format!("{JOBS}/job-definitions/{}/start", self.inputs.job),
            json!({}),
        );
    }
}

fn is_start(call: &Call) -> bool {
    call.path.ends_with("/start")
}

fn is_poll(call: &Call) -> bool {
    call.path.contains("/job-runs/")
}
