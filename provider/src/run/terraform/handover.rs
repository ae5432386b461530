//! How a resource's own runs stay its own across `-replace`.
//!
//! Terraform gives the private state of a replacement's plan to its destroy, and none to its create. So the plan
//! names a successor, the destroy hands the runs over under that name, and the create of the same process finds that.

use std::collections::HashMap;

use parking_lot::Mutex;
use plugin::Object;

use super::{
    arguments::{self, IDEMPOTENCY_KEY, JOB},
    private::Private,
};
use crate::{
    platform::{Platform, digest},
    run::OwnRuns,
};

/// The runs of the resources that this process has destroyed, by the names of their successors.
#[derive(Default)]
struct Handovers(Mutex<HashMap<String, OwnRuns>>);

/// Stands for the keyed work of a resource with these `values`. `None` if it has no key, or is not known yet.
pub fn successor(values: &Object) -> Option<String> {
    let key = values.peek(&IDEMPOTENCY_KEY).flatten()?;
    let job = values.peek(&JOB)?.uuid;
    let overrides = arguments::overrides(values)?;
    Some(digest(&(
        job,
        key,
        overrides.command,
        overrides.args,
        overrides.env,
    )))
}

/// Leaves the runs of a resource that is being destroyed to its successor, if it has one.
pub fn hand_over(platform: &Platform, private: &Private) {
    if let Some(successor) = private.successor.clone() {
        let handovers = platform.singleton::<Handovers>();
        handovers.0.lock().insert(successor, private.own_runs());
    }
}

/// The runs of the resource that this process has destroyed to make way for one with these `values`.
pub fn inherit(platform: &Platform, values: &Object) -> Option<OwnRuns> {
    let successor = successor(values)?;
    platform
        .singleton::<Handovers>()
        .0
        .lock()
        .get(&successor)
        .cloned()
}
