//! The endpoints of each product, and what they share: the caller, its request, and paging.

mod access;
mod cockpit;
mod iam;
mod jobs;
mod paging;
mod request;
mod secrets;

use serde_json::json;

use self::request::Request;
use crate::cloud::Cloud;
use crate::wire::{
    Answer, ApiError, DEFAULT_REGION, Incoming, JOBS, REGIONS, Result, SECRET_MANAGER, check,
};

pub fn route(cloud: &mut Cloud, incoming: &Incoming) -> Answer {
    dispatch(cloud, incoming).unwrap_or_else(Answer::from)
}

fn dispatch(cloud: &mut Cloud, incoming: &Incoming) -> Result {
    type Product = fn(&mut Cloud, &Request, &[&str]) -> Result;

    let segments: Vec<_> = incoming.path.split('/').collect();
    let (product, region, rest): (Product, _, _) = match segments.as_slice() {
        ["", JOBS, "v1alpha2", "regions", region, rest @ ..] => (jobs::route, *region, rest),
        ["", SECRET_MANAGER, "v1beta1", "regions", region, rest @ ..] => {
            (secrets::route, *region, rest)
        }
        ["", "cockpit", "v1", "regions", region, rest @ ..] => (cockpit::route, *region, rest),
        ["", "iam", "v1alpha1", rest @ ..] => (iam::route, DEFAULT_REGION, rest),
        ["", "loki", "api", "v1", "query_range"] if incoming.method == "GET" => {
            return cockpit::loki::query_range(cloud, incoming);
        }
        // The official provider asks until it is told a platform, which would slow its benchmark.
        ["", "metadata"] if incoming.method == "GET" => {
            return Ok(Answer::ok(json!({ "platform": "external" })));
        }
        _ => return Err(ApiError::no_endpoint()),
    };
    let caller = access::authenticate(cloud, incoming.api_key)?;
    let region = check::one_of("region", region, &REGIONS)?;
    product(cloud, &Request::new(incoming, caller, region), rest)
}
