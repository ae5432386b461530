//! The store and the references together: the secrets that one resource gives one job.
//!
//! A job's own resource has many such entries, and a wiring has one. The order is always the same: store the
//! new value, point the job at it, and only then retire the old one. Nothing here creates or patches a job.

mod change;
mod decide;
mod drift;
mod observe;

use std::collections::{BTreeMap, BTreeSet};

use scaleway::jobs::{Pointer, Reference, Target};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

pub use self::{
    change::Change,
    observe::{Observed, Scope},
};
use crate::{
    message::{Audience, Explain, Message},
    platform::{self, note::reference_mark},
    references,
    secret_store::{self, Damage, Stored, Value},
};

/// What a resource wants at one variable or path.
#[derive(Clone, Debug)]
pub enum Entry {
    /// A value, in a secret of the resource's own.
    Value(Value),
    /// Somebody else's secret.
    Existing(Pointer),
    /// Whatever is there now. Its value is not known, or its changes are ignored.
    Unchanged,
}

/// What a resource wants at each of its variables and paths.
pub type Entries = BTreeMap<Target, Entry>;
/// References to secrets that are not the resource's own.
pub type ExistingSecrets = BTreeMap<Target, Pointer>;

/// What the state knows of a resource's entries. It comes before any tag.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record {
    /// Where each value is that the job was last known to get.
    pub values: BTreeMap<Target, Stored>,
    pub existing: ExistingSecrets,
    pub loose_ends: LooseEnds,
    /// The marks of the references that an apply announced in the job's note, if the state has missed that apply.
    pub announced: BTreeSet<String>,
}

/// What the next apply must know beside the entries. This is part of private state.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LooseEnds {
    /// References to existing secrets that a failed apply may have made. Nothing on a reference says whose it is.
    attempted_references: BTreeSet<(Target, Pointer)>,
    /// Secrets that no entry holds, and that are ours to delete once nothing uses them.
    secrets: BTreeSet<Uuid>,
    /// The last counters of removed values, so that another value at that target never repeats one.
    counters: BTreeMap<Target, u32>,
    /// Whether a failed apply may have made a secret that only a list can find.
    may_have_unlisted_secrets: bool,
}

impl LooseEnds {
    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Whether a failed apply may have made this reference.
    pub fn was_attempted(&self, reference: &Reference) -> bool {
        self.attempted_references
            .contains(&(reference.target.clone(), reference.pointer.clone()))
    }
}

impl Record {
    fn was_announced(&self, reference: &Reference) -> bool {
        let mark = reference_mark(&reference.target, reference.pointer.secret);
        self.announced.contains(&mark)
    }

    /// Whether the resource is known to have a secret of its own, or may have one.
    pub fn has_secrets(&self) -> bool {
        !self.values.is_empty()
            || !self.loose_ends.secrets.is_empty()
            || self.loose_ends.may_have_unlisted_secrets
    }

    /// How many values `target` has had once `value` is stored there.
    pub fn counter_after(&self, target: &Target, value: &Value) -> u32 {
        match self.values.get(target) {
            Some(stored) => stored.counter_after(value),
            None => self
                .loose_ends
                .counters
                .get(target)
                .map_or(1, |last| last.saturating_add(1)),
        }
    }
}

/// A resource's entries as they are now.
#[derive(Clone, Debug, Default)]
pub struct Status {
    /// What to keep in the state.
    pub record: Record,
    /// What an apply of the recorded entries would put right. A leftover that is at no known variable or path
    /// goes by the name of its secret.
    pub damage: BTreeMap<Target, Damage>,
}

/// Why a job's secrets are not what is wanted.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Platform(#[from] platform::Error),
    #[error(transparent)]
    Store(#[from] secret_store::Error),
    #[error(transparent)]
    References(#[from] references::Error),
}

impl Explain for Error {
    fn explain(&self, audience: Audience) -> Message {
        match self {
            Self::Platform(error) => error.explain(audience),
            Self::Store(error) => error.explain(audience),
            Self::References(error) => error.explain(audience),
        }
    }
}
