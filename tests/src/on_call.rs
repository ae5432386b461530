//! The commands for those on call, and `data.scwjobs_job_status`.

use scwjobs_emulator::{Attempt, Fault, Reading};
use serde_json::{Value, json};

use crate::harness::*;

fn parsed(outcome: &Outcome) -> Value {
    serde_json::from_str(&outcome.stdout).unwrap()
}

fn id_of(run: &Value) -> String {
    format!("fr-par/{}", text(&run["id"]))
}

/// Two jobs. `report` has a success and then a failure, whose id this gives.
fn with_a_failure(lab: &Lab) -> String {
    lab.foreign_job("report", json!({ "startup_command": ["report"] }));
    lab.foreign_job(
        "backup",
        json!({ "cron_schedule": { "schedule": "0 3 29 2 *", "timezone": "Europe/Paris" } }),
    );
    lab.scwjobs("run --job report").ok();
    lab.script([Attempt::exits(3).logging(["one", "two", "three"])]);
    lab.scwjobs("run --job report -e MODE=full -- --day 1")
        .fails();
    lab.script([]);
    id_of(&newest_run(lab))
}

#[test]
fn a_read_only_key_finds_a_failure() {
    let mut lab = Lab::new();
    let failed = with_a_failure(&lab);
    lab.restrict_key(&["ServerlessJobsReadOnly"], &[]);

    let status = parsed(&lab.scwjobs("status --json").exits(1));
    let problem =
        json!({ "job_name": "report", "kind": "failed", "trigger": null, "run_id": failed });
    assert_has(&status, json!({ "healthy": false, "problems": [problem] }));
    let printed = lab
        .scwjobs("status")
        .exits(1)
        .says("1 of 2 jobs needs attention");
    assert!(
        !printed
            .says(&format!("terraform-provider-scwjobs logs {failed}"))
            .stdout
            .contains('\u{1b}')
    );
    lab.scwjobs("status --job backup").ok().omits("report");

    let jobs = parsed(&lab.scwjobs("jobs --json").ok());
    assert_eq!(
        (&jobs[0]["name"], &jobs[1]["last_run"]["id"]),
        (&json!("backup"), &json!(failed))
    );
    assert!(text(&jobs[0]["next_firing"]).ends_with("-02-29T02:00:00Z"));
    lab.scwjobs("jobs")
        .ok()
        .says("0 3 29 2 * Europe/Paris")
        .says("failed: exit code 3");

    let runs = parsed(&lab.scwjobs("runs --json").ok());
    assert_has(
        &runs[0],
        json!({ "id": failed, "job_name": "report", "exit_code": 3, "command": ["report"], "args": ["--day", "1"] }),
    );
    assert_eq!(
        (runs[0].as_object().unwrap().len(), &runs[1]["state"]),
        (13, &json!("succeeded"))
    );
    lab.scwjobs("runs --job report --state succeeded --since 7d")
        .ok()
        .omits(&failed)
        .says("succeeded");
    lab.scwjobs("runs --limit 1")
        .ok()
        .says(&failed)
        .says("Raise --limit");
    assert_eq!(
        parsed(&lab.scwjobs("runs --job backup --json").ok()),
        json!([])
    );

    lab.scwjobs(&format!("show {failed}"))
        .ok()
        .says("Arguments --day 1")
        .says("Variables MODE")
        .omits("three");
    lab.scwjobs(&format!("wait {failed}"))
        .fails()
        .says("exit code 3");
    lab.scwjobs(&format!("wait {}", text(&runs[1]["id"]))).ok();
}

on_both_clis! {
    fn the_data_sources_agree_with_the_commands(lab) {
        with_a_failure(&lab);
        let old = lab.foreign_job("old", json!({}));
        lab.emulator.seed_history(text(&old["id"]), 90);
        lab.configure(
            "data \"scwjobs_job_status\" \"all\" {}\ndata \"scwjobs_job_runs\" \"recent\" { since = \"30m30s\" }",
        ).apply();
        let status = parsed(&lab.scwjobs("status --json").exits(1));
        assert_has(&lab.state("data.scwjobs_job_status.all"), json!({ "healthy": false, "problems": status["problems"] }));
        let recent = lab.state("data.scwjobs_job_runs.recent");
        assert_eq!(recent["runs"][0], parsed(&lab.scwjobs("runs --json").ok())[0]);
        assert!((20..=31).contains(&recent["counts"]["succeeded"].as_i64().unwrap()), "{recent}");
    }
}

#[test]
fn logs_finds_a_jobs_newest_or_failed_run_and_its_last_lines() {
    let lab = Lab::new();
    with_a_failure(&lab);
    lab.script([Attempt::endless().logging(["four", "five"])]);
    lab.scwjobs("run --job report --no-wait").ok();
    assert_eq!(
        lab.scwjobs("logs --job report --failed --tail 2")
            .ok()
            .stdout,
        "two\nthree\n"
    );
    wait_until("it runs", || {
        lab.run_states().contains(&"running".to_owned())
    });
    let following = lab.start_scwjobs(&["logs", "--job", "report", "--tail", "1", "--follow"]);
    wait_until("the log shows", || following.printed().contains("five"));
    lab.finish_runs();
    assert_eq!(following.wait().ok().stdout, "five\n");
    lab.scwjobs("logs --job backup")
        .fails()
        .says("There is no run");
}

#[test]
fn rerun_leaves_to_the_job_what_the_job_now_gives() {
    let lab = Lab::new();
    let job = lab.foreign_job(
        "report",
        json!({ "environment_variables": { "LEVEL": "1" } }),
    );
    lab.scwjobs(r#"run --job report --command ["etl"] -e DAY=1 -e MODE=a=b -e DB_URL=old -- x"#)
        .ok();
    let first = id_of(&newest_run(&lab));
    lab.patch_job(json!({ "environment_variables": { "LEVEL": "2" }, "args": ["new"] }));
    lab.foreign_reference(&job, "DB_URL", &lab.foreign_secret("url", "new"));

    lab.scwjobs(&format!("rerun {first} -e DAY=2"))
        .ok()
        .says("as secrets: DB_URL");
    let mut run = newest_run(&lab);
    run["environment_variables"]
        .as_object_mut()
        .unwrap()
        .remove("TF_RUN_KEY");
    let variables = json!({ "LEVEL": "2", "DAY": "2", "MODE": "a=b" });
    assert_has(
        &run,
        json!({ "startup_command": ["etl"], "args": ["x"], "environment_variables": variables }),
    );
}

#[test]
fn a_rerun_that_succeeds_does_the_work_of_a_key_or_a_task() {
    for work in [
        run("idempotency_key = \"v1\"\nargs = [\"up\"]\nexclusive = true"),
        batch("shards = 1"),
    ] {
        let lab = Lab::new();
        lab.script([Attempt::exits(1)]);
        lab.configure(&(job("command = [\"app\"]\nenv = { A = 1 }") + &work))
            .try_apply()
            .fails();
        let failed = id_of(&newest_run(&lab));
        lab.script([]);
        lab.scwjobs(&format!("rerun {failed}")).ok();
        lab.scwjobs("status").ok();
        lab.apply();
        lab.scwjobs(&format!("rerun {failed}"))
            .ok()
            .says("No run was started");
        assert_eq!(lab.run_states(), ["failed", "succeeded"]);
        lab.scwjobs(&format!("rerun {}", id_of(&newest_run(&lab))))
            .ok();
        assert_eq!(lab.runs().len(), 3);
    }
}

/// Applies `work` on a job with these variables, and gives the id of its run, which has failed.
fn fail_once(lab: &Lab, job_env: &str, work: &str) -> String {
    lab.script([Attempt::exits(1)]);
    lab.configure(&(job(&format!("env = {job_env}")) + work))
        .try_apply()
        .fails();
    lab.script([]);
    id_of(&newest_run(lab))
}

#[test]
fn a_rerun_keeps_the_variable_that_a_key_or_a_task_laid_over_its_jobs() {
    for work in [
        run("idempotency_key = \"v1\"\nenv = { REGION = \"us\" }"),
        batch("tasks = { us = { env = { REGION = \"us\" } } }"),
    ] {
        let lab = Lab::new();
        let failed = fail_once(&lab, "{ REGION = \"eu\" }", &work);
        lab.expect_no_write(|| lab.scwjobs(&format!("rerun {failed} -e REGION=eu")).fails());
        lab.scwjobs(&format!("rerun {failed}")).ok();
        assert_eq!(newest_run(&lab)["environment_variables"]["REGION"], "us");
    }
}

#[test]
fn a_rerun_of_a_shard_keeps_its_place_whatever_its_job_says() {
    let lab = Lab::new();
    let failed = fail_once(&lab, "{ TASK_COUNT = 9 }", &batch("shards = 1"));
    lab.patch_job(json!({ "environment_variables": { "TASK_COUNT": "8" } }));
    lab.scwjobs(&format!("rerun {failed}")).ok();
    assert_eq!(newest_run(&lab)["environment_variables"]["TASK_COUNT"], "1");
}

#[test]
fn an_earlier_success_does_not_stand_for_a_rerun_that_has_failed() {
    let lab = Lab::new();
    lab.foreign_job("report", json!({}));
    lab.scwjobs("run --job report --idempotency-key v1").ok();
    let rerun_the_newest = || lab.scwjobs(&format!("rerun {}", id_of(&newest_run(&lab))));
    lab.script([Attempt::exits(1)]);
    rerun_the_newest().fails();
    lab.script([]);
    rerun_the_newest().ok();
    assert_eq!(lab.run_states(), ["succeeded", "failed", "succeeded"]);
}

#[test]
fn a_run_that_is_being_retried_is_not_repeated() {
    for reading in [Reading::FailedBeforeRetry, Reading::RetryAsNewRun] {
        let lab = Lab::new();
        lab.emulator.set_readings([reading]);
        let job = lab.foreign_job("report", json!({ "retry_policy": { "max_retries": 1 } }));
        lab.script([Attempt::exits(1), Attempt::endless()]);
        let first = id_of(&lab.foreign_run(&job));
        wait_until("it is retried", || {
            let run = newest_run(&lab);
            run["state"] == "running" && (run["attempts"] == 2 || id_of(&run) != first)
        });
        lab.expect_no_write(|| {
            lab.scwjobs(&format!("rerun {first}"))
                .fails()
                .says("has not ended")
        });
    }
}

#[test]
fn stop_fails_for_a_run_whose_end_it_cannot_see() {
    let lab = Lab::new();
    let job = lab.foreign_job("report", json!({}));
    lab.script([Attempt::endless()]);
    let run = lab.foreign_run(&job);
    let mut has_stopped = false;
    lab.inject(move |call| {
        has_stopped |= call.path.ends_with("/stop");
        let body = json!({ "type": "not_found", "message": "resource is not found" });
        (has_stopped && call.path.contains("/job-runs/"))
            .then_some(Fault::Refuse { status: 404, body })
    });
    lab.scwjobs(&format!("stop {}", id_of(&run)))
        .fails()
        .says("may still be going");
}

#[test]
fn stop_ends_the_runs_that_it_is_given_and_wait_ends_none() {
    let lab = Lab::new();
    lab.foreign_job("report", json!({}));
    lab.script([Attempt::endless()]);
    let ids = lab
        .scwjobs("run --job report --replicas 3 --no-wait")
        .ok()
        .stdout;
    let ids: Vec<_> = ids.lines().collect();
    let waiting = lab.start_scwjobs(&["wait", ids[0]]);
    wait_until("it waits", || waiting.printed().contains("running"));
    waiting.interrupt().fails();
    lab.scwjobs(&format!("rerun {}", ids[0]))
        .fails()
        .says("has not ended");
    let unknown = "11111111-2222-4333-8444-555555555555";
    lab.expect_no_write(|| lab.scwjobs(&format!("stop {} {unknown}", ids[0])).fails());

    let stopped = lab.scwjobs(&format!("stop {0} {0}", ids[0])).ok();
    assert_eq!(stopped.stdout, format!("{} interrupted\n", ids[0]));
    assert_eq!(lab.run_states(), ["interrupted", "running", "running"]);
    lab.scwjobs("stop --job report").ok();
    assert_eq!(lab.run_states(), ["interrupted"; 3]);
    lab.expect_no_write(|| lab.scwjobs(&format!("stop {}", ids[0])).ok());
    lab.scwjobs("status").ok();
    lab.scwjobs("run --job report --timeout 10s").fails();
    assert_eq!(lab.run_states(), ["interrupted"; 4]);
}

#[test]
fn the_flags_of_the_account_win_over_the_environment() {
    let mut lab = Lab::new();
    let other = "11111111-2222-4333-8444-555555555555";
    lab.foreign_job("report", json!({ "project_id": other }));
    lab.scwjobs("status").exits(1).says("There is no job");
    lab.configure("data \"scwjobs_job_status\" \"all\" {}")
        .apply()
        .says("There is no job");
    lab.scwjobs(&format!("jobs --project {other}"))
        .ok()
        .says("report")
        .omits("Warning");
    lab.scwjobs(&format!("--region nl-ams jobs --project {other}"))
        .ok()
        .says("none in nl-ams");

    lab.env.remove("SCW_DEFAULT_PROJECT_ID");
    lab.write(
        "../home/.config/scw/config.yaml",
        format!("profiles:\n  prod:\n    default_project_id: {other}\n"),
    );
    lab.script([Attempt::exits(1)]);
    lab.scwjobs("run --job report --profile prod").fails();
    lab.scwjobs("status --profile prod")
        .exits(1)
        .says("--profile prod logs");
    lab.scwjobs("status --profile staging")
        .fails()
        .says("--profile names the profile");
}

#[test]
fn bad_usage_sends_nothing_and_quotes_no_value() {
    let lab = Lab::new();
    for arguments in [
        "run --job a -e hunter2",
        "run --job a --command hunter2",
        "run --job a --args [1] -- 2",
        "run --job a --replicas 2 --idempotency-key k",
        "runs --state done",
        "status --since 0s",
        "status --grace soon",
        "stop",
        "logs --failed",
        "jobs --project prod",
        "completions cmd",
    ] {
        lab.scwjobs(arguments).exits(2).omits("hunter2");
    }
    assert!(lab.emulator.calls().is_empty());
}

/// Puts `scwjobs` on the PATH as `make install` does.
fn install(lab: &mut Lab) {
    let mut script = lab.command(repository("scripts/install.sh"));
    script
        .arg(binaries().join("terraform-provider-scwjobs"))
        .args([lab.path("../mirror"), lab.path("../bin")]);
    Running::start(&mut script).wait().ok().says("export PATH=");
    lab.set_env(
        "PATH",
        &format!("{}:{}", lab.path("../bin").display(), lab.env["PATH"]),
    );
}

#[test]
fn the_commands_of_the_guide_to_operating_jobs_work() {
    let mut lab = Lab::new();
    install(&mut lab);
    let blocks = |language| code_blocks("docs/guides/operating.md", language);
    let ours: String = blocks("terraform")
        .into_iter()
        .filter(|block| block.contains("scwjobs_"))
        .collect();
    lab.configure(&ours).apply().omits("Doubtful");
    lab.script([Attempt::exits(1).logging(["no database"])]);
    lab.scwjobs("run --job nightly-report")
        .fails()
        .says("`terraform-provider-scwjobs logs");
    lab.script([]);

    let mut script = lab.command("bash");
    script.args(["-euo", "pipefail", "-c", &blocks("shell").concat()]);
    Running::start(&mut script)
        .wait()
        .ok()
        .says("no database")
        .says("scwjobs rerun")
        .omits("terraform-provider");
    lab.run("apply -auto-approve -var paused=true").ok();
    assert!(
        lab.definition()["cron_schedule"].is_null() && lab.emulator.snapshot().triggers.is_empty()
    );
    let completions = Running::start(lab.command("scwjobs").args(["completions", "bash"])).wait();
    completions.ok().says("default scwjobs").says("rerun");
}
