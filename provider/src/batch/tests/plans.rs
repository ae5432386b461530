//! What a plan says and refuses.

use insta::assert_snapshot;
use plugin::driver::UNKNOWN;

use super::*;

#[tokio::test(start_paused = true)]
async fn a_plan_counts_the_tasks_that_will_run_and_names_the_first() {
    let mut bench = Bench::new(json!({ "shards": 30 }));
    assert_snapshot!(bench.plan().await, @r#"
    This plan runs 30 tasks
    To run: "0", "1", "2", "3", "4", and 25 more.
    "#);
    bench.fail("4 17");
    bench.try_apply().await.unwrap_err();
    assert_snapshot!(bench.plan().await, @r#"
    This plan runs 2 tasks
    To run: "4", "17". Done already: 28 tasks.
    "#);
    bench.fail("");
    bench.apply().await;
    assert_eq!(bench.plan().await, "");
    bench.driver.instance = None;
    assert_snapshot!(bench.plan().await, @r#"
    This plan runs no task
    Done already: 30 tasks.
    "#);
}

#[tokio::test(start_paused = true)]
async fn a_plan_says_what_is_not_known_yet() {
    let mut bench = Bench::new(json!({ "tasks": tasks("a b") }));
    bench.apply().await;
    let known = bench.config.clone();
    let mut plans = Vec::new();
    for (name, value) in [
        ("tasks", json!(UNKNOWN)),
        (
            "tasks",
            json!({ "a": {}, "b": { "args": [UNKNOWN] }, "c": UNKNOWN, "d": {} }),
        ),
        ("triggers", json!({ "image": UNKNOWN })),
    ] {
        bench.config = known.clone();
        bench.config[name] = value;
        plans.push(bench.plan().await);
    }
    assert_snapshot!(plans.join("\n\n"));
}

#[tokio::test(start_paused = true)]
async fn mistakes_fail_the_plan() {
    let many: Json = (0..10_001)
        .map(|number| (number.to_string(), json!({})))
        .collect();
    let mut refusals = Vec::new();
    for arguments in [
        json!({}),
        json!({ "tasks": {}, "shards": 1 }),
        json!({ "tasks": many }),
        json!({ "shards": 10_001 }),
        json!({ "shards": 0 }),
        json!({ "shards": 1, "max_concurrent": 401 }),
        json!({ "shards": 1, "max_failures": 0 }),
        json!({ "shards": 1, "env": { "TASK_INDEX": "1" } }),
        json!({ "tasks": { "a": { "env": { "TASK_KEY": "b" } } } }),
        json!({ "tasks": { "a": { "env": { "TF_RUN_KEY": "b" } } } }),
        json!({ "tasks": { "a": { "env": { "A=B": "b" } } } }),
        json!({ "tasks": { "a": null } }),
        json!({ "tasks": { "": {} } }),
    ] {
        let mut bench = Bench::new(arguments);
        refusals.push(bench.try_apply().await.unwrap_err());
        assert!(bench.emulator.calls().is_empty());
    }
    assert_snapshot!(refusals.join("\n\n"));
}

#[tokio::test(start_paused = true)]
async fn no_tasks_at_all_is_a_batch_that_is_done() {
    let mut bench = Bench::new(json!({ "tasks": {} }));
    assert_eq!(bench.apply().await, "");
    assert_eq!(bench.driver.stored()["results"], json!({}));
}

#[tokio::test(start_paused = true)]
async fn the_plan_of_an_update_keeps_the_results_that_stay() {
    let mut bench = Bench::new(json!({ "tasks": tasks("a") }));
    bench.apply().await;
    bench.config["tasks"] = tasks("a b");
    let process = Process::start(Scwjobs, platform(&bench.emulator));
    let planned = process
        .plan(TYPE, bench.driver.instance.as_ref(), &bench.config)
        .await;
    let results = &planned.unwrap().values["results"];
    assert_eq!(results["a"], bench.driver.stored()["results"]["a"]);
    assert_eq!(results["b"]["id"], UNKNOWN);
}
