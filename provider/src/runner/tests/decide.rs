use scaleway::iam::Entity;
use uuid::Uuid;

use super::fixtures::*;
use crate::runner::{
    Runner,
    decide::{KeyChange, Upkeep, decide},
    observe::Observed,
    purpose::JOBS_ACCESS,
    spec::Spec,
    step::{PolicyUpdate, Step},
    tags,
};

fn repairs(observed: &Observed) -> Vec<Step> {
    decide(&spec(), observed, KeyChange::Keep, Upkeep::Full)
}

fn policy(observed: &mut Observed) -> &mut Entity {
    &mut observed.policy.as_mut().unwrap().entity
}

fn policy_update(name: &str, others_tags: &[&str]) -> PolicyUpdate {
    let mut tags: Vec<_> = others_tags.iter().map(ToString::to_string).collect();
    tags.push(format!("scwjobs.runner.{APPLICATION}"));
    PolicyUpdate {
        id: POLICY,
        name: name.to_owned(),
        tags,
    }
}

fn delete(access_key: &str) -> Step {
    Step::DeleteKey {
        access_key: access_key.to_owned(),
    }
}

fn with_extra_set(name: &str) -> Spec {
    Spec {
        extra_permission_sets: [name.to_owned()].into(),
        ..spec()
    }
}

#[test]
fn a_runner_in_order_needs_nothing_under_either_form_of_its_tags() {
    let mut observed = in_order();
    assert_eq!(repairs(&observed), []);
    observed.application.tags = vec![format!("scwjobs:runner={PROJECT}")];
    policy(&mut observed).tags = vec![format!("scwjobs:runner={APPLICATION}")];
    assert_eq!(repairs(&observed), []);
}

#[test]
fn a_create_makes_the_key_before_the_policy_and_finishes_last() {
    let mut observed = in_order();
    observed.application.tags = tags::unfinished(spec().purpose, PROJECT);
    observed.policy = None;
    observed.key = None;
    assert_eq!(
        repairs(&observed),
        [Step::CreateKey, Step::CreatePolicy, Step::UpdateApplication]
    );
}

#[test]
fn a_renewal_makes_the_new_key_before_it_deletes_any_other() {
    let mut observed = in_order();
    observed.old_keys = vec!["LEFT".to_owned()];
    assert_eq!(
        decide(&spec(), &observed, KeyChange::Renew, Upkeep::Full),
        [Step::CreateKey, delete("KEY"), delete("LEFT")]
    );
    assert_eq!(repairs(&observed), [delete("LEFT")]);
}

#[test]
fn replaced_tags_come_back_beside_the_new_ones() {
    let mut observed = in_order();
    observed.application.tags = vec!["team".to_owned()];
    policy(&mut observed).tags = vec!["team".to_owned()];
    assert_eq!(
        repairs(&observed),
        [
            Step::TagPolicy(policy_update("ci", &["team"])),
            Step::UpdateApplication
        ]
    );
}

#[test]
fn a_detached_policy_is_attached_under_the_name_that_it_has() {
    let mut observed = in_order();
    policy(&mut observed).name = "theirs".to_owned();
    assert_eq!(repairs(&observed), []);
    policy(&mut observed).application_id = None;
    assert_eq!(
        repairs(&observed),
        [Step::AttachPolicy(policy_update("theirs", &[]))]
    );
}

#[test]
fn a_rename_reaches_the_application_last() {
    let renamed = Spec {
        name: "new".to_owned(),
        ..spec()
    };
    assert_eq!(
        decide(&renamed, &in_order(), KeyChange::Keep, Upkeep::Full),
        [
            Step::RenamePolicy(policy_update("new", &[])),
            Step::UpdateApplication
        ]
    );
}

#[test]
fn another_project_moves_the_key_the_rules_and_the_tag() {
    let moved = Spec {
        project: Uuid::from_u128(9),
        ..spec()
    };
    let expected = [
        Step::MoveKey {
            access_key: "KEY".to_owned(),
        },
        Step::SetRules {
            policy: POLICY,
            found: spec().rules(),
        },
        Step::UpdateApplication,
    ];
    assert_eq!(
        decide(&moved, &in_order(), KeyChange::Keep, Upkeep::Full),
        expected
    );
}

#[test]
fn an_import_is_excused_only_from_conventions_that_it_never_followed() {
    let own = Runner::new(in_order(), &spec(), Upkeep::AsImported);
    assert_eq!(own.upkeep, Upkeep::Full);

    let mut observed = in_order();
    observed.application.tags.clear();
    policy(&mut observed).tags.clear();
    observed.key.as_mut().unwrap().default_project_id = None;
    let foreign = Runner::new(observed, &spec(), Upkeep::AsImported);
    assert_eq!(foreign.upkeep, Upkeep::AsImported);
    assert_eq!(foreign.repairs, []);
}

#[test]
fn drift_that_an_argument_can_show_needs_no_repair() {
    let mut observed = in_order();
    observed.application.name = "theirs".to_owned();
    observed.policy.as_mut().unwrap().rules = with_extra_set("Extra").rules();
    let runner = Runner::new(observed, &spec(), Upkeep::Full);
    assert_eq!(runner.actual.name, "theirs");
    assert_eq!(
        runner.actual.extra_permission_sets,
        ["Extra".to_owned()].into()
    );
    assert_eq!(runner.repairs, []);

    let redundant = with_extra_set(JOBS_ACCESS);
    assert_eq!(in_order().as_spec(&redundant), redundant);
}

#[test]
fn only_what_the_plan_changes_wins_over_a_later_change() {
    let live = Spec {
        name: "theirs".to_owned(),
        ..with_extra_set("Theirs")
    };
    assert_eq!(spec().rebased(&spec(), &live), live);

    let planned = Spec {
        name: "ours".to_owned(),
        ..with_extra_set("Ours")
    };
    assert_eq!(planned.rebased(&spec(), &live), planned);
}
