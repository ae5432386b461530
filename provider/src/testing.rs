//! Helpers for this crate's tests.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
};

use async_trait::async_trait;
use proptest::test_runner::{Config, RngSeed};
use scwjobs_emulator::{Call, Emulator, Fault, Options};
use serde_json::{Value as Json, json};
use uuid::Uuid;

use crate::{
    jobs::Platform,
    scaleway::{Client, Transport, TransportError, credentials::Credentials},
};

pub const JOBS: &str = "/serverless-jobs/v1alpha2/regions/fr-par";

/// Property tests draw the same cases at every run.
pub fn seeded() -> Config {
    Config {
        rng_seed: RngSeed::Fixed(20_261_225),
        failure_persistence: None,
        ..Config::default()
    }
}

/// A path in the reference material beside the checkout. Says so when it is absent.
pub fn shared(path: &str) -> Option<PathBuf> {
    let found = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../../shared")
        .join(path);
    if !found.exists() {
        // Written directly, since the test harness swallows `eprintln!`.
        writeln!(io::stderr(), "SKIPPED: ../shared/{path} is absent").unwrap();
        return None;
    }
    Some(found)
}

/// Reaches the emulator with no socket, so that a paused clock controls all time.
#[async_trait]
impl Transport for Emulator {
    async fn exchange(
        &self,
        request: http::Request<Vec<u8>>,
    ) -> Result<http::Response<Vec<u8>>, TransportError> {
        let answer = self.handle(request).await;
        answer.ok_or_else(|| TransportError::NoAnswer("connection closed".to_owned()))
    }
}

/// An emulator with life-like timing.
pub fn emulator() -> Emulator {
    Emulator::new(Options::default())
}

pub fn credentials(emulator: &Emulator) -> Credentials {
    let account = emulator.account();
    let block = |name: &str| match name {
        "access_key" => Some(account.access_key.clone()),
        "secret_key" => Some(account.secret_key.clone()),
        "project_id" => Some(account.project_id.clone()),
        "organization_id" => Some(account.organization_id.clone()),
        "api_url" => Some("http://127.0.0.1:1".to_owned()),
        _ => None,
    };
    Credentials::resolve(&block, &|_| None).unwrap()
}

/// What a newly started provider process has.
pub fn platform(emulator: &Emulator) -> Platform {
    let credentials = credentials(emulator);
    Platform::new(Client::over(emulator.clone(), &credentials), &credentials)
}

/// Creates a job directly, with `more` fields.
pub fn seed_job(emulator: &Emulator, more: Json) -> Uuid {
    let mut body = json!({
        "name": "seeded", "project_id": emulator.account().project_id, "image_uri": "alpine:3",
        "cpu_limit": 140, "memory_limit": 256, "local_storage_capacity": 1024,
    });
    body.as_object_mut()
        .unwrap()
        .extend(more.as_object().cloned().unwrap());
    let (_, job) = emulator.call("POST", &format!("{JOBS}/job-definitions"), body);
    job["id"].as_str().unwrap().parse().unwrap()
}

pub fn answer(status: u16, body: Json) -> Fault {
    Fault::Refuse { status, body }
}

/// Gives the first `times` requests that `match` a fault.
pub fn break_first(emulator: &Emulator, times: usize, matches: fn(&Call) -> bool, fault: Fault) {
    let mut left = 0..times;
    emulator.intercept(move |call| (matches(call) && left.next().is_some()).then(|| fault.clone()));
}
