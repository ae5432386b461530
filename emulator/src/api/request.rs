//! An authenticated request, its body and its query.

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::access::Caller;
use crate::wire::{ApiError, Incoming, Query, Region, Result};

pub struct Request<'a> {
    pub method: &'a str,
    pub caller: Caller,
    pub region: Region,
    pub query: Query,
    pub origin: Option<&'a str>,
    body: &'a Value,
}

impl<'a> Request<'a> {
    pub fn new(incoming: &Incoming<'a>, caller: Caller, region: Region) -> Self {
        Self {
            method: incoming.method,
            caller,
            region,
            query: Query::parse(incoming.query),
            origin: incoming.origin,
            body: incoming.body,
        }
    }

    /// Decodes the body. Unknown keys are ignored, and a `null` counts as a key left out.
    pub fn body<T: DeserializeOwned>(&self) -> Result<T> {
        let mut body = match self.body {
            Value::Null => json!({}),
            Value::Object(_) => self.body.clone(),
            _ => return Err(ApiError::format("body", "must be a JSON object")),
        };
        remove_nulls(&mut body);
        // Serde's own message would quote the value.
        serde_path_to_error::deserialize(body).map_err(|error| {
            ApiError::format(&error.path().to_string(), "has the wrong type or format")
        })
    }
}

fn remove_nulls(value: &mut Value) {
    match value {
        Value::Object(keys) => {
            keys.retain(|_, value| !value.is_null());
            keys.values_mut().for_each(remove_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(remove_nulls),
        _ => {}
    }
}
