//! The run engine under faults and over long times, on a paused clock.

mod attempts;
mod contenders;
mod cost;
mod honest;
mod keys;
mod logs;
mod once;
mod readings;
mod stopping;

use std::sync::Mutex;

use plugin::driver::Driver;
use scaleway::runs::Run;
use scwjobs_emulator::{Attempt, Call, Emulator, Fault, Outcome, Reading, Timing};
use serde_json::{Value as Json, json};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::*;
use crate::{
    job,
    message::{Audience, Explain},
    platform::Platform,
    provider::Scwjobs,
    testing::{JOBS, answer, break_first, emulator, inject, platform, seed_job},
};

const PICKED_UP: &str = "A run that was already going was picked up";
const SECOND: Duration = Duration::from_secs(1);
const MINUTE: Duration = Duration::from_secs(60);

/// A job on the emulator, and what to run it with, as a resource's create would.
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
                resume: Resume::Unfinished,
                ..Options::default()
            },
            emulator,
        }
    }

    fn lasting(duration: Duration) -> Self {
        Self::new(json!({}), vec![Attempt::exits(0).lasting(duration)])
    }

    /// Runs with nothing left by earlier executions.
    async fn execute(&self, platform: &Platform, listener: Listener<'_>) -> conclusion::Outcome {
        let mut leftovers = Leftovers::default();
        execute(
            platform,
            &self.inputs,
            &self.options,
            &mut leftovers,
            listener,
        )
        .await
    }

    /// Runs in the process that has this platform. An error is worded for Terraform.
    async fn run_on(&self, platform: &Platform) -> Result<Vec<Run>, String> {
        let outcome = self.execute(platform, &|_| {}).await;
        outcome.map_err(|failed| failed.error.explain(Audience::Terraform).to_string())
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
        let cancel = CancellationToken::new();
        let process = platform(&self.emulator).cancelled_by(&cancel);
        let began = Instant::now();
        let running = async {
            let result = self.run_on(&process).await;
            (result, began.elapsed().saturating_sub(after))
        };
        let interrupting = async {
            sleep(after).await;
            cancel.cancel();
        };
        tokio::join!(running, interrupting).0
    }

    async fn destroy_job(&self) {
        let process = platform(&self.emulator);
        let job = job::adopt(&process, self.inputs.job)
            .await
            .unwrap()
            .unwrap()
            .job;
        job::destroy(&process, &job, &mut Vec::new()).await.unwrap();
    }

    fn states(&self) -> Vec<String> {
        let runs = self.emulator.snapshot().runs;
        runs.iter()
            .map(|run| run["state"].as_str().unwrap().to_owned())
            .collect()
    }

    /// The UUID of the run that was the `index`th to be started, from 0.
    fn run_id(&self, index: usize) -> String {
        let runs = self.emulator.snapshot().runs;
        runs[index]["id"].as_str().unwrap().to_owned()
    }

    fn start_by_hand(&self) {
        self.emulator.call(
            "POST",
            &format!("{JOBS}/job-definitions/{}/start", self.inputs.job),
            json!({}),
        );
    }
}

/// Runs that last ten minutes, with lists that lag by `lag`.
fn lagging(lag: Duration, queued: Duration) -> Bench {
    let emulator = Emulator::new(scwjobs_emulator::Options {
        timing: Timing {
            lag,
            queued,
            ..Timing::default()
        },
        ..scwjobs_emulator::Options::default()
    });
    emulator.set_readings([Reading::LaggingLists]);
    Bench::on(
        emulator,
        json!({}),
        vec![Attempt::exits(0).lasting(10 * MINUTE)],
    )
}

impl Bench {
    /// Runs, and gives the titles of the warnings.
    async fn run_for_warnings(&self) -> Vec<String> {
        let warnings = Mutex::new(Vec::new());
        let listener = |event| {
            if let Event::Warning(warning) = event {
                let message = warning.explain(Audience::Terraform);
                warnings.lock().unwrap().push(message.summary);
            }
        };
        let process = platform(&self.emulator);
        self.execute(&process, &listener).await.unwrap();
        warnings.into_inner().unwrap()
    }
}

fn is_start(call: &Call) -> bool {
    call.path.ends_with("/start")
}

fn is_poll(call: &Call) -> bool {
    call.path.contains("/job-runs/")
}

fn is_stop(call: &Call) -> bool {
    call.path.ends_with("/stop")
}
