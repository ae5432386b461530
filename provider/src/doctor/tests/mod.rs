//! The doctor against the emulator, in process and on a paused clock.

mod account;
mod harmless;
mod recording;
mod truth;

use std::{convert::Infallible, time::Duration};

use scaleway::{Client, Secret};
use scwjobs_emulator::{Attempt, Emulator, Options, Snapshot};
use serde_json::{Value as Json, json};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::{Check, DoctorName, Outcome, Sequel, examine, try_assumptions};
use crate::{
    platform::Platform,
    testing::{JOBS, SECRETS, client, credentials, seed_job},
};

const IAM: &str = "/iam/v1alpha1";
const COCKPIT: &str = "/cockpit/v1/regions/fr-par";

/// An emulator whose runs go as their commands would under `sh`.
fn executing(seed: u64) -> Emulator {
    let emulator = Emulator::new(Options {
        seed,
        starts_at: "2026-03-04T05:06:35Z".parse().ok(),
        ..Options::default()
    });
    emulator.script_runs(as_under_sh);
    emulator
}

fn as_under_sh(run: &Json) -> Vec<Attempt> {
    vec![interpret(
        run["startup_command"][2].as_str().unwrap_or_default(),
    )]
}

fn interpret(script: &str) -> Attempt {
    let mut output = Vec::new();
    for command in script.split_terminator("; ") {
        match command.split_once(' ').unwrap() {
            ("echo", text) => output.push(text),
            ("sleep", _) => return Attempt::endless().logging(output),
            ("exit", code) => return Attempt::exits(code.parse().unwrap()).logging(output),
            _ => panic!("{command} is not understood"),
        }
    }
    Attempt::exits(0)
}

async fn fire_schedules(emulator: &Emulator) -> Infallible {
    loop {
        emulator.fire_schedules();
        sleep(Duration::from_secs(1)).await;
    }
}

/// One `doctor --live`.
struct Doctor {
    emulator: Emulator,
    client: Client,
    name: DoctorName,
    interrupt: CancellationToken,
}

impl Doctor {
    fn new(emulator: &Emulator) -> Self {
        let credentials = credentials(emulator);
        Self {
            emulator: emulator.clone(),
            client: client(emulator),
            name: DoctorName::new(credentials.project.unwrap(), &credentials.region),
            interrupt: CancellationToken::new(),
        }
    }

    /// With a key that has only these permission sets, on the project.
    fn with_rights(emulator: &Emulator, sets: &[&str]) -> Self {
        let account = emulator.account();
        let entity = json!({ "name": "limited", "organization_id": account.organization_id });
        let application = post(emulator, &format!("{IAM}/applications"), entity.clone());
        let mut policy = entity;
        policy["application_id"] = application["id"].clone();
        policy["rules"] =
            json!([{ "permission_set_names": sets, "project_ids": [account.project_id] }]);
        post(emulator, &format!("{IAM}/policies"), policy);
        let key = json!({ "application_id": application["id"] });
        let key = post(emulator, &format!("{IAM}/api-keys"), key);

        let mut doctor = Self::new(emulator);
        doctor.client = doctor
            .client
            .with_key(&Secret::new(text(&key["secret_key"])));
        doctor
    }

    fn platform(&self) -> Platform {
        Platform::new(self.client.clone(), &credentials(&self.emulator))
            .cancelled_by(&self.interrupt)
    }

    async fn examine(&self) -> Vec<Check> {
        let credentials = credentials(&self.emulator);
        examine(&self.platform(), &credentials, Sequel::Nothing)
            .await
            .checks
    }

    /// Where no schedule fires.
    async fn try_without_firings(&self) -> Vec<Check> {
        let platform = self.platform();
        let project = platform.default_project().unwrap();
        Box::pin(try_assumptions(
            &platform,
            project,
            &self.name,
            &self.interrupt,
            &|_| {},
        ))
        .await
    }

    async fn try_all(&self) -> Vec<Check> {
        tokio::select! {
            biased;
            never = fire_schedules(&self.emulator) => match never {},
            checks = self.try_without_firings() => checks,
        }
    }
}

fn having(outcome: Outcome, checks: &[Check]) -> Vec<&'static str> {
    let picked = checks.iter().filter(|check| check.result == outcome);
    picked.map(|check| check.name).collect()
}

fn not_holding(checks: &[Check]) -> Vec<&Check> {
    let picked = checks.iter().filter(|check| check.result != Outcome::Holds);
    picked.collect()
}

fn named<'a>(name: &str, checks: &'a [Check]) -> &'a Check {
    checks.iter().find(|check| check.name == name).unwrap()
}

fn text(value: &Json) -> &str {
    value.as_str().unwrap()
}

#[track_caller]
fn post(emulator: &Emulator, path: &str, body: Json) -> Json {
    let (status, answer) = emulator.call("POST", path, body);
    assert_eq!(status, 200, "{answer}");
    answer
}

/// Gives the account objects of every kind, with `canary` in all their text. Two are named much as a doctor's
/// are. Gives the secret keys among them.
async fn furnish(emulator: &Emulator) -> Vec<String> {
    let account = emulator.account();
    let mut keys = Vec::new();
    for name in [
        "canary-billing",
        "scwjobs-doctor-canary",
        "scwjobs-doctor-0123456789abcdef-canary",
    ] {
        let job = json!({
            "name": name, "description": "canary text", "image_uri": "canary/image:1",
            "startup_command": ["sh", "-c", "echo canary-output; exit 1"],
            "environment_variables": { "CANARY_NAME": "canary-value" },
        });
        let job = seed_job(emulator, job);
        let secret = json!({ "name": name, "project_id": account.project_id, "path": "/scwjobs", "tags": ["canary"] });
        let secret = post(emulator, &format!("{SECRETS}/secrets"), secret);
        let versions = format!("{SECRETS}/secrets/{}/versions", text(&secret["id"]));
        post(emulator, &versions, json!({ "data": "Y2FuYXJ5" }));
        let reference = json!({ "secret_manager_id": secret["id"], "secret_manager_version": "1", "env_var_name": "CANARY" });
        post(
            emulator,
            &format!("{JOBS}/secrets"),
            json!({ "job_definition_id": job, "secrets": [reference] }),
        );
        let cron = json!({ "schedule": "0 0 1 1 *", "timezone": "UTC" });
        post(
            emulator,
            &format!("{JOBS}/triggers"),
            json!({ "job_definition_id": job, "name": name, "cron_config": cron }),
        );
        post(
            emulator,
            &format!("{JOBS}/job-definitions/{job}/start"),
            json!({}),
        );

        let mut entity =
            json!({ "name": name, "organization_id": account.organization_id, "tags": ["canary"] });
        let application = post(emulator, &format!("{IAM}/applications"), entity.clone());
        entity["application_id"] = application["id"].clone();
        entity["rules"] = json!([{ "permission_set_names": ["ObjectStorageReadOnly"], "project_ids": [account.project_id] }]);
        post(emulator, &format!("{IAM}/policies"), entity);
        let key = json!({ "application_id": application["id"], "description": "canary" });
        let key = post(emulator, &format!("{IAM}/api-keys"), key);
        let token = json!({ "project_id": account.project_id, "name": name, "token_scopes": ["read_only_logs"] });
        let token = post(emulator, &format!("{COCKPIT}/tokens"), token);
        keys.extend([key, token].map(|it| text(&it["secret_key"]).to_owned()));
    }
    sleep(Duration::from_secs(10)).await;
    keys
}

/// All that exists, without the secrets that await their purge.
fn contents(emulator: &Emulator) -> Snapshot {
    let mut snapshot = emulator.snapshot();
    snapshot
        .secrets
        .retain(|secret| secret["deletion_requested_at"].is_null());
    let live: Vec<Json> = snapshot
        .secrets
        .iter()
        .map(|secret| secret["id"].clone())
        .collect();
    snapshot
        .versions
        .retain(|version| live.contains(&version["secret_id"]));
    snapshot
}
