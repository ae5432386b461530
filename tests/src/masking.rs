//! Wherever a job's output is shown, its secrets have been read and masked.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use scwjobs_emulator::{Attempt, Options, Timing};
use serde_json::json;

use crate::harness::*;

const WITHHELD: &str = "The job's output is not shown";

fn failing_with(line: &str) -> [Attempt; 1] {
    [Attempt::exits(1).logging([format!("got {line} there")])]
}

fn logs(lab: &Lab, flags: &str) -> Outcome {
    lab.scwjobs(&format!("logs {}{flags}", text(&lab.runs()[0]["id"])))
}

/// A job that Terraform does not know of, which prints its secret and fails. Gives the secret's path.
fn leaking_job(lab: &Lab) -> String {
    let secret = lab.foreign_secret("password", "hunter2-x9");
    lab.foreign_reference(&lab.foreign_job("report", json!({})), "A", &secret);
    lab.script(failing_with("hunter2-x9"));
    format!("{SECRETS}/secrets/{secret}")
}

fn add_version(lab: &Lab, secret: &str, value: &str) {
    lab.api(
        "POST",
        &format!("{secret}/versions"),
        json!({ "data": BASE64_STANDARD.encode(value) }),
    );
}

#[test]
fn a_secret_that_this_process_never_sent_is_masked_on_every_path() {
    for log_delay in [0, 3600] {
        let lab = Lab::new();
        lab.emulator.set_log_delay(Duration::from_secs(log_delay));
        lab.script(failing_with("hunt\u{1b}[31mer2-x9 and key-of-a-file"));
        let job =
            job("secret_env = { A = \"hunter2-x9\" }\nfiles = { \"/key\" = \"key-of-a-file\" }");
        lab.configure(&job).apply();
        let batch = batch("shards = 1\nlog_lines = 5");
        let mut outcomes = Vec::new();
        for resource in [run("log_lines = 5"), batch] {
            lab.configure(&(job.clone() + &resource));
            lab.emulator.clear_calls();
            lab.run("plan").ok();
            assert!(
                !lab.emulator
                    .calls()
                    .iter()
                    .any(|call| call.path.ends_with("/access"))
            );
            outcomes.push(lab.try_apply().fails());
        }
        outcomes.push(lab.scwjobs("run --job report --logs").fails());
        outcomes.extend(["", " --tail 1", " --follow"].map(|flags| logs(&lab, flags).ok()));
        for outcome in outcomes {
            outcome
                .says("got [redacted] and [redacted] there")
                .omits("er2-x9");
        }
    }
}

#[test]
fn no_output_is_shown_to_a_key_that_may_not_read_the_secrets() {
    for more in [
        &["ObservabilityFullAccess", "SecretManagerReadOnly"][..],
        &[],
    ] {
        let mut lab = Lab::new();
        leaking_job(&lab);
        lab.scwjobs("run --job report").fails();
        lab.restrict_key(&[&["ServerlessJobsReadOnly"], more].concat(), &[]);
        for flags in ["", " --tail 1", " --follow"] {
            let refused = logs(&lab, flags)
                .exits(1)
                .says(WITHHELD)
                .says("SecretManagerSecretAccess");
            assert_eq!(refused.omits("hunter2").stdout, "");
        }
    }
}

#[test]
fn a_key_that_only_starts_jobs_gets_the_masked_log_of_its_own_run() {
    let mut lab = Lab::new();
    let secret = leaking_job(&lab);
    add_version(&lab, &secret, "hunter2-y7");
    lab.script(failing_with("hunter2-y7"));
    lab.restrict_key(
        &[
            "ServerlessJobsFullAccess",
            "SecretManagerSecretAccess",
            "ObservabilityFullAccess",
        ],
        &[],
    );
    lab.scwjobs("run --job report --logs")
        .fails()
        .says("got [redacted] there");
    logs(&lab, "")
        .exits(1)
        .says("SecretManagerReadOnly")
        .omits("hunter2");
}

#[test]
fn a_value_that_was_rotated_since_the_run_is_masked_for_as_long_as_it_can_be_read() {
    let lab = Lab::new();
    let secret = leaking_job(&lab);
    lab.scwjobs("run --job report").fails();
    add_version(&lab, &secret, "another-value");
    logs(&lab, "").ok().says("got [redacted] there");
    lab.api_delete(&format!("{secret}/versions/1"));
    logs(&lab, "")
        .exits(1)
        .says(WITHHELD)
        .says("Version 1")
        .omits("hunter2");
}

#[test]
fn the_output_of_a_run_is_not_shown_once_an_apply_has_deleted_a_value_that_it_had() {
    for later in ["secret_env = { A = \"another-value\" }", ""] {
        let lab = Lab::new();
        lab.configure(&job("secret_env = { A = \"hunter2-x9\" }"))
            .apply();
        lab.script(failing_with("hunter2-x9"));
        lab.scwjobs("run --job report").fails();
        lab.configure(&job(
            "secret_env = { A = \"hunter2-x9\", B = \"one-more-value\" }",
        ))
        .apply();
        logs(&lab, "").ok().says("got [redacted] there");

        lab.configure(&job(later)).apply();
        logs(&lab, "").exits(1).says(WITHHELD).omits("hunter2");
        lab.script(failing_with("nothing"));
        lab.scwjobs("run --job report --logs")
            .fails()
            .says("got nothing there");
    }
}

#[test]
fn a_reference_that_has_changed_since_the_run_shows_no_value_that_it_had() {
    let lab = Lab::new();
    let secret = lab.foreign_secret("password", "hunter2-x9");
    add_version(
        &lab,
        &format!("{SECRETS}/secrets/{secret}"),
        "another-value",
    );
    let reference = |version| {
        job(&format!(
            "secret_reference {{\nsecret_id = \"{secret}\"\nsecret_version = \"{version}\"\nenvironment = \"A\"\n}}"
        ))
    };
    lab.configure(&reference("1")).apply();
    lab.script(failing_with("hunter2-x9"));
    lab.scwjobs("run --job report").fails();
    lab.configure(&reference("latest")).apply();
    logs(&lab, "").ok().says("got [redacted] there");
    lab.configure(&job("")).apply();
    logs(&lab, "").exits(1).says(WITHHELD).omits("hunter2");
}

const MAY_NOT_LIST: [&str; 3] = [
    "ServerlessJobsFullAccess",
    "SecretManagerSecretAccess",
    "ObservabilityFullAccess",
];

#[test]
fn a_key_that_may_not_list_secrets_is_not_shown_one_that_the_job_has_lost() {
    let mut lab = Lab::new();
    lab.configure(&job("secret_env = { A = \"hunter2-x9\" }"))
        .apply();
    lab.script(failing_with("hunter2-x9"));
    lab.scwjobs("run --job report").fails();
    lab.configure(&job("")).apply();
    lab.script(failing_with("nothing"));
    lab.scwjobs("run --job report").fails();
    lab.scwjobs("logs --job report").ok().says("got nothing");

    lab.restrict_key(&MAY_NOT_LIST, &[]);
    logs(&lab, "").exits(1).says(WITHHELD).omits("hunter2");
}

#[test]
fn a_key_that_may_not_list_versions_is_not_shown_one_that_the_job_has_left_for_the_first() {
    let mut lab = Lab::new();
    let secret = lab.foreign_secret("password", "another-value");
    add_version(&lab, &format!("{SECRETS}/secrets/{secret}"), "hunter2-x9");
    let reference = |version| {
        job(&format!(
            "secret_reference {{\nsecret_id = \"{secret}\"\nsecret_version = \"{version}\"\nenvironment = \"A\"\n}}"
        ))
    };
    lab.configure(&reference("2")).apply();
    lab.script(failing_with("hunter2-x9"));
    lab.scwjobs("run --job report").fails();
    lab.configure(&reference("1")).apply();
    lab.restrict_key(&MAY_NOT_LIST, &[]);
    logs(&lab, "").exits(1).says(WITHHELD).omits("hunter2");
}

#[test]
fn a_secret_that_an_apply_has_replaced_or_failed_to_delete_is_not_shown() {
    let with_value = |value| job(&format!("secret_env = {{ A = \"{value}\" }}"));
    for is_replaced in [true, false] {
        let mut lab = Lab::new();
        lab.configure(&with_value("hunter2-x9")).apply();
        lab.script(failing_with("hunter2-x9"));
        lab.scwjobs("run --job report").fails();
        if is_replaced {
            let id = lab.live_secrets()[0]["id"].clone();
            lab.api_delete(&format!("{SECRETS}/secrets/{}", text(&id)));
            lab.configure(&with_value("another-value")).apply();
            lab.restrict_key(&MAY_NOT_LIST, &[]);
        } else {
            lab.break_once(
                |call| call.method == "DELETE" && call.path.starts_with(SECRETS),
                refusal(),
            );
            lab.configure(&job("")).try_apply().fails();
        }
        logs(&lab, "").exits(1).says(WITHHELD).omits("hunter2");
    }
}

#[test]
fn a_secret_whose_reference_was_deleted_in_the_console_is_not_shown() {
    let mut lab = Lab::new();
    lab.configure(&job("secret_env = { A = \"hunter2-x9\" }"))
        .apply();
    lab.script(failing_with("hunter2-x9"));
    lab.scwjobs("run --job report").fails();
    lab.api_delete(&format!(
        "{JOBS}/secrets/{}",
        text(&lab.reference("A")["secret_id"])
    ));
    logs(&lab, "").ok().says("got [redacted] there");
    lab.restrict_key(&MAY_NOT_LIST, &[]);
    logs(&lab, "").exits(1).says(WITHHELD).omits("hunter2");
}

#[test]
fn a_key_that_may_not_list_secrets_is_not_shown_that_of_a_wiring_which_is_replaced_or_gone() {
    let mut lab = Lab::new();
    let wiring = |value| {
        format!(
            "resource \"scwjobs_secret_wiring\" \"it\" {{\njob_definition_id = {JOB}.id\nenvironment = \"A\"\nvalue = \"{value}\"\n}}"
        )
    };
    lab.configure(&(job("") + &wiring("hunter2-x9"))).apply();
    lab.script(failing_with("hunter2-x9"));
    lab.scwjobs("run --job report").fails();
    lab.configure(&(job("") + &wiring("another-value")))
        .run("apply -auto-approve -replace=scwjobs_secret_wiring.it")
        .ok();
    let full_key = lab.env.clone();
    lab.restrict_key(&MAY_NOT_LIST, &[]);
    logs(&lab, "").exits(1).says(WITHHELD).omits("hunter2");

    lab.env = full_key;
    lab.configure(&job("")).apply();
    lab.restrict_key(&MAY_NOT_LIST, &[]);
    logs(&lab, "").exits(1).says(WITHHELD).omits("hunter2");
}

#[test]
fn a_secret_that_is_removed_before_a_followed_run_prints_it_is_masked() {
    let lab = Lab::executing("terraform");
    let go = lab.path("go");
    let script = format!(
        "until [ -e {} ]; do sleep 0.1; done; echo got $A there",
        go.display()
    );
    let command = format!("command = [\"sh\", \"-c\", \"{script}\"]");
    lab.configure(&job(&format!(
        "{command}\nsecret_env = {{ A = \"hunter2-x9\" }}"
    )))
    .apply();
    let following = lab.start_scwjobs(&["run", "--job", "report", "--logs"]);
    for _ in 0..12 {
        lab.await_running(1);
    }
    lab.configure(&job(&command)).apply();
    lab.write("go", "");
    following.wait().ok().says("got [redacted] there");
}

#[test]
fn a_secret_that_a_followed_run_gets_while_it_is_queued_is_masked() {
    follow_a_queued_run_that_gets_a_secret(|_| {}).says("got [redacted] there");
}

#[test]
fn it_is_not_shown_either_if_it_is_gone_again_by_the_first_line() {
    let remove = |lab: &Lab| drop(lab.configure(&job("")).apply());
    follow_a_queued_run_that_gets_a_secret(remove)
        .says(WITHHELD)
        .omits("hunter2");
}

fn follow_a_queued_run_that_gets_a_secret(then: impl Fn(&Lab)) -> Outcome {
    let timing = Timing {
        queued: Duration::from_hours(1),
        ..Timing::quick()
    };
    let lab = Lab::with(
        "terraform",
        Options {
            timing,
            ..Options::default()
        },
    );
    lab.configure(&job("")).apply();
    lab.script(failing_with("hunter2-x9"));
    lab.scwjobs("run --job report --no-wait").ok();
    let id = text(&lab.runs()[0]["id"]).to_owned();
    lab.emulator.clear_calls();
    let following = lab.start_scwjobs(&["logs", &id, "--follow"]);
    wait_until("it follows", || lab.emulator.calls().len() > 15);
    lab.configure(&job("secret_env = { A = \"hunter2-x9\" }"))
        .apply();
    then(&lab);
    lab.emulator
        .finish_run(&id, scwjobs_emulator::Outcome::Exit(1));
    following.wait()
}

#[test]
fn the_last_lines_of_a_run_are_not_shown_to_a_key_that_may_not_list_secrets() {
    let mut lab = Lab::new();
    lab.configure(&job("")).apply();
    lab.script(failing_with("anything"));
    lab.restrict_key(&MAY_NOT_LIST, &[]);
    let failed = lab
        .configure(&(job("") + &run("log_lines = 5")))
        .try_apply();
    failed
        .fails()
        .says("SecretManagerReadOnly")
        .omits("got anything");
}
