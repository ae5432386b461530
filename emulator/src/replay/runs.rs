//! Making the emulator's runs go as the recorded ones went.

use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;
use serde_json::Value;
use uuid::Uuid;

use super::Exchange;
use super::compare::Ids;
use crate::cloud::Cloud;
use crate::cloud::run::{Overrides, State};
use crate::{Attempt, Emulator};

/// More steps than a run takes with all its retries.
const MOST_STEPS: usize = 30;

/// Stands for any state in which a stop is accepted.
const STOPPABLE: &str = "stoppable";
/// Stands for any final state.
const ENDED: &str = "ended";

/// What the recording shows of its runs, by their recorded ids.
pub struct Runs {
    scripts: HashMap<String, Attempt>,
    jobs: HashMap<String, String>,
    /// The latest change of each that has been replayed. A list that lags shows an earlier one.
    updated_at: HashMap<String, Option<Timestamp>>,
}

fn last_segment(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or_default()
}

/// The runs in an answer.
fn shown_in(exchange: &Exchange) -> impl Iterator<Item = (&str, &Value)> {
    let listed = exchange.response["job_runs"]
        .as_array()
        .into_iter()
        .flatten();
    let runs = listed.chain([&exchange.response]);
    let runs = runs.filter(|run| run["state"].is_string() && run["job_definition_id"].is_string());
    runs.filter_map(|run| Some((run["id"].as_str()?, run)))
}

/// How each attempt of a run goes, from the last that was seen of it.
fn script(id: &str, last: &Value, recording: &[Exchange]) -> Attempt {
    let exit_code = last["exit_code"]
        .as_i64()
        .and_then(|code| code.try_into().ok());
    let attempt = match (last["reason"].as_str(), exit_code) {
        (Some("timeout" | "cancellation"), _) => Attempt::endless(),
        (_, Some(code)) => Attempt::exits(code),
        (Some(reason), None) => Attempt::fails(reason),
        (None, None) => Attempt::exits(0),
    };
    let mut log = logged_by(id, recording);
    if log.is_empty() && exit_code.is_some() {
        let output = last["error_message"].as_str().unwrap_or_default();
        log = output.lines().map(str::to_owned).collect();
    }
    attempt.logging(log)
}

/// The run's lines in all the answers of the log host, oldest first.
fn logged_by(id: &str, recording: &[Exchange]) -> Vec<String> {
    let streams = recording
        .iter()
        .filter_map(|exchange| exchange.response["data"]["result"].as_array());
    let mut lines = BTreeSet::new();
    for stream in streams.flatten() {
        for entry in stream["values"].as_array().into_iter().flatten() {
            let stored = entry[1].as_str().unwrap_or_default();
            let wrapper: Value = serde_json::from_str(stored).unwrap_or_default();
            if wrapper["resource_id"] == id || stream["stream"]["resource_id"] == id {
                let text = wrapper["message"].as_str().unwrap_or(stored);
                lines.insert((entry[0].as_str(), text.to_owned()));
            }
        }
    }
    lines.into_iter().map(|(_, text)| text).collect()
}

impl Runs {
    pub fn of(recording: &[Exchange]) -> Self {
        let last_seen: HashMap<_, _> = recording.iter().flat_map(shown_in).collect();
        let mut runs = Self {
            scripts: HashMap::new(),
            jobs: HashMap::new(),
            updated_at: HashMap::new(),
        };
        for (id, last) in last_seen {
            let job = last["job_definition_id"].as_str().unwrap_or_default();
            runs.jobs.insert(id.to_owned(), job.to_owned());
            runs.scripts
                .insert(id.to_owned(), script(id, last, recording));
        }
        runs
    }

    /// Moves each run of the recorded answer on to where it was when the request came.
    pub fn catch_up(&mut self, emulator: &Emulator, ids: &mut Ids, exchange: &Exchange) {
        if exchange.path.ends_with("/start") {
            return;
        }
        let mut cloud = emulator.cloud();
        let stopped = exchange.path.strip_suffix("/stop");
        // A run may have ended before anybody looked.
        if let Some(path) = stopped.filter(|_| exchange.status == 412) {
            self.move_on(&mut cloud, ids, last_segment(path), ENDED, 0);
        }
        if exchange.method == "DELETE" && exchange.status == 204 {
            let job = last_segment(&exchange.path);
            for (id, _) in self.jobs.iter().filter(|(_, its_job)| *its_job == job) {
                self.move_on(&mut cloud, ids, id, ENDED, 0);
            }
        }
        for (id, run) in shown_in(exchange) {
            let updated_at = run["updated_at"]
                .as_str()
                .and_then(|time| time.parse().ok());
            let latest = self.updated_at.entry(id.to_owned()).or_default();
            if updated_at < *latest {
                continue;
            }
            *latest = updated_at;
            if ids.ours(id).is_none() {
                fire(&mut cloud, ids, id, run);
            }
            let has_begun = !run["started_at"].is_null();
            let attempts = run["attempts"].as_u64().unwrap_or(has_begun.into());
            let state = match run["state"].as_str().unwrap_or_default() {
                "interrupting" if stopped.is_some() => STOPPABLE,
                state => state,
            };
            self.move_on(&mut cloud, ids, id, state, attempts);
        }
    }

    /// Steps the run until it is in `state` after so many attempts, or has ended.
    fn move_on(&self, cloud: &mut Cloud, ids: &Ids, recorded: &str, state: &str, attempts: u64) {
        let (Some(id), Some(script)) = (ids.ours(recorded), self.scripts.get(recorded)) else {
            return;
        };
        if ["initialized", "validated"].contains(&state) {
            return;
        }
        cloud.set_script(id, vec![script.clone()]);
        for _ in 0..MOST_STEPS {
            let Some(run) = cloud.runs.get(id) else {
                return;
            };
            let is_in_state = match run.state.name() {
                "validated" => false,
                name => name == state || state == STOPPABLE,
            };
            let is_there = is_in_state && u64::from(run.attempts) >= attempts;
            let is_stopping = matches!(run.state, State::Interrupting)
                && !["interrupted", ENDED].contains(&state);
            if is_there || is_stopping || run.state.is_final() {
                return;
            }
            cloud.step(id, cloud.now);
        }
    }
}

/// A run that no request has started is a firing of its job's trigger or schedule, if it has one.
fn fire(cloud: &mut Cloud, ids: &mut Ids, recorded: &str, run: &Value) {
    let job: Option<Uuid> = run["job_definition_id"]
        .as_str()
        .and_then(|id| ids.ours(id));
    let Some(job) = job.and_then(|id| cloud.definitions.get(&id)) else {
        return;
    };
    let trigger = cloud
        .triggers
        .values()
        .find(|it| it.job_definition_id == job.id);
    let overrides = match trigger {
        Some(trigger) => trigger.cron_config.overrides(cloud),
        None if job.cron_schedule.is_some() => Overrides::default(),
        None => return,
    };
    for id in cloud.start_runs(job.id, overrides, 1) {
        ids.learn(recorded, &id.to_string());
    }
}
