//! The call log, faults, hooks, latency, the rate limit and the socket.

use std::net::TcpStream;
use std::sync::mpsc;
use std::time::Duration;

use http::{Request, Response};
use scwjobs_emulator::{Attempt, Fault, Latency, Options, Server};
use serde_json::{Value, json};
use tokio::time::{Instant, timeout};

use crate::support::*;

async fn send(api: &Api, method: &str, path: String, body: &str) -> Option<Response<Vec<u8>>> {
    let request = Request::builder()
        .method(method)
        .uri(format!("http://emulator.invalid{path}"))
        .header("X-Auth-Token", &api.account().secret_key);
    api.handle(request.body(body.into()).unwrap()).await
}

pub async fn create_job(api: &Api) -> Option<Response<Vec<u8>>> {
    let body = api.job_body(json!({})).to_string();
    send(api, "POST", format!("{JOBS}/job-definitions"), &body).await
}

fn serve(api: &Api) -> Server {
    api.serve(([127, 0, 0, 1], 0).into()).unwrap()
}

fn create_job_over_socket(api: &Api, server: &Server) -> String {
    let request = format!("POST {JOBS}/job-definitions");
    over_socket(
        &server.url(),
        &api.account().secret_key,
        &request,
        &api.job_body(json!({})),
    )
}

#[tokio::test(start_paused = true)]
async fn each_fault_applies_and_answers_as_it_says() {
    let body = Value::Null;
    // The answer is `None` for a hang, and `Some(None)` for a drop.
    let cases = [
        (
            Fault::Refuse {
                status: 503,
                body: body.clone(),
            },
            0,
            Some(Some(503)),
        ),
        (
            Fault::ApplyThenAnswer { status: 502, body },
            1,
            Some(Some(502)),
        ),
        (Fault::DropBefore, 0, Some(None)),
        (Fault::DropAfter, 1, Some(None)),
        (Fault::HangBefore, 0, None),
        (Fault::HangAfter, 1, None),
    ];
    for (fault, applied, expected) in cases {
        let api = Api::new();
        let name = format!("{fault:?}");
        api.intercept(move |_| Some(fault.clone()));
        let answer = timeout(Duration::from_secs(DAY), create_job(&api))
            .await
            .ok();

        assert_eq!(
            answer.map(|it| it.map(|it| it.status().as_u16())),
            expected,
            "{name}"
        );
        assert_eq!(api.snapshot().definitions.len(), applied, "{name}");
        assert_eq!(api.calls()[0].status, expected.flatten(), "{name}");
    }
}

#[tokio::test]
async fn hooks_can_use_the_emulator_and_only_requests_are_logged_and_watched() {
    let api = Api::new();
    let job = api.job(json!({}));
    let (sender, watched) = mpsc::channel();
    let [interceptor, watcher, scripter] = [(); 3].map(|()| api.clone());
    api.intercept(move |_| {
        interceptor.job(json!({}));
        None
    });
    api.watch(move |snapshot| {
        watcher.job(json!({}));
        sender.send(snapshot.runs.len()).unwrap();
    });
    api.script_runs(move |run| {
        scripter.run(&text(&run["id"]));
        vec![Attempt::endless()]
    });

    send(&api, "GET", format!("{JOBS}/job-runs?page=1"), "").await;
    send(
        &api,
        "POST",
        format!("{JOBS}/job-definitions/{job}/start"),
        "{}",
    )
    .await;
    send(
        &api,
        "POST",
        format!("{JOBS}/job-definitions/{job}/start"),
        "{oops",
    )
    .await;

    assert_eq!(watched.try_iter().collect::<Vec<_>>(), [1]);
    let statuses: Vec<_> = api.calls().iter().filter_map(|call| call.status).collect();
    assert_eq!(statuses, [200, 200, 400]);
    assert_eq!(api.calls()[0].query, "page=1");
    api.clear_calls();
    assert!(api.calls().is_empty());
}

#[tokio::test(start_paused = true)]
async fn recorded_latency_passes_on_the_paused_clock() {
    let api = Api::new();
    api.set_latency(Latency::Recorded);
    let start = Instant::now();
    create_job(&api).await;
    assert_eq!(start.elapsed().as_millis(), 169);
}

#[tokio::test(start_paused = true)]
async fn uneven_latency_varies_around_the_recorded_and_follows_its_seed() {
    let delays = async |seed| {
        let api = Api::with(Options {
            seed,
            ..Options::default()
        });
        api.set_latency(Latency::Uneven);
        let mut delays = Vec::new();
        for _ in 0..50 {
            let start = Instant::now();
            create_job(&api).await;
            delays.push(start.elapsed().as_millis());
        }
        delays
    };
    let first = delays(1).await;
    assert_eq!(delays(1).await, first);
    assert_ne!(delays(2).await, first);
    assert!((56..100).contains(first.iter().min().unwrap()));
    assert!((300..509).contains(first.iter().max().unwrap()));
}

#[tokio::test(start_paused = true)]
async fn only_jobs_requests_are_rate_limited_and_only_for_a_second() {
    let api = Api::with(Options {
        starts_at: "2030-01-01T00:00:00Z".parse().ok(),
        ..Options::default()
    });
    api.set_rate_limit(Some(2));
    let first = create_job(&api).await.unwrap();
    assert_eq!(first.headers()["x-ratelimit-limit"], "2, 2;w=1");
    assert_eq!(first.headers()["x-ratelimit-remaining"], "1");
    create_job(&api).await;

    let refused = create_job(&api).await.unwrap();
    assert_eq!(refused.status(), 429);
    assert_eq!(refused.headers()["x-envoy-ratelimited"], "true");
    assert!(refused.body().is_empty() && !refused.headers().contains_key("content-type"));
    let secrets = send(
        &api,
        "GET",
        format!("{SECRETS}/secrets?project_id={OTHER_PROJECT}"),
        "",
    )
    .await;
    assert_eq!(secrets.unwrap().status(), 200);

    pass(1).await;
    create_job(&api).await;
    assert_eq!(api.snapshot().definitions.len(), 3);
}

#[tokio::test]
async fn debug_output_holds_no_secret() {
    let api = Api::new();
    let secret = api.secret("token", "x");
    let path = format!("{SECRETS}/secrets/{secret}/versions");
    send(&api, "POST", path, r#"{"data":"Y2FuYXJ5"}"#).await;
    assert_eq!(api.snapshot().versions[1]["data"], "Y2FuYXJ5");

    let debug = format!(
        "{:?} {:?} {:?} {:?}",
        *api,
        api.calls(),
        api.snapshot(),
        serve(&api)
    );
    assert!(!debug.contains("Y2FuYXJ5") && !debug.contains(&api.account().secret_key));
}

#[test]
fn a_dropped_answer_closes_the_socket() {
    let api = Api::new();
    let server = serve(&api);
    let answer = create_job_over_socket(&api, &server);
    assert!(
        answer.starts_with("HTTP/1.1 200") && answer.contains("x-request-id"),
        "{answer}"
    );

    api.intercept(|_| Some(Fault::DropAfter));
    assert_eq!(create_job_over_socket(&api, &server), "");
    assert_eq!(api.snapshot().definitions.len(), 2);
}

#[test]
fn dropping_the_server_ends_the_requests_that_hang() {
    use std::io::{Read, Write};

    let api = Api::new();
    let server = serve(&api);
    api.intercept(|_| Some(Fault::HangBefore));
    let mut stream = TcpStream::connect(server.url().trim_start_matches("http://")).unwrap();
    stream
        .write_all(b"GET / HTTP/1.1\r\nHost: emulator\r\n\r\n")
        .unwrap();
    eventually(|| api.calls().pop());

    drop(server);
    assert_eq!(stream.read(&mut [0]).unwrap_or(0), 0);
}

#[test]
#[should_panic(expected = "broken invariant")]
fn a_hook_that_panics_on_the_server_fails_the_test() {
    let api = Api::new();
    api.watch(|_| panic!("broken invariant"));
    create_job_over_socket(&api, &serve(&api));
}

#[test]
fn only_loopback_is_served() {
    let error = Api::new().serve(([0, 0, 0, 0], 0).into()).unwrap_err();
    assert!(error.to_string().contains("loopback"), "{error}");
}

#[test]
fn a_bad_key_or_path_is_refused() {
    let api = Api::new();
    let path = format!("{JOBS}/job-resources");
    ok(api.get(&path));
    assert_eq!(api.using("").get(&path).1["reason"], "invalid_argument");
    assert_eq!(api.using(OTHER_PROJECT).get(&path).1["reason"], "not_found");
    for path in ["", "/", "?", "é", JOBS, "/iam/v1alpha1/groups"] {
        assert_eq!(api.get(path).0, 404, "{path}");
    }
    assert_eq!(
        refused_argument(api.get(format!("{JOBS}/job-runs/é?%=%ff"))),
        "job_run_id"
    );
}
