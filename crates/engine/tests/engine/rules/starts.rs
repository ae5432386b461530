//! Starts that are lost, refused or short.

use StartFailure::{Denied, Lost, NeverSent, Refused};

use super::*;

fn failing(mut failures: Vec<StartFailure>) -> Script {
    failures.reverse();
    Script {
        start_failures: failures,
        ..Script::default()
    }
}

#[test]
fn a_lost_start_is_sent_again_after_fifteen_seconds_and_four_times_in_all() {
    let mut script = failing(vec![Lost; 9]).begin(Wanted::default());
    script.until(200_000);
    assert_eq!(
        (script.start_times(), script.done_at),
        (every(15_000, 0, 45_000), Some(60_000))
    );
    assert_eq!(script.outcome(), Some(Outcome::StartUnconfirmed));
    assert!(script.report().has_unconfirmed_start);
}

#[test]
fn a_refused_resend_gives_the_first_more_time_and_is_the_last() {
    let mut script = failing(vec![Lost, Refused]).begin(Wanted::default());
    script.until(200_000);
    assert_eq!(
        (script.start_times(), script.done_at),
        (vec![0, 15_000], Some(30_000))
    );
    assert_eq!(script.outcome(), Some(Outcome::StartUnconfirmed));
}

#[test]
fn a_lost_start_is_found_with_all_its_replicas_or_the_rest_are_started() {
    for (found, starts) in [(2, vec![(0, 0, 2)]), (1, vec![(0, 0, 2), (15_000, 0, 1)])] {
        let mut script = failing(vec![Lost]).begin(Wanted {
            replicas: 2,
            ..Wanted::default()
        });
        for _ in 0..found {
            script.add(Start::Sent(1), Role::Same(0));
        }
        script.until(1000);
        assert_eq!(script.report().has_unconfirmed_start, found < 2);
        script.until(30_000);
        assert_eq!(script.starts, starts);
        assert!(!script.report().has_unconfirmed_start);
    }
}

#[test]
fn the_lost_start_of_an_earlier_apply_gets_its_time_to_show() {
    for (shows, starts) in [(true, vec![]), (false, vec![15_000])] {
        let mut script = Script::of(Wanted {
            has_lost_start: true,
            ..Wanted::default()
        });
        if shows {
            script.until(3000).add(Start::Inherited(7), Role::Same(0));
        }
        script.until(5000);
        assert_eq!(script.report().has_unconfirmed_start, !shows);
        script.until(30_000);
        assert_eq!(script.start_times(), starts);
        assert!(!script.report().has_unconfirmed_start);
    }
}

#[test]
fn a_new_unmarked_run_may_be_a_lost_start_unless_lists_show_markers() {
    for markers in [Markers::Unknown, Markers::Shown] {
        let mut script = Script {
            markers,
            ..failing(vec![Lost])
        };
        script.add(Start::Unmarked, Role::Unrelated);
        let mut script = script.begin(Wanted::default());
        script.until(1000).add(Start::Unmarked, Role::Unrelated);
        script.add(Start::Foreign(1), Role::Unrelated);
        script.until(20_000);
        let is_ambiguous = markers == Markers::Unknown;
        assert_eq!(
            script.outcome(),
            is_ambiguous.then(|| Outcome::StartAmbiguous(vec![id(1)]))
        );
        assert_eq!(script.done_at, is_ambiguous.then_some(15_000));
        assert_eq!(script.starts.len(), if is_ambiguous { 1 } else { 2 });
        assert_eq!(script.engine().markers(), markers);
    }
}

#[test]
fn a_resend_is_stopped_if_an_unmarked_run_turns_out_to_have_come_before_it() {
    let mut script = Script {
        lag: 20_000,
        ..failing(vec![Lost])
    }
    .begin(Wanted::default());
    script.add(Start::Unmarked, Role::Unrelated);
    script.until(20_000);
    assert_eq!(script.stops, [(20_000, 1, StopReason::Unrecognisable)]);
    assert_eq!(script.outcome(), Some(Outcome::StartAmbiguous(vec![id(0)])));
}

#[test]
fn two_runs_from_a_resend_are_a_double_although_the_first_has_failed() {
    let mut script = Script {
        lag: 20_000,
        ..failing(vec![Lost])
    }
    .begin(Wanted::default());
    let first = script.add(Start::Sent(1), Role::Same(0));
    script.set(first, FAILED);
    script.until(16_000).set(1, SUCCEEDED);
    script.until(200_000);
    assert_eq!(
        script
            .report()
            .double
            .map(|double| (double.runs, double.is_own)),
        Some(([id(0), id(1)], true))
    );
    assert_eq!(script.done_at, Some(60_000));
}

#[test]
fn a_refusal_fails_its_task_and_a_denial_ends_them_all() {
    for (failure, starts, drain_reason) in
        [(Refused, 2, None), (Denied, 1, Some(DrainReason::Denied))]
    {
        let script = failing(vec![failure]).begin(batch(3, 1));
        assert_eq!(script.outcome(), Some(Outcome::StartRefused));
        assert_eq!(
            (script.starts.len(), script.engine().drain_reason()),
            (starts, drain_reason)
        );
    }
}

#[test]
fn a_start_that_never_went_out_leaves_no_doubt() {
    let mut script = Script {
        holds_starts: true,
        ..Script::default()
    }
    .begin(Wanted::default());
    script.until(20_000).interrupt(true);
    assert_eq!((script.poll_times(0), script.done_at), (vec![20_000], None));
    script.give(Input::Started {
        task: 0,
        answer: Err(NeverSent),
    });
    assert_eq!(script.done_at, Some(20_000));
    assert!(!script.report().has_unconfirmed_start);
}

#[test]
fn an_answer_with_too_few_runs_is_not_made_up_for() {
    let mut script = Script {
        holds_starts: true,
        ..Script::default()
    }
    .begin(Wanted {
        replicas: 2,
        ..Wanted::default()
    });
    script.add(Start::Sent(1), Role::Same(0));
    script.give(Input::Started {
        task: 0,
        answer: Ok(vec![script.runs[0].run]),
    });
    assert_eq!(
        (script.outcome(), script.starts.len()),
        (Some(Outcome::TooFewReplicas), 1)
    );
}

#[test]
fn a_history_that_took_over_two_seconds_is_followed_by_a_list_before_any_start() {
    for (took, polls) in [(2000, 0), (2001, 1)] {
        let engine = Some(Engine::new(keyed(), Duration::ZERO));
        let mut script = Script {
            engine,
            now: took,
            holds_starts: true,
            ..Script::default()
        };
        script.give(Input::Polled(Poll::default()));
        assert_eq!(
            (script.polls.len(), script.start_times()),
            (polls, vec![took])
        );
    }
}

#[test]
fn nothing_under_a_key_goes_on_once_lists_hide_markers() {
    for wanted in [
        keyed(),
        Wanted {
            needs_markers: false,
            ..keyed()
        },
    ] {
        let needs_markers = wanted.needs_markers;
        let mut script = Script::of(wanted);
        script.markers = Markers::Hidden;
        script.until(250);
        assert_eq!(
            script.engine().drain_reason(),
            needs_markers.then_some(DrainReason::MarkersHidden)
        );
        assert_eq!(
            script.stops,
            Vec::from_iter(needs_markers.then_some((250, 0, StopReason::Unrecognisable)))
        );
    }
}

#[test]
fn a_history_that_took_its_time_is_no_ground_for_a_start() {
    let mut script = Script {
        engine: Some(Engine::new(keyed(), Duration::ZERO)),
        now: 3000,
        are_polls_failing: true,
        ..Script::default()
    };
    script.give(Input::Polled(Poll::default()));
    assert_eq!((script.poll_times(0), script.starts), (vec![3000], vec![]));
}

#[test]
fn a_start_in_flight_is_not_sent_again_however_many_lists_lack_it() {
    let mut script = Script {
        holds_starts: true,
        ..Script::default()
    }
    .begin(batch(2, 1));
    assert_eq!(script.until(60_000).starts.len(), 1);
}

#[test]
fn only_the_run_of_a_lost_start_tells_how_far_lists_lag() {
    for (start, lag) in [(Start::Sent(1), Some(1250)), (Start::Foreign(1), None)] {
        let mut script = Script {
            start_failures: vec![StartFailure::Lost],
            ..Script::with_lag(1000)
        }
        .begin(keyed());
        script.add(start, Role::Same(0));
        script.until(2000);
        assert_eq!(script.engine().list_lag(), lag.map(Duration::from_millis));
    }
}

#[test]
fn a_lost_start_is_looked_for_each_second_however_late_it_was_lost() {
    let mut script = Script {
        holds_starts: true,
        ..Script::default()
    }
    .begin(Wanted::default());
    let answer = Err(StartFailure::Lost);
    script
        .until(100_000)
        .give(Input::Started { task: 0, answer });
    assert_eq!(
        script.until(104_000).poll_times(100_000),
        every(1000, 101_000, 104_000)
    );
}
