//! How a resource's own runs stay its own across `-replace`.
//!
//! Terraform gives the private state of a replacement's plan to its destroy, and none to its create. So the plan
//! names an heir, the destroy leaves a claim for it, and the create of the same process finds that.

use plugin::Object;

use super::{
    arguments::{self, IDEMPOTENCY_KEY, JOB},
    private::Private,
};
use crate::{
    platform::{Claim, Platform, digest},
    run::OwnRuns,
};

/// Stands for the keyed work of a resource with these `values`. `None` if it has no key, or is not known yet.
pub fn heir(values: &Object) -> Option<String> {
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

/// Leaves the runs of a resource that is being destroyed to its heir, if it has one.
pub fn bequeath(platform: &Platform, private: &Private) {
    if let Some(heir) = private.heir.clone()
        && let Ok(json) = serde_json::to_string(&private.own_runs())
    {
        platform.claim(Claim::Bequest { heir, json });
    }
}

/// The runs of the resource that this process has destroyed to make way for one with these `values`.
pub fn inherit(platform: &Platform, values: &Object) -> Option<OwnRuns> {
    let own_name = heir(values)?;
    let mut bequests = platform.claimed(|claim| match claim {
        Claim::Bequest { heir, json } if *heir == own_name => serde_json::from_str(json).ok(),
        _ => None,
    });
    bequests.pop()
}
