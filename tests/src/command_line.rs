//! `terraform-provider-scwjobs run` and `logs`.

use scwjobs_emulator::{Attempt, Fault};
use serde_json::json;

use crate::harness::*;

fn cli(lab: &Lab, arguments: &[&str]) -> Outcome {
    lab.start_scwjobs(arguments).wait()
}

#[test]
fn run_passes_arguments_and_variables_as_text_and_prints_the_log() {
    let lab = Lab::executing("terraform");
    lab.foreign_job(
        "report",
        json!({ "startup_command": ["sh", "-c", "echo \"$0|$1|$N|$B\"; exit $CODE"] }),
    );
    let run = |env| {
        cli(
            &lab,
            &[
                "run",
                "--job",
                "report",
                "--logs",
                "--args",
                r#"["a; b", 2]"#,
                "--env",
                env,
            ],
        )
    };
    let passed = run(r#"{"N": 1.10, "B": true, "CODE": 0}"#)
        .ok()
        .says(": succeeded");
    assert_eq!(passed.stdout, "a; b|2|1.10|true\n");
    assert!(!passed.stderr.contains(['\r', '\u{1b}']));
    run(r#"{"CODE": 5}"#).exits(1).says("exit code 5");
    assert_eq!(lab.emulator.snapshot().tokens.len(), 0);
}

#[test]
fn no_wait_prints_the_id_that_logs_then_follows() {
    let lab = Lab::new();
    let job = lab.foreign_job("report", json!({}));
    lab.script([Attempt::endless().logging(["one", "one", "  two"])]);
    let id = cli(&lab, &["run", "--job", text(&job["id"]), "--no-wait"])
        .ok()
        .stdout;
    assert_eq!(id, format!("fr-par/{}\n", text(&lab.runs()[0]["id"])));

    let following = lab.start_scwjobs(&["logs", id.trim(), "--follow"]);
    wait_until("the log shows", || following.printed().contains("two"));
    lab.finish_runs();
    assert_eq!(following.wait().ok().stdout, "one\none\n  two\n");
    assert_eq!(
        cli(&lab, &["logs", id.trim()]).ok().stdout,
        "one\none\n  two\n"
    );
}

#[test]
fn ctrl_c_stops_the_run_and_exits_1() {
    let lab = Lab::new();
    lab.foreign_job("report", json!({}));
    lab.script([Attempt::endless()]);
    let running = lab.start_scwjobs(&["run", "--job", "report"]);
    lab.await_running(1);
    running.interrupt().exits(1).says("The run was stopped");
    assert_eq!(lab.run_states(), ["interrupted"]);
}

#[test]
fn a_failure_is_worded_for_the_command_line() {
    let lab = Lab::new();
    lab.foreign_job("report", json!({}));
    lab.script([Attempt::exits(3)]);
    lab.scwjobs("run --job report")
        .exits(1)
        .says("exit code 3")
        .says(&format!("logs fr-par/{}", text(&lab.runs()[0]["id"])))
        .omits("success_exit_codes")
        .omits("log_lines");
}

#[test]
fn bad_usage_exits_2_and_starts_nothing() {
    let lab = Lab::new();
    lab.foreign_job("report", json!({}));
    cli(&lab, &["--version"])
        .ok()
        .says(env!("CARGO_PKG_VERSION"));
    cli(&lab, &["run", "--help"]).ok().says("--no-wait");
    cli(&lab, &["run"]).exits(2).says("--job");
    cli(&lab, &["run", "--job", "report", "--args", "{}"])
        .exits(2)
        .says("--args takes a JSON array");
    cli(&lab, &["run", "--job", "report", "--env", "[1]"])
        .exits(2)
        .says("--env takes a JSON object");
    cli(&lab, &["logs", "yesterday"])
        .exits(2)
        .says("<region>/<uuid>");
    cli(&lab, &["run", "--job", "reprot"])
        .exits(1)
        .says("Did you mean \"report\"?");
    assert_eq!(lab.runs().len(), 0);
}

#[test]
fn a_key_that_cannot_read_the_jobs_secrets_is_told_so() {
    let mut lab = Lab::new();
    lab.foreign_reference(
        &lab.foreign_job("report", json!({})),
        "A",
        &lab.foreign_secret("a", "a"),
    );
    lab.restrict_key(&["ServerlessJobsFullAccess"], &[]);
    lab.set_env("SCWJOBS_CLOCK_SPEED", "500");
    cli(&lab, &["run", "--job", "report"])
        .exits(1)
        .says("SecretManagerSecretAccess if the job has secrets")
        .says("ContainerRegistryReadOnly");
}

#[cfg(target_os = "linux")]
#[test]
fn on_a_terminal_progress_is_one_line_that_is_rewritten() {
    let lab = Lab::new();
    lab.foreign_job("report", json!({}));
    lab.script([Attempt::endless()]);
    let command = [
        "-qec",
        "terraform-provider-scwjobs run --job report",
        "/dev/null",
    ];
    let running = Running::start(lab.command("script").env("TERM", "xterm").args(command));
    wait_until("progress shows", || {
        running.printed().matches(": running (").count() > 1
    });
    lab.finish_runs();
    let shown = running.wait().ok().says(": succeeded (").stdout;
    assert_eq!(shown.matches('\n').count(), 1, "{shown:?}");
}

/// `run --logs` of a talkative job, into a pipe that nobody reads. It returns once that pipe is full.
#[cfg(unix)]
fn run_into_a_full_pipe(lab: &Lab, flags: &str) -> Running {
    lab.foreign_job("report", json!({}));
    let lines = (0..4000).map(|n| format!("{n:0100}"));
    lab.script([Attempt::endless().logging(lines)]);
    let script = format!(
        "mkfifo pipe && exec terraform-provider-scwjobs run --job report --logs {flags} 1<>pipe"
    );
    let running = Running::start(lab.command("sh").args(["-c", &script]));
    let mut first = [0];
    wait_until("the pipe exists", || lab.path("pipe").exists());
    std::io::Read::read_exact(
        &mut std::fs::File::open(lab.path("pipe")).unwrap(),
        &mut first,
    )
    .unwrap();
    running
}

#[cfg(unix)]
#[test]
fn sigterm_stops_the_run_although_nobody_reads_the_log() {
    let lab = Lab::new();
    let running = run_into_a_full_pipe(&lab, "");
    running.send("TERM");
    running.wait().exits(1).says("The run was stopped");
    assert_eq!(lab.run_states(), ["interrupted"]);
    assert_eq!(lab.emulator.snapshot().tokens.len(), 0);
}

#[cfg(unix)]
#[test]
fn the_timeout_stops_the_run_although_nobody_reads_the_log() {
    let lab = Lab::new();
    let running = run_into_a_full_pipe(&lab, "--timeout 4s");
    wait_until("the run is stopped", || lab.run_states() == ["interrupted"]);
    running.send("TERM");
    running.wait().exits(1).says("timed out");
}

#[cfg(unix)]
#[test]
fn a_second_signal_exits_at_once() {
    let lab = Lab::new();
    let running = run_into_a_full_pipe(&lab, "");
    lab.inject(|call| is(call, "POST", "/stop").then_some(Fault::HangBefore));
    running.send("TERM");
    wait_until("the stop is sent", || {
        lab.emulator
            .calls()
            .iter()
            .any(|call| is(call, "POST", "/stop"))
    });
    running.send("TERM");
    running.wait().exits(1).omits("Error");
}

#[cfg(target_os = "linux")]
#[test]
fn sighup_deletes_the_token_and_leaves_the_run_going() {
    let lab = Lab::new();
    lab.foreign_job("report", json!({}));
    lab.script([Attempt::endless().logging(["one line"])]);
    // The tests themselves may be under `nohup`.
    let command = "--default-signal=HUP terraform-provider-scwjobs run --job report --logs";
    let running = Running::start(lab.command("env").args(command.split(' ')));
    wait_until("the log shows", || running.printed().contains("one line"));
    running.send("HUP");
    running.wait().exits(1).says("left going");
    assert_eq!(lab.run_states(), ["running"]);
    assert_eq!(lab.emulator.snapshot().tokens.len(), 0);
}

#[cfg(target_os = "linux")]
#[test]
fn under_nohup_a_hangup_changes_nothing() {
    let lab = Lab::new();
    lab.foreign_job("report", json!({}));
    lab.script([Attempt::endless()]);
    let command = ["terraform-provider-scwjobs", "run", "--job", "report"];
    let running = Running::start(lab.command("nohup").args(command));
    lab.await_running(1);
    running.send("HUP");
    lab.await_running(1);
    lab.finish_runs();
    running.wait().ok();
}

#[test]
fn a_key_runs_its_work_once_and_refuses_other_work() {
    let lab = Lab::new();
    lab.foreign_job("report", json!({}));
    let command = "run --job report --exclusive --idempotency-key v1";
    lab.scwjobs(command).ok();
    lab.scwjobs(command).ok().says("No run was started");
    lab.scwjobs(&format!("{command} --args [1]"))
        .exits(1)
        .says("differs in --args")
        .omits("each.key");
    cli(&lab, &["run", "--job", "report", "--idempotency-key", ""]).exits(2);
    assert_eq!(lab.run_states(), ["succeeded"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_log_that_cannot_be_written_fails_logs_and_changes_no_runs_outcome() {
    let lab = Lab::new();
    lab.foreign_job("report", json!({}));
    lab.script([Attempt::exits(0).logging(["one line"])]);
    let onto_a_full_disk = |arguments: &str| {
        let script = format!("terraform-provider-scwjobs {arguments} >/dev/full");
        Running::start(lab.command("sh").args(["-c", &script]))
            .wait()
            .says("Cannot write the output")
    };
    onto_a_full_disk("run --job report --logs").ok();
    onto_a_full_disk(&format!("logs {}", text(&lab.runs()[0]["id"]))).exits(1);
}
