//! The logs of runs, through Cockpit and Loki.

use std::time::Duration;

use scwjobs_emulator::Attempt;
use serde_json::{Value, json};
use url::form_urlencoded;

use crate::support::*;

pub const SELECTOR: &str = r#"{resource_type="serverless_job", job_definition_name="report"}"#;

pub fn with_token(api: &Api, project: &str, scope: &str) -> Api {
    let body = json!({ "project_id": project, "name": "logs", "token_scopes": [scope] });
    api.using(&text(
        &ok(api.post(format!("{COCKPIT}/tokens"), body))["secret_key"],
    ))
}

pub fn search(reader: &Api, query: &str, parameters: &str) -> Answer {
    let query: String = form_urlencoded::byte_serialize(query.as_bytes()).collect();
    reader.get(format!(
        "/loki/api/v1/query_range?query={query}&{parameters}"
    ))
}

/// The messages of all streams, oldest first.
fn messages(answer: Answer) -> Vec<String> {
    let streams = column(&ok(answer)["data"]["result"], "values");
    let mut values: Vec<_> = streams
        .iter()
        .flat_map(|it| it.as_array().unwrap())
        .collect();
    values.sort_by_key(|value| text(&value[0]));
    let lines = values
        .iter()
        .map(|value| text(&value[1]).parse::<Value>().unwrap());
    lines.map(|line| text(&line["message"])).collect()
}

/// A reader of the logs, and a run that has written three lines.
async fn scene() -> (Api, String) {
    let api = Api::new();
    api.script_runs(|_| vec![Attempt::exits(0).logging(["one", "error: two", "three"])]);
    let run = api.start(&api.job(json!({})));
    pass(10).await;
    (with_token(&api, api.project(), "read_only_logs"), run)
}

#[tokio::test(start_paused = true)]
async fn a_project_gets_its_log_source_with_its_first_run() {
    let api = Api::new();
    let server = api.serve(([127, 0, 0, 1], 0).into()).unwrap();
    let sources = || {
        ok(api.get(format!(
            "{COCKPIT}/data-sources?project_id={}&types=logs",
            api.project()
        )))
    };
    api.start(&api.job(json!({})));
    assert_eq!(sources()["total_count"], 0);
    pass(10).await;
    assert_eq!(column(&sources()["data_sources"], "url"), [server.url()]);
}

#[tokio::test(start_paused = true)]
async fn loki_takes_only_a_log_token_of_the_project() {
    let (reader, _) = scene().await;
    let owner = reader.using(&reader.account().secret_key);
    let stranger = with_token(&owner, OTHER_PROJECT, "read_only_logs");
    let for_metrics = with_token(&owner, owner.project(), "read_only_metrics");

    assert_eq!(search(&owner, SELECTOR, "").0, 401);
    assert_eq!(search(&for_metrics, SELECTOR, "").0, 403);
    assert!(messages(search(&stranger, SELECTOR, "")).is_empty());
    assert_eq!(reader.get(format!("{JOBS}/job-definitions")).0, 401);

    let token = format!(
        "{COCKPIT}/tokens/{}",
        text(&owner.snapshot().tokens[0]["id"])
    );
    assert!(ok(owner.get(&token))["secret_key"].is_null());
    ok(owner.delete(&token));
    assert_eq!(owner.get(&token).0, 404);
    assert_eq!(search(&reader, SELECTOR, "").0, 401);
}

#[tokio::test(start_paused = true)]
async fn queries_match_labels_and_filter_lines() {
    let (reader, run) = scene().await;
    let cases: [(String, &[&str]); 5] = [
        (
            format!(r#"{SELECTOR} |= "{run}""#),
            &["one", "error: two", "three"],
        ),
        (format!(r#"{SELECTOR} != "two" |~ `thr.e`"#), &["three"]),
        (
            r#"{job_definition_name=~"rep.*", detected_level!="unknown"}"#.into(),
            &["error: two"],
        ),
        (r#"{job_definition_name=~"rep"}"#.into(), &[]),
        (format!(r#"{{resource_id="{run}"}}"#), &[]),
    ];
    for (query, expected) in cases {
        assert_eq!(messages(search(&reader, &query, "")), expected, "{query}");
    }
    for query in [
        "",
        "{}",
        r#"{a=~".*"}"#,
        r#"{a=~"("}"#,
        r#"{a="b"} | json"#,
        r#"{a="é"#,
    ] {
        assert_eq!(search(&reader, query, "").0, 400, "{query}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_limit_keeps_the_newest_lines_unless_the_direction_is_forward() {
    let (reader, _) = scene().await;
    let read = |parameters: &str| search(&reader, SELECTOR, parameters);
    assert_eq!(messages(read("limit=2")), ["error: two", "three"]);
    assert_eq!(
        messages(read("limit=2&direction=forward")),
        ["one", "error: two"]
    );

    let last = text(&ok(read("limit=1"))["data"]["result"][0]["values"][0][0]);
    assert_eq!(messages(read(&format!("start={last}"))), ["three"]);
    assert_eq!(
        messages(read(&format!("end={last}"))),
        ["one", "error: two"]
    );
    for parameters in [
        "limit=5001",
        "start=2020-01-01T00:00:00Z",
        "end=soon",
        "direction=up",
    ] {
        assert_eq!(read(parameters).0, 400, "{parameters}");
    }
}

#[tokio::test(start_paused = true)]
async fn lines_show_from_their_delay_to_the_end_of_the_retention() {
    let (reader, _) = scene().await;
    let since = format!("start={}", reader.now() - Duration::from_secs(60));
    let count = || messages(search(&reader, SELECTOR, &since)).len();
    reader.set_log_delay(Duration::from_secs(30));
    assert_eq!(count(), 0);
    pass(30).await;
    assert_eq!(count(), 3);
    pass(7 * DAY).await;
    assert_eq!(count(), 0);
}

#[tokio::test(start_paused = true)]
async fn an_empty_line_has_no_message() {
    let api = Api::new();
    api.script_runs(|_| vec![Attempt::exits(0).logging([""])]);
    let run = api.start(&api.job(json!({})));
    pass(10).await;

    let reader = with_token(&api, api.project(), "read_only_logs");
    let streams = &ok(search(&reader, SELECTOR, ""))["data"]["result"];
    let line: Value = text(&streams[0]["values"][0][1]).parse().unwrap();
    assert_eq!(
        (text(&line["resource_id"]), line.get("message")),
        (run, None)
    );
}
