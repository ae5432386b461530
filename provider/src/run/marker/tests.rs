use std::collections::BTreeMap;

use proptest::prelude::*;
use uuid::Uuid;

use super::{facts::Unreadable, *};
use crate::{
    run::generations::Recorded,
    testing::{ONE_ROUND, seeded},
};

const IMAGE: &str = "app:1";

fn bare() -> Inputs {
    Inputs {
        job: "11111111-2222-4333-8444-555555555555".parse().unwrap(),
        replicas: 1,
        ..Inputs::default()
    }
}

fn full() -> Inputs {
    Inputs {
        command: vec!["migrate".into()],
        args: vec!["up".into(), "é".into()],
        env: [("B".into(), "2".into()), ("A".into(), "1".into())].into(),
        replicas: 3,
        triggers: [("image".into(), "app:1".into())].into(),
        ..bare()
    }
}

fn options(resume: Resume) -> Options {
    Options {
        resume,
        ..Options::default()
    }
}

/// The marker's work id, with its nonce checked.
fn work_id(inputs: &Inputs, options: &Options) -> String {
    let text = Marker::new(ONE_ROUND, inputs, options, IMAGE).to_string();
    let parts: Vec<_> = text.split('.').collect();
    assert!(parts[1].split('-').map(is_nonce).eq([true; 2]), "{text}");
    parts[0].to_owned()
}

fn is_nonce(text: &str) -> bool {
    text.len() == 8 && text.chars().all(|digit| digit.is_ascii_hexdigit())
}

fn run_with(marker: impl ToString) -> Run {
    Run {
        job_definition_id: bare().job,
        environment_variables: [("TF_RUN_KEY".to_owned(), marker.to_string())].into(),
        ..Run::default()
    }
}

fn keyed(inputs: Inputs) -> Inputs {
    Inputs {
        idempotency_key: Some("v1".to_owned()),
        ..inputs
    }
}

#[test]
fn the_markers_of_tasks_keep_their_values() {
    let series = Series::new(ONE_ROUND, bare().job, "backfill", &full().triggers);
    let marker = Marker::of_task(
        series.work_id_of(&full()),
        "4e5f6a7b",
        &full(),
        &Options::default(),
        IMAGE,
    );
    assert_eq!(
        marker.work_id.to_string(),
        "batch-2cab2d4e73d451ec-1b7090308f079c393630193be8c2f205"
    );

    let run = run_with(&marker);
    assert!(Series::new(ONE_ROUND, bare().job, "backfill", &BTreeMap::new()).includes(&run));
    assert!(!Series::new(ONE_ROUND, bare().job, "other", &full().triggers).includes(&run));
}

/// The slow digests have one round here. That of the full number has a test of its own.
#[test]
fn markers_keep_their_values() {
    let resumed = options(Resume::Unfinished);
    let exclusive = Options {
        exclusive: true,
        ..options(Resume::Never)
    };
    assert_eq!(
        work_id(&bare(), &resumed),
        "inputs-1baf0f9b9c7f70e31500978eaa59c860"
    );
    assert_eq!(
        work_id(&full(), &resumed),
        "inputs2-0711bebedb61cf04652b88296bb06bdd"
    );
    assert_eq!(
        work_id(&keyed(full()), &exclusive),
        "key2-b8687d13a1662423679a594ba9645913"
    );
}

#[test]
fn markers_of_the_first_form_are_honoured() {
    for (inputs, older) in [
        (full(), "inputs-613bba3ca2c912bfa3350301728ea504.0a1b2c3d"),
        (
            keyed(bare()),
            "key-161078e42e8fef3ba4b9c984035baa2e.0a1b2c3d",
        ),
    ] {
        let marker = Marker::new(ONE_ROUND, &inputs, &options(Resume::Unfinished), IMAGE);
        assert!(marker.work_id.includes(&run_with(older)));
        let of_another_job = Run {
            job_definition_id: Uuid::nil(),
            ..run_with(older)
        };
        assert!(!marker.work_id.includes(&of_another_job));
    }
}

#[test]
fn every_override_is_compared_or_for_the_first_form_those_that_are_set() {
    use Override::{Args, Command, Env};

    let new = run_with(Marker::new(
        ONE_ROUND,
        &keyed(full()),
        &Options::default(),
        IMAGE,
    ));
    assert_eq!(Override::differing(&full(), &new), []);
    assert_eq!(Override::differing(&bare(), &new), [Command, Args, Env]);

    let mut older = run_with("key-161078e42e8fef3ba4b9c984035baa2e.0a1b2c3d");
    older.startup_command = Some(full().command);
    older.args = Some(vec!["down".to_owned()]);
    assert_eq!(Override::differing(&bare(), &older), []);
    assert_eq!(Override::differing(&full(), &older), [Args, Env]);
    older.environment_variables.extend(full().env);
    assert_eq!(Override::differing(&full(), &older), [Args]);
}

#[test]
fn work_that_is_not_resumed_gets_a_new_work_id_each_time() {
    let not_waited_for = Options {
        wait: None,
        ..options(Resume::Unfinished)
    };
    for options in [options(Resume::Never), not_waited_for] {
        let first = work_id(&full(), &options);
        assert!(is_nonce(first.strip_prefix("once-").unwrap()), "{first}");
        assert_ne!(first, work_id(&full(), &options));
    }
}

#[test]
fn a_marker_tells_its_own_start_from_other_tries_and_other_work() {
    let new = |inputs| Marker::new(ONE_ROUND, &inputs, &options(Resume::Unfinished), IMAGE);
    let marker = new(full());
    let is_own = |run: &Run| Marker::sender_on(run) == Some(&marker.sender);
    let renewed = marker.renewed(IMAGE);
    assert!(is_own(&run_with(&renewed)) && renewed.to_string() != marker.to_string());
    assert_eq!(Marker::sender_in(SECOND_FORM), SECOND_FORM);

    let other_try = run_with(new(full()));
    assert!(marker.work_id.includes(&other_try) && !is_own(&other_try));
    assert!(!marker.work_id.includes(&run_with(new(bare()))));
    assert!(!marker.work_id.includes(&Run::default()));
}

/// A keyed, exclusive start of `full`, from before markers had a check.
const SECOND_FORM: &str =
    "key2-b8687d13a1662423679a594ba9645913.0a1b2c3d.c7ebb53c1c877.af8973821c502.e3eda2f06741f.x";

fn with_every_fact() -> [Marker; 2] {
    let options = Options {
        exclusive: true,
        success_exit_codes: vec![0, 3],
        follows: Some(Recorded {
            name: "0123456789ab".to_owned(),
            run: None,
        }),
        ..Options::default()
    };
    [keyed(full()), full()].map(|inputs| Marker {
        sender: "4e5f6a7b".to_owned(),
        nonce: "0a1b2c3d".to_owned(),
        ..Marker::new(ONE_ROUND, &inputs, &options, IMAGE)
    })
}

#[test]
fn facts_keep_their_form_and_read_back() {
    let stored = include_str!("../../../../tests/formats/markers.txt");
    assert_eq!(stored.lines().count(), 2);
    for (marker, stored) in with_every_fact().iter().zip(stored.lines()) {
        assert_eq!(marker.to_string(), stored);
        let facts = Facts::on(&run_with(stored)).unwrap();
        assert_eq!(facts, marker.facts);
        assert_eq!(facts.had_image(IMAGE), Some(true));
        assert_eq!(facts.had_image("app:2"), Some(false));
    }
}

#[test]
fn a_stored_step_is_found_by_its_firing() {
    let run = run_with(include_str!("../../../../tests/formats/step-marker.txt").trim_end());
    let firing = "d1668a02-ee17-4270-bb05-6fec8e503cf4".parse().unwrap();
    assert!(WorkId::is_of_step(&run) && Facts::on(&run).is_ok());
    assert!(WorkId::of_step(run.job_definition_id, firing).includes(&run));
}

#[test]
fn markers_of_the_second_form_are_honoured() {
    let run = run_with(SECOND_FORM);
    let [marker, _] = with_every_fact();
    assert!(marker.shares_key_with(&run) && Marker::says_exclusive(&run));
    assert_eq!(Override::differing(&full(), &run), []);
    assert_eq!(Facts::on(&run).unwrap().had_image(IMAGE), None);
}

#[test]
fn a_marker_that_is_cut_edited_or_of_a_later_version_is_unreadable() {
    let [marker, _] = with_every_fact();
    let text = marker.to_string();
    let nonce = text.find("4e5f6a7b-0a1b2c3d").unwrap();
    for end in 0..text.len() {
        assert_eq!(Facts::on(&run_with(&text[..end])), Err(Unreadable), "{end}");
        let edited = format!("{}é{}", &text[..end], &text[end + 1..]);
        let is_in_nonce = (nonce..nonce + 17).contains(&end);
        assert_eq!(
            Facts::on(&run_with(&edited)).is_ok(),
            is_in_nonce,
            "{edited}"
        );
    }
    let check = short_digest(&("key2-1", "z1"));
    for later in [
        format!("key2-1.2.k{check}.z1"),
        format!("{SECOND_FORM}.s0-1"),
    ] {
        assert_eq!(Facts::on(&run_with(later)), Err(Unreadable));
    }
}

#[test]
fn a_key_does_not_depend_on_how_its_accents_are_composed() {
    let job = bare().job;
    let work_id = WorkId::of_key(ONE_ROUND, job, "caf\u{e9}");
    assert_eq!(work_id, WorkId::of_key(ONE_ROUND, job, "cafe\u{301}"));
    let as_typed = ONE_ROUND.of(&"cafe\u{301}", job);
    assert!(work_id.includes(&run_with(format!("key2-{as_typed}.0a1b2c3d"))));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_starts_own_variables_are_told_from_its_jobs(
        own in proptest::collection::btree_map("[A-D]{1,2}", ".{0,4}", 0..6),
        mut shown in proptest::collection::btree_map("[A-D]{1,2}", ".{0,4}", 0..6),
    ) {
        let inputs = Inputs { env: own.clone(), ..bare() };
        let run = run_with(Marker::new(ONE_ROUND, &inputs, &Options::default(), IMAGE));
        shown.extend(own.clone());
        prop_assert_eq!(Facts::on(&run).unwrap().own_among(&shown), Some(own));
    }

    #[test]
    fn no_text_is_a_panic(marker in "(key2-|once-|[.kcaevispxr0-9é-]){0,20}") {
        let run = run_with(marker);
        let repeat = Marker::repeating(&run, false, IMAGE).map(run_with);
        prop_assert!(repeat.is_none_or(|repeat| Facts::on(&repeat).is_ok()));
    }
}
