//! Which failures are tried again, how often, and after what pause.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use http::Method;

use crate::{Error, Kind, request::Request};

const FIRST_PAUSE: Duration = Duration::from_millis(250);

/// After a 5xx, a lost connection or an answer that cannot be read.
const FAULT_RETRIES: usize = 6;
const DISPENSABLE_FAULT_RETRIES: usize = 2;
const LONGEST_FAULT_PAUSE: Duration = Duration::from_secs(8);

const RATE_LIMIT_RETRIES: usize = 60;
const LONGEST_RATE_LIMIT_PAUSE: Duration = Duration::from_secs(2);

/// The pause between tries while a new permission or object spreads through Scaleway.
const PROPAGATION_PAUSE: Duration = Duration::from_secs(2);
const DENIED_WRITE_RETRIES: usize = 60;
const DENIED_READ_RETRIES: usize = 10;
const NOT_FOUND_RETRIES: usize = 15;

/// What may still be spreading through Scaleway, so that a refusal over it is tried again.
#[derive(Clone, Copy, PartialEq)]
pub enum Propagating {
    Nothing,
    /// A 403 is tried again.
    Permissions,
    /// A 404 is too.
    PermissionsAndObjects,
}

/// The retries that one request has left. Each kind of failure has its own allowance.
pub struct Retries<'a> {
    request: &'a Request,
    propagating: Propagating,
    /// Shared by the process, and set once a 403 has outlasted its retries. The key is then not new,
    /// so every other 403 is final.
    denials_are_final: &'a AtomicBool,
    fault_pauses: ExponentialBackoff,
    rate_limit_pauses: ExponentialBackoff,
    denials: usize,
    not_founds: usize,
}

impl<'a> Retries<'a> {
    pub fn new(
        request: &'a Request,
        propagating: Propagating,
        denials_are_final: &'a AtomicBool,
    ) -> Self {
        let fault_retries = if request.is_dispensable {
            DISPENSABLE_FAULT_RETRIES
        } else {
            FAULT_RETRIES
        };
        Self {
            request,
            propagating,
            denials_are_final,
            fault_pauses: fault_pauses(fault_retries),
            rate_limit_pauses: backoff(RATE_LIMIT_RETRIES, LONGEST_RATE_LIMIT_PAUSE),
            denials: 0,
            not_founds: 0,
        }
    }

    /// Uses up a retry, and gives the pause before it. `None` if `error` is final.
    pub fn pause_after(&mut self, error: &Error) -> Option<Duration> {
        if error.is(Kind::RateLimited) {
            self.rate_limit_pauses.next()
        } else if error.is(Kind::Denied) {
            self.pause_after_denial()
        } else if error.is(Kind::NotFound) {
            self.pause_after_not_found()
        } else if error.is_transient() && self.is_safe_to_resend(error) {
            self.fault_pauses.next()
        } else {
            None
        }
    }

    fn is_safe_to_resend(&self, error: &Error) -> bool {
        self.request.is_repeatable || !error.is_uncertain()
    }

    fn pause_after_denial(&mut self) -> Option<Duration> {
        if self.propagating == Propagating::Nothing
            || self.denials_are_final.load(Ordering::Relaxed)
        {
            return None;
        }
        let allowed = if self.request.method == Method::GET {
            DENIED_READ_RETRIES
        } else {
            DENIED_WRITE_RETRIES
        };
        self.denials += 1;
        if self.denials > allowed {
            self.denials_are_final.store(true, Ordering::Relaxed);
            return None;
        }
        Some(PROPAGATION_PAUSE)
    }

    fn pause_after_not_found(&mut self) -> Option<Duration> {
        self.not_founds += 1;
        if self.propagating != Propagating::PermissionsAndObjects
            || self.not_founds > NOT_FOUND_RETRIES
        {
            return None;
        }
        Some(PROPAGATION_PAUSE)
    }
}

/// The pauses before this many retries of a passing fault.
pub fn fault_pauses(retries: usize) -> ExponentialBackoff {
    backoff(retries, LONGEST_FAULT_PAUSE)
}

fn backoff(retries: usize, longest_pause: Duration) -> ExponentialBackoff {
    ExponentialBuilder::new()
        .with_jitter()
        .with_min_delay(FIRST_PAUSE)
        .with_max_delay(longest_pause)
        .with_max_times(retries)
        .build()
}
