//! One list of a project's objects, shared by all the resources of a provider process.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use tokio::time::Instant;
use uuid::Uuid;

use crate::scaleway::{self, Region};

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
    items: Vec<T>,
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
    pub async fn find(
        &self,
        (region, project): (&Region, Uuid),
        freshness: Freshness,
        list: impl Future<Output = scaleway::Result<Vec<T>>>,
        wanted: impl Fn(&T) -> bool,
    ) -> scaleway::Result<Vec<T>> {
        let began = Instant::now();
        let mut shelf = self.shelf(region, project).lock_owned().await;
        let usable = shelf.as_ref().is_some_and(|listing| match freshness {
            Freshness::Shared => listing.asked_at + SHELF_LIFE > began,
            Freshness::Now => listing.asked_at > began,
        });
        if !usable {
            let asked_at = Instant::now();
            *shelf = Some(Listing {
                asked_at,
                items: list.await?,
            });
        }
        let items = shelf.iter().flat_map(|listing| &listing.items);
        Ok(items.filter(|item| wanted(item)).cloned().collect())
    }

    /// Keeps the list current with a write of this process's own.
    pub async fn amend(
        &self,
        (region, project): (&Region, Uuid),
        change: impl FnOnce(&mut Vec<T>),
    ) {
        if let Some(listing) = &mut *self.shelf(region, project).lock().await {
            change(&mut listing.items);
        }
    }
}
