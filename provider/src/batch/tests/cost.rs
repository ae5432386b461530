//! Where a batch's requests go. `make bench` has the times.

use super::*;

/// The starts, and all other requests of an apply.
async fn requests(shards: usize, max_concurrent: usize, lasting: Duration) -> (usize, usize) {
    let mut bench = Bench::new(json!({ "shards": shards, "max_concurrent": max_concurrent }));
    bench.emulator.set_run_quota(400);
    bench.emulator.set_latency(Latency::Recorded);
    bench.emulator.set_rate_limit(Some(50));
    bench.script(move |_| Attempt::exits(0).lasting(lasting));
    bench.try_apply().await.unwrap();
    let calls = bench.emulator.calls();
    let starts = calls.iter().filter(|call| is_start(call)).count();
    (starts, calls.len() - starts)
}

#[tokio::test(start_paused = true)]
async fn polls_never_crowd_out_starts() {
    let (starts, others) = requests(400, 400, 2 * SECOND).await;
    assert_eq!(starts, 400);
    assert!(others < 40, "{others}");
}

#[tokio::test(start_paused = true)]
async fn long_tasks_share_one_poll_in_four_seconds() {
    let (_, others) = requests(50, 50, 10 * MINUTE).await;
    assert!(others < 65 + 10 * 60 / 4, "{others}");
}

#[tokio::test(start_paused = true)]
async fn the_end_of_a_task_that_others_have_overtaken_is_seen() {
    let mut bench = Bench::new(json!({ "shards": 1150, "max_concurrent": 400 }));
    bench.emulator.set_run_quota(400);
    bench
        .script(|key| Attempt::exits(0).lasting(if key.len() == 1 { 30 * SECOND } else { SECOND }));
    let began = Instant::now();
    bench.try_apply().await.unwrap();
    assert_eq!(bench.runs().len(), 1150);
    assert!(began.elapsed() < 40 * SECOND);
}
