//! The judgement by itself, at the exact second of each rule. Times count from midnight, and schedules are hourly.

mod earlier_moments;
mod pipelines;

use scaleway::{
    jobs::{CronSchedule, Definition},
    runs::Run,
};

use super::*;
use crate::{
    platform::note::{self, Note},
    run::{self, Inputs, marker::Marker},
    status::{
        Problem, Timetable,
        judge::{self, Case},
        past::Past,
    },
    testing::ONE_ROUND,
};

const ONE: i64 = 3600;
const TWO: i64 = 2 * ONE;
const A_DAY: i64 = 24 * ONE;

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(20_822 * A_DAY + second).unwrap()
}

/// One that was made at midnight, and allows a retry.
fn job(schedule: Option<&str>, changed_at: i64) -> Definition {
    let job = json!({
        "id": Uuid::nil(), "project_id": Uuid::nil(), "name": "report", "image_uri": "app:1",
        "cpu_limit": 140, "memory_limit": 256, "local_storage_capacity": 1000,
        "created_at": at(0), "updated_at": at(changed_at), "retry_policy": { "max_retries": 1 },
        "cron_schedule": schedule.map(|schedule| cron(schedule, "UTC")),
    });
    serde_json::from_value(job).unwrap()
}

fn manual() -> Definition {
    job(None, 0)
}

fn hourly() -> Definition {
    job(Some("0 * * * *"), 0)
}

/// One that begins at once and ends after a second, if its state is final. It is known by when it was `made`.
fn run(made: i64, state: &str) -> Run {
    let mut run = Run {
        id: Uuid::from_u128(made as u128),
        state: state.to_owned(),
        created_at: Some(at(made)),
        started_at: Some(at(made)).filter(|_| state != "queued"),
        startup_command: Some(Vec::new()),
        args: Some(Vec::new()),
        exit_code: (state == "succeeded").then_some(0),
        reason: (state == "interrupted").then(|| "cancellation".to_owned()),
        ..Run::default()
    };
    run.terminated_at = run.has_ended().then(|| at(made + 1));
    run
}

fn ending(run: Run, second: i64) -> Run {
    Run {
        terminated_at: Some(at(second)),
        ..run
    }
}

fn with_args(run: Run, word: &str) -> Run {
    Run {
        args: Some(vec![word.to_owned()]),
        ..run
    }
}

fn with_variable(mut run: Run, name: &str, value: &str) -> Run {
    run.environment_variables
        .insert(name.to_owned(), value.to_owned());
    run
}

fn marker(key: Option<&str>) -> Marker {
    let inputs = Inputs {
        idempotency_key: key.map(str::to_owned),
        ..Inputs::default()
    };
    Marker::new(ONE_ROUND, &inputs, &run::Options::default(), "app:1")
}

fn marked(run: Run, marker: &Marker) -> Run {
    with_variable(run, "TF_RUN_KEY", &marker.to_string())
}

fn task(run: Run, inputs: &str) -> Run {
    let marker = format!("batch-1-{inputs}.1.e0123456789ab");
    with_variable(with_variable(run, "TF_RUN_KEY", &marker), "TASK_KEY", "a")
}

fn over_quota(made: i64) -> Run {
    Run {
        reason: Some("quota_exceeded".to_owned()),
        ..run(made, "failed")
    }
}

fn judged<T>(job: &Definition, runs: &[Run], now: i64, ask: impl Fn(&Case<'_>) -> T) -> T {
    let timetables = Timetable::all_of(job, Vec::new());
    let runs: Vec<_> = runs.iter().filter_map(|run| Past::of(run, job)).collect();
    ask(&Case::new(USUAL, at(now), &timetables, &runs))
}

fn problems(job: &Definition, runs: &[Run], now: i64) -> Vec<Problem> {
    judged(job, runs, now, |case| case.problems())
}

/// When the runs that have a problem of this kind were made, or the firings due.
fn times(problems: Vec<Problem>, kind: Kind) -> Vec<i64> {
    let of_kind = problems.into_iter().filter(|each| each.kind == kind);
    of_kind
        .map(|each| each.at.duration_since(at(0)).as_secs())
        .collect()
}

fn failures(job: &Definition, runs: &[Run], now: i64) -> Vec<i64> {
    times(problems(job, runs, now), Kind::Failed)
}

fn is_missed(job: &Definition, runs: &[Run], now: i64) -> bool {
    !times(problems(job, runs, now), Kind::Missed).is_empty()
}

const NONE: [i64; 0] = [];

#[test]
fn a_firing_is_due_if_it_came_after_the_last_change_and_the_history_reaches_it() {
    assert!(is_missed(&job(Some("0 * * * *"), ONE - 1), &[], ONE + 600));
    assert!(!is_missed(&job(Some("0 * * * *"), ONE), &[], ONE + 600));
    let yearly = job(Some("0 1 4 1 *"), 0);
    assert!(is_missed(&yearly, &[], ONE + 60 * A_DAY - 1));
    assert!(!is_missed(&yearly, &[], ONE + 60 * A_DAY));
}

#[test]
fn a_run_is_its_firings_from_five_seconds_before_to_ten_minutes_after() {
    for (made, is_its) in [(-6, false), (-5, true), (600, true), (601, false)] {
        let runs = [run(ONE - 100, "queued"), run(ONE + made, "failed")];
        assert_eq!(is_missed(&hourly(), &runs, ONE + 1000), !is_its, "{made}");
    }
}

#[test]
fn only_a_later_success_of_a_firings_own_work_makes_up_for_it() {
    let by_hand = |made, state| marked(run(made, state), &marker(None));
    let late = ONE + 700;
    for (run, makes_up) in [
        (by_hand(ONE, "succeeded"), true),
        (by_hand(ONE - 1, "succeeded"), false),
        (by_hand(late, "failed"), false),
        (with_args(run(late, "succeeded"), "other"), false),
        (with_variable(run(late, "succeeded"), "DRY", "1"), false),
        (
            with_variable(run(late, "succeeded"), "TF_RUN_KEY", "?"),
            false,
        ),
        (run(TWO, "succeeded"), false),
    ] {
        let id = run.id;
        assert_eq!(is_missed(&hourly(), &[run], TWO + 10), !makes_up, "{id}");
    }
}

#[test]
fn runs_are_needed_back_to_the_period_or_to_the_firing_that_is_due() {
    let horizon = |job| judge::horizon(&Timetable::all_of(&job, Vec::new()), USUAL, at(3 * A_DAY));
    assert_eq!(horizon(hourly()), at(2 * A_DAY));
    assert_eq!(horizon(job(Some("0 1 4 1 *"), 0)), at(ONE - 5));
}

#[test]
fn older_runs_do_not_matter_once_a_schedule_has_one_that_has_ended_or_was_not_yet_made() {
    for (state, reached, is_decided) in [
        ("running", -1, true),
        ("running", 0, false),
        ("running", 1, false),
        ("succeeded", 1, true),
    ] {
        let runs = [run(ONE, state)];
        let decided = judged(&hourly(), &runs, TWO, |case| case.is_decided(at(reached)));
        assert_eq!(decided, is_decided, "{state} {reached}");
    }
}

#[test]
fn the_note_shows_a_suspended_schedule_and_a_pause_that_has_lasted_too_long() {
    let kinds = |note: Note, now| {
        let mut job = manual();
        let text = note.text(&CronSchedule::default());
        job.environment_variables
            .insert(note::VARIABLE.to_owned(), text);
        let criteria = Criteria {
            max_pause: Some(HOUR),
            ..USUAL
        };
        let problems = judge::problems_of_job(&job, criteria, at(now));
        Vec::from_iter(problems.iter().map(|problem| problem.kind))
    };
    let paused = Note {
        paused_since: Some(at(0)),
        ..Note::default()
    };
    let suspended = Note {
        suspension: Some(note::Suspension {
            schedule: Default::default(),
            since: None,
        }),
        ..Note::default()
    };
    assert_eq!(kinds(paused.clone(), ONE), []);
    assert_eq!(kinds(paused, ONE + 1), [Kind::Paused]);
    assert_eq!(kinds(suspended, 0), [Kind::Unfinished]);
}

#[test]
fn an_overlap_that_is_over_is_mentioned_within_the_period() {
    let past = |first: Run, now| {
        let runs = [first, run(TWO, "succeeded")];
        times(
            judged(&hourly(), &runs, now, |case| case.past_overlaps()),
            Kind::Overlap,
        )
    };
    let until = |second| ending(run(ONE, "succeeded"), second);
    assert_eq!(past(until(TWO + 1), 3 * ONE), [ONE]);
    assert_eq!(past(until(TWO), 3 * ONE), NONE);
    assert_eq!(past(until(TWO + 1), TWO + 1 + A_DAY), NONE);
    assert_eq!(past(run(ONE, "queued"), 3 * ONE), NONE);
}

#[test]
fn a_firings_failure_is_cleared_by_a_success_of_the_same_work_that_ended_no_earlier() {
    let by_hand = |made, state| marked(run(made, state), &marker(None));
    let failed = ending(run(ONE, "failed"), ONE + 100);
    for (later, clears) in [
        (by_hand(ONE + 99, "succeeded"), true),
        (by_hand(ONE + 98, "succeeded"), false),
        (by_hand(ONE + 200, "failed"), false),
        (with_args(by_hand(ONE + 201, "succeeded"), "other"), false),
        (
            with_variable(run(ONE + 202, "succeeded"), "DRY", "1"),
            false,
        ),
    ] {
        let id = later.id;
        let found = failures(&hourly(), &[failed.clone(), later], TWO);
        assert_eq!(found.is_empty(), clears, "{id}");
    }
}

#[test]
fn after_an_edit_it_is_cleared_by_the_former_work_or_the_present() {
    let job = job(Some("0 * * * *"), ONE + 50);
    let failed = with_args(run(ONE, "failed"), "former");
    let by_hand = || marked(run(ONE + 100, "succeeded"), &marker(None));
    assert_eq!(failures(&job, std::slice::from_ref(&failed), TWO), [ONE]);
    for later in [by_hand(), with_args(by_hand(), "former")] {
        assert_eq!(failures(&job, &[failed.clone(), later], TWO), NONE);
    }
}

#[test]
fn a_success_of_other_work_stands_for_a_firing_only_before_the_first_of_the_present_work() {
    let job = job(Some("0 * * * *"), 9 * ONE);
    let other = |made| with_args(run(made, "succeeded"), "other");
    let found = |runs: &[Run]| failures(&job, runs, 10 * ONE);
    assert_eq!(found(&[run(ONE, "failed"), other(TWO)]), [ONE]);
    let former = with_args(run(ONE, "failed"), "former");
    assert_eq!(found(&[former, other(TWO), run(3 * ONE, "running")]), NONE);
}

#[test]
fn runs_from_before_an_edit_of_the_times_are_the_schedules_unless_one_follows_a_firings_run() {
    let job = job(Some("0 * * * *"), TWO + 3000);
    let stray = |made| run(made, "failed");
    let found = |runs: &[Run]| failures(&job, runs, TWO + 3100);
    let fired = |state| run(TWO, state);
    assert_eq!(found(&[stray(TWO + 2000)]), [TWO + 2000]);
    assert_eq!(found(&[fired("succeeded"), stray(TWO + 2000)]), NONE);
    assert_eq!(found(&[stray(TWO - 2000), fired("running")]), [TWO - 2000]);
    let two_strays = [fired("succeeded"), stray(TWO + 1000), stray(TWO + 2000)];
    assert_eq!(found(&two_strays), [TWO + 2000]);
    assert_eq!(found(&[with_args(stray(TWO + 2000), "other")]), NONE);
    assert_eq!(found(&[stray(TWO + 3001)]), NONE);
}

#[test]
fn a_failure_counts_from_when_no_retry_can_show_until_the_period_is_over() {
    for (now, is_problem) in [
        (20, false),
        (21, true),
        (A_DAY + 1, true),
        (A_DAY + 2, false),
    ] {
        let found = failures(&manual(), &[run(0, "failed")], now);
        assert_eq!(found.len(), usize::from(is_problem), "{now}");
    }
    let spent = Run {
        attempts: Some(2),
        ..run(0, "failed")
    };
    assert_eq!(failures(&manual(), &[spent], 1), [0]);
}

#[test]
fn only_its_own_retry_holds_a_failure_back() {
    let failed = || ending(run(0, "failed"), 100);
    let is_held_back = |runs: [Run; 2]| failures(&manual(), &runs, 1000).is_empty();
    assert!(is_held_back([failed(), run(99, "running")]));
    assert!(!is_held_back([failed(), run(116, "running")]));
    assert!(!is_held_back([failed(), run(101, "interrupted")]));
    assert!(!is_held_back([
        failed(),
        with_args(run(101, "running"), "other")
    ]));
    assert!(!is_held_back([
        failed(),
        with_variable(run(101, "running"), "A", "1")
    ]));
    let start = marker(None);
    assert!(is_held_back(
        [failed(), run(200, "running")].map(|run| marked(run, &start))
    ));
}

#[test]
fn on_a_scheduled_job_a_key_is_judged_and_a_plain_run_by_hand_is_not() {
    for (key, count) in [(Some("v1"), 1), (None, 0)] {
        let runs = [marked(run(10, "failed"), &marker(key))];
        assert_eq!(failures(&hourly(), &runs, 100).len(), count);
    }
}

#[test]
fn a_success_clears_no_failure_with_another_variable_or_deprecated_command() {
    let with_command = |run, command: &str| Run {
        command: command.to_owned(),
        ..run
    };
    let found = |later| failures(&manual(), &[run(10, "failed"), later], 1000);
    let success = || run(100, "succeeded");
    assert_eq!(found(success()), NONE);
    assert_eq!(found(with_command(success(), "other")), [10]);
    assert_eq!(found(with_variable(success(), "DRY", "1")), [10]);

    // The job may have had that value then.
    let mut changed = job(None, 500);
    changed.environment_variables = [("DRY".to_owned(), "0".to_owned())].into();
    let dry = |run| with_variable(run, "DRY", "1");
    let runs = [dry(run(10, "failed")), dry(success())];
    assert_eq!(failures(&changed, &runs, 1000), [10]);
    let runs = [dry(run(10, "failed")), success()];
    assert_eq!(failures(&changed, &runs, 1000), NONE);
}

#[test]
fn a_task_that_was_stopped_halfway_is_a_problem_until_that_work_is_done() {
    let stopped = || task(run(100, "interrupted"), "new");
    let found = |runs: &[Run]| failures(&manual(), runs, 1000);
    assert_eq!(
        found(&[task(run(10, "succeeded"), "old"), stopped()]),
        [100]
    );
    assert_eq!(found(&[task(run(10, "failed"), "new"), stopped()]), [100]);
    assert_eq!(found(&[task(run(10, "succeeded"), "new"), stopped()]), NONE);
    assert_eq!(found(&[task(run(100, "running"), "new")]), NONE);
    assert_eq!(found(&[run(100, "interrupted")]), NONE);
    let in_the_queue = Run {
        started_at: None,
        ..stopped()
    };
    assert_eq!(found(&[in_the_queue]), NONE);
}

#[test]
fn a_replica_that_the_quota_refused_has_failed_unless_its_sender_has_started_another() {
    let (first, other) = (marker(None), marker(None));
    let second = first.renewed("app:1");
    let found = |runs: &[(Run, &Marker)]| {
        let runs = runs.iter().map(|(run, marker)| marked(run.clone(), marker));
        failures(&manual(), &Vec::from_iter(runs), 1000)
    };
    let spent = |run| Run {
        attempts: Some(2),
        ..run
    };
    let refused = || (spent(over_quota(10)), &first);
    let failed = |made| (spent(run(made, "failed")), &first);
    let success = |made, marker| (run(made, "succeeded"), marker);
    assert_eq!(found(&[refused(), success(100, &second)]), NONE);
    assert_eq!(found(&[refused(), success(11, &first)]), [10]);
    let anothers = (run(100, "running"), &other);
    assert_eq!(found(&[refused(), success(11, &first), anothers]), [10]);
    assert_eq!(found(&[failed(10), success(100, &second)]), [10]);
    assert_eq!(found(&[failed(10), success(100, &other)]), NONE);
    assert_eq!(found(&[failed(9), refused()]), [9]);
    assert_eq!(found(&[failed(9), failed(10)]), [10]);
    let retried = (run(10, "failed"), &first);
    assert_eq!(found(&[retried, success(100, &first)]), NONE);
}

#[test]
fn a_problem_names_its_task_and_how_its_run_ended() {
    for (run, ending, has_begun) in [
        (run(10, "interrupted"), "stopped halfway", true),
        (over_quota(10), "quota exceeded", false),
    ] {
        let found = problems(&manual(), &[task(run, "new")], 1000).remove(0);
        assert_eq!(
            (
                found.task.as_deref(),
                found.ending.as_deref(),
                found.has_begun
            ),
            (Some("a"), Some(ending), has_begun)
        );
    }
}

#[test]
fn former_work_that_only_one_schedule_can_have_run_is_its_own_when_two_fire_at_once() {
    let changed_at = 2 * A_DAY;
    let job = job(Some("0 * * * *"), changed_at);
    let daily = json!({
        "id": Uuid::nil(), "job_definition_id": Uuid::nil(), "name": "daily", "created_at": at(0),
        "updated_at": at(changed_at), "cron_config": { "schedule": "0 2 * * *", "timezone": "UTC", "args": ["now"] },
    });
    let timetables = Timetable::all_of(&job, vec![serde_json::from_value(daily).unwrap()]);
    let trigger_of_first = |known: &[(i64, &str)], both: [&str; 2]| {
        let at_once = [(A_DAY + TWO, both[0]), (A_DAY + TWO + 1, both[1])];
        let runs = known.iter().chain(&at_once);
        let runs = runs.map(|&(made, word)| Past::of(&with_args(run(made, "failed"), word), &job));
        let runs: Vec<_> = runs.flatten().collect();
        let problems = Case::new(USUAL, at(changed_at), &timetables, &runs).problems();
        let first = problems.into_iter().find(|each| each.at == at(A_DAY + TWO));
        first.unwrap().trigger
    };
    for known in [&[(ONE, "own")][..], &[(TWO, "now"), (TWO + 1, "own")]] {
        assert_eq!(trigger_of_first(known, ["own", "other"]), None);
        assert_eq!(
            trigger_of_first(known, ["other", "own"]).as_deref(),
            Some("daily")
        );
    }
}

#[test]
fn a_firing_under_arguments_that_were_taken_back_is_not_missed() {
    let mut job = job(Some("0 * * * *"), TWO + 100);
    let note = Note {
        schedule_since: Some(at(0)),
        ..Note::default()
    };
    let text = note.text(&job.cron_schedule);
    job.environment_variables
        .insert(note::VARIABLE.to_owned(), text);
    for (made, missed) in [(TWO + 59, 0), (TWO + 60, 1)] {
        let runs = [
            run(ONE, "succeeded"),
            with_args(run(made, "succeeded"), "wait"),
        ];
        assert_eq!(
            judged(&job, &runs, TWO + 700, |case| case.problems().len()),
            missed
        );
    }
}
