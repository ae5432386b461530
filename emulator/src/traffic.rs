//! Latency and the rate limit.

use std::collections::HashMap;
use std::time::Duration;

use http::{HeaderMap, HeaderValue};
use jiff::Timestamp;

use crate::wire::{JOBS, SECRET_MANAGER};

/// Requests a second under `Reading::SharedRateLimit`, unless another limit is set.
const SHARED_LIMIT: u32 = 50;

/// How long answers take.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Latency {
    /// Answer at once.
    #[default]
    None,
    /// Take the median time of that kind of request in Scaleway's recorded traffic.
    Recorded,
    /// Take from a third of that median to three times it, so that requests overtake each other.
    Uneven,
}

/// When a request is applied and when it is answered, counted from its arrival.
#[derive(Default)]
pub struct Delays {
    pub applied: Duration,
    pub answered: Duration,
}

/// Gives each request its delays.
pub struct Network {
    pub latency: Latency,
    dice: fastrand::Rng,
}

impl Network {
    pub fn new(seed: u64) -> Self {
        Self {
            latency: Latency::None,
            dice: fastrand::Rng::with_seed(seed),
        }
    }

    pub fn delays(&mut self, method: &str, path: &str) -> Delays {
        let (factor, share_before_applying) = match self.latency {
            Latency::None => return Delays::default(),
            Latency::Recorded => (1.0, 0.5),
            Latency::Uneven => (3_f64.powf(2.0 * self.dice.f64() - 1.0), self.dice.f64()),
        };
        let answered = recorded_median(method, path).mul_f64(factor);
        Delays {
            applied: answered.mul_f64(share_before_applying),
            answered,
        }
    }
}

fn recorded_median(method: &str, path: &str) -> Duration {
    let segments: Vec<_> = path.split('/').skip(1).collect();
    Duration::from_millis(match (method, segments.as_slice()) {
        ("GET" | "DELETE", _) => 46,
        ("POST", [SECRET_MANAGER, .., "secrets"]) => 130,
        ("POST", [SECRET_MANAGER, .., "versions"]) => 288,
        ("POST", [JOBS, .., "job-definitions"]) => 169,
        ("POST", [JOBS, .., "secrets"]) => 469,
        ("POST", [JOBS, .., "start"]) => 456,
        // The figure for PATCH stands in for the writes that have none of their own.
        _ => 61,
    })
}

/// Counts each key's requests in the current clock second.
#[derive(Default)]
pub struct RateLimiter {
    pub per_second: Option<u32>,
    second: i64,
    used: HashMap<String, u32>,
}

impl RateLimiter {
    /// Counts a request toward the one limit that all share. Returns whether it may go on.
    pub fn admit_unannounced(&mut self, now: Timestamp) -> bool {
        self.count("", now) <= self.per_second.unwrap_or(SHARED_LIMIT)
    }

    /// Counts a request. Returns whether it may go on, and the headers for its answer.
    pub fn admit(&mut self, key: &str, now: Timestamp) -> (bool, HeaderMap) {
        let mut headers = HeaderMap::new();
        let Some(limit) = self.per_second else {
            return (true, headers);
        };
        let used = self.count(key, now);

        if let Ok(policy) = HeaderValue::try_from(format!("{limit}, {limit};w=1")) {
            headers.insert("x-ratelimit-limit", policy);
        }
        headers.insert("x-ratelimit-remaining", limit.saturating_sub(used).into());
        headers.insert("x-ratelimit-reset", 1.into());
        let admitted = used <= limit;
        if !admitted {
            headers.insert("x-envoy-ratelimited", HeaderValue::from_static("true"));
        }
        (admitted, headers)
    }

    fn count(&mut self, key: &str, now: Timestamp) -> u32 {
        if now.as_second() > self.second {
            self.second = now.as_second();
            self.used.clear();
        }
        let used = self.used.entry(key.to_owned()).or_default();
        *used = used.saturating_add(1);
        *used
    }
}
