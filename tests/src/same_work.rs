//! A run counts only for the work that it did, whoever started it.

use scwjobs_emulator::{Attempt, Options, Reading};
use serde_json::{Value, json};

use crate::harness::*;

fn rerun(lab: &Lab, run: &Value, flags: &str) -> Outcome {
    lab.scwjobs(format!("rerun {} {flags}", text(&run["id"])).trim())
}

fn job_of(image: &str, arguments: &str) -> String {
    job(arguments).replace("alpine:3", image)
}

/// Applies, and gives the run, which has failed.
fn fail_once(lab: &Lab, config: &str) -> Value {
    lab.script([Attempt::exits(1)]);
    lab.configure(config).try_apply().fails();
    lab.script([]);
    newest_run(lab)
}

fn keyed_and_batched() -> [String; 2] {
    [
        run(&format!("idempotency_key = {JOB}.image")),
        batch(&format!("shards = 1\ntriggers = {{ image = {JOB}.image }}")),
    ]
}

#[test]
fn a_rerun_on_another_image_is_refused_and_the_work_runs_later() {
    for work in keyed_and_batched() {
        let lab = Lab::new();
        let failed = fail_once(&lab, &(job_of("app:2", "") + &work));
        lab.configure(&(job_of("app:1", "") + &work)).apply();
        lab.expect_no_write(|| rerun(&lab, &failed, "").fails().says("image").says("apply"));
        lab.configure(&(job_of("app:2", "") + &work)).apply();
        assert_eq!(lab.run_states(), ["failed", "succeeded", "succeeded"]);
    }
}

#[test]
fn a_dry_run_does_not_count_for_a_key_or_a_task() {
    for work in keyed_and_batched() {
        let lab = Lab::new();
        let failed = fail_once(&lab, &(job("") + &work));
        lab.expect_no_write(|| {
            let refused = rerun(&lab, &failed, "-e DRY_RUN=true").fails();
            refused.says("DRY_RUN").says("run --job")
        });
        lab.apply();
        assert_eq!(lab.run_states(), ["failed", "succeeded"]);
    }
}

#[test]
fn a_rerun_counts_for_an_update_only_if_it_is_the_same_work() {
    for (flags, count) in [("", 3), ("-e DRY_RUN=true", 4)] {
        let lab = Lab::new();
        lab.configure(&version(1, "")).apply();
        let failed = fail_once(&lab, &version(2, ""));
        rerun(&lab, &failed, flags).ok();
        lab.apply();
        assert_eq!(lab.runs().len(), count);
    }
}

#[test]
fn a_key_that_names_another_image_of_the_job_is_refused() {
    let lab = Lab::new();
    let stale = job_of("ghcr.io/acme/app:1", "") + &run("idempotency_key = \"eu-app:2\"");
    let refused = lab.configure(&stale).try_apply().fails();
    refused.says("ghcr.io/acme/app:1");
    lab.scwjobs("run --job report --idempotency-key ghcr.io/acme/app:2")
        .fails()
        .says("another image");
    assert_eq!(lab.runs().len(), 0);
    lab.scwjobs("run --job report --idempotency-key ghcr.io/acme/app:1")
        .ok();
}

#[test]
fn a_rerun_repeats_the_variables_that_the_run_set() {
    let lab = Lab::new();
    let variables = |host| json!({ "environment_variables": { "MODE": "live", "HOST": host } });
    lab.foreign_job("report", variables("wrong"));
    lab.script([Attempt::exits(1)]);
    lab.scwjobs("run --job report -e MODE=dry").fails();
    lab.patch_job(variables("right"));
    for _ in 0..2 {
        rerun(&lab, &newest_run(&lab), "").fails();
        let shown = &newest_run(&lab)["environment_variables"];
        assert_has(shown, json!({ "MODE": "dry", "HOST": "right" }));
    }
}

#[test]
fn a_rerun_has_the_runs_own_words_or_is_refused() {
    let lab = Lab::new();
    let job = lab.foreign_job("report", json!({ "command": "restore" }));
    let path = format!("{JOBS}/job-definitions/{}/start", text(&job["id"]));
    let first = &lab.api("POST", &path, json!({ "command": "restore --dry-run" }))["job_runs"][0];
    lab.scwjobs(&format!("wait {}", text(&first["id"]))).ok();
    rerun(&lab, first, "").ok();
    assert_eq!(newest_run(&lab)["command"], "restore --dry-run");

    for gained in [
        json!({ "args": ["--purge"] }),
        json!({ "args": [], "startup_command": ["restore"] }),
    ] {
        lab.patch_job(gained);
        lab.expect_no_write(|| rerun(&lab, first, "").fails());
    }
}

fn version(number: u32, arguments: &str) -> String {
    job("") + &run(&format!("triggers = {{ v = {number} }}\n{arguments}"))
}

/// Kills an apply of `config` once its `replicas` are running, and then lets them succeed.
fn kill_and_finish(lab: &Lab, config: &str, replicas: usize) {
    lab.kill_while_running(config, replicas);
    lab.finish_runs();
}

on_both_clis! {
    fn the_run_of_a_killed_update_counts_after_it_has_ended(lab) {
        lab.configure(&version(1, "run_on = \"never\"")).apply();
        for (number, replicas, total) in [(2, 1, 1), (3, 2, 3), (2, 1, 4)] {
            kill_and_finish(&lab, &version(number, &format!("replicas = {replicas}")), replicas);
            lab.expect_no_write(|| lab.apply());
            assert_eq!(lab.run_states(), vec!["succeeded"; total]);
        }
    }
}

#[test]
fn going_back_to_the_inputs_of_an_earlier_killed_update_runs_again() {
    let lab = Lab::new();
    lab.configure(&version(1, "")).apply();
    kill_and_finish(&lab, &version(2, ""), 1);
    kill_and_finish(&lab, &version(3, ""), 1);
    lab.configure(&version(2, "")).apply();
    assert_eq!(lab.run_states(), ["succeeded"; 4]);
}

#[test]
fn the_run_of_a_killed_update_is_stopped_before_the_next_change_runs() {
    for key in ["", "idempotency_key = \"v@\""] {
        let lab = Lab::new();
        let config = |number: u32| version(number, &key.replace('@', &number.to_string()));
        lab.configure(&config(1)).apply();
        lab.script([Attempt::endless()]);
        let applying = lab.configure(&config(2)).start("apply -auto-approve");
        lab.await_running(1);
        applying.kill();
        lab.script([]);
        let overtaken = text(&newest_run(&lab)["id"]).to_owned();
        lab.configure(&config(3)).apply().says(&overtaken);
        assert_eq!(
            lab.run_states(),
            ["succeeded", "interrupted", "succeeded"],
            "{key}"
        );
    }
}

#[test]
fn going_back_to_the_recorded_job_after_a_killed_update_has_run_runs_again() {
    let lab = Lab::new();
    let config = job("") + &run(&format!("triggers = {{ job = {JOB}.fingerprint }}"));
    lab.configure(&config).apply();
    let state = lab.read("terraform.tfstate");
    kill_and_finish(&lab, &config.replace("alpine:3", "alpine:4"), 1);
    lab.write("terraform.tfstate", state);
    lab.configure(&config)
        .run("plan")
        .ok()
        .says("This plan runs a job");
    lab.apply();
    assert_eq!(lab.run_states(), ["succeeded"; 3]);
}

#[test]
fn a_start_that_has_waited_is_refused_if_the_job_has_changed_by_then() {
    let lab = Lab::new();
    let job = lab.foreign_job("report", json!({ "startup_command": ["old"] }));
    lab.script([Attempt::endless()]);
    lab.foreign_run(&job);
    let waiting = lab.start_scwjobs(&["run", "--job", "report", "--exclusive", "--", "now"]);
    wait_until("it waits", || {
        waiting.printed().contains("Waiting for 1 other")
    });
    lab.patch_job(json!({ "startup_command": ["new"] }));
    // Twelve polls take longer than a reading of the job stays fresh.
    for _ in 0..12 {
        lab.await_running(1);
    }
    lab.script([]);
    lab.finish_runs();
    waiting.wait().fails().says("was changed");
    assert_eq!(lab.runs().len(), 1);
}

#[test]
fn two_applies_from_one_state_make_one_run() {
    for arguments in ["", "wait = false"] {
        let lab = Lab::new();
        lab.configure(&version(1, "")).apply();
        let state = lab.read("terraform.tfstate");
        lab.configure(&version(2, arguments)).apply();
        lab.write("terraform.tfstate", state);
        lab.apply();
        assert_eq!(lab.runs().len(), 2);
    }
}

#[test]
fn no_arguments_never_stand_for_the_jobs() {
    for work in [run("args = []"), batch("tasks = { a = { args = [] } }")] {
        let lab = Lab::new();
        lab.configure(&(job("args = [\"--purge\"]") + &work));
        lab.try_apply().fails().says("cannot take away");
        lab.scwjobs("run --job report --args []")
            .fails()
            .says("cannot take away");
        assert_eq!(lab.runs().len(), 0);
        lab.configure(&(job("") + &work)).apply();
        assert_eq!(lab.runs().len(), 1);
    }
}

#[test]
fn arguments_that_a_script_never_sees_are_refused() {
    let lab = Lab::new();
    let script = job("command = [\"sh\", \"-c\", \"purge --all\"]");
    lab.configure(&script).apply();
    lab.expect_no_write(|| lab.scwjobs("run --job report -- --dry-run").fails());
    lab.configure(&(script + &run("args = [\"--dry-run\"]")))
        .run("plan")
        .ok()
        .says("Warning");

    let reading = job("command = [\"sh\", \"-c\", \"purge \\\"$@\\\"\", \"sh\"]");
    lab.configure(&reading).apply();
    lab.scwjobs("run --job report -- --dry-run").ok();
}

#[test]
fn an_accepted_exit_code_is_a_success_everywhere() {
    let codes = "success_exit_codes = [0, 3]";
    for work in [
        run(&format!("idempotency_key = \"v1\"\n{codes}")),
        batch(&format!("shards = 1\n{codes}")),
    ] {
        let lab = Lab::new();
        lab.script([Attempt::exits(3)]);
        lab.configure(&(job("") + &work)).apply();
        let id = text(&newest_run(&lab)["id"]).to_owned();
        lab.scwjobs("status").ok();
        lab.scwjobs(&format!("wait {id}")).ok();
        lab.scwjobs(&format!("show {id}")).ok().omits("failed");
        lab.scwjobs("logs --job report --failed").fails();
        if work.contains("idempotency_key") {
            lab.expect_no_write(|| lab.scwjobs("run --job report --idempotency-key v1").ok());
        }
        lab.scwjobs(&format!("rerun {id}")).ok();
        assert_eq!(lab.runs().len(), 2);
    }
}

#[test]
fn a_start_that_sets_arguments_sends_the_command_too() {
    for work in [
        run("args = [\"up\"]"),
        batch("tasks = { a = { args = [\"up\"] } }"),
    ] {
        let lab = Lab::new();
        lab.configure(&(job("command = [\"migrate\"]") + &work));
        let writes = lab.writes_during(|| lab.apply());
        let start = writes.iter().find(|call| is(call, "POST", "/start"));
        assert_eq!(start.unwrap().body["startup_command"], json!(["migrate"]));
    }
}

#[test]
fn a_key_or_a_task_is_refused_where_runs_show_no_marker() {
    for work in keyed_and_batched() {
        let mut lab = Lab::with("terraform", Options::default());
        lab.use_real_settings();
        lab.emulator.set_readings([Reading::VariablesHiddenInLists]);
        lab.configure(&(job("env = { A = 1 }") + &work));
        for _ in 0..2 {
            lab.try_apply().fails().says("TF_RUN_KEY");
            assert_eq!(lab.run_states(), ["interrupted"]);
            assert!(newest_run(&lab)["started_at"].is_null());
        }
    }
}

#[test]
fn a_key_is_the_same_however_its_accents_are_composed() {
    let lab = Lab::new();
    let name = "cafe\u{301}";
    lab.configure(
        &(job("")
            + &run(&format!(
                "idempotency_key = \"{name}\"\nargs = [\"{name}\"]"
            ))),
    )
    .apply();
    lab.scwjobs(&format!(
        "run --job report --idempotency-key {name} -- {name}"
    ))
    .ok();
    assert_eq!(lab.runs().len(), 1);
}

#[test]
fn a_marker_that_cannot_be_read_is_never_a_success() {
    let damages: [fn(&str) -> String; 3] = [
        |marker| marker[..marker.len() - 3].to_owned(),
        |marker| marker.split_inclusive('.').take(2).collect(),
        |marker| format!("{marker}.z1"),
    ];
    for work in keyed_and_batched() {
        for damage in damages {
            let lab = Lab::new();
            let failed = fail_once(&lab, &(job("") + &work));
            let mut variables = failed["environment_variables"].clone();
            variables["TF_RUN_KEY"] = damage(text(&variables["TF_RUN_KEY"])).into();
            let path = format!(
                "{JOBS}/job-definitions/{}/start",
                text(&lab.definition()["id"])
            );
            lab.api("POST", &path, json!({ "environment_variables": variables }));
            wait_until("it ends", || newest_run(&lab)["state"] == "succeeded");

            lab.try_apply().fails().says("cannot be read");
            rerun(&lab, &newest_run(&lab), "")
                .fails()
                .says("cannot be read");
            lab.scwjobs("status").exits(1);
            assert_eq!(lab.runs().len(), 2);
        }
    }
}

#[test]
fn a_trigger_runs_the_words_that_it_says() {
    let trigger = |args: &str| {
        format!(
            "resource \"scwjobs_job_trigger\" \"it\" {{\njob_definition_id = {JOB}.id\nname = \"it\"\n\
             schedule = \"0 4 * * *\"\nargs = {args}\n}}\n"
        )
    };
    let lab = Lab::new();
    let purging = job("args = [\"--purge\"]");
    lab.configure(&(purging.clone() + &trigger("[]")));
    lab.try_apply().fails().says("cannot take away");
    assert_eq!(lab.emulator.snapshot().triggers.len(), 0);
    lab.configure(&(purging.clone() + &trigger("null"))).apply();
    lab.configure(&(job("") + &trigger("[]"))).apply();
    lab.configure(&(purging + &trigger("[]")));
    lab.run("plan").fails().says("cannot take away");

    let script = job("command = [\"sh\", \"-c\", \"purge --all\"]");
    lab.configure(&(script + &trigger("[\"--dry-run\"]")));
    lab.apply().says("does not read them");
    lab.run("plan").ok().says("does not read them");
}

#[test]
fn a_plain_variable_that_looks_like_a_secret_gets_a_warning() {
    let lab = Lab::new();
    lab.foreign_job("report", json!({}));
    lab.scwjobs("run --job report -e DB_PASSWORD=hunter2")
        .ok()
        .says("DB_PASSWORD is a plain variable")
        .omits("hunter2");
}

#[test]
fn a_rerun_does_not_count_once_the_job_has_other_arguments() {
    for work in keyed_and_batched() {
        let lab = Lab::new();
        let failed = fail_once(&lab, &(job("args = [\"x\"]") + &work));
        lab.patch_job(json!({ "args": ["y"] }));
        lab.expect_no_write(|| rerun(&lab, &failed, "").fails().says("other arguments"));
    }
}

#[test]
fn a_rerun_of_a_run_from_elsewhere_tells_its_variables_from_its_jobs_or_asks() {
    let lab = Lab::new();
    lab.configure(&job("env = { SKIP = 1, MODE = \"live\" }"))
        .apply();
    let plain = lab.foreign_run(&lab.definition());
    let path = format!(
        "{JOBS}/job-definitions/{}/start",
        text(&lab.definition()["id"])
    );
    let dry = lab.api(
        "POST",
        &path,
        json!({ "environment_variables": { "MODE": "dry" } }),
    );
    lab.configure(&job("env = { MODE = \"live\" }")).apply();
    wait_until("both have ended", || lab.run_states() == ["succeeded"; 2]);

    rerun(&lab, &plain, "").ok();
    assert!(newest_run(&lab)["environment_variables"]["SKIP"].is_null());
    lab.expect_no_write(|| rerun(&lab, &dry["job_runs"][0], "").fails().says("MODE"));
}

#[test]
fn an_exit_code_that_is_accepted_only_after_its_run_does_not_count() {
    let lab = Lab::new();
    lab.script([Attempt::exits(3)]);
    let config = |codes| {
        job("")
            + &run(&format!(
                "idempotency_key = \"v1\"\nsuccess_exit_codes = {codes}"
            ))
    };
    lab.configure(&config("[0]")).try_apply().fails();
    lab.configure(&config("[0, 3]")).apply();
    lab.scwjobs("status").ok();
    lab.expect_no_write(|| lab.scwjobs("run --job report --idempotency-key v1").ok());
}

#[test]
fn going_back_to_the_recorded_inputs_runs_again_if_any_other_has_run_since() {
    for has_failed_since in [false, true] {
        let lab = Lab::new();
        lab.configure(&version(1, "")).apply();
        kill_and_finish(&lab, &version(2, ""), 1);
        if has_failed_since {
            fail_once(&lab, &version(3, ""));
        }
        let before = lab.runs().len();
        lab.configure(&version(1, ""))
            .apply()
            .says("This plan runs a job");
        assert_eq!(lab.runs().len(), before + 1);
    }
}

#[test]
fn no_task_starts_on_a_job_that_has_changed_under_its_batch() {
    let lab = Lab::new();
    lab.script([Attempt::endless()]);
    let config = job("") + &batch("shards = 3\nmax_concurrent = 1");
    let applying = lab.configure(&config).start("apply -auto-approve");
    lab.await_running(1);
    lab.patch_job(json!({ "image_uri": "alpine:4" }));
    // Twelve polls take longer than a reading of the job stays fresh.
    for _ in 0..12 {
        lab.await_running(1);
    }
    lab.script([]);
    lab.finish_runs();
    applying
        .wait()
        .fails()
        .says("was changed")
        .says("1 succeeded, 2 not started");
    assert_eq!(lab.runs().len(), 1);
    lab.apply();
    assert_eq!(lab.run_states(), ["succeeded"; 3]);
}

#[test]
fn a_rerun_does_not_count_once_the_job_has_other_variables() {
    for work in keyed_and_batched() {
        let lab = Lab::new();
        let failed = fail_once(&lab, &(job("env = { DRY_RUN = false }") + &work));
        lab.configure(&(job("env = { DRY_RUN = true }") + &work));
        lab.run(&format!("apply -auto-approve -target={JOB}")).ok();
        lab.expect_no_write(|| rerun(&lab, &failed, "").fails().says("DRY_RUN"));
        rerun(&lab, &failed, "-e DRY_RUN=false").ok();
    }
}

#[test]
fn an_update_that_is_refused_stops_nothing() {
    let lab = Lab::new();
    let config = |args| job("args = [\"x\"]") + &run(&format!("wait = false\nargs = {args}"));
    lab.script([Attempt::endless()]);
    lab.configure(&config("[\"y\"]")).apply();
    wait_until("it runs", || lab.run_states() == ["running"]);
    lab.configure(&config("[]"));
    lab.expect_no_write(|| lab.try_apply().fails().says("cannot take away"));
}

#[test]
fn a_task_that_is_left_half_done_is_a_problem_whatever_its_earlier_inputs_did() {
    let lab = Lab::new();
    let config = |version| job("") + &batch(&format!("shards = 1\ntriggers = {{ v = {version} }}"));
    lab.configure(&config(1)).apply();
    lab.script([Attempt::endless()]);
    let applying = lab.configure(&config(2)).start("apply -auto-approve");
    lab.await_running(1);
    applying.interrupt().fails();
    lab.scwjobs("status").exits(1).says("stopped halfway");
    lab.script([]);
    lab.apply();
    lab.scwjobs("status").ok();
}

#[test]
fn arguments_are_judged_with_the_command_that_the_job_is_about_to_get() {
    for work in [
        run("args = [\"-n\"]"),
        batch("tasks = { a = { args = [\"-n\"] } }"),
    ] {
        let lab = Lab::new();
        lab.configure(&job("command = [\"purge\"]")).apply();
        let script = job("command = [\"sh\", \"-c\", \"purge --all\"]");
        lab.configure(&(script + &work))
            .run("plan")
            .ok()
            .says("does not read them");
    }
}
