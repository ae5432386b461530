//! Request counts and pacing, with many resources in one provider process.

use futures::{StreamExt, stream};
use scwjobs_emulator::{Call, Fault, Latency};
use tokio::time::Instant;

use super::*;
use crate::testing::{JOBS, answer, break_first, emulator, inject};

/// Terraform's default.
const PARALLELISM: usize = 10;

struct Fleet(Vec<(Driver<Scwjobs>, Json)>);

impl Fleet {
    fn new(prefix: &str, jobs: usize, secrets: usize) -> Self {
        let values: BTreeMap<_, _> = (0..secrets).map(|n| (format!("S{n}"), "value")).collect();
        let config = |n| job(json!({ "name": format!("{prefix}-{n}"), "secret_env": values }));
        Self(
            (0..jobs)
                .map(|n| (driver("scwjobs_job_definition"), config(n)))
                .collect(),
        )
    }

    async fn apply(&mut self, emulator: &Emulator) {
        let process = &platform(emulator);
        let each = stream::iter(&mut self.0).for_each_concurrent(
            PARALLELISM,
            |(driver, config)| async move {
                driver.apply(|| process.clone(), config).await.unwrap();
            },
        );
        each.await;
    }

    /// How many resources the plan would change.
    async fn plan(&mut self, emulator: &Emulator) -> usize {
        let process = platform(emulator);
        let plans =
            stream::iter(&mut self.0).map(|(driver, config)| driver.plan(process.clone(), config));
        let plans: Vec<_> = plans.buffer_unordered(PARALLELISM).collect().await;
        plans.into_iter().filter_map(Result::unwrap).count()
    }
}

/// The requests since the last call: all of them, and those that were rate limited.
fn take_counts(emulator: &Emulator) -> (usize, usize) {
    let calls = emulator.calls();
    emulator.clear_calls();
    (
        calls.len(),
        calls.iter().filter(|call| call.status == Some(429)).count(),
    )
}

fn life_like() -> Emulator {
    let emulator = emulator();
    emulator.set_latency(Latency::Recorded);
    emulator.set_rate_limit(Some(50));
    emulator
}

#[tokio::test(start_paused = true)]
async fn plain_jobs_take_one_request_each_and_one_list_to_refresh() {
    for size in [100, 1000] {
        let (emulator, mut fleet) = (life_like(), Fleet::new("job", size, 0));
        fleet.apply(&emulator).await;
        assert_eq!(take_counts(&emulator), (size + 1, 0));
        assert_eq!(fleet.plan(&emulator).await, 0);
        assert_eq!(take_counts(&emulator), (1, 0));
    }
}

#[tokio::test(start_paused = true)]
async fn jobs_with_secrets_share_their_lists() {
    let (emulator, mut fleet) = (life_like(), Fleet::new("job", 50, 3));
    fleet.apply(&emulator).await;
    tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    // Two lists and the limit of references; for each job a create, its references and its
    // schedule; two requests a secret.
    assert_eq!(take_counts(&emulator), (3 + 50 * 3 + 150 * 2, 0));
    assert_eq!(fleet.plan(&emulator).await, 0);
    // The jobs; four pages of secrets; each job's references; each secret's versions.
    assert_eq!(take_counts(&emulator), (1 + 4 + 50 + 150, 0));
}

#[tokio::test(start_paused = true)]
async fn drift_is_found_through_the_shared_lists() {
    let (emulator, mut fleet) = (emulator(), Fleet::new("job", 20, 3));
    fleet.apply(&emulator).await;
    let snapshot = emulator.snapshot();
    let job = |n: usize| {
        format!(
            "{JOBS}/job-definitions/{}",
            snapshot.definitions[n]["id"].as_str().unwrap()
        )
    };
    emulator.call("PATCH", &job(0), json!({ "cpu_limit": 1 }));
    emulator.call("DELETE", &job(1), Json::Null);
    let secret = snapshot.secrets.last().unwrap()["id"].as_str().unwrap();
    emulator.call(
        "DELETE",
        &format!("/secret-manager/v1beta1/regions/fr-par/secrets/{secret}"),
        Json::Null,
    );
    assert_eq!(fleet.plan(&emulator).await, 3);
}

#[tokio::test(start_paused = true)]
async fn nothing_leaves_the_state_on_a_lists_word_alone() {
    let (emulator, mut fleet) = (emulator(), Fleet::new("job", 2, 1));
    fleet.apply(&emulator).await;
    let _fault = inject(&emulator, |call| {
        let empty = json!({ "job_definitions": [], "secrets": [], "total_count": 0 });
        call.query
            .contains("project_id")
            .then(|| answer(200, empty))
    });
    assert_eq!(fleet.plan(&emulator).await, 0);
}

#[tokio::test(start_paused = true)]
async fn an_outage_costs_one_back_off_however_many_jobs_there_are() {
    let is_list = |call: &Call| call.path.ends_with("/job-definitions");
    let is_version_list = |call: &Call| call.path.ends_with("/versions");
    let any: fn(&Call) -> bool = |_| true;
    let cases = [
        (any, Fault::DropBefore),
        (any, Fault::HangBefore),
        (any, answer(503, Json::Null)),
        (any, answer(429, Json::Null)),
        (is_list, answer(200, json!({}))),
        (is_version_list, answer(503, Json::Null)),
    ];
    for (matches, fault) in cases {
        let mut waits = Vec::new();
        for size in [1, 50] {
            let (emulator, mut fleet) = (emulator(), Fleet::new("job", size, 1));
            fleet.apply(&emulator).await;
            let _fault = break_first(&emulator, usize::MAX, matches, fault.clone());
            let (process, began) = (platform(&emulator), Instant::now());
            let plans = stream::iter(&mut fleet.0)
                .map(|(driver, config)| driver.plan(process.clone(), config));
            let plans: Vec<_> = plans.buffer_unordered(PARALLELISM).collect().await;
            assert!(plans.iter().all(Result::is_err));
            waits.push(began.elapsed());
        }
        // Jitter makes one back-off up to twice as long as another.
        assert!(
            waits[1] < 2 * waits[0],
            "{fault:?}: {waits:?} on the paused clock"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn an_outage_of_writes_alone_costs_one_round_too() {
    let mut waits = Vec::new();
    for size in [1, 50] {
        let (emulator, mut fleet) = (emulator(), Fleet::new("job", size, 0));
        let _fault = break_first(
            &emulator,
            usize::MAX,
            |call| call.method != "GET",
            answer(503, Json::Null),
        );
        let (process, began) = (&platform(&emulator), Instant::now());
        let applies = stream::iter(&mut fleet.0)
            .map(|(driver, config)| driver.apply(|| process.clone(), config));
        let applies: Vec<_> = applies.buffer_unordered(PARALLELISM).collect().await;
        assert!(applies.iter().all(Result::is_err));
        waits.push(began.elapsed());
    }
    assert!(waits[1] < 2 * waits[0], "{waits:?} on the paused clock");
}

#[tokio::test(start_paused = true)]
async fn a_process_goes_on_once_an_outage_is_over() {
    let (emulator, mut fleet) = (emulator(), Fleet::new("job", 1, 0));
    fleet.apply(&emulator).await;
    let (process, (driver, config)) = (platform(&emulator), &mut fleet.0[0]);
    let _fault = inject(&emulator, |_| Some(answer(503, Json::Null)));
    driver.plan(process.clone(), config).await.unwrap_err();
    emulator.intercept(|_| None);
    tokio::time::sleep(std::time::Duration::from_secs(21)).await;
    assert_eq!(driver.plan(process, config).await.unwrap(), None);
}

#[tokio::test(start_paused = true)]
async fn eight_processes_that_share_the_limit_all_finish() {
    let emulator = life_like();
    let mut fleets: Vec<_> = (0..8)
        .map(|unit| Fleet::new(&format!("unit{unit}"), 60, 0))
        .collect();
    futures::future::join_all(fleets.iter_mut().map(|fleet| fleet.apply(&emulator))).await;
    assert_eq!(emulator.snapshot().definitions.len(), 480);
    assert!(take_counts(&emulator).1 > 0, "the limit was never reached");
}
