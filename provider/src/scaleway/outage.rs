//! Remembers that a product is down, so that a process sits out one back-off and not one for each
//! resource.

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::time::Instant;

use super::{Error, request::Product};

/// For this long after a failure, nothing is sent to a product that is down. Then each request
/// gets one try, until one is answered.
pub const QUIET: Duration = Duration::from_secs(10);

enum Health {
    Answered { at: Instant },
    Down { until: Instant, cause: Error },
}

#[derive(Default)]
pub struct Outages(Mutex<HashMap<Product, Health>>);

impl Outages {
    fn health(&self) -> MutexGuard<'_, HashMap<Product, Health>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Why nothing should be sent to the product just now, if so.
    pub fn reason_not_to_send(&self, product: Product) -> Option<Error> {
        match self.health().get(&product) {
            Some(Health::Down { until, cause }) if Instant::now() < *until => Some(cause.clone()),
            _ => None,
        }
    }

    pub fn is_down(&self, product: Product) -> bool {
        matches!(self.health().get(&product), Some(Health::Down { .. }))
    }

    /// Records an answer that shows the product to be working, even if it is a refusal.
    pub fn note_answer(&self, product: Product) {
        self.health()
            .insert(product, Health::Answered { at: Instant::now() });
    }

    /// Records that a request has failed at every try since it `began`. That is an outage unless
    /// other requests were answered meanwhile.
    pub fn note_failure(&self, product: Product, began: Instant, quiet: Duration, cause: &Error) {
        let mut health = self.health();
        if !matches!(health.get(&product), Some(Health::Answered { at }) if *at > began) {
            health.insert(
                product,
                Health::Down {
                    until: Instant::now() + quiet,
                    cause: cause.clone(),
                },
            );
        }
    }
}
