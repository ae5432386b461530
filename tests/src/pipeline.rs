//! `pipeline`, as a job's real program and at a terminal, and `wait --job`.

use scwjobs_emulator::{Attempt, Reading};
use serde_json::{Value, json};

use crate::harness::*;

const NO_RUN: [&str; 0] = [];

fn step(lab: &Lab, name: &str, script: &str) -> Value {
    lab.foreign_job(name, json!({ "startup_command": ["sh", "-c", script] }))
}

/// A step that goes on until [`open_gate`].
fn gated_step(lab: &Lab, name: &str) -> Value {
    step(
        lab,
        name,
        &format!("until [ -e {:?} ]; do sleep 0.05; done", lab.path("gate")),
    )
}

fn open_gate(lab: &Lab) {
    lab.write("gate", "");
}

fn await_states(lab: &Lab, job: &Value, states: &[&str]) {
    wait_until("the job's runs are in these states", || {
        lab.states_of(job) == states
    });
}

#[test]
fn a_failed_step_holds_back_the_rest_and_a_retry_goes_on_from_it() {
    let lab = Lab::executing("terraform");
    let mark = lab.path("tried");
    let steps = [
        step(&lab, "extract", "true"),
        step(
            &lab,
            "transform",
            &format!("[ -e {mark:?} ] || ! touch {mark:?}"),
        ),
        step(&lab, "load", "true"),
    ];
    let retried = json!({ "retry_policy": { "max_retries": 1 } });
    let run =
        lab.foreign_run(&lab.scwjobs_job("nightly", "pipeline extract transform load", retried));
    assert_has(
        &lab.await_end(&run),
        json!({ "state": "succeeded", "attempts": 2 }),
    );
    let states = steps.map(|step| lab.states_of(&step).join(" "));
    assert_eq!(states, ["succeeded", "failed succeeded", "succeeded"]);
    let log = lab.emulator.run_log(text(&run["id"])).join("\n");
    assert!(log.contains("These steps were held back: load."), "{log}");
    lab.scwjobs("status").ok();
}

#[test]
fn a_skipped_firing_is_cancelled_and_three_in_a_row_are_a_problem() {
    let lab = Lab::executing("terraform");
    let slow = gated_step(&lab, "slow");
    let retried = json!({ "retry_policy": { "max_retries": 1 } });
    let pipeline = lab.scwjobs_job("nightly", "pipeline slow", retried);
    // A skip from before the run that is going is not of the row.
    lab.foreign_run(&slow);
    await_states(&lab, &slow, &["running"]);
    lab.await_end(&lab.foreign_run(&pipeline));
    lab.scwjobs("stop --job slow").ok();
    let first = lab.foreign_run(&pipeline);
    await_states(&lab, &slow, &["interrupted", "running"]);
    for _ in 0..3 {
        lab.scwjobs("status").ok();
        let skipped = lab.await_end(&lab.foreign_run(&pipeline));
        assert_has(
            &skipped,
            json!({ "state": "interrupted", "reason": "cancellation", "attempts": 1 }),
        );
    }
    lab.scwjobs("status")
        .fails()
        .says("nightly skipped")
        .says("3 runs in a row were skipped");
    lab.scwjobs("pipeline slow").ok().says("Skipped: the run");

    open_gate(&lab);
    assert_eq!(lab.await_end(&first)["state"], "succeeded");
    assert_eq!(
        lab.await_end(&lab.foreign_run(&pipeline))["state"],
        "succeeded"
    );
    assert_eq!(
        lab.states_of(&slow),
        ["interrupted", "succeeded", "succeeded"]
    );
    lab.scwjobs("status").ok();
}

#[test]
fn a_firing_can_wait_for_the_last_or_replace_it() {
    for (overlap, of_first) in [("wait", "succeeded"), ("replace", "interrupted")] {
        let lab = Lab::executing("terraform");
        let slow = gated_step(&lab, "slow");
        let pipeline = lab.scwjobs_job(
            "nightly",
            &format!("pipeline --overlap {overlap} slow"),
            json!({}),
        );
        lab.foreign_run(&pipeline);
        await_states(&lab, &slow, &["running"]);
        let second = lab.foreign_run(&pipeline);
        wait_until("it has seen the first", || {
            !lab.emulator.run_log(text(&second["id"])).is_empty()
        });
        if overlap == "replace" {
            await_states(&lab, &slow, &["interrupted", "running"]);
        }
        open_gate(&lab);
        lab.await_end(&second);
        assert_eq!(
            [lab.states_of(&pipeline), lab.states_of(&slow)],
            [[of_first, "succeeded"]; 2]
        );
    }
}

#[test]
fn stopping_the_pipeline_stops_its_step_unless_no_signal_comes() {
    for (readings, state) in [
        (vec![], "interrupted"),
        (vec![Reading::KilledAtOnce], "running"),
    ] {
        let lab = Lab::executing("terraform");
        lab.emulator.set_readings(readings);
        let (slow, next) = (gated_step(&lab, "slow"), step(&lab, "next", "true"));
        let pipeline = lab.scwjobs_job("nightly", "pipeline slow next", json!({}));
        lab.foreign_run(&pipeline);
        await_states(&lab, &slow, &["running"]);
        lab.scwjobs("stop --job nightly").ok();
        await_states(&lab, &slow, &[state]);
        assert_eq!(lab.states_of(&next), NO_RUN);
    }
}

#[test]
fn a_step_that_somebody_stops_is_not_started_again_by_a_retry() {
    let lab = Lab::executing("terraform");
    let (slow, next) = (gated_step(&lab, "slow"), step(&lab, "next", "true"));
    let retried = json!({ "retry_policy": { "max_retries": 1 } });
    let run = lab.foreign_run(&lab.scwjobs_job("nightly", "pipeline slow next", retried));
    await_states(&lab, &slow, &["running"]);
    lab.scwjobs("stop --job slow").ok();
    open_gate(&lab);
    assert_has(
        &lab.await_end(&run),
        json!({ "state": "failed", "attempts": 2 }),
    );
    assert_eq!(lab.states_of(&slow), ["interrupted"]);
    assert_eq!(lab.states_of(&next), NO_RUN);
    let log = lab.emulator.run_log(text(&run["id"])).join("\n");
    assert!(log.contains("The step slow was stopped"), "{log}");
    lab.scwjobs("run --job slow").ok();
    lab.scwjobs("status").fails().says("nightly failed");
}

#[test]
fn a_pipeline_with_a_paused_step_starts_nothing() {
    let lab = Lab::new();
    lab.foreign_job("extract", json!({}));
    lab.configure(&job("paused = true")).apply();
    lab.expect_no_write(|| {
        let refused = lab.scwjobs("pipeline extract report").fails();
        refused.says("The step report is paused")
    });
    lab.configure(&job("")).apply();
    lab.scwjobs("pipeline extract report").ok();
}

#[test]
fn a_step_that_is_paused_while_it_waits_for_its_turn_is_not_started() {
    let lab = Lab::executing("terraform");
    let slow = gated_step(&lab, "slow");
    let script = format!("until [ -e {:?} ]; do sleep 0.05; done", lab.path("end"));
    let command = format!("command = {}", json!(["sh", "-c", script]));
    lab.configure(&job(&command)).apply();
    let firing = lab.start_scwjobs(&["pipeline", "slow", "report"]);
    await_states(&lab, &slow, &["running"]);
    lab.foreign_run(&lab.job_named("report"));
    open_gate(&lab);
    await_states(&lab, &slow, &["succeeded"]);
    lab.configure(&job(&format!("{command}\npaused = true")))
        .apply();
    lab.write("end", "");
    firing.wait().fails().says("The step report is paused");
    assert_eq!(lab.runs().len(), 2);
}

#[test]
fn steps_that_make_no_pipeline_fail_before_anything_starts() {
    let mut lab = Lab::new();
    let (extract, pipeline) = (step(&lab, "extract", "true"), step(&lab, "nightly", "true"));
    lab.scwjobs("pipeline extract extrakt")
        .fails()
        .says("Did you mean \"extract\"?");
    lab.scwjobs(&format!("pipeline extract {}", text(&extract["id"])))
        .fails()
        .says("named twice");
    lab.scwjobs("pipeline --overlap allow extract").exits(2);

    lab.script([Attempt::endless()]);
    let run = lab.foreign_run(&pipeline);
    lab.set_env("SCW_SLS_RESOURCE_ID", text(&run["id"]));
    lab.scwjobs("pipeline extract").fails().says("unset both");
    lab.set_env("SCW_SLS_PARENT_ID", text(&pipeline["id"]));
    lab.scwjobs("pipeline extract nightly")
        .fails()
        .says("is the pipeline itself");
    assert_eq!(lab.states_of(&extract), NO_RUN);
}

#[test]
fn wait_returns_once_the_jobs_of_a_pattern_are_idle_however_their_runs_end() {
    let lab = Lab::new();
    let [a, _, other] = ["app-a", "app-b", "other"].map(|name| lab.foreign_job(name, json!({})));
    lab.script([Attempt::endless()]);
    let [run, _] = [&a, &other].map(|job| lab.foreign_run(job));
    lab.scwjobs("wait --job app-* --timeout 1s")
        .fails()
        .says("timed out");

    let waiting = lab.start_scwjobs(&["wait", "--job", "app-*"]);
    wait_until("it waits", || {
        waiting.printed().contains("Waiting for 1 run(s) of app-a")
    });
    lab.emulator
        .finish_run(text(&run["id"]), scwjobs_emulator::Outcome::Exit(1));
    waiting.wait().ok().says("No run is going");

    lab.scwjobs("runs --job app-?")
        .ok()
        .says(text(&run["id"]))
        .omits("other");
    lab.scwjobs("status --job app-* --job app-a")
        .fails()
        .says("1 of 2 jobs")
        .omits("other");
    for command in ["wait", "runs", "status"] {
        lab.scwjobs(&format!("{command} --job web-*"))
            .fails()
            .says("matches \"web-*\"");
        lab.scwjobs(&format!("{command} --job [a"))
            .fails()
            .says("Invalid pattern");
    }
}
