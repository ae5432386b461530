//! What the executions of one process tell each other.

use jiff::Timestamp;
use uuid::Uuid;

use crate::platform::Platform;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Claim {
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
    /// The process has lost its terminal. It ends, and its runs go on.
    HungUp,
}

impl Platform {
    pub async fn while_claiming<T>(&self, claims: &[Claim], work: impl Future<Output = T>) -> T {
        for claim in claims {
            self.claim(claim.clone());
        }
        let done = work.await;
        for claim in claims {
            self.withdraw(claim);
        }
        done
    }

    pub fn run_claims<T>(&self, pick: impl FnMut(&Claim) -> Option<T>) -> Vec<T> {
        self.claimed().iter().filter_map(pick).collect()
    }
}
