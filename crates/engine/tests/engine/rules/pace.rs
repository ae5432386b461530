//! How many runs go at once, and the quota.

use super::*;

#[test]
fn at_most_32_starts_are_in_flight() {
    let script = Script {
        holds_starts: true,
        ..Script::default()
    }
    .begin(batch(100, 100));
    assert_eq!(script.starts.len(), 32);
}

#[test]
fn beside_a_contender_at_most_eight_are_undecided() {
    for (is_history, more) in [(true, 20), (false, 8)] {
        let mut script = Script::default();
        if is_history {
            script.add(Start::Foreign(1), Role::Same(99));
        }
        let mut script = script.begin(batch(100, 21));
        if !is_history {
            script.add(Start::Foreign(1), Role::Same(99));
        }
        script.until(1000);
        let before = script.starts.len();
        for run in 0..script.runs.len() {
            if script.runs[run].run.start.is_own() {
                script.set(run, SUCCEEDED);
            }
        }
        script.lag = 500;
        script.until(1600);
        let first_wave = script.starts[before].0;
        assert_eq!(
            script.starts[before..]
                .iter()
                .filter(|start| start.0 == first_wave)
                .count(),
            more
        );
    }
}

#[test]
fn each_refusal_by_the_quota_doubles_the_pause_up_to_a_minute_and_for_as_long_as_is_allowed() {
    let wanted = Wanted {
        quota_patience: Some(Duration::from_secs(195)),
        ..Wanted::default()
    };
    let start_failures = vec![StartFailure::OverQuota; 99];
    let mut script = Script {
        start_failures,
        ..Script::default()
    }
    .begin(wanted);
    script.until(1_000_000);
    assert_eq!(
        script.start_times(),
        [0, 5000, 15_000, 35_000, 75_000, 135_000, 195_000]
    );
    assert_eq!(
        (script.engine().drain_reason(), script.outcome()),
        (Some(DrainReason::OverQuota), None)
    );
    assert!(script.report().is_over_quota);
}

#[test]
fn a_refused_start_is_tried_with_half_its_replicas() {
    let start_failures = vec![StartFailure::OverQuota];
    let mut script = Script {
        start_failures,
        ..Script::default()
    }
    .begin(Wanted {
        replicas: 12,
        ..Wanted::default()
    });
    script.until(30_000);
    assert_eq!(script.starts, [(0, 0, 12), (5000, 0, 6)]);
    assert!(!script.report().is_over_quota);
}

#[test]
fn replicas_that_are_turned_away_start_as_others_end() {
    let mut script = Script::of(Wanted {
        replicas: 4,
        quota_patience: Some(Duration::ZERO),
        ..Wanted::default()
    });
    script.set(2, OVER_QUOTA);
    script.set(3, OVER_QUOTA);
    script.until(10_000).set(0, SUCCEEDED);
    assert!(script.report().is_over_quota);
    script.until(20_000).set(1, SUCCEEDED);
    script.until(30_000);
    assert_eq!(script.starts, [(0, 0, 4), (11_000, 0, 1), (21_000, 0, 1)]);
    assert!(!script.report().is_over_quota);
}

#[test]
fn the_limit_grows_again_once_the_quota_has_been_quiet_for_a_minute() {
    for (ends_at, starts) in [(60_000, 1), (66_000, 2)] {
        let mut script = Script::of(batch(9, 3));
        script.set(2, OVER_QUOTA);
        script.until(ends_at).set(0, SUCCEEDED);
        script.until(ends_at + 4000);
        assert_eq!(script.starts.len(), 3 + starts);
    }
}

#[test]
fn a_run_that_ends_starts_the_pauses_and_the_patience_anew() {
    let start_failures = vec![StartFailure::OverQuota; 2];
    let wanted = Wanted {
        quota_patience: Some(Duration::from_secs(16)),
        ..batch(2, 1)
    };
    let mut script = Script {
        start_failures,
        ..Script::default()
    }
    .begin(wanted);
    script.until(20_500).set(0, SUCCEEDED);
    script.start_failures = vec![StartFailure::OverQuota];
    script.until(40_000);
    assert_eq!(script.start_times(), [0, 5000, 15_000, 21_000, 26_000]);
}

#[test]
fn no_task_starts_after_too_many_failures_or_a_cancellation() {
    for (state, drain_reason) in [
        (FAILED, DrainReason::TooManyFailures),
        (CANCELLED, DrainReason::Cancelled),
    ] {
        let mut script = Script::of(Wanted {
            max_failures: Some(2),
            ..batch(9, 1)
        });
        script.set(0, FAILED);
        script.until(1000).set(1, state);
        script.until(10_000);
        assert_eq!(
            (script.starts.len(), script.engine().drain_reason()),
            (2, Some(drain_reason))
        );
        assert!(script.done_at.is_some());
    }
}

#[test]
fn no_task_starts_while_somebody_is_stopping_another() {
    let mut script = Script::of(batch(9, 2));
    script.set(0, State::Stopping);
    script.set(1, SUCCEEDED);
    script.until(5000).set(0, SUCCEEDED);
    script.until(6000);
    assert_eq!(script.start_times(), [0, 0, 6000, 6000]);
}

#[test]
fn a_task_waits_for_its_earlier_version_which_takes_a_place() {
    let mut script = Script::default();
    script.add(Start::Foreign(1), Role::Outdated(0));
    let mut script = script.begin(batch(2, 1));
    assert_eq!(script.report().pending, [id(0)]);
    script.until(5000).set(0, FAILED);
    script.until(9000);
    assert_eq!((script.starts, script.stops), (vec![(6000, 0, 1)], vec![]));
}

#[test]
fn the_limit_grows_by_one_each_quiet_minute_while_no_run_ends() {
    let mut script = Script::of(batch(9, 3));
    script.set(1, OVER_QUOTA);
    script.set(2, OVER_QUOTA);
    script.until(600_000);
    assert_eq!(script.start_times(), [0, 0, 0, 66_000, 126_000]);
}

#[test]
fn a_limit_covers_all_starts_of_the_replicas_unless_their_progress_renews_it() {
    for (renews_limit, given_up_at) in [(false, 20_000), (true, 21_250)] {
        let mut script = Script::of(Wanted {
            replicas: 2,
            task_limit: Some(Duration::from_secs(20)),
            renews_limit,
            ..Wanted::default()
        });
        script.set(1, OVER_QUOTA);
        script.until(1000).set(0, SUCCEEDED);
        script.until(60_000);
        assert_eq!(script.starts, [(0, 0, 2), (6000, 0, 1)]);
        assert_eq!(script.stops[0], (given_up_at, 2, StopReason::GivenUp));
    }
}

#[test]
fn a_start_that_is_not_waited_for_is_done_once_it_is_admitted_however_it_has_ended_since() {
    for state in [State::Queued, FAILED] {
        let mut script = Script {
            holds_starts: true,
            ..Script::default()
        }
        .begin(only(Goal::Started));
        script.add(Start::Sent(1), Role::Same(0));
        script.runs[0].run.awaits_admission = true;
        let answer = Ok(vec![script.runs[0].run]);
        script.give(Input::Started { task: 0, answer });
        script.until(1000).set(0, state).awaits_admission = false;
        script.until(9000);
        assert_eq!(
            (script.done_at, script.outcome()),
            (Some(1250), Some(Outcome::Done))
        );
    }
}

/// The quota admits one of two replicas at the second try, and no other for as long as that goes.
fn with_room_for_one(wanted: Wanted) -> Script {
    let mut script = Script {
        start_failures: vec![StartFailure::OverQuota],
        ..Script::default()
    }
    .begin(Wanted {
        replicas: 2,
        quota_patience: Some(Duration::from_secs(200)),
        ..wanted
    });
    script.until(6000).set(0, State::Running);
    script.start_failures = vec![StartFailure::OverQuota; 99];
    script
}

#[test]
fn a_batch_has_patience_with_the_quota_for_as_long_as_a_task_of_its_own_is_going() {
    let mut script = Script {
        start_failures: vec![StartFailure::OverQuota; 2],
        ..Script::default()
    }
    .begin(Wanted {
        quota_patience: Some(Duration::from_secs(200)),
        ..batch(2, 2)
    });
    script.until(30_000).start_failures = vec![StartFailure::OverQuota; 99];
    script.until(600_000);
    assert_eq!(
        (script.runs.len(), script.engine().drain_reason()),
        (1, None)
    );
}

#[test]
fn whoever_does_not_wait_for_ends_gives_up_on_the_quota_and_leaves_its_runs_going() {
    for goal in [Goal::Started, Goal::Running] {
        let mut script = with_room_for_one(only(goal));
        script.until(600_000);
        assert_eq!(script.engine().drain_reason(), Some(DrainReason::OverQuota));
        assert_eq!((script.done_at, script.stops), (Some(316_000), vec![]));
    }
}

#[test]
fn a_start_that_the_quota_refuses_does_not_renew_the_limit() {
    let mut script = with_room_for_one(Wanted {
        task_limit: Some(Duration::from_secs(300)),
        renews_limit: true,
        ..Wanted::default()
    });
    script.until(600_000);
    assert_eq!(script.stops[0], (306_250, 0, StopReason::GivenUp));
}

#[test]
fn a_pause_for_the_quota_does_not_count_toward_the_limit() {
    let mut script = Script {
        start_failures: vec![StartFailure::OverQuota],
        ..Script::default()
    }
    .begin(Wanted {
        task_limit: Some(Duration::from_secs(3)),
        ..exclusive()
    });
    assert_eq!(script.until(6000).start_times(), [0, 5000]);
}

#[test]
fn runs_that_seem_to_begin_before_the_quota_refuses_them_use_up_its_patience() {
    let mut script = Script::of(Wanted {
        quota_patience: Some(Duration::from_secs(200)),
        ..Wanted::default()
    });
    for second in (0..600).step_by(20) {
        let last = script.runs.len() - 1;
        if script.runs[last].run.is_going() {
            script.set(last, State::Running);
            script
                .until(1000 * second + 10_000)
                .set(last, OVER_QUOTA)
                .began_at = None;
        }
        script.until(1000 * second + 20_000);
    }
    assert_eq!(script.engine().drain_reason(), Some(DrainReason::OverQuota));
}
