//! A plan says what will run and what will be stopped, and a run at destroy is not skipped.

use scwjobs_emulator::Attempt;
use serde_json::{Value, json};

use crate::harness::*;

const RUNS: &str = "This plan runs a job";
const STOPPED: &str = "Unfinished runs will be stopped";
const WERE_STOPPED: &str = "Unfinished runs were stopped";
const MAY_RUN: &str = "This plan may run a job";

fn plan(lab: &Lab, config: &str) -> Outcome {
    lab.configure(config).run("plan").ok()
}

on_both_clis! {
    fn an_update_names_the_inputs_that_run_the_job_and_never_their_values(lab) {
        let config = |arguments: &str| job("") + &run(arguments);
        lab.configure(&config("")).apply().omits("This plan runs");
        plan(&lab, &config("log_lines = 5")).omits("run a job").omits(RUNS);
        plan(&lab, &config("run_on = \"never\"\nargs = [1]")).omits(RUNS);
        plan(&lab, &config("args = [1]\ntriggers = { pw = sensitive(\"hunter2\") }"))
            .says(RUNS)
            .says("These inputs have changed: `args`, `triggers`.")
            .omits("hunter2");
        plan(&lab, &config("env = { AT = timestamp() }"))
            .says(MAY_RUN)
            .says("not known until apply: `env`.");
        assert_eq!(lab.runs().len(), 1);
    }

    fn a_plan_says_when_a_key_skips_the_run_and_when_a_new_job_forgets_it(lab) {
        let config = |key: &str, version: u32| {
            job("") + &run(&format!("idempotency_key = \"{key}\"\ntriggers = {{ v = {version} }}"))
        };
        lab.configure(&config("v1", 1)).apply();
        lab.expect_no_write(|| {
            plan(&lab, &config("v1", 2)).says("The idempotency key will skip this run").omits(RUNS);
            plan(&lab, &config("v2", 1)).says(RUNS).omits("will skip");
            lab.configure(&config("v1", 1))
                .run(&format!("plan -replace={JOB}"))
                .ok()
                .says("does not know the `idempotency_key`");
        });
    }

    fn a_plan_that_stops_the_recorded_run_says_so(lab) {
        let keyed = |key: &str, version: u32| {
            job("") + &run(&format!("wait = false\nidempotency_key = \"{key}\"\ntriggers = {{ v = {version} }}"))
        };
        lab.script([Attempt::endless()]);
        lab.configure(&keyed("v1", 1)).apply().omits(STOPPED);
        let id = lab.state(RUN)["id"].clone();
        plan(&lab, &keyed("v1", 2)).omits(STOPPED);
        plan(&lab, &keyed("v2", 1)).says(STOPPED).says(text(&id));
        plan(&lab, &keyed("v1", 1).replace("\"run\"", "\"renamed\""))
            .says(STOPPED)
            .says("may skip this run")
            .says("`moved` block")
            .omits("will skip");
    }

    fn destroying_or_replacing_a_job_says_that_its_runs_will_be_stopped(lab) {
        lab.configure(&job("")).apply();
        lab.run("plan -destroy").ok().omits(STOPPED);
        lab.script([Attempt::endless()]);
        let going = lab.foreign_run(&lab.definition());
        lab.run("plan").ok().omits(STOPPED);
        lab.run("plan -destroy").ok().says(STOPPED).says(text(&going["id"]));
        plan(&lab, &job("region = \"nl-ams\"")).says(STOPPED);
    }
}

#[test]
fn a_plan_and_its_apply_each_name_the_runs_of_every_resource() {
    let lab = Lab::new();
    let config = |version: u32| {
        job("")
            + &run(&format!(
                "count = 3\nwait = false\nargs = [{version}, count.index]"
            ))
    };
    lab.script([Attempt::endless()]);
    lab.configure(&config(1)).apply();
    let going = lab.runs();
    let mut applied = lab.configure(&config(2)).apply();
    for run in &going {
        for summary in [STOPPED, WERE_STOPPED] {
            applied = applied.says(&format!("{summary}: fr-par/{}", text(&run["id"])));
        }
    }
    assert_eq!(going.len(), 3);
}

#[test]
fn an_apply_names_the_runs_that_it_has_stopped_though_its_plan_saw_none() {
    let lab = Lab::new();
    lab.configure(&job("")).apply();
    lab.run("plan -destroy -out=saved").ok().omits(STOPPED);
    lab.script([Attempt::endless()]);
    let going = lab.foreign_run(&lab.definition());
    lab.run("apply saved")
        .ok()
        .says(WERE_STOPPED)
        .says(text(&going["id"]));
    assert_eq!(lab.leftovers(), [Value::Null; 0]);
}

#[test]
fn a_run_resource_names_its_run_if_that_did_not_get_to_end() {
    let lab = Lab::new();
    let config = |version: u32| job("") + &run(&format!("wait = false\nargs = [{version}]"));
    let stopped = || format!("{WERE_STOPPED}: {}", text(&lab.state(RUN)["id"]));
    lab.script([Attempt::endless()]);
    lab.configure(&config(1)).apply().omits(WERE_STOPPED);
    let first = stopped();
    lab.configure(&config(2))
        .apply()
        .says(WERE_STOPPED)
        .says(&first);

    lab.configure(&config(3))
        .run("plan -out=saved")
        .ok()
        .says(STOPPED);
    wait_until("it is running", || newest_run(&lab)["state"] == "running");
    lab.finish_runs();
    lab.run("apply saved").ok().omits(WERE_STOPPED);
    lab.expect_empty_plan();

    let third = stopped();
    lab.configure(&job(""))
        .apply()
        .says(WERE_STOPPED)
        .says(&third);
    assert_eq!(
        lab.run_states(),
        ["interrupted", "succeeded", "interrupted"]
    );
}

/// The UUID of a job in Amsterdam, and a run at destroy of the job with a given id.
fn backup(lab: &Lab) -> (String, impl Fn(&str) -> String + use<>) {
    let fields = json!({
        "name": "backup", "project_id": lab.project(), "image_uri": "alpine:3",
        "cpu_limit": 140, "memory_limit": 256, "local_storage_capacity": 1024,
    });
    let job = lab.api(
        "POST",
        &format!("{}/job-definitions", JOBS.replace("fr-par", "nl-ams")),
        fields,
    );
    let config =
        |id: &str| run("run_on = \"destroy\"").replace(&format!("{JOB}.id"), &format!("{id:?}"));
    (text(&job["id"]).to_owned(), config)
}

#[test]
fn the_job_of_a_run_at_destroy_is_resolved_at_create() {
    let lab = Lab::new();
    let (job, config) = backup(&lab);
    lab.configure(&config(&job))
        .try_apply()
        .fails()
        .says("Check the id and its region");
    lab.configure(&config(&format!("nl-ams/{job}"))).apply();
    lab.run("destroy -auto-approve").ok();
    assert_eq!(lab.run_states(), ["succeeded"]);
}

#[test]
fn a_run_at_destroy_keeps_its_region_when_the_providers_changes() {
    let mut lab = Lab::new();
    let (job, config) = backup(&lab);
    lab.set_env("SCW_DEFAULT_REGION", "nl-ams");
    lab.configure(&config(&job)).apply();
    lab.set_env("SCW_DEFAULT_REGION", "fr-par");
    lab.emulator.clear_calls();
    lab.run("destroy -auto-approve").ok();
    assert_eq!(lab.run_states(), ["succeeded"]);
    assert!(
        lab.emulator
            .calls()
            .iter()
            .all(|call| call.path.contains("nl-ams"))
    );
}

#[test]
fn a_state_that_has_no_region_takes_a_correction_or_else_finds_the_job_at_destroy() {
    for is_corrected in [true, false] {
        let mut lab = Lab::new();
        let (job, config) = backup(&lab);
        lab.set_env("SCW_DEFAULT_REGION", "nl-ams");
        lab.configure(&config(&job)).apply();
        let mut state: Value = serde_json::from_str(&lab.read("terraform.tfstate")).unwrap();
        let instance = state["resources"][0]["instances"][0]
            .as_object_mut()
            .unwrap();
        instance.remove("private");
        instance["schema_version"] = 0.into();
        lab.write("terraform.tfstate", state.to_string());

        lab.set_env("SCW_DEFAULT_REGION", "fr-par");
        if is_corrected {
            lab.configure(&config(&format!("nl-ams/{job}")))
                .apply()
                .says("1 changed");
        }
        lab.run("destroy -auto-approve").ok().omits("already gone");
        assert_eq!(lab.run_states(), ["succeeded"]);
    }
}

#[test]
fn a_destroy_says_when_its_key_will_skip_the_run() {
    let lab = Lab::new();
    lab.configure(&(job("") + &run("run_on = \"destroy\"\nidempotency_key = \"last\"")))
        .apply();
    lab.run("plan -destroy")
        .ok()
        .says("Destroying this resource runs a job");
    lab.scwjobs("run --job report --idempotency-key last").ok();
    lab.run("plan -destroy")
        .ok()
        .says("will skip this run")
        .omits("runs a job");
}
