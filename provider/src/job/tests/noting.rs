use jiff::Timestamp;
use scaleway::jobs::{CronSchedule, Definition, DefinitionFields};
use serde_json::json;

use super::*;
use crate::{
    job::noting::*,
    job_secrets::Entry,
    platform::note::{Note, VARIABLE, reference_mark},
    references::References,
    secret_store::testing::at,
};

fn day(number: i64) -> Timestamp {
    Timestamp::from_second(1_800_000_000 + number * 86_400).unwrap()
}

/// A scheduled job with no note, last written on day 0.
fn unnoted() -> Definition {
    serde_json::from_value(json!({
        "id": JOB, "project_id": JOB, "name": "report", "image_uri": "app:1", "cpu_limit": 1, "memory_limit": 1,
        "cron_schedule": { "schedule": "0 3 * * *", "timezone": "UTC" },
        "environment_variables": { "A": "1" }, "updated_at": day(0),
    }))
    .unwrap()
}

/// `job` after a write on that day, which may set the schedule.
fn written(job: &Definition, cron: Option<CronSchedule>, intent: &Intent, on: i64) -> Definition {
    let fields = DefinitionFields {
        cron_schedule: cron.clone(),
        ..DefinitionFields::default()
    };
    let fields = with_note(fields, Some(job), intent, day(on));
    Definition {
        cron_schedule: cron.unwrap_or(job.cron_schedule.clone()),
        environment_variables: fields.environment_variables.unwrap(),
        updated_at: Some(day(on)),
        ..job.clone()
    }
}

fn note(job: &Definition) -> Note {
    Note::of(job).unwrap()
}

#[test]
fn a_schedule_is_as_old_as_its_last_change() {
    let plain = Intent::default();
    let first = written(&unnoted(), None, &plain, 1);
    assert_eq!(first.environment_variables["A"], "1");
    let mut job = written(&first, None, &plain, 2);
    assert_eq!(
        (note(&job).schedule_since, note(&job).serial),
        (Some(day(0)), 2)
    );

    let mut paris = job.cron_schedule.clone();
    paris.timezone = Some("Europe/Paris".to_owned());
    assert_eq!(
        note(&written(&job, Some(paris.clone()), &plain, 3)).schedule_since,
        Some(day(3))
    );

    // In the console.
    (job.cron_schedule, job.updated_at) = (paris, Some(day(4)));
    assert_eq!(note(&job).schedule_since, None);
    assert_eq!(
        note(&written(&job, None, &plain, 5)).schedule_since,
        Some(day(4))
    );
}

#[test]
fn a_suspended_schedule_keeps_its_age_until_it_is_restored() {
    let job = unnoted();
    let off = written(
        &job,
        Some(CronSchedule::default()),
        &before_destroy(&job),
        1,
    );
    assert!(note(&off).suspension.is_some());
    assert_eq!(declared_schedule(&off), settings().schedule);
    assert!(is_outdated(&off, &Intent::default(), day(2)));
    let on = note(&written(
        &off,
        Some(job.cron_schedule),
        &Intent::default(),
        2,
    ));
    assert_eq!((on.suspension, on.schedule_since), (None, Some(day(0))));
}

#[test]
fn a_pause_is_as_old_as_its_beginning() {
    let pause = |pause| Intent {
        pause,
        ..Intent::default()
    };
    let mut job = written(
        &unnoted(),
        Some(CronSchedule::default()),
        &pause(Pause::Begins),
        1,
    );
    job = written(&job, None, &pause(Pause::GoesOn), 2);
    assert_eq!(
        (note(&job).paused_since, note(&job).suspension),
        (Some(day(1)), None)
    );
    assert!(!is_outdated(&job, &pause(Pause::GoesOn), day(3)));
    assert_eq!(
        note(&written(&job, None, &pause(Pause::None), 3)).paused_since,
        None
    );

    job.environment_variables.remove(VARIABLE);
    assert!(!is_outdated(&job, &pause(Pause::GoesOn), day(3)));
    assert_eq!(
        note(&written(&job, None, &pause(Pause::GoesOn), 3)).paused_since,
        Some(day(2))
    );
}

#[test]
fn a_change_that_the_state_missed_counts_as_if_it_had_not() {
    let first = job(settings());
    let changed = Settings {
        image: "app:2".to_owned(),
        ..settings()
    };
    let intents = of_update(
        &first,
        &spec(changed.clone()),
        &unnoted(),
        &References::default(),
    );
    let account = written(&unnoted(), None, &intents.settings, 1);

    let mut refreshed = Job {
        settings: changed.clone(),
        ..first.clone()
    };
    refreshed.catch_up(&first.missed_note(&account).unwrap());
    assert_eq!(refreshed.missed_note(&account), None);
    assert_eq!(
        spec(changed.clone()).fingerprint(Some(&refreshed)),
        spec(changed).fingerprint(Some(&first))
    );
    assert_eq!(
        spec(settings()).fingerprint(Some(&refreshed)),
        first.fingerprint()
    );
}

#[test]
fn a_reference_that_was_announced_and_never_made_takes_an_update_either_way() {
    let first = job(settings());
    let wired = Spec {
        entries: [("B".to_owned().into(), Entry::Existing(at(1, "1")))].into(),
        ..spec(settings())
    };
    let intents = of_update(&first, &wired, &unnoted(), &References::default());
    assert!(intents.rewiring.is_news);
    let account = written(&unnoted(), None, &intents.rewiring, 1);

    let mut refreshed = first.clone();
    refreshed.catch_up(&note(&account));
    assert_eq!(refreshed.record(Some(&account)).announced.len(), 1);
    assert_ne!(refreshed.fingerprint(), first.fingerprint());
    assert_eq!(
        wired.fingerprint(Some(&refreshed)),
        wired.fingerprint(Some(&first))
    );
    assert_eq!(
        spec(settings()).fingerprint(Some(&refreshed)),
        first.fingerprint()
    );
}

#[test]
fn the_longest_note_is_within_1000_characters() {
    let intent = Intent {
        pause: Pause::Begins,
        to_restore: Some(Schedule {
            cron: "0,15,30,45 1-23/2 * * MON-FRI".to_owned(),
            timezone: "America/Argentina/Buenos_Aires".to_owned(),
        }),
        fingerprint: vec!["0".repeat(65); 5],
        references: (0..40)
            .map(|n| reference_mark(&n.to_string().into(), JOB))
            .collect(),
        key: Some(crate::platform::job_key::JobKey {
            has_s3: true,
            life: "2026-01-01T00:00:00Z/2026-04-01T00:00:00Z".parse().ok(),
        }),
        ..Intent::default()
    };
    let job = written(&unnoted(), Some(CronSchedule::default()), &intent, 1);
    assert!(job.environment_variables[VARIABLE].len() <= 1000);
}
