//! The organization's quotas. Scaleway's names for them are not known, so these are made up.

use serde_json::json;

use super::PAGE_SIZES;
use crate::Reading;
use crate::api::access::Right;
use crate::api::jobs::definitions;
use crate::api::paging::Listing;
use crate::api::request::Request;
use crate::cloud::Cloud;
use crate::wire::Result;

pub const APPLICATIONS: usize = 100;
pub const POLICIES: usize = 50;
pub const API_KEYS: usize = 100;

/// Refuses one more of `resource`, of which there are `current`, if that would pass `limit`.
pub fn check_room(
    cloud: &Cloud,
    resource: &'static str,
    limit: usize,
    current: usize,
) -> Result<()> {
    if current >= limit {
        return Err(cloud.over_quota(resource, limit, current));
    }
    Ok(())
}

pub fn list(cloud: &Cloud, request: &Request) -> Result {
    let listing = Listing::of(cloud, &request.query, PAGE_SIZES, &["name"])?;
    let organization_id = request.query.required_id("organization_id")?;
    let caller = &request.caller;
    caller.require_in_organization(Right::ReadOrganization, organization_id)?;

    let mut quotas = vec![
        ("iam_api_keys", "IAM API keys", API_KEYS),
        ("iam_applications", "IAM applications", APPLICATIONS),
        ("iam_policies", "IAM policies", POLICIES),
        (
            "secret_manager_secrets",
            "Secrets",
            cloud.settings.secret_quota,
        ),
        (
            "serverless_jobs_definitions",
            "Job definitions",
            definitions::QUOTA,
        ),
    ];
    if !cloud.reads(Reading::UnlistedRunQuota) {
        quotas.push((
            "serverless_jobs_parallel_runs",
            "Job runs in parallel",
            cloud.settings.run_quota,
        ));
    }
    Ok(
        listing.answer("quota", quotas, |(name, pretty_name, limit)| {
            json!({
                "name": name,
                "pretty_name": pretty_name,
                "unit": "count",
                "limits": [{ "global": true, "limit": limit }],
            })
        }),
    )
}
