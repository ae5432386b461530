//! How the resources of one process keep out of each other's way. None of this reaches other processes.

use std::{
    collections::{HashMap, HashSet},
    pin::Pin,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use jiff::Timestamp;
use scaleway::{Region, jobs::Target};
use uuid::Uuid;

use super::{During, Platform, Result, UniqueName};

/// Something that only one resource works on at a time.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Lock {
    /// Taking a name, or giving it up.
    Name(UniqueName),
    /// The work under one `idempotency_key`, known by the family of its markers.
    IdempotencyKey { job: Uuid, family: String },
    /// The `exclusive` runs of a job.
    ExclusiveRuns { job: Uuid },
}

/// Holds a [`Lock`] until it is dropped.
pub type Guard = tokio::sync::OwnedMutexGuard<()>;

/// Something that a resource of this process has done, and that the others need to know.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Claim {
    /// It made this job, which may answer 404 for a while.
    NewJob(Uuid),
    /// It manages this job, and is not planned to give up its name.
    ConfiguredJob(Uuid),
    /// It is planned to make a job of this name.
    PlannedJob { region: Region, name: UniqueName },
    /// It manages this job, whose triggers follow its pause.
    Pause(PlannedPause),
    /// It made this secret.
    NewSecret(Uuid),
    /// It keeps its value in this secret, so a resource that it takes over from must not delete that.
    SecretInUse(Uuid),
    /// It needs this reference, so a resource that it takes over from must not delete that.
    ReferenceInUse(Uuid),
    /// It is wiring this variable or path, which takes room on the job although no list shows it yet.
    Target { job: Uuid, target: Target },
    /// It is renaming or destroying this object, whose name is worth waiting for however long that takes.
    GivingUpName(Uuid),
    /// It is renaming this trigger, and may itself be waiting for a name.
    TriggerRename(Uuid),
    /// It has given this trigger a temporary name.
    TriggerSteppedAside(Uuid),
    /// It has renamed a job, and nobody has checked yet whether the name stays shared.
    JobRename(Rename),
    /// It is waiting to check that, for all the renamed jobs.
    NameWatch,
    /// It is the batch of this job and name.
    BatchName { job: Uuid, name: String },
    /// It started, or picked up, the runs with this marker.
    Marker(String),
    /// It started this run.
    StartedRun(Uuid),
    /// It picked up this run, so the resource that it replaces must not stop it.
    PickedUpRun(Uuid),
    /// It started this run under a key or as exclusive, and no list has shown it yet.
    UnlistedRun {
        job: Uuid,
        family: String,
        run: Uuid,
    },
    /// It is about to poll this run, so another's poll should cover it too.
    AwaitedRun {
        job: Uuid,
        run: Uuid,
        created_at: Option<Timestamp>,
    },
    /// It is about to look for the rivals of the start with this marker, among the runs since this time.
    Contest {
        job: Uuid,
        marker: String,
        since: Option<Timestamp>,
    },
    /// It has read the job's whole history, which has no run of this family before this time.
    KeySearched {
        job: Uuid,
        family: String,
        none_before: Timestamp,
    },
    /// It is being replaced by a resource whose work has the digest `heir`, and leaves that one this JSON.
    Bequest { heir: String, json: String },
    /// The process has lost its terminal. It ends, and its runs go on.
    HungUp,
}

/// What a job's own resource has planned for its `paused`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PlannedPause {
    pub job: Uuid,
    /// `None` while it is unknown.
    pub is_paused: Option<bool>,
    /// Whether the plan changes anything of the job.
    pub has_change: bool,
}

/// A job, with the name that it was given.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Rename {
    pub region: Region,
    pub project: Uuid,
    pub job: Uuid,
    pub name: String,
}

type SharedMutex = Arc<tokio::sync::Mutex<()>>;

#[derive(Default)]
pub(super) struct Locks {
    locks: Mutex<HashMap<(Region, Lock), SharedMutex>>,
    claims: Mutex<HashSet<Claim>>,
}

impl Platform {
    /// Waits until no other resource of this process holds `lock` in this region.
    ///
    /// # Errors
    /// On Ctrl-C, or at the clock's deadline.
    pub async fn lock(&self, lock: Lock) -> Result<Guard> {
        let mutex = {
            let mut locks = self
                .shared
                .locks
                .locks
                .lock()
                .unwrap_or_else(PoisonError::into_inner);
            locks
                .entry((self.region().clone(), lock))
                .or_default()
                .clone()
        };
        self.clock()
            .race(mutex.lock_owned())
            .await
            .during("wait for another resource")
    }

    /// Makes a claim, which stands until it is withdrawn. False if it had already been made.
    pub fn claim(&self, claim: Claim) -> bool {
        self.claims().insert(claim)
    }

    /// Does `work`, with `claims` standing meanwhile.
    pub async fn while_claiming<T>(
        &self,
        claims: &[Claim],
        work: Pin<Box<impl Future<Output = T>>>,
    ) -> T {
        self.claims().extend(claims.iter().cloned());
        let done = work.await;
        for claim in claims {
            self.withdraw(claim);
        }
        done
    }

    /// Whether any resource of this process has made the claim.
    pub fn is_claimed(&self, claim: &Claim) -> bool {
        self.claims().contains(claim)
    }

    /// Takes a claim back.
    pub fn withdraw(&self, claim: &Claim) {
        self.claims().remove(claim);
    }

    /// What `pick` makes of the claims that stand, in no order.
    pub fn claimed<T>(&self, pick: impl FnMut(&Claim) -> Option<T>) -> Vec<T> {
        self.claims().iter().filter_map(pick).collect()
    }

    fn claims(&self) -> MutexGuard<'_, HashSet<Claim>> {
        self.shared
            .locks
            .claims
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}
