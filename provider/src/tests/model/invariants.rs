//! What must hold after every request, however the apply is going.

use scwjobs_emulator::Snapshot;
use serde_json::Value as Json;

use super::{
    Violation,
    damage::Others,
    fleet::{Fleet, index_of},
    terraform::{State, uuid_of},
};
use crate::tests::{live_versions, references_of, target_of, text};

/// What the checks need to know beside the account and the state.
#[derive(Default)]
pub struct Background {
    pub others: Others,
    /// The last configuration that was applied whole, and those that have been tried since.
    pub fleets: Vec<Fleet>,
}

pub fn check(cloud: &Snapshot, state: &State, background: &Background) -> Result<(), Violation> {
    let versions = live_versions(cloud);
    let is_as_we_left_it = |secret: &str, revision: &str| {
        let is_it = |version: &&Json| {
            version["secret_id"] == secret
                && (revision == "latest" || version["revision"].as_u64() == revision.parse().ok())
        };
        versions.iter().any(is_it) || background.others.have_broken(secret, revision)
    };
    if !is_as_we_left_it(&background.others.secret, "1") {
        return Err("Somebody else's secret was deleted.".to_owned());
    }

    for job in &cloud.definitions {
        let is_being_destroyed = state.doomed.contains(text(&job["id"]))
            || text(&job["description"]).starts_with("Being created");
        for reference in references_of(cloud, job) {
            let is_intact = is_as_we_left_it(
                text(&reference["secret_manager_id"]),
                text(&reference["secret_manager_version"]),
            );
            let is_excused = is_being_destroyed && job["cron_schedule"].is_null();
            if !is_intact && !is_excused {
                return Err(format!(
                    "A value that a job points at was deleted: {} of {}.",
                    target_of(reference),
                    job["name"]
                ));
            }
        }
        if !job["cron_schedule"].is_null() && !is_fully_wired(cloud, job, background) {
            return Err(format!(
                "A schedule is live half-wired: that of {}.",
                job["name"]
            ));
        }
        if !job["cron_schedule"].is_null() {
            check_key(cloud, job, &background.others)?;
        }
    }

    for (address, instance) in &state.resources {
        if state.unsaved.contains(address)
            || state.doomed.contains(uuid_of(instance))
            || instance.is_tainted
        {
            continue;
        }
        let private = serde_json::from_slice(&instance.private).unwrap_or_default();
        for (secret, revision) in recorded_versions(&private) {
            if !is_as_we_left_it(&secret, &revision) {
                return Err(format!(
                    "A value that the state points at was deleted: one of {address:?}."
                ));
            }
        }
    }
    Ok(())
}

/// With each access key, a run of the job would get its secret key, and they would work, unless somebody has broken one on purpose.
pub fn check_key(cloud: &Snapshot, job: &Json, others: &Others) -> Result<(), Violation> {
    for (access, secret) in [
        ("SCW_ACCESS_KEY", "SCW_SECRET_KEY"),
        ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"),
    ] {
        let has = job["environment_variables"][access].as_str();
        let reference = references_of(cloud, job).find(|it| target_of(it) == secret);
        let pointer = reference.map(|it| {
            (
                text(&it["secret_manager_id"]),
                text(&it["secret_manager_version"]),
            )
        });
        let is_excused = has.is_some_and(|key| others.revoked_keys.contains(key))
            || pointer.is_some_and(|(secret, revision)| others.have_broken(secret, revision))
            || others
                .deleted_references
                .contains(&(text(&job["id"]).to_owned(), secret.to_owned()));
        let is_pair = |key: &str| {
            let exists = cloud.api_keys.iter().any(|it| it["access_key"] == key);
            exists
                && live_versions(cloud).iter().any(|version| {
                    let revision = version["revision"].to_string();
                    pointer == Some((text(&version["secret_id"]), &revision))
                        && text(&version["description"]).contains(key)
                })
        };
        if !is_excused && !has.is_none_or(is_pair) {
            return Err(format!(
                "A run of {} would get no working {secret}.",
                job["name"]
            ));
        }
    }
    Ok(())
}

/// Whether the job has every variable and file of some configuration that gives it a schedule.
fn is_fully_wired(cloud: &Snapshot, job: &Json, background: &Background) -> bool {
    let has = |target: &&str| {
        job["environment_variables"].get(target).is_some()
            || references_of(cloud, job).any(|reference| target_of(reference) == *target)
            || background
                .others
                .deleted_references
                .contains(&(text(&job["id"]).to_owned(), (*target).to_owned()))
    };
    let mut declared = background
        .fleets
        .iter()
        .filter_map(|fleet| fleet.jobs.get(&index_of(job)?));
    declared.any(|declared| {
        let has_key = !declared.has_identity || has(&"SCW_ACCESS_KEY");
        declared.is_scheduled && has_key && declared.entries.keys().all(has)
    })
}

/// Each secret and revision that private state records as holding a value.
fn recorded_versions(private: &Json) -> Vec<(String, String)> {
    if let (Some(secret), Some(revision)) =
        (private["secret"].as_str(), private["revision"].as_u64())
    {
        return vec![(secret.to_owned(), revision.to_string())];
    }
    private
        .as_object()
        .into_iter()
        .flatten()
        .flat_map(|(_, part)| recorded_versions(part))
        .collect()
}
