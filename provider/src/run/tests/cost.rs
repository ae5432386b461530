//! Few requests, however long the run, its history or its list of replicas.

use super::*;

#[tokio::test(start_paused = true)]
async fn the_default_wait_covers_a_day_long_job_with_retries_in_few_requests() {
    let day = |code| Attempt::exits(code).lasting(24 * 60 * MINUTE - Duration::from_secs(1));
    let bench = Bench::new(
        json!({ "retry_policy": { "max_retries": 1 } }),
        vec![day(1), day(0)],
    );
    assert_eq!(bench.run().await.unwrap()[0].attempts, Some(2));
    // Fifteen polls a minute, and the quick ones at the start.
    assert!(bench.emulator.calls().len() < 15 * 48 * 60 + 150);
}

#[tokio::test(start_paused = true)]
async fn the_end_of_a_run_is_noticed_within_a_second_of_the_paused_clock_or_five_if_it_is_long() {
    for (seconds, delay) in [(1, 1), (7, 1), (45, 1), (601, 5), (3602, 5), (3603, 5)] {
        let bench = Bench::lasting(Duration::from_secs(seconds));
        let began = Instant::now();
        let run = &bench.run().await.unwrap()[0];
        let lasted = run
            .terminated_at
            .unwrap()
            .duration_since(run.created_at.unwrap())
            .unsigned_abs();
        assert!(began.elapsed() <= lasted + delay * SECOND);
    }
}

#[tokio::test(start_paused = true)]
async fn ten_times_the_replicas_cost_no_more_requests() {
    let mut counts = Vec::new();
    for replicas in [40, 400] {
        let mut bench = Bench::lasting(Duration::from_secs(10));
        bench.emulator.set_run_quota(400);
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
    let _fault = break_first(&bench.emulator, 1, is_start, Fault::DropAfter);
    bench.run_and_get_killed(Duration::from_secs(10)).await;
    bench.run().await.unwrap();
    bench.start_by_hand();
    bench.destroy_job().await;

    let calls = bench.emulator.calls();
    assert_eq!(calls.iter().filter(|call| is_start(call)).count(), 1);
    assert!(calls.iter().all(|call| !call.query.contains("page=2")));
    assert_eq!(bench.emulator.snapshot().definitions.len(), 0);
}

#[tokio::test(start_paused = true)]
async fn resources_that_wait_on_one_job_share_their_polls_and_their_looks_for_contenders() {
    for is_keyed in [false, true] {
        let bench = lagging(Duration::ZERO, 40 * SECOND);
        let process = &platform(&bench.emulator);
        let bench = &bench;
        let resources = (0..10).map(|number| async move {
            sleep(number * Duration::from_millis(370)).await;
            let inputs = Inputs {
                idempotency_key: is_keyed.then(|| number.to_string()),
                ..bench.inputs.clone()
            };
            let mut leftovers = Leftovers::default();
            execute(process, &inputs, &bench.options, &mut leftovers, &|_| {})
                .await
                .unwrap();
        });
        futures::future::join_all(resources).await;
        assert_eq!(bench.states(), ["succeeded"; 10]);
        // One alone polls about 200 times.
        let requests = bench.emulator.calls().len();
        assert!(requests < 400, "{requests}");
    }
}
