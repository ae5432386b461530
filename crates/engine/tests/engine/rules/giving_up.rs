//! Ctrl-C, time limits, and stops that are refused.

use super::*;

fn limited(wanted: Wanted) -> Wanted {
    Wanted {
        task_limit: Some(Duration::from_millis(70_500)),
        ..wanted
    }
}

#[test]
fn a_run_is_stopped_at_its_limit_and_given_eight_seconds_to_end() {
    let mut script = Script::of(limited(Wanted::default()));
    script.until(200_000);
    assert_eq!(
        (script.stops.clone(), script.done_at),
        (vec![(70_500, 0, StopReason::GivenUp)], Some(78_500))
    );
    assert_eq!(
        script.poll_times(70_000),
        [every(250, 70_500, 72_500), every(1000, 73_000, 78_000)].concat()
    );
    assert_eq!(script.outcome(), Some(Outcome::GivenUp(GiveUp::Overdue)));
}

#[test]
fn the_limit_counts_anew_from_the_start() {
    let mut script = Script::default();
    script.add(Start::Unmarked, Role::Unrelated);
    let mut script = script.begin(limited(exclusive()));
    assert_eq!(script.report().blockers, [id(0)]);
    script.until(49_500).set(0, SUCCEEDED);
    script.until(200_000);
    assert_eq!(
        (script.start_times(), script.stops[0].0),
        (vec![50_000], 120_500)
    );
}

#[test]
fn a_task_that_is_given_up_and_left_going_keeps_its_place() {
    let mut script = Script::of(limited(Wanted {
        stops_on_give_up: false,
        ..batch(2, 1)
    }));
    script.until(200_000);
    assert_eq!(
        (script.starts.len(), script.stops.len(), script.done_at),
        (1, 0, Some(70_500))
    );
}

#[test]
fn ctrl_c_stops_only_its_own_runs_and_only_if_it_may() {
    for (start, may_stop_runs, stops_on_give_up, stops) in [
        (Start::Inherited(1), true, true, 1),
        (Start::Inherited(1), false, true, 0),
        (Start::Inherited(1), true, false, 0),
        (Start::Foreign(1), true, true, 0),
    ] {
        let mut script = Script::default();
        script.add(start, Role::Same(0));
        let mut script = script.begin(Wanted {
            stops_on_give_up,
            ..keyed()
        });
        script.until(10_100).interrupt(may_stop_runs);
        assert_eq!(
            (script.stops.len(), script.done_at),
            (stops, (stops == 0).then_some(10_100))
        );
        script.set(0, CANCELLED);
        script.until(60_000);
        assert_eq!(
            script.done_at,
            Some(if stops == 0 { 10_100 } else { 10_250 })
        );
        assert_eq!(
            script.outcome(),
            Some(Outcome::GivenUp(GiveUp::Interrupted))
        );
    }
}

#[test]
fn a_last_poll_finds_a_success_that_came_just_before_ctrl_c_although_no_list_shows_it() {
    let mut script = Script::with_lag(60_000).begin(keyed());
    script.until(10_100).set(0, SUCCEEDED);
    script.interrupt(false);
    assert_eq!(
        (script.outcome(), script.done_at),
        (Some(Outcome::Done), Some(10_100))
    );
    assert_eq!(
        script.polls.last().unwrap().1,
        Question {
            pending: vec![id(0)],
            ..Question::default()
        }
    );
}

#[test]
fn a_last_poll_that_fails_is_not_repeated() {
    let mut script = Script::of(Wanted::default());
    script.until(10_100).are_polls_failing = true;
    script.interrupt(false);
    assert_eq!(script.done_at, Some(10_100));
}

#[test]
fn after_ctrl_c_a_lost_start_is_looked_for_only_to_be_stopped() {
    for may_stop_runs in [true, false] {
        let mut script = Script {
            start_failures: vec![StartFailure::Lost],
            ..Script::default()
        }
        .begin(Wanted::default());
        script.interrupt(may_stop_runs);
        script.until(1100).add(Start::Sent(1), Role::Same(0));
        script.until(60_000);
        assert_eq!(
            script.stops,
            Vec::from_iter(may_stop_runs.then_some((1250, 0, StopReason::GivenUp)))
        );
        assert_eq!(script.done_at, Some(if may_stop_runs { 8000 } else { 0 }));
    }
}

#[test]
fn a_start_that_is_answered_after_ctrl_c_is_stopped_at_once() {
    let mut script = Script {
        holds_starts: true,
        ..Script::default()
    }
    .begin(Wanted::default());
    script.interrupt(true);
    script.until(100).add(Start::Sent(1), Role::Same(0));
    script.give(Input::Started {
        task: 0,
        answer: Ok(vec![script.runs[0].run]),
    });
    assert_eq!(script.stops, [(100, 0, StopReason::GivenUp)]);
}

#[test]
fn a_stop_that_is_the_goal_may_be_refused_thirty_times_for_each_run() {
    for (may_pass, stops) in [(true, 62), (false, 2)] {
        let mut script = Script {
            refuses_stops: Some(may_pass),
            ..Script::default()
        };
        script.add_copy();
        script.add_copy();
        let mut script = script.begin(only(Goal::Stopped));
        script.until(600_000);
        assert_eq!(
            (script.stops.len(), script.outcome()),
            (stops, Some(Outcome::GivenUp(GiveUp::StopRefused)))
        );
    }
}

#[test]
fn a_duplicate_that_cannot_be_stopped_is_reported_a_minute_after_the_work_is_done() {
    let mut script = Script {
        refuses_stops: Some(false),
        ..Script::with_lag(1000)
    };
    script.add_copy();
    script.set(0, SUCCEEDED);
    let mut script = script.begin(keyed());
    script.until(200_000);
    assert_eq!(
        (script.done_at, script.report().unstopped),
        (Some(61_000), vec![id(1)])
    );
    assert!(!script.report().has_stopped_duplicate);
}

#[test]
fn the_goal_of_running_is_reached_when_all_replicas_run_and_missed_when_one_fails() {
    for (state, outcome) in [(State::Running, Outcome::Done), (FAILED, Outcome::Failed)] {
        let mut script = Script::of(Wanted {
            goal: Goal::Running,
            replicas: 2,
            ..Wanted::default()
        });
        script.set(0, State::Running);
        script.until(5000).set(1, state);
        script.until(60_000);
        assert_eq!(
            (script.outcome(), script.done_at),
            (Some(outcome), Some(6000))
        );
    }
}

#[test]
fn ctrl_c_gives_up_no_task_that_was_never_started() {
    let mut script = Script::of(batch(2, 1));
    script.interrupt(true);
    assert_eq!(script.engine().report(1).outcome, None);
}

#[test]
fn a_run_that_is_only_watched_is_never_stopped() {
    let mut script = Script::default();
    script.add(Start::Inherited(1), Role::Same(0));
    let mut script = script.begin(only(Goal::Watched));
    script.interrupt(true);
    assert_eq!(script.stops, []);
}

#[test]
fn a_stop_that_keeps_being_refused_does_not_keep_polls_quick() {
    let mut script = Script::of(Wanted::default());
    script.refuses_stops = Some(true);
    script.set(0, State::Running);
    script.until(1000).interrupt(true);
    assert_eq!(script.until(6000).poll_times(3000), every(1000, 4000, 6000));
}

#[test]
fn after_ctrl_c_runs_are_read_without_waiting_for_the_list() {
    let mut script = Script {
        start_failures: vec![StartFailure::Lost],
        ..Script::with_lag(60_000)
    }
    .begin(batch(2, 2));
    script.interrupt(true);
    let (_, question) = script.polls.last().unwrap();
    assert_eq!((question.lists, &question.pending), (true, &vec![id(0)]));
}

#[test]
fn a_stop_that_finds_its_run_ended_waits_for_no_list_unless_others_may_contend() {
    let mut script = Script {
        refuses_stops: Some(true),
        ..Script::default()
    };
    script.add(Start::Unmarked, Role::Same(0));
    let mut script = script.begin(only(Goal::Stopped));
    let run = *script.until(100).set(0, SUCCEEDED);
    script.give(Input::Stopped { task: 0, run });
    assert_eq!(script.done_at, Some(100));
}
