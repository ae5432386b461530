//! One list of a project's objects, shared by all the resources of a provider process.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use tokio::time::Instant;
use uuid::Uuid;

use crate::scaleway::{self, Client, Region};

/// An apply can last for hours, and others change the project meanwhile.
const SHELF_LIFE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, PartialEq)]
pub enum Freshness {
    /// A recent list will do.
    Shared,
    /// The list must be made after this call began.
    Now,
}

type Shelf<T> = Arc<tokio::sync::Mutex<Option<Listing<T>>>>;

struct Listing<T> {
    asked_at: Instant,
    /// Until when others may be given it, even if it is a failure.
    keeps_until: Instant,
    items: scaleway::Result<Vec<T>>,
}

/// A list is only a hint that something is gone: paging can skip an object. Confirm with a GET.
pub struct Inventory<T>(Mutex<HashMap<(Region, Uuid), Shelf<T>>>);

impl<T> Default for Inventory<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Clone> Inventory<T> {
    fn shelf(&self, region: &Region, project: Uuid) -> Shelf<T> {
        let mut shelves = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        shelves
            .entry((region.clone(), project))
            .or_default()
            .clone()
    }

    /// The objects that `wanted` picks. `list` is awaited only if no list at hand will do.
    ///
    /// A failure that outlasted its retries stands for a moment, so that each resource in the queue
    /// does not sit out those retries again.
    pub async fn find(
        &self,
        client: &Client,
        project: Uuid,
        freshness: Freshness,
        list: impl Future<Output = scaleway::Result<Vec<T>>>,
        wanted: impl Fn(&T) -> bool,
    ) -> scaleway::Result<Vec<T>> {
        let (clock, began) = (&client.clock, Instant::now());
        let mut shelf = self.shelf(&client.region, project).lock_owned().await;
        let usable = shelf.as_ref().is_some_and(|listing| match freshness {
            Freshness::Shared => listing.keeps_until > began,
            Freshness::Now => listing.asked_at > began && listing.items.is_ok(),
        });
        let listing = match &mut *shelf {
            Some(listing) if usable => listing,
            outdated => {
                let asked_at = Instant::now();
                let items = list.await;
                let keeps_until = match &items {
                    Ok(_) => asked_at + SHELF_LIFE,
                    Err(error) if error.is_transient() && clock.check().is_ok() => {
                        Instant::now() + clock.scaled(scaleway::QUIET)
                    }
                    Err(error) => return Err(error.clone()),
                };
                outdated.insert(Listing {
                    asked_at,
                    keeps_until,
                    items,
                })
            }
        };
        let items = listing.items.as_ref().map_err(Clone::clone)?;
        Ok(items.iter().filter(|item| wanted(item)).cloned().collect())
    }

    /// Keeps the list current with a write of this process's own.
    pub async fn amend(
        &self,
        (region, project): (&Region, Uuid),
        change: impl FnOnce(&mut Vec<T>),
    ) {
        if let Some(Listing {
            items: Ok(items), ..
        }) = &mut *self.shelf(region, project).lock().await
        {
            change(items);
        }
    }
}
