use scaleway::Secret;

use super::*;
use crate::{
    job_secrets::Entry,
    secret_store::{Source, Stored, Value, testing::stored},
};

fn image(tag: &str) -> Settings {
    Settings {
        image: format!("app:{tag}"),
        ..settings()
    }
}

/// `job` after a refresh that finds this image.
fn refreshed(job: &Job, tag: &str) -> Job {
    Job {
        settings: image(tag),
        ..job.clone()
    }
}

/// `prior` after an apply of this image, which must give the fingerprint that was planned.
fn applied(prior: &Job, tag: &str) -> Job {
    let spec = spec(image(tag));
    let job = Job {
        basis: Basis::after(prior, &spec),
        ..refreshed(prior, tag)
    };
    assert_eq!(job.fingerprint(), spec.fingerprint(Some(prior)));
    job
}

/// `prior` after an apply of this image that failed, with the job last seen on the image `reached`.
fn failed(prior: &Job, tag: &str, reached: &str) -> Job {
    let reached = refreshed(prior, reached);
    Job {
        basis: Basis::after_failure(prior, &spec(image(tag)), &reached),
        ..reached
    }
}

/// Users' runs trigger on it, so another value would start them all.
#[test]
fn a_fingerprint_keeps_its_value() {
    assert_eq!(
        spec(settings()).fingerprint(None),
        "e9d78f3b0b7b5da25ae9e5635843f7ed"
    );
    assert_eq!(
        job(settings()).fingerprint(),
        "e9d78f3b0b7b5da25ae9e5635843f7ed"
    );
}

#[test]
fn it_moves_with_what_the_job_runs_and_with_nothing_else() {
    let prior = job(settings());
    let moves = |settings| spec(settings).fingerprint(Some(&prior)) != prior.fingerprint();
    assert!(moves(image("2")));
    assert!(moves(Settings {
        command: vec!["x".to_owned()],
        ..settings()
    }));
    assert!(moves(Settings {
        args: vec!["x".to_owned()],
        ..settings()
    }));
    assert!(moves(Settings {
        env: [("A".to_owned(), "x".to_owned())].into(),
        ..settings()
    }));
    assert!(!moves(Settings {
        name: "other".to_owned(),
        cpu: 1,
        schedule: None,
        ..settings()
    }));
}

#[test]
fn neither_repairing_drift_nor_ignoring_it_moves_it() {
    let first = job(image("1"));
    let drifted = refreshed(&first, "hotfix");
    assert_eq!(applied(&drifted, "1").fingerprint(), first.fingerprint());
    assert_eq!(
        applied(&drifted, "hotfix").fingerprint(),
        first.fingerprint()
    );
}

#[test]
fn drift_that_is_configured_moves_it_as_the_apply_would_have() {
    let first = job(image("1"));
    let mut drifted = refreshed(&first, "hotfix");
    assert!(drifted.has_new_drift_in("image") && !drifted.has_new_drift_in("env"));
    drifted.count_drift_in("image");
    assert_eq!(
        applied(&drifted, "hotfix").fingerprint(),
        applied(&first, "hotfix").fingerprint()
    );
}

#[test]
fn a_rollback_under_ignore_changes_to_the_configured_image_does_not_count() {
    let ignore_hotfix = |job: &Job| applied(&refreshed(job, "hotfix"), "hotfix");
    let first = job(image("1"));
    for configured in [applied(&ignore_hotfix(&first), "1"), first] {
        let rolled_back = refreshed(&ignore_hotfix(&configured), "1");
        assert!(!rolled_back.has_new_drift_in("image"));
    }
}

#[test]
fn drift_that_an_older_state_has_never_counts_and_later_drift_does() {
    let mut upgraded = refreshed(&job(image("1")), "hotfix");
    let mut stored = serde_json::json!(upgraded.basis);
    stored.as_object_mut().unwrap().remove("inherited").unwrap();
    upgraded.basis = serde_json::from_value(stored).unwrap();
    assert!(!upgraded.has_new_drift_in("image"));
    upgraded.inherit_drift();
    assert!(!upgraded.has_new_drift_in("image"));

    let mut later = refreshed(&upgraded, "other");
    later.inherit_drift();
    assert!(later.has_new_drift_in("image"));
    assert!(!applied(&upgraded, "hotfix").has_new_drift_in("image"));
    assert!(refreshed(&applied(&upgraded, "2"), "hotfix").has_new_drift_in("image"));
}

#[test]
fn nor_does_what_was_applied_before_an_import_once_a_repair_has_put_it_back() {
    let absorbed = applied(&refreshed(&job(image("1")), "2"), "2");
    let mut imported = job(image("hotfix"));
    imported.adopt_basis(&absorbed.basis.words());
    assert!(!applied(&imported, "2").has_new_drift_in("image"));
}

#[test]
fn going_back_from_ignored_drift_moves_it() {
    let ignoring = applied(&refreshed(&job(image("1")), "hotfix"), "hotfix");
    assert_ne!(
        applied(&ignoring, "1").fingerprint(),
        ignoring.fingerprint()
    );
}

#[test]
fn a_change_whose_outcome_was_unknown_moves_it_once_wherever_it_got_to() {
    let first = job(image("1"));
    let expected = applied(&first, "2").fingerprint();
    for (seen_after_failure, found_by_refresh) in [("1", "1"), ("1", "2"), ("2", "2")] {
        let prior = refreshed(&failed(&first, "2", seen_after_failure), found_by_refresh);
        assert_eq!(applied(&prior, "2").fingerprint(), expected);
        assert_eq!(applied(&prior, "1").fingerprint(), first.fingerprint());
    }
}

#[test]
fn a_value_counts_by_how_many_there_have_been_and_not_by_its_content() {
    let value = |text: &str| Value::in_state(Source::SecretEnv, Secret::new(text));
    let with = |text| Spec {
        entries: [("A".to_owned().into(), Entry::Value(value(text)))].into(),
        ..spec(settings())
    };
    assert_eq!(with("one").fingerprint(None), with("two").fingerprint(None));

    let mut prior = job(settings());
    prior.secrets.values.insert(
        "A".to_owned().into(),
        Stored {
            stamp: Some(value("one").stamp),
            ..stored(1, 1)
        },
    );
    assert_eq!(with("one").fingerprint(Some(&prior)), prior.fingerprint());
    assert_ne!(with("two").fingerprint(Some(&prior)), prior.fingerprint());
}

#[test]
fn an_attempted_variable_counts_although_an_ignored_one_has_drifted_since() {
    let with = |x: &str, release: &str| Settings {
        env: [("X", x), ("RELEASE", release)]
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
            .into(),
        ..settings()
    };
    let first = job(with("1", "1"));
    let basis = Basis::after_failure(&first, &spec(with("2", "1")), &first);
    // The plan takes an ignored variable from the refresh.
    let moves = |x| {
        let prior = Job {
            basis: basis.clone(),
            ..job(with(x, "2"))
        };
        spec(with(x, "2")).fingerprint(Some(&prior)) != first.fingerprint()
    };
    assert!(moves("2"));
    assert!(!moves("1"));
}
