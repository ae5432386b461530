//! The times at which schedules are due, written out. The emulator works them out with the same library, so its
//! agreement would prove nothing.

use super::*;
use crate::status::Timetable;

/// The firings in UTC over these hours, with a `?` for one that need not have a run.
async fn firings(schedule: &str, zone: &str, from: &str, hours: u32) -> String {
    let stage = Stage::new(
        "2027-01-01T00:00:00Z",
        json!({ "cron_schedule": cron(schedule, zone) }),
    );
    let job = platform(&stage.emulator).job(stage.job).await.unwrap();
    let from: Timestamp = format!("2027-{from}:00Z").parse().unwrap();
    let firings = Timetable::all_of(&job, Vec::new())[0].firings(from, from + hours * HOUR);
    let words = firings.iter().map(|firing| {
        let doubt = if firing.is_certain { "" } else { "?" };
        format!("{}{doubt}", firing.at.strftime("%dT%H:%M"))
    });
    words.collect::<Vec<_>>().join(" ")
}

#[tokio::test(start_paused = true)]
async fn a_step_counts_from_the_start_of_its_range() {
    for (schedule, from, hours, expected) in [
        (
            "*/25 * * * *",
            "03-01T09:59",
            2,
            "01T10:00 01T10:25 01T10:50 01T11:00 01T11:25 01T11:50",
        ),
        (
            "10-50/20 10 * * *",
            "03-01T00:00",
            24,
            "01T10:10 01T10:30 01T10:50",
        ),
        (
            "0 */7 * * *",
            "03-01T01:00",
            24,
            "01T07:00 01T14:00 01T21:00 02T00:00",
        ),
        (
            "0 0 */10 * *",
            "03-01T01:00",
            32 * 24,
            "11T00:00 21T00:00 31T00:00 01T00:00",
        ),
        // The first of March is a Monday. Either the day or the weekday is enough.
        (
            "0 0 3 * FRI",
            "03-01T00:00",
            12 * 24,
            "03T00:00 05T00:00 12T00:00",
        ),
        ("0 0 * * 7", "03-01T00:00", 8 * 24, "07T00:00"),
    ] {
        assert_eq!(
            firings(schedule, "UTC", from, hours).await,
            expected,
            "{schedule}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_time_that_the_clock_skips_or_repeats_is_doubted() {
    for (schedule, from, hours, expected) in [
        (
            "20 2 * * *",
            "10-30T00:00",
            51,
            "30T00:20 31T00:20? 31T01:20 01T01:20",
        ),
        (
            "20 * * * *",
            "10-30T23:00",
            4,
            "30T23:20 31T00:20 31T01:20 31T02:20",
        ),
        (
            "20 2 * * *",
            "03-27T00:00",
            51,
            "27T01:20 28T01:00? 28T01:20? 29T00:20",
        ),
    ] {
        let found = firings(schedule, "Europe/Paris", from, hours).await;
        assert_eq!(found, expected, "{schedule} from {from}");
    }
}
