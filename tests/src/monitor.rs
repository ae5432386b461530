//! `monitor`, against real servers on loopback.

use std::sync::{
    Arc,
    atomic::{AtomicU16, Ordering},
};

use scwjobs_emulator::{Attempt, Options, Timing};
use serde_json::{Value, json};

use crate::harness::{
    web::{Reply, Web},
    *,
};

const WEBHOOK: &str = "/services/T0/hunter2?token=hunter3";
const HEARTBEAT: &str = "/ping/hunter4";

/// A lab with a failed run, and a key that may only read jobs.
fn troubled(web: &Web) -> Lab {
    let mut lab = Lab::new();
    lab.script([Attempt::exits(3).logging(["private output"])]);
    let job = json!({ "args": ["private argument"], "environment_variables": { "A": "private variable" } });
    lab.await_end(&lab.foreign_run(&lab.foreign_job("etl", job)));
    lab.restrict_key(&["ServerlessJobsReadOnly"], &[]);
    lab.set_env(
        "SCWJOBS_WEBHOOK_URL",
        &format!("http://{}{WEBHOOK}\n", web.address),
    );
    lab.set_env(
        "SCWJOBS_HEARTBEAT_URL",
        &format!("http://{}{HEARTBEAT}", web.address),
    );
    lab
}

fn paths(web: &Web) -> Vec<String> {
    web.take_visits()
        .into_iter()
        .map(|visit| visit.path)
        .collect()
}

#[test]
fn outside_a_job_it_tells_of_all_that_stand_as_status_has_them() {
    let web = Web::serve(|_| Reply::ok("ok"));
    let lab = troubled(&web);
    let status: Value = serde_json::from_str(&lab.scwjobs("status --json").stdout).unwrap();
    lab.scwjobs("monitor --job e*")
        .ok()
        .says("Told of 1 problem(s)")
        .omits("hunter");

    let visits = web.take_visits();
    assert_eq!([&visits[0].path, &visits[1].path], [WEBHOOK, HEARTBEAT]);
    let message: Value = serde_json::from_str(&visits[0].body).unwrap();
    assert_has(
        &message,
        json!({ "problems": status["problems"], "resolved": [] }),
    );
    let command = format!(
        "`scwjobs logs {} --tail 50`",
        text(&status["problems"][0]["run_id"])
    );
    assert!(text(&message["text"]).contains(&command), "{message}");
    assert!(
        text(&message["text"]).contains("failed (exit code 3)")
            && !visits[0].body.contains("private")
    );
}

#[test]
fn the_heartbeat_is_silent_unless_all_was_read_and_delivered_and_no_url_is_shown() {
    let status = Arc::new(AtomicU16::new(0));
    let answer = status.clone();
    let web = Web::serve(move |visit| match answer.load(Ordering::Relaxed) {
        307 => Reply::redirect("/elsewhere"),
        200 if visit.path == HEARTBEAT => Reply::status(404),
        status => Reply::Whole(status, Vec::new(), visit.path.clone().into()),
    });
    let mut lab = troubled(&web);
    let monitor = |lab: &Lab| {
        lab.scwjobs("monitor")
            .omits("hunter")
            .omits(&web.address.to_string())
    };
    for (answer, tries) in [(307, 1), (404, 1), (429, 3)] {
        status.store(answer, Ordering::Relaxed);
        monitor(&lab)
            .fails()
            .says(&format!("SCWJOBS_WEBHOOK_URL answered {answer}"));
        assert_eq!(paths(&web), vec![WEBHOOK; tries]);
    }
    status.store(200, Ordering::Relaxed);
    monitor(&lab)
        .ok()
        .says("SCWJOBS_HEARTBEAT_URL answered 404");
    assert_eq!(paths(&web), [WEBHOOK, HEARTBEAT]);

    lab.scwjobs("monitor --job web-*").fails().says("matches");
    lab.inject(|call| is(call, "GET", "/triggers").then(refusal));
    monitor(&lab).fails();
    for url in [
        "",
        "hunter2",
        "http://example.test/hunter2",
        "https://me:hunter2@example.test",
    ] {
        lab.set_env("SCWJOBS_WEBHOOK_URL", url);
        monitor(&lab)
            .exits(2)
            .says("SCWJOBS_WEBHOOK_URL")
            .omits("example.test");
    }
    assert_eq!(paths(&web), [""; 0]);
}

#[test]
fn as_a_job_it_says_once_that_it_cannot_find_its_jobs_and_tells_despite_a_bad_heartbeat() {
    let web = Web::serve(|_| Reply::ok("ok"));
    let options = Options {
        exec: true,
        timing: Timing::quick(),
        starts_at: "2027-01-04T09:00:00Z".parse().ok(),
        ..Options::default()
    };
    let mut lab = Lab::with("terraform", options);
    lab.set_env(
        "SCWJOBS_WEBHOOK_URL",
        &format!("http://{}{WEBHOOK}", web.address),
    );
    lab.set_env("SCWJOBS_HEARTBEAT_URL", "https://me:hunter2@example.test");
    let monitor = lab.scwjobs_job("monitor", "monitor --job typo", json!({}));
    for _ in 0..2 {
        assert_eq!(lab.await_end(&lab.foreign_run(&monitor))["state"], "failed");
    }
    let visits = web.take_visits();
    assert!(visits.len() == 1 && visits[0].body.contains("No job is being watched"));

    lab.scwjobs("monitor")
        .ok()
        .says("SCWJOBS_HEARTBEAT_URL has a user")
        .omits("hunter");
    assert_eq!(paths(&web), [WEBHOOK]);
}

#[test]
fn a_job_that_it_names_fails_it_once_that_is_deleted_although_others_remain() {
    let web = Web::serve(|_| Reply::ok("ok"));
    let lab = troubled(&web);
    let doomed = lab.foreign_job("report", json!({}));
    let id = text(&doomed["id"]);
    let monitor = |job: &str| lab.scwjobs(&format!("monitor --job etl --job {job}"));
    monitor("report").ok();
    assert_eq!(paths(&web), [WEBHOOK, HEARTBEAT]);

    lab.api(
        "DELETE",
        &format!("{JOBS}/job-definitions/{id}"),
        Value::Null,
    );
    for job in ["report", id] {
        monitor(job).fails().says(job);
        assert!(!paths(&web).contains(&HEARTBEAT.to_owned()));
    }
}
