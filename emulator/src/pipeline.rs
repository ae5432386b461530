//! The way of an HTTP request: the call log, faults, the rate limit and latency, around the API.

use std::future;
use std::time::Duration;

use http::header::{CONTENT_TYPE, DATE};
use http::{HeaderMap, HeaderValue, Request, Response, StatusCode};
use jiff::{Timestamp, fmt::rfc2822::DateTimePrinter};
use serde_json::Value;
use tokio::time::{Instant, sleep_until};
use uuid::Uuid;

use crate::calls::{Call, Fault};
use crate::wire::{Answer, Incoming, JOBS};
use crate::{Emulator, Reading};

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
        Value::Null => (None, Vec::new()),
        Value::String(text) => (Some("text/plain; charset=utf-8"), text.into_bytes()),
        json => (
            Some("application/json"),
            serde_json::to_vec(&json).expect("any Value can be written"),
        ),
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
    let mut response = Response::new(body);
    *response.status_mut() =
        StatusCode::from_u16(answer.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    *response.headers_mut() = headers;
    response
}
