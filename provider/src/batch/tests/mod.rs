//! Batches in process, on a paused clock. The model test has them under faults and beside contenders.

mod cost;
mod outcomes;
mod plans;
mod resuming;

use std::time::Duration;

use plugin::driver::{Driver, Process};
use scwjobs_emulator::{Attempt, Call, Emulator, Fault, Latency, Reading};
use serde_json::{Value as Json, json};
use tokio::time::{Instant, sleep, timeout};

use crate::{
    provider::Scwjobs,
    testing::{answer, break_first, emulator, inject, platform, seed_job},
};

const TYPE: &str = "scwjobs_job_batch";
const SECOND: Duration = Duration::from_secs(1);
const MINUTE: Duration = Duration::from_secs(60);

/// A job on the emulator, and the state of one batch of it.
struct Bench {
    emulator: Emulator,
    config: Json,
    driver: Driver<Scwjobs>,
}

/// Tasks with these keys, and no overrides.
fn tasks(keys: &str) -> Json {
    keys.split(' ')
        .map(|key| (key.to_owned(), json!({})))
        .collect()
}

fn key_of(run: &Json) -> &str {
    run["environment_variables"]["TASK_KEY"].as_str().unwrap()
}

fn is_start(call: &Call) -> bool {
    call.path.ends_with("/start")
}

/// With every UUID replaced.
fn told<'a>(diagnostics: impl IntoIterator<Item = &'a plugin::Diagnostic>) -> String {
    let uuid = regex::Regex::new("[0-9a-f]{8}-[0-9a-f-]{27}").unwrap();
    let texts: Vec<_> = diagnostics
        .into_iter()
        .map(|each| format!("{}\n{}", each.summary, each.detail))
        .collect();
    uuid.replace_all(&texts.join("\n\n"), "UUID").into_owned()
}

impl Bench {
    fn new(arguments: Json) -> Self {
        Self::of_job(json!({}), arguments)
    }

    fn of_job(job: Json, mut config: Json) -> Self {
        let emulator = emulator();
        config["job_definition_id"] = json!(seed_job(&emulator, job));
        config["name"] = json!("backfill");
        Self {
            emulator,
            config,
            driver: Driver::new(Scwjobs, TYPE),
        }
    }

    /// Each run from now on goes as `attempt` says for its task's key.
    fn script(&self, mut attempt: impl FnMut(&str) -> Attempt + Send + 'static) {
        self.emulator
            .script_runs(move |run| vec![attempt(key_of(run))]);
    }

    fn fail(&self, keys: &'static str) {
        self.script(move |key| Attempt::exits(i32::from(keys.split(' ').any(|each| each == key))));
    }

    /// What the plan warns of.
    async fn plan(&mut self) -> String {
        self.driver
            .plan(platform(&self.emulator), &self.config)
            .await
            .unwrap();
        told(&self.driver.warnings)
    }

    async fn try_apply(&mut self) -> Result<(), String> {
        let applied = self
            .driver
            .apply(|| platform(&self.emulator), &self.config)
            .await;
        applied.map_err(|failure| told(&failure.errors))
    }

    /// Applies, and expects the next plan to be empty. Gives the keys of the tasks that were started, in order.
    async fn apply(&mut self) -> String {
        let before = self.runs().len();
        self.try_apply().await.unwrap();
        let warnings = std::mem::take(&mut self.driver.warnings);
        let change = self
            .driver
            .plan(platform(&self.emulator), &self.config)
            .await;
        assert_eq!(change.unwrap(), None);
        self.driver.warnings = warnings;
        self.runs()[before..]
            .iter()
            .map(key_of)
            .collect::<Vec<_>>()
            .join(" ")
    }

    async fn apply_and_get_killed(&mut self, after: Duration) {
        assert!(timeout(after, self.try_apply()).await.is_err());
    }

    /// Creates the batch until Ctrl-C, and gives the error.
    async fn create_and_get_interrupted(&mut self, after: Duration) -> String {
        let process = Process::start(Scwjobs, platform(&self.emulator));
        let planned = process.plan(TYPE, None, &self.config).await.unwrap();
        let interrupting = async {
            sleep(after).await;
            process.interrupt();
        };
        let (applied, ()) = tokio::join!(
            process.apply(TYPE, None, &planned, &self.config),
            interrupting
        );
        self.driver.instance = applied.instance;
        told(&applied.result.unwrap_err().errors)
    }

    async fn destroy(&mut self) {
        self.driver
            .apply(|| platform(&self.emulator), &Json::Null)
            .await
            .unwrap();
    }

    fn runs(&self) -> Vec<Json> {
        self.emulator.snapshot().runs
    }

    fn states(&self) -> String {
        let states: Vec<_> = self
            .runs()
            .iter()
            .map(|run| run["state"].as_str().unwrap().to_owned())
            .collect();
        states.join(" ")
    }

    fn expire_history(&self) {
        for run in self.runs() {
            self.emulator.forget_run(run["id"].as_str().unwrap());
        }
    }
}
