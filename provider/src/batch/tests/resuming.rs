//! What is done stays done, and what is going is picked up or stopped.

use insta::assert_snapshot;

use super::*;

#[tokio::test(start_paused = true)]
async fn an_edit_runs_only_what_it_changes_even_with_no_history() {
    let mut bench = Bench::new(json!({ "tasks": tasks("a b") }));
    assert_eq!(bench.apply().await, "a b");
    let edits = [
        ("tasks", tasks("a b c"), "c"),
        (
            "tasks",
            json!({ "a": {}, "b": { "args": ["again"] }, "c": {} }),
            "b",
        ),
        ("tasks", tasks("a c"), ""),
        ("tasks", tasks("a b c"), ""),
        ("max_concurrent", json!(1), ""),
        ("env", json!({ "MODE": "full" }), "a b c"),
        ("triggers", json!({ "image": "2" }), "a b c"),
    ];
    for (name, value, expected) in edits {
        bench.expire_history();
        bench.config[name] = value;
        assert_eq!(bench.apply().await, expected, "{}", bench.config);
    }
}

#[tokio::test(start_paused = true)]
async fn another_count_of_shards_or_another_name_runs_all() {
    let mut bench = Bench::new(json!({ "shards": 2 }));
    bench.apply().await;
    bench.config["shards"] = json!(3);
    assert_eq!(bench.apply().await, "0 1 2");
    bench.config["name"] = json!("second");
    assert_eq!(bench.apply().await, "0 1 2");
}

#[tokio::test(start_paused = true)]
async fn a_failed_create_or_update_keeps_what_is_done_in_the_state() {
    let mut bench = Bench::new(json!({ "tasks": tasks("a b c") }));
    for (keys, failing) in [("a b c", "b"), ("a b c d e f", "e")] {
        bench.config["tasks"] = tasks(keys);
        bench.fail(failing);
        bench.try_apply().await.unwrap_err();
        bench.expire_history();
        bench.fail("");
        assert_eq!(bench.apply().await, failing);
    }
}

#[tokio::test(start_paused = true)]
async fn after_a_kill_the_runs_that_are_going_take_up_places() {
    let mut bench = Bench::new(json!({ "tasks": tasks("a b c d"), "max_concurrent": 2 }));
    bench.script(|key| Attempt::exits(0).lasting(if key == "a" { SECOND } else { 5 * MINUTE }));
    bench.apply_and_get_killed(MINUTE).await;
    assert_snapshot!(bench.plan().await, @r#"
    This plan runs 1 task
    To run: "d". Going already, and picked up: 2 tasks. Done already: 1 task.
    "#);
    bench.apply_and_get_killed(MINUTE).await;
    assert_eq!(bench.states(), "succeeded running running");
    assert_eq!(bench.apply().await, "d");
}

#[tokio::test(start_paused = true)]
async fn ctrl_c_stops_the_runs_and_keeps_what_is_done() {
    let mut bench = Bench::new(json!({ "tasks": tasks("a b c"), "max_concurrent": 1 }));
    bench.script(|key| {
        if key == "a" {
            Attempt::exits(0)
        } else {
            Attempt::endless()
        }
    });
    assert_snapshot!(bench.create_and_get_interrupted(MINUTE).await);
    assert_eq!(bench.states(), "succeeded interrupted");
    bench.expire_history();
    bench.fail("");
    assert_eq!(bench.apply().await, "b c");
}

#[tokio::test(start_paused = true)]
async fn a_create_that_leaves_tasks_going_saves_no_state() {
    let mut bench = Bench::new(
        json!({ "tasks": tasks("a b c"), "max_concurrent": 1, "stop_on_cancel": false }),
    );
    bench.script(|key| Attempt::exits(0).lasting(if key == "b" { 5 * MINUTE } else { SECOND }));
    assert_snapshot!(bench.create_and_get_interrupted(MINUTE).await);
    assert!(bench.driver.instance.is_none());
    assert_eq!(bench.apply().await, "c");
}

#[tokio::test(start_paused = true)]
async fn an_edited_task_waits_for_its_run_with_the_old_inputs() {
    let mut bench = Bench::new(json!({ "tasks": tasks("a") }));
    bench.script(|_| Attempt::exits(0).lasting(5 * MINUTE));
    bench.apply_and_get_killed(MINUTE).await;
    bench.config["tasks"]["a"]["args"] = json!(["again"]);
    bench.apply_and_get_killed(MINUTE).await;
    assert_eq!(bench.states(), "running");
    assert_eq!(bench.apply().await, "a");
    assert_eq!(bench.states(), "succeeded succeeded");
}

#[tokio::test(start_paused = true)]
async fn a_destroy_stops_the_batchs_runs_and_no_others() {
    let mut bench = Bench::new(json!({ "tasks": tasks("a") }));
    bench.apply().await;
    bench.emulator.script_runs(|_| vec![Attempt::endless()]);
    bench.config["tasks"] = tasks("b");
    bench.apply_and_get_killed(10 * SECOND).await;
    let state = bench.driver.instance.take();
    for name in ["other", "backfill"] {
        bench.config["name"] = json!(name);
        bench.config["tasks"] = tasks("c");
        bench.apply_and_get_killed(10 * SECOND).await;
    }
    bench.driver.instance = state;
    bench.destroy().await;
    assert_eq!(bench.states(), "succeeded interrupted running running");
}

#[tokio::test(start_paused = true)]
async fn a_destroy_stops_the_runs_of_a_killed_update_from_a_state_that_names_no_sender() {
    let mut bench = Bench::new(json!({ "tasks": tasks("a") }));
    bench.apply().await;
    bench.driver.instance.as_mut().unwrap().private.clear();
    bench.emulator.script_runs(|_| vec![Attempt::endless()]);
    bench.config["tasks"] = tasks("a b");
    bench.apply_and_get_killed(10 * SECOND).await;
    bench.destroy().await;
    assert_eq!(bench.states(), "succeeded interrupted");
}

#[tokio::test(start_paused = true)]
async fn a_lost_answer_to_a_start_doubles_nothing() {
    let mut bench = Bench::new(json!({ "shards": 3 }));
    let _lost = break_first(&bench.emulator, 1, is_start, Fault::DropAfter);
    assert_eq!(bench.apply().await, "0 1 2");
}

#[tokio::test(start_paused = true)]
async fn where_markers_are_hidden_no_task_begins() {
    for reading in [Reading::HiddenVariables, Reading::VariablesHiddenInLists] {
        let mut bench = Bench::new(json!({ "tasks": tasks("a b c"), "max_concurrent": 1 }));
        bench.emulator.set_readings([reading]);
        assert_snapshot!("hidden_markers", bench.try_apply().await.unwrap_err());
        assert_eq!(bench.states(), "interrupted");
    }
}

#[tokio::test(start_paused = true)]
async fn a_history_that_cannot_be_read_starts_nothing() {
    let mut bench = Bench::new(json!({ "shards": 3 }));
    let refusal = answer(400, json!({ "message": "not today" }));
    let _refused = inject(&bench.emulator, move |call| {
        call.path.ends_with("/job-runs").then(|| refusal.clone())
    });
    assert_snapshot!(bench.plan().await, @r#"
    This plan runs up to 3 tasks
    To run: "0", "1", "2". The job's history could not be read, and may show that some are done.
    "#);
    assert!(
        bench
            .try_apply()
            .await
            .unwrap_err()
            .contains("search the job's history")
    );
    assert_eq!(bench.states(), "");
}

#[tokio::test(start_paused = true)]
async fn an_edited_task_waits_for_the_retry_of_its_old_run() {
    let job = json!({ "retry_policy": { "max_retries": 1 } });
    let mut bench = Bench::of_job(job, json!({ "tasks": tasks("a") }));
    bench.emulator.set_readings([Reading::FailedBeforeRetry]);
    bench
        .emulator
        .script_runs(|_| vec![Attempt::exits(1), Attempt::exits(0).lasting(5 * MINUTE)]);
    bench.apply_and_get_killed(6 * SECOND + SECOND / 5).await;
    assert_eq!(bench.states(), "failed");
    bench.config["tasks"]["a"]["args"] = json!(["again"]);
    bench.apply_and_get_killed(MINUTE).await;
    assert_eq!(bench.states(), "running");
}
