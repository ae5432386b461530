//! The forms that all products share: requests, answers, errors and checks. It knows nothing of the store.

pub mod check;
mod error;
mod query;
mod seconds;

use serde_json::{Value, json};

pub use error::ApiError;
pub use query::Query;
pub use seconds::Seconds;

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
