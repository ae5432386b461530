//! A key names one piece of work, and is found wherever it is in the history.

use jiff::{SignedDuration, Timestamp};
use scwjobs_emulator::Latency;

use super::*;

fn keyed(mut bench: Bench) -> Bench {
    bench.inputs.idempotency_key = Some("v1".to_owned());
    bench
}

fn pages_read(bench: &Bench) -> usize {
    let calls = bench.emulator.calls();
    calls
        .iter()
        .filter(|call| call.query.contains("page=2"))
        .count()
}

#[tokio::test(start_paused = true)]
async fn siblings_with_one_key_and_other_work_fail_although_lists_lag_and_nobody_waits() {
    for wait in [None, Some(WaitUntil::Ended)] {
        let mut bench = keyed(lagging(8 * SECOND, 3 * SECOND));
        bench.options.wait = wait;
        let process = platform(&bench.emulator);
        bench.inputs.args = vec!["hunter2-a".to_owned()];
        bench.run_on(&process).await.unwrap();
        bench.inputs.args = vec!["hunter2-b".to_owned()];
        let message = bench.run_on(&process).await.unwrap_err();
        assert!(
            message.contains("differs in `args`") && message.contains("each.key"),
            "{message}"
        );
        assert!(!message.contains("hunter2"), "{message}");
        assert_eq!(bench.states().len(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_run_with_a_marker_of_the_first_form_has_done_the_work_or_clashes() {
    let mut bench = keyed(Bench::lasting(MINUTE));
    let marker = json!({ "TF_RUN_KEY": "key-161078e42e8fef3ba4b9c984035baa2e.0a1b2c3d" });
    let start = json!({ "args": ["a"], "environment_variables": marker });
    let path = format!("{JOBS}/job-definitions/{}/start", bench.inputs.job);
    bench.emulator.call("POST", &path, start);

    bench.inputs.args = vec!["a".to_owned()];
    assert_eq!(bench.run_for_warnings().await, [PICKED_UP]);
    assert_eq!(bench.run_for_warnings().await, ["No run was started"]);
    bench.inputs.args = vec!["b".to_owned()];
    assert!(bench.run().await.unwrap_err().contains("names other work"));
    assert_eq!(bench.states(), ["succeeded"]);
}

#[tokio::test(start_paused = true)]
async fn a_keyed_run_that_awaits_its_retry_is_not_doubled_whatever_the_local_clock_says() {
    for skew in [-120, -2, 2] {
        let emulator = Emulator::new(scwjobs_emulator::Options {
            starts_at: Some(Timestamp::now() + SignedDuration::from_mins(skew)),
            timing: Timing {
                failed: 4 * SECOND,
                ..Timing::default()
            },
            ..Default::default()
        });
        emulator.set_readings([Reading::FailedBeforeRetry]);
        let retried = json!({ "retry_policy": { "max_retries": 1 } });
        let bench = keyed(Bench::on(
            emulator,
            retried,
            vec![Attempt::exits(1), Attempt::exits(0)],
        ));
        bench.run_and_get_killed(Duration::from_millis(6500)).await;
        assert_eq!(bench.states(), ["failed"]);
        bench.run().await.unwrap();
        assert_eq!(bench.states(), ["succeeded"], "{skew} minutes");
    }
}

#[tokio::test(start_paused = true)]
async fn a_page_of_new_runs_during_the_search_does_not_end_it() {
    let bench = keyed(Bench::lasting(SECOND));
    bench.emulator.set_readings([Reading::SmallPages]);
    bench.run().await.unwrap();
    sleep(600 * MINUTE).await;
    let job = bench.inputs.job.to_string();
    bench.emulator.seed_history(&job, 250);

    let console = bench.emulator.clone();
    console.set_run_quota(400);
    let mut burst = Some(json!({ "replicas": 100 }));
    bench.emulator.intercept(move |call| {
        if let Some(start) = burst.take_if(|_| call.query.contains("page=2")) {
            console.call(
                "POST",
                &format!("{JOBS}/job-definitions/{job}/start"),
                start,
            );
        }
        None
    });
    assert_eq!(bench.run_for_warnings().await, ["No run was started"]);
    assert_eq!(bench.states().len(), 351);
}

#[tokio::test(start_paused = true)]
async fn a_process_reads_the_whole_history_once_for_a_key() {
    let mut bench = keyed(Bench::lasting(MINUTE));
    bench.options.exclusive = true;
    bench
        .emulator
        .seed_history(&bench.inputs.job.to_string(), 2500);
    bench.start_by_hand();
    bench.run().await.unwrap();
    assert_eq!(pages_read(&bench), 1);
}

#[tokio::test(start_paused = true)]
async fn the_search_ends_at_the_time_limit_and_starts_nothing() {
    let mut bench = keyed(Bench::lasting(MINUTE));
    bench
        .emulator
        .seed_history(&bench.inputs.job.to_string(), 200);
    bench.emulator.set_readings([Reading::ShortPages]);
    bench
        .emulator
        .set_latency(scwjobs_emulator::Latency::Recorded);
    bench.options.timeout = Some(2 * SECOND);
    let message = bench.run().await.unwrap_err();
    assert!(
        message.contains("search the job's history") && message.contains("2s"),
        "{message}"
    );
    assert_eq!(bench.states().len(), 200);
}

#[tokio::test(start_paused = true)]
async fn the_same_key_on_another_job_does_not_keep_the_old_run_going() {
    let mut bench = keyed(Bench::lasting(60 * MINUTE));
    bench.options.wait = Some(WaitUntil::Running);
    let process = platform(&bench.emulator);
    let first = bench.run().await.unwrap()[0].id;

    bench.inputs.job = seed_job(&bench.emulator, json!({}));
    let mut leftovers = Leftovers {
        superseded: vec![process.id(first)],
        attempt: None,
    };
    execute(
        &process,
        &bench.inputs,
        &bench.options,
        &mut leftovers,
        &|_| {},
    )
    .await
    .unwrap();
    assert_eq!(
        process.client.run(first).await.unwrap().state,
        "interrupted"
    );
}

/// Applies a resource under the key, with this argument and this trigger.
async fn apply(driver: &mut Driver<Scwjobs>, bench: &Bench, argument: &str, trigger: &str) -> bool {
    let config = json!({
        "job_definition_id": bench.inputs.job, "idempotency_key": "v1", "args": [argument], "triggers": { "n": trigger },
    });
    driver
        .apply(|| platform(&bench.emulator), &config)
        .await
        .is_ok()
}

#[tokio::test(start_paused = true)]
async fn a_run_that_a_resource_only_took_is_not_its_own() {
    let bench = Bench::lasting(MINUTE);
    let [mut starter, mut taker] = [(); 2].map(|()| Driver::new(Scwjobs, "scwjobs_job_run"));
    assert!(apply(&mut starter, &bench, "all", "1").await);
    assert!(apply(&mut taker, &bench, "all", "1").await);
    assert!(apply(&mut starter, &bench, "a", "1").await);
    assert!(!apply(&mut taker, &bench, "b", "1").await);
    assert_eq!(bench.states().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn the_run_in_a_state_of_version_0_is_its_own_only_if_it_has_its_overrides() {
    for (stored_argument, is_own) in [("a", true), ("b", false)] {
        let bench = Bench::lasting(MINUTE);
        let mut driver = Driver::new(Scwjobs, "scwjobs_job_run");
        assert!(apply(&mut driver, &bench, "a", "1").await);
        let stored = driver.instance.as_mut().unwrap();
        stored.private.clear();
        stored.values["args"] = json!([stored_argument]);

        assert!(apply(&mut driver, &bench, stored_argument, "1").await);
        let warns = driver
            .warnings
            .iter()
            .any(|each| each.summary == "The recorded run did other work");
        assert_eq!(warns, !is_own);
        for (argument, trigger) in [("b", "2"), ("c", "3")] {
            assert_eq!(apply(&mut driver, &bench, argument, trigger).await, is_own);
        }
        assert_eq!(bench.states().len(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn only_the_resource_that_started_a_keyed_run_stops_it_at_destroy() {
    let bench = Bench::lasting(60 * MINUTE);
    let config = json!({ "job_definition_id": bench.inputs.job, "idempotency_key": "v1", "wait_until": "running" });
    let [mut starter, mut taker] = [(); 2].map(|()| Driver::new(Scwjobs, "scwjobs_job_run"));
    let process = || platform(&bench.emulator);
    starter.apply(process, &config).await.unwrap();
    taker.apply(process, &config).await.unwrap();

    taker.apply(process, &Json::Null).await.unwrap();
    assert_eq!(
        taker.warnings[0].summary,
        "A run that was picked up is not stopped"
    );
    assert_eq!(bench.states(), ["running"]);
    starter.apply(process, &Json::Null).await.unwrap();
    assert_eq!(bench.states(), ["interrupted"]);
}

/// One resource leaves a key whose run is going, and another takes that key up in the same apply.
#[tokio::test(start_paused = true)]
async fn a_run_that_one_resource_counts_on_is_not_stopped_by_another_whichever_comes_first() {
    for millis in (0..2000).step_by(40) {
        let mut bench = keyed(lagging(2 * SECOND, 3 * SECOND));
        bench.options.wait = None;
        let recorded = bench.run().await.unwrap();
        sleep(MINUTE).await;
        bench.emulator.set_latency(Latency::Uneven);
        let process = platform(&bench.emulator);
        let leaving = async {
            sleep(SECOND / 2).await;
            let inputs = Inputs {
                idempotency_key: Some("v2".to_owned()),
                ..bench.inputs.clone()
            };
            let mut leftovers = Leftovers {
                superseded: vec![process.id(recorded[0].id)],
                attempt: None,
            };
            let left = execute(&process, &inputs, &bench.options, &mut leftovers, &drop).await;
            assert!(left.is_ok());
        };
        let taking = async {
            sleep(Duration::from_millis(millis)).await;
            bench.run_on(&process).await.unwrap()
        };
        let (counted, ()) = tokio::join!(taking, leaving);
        sleep(15 * MINUTE).await;
        let run = process.client.run(counted[0].id).await.unwrap();
        assert_eq!(run.state, "succeeded", "after {millis} ms");
    }
}

#[tokio::test(start_paused = true)]
async fn a_stopped_run_that_lists_still_show_going_does_not_count_for_its_key() {
    let mut bench = keyed(Bench::lasting(10 * MINUTE));
    bench.options.wait = None;
    let stopped = bench.run().await.unwrap()[0].id;
    sleep(MINUTE).await;
    let path = format!("{JOBS}/job-runs?job_definition_id={}", bench.inputs.job);
    let (_, stale) = bench.emulator.call("GET", &path, Json::Null);
    platform(&bench.emulator)
        .client
        .stop(stopped)
        .await
        .unwrap();
    sleep(10 * SECOND).await;
    let is_list = |call: &Call| call.path.ends_with("/job-runs");
    let _fault = break_first(&bench.emulator, 2, is_list, answer(200, stale));
    assert_ne!(bench.run().await.unwrap()[0].id, stopped);
}

#[tokio::test(start_paused = true)]
async fn a_retry_that_one_resource_counts_on_is_not_stopped_with_the_failure_that_another_recorded()
{
    let script = vec![Attempt::exits(1), Attempt::endless()];
    let mut bench = keyed(Bench::new(
        json!({ "retry_policy": { "max_retries": 1 } }),
        script,
    ));
    bench.emulator.set_readings([Reading::RetryAsNewRun]);
    bench.options.wait = None;
    let recorded = bench.run().await.unwrap()[0].id;
    sleep(MINUTE).await;
    let process = platform(&bench.emulator);
    bench.run_on(&process).await.unwrap();
    let leftovers = Leftovers {
        superseded: vec![process.id(recorded)],
        attempt: None,
    };
    stop::stop_leftovers(&process, &leftovers, None, &mut drop)
        .await
        .unwrap();
    assert_eq!(bench.states(), ["failed", "running"]);
}
