//! One secret variable or file on a job that is defined elsewhere: the store and a reference.
//!
//! It never changes the job itself, so it cannot hold the job's schedule back.

mod apply;
mod error;
mod read;
pub mod terraform;

use scaleway::jobs::{Reference, Target};
use uuid::Uuid;

use crate::{
    job_secrets::{Record, Scope, Status},
    platform::UniqueName,
    secret_store::{Damage, Expectation, Owner, Slot, Stored},
};

/// A wiring as the state has it.
#[derive(Clone, Debug)]
struct Wiring {
    job: Uuid,
    project: Uuid,
    target: Target,
    /// Of one entry at most, at `target`.
    record: Record,
    /// Whether it has a value of its own, even one that `record` lacks.
    has_value: bool,
    /// The id of the reference that was last seen.
    reference: Option<Uuid>,
}

/// A wiring as it is now.
#[derive(Debug)]
struct Report {
    wiring: Wiring,
    reference: Option<Reference>,
    /// The worst that the next apply has to put right.
    damage: Option<Damage>,
}

impl Wiring {
    /// One of which nothing exists yet.
    fn new(job: Uuid, project: Uuid, target: Target) -> Self {
        Self {
            job,
            project,
            target,
            record: Record::default(),
            has_value: false,
            reference: None,
        }
    }

    /// Where its own value is.
    fn stored(&self) -> Option<&Stored> {
        self.record.values.get(&self.target)
    }

    fn scope(&self) -> Scope {
        Scope {
            project: self.project,
            job: self.job,
            owner: Owner::Wiring {
                job: self.job,
                slot: Slot::of(&self.target),
            },
            expectation: if self.has_value {
                Expectation::Likely
            } else {
                Expectation::Possible
            },
        }
    }

    /// Brought up to date with its `reference` and the `status` of its entry.
    fn report(mut self, reference: Option<Reference>, status: Status) -> Report {
        let missing = reference.is_none().then_some(Damage::ReferenceDeleted);
        let damage = status.damage.into_values().chain(missing).min();
        self.record = status.record;
        self.has_value = self.stored().is_some();
        self.reference = reference.as_ref().map(|found| found.id).or(self.reference);
        Report {
            wiring: self,
            reference,
            damage,
        }
    }
}

/// A job has one reference at a variable or path.
fn unique_name(job: Uuid, target: &Target) -> UniqueName {
    UniqueName::Target {
        job,
        target: target.clone(),
    }
}
