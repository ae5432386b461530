use std::collections::BTreeSet;

use scaleway::{Halt, iam::Rule};

use super::fixtures::*;
use crate::{
    message::{Audience, api},
    runner::{
        error::{Error, RefusedSetting, Warning},
        step::{PolicyUpdate, Step},
    },
    testing::{failure, render},
};

fn refused(setting: RefusedSetting) -> Error {
    Error::Refused {
        setting,
        source: failure(),
    }
}

fn every_repair() -> Vec<Step> {
    let update = PolicyUpdate {
        id: POLICY,
        name: "ci".to_owned(),
        tags: Vec::new(),
    };
    let mut widened = spec().rules();
    widened.push(Rule {
        permission_set_names: ["IAMManager".to_owned()].into(),
        project_ids: BTreeSet::new(),
        condition: "true".to_owned(),
    });
    vec![
        Step::CreateKey,
        Step::MoveKey {
            access_key: "KEY".to_owned(),
        },
        Step::DeleteKey {
            access_key: "OLD".to_owned(),
        },
        Step::CreatePolicy,
        Step::RenamePolicy(update.clone()),
        Step::AttachPolicy(update.clone()),
        Step::TagPolicy(update),
        Step::SetRules {
            policy: POLICY,
            found: widened,
        },
        Step::SetRules {
            policy: POLICY,
            found: Vec::new(),
        },
        Step::UpdateApplication,
    ]
}

#[test]
fn errors_and_warnings_give_cause_and_remedy() {
    let time = "2030-01-31T08:00:00Z".parse().unwrap();
    let errors = [
        refused(RefusedSetting::OrganizationSet),
        refused(RefusedSetting::UnknownPermissionSet),
        refused(RefusedSetting::Expiry),
        refused(RefusedSetting::Name),
        Error::DeletedSincePlan,
        Error::NotARunner {
            application: APPLICATION,
        },
        Error::ExpiryInThePast { expires_at: time },
        Error::KeyLeft {
            failure: Box::new(Error::ExpiryChanged {
                asked: time,
                given: None,
            }),
            access_key: "KEY".to_owned(),
            source: Box::new(Halt::Cancelled.into()),
        },
    ];
    let warnings = [
        Warning::Double {
            name: "ci".to_owned(),
            other: APPLICATION,
        },
        Warning::Drifted {
            name: "ci".to_owned(),
            repairs: every_repair(),
        },
        Warning::ApplicationDeleted {
            name: "ci".to_owned(),
        },
        Warning::KeyExpired { expires_at: time },
        Warning::SecretKeyUnreadable,
    ];
    // The words for a failed request are not this folder's.
    let cause = api::describe(&Halt::Cancelled.into(), Audience::Terraform);
    let text = (render(&errors) + &render(&warnings)).replace(&cause, "<the cause>");
    insta::assert_snapshot!("messages", text);
}
