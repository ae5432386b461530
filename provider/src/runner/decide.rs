//! The steps that bring a runner to its spec. No I/O.

use super::{
    Spec,
    observe::Observed,
    tags::{is_tagged, is_unfinished},
};

#[derive(Debug, PartialEq)]
pub enum Step {
    CreateApplication,
    CreateKey,
    MoveKey,
    DeleteKey(String),
    CreatePolicy,
    UpdatePolicy,
    SetRules,
    /// Also takes off the mark of an unfinished create.
    UpdateApplication,
}

/// The key comes before the policy, so that it is of no use until the create is all but done.
pub fn decide(spec: &Spec, seen: &Observed, renew: bool) -> Vec<Step> {
    let (application, key) = (
        seen.application.as_ref(),
        seen.key.as_ref().filter(|_| !renew),
    );
    let policy = seen.policy.as_ref();
    let is_ready = application.is_some_and(|found| {
        found.name == spec.name && is_tagged(found, spec.project) && !is_unfinished(found)
    });
    let mut steps = Vec::new();
    let mut add = |step, needed: bool| steps.extend(needed.then_some(step));
    add(Step::CreateApplication, application.is_none());
    add(Step::CreateKey, key.is_none());
    add(
        Step::MoveKey,
        key.is_some_and(|key| key.default_project_id != Some(spec.project)),
    );
    add(Step::CreatePolicy, policy.is_none());
    add(
        Step::UpdatePolicy,
        policy.is_some_and(|policy| {
            policy.name != spec.name || policy.application_id != application.map(|found| found.id)
        }),
    );
    add(
        Step::SetRules,
        policy.is_some() && seen.rules != spec.rules(),
    );
    add(Step::UpdateApplication, !is_ready);
    let outgoing = seen.key.iter().filter(|_| renew).chain(&seen.other_keys);
    steps.extend(outgoing.map(|key| Step::DeleteKey(key.access_key.clone())));
    steps
}
