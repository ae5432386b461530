//! A job definition, with its schedule and the secrets declared on it.

mod apply;
mod decide;
mod destroy;
mod fingerprint;
mod names;
mod read;
mod settings;
pub mod terraform;

use std::collections::BTreeMap;

use scaleway::jobs::{Definition, Pointer, Target};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{
    secret_store as wiring,
    secret_store::{Entry, Observed, Wire, Wires},
};

pub(super) use apply::{check_taken, patch, post};
pub use apply::{create, update};
pub use destroy::destroy;
pub use names::{double_of, find_by_name, leftovers_of, list, name_clash};
pub use read::{Reading, adopt, read};
pub use settings::{Schedule, Settings, defaults};

/// References to secrets that are not the job's own.
pub type Borrowed = BTreeMap<Target, Pointer>;

/// What is wanted.
#[derive(Clone, Debug)]
pub struct Spec {
    pub settings: Settings,
    pub wires: Wires,
    pub allow_duplicate_name: bool,
}

impl Spec {
    pub fn borrowed(&self) -> Borrowed {
        let existing = self.wires.iter().filter_map(|(target, wire)| match wire {
            Wire::Existing(pointer) => Some((target.clone(), pointer.clone())),
            _ => None,
        });
        existing.collect()
    }
}

/// What is remembered between applies, beside the attributes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    secrets: wiring::Record,
    basis: fingerprint::Basis,
    /// Set when the job was deleted elsewhere and secrets of its own remain.
    pub gone: bool,
}

impl Record {
    /// Whether a value was applied at `target`, rather than found there by an import.
    pub fn was_applied(&self, target: &Target) -> bool {
        self.secrets
            .get(target)
            .is_some_and(|stored| stored.stamp.is_some())
    }

    /// The record of a job that is taken as it is.
    pub fn starting_from(settings: &Settings, borrowed: &Borrowed) -> Self {
        Self {
            secrets: wiring::Record::new(),
            basis: fingerprint::Basis::new(settings, borrowed),
            gone: false,
        }
    }
}

/// A job as it was last seen.
#[derive(Clone, Debug)]
pub struct Prior {
    pub id: Uuid,
    pub project: Uuid,
    pub settings: Settings,
    pub borrowed: Borrowed,
    /// Whether it may have secrets of its own, even ones that the record lacks.
    pub holds_values: bool,
    pub record: Record,
}

/// A job as it is now.
#[derive(Clone, Debug)]
pub struct Report {
    pub job: Prior,
    pub entries: BTreeMap<Target, Entry>,
    /// The deprecated `command` string, if that is what the job runs.
    pub legacy_command: Option<String>,
}

impl Report {
    /// `borrowed` are the targets at which a reference to another secret is this resource's.
    fn new<'a>(
        job: &Definition,
        seen: &Observed,
        borrowed: impl Iterator<Item = &'a Target>,
        record: Record,
    ) -> Self {
        let borrowed: Borrowed = (borrowed.filter(|target| !record.secrets.contains_key(target)))
            .filter_map(|target| seen.reference(target))
            .filter(|found| !seen.others.contains(&found.pointer.secret))
            .map(|found| (found.target.clone(), found.pointer.clone()))
            .collect();
        let spare: Vec<_> = borrowed.values().cloned().collect();
        let runs_legacy = job.startup_command.is_empty() && !job.command.is_empty();
        let entries = seen.inspect(&record.secrets, true, &spare);
        let holds_values = !entries.is_empty();
        Self {
            entries,
            legacy_command: runs_legacy.then(|| job.command.clone()),
            job: Prior {
                id: job.id,
                project: job.project_id,
                settings: Settings::from(job),
                borrowed,
                holds_values,
                record,
            },
        }
    }
}
