//! The `scwjobs-emulator` command.

use std::collections::BTreeMap;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;
use tokio::time::timeout;

use crate::support::*;

#[tokio::test]
async fn it_prints_its_variables_runs_a_job_and_exits_cleanly() {
    timeout(Duration::from_secs(60), use_the_command())
        .await
        .unwrap();
}

async fn use_the_command() {
    let mut child = Command::new(env!("CARGO_BIN_EXE_scwjobs-emulator"))
        .args(["--listen", "127.0.0.1:0", "--exec", "--quick"])
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let mut stdout = BufReader::new(child.stdout.take().unwrap()).lines();
    let mut stderr = BufReader::new(child.stderr.take().unwrap()).lines();
    let mut variables = BTreeMap::new();
    while variables.len() < 6 {
        let line = stdout.next_line().await.unwrap().unwrap();
        let (name, value) = line.split_once('=').unwrap();
        variables.insert(name.to_owned(), value.to_owned());
    }
    assert_eq!(variables["SCW_ACCESS_KEY"].len(), 20);
    assert_eq!(variables["SCW_DEFAULT_REGION"], "fr-par");
    assert!(
        stderr
            .next_line()
            .await
            .unwrap()
            .unwrap()
            .contains("no sandbox")
    );

    let post = |path: &str, body: Value| -> Value {
        let request = format!("POST {JOBS}/{path}");
        let answer = over_socket(
            &variables["SCW_API_URL"],
            &variables["SCW_SECRET_KEY"],
            &request,
            &body,
        );
        answer.split_once("\r\n\r\n").unwrap().1.parse().unwrap()
    };
    let fields = json!({ "project_id": variables["SCW_DEFAULT_PROJECT_ID"], "startup_command": ["echo", "hello"] });
    let job = post("job-definitions", Api::new().job_body(fields));
    post(
        &format!("job-definitions/{}/start", text(&job["id"])),
        json!({}),
    );
    assert_eq!(stderr.next_line().await.unwrap().unwrap(), "[report] hello");

    let process = Pid::from_raw(child.id().unwrap().try_into().unwrap()).unwrap();
    kill_process(process, Signal::TERM).unwrap();
    assert!(child.wait().await.unwrap().success());
    assert_eq!(stdout.next_line().await.unwrap(), None);
}

#[tokio::test]
async fn it_lists_its_readings_and_refuses_an_unknown_one() {
    let emulator = || Command::new(env!("CARGO_BIN_EXE_scwjobs-emulator"));
    let listed = emulator().arg("--list-readings").output().await.unwrap();
    let listed = String::from_utf8(listed.stdout).unwrap();
    assert_eq!(
        listed.lines().count(),
        scwjobs_emulator::Reading::all().len()
    );
    assert!(
        listed.contains("short-pages               A page holds two entries"),
        "{listed}"
    );

    let refused = emulator()
        .args(["--reading", "short-page"])
        .output()
        .await
        .unwrap();
    assert_eq!(refused.status.code(), Some(2));
    assert!(
        String::from_utf8(refused.stderr)
            .unwrap()
            .contains("'short-pages'")
    );
}

/// A job is made and read, and the read is recorded with this name.
fn recording(name_when_read: &str) -> [String; 2] {
    let api = crate::support::Api::new();
    let path = format!("{}/job-definitions", crate::support::JOBS);
    let body = api.job_body(json!({}));
    let (_, job) = api.post(&path, body.clone());
    let mut read = job.clone();
    read["name"] = name_when_read.into();
    let of_the_job = format!("{path}/{}", job["id"].as_str().unwrap());
    [("POST", path, body, job), ("GET", of_the_job, json!(null), read)].map(|(method, path, request, response)| {
        let line = json!({
            "method": method, "path": path, "query": "", "request": request, "status": 200, "response": response,
        });
        line.to_string()
    })
}

/// The exit status, and all that was printed.
fn replay(content: impl AsRef<[u8]>) -> (Option<i32>, String) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, content).unwrap();
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_scwjobs-emulator"));
    let output = command.arg("--replay").arg(file.path()).output().unwrap();
    let printed = [output.stdout, output.stderr].concat();
    (output.status.code(), String::from_utf8(printed).unwrap())
}

#[test]
fn a_replay_lists_each_field_that_differs_however_the_file_was_saved() {
    let [create, read] = recording("report");
    let agreed = (Some(0), "0 of 2 exchanges differ.\n".to_owned());
    assert_eq!(replay(format!("{create}\n{read}\n")), agreed);
    assert_eq!(replay(format!("\u{feff}{create}\r\n\r\n{read}")), agreed);

    let (status, printed) = replay(recording("other\u{1b}[2J").join("\n"));
    assert_eq!(status, Some(1));
    assert!(
        printed.starts_with("line 2: GET /serverless-jobs/"),
        "{printed}"
    );
    let end =
        "\n  name: recorded \"other\\u001b[2J\", emulated \"report\"\n1 of 2 exchanges differ.\n";
    assert!(printed.ends_with(end), "{printed}");
}

#[test]
fn a_file_that_is_no_recording_is_refused_and_not_quoted() {
    let [create, _] = recording("report");
    for (content, cause) in [
        (Vec::new(), "it holds no exchange"),
        (
            format!("{create}\nsecret_key: hunter2").into_bytes(),
            "line 2 is not a JSON object",
        ),
        (vec![0xff, 0xfe, b'{', 0], "valid UTF-8"),
        (vec![b' '; (16 << 20) + 1], "more than 16 MiB"),
    ] {
        let (status, printed) = replay(content);
        assert_eq!(status, Some(1));
        assert!(
            printed.contains(cause) && !printed.contains("hunter2"),
            "{printed}"
        );
    }
}
