//! `paused`, on a job and on a trigger.

use scwjobs_emulator::{Attempt, Fault};
use serde_json::{Value, json};

use crate::harness::*;

const TRIGGER: &str = "scwjobs_job_trigger.weekly";
const STILL_FIRES: &str = "still fires";

fn scheduled(job_is_paused: bool, trigger_is_paused: bool) -> String {
    let arguments = format!(
        "schedule = \"15 3 * * *\"\ntimezone = \"Europe/Paris\"\nsecret_env = {{ A = \"x\" }}\npaused = {job_is_paused}"
    );
    job(&arguments) + &trigger(&trigger_is_paused.to_string())
}

fn trigger(paused: &str) -> String {
    format!(
        "resource \"scwjobs_job_trigger\" \"weekly\" {{\njob_definition_id = {JOB}.id\nname = \"weekly\"\n\
         schedule = \"0 4 * * MON\"\npaused = {paused}\n}}\n"
    )
}

/// How many schedules exist at Scaleway.
fn live(lab: &Lab) -> usize {
    usize::from(!lab.definition()["cron_schedule"].is_null())
        + lab.emulator.snapshot().triggers.len()
}

on_both_clis! {
    fn a_plan_that_has_not_seen_a_pause_is_refused_and_the_next_one_resumes(lab) {
        let config = |more: &str| job(&format!("schedule = \"0 3 * * *\"\n{more}"));
        lab.configure(&config("")).apply();
        let state = lab.read("terraform.tfstate");
        lab.configure(&config("paused = true")).apply();
        lab.write("terraform.tfstate", state);
        lab.configure(&config("cpu = 500")).run("apply -auto-approve -refresh=false").fails().says("changed since the plan");
        lab.apply();
        assert_eq!(lab.job_named("report")["cron_schedule"]["schedule"], "0 3 * * *");
    }

    fn a_pause_takes_the_schedules_away_and_leaves_all_else(lab) {
        lab.script([Attempt::endless()]);
        lab.write("run.tf", run(&format!("wait = false\ntriggers = {{ job = {JOB}.fingerprint }}")));
        lab.configure(&scheduled(false, false)).apply();
        let (before, id) = (lab.state(JOB), lab.state(TRIGGER)["id"].clone());

        lab.configure(&scheduled(true, true));
        assert_eq!(lab.changes(), [format!("update {JOB}"), format!("update {TRIGGER}")]);
        lab.apply();
        assert_eq!(live(&lab), 0);
        assert_has(&lab.state(JOB), json!({ "schedule": "15 3 * * *", "recurring": true, "fingerprint": before["fingerprint"] }));
        assert_eq!(lab.state(TRIGGER)["id"], Value::Null);
        assert_eq!(lab.run_states(), ["running"]);
        lab.run("plan").ok().omits(STILL_FIRES);
        lab.scwjobs("run --job report --no-wait").ok();

        lab.configure(&scheduled(false, false)).apply();
        assert_eq!(live(&lab), 2);
        assert_eq!(lab.state(JOB), before);
        assert!(lab.state(TRIGGER)["id"].is_string() && lab.state(TRIGGER)["id"] != id);
        assert_eq!(lab.runs().len(), 2);
    }

    fn what_is_made_or_edited_while_paused_never_fires(lab) {
        lab.emulator.watch(|all| {
            assert!(all.triggers.is_empty() && all.definitions.iter().all(|job| job["cron_schedule"].is_null()));
        });
        lab.configure(&scheduled(true, true)).apply();
        let edited = scheduled(true, true).replace("15 3", "45 5").replace("0 4", "30 6");
        lab.expect_no_write(|| lab.configure(&edited).apply());
        lab.destroy();
    }

    fn a_trigger_whose_pause_is_unknown_at_plan_works(lab) {
        for (paused, count) in [(true, 0), (false, 1), (false, 1), (true, 0)] {
            let source = format!("resource \"terraform_data\" \"switch\" {{\ninput = {paused}\ntriggers_replace = {}\n}}\n", lab.emulator.calls().len());
            lab.configure(&(source + &job("") + &trigger("terraform_data.switch.output"))).apply();
            assert_eq!(live(&lab), count);
        }
    }
}

#[test]
fn a_schedule_that_is_put_back_in_the_console_is_taken_away_again() {
    let lab = Lab::new();
    lab.configure(&scheduled(true, true)).apply();
    lab.patch_job(
        json!({ "cron_schedule": { "schedule": "15 3 * * *", "timezone": "Europe/Paris" } }),
    );
    lab.apply();
    assert_eq!(live(&lab), 0);
}

#[test]
fn a_pause_or_a_resume_that_fails_is_proposed_again() {
    let lab = Lab::new();
    lab.configure(&scheduled(false, false)).apply();
    for (paused, count) in [(true, 0), (false, 2)] {
        for path in ["/job-definitions/", "/triggers"] {
            lab.break_once(
                move |call| call.method != "GET" && call.path.contains(path),
                refusal(),
            );
            lab.configure(&scheduled(paused, paused))
                .try_apply()
                .fails();
        }
        lab.apply();
        assert_eq!(live(&lab), count);
    }
}

#[test]
fn a_trigger_that_a_killed_resume_has_left_is_named() {
    let lab = Lab::new();
    lab.configure(&scheduled(false, true)).apply();
    lab.configure(&scheduled(false, false));
    let running = lab.apply_until(|call| is(call, "POST", "/triggers"), Fault::HangAfter);
    wait_until("the trigger exists", || live(&lab) == 2);
    running.kill();
    lab.configure(&scheduled(false, true))
        .run("plan")
        .ok()
        .says("A trigger named weekly still fires");
    let edited = scheduled(false, false).replace(
        "name = \"weekly\"",
        "name = \"weekly\"\ntimezone = \"Asia/Tokyo\"",
    );
    lab.configure(&edited).try_apply().fails().says("import");
    lab.configure(&scheduled(false, false))
        .apply()
        .says("replaced by an equal one");
    assert_eq!(live(&lab), 2);
}

#[test]
fn a_paused_trigger_never_takes_its_twin_of_another_resource() {
    let lab = Lab::new();
    let twin = trigger("false").replacen("\"weekly\"", "\"twin\"", 1);
    lab.configure(&(scheduled(false, true) + &twin)).apply();
    lab.expect_no_write(|| lab.apply().says("A trigger named weekly still fires"));
}

fn following(paused: &str) -> String {
    job(&format!("paused = {paused}")) + &trigger("null")
}

on_both_clis! {
    fn a_trigger_follows_its_job_in_the_same_apply(lab) {
        for (paused, count) in [("true", 0), ("false", 1), ("true", 0), ("false", 1)] {
            lab.configure(&following(paused)).apply();
            assert_eq!(live(&lab), count);
        }
        lab.configure(&following("true")).run("plan -refresh=false -out=saved").ok();
        lab.run("apply saved").ok();
        assert_eq!(live(&lab), 0);
        lab.expect_empty_plan();

        for (own, count) in [("false", 1), ("null", 0)] {
            lab.configure(&(job("paused = true") + &trigger(own))).apply();
            assert_eq!(live(&lab), count);
        }
    }

    fn a_trigger_follows_a_pause_that_is_unknown_at_plan(lab) {
        for (paused, count) in [(true, 0), (false, 1), (false, 1), (true, 0), (true, 0)] {
            let source = format!("resource \"terraform_data\" \"switch\" {{\ninput = {paused}\ntriggers_replace = {}\n}}\n", lab.emulator.calls().len());
            lab.configure(&(source + &following("terraform_data.switch.output"))).apply();
            assert_eq!(live(&lab), count);
        }
    }
}

#[test]
fn a_trigger_follows_a_job_of_another_state() {
    let lab = Lab::new();
    lab.write("jobs/versions.tf", REQUIRED_PROVIDERS);
    for (paused, count) in [(true, 0), (false, 1), (true, 0)] {
        lab.write("jobs/main.tf", job(&format!("paused = {paused}")));
        lab.run("-chdir=jobs apply -auto-approve").ok();
        let id = lab.definition()["id"].to_string();
        lab.configure(&trigger("null").replace(&format!("{JOB}.id"), &id))
            .apply();
        assert_eq!(live(&lab), count);
    }
}

#[test]
fn a_killed_pause_can_be_finished_or_reverted() {
    let lab = Lab::new();
    lab.configure(&following("false")).apply();
    for (then, count) in [("false", 1), ("true", 0)] {
        lab.configure(&following("true"));
        let running = lab.apply_until(|call| call.method == "PATCH", Fault::HangAfter);
        // One that has ended is noted too, with a number.
        let is_noted = || {
            text(&lab.definition()["environment_variables"]["TF_JOB_META"])
                .contains(r#""paused":""#)
        };
        wait_until("the job is paused", is_noted);
        running.kill();
        lab.configure(&following(then)).apply();
        assert_eq!((live(&lab), is_noted()), (count, count == 0));
    }
}

#[test]
fn no_trigger_fires_for_a_paused_job_that_has_no_note() {
    let lab = Lab::new();
    let paused = job("paused = true");
    lab.configure(&(paused.clone() + &trigger("false"))).apply();
    lab.patch_job(json!({ "environment_variables": {} }));
    lab.configure(&following("true")).apply();
    assert_eq!(live(&lab), 0);

    lab.configure(&paused).apply();
    lab.configure(&following("true"))
        .run("plan")
        .fails()
        .says("cannot follow");
    lab.configure(&following("true\ndescription = \"new\""))
        .apply();
    assert_eq!(live(&lab), 0);
}
