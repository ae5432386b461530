//! Walks that once broke a promise, and that chance seldom draws.

use super::{
    damage::{self, Damage},
    fleet::{Edit, Entry, Identity, Runner},
    network::{At, Fault, Kind},
    walk::{Api, FollowUp, Step, Walk},
};

fn step(edit: Edit) -> Step {
    Step {
        damage: Vec::new(),
        edits: vec![edit],
        replace: None,
        fault: None,
        then: FollowUp::Retry,
    }
}

fn broken(edit: Edit, kind: Kind, write: usize, then: FollowUp) -> Step {
    let at = At::Write(write);
    Step {
        fault: Some(Fault { kind, at }),
        then,
        ..step(edit)
    }
}

fn take(api: Api, steps: Vec<Step>) {
    let walk = Walk {
        api,
        creates_secrets_first: false,
        steps,
    };
    if let Err(violation) = walk.take(0) {
        panic!("{violation}\n{walk}");
    }
}

#[test]
fn a_shared_secret_whose_tags_were_replaced_is_renamed() {
    let rename = Step {
        damage: vec![Damage(damage::Kind::ReplaceSecretTags, 0)],
        ..step(Edit::RenameSecret(0, 1))
    };
    let rotations = [0, 1].map(|value| step(Edit::RotateSecret(0, value)));
    take(Api::Prompt, [&rotations[..], &[rename]].concat());
}

#[test]
fn a_create_fails_while_lists_lag_and_shift() {
    for write in 0..10 {
        let create = broken(Edit::FillJob(0), Kind::Refused, write, FollowUp::Revert);
        take(Api::VerySlowLists, vec![create]);
    }
}

#[test]
fn a_new_image_takes_effect_and_every_answer_is_lost() {
    let update = broken(
        Edit::SetRelease(0, 1),
        Kind::EveryAnswerLost,
        0,
        FollowUp::Retry,
    );
    take(Api::Prompt, vec![step(Edit::FillJob(0)), update]);
}

#[test]
fn a_move_to_a_reference_meets_an_outage_and_is_reverted() {
    for write in 0..5 {
        let edit = Edit::SetEntry(0, "A", Some(Entry::Foreign));
        let update = broken(edit, Kind::OutageAfter, write, FollowUp::Revert);
        take(Api::Prompt, vec![step(Edit::FillJob(0)), update]);
    }
}

#[test]
fn a_kill_comes_anywhere_between_an_update_and_its_run() {
    for edit in [
        Edit::SetRelease(0, 1),
        Edit::SetEntry(0, "A", Some(Entry::Plain(1))),
        Edit::SetEntry(0, "/f", Some(Entry::Foreign)),
        Edit::SetEntry(0, "C", None),
        Edit::RotateSecret(0, 1),
    ] {
        for write in 0..5 {
            for then in [FollowUp::Retry, FollowUp::Revert] {
                let update = broken(edit.clone(), Kind::KillAfter, write, then);
                take(
                    Api::Prompt,
                    vec![step(Edit::FillJob(0)), update, step(edit.clone())],
                );
            }
        }
    }
}

#[test]
fn a_pause_reaches_the_trigger_whichever_write_breaks() {
    for kind in Kind::ALL {
        for write in 0..2 {
            for then in [FollowUp::Retry, FollowUp::Revert] {
                let pause = broken(Edit::SetPaused(0, true), kind, write, then);
                let steps = [Edit::SetTrigger(0, Some(1)), Edit::SetPaused(0, false)].map(step);
                take(Api::Prompt, vec![steps[0].clone(), pause, steps[1].clone()]);
            }
        }
    }
}

#[test]
fn a_write_that_arrives_late_takes_no_key_from_a_live_schedule() {
    for write in 0..8 {
        let edit = Edit::GiveIdentity(0, true);
        let update = broken(edit, Kind::AppliedLate, write, FollowUp::Retry);
        let before = [
            Edit::SetRelease(0, 0),
            Edit::SetIdentity(Identity::default()),
        ];
        take(Api::Prompt, [&before.map(step)[..], &[update]].concat());
    }
}

#[test]
fn an_announced_reference_is_refused_and_reverted_while_lists_lag() {
    let edit = Edit::SetEntry(0, "/f", Some(Entry::Foreign));
    let update = Step {
        damage: vec![Damage(damage::Kind::SwitchOffSchedule, 0)],
        ..broken(edit, Kind::Refused, 1, FollowUp::Revert)
    };
    let runner = Runner {
        label: 0,
        key_version: 0,
    };
    let create = Step {
        edits: vec![Edit::SetRunner(Some(runner)), Edit::SetSchedule(0, false)],
        ..step(Edit::SetSchedule(0, false))
    };
    take(Api::VerySlowLists, vec![create, update]);
}

#[test]
fn an_identitys_secret_loses_its_only_version_and_its_tags() {
    let kinds = [damage::Kind::DeleteVersion, damage::Kind::ReplaceSecretTags];
    let repair = Step {
        damage: kinds.map(|kind| Damage(kind, 0)).into(),
        ..step(Edit::GiveIdentity(0, true))
    };
    take(Api::Prompt, vec![step(Edit::GiveIdentity(0, true)), repair]);
}

#[test]
fn a_key_is_rotated_twice_before_lists_show_the_job_that_has_it() {
    let rotation = Edit::SetIdentity(Identity {
        has_s3: false,
        extra_days: 1,
    });
    for write in 0..5 {
        let update = broken(rotation.clone(), Kind::Refused, write, FollowUp::Revert);
        take(
            Api::LaggingLists,
            vec![step(Edit::GiveIdentity(0, true)), update],
        );
    }
}
