//! One run, whatever happens to the start or to the process.

use super::*;

/// The start takes effect, and its answer does not say so.
fn lost_answers() -> Vec<Fault> {
    vec![
        Fault::DropAfter,
        Fault::HangAfter,
        Fault::ApplyThenAnswer {
            status: 502,
            body: Json::Null,
        },
        Fault::ApplyThenAnswer {
            status: 200,
            body: json!({ "job_runs": [] }),
        },
    ]
}

/// The start has no effect.
fn lost_requests() -> Vec<Fault> {
    vec![
        Fault::DropBefore,
        answer(429, Json::Null),
        answer(503, Json::Null),
    ]
}

#[tokio::test(start_paused = true)]
async fn whatever_happens_to_the_start_there_is_exactly_one_run_for_each_replica() {
    for fault in [lost_answers(), lost_requests()].concat() {
        for replicas in [1, 3] {
            let mut bench = Bench::lasting(MINUTE);
            bench.inputs.replicas = replicas;
            let _fault = break_first(&bench.emulator, 1, is_start, fault.clone());
            assert_eq!(bench.run().await.unwrap().len() as i64, replicas);
            assert_eq!(bench.states(), vec!["succeeded"; replicas as usize]);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn without_an_echo_of_the_marker_there_are_never_two_runs() {
    for fault in lost_answers() {
        let bench = Bench::lasting(MINUTE);
        bench.emulator.echo_run_environment(false);
        let _fault = break_first(&bench.emulator, 1, is_start, fault);
        assert!(bench.run().await.unwrap_err().contains(&bench.run_id(0)));
        assert_eq!(bench.states().len(), 1);
    }
    for fault in lost_requests() {
        let bench = Bench::lasting(MINUTE);
        bench.emulator.echo_run_environment(false);
        let _fault = break_first(&bench.emulator, 1, is_start, fault);
        bench.run().await.unwrap();
        assert_eq!(bench.states().len(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn somebody_elses_run_is_not_taken_for_a_start_that_was_lost() {
    let bench = Bench::lasting(MINUTE);
    bench.run().await.unwrap();
    let _fault = break_first(&bench.emulator, 1, is_start, Fault::DropBefore);
    let (ours, ()) = tokio::join!(bench.run(), async {
        sleep(Duration::from_secs(1)).await;
        bench.start_by_hand();
    });
    assert_eq!(bench.states().len(), 3);
    assert_eq!(ours.unwrap()[0].id.to_string(), bench.run_id(2));
}

#[tokio::test(start_paused = true)]
async fn a_killed_wait_is_picked_up_with_all_its_replicas() {
    let mut bench = Bench::lasting(10 * MINUTE);
    bench.inputs.replicas = 3;
    bench.run_and_get_killed(MINUTE).await;
    bench
        .emulator
        .finish_run(&bench.run_id(0), Outcome::Exit(1));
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
        bench.emulator.set_readings([Reading::FailedBeforeRetry]);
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
async fn exclusive_instances_run_one_at_a_time_and_each_gets_the_whole_timeout() {
    let mut bench = Bench::lasting(4 * MINUTE);
    bench.options.exclusive = true;
    bench.options.timeout = Some(5 * MINUTE);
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
    assert!(bench.run().await.unwrap_err().contains("differs in `args`"));
    bench
        .options
        .own_runs
        .remember(marker::Marker::on(&first[0]).unwrap());
    assert_eq!(bench.run().await.unwrap()[0].id, first[0].id);
    assert_eq!(bench.states(), ["failed", "succeeded"]);
}

#[tokio::test(start_paused = true)]
async fn an_unfinished_run_with_the_key_is_picked_up_rather_than_superseded() {
    let mut bench = Bench::lasting(10 * MINUTE);
    bench.inputs.idempotency_key = Some("v1".to_owned());
    bench.options.wait = None;
    let first = bench.run().await.unwrap()[0].id;
    let process = platform(&bench.emulator);
    bench.options.own_runs = OwnRuns::presuming(first, &bench.inputs);
    bench.inputs.args = vec!["other".to_owned()];
    bench.options.wait = Some(WaitUntil::Ended);
    let mut leftovers = Leftovers {
        superseded: vec![process.id(first)],
        attempt: None,
    };
    let again = execute(
        &process,
        &bench.inputs,
        &bench.options,
        &mut leftovers,
        &|_| {},
    )
    .await;
    assert_eq!(again.unwrap()[0].id, first);
    assert_eq!(bench.states(), ["succeeded"]);
}

#[tokio::test(start_paused = true)]
async fn the_key_is_checked_again_after_an_exclusive_wait() {
    let mut bench = Bench::lasting(2 * MINUTE);
    bench.start_by_hand();
    bench.inputs.idempotency_key = Some("v1".to_owned());
    let exclusive = Options {
        exclusive: true,
        ..bench.options.clone()
    };
    let process = platform(&bench.emulator);
    let mut leftovers = Leftovers::default();
    let (waiter, other) = tokio::join!(
        execute(&process, &bench.inputs, &exclusive, &mut leftovers, &|_| {}),
        async {
            sleep(MINUTE).await;
            bench.run().await
        }
    );
    assert_eq!(waiter.unwrap()[0].id, other.unwrap()[0].id);
    assert_eq!(bench.states().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_run_with_the_key_that_is_still_stopping_is_waited_for() {
    let mut bench = Bench::lasting(MINUTE);
    bench.inputs.idempotency_key = Some("v1".to_owned());
    bench.run_and_get_killed(Duration::from_secs(10)).await;

    bench.emulator.call(
        "POST",
        &format!("{JOBS}/job-runs/{}/stop", bench.run_id(0)),
        json!({}),
    );
    bench
        .emulator
        .watch(|snapshot| assert_eq!(snapshot.runs[0]["state"], "interrupted"));
    bench.run().await.unwrap();
    assert_eq!(bench.states(), ["interrupted", "succeeded"]);
}
