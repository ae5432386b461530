//! What becomes of a run that makes way for another, or seems to.

use super::*;

/// The times at which a run had to be read before ours backed out for it.
fn doubts(script: &Script) -> Vec<(u64, usize)> {
    let polls = script.polls.iter();
    let doubted =
        polls.flat_map(|(time, question)| question.doubted.iter().map(|&run| (*time, index(run))));
    doubted.collect()
}

#[test]
fn a_second_time_it_backs_out_only_for_a_run_that_is_still_going() {
    let mut script = behind(Start::Foreign(1), Role::Same(0), keyed());
    script.until(1000).set(1, CANCELLED);
    script.until(2900).set(0, OVER_QUOTA);
    let next = script.until(7900).add_copy();
    script.stale = Some(script.runs[next]);
    script.until(7950).set(next, OVER_QUOTA);
    script.until(12_000);
    assert_eq!(script.start_times(), [0, 8000]);
    assert_eq!(
        (doubts(&script), script.stops.len()),
        (vec![(9000, next)], 1)
    );
}

#[test]
fn to_stop_a_later_copy_is_not_to_back_out() {
    let mut script = Script::of(Wanted {
        is_exclusive: true,
        ..keyed()
    });
    let copy = script.until(100).add_copy();
    script.until(300).set(copy, CANCELLED);
    script.until(600).add(Start::Foreign(9), Role::Unrelated);
    script.markers = Markers::Shown;
    script.until(1000);
    assert_eq!((doubts(&script), script.stops.len()), (vec![], 2));
}

#[test]
fn a_duplicate_that_the_winner_stops_is_seen_to_its_end() {
    let mut script = behind(Start::Foreign(1), Role::Same(0), keyed());
    script.set(1, State::Stopping);
    script.set(0, SUCCEEDED);
    script.until(20_000).set(1, CANCELLED);
    script.until(30_000);
    assert_eq!((script.done_at, script.stops.len()), (Some(21_000), 0));
    assert!(script.report().has_stopped_duplicate);
}

#[test]
fn its_stop_is_no_failure_until_a_list_could_show_who_had_reason_for_it() {
    let mut script = behind(Start::Foreign(1), Role::Same(0), keyed());
    script.reads_unlisted = true;
    script.set(1, CANCELLED);
    script.until(2000);
    assert_eq!(
        (script.outcome(), script.engine().drain_reason()),
        (None, None)
    );
}

#[test]
fn a_contender_that_awaits_its_retry_may_have_stopped_it() {
    let mut script = Script::with_lag(1000);
    script.add_copy();
    script.set(0, FAILED).may_be_retried = true;
    script.now = 500;
    let mut script = script.begin(keyed());
    script.until(700).set(1, CANCELLED);
    script.until(20_000);
    assert_eq!((script.starts.len(), script.outcome()), (2, None));
}

#[test]
fn a_run_whose_stop_may_yet_land_does_not_count_as_started() {
    let wanted = Wanted {
        goal: Goal::Started,
        ..exclusive()
    };
    let mut script = behind(Start::Unmarked, Role::Unrelated, wanted);
    script.refuses_stops = Some(true);
    script.until(2000).set(0, CANCELLED);
    assert_eq!(script.until(9000).outcome(), None);
    script.set(1, State::Running);
    script.until(20_000);
    assert_eq!(script.outcome(), Some(Outcome::Done));
}

#[test]
fn a_copy_that_is_being_stopped_does_not_keep_ours_from_counting_as_running() {
    let mut script = Script::of(Wanted {
        goal: Goal::Running,
        ..keyed()
    });
    script.refuses_stops = Some(true);
    script.until(100).add_copy();
    script.set(0, State::Running);
    assert_eq!(script.until(1000).outcome(), Some(Outcome::Done));
}

#[test]
fn a_run_that_has_begun_is_not_stopped_for_lack_of_markers() {
    let mut script = Script::of(keyed());
    script.set(0, State::Running);
    script.markers = Markers::Hidden;
    assert_eq!(script.until(5000).stops, []);
}

#[test]
fn each_replica_may_give_way_as_often_as_a_single_run() {
    let mut script = Script {
        markers: Markers::Shown,
        ..Script::default()
    }
    .begin(Wanted {
        replicas: 2,
        ..exclusive()
    });
    for turn in 0..100 {
        assert_eq!(script.outcome(), None);
        let other = script.add(Start::Unmarked, Role::Unrelated);
        script.until(2000 * turn + 1000).set(other - 1, CANCELLED);
        script.set(other - 2, CANCELLED);
        script.set(other, SUCCEEDED);
        script.until(2000 * turn + 2000);
    }
    assert_eq!(script.outcome(), Some(Outcome::NoTurn));
}

#[test]
fn a_contender_that_has_succeeded_may_have_stopped_its_replicas() {
    let mut script = Script::with_lag(1000);
    script.add_copy();
    script.set(0, SUCCEEDED);
    script.now = 500;
    let mut script = script.begin(Wanted {
        replicas: 2,
        ..keyed()
    });
    script.set(1, CANCELLED);
    script.set(2, CANCELLED);
    script.until(9000);
    assert_eq!((script.starts.len(), script.outcome()), (2, None));
}

/// Both programs run while our stop is refused, and lists still show the other queued when a stop's answer tells that
/// ours has succeeded.
fn succeed_beside_the_other(mut script: Script) -> Report {
    script.refuses_stops = Some(true);
    script.stale = Some(script.until(1000).runs[0]);
    script.until(5100).set(0, State::Running);
    script.set(1, State::Running);
    let run = *script.until(5200).set(1, SUCCEEDED);
    script.give(Input::Stopped { task: 0, run });
    script.until(6100).stale = None;
    assert!(script.until(30_000).done_at.is_some());
    script.report()
}

#[test]
fn after_a_stop_that_came_too_late_lists_get_time_to_show_an_overlap() {
    let report = succeed_beside_the_other(behind(Start::Foreign(1), Role::Unrelated, exclusive()));
    assert_eq!(report.overlap, Some(id(0)));
}

#[test]
fn after_a_stop_that_came_too_late_lists_get_time_to_show_a_double() {
    let report = succeed_beside_the_other(behind(Start::Foreign(1), Role::Same(0), keyed()));
    assert_eq!(report.double.map(|it| it.runs), Some([id(0), id(1)]));
}

#[test]
fn they_get_that_time_although_an_inherited_run_has_let_no_lag_be_measured() {
    let mut script = Script {
        markers: Markers::Shown,
        refuses_stops: Some(true),
        ..Script::default()
    };
    script.add(Start::Foreign(1), Role::Unrelated);
    script.add(Start::Inherited(2), Role::Same(0));
    let report = succeed_beside_the_other(script.begin(exclusive()));
    assert_eq!(report.overlap, Some(id(0)));
}
