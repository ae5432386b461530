//! The rules for a pipeline's own runs, and for those of its steps.

use super::*;

fn with_words(image: &str, command: &[&str], args: &[&str]) -> Definition {
    let words = |words: &[&str]| words.iter().map(|&word| word.to_owned()).collect();
    Definition {
        image_uri: image.to_owned(),
        startup_command: words(command),
        args: words(args),
        ..hourly()
    }
}

fn pipeline() -> Definition {
    with_words("app:1", &["scwjobs"], &["pipeline", "load"])
}

/// The problems of a job whose firings, from the first on, have runs in these states.
fn after_firings(job: &Definition, states: &[&str]) -> Vec<(Kind, i64)> {
    let fired = |(state, hour): (&&str, i64)| Run {
        startup_command: Some(job.startup_command.clone()),
        args: Some(job.args.clone()),
        ..run(hour * ONE, state)
    };
    let runs = Vec::from_iter(states.iter().zip(1..).map(fired));
    let now = states.len() as i64 * ONE + 100;
    let problems = judged(job, &runs, now, |case| case.problems_with(job));
    let hour = |problem: &Problem| problem.at.duration_since(at(0)).as_hours();
    problems.iter().map(|it| (it.kind, hour(it))).collect()
}

fn step(run: Run) -> Run {
    let marker = format!("step-{}.1.e0123456789ab", run.id.simple());
    with_variable(run, "TF_RUN_KEY", &marker)
}

#[test]
fn a_job_is_a_pipeline_if_scwjobs_is_given_that_word() {
    let legacy = Definition {
        command: "/bin/app pipeline".to_owned(),
        ..with_words("scwjobs:1", &[], &[])
    };
    for (job, is_pipeline) in [
        (pipeline(), true),
        (with_words("scwjobs:1", &[], &["pipeline", "load"]), true),
        (
            with_words("app:1", &["sh", "-c", "scwjobs pipeline load"], &[]),
            true,
        ),
        (with_words("app:1", &[], &["pipeline", "scwjobs"]), false),
        (with_words("scwjobs:1", &["app"], &["pipeline"]), false),
        (with_words("app:1", &["scwjobs"], &["monitor"]), false),
        (legacy, false),
    ] {
        let words = (&job.startup_command, &job.args);
        assert_eq!(judge::is_pipeline(&job), is_pipeline, "{words:?}");
    }
}

#[test]
fn its_runs_overlap_only_once_more_than_three_are_going() {
    assert_eq!(
        after_firings(&hourly(), &["running"; 2]),
        [(Kind::Overlap, 1)]
    );
    assert_eq!(after_firings(&pipeline(), &["running"; 3]), []);
    assert_eq!(
        after_firings(&pipeline(), &["running"; 4]),
        [(Kind::Overlap, 1)]
    );
    assert_eq!(after_firings(&pipeline(), &["failed"]), [(Kind::Failed, 1)]);
}

#[test]
fn the_third_skip_in_a_row_is_a_problem_until_a_firing_has_had_its_turn() {
    const SKIP: &str = "interrupted";

    let found = |states| after_firings(&pipeline(), states);
    assert_eq!(found(&["succeeded", SKIP, SKIP]), []);
    assert_eq!(found(&[SKIP; 4]), [(Kind::Skipped, 3)]);
    assert_eq!(found(&[SKIP, SKIP, SKIP, "running"]), [(Kind::Skipped, 3)]);
    assert_eq!(found(&[SKIP, SKIP, SKIP, "succeeded"]), []);
    assert_eq!(found(&[SKIP, SKIP, "running", SKIP]), []);
    assert_eq!(after_firings(&hourly(), &[SKIP; 3]), []);
}

#[test]
fn a_steps_failure_stands_until_a_later_step_or_the_same_work_by_hand_has_succeeded() {
    let found = |later: Run| failures(&manual(), &[step(run(10, "failed")), later], 9 * A_DAY);
    assert_eq!(found(run(100, "succeeded")), NONE);
    assert_eq!(
        found(with_args(step(run(100, "succeeded")), "mended")),
        NONE
    );
    assert_eq!(found(with_args(run(100, "succeeded"), "other")), [10]);
    assert_eq!(found(run(100, "interrupted")), [10]);
}

#[test]
fn work_by_hand_does_not_clear_the_failure_of_a_key() {
    let runs = [
        marked(run(10, "failed"), &marker(Some("v1"))),
        run(100, "succeeded"),
    ];
    assert_eq!(failures(&manual(), &runs, 1000), [10]);
}
