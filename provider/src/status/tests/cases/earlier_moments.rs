//! What a monitor asks, to judge the moments between two of its passes.

use super::*;
use crate::{
    platform::{job_key::Life, trouble::Trouble},
    status::past::{Outcome, Piece},
};

fn past(run: &Run) -> Past {
    Past::of(run, &manual()).unwrap()
}

#[test]
fn a_run_is_seen_as_it_was_at_each_second() {
    let failed = past(&Run {
        started_at: Some(at(20)),
        ..ending(run(10, "failed"), 30)
    });
    let then = |second| {
        let run = failed.as_of(at(second))?;
        Some((
            run.awaits_retry(at(30)),
            run.began_at,
            run.settled_at(),
            run.outcome,
        ))
    };
    let waiting = Some((false, None, None, Outcome::Waiting(at(10))));
    let running = Some((false, Some(at(20)), None, Outcome::Running));
    assert_eq!([9, 10, 19].map(then), [None, waiting.clone(), waiting]);
    assert_eq!([20, 29].map(then), [running.clone(), running]);
    assert_eq!(
        then(30),
        Some((true, Some(at(20)), Some(at(50)), failed.outcome.clone()))
    );
    assert!(!past(&over_quota(10)).as_of(at(10)).unwrap().is_over_quota);
}

#[test]
fn a_run_that_waits_for_a_later_attempt_was_running_before() {
    let retried = past(&Run {
        started_at: Some(at(20)),
        updated_at: Some(at(30)),
        ..run(10, "queued")
    });
    let outcome = |second| retried.as_of(at(second)).unwrap().outcome;
    assert_eq!(
        [29, 30].map(outcome),
        [Outcome::Running, Outcome::Waiting(at(30))]
    );
}

#[test]
fn it_learns_which_runs_and_firings_have_no_counterpart() {
    let runs = [run(ONE, "succeeded"), run(ONE + 2000, "succeeded")];
    let (scheduled, missed) = judged(&hourly(), &runs, TWO + 10, |case| {
        let scheduled = Vec::from_iter(case.runs().map(|(_, is_scheduled)| is_scheduled));
        (scheduled, case.firings_without_run(at(1)))
    });
    assert_eq!((scheduled, missed), (vec![true, false], vec![at(TWO)]));
}

#[test]
fn a_failure_that_no_schedule_started_names_its_piece_of_work() {
    let found = problems(&manual(), &[task(run(10, "failed"), "new")], 1000).remove(0);
    assert!(matches!(found.piece, Some(Piece::Task { key, .. }) if &*key == "a"));
}

#[test]
fn a_key_is_a_problem_in_the_last_quarter_of_a_short_life() {
    let key = Trouble::Expiring(Life::new(at(0), at(4 * ONE)).unwrap());
    let kind = |second| judge::problem_of(key, USUAL, at(second)).map(|it| it.kind);
    assert_eq!(
        [3 * ONE - 1, 3 * ONE].map(kind),
        [None, Some(Kind::Expiring)]
    );
}
