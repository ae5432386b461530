//! Keeping the probes' runs within their share of the quota of runs at once.

use std::sync::atomic::{AtomicUsize, Ordering};

use scaleway::Clock;
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::{
    doctor::check::{Doubt, not_checked},
    platform::During,
};

/// The most that one probe takes.
const MOST_TAKEN: usize = 2;

pub struct Places {
    free: Semaphore,
    /// Those that are free, or will be again.
    usable: AtomicUsize,
}

/// Places for runs that may be going. Unless they are [given back](Self::give_back), they stay taken.
pub struct Taken<'a> {
    places: &'a Places,
    permit: Option<SemaphorePermit<'a>>,
}

impl Places {
    pub fn new(count: usize) -> Self {
        let places = Self {
            free: Semaphore::new(count),
            usable: AtomicUsize::new(count),
        };
        places.lose(0);
        places
    }

    /// Waits until `count` more runs may be started.
    pub async fn take(&self, count: u32, clock: &Clock) -> Result<Taken<'_>, Doubt> {
        let acquired = clock.race(self.free.acquire_many(count)).await;
        match acquired.during("wait for the doctor's other runs")? {
            Ok(permit) => Ok(Taken {
                places: self,
                permit: Some(permit),
            }),
            Err(_) => not_checked(
                "The doctor had no place for another run: little is left of your quota of runs at once, or its own \
                 were not seen to end.",
            ),
        }
    }

    fn lose(&self, count: usize) {
        if self.usable.fetch_sub(count, Ordering::Relaxed) < count + MOST_TAKEN {
            self.free.close();
        }
    }
}

impl Taken<'_> {
    /// One of the places, and the others.
    pub fn split(mut self) -> (Self, Self) {
        let permit = self.permit.as_mut().and_then(|permit| permit.split(1));
        (
            Self {
                places: self.places,
                permit,
            },
            self,
        )
    }

    /// Gives the places back if the runs are known to have ended, or never to have been made.
    pub fn give_back(mut self, have_ended: bool) {
        if have_ended {
            self.permit = None;
        }
    }
}

impl Drop for Taken<'_> {
    fn drop(&mut self) {
        if let Some(permit) = self.permit.take() {
            self.places.lose(permit.num_permits());
            permit.forget();
        }
    }
}
