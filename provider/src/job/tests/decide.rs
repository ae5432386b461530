use scaleway::jobs::{Reference, Target};

use super::*;
use crate::{
    job::decide::*, job_secrets::Entry, references::References, secret_store::testing::at,
};

fn with_env(variables: &[(&str, &str)]) -> Settings {
    let env = variables
        .iter()
        .map(|&(name, value)| (name.to_owned(), value.to_owned()));
    Settings {
        env: env.collect(),
        ..settings()
    }
}

fn variable(name: &str) -> Target {
    Target::Variable(name.to_owned())
}

fn wiring(name: &str) -> Spec {
    Spec {
        entries: [(variable(name), Entry::Existing(at(1, "1")))].into(),
        ..spec(settings())
    }
}

#[test]
fn only_a_job_with_secrets_to_get_starts_unscheduled_and_marked() {
    assert_eq!(first_settings(&spec(settings())), settings());
    let first = first_settings(&wiring("A"));
    assert_eq!(first.schedule, None);
    assert!(
        first
            .description
            .starts_with("Being created by Terraform (scwjobs ")
    );
}

#[test]
fn variables_are_merged_one_by_one() {
    let prior = job(with_env(&[
        ("RELEASE", "1"),
        ("CHANGED", "a"),
        ("REMOVED", "x"),
        ("GONE", "x"),
    ]));
    let wanted = spec(with_env(&[
        ("RELEASE", "1"),
        ("CHANGED", "b"),
        ("ADDED", "y"),
        ("GONE", "x"),
    ]));
    let current = with_env(&[
        ("RELEASE", "2"),
        ("CHANGED", "c"),
        ("REMOVED", "x"),
        ("THEIRS", "z"),
    ]);
    let merged = with_env(&[
        ("RELEASE", "2"),
        ("CHANGED", "b"),
        ("ADDED", "y"),
        ("THEIRS", "z"),
    ]);
    assert_eq!(last_settings(&wanted, &prior, &current).env, merged.env);
    assert_eq!(new_variables(&current, &merged), [variable("ADDED")]);
}

#[test]
fn the_cron_text_and_the_time_zone_are_merged_apart() {
    let scheduled = |cron: &str, timezone: &str| Settings {
        schedule: Some(Schedule {
            cron: cron.to_owned(),
            timezone: timezone.to_owned(),
        }),
        ..settings()
    };
    let merged = last_settings(
        &spec(scheduled("0 3 * * *", "Europe/Paris")),
        &job(settings()),
        &scheduled("0 4 * * *", "UTC"),
    );
    assert_eq!(merged, scheduled("0 4 * * *", "Europe/Paris"));
}

#[test]
fn the_schedule_is_off_while_the_job_lacks_a_variable() {
    let current = with_env(&[("A", "plain")]);
    assert_eq!(
        settings_while_rewiring(&current, &wiring("B").entries, false),
        current
    );
    assert_eq!(
        settings_while_rewiring(&current, &wiring("B").entries, true),
        Settings {
            schedule: None,
            ..current.clone()
        }
    );
    assert_eq!(
        settings_while_rewiring(&current, &wiring("A").entries, false),
        Settings {
            schedule: None,
            ..settings()
        }
    );
}

#[test]
fn a_reference_that_the_plan_did_not_change_stays_as_it_is_unless_it_is_missing() {
    let spec = wiring("A");
    let mut prior = job(settings());
    let repointed = Reference {
        id: uuid(5),
        job: JOB,
        target: variable("A"),
        pointer: at(1, "2"),
    };
    let found = References {
        own: vec![repointed],
        others: Vec::new(),
    };
    let stays = |prior: &Job, references| {
        matches!(
            entries(&spec, prior, references)[&variable("A")],
            Entry::Unchanged
        )
    };
    assert!(!stays(&prior, &found));
    prior.secrets.existing = spec.existing_secrets();
    assert!(stays(&prior, &found));
    assert!(!stays(&prior, &References::default()));
}
