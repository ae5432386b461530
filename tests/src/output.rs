//! A job's output may hold secrets: it is shown on request, and only then.

use std::time::Duration;

use scwjobs_emulator::{Attempt, Reading};
use serde_json::json;

use crate::harness::*;

const LAST_LINE: &str = "password=hunter2-x9";

/// More output than an error message holds.
fn talkative(attempt: Attempt) -> Attempt {
    let lines = (0..200).map(|n| format!("step {n} of the migration is done"));
    attempt.logging(lines).logging([LAST_LINE])
}

fn last_run(lab: &Lab) -> String {
    text(&lab.runs().last().unwrap()["id"]).to_owned()
}

#[test]
fn a_failed_run_shows_no_output_unless_asked_whatever_it_failed_of() {
    let mut lab = Lab::new();
    lab.emulator.set_readings([Reading::OutputInEveryError]);
    lab.set_env("TF_LOG_PROVIDER", "TRACE");
    lab.configure(&(job("") + &run("")));
    for attempt in [
        Attempt::exits(3),
        Attempt::fails("memory_usage_exceeded"),
        Attempt::fails("secret_not_found"),
    ] {
        lab.script([talkative(attempt)]);
        for failed in [lab.try_apply(), lab.scwjobs("run --job report")] {
            failed
                .fails()
                .says("ended in state failed")
                .omits("hunter2")
                .omits("of the migration");
        }
        assert!(!lab.read("terraform.tfstate").contains("hunter2"));
    }
}

#[test]
fn a_run_that_never_began_gives_scaleways_reason() {
    let lab = Lab::new();
    let job = lab.foreign_job("report", json!({}));
    let secret = lab.foreign_secret("gone", "x");
    lab.foreign_reference(&job, "A", &secret);
    lab.api_delete(&format!("{SECRETS}/secrets/{secret}"));
    lab.scwjobs("run --job report")
        .fails()
        .says(&format!("of secret {secret} is not found"));
}

#[test]
fn when_cockpit_gives_nothing_the_end_of_the_output_comes_from_the_run() {
    let mut lab = Lab::new();
    lab.emulator.set_log_delay(Duration::from_secs(3600));
    lab.script([talkative(Attempt::exits(3))]);
    let end = format!("step 199 of the migration is done {LAST_LINE}");
    lab.configure(&(job("") + &run("log_lines = 2")));
    lab.try_apply().fails().says(&end).omits("step 198");
    lab.scwjobs("run --job report --logs")
        .fails()
        .says(&end)
        .omits("TRUNCATED");
    for flags in ["", " --follow"] {
        let printed = lab
            .scwjobs(&format!("logs {}{flags}", last_run(&lab)))
            .ok()
            .says("Cockpit has no line");
        assert!(
            printed.stdout.ends_with(&format!("done\n{LAST_LINE}\n")),
            "{}",
            printed.stdout
        );
    }

    lab.restrict_key(&["ServerlessJobsFullAccess", "SecretManagerReadOnly"], &[]);
    lab.try_apply()
        .fails()
        .says("Its log could not be read")
        .says(&end);
    lab.scwjobs(&format!("logs {}", last_run(&lab)))
        .fails()
        .says("ObservabilityReadOnly")
        .says(&end);
}

#[test]
fn a_line_is_printed_as_the_job_wrote_it_however_it_is_stored() {
    for readings in [
        vec![],
        vec![Reading::RunIdAsLabel],
        vec![Reading::OtherLogLabels],
        vec![Reading::LateLogs],
        vec![Reading::BackwardLogs],
    ] {
        let lab = Lab::new();
        lab.emulator.set_readings(readings);
        lab.foreign_job("report", json!({}));
        lab.script([Attempt::exits(0).logging(["one", "", r#"{"rows":2}"#])]);
        assert_eq!(
            lab.scwjobs("run --job report --logs").ok().stdout,
            "one\n\n{\"rows\":2}\n"
        );
    }
}

#[test]
fn a_long_log_that_cannot_be_read_from_its_start_is_not_passed_off_as_whole() {
    let lab = Lab::new();
    lab.emulator.set_readings([Reading::BackwardLogs]);
    lab.foreign_job("report", json!({}));
    lab.script([Attempt::exits(0).logging((0..5001).map(|n| n.to_string()))]);
    lab.scwjobs("run --job report").ok();
    lab.scwjobs(&format!("logs {}", last_run(&lab)))
        .fails()
        .says("newest lines first");
}

#[test]
fn the_log_of_a_run_is_found_after_its_job_was_renamed() {
    let lab = Lab::new();
    lab.foreign_job("report", json!({}));
    lab.script([Attempt::exits(0).logging(["from before"])]);
    lab.scwjobs("run --job report").ok();
    lab.patch_job(json!({ "name": "renamed" }));
    let printed = lab.scwjobs(&format!("logs {}", last_run(&lab))).ok();
    assert_eq!(printed.stdout, "from before\n");
}

#[test]
fn a_secret_that_ends_in_a_newline_is_masked_in_the_last_lines() {
    let mut lab = Lab::executing("terraform");
    lab.write("variables.tf", "variable \"password\" { sensitive = true }");
    lab.set_env("TF_VAR_password", "hunter2-x9\n");
    let arguments = r#"
        command = ["sh", "-c", "printf 'got %s' \"$A\"; exit 1"]
        secret_env = { A = var.password, B = "1" }"#;
    lab.configure(&(job(arguments) + &run("log_lines = 5")))
        .try_apply()
        .fails()
        .says("got [redacted]")
        .says(&last_run(&lab))
        .omits("hunter2");
}
