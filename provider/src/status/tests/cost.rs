//! How many requests a status takes. `make bench` has the times.

use super::*;

/// Those for the job's runs and triggers.
async fn requests(stage: &Stage) -> usize {
    stage.emulator.clear_calls();
    assert_eq!(stage.findings().await, []);
    let calls = stage.emulator.calls();
    calls
        .iter()
        .filter(|call| call.query.contains("job_definition_id"))
        .count()
}

#[tokio::test(start_paused = true)]
async fn a_job_takes_two_requests_whatever_its_history() {
    for (schedule, period, count) in [
        ("0 3 * * *", DAY, 60),
        ("0 * * * *", HOUR, 300),
        ("0 3 * * MON", 7 * DAY, 8),
    ] {
        let stage = Stage::new(
            "2027-01-04T02:59:00Z",
            json!({ "cron_schedule": cron(schedule, "UTC") }),
        );
        sleep(MINUTE).await;
        for _ in 0..count {
            stage.start(json!({}), []);
            sleep(period).await;
        }
        assert_eq!(requests(&stage).await, 2, "{schedule}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_busy_job_takes_the_pages_of_the_period_and_no_more() {
    let stage = Stage::new("2027-01-04T02:59:00Z", json!({}));
    stage.emulator.seed_history(&stage.job.to_string(), 10_000);
    assert_eq!(requests(&stage).await, 2 + 2);
}
