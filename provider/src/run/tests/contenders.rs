//! Processes that run one job at the same time. The model test has their races; these are single rules.

use super::*;

const MOMENT: Duration = Duration::from_millis(100);

/// Lists lag by a second, and runs are queued for three.
fn racing(key: Option<&str>) -> Bench {
    let mut bench = lagging(SECOND, 3 * SECOND);
    bench.inputs.idempotency_key = key.map(str::to_owned);
    bench.options.exclusive = key.is_none();
    bench.options.resume = Resume::Never;
    bench
}

async fn after<T>(delay: Duration, work: impl Future<Output = T>) -> T {
    sleep(delay).await;
    work.await
}

fn begun(bench: &Bench) -> usize {
    let runs = bench.emulator.snapshot().runs;
    runs.iter()
        .filter(|run| !run["started_at"].is_null())
        .count()
}

#[tokio::test(start_paused = true)]
async fn two_that_wait_behind_a_scheduled_run_with_one_key_make_one_run() {
    let mut bench = racing(Some("v1"));
    bench.options.exclusive = true;
    bench.start_by_hand();
    sleep(MINUTE).await;
    let (one, other) = tokio::try_join!(bench.run(), after(MOMENT, bench.run())).unwrap();
    assert_eq!(one[0].id, other[0].id);
    assert_eq!(bench.states(), ["succeeded", "succeeded", "interrupted"]);
    assert_eq!(begun(&bench), 2);
}

#[tokio::test(start_paused = true)]
async fn the_winner_stops_the_run_of_a_loser_that_was_killed() {
    let bench = racing(Some("v1"));
    let (winner, ()) = tokio::join!(bench.run(), after(MOMENT, bench.run_and_get_killed(MOMENT)));
    winner.unwrap();
    assert_eq!(bench.states(), ["succeeded", "interrupted"]);
    assert_eq!(begun(&bench), 1);
}

#[tokio::test(start_paused = true)]
async fn a_loser_fails_if_the_winner_is_cancelled() {
    let bench = racing(Some("v1"));
    let (_, loser) = tokio::join!(
        bench.run_and_get_interrupted(MINUTE),
        after(MOMENT, bench.run())
    );
    assert!(loser.unwrap_err().contains("Somebody stopped it"));
    assert_eq!(bench.states(), ["interrupted"; 2]);
}

#[tokio::test(start_paused = true)]
async fn a_winner_fails_if_a_double_began_that_it_could_not_stop() {
    let bench = racing(Some("v1"));
    let _fault = break_first(
        &bench.emulator,
        usize::MAX,
        is_stop,
        answer(400, Json::Null),
    );
    let (winner, ()) = tokio::join!(bench.run(), after(MOMENT, bench.run_and_get_killed(MOMENT)));
    assert!(winner.unwrap_err().contains("ran twice under one key"));
    sleep(MINUTE).await;
    assert_eq!(bench.run_for_warnings().await, ["No run was started"]);
}

#[tokio::test(start_paused = true)]
async fn an_exclusive_run_gives_way_to_a_later_one_that_is_not_exclusive() {
    let bench = racing(None);
    let by_hand = after(MOMENT, async { bench.start_by_hand() });
    let (warnings, ()) = tokio::join!(bench.run_for_warnings(), by_hand);
    assert_eq!(warnings, [""; 0]);
    assert_eq!(bench.states(), ["interrupted", "succeeded", "succeeded"]);
}

#[tokio::test(start_paused = true)]
async fn an_exclusive_run_reports_one_that_was_started_while_it_ran() {
    let bench = racing(None);
    let by_hand = after(MINUTE, async { bench.start_by_hand() });
    let (warnings, ()) = tokio::join!(bench.run_for_warnings(), by_hand);
    assert_eq!(warnings, ["The run is not alone"]);
}

#[tokio::test(start_paused = true)]
async fn exclusive_starts_take_turns_with_all_their_replicas_whether_or_not_lists_show_markers() {
    for echoes in [true, false] {
        let mut bench = racing(None);
        bench.emulator.echo_run_environment(echoes);
        bench.inputs.replicas = 2;
        let warnings = tokio::join!(
            bench.run_for_warnings(),
            after(MOMENT, bench.run_for_warnings())
        );
        assert_eq!(warnings, (Vec::new(), Vec::new()));
        let expected = ["succeeded", "interrupted", "succeeded"].map(|state| [state; 2]);
        assert_eq!(bench.states(), expected.concat());
    }
}

#[tokio::test(start_paused = true)]
async fn a_start_that_is_not_waited_for_looks_for_contenders_for_five_seconds_at_most() {
    let mut bench = lagging(SECOND, MINUTE);
    bench.inputs.idempotency_key = Some("v1".to_owned());
    bench.options.wait = None;
    let began = Instant::now();
    let (one, other) = tokio::try_join!(bench.run(), after(MOMENT, bench.run())).unwrap();
    assert_eq!(one[0].id, other[0].id);
    assert!(
        began.elapsed() <= 5 * SECOND + MOMENT,
        "{:?}",
        began.elapsed()
    );
}

#[tokio::test(start_paused = true)]
async fn a_second_state_with_the_same_inputs_says_that_it_took_the_run() {
    let bench = Bench::lasting(10 * MINUTE);
    let (_, warnings) = tokio::join!(bench.run(), after(MINUTE, bench.run_for_warnings()));
    assert_eq!(warnings, [PICKED_UP]);
}

#[tokio::test(start_paused = true)]
async fn an_outage_does_not_stretch_the_looks_of_a_start_that_is_not_waited_for() {
    let mut bench = lagging(MINUTE, MINUTE);
    bench.inputs.idempotency_key = Some("v1".to_owned());
    bench.options.wait = None;
    let began = Instant::now();
    let _outage = inject(&bench.emulator, move |_| {
        (began.elapsed() > 2 * SECOND).then(|| answer(503, Json::Null))
    });
    assert_eq!(
        bench.run_for_warnings().await,
        ["Cannot check that the job was started only once"]
    );
    assert!(began.elapsed() < 6 * SECOND);
}
