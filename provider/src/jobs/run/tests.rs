//! The run engine under faults and over long times, on a paused clock.

use scwjobs_emulator::{Attempt, Call, Emulator, Fault, Outcome};
use serde_json::{Value as Json, json};
use tokio::time::{Instant, sleep, timeout};

use super::*;
use crate::testing::{JOBS, answer, break_first, emulator, platform, seed_job};

const MINUTE: Duration = Duration::from_secs(60);

struct Bench {
    emulator: Emulator,
    inputs: Inputs,
    options: Options,
}

impl Bench {
    fn new(job: Json, script: Vec<Attempt>) -> Self {
        let emulator = emulator();
        emulator.script_runs(move |_| script.clone());
        Self {
            inputs: Inputs {
                job: seed_job(&emulator, job),
                replicas: 1,
                ..Inputs::default()
            },
            options: Options {
                resume: true,
                ..Options::default()
            },
            emulator,
        }
    }

    fn lasting(duration: Duration) -> Self {
        Self::new(json!({}), vec![Attempt::exits(0).lasting(duration)])
    }

    async fn run_on(&self, platform: &Platform) -> Result<Vec<Run>, String> {
        let ran = execute(platform, &self.inputs, &self.options, &[], &|_| {}).await;
        ran.map_err(|failed| failed.error.to_string())
    }

    async fn run(&self) -> Result<Vec<Run>, String> {
        self.run_on(&platform(&self.emulator)).await
    }

    async fn run_and_get_killed(&self, after: Duration) {
        assert!(timeout(after, self.run()).await.is_err());
    }

    fn states(&self) -> Vec<String> {
        let runs = self.emulator.snapshot().runs;
        runs.iter()
            .map(|run| run["state"].as_str().unwrap().to_owned())
            .collect()
    }

    fn start_by_hand(&self) {
        self.emulator.call(
            "POST",
            &format!("{JOBS}/job-definitions/{}/start", self.inputs.job),
            json!({}),
        );
    }
}

fn is_start(call: &Call) -> bool {
    call.path.ends_with("/start")
}

fn is_poll(call: &Call) -> bool {
    call.path.contains("/job-runs/")
}

fn start_faults() -> [Fault; 6] {
    let accepted = Fault::ApplyThenAnswer {
        status: 502,
        body: Json::Null,
    };
    [
        Fault::DropAfter,
        Fault::HangAfter,
        accepted,
        Fault::DropBefore,
        answer(429, Json::Null),
        answer(503, Json::Null),
    ]
}

#[tokio::test(start_paused = true)]
async fn whatever_happens_to_the_start_there_is_exactly_one_run_for_each_replica() {
    for (fault, replicas) in start_faults()
        .into_iter()
        .flat_map(|fault| [(fault.clone(), 1), (fault, 3)])
    {
        let mut bench = Bench::lasting(MINUTE);
        bench.inputs.replicas = replicas;
        break_first(&bench.emulator, 1, is_start, fault);
        assert_eq!(bench.run().await.unwrap().len() as i64, replicas);
        assert_eq!(bench.states(), vec!["succeeded"; replicas as usize]);
    }
}

#[tokio::test(start_paused = true)]
async fn without_an_echo_of_the_marker_there_are_never_two_runs() {
    for (index, fault) in start_faults().into_iter().enumerate() {
        let bench = Bench::lasting(MINUTE);
        bench.emulator.echo_run_environment(false);
        break_first(&bench.emulator, 1, is_start, fault);
        let result = bench.run().await;
        let runs = bench.emulator.snapshot().runs;
        assert_eq!(runs.len(), 1);
        match index {
            0..3 => assert!(
                result
                    .unwrap_err()
                    .contains(runs[0]["id"].as_str().unwrap())
            ),
            _ => assert!(result.is_ok()),
        }
    }
}

#[tokio::test(start_paused = true)]
async fn somebody_elses_run_is_not_taken_for_a_start_that_was_lost() {
    let bench = Bench::lasting(MINUTE);
    bench.run().await.unwrap();
    break_first(&bench.emulator, 1, is_start, Fault::DropBefore);
    let (ours, ()) = tokio::join!(bench.run(), async {
        sleep(Duration::from_secs(1)).await;
        bench.start_by_hand();
    });
    let runs = bench.emulator.snapshot().runs;
    assert_eq!(
        (runs.len(), ours.unwrap()[0].id.to_string()),
        (3, runs[2]["id"].as_str().unwrap().to_owned())
    );
}

#[tokio::test(start_paused = true)]
async fn a_killed_wait_is_picked_up_with_all_its_replicas() {
    let mut bench = Bench::lasting(10 * MINUTE);
    bench.inputs.replicas = 3;
    bench.run_and_get_killed(MINUTE).await;
    bench.emulator.finish_run(
        bench.emulator.snapshot().runs[0]["id"].as_str().unwrap(),
        Outcome::Exit(1),
    );
    assert!(bench.run().await.unwrap_err().contains("Replica 1 of 3"));
    assert_eq!(bench.states(), ["failed", "succeeded", "succeeded"]);
}

#[tokio::test(start_paused = true)]
async fn a_run_is_picked_up_at_any_moment_of_its_retries() {
    for millis in (100..20_000).step_by(450) {
        let attempts = vec![
            Attempt::exits(1).lasting(Duration::from_secs(3)),
            Attempt::exits(0).lasting(MINUTE),
        ];
        let bench = Bench::new(json!({ "retry_policy": { "max_retries": 1 } }), attempts);
        bench
            .run_and_get_killed(Duration::from_millis(millis))
            .await;
        bench.run().await.unwrap();
        assert_eq!(bench.states(), ["succeeded"], "killed after {millis} ms");
    }
}

#[tokio::test(start_paused = true)]
async fn a_picked_up_run_is_not_stopped_by_a_timeout() {
    let mut bench = Bench::lasting(60 * MINUTE);
    bench.run_and_get_killed(MINUTE).await;
    bench.options.timeout = Some(MINUTE);
    assert!(bench.run().await.unwrap_err().contains("left going"));
    assert_eq!(bench.states(), ["running"]);
}

#[tokio::test(start_paused = true)]
async fn exclusive_instances_take_turns_and_each_gets_the_whole_timeout() {
    let mut bench = Bench::lasting(4 * MINUTE);
    (bench.options.exclusive, bench.options.timeout) = (true, Some(5 * MINUTE));
    bench.start_by_hand();
    bench.emulator.watch(|snapshot| {
        assert!(
            snapshot
                .runs
                .iter()
                .filter(|run| run["state"] != "succeeded")
                .count()
                <= 1
        )
    });
    let process = platform(&bench.emulator);
    futures::future::try_join_all([(); 3].map(|()| bench.run_on(&process)))
        .await
        .unwrap();
    assert_eq!(bench.states(), ["succeeded"; 4]);
}

#[tokio::test(start_paused = true)]
async fn an_idempotency_key_outlives_failures_and_holds_after_success() {
    let mut bench = Bench::new(json!({}), vec![Attempt::exits(3)]);
    bench.inputs.idempotency_key = Some("v1".to_owned());
    bench.run().await.unwrap_err();
    bench
        .emulator
        .script_runs(|_| vec![Attempt::exits(0).lasting(MINUTE)]);
    let process = platform(&bench.emulator);
    let (first, second) = tokio::try_join!(bench.run_on(&process), bench.run_on(&process)).unwrap();
    assert_eq!(first[0].id, second[0].id);
    bench.inputs.args = vec!["other".to_owned()];
    assert_eq!(bench.run().await.unwrap()[0].id, first[0].id);
    assert_eq!(bench.states(), ["failed", "succeeded"]);
}

#[tokio::test(start_paused = true)]
async fn a_failure_is_final_only_once_the_retries_are_spent() {
    let retried = json!({ "retry_policy": { "max_retries": 2 } });
    let bench = Bench::new(
        retried.clone(),
        vec![Attempt::exits(1), Attempt::exits(1), Attempt::exits(0)],
    );
    assert_eq!(bench.run().await.unwrap()[0].attempts, Some(3));
    let bench = Bench::new(
        retried,
        vec![Attempt::exits(1), Attempt::exits(2), Attempt::exits(7)],
    );
    assert!(bench.run().await.unwrap_err().contains("exit code 7"));
}

#[tokio::test(start_paused = true)]
async fn an_outage_and_a_stray_404_are_ridden_out() {
    for (times, fault) in [
        (30, answer(503, Json::Null)),
        (1, answer(404, json!({ "message": "not found" }))),
    ] {
        let bench = Bench::lasting(Duration::from_secs(20));
        break_first(&bench.emulator, times, is_poll, fault);
        assert_eq!(bench.run().await.unwrap()[0].state, "succeeded");
    }
}

#[tokio::test(start_paused = true)]
async fn an_unknown_state_means_keep_waiting() {
    let bench = Bench::lasting(Duration::from_secs(1));
    let mut left = 0..50;
    bench.emulator.intercept(move |call| {
        let id = call.path.rsplit('/').next();
        let strange =
            json!({ "id": id, "job_definition_id": id, "state": "migrating", "new_key": 1 });
        (is_poll(call) && left.next().is_some()).then(|| answer(200, strange))
    });
    assert_eq!(bench.run().await.unwrap()[0].state, "succeeded");
}

#[tokio::test(start_paused = true)]
async fn a_run_that_stays_missing_has_an_unknown_outcome() {
    let bench = Bench::lasting(60 * MINUTE);
    let (result, ()) = tokio::join!(bench.run(), async {
        sleep(MINUTE).await;
        bench
            .emulator
            .forget_run(bench.emulator.snapshot().runs[0]["id"].as_str().unwrap());
    });
    assert!(result.unwrap_err().contains("outcome unknown"));
}

#[tokio::test(start_paused = true)]
async fn each_reason_has_a_remedy() {
    for (reason, remedy) in [
        ("memory_usage_exceeded", "raise `memory`, now 256"),
        ("storage_usage_exceeded", "raise `storage`, now 1024"),
        ("timeout", "`timeout`, now 24h"),
        ("image_not_found", "alpine:3 was not found"),
        ("invalid_image", "linux/amd64"),
        ("application_not_started", "check `command`"),
        ("secret_not_found", "no longer exists"),
        ("secret_disabled", "enable it"),
        ("quota_exceeded", "ask Scaleway to raise it"),
        ("invalid_request", "check the job's sizes"),
        ("technical_error", "try again"),
        ("cancellation", "Somebody stopped it"),
        ("exited_with_error", "its log should say why"),
        ("a_reason_of_tomorrow", "look at its log"),
    ] {
        let message = Bench::new(json!({}), vec![Attempt::fails(reason)])
            .run()
            .await
            .unwrap_err();
        assert!(
            message.contains(&format!("reason {reason}")) && message.contains(remedy),
            "{message}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn an_accepted_exit_code_does_not_excuse_a_run_that_was_killed() {
    let killed = Outcome::Failure {
        reason: "memory_usage_exceeded".to_owned(),
        exit_code: Some(137),
    };
    for (outcome, passes) in [
        (Outcome::Exit(137), true),
        (Outcome::Exit(0), false),
        (killed, false),
    ] {
        let mut bench = Bench::new(
            json!({}),
            vec![Attempt {
                outcome,
                ..Attempt::exits(0)
            }],
        );
        bench.options.success_exit_codes = vec![137];
        assert_eq!(bench.run().await.is_ok(), passes);
    }
}

#[tokio::test(start_paused = true)]
async fn the_default_wait_covers_a_day_long_job_with_retries_in_few_requests() {
    let day = |code| Attempt::exits(code).lasting(24 * 60 * MINUTE - Duration::from_secs(1));
    let bench = Bench::new(
        json!({ "retry_policy": { "max_retries": 1 } }),
        vec![day(1), day(0)],
    );
    assert_eq!(bench.run().await.unwrap()[0].attempts, Some(2));
    // Two polls a minute, and the quick ones at the start.
    assert!(bench.emulator.calls().len() < 2 * 48 * 60 + 150);
}

#[tokio::test(start_paused = true)]
async fn a_short_run_is_noticed_within_a_second_of_the_paused_clock() {
    for seconds in [1, 7, 45] {
        let (bench, began) = (Bench::lasting(Duration::from_secs(seconds)), Instant::now());
        let run = &bench.run().await.unwrap()[0];
        let lasted = run
            .terminated_at
            .unwrap()
            .duration_since(run.created_at.unwrap())
            .unsigned_abs();
        assert!(began.elapsed() <= lasted + Duration::from_secs(1));
    }
}

#[tokio::test(start_paused = true)]
async fn ten_times_the_replicas_cost_no_more_requests() {
    let mut counts = Vec::new();
    for replicas in [40, 400] {
        let mut bench = Bench::lasting(Duration::from_secs(10));
        bench.inputs.replicas = replicas;
        bench.emulator.set_rate_limit(Some(50));
        assert_eq!(bench.run().await.unwrap().len() as i64, replicas);
        assert!(
            bench
                .emulator
                .calls()
                .iter()
                .all(|call| call.status == Some(200))
        );
        counts.push(bench.emulator.calls().len());
    }
    assert_eq!(counts[0], counts[1]);
}

#[tokio::test(start_paused = true)]
async fn sixty_days_of_history_are_not_read_to_start_recover_or_destroy() {
    let bench = Bench::lasting(2 * MINUTE);
    bench
        .emulator
        .seed_history(&bench.inputs.job.to_string(), 86_000);
    break_first(&bench.emulator, 1, is_start, Fault::DropAfter);
    bench.run_and_get_killed(Duration::from_secs(10)).await;
    bench.run().await.unwrap();
    bench.start_by_hand();
    let process = platform(&bench.emulator);
    let job = crate::jobs::definition::adopt(&process, bench.inputs.job)
        .await
        .unwrap()
        .unwrap()
        .job;
    crate::jobs::definition::destroy(&process, &job)
        .await
        .unwrap();

    let calls = bench.emulator.calls();
    assert_eq!(calls.iter().filter(|call| is_start(call)).count(), 1);
    assert!(calls.iter().all(|call| !call.query.contains("page=2")));
    assert_eq!(bench.emulator.snapshot().definitions.len(), 0);
}

#[tokio::test(start_paused = true)]
async fn destroy_copes_with_a_run_in_any_state_behind_pages_of_history() {
    for millis in (0..12_000).step_by(400) {
        let failing = vec![Attempt::exits(1).lasting(Duration::from_secs(2))];
        let bench = Bench::new(json!({ "retry_policy": { "max_retries": 5 } }), failing);
        bench
            .emulator
            .seed_history(&bench.inputs.job.to_string(), 2100);
        bench.start_by_hand();
        sleep(Duration::from_millis(millis)).await;
        let process = platform(&bench.emulator);
        let job = crate::jobs::definition::adopt(&process, bench.inputs.job)
            .await
            .unwrap()
            .unwrap()
            .job;
        crate::jobs::definition::destroy(&process, &job)
            .await
            .unwrap();
        assert_eq!(
            bench.emulator.snapshot().definitions.len(),
            0,
            "after {millis} ms"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn late_log_lines_are_awaited_and_the_token_goes_whatever_fails() {
    let is_token = |call: &Call| call.method == "POST" && call.path.ends_with("/tokens");
    let is_query = |call: &Call| call.path.contains("/loki/");
    let cases: [(fn(&Call) -> bool, _, _); 4] = [
        (|_| false, Fault::DropAfter, "log:\n  two\n  three"),
        (is_token, Fault::DropAfter, "could not be read"),
        (is_query, answer(500, Json::Null), "could not be read"),
        (is_query, Fault::HangBefore, "could not be read"),
    ];
    for (matches, fault, expected) in cases {
        let mut bench = Bench::new(
            json!({}),
            vec![Attempt::exits(1).logging(["one", "two", "three"])],
        );
        bench.options.log_lines = 2;
        bench.emulator.set_log_delay(Duration::from_secs(4));
        break_first(&bench.emulator, usize::MAX, matches, fault);
        let message = bench.run().await.unwrap_err();
        assert!(
            message.contains("exit code 1") && message.contains(expected),
            "{message}"
        );
        assert_eq!(bench.emulator.snapshot().tokens, Vec::<Json>::new());
    }
}
