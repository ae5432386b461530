//! Each kind of problem at its edges.

use scwjobs_emulator::{Reading, Timing};

use super::*;
use crate::{
    status::{Mark, Usage, past::Past},
    testing::{answer, inject},
};

/// A minute before a full hour.
const BEGINS: &str = "2027-01-04T02:59:00Z";

fn scheduled(schedule: &str) -> Stage {
    Stage::new(
        BEGINS,
        json!({ "cron_schedule": cron(schedule, "UTC"), "args": ["own"] }),
    )
}

fn failed(run: Uuid) -> Vec<Finding> {
    vec![(Kind::Failed, None, Some(run))]
}

fn marked(marker: &str, task: &str) -> Json {
    let marker = format!("{marker}.e0123456789ab");
    json!({ "environment_variables": { "TF_RUN_KEY": marker, "TASK_KEY": task } })
}

#[tokio::test(start_paused = true)]
async fn a_firing_is_missed_only_after_the_grace_and_until_the_job_is_changed() {
    let stage = scheduled("0 3 * * *");
    sleep(10 * MINUTE).await;
    assert_eq!(stage.findings().await, []);
    sleep(2 * MINUTE).await;
    assert_eq!(stage.findings().await, [(Kind::Missed, None, None)]);
    assert_eq!(
        stage
            .status(Criteria {
                grace: HOUR,
                ..USUAL
            })
            .await
            .problems,
        []
    );
    stage.edit(json!({ "description": "changed" }));
    assert_eq!(stage.findings().await, []);
}

#[tokio::test(start_paused = true)]
async fn a_manual_run_does_not_stand_for_a_missed_firing() {
    let stage = scheduled("0 3 * * *");
    sleep(2 * MINUTE).await;
    stage.start(json!({ "args": ["other"] }), []);
    stage.start(marked("once-1.2", ""), []);
    sleep(HOUR).await;
    assert_eq!(stage.findings().await, [(Kind::Missed, None, None)]);
}

#[tokio::test(start_paused = true)]
async fn the_next_runs_do_not_hide_the_missed_firing_of_a_frequent_schedule() {
    let stage = scheduled("* * * * *");
    let mut missed_at = Vec::new();
    sleep(Duration::from_secs(2)).await;
    for minute in 0..30 {
        sleep(MINUTE).await;
        if minute != 5 {
            stage.start(json!({}), []);
        }
        missed_at.extend((!stage.findings().await.is_empty()).then_some(minute));
    }
    assert_eq!(missed_at, [15]);
}

#[tokio::test(start_paused = true)]
async fn an_old_failure_is_found_behind_many_other_runs() {
    let stage = scheduled("0 3 4 1 *");
    sleep(MINUTE).await;
    let run = stage.start(json!({}), [Attempt::exits(1)]);
    stage.edit(json!({ "args": ["other"] }));
    sleep(40 * DAY).await;
    stage.emulator.set_run_quota(400);
    for _ in 0..3 {
        stage.start(json!({ "args": ["by hand"], "replicas": 400 }), []);
        sleep(DAY).await;
    }
    assert_eq!(stage.findings().await, failed(run));
    sleep(20 * DAY).await;
    assert_eq!(stage.findings().await, []);
}

#[tokio::test(start_paused = true)]
async fn a_failure_that_is_being_retried_is_none_yet() {
    for reading in [Reading::FailedBeforeRetry, Reading::RetryAsNewRun] {
        let stage = scheduled("0 3 * * *");
        stage.edit(json!({ "retry_policy": { "max_retries": 1 } }));
        stage.emulator.set_readings([reading]);
        sleep(MINUTE).await;
        stage.start(
            json!({}),
            [Attempt::exits(1), Attempt::exits(0).lasting(MINUTE / 2)],
        );
        for _ in 0..100 {
            sleep(Duration::from_millis(500)).await;
            assert_eq!(stage.findings().await, [], "{reading:?}");
        }
    }
}

#[tokio::test]
async fn a_run_that_scaleway_interrupts_in_the_queue_has_failed_and_was_not_cancelled() {
    let stage = Stage::new(BEGINS, json!({}));
    let job = platform(&stage.emulator).job(stage.job).await.unwrap();
    let has_failed = |reason: Option<&str>| {
        let run = json!({
            "id": Uuid::nil(), "job_definition_id": Uuid::nil(), "created_at": BEGINS,
            "state": "interrupted", "reason": reason,
        });
        Past::of(&serde_json::from_value(run).unwrap(), &job)
            .unwrap()
            .has_failed()
    };
    assert!(has_failed(Some("technical_error")));
    assert!(!has_failed(Some("cancellation")) && !has_failed(None));
}

#[tokio::test(start_paused = true)]
async fn an_edit_does_not_pass_a_run_from_the_console_off_as_a_firing() {
    let stage = scheduled("0 3 * * *");
    sleep(MINUTE).await;
    stage.start(json!({}), []);
    sleep(HOUR).await;
    stage.start(json!({}), [Attempt::exits(1)]);
    sleep(HOUR).await;
    stage.edit(json!({ "description": "changed" }));
    assert_eq!(stage.findings().await, []);
}

#[tokio::test(start_paused = true)]
async fn only_two_firings_of_one_schedule_overlap() {
    let stage = scheduled("0 * * * *");
    let mut config = cron("0 3 * * *", "UTC");
    config["args"] = json!(["daily"]);
    stage.add_trigger("daily", config);
    sleep(MINUTE).await;
    let first = stage.start(json!({}), [Attempt::endless()]);
    stage.start(json!({ "args": ["daily"] }), [Attempt::endless()]);
    stage.start(marked("once-1.2", ""), [Attempt::endless()]);
    sleep(HOUR).await;
    assert_eq!(stage.findings().await, []);
    stage.start(json!({}), [Attempt::endless()]);
    sleep(MINUTE).await;
    assert_eq!(stage.findings().await, [(Kind::Overlap, None, Some(first))]);
}

#[tokio::test(start_paused = true)]
async fn a_run_is_stuck_after_half_an_hour_however_old_it_gets() {
    let emulator = Emulator::new(Options {
        timing: Timing {
            queued: 100 * DAY,
            ..Timing::default()
        },
        ..Options::default()
    });
    let stage = Stage {
        job: seed_job(&emulator, json!({})),
        emulator,
    };
    let run = stage.start(json!({}), []);
    sleep(29 * MINUTE).await;
    assert_eq!(stage.findings().await, []);
    sleep(2 * MINUTE).await;
    assert_eq!(stage.findings().await, [(Kind::Stuck, None, Some(run))]);
    sleep(5 * DAY).await;
    stage.emulator.seed_history(&stage.job.to_string(), 2500);
    assert_eq!(stage.findings().await, [(Kind::Stuck, None, Some(run))]);
}

#[tokio::test(start_paused = true)]
async fn a_retry_is_stuck_after_half_an_hour_in_the_queue() {
    let emulator = Emulator::new(Options {
        timing: Timing {
            queued: 4 * HOUR,
            ..Timing::default()
        },
        ..Options::default()
    });
    let stage = Stage {
        job: seed_job(&emulator, json!({ "retry_policy": { "max_retries": 1 } })),
        emulator,
    };
    let run = stage.start(json!({}), [Attempt::exits(1), Attempt::exits(0)]);
    sleep(4 * HOUR + 20 * MINUTE).await;
    assert_eq!(stage.findings().await, []);
    sleep(3 * HOUR).await;
    assert_eq!(stage.findings().await, [(Kind::Stuck, None, Some(run))]);
}

#[tokio::test(start_paused = true)]
async fn with_no_schedule_a_failure_counts_for_a_while_and_each_task_by_itself() {
    let stage = Stage::new(BEGINS, json!({}));
    let task = stage.start(marked("batch-1-a.1", "a"), [Attempt::exits(1)]);
    stage.start(marked("batch-1-b.1", "b"), [Attempt::exits(1)]);
    stage.start(json!({}), [Attempt::exits(1)]);
    sleep(HOUR).await;
    stage.start(marked("batch-1-edited.2", "b"), []);
    stage.start(marked("batch-2-a.1", "a"), []);
    stage.start(json!({}), []);
    sleep(HOUR).await;
    assert_eq!(stage.findings().await, failed(task));
    sleep(DAY).await;
    assert_eq!(stage.findings().await, []);
}

#[tokio::test(start_paused = true)]
async fn a_replica_that_has_failed_is_not_hidden_by_the_others() {
    let stage = Stage::new(BEGINS, json!({}));
    let first = stage.start(marked("once-1.2", ""), [Attempt::exits(1)]);
    stage.start(marked("once-1.2", ""), []);
    sleep(HOUR).await;
    assert_eq!(stage.findings().await, failed(first));
}

#[tokio::test(start_paused = true)]
async fn nor_by_the_retry_of_another_replica() {
    let stage = Stage::new(BEGINS, json!({ "retry_policy": { "max_retries": 1 } }));
    stage.emulator.set_readings([Reading::RetryAsNewRun]);
    let late = Attempt::exits(1).lasting(MINUTE);
    stage.start(
        marked("once-1.2", ""),
        [Attempt::exits(1), Attempt::exits(1)],
    );
    stage.start(marked("once-1.2", ""), [late, Attempt::exits(0)]);
    sleep(HOUR).await;
    let last_attempt = stage.emulator.snapshot().runs.remove(2);
    assert_eq!(
        stage.findings().await,
        failed(last_attempt["id"].as_str().unwrap().parse().unwrap())
    );
}

#[tokio::test(start_paused = true)]
async fn a_schedule_whose_times_are_not_known_still_has_its_failures_reported() {
    let stage = Stage::new(BEGINS, json!({}));
    stage.emulator.set_readings([Reading::ExtendedCron]);
    stage.edit(json!({ "cron_schedule": cron("0 3 L * *", "UTC") }));
    let run = stage.start(json!({}), [Attempt::exits(1)]);
    sleep(3 * DAY).await;
    let unchecked = vec![(Kind::Unchecked, None, None)];
    assert_eq!(stage.findings().await, [failed(run), unchecked].concat());
}

#[tokio::test(start_paused = true)]
async fn the_strip_and_the_usage_cover_the_period() {
    let stage = Stage::new(BEGINS, json!({ "cpu_limit": 500, "memory_limit": 2048 }));
    for code in [0, 1, 0] {
        stage.start(json!({}), [Attempt::exits(code).lasting(MINUTE)]);
        sleep(11 * HOUR + 20 * MINUTE).await;
    }
    let status = stage.status(USUAL).await;
    let marks = status
        .strip
        .into_iter()
        .enumerate()
        .filter(|(_, mark)| *mark != Mark::None);
    assert_eq!(
        marks.collect::<Vec<_>>(),
        [(1, Mark::Failed), (12, Mark::Succeeded)]
    );
    assert_eq!(
        status.usage,
        Usage {
            vcpu_seconds: 60.0,
            gb_seconds: 240.0
        }
    );
}

#[tokio::test(start_paused = true)]
async fn what_cannot_be_read_is_never_healthy() {
    for (path, status) in [("/triggers", 404), ("/triggers", 403), ("/job-runs", 400)] {
        let stage = scheduled("0 3 * * *");
        let platform = platform(&stage.emulator);
        let job = (
            platform.region().clone(),
            platform.job(stage.job).await.unwrap(),
        );
        let refusal = answer(status, json!({ "message": "trigger is not found" }));
        let _refused = inject(&stage.emulator, move |call| {
            call.path.ends_with(path).then(|| refusal.clone())
        });
        assert!(
            check(&platform, vec![job], USUAL, &|| {}).await.is_err(),
            "{path}"
        );
    }
}
