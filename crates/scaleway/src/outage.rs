//! Remembers that a product is down, so that a process sits out one back-off and not one for each
//! request.

use std::{collections::HashMap, time::Duration};

use parking_lot::{Mutex, MutexGuard};
use tokio::time::Instant;

use crate::{Error, Region, request::Product};

/// For this long after a failure, which is longer than the look for its effect, nothing is sent to
/// a product that is down. Then each request gets one try, until one is answered.
pub const QUIET: Duration = Duration::from_secs(20);

/// Creates that have failed for this long, with no write answered, are an outage. Each is sent
/// again only after a look for its effect, so none has a back-off of its own to use up.
pub const FAILING_CREATES: Duration = Duration::from_secs(40);
/// Fewer than this are separate mishaps, however far apart.
const FEWEST_FAILED_CREATES: usize = 4;

/// The reads or the writes of a product in a region, which can be down apart from each other.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Service {
    pub product: Product,
    pub region: Region,
    pub is_write: bool,
}

enum Health {
    Answered { at: Instant },
    Failing { since: Instant, count: usize },
    Down { until: Instant, cause: Error },
}

/// What is known of each service's health.
#[derive(Default)]
pub struct Outages {
    health: Mutex<HashMap<Service, Health>>,
}

impl Outages {
    fn health(&self) -> MutexGuard<'_, HashMap<Service, Health>> {
        self.health.lock()
    }

    /// Why nothing should be sent to the product just now, if so.
    pub fn reason_not_to_send(&self, service: &Service) -> Option<Error> {
        match self.health().get(service) {
            Some(Health::Down { until, cause }) if Instant::now() < *until => Some(cause.clone()),
            _ => None,
        }
    }

    /// Whether an outage was found, and no answer has come since.
    pub fn is_down(&self, service: &Service) -> bool {
        matches!(self.health().get(service), Some(Health::Down { .. }))
    }

    /// Records an answer that shows the product to be working, even if it is a refusal.
    pub fn note_answer(&self, service: &Service) {
        self.health()
            .insert(service.clone(), Health::Answered { at: Instant::now() });
    }

    /// Records that a create has failed. Once several have, for at least `threshold` and with no
    /// write answered, gives the time of the first.
    pub fn note_failed_create(&self, service: &Service, threshold: Duration) -> Option<Instant> {
        let mut health = self.health();
        let mut since = Instant::now();
        let mut count = 1;
        if let Some(Health::Failing {
            since: first,
            count: earlier,
        }) = health.get(service)
        {
            since = *first;
            count += earlier;
        }
        health.insert(service.clone(), Health::Failing { since, count });
        let is_outage = count >= FEWEST_FAILED_CREATES && since.elapsed() >= threshold;
        is_outage.then_some(since)
    }

    /// Records that a request has failed at every try since it `began`. That is an outage unless
    /// other requests were answered meanwhile.
    pub fn note_failure(&self, service: &Service, began: Instant, quiet: Duration, cause: &Error) {
        let mut health = self.health();
        if !matches!(health.get(service), Some(Health::Answered { at }) if *at > began) {
            health.insert(
                service.clone(),
                Health::Down {
                    until: Instant::now() + quiet,
                    cause: cause.clone(),
                },
            );
        }
    }
}
