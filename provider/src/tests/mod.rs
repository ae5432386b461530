//! The resources and their engine against the emulator, in process and on a paused clock.

mod docs;
mod fleet;
mod identities;
mod lag;
mod layout;
mod model;
mod rotation;
mod sweep;

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use plugin::driver::Driver;
use scwjobs_emulator::{Emulator, Snapshot};
use serde_json::{Value as Json, json};

use crate::{provider::Scwjobs, testing::platform};

const UNREADABLE: &str = "<unreadable>";

fn driver(name: &'static str) -> Driver<Scwjobs> {
    Driver::new(Scwjobs, name)
}

/// Applies, and expects the next plan to be empty.
async fn apply(driver: &mut Driver<Scwjobs>, emulator: &Emulator, config: &Json) {
    driver.apply(|| platform(emulator), config).await.unwrap();
    assert_eq!(driver.plan(platform(emulator), config).await.unwrap(), None);
}

/// A scheduled job with `more` arguments.
fn job(more: Json) -> Json {
    let mut config = json!({ "name": "report", "image": "alpine:3", "schedule": "0 3 * * *" });
    config
        .as_object_mut()
        .unwrap()
        .extend(more.as_object().cloned().unwrap());
    config
}

fn live_secrets(snapshot: &Snapshot) -> Vec<&Json> {
    snapshot
        .secrets
        .iter()
        .filter(|each| each["deletion_requested_at"].is_null())
        .collect()
}

/// The enabled versions of live secrets.
fn live_versions(snapshot: &Snapshot) -> Vec<&Json> {
    let secrets = live_secrets(snapshot);
    let enabled = snapshot
        .versions
        .iter()
        .filter(|each| each["status"] == "enabled");
    enabled
        .filter(|each| {
            secrets
                .iter()
                .any(|secret| secret["id"] == each["secret_id"])
        })
        .collect()
}

fn text(value: &Json) -> &str {
    value
        .as_str()
        .unwrap_or_else(|| panic!("{value} is not a string"))
}

/// The value that a version holds.
fn value_of(version: &Json) -> String {
    String::from_utf8(BASE64_STANDARD.decode(text(&version["data"])).unwrap()).unwrap()
}

/// The variable or path of a reference.
fn target_of(reference: &Json) -> &str {
    reference["env_var"]["name"]
        .as_str()
        .unwrap_or_else(|| text(&reference["file"]["path"]))
}

fn references_of<'a>(snapshot: &'a Snapshot, job: &'a Json) -> impl Iterator<Item = &'a Json> {
    snapshot
        .references
        .iter()
        .filter(|each| each["job_definition_id"] == job["id"])
}

/// What a run of `job` would get by reference.
fn wired(snapshot: &Snapshot, job: &Json) -> BTreeMap<String, String> {
    let versions = live_versions(snapshot);
    let values = references_of(snapshot, job).map(|reference| {
        let revision = text(&reference["secret_manager_version"]).parse().ok();
        let version = versions.iter().find(|each| {
            each["secret_id"] == reference["secret_manager_id"]
                && each["revision"].as_u64() == revision
        });
        let value = version.map_or(UNREADABLE.to_owned(), |version| value_of(version));
        (target_of(reference).to_owned(), value)
    });
    values.collect()
}
