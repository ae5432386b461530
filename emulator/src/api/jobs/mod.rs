//! Serverless Jobs.

pub mod definitions;
mod references;
mod runs;
mod triggers;
mod variables;

use serde_json::json;

use super::paging::PageSizes;
use super::request::Request;
use crate::Reading;
use crate::cloud::Cloud;
use crate::wire::{Answer, ApiError, Result};

const PAGE_SIZES: PageSizes = PageSizes::UpTo(1000);

pub fn route(cloud: &mut Cloud, request: &Request, path: &[&str]) -> Result {
    match (request.method, path) {
        ("POST", ["job-definitions"]) => definitions::create(cloud, request),
        ("GET", ["job-definitions"]) => definitions::list(cloud, request),
        ("GET", ["job-definitions", id]) => definitions::get(cloud, request, id),
        ("PATCH", ["job-definitions", id]) => definitions::update(cloud, request, id),
        ("DELETE", ["job-definitions", id]) => definitions::delete(cloud, request, id),

        ("POST", ["job-definitions", id, "start"]) => runs::start(cloud, request, id),
        ("GET", ["job-runs"]) => runs::list(cloud, request),
        ("GET", ["job-runs", id]) => runs::get(cloud, request, id),
        ("POST", ["job-runs", id, "stop"]) => runs::stop(cloud, request, id),

        ("POST", ["secrets"]) => references::create(cloud, request),
        ("GET", ["secrets"]) => references::list(cloud, request),
        ("GET", ["secrets", id]) => references::get(cloud, request, id),
        ("PATCH", ["secrets", id]) => references::update(cloud, request, id),
        ("DELETE", ["secrets", id]) => references::delete(cloud, request, id),

        ("POST", ["triggers"]) => triggers::create(cloud, request),
        ("GET", ["triggers"]) => triggers::list(cloud, request),
        ("GET", ["triggers", id]) => triggers::get(cloud, request, id),
        ("PATCH", ["triggers", id]) => triggers::update(cloud, request, id),
        ("DELETE", ["triggers", id]) => triggers::delete(cloud, request, id),

        ("GET", ["job-resources"]) => Ok(resources()),
        ("GET", ["job-limits"]) if cloud.reads(Reading::UnstatedLimit) => {
            Err(ApiError::untyped(501, "not implemented"))
        }
        ("GET", ["job-limits"]) => Ok(Answer::ok(
            json!({ "secrets_per_job_definition": references::limit(cloud) }),
        )),
        _ => Err(ApiError::no_endpoint()),
    }
}

/// Suggestions for the console. They bind nothing: any CPU goes with any memory.
fn resources() -> Answer {
    let sizes: [(u32, u64); 5] = [
        (250, 512),
        (500, 1024),
        (1000, 2048),
        (2000, 4096),
        (6000, 16384),
    ];
    let resources = sizes.map(
        |(cpu, mebibytes)| json!({ "compute_limit_mvcpu": cpu, "memory_limit_bytes": mebibytes << 20 }),
    );
    Answer::ok(json!({ "resources": resources }))
}

fn not_found(what: &str) -> ApiError {
    ApiError::untyped(404, format!("{what} is not found"))
}
