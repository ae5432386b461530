//! The command `doctor`, as a process. `provider/src/doctor/tests` has every reading and fault.

use scwjobs_emulator::{Options, Reading};
use serde_json::{Value, json};

use crate::harness::*;

/// Jobs really run, and a schedule's minute comes after 15 s. Nothing is sped up.
fn executing() -> Lab {
    let options = Options {
        exec: true,
        starts_at: "2026-03-04T05:06:45Z".parse().ok(),
        ..Options::default()
    };
    let mut lab = Lab::with("terraform", options);
    lab.env.remove("SCWJOBS_CLOCK_SPEED");
    lab
}

/// The names of the checks with this result, in `--json` output.
fn having(result: &str, outcome: &Outcome) -> Vec<String> {
    let report: Value = serde_json::from_str(&outcome.stdout).unwrap();
    let checks = report["checks"].as_array().unwrap().iter();
    let picked =
        checks.filter(|check| check["result"] == result && !text(&check["detail"]).is_empty());
    picked
        .map(|check| text(&check["name"]).to_owned())
        .collect()
}

fn replay(lab: &Lab, file: &str) -> Outcome {
    Running::start(lab.command("scwjobs-emulator").args(["--replay", file])).wait()
}

#[test]
fn everything_holds_where_commands_are_executed_and_the_recording_replays() {
    let lab = executing();
    lab.configure(&job("secret_env = { CANARY = \"canary-value\" }"))
        .apply();
    let before = lab.leftovers();

    let outcome = lab
        .scwjobs("doctor --live --yes --json --record doctor.jsonl")
        .ok();
    let mut unchecked = having("not_checked", &outcome);
    // These have to catch a moment, which a busy machine can miss.
    unchecked.retain(|name| {
        !["rate-limit", "retries-keep-the-run", "early-stop-refused"].contains(&name.as_str())
    });
    assert_eq!(unchecked, [""; 0], "{}", outcome.stdout);
    assert!(having("holds", &outcome).len() >= 52);
    assert!(outcome.stderr.contains("[42/42]") && outcome.stderr.contains("2 secrets"));
    assert_eq!(lab.leftovers(), before);
    lab.expect_empty_plan();

    let recording = lab.read("doctor.jsonl");
    let account = lab.emulator.account();
    let job = lab.definition();
    for private in [
        &account.secret_key,
        &account.access_key,
        &account.project_id,
        &account.organization_id,
        text(&job["id"]),
        "\"report\"",
        "CANARY",
    ] {
        assert!(!recording.contains(private), "{private}");
    }
    replay(&lab, "doctor.jsonl").ok().says("0 of");
}

#[test]
fn a_difference_exits_with_1_says_what_it_means_and_shows_in_the_replay() {
    let lab = executing();
    lab.emulator.set_readings([Reading::MergedVariables]);
    lab.scwjobs("doctor --live --yes --record doctor.jsonl")
        .exits(1)
        .says("DIFFERS variables-replaced: A variable stayed after an update that left it out.")
        .says("What it means for you: The apply fails")
        .says("Differs: 1.")
        .says("Some applies may fail with the cause")
        .says("attach doctor.jsonl");
    replay(&lab, "doctor.jsonl")
        .exits(1)
        .says("environment_variables.A: recorded \"1\", emulated no such key");
}

#[test]
fn without_live_it_only_reads_and_says_where_the_settings_come_from() {
    let mut lab = Lab::new();
    let key = lab.env.remove("SCW_SECRET_KEY").unwrap();
    lab.write(
        "../home/.config/scw/config.yaml",
        format!("active_profile: ci\nprofiles:\n  ci:\n    secret_key: {key}\n"),
    );
    lab.scwjobs("doctor")
        .ok()
        .says("Access key: from SCW_ACCESS_KEY. Secret key: from `secret_key` in profile \"ci\"")
        .says("Holds: 14. Differs: 0. Not checked: 0.")
        .omits(&key);
    assert!(lab.emulator.calls().iter().all(|call| call.method == "GET"));
}

#[test]
fn settings_that_cannot_be_used_are_a_check_that_differs() {
    for variable in ["SCW_SECRET_KEY", "SCW_DEFAULT_PROJECT_ID"] {
        let mut lab = Lab::new();
        lab.env.remove(variable);
        let outcome = lab
            .scwjobs("doctor --live --yes --json")
            .exits(1)
            .says(variable);
        assert_eq!(having("differs", &outcome), ["credentials"]);
        assert!(lab.emulator.calls().is_empty());
    }
}

#[test]
fn nothing_is_sent_without_consent_or_a_place_for_the_recording() {
    let lab = Lab::new();
    lab.scwjobs("doctor --live").exits(2).says("Add --yes");
    lab.scwjobs("doctor --live --yes --record absent/doctor.jsonl")
        .exits(1)
        .says("Cannot write the recording");
    assert!(lab.emulator.calls().is_empty());
}

#[cfg(unix)]
#[test]
fn on_a_terminal_it_asks_first() {
    use std::{fs::File, io::Write};

    use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

    for (answer, is_consent) in [("\n", false), ("no\n", false), (" Yes\n", true)] {
        let mut lab = Lab::new();
        lab.restrict_key(&["ServerlessJobsReadOnly"], &[]);
        let mut keyboard = File::from(openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap());
        grantpt(&keyboard).and(unlockpt(&keyboard)).unwrap();
        let path = ptsname(&keyboard, Vec::new())
            .unwrap()
            .into_string()
            .unwrap();
        let terminal = || File::options().read(true).write(true).open(&path).unwrap();

        let mut command = lab.command("terraform-provider-scwjobs");
        command.args(["doctor", "--live"]).env("TERM", "dumb");
        command.stdin(terminal()).stderr(terminal());
        keyboard.write_all(answer.as_bytes()).unwrap();
        // With this key it checks nothing, even if it may go ahead.
        assert_eq!(command.output().unwrap().status.code(), Some(1));
        assert_eq!(
            lab.emulator
                .calls()
                .iter()
                .any(|call| call.method == "POST"),
            is_consent
        );
    }
}

#[test]
fn a_read_only_key_checks_the_account_and_names_what_the_probes_need() {
    let mut lab = Lab::new();
    lab.restrict_key(&["AllProductsReadOnly"], &["IAMReadOnly"]);
    let outcome = lab.scwjobs("doctor --live --yes --json").exits(1);
    // A key for one project cannot count what the organization has.
    let (quotas, probes): (Vec<_>, Vec<_>) = having("not_checked", &outcome)
        .into_iter()
        .partition(|name| name.starts_with("quota-") && name != "quota-errors");
    assert_eq!((quotas.len(), probes.len()), (3, 42), "{quotas:?}");
    outcome.says("The key needs ServerlessJobsFullAccess.");
    let calls = lab.emulator.calls();
    assert_eq!(calls.iter().filter(|call| call.method != "GET").count(), 1);
}

fn start_and_await_its_objects(lab: &Lab, arguments: &[&str]) -> Running {
    let doctor = lab.start_scwjobs(arguments);
    wait_until("the doctor has a key and runs", || {
        let snapshot = lab.emulator.snapshot();
        snapshot.runs.len() >= 5 && !snapshot.api_keys.is_empty()
    });
    doctor
}

#[test]
fn ctrl_c_removes_everything_and_still_reports_and_records() {
    let lab = executing();
    let arguments = ["doctor", "--live", "--yes", "--record", "doctor.jsonl"];
    start_and_await_its_objects(&lab, &arguments)
        .interrupt()
        .exits(1)
        .says("The doctor was stopped first.")
        .says("This is no full answer")
        .says("holds clean-up");
    assert_eq!(lab.leftovers(), Vec::<Value>::new());
    assert!(lab.read("doctor.jsonl").contains("DELETE"));
}

#[test]
fn the_next_doctor_removes_what_a_killed_one_has_left() {
    let mut lab = executing();
    let theirs = lab.foreign_job("scwjobs-doctor-notes", json!({}));
    start_and_await_its_objects(&lab, &["doctor", "--live", "--yes"]).kill();
    let outcome = lab.scwjobs("doctor --json").exits(1);
    assert_eq!(having("differs", &outcome), ["doctor-objects"]);

    lab.set_env("SCWJOBS_CLOCK_SPEED", "5");
    let next = lab.start_scwjobs(&["doctor", "--live", "--yes"]);
    wait_until("its probes have begun", || {
        next.printed().contains("[1/42]")
    });
    next.interrupt().says("which had stopped");
    assert_eq!(lab.leftovers(), [theirs]);
}

#[test]
fn it_fails_if_it_has_checked_nothing() {
    for (set, command) in [
        ("ServerlessJobsReadOnly", "doctor --live --yes"),
        ("ObjectStorageReadOnly", "doctor"),
    ] {
        let mut lab = Lab::new();
        lab.restrict_key(&[set], &[]);
        lab.scwjobs(command).exits(1).says("Nothing was checked");
    }
}

#[test]
fn the_quota_of_runs_is_the_organizations_own_or_is_not_checked() {
    let mut lab = Lab::new();
    lab.emulator.set_run_quota(50);
    lab.scwjobs("doctor").ok().says("0 of 50 runs at once");
    lab.restrict_key(&["ServerlessJobsReadOnly"], &[]);
    let outcome = lab
        .scwjobs("doctor --json")
        .ok()
        .says("OrganizationReadOnly");
    let unchecked = having("not_checked", &outcome);
    assert!(
        ["quota-runs", "quota-jobs"]
            .iter()
            .all(|name| unchecked.contains(&name.to_string()))
    );
}
