//! One list of a project's objects, shared by all the resources of a provider process.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use scaleway::{Client, Region};
use tokio::time::Instant;
use uuid::Uuid;

/// An apply can last for hours, and others change the project meanwhile.
const TIME_TO_LIVE: Duration = Duration::from_secs(60);

/// How old a list may be.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Freshness {
    /// One from the last minute will do.
    Cached,
    /// It must be asked for after this call began.
    Fresh,
    /// One from the last minute will do, if it was asked for at this instant or later.
    Since(Instant),
}

struct Listing<T> {
    asked_at: Instant,
    expires_at: Instant,
    items: scaleway::Result<Vec<T>>,
}

impl<T> Listing<T> {
    /// Whether it will do for a call that `began` then.
    fn will_do(&self, freshness: Freshness, began: Instant) -> bool {
        match freshness {
            Freshness::Cached => self.expires_at > began,
            Freshness::Fresh => self.asked_at > began && self.items.is_ok(),
            Freshness::Since(earliest) => self.expires_at > began && self.asked_at >= earliest,
        }
    }
}

/// Whoever lists holds the lock meanwhile, so that the others wait for that list.
type Entry<T> = Arc<tokio::sync::Mutex<Option<Listing<T>>>>;

/// The lists of one kind of object, by region and by the project or the job that has them.
pub struct ListCache<T>(Mutex<HashMap<(Region, Uuid), Entry<T>>>);

impl<T> Default for ListCache<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Clone> ListCache<T> {
    fn entry(&self, client: &Client, project: Uuid) -> Entry<T> {
        let mut entries = self.0.lock();
        entries
            .entry((client.region.clone(), project))
            .or_default()
            .clone()
    }

    /// The objects that `wanted` picks. `list` is awaited only if no list at hand will do.
    ///
    /// # Errors
    /// That of `list`. One that outlasted its retries is cached for a moment, so that each resource in
    /// the queue does not sit out those retries again.
    pub async fn find(
        &self,
        client: &Client,
        project: Uuid,
        freshness: Freshness,
        list: impl Future<Output = scaleway::Result<Vec<T>>>,
        wanted: impl Fn(&T) -> bool,
    ) -> scaleway::Result<Vec<T>> {
        let began = Instant::now();
        let mut entry = self.entry(client, project).lock_owned().await;
        let listing = match &mut *entry {
            Some(listing) if listing.will_do(freshness, began) => listing,
            outdated => {
                let asked_at = Instant::now();
                let items = list.await;
                let expires_at = match &items {
                    Ok(_) => Instant::now() + TIME_TO_LIVE,
                    Err(error) if error.is_transient() && client.clock.check().is_ok() => {
                        Instant::now() + client.clock.scaled(scaleway::QUIET)
                    }
                    Err(error) => return Err(error.clone()),
                };
                outdated.insert(Listing {
                    asked_at,
                    expires_at,
                    items,
                })
            }
        };
        let items = listing.items.as_ref().map_err(Clone::clone)?;
        Ok(items.iter().filter(|item| wanted(item)).cloned().collect())
    }

    /// Keeps a cached list current with a write of this process's own.
    pub async fn amend(&self, client: &Client, project: Uuid, change: impl FnOnce(&mut Vec<T>)) {
        let mut entry = self.entry(client, project).lock_owned().await;
        if let Some(Listing {
            items: Ok(items), ..
        }) = &mut *entry
        {
            change(items);
        }
    }
}
