//! Which run counts, and which gives way.

use super::*;

#[test]
fn a_later_start_stops_its_run_and_follows_the_earlier() {
    let mut script = behind(Start::Foreign(1), Role::Same(0), keyed());
    script.until(1000);
    assert_eq!(script.stops, [(1000, 1, StopReason::Duplicate)]);
    assert!(!script.report().has_stopped_duplicate);
    script.set(1, CANCELLED);
    script.until(9000).set(0, SUCCEEDED);
    script.until(60_000);
    let report = script.report();
    assert_eq!(
        (report.outcome, report.elected[0].run, report.double),
        (Some(Outcome::Done), id(0), None)
    );
    assert!(report.has_stopped_duplicate);
}

#[test]
fn a_later_copy_is_stopped_until_it_has_begun_and_is_then_a_double() {
    let mut script = Script::of(keyed());
    script.refuses_stops = Some(true);
    let copy = script.until(100).add_copy();
    script.until(300).set(0, State::Running);
    script.set(copy, State::Running);
    script.until(5000).set(0, SUCCEEDED);
    script.until(60_000);
    assert_eq!(script.stops, [(250, copy, StopReason::LaterCopy)]);
    assert_eq!(
        script
            .report()
            .double
            .map(|double| (double.runs, double.is_own)),
        Some(([id(0), id(copy)], true))
    );
}

#[test]
fn a_double_of_others_is_reported_only_if_it_is_news() {
    for (states, is_news) in [
        ([SUCCEEDED; 2], false),
        ([State::Running, SUCCEEDED], true),
        ([SUCCEEDED, State::Running], true),
    ] {
        let mut script = Script::default();
        for state in states {
            let run = script.add_copy();
            script.set(run, state);
        }
        let script = script.begin(keyed());
        assert_eq!(
            script.report().double.map(|double| double.is_own),
            is_news.then_some(false)
        );
    }
}

#[test]
fn a_success_of_the_same_work_counts_before_one_that_clashes() {
    for (role, outcome) in [
        (Role::Same(0), Outcome::Done),
        (Role::Unrelated, Outcome::Clash(id(0))),
    ] {
        let mut script = Script::default();
        for role in [Role::Clashing(0), role] {
            let run = script.add(Start::Foreign(script.runs.len() as u64), role);
            script.set(run, SUCCEEDED);
        }
        let script = script.begin(keyed());
        assert_eq!((script.outcome(), script.starts.len()), (Some(outcome), 0));
    }
}

#[test]
fn anothers_run_that_is_cancelled_is_a_failure_unless_it_may_have_given_way() {
    for (state, is_exclusive, starts) in [
        (State::Queued, false, 0),
        (State::Queued, true, 1),
        (State::Running, true, 0),
    ] {
        let mut script = Script::default();
        script.add_copy();
        script.set(0, state).is_exclusive = is_exclusive;
        let mut script = script.begin(keyed());
        script.set(0, CANCELLED);
        script.until(5000);
        assert_eq!(
            (script.starts.len(), script.outcome()),
            (starts, (starts == 0).then_some(Outcome::Cancelled))
        );
    }
}

#[test]
fn a_run_that_had_ended_before_a_list_showed_it_going_is_old_news() {
    let mut script = Script::default();
    script.add_copy();
    script.set(0, State::Running);
    script.now = 1000;
    let mut script = script.begin(keyed());
    script.set(0, CANCELLED).ended_at = Some(server_time(999));
    script.until(5000);
    assert_eq!((script.starts.len(), script.outcome()), (1, None));
}

#[test]
fn our_run_that_a_contender_has_stopped_is_no_failure_and_one_that_a_person_has_is() {
    for (contender_ends_at, outcome) in [(600, None), (100, Some(Outcome::Cancelled))] {
        let mut script = Script::with_lag(1000);
        script.add_copy();
        script.until(contender_ends_at).set(0, CANCELLED);
        script.now = 500;
        let mut script = script.begin(keyed());
        script.until(700).set(1, CANCELLED);
        script.until(9000);
        assert_eq!(script.starts.len(), if outcome.is_none() { 2 } else { 1 });
        assert_eq!(script.outcome(), outcome);
    }
}

#[test]
fn a_replica_that_has_failed_fails_a_start_that_is_picked_up() {
    let mut script = Script::default();
    script.add(Start::Foreign(1), Role::Same(0));
    script.add(Start::Foreign(1), Role::Same(0));
    script.set(0, FAILED);
    let mut script = script.begin(Wanted {
        replicas: 2,
        ..Wanted::default()
    });
    script.until(5000).set(1, SUCCEEDED);
    script.until(9000);
    assert_eq!(
        (script.starts.len(), script.outcome(), script.done_at),
        (0, Some(Outcome::Failed), Some(6000))
    );
}

#[test]
fn an_exclusive_run_gives_way_unless_the_other_is_later_and_exclusive_too_or_is_being_stopped() {
    for (is_exclusive, markers, state, gives_way) in [
        (false, Markers::Shown, State::Queued, true),
        (true, Markers::Shown, State::Queued, false),
        (true, Markers::Shown, State::Running, true),
        (false, Markers::Hidden, State::Queued, false),
        (false, Markers::Shown, State::Stopping, false),
    ] {
        let mut script = Script {
            markers,
            ..Script::default()
        }
        .begin(exclusive());
        let other = script.until(100).add(Start::Foreign(1), Role::Unrelated);
        script.set(other, state).is_exclusive = is_exclusive;
        script.until(250);
        assert_eq!(
            script.stops,
            Vec::from_iter(gives_way.then_some((250, 0, StopReason::GivingWayTo(id(other)))))
        );
    }
}

#[test]
fn replicas_of_which_one_has_begun_do_not_give_way_and_the_overlap_is_reported() {
    let mut script = behind(
        Start::Unmarked,
        Role::Unrelated,
        Wanted {
            replicas: 2,
            ..exclusive()
        },
    );
    script.set(0, State::Running);
    script.set(1, State::Running);
    script.until(2000);
    assert_eq!(
        (script.stops.len(), script.report().overlap),
        (0, Some(id(0)))
    );
}

#[test]
fn a_stop_that_lands_after_the_program_has_begun_is_too_late() {
    let mut script = behind(Start::Unmarked, Role::Unrelated, exclusive());
    script.until(1000).set(1, State::Running);
    script.set(1, CANCELLED);
    script.until(9000);
    assert_eq!(script.outcome(), Some(Outcome::GaveWayTooLate(id(0))));
}

#[test]
fn a_run_that_began_before_its_stop_could_be_sent_goes_on() {
    let mut script = behind(
        Start::Unmarked,
        Role::Unrelated,
        Wanted {
            goal: Goal::Running,
            ..exclusive()
        },
    );
    script.refuses_stops = Some(true);
    script.until(1000).set(1, State::Running);
    script.until(9000);
    assert_eq!(
        (script.stops.len(), script.outcome()),
        (1, Some(Outcome::Done))
    );
}

#[test]
fn an_exclusive_run_gives_way_a_hundred_times_and_from_the_second_reads_the_other_first() {
    let mut script = Script {
        markers: Markers::Shown,
        ..Script::default()
    }
    .begin(exclusive());
    for turn in 0..100 {
        assert_eq!(script.outcome(), None);
        let other = script.add(Start::Unmarked, Role::Unrelated);
        script.until(2000 * turn + 1000).set(other - 1, CANCELLED);
        script.set(other, SUCCEEDED);
        assert_eq!(
            script
                .polls
                .iter()
                .any(|poll| poll.1.doubted == [id(other)]),
            turn > 0
        );
        script.until(2000 * turn + 2000);
    }
    assert_eq!(
        (script.starts.len(), script.outcome()),
        (100, Some(Outcome::NoTurn))
    );
}

#[test]
fn a_sighting_that_is_older_than_the_last_is_ignored() {
    let mut script = Script::of(Wanted::default());
    let stale = script.runs[0];
    script.until(1000).set(0, State::Running);
    script.until(2000).runs[0] = Sighting {
        run: Run {
            state: FAILED,
            ..stale.run
        },
        ..stale
    };
    script.until(9000);
    assert_eq!(script.outcome(), None);
}

#[test]
fn an_exclusive_run_does_not_give_way_to_itself_if_a_list_shows_it_unmarked_before_its_answer() {
    let mut script = Script {
        holds_starts: true,
        markers: Markers::Shown,
        ..Script::default()
    }
    .begin(exclusive());
    script.add(Start::Unmarked, Role::Unrelated);
    script.engine.as_mut().unwrap().step(
        Duration::ZERO,
        Input::Interrupted {
            may_stop_runs: false,
            within: Duration::from_secs(8),
        },
    );
    script.give(script.answer(&Question {
        lists: true,
        ..Question::default()
    }));
    assert_eq!(script.report().blockers, [id(0)]);
    let run = Run {
        start: Start::Sent(1),
        ..script.runs[0].run
    };
    script.runs[0] = Sighting {
        run,
        role: Role::Same(0),
    };
    script.give(Input::Started {
        task: 0,
        answer: Ok(vec![run]),
    });
    assert!(script.report().blockers.is_empty());
}

#[test]
fn anothers_run_may_have_backed_out_for_one_that_ended_up_to_two_minutes_before() {
    for (made_at, starts) in [(120_000, 1), (120_001, 0)] {
        let mut script = Script::default();
        script.add_copy();
        script.set(0, CANCELLED);
        script.until(made_at).add_copy();
        let mut script = script.begin(keyed());
        script.set(1, CANCELLED);
        script.until(130_000);
        assert_eq!(script.starts.len(), starts);
    }
}

#[test]
fn a_try_that_begins_as_a_failure_ends_is_no_double() {
    let mut script = Script::default();
    script.add_copy();
    script.set(0, FAILED);
    let mut script = script.begin(keyed());
    script.set(1, State::Running);
    assert_eq!(script.until(1000).report().double, None);
}

#[test]
fn a_run_that_is_not_waited_for_counts_only_once_it_was_read_going() {
    for goal in [Goal::Started, Goal::Running] {
        for is_stopped in [false, true] {
            let mut script = Script::default();
            let copy = script.add_copy();
            script.set(copy, State::Running);
            script.stale = Some(script.runs[copy]);
            if is_stopped {
                script.until(1000).set(copy, CANCELLED);
            }
            script.now = 5000;
            let script = script.begin(Wanted { goal, ..keyed() });
            assert_eq!(script.polls[0].1.doubted, [id(copy)]);
            assert_eq!(script.starts.len(), usize::from(is_stopped));
            assert_eq!(script.outcome(), (!is_stopped).then_some(Outcome::Done));
        }
    }
}

#[test]
fn a_run_that_is_waited_for_to_its_end_needs_no_such_read() {
    let mut script = Script::default();
    script.add_copy();
    let mut script = script.begin(keyed());
    let polls = &script.until(5000).polls;
    assert!(polls.iter().all(|(_, asked)| asked.doubted.is_empty()));
}
