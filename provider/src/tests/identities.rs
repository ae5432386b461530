//! An identity and its jobs: each request of a change broken in turn, and seeded months of changes and faults.

use std::{
    collections::BTreeSet,
    fmt::Write,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use plugin::driver::Process;
use scaleway::testing::{JOBS, SECRETS};
use scwjobs_emulator::{Attempt, Fault, Latency};
use tokio::time::sleep;

use super::{
    sweep::{BREAKS, Break, Conditions, apply_broken},
    *,
};

const DAY: Duration = Duration::from_hours(24);
/// Longer than lists lag.
const PAUSE: Duration = Duration::from_secs(10);

struct World {
    emulator: Emulator,
    identity: Driver<Scwjobs>,
    jobs: Vec<Driver<Scwjobs>>,
    has_s3: bool,
    /// While it is set, jobs may have a key that the user has revoked.
    is_revoked: Arc<AtomicBool>,
    /// Every secret key that has been stored.
    secret_keys: Arc<Mutex<BTreeSet<String>>>,
    /// Every state and diagnostic so far.
    written: String,
}

/// The access key that belongs to the secret key which a run of `job` would get as `name`.
fn access_key_behind(snapshot: &Snapshot, job: &Json, name: &str) -> Option<Json> {
    let value = wired(snapshot, job).remove(name)?;
    let version = snapshot
        .versions
        .iter()
        .find(|it| it["status"] == "enabled" && value_of(it) == value)?;
    let note: Json = serde_json::from_str(text(&version["description"])).unwrap();
    Some(note["access_key"].clone())
}

fn check_pairs(snapshot: &Snapshot, is_revoked: bool) {
    for job in snapshot
        .definitions
        .iter()
        .filter(|job| !job["cron_schedule"].is_null())
    {
        for (access, secret) in [
            ("SCW_ACCESS_KEY", "SCW_SECRET_KEY"),
            ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"),
        ] {
            let has = job["environment_variables"].get(access);
            if has.is_none() && access.starts_with("AWS") {
                continue;
            }
            let has = has.expect("a schedule is live with no access key");
            let behind = access_key_behind(snapshot, job, secret);
            assert!(
                behind.as_ref() == Some(has) || (is_revoked && behind.is_none()),
                "a schedule is live with {has} and {behind:?}"
            );
            let exists = snapshot
                .api_keys
                .iter()
                .any(|key| key["access_key"] == *has);
            assert!(
                exists || is_revoked,
                "a schedule is live with the deleted key {has}"
            );
        }
    }
}

impl World {
    fn new(emulator: Emulator, jobs: usize) -> Self {
        let world = Self {
            emulator,
            identity: driver("scwjobs_job_identity"),
            jobs: (0..jobs)
                .map(|_| driver("scwjobs_job_definition"))
                .collect(),
            has_s3: true,
            is_revoked: Arc::default(),
            secret_keys: Arc::default(),
            written: String::new(),
        };
        let (is_revoked, secret_keys) = (world.is_revoked.clone(), world.secret_keys.clone());
        world.emulator.watch(move |snapshot| {
            check_pairs(snapshot, is_revoked.load(Ordering::Relaxed));
            secret_keys
                .lock()
                .unwrap()
                .extend(live_versions(snapshot).into_iter().map(value_of));
        });
        world
    }

    /// `None` stands for the identity, and a number for a job.
    fn config(&self, resource: Option<usize>) -> Json {
        match resource {
            None => {
                json!({ "name": "backup", "permission_sets": ["ServerlessJobsReadOnly"], "s3": self.has_s3, "rotate_after": "24h" })
            }
            Some(n) => job(
                json!({ "name": format!("job-{n}"), "identity": self.identity.stored()["credentials"] }),
            ),
        }
    }

    fn resources(&self) -> Vec<Option<usize>> {
        [None]
            .into_iter()
            .chain((0..self.jobs.len()).map(Some))
            .collect()
    }

    async fn apply_one(&mut self, resource: Option<usize>, config: &Json) -> plugin::Result<()> {
        let driver = resource.map_or(&mut self.identity, |n| &mut self.jobs[n]);
        let result = Box::pin(driver.apply(|| platform(&self.emulator), config)).await;
        let private = driver
            .instance
            .as_ref()
            .map(|it| String::from_utf8_lossy(&it.private));
        write!(
            self.written,
            "{} {private:?} {:?} {result:?}",
            driver.stored(),
            driver.warnings
        )
        .unwrap();
        result
    }

    async fn apply(&mut self) -> plugin::Result<()> {
        for resource in self.resources() {
            self.apply_one(resource, &self.config(resource)).await?;
        }
        Ok(())
    }

    async fn destroy(&mut self) -> plugin::Result<()> {
        for resource in self.resources().into_iter().rev() {
            self.apply_one(resource, &Json::Null).await?;
        }
        Ok(())
    }

    fn plan_replacement(&mut self) {
        self.is_revoked.store(true, Ordering::Relaxed);
        self.identity.instance.as_mut().unwrap().is_tainted = true;
    }

    /// Applies. What a kill at the very end of a create has made is imported, as the refusal says.
    async fn finish(&mut self, case: &str) {
        sleep(PAUSE).await;
        for resource in self.resources() {
            let config = self.config(resource);
            if let Err(failure) = self.apply_one(resource, &config).await {
                let detail = &failure.errors[0].detail;
                let id = detail
                    .split("id = \"")
                    .nth(1)
                    .unwrap_or_else(|| panic!("{case}: {failure:?}"));
                let process = Process::start(Scwjobs, platform(&self.emulator));
                let (name, driver) = match resource {
                    None => ("scwjobs_job_identity", &mut self.identity),
                    Some(n) => ("scwjobs_job_definition", &mut self.jobs[n]),
                };
                driver.instance = process
                    .import(name, id.split('"').next().unwrap())
                    .await
                    .unwrap();
                self.apply_one(resource, &config).await.unwrap();
            }
        }
        self.is_revoked.store(false, Ordering::Relaxed);
    }

    /// There is one of everything, with at most so many keys. Each job has the current one, which works.
    async fn check_settled(&mut self, most_keys: usize, case: &str) {
        for resource in self.resources() {
            let config = self.config(resource);
            let driver = resource.map_or(&mut self.identity, |n| &mut self.jobs[n]);
            let plan = driver
                .plan(platform(&self.emulator), &config)
                .await
                .unwrap();
            assert_eq!(plan, None, "{case}: {resource:?} {:?}", driver.warnings);
        }
        let snapshot = self.emulator.snapshot();
        check_pairs(&snapshot, false);
        assert_eq!(
            [snapshot.applications.len(), snapshot.policies.len()],
            [1, 1],
            "{case}"
        );
        let versions = live_versions(&snapshot);
        let keys = Vec::from_iter(
            snapshot
                .api_keys
                .iter()
                .filter(|key| !key["application_id"].is_null()),
        );
        assert!(
            keys.len() <= most_keys && versions.len() <= most_keys,
            "{case}: {keys:?} {versions:?}"
        );
        for key in keys {
            let is_held = versions
                .iter()
                .any(|it| text(&it["description"]).contains(text(&key["access_key"])));
            assert!(is_held, "{case}: nobody holds {key}");
        }
        assert_eq!(snapshot.definitions.len(), self.jobs.len(), "{case}");
        for job in &snapshot.definitions {
            assert!(!job["cron_schedule"].is_null(), "{case}");
            assert_eq!(
                job["environment_variables"]["SCW_ACCESS_KEY"],
                self.identity.stored()["access_key"],
                "{case}"
            );
            let path = format!("{JOBS}/job-definitions/{}", text(&job["id"]));
            let answer = self.emulator.call_as(
                &wired(&snapshot, job)["SCW_SECRET_KEY"],
                "GET",
                &path,
                Json::Null,
            );
            assert_eq!(answer.0, 200, "{case}");
        }
        self.check_nothing_has_leaked(case);
    }

    fn check_nothing_has_leaked(&self, case: &str) {
        let keys = self.secret_keys.lock().unwrap();
        assert!(
            !keys.is_empty() && keys.iter().all(|key| !self.written.contains(key)),
            "{case}"
        );
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Change {
    Create,
    Rotate,
    Replace,
    Destroy,
}

async fn sweep(change: Change) {
    let mut swept = 0;
    for conditions in [Conditions::Default, Conditions::Awkward] {
        for how in BREAKS {
            for at in 0.. {
                let mut world = World::new(conditions.emulator(at), 1);
                let earlier_keys = match change {
                    Change::Create => 0,
                    Change::Replace | Change::Destroy => 1,
                    Change::Rotate => 2,
                };
                for _ in 0..earlier_keys {
                    world.apply().await.unwrap();
                    sleep(2 * DAY).await;
                }
                let fingerprint = world.jobs[0].stored()["fingerprint"].clone();
                if change == Change::Replace {
                    world.plan_replacement();
                }
                let emulator = world.emulator.clone();
                let work = async {
                    match change {
                        Change::Destroy => world.destroy().await,
                        _ => world.apply().await,
                    }
                };
                if !apply_broken(work, &emulator, at, how).await {
                    break;
                }
                swept += 1;
                let call = &emulator.calls()[at];
                let case = format!(
                    "{conditions:?}, {how:?} at {at}: {} {}",
                    call.method, call.path
                );
                if change == Change::Destroy {
                    sleep(PAUSE).await;
                    world
                        .destroy()
                        .await
                        .unwrap_or_else(|failure| panic!("{case}: {failure:?}"));
                    let left = emulator.snapshot();
                    let counts = [
                        left.applications.len(),
                        left.policies.len(),
                        live_secrets(&left).len(),
                    ];
                    assert_eq!(counts, [0; 3], "{case}");
                    world.check_nothing_has_leaked(&case);
                    continue;
                }
                world.finish(&case).await;
                world
                    .check_settled(if change == Change::Rotate { 2 } else { 1 }, &case)
                    .await;
                if change != Change::Create {
                    assert_eq!(world.jobs[0].stored()["fingerprint"], fingerprint, "{case}");
                }
            }
        }
    }
    assert!(swept > 100, "only {swept} cases");
}

#[tokio::test(start_paused = true)]
async fn creating() {
    sweep(Change::Create).await;
}

#[tokio::test(start_paused = true)]
async fn rotating() {
    sweep(Change::Rotate).await;
}

#[tokio::test(start_paused = true)]
async fn replacing() {
    sweep(Change::Replace).await;
}

#[tokio::test(start_paused = true)]
async fn destroying() {
    sweep(Change::Destroy).await;
}

/// As in Terragrunt units, any resource may be applied alone, and an apply's state may never be saved.
#[tokio::test(start_paused = true)]
async fn no_live_schedule_ever_lacks_a_working_pair() {
    for seed in 0..6 {
        let mut random = fastrand::Rng::with_seed(seed);
        let conditions = [Conditions::Default, Conditions::Awkward][seed as usize % 2];
        let mut world = World::new(conditions.emulator(seed as usize), 2);
        world.apply().await.unwrap();
        for _ in 0..60 {
            sleep(if random.bool() { DAY } else { PAUSE }).await;
            world.has_s3 ^= random.u8(..8) == 0;
            let (emulator, saved) = (world.emulator.clone(), world.identity.instance.clone());
            let (how, at) = (random.choice(BREAKS).unwrap(), random.usize(..50));
            let alone = random.choice(world.resources()).filter(|_| random.bool());
            let work = async {
                match alone {
                    Some(resource) => world.apply_one(resource, &world.config(resource)).await,
                    None => world.apply().await,
                }
            };
            let has_met_fault = apply_broken(work, &emulator, at, how).await;
            if has_met_fault && how == Break::KilledAfter {
                world.identity.instance = saved;
            }
        }
        let case = format!("seed {seed}");
        for _ in 0..2 {
            sleep(2 * DAY).await;
            world.finish(&case).await;
        }
        world.check_settled(2, &case).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_job_keeps_its_key_while_a_run_may_be_retried_unless_that_key_is_revoked() {
    let mut world = World::new(Conditions::Default.emulator(0), 1);
    let with_retries = |world: &World| {
        let mut config = world.config(Some(0));
        config["retries"] = json!(1);
        config["schedule"] = Json::Null;
        config
    };
    let has_current_key = |world: &World| {
        world.emulator.snapshot().definitions[0]["environment_variables"]["SCW_ACCESS_KEY"]
            == world.identity.stored()["access_key"]
    };
    world.apply_one(None, &world.config(None)).await.unwrap();
    world
        .apply_one(Some(0), &with_retries(&world))
        .await
        .unwrap();
    let start = format!(
        "{JOBS}/job-definitions/{}/start",
        text(&world.emulator.snapshot().definitions[0]["id"])
    );

    for (minutes, is_revoked, gets_new_key) in
        [(5, false, true), (30, false, false), (30, true, true)]
    {
        sleep(2 * DAY).await;
        world
            .emulator
            .script_runs(move |_| vec![Attempt::exits(0).lasting(Duration::from_mins(minutes))]);
        world.emulator.call("POST", &start, json!({}));
        if is_revoked {
            world.plan_replacement();
        }
        world.apply_one(None, &world.config(None)).await.unwrap();
        let applied = world.apply_one(Some(0), &with_retries(&world)).await;
        assert_eq!(
            [applied.is_ok(), has_current_key(&world)],
            [gets_new_key; 2]
        );
        let has_ended = world
            .emulator
            .snapshot()
            .runs
            .iter()
            .all(|run| run["state"] == "succeeded");
        assert_eq!(has_ended, minutes == 5);
    }
}

#[tokio::test(start_paused = true)]
async fn a_plain_apply_finishes_a_revocation_that_has_failed() {
    for at in 0..6 {
        let mut world = World::new(Conditions::Default.emulator(at), 1);
        for _ in 0..2 {
            sleep(2 * DAY).await;
            world.apply().await.unwrap();
        }
        let leaked = world.secret_keys.lock().unwrap().clone();
        let (emulator, config) = (world.emulator.clone(), world.config(None));
        world.plan_replacement();
        let planned = world
            .identity
            .save_plan(platform(&emulator), &config)
            .await
            .unwrap();
        let replacement = world
            .identity
            .apply_saved(platform(&emulator), &planned, &config);
        assert!(apply_broken(replacement, &emulator, at, Break::Refused).await);
        if let Some(instance) = &mut world.identity.instance {
            instance.is_tainted = false;
        }
        world.finish("").await;
        for key in leaked {
            let answer =
                emulator.call_as(&key, "GET", &format!("{JOBS}/job-definitions"), Json::Null);
            assert_eq!(answer.0, 401, "{at}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_version_that_was_edited_costs_no_job_its_key_and_brings_no_older_one_back() {
    let mut world = World::new(Conditions::Default.emulator(0), 1);
    for _ in 0..2 {
        sleep(2 * DAY).await;
        world.apply().await.unwrap();
    }
    world.emulator.watch(|_| {});
    let before = world.emulator.snapshot();
    let version = format!(
        "{SECRETS}/secrets/{}/versions/2",
        text(&before.secrets[0]["id"])
    );
    assert_eq!(
        world
            .emulator
            .call("PATCH", &version, json!({ "description": "mine" }))
            .0,
        200
    );
    let held = world.identity.stored()["access_key"].clone();

    world.apply_one(None, &world.config(None)).await.unwrap();
    let has = |snapshot: &Snapshot, key: &Json| {
        snapshot.api_keys.iter().any(|it| it["access_key"] == *key)
    };
    assert!(has(&world.emulator.snapshot(), &held));
    assert!(!has(&before, &world.identity.stored()["access_key"]));
}

#[tokio::test(start_paused = true)]
async fn a_job_does_not_wait_to_leave_a_key_that_was_deleted() {
    let mut world = World::new(Conditions::Default.emulator(0), 1);
    world.apply().await.unwrap();
    let mut config = world.config(Some(0));
    config["retries"] = json!(1);
    world.apply_one(Some(0), &config).await.unwrap();
    let emulator = world.emulator.clone();
    emulator.script_runs(|_| vec![Attempt::endless()]);
    let start = format!(
        "{JOBS}/job-definitions/{}/start",
        text(&emulator.snapshot().definitions[0]["id"])
    );
    emulator.call("POST", &start, json!({}));
    world.is_revoked.store(true, Ordering::Relaxed);
    let key = format!(
        "/iam/v1alpha1/api-keys/{}",
        text(&world.identity.stored()["access_key"])
    );
    emulator.call("DELETE", &key, Json::Null);
    world.finish("").await;
    assert_eq!(emulator.snapshot().runs[0]["state"], "running");
    world.check_settled(2, "").await;
}

/// Whether each run that is yet to read its secrets would get the other half of its access key.
fn queued_runs_get_a_pair(snapshot: &Snapshot) -> bool {
    let behind = access_key_behind(snapshot, &snapshot.definitions[0], "SCW_SECRET_KEY");
    let queued = snapshot
        .runs
        .iter()
        .filter(|run| run["started_at"].is_null());
    queued
        .into_iter()
        .all(|run| behind.as_ref() == Some(&run["environment_variables"]["SCW_ACCESS_KEY"]))
}

#[tokio::test(start_paused = true)]
async fn a_rotation_skips_no_firing_and_gives_none_half_a_key_whenever_it_comes() {
    for (tenths, has_trigger) in (0..12).flat_map(|n| [(4 * n, false), (4 * n, true)]) {
        let mut world = World::new(Conditions::Awkward.emulator(0), 1);
        let emulator = world.emulator.clone();
        emulator.set_latency(Latency::Recorded);
        let config = |world: &World| {
            let mut config = world.config(Some(0));
            config["schedule"] = json!((!has_trigger).then_some("0 * * * *"));
            config
        };
        world.apply_one(None, &world.config(None)).await.unwrap();
        world.apply_one(Some(0), &config(&world)).await.unwrap();
        if has_trigger {
            let job = emulator.snapshot().definitions[0]["id"].clone();
            let cron = json!({ "schedule": "0 * * * *", "timezone": "UTC" });
            let trigger =
                json!({ "job_definition_id": job, "name": "hourly", "cron_config": cron });
            emulator.call("POST", &format!("{JOBS}/triggers"), trigger);
        }
        sleep(2 * DAY).await;
        world.apply_one(None, &world.config(None)).await.unwrap();
        emulator.fire_schedules();
        let hour = 3_600_000;
        let to_the_hour = hour - emulator.now().as_millisecond() % hour;
        sleep(Duration::from_millis((to_the_hour + hour - 60_000) as u64)).await;
        emulator.fire_schedules();
        sleep(Duration::from_millis(57_000 + 100 * tenths)).await;
        let earlier_runs = emulator.snapshot().runs.len();

        let scheduler = async {
            for _ in 0..600 {
                emulator.fire_schedules();
                assert!(queued_runs_get_a_pair(&emulator.snapshot()), "{tenths}");
                sleep(Duration::from_millis(50)).await;
            }
        };
        let config = config(&world);
        let ((), applied) = tokio::join!(scheduler, world.apply_one(Some(0), &config));
        applied.unwrap();
        assert_eq!(emulator.snapshot().runs.len(), earlier_runs + 1, "{tenths}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_rotation_that_a_run_gets_ahead_of_leaves_the_schedule_on_also_after_ctrl_c() {
    for (ctrl_c_after, error) in [(DAY, "still needs"), (12 * PAUSE, "nterrupted")] {
        let mut world = World::new(Conditions::Default.emulator(0), 1);
        let emulator = world.emulator.clone();
        let config = |world: &World| {
            let mut config = world.config(Some(0));
            config["retries"] = json!(1);
            config
        };
        world.apply_one(None, &world.config(None)).await.unwrap();
        world.apply_one(Some(0), &config(&world)).await.unwrap();
        sleep(2 * DAY).await;
        world.apply_one(None, &world.config(None)).await.unwrap();
        let was_off = Arc::new(AtomicBool::new(false));
        let seen = was_off.clone();
        emulator.watch(move |now| {
            check_pairs(now, false);
            seen.fetch_or(
                now.definitions[0]["cron_schedule"].is_null(),
                Ordering::Relaxed,
            );
        });
        let mut slow = Some(Fault::HangBefore);
        emulator.intercept(move |call| slow.take_if(|_| call.method == "PATCH"));
        emulator.script_runs(|_| vec![Attempt::endless()]);
        let job = || emulator.snapshot().definitions.remove(0);
        let by_hand = async {
            sleep(PAUSE).await;
            let start = format!("{JOBS}/job-definitions/{}/start", text(&job()["id"]));
            emulator.call("POST", &start, json!({}));
        };
        let config = config(&world);
        let (kind, state) = ("scwjobs_job_definition", world.jobs[0].instance.as_ref());
        let process = Process::start(Scwjobs, platform(&emulator));
        let planned = process.plan(kind, state, &config).await.unwrap();
        let ctrl_c = async {
            sleep(ctrl_c_after).await;
            process.interrupt();
        };
        let applying = process.apply(kind, state, &planned, &config);
        let ((), (), applied) = tokio::join!(by_hand, ctrl_c, applying);
        let said = format!("{:?}", applied.result);
        assert!(said.contains(error), "{said}");
        assert!(was_off.load(Ordering::Relaxed));
        assert!(job()["cron_schedule"]["schedule"].is_string());
    }
}

#[tokio::test(start_paused = true)]
async fn permission_sets_that_were_changed_by_hand_show_in_the_plan_and_can_be_ignored() {
    let mut world = World::new(Conditions::Default.emulator(0), 0);
    world.apply().await.unwrap();
    let emulator = world.emulator.clone();
    let granted = || emulator.snapshot().rules[0]["permission_set_names"].clone();
    let grant = |sets: &[&str]| {
        let rule = |set| json!({ "permission_set_names": [set], "project_ids": [emulator.account().project_id] });
        let rules = json!({ "policy_id": emulator.snapshot().policies[0]["id"], "rules": Json::from_iter(sets.iter().map(rule)) });
        assert_eq!(emulator.call("PUT", "/iam/v1alpha1/rules", rules).0, 200);
    };

    // Under `ignore_changes`, Terraform configures what the refresh has read.
    grant(&["ServerlessJobsFullAccess"]);
    let mut config = world.config(None);
    config["permission_sets"] = json!(["ServerlessJobsFullAccess"]);
    assert_eq!(
        world
            .identity
            .plan(platform(&emulator), &config)
            .await
            .unwrap(),
        None
    );

    sleep(2 * DAY).await;
    let rotation = world
        .identity
        .save_plan(platform(&emulator), &config)
        .await
        .unwrap();
    grant(&["ObjectStorageReadOnly", "ServerlessJobsFullAccess"]);
    world
        .identity
        .apply_saved(platform(&emulator), &rotation, &config)
        .await
        .unwrap();
    assert_eq!(
        granted(),
        json!(["ObjectStorageReadOnly", "ServerlessJobsFullAccess"])
    );

    world.apply().await.unwrap();
    assert_eq!(granted(), json!(["ServerlessJobsReadOnly"]));
}

#[tokio::test(start_paused = true)]
async fn one_false_404_revokes_nothing() {
    let mut world = World::new(Conditions::Default.emulator(0), 0);
    world.apply().await.unwrap();
    let (emulator, config) = (world.emulator.clone(), world.config(None));
    emulator.intercept(|call| {
        let body = json!({ "type": "not_found", "message": "resource is not found", "resource": "application" });
        call.path.contains("/applications/").then_some(Fault::Refuse { status: 404, body })
    });
    let process = Process::start(Scwjobs, platform(&emulator));
    let refreshed = process.refresh(
        "scwjobs_job_identity",
        world.identity.instance.as_ref().unwrap(),
    );
    world.identity.instance = refreshed.await.unwrap();
    emulator.intercept(|_| None);
    assert_eq!(
        world
            .identity
            .plan(platform(&emulator), &config)
            .await
            .unwrap(),
        None
    );
}
