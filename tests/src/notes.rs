//! What a job's note carries across a kill, and that it shows nowhere.

use scwjobs_emulator::{Call, Fault};
use serde_json::{Value, json};

use crate::harness::*;

fn is_job_update(call: &Call) -> bool {
    call.method == "PATCH" && call.path.contains("/job-definitions/")
}

fn is_attach(call: &Call) -> bool {
    is(call, "POST", &format!("{JOBS}/secrets"))
}

/// Applies, and kills Terraform once the request that `matches` has taken effect.
fn kill_after(lab: &Lab, matches: fn(&Call) -> bool) {
    let seen = |lab: &Lab| (lab.definition(), lab.emulator.snapshot().references);
    let before = seen(lab);
    let running = lab.apply_until(matches, Fault::HangAfter);
    wait_until("the request takes effect", || seen(lab) != before);
    running.kill();
    lab.heal();
}

fn with_run(arguments: &str) -> String {
    job(arguments) + &run(&format!("triggers = {{ job = {JOB}.fingerprint }}"))
}

fn reference(secret: &str) -> String {
    format!("secret_reference {{\nsecret_id = \"{secret}\"\nenvironment = \"A\"\n}}")
}

on_both_clis! {
    fn the_readme_runs_once_for_a_change_whose_apply_is_killed(lab) {
        let example = code_blocks("README.md", "terraform").remove(0);
        assert!(!example.contains("report.image"), "one trigger is enough");
        lab.write("versions.tf", "");
        lab.write("terraform.tfvars", "db_url = \"postgres://example\"");
        lab.configure(&example).apply();

        lab.configure(&example.replace("alpine:3.22", "alpine:3.23"));
        kill_after(&lab, is_job_update);
        assert_eq!(lab.runs().len(), 1);
        lab.apply();
        assert_eq!(lab.run_states(), ["succeeded"; 2]);

        lab.configure(&example).apply();
        assert_eq!(lab.run_states(), ["succeeded"; 3]);
    }
}

#[test]
fn a_killed_change_runs_once_unless_it_is_reverted_first() {
    let lab = Lab::new();
    lab.configure(&with_run("")).apply();
    let secret = lab.foreign_secret("theirs", "x");
    for (change, request) in [
        ("args = [\"a\"]", is_job_update as fn(&Call) -> bool),
        ("env = { B = \"b\" }", is_job_update),
        (&reference(&secret), is_job_update),
        (&reference(&secret), is_attach),
    ] {
        let runs = lab.runs().len();
        lab.configure(&with_run(change));
        kill_after(&lab, request);
        lab.configure(&with_run("")).apply();
        assert_eq!((lab.runs().len(), lab.wired()), (runs, map([])), "{change}");

        lab.configure(&with_run(change));
        kill_after(&lab, request);
        lab.apply();
        assert_eq!(lab.runs().len(), runs + 1, "{change}");
        lab.configure(&with_run("")).apply();
        assert_eq!(lab.runs().len(), runs + 2, "{change}");
    }
}

#[test]
fn a_reference_that_a_killed_update_added_goes_with_the_revert() {
    let lab = Lab::new();
    let secret = lab.foreign_secret("theirs", "x");
    let own = "secret_env = { B = \"b\" }\n";
    lab.configure(&job(own)).apply();
    lab.foreign_reference(&lab.definition(), "C", &secret);
    lab.configure(&job(&(own.to_owned() + &reference(&secret))));
    let running = lab.apply_until(is_attach, Fault::HangAfter);
    wait_until("the reference exists", || lab.wired().contains_key("A"));
    running.kill();
    lab.configure(&job(own)).apply();
    assert_eq!(lab.wired(), map([("B", "b"), ("C", "x")]));
}

#[test]
fn a_reference_that_the_job_took_over_outlives_the_wiring() {
    let lab = Lab::new();
    let secret = lab.foreign_secret("theirs", "x");
    let wiring = format!(
        "resource \"scwjobs_secret_wiring\" \"it\" {{\njob_definition_id = {JOB}.id\nenvironment = \"A\"\n\
         secret_id = \"{secret}\"\n}}\n"
    );
    let scheduled = "schedule = \"0 3 * * *\"\n";
    let holding = job(&(scheduled.to_owned() + &reference(&secret)));
    lab.configure(&(job(scheduled) + &wiring)).apply();
    lab.configure(&(holding.clone() + &wiring)).apply();
    lab.configure(&holding).try_apply().ok();
    assert_eq!(lab.wired(), map([("A", "x")]));
    lab.expect_empty_plan();

    // A wiring that stays keeps the secret when the job lets go of it.
    lab.configure(&(job(scheduled) + &wiring)).apply();
    lab.configure(&(holding + &wiring)).apply();
    lab.configure(&(job(scheduled) + &wiring)).apply();
    assert_eq!(lab.wired(), map([("A", "x")]));

    // Once the job has let go, a wiring takes its reference with it again.
    lab.configure(&job(scheduled)).apply();
    lab.configure(&(job(scheduled) + &wiring)).apply();
    lab.configure(&job(scheduled)).apply();
    assert_eq!(lab.wired(), map([]));
}

#[test]
fn an_import_leaves_the_references_that_were_never_the_jobs() {
    let lab = Lab::new();
    let secret = lab.foreign_secret("theirs", "x");
    lab.configure(&job(&reference(&secret))).apply();
    lab.foreign_reference(&lab.definition(), "WIRED", &secret);
    let id = lab.state(JOB)["id"].clone();
    lab.run(&format!("state rm {JOB}")).ok();
    lab.run(&format!("import {JOB} {}", text(&id))).ok();
    lab.expect_no_write(|| lab.apply());
    assert_eq!(lab.wired(), map([("A", "x"), ("WIRED", "x")]));
}

#[test]
fn it_rides_on_the_update_and_shows_nowhere() {
    let lab = Lab::new();
    let config = |cpu: u32| {
        with_run(&format!(
            "cpu = {cpu}\nenv = {{ A = \"1\" }}\nsecret_env = {{ S = \"hunter2\" }}"
        )) + &format!("data \"scwjobs_job_definition\" \"it\" {{\nid = {JOB}.id\n}}\n")
    };
    lab.configure(&config(1000)).apply();
    for (cpu, variables) in [
        (1001, json!({ "A": "1" })),
        (1002, json!({ "A": "1", "TF_JOB_META": "1:é" })),
    ] {
        assert!(!text(&lab.definition()["environment_variables"][NOTE]).contains("hunter2"));
        assert_eq!(lab.state(JOB)["env"], json!({ "A": "1" }));
        assert_eq!(
            lab.state("data.scwjobs_job_definition.it")["env"],
            json!({ "A": "1" })
        );

        lab.patch_job(json!({ "environment_variables": variables }));
        lab.expect_empty_plan();
        assert_eq!(
            lab.writes_during(|| lab.configure(&config(cpu)).apply())
                .len(),
            1
        );
        assert!(text(&lab.definition()["environment_variables"][NOTE]).contains("serial"));
    }
    assert_eq!(lab.runs().len(), 1);

    let id = lab.state(JOB)["id"].clone();
    lab.run(&format!("state rm {JOB}")).ok();
    lab.configure(&format!(
        "import {{\nto = scwjobs_job_definition.again\nid = {id}\n}}\n"
    ));
    lab.run("plan -generate-config-out=made.tf")
        .ok()
        .omits(NOTE);
    assert!(!lab.read("made.tf").contains(NOTE));
}

#[test]
fn nothing_may_set_it() {
    let lab = Lab::new();
    let set = format!("env = {{ {NOTE} = \"x\" }}");
    for config in [
        job(&set),
        job(&format!("secret_{set}")),
        job("") + &run(&set),
    ] {
        lab.configure(&config)
            .run("plan")
            .fails()
            .says("is reserved");
    }
    lab.scwjobs(&format!("run --job report -e {NOTE}=x"))
        .exits(2)
        .says("is reserved");
}

#[test]
fn a_schedule_that_a_killed_update_left_off_comes_back_although_it_is_ignored() {
    let lab = Lab::new();
    let config = |map: &str| {
        job(&format!(
            "schedule = \"0 3 * * *\"\ntimezone = \"Europe/Paris\"\n{map} = {{ A = \"x\" }}\n\
             lifecycle {{\nignore_changes = [schedule]\n}}"
        ))
    };
    lab.configure(&config("env")).apply();
    let schedule = lab.definition()["cron_schedule"].clone();
    lab.configure(&config("secret_env"));
    let running = lab.apply_until(is_attach, Fault::HangBefore);
    running.kill();
    assert_eq!(lab.definition()["cron_schedule"], Value::Null);
    lab.apply().says("The schedule of report is switched off");
    assert_eq!(lab.definition()["cron_schedule"], schedule);
}
