//! A copy of what a client sends and gets.

use std::{mem, sync::Arc, time::Duration};

use http::{Method, StatusCode};
use parking_lot::{Mutex, MutexGuard};
use url::Url;

use crate::Secret;

/// A request that was answered. Nothing in it is masked, so it has no `Debug`.
pub struct Exchange {
    /// The request's.
    pub method: Method,
    /// With its query.
    pub url: Url,
    /// The key or the token that it was sent with.
    pub key: Secret,
    /// Its body, which may be empty.
    pub request: Vec<u8>,
    /// The answer's.
    pub status: StatusCode,
    /// The answer's body, which may be empty.
    pub response: Vec<u8>,
    /// From the request to its answer.
    pub latency: Duration,
}

/// The exchanges of the clients that [keep](crate::Client::keeping) it. Clones share them.
#[derive(Clone, Default)]
pub struct Traffic(Arc<Mutex<Vec<Exchange>>>);

impl Traffic {
    fn exchanges(&self) -> MutexGuard<'_, Vec<Exchange>> {
        self.0.lock()
    }

    pub(crate) fn add(&self, exchange: Exchange) {
        self.exchanges().push(exchange);
    }

    /// Hands over the exchanges so far, in the order of their answers.
    pub fn take(&self) -> Vec<Exchange> {
        mem::take(&mut self.exchanges())
    }
}
