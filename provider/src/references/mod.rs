//! A job's secret references: make those that are ours what is wanted, and leave the others alone.
//!
//! The caller says which are ours. Nothing here knows whose secrets they point at, or changes the job itself.

mod act;
mod decide;
mod error;
mod messages;
pub mod terraform;

use std::collections::BTreeMap;

use scaleway::{
    Optional,
    jobs::{Pointer, Reference, Target},
};
use uuid::Uuid;

pub use self::{
    decide::{Steps, check_count},
    error::Error,
};
use crate::platform::{self, During, Platform};

/// The claim that a resource needs this reference, so one that it takes over from must not delete that.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ReferenceInUse(pub uuid::Uuid);

/// What is to be at a variable or path. At any other, none of our references is.
#[derive(Clone, Debug, PartialEq)]
pub enum Wanted {
    /// One reference, to this version.
    At(Pointer),
    /// Whatever is there now.
    AsItIs,
    /// No reference, since the job is about to get a plain variable of this name.
    Plain,
}

/// What is wanted at each variable or path.
pub type WantedReferences = BTreeMap<Target, Wanted>;

/// All the references of one job.
#[derive(Clone, Debug, Default)]
pub struct References {
    /// Those that this resource may change.
    pub own: Vec<Reference>,
    /// Those that another resource or tool made.
    pub others: Vec<Reference>,
}

impl References {
    /// Our reference at a variable or path.
    pub fn own_at(&self, target: &Target) -> Option<&Reference> {
        self.own
            .iter()
            .find(|reference| reference.target == *target)
    }

    /// Whether we have a reference at `target` that points at `pointer`.
    pub fn points(&self, target: &Target, pointer: &Pointer) -> bool {
        self.own
            .iter()
            .any(|reference| reference.target == *target && reference.pointer == *pointer)
    }

    /// Counts what is at a variable or path as somebody else's.
    pub fn leave(&mut self, target: &Target) {
        let left = self.own.extract_if(.., |each| each.target == *target);
        self.others.extend(left);
    }

    /// Ours and the others.
    pub fn all(&self) -> impl Iterator<Item = &Reference> {
        self.own.iter().chain(&self.others)
    }
}

/// Lists a job's references. A job that is gone has none.
pub async fn list(platform: &Platform, job: Uuid) -> platform::Result<Vec<Reference>> {
    let listed = platform.client.references(job).await.optional();
    Ok(listed
        .during("list the job's secret references")?
        .unwrap_or_default())
}
