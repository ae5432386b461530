//! The list of a project's data sources.

use super::PAGE_SIZES;
use crate::api::access::Right;
use crate::api::paging::Listing;
use crate::api::request::Request;
use crate::cloud::Cloud;
use crate::cloud::cockpit::DataSource;
use crate::wire::Result;

pub fn list(cloud: &Cloud, request: &Request) -> Result {
    let query = &request.query;
    let listing = Listing::of(cloud, query, PAGE_SIZES, &["created_at", "name", "type"])?;
    let project_id = query.required_id("project_id")?;
    request.caller.require(Right::ReadCockpit, project_id)?;
    let origins = query.filter("origin", &["scaleway", "external", "custom"])?;
    let kinds = query.filter("types", &["metrics", "logs", "traces"])?;
    let wanted = |it: &&DataSource| {
        (it.project_id, it.region) == (project_id, request.region)
            && origins.admits("scaleway")
            && kinds.admits(it.kind.name)
    };
    let mut found: Vec<_> = cloud.data_sources.iter().filter(wanted).collect();
    match listing.order_by {
        "name" => found.sort_by_key(|it| it.kind.label),
        "type" => found.sort_by_key(|it| it.kind.name),
        _ => {}
    }
    let origin = request.origin.or(cloud.settings.url.as_deref());
    let origin = origin.unwrap_or("http://127.0.0.1");
    Ok(listing.answer("data_sources", found, |it| it.json(origin)))
}
