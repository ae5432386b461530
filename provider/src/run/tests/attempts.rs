//! An update whose outcome is unknown, and the apply after it.

use super::*;

const TAKEN: &str = "The run of an earlier apply was taken";

/// Under [`Reading::LaggingLists`], its lists lag for longer than any look waits.
fn lagging_emulator() -> Emulator {
    let timing = Timing {
        lag: 10 * MINUTE,
        ..Timing::default()
    };
    Emulator::new(scwjobs_emulator::Options {
        timing,
        ..Default::default()
    })
}

/// A `scwjobs_job_run` whose trigger was 1 at its create. Its later runs last an hour.
struct Resource {
    bench: Bench,
    driver: Driver<Scwjobs>,
    config: Json,
}

impl Resource {
    async fn created(arguments: Json) -> Self {
        Self::created_on(emulator(), arguments).await
    }

    async fn created_on(emulator: Emulator, mut config: Json) -> Self {
        let bench = Bench::on(emulator, json!({}), vec![Attempt::exits(0)]);
        config["job_definition_id"] = json!(bench.inputs.job);
        let mut resource = Self {
            bench,
            driver: Driver::new(Scwjobs, "scwjobs_job_run"),
            config,
        };
        resource.apply(1).await.unwrap();
        sleep(MINUTE).await;
        resource.script(Attempt::exits(0).lasting(60 * MINUTE));
        resource
    }

    fn script(&self, attempt: Attempt) {
        self.bench
            .emulator
            .script_runs(move |_| vec![attempt.clone()]);
    }

    async fn apply(&mut self, trigger: u32) -> Result<(), String> {
        self.config["triggers"] = json!({ "version": trigger.to_string() });
        let process = || platform(&self.bench.emulator);
        let applied = self.driver.apply(process, &self.config).await;
        applied.map_err(|failure| failure.errors[0].detail.to_string())
    }

    /// An apply that gives up on its run after `limit`.
    async fn time_out(&mut self, trigger: u32, limit: &str) -> String {
        self.config["timeouts"] = json!({ "create": limit });
        let error = self.apply(trigger).await.unwrap_err();
        self.config["timeouts"] = Json::Null;
        error
    }

    /// An apply in which the API goes down for good as the start gets `fault`.
    async fn lose_start(&mut self, trigger: u32, fault: Fault) -> String {
        let mut fault = Some(fault);
        let _outage = inject(&self.bench.emulator, move |call| {
            if fault.is_none() {
                return Some(answer(503, Json::Null));
            }
            fault.take_if(|_| is_start(call))
        });
        let error = self.apply(trigger).await.unwrap_err();
        self.mend_api();
        error
    }

    fn mend_api(&self) {
        self.bench.emulator.intercept(|_| None);
    }

    async fn destroy(&mut self) {
        let process = || platform(&self.bench.emulator);
        self.driver.apply(process, &Json::Null).await.unwrap();
    }

    /// The states of the runs that came after the create's.
    fn later_states(&self) -> Vec<String> {
        let replicas = self.config["replicas"].as_u64().unwrap_or(1);
        self.bench.states().split_off(replicas as usize)
    }

    fn warnings_of_apply(&self) -> Vec<&str> {
        let titles = self.driver.warnings.iter().map(|each| &*each.summary);
        titles
            .filter(|title| !title.starts_with("This plan"))
            .collect()
    }

    /// Applies, and expects the job's second start to be taken and no other to be made.
    async fn expect_run_to_be_taken(&mut self, trigger: u32) {
        let runs = self.bench.emulator.snapshot().runs;
        self.apply(trigger).await.unwrap();
        assert_eq!(self.bench.states().len(), runs.len());
        assert_eq!(self.warnings_of_apply(), [TAKEN]);
        let replicas = self.config["replicas"].as_u64().unwrap_or(1);
        let id = runs[replicas as usize]["id"].as_str().unwrap();
        assert_eq!(self.driver.stored()["id"], format!("fr-par/{id}"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_lost_start_that_succeeded_meanwhile_is_not_repeated() {
    for arguments in [
        json!({}),
        json!({ "wait": false }),
        json!({ "replicas": 3 }),
    ] {
        let mut resource = Resource::created(arguments).await;
        let error = resource.lose_start(2, Fault::DropAfter).await;
        sleep(120 * MINUTE).await;
        resource.expect_run_to_be_taken(2).await;
        assert!(error.contains("A run may have started"), "{error}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_refused_resend_does_not_erase_the_first_send() {
    let mut resource = Resource::created_on(lagging_emulator(), json!({})).await;
    let emulator = resource.bench.emulator.clone();
    emulator.set_readings([Reading::LaggingLists]);
    let mut faults = vec![
        answer(400, json!({ "message": "refused" })),
        Fault::DropAfter,
    ];
    let _faults = inject(&emulator, move |call| faults.pop_if(|_| is_start(call)));
    let error = resource.apply(2).await.unwrap_err();
    assert!(
        error.contains("refused") && error.contains("A run may have started"),
        "{error}"
    );
    sleep(120 * MINUTE).await;
    resource.expect_run_to_be_taken(2).await;
}

#[tokio::test(start_paused = true)]
async fn identical_instances_do_not_share_the_run_of_one_attempt() {
    let mut resource = Resource::created(json!({})).await;
    resource.lose_start(2, Fault::DropAfter).await;
    let process = platform(&resource.bench.emulator);
    let mut sibling = Driver::new(Scwjobs, "scwjobs_job_run");
    let config = resource.config.clone();
    let picking_up = sibling.apply(|| process.clone(), &config);
    let updating = async {
        sleep(MINUTE).await;
        resource.driver.apply(|| process.clone(), &config).await
    };
    tokio::try_join!(picking_up, updating).unwrap();
    assert_eq!(resource.later_states(), ["succeeded"; 2]);
    assert_ne!(resource.driver.stored()["id"], sibling.stored()["id"]);
}

#[tokio::test(start_paused = true)]
async fn one_failed_replica_stops_the_others_and_all_start_anew() {
    let mut resource = Resource::created(json!({ "replicas": 2 })).await;
    resource.lose_start(2, Fault::DropAfter).await;
    let bench = &resource.bench;
    bench
        .emulator
        .finish_run(&bench.run_id(2), Outcome::Exit(1));
    resource.apply(2).await.unwrap();
    assert_eq!(
        resource.later_states(),
        ["failed", "interrupted", "succeeded", "succeeded"]
    );
}

#[tokio::test(start_paused = true)]
async fn a_run_that_polling_lost_sight_of_is_not_repeated() {
    let mut resource = Resource::created(json!({})).await;
    let emulator = resource.bench.emulator.clone();
    let _outage = break_first(&emulator, usize::MAX, is_poll, answer(503, Json::Null));
    assert!(resource.apply(2).await.unwrap_err().contains("Lost sight"));
    resource.mend_api();
    sleep(120 * MINUTE).await;
    resource.expect_run_to_be_taken(2).await;
}

#[tokio::test(start_paused = true)]
async fn a_run_whose_stop_did_not_land_is_not_repeated() {
    let mut resource = Resource::created(json!({})).await;
    let emulator = resource.bench.emulator.clone();
    let _refusal = break_first(&emulator, usize::MAX, is_stop, answer(500, Json::Null));
    assert!(
        resource
            .time_out(2, "1m")
            .await
            .contains("could not be stopped")
    );
    sleep(120 * MINUTE).await;
    resource.expect_run_to_be_taken(2).await;
}

#[tokio::test(start_paused = true)]
async fn a_run_that_was_left_going_is_taken_although_lists_lag_or_hide_markers() {
    for reading in [Reading::LaggingLists, Reading::HiddenVariables] {
        let mut resource =
            Resource::created_on(lagging_emulator(), json!({ "stop_on_cancel": false })).await;
        resource.bench.emulator.set_readings([reading]);
        assert!(resource.time_out(2, "10s").await.contains("left going"));
        resource.expect_run_to_be_taken(2).await;
    }
}

#[tokio::test(start_paused = true)]
async fn the_attempt_outlives_an_apply_that_fails_before_it_is_found() {
    let mut resource = Resource::created(json!({})).await;
    resource.lose_start(2, Fault::DropAfter).await;
    sleep(120 * MINUTE).await;
    for trigger in [2, 3] {
        let emulator = resource.bench.emulator.clone();
        let _outage = inject(&emulator, |_| Some(answer(503, Json::Null)));
        resource.apply(trigger).await.unwrap_err();
    }
    resource.mend_api();
    resource.expect_run_to_be_taken(2).await;
}

#[tokio::test(start_paused = true)]
async fn a_run_that_was_picked_up_after_a_kill_is_recorded_too() {
    let mut resource = Resource::created(json!({})).await;
    assert!(timeout(MINUTE, resource.apply(2)).await.is_err());
    assert!(resource.time_out(2, "1m").await.contains("left going"));
    sleep(120 * MINUTE).await;
    resource.expect_run_to_be_taken(2).await;
}

#[tokio::test(start_paused = true)]
async fn a_start_that_failed_or_never_took_effect_is_made_anew() {
    let cases = [
        (Fault::DropAfter, vec!["failed", "succeeded"]),
        (Fault::DropBefore, vec!["succeeded"]),
    ];
    for (fault, states) in cases {
        let mut resource = Resource::created(json!({})).await;
        resource.script(Attempt::exits(1));
        resource.lose_start(2, fault).await;
        resource.script(Attempt::exits(0));
        resource.apply(2).await.unwrap();
        assert_eq!(resource.later_states(), states);
        assert!(resource.warnings_of_apply().is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn other_inputs_stop_the_attempt_and_a_return_to_its_inputs_runs_again() {
    let mut resource = Resource::created(json!({})).await;
    resource.lose_start(2, Fault::DropAfter).await;
    resource.apply(3).await.unwrap();
    resource.apply(2).await.unwrap();
    assert_eq!(
        resource.later_states(),
        ["interrupted", "succeeded", "succeeded"]
    );
}

#[tokio::test(start_paused = true)]
async fn inputs_that_were_only_recorded_supersede_the_attempt() {
    let mut resource = Resource::created(json!({})).await;
    resource.lose_start(2, Fault::DropAfter).await;
    resource.config["run_on"] = json!("never");
    resource.apply(3).await.unwrap();
    resource.config["run_on"] = json!("create");
    resource.apply(2).await.unwrap();
    assert_eq!(resource.later_states(), ["interrupted", "succeeded"]);
}

#[tokio::test(start_paused = true)]
async fn destroy_stops_the_attempt_and_copes_if_its_job_is_gone() {
    let mut resource = Resource::created(json!({})).await;
    resource.lose_start(2, Fault::DropAfter).await;
    resource.destroy().await;
    assert_eq!(resource.later_states(), ["interrupted"]);

    let mut resource = Resource::created(json!({})).await;
    resource.lose_start(2, Fault::DropAfter).await;
    resource.bench.destroy_job().await;
    resource.destroy().await;
    assert!(resource.driver.instance.is_none());
}

#[tokio::test(start_paused = true)]
async fn the_search_for_an_attempt_does_not_read_older_history() {
    let mut resource = Resource::created(json!({})).await;
    let emulator = resource.bench.emulator.clone();
    emulator.seed_history(&resource.bench.inputs.job.to_string(), 5000);
    resource.lose_start(2, Fault::DropBefore).await;
    resource.apply(2).await.unwrap();
    let calls = emulator.calls();
    assert!(calls.iter().all(|call| !call.query.contains("page=2")));
}

#[tokio::test(start_paused = true)]
async fn the_runs_that_version_0_kept_in_private_state_are_still_stopped() {
    let mut resource = Resource::created(json!({})).await;
    resource.bench.start_by_hand();
    let private = json!({ "strays": [format!("fr-par/{}", resource.bench.run_id(1))] });
    resource.driver.instance.as_mut().unwrap().private = private.to_string().into_bytes();
    resource.apply(2).await.unwrap();
    assert_eq!(resource.later_states(), ["interrupted", "succeeded"]);
}

#[tokio::test(start_paused = true)]
async fn a_create_looks_for_its_lost_start_through_an_outage() {
    let bench = Bench::lasting(MINUTE);
    let mut outage_ends = None;
    let _outage = inject(&bench.emulator, move |call| match outage_ends {
        None if is_start(call) => {
            outage_ends = Some(Instant::now() + 5 * MINUTE);
            Some(Fault::DropAfter)
        }
        Some(end) if Instant::now() < end => Some(answer(503, Json::Null)),
        _ => None,
    });
    bench.run().await.unwrap();
    assert_eq!(bench.states(), ["succeeded"]);
}

#[tokio::test(start_paused = true)]
async fn another_applys_run_that_an_update_followed_is_never_stopped_by_its_retry() {
    for key in [Some("v2"), None] {
        let mut resource = Resource::created(json!({})).await;
        resource.config["idempotency_key"] = json!(key);
        resource.bench.inputs.idempotency_key = key.map(str::to_owned);
        resource.bench.inputs.triggers = [("version".to_owned(), "2".to_owned())].into();
        resource.bench.run_and_get_killed(MINUTE).await;
        for _ in 0..2 {
            assert!(resource.time_out(2, "1m").await.contains("left going"));
        }
        if key.is_some() {
            resource.destroy().await;
        }
        assert_eq!(resource.later_states(), ["running"]);
    }
}
