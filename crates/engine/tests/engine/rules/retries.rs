//! Scaleway's own retries.

use engine::group_attempts;

use super::*;

/// It began at 10 s, and failed at 20 s.
fn failed(start: Start) -> Run {
    Run {
        start,
        state: FAILED,
        began_at: Some(server_time(10_000)),
        ended_at: Some(server_time(20_000)),
        may_be_retried: true,
        ..Run::default()
    }
}

fn made_at(millis: u64, start: Start) -> Run {
    Run {
        id: id(millis as usize),
        start,
        created_at: server_time(millis),
        ..Run::default()
    }
}

#[test]
fn a_retry_has_the_start_and_the_words_of_a_failure_and_is_made_as_that_ends() {
    let (marked, unmarked) = (Start::Foreign(1), Start::Unmarked);
    for (millis, start, is_retry) in [
        (17_999, marked, false),
        (18_000, marked, true),
        (900_000, marked, true),
        (35_000, unmarked, true),
        (35_001, unmarked, false),
    ] {
        assert_eq!(
            made_at(millis, start).is_retry_of(&failed(start)),
            is_retry,
            "{millis}"
        );
    }
    let (failed, retry) = (failed(marked), made_at(20_000, marked));
    assert!(
        !Run {
            start: Start::Foreign(2),
            ..retry
        }
        .is_retry_of(&failed)
    );
    assert!(!Run { words: 1, ..retry }.is_retry_of(&failed));
    assert!(
        !Run {
            id: failed.id,
            ..retry
        }
        .is_retry_of(&failed)
    );
    assert!(!retry.is_retry_of(&Run {
        may_be_retried: false,
        ..failed
    }));
    assert!(!made_at(19_000, marked).is_retry_of(&Run {
        began_at: Some(server_time(19_500)),
        ..failed
    }));
}

#[test]
fn each_failed_replica_has_one_retry() {
    let start = Start::Sent(1);
    let other = Run {
        id: id(1),
        ..failed(start)
    };
    let runs = [
        failed(start),
        other,
        made_at(20_000, start),
        made_at(21_000, start),
        made_at(22_000, start),
    ];
    assert_eq!(groups_of(&runs), [vec![0, 3], vec![1, 2], vec![4]]);
}

#[test]
fn a_retry_follows_the_failure_that_has_ended_last() {
    let start = Start::Sent(1);
    let slow = Run {
        id: id(1),
        ended_at: Some(server_time(60_000)),
        ..failed(start)
    };
    let runs = [slow, failed(start), made_at(60_000, start)];
    assert_eq!(groups_of(&runs), [vec![0, 2], vec![1]]);
}

/// Each run by its index.
fn groups_of(runs: &[Run]) -> Vec<Vec<usize>> {
    let index = |run: &Run| runs.iter().position(|each| each == run).unwrap();
    let indexes = |group: Vec<&Run>| group.into_iter().map(index).collect();
    group_attempts(runs).into_iter().map(indexes).collect()
}

/// Four failures that follow each other at once, of a job with two retries.
fn failures_in_a_row(start: Start) -> [Run; 4] {
    [0, 20_000, 40_000, 60_000].map(|millis| Run {
        state: FAILED,
        began_at: Some(server_time(millis + 5000)),
        ended_at: Some(server_time(millis + 20_000)),
        retries: 2,
        may_be_retried: true,
        ..made_at(millis, start)
    })
}

#[test]
fn an_unmarked_failure_has_no_more_retries_than_its_job_allows() {
    let mut runs = failures_in_a_row(Start::Unmarked);
    assert_eq!(groups_of(&runs), [vec![0, 1, 2], vec![3]]);
    runs[0].has_spent_retries = true;
    assert_eq!(groups_of(&runs), [vec![0], vec![1, 2, 3]]);
}

#[test]
fn a_marker_outweighs_any_count_of_attempts() {
    let mut runs = failures_in_a_row(Start::Foreign(1));
    runs[0].has_spent_retries = true;
    assert_eq!(groups_of(&runs), [[0, 1, 2, 3]]);
}

#[test]
fn the_run_after_a_spent_failure_is_not_stopped_as_its_retry() {
    let mut script = Script::default();
    script.add(Start::Unmarked, Role::Same(0));
    let run = script.set(0, FAILED);
    (run.may_be_retried, run.has_spent_retries) = (true, true);
    script.until(1000).add(Start::Unmarked, Role::Unrelated);
    let mut script = script.begin(only(Goal::Stopped));
    script.until(60_000);
    assert_eq!(
        (script.stops.len(), script.outcome()),
        (0, Some(Outcome::Done))
    );
}

#[test]
fn a_failure_with_retries_left_is_final_after_five_seconds_and_the_lag() {
    let mut script = Script::with_lag(4000).begin(Wanted::default());
    script.until(100_000).set(0, FAILED).may_be_retried = true;
    script.runs[0].run.updated_at = server_time(104_000);
    script.until(200_000);
    assert_eq!(script.list_times(100_000), every(1000, 105_000, 114_000));
    assert_eq!(
        (script.done_at, script.outcome()),
        (Some(114_000), Some(Outcome::Failed))
    );
}

#[test]
fn a_failure_from_before_holds_back_a_start_until_it_is_22_seconds_old() {
    for (now, starts_at) in [(22_000, 22_000), (21_000, 22_000), (0, 20_000)] {
        let mut script = Script::default();
        script.add_copy();
        script.set(0, FAILED).may_be_retried = true;
        script.now = now;
        let mut script = script.begin(keyed());
        script.until(60_000);
        assert_eq!(script.start_times(), [starts_at]);
    }
}

#[test]
fn a_retry_of_a_given_run_is_followed_or_stopped() {
    for goal in [Goal::Watched, Goal::Stopped] {
        let mut script = Script::default();
        script.add(Start::Unmarked, Role::Same(0));
        script.set(0, FAILED).may_be_retried = true;
        let mut script = script.begin(only(goal));
        let retry = script.until(1000).add(Start::Unmarked, Role::Unrelated);
        script.until(1500).add(Start::Foreign(1), Role::Unrelated);
        script.until(5000).set(retry, CANCELLED);
        script.until(60_000);
        let is_stop = goal == Goal::Stopped;
        assert_eq!(
            script.stops,
            Vec::from_iter(is_stop.then_some((1250, retry, StopReason::Asked)))
        );
        assert_eq!(
            script.outcome(),
            Some(if is_stop {
                Outcome::Done
            } else {
                Outcome::Cancelled
            })
        );
        // It waits for as long as a retry in place could take to show.
        assert_eq!(
            (script.report().elected[0].run, script.done_at),
            (id(retry), Some(20_000))
        );
    }
}

#[test]
fn a_run_that_looked_like_a_retry_is_let_go_once_the_given_one_is_retried_in_place() {
    let mut script = Script::default();
    script.add(Start::Unmarked, Role::Same(0));
    script.set(0, FAILED).may_be_retried = true;
    let mut script = script.begin(only(Goal::Watched));
    script.until(1000).add(Start::Unmarked, Role::Unrelated);
    script.set(1, FAILED).may_be_retried = true;
    script.until(2000).set(0, SUCCEEDED);
    script.until(60_000);
    assert_eq!(
        (script.outcome(), script.report().elected.len()),
        (Some(Outcome::Done), 1)
    );
}

#[test]
fn a_stop_looks_out_for_a_retry_in_place_although_an_unmarked_run_looked_like_one() {
    let mut script = Script::default();
    script.add(Start::Unmarked, Role::Same(0));
    script.set(0, FAILED).may_be_retried = true;
    let mut script = script.begin(only(Goal::Stopped));
    let other = script.until(1000).add(Start::Unmarked, Role::Unrelated);
    script.until(2000).set(other, CANCELLED);
    script.until(4000).set(0, State::Queued);
    script.until(6000).set(0, CANCELLED);
    script.until(60_000);
    assert_eq!(script.stops.last(), Some(&(5000, 0, StopReason::Asked)));
    assert_eq!(script.outcome(), Some(Outcome::Done));
}

#[test]
fn a_retry_that_is_picked_up_fails_its_task() {
    let mut script = Script::default();
    script.add(Start::Foreign(1), Role::Same(0));
    script.set(0, FAILED).may_be_retried = true;
    script.until(1000).add(Start::Foreign(1), Role::Same(0));
    let mut script = script.begin(keyed());
    script.until(2000).set(1, FAILED);
    script.until(9000);
    assert_eq!(
        (script.starts.len(), script.outcome()),
        (0, Some(Outcome::Failed))
    );
}

#[test]
fn ctrl_c_stops_a_retry_that_is_yet_to_come() {
    let mut script = Script::of(Wanted::default());
    script.set(0, FAILED).may_be_retried = true;
    script.until(1000).interrupt(true);
    script.until(3000).set(0, State::Queued);
    assert_eq!(script.until(9000).stops, [(4000, 0, StopReason::GivenUp)]);
}

#[test]
fn a_marked_failure_is_over_once_its_retry_has_followed() {
    let mut script = Script::of(Wanted::default());
    script.until(1000).set(0, FAILED).may_be_retried = true;
    let retry = script.until(2000).add(Start::Sent(1), Role::Same(0));
    assert_eq!(script.until(4000).report().pending, [id(retry)]);
}

#[test]
fn the_run_after_the_last_retry_is_not_followed() {
    let mut script = Script::default();
    for (attempt, second) in [(0, 1), (1, 2), (2, 3)] {
        script.add(Start::Unmarked, Role::Same(0));
        script
            .until(1000 * second)
            .set(attempt, FAILED)
            .may_be_retried = true;
    }
    let next = script.add(Start::Unmarked, Role::Unrelated);
    let script = script.begin(only(Goal::Watched));
    assert!(!script.report().pending.contains(&id(next)));
}

#[test]
fn a_queued_retry_has_begun_with_its_first_attempt_and_so_gives_way_to_nobody() {
    let mut script = Script::of(exclusive());
    script.markers = Markers::Shown;
    script.until(1000).set(0, FAILED).may_be_retried = true;
    script.until(2000).add(Start::Sent(1), Role::Same(0));
    script.add(Start::Foreign(9), Role::Unrelated);
    assert_eq!(script.until(5000).stops, []);
}
