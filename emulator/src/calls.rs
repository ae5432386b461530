//! The requests that were received, and what can go wrong with one.

use std::collections::BTreeMap;
use std::fmt;

use http::{HeaderMap, Request};
use serde_json::Value;

/// A request that the emulator received.
///
/// `Debug` leaves out the body and the headers, which carry secrets.
#[derive(Clone)]
pub struct Call {
    /// In upper case.
    pub method: String,
    /// Without the query.
    pub path: String,
    /// As sent, without the `?`.
    pub query: String,
    /// `Null` when empty, and a string when it is not JSON.
    pub body: Value,
    /// As sent.
    pub headers: HeaderMap,
    /// `None` until it is answered, and for good if it never is.
    pub status: Option<u16>,
}

/// What goes wrong with a request.
///
/// A `body` of `Null` is sent as no body, and a string as plain text.
#[derive(Clone, Debug, PartialEq)]
pub enum Fault {
    /// Not applied, and answered like this.
    Refuse {
        /// The answer's status.
        status: u16,
        /// The answer's body.
        body: Value,
    },
    /// Applied, but answered like this.
    ApplyThenAnswer {
        /// The answer's status.
        status: u16,
        /// The answer's body.
        body: Value,
    },
    /// Not applied, and the connection is closed.
    DropBefore,
    /// Applied, and the connection is closed.
    DropAfter,
    /// Not applied, and never answered.
    HangBefore,
    /// Applied, and never answered.
    HangAfter,
}

impl Call {
    pub(crate) fn of(request: Request<Vec<u8>>) -> Self {
        let (head, bytes) = request.into_parts();
        let body = match serde_json::from_slice(&bytes) {
            Ok(json) => json,
            Err(_) if bytes.is_empty() => Value::Null,
            Err(_) => String::from_utf8_lossy(&bytes).into(),
        };
        Self {
            method: head.method.to_string(),
            path: head.uri.path().to_owned(),
            query: head.uri.query().unwrap_or_default().to_owned(),
            body,
            headers: head.headers,
            status: None,
        }
    }

    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }
}

impl fmt::Debug for Call {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Call")
            .field("method", &self.method)
            .field("path", &self.path)
            .field("query", &self.query)
            .field("status", &self.status)
            .finish_non_exhaustive()
    }
}

/// Calls by number of arrival, so that a late answer finds its call even after a `clear`.
pub struct CallLog {
    enabled: bool,
    received: u64,
    calls: BTreeMap<u64, Call>,
}

impl CallLog {
    pub fn new(enabled: bool) -> Self {
        Self {
            enabled,
            received: 0,
            calls: BTreeMap::new(),
        }
    }

    pub fn all(&self) -> Vec<Call> {
        self.calls.values().cloned().collect()
    }

    pub fn clear(&mut self) {
        self.calls.clear();
    }

    pub fn push(&mut self, call: &Call) -> u64 {
        self.received += 1;
        if self.enabled {
            self.calls.insert(self.received, call.clone());
        }
        self.received
    }

    pub fn answered(&mut self, number: u64, status: u16) {
        if let Some(call) = self.calls.get_mut(&number) {
            call.status = Some(status);
        }
    }
}
