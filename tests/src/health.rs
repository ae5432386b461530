//! Nothing is called healthy unless it was seen to be.

use std::time::Duration;

use scwjobs_emulator::{Attempt, Options, Timing};
use serde_json::{Value, json};

use crate::harness::*;

const DAY: Duration = Duration::from_hours(24);

fn lab_at(time: &str) -> Lab {
    let options = Options {
        timing: Timing::quick(),
        starts_at: Some(time.parse().unwrap()),
        ..Options::default()
    };
    Lab::with("terraform", options)
}

/// A job of this `age`, whose last `missed` firings have no run.
fn aged_job(lab: &Lab, schedule: &str, age: Duration, missed: usize) -> Value {
    let cron = json!({ "schedule": schedule, "timezone": "Europe/Paris" });
    let job = lab.foreign_job("report", json!({ "cron_schedule": cron }));
    lab.emulator.seed_firings(text(&job["id"]), age);
    for run in lab.runs().iter().rev().take(missed) {
        lab.emulator.forget_run(text(&run["id"]));
    }
    job
}

fn await_end(lab: &Lab) {
    wait_until("the runs end", || {
        let states = lab.run_states();
        states
            .iter()
            .all(|state| state == "succeeded" || state == "failed")
    });
}

/// The kinds of the problems, on which the command and the data source must agree.
#[track_caller]
fn kinds(lab: &Lab) -> Vec<String> {
    let printed = lab.scwjobs("status --json");
    let status: Value = serde_json::from_str(&printed.stdout).unwrap();
    printed.exits(i32::from(status["healthy"] == false));

    lab.write("status/versions.tf", REQUIRED_PROVIDERS);
    let config = "data \"scwjobs_job_status\" \"all\" {}\noutput \"all\" { value = data.scwjobs_job_status.all }";
    lab.write("status/main.tf", config);
    lab.run("-chdir=status apply -auto-approve").ok();
    let output = lab.run("-chdir=status output -json all").ok().stdout;
    let expected = json!({ "healthy": status["healthy"], "problems": status["problems"] });
    assert_has(&serde_json::from_str(&output).unwrap(), expected);

    let problems = status["problems"].as_array().unwrap().iter();
    problems
        .map(|each| text(&each["kind"]).to_owned())
        .collect()
}

#[test]
fn a_dry_run_does_not_clear_a_failed_firing() {
    let lab = lab_at("2027-01-04T02:00:30Z");
    let job = aged_job(&lab, "0 3 * * *", 3 * DAY, 1);
    lab.script([Attempt::exits(1)]);
    lab.foreign_run(&job);
    await_end(&lab);
    lab.script([]);
    lab.scwjobs("run --job report -e DRY_RUN=true").ok();
    let from_the_console = json!({ "environment_variables": { "DRY_RUN": "true" } });
    let path = format!("{JOBS}/job-definitions/{}/start", text(&job["id"]));
    lab.api("POST", &path, from_the_console);
    await_end(&lab);
    assert_eq!(kinds(&lab), ["failed"]);
    lab.scwjobs("run --job report").ok();
    assert_eq!(kinds(&lab), [""; 0]);
}

#[test]
fn only_the_same_work_clears_a_failure() {
    let lab = Lab::new();
    lab.foreign_job("report", json!({}));
    for (failing, other) in [
        ("--idempotency-key acme", "--idempotency-key globex"),
        ("-- acme", "-- globex"),
        ("-e TENANT=acme", "-e TENANT=globex"),
    ] {
        lab.script([Attempt::exits(1)]);
        lab.scwjobs(&format!("run --job report {failing}")).fails();
        lab.script([]);
        lab.scwjobs(&format!("run --job report {other}")).ok();
        assert_eq!(kinds(&lab), ["failed"]);
        lab.scwjobs(&format!("run --job report {failing}")).ok();
        lab.scwjobs("status").ok();
    }
}

#[test]
fn a_task_or_a_key_that_fails_on_a_scheduled_job_is_reported() {
    let lab = Lab::new();
    lab.script([Attempt::exits(1)]);
    let work = batch("tasks = { acme = {} }") + &run("idempotency_key = \"v1\"");
    lab.configure(&(job("schedule = \"0 3 29 2 *\"") + &work));
    lab.try_apply().fails();
    assert_eq!(kinds(&lab), ["failed", "failed"]);
    lab.scwjobs("status").exits(1).says("task \"acme\"");
    lab.script([]);
    lab.apply();
    lab.scwjobs("status").ok();
}

#[test]
fn a_missed_firing_outlasts_a_new_image_until_it_is_made_up_for() {
    let lab = lab_at("2027-01-04T12:00:00Z");
    let old = aged_job(&lab, "0 3 * * *", 8 * DAY, 5);
    let import = format!("import {{\nto = {JOB}\nid = {}\n}}\n", old["id"]);
    let config = job("schedule = \"0 3 * * *\"\ntimezone = \"Europe/Paris\"") + &import;
    for image in ["alpine:4", "alpine:5"] {
        lab.configure(&config.replace("alpine:3", image)).apply();
        assert_eq!(kinds(&lab), ["missed"]);
    }
    lab.scwjobs("run --job report -e DRY_RUN=true").ok();
    let advice = lab.scwjobs("status").exits(1).stdout;
    let (_, command) = advice.split_once("  terraform-provider-scwjobs ").unwrap();
    lab.scwjobs(command.lines().next().unwrap()).ok();
    assert_eq!(kinds(&lab), [""; 0]);
}

#[test]
fn a_pause_shows_and_is_a_problem_once_it_has_lasted_too_long() {
    let lab = Lab::new();
    lab.configure(&job("schedule = \"0 3 * * *\"\npaused = true"))
        .apply();
    lab.scwjobs("jobs").ok().says("paused");
    lab.scwjobs("status").ok().says("report paused");
    lab.scwjobs("status --max-pause 1h").ok();
    // Each process knows the server's clock only to within a second or two.
    wait_until("the pause is too long", || {
        lab.scwjobs("status --max-pause 4s").code == Some(1)
    });
    lab.write(
        "status.tf",
        "data \"scwjobs_job_status\" \"all\" { max_pause = \"1s\" }",
    );
    lab.apply();
    let status = lab.state("data.scwjobs_job_status.all");
    assert_eq!(status["problems"][0]["kind"], "paused");
}

#[test]
fn a_schedule_that_an_apply_left_off_is_a_problem() {
    let lab = Lab::new();
    let config = |secret: &str| {
        let reference =
            format!("secret_reference {{\nsecret_id = {secret:?}\nenvironment = \"A\"\n}}");
        job(&format!("schedule = \"0 3 29 2 *\"\n{reference}"))
    };
    for name in ["first", "second"] {
        lab.configure(&config(&lab.foreign_secret(name, "value")));
        lab.inject(|call| is(call, "POST", &format!("{JOBS}/secrets")).then(refusal));
        lab.try_apply().fails();
        lab.heal();
        assert!(lab.definition()["cron_schedule"].is_null());
        assert_eq!(kinds(&lab), ["unfinished"]);
        lab.scwjobs("status").exits(1).says("terraform apply");
        lab.apply();
        lab.scwjobs("status").ok();
    }
}

#[test]
fn a_project_with_no_job_is_not_healthy() {
    let lab = Lab::new();
    lab.scwjobs("status")
        .exits(1)
        .says(lab.project())
        .says("fr-par");
    lab.configure("data \"scwjobs_job_status\" \"all\" {}")
        .apply();
    assert_eq!(lab.state("data.scwjobs_job_status.all")["healthy"], false);
}

#[test]
fn an_overlap_that_has_ended_is_mentioned() {
    let lab = Lab::new();
    let job = aged_job(&lab, "* * * * *", Duration::from_mins(5), 5);
    lab.script([Attempt::endless()]);
    lab.foreign_run(&job);
    lab.foreign_run(&job);
    wait_until("both run", || lab.run_states() == ["running"; 2]);
    lab.finish_runs();
    lab.scwjobs("status").ok().says("overlapped");
    lab.configure("data \"scwjobs_job_status\" \"all\" {}")
        .apply()
        .says("overlapped");
}

#[test]
fn a_run_at_the_second_of_a_repeated_time_is_enough() {
    let lab = lab_at("2027-10-31T01:20:05Z");
    let job = aged_job(&lab, "20 2 * * *", 3 * DAY, 0);
    for run in lab.runs() {
        if text(&run["created_at"]).starts_with("2027-10-31") {
            lab.emulator.forget_run(text(&run["id"]));
        }
    }
    lab.scwjobs("status --grace 0s").exits(1).says("missed");
    lab.foreign_run(&job);
    lab.scwjobs("status --grace 0s").ok();
    lab.scwjobs("status").ok();
}

#[test]
fn a_period_beyond_the_history_names_what_scaleway_keeps() {
    let lab = Lab::new();
    lab.foreign_job("report", json!({}));
    for command in ["runs", "status"] {
        let printed = lab.scwjobs(&format!("{command} --since 90d")).ok();
        printed.says("60 days").omits("2160h");
    }
    for kind in ["runs", "status"] {
        lab.configure(&format!(
            "data \"scwjobs_job_{kind}\" \"all\" {{ since = \"2160h\" }}"
        ));
        lab.apply().says("60 days");
    }
}

#[test]
fn a_key_whose_run_was_stopped_halfway_is_not_healthy() {
    let lab = Lab::new();
    lab.foreign_job("report", json!({}));
    lab.script([Attempt::endless()]);
    let running = lab.start_scwjobs(&["run", "--job", "report", "--idempotency-key", "v1"]);
    lab.await_running(1);
    running.interrupt().fails();
    lab.scwjobs("status").exits(1).says("stopped halfway");
    lab.script([]);
    lab.scwjobs("run --job report --idempotency-key v1").ok();
    lab.scwjobs("status").ok();
}
