//! An update makes the changes that its plan showed, once, and no others.

use scwjobs_emulator::Fault;
use serde_json::{Value, json};

use crate::harness::*;

/// A job for each name, under `count`.
fn counted_jobs(names: &[String]) -> String {
    let jobs = job("count = length(local.names)").replace("\"report\"", "local.names[count.index]");
    format!("locals {{\nnames = {}\n}}\n{jobs}", json!(names))
}

fn sorted_names(objects: &[Value]) -> Vec<String> {
    let mut names: Vec<String> = objects
        .iter()
        .map(|each| text(&each["name"]).to_owned())
        .collect();
    names.sort();
    names
}

fn trigger(arguments: &str) -> String {
    format!(
        "resource \"scwjobs_job_trigger\" \"it\" {{\njob_definition_id = {JOB}.id\n{arguments}\n}}\n"
    )
}

on_both_clis! {
    fn a_change_by_hand_runs_once_when_it_is_configured_and_never_while_it_is_ignored(lab) {
        let config = |image: &str, level: u32| {
            let arguments = format!("env = {{ LEVEL = {level} }}\nlifecycle {{ ignore_changes = [args] }}");
            job(&arguments).replace("alpine:3", image) + &run(&format!("triggers = {{ job = {JOB}.fingerprint }}"))
        };
        lab.configure(&config("alpine:3", 1)).apply();
        lab.patch_job(json!({ "args": ["ignored"] }));
        lab.expect_empty_plan();

        lab.patch_job(json!({ "image_uri": "alpine:4" }));
        lab.configure(&config("alpine:4", 1)).apply();
        assert_eq!(lab.runs().len(), 2);
        lab.patch_job(json!({ "environment_variables": { "LEVEL": "2" } }));
        lab.configure(&config("alpine:4", 2)).apply();
        assert_eq!(lab.runs().len(), 3);
    }

    fn an_ignored_image_that_is_unknown_at_plan_may_turn_out_to_be_the_jobs(lab) {
        let config = |image: &str, cpu: u32| {
            let job = job(&format!("cpu = {cpu}\nlifecycle {{ ignore_changes = [image] }}"));
            format!("resource \"terraform_data\" \"image\" {{ input = \"{image}\" }}\n")
                + &job.replace("\"alpine:3\"", "terraform_data.image.output")
        };
        lab.configure(&config("alpine:3", 1000)).apply();
        lab.patch_job(json!({ "image_uri": "alpine:4" }));
        lab.configure(&config("alpine:4", 1120)).apply();
        lab.patch_job(json!({ "image_uri": "alpine:5" }));
        let fingerprint = lab.state(JOB)["fingerprint"].clone();
        lab.configure(&config("alpine:6", 1120)).apply();
        assert_eq!(lab.state(JOB)["fingerprint"], fingerprint);
    }

    fn an_ignored_variable_that_is_unknown_at_every_plan_leaves_the_plan_empty(lab) {
        let stamped = "env = { AT = timestamp() }\nlifecycle { ignore_changes = [env[\"AT\"]] }";
        lab.configure(&job(stamped)).apply();
        lab.patch_job(json!({ "environment_variables": { "AT": "now" } }));
        lab.expect_empty_plan();
        lab.configure(&job(&format!("{stamped}\nretries = 1"))).apply().omits("known after apply");
    }

    fn a_change_that_was_ignored_through_an_update_runs_once_it_is_configured(lab) {
        let config = |arguments| job(arguments) + &run(&format!("triggers = {{ job = {JOB}.fingerprint }}"));
        lab.configure(&config("")).apply();
        lab.patch_job(json!({ "image_uri": "alpine:4" }));
        lab.configure(&config("retries = 1\nlifecycle { ignore_changes = [image] }")).apply();
        assert_eq!(lab.runs().len(), 1);
        lab.configure(&config("retries = 1").replace("alpine:3", "alpine:4")).apply();
        assert_eq!(lab.runs().len(), 2);
    }

    fn the_import_of_a_job_that_was_changed_by_hand_starts_no_run(lab) {
        let config = job("") + &run(&format!("triggers = {{ job = {JOB}.fingerprint }}"));
        lab.configure(&config).apply();
        let id = lab.state(JOB)["id"].clone();
        lab.patch_job(json!({ "image_uri": "alpine:4" }));
        lab.run(&format!("state rm {JOB}")).ok();
        let import = format!("import {{\nto = {JOB}\nid = {id}\n}}\n");
        lab.configure(&(config.replace("alpine:3", "alpine:4") + &import)).apply();
        assert_eq!(lab.runs().len(), 1);
    }

    fn a_new_image_runs_once_although_every_answer_to_its_update_was_lost(lab) {
        let config = job("") + &run(&format!("triggers = {{ job = {JOB}.fingerprint }}"));
        lab.configure(&config).apply();
        // Either only the update's answers are lost, or nothing gets through after it.
        for (image, is_outage) in [("alpine:4", false), ("alpine:5", true)] {
            let runs = lab.runs().len();
            let mut is_down = false;
            lab.inject(move |call| {
                is_down |= is_outage && call.method == "PATCH";
                (is_down || call.method == "PATCH").then_some(Fault::DropAfter)
            });
            lab.configure(&config.replace("alpine:3", image)).try_apply().fails();
            assert_eq!((text(&lab.definition()["image_uri"]), lab.runs().len()), (image, runs));
            lab.heal();
            lab.apply();
            assert_eq!(lab.runs().len(), runs + 1);
        }
    }

    fn an_ignored_variable_stays_as_ci_left_it_under_a_saved_plan(lab) {
        let config = |level: &str| {
            job(&format!("env = {{ RELEASE = \"1\", LEVEL = \"{level}\" }}\nlifecycle {{\nignore_changes = [env[\"RELEASE\"]]\n}}"))
        };
        lab.configure(&config("info")).apply();
        lab.configure(&config("debug")).run("plan -out=saved").ok();
        lab.patch_job(json!({ "environment_variables": { "RELEASE": "2", "LEVEL": "info" } }));
        lab.run("apply saved").ok();
        assert_eq!(without_note(lab.definition())["environment_variables"], json!({ "RELEASE": "2", "LEVEL": "debug" }));
        lab.expect_empty_plan();
    }
}

#[test]
fn a_triggers_ignored_arguments_stay_as_ci_left_them_under_a_saved_plan() {
    let lab = Lab::new();
    let config = |hour: u8| {
        job("")
            + &trigger(&format!(
                "name = \"t\"\nschedule = \"0 {hour} * * *\"\nlifecycle {{\nignore_changes = [args]\n}}"
            ))
    };
    lab.configure(&config(1)).apply();
    lab.configure(&config(2)).run("plan -out=saved").ok();
    let path = format!(
        "{JOBS}/triggers/{}",
        text(&lab.emulator.snapshot().triggers[0]["id"])
    );
    lab.api(
        "PATCH",
        &path,
        json!({ "cron_config": { "schedule": "0 1 * * *", "timezone": "UTC", "args": ["ci"] } }),
    );
    lab.run("apply saved").ok();
    assert_has(
        &lab.emulator.snapshot().triggers[0]["cron_config"],
        json!({ "schedule": "0 2 * * *", "args": ["ci"] }),
    );
    lab.expect_empty_plan();
}

#[test]
fn jobs_change_places_in_one_apply_and_with_no_warning() {
    let mut lab = Lab::new();
    // One rename outwaits those that Terraform has yet to begin, so its ten seconds are real ones.
    lab.set_env("SCWJOBS_CLOCK_SPEED", "1");
    let mut names: Vec<String> = (10..31).map(|number| format!("job-{number}")).collect();
    lab.configure(&counted_jobs(&names)).apply();
    names.swap(0, 1);
    lab.configure(&counted_jobs(&names))
        .apply()
        .omits("same name");
    names.remove(0);
    lab.configure(&counted_jobs(&names))
        .apply()
        .omits("same name");
    names.sort();
    assert_eq!(sorted_names(&lab.emulator.snapshot().definitions), names);
}

#[test]
fn a_rename_warns_for_as_long_as_the_name_stays_shared() {
    let lab = Lab::new();
    lab.configure(&job("").replace("report", "other")).apply();
    let theirs = lab.foreign_job("report", json!({}));
    lab.configure(&job(""))
        .apply()
        .says("Two jobs have the same name")
        .says(text(&theirs["id"]));
    lab.run("plan").ok().says("Two jobs have the same name");
    lab.api_delete(&format!("{JOBS}/job-definitions/{}", text(&theirs["id"])));
    lab.run("plan").ok().omits("same name");
}

#[test]
fn triggers_change_places_in_one_apply() {
    let mut lab = Lab::new();
    lab.set_env("SCWJOBS_CLOCK_SPEED", "1");
    let config = |names: [&str; 2]| {
        job("")
            + &trigger(&format!(
                "count = 2\nname = {}[count.index]\nschedule = \"0 1 * * *\"",
                json!(names)
            ))
    };
    lab.configure(&config(["a", "b"])).apply();
    lab.configure(&config(["b", "a"])).apply();
    assert_eq!(sorted_names(&lab.emulator.snapshot().triggers), ["a", "b"]);
}

#[test]
fn a_variable_that_ignore_changes_keeps_cannot_be_given_again() {
    let lab = Lab::new();
    lab.configure(&job("secret_env = { W = \"w\" }")).apply();
    lab.configure(&job(
        "env = { W = \"w2\" }\nlifecycle {\nignore_changes = [secret_env]\n}",
    ))
    .run("plan")
    .fails()
    .says("`ignore_changes` keeps one of them");
}

#[test]
fn a_rename_that_keeps_write_only_values_says_so() {
    let lab = Lab::new();
    let config = |name: &str, version: u32| {
        job(&format!(
            "secret_env_wo = {{ A = \"{name}\" }}\nsecret_env_wo_version = {version}"
        ))
        .replace("report", name)
    };
    lab.configure(&config("aaa", 1)).apply();
    let plan = |version| lab.configure(&config("bbb", version)).run("plan").ok();
    plan(1).says("The old write-only values stay");
    plan(2).omits("The old write-only values stay");
}
