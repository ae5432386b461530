//! A client on the emulator, in process, and ways to break its requests.

#![allow(clippy::unwrap_used, reason = "a failure here is a failed test")]

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
};

use async_trait::async_trait;
use scwjobs_emulator::{Call, Emulator, Fault, Options};
use serde_json::{Value as Json, json};
use uuid::Uuid;

use crate::{Client, NetworkError, Transport, TransportError, credentials::Credentials};

/// Where the paths of Serverless Jobs begin.
pub const JOBS: &str = "/serverless-jobs/v1alpha2/regions/fr-par";
/// Where the paths of Secret Manager begin.
pub const SECRETS: &str = "/secret-manager/v1beta1/regions/fr-par";

/// Reaches the emulator with no socket, so that a paused clock controls all time.
#[async_trait]
impl Transport for Emulator {
    async fn exchange(
        &self,
        request: http::Request<Vec<u8>>,
    ) -> Result<http::Response<Vec<u8>>, TransportError> {
        let answer = self.handle(request).await;
        answer.ok_or_else(|| {
            TransportError::NoAnswer(NetworkError::Failed {
                reason: "connection closed".to_owned(),
            })
        })
    }
}

/// An emulator with life-like timing.
pub fn emulator() -> Emulator {
    Emulator::new(Options::default())
}

/// The emulator's first key and its defaults.
pub fn credentials(emulator: &Emulator) -> Credentials {
    let account = emulator.account();
    let arguments = |name: &str| match name {
        "access_key" => Some(account.access_key.clone()),
        "secret_key" => Some(account.secret_key.clone()),
        "project_id" => Some(account.project_id.clone()),
        "organization_id" => Some(account.organization_id.clone()),
        "api_url" => Some("http://127.0.0.1:1".to_owned()),
        _ => None,
    };
    Credentials::resolve(&arguments, &|_| None).unwrap()
}

/// A newly made client.
pub fn client(emulator: &Emulator) -> Client {
    Client::over(emulator.clone(), &credentials(emulator))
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

/// Leaves a request unapplied, and answers it like this.
pub fn answer(status: u16, body: Json) -> Fault {
    Fault::Refuse { status, body }
}

/// A fault that is waiting for its request.
///
/// # Panics
/// When it is dropped without having met one, since the test then shows nothing.
#[must_use = "keep it until the request has been made"]
pub struct Injected {
    fired: Arc<AtomicUsize>,
}

impl Drop for Injected {
    fn drop(&mut self) {
        let has_fired = self.fired.load(Ordering::Relaxed) > 0;
        assert!(
            has_fired || thread::panicking(),
            "the injected fault never fired"
        );
    }
}

/// Gives a fault to the first `times` requests that `matches` picks.
pub fn break_first(
    emulator: &Emulator,
    times: usize,
    matches: impl Fn(&Call) -> bool + Send + 'static,
    fault: Fault,
) -> Injected {
    let mut left = times;
    inject(emulator, move |call| {
        if left == 0 || !matches(call) {
            return None;
        }
        left -= 1;
        Some(fault.clone())
    })
}

/// Lets `hook` pick a fault for each request. It must pick at least one.
pub fn inject(
    emulator: &Emulator,
    mut hook: impl FnMut(&Call) -> Option<Fault> + Send + 'static,
) -> Injected {
    let fired = Arc::new(AtomicUsize::new(0));
    let counter = fired.clone();
    emulator.intercept(move |call| {
        let fault = hook(call)?;
        counter.fetch_add(1, Ordering::Relaxed);
        Some(fault)
    });
    Injected { fired }
}

/// Property tests draw the same cases at every run.
#[cfg(test)]
pub(crate) fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};

    Config {
        rng_seed: RngSeed::Fixed(20_261_225),
        failure_persistence: None,
        ..Config::default()
    }
}
