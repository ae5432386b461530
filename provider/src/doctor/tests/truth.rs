//! What the doctor says is so.

use scwjobs_emulator::{Latency, Reading, Timing};
use tokio::time::Instant;

use std::collections::HashMap;

use super::{
    recording::{assert_disguised, differences, record},
    *,
};
use crate::{
    assumptions::probed,
    testing::{answer, emulator, inject},
};

#[tokio::test(start_paused = true)]
async fn every_assumption_is_probed_and_holds_by_default() {
    for latency in [Latency::None, Latency::Recorded, Latency::Uneven] {
        let emulator = executing(1);
        emulator.set_latency(latency);
        emulator.set_rate_limit(Some(50));
        let checks = Doctor::new(&emulator).try_all().await;

        let mut expected: Vec<_> = probed().map(|each| each.name).collect();
        expected.push("clean-up");
        assert_eq!(
            having(Outcome::Holds, &checks),
            expected,
            "{:#?}",
            not_holding(&checks)
        );
        if latency == Latency::None {
            insta::assert_snapshot!(render(&checks));
        }
    }
}

fn render<'a>(checks: impl IntoIterator<Item = &'a Check>) -> String {
    let lines = checks
        .into_iter()
        .map(|check| format!("{}: {}\n", check.name, check.detail));
    let request_id = regex_lite::Regex::new(r" \(request id \S+\)").unwrap();
    request_id
        .replace_all(&lines.collect::<String>(), "")
        .into_owned()
}

#[tokio::test(start_paused = true)]
async fn under_each_reading_exactly_its_assumption_differs_and_the_recording_shows_it() {
    let mut seen = String::new();
    for &reading in Reading::all() {
        let emulator = executing(2);
        let keys = furnish(&emulator).await;
        let before = contents(&emulator);
        emulator.set_readings([reading]);
        emulator.set_latency(Latency::Recorded);
        let (mut checks, recording) = record(Doctor::new(&emulator)).await;

        let name = reading.to_string();
        let assumption = probed().find(|each| each.readings.contains(&name.as_str()));
        let doubts = not_holding(&checks);
        let Some(assumption) = assumption else {
            assert_eq!(doubts, [] as [&Check; 0], "{reading}");
            continue;
        };
        assert_eq!(
            having(Outcome::Differs, &checks),
            [assumption.name],
            "{reading}: {doubts:#?}"
        );
        assert_eq!(doubts.len(), 1, "{reading}: {doubts:#?}");
        emulator.set_readings([]);
        assert_eq!(contents(&emulator), before, "{reading}");

        assert_disguised(&recording, &keys);
        // A replay compares no times.
        let is_about_time = reading == Reading::LongQueue;
        assert_eq!(
            differences(&recording, &[]).is_empty(),
            is_about_time,
            "{reading}"
        );

        checks.retain(|check| check.name == assumption.name);
        let meaning = format!(" What it means for you: {}", assumption.if_wrong);
        checks[0].detail = checks[0].detail.strip_suffix(&meaning).unwrap().to_owned();
        // How many got a 429, and the time that a key expires at, depend on the order of the probes.
        let figures = regex_lite::Regex::new(r"\d+ got a 429|\d{4}-\S+Z").unwrap();
        seen += &format!("{reading} -> {}", figures.replace(&render(&checks), "..."));
    }
    insta::assert_snapshot!(seen);
}

#[tokio::test(start_paused = true)]
async fn where_no_command_is_executed_and_no_schedule_fires_it_says_what_it_could_not_check() {
    let emulator = emulator();
    let checks = Doctor::new(&emulator).try_without_firings().await;
    assert_eq!(having(Outcome::Differs, &checks), [""; 0]);
    insta::assert_snapshot!(render(not_holding(&checks)));
    assert_eq!(contents(&emulator), Snapshot::default());
}

#[tokio::test(start_paused = true)]
async fn it_ends_whatever_the_runs_do() {
    for attempt in [
        Attempt::endless(),
        Attempt::exits(1),
        Attempt::fails("image_not_found"),
    ] {
        let emulator = emulator();
        let script = attempt.clone();
        emulator.script_runs(move |_| vec![script.clone()]);
        let checks = Doctor::new(&emulator).try_all().await;
        assert_eq!(having(Outcome::Differs, &checks), [""; 0], "{attempt:?}");
        assert_eq!(
            named("retries-keep-the-run", &checks).result,
            Outcome::NotChecked
        );
        assert_eq!(contents(&emulator), Snapshot::default(), "{attempt:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_product_that_is_missing_leaves_its_assumptions_unchecked() {
    for (root, unchecked) in [
        ("/iam/", "iam-tags"),
        ("/cockpit/", "log-labels"),
        ("/loki/", "prompt-logs"),
        ("/secret-manager/", "secret-size"),
        ("/triggers", "independent-triggers"),
    ] {
        for status in [404, 501] {
            let emulator = executing(3);
            let refusal = answer(status, json!({ "message": "no such endpoint" }));
            let _fault = inject(&emulator, move |call| {
                call.path.contains(root).then(|| refusal.clone())
            });
            let began = Instant::now();
            let checks = Doctor::new(&emulator).try_all().await;

            let case = format!("{root} {status}: {:#?}", not_holding(&checks));
            assert_eq!(having(Outcome::Differs, &checks), [""; 0], "{case}");
            assert_eq!(
                named(unchecked, &checks).result,
                Outcome::NotChecked,
                "{case}"
            );
            assert_eq!(
                named("timeout-fails", &checks).result,
                Outcome::Holds,
                "{case}"
            );
            assert_eq!(contents(&emulator), Snapshot::default(), "{case}");
            assert!(began.elapsed() < Duration::from_mins(5), "{case}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_schedule_that_is_kept_and_never_fires_differs() {
    let emulator = executing(4);
    let doctor = Doctor::new(&emulator);
    let only_the_trigger = async {
        sleep(Duration::from_secs(26)).await;
        let triggers = emulator.snapshot().triggers;
        let once = triggers
            .iter()
            .find(|it| text(&it["name"]).ends_with("-once"));
        emulator.fire_trigger(text(&once.unwrap()["id"]));
    };
    let (checks, ()) = tokio::join!(doctor.try_without_firings(), only_the_trigger);
    assert_eq!(having(Outcome::Differs, &checks), ["schedule-honoured"]);
}

#[tokio::test(start_paused = true)]
async fn a_quota_that_is_full_is_no_difference() {
    for (quota, readings) in [(0, &[][..]), (1, &[]), (1, &[Reading::UntypedQuotas])] {
        let emulator = executing(5);
        emulator.set_secret_quota(quota);
        emulator.set_readings(readings.iter().copied());
        let mut checks = Doctor::new(&emulator).try_all().await;
        checks.retain(|check| check.name != "quota-errors");
        assert_eq!(having(Outcome::Differs, &checks), [""; 0]);
        assert_eq!(
            named("unique-secret-names", &checks).result,
            Outcome::NotChecked
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_key_for_jobs_alone_checks_those_and_names_the_sets_for_the_rest() {
    let emulator = executing(6);
    let doctor = Doctor::with_rights(&emulator, &["ServerlessJobsFullAccess"]);
    let before = contents(&emulator);
    let checks = doctor.try_all().await;
    assert_eq!(having(Outcome::Differs, &checks), [""; 0]);
    insta::assert_snapshot!(render(not_holding(&checks)));
    assert_eq!(contents(&emulator), before);
}

#[tokio::test(start_paused = true)]
async fn what_went_by_too_fast_to_be_seen_does_not_hold() {
    let emulator = Emulator::new(Options {
        timing: Timing {
            validated: Duration::from_millis(20),
            queued: Duration::from_millis(20),
            ..Timing::default()
        },
        ..Options::default()
    });
    emulator.script_runs(as_under_sh);
    emulator.set_latency(Latency::Recorded);
    let (mut first_reads, blackout) = (HashMap::new(), Duration::from_secs(12));
    let _fault = inject(&emulator, move |call| {
        let is_read = call.method == "GET" && call.path.contains("/job-runs/");
        let began = first_reads
            .entry(call.path.clone())
            .or_insert_with(Instant::now);
        (is_read && began.elapsed() < blackout).then(|| answer(429, Json::Null))
    });
    let checks = Doctor::new(&emulator).try_all().await;
    assert_eq!(having(Outcome::Differs, &checks), [""; 0]);
    assert_eq!(
        having(Outcome::NotChecked, &checks),
        ["retries-keep-the-run", "short-queue", "early-stop-refused"]
    );
}

#[tokio::test(start_paused = true)]
async fn it_takes_at_most_five_places_for_runs_and_half_of_those_that_are_free() {
    for (quota, most) in [(400, 5), (10, 5), (4, 2), (3, 0)] {
        let emulator = executing(6);
        emulator.set_run_quota(quota);
        let mut peak = 0;
        let watch = async {
            loop {
                let runs = emulator.snapshot().runs;
                let is_going =
                    |run: &&Json| !scaleway::runs::state::ENDED.contains(&text(&run["state"]));
                peak = peak.max(runs.iter().filter(is_going).count());
                sleep(Duration::from_millis(500)).await;
            }
        };
        let doctor = Doctor::new(&emulator);
        let checks =
            tokio::select! { checks = doctor.try_all() => checks, () = watch => unreachable!() };
        assert!(peak <= most, "{peak} of {quota}");
        assert_eq!(having(Outcome::Differs, &checks), [""; 0], "{quota}");
        assert_eq!(
            not_holding(&checks).is_empty(),
            most > 0,
            "{:#?}",
            not_holding(&checks)
        );
    }
}
