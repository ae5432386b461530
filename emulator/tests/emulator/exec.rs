//! Jobs that run as local processes.

use std::path::Path;
use std::process::{Command, Stdio};

use scwjobs_emulator::{Options, Server, Timing};
use serde_json::{Value, json};

use crate::support::*;

/// Prints the id of a child process, and stays.
const WITH_A_CHILD: &str = "sleep 600 & echo $!; wait";

fn options() -> Options {
    Options {
        exec: true,
        timing: Timing::quick(),
        ..Options::default()
    }
}

fn executing() -> (Api, Server) {
    let api = Api::with(options());
    let server = api.serve(([127, 0, 0, 1], 0).into()).unwrap();
    (api, server)
}

fn shell(script: &str) -> Value {
    json!({ "startup_command": ["sh", "-c", script] })
}

#[track_caller]
fn ended(api: &Api, run: &str) -> Value {
    let is_final =
        |run: &Value| ["succeeded", "failed", "interrupted"].contains(&&*text(&run["state"]));
    eventually(|| Some(api.run(run)).filter(is_final))
}

#[track_caller]
fn await_death(process: &str) {
    eventually(|| {
        // An orphan that nobody reaps stays listed, as a zombie.
        let status = std::fs::read_to_string(format!("/proc/{process}/stat")).unwrap_or_default();
        let mut probe = Command::new("sh");
        probe
            .args(["-c", "kill -0 $0", process])
            .stderr(Stdio::null());
        (status.contains(") Z ") || !probe.status().unwrap().success()).then_some(())
    });
}

#[test]
fn a_process_gets_its_variables_and_secrets_and_nothing_else() {
    let (api, server) = executing();
    let job = api.job(
        json!({ "startup_command": ["env"], "environment_variables": { "A": "1", "B": "1" } }),
    );
    ok(api.refer(&job, &api.secret("token", "hunter2"), "TOKEN"));
    let started = ok(api.try_start(&job, json!({ "environment_variables": { "B": "2" } })));
    let run = text(&started["job_runs"][0]["id"]);
    assert_eq!(ended(&api, &run)["state"], "succeeded");

    let mut log = api.run_log(&run);
    assert!(log.contains(&format!("SCW_SLS_RESOURCE_ID={run}")));
    log.retain(|line| !line.starts_with("SCW_SLS_") && !line.starts_with("PATH="));
    let way_back = format!("SCW_API_URL={}", server.url());
    assert_eq!(log, ["A=1", "B=2", &way_back, "TOKEN=hunter2"]);
}

#[test]
fn words_are_expanded_as_kubernetes_does() {
    let (api, _server) = executing();
    let run = api.start(&api.job(json!({
        "startup_command": ["printf", "%s\\n"],
        "args": ["<$(A)>", "$(B)", "$$(A)", "$A", "$(MISSING)", "$(", "$(SCW_SLS_REGION)"],
        "environment_variables": { "A": "a b", "B": "$(A)" },
    })));
    ended(&api, &run);
    assert_eq!(
        api.run_log(&run),
        ["<a b>", "$(A)", "$(A)", "$A", "$(MISSING)", "$(", "fr-par"]
    );
}

#[test]
fn files_are_written_in_the_runs_own_folder_and_removed() {
    let (api, _server) = executing();
    let job = api.job(json!({
        "startup_command": ["sh", "/app/run.sh"],
        "environment_variables": { "CONFIG": "/../config" },
    }));
    let script = r#"cat "$CONFIG"; echo; test "$CONFIG" -ef ./config && pwd"#;
    ok(api.refer(&job, &api.secret("script", script), "/app/run.sh"));
    ok(api.refer(&job, &api.secret("config", "workers: 4"), "/../config"));
    let run = api.start(&job);
    assert_eq!(ended(&api, &run)["state"], "succeeded");

    let log = api.run_log(&run);
    assert_eq!(log[0], "workers: 4");
    assert!(
        log[1].contains("scwjobs-run-") && !Path::new(&log[1]).exists(),
        "{log:?}"
    );
}

#[test]
fn a_failing_command_is_retried_and_all_its_output_kept() {
    let (api, _server) = executing();
    let retries = json!({ "retry_policy": { "max_retries": 1 } });
    let run = api.start(&api.job(merge(shell("printf 'oops\\377' >&2; exit 3"), retries)));
    eventually(|| (api.run(&run)["attempts"] == 2).then_some(()));

    assert_eq!(ended(&api, &run)["exit_code"], 3);
    assert_eq!(api.run_log(&run), ["oops\u{fffd}"; 2]);
}

#[test]
fn a_job_that_cannot_start_says_why_without_its_secrets() {
    let (api, _server) = executing();
    let without_command = api.start(&api.job(json!({ "args": ["--help"] })));
    assert!(text(&ended(&api, &without_command)["error_message"]).contains("pulls no image"));

    let job = api.job(json!({ "startup_command": ["no-such-program-$(TOKEN)"] }));
    ok(api.refer(&job, &api.secret("token", "hunter2"), "TOKEN"));
    let run = ended(&api, &api.start(&job));
    assert_eq!(run["reason"], "application_not_started");
    assert!(text(&run["error_message"]).contains("no-such-program-$(TOKEN)"));
}

#[test]
fn a_stop_kills_the_whole_process_group() {
    let (api, _server) = executing();
    let run = api.start(&api.job(shell(WITH_A_CHILD)));
    let child = eventually(|| api.run_log(&run).pop());
    ok(api.stop(&run));
    assert_eq!(ended(&api, &run)["state"], "interrupted");
    await_death(&child);
}

pub fn log_of_a_stopped_program(readings: Vec<scwjobs_emulator::Reading>) -> Vec<String> {
    // On a thread of its own, where no clock is paused.
    let probe = std::thread::spawn(|| {
        let (api, _server) = executing();
        api.set_readings(readings);
        let script = "trap 'echo terminated; exit 0' TERM; echo ready; sleep 600 & wait";
        let run = api.start(&api.job(shell(script)));
        eventually(|| api.run_log(&run).pop());
        ok(api.stop(&run));
        assert_eq!(ended(&api, &run)["state"], "interrupted");
        api.run_log(&run)
    });
    probe.join().unwrap()
}

#[test]
fn a_program_is_told_where_the_emulator_is() {
    let (api, server) = executing();
    let run = api.start(&api.job(shell("echo $SCW_API_URL")));
    ended(&api, &run);
    assert_eq!(api.run_log(&run), [server.url()]);
}

#[test]
fn nothing_outlives_its_run_or_the_server() {
    let (api, server) = executing();
    let quitter = api.start(&api.job(shell("sleep 600 & echo $!")));
    let stayer = api.start(&api.job(shell(WITH_A_CHILD)));
    assert_eq!(ended(&api, &quitter)["state"], "succeeded");
    await_death(&api.run_log(&quitter)[0]);

    let child = eventually(|| api.run_log(&stayer).pop());
    drop(server);
    await_death(&child);
}

#[test]
fn a_job_that_floods_its_output_still_times_out() {
    let (api, _server) = executing();
    let run = api.start(&api.job(json!({ "startup_command": ["yes"], "job_timeout": "0.2s" })));
    assert_eq!(ended(&api, &run)["reason"], "timeout");
}

#[tokio::test(start_paused = true)]
async fn schedules_and_triggers_fire_in_their_time_zones() {
    // The clock is paused on this thread only: the server's reads the same time, moving.
    let api = Api::with(Options {
        starts_at: "2030-01-01T11:59:59.9Z".parse().ok(),
        ..options()
    });
    let at =
        |hour: u8| json!({ "schedule": format!("0 {hour} * * *"), "timezone": "Europe/Paris" });
    let job =
        api.job(json!({ "startup_command": ["echo"], "args": ["own"], "cron_schedule": at(13) }));
    for (name, hour) in [("due", 13), ("past", 12)] {
        let config = merge(at(hour), json!({ "args": [name] }));
        let trigger = json!({ "job_definition_id": job, "name": name, "cron_config": config });
        ok(api.post(format!("{JOBS}/triggers"), trigger));
    }
    api.job(json!({ "cron_schedule": { "schedule": "0 0 30 2 *", "timezone": "UTC" } }));
    let _server = api.serve(([127, 0, 0, 1], 0).into()).unwrap();

    let runs = eventually(|| Some(api.snapshot().runs).filter(|runs| !runs.is_empty()));
    let output = |run: &Value| eventually(|| api.run_log(&text(&run["id"])).pop());
    assert_eq!(runs.iter().map(output).collect::<Vec<_>>(), ["own", "due"]);
}
