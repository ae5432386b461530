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
    // Two polls a minute, and the quick ones at the start.
    assert!(bench.emulator.calls().len() < 2 * 48 * 60 + 150);
}

#[tokio::test(start_paused = true)]
async fn a_short_run_is_noticed_within_a_second_of_the_paused_clock() {
    for seconds in [1, 7, 45] {
        let bench = Bench::lasting(Duration::from_secs(seconds));
        let began = Instant::now();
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
