//! The permission sets that an organization can grant: the names in Scaleway's documentation of March 2026.

use serde_json::json;

use super::PAGE_SIZES;
use crate::Reading;
use crate::api::paging::Listing;
use crate::api::request::Request;
use crate::cloud::Cloud;
use crate::cloud::iam::is_organization_wide;
use crate::wire::{ApiError, Result};

/// What right this takes is not known, so any key may ask.
pub fn list(cloud: &Cloud, request: &Request) -> Result {
    if cloud.reads(Reading::UnlistedPermissionSets) {
        return Err(ApiError::denied("read", "permission_set"));
    }
    let listing = Listing::of(cloud, &request.query, PAGE_SIZES, &["name"])?;
    request.query.required_id("organization_id")?;
    let names = include_str!("permission_sets.txt").lines().collect();
    Ok(listing.answer("permission_sets", names, |name| {
        let scope_type = match is_organization_wide(name) {
            true => "organization",
            false => "projects",
        };
        json!({ "name": name, "scope_type": scope_type })
    }))
}
