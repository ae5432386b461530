//! The platform for one call, in the region and project that its resource is in.

use plugin::{Failure, Object, Plan, Result};
use uuid::Uuid;

use super::{BareId, Context, OrFail, PROJECT_ID, REGION};
use crate::platform::{self, Platform};

/// The platform, unless the provider block holds values that are not known yet.
pub fn configured(cx: &Context) -> Option<Platform> {
    let platform = cx.session.as_ref()?;
    Some(platform.cancelled_by(&cx.cancel))
}

/// The platform, for a call that cannot do without it.
///
/// # Errors
/// If the provider block holds values that are not known yet.
pub fn platform(cx: &Context) -> Result<Platform> {
    configured(cx).ok_or_else(|| {
        Failure::new(
            "The provider is not configured yet",
            "The provider block depends on values that are not known until apply, so nothing \
             can be read. Apply what they come from first, with -target, or use `depends_on`.",
        )
    })
}

/// Plans the provider's project and region for a create that names none.
///
/// # Errors
/// If the provider has no project either.
pub fn plan_location(cx: &Context, plan: &mut Plan) -> Result<()> {
    let (None, Some(platform)) = (&plan.prior, configured(cx)) else {
        return Ok(());
    };
    if plan.config.is_null(&PROJECT_ID) {
        plan.planned
            .set(&PROJECT_ID, BareId(platform.default_project().or_fail()?));
    }
    if plan.config.is_null(&REGION) {
        plan.planned.set(&REGION, platform.region().clone());
    }
    Ok(())
}

/// The platform in the resource's region, and its project.
pub fn locate(cx: &Context, values: &Object) -> Result<(Platform, Uuid)> {
    let platform = platform(cx)?.in_region(&values.get(&REGION)?);
    Ok((platform, values.get(&PROJECT_ID)?.0))
}

/// Like [`locate`], for a data source or a query, where both may be left out. Having no project is an
/// error only for a caller that needs one.
pub fn search_location(
    cx: &Context,
    config: &Object,
) -> Result<(Platform, platform::Result<Uuid>)> {
    let mut platform = platform(cx)?;
    if let Some(region) = config.peek(&REGION) {
        platform = platform.in_region(&region);
    }
    let project = match config.peek(&PROJECT_ID) {
        Some(BareId(project)) => Ok(project),
        None => platform.default_project(),
    };
    Ok((platform, project))
}
