//! The steps that bring a runner to its spec. No I/O.

use serde::{Deserialize, Serialize};

use super::{
    observe::{Observed, Policy},
    spec::Spec,
    step::{PolicyUpdate, Step},
    tags,
};

/// What becomes of the key in use.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum KeyChange {
    /// It stays, if there is one.
    Keep,
    /// A new one takes its place, and it is deleted.
    Renew,
}

/// How much of a runner is held to this provider's conventions. Stored in private state.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Upkeep {
    /// All of it.
    Full,
    /// Another tool made it, so missing tags and the key's default project are no drift.
    AsImported,
}

/// The steps from `observed` to `spec`, in the order to take them. None if the two agree.
///
/// A new key comes before the policy, so that it is of no use until a create is all but done. Old keys go
/// last, so that a failure never leaves the runner without one.
pub fn decide(
    spec: &Spec,
    observed: &Observed,
    key_change: KeyChange,
    upkeep: Upkeep,
) -> Vec<Step> {
    let mut steps = Vec::new();
    let mut old_keys = observed.old_keys.clone();
    match (&observed.key, key_change) {
        (None, _) => steps.push(Step::CreateKey),
        (Some(key), KeyChange::Renew) => {
            steps.push(Step::CreateKey);
            old_keys.insert(0, key.access_key.clone());
        }
        (Some(key), KeyChange::Keep) => {
            if upkeep == Upkeep::Full && key.default_project_id != Some(spec.project) {
                steps.push(Step::MoveKey {
                    access_key: key.access_key.clone(),
                });
            }
        }
    }

    match &observed.policy {
        None => steps.push(Step::CreatePolicy),
        Some(policy) => {
            steps.extend(policy_update(spec, observed, policy, upkeep));
            if policy.rules != spec.rules() {
                steps.push(Step::SetRules {
                    policy: policy.entity.id,
                    found: policy.rules.clone(),
                });
            }
        }
    }

    let application = &observed.application;
    let lacks_tag =
        upkeep == Upkeep::Full && !tags::is_owned_by(application, spec.purpose, spec.project);
    if application.name != spec.name || lacks_tag || tags::is_unfinished(application) {
        steps.push(Step::UpdateApplication);
    }

    for access_key in old_keys {
        steps.push(Step::DeleteKey { access_key });
    }
    steps
}

/// The policy is renamed only along with its application, whose name is the runner's.
fn policy_update(
    spec: &Spec,
    observed: &Observed,
    policy: &Policy,
    upkeep: Upkeep,
) -> Option<Step> {
    let application = &observed.application;
    let policy = &policy.entity;
    let named = |name: &str| PolicyUpdate {
        id: policy.id,
        name: name.to_owned(),
        tags: tags::finished(spec.purpose, application.id, &policy.tags),
    };
    if application.name != spec.name && policy.name != spec.name {
        Some(Step::RenamePolicy(named(&spec.name)))
    } else if policy.application_id != Some(application.id) {
        Some(Step::AttachPolicy(named(&policy.name)))
    } else if upkeep == Upkeep::Full && !tags::is_owned_by(policy, spec.purpose, application.id) {
        Some(Step::TagPolicy(named(&policy.name)))
    } else {
        None
    }
}
