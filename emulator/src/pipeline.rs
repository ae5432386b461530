//! The way of an HTTP request: the call log, faults, the rate limit and latency, around the API.

use std::collections::BTreeMap;
use std::time::Duration;
use std::{fmt, future};

use http::header::{CONTENT_TYPE, DATE};
use http::{HeaderMap, HeaderValue, Request, Response, StatusCode};
use jiff::{Timestamp, fmt::rfc2822::DateTimePrinter};
use serde_json::Value;
use tokio::time::{Instant, sleep_until};
use uuid::Uuid;

use crate::Reading;
use crate::api::{Answer, Incoming, JOBS};
use crate::emulator::Emulator;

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

impl Emulator {
    /// Answers a request as a [`Server`](crate::Server) would, with no socket.
    /// `None` is a connection closed without an answer. The URI may be absolute.
    pub async fn handle(&self, request: Request<Vec<u8>>) -> Option<Response<Vec<u8>>> {
        let arrived = Instant::now();
        let uri = request.uri();
        let origin = uri.scheme().zip(uri.authority());
        let origin = origin.map(|(scheme, authority)| format!("{scheme}://{authority}"));
        let call = Call::of(request);

        let number = self.shared.calls.lock().push(&call);
        let fault = self
            .shared
            .interceptor
            .lock()
            .as_mut()
            .and_then(|hook| hook(&call));
        let (admitted, headers) = self.admit(&call);
        let delays = self.shared.network.lock().delays(&call.method, &call.path);

        pause(arrived, delays.applied).await;
        let apply = || match admitted {
            true => self.apply_watched(&call, origin.as_deref()),
            false => Answer::new(429, Value::Null),
        };
        let answer = match fault {
            None => Some(apply()),
            Some(Fault::Refuse { status, body }) => Some(Answer::new(status, body)),
            Some(Fault::ApplyThenAnswer { status, body }) => {
                apply();
                Some(Answer::new(status, body))
            }
            Some(Fault::DropBefore) => None,
            Some(Fault::DropAfter) => {
                apply();
                None
            }
            Some(Fault::HangBefore) => future::pending().await,
            Some(Fault::HangAfter) => {
                apply();
                future::pending().await
            }
        };
        pause(arrived, delays.answered).await;

        let response = respond(answer?, headers, self.now());
        self.shared
            .calls
            .lock()
            .answered(number, response.status().as_u16());
        Some(response)
    }

    fn admit(&self, call: &Call) -> (bool, HeaderMap) {
        let cloud = self.cloud();
        let (now, is_shared) = (cloud.now, cloud.reads(Reading::SharedRateLimit));
        drop(cloud);
        if is_shared {
            let admitted = self.shared.limiter.lock().admit_unannounced(now);
            return (admitted, HeaderMap::new());
        }
        if call.path.split('/').nth(1) != Some(JOBS) {
            return (true, HeaderMap::new());
        }
        self.shared
            .limiter
            .lock()
            .admit(call.header("x-auth-token").unwrap_or_default(), now)
    }

    fn apply_watched(&self, call: &Call, origin: Option<&str>) -> Answer {
        let incoming = Incoming {
            method: &call.method,
            path: &call.path,
            query: &call.query,
            body: &call.body,
            api_key: call.header("x-auth-token"),
            cockpit_token: call.header("x-token"),
            origin,
        };
        // Held throughout, so that the hook sees writes in the order in which they were applied.
        let mut watcher = self.shared.watcher.lock();
        let (answer, snapshot) = self.apply(&incoming, watcher.is_some());
        if let Some((hook, snapshot)) = watcher.as_mut().zip(snapshot) {
            hook(&snapshot);
        }
        answer
    }
}

async fn pause(since: Instant, duration: Duration) {
    // Even a sleep of zero can take a tick of the timer.
    if !duration.is_zero() {
        sleep_until(since + duration).await;
    }
}

fn respond(answer: Answer, mut headers: HeaderMap, now: Timestamp) -> Response<Vec<u8>> {
    let (content_type, body) = match answer.body {
        Value::Null => (None, String::new()),
        Value::String(text) => (Some("text/plain; charset=utf-8"), text),
        json => (Some("application/json"), json.to_string()),
    };
    if let Some(content_type) = content_type {
        headers.insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    }
    if let Ok(id) = HeaderValue::try_from(Uuid::new_v4().to_string()) {
        headers.insert("x-request-id", id);
    }
    if let Ok(date) = DateTimePrinter::new().timestamp_to_rfc9110_string(&now)
        && let Ok(date) = HeaderValue::try_from(date)
    {
        headers.insert(DATE, date);
    }
    let mut response = Response::new(body.into_bytes());
    *response.status_mut() =
        StatusCode::from_u16(answer.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    *response.headers_mut() = headers;
    response
}

impl Call {
    fn of(request: Request<Vec<u8>>) -> Self {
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

    fn header(&self, name: &str) -> Option<&str> {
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

    fn push(&mut self, call: &Call) -> u64 {
        self.received += 1;
        if self.enabled {
            self.calls.insert(self.received, call.clone());
        }
        self.received
    }

    fn answered(&mut self, number: u64, status: u16) {
        if let Some(call) = self.calls.get_mut(&number) {
            call.status = Some(status);
        }
    }
}
