//! A spec, and a runner that agrees with it.

use std::collections::BTreeSet;

use scaleway::iam::{ApiKey, Entity};
use uuid::Uuid;

use crate::runner::{
    Purpose,
    observe::{Observed, Policy},
    spec::Spec,
};

pub const ORGANIZATION: Uuid = Uuid::from_u128(1);
pub const PROJECT: Uuid = Uuid::from_u128(2);
pub const APPLICATION: Uuid = Uuid::from_u128(3);
pub const POLICY: Uuid = Uuid::from_u128(4);

pub fn spec() -> Spec {
    Spec {
        purpose: Purpose::Runner,
        name: "ci".to_owned(),
        organization: ORGANIZATION,
        project: PROJECT,
        extra_permission_sets: BTreeSet::new(),
        registry_project: None,
        expires_at: None,
    }
}

pub fn key(access_key: &str) -> ApiKey {
    ApiKey {
        access_key: access_key.to_owned(),
        secret_key: None,
        application_id: Some(APPLICATION),
        default_project_id: Some(PROJECT),
        created_at: None,
        expires_at: None,
        description: Purpose::Runner.description().to_owned(),
    }
}

/// A runner that is just what [`spec`] asks for, with the key `KEY`.
pub fn in_order() -> Observed {
    let application = Entity {
        id: APPLICATION,
        organization_id: ORGANIZATION,
        name: "ci".to_owned(),
        tags: vec![format!("scwjobs.runner.{PROJECT}")],
        application_id: None,
    };
    let entity = Entity {
        id: POLICY,
        tags: vec![format!("scwjobs.runner.{APPLICATION}")],
        application_id: Some(APPLICATION),
        ..application.clone()
    };
    Observed {
        application,
        policy: Some(Policy {
            entity,
            rules: spec().rules(),
        }),
        key: Some(key("KEY")),
        old_keys: Vec::new(),
    }
}
