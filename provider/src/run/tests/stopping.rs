//! Ctrl-C and destroy.

use super::*;

/// An unmarked run shows a failure, and is about to be retried.
async fn before_a_retry_in_place() -> Bench {
    let script = vec![Attempt::exits(1), Attempt::endless()];
    let bench = Bench::new(json!({ "retry_policy": { "max_retries": 2 } }), script);
    bench.emulator.set_readings([Reading::FailedBeforeRetry]);
    bench.start_by_hand();
    while bench.states() != ["failed"] {
        sleep(Duration::from_millis(100)).await;
    }
    bench
}

/// Each try is an attempt of the same firing of a pipeline.
fn long_step() -> Bench {
    let mut bench = Bench::lasting(10 * MINUTE);
    bench.options.firing = Some(Firing {
        id: Uuid::nil(),
        at: None,
    });
    bench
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
        bench.destroy_job().await;
        assert_eq!(
            bench.emulator.snapshot().definitions.len(),
            0,
            "after {millis} ms"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_run_that_looks_like_a_retry_does_not_hide_the_real_one_from_a_stop() {
    let bench = before_a_retry_in_place().await;
    bench.start_by_hand();
    let process = platform(&bench.emulator);
    let job = process.job(bench.inputs.job).await.unwrap();
    stop_all(&process, &job, &mut drop).await.unwrap();
    sleep(MINUTE).await;
    assert_eq!(bench.states(), ["interrupted"; 2]);
}

#[tokio::test(start_paused = true)]
async fn nor_from_whoever_asks_whether_the_failure_is_final() {
    let bench = before_a_retry_in_place().await;
    let process = platform(&bench.emulator);
    let job = process.job(bench.inputs.job).await.unwrap();
    let newest = async || history::newest(&process.client, job.id).await.unwrap();
    let failed = newest().await.remove(0);
    bench.start_by_hand();
    let other = newest().await.remove(0).id.to_string();
    bench.emulator.finish_run(&other, Outcome::Exit(0));
    let unfinished = unfinished_attempt(&process, &job, &failed).await.unwrap();
    assert_eq!(unfinished.map(|run| run.id), Some(failed.id));
}

#[tokio::test(start_paused = true)]
async fn nor_where_the_real_retry_is_a_new_run() {
    let retried = json!({ "retry_policy": { "max_retries": 2 } });
    let bench = Bench::new(retried, vec![Attempt::endless()]);
    bench.emulator.set_readings([Reading::RetryAsNewRun]);
    let process = platform(&bench.emulator);
    let job = process.job(bench.inputs.job).await.unwrap();
    let newest = async || history::newest(&process.client, job.id).await.unwrap();
    let finish = |run: &Run, code| {
        let outcome = Outcome::Exit(code);
        bench.emulator.finish_run(&run.id.to_string(), outcome);
    };
    bench.start_by_hand();
    sleep(MINUTE).await;
    bench.start_by_hand();
    sleep(Duration::from_secs(1)).await;
    let runs = newest().await;
    finish(&runs[1], 1);
    sleep(Duration::from_secs(10)).await;
    finish(&runs[0], 0);
    sleep(MINUTE).await;
    let runs = newest().await;
    let unfinished = unfinished_attempt(&process, &job, &runs[2]).await.unwrap();
    assert_eq!(unfinished.map(|run| run.id), Some(runs[0].id));
}

#[tokio::test(start_paused = true)]
async fn a_step_that_was_stopped_is_not_started_again_in_its_firing() {
    let bench = long_step();
    assert!(bench.run_and_get_interrupted(MINUTE).await.0.is_err());
    let (again, _) = bench.run_and_get_interrupted(MINUTE).await;
    assert_eq!(bench.states(), ["interrupted"]);
    assert!(again.unwrap_err().contains("A retry does not start it"));
}

#[tokio::test(start_paused = true)]
async fn nor_if_lists_still_show_it_going() {
    let bench = long_step();
    let list_meanwhile = async {
        sleep(MINUTE / 2).await;
        let path = format!("{JOBS}/job-runs?job_definition_id={}", bench.inputs.job);
        bench.emulator.call("GET", &path, Json::Null).1
    };
    let (_, stale) = tokio::join!(bench.run_and_get_interrupted(MINUTE), list_meanwhile);
    sleep(Duration::from_secs(5)).await;
    let is_list = |call: &Call| call.path.ends_with("/job-runs");
    let _fault = break_first(&bench.emulator, 3, is_list, answer(200, stale));
    let (again, _) = bench.run_and_get_interrupted(MINUTE).await;
    assert_eq!(bench.states(), ["interrupted"]);
    assert!(again.unwrap_err().contains("A retry does not start it"));
}

#[tokio::test(start_paused = true)]
async fn ctrl_c_at_any_moment_returns_within_seconds_and_leaves_nothing_going() {
    for millis in (100..14_000).step_by(300) {
        let mut bench = Bench::new(
            json!({ "retry_policy": { "max_retries": 5 } }),
            vec![Attempt::exits(1).lasting(Duration::from_secs(2))],
        );
        bench.options.stream_logs = true;
        let (result, took) = bench
            .run_and_get_interrupted(Duration::from_millis(millis))
            .await;
        assert!(
            result.unwrap_err().contains("The run was stopped") && took < Duration::from_secs(8),
            "at {millis} ms"
        );
        sleep(10 * MINUTE).await;
        assert_eq!(bench.states(), ["interrupted"], "at {millis} ms");
        assert_eq!(bench.emulator.snapshot().tokens.len(), 0, "at {millis} ms");
    }
}

#[tokio::test(start_paused = true)]
async fn ctrl_c_stops_a_run_whose_start_was_never_answered() {
    let bench = Bench::lasting(10 * MINUTE);
    let _fault = break_first(&bench.emulator, 1, is_start, Fault::HangAfter);
    let (result, took) = bench.run_and_get_interrupted(Duration::from_secs(5)).await;
    assert!(result.is_err() && took < Duration::from_secs(8));
    assert_eq!(bench.states(), ["interrupted"]);
}

#[tokio::test(start_paused = true)]
async fn a_silent_log_host_does_not_hold_up_the_stop() {
    let mut bench = Bench::lasting(10 * MINUTE);
    bench.options.stream_logs = true;
    let _fault = break_first(
        &bench.emulator,
        usize::MAX,
        |call| call.method == "DELETE",
        Fault::HangBefore,
    );
    assert!(
        timeout(
            Duration::from_secs(25),
            bench.run_and_get_interrupted(Duration::from_secs(20))
        )
        .await
        .is_err()
    );
    assert_eq!(bench.states(), ["interrupted"]);
}

#[tokio::test(start_paused = true)]
async fn a_run_that_succeeded_just_before_ctrl_c_counts_as_done() {
    for stop_on_cancel in [true, false] {
        let mut bench = Bench::lasting(120 * MINUTE);
        bench.options.stop_on_cancel = stop_on_cancel;
        let ((result, _), ()) = tokio::join!(bench.run_and_get_interrupted(60 * MINUTE), async {
            sleep(60 * MINUTE - Duration::from_millis(1)).await;
            bench
                .emulator
                .finish_run(&bench.run_id(0), Outcome::Exit(0));
        });
        assert_eq!(result.unwrap()[0].state, "succeeded");
    }
}

#[tokio::test(start_paused = true)]
async fn a_run_that_cannot_be_stopped_is_reported_and_picked_up_later() {
    let bench = Bench::lasting(10 * MINUTE);
    let _fault = break_first(
        &bench.emulator,
        usize::MAX,
        is_stop,
        answer(500, Json::Null),
    );
    let (result, took) = bench.run_and_get_interrupted(MINUTE).await;
    assert!(result.unwrap_err().contains("could not be stopped") && took < Duration::from_secs(9));
    bench.run().await.unwrap();
    assert_eq!(bench.states(), ["succeeded"]);
}

#[tokio::test(start_paused = true)]
async fn a_stop_that_keeps_being_refused_says_why() {
    let bench = Bench::lasting(10 * MINUTE);
    let refusal = answer(400, json!({ "message": "no stops today" }));
    let _fault = break_first(&bench.emulator, usize::MAX, is_stop, refusal);
    let (result, _) = bench.run_and_get_interrupted(MINUTE).await;
    let message = result.unwrap_err();
    assert!(message.contains("could not be stopped"), "{message}");
    assert!(message.contains("no stops today"), "{message}");
}

#[tokio::test(start_paused = true)]
async fn ctrl_c_stops_four_hundred_replicas_under_the_rate_limit() {
    let mut bench = Bench::lasting(10 * MINUTE);
    bench.emulator.set_run_quota(400);
    bench.inputs.replicas = 400;
    bench.emulator.set_rate_limit(Some(50));
    bench
        .emulator
        .set_latency(scwjobs_emulator::Latency::Recorded);
    let (result, _) = bench.run_and_get_interrupted(10 * SECOND).await;
    assert!(result.unwrap_err().contains("The run was stopped"));
    assert_eq!(bench.states(), ["interrupted"; 400]);
}

#[tokio::test(start_paused = true)]
async fn the_replica_that_a_create_could_not_stop_is_stopped_by_the_next_apply() {
    let bench = Bench::lasting(10 * MINUTE);
    let mut spared = None;
    let _fault = inject(&bench.emulator, move |call| {
        let is_spared = is_stop(call) && *spared.get_or_insert(call.path.clone()) == call.path;
        is_spared.then(|| answer(500, Json::Null))
    });
    let mut driver = Driver::new(Scwjobs, "scwjobs_job_run");
    let mut config = json!({ "job_definition_id": bench.inputs.job, "replicas": 3, "timeouts": { "create": "1m" } });
    driver
        .apply(|| platform(&bench.emulator), &config)
        .await
        .unwrap_err();
    assert!(bench.states().contains(&"running".to_owned()));

    bench.emulator.intercept(|_| None);
    config["timeouts"] = Json::Null;
    driver
        .apply(|| platform(&bench.emulator), &config)
        .await
        .unwrap();
    assert_eq!(
        bench.states(),
        [["interrupted"; 3], ["succeeded"; 3]].concat()
    );
}

/// Only an older run shows that attempts count from 0, and so that the failure which this gives is spent.
async fn spent_in_place() -> (Bench, Definition, Run) {
    let bench = Bench::new(json!({ "retry_policy": { "max_retries": 1 } }), Vec::new());
    bench.emulator.set_readings([Reading::AttemptsFromZero]);
    bench.start_by_hand();
    sleep(MINUTE).await;
    bench
        .emulator
        .script_runs(|_| vec![Attempt::exits(1), Attempt::exits(1)]);
    bench.start_by_hand();
    while bench.states() != ["succeeded", "failed"] {
        sleep(Duration::from_millis(100)).await;
    }
    let process = platform(&bench.emulator);
    let job = process.job(bench.inputs.job).await.unwrap();
    let failed = history::newest(&process.client, job.id)
        .await
        .unwrap()
        .remove(0);
    bench
        .emulator
        .script_runs(|_| vec![Attempt::exits(1), Attempt::exits(0).lasting(MINUTE / 2)]);
    bench.start_by_hand();
    (bench, job, failed)
}

#[tokio::test(start_paused = true)]
async fn the_firing_after_a_spent_failure_is_not_stopped_as_its_retry() {
    let (bench, job, failed) = spent_in_place().await;
    stop_and_wait(&platform(&bench.emulator), &job, vec![failed])
        .await
        .unwrap();
    sleep(MINUTE).await;
    assert_eq!(bench.states(), ["succeeded", "failed", "succeeded"]);
}

#[tokio::test(start_paused = true)]
async fn nor_does_its_success_pass_for_that_of_the_failure() {
    let (bench, job, failed) = spent_in_place().await;
    sleep(MINUTE).await;
    let waited = await_success(&platform(&bench.emulator), &job, failed, &drop).await;
    assert!(matches!(waited, Err(Error::Failed(_))));
}

#[tokio::test(start_paused = true)]
async fn nor_does_it_keep_the_failure_from_being_rerun() {
    let (bench, job, failed) = spent_in_place().await;
    sleep(MINUTE / 2).await;
    assert_eq!(bench.states()[2], "running");
    let process = platform(&bench.emulator);
    let going = unfinished_attempt(&process, &job, &failed).await.unwrap();
    assert_eq!(going.map(|run| run.id), None);
}

#[tokio::test(start_paused = true)]
async fn a_run_that_was_stopped_is_named_although_another_cannot_be() {
    let bench = Bench::lasting(60 * MINUTE);
    bench.start_by_hand();
    bench.start_by_hand();
    let stubborn = bench.run_id(1);
    let _fault = inject(&bench.emulator, move |call| {
        (is_stop(call) && call.path.contains(&stubborn))
            .then(|| answer(400, json!({ "message": "no" })))
    });
    let process = platform(&bench.emulator);
    let job = process.job(bench.inputs.job).await.unwrap();
    let mut warnings = Vec::new();
    let stopped = stop_all(&process, &job, &mut |it| warnings.push(it)).await;
    assert!(matches!(stopped, Err(Error::Wait { .. })));
    let [Warning::Stopped { runs, .. }] = warnings.as_slice() else {
        panic!("{warnings:?}");
    };
    let named = Vec::from_iter(runs.iter().map(|run| run.id.uuid.to_string()));
    assert_eq!(named, [bench.run_id(0)]);
}

#[tokio::test(start_paused = true)]
async fn so_is_one_that_outlasts_the_wait_for_its_end() {
    let emulator = Emulator::new(scwjobs_emulator::Options {
        timing: Timing {
            interrupting: 60 * MINUTE,
            ..Timing::default()
        },
        ..Default::default()
    });
    let bench = Bench::on(emulator, json!({}), vec![Attempt::endless()]);
    bench.start_by_hand();
    sleep(MINUTE).await;
    let process = platform(&bench.emulator);
    let job = process.job(bench.inputs.job).await.unwrap();
    let mut warnings = Vec::new();
    let stopped = stop_all(&process, &job, &mut |it| warnings.push(it)).await;
    assert!(matches!(stopped, Err(Error::Wait { .. })));
    assert_eq!(bench.states(), ["interrupting"]);
    assert!(matches!(warnings.as_slice(), [Warning::Stopped { runs, .. }] if runs.len() == 1));
}
