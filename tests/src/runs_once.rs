//! A run happens once.

use scwjobs_emulator::{Attempt, Fault};
use serde_json::json;

use crate::harness::*;

fn migration(arguments: &str) -> String {
    job("") + &run(arguments)
}

on_both_clis! {
    fn a_run_starts_with_its_overrides_and_again_in_place_when_triggers_change(lab) {
        let config = |version: &str| job("env = { A = \"job\", B = \"job\" }") + &run(&format!(
            "command = [\"migrate\"]\nargs = [\"up\"]\nenv = {{ B = 2 }}\ntriggers = {{ version = \"{version}\" }}"
        ));
        lab.configure(&config("A")).apply();
        let first = &lab.runs()[0];
        assert_has(first, json!({ "startup_command": ["migrate"], "args": ["up"] }));
        assert_has(&first["environment_variables"], json!({ "A": "job", "B": "2" }));
        assert_has(&lab.state(RUN), json!({ "id": format!("fr-par/{}", text(&first["id"])), "state": "succeeded", "exit_code": 0 }));
        assert!(lab.state(RUN)["runs"][0]["terminated_at"].is_string());

        assert_eq!(lab.configure(&config("B")).changes(), [format!("update {RUN}")]);
        lab.apply();
        lab.configure(&config("A")).apply();
        assert_eq!(lab.run_states(), ["succeeded"; 3]);
        lab.destroy();
    }

    fn a_run_that_an_interrupted_update_left_going_counts_once_it_has_succeeded(lab) {
        let config = |version: u32| {
            migration(&format!("stop_on_cancel = false\ntriggers = {{ version = {version} }}"))
        };
        lab.configure(&config(1)).apply();
        lab.script([Attempt::endless()]);
        let running = lab.configure(&config(2)).start("apply -auto-approve");
        lab.await_running(1);
        running.interrupt().fails().says("the next apply takes it");

        lab.finish_runs();
        lab.expect_no_write(|| lab.apply().says("The run of an earlier apply was taken"));
        assert_eq!(lab.run_states(), ["succeeded"; 2]);
        assert_eq!(uuid(&lab.state(RUN)["id"]), lab.runs()[1]["id"]);
    }
}

#[test]
fn nothing_but_a_changed_input_starts_a_run() {
    let lab = Lab::new();
    let config = |job_more: &str, run_more: &str, other: u32| {
        job(&format!(
            "{job_more}\nlifecycle {{\nignore_changes = [image]\n}}"
        )) + &format!(
            "resource \"terraform_data\" \"late\" {{ input = {{ version = 1, other = {other} }} }}\n"
        ) + &run(&format!(
            "{run_more}\ntriggers = {{ job = {JOB}.fingerprint, late = terraform_data.late.output.version }}"
        ))
    };
    lab.configure(&config("", "", 1));
    lab.expect_no_write(|| [lab.run("validate").ok(), lab.run("plan").ok()]);
    lab.apply();
    let recorded = lab.state(RUN)["id"].clone();

    lab.run("apply -refresh-only -auto-approve").ok();
    lab.patch_job(json!({ "image_uri": "alpine:9" }));
    let options =
        "wait = false\ntimeouts = { create = \"5m\" }\nlog_lines = 3\nargs = []\nexclusive = true";
    lab.configure(&config(
        "schedule = \"0 1 * * *\"\ndescription = \"d\"",
        options,
        1,
    ))
    .apply();
    lab.configure(&config("", "run_on = \"never\"", 1)).apply();
    lab.configure(&config("", "", 2))
        .apply()
        .says(&format!("{RUN} will be updated"));
    assert_eq!(lab.runs().len(), 1);
    assert_eq!(lab.state(RUN)["id"], recorded);
}

#[test]
fn run_on_never_records_work_that_was_already_done() {
    let lab = Lab::new();
    lab.configure(&migration("run_on = \"never\"\ntriggers = { v = 1 }"))
        .apply();
    lab.configure(&migration("run_on = \"never\"\ntriggers = { v = 2 }"))
        .apply();
    lab.configure(&migration("triggers = { v = 2 }")).apply();
    assert_has(&lab.state(RUN), json!({ "id": null, "runs": [] }));
    assert_eq!(lab.runs().len(), 0);
    lab.configure(&migration("triggers = { v = 3 }")).apply();
    assert_eq!(lab.runs().len(), 1);
}

#[test]
fn a_lost_answer_to_the_start_gives_one_run() {
    let lab = Lab::new();
    lab.break_once(|call| is(call, "POST", "/start"), Fault::DropAfter);
    lab.configure(&migration("")).apply();
    assert_eq!(lab.run_states(), ["succeeded"]);

    lab.emulator.echo_run_environment(false);
    lab.break_once(|call| is(call, "POST", "/start"), Fault::DropAfter);
    let refused = lab
        .configure(&migration("args = [\"2\"]"))
        .try_apply()
        .fails();
    refused
        .says("Cannot tell whether the run started")
        .says(text(&lab.runs()[1]["id"]));
    assert_eq!(lab.runs().len(), 2);
}

#[test]
fn a_create_that_leaves_its_run_going_says_how_to_prevent_a_second() {
    let lab = Lab::new();
    lab.script([Attempt::endless()]);
    lab.configure(&migration(
        "stop_on_cancel = false\ntimeouts = { create = \"1s\" }",
    ))
    .try_apply()
    .fails()
    .says("The run was left going")
    .says("Once it has ended, the next apply runs the job again")
    .says("`idempotency_key`");
}

#[test]
fn twelve_identical_instances_get_twelve_runs_even_across_a_kill() {
    let mut lab = Lab::new();
    lab.emulator.set_run_quota(12);
    lab.configure(&job("")).apply();
    lab.script([Attempt::endless()]);
    let running = lab
        .configure(&migration("count = 12"))
        .start("apply -auto-approve");
    lab.await_running(10);
    running.kill();

    lab.set_env("TF_LOG_PROVIDER", "INFO");
    lab.set_env("TF_LOG_PATH", "provider.log");
    let running = lab.start("apply -auto-approve -parallelism=12");
    lab.await_running(12);
    // An instance that came only after the end would start a thirteenth.
    wait_until("all ten are picked up", || {
        lab.read("provider.log").matches("Picking up").count() == 10
    });
    lab.finish_runs();
    running.wait().ok();
    lab.expect_empty_plan();
    assert_eq!(lab.run_states(), ["succeeded"; 12]);
    let state = lab.read("terraform.tfstate");
    assert!(
        lab.runs()
            .iter()
            .all(|run| state.contains(text(&run["id"])))
    );
}

#[test]
fn other_runs_and_an_expired_history_change_no_plan() {
    let lab = Lab::new();
    lab.script([Attempt::endless()]);
    lab.configure(&migration("wait = false")).apply();
    lab.foreign_run(&lab.definition());
    lab.expect_empty_plan();
    lab.emulator.forget_run(uuid(&lab.state(RUN)["id"]));
    lab.expect_no_write(|| lab.apply());
    assert!(lab.state(RUN)["id"].is_string());
}

#[test]
fn with_exclusive_a_changed_input_waits_for_the_run_of_a_killed_apply() {
    let lab = Lab::new();
    lab.configure(&job("")).apply();
    lab.script([Attempt::endless()]);
    lab.emulator.watch(|snapshot| {
        assert!(
            snapshot
                .runs
                .iter()
                .filter(|run| run["state"] != "succeeded")
                .count()
                <= 1
        )
    });
    let running = lab
        .configure(&migration("exclusive = true\nargs = [\"A\"]"))
        .start("apply -auto-approve");
    lab.await_running(1);
    running.kill();

    lab.script([Attempt::exits(0)]);
    lab.emulator.clear_calls();
    let running = lab
        .configure(&migration("exclusive = true\nargs = [\"B\"]"))
        .start("apply -auto-approve");
    wait_until("it waits for A", || {
        lab.emulator
            .calls()
            .iter()
            .filter(|call| call.path.contains("/job-runs"))
            .count()
            > 6
    });
    lab.finish_runs();
    running.wait().ok();
    lab.expect_empty_plan();
    assert_eq!(
        lab.runs()
            .iter()
            .map(|run| text(&run["args"][0]).to_owned())
            .collect::<Vec<_>>(),
        ["A", "B"]
    );
}

#[test]
fn a_trigger_that_always_changes_and_a_replacement_each_give_one_run() {
    let lab = Lab::new();
    lab.configure(&migration("triggers = { always = uuid() }"));
    for count in 1..=2 {
        lab.try_apply().ok();
        assert_eq!(lab.runs().len(), count);
    }
    lab.configure(&migration("")).apply();
    lab.run(&format!("apply -auto-approve -replace={RUN}")).ok();
    assert_eq!(lab.runs().len(), 4);
    lab.run(&format!("apply -auto-approve -replace={JOB}")).ok();
    lab.expect_empty_plan();
    assert_eq!(lab.run_states(), ["succeeded"]);
}

#[test]
fn an_idempotency_key_holds_after_the_state_is_lost() {
    let lab = Lab::new();
    lab.configure(&migration("idempotency_key = \"v1\""))
        .apply();
    let recorded = lab.state(RUN)["id"].clone();
    lab.run(&format!("state rm {RUN}")).ok();
    lab.expect_no_write(|| {
        lab.apply().says("No run was started");
        lab.configure(&migration("idempotency_key = \"v1\"\ntriggers = { a = 1 }"))
            .apply();
        lab.run(&format!("apply -auto-approve -replace={RUN}")).ok();
    });
    assert_eq!(lab.state(RUN)["id"], recorded);
}

#[test]
fn a_run_cannot_be_imported_and_moves_to_another_state_without_running() {
    let lab = Lab::new();
    lab.configure(&migration(""))
        .run(&format!(
            "import {RUN} 11111111-2222-4333-8444-555555555555"
        ))
        .fails()
        .says("cannot be imported")
        .says("terraform state mv");

    lab.apply();
    for address in [JOB, RUN] {
        lab.run(&format!(
            "state mv -state-out=other.tfstate {address} {address}"
        ))
        .ok();
    }
    lab.write("terraform.tfstate", lab.read("other.tfstate"));
    lab.expect_empty_plan();
    assert_eq!(lab.runs().len(), 1);
}
