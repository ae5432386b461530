//! When the engine polls, what it asks, and what it makes of failures.

use super::*;

#[test]
fn polls_are_quick_for_two_seconds_then_one_a_second_for_a_minute_then_one_in_four() {
    let mut script = Script {
        now: 100_000,
        ..Script::default()
    }
    .begin(Wanted::default());
    script.until(172_000);
    let expected = [
        every(250, 100_250, 102_000),
        every(1000, 103_000, 160_000),
        every(4000, 164_000, 172_000),
    ];
    assert_eq!(script.poll_times(0), expected.concat());
    assert_eq!(script.list_times(0), [100_250]);
}

#[test]
fn a_run_that_is_not_listed_keeps_them_quick_for_seven_seconds_and_is_read_by_id_after_two_minutes()
{
    let mut script = Script::with_lag(600_000).begin(Wanted::default());
    script.until(9000);
    assert_eq!(
        script.list_times(0),
        [every(250, 250, 7000), vec![8000, 9000]].concat()
    );
    assert_eq!(script.polls[0].1.unlisted, [id(0)]);
    script.set(0, SUCCEEDED);
    script.until(200_000);
    assert_eq!(
        (script.done_at, script.outcome()),
        (Some(120_000), Some(Outcome::Done))
    );
    assert!(!script.engine().has_checked());
}

#[test]
fn a_run_that_may_have_to_give_way_is_listed_each_second_until_it_has_begun() {
    let mut script = Script::of(keyed());
    script.until(70_500).set(0, State::Running);
    script.until(80_000);
    assert_eq!(script.list_times(60_000), every(1000, 61_000, 71_000));
    assert_eq!(script.poll_times(71_000), [72_000, 76_000, 80_000]);
}

#[test]
fn the_lag_is_the_time_to_be_listed_and_a_quarter() {
    let mut script = Script {
        now: 10_000,
        ..Script::with_lag(4000)
    }
    .begin(Wanted::default());
    assert_eq!(script.engine().list_lag(), None);
    script.until(20_000);
    assert_eq!(script.engine().list_lag(), Some(Duration::from_secs(5)));
}

#[test]
fn shared_work_is_over_only_once_a_list_would_show_any_contender() {
    for (wanted, done_at) in [(Wanted::default(), 4000), (keyed(), 9000)] {
        let mut script = Script::with_lag(4000).begin(wanted);
        script.set(0, SUCCEEDED);
        script.until(60_000);
        assert_eq!(script.done_at, Some(done_at));
        assert!(script.engine().has_checked());
    }
}

#[test]
fn one_more_list_follows_the_end_and_for_an_exclusive_run_it_waits_out_a_long_lag() {
    for (wanted, lag, lists) in [
        (Wanted::default(), 4000, vec![]),
        (keyed(), 4000, vec![21_000]),
        (exclusive(), 2000, vec![21_000]),
        (exclusive(), 4000, every(1000, 22_000, 26_000)),
    ] {
        let mut script = Script::with_lag(lag).begin(wanted);
        script.set(0, State::Running);
        script.until(20_500).set(0, SUCCEEDED);
        script.until(60_000);
        assert_eq!(script.list_times(20_000), lists);
    }
}

#[test]
fn an_outage_slows_the_polls_and_the_twenty_first_failure_gives_up_without_a_stop() {
    let mut script = Script::of(Wanted::default());
    script.until(64_000).are_polls_failing = true;
    script.until(2_000_000);
    let expected = [every(4000, 68_000, 84_000), every(32_000, 96_000, 576_000)];
    assert_eq!(script.poll_times(64_000), expected.concat());
    assert_eq!(script.outcome(), Some(Outcome::GivenUp(GiveUp::LostSight)));
    assert_eq!(
        (script.engine().drain_reason(), script.done_at),
        (Some(DrainReason::LostSight), Some(576_000))
    );
    assert_eq!(script.stops, []);
}

#[test]
fn a_last_check_that_fails_three_times_is_done_without() {
    let mut script = Script::of(keyed());
    script.set(0, State::Running);
    script.until(10_000).set(0, SUCCEEDED);
    script.now = 10_500;
    let answer = Input::Stopped {
        task: 0,
        run: script.runs[0].run,
    };
    script.are_polls_failing = true;
    script.give(answer);
    script.until(60_000);
    assert_eq!(
        (script.list_times(10_000), script.done_at),
        (vec![11_000, 12_000, 13_000], Some(13_000))
    );
    assert!(!script.engine().has_checked());
}

#[test]
fn while_lists_fail_a_run_is_followed_by_its_id() {
    let mut script = Script::of(keyed());
    script.are_polls_failing = true;
    script.until(1000);
    assert_eq!(script.list_times(0), [250, 500, 750]);
    assert_eq!(
        script.polls[3].1,
        Question {
            pending: vec![id(0)],
            ..Question::default()
        }
    );
}

#[test]
fn a_run_that_is_missing_for_thirty_seconds_has_vanished_unless_it_comes_back() {
    let mut script = Script::of(Wanted::default());
    script.until(3000).missing = vec![0];
    script.until(20_000).missing = vec![];
    script.until(22_000).missing = vec![0];
    script.until(100_000);
    assert_eq!(
        (script.done_at, script.outcome()),
        (Some(53_000), Some(Outcome::Failed))
    );
    assert_eq!(script.report().elected[0].verdict, Verdict::Vanished);
}

#[test]
fn a_start_that_is_not_waited_for_looks_for_contenders_until_it_begins_or_for_five_seconds() {
    let unwaited = |wanted| Wanted {
        goal: Goal::Started,
        ..wanted
    };
    assert_eq!(Script::of(unwaited(Wanted::default())).done_at, Some(0));
    for (lag, begins, done_at) in [(0, false, 5000), (0, true, 250), (9000, true, 5000)] {
        let mut script = Script::with_lag(lag).begin(unwaited(keyed()));
        if begins {
            script.set(0, State::Running);
        }
        script.until(60_000);
        assert_eq!(
            (script.done_at, script.outcome()),
            (Some(done_at), Some(Outcome::Done))
        );
        assert_eq!(script.engine().has_checked(), lag == 0);
    }
}
