//! Breaks each request of a change in turn, in every way, then applies again.

use std::{mem, sync::Arc, time::Duration};

use scwjobs_emulator::{Fault, Latency, Options, Reading};
use tokio::sync::Notify;

use super::*;
use crate::testing::{SECRETS, answer, seed_job};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Break {
    Refused,
    Unavailable,
    AnswerLost,
    /// The request takes effect, and from then on nothing gets through.
    Outage,
    KilledBefore,
    KilledAfter,
}

pub const BREAKS: [Break; 6] = [
    Break::Refused,
    Break::Unavailable,
    Break::AnswerLost,
    Break::Outage,
    Break::KilledBefore,
    Break::KilledAfter,
];

/// The readings under which recovery could go wrong, or could stop being checked by the server.
const AWKWARD: [Reading; 12] = [
    Reading::LaggingLists,
    Reading::ExactFilters,
    Reading::SlowSecrets,
    Reading::StrictTags,
    Reading::FewerReferences,
    Reading::AtomicBatches,
    Reading::DuplicateReferences,
    Reading::DuplicateSecretNames,
    Reading::DuplicateTriggerNames,
    Reading::ShadowedVariables,
    Reading::RepeatableDelete,
    Reading::ReferencedSecretsStay,
];

/// How the API behaves beside the one request that is broken.
#[derive(Clone, Copy, Debug)]
pub enum Conditions {
    Default,
    /// With uneven latency, under all the [`AWKWARD`] readings.
    Awkward,
}

impl Conditions {
    pub fn emulator(self, seed: usize) -> Emulator {
        let emulator = Emulator::new(Options {
            seed: seed as u64,
            ..Options::default()
        });
        if let Self::Awkward = self {
            emulator.set_latency(Latency::Uneven);
            emulator.set_readings(AWKWARD);
        }
        emulator
    }
}

/// The configurations to apply first, and the one to break. Null destroys.
#[derive(Clone, Default)]
struct Change {
    history: Vec<Json>,
    /// How many deleted versions the one secret gets after the first configuration.
    old_versions: usize,
    wanted: Json,
}

/// Applies with the request at index `at` broken. False if the apply makes no such request.
pub async fn apply_broken(
    apply: impl Future<Output = plugin::Result<()>>,
    emulator: &Emulator,
    at: usize,
    how: Break,
) -> bool {
    let (kill, mut count) = (Arc::new(Notify::new()), 0..);
    let killer = kill.clone();
    emulator.clear_calls();
    emulator.intercept(move |_| match count.next()? {
        index if index == at => {
            if matches!(how, Break::KilledBefore | Break::KilledAfter) {
                killer.notify_one();
            }
            Some(match how {
                Break::Refused => answer(400, json!({ "message": "refused" })),
                Break::Unavailable => answer(503, Json::Null),
                Break::AnswerLost | Break::Outage => Fault::DropAfter,
                Break::KilledBefore => Fault::HangBefore,
                Break::KilledAfter => Fault::HangAfter,
            })
        }
        index => (index > at && how == Break::Outage).then_some(Fault::DropBefore),
    });
    tokio::select! {
        biased;
        () = kill.notified() => {}
        result = Box::pin(apply) => {
            let is_passing = matches!(how, Break::Unavailable | Break::AnswerLost);
            assert!(result.is_ok() || !is_passing, "{how:?} at request {at} was not ridden out: {result:?}");
        }
    }
    emulator.intercept(|_| None);
    emulator.calls().len() > at
}

/// `check` is given the wanted configuration and what exists after the second apply.
async fn sweep(
    resource: &'static str,
    change: impl Fn(&Emulator) -> Change,
    check: impl Fn(&Json, &Json, &Snapshot) -> Result<(), String>,
) {
    let mut swept = 0;
    let all_conditions = [Conditions::Default, Conditions::Awkward];
    for (conditions, how) in all_conditions
        .into_iter()
        .flat_map(|conditions| BREAKS.map(|how| (conditions, how)))
    {
        for at in 0.. {
            let (emulator, mut driver) = (conditions.emulator(at), driver(resource));
            let Change {
                history,
                mut old_versions,
                wanted,
            } = change(&emulator);
            for config in &history {
                driver.apply(|| platform(&emulator), config).await.unwrap();
                add_deleted_versions(&emulator, mem::take(&mut old_versions));
            }
            let allowed = [history.last(), Some(&wanted)]
                .into_iter()
                .flatten()
                .filter(|config| config.get("image").is_some());
            let allowed: Vec<_> = allowed.map(declared).collect();
            emulator.watch(move |snapshot| schedule_has_its_secrets(snapshot, &allowed));
            let apply = driver.apply(|| platform(&emulator), &wanted);
            if !apply_broken(apply, &emulator, at, how).await {
                break;
            }
            swept += 1;
            // Whoever applies again takes longer than lists lag.
            tokio::time::sleep(Duration::from_secs(10)).await;

            let case = format!(
                "{conditions:?}, {how:?} at {:?}",
                emulator
                    .calls()
                    .get(at)
                    .map(|call| format!("{at}: {} {}", call.method, call.path))
            );
            match driver.apply(|| platform(&emulator), &wanted).await {
                Ok(()) => assert_eq!(
                    driver.plan(platform(&emulator), &wanted).await.unwrap(),
                    None,
                    "{case}"
                ),
                // The create went through, and Terraform never heard of it.
                Err(failure) => {
                    let may_refuse =
                        history.is_empty() && matches!(how, Break::KilledAfter | Break::Outage);
                    assert!(
                        may_refuse && failure.errors[0].detail.contains("import {"),
                        "{case}: {failure:?}"
                    );
                }
            }
            assert_eq!(
                check(&wanted, &driver.stored(), &emulator.snapshot()),
                Ok(()),
                "{case}"
            );
        }
    }
    assert!(swept >= 2 * BREAKS.len(), "only {swept} cases");
}

fn add_deleted_versions(emulator: &Emulator, count: usize) {
    if count == 0 {
        return;
    }
    let secret = &emulator.snapshot().secrets[0];
    let versions = format!("{SECRETS}/secrets/{}/versions", text(&secret["id"]));
    for _ in 0..count {
        let (_, version) = emulator.call("POST", &versions, json!({ "data": "eA==" }));
        let path = format!("{versions}/{}", version["revision"]);
        assert_eq!(emulator.call("DELETE", &path, Json::Null).0, 204);
    }
}

/// A job's own secrets: variable or path to value.
fn own_values(config: &Json) -> BTreeMap<String, String> {
    let maps = ["secret_env", "secret_wiring", "secret_env_wo", "files"]
        .map(|name| config[name].as_object());
    let entries = maps.into_iter().flatten().flatten();
    entries
        .map(|(key, value)| (key.clone(), value.as_str().unwrap().to_owned()))
        .collect()
}

/// Every variable and path of a job.
fn declared(config: &Json) -> Vec<String> {
    let plain = config["env"]
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, _)| name.clone());
    own_values(config).into_keys().chain(plain).collect()
}

fn schedule_has_its_secrets(snapshot: &Snapshot, allowed: &[Vec<String>]) {
    for job in snapshot
        .definitions
        .iter()
        .filter(|job| !job["cron_schedule"].is_null())
    {
        let wired = wired(snapshot, job);
        assert!(
            wired.values().all(|value| value != UNREADABLE),
            "live with {wired:?}"
        );
        let has = |name: &String| {
            wired.contains_key(name) || job["environment_variables"].get(name).is_some()
        };
        assert!(
            allowed.iter().any(|names| names.iter().all(has)),
            "live with only {wired:?}"
        );
    }
}

fn same<T: PartialEq + std::fmt::Debug>(what: &str, found: T, expected: T) -> Result<(), String> {
    (found == expected)
        .then_some(())
        .ok_or_else(|| format!("{what}: {found:?}, expected {expected:?}"))
}

fn exactly_the_job(config: &Json, _: &Json, snapshot: &Snapshot) -> Result<(), String> {
    let values = own_values(config);
    same(
        "jobs",
        snapshot.definitions.len(),
        usize::from(!config.is_null()),
    )?;
    same("secrets", live_secrets(snapshot).len(), values.len())?;
    same("versions", live_versions(snapshot).len(), values.len())?;
    snapshot.definitions.iter().try_for_each(|job| {
        same(
            "schedule",
            &job["cron_schedule"]["schedule"],
            &config["schedule"],
        )?;
        same("description", job["description"].as_str(), Some(""))?;
        same("values", &wired(snapshot, job), &values)
    })
}

fn with_secrets() -> Json {
    job(json!({
        "env": { "PLAIN": "p" }, "secret_env": { "A": "a1", "B": "b1" }, "secret_env_wo": { "W": "w1" },
        "secret_env_wo_version": 1, "files": { "/etc/f": "f1" },
    }))
}

async fn sweep_job(history: Vec<Json>, wanted: Json) {
    let change = |_: &Emulator| Change {
        history: history.clone(),
        wanted: wanted.clone(),
        ..Change::default()
    };
    sweep("scwjobs_job_definition", change, exactly_the_job).await;
}

#[tokio::test(start_paused = true)]
async fn creating_a_job() {
    sweep_job(vec![], with_secrets()).await;
    sweep_job(vec![], job(json!({}))).await;
}

#[tokio::test(start_paused = true)]
async fn rotating_adding_and_removing_secrets() {
    let wanted = job(json!({
        "image": "alpine:4", "env": { "PLAIN": "p" }, "secret_env": { "A": "a2", "NEW": "n" },
        "secret_env_wo": { "W": "w2" }, "secret_env_wo_version": 2,
    }));
    sweep_job(vec![with_secrets()], wanted).await;
}

#[tokio::test(start_paused = true)]
async fn moving_variables_between_plain_and_secret() {
    let before = job(json!({ "env": { "A": "a" }, "secret_env": { "B": "b", "C": "c" } }));
    let wanted = job(
        json!({ "env": { "B": "b" }, "secret_env": { "A": "a" }, "secret_env_wo": { "C": "c2" } }),
    );
    sweep_job(vec![before], wanted).await;
}

#[tokio::test(start_paused = true)]
async fn moving_to_a_fresh_secret_at_the_quota_of_versions() {
    let nth = |n: u32| job(json!({ "secret_env": { "A": n.to_string() } }));
    let change = Change {
        history: vec![nth(1), nth(20)],
        old_versions: 18,
        wanted: nth(21),
    };
    sweep(
        "scwjobs_job_definition",
        |_| change.clone(),
        |config, stored, snapshot| {
            let revision = live_versions(snapshot)[0]["revision"].as_u64().unwrap();
            same("a fresh secret", revision < 20, true)?;
            exactly_the_job(config, stored, snapshot)
        },
    )
    .await;
}

/// Five secrets fill a job under the awkward readings.
#[tokio::test(start_paused = true)]
async fn renaming_one_secret_of_a_job_that_is_full() {
    let with = |last: &str| {
        let names = (1..5).map(|n| format!("S{n}")).chain([last.to_owned()]);
        job(json!({ "secret_env": names.map(|name| (name, "x")).collect::<BTreeMap<_, _>>() }))
    };
    sweep_job(vec![with("OLD")], with("NEW")).await;
}

#[tokio::test(start_paused = true)]
async fn destroying_a_job() {
    sweep_job(vec![with_secrets()], Json::Null).await;
}

#[tokio::test(start_paused = true)]
async fn creating_changing_and_destroying_a_runner() {
    let (first, second) = (
        json!({}),
        json!({ "name": "ci", "extra_permission_sets": ["SecretManagerSecretAccess"], "expires_at": "2999-01-01T00:00:00Z" }),
    );
    for (history, wanted) in [
        (vec![], first.clone()),
        (vec![first.clone()], second),
        (vec![first], Json::Null),
    ] {
        let change = |_: &Emulator| Change {
            history: history.clone(),
            wanted: wanted.clone(),
            ..Change::default()
        };
        sweep("scwjobs_job_runner", change, |config, stored, snapshot| {
            let counts =
                [&snapshot.applications, &snapshot.policies, &snapshot.rules].map(Vec::len);
            same(
                "applications, policies and rules",
                counts,
                [usize::from(!config.is_null()); 3],
            )?;
            let keys: Vec<_> = snapshot
                .api_keys
                .iter()
                .filter(|key| !key["application_id"].is_null())
                .collect();
            same("keys", keys.len(), counts[0])?;
            if stored.is_null() {
                return Ok(());
            }
            keys.iter().try_for_each(|key| {
                same("access key", &stored["access_key"], &key["access_key"])?;
                same(
                    "secret key is stored",
                    stored["secret_key"].is_string(),
                    true,
                )
            })
        })
        .await;
    }
}

#[tokio::test(start_paused = true)]
async fn creating_rotating_and_destroying_a_wiring() {
    for (before, after) in [
        (None, Some("one")),
        (Some("one"), Some("two")),
        (Some("one"), None),
    ] {
        let change = |emulator: &Emulator| {
            let job = seed_job(emulator, json!({}));
            let config =
                |value| json!({ "job_definition_id": job, "environment": "A", "value": value });
            Change {
                history: before.map(config).into_iter().collect(),
                wanted: after.map(config).into(),
                ..Change::default()
            }
        };
        sweep("scwjobs_secret_wiring", change, |_, _, snapshot| {
            let values: Vec<_> = wired(snapshot, &snapshot.definitions[0])
                .into_values()
                .collect();
            same(
                "secrets and versions",
                [live_secrets(snapshot).len(), live_versions(snapshot).len()],
                [values.len(); 2],
            )?;
            same(
                "values",
                values,
                after.map(str::to_owned).into_iter().collect(),
            )
        })
        .await;
    }
}

#[tokio::test(start_paused = true)]
async fn rotating_and_destroying_a_shared_secret() {
    let config = |value| json!({ "name": "db", "value": value });
    for (wanted, kept) in [
        (config("three"), vec!["two", "three"]),
        (Json::Null, vec![]),
    ] {
        let change = |_: &Emulator| Change {
            history: vec![config("one"), config("two")],
            wanted: wanted.clone(),
            ..Change::default()
        };
        sweep("scwjobs_secret", change, |_, _, snapshot| {
            let data = live_versions(snapshot)
                .into_iter()
                .map(|each| each["data"].as_str().unwrap().to_owned());
            // A killed apply's own version stays too, as jobs may have been pointed at it.
            let mut data: Vec<_> = data.collect();
            data.dedup();
            same(
                "values",
                data,
                kept.iter()
                    .map(|value| BASE64_STANDARD.encode(value))
                    .collect(),
            )
        })
        .await;
    }
}

#[tokio::test(start_paused = true)]
async fn creating_a_trigger() {
    let change = |emulator: &Emulator| {
        let wanted = json!({ "job_definition_id": seed_job(emulator, json!({})), "name": "hourly", "schedule": "0 * * * *" });
        Change {
            wanted,
            ..Change::default()
        }
    };
    sweep("scwjobs_job_trigger", change, |_, _, snapshot| {
        same("triggers", snapshot.triggers.len(), 1)
    })
    .await;
}
