//! How the resources of one process take turns. None of this reaches other processes.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use scaleway::Region;
use uuid::Uuid;

use super::{During, Platform, Result, UniqueName};

/// Something that only one resource works on at a time.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Lock {
    /// Taking a name, or giving it up.
    Name(UniqueName),
    /// The work under one `idempotency_key`, known by the work id of its markers.
    IdempotencyKey { job: Uuid, work_id: String },
    /// The `exclusive` runs of a job.
    ExclusiveRuns { job: Uuid },
}

/// Holds a [`Lock`] until it is dropped.
pub type Guard = tokio::sync::OwnedMutexGuard<()>;

#[derive(Default)]
struct Locks(Mutex<HashMap<(Region, Lock), SharedMutex>>);

type SharedMutex = Arc<tokio::sync::Mutex<()>>;

impl Platform {
    /// Waits until no other resource of this process holds `lock` in this region.
    ///
    /// # Errors
    /// On Ctrl-C, or at the clock's deadline.
    pub async fn lock(&self, lock: Lock) -> Result<Guard> {
        let key = (self.region().clone(), lock);
        let mutex = self
            .singleton::<Locks>()
            .0
            .lock()
            .entry(key)
            .or_default()
            .clone();
        self.clock()
            .race(mutex.lock_owned())
            .await
            .during("wait for another resource")
    }
}
