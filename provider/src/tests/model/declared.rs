//! What must hold after an apply that nothing disturbed: the account has exactly what is declared.

use std::{collections::BTreeMap, fmt::Debug};

use scaleway::jobs::Definition;
use scwjobs_emulator::Snapshot;
use serde_json::{Value as Json, json};

use super::{
    Violation,
    damage::Others,
    fleet::{Entry, Fleet, Job, index_of},
    invariants,
    terraform::{Address, State, uuid_of},
};
use crate::{
    job::credentials::{self, Credentials},
    platform::note::{self, Note},
    tests::{live_secrets, live_versions, references_of, text, value_of, wired},
};

pub fn check(
    cloud: &Snapshot,
    fleet: &Fleet,
    state: &State,
    others: &Others,
) -> Result<(), Violation> {
    let mut jobs: Vec<_> = cloud.definitions.iter().filter_map(index_of).collect();
    jobs.sort();
    expect("The jobs", jobs, fleet.jobs.keys().copied().collect())?;
    for definition in &cloud.definitions {
        if let Some(index) = index_of(definition) {
            check_job(cloud, definition, fleet, &fleet.jobs[&index], state)?;
        }
    }
    check_shared_secrets(cloud, fleet, state)?;
    check_nothing_is_left(cloud, state, others)?;
    check_iam(cloud, fleet, state)
}

fn expect<T: PartialEq + Debug>(what: &str, found: T, declared: T) -> Result<(), Violation> {
    if found == declared {
        return Ok(());
    }
    Err(format!(
        "{what} are not as declared: {found:?} instead of {declared:?}."
    ))
}

fn check_job(
    cloud: &Snapshot,
    definition: &Json,
    fleet: &Fleet,
    job: &Job,
    state: &State,
) -> Result<(), Violation> {
    let mut plain = BTreeMap::new();
    let mut secret = BTreeMap::new();
    for (target, entry) in job.all_entries() {
        let values = if matches!(entry, Entry::Plain(_)) {
            &mut plain
        } else {
            &mut secret
        };
        values.insert(target.to_owned(), fleet.value(job, entry));
    }
    let mut secret_keys = Vec::new();
    if job.has_identity {
        let given = state.resources[&Address::Identity].values["credentials"].clone();
        let mut given: Credentials = serde_json::from_value(given).unwrap();
        given.remove(credentials::VALID);
        let halves = given.extract_if(.., |name, _| credentials::is_secret(name));
        secret_keys.extend(halves.map(|(name, _)| name));
        plain.extend(given);
    }
    invariants::check_key(cloud, definition, &Others::default())?;
    let found: Definition = serde_json::from_value(definition.clone()).unwrap();
    let fields = ["name", "description", "image_uri"].map(|field| &definition[field]);
    expect(
        "A job's settings",
        json!([
            fields,
            note::plain_variables(&found),
            found.cron_schedule.schedule
        ]),
        json!([
            [job.name, "", job.image()],
            plain,
            job.schedule().filter(|_| !job.is_paused)
        ]),
    )?;
    if let Some(note) = Note::of(&found) {
        let existing = job
            .entries
            .values()
            .filter(|entry| matches!(entry, Entry::Shared(_) | Entry::Foreign));
        expect(
            "The pause, the suspension and the references of a job's note",
            (
                note.paused_since.is_some(),
                note.suspension.is_some(),
                note.references.len(),
            ),
            (job.is_paused, false, existing.count() + secret_keys.len()),
        )?;
    }
    expect(
        "A job's references",
        references_of(cloud, definition).count(),
        secret.len() + secret_keys.len(),
    )?;
    let mut wired = wired(cloud, definition);
    wired.retain(|name, _| !secret_keys.contains(name));
    expect("A job's secrets", wired, secret)?;

    let triggers = cloud
        .triggers
        .iter()
        .filter(|trigger| trigger["job_definition_id"] == definition["id"]);
    expect(
        "A job's triggers",
        triggers
            .map(|trigger| text(&trigger["cron_config"]["schedule"]).to_owned())
            .collect::<Vec<_>>(),
        job.trigger
            .iter()
            .filter(|_| !job.is_paused)
            .map(|minute| format!("{minute} * * * *"))
            .collect(),
    )
}

fn check_shared_secrets(cloud: &Snapshot, fleet: &Fleet, state: &State) -> Result<(), Violation> {
    for (&index, secret) in &fleet.secrets {
        let stored = &state.resources[&Address::Secret(index)].values;
        let current = live_versions(cloud).into_iter().find(|version| {
            text(&stored["secret_id"]).ends_with(text(&version["secret_id"]))
                && version["revision"] == stored["revision"]
        });
        expect(
            "The values of a shared secret",
            current.map(value_of),
            Some(secret.value()),
        )?;
    }
    Ok(())
}

/// Every secret and version is one that a job uses, or belongs to a shared secret or the identity, which also keep
/// earlier ones. Those that the fleet uses have their tags.
fn check_nothing_is_left(
    cloud: &Snapshot,
    state: &State,
    others: &Others,
) -> Result<(), Violation> {
    let shared: Vec<_> = state
        .resources
        .iter()
        .filter(|(address, _)| matches!(address, Address::Secret(_) | Address::Identity))
        .collect();
    for secret in live_secrets(cloud) {
        let id = text(&secret["id"]);
        let tags = secret["tags"].to_string();
        let references: Vec<_> = cloud
            .references
            .iter()
            .filter(|each| each["secret_manager_id"] == id)
            .collect();
        let holds_shared_value = shared
            .iter()
            .any(|(_, instance)| instance.values.to_string().contains(id));
        let is_in_use = holds_shared_value
            || references
                .iter()
                .any(|each| each["job_definition_id"] != others.job);
        if id != others.secret && is_in_use && !tags.contains("scwjobs.slot.") {
            return Err(format!(
                "The secret {} has not got its tags back.",
                secret["name"]
            ));
        }
        if id == others.secret
            || shared
                .iter()
                .any(|(_, instance)| tags.contains(uuid_of(instance)))
        {
            continue;
        }
        let mut versions = live_versions(cloud);
        versions.retain(|version| version["secret_id"] == id);
        if references.is_empty() {
            return Err(format!(
                "The secret {} is orphaned, with {} values.",
                secret["name"],
                versions.len()
            ));
        }
        versions.retain(|version| {
            references.iter().all(|each| {
                text(&each["secret_manager_version"]).parse().ok() != version["revision"].as_u64()
            })
        });
        if is_in_use && !versions.is_empty() {
            return Err(format!(
                "The secret {} has a version that nothing uses.",
                secret["name"]
            ));
        }
    }
    Ok(())
}

/// The runner has the key of its state, and the identity none but those that its secret holds.
fn check_iam(cloud: &Snapshot, fleet: &Fleet, state: &State) -> Result<(), Violation> {
    let counts = [cloud.applications.len(), cloud.policies.len()];
    let declared = fleet.runner.iter().count() + fleet.identity.iter().count();
    expect("The applications and policies", counts, [declared; 2])?;
    if let Some(identity) = state.resources.get(&Address::Identity) {
        let is_attached = |policy: &&Json| policy["application_id"] == uuid_of(identity);
        let counts = cloud.policies.iter().filter(is_attached).count();
        let grants =
            |rule: &&Json| rule["permission_set_names"] == identity.values["permission_sets"];
        let rules = cloud.rules.iter().filter(grants).count();
        expect("The identity's policies and rules", [counts, rules], [1, 1])?;
    }
    // Runs that are going may have read a version that has been disabled since.
    let mut versions = cloud.versions.clone();
    versions.retain(|it| it["deletion_requested_at"].is_null());
    let is_held = |key: &&Json| {
        versions
            .iter()
            .any(|it| text(&it["description"]).contains(text(key)))
    };
    let keys = cloud.api_keys.iter().map(|key| &key["access_key"]);
    let runner = state.resources.get(&Address::Runner);
    expect(
        "The keys that no secret holds",
        Vec::from_iter(keys.filter(|key| !is_held(key))),
        Vec::from_iter(runner.map(|runner| &runner.values["access_key"])),
    )
}
