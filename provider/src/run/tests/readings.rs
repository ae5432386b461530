//! Runs under the readings that differ in how a run is listed, retried or stopped.

use super::*;

fn under(reading: Reading, job: Json, script: Vec<Attempt>) -> Bench {
    let bench = Bench::new(job, script);
    bench.emulator.set_readings([reading]);
    bench
}

#[tokio::test(start_paused = true)]
async fn a_lost_start_is_found_in_a_list_that_lags() {
    let bench = lagging(8 * SECOND, 3 * SECOND);
    let _fault = break_first(&bench.emulator, 1, is_start, Fault::DropAfter);
    bench.run().await.unwrap();
    assert_eq!(bench.states(), ["succeeded"]);
}

#[tokio::test(start_paused = true)]
async fn a_start_that_a_longer_lag_let_be_sent_again_begins_once_or_fails() {
    for (lag, lost_answers) in [(20, 1), (20, 2), (40, 1), (40, 2), (40, 3)] {
        let bench = lagging(lag * SECOND, 3 * MINUTE);
        let _fault = break_first(&bench.emulator, lost_answers, is_start, Fault::DropAfter);
        assert_eq!(
            bench.run_for_warnings().await,
            ["A second run was stopped before it began"]
        );
        let runs = bench.emulator.snapshot().runs;
        assert!(
            runs[0]["state"] == "succeeded"
                && runs[1..].iter().all(|run| run["started_at"].is_null())
        );

        let bench = lagging(lag * SECOND, 3 * SECOND);
        let _fault = break_first(&bench.emulator, lost_answers, is_start, Fault::DropAfter);
        let message = bench.run().await.unwrap_err();
        assert!(
            message.contains("was started twice") && message.contains("had already begun"),
            "{message}"
        );
        let states = bench.states();
        assert!(states[0] == "succeeded" && states[1..].iter().all(|state| state == "interrupted"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_resent_start_fails_when_nothing_tells_whose_the_earlier_run_is() {
    let bench = lagging(20 * SECOND, MINUTE);
    bench.emulator.echo_run_environment(false);
    let _fault = break_first(&bench.emulator, 1, is_start, Fault::DropAfter);
    assert!(
        bench
            .run()
            .await
            .unwrap_err()
            .contains("Cannot tell whether the run started")
    );
    assert_eq!(bench.states(), ["queued", "interrupted"]);
}

#[tokio::test(start_paused = true)]
async fn a_killed_run_that_is_not_listed_yet_is_never_doubled_in_silence() {
    let mut bench = lagging(8 * SECOND, MINUTE);
    bench.inputs.idempotency_key = Some("v1".to_owned());
    bench.run_and_get_killed(SECOND).await;
    assert_eq!(
        bench.run_for_warnings().await,
        [PICKED_UP, "A second run was stopped before it began"]
    );
    assert_eq!(bench.states(), ["succeeded", "interrupted"]);

    for echoes in [true, false] {
        let bench = lagging(8 * SECOND, MINUTE);
        bench.emulator.echo_run_environment(echoes);
        bench.run_and_get_killed(SECOND).await;
        assert_eq!(
            bench.run_for_warnings().await,
            ["The job may be running twice"]
        );
    }
}

#[tokio::test(start_paused = true)]
async fn an_exclusive_run_says_so_if_a_lagging_list_hid_another() {
    let mut bench = lagging(8 * SECOND, 3 * SECOND);
    bench.options.exclusive = true;
    bench.start_by_hand();
    assert_eq!(bench.run_for_warnings().await, ["The run is not alone"]);
}

#[tokio::test(start_paused = true)]
async fn replicas_whose_retries_are_new_runs_are_picked_up_as_they_are_now() {
    let script = vec![Attempt::exits(1), Attempt::exits(0).lasting(10 * MINUTE)];
    let mut bench = under(
        Reading::RetryAsNewRun,
        json!({ "retry_policy": { "max_retries": 1 } }),
        script,
    );
    bench.inputs.replicas = 2;
    bench.run_and_get_killed(2 * MINUTE).await;
    bench.run().await.unwrap();
    assert_eq!(
        bench.states(),
        ["failed", "failed", "succeeded", "succeeded"]
    );
}

#[tokio::test(start_paused = true)]
async fn a_retry_that_cannot_be_recognised_is_mentioned() {
    let script = vec![Attempt::exits(1), Attempt::exits(0)];
    let bench = under(
        Reading::RetryAsNewRun,
        json!({ "retry_policy": { "max_retries": 1 } }),
        script,
    );
    bench.emulator.echo_run_environment(false);
    assert!(
        bench
            .run()
            .await
            .unwrap_err()
            .contains("Scaleway may yet retry it")
    );
}

#[tokio::test(start_paused = true)]
async fn exclusive_siblings_that_are_not_waited_for_run_one_at_a_time_although_lists_lag() {
    let mut bench = lagging(8 * SECOND, 3 * SECOND);
    bench.options.exclusive = true;
    bench.options.wait = None;
    let process = platform(&bench.emulator);
    futures::future::try_join_all([(); 3].map(|()| bench.run_on(&process)))
        .await
        .unwrap();
    assert_eq!(bench.states(), ["succeeded", "succeeded", "running"]);
}

#[tokio::test(start_paused = true)]
async fn a_marker_that_lists_do_not_show_is_called_out_where_it_matters() {
    for reading in [Reading::HiddenVariables, Reading::VariablesHiddenInLists] {
        let mut bench = under(reading, json!({}), vec![Attempt::exits(0).lasting(MINUTE)]);
        assert_eq!(bench.run_for_warnings().await, [""; 0]);
        bench.run_and_get_killed(10 * SECOND).await;
        assert_eq!(
            bench.run_for_warnings().await,
            ["The job may be running twice"],
            "{reading}"
        );
        bench.inputs.idempotency_key = Some("v1".to_owned());
        let refusal = bench.run().await.unwrap_err();
        assert!(refusal.contains("does not show which work"), "{refusal}");
        assert_eq!(bench.states().last().unwrap(), "interrupted");
    }
}

#[tokio::test(start_paused = true)]
async fn retries_are_waited_for_however_they_show() {
    use Reading::{AttemptsFromZero, FailedBeforeRetry, RetryAsNewRun};

    for readings in [
        vec![FailedBeforeRetry],
        vec![FailedBeforeRetry, AttemptsFromZero],
        vec![RetryAsNewRun],
        vec![RetryAsNewRun, AttemptsFromZero],
    ] {
        for (last_code, replicas) in [(0, 1), (0, 3), (7, 1), (7, 3)] {
            let script = [1, 2, last_code].map(Attempt::exits).to_vec();
            let mut bench = Bench::new(json!({ "retry_policy": { "max_retries": 2 } }), script);
            bench.emulator.set_readings(readings.clone());
            bench.inputs.replicas = replicas;
            match bench.run().await {
                Ok(runs) => {
                    assert_eq!(last_code, 0);
                    assert_eq!(runs.len() as i64, replicas);
                }
                Err(message) => assert_eq!(
                    message.matches("exit code 7").count() as i64,
                    replicas,
                    "{readings:?}: {message}"
                ),
            }
            assert!(
                bench
                    .states()
                    .iter()
                    .all(|state| state == "succeeded" || state == "failed")
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn ctrl_c_leaves_nothing_going_at_any_moment_of_a_retry() {
    for reading in [
        Reading::FailedBeforeRetry,
        Reading::RetryAsNewRun,
        Reading::IgnoredStop,
        Reading::IgnoredStateFilter,
    ] {
        for millis in (100..10_000).step_by(450) {
            let retried = json!({ "retry_policy": { "max_retries": 1 } });
            let bench = under(
                reading,
                retried,
                vec![Attempt::exits(1), Attempt::endless()],
            );
            bench
                .run_and_get_interrupted(Duration::from_millis(millis))
                .await
                .0
                .unwrap_err();
            sleep(MINUTE).await;
            assert_eq!(
                bench.states().last().unwrap(),
                "interrupted",
                "{reading} after {millis} ms"
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_timeout_that_ends_as_interrupted_gets_the_same_remedy() {
    let bench = under(
        Reading::TimeoutInterrupts,
        json!({ "job_timeout": "30s" }),
        vec![Attempt::endless()],
    );
    assert!(
        bench
            .run()
            .await
            .unwrap_err()
            .contains("raise the job's `timeout`, now 30s")
    );
}

#[tokio::test(start_paused = true)]
async fn a_lost_start_is_not_sent_again_on_a_list_that_cannot_be_read() {
    let bench = Bench::lasting(MINUTE);
    let mut is_lost = false;
    let _fault = inject(&bench.emulator, move |call| {
        if is_start(call) {
            is_lost = true;
            return Some(Fault::DropAfter);
        }
        is_lost.then(|| answer(200, json!({ "total_count": 1 })))
    });
    let message = bench.run().await.unwrap_err();
    assert!(
        message.contains("connection closed") && message.contains("`job_runs` is missing"),
        "{message}"
    );
    assert_eq!(bench.states().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_resend_does_not_hide_that_the_first_run_failed() {
    let mut bench = lagging(20 * SECOND, 3 * SECOND);
    bench.inputs.job = seed_job(
        &bench.emulator,
        json!({ "retry_policy": { "max_retries": 1 } }),
    );
    bench
        .emulator
        .set_readings([Reading::LaggingLists, Reading::AttemptsFromZero]);
    let mut scripts = vec![vec![Attempt::exits(0)], vec![Attempt::exits(1)]];
    bench.emulator.script_runs(move |_| scripts.pop().unwrap());
    let _fault = break_first(&bench.emulator, 1, is_start, Fault::DropAfter);
    assert!(bench.run().await.unwrap_err().contains("was started twice"));
}

#[tokio::test(start_paused = true)]
async fn a_refused_third_try_does_not_hide_the_second() {
    let bench = lagging(40 * SECOND, 3 * MINUTE);
    let mut faults = vec![
        answer(400, json!({ "message": "refused" })),
        Fault::DropAfter,
        Fault::DropAfter,
    ];
    let _fault = inject(&bench.emulator, move |call| {
        faults.pop_if(|_| is_start(call))
    });
    bench.run().await.unwrap();
    let calls = bench.emulator.calls();
    assert_eq!(calls.iter().filter(|call| is_start(call)).count(), 3);
    assert_eq!(bench.states(), ["succeeded", "interrupted"]);
}

#[tokio::test(start_paused = true)]
async fn every_try_of_a_start_gives_way_to_the_run_that_had_the_key() {
    let mut bench = lagging(30 * SECOND, 3 * MINUTE);
    bench.inputs.idempotency_key = Some("v1".to_owned());
    bench.run_and_get_killed(SECOND).await;
    let _fault = break_first(&bench.emulator, 1, is_start, Fault::DropAfter);
    bench.run().await.unwrap();
    assert_eq!(bench.states(), ["succeeded", "interrupted", "interrupted"]);
}

#[tokio::test(start_paused = true)]
async fn a_run_that_had_the_key_holds_it_between_its_attempts() {
    let timing = Timing {
        queued: 5 * SECOND,
        failed: 4 * SECOND,
        ..Timing::default()
    };
    let emulator = Emulator::new(scwjobs_emulator::Options {
        timing,
        ..scwjobs_emulator::Options::default()
    });
    emulator.set_readings([Reading::LaggingLists, Reading::FailedBeforeRetry]);
    let script = vec![Attempt::exits(1), Attempt::exits(0)];
    let mut bench = Bench::on(
        emulator,
        json!({ "retry_policy": { "max_retries": 1 } }),
        script,
    );
    bench.inputs.idempotency_key = Some("v1".to_owned());
    bench.run_and_get_killed(SECOND).await;
    assert!(bench.run().await.unwrap_err().contains("was started twice"));
    sleep(MINUTE).await;
    assert_eq!(bench.states(), ["succeeded", "interrupted"]);
}

#[tokio::test(start_paused = true)]
async fn two_lost_answers_far_apart_are_no_outage() {
    let bench = Bench::lasting(10 * MINUTE);
    let process = platform(&bench.emulator);
    for fault in [Fault::DropAfter, answer(503, Json::Null)] {
        let _fault = break_first(&bench.emulator, 1, is_start, fault);
        bench.run_on(&process).await.unwrap();
    }
    assert_eq!(bench.states(), ["succeeded"; 2]);
}

#[tokio::test(start_paused = true)]
async fn a_secret_is_masked_in_the_output_that_a_run_keeps_although_it_is_cut_or_spans_lines() {
    let output = [
        "hunter2-a".repeat(300),
        "hunter2-b".to_owned(),
        "hunter2-c".to_owned(),
        "the end".to_owned(),
    ];
    let mut bench = Bench::new(json!({}), vec![Attempt::exits(1).logging(&output)]);
    bench.emulator.set_log_delay(60 * MINUTE);
    bench.options.log_lines = 5;
    let process = platform(&bench.emulator);
    for value in [output[0].clone(), output[1..3].join("\n")] {
        process.client.conceal(&scaleway::Secret::new(value));
    }
    let message = bench.run_on(&process).await.unwrap_err();
    assert!(
        message.ends_with("run:\n  [redacted]\n  [redacted]\n  the end"),
        "{message}"
    );
}

#[tokio::test(start_paused = true)]
async fn a_retry_that_the_list_shows_late_is_followed() {
    let mut bench = lagging(12 * SECOND, 3 * SECOND);
    let retried = json!({ "retry_policy": { "max_retries": 1 } });
    bench.inputs.job = seed_job(&bench.emulator, retried);
    bench
        .emulator
        .set_readings([Reading::LaggingLists, Reading::RetryAsNewRun]);
    bench
        .emulator
        .script_runs(|_| vec![Attempt::exits(1).lasting(MINUTE), Attempt::exits(0)]);
    assert_eq!(
        bench.run().await.unwrap()[0].id.to_string(),
        bench.run_id(1)
    );
}
