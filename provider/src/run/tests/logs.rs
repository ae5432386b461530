//! A failed run's last lines, and the token with which they are read.

use super::*;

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
