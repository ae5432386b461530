//! What all products share: routing, requests, answers, errors, paging and validation.

pub mod check;
mod error;
mod paging;
mod request;
mod seconds;

use serde_json::{Value, json};

pub use error::ApiError;
pub use paging::{Listing, PageSizes};
pub use request::{Query, Request};
pub use seconds::Seconds;

use crate::cloud::Cloud;
use crate::{cockpit, iam, jobs, secrets};

pub const JOBS: &str = "serverless-jobs";
pub const SECRET_MANAGER: &str = "secret-manager";

/// One of [`REGIONS`].
pub type Region = &'static str;
pub const DEFAULT_REGION: Region = "fr-par";
pub const REGIONS: [Region; 3] = [DEFAULT_REGION, "nl-ams", "pl-waw"];

pub type Result<T = Answer> = std::result::Result<T, ApiError>;

/// A request, not yet authenticated.
pub struct Incoming<'a> {
    pub method: &'a str,
    pub path: &'a str,
    pub query: &'a str,
    pub body: &'a Value,
    pub api_key: Option<&'a str>,
    pub cockpit_token: Option<&'a str>,
    /// The scheme and host that the client addressed, when its URI was absolute.
    pub origin: Option<&'a str>,
}

pub struct Answer {
    pub status: u16,
    /// `Null` is no body, and a string is plain text.
    pub body: Value,
}

impl Answer {
    pub fn new(status: u16, body: Value) -> Self {
        Self { status, body }
    }

    pub fn ok(body: Value) -> Self {
        Self::new(200, body)
    }

    pub fn deleted() -> Self {
        Self::new(204, Value::Null)
    }
}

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
    let caller = iam::access::authenticate(cloud, incoming.api_key)?;
    let region = check::one_of("region", region, &REGIONS)?;
    product(cloud, &Request::new(incoming, caller, region), rest)
}

/// `object` with the keys of `extra` added.
pub fn with(mut object: Value, extra: Value) -> Value {
    if let (Some(keys), Value::Object(extra)) = (object.as_object_mut(), extra) {
        keys.extend(extra);
    }
    object
}

/// `object` with one more key, which the API leaves out altogether while it is unset.
pub fn with_optional(object: Value, key: &str, value: Option<impl serde::Serialize>) -> Value {
    match value {
        Some(value) => with(object, json!({ key: value })),
        None => object,
    }
}

/// Applies one key of a PATCH: left out, it changes nothing.
pub fn patch<T>(field: &mut T, value: Option<T>) {
    if let Some(value) = value {
        *field = value;
    }
}
