//! Rules that hold alike for a run, a task and a command, since one engine keeps them.

use scwjobs_emulator::{Attempt, Outcome, Reading};
use serde_json::json;

use crate::harness::*;

fn count(lab: &Lab, state: &str) -> usize {
    lab.run_states()
        .iter()
        .filter(|each| *each == state)
        .count()
}

on_both_clis! {
    fn replicas_that_the_quota_turns_away_are_started_again(lab) {
        lab.configure(&(job("") + &run("replicas = 12"))).apply();
        assert_eq!(count(&lab, "succeeded"), 12);
        assert_eq!(lab.state(RUN)["runs"].as_array().unwrap().len(), 12);
        lab.scwjobs("status --json").ok().omits("\"failed\"");
    }
}

#[test]
fn replicas_that_start_late_do_not_hide_one_that_has_failed() {
    let lab = Lab::new();
    lab.foreign_job("report", json!({}));
    lab.script([Attempt::endless()]);
    let running = lab.start_scwjobs(&["run", "--job", "report", "--replicas", "11"]);
    lab.await_running(10);
    let first = text(&lab.runs()[0]["id"]).to_owned();
    lab.emulator
        .finish_run(text(&lab.runs()[1]["id"]), Outcome::Exit(0));
    wait_until("the last replica runs", || count(&lab, "running") == 10);
    lab.emulator.finish_run(&first, Outcome::Exit(1));
    lab.finish_runs();
    running.wait().fails();
    lab.scwjobs("status").fails().says(&first);
}

#[test]
fn a_task_that_has_succeeded_can_be_rerun_while_its_batch_goes_on() {
    let lab = Lab::new();
    let is_slow = |run: &serde_json::Value| run["environment_variables"]["TASK_KEY"] == "1";
    lab.emulator
        .script_runs(move |run| Vec::from_iter(is_slow(run).then(Attempt::endless)));
    let applying = lab
        .configure(&(job("") + &batch("shards = 2")))
        .start("apply -auto-approve");
    wait_until("one task has succeeded", || count(&lab, "succeeded") == 1);
    let done = lab.runs().into_iter().find(|run| !is_slow(run)).unwrap();

    lab.script([Attempt::endless()]);
    let rerunning = lab.start_scwjobs(&["rerun", text(&done["id"])]);
    lab.await_running(2);
    lab.finish_runs();
    rerunning.wait().ok();
    applying.wait().ok().omits("twice");
    assert_eq!(lab.run_states(), ["succeeded"; 3]);
    lab.expect_empty_plan();
}

#[test]
fn a_batch_that_is_destroyed_stops_no_run_of_another_with_its_name() {
    let lab = Lab::new();
    let old = job("") + &batch("tasks = { a = {} }");
    lab.configure(&old).apply();

    lab.script([Attempt::endless()]);
    let new = batch("tasks = { b = {} }").replace("\"batch\"", "\"renamed\"");
    let state = lab.read("terraform.tfstate");
    let applying = lab.configure(&(old + &new)).start("apply -auto-approve");
    lab.await_running(1);
    lab.write("other.tfstate", state);
    lab.run("destroy -auto-approve -state=other.tfstate -target=scwjobs_job_batch.batch")
        .ok();
    assert_eq!(lab.run_states(), ["succeeded", "running"]);
    lab.finish_runs();
    applying.wait().ok();
}

#[test]
fn a_task_that_somebody_stops_halts_its_batch() {
    let lab = Lab::new();
    lab.script([Attempt::endless()]);
    let config = job("") + &batch("shards = 6\nmax_concurrent = 2");
    let applying = lab.configure(&config).start("apply -auto-approve");
    lab.await_running(2);
    lab.script([]);
    lab.scwjobs("stop --job report").ok();
    applying
        .wait()
        .fails()
        .says("2 failed, 4 not started")
        .says("once somebody had stopped one");
    assert_eq!(lab.run_states(), ["interrupted"; 2]);
    lab.apply();
    assert_eq!(count(&lab, "succeeded"), 6);
}

#[test]
fn stop_and_wait_follow_a_retry_that_is_a_run_of_its_own() {
    for is_marked in [true, false] {
        let lab = Lab::new();
        lab.emulator.set_readings([Reading::RetryAsNewRun]);
        let job = lab.foreign_job("report", json!({ "retry_policy": { "max_retries": 1 } }));
        lab.script([Attempt::exits(1), Attempt::endless()]);
        let start = |runs: usize| {
            match is_marked {
                true => drop(lab.scwjobs("run --job report --no-wait").ok()),
                false => drop(lab.foreign_run(&job)),
            }
            wait_until("the retry is running", || {
                lab.runs().len() == runs && count(&lab, "running") == 1
            });
            text(&lab.runs()[runs - 2]["id"]).to_owned()
        };
        lab.scwjobs(&format!("stop {}", start(2))).ok();
        assert_eq!(lab.run_states(), ["failed", "interrupted"]);

        let failed = start(4);
        lab.finish_runs();
        lab.scwjobs(&format!("wait {failed}")).ok();
    }
}

#[test]
fn a_run_that_was_picked_up_stays_stopped() {
    let lab = Lab::new();
    lab.foreign_job("report", json!({}));
    lab.script([Attempt::endless()]);
    lab.scwjobs("run --job report --idempotency-key v1 --no-wait")
        .ok();
    wait_until("it runs", || lab.run_states() == ["running"]);
    lab.script([]);
    let following = lab.start_scwjobs(&["run", "--job", "report", "--idempotency-key", "v1"]);
    wait_until("it has picked the run up", || {
        following.printed().contains("Picking up")
    });
    lab.scwjobs("stop --job report").ok();
    following.wait().fails().says("Somebody stopped it");
    assert_eq!(lab.run_states(), ["interrupted"]);
}

#[test]
fn replicas_that_are_not_waited_for_are_all_started() {
    let lab = Lab::new();
    lab.configure(&(job("") + &run("replicas = 12\nwait = false")))
        .apply();
    wait_until("every run has ended", || {
        count(&lab, "succeeded") + count(&lab, "failed") == lab.runs().len()
    });
    assert_eq!(count(&lab, "succeeded"), 12);
}

#[test]
fn a_failure_counts_the_replicas_that_never_got_a_place() {
    let lab = Lab::new();
    lab.foreign_job("report", json!({}));
    lab.script([Attempt::exits(1)]);
    lab.scwjobs("run --job report --replicas 12")
        .fails()
        .says("10 of 12 replicas")
        .says("2 of the replicas had no place");
    let refused = |run: &serde_json::Value| run["reason"] == "quota_exceeded";
    let status = lab.scwjobs("status").fails();
    for run in lab.runs().iter().filter(|run| refused(run)) {
        assert!(!status.text().contains(text(&run["id"])));
    }
}

#[test]
fn an_exclusive_update_waits_for_the_run_of_another_apply() {
    let lab = Lab::new();
    let version = |number| job("") + &run(&format!("exclusive = true\nargs = [\"{number}\"]"));
    lab.configure(&version(1)).apply();
    lab.kill_while_running(&version(2), 1);
    lab.emulator.clear_calls();
    let applying = lab.configure(&version(3)).start("apply -auto-approve");
    wait_until("it has polled for a while, or has run", || {
        let calls = lab.emulator.calls();
        let lists = calls.iter().filter(|call| is(call, "GET", "/job-runs"));
        lists.count() > 10 || lab.runs().len() > 2
    });
    assert_eq!(lab.run_states(), ["succeeded", "running"]);
    lab.finish_runs();
    applying.wait().ok();
    assert_eq!(lab.run_states(), ["succeeded"; 3]);
    lab.expect_empty_plan();
}

#[test]
fn a_destroy_stops_the_run_of_a_killed_update() {
    let lab = Lab::new();
    let version = |number| job("") + &run(&format!("args = [\"{number}\"]"));
    lab.configure(&version(1)).apply();
    lab.kill_while_running(&version(2), 1);
    let id = text(&newest_run(&lab)["id"]).to_owned();
    lab.configure(&job("")).apply().says(&id);
    assert_eq!(lab.run_states(), ["succeeded", "interrupted"]);
}

#[test]
fn exclusive_creates_that_wait_for_each_other_run_once_across_a_kill_even_if_one_is_stopped() {
    for is_stopped in [false, true] {
        let lab = Lab::new();
        let each = run(
            "for_each = toset([\"a\", \"b\", \"c\", \"d\"])\nexclusive = true\nargs = [each.key]",
        );
        lab.kill_while_running(&(job("") + &each), 1);
        lab.emulator.clear_calls();
        let applying = lab.start("apply -auto-approve");
        wait_until("it has polled for a while", || {
            lab.emulator.calls().len() > 40
        });
        if is_stopped {
            lab.scwjobs(&format!("stop {}", text(&lab.runs()[0]["id"])))
                .ok();
        } else {
            lab.finish_runs();
        }
        applying.wait().exits(is_stopped.into());
        assert_eq!(lab.runs().len(), 4);
        assert_eq!(count(&lab, "succeeded"), 4 - usize::from(is_stopped));
    }
}

#[test]
fn a_batch_that_is_destroyed_names_the_runs_of_its_name_that_it_leaves() {
    let lab = Lab::new();
    let old = job("") + &batch("tasks = { a = {} }");
    lab.configure(&old).apply();
    let new = batch("tasks = { b = {} }").replace("\"batch\"", "\"renamed\"");
    lab.kill_while_running(&(old + &new), 1);
    let id = text(&newest_run(&lab)["id"]).to_owned();
    lab.configure(&job("")).apply().says(&id);
}

#[test]
fn replicas_never_run_two_versions_of_their_job_and_the_error_counts_those_that_have_run() {
    let lab = Lab::new();
    lab.foreign_job("report", json!({}));
    lab.script([Attempt::endless()]);
    let running = lab.start_scwjobs(&["run", "--job", "report", "--replicas", "12"]);
    wait_until("two wait", || running.printed().contains("2 more waiting"));
    lab.patch_job(json!({ "image_uri": "alpine:4" }));
    // Twelve polls take longer than a reading of the job stays fresh.
    for _ in 0..12 {
        lab.await_running(10);
    }
    lab.finish_runs();
    let failed = running.wait().fails();
    failed.says("10 of 12 replicas").says("every replica anew");
    assert_eq!(count(&lab, "succeeded"), 10);
    lab.scwjobs("status").fails().says(" show ");
}

#[test]
fn a_start_that_is_not_waited_for_gives_up_on_the_quota_and_names_the_replicas_that_go_on() {
    let mut lab = Lab::new();
    lab.foreign_job("report", json!({}));
    lab.emulator.set_run_quota(1);
    lab.script([Attempt::endless()]);
    lab.set_env("SCWJOBS_CLOCK_SPEED", "1000");
    lab.scwjobs("run --job report --replicas 2 --no-wait")
        .fails()
        .says("1 of 2 replicas had a place")
        .says(&format!("{} (running)", text(&lab.runs()[0]["id"])))
        .omits("its log");
}
