//! Scripted runs, on a paused clock.

use std::time::Duration;

use scwjobs_emulator::{Attempt, Outcome};
use serde_json::json;

use crate::support::*;

/// The states that a run shows over the next minute.
pub async fn states(api: &Api, run: &str) -> String {
    let mut seen = Vec::new();
    for _ in 0..60 {
        seen.push(text(&api.run(run)["state"]));
        pass(1).await;
    }
    seen.dedup();
    seen.join(" ")
}

pub fn with_retries(api: &Api, retries: u32) -> String {
    api.job(json!({ "retry_policy": { "max_retries": retries } }))
}

#[tokio::test(start_paused = true)]
async fn a_run_succeeds_by_default_whether_it_is_watched_or_not() {
    let api = Api::new();
    let job = api.job(json!({}));
    let (watched, unwatched) = (api.start(&job), api.start(&job));
    assert_eq!(
        states(&api, &watched).await,
        "validated queued running succeeded"
    );

    let run = api.run(&unwatched);
    assert_eq!(run["run_duration"], "2s");
    assert_eq!(run["exit_code"], 0);
    assert_eq!(run["attempts"], 1);
    assert_eq!(run.get("reason"), None);
}

#[tokio::test(start_paused = true)]
async fn an_attempt_that_is_retried_never_shows_as_failed() {
    let api = Api::new();
    api.script_runs(|_| {
        vec![
            Attempt::exits(3).logging(["first"]),
            Attempt::exits(0).logging(["second"]),
        ]
    });
    let run = api.start(&with_retries(&api, 5));

    let expected = "validated queued running retrying queued running succeeded";
    assert_eq!(states(&api, &run).await, expected);
    assert_eq!(api.run(&run).get("error_message"), None);
    assert_eq!(api.run_log(&run), ["first", "second"]);
}

#[tokio::test(start_paused = true)]
async fn the_last_attempt_repeats_until_the_retries_are_spent() {
    let api = Api::new();
    api.script_runs(|_| vec![Attempt::fails("memory_usage_exceeded"), Attempt::exits(7)]);
    let run = api.start(&with_retries(&api, 2));
    pass(60).await;

    let run = api.run(&run);
    assert_eq!(run["state"], "failed");
    assert_eq!(run["reason"], "exited_with_error");
    assert_eq!(run["exit_code"], 7);
    assert_eq!(run["attempts"], 3);
}

#[tokio::test(start_paused = true)]
async fn the_error_message_is_the_tail_of_the_last_attempts_output() {
    let (api, long) = (Api::new(), "é".repeat(3000));
    let cut = format!("[TRUNCATED MESSAGE]: {}\nlast", "é".repeat(2043));
    for (first_line, expected) in [("short".to_owned(), "short\nlast"), (long, &cut)] {
        api.script_runs(move |_| {
            vec![
                Attempt::exits(1).logging(["earlier"]),
                Attempt::exits(3).logging([&first_line, "last"]),
            ]
        });
        let run = api.start(&with_retries(&api, 1));
        pass(60).await;
        assert_eq!(api.run(&run)["error_message"], expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_run_fails_at_its_timeout() {
    let api = Api::new();
    api.script_runs(|_| vec![Attempt::exits(0).lasting(Duration::MAX)]);
    let run = api.start(&api.job(json!({ "job_timeout": "30s" })));
    pass(60).await;

    assert_eq!(api.run(&run)["reason"], "timeout");
    assert_eq!(api.run(&run)["run_duration"], "30s");
}

#[tokio::test(start_paused = true)]
async fn a_run_can_be_stopped_from_the_queue_until_its_end_and_is_not_retried() {
    let api = Api::new();
    api.script_runs(|_| vec![Attempt::endless()]);
    let run = api.start(&with_retries(&api, 5));

    assert_eq!(api.stop(&run).0, 409);
    pass(10).await;
    ok(api.stop(&run));
    assert_eq!(states(&api, &run).await, "interrupting interrupted");
    assert_eq!(api.stop(&run).0, 412);
}

#[tokio::test(start_paused = true)]
async fn a_run_between_attempts_still_blocks_deletion() {
    let api = Api::new();
    let job = with_retries(&api, 1);
    let (run, path) = (api.start(&job), format!("{JOBS}/job-definitions/{job}"));

    api.finish_run(&run, Outcome::Exit(1));
    assert_eq!(api.run(&run)["state"], "retrying");
    assert_eq!(api.delete(&path).0, 403);
    api.finish_run(&run, Outcome::Exit(1));
    ok(api.delete(&path));
    assert_eq!(api.get(format!("{JOBS}/job-runs/{run}")).0, 404);
}

#[test]
fn overrides_merge_variables_and_replace_lists() {
    let api = Api::new();
    let job = api.job(json!({
        "startup_command": ["a"],
        "args": ["b"],
        "environment_variables": { "A": "1", "B": "1" },
    }));
    let overrides = json!({ "args": [], "environment_variables": { "B": "2" } });
    let run = &ok(api.try_start(&job, overrides))["job_runs"][0];
    assert_eq!(
        (&run["startup_command"], &run["args"]),
        (&json!(["a"]), &json!([]))
    );
    assert_eq!(run["environment_variables"], json!({ "A": "1", "B": "2" }));

    api.echo_run_environment(false);
    assert_eq!(
        api.run(&text(&run["id"]))["environment_variables"],
        json!({})
    );
}

#[tokio::test(start_paused = true)]
async fn runs_past_the_quota_fail_after_they_were_accepted() {
    let api = Api::new();
    let job = api.job(json!({}));
    assert_eq!(
        refused_argument(api.try_start(&job, json!({ "replicas": 0 }))),
        "replicas"
    );
    assert_eq!(api.try_start(&job, json!({ "replicas": 401 })).0, 403);
    ok(api.try_start(&job, json!({ "replicas": 10 })));
    let extra = api.start(&job);
    pass(10).await;

    assert_eq!(
        ok(api.get(format!("{JOBS}/job-runs?state=succeeded")))["total_count"],
        10
    );
    let refused = ok(api.get(format!("{JOBS}/job-runs?reasons=quota_exceeded")));
    assert_eq!(column(&refused["job_runs"], "id"), [extra]);
}

#[tokio::test(start_paused = true)]
async fn a_long_history_is_filtered_and_ordered() {
    let api = Api::new();
    let (job, other) = (
        api.job(json!({})),
        api.job(json!({ "project_id": OTHER_PROJECT })),
    );
    let elsewhere = api.start(&other);
    let live = api.start(&job);
    api.seed_history(&job, 86_400);
    let list = |query: String| ok(api.get(format!("{JOBS}/job-runs?{query}")));
    let ids = |query: String| column(&list(query)["job_runs"], "id");

    assert_eq!(
        list(format!("job_definition_id={job}"))["total_count"],
        86_401
    );
    assert_eq!(
        ids(format!(
            "job_definition_id={job}&states=validated&states=queued"
        )),
        [&*live]
    );
    assert_eq!(ids(format!("project_id={OTHER_PROJECT}")), [&*elsewhere]);
    assert_eq!(
        ids("order_by=created_at_desc&page_size=2".into()),
        [live, elsewhere]
    );
    assert_eq!(
        refused_argument(api.get(format!("{JOBS}/job-runs?states=done"))),
        "states"
    );
}

#[tokio::test(start_paused = true)]
async fn runs_leave_the_history_after_sixty_days_or_when_told() {
    let api = Api::new();
    let job = api.job(json!({}));
    let (kept, forgotten) = (api.start(&job), api.start(&job));
    api.forget_run(&forgotten);
    pass(59 * DAY).await;
    assert_eq!(column(&api.snapshot().runs.into(), "id"), [kept]);
    pass(2 * DAY).await;
    assert!(api.snapshot().runs.is_empty());
}
