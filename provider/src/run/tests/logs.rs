//! A run's lines, and the token with which they are read.

use std::{collections::HashMap, ops::Range, sync::Arc};

use async_trait::async_trait;
use scaleway::{Client, Transport, TransportError};

use super::*;
use crate::testing::credentials;

const TOKENS: &str = "/cockpit/v1/regions/fr-par/tokens";

/// A run that fails, and whose lines reach Cockpit four seconds late.
fn failing_with_a_late_log() -> Bench {
    let script = vec![Attempt::exits(1).logging(["one", "two", "three"])];
    let mut bench = Bench::new(json!({}), script);
    bench.options.log_lines = 2;
    bench.emulator.set_log_delay(Duration::from_secs(4));
    bench
}

fn is_token_create(call: &Call) -> bool {
    call.method == "POST" && call.path.ends_with("/tokens")
}

fn is_query(call: &Call) -> bool {
    call.path.contains("/loki/")
}

fn assert_one_token_was_made_and_deleted(bench: &Bench) {
    let calls = bench.emulator.calls();
    let deletes = calls.iter().filter(|call| call.method == "DELETE");
    assert_eq!(calls.iter().filter(|call| is_token_create(call)).count(), 1);
    assert_eq!(deletes.count(), 1);
    assert_eq!(bench.emulator.snapshot().tokens, Vec::<Json>::new());
}

#[tokio::test(start_paused = true)]
async fn late_log_lines_are_awaited() {
    let bench = failing_with_a_late_log();
    let message = bench.run().await.unwrap_err();
    assert!(message.contains("exit code 1"), "{message}");
    assert!(message.ends_with("its log:\n  two\n  three"), "{message}");
    assert_one_token_was_made_and_deleted(&bench);
}

#[tokio::test(start_paused = true)]
async fn the_token_goes_and_the_outcome_stays_whatever_fails() {
    let cases = [
        (is_token_create as fn(&Call) -> bool, Fault::DropAfter),
        (is_query, answer(500, Json::Null)),
        (is_query, Fault::HangBefore),
    ];
    for (matches, fault) in cases {
        let bench = failing_with_a_late_log();
        let _fault = break_first(&bench.emulator, usize::MAX, matches, fault);
        let message = bench.run().await.unwrap_err();
        assert!(message.contains("exit code 1"), "{message}");
        assert!(message.contains("could not be read"), "{message}");
        assert_one_token_was_made_and_deleted(&bench);
    }
}

#[tokio::test(start_paused = true)]
async fn the_last_lines_of_a_replica_are_found_under_those_of_all_the_others() {
    for readings in [vec![], vec![Reading::RunIdAsLabel]] {
        let mut bench = failing_with_a_late_log();
        bench.emulator.set_readings(readings);
        bench.inputs.replicas = 3;
        let mut failing = Some(Attempt::exits(1).logging(["the reason"]));
        let talkative = Attempt::exits(0).logging((0..3000).map(|n| n.to_string()));
        bench
            .emulator
            .script_runs(move |_| vec![failing.take().unwrap_or(talkative.clone())]);
        let host = LogHost::before(&bench.emulator);
        let message = bench.run_on(&host.platform()).await.unwrap_err();
        assert!(message.ends_with("its log:\n  the reason"), "{message}");
        assert_eq!(host.fetched.lock().unwrap().len(), 1);
    }
}

/// Counts how often the emulator gives each line, and can hold one back.
#[derive(Clone)]
struct LogHost {
    emulator: Emulator,
    /// By the line's time.
    fetched: Arc<Mutex<HashMap<String, usize>>>,
    late_until: Instant,
    /// Gives every line this time, in nanoseconds.
    instant: Option<String>,
    down: Option<Range<Instant>>,
}

impl LogHost {
    /// A line that says "late" shows only after 20 s.
    fn before(emulator: &Emulator) -> Self {
        Self {
            emulator: emulator.clone(),
            fetched: Arc::default(),
            late_until: Instant::now() + 20 * SECOND,
            instant: None,
            down: None,
        }
    }

    fn platform(&self) -> Platform {
        let credentials = credentials(&self.emulator);
        Platform::new(Client::over(self.clone(), &credentials), &credentials)
    }
}

#[async_trait]
impl Transport for LogHost {
    async fn exchange(
        &self,
        request: http::Request<Vec<u8>>,
    ) -> Result<http::Response<Vec<u8>>, TransportError> {
        let is_query = request.uri().path().contains("/loki/");
        let answer = self.emulator.exchange(request).await?;
        if !is_query {
            return Ok(answer);
        }
        if self
            .down
            .as_ref()
            .is_some_and(|down| down.contains(&Instant::now()))
        {
            return Ok(http::Response::builder()
                .status(503)
                .body(Vec::new())
                .unwrap());
        }
        let mut body: Json = serde_json::from_slice(answer.body()).unwrap();
        for stream in body["data"]["result"].as_array_mut().unwrap() {
            let entries = stream["values"].as_array_mut().unwrap();
            if Instant::now() < self.late_until {
                entries.retain(|entry| !entry[1].as_str().unwrap().contains("late"));
            }
            for entry in entries {
                if let Some(instant) = &self.instant {
                    entry[0] = json!(instant);
                }
                *self
                    .fetched
                    .lock()
                    .unwrap()
                    .entry(entry[0].to_string())
                    .or_default() += 1;
            }
        }
        Ok(answer.map(|_| body.to_string().into_bytes()))
    }
}

#[tokio::test(start_paused = true)]
async fn the_last_lines_of_one_instant_are_in_order() {
    let bench = failing_with_a_late_log();
    let mut host = LogHost::before(&bench.emulator);
    host.instant = Some(bench.emulator.now().as_nanosecond().to_string());
    let message = bench.run_on(&host.platform()).await.unwrap_err();
    assert!(message.ends_with("its log:\n  two\n  three"), "{message}");
}

#[tokio::test(start_paused = true)]
async fn following_outlasts_an_outage_of_the_log_host_even_past_the_end_of_the_run() {
    for lasts in [10 * SECOND, 5 * MINUTE] {
        let script = Attempt::exits(0).logging(["one", "two"]).lasting(lasts);
        let bench = Bench::new(json!({}), vec![script]);
        let mut host = LogHost::before(&bench.emulator);
        host.down = Some(Instant::now()..Instant::now() + 90 * SECOND);
        let (platform, over) = (host.platform(), CancellationToken::new());
        let job = platform.job(bench.inputs.job).await.unwrap();
        let start = format!("{}/job-definitions/{}/start", crate::testing::JOBS, job.id);
        bench.emulator.call("POST", &start, json!({}));
        let runs = crate::run::history::newest(&platform.client, job.id)
            .await
            .unwrap();
        let shown = Mutex::new(Vec::new());
        let listener = |event| {
            if let Event::Output(line) = event {
                shown.lock().unwrap().push(line);
            }
        };
        let watching = crate::run::logs::watch(&platform, &job, &runs, Some(9), &over, &listener);
        let ending = async {
            sleep(lasts).await;
            over.cancel();
        };
        tokio::join!(watching, ending).0.unwrap();
        assert_eq!(shown.into_inner().unwrap(), ["one", "two"]);
    }
}

/// Follows a run that prints `lines` at its start and then lasts this long. Gives what was passed on, and how
/// often a line was fetched at most.
async fn follow(lines: &[String], lasts: Duration) -> (Vec<String>, usize) {
    let mut bench = Bench::new(
        json!({}),
        vec![Attempt::exits(0).logging(lines).lasting(lasts)],
    );
    bench.options.stream_logs = true;
    let host = LogHost::before(&bench.emulator);
    let shown = Mutex::new(Vec::new());
    let listener = |event| {
        if let Event::Output(line) = event {
            shown.lock().unwrap().push(line);
        }
    };
    bench.execute(&host.platform(), &listener).await.unwrap();
    assert_eq!(bench.emulator.snapshot().tokens, Vec::<Json>::new());
    let most = host.fetched.lock().unwrap().values().copied().max();
    (shown.into_inner().unwrap(), most.unwrap())
}

#[tokio::test(start_paused = true)]
async fn following_a_log_shows_each_line_once_and_fetches_it_at_most_three_times() {
    let lines: Vec<_> = (0..5200).map(|n| n.to_string()).collect();
    for lasts in [5 * SECOND, MINUTE] {
        assert_eq!(follow(&lines, lasts).await, (lines.clone(), 3));
    }
}

#[tokio::test(start_paused = true)]
async fn a_line_that_arrives_out_of_order_is_still_shown() {
    let lines = ["first", "late", "last"].map(str::to_owned);
    for lasts in [20 * SECOND, 25 * MINUTE] {
        assert_eq!(follow(&lines, lasts).await.0, ["first", "last", "late"]);
    }
}

#[tokio::test(start_paused = true)]
async fn no_token_is_used_for_so_long_that_it_could_be_taken_for_abandoned() {
    let mut bench = Bench::lasting(45 * MINUTE);
    bench.options.stream_logs = true;
    bench.run().await.unwrap();
    let calls = bench.emulator.calls();
    assert_eq!(calls.iter().filter(|call| is_token_create(call)).count(), 5);
    assert_eq!(bench.emulator.snapshot().tokens, Vec::<Json>::new());
}

#[tokio::test(start_paused = true)]
async fn a_later_reader_deletes_only_the_tokens_that_are_surely_abandoned() {
    let bench = failing_with_a_late_log();
    let make = |name: &str| {
        let token = json!({ "project_id": bench.emulator.account().project_id, "name": name });
        bench.emulator.call("POST", TOKENS, token);
    };
    make("scwjobs-logs-0000000a");
    make("scwjobs-logs-grafana");
    sleep(8 * 24 * 60 * MINUTE).await;
    make("scwjobs-logs-0000000b");
    make("scwjobs-logs-brief-0000000c");
    sleep(40 * MINUTE).await;
    make("scwjobs-logs-brief-0000000d");

    bench.run().await.unwrap_err();
    let tokens = bench.emulator.snapshot().tokens;
    let names: Vec<_> = tokens.iter().map(|token| &token["name"]).collect();
    assert_eq!(
        names,
        [
            "scwjobs-logs-grafana",
            "scwjobs-logs-0000000b",
            "scwjobs-logs-brief-0000000d"
        ]
    );
}
