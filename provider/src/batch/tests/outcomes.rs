//! What a batch starts, and how it tells what came of that.

use insta::assert_snapshot;

use super::*;

#[tokio::test(start_paused = true)]
async fn shards_start_by_number_and_know_which_they_are() {
    let mut bench =
        Bench::new(json!({ "shards": 12, "max_concurrent": 1, "env": { "TABLE": "orders" } }));
    assert_eq!(bench.apply().await, "0 1 2 3 4 5 6 7 8 9 10 11");
    let run = &bench.runs()[10];
    let mut variables = run["environment_variables"].clone();
    variables.as_object_mut().unwrap().remove("TF_RUN_KEY");
    assert_eq!(
        variables,
        json!({ "TABLE": "orders", "TASK_KEY": "10", "TASK_INDEX": "10", "TASK_COUNT": "12" })
    );
    let id = format!("fr-par/{}", run["id"].as_str().unwrap());
    assert_eq!(
        bench.driver.stored()["results"]["10"],
        json!({ "id": id, "state": "succeeded", "exit_code": 0 })
    );
}

#[tokio::test(start_paused = true)]
async fn a_tasks_own_overrides_win() {
    let task = json!({ "command": ["etl"], "args": ["--day", "1"], "env": { "MODE": "full" } });
    let mut bench = Bench::new(
        json!({ "tasks": { "a": task }, "env": { "MODE": "quick", "TABLE": "orders" } }),
    );
    bench.apply().await;
    let run = &bench.runs()[0];
    assert_eq!(
        (&run["startup_command"], &run["args"]),
        (&task["command"], &task["args"])
    );
    let variables = &run["environment_variables"];
    assert_eq!(
        (&variables["MODE"], &variables["TABLE"]),
        (&json!("full"), &json!("orders"))
    );
    assert_eq!(variables["TASK_INDEX"], Json::Null);
}

#[tokio::test(start_paused = true)]
async fn the_error_counts_the_tasks_and_lists_the_first_failures() {
    let mut bench = Bench::new(json!({ "shards": 15, "log_lines": 2 }));
    bench.script(|key| match key {
        "0" | "1" => Attempt::exits(0),
        "3" => Attempt::fails("memory_usage_exceeded"),
        _ => Attempt::exits(2).logging(["connecting", "copying", "no such table"]),
    });
    assert_snapshot!(bench.try_apply().await.unwrap_err());
}

#[tokio::test(start_paused = true)]
async fn after_max_failures_no_more_start_and_those_going_are_waited_for() {
    let mut bench =
        Bench::new(json!({ "tasks": tasks("a b c d"), "max_concurrent": 2, "max_failures": 1 }));
    bench.script(|key| match key {
        "a" => Attempt::exits(1),
        _ => Attempt::exits(0).lasting(MINUTE),
    });
    assert_snapshot!(bench.try_apply().await.unwrap_err());
    assert_eq!(bench.states(), "failed succeeded");
}

#[tokio::test(start_paused = true)]
async fn an_accepted_exit_code_is_done_in_the_history_too() {
    let mut bench = Bench::new(json!({ "tasks": tasks("a b"), "success_exit_codes": [0, 1] }));
    bench.fail("b");
    assert_eq!(bench.apply().await, "a b");
    assert_eq!(bench.driver.stored()["results"]["b"]["exit_code"], 1);
    bench.driver.instance = None;
    assert_eq!(bench.apply().await, "");
}

#[tokio::test(start_paused = true)]
async fn a_run_that_a_quota_turns_away_is_started_again_with_fewer_at_once() {
    for (readings, turned_away) in [
        (&[][..], 2),
        (&[Reading::RefusedRunsStart], 2),
        (&[Reading::QuotaRefusesStart], 0),
    ] {
        let mut bench = Bench::new(json!({ "shards": 20, "max_failures": 1 }));
        bench.emulator.set_readings(readings.iter().copied());
        let other = seed_job(&bench.emulator, json!({ "name": "other" }));
        bench.emulator.script_runs(|_| vec![Attempt::endless()]);
        let path = format!("{}/job-definitions/{other}/start", crate::testing::JOBS);
        bench.emulator.call("POST", &path, json!({ "replicas": 7 }));
        bench.emulator.script_runs(|_| Vec::new());
        bench.try_apply().await.unwrap();

        let count = |state| bench.states().matches(state).count();
        assert_eq!(
            (count("succeeded"), count("failed")),
            (20, turned_away),
            "{readings:?}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_quota_that_never_lets_go_fails_the_batch_with_its_name() {
    let mut bench = Bench::new(json!({ "shards": 30 }));
    let other = seed_job(
        &bench.emulator,
        json!({ "name": "other", "job_timeout": "86400s" }),
    );
    bench.emulator.script_runs(|_| vec![Attempt::endless()]);
    let path = format!("{}/job-definitions/{other}/start", crate::testing::JOBS);
    bench
        .emulator
        .call("POST", &path, json!({ "replicas": 10 }));
    assert_snapshot!(bench.try_apply().await.unwrap_err());
}

#[tokio::test(start_paused = true)]
async fn a_start_that_is_denied_ends_the_batch_at_once() {
    let mut bench = Bench::new(json!({ "shards": 100, "max_concurrent": 2 }));
    let denial = json!({ "type": "permissions_denied", "message": "insufficient permissions" });
    let _denied = inject(&bench.emulator, move |call| {
        is_start(call).then(|| answer(403, denial.clone()))
    });
    assert_snapshot!(bench.try_apply().await.unwrap_err());
    assert!(bench.driver.instance.is_none());
}

#[tokio::test(start_paused = true)]
async fn the_timeout_bounds_the_whole_batch_and_stops_what_is_going() {
    let mut bench =
        Bench::new(json!({ "shards": 5, "max_concurrent": 1, "timeouts": { "create": "90s" } }));
    bench.script(|_| Attempt::exits(0).lasting(MINUTE));
    assert_snapshot!(bench.try_apply().await.unwrap_err());
    assert_eq!(bench.states(), "succeeded interrupted");
}

#[tokio::test(start_paused = true)]
async fn the_default_timeout_is_for_each_task() {
    let mut bench = Bench::of_job(
        json!({ "job_timeout": "600s" }),
        json!({ "shards": 5, "max_concurrent": 1 }),
    );
    bench.script(|_| Attempt::exits(0).lasting(9 * MINUTE));
    assert_eq!(bench.apply().await, "0 1 2 3 4");
}

#[tokio::test(start_paused = true)]
async fn a_task_that_somebody_stops_has_failed() {
    let mut bench = Bench::new(json!({ "tasks": tasks("a") }));
    bench.script(|_| Attempt::endless());
    let emulator = bench.emulator.clone();
    let stop = async {
        sleep(MINUTE).await;
        let id = emulator.snapshot().runs[0]["id"]
            .as_str()
            .unwrap()
            .to_owned();
        emulator.call(
            "POST",
            &format!("{}/job-runs/{id}/stop", crate::testing::JOBS),
            json!({}),
        );
    };
    let (applied, ()) = tokio::join!(bench.try_apply(), stop);
    assert!(applied.unwrap_err().contains("1 task failed"));
    assert_eq!(bench.states(), "interrupted");
}

#[tokio::test(start_paused = true)]
async fn a_run_that_vanishes_is_no_success() {
    let mut bench = Bench::new(json!({ "tasks": tasks("a") }));
    bench.script(|_| Attempt::endless());
    let emulator = bench.emulator.clone();
    let forget = async {
        sleep(MINUTE).await;
        emulator.forget_run(emulator.snapshot().runs[0]["id"].as_str().unwrap());
    };
    let (applied, ()) = tokio::join!(bench.try_apply(), forget);
    assert_snapshot!(applied.unwrap_err());
    assert_eq!(bench.states(), "");
}
