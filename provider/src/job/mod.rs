//! A job definition, with its schedule around the secrets that are declared on it.
//!
//! The schedule is never live while one of those secrets is missing: it goes on last, and comes off first.

mod apply;
pub mod credentials;
mod decide;
mod definition;
mod destroy;
mod error;
mod fingerprint;
mod leftovers;
mod messages;
mod names;
mod new_key;
mod noting;
mod pattern;
mod read;
mod settings;
pub mod terraform;
#[cfg(test)]
mod tests;
mod troubles;
mod unfinished;

use std::collections::BTreeMap;

use jiff::Timestamp;
use scaleway::jobs::{Definition, Target};
use uuid::Uuid;

use self::fingerprint::Basis;
pub use self::{
    apply::{create, update},
    definition::set_image,
    destroy::destroy,
    error::{Error, Result, Warning},
    names::{find_by_name, list},
    pattern::{matching, pattern},
    read::adopt,
    settings::{Schedule, Settings, defaults},
    troubles::troubles,
    unfinished::is_unfinished,
};
use crate::{
    job_secrets::{Entries, Entry, ExistingSecrets, Record, Scope, Status},
    platform::note::Note,
    secret_store::{Damage, Expectation, Owner},
};

/// What is wanted.
#[derive(Clone, Debug)]
pub struct Spec {
    pub settings: Settings,
    pub entries: Entries,
    /// Then `settings` has no schedule.
    pub is_paused: bool,
    pub allow_duplicate_name: bool,
}

impl Spec {
    /// Its references to secrets that are not the job's own.
    fn existing_secrets(&self) -> ExistingSecrets {
        let mut existing = ExistingSecrets::new();
        for (target, entry) in &self.entries {
            if let Entry::Existing(pointer) = entry {
                existing.insert(target.clone(), pointer.clone());
            }
        }
        existing
    }

    /// Whether the job is to have secrets of its own.
    fn has_values(&self) -> bool {
        self.entries
            .values()
            .any(|entry| !matches!(entry, Entry::Existing(_)))
    }
}

/// A job as the state has it.
#[derive(Clone, Debug)]
pub struct Job {
    pub id: Uuid,
    pub project: Uuid,
    pub settings: Settings,
    secrets: Record,
    /// Whether it has values of its own, even ones that `secrets` lacks.
    has_values: bool,
    /// Its `updated_at` when it was last known never to have had a secret of its own. While that stands,
    /// Secret Manager is not asked about it. An apply changes it before it makes the first secret.
    secretless_at: Option<Timestamp>,
    /// Whether it was renamed, and has not been seen alone under its new name since.
    may_share_name: bool,
    is_paused: bool,
    basis: Basis,
    /// The serial of the last note whose change `basis` and `secrets` have taken in whole.
    serial: u32,
    /// Whether an apply that did not finish has left a note that may name other references than the job has.
    has_stale_note: bool,
}

impl Job {
    /// The job that `definition` is, taken as it stands with these `secrets`.
    fn starting_from(definition: &Definition, secrets: Record) -> Self {
        let settings = Settings::from(definition);
        let has_values = !secrets.values.is_empty();
        Self {
            id: definition.id,
            project: definition.project_id,
            basis: Basis::new(&settings, &secrets.existing),
            settings,
            secrets,
            has_values,
            secretless_at: if has_values {
                None
            } else {
                definition.updated_at
            },
            may_share_name: false,
            is_paused: false,
            serial: serial_of(definition),
            has_stale_note: false,
        }
    }

    /// The note of an apply that the state has missed, because that was killed or failed.
    fn missed_note(&self, now: &Definition) -> Option<Note> {
        Note::of(now).filter(|note| note.serial > self.serial)
    }

    /// Its record, with the references that such an apply may have made.
    fn record(&self, now: Option<&Definition>) -> Record {
        let missed = now.and_then(|now| self.missed_note(now));
        Record {
            announced: missed.map(|note| note.references).unwrap_or_default(),
            ..self.secrets.clone()
        }
    }

    /// Takes in what such an apply changed, which would otherwise pass for drift.
    fn catch_up(&mut self, note: &Note) {
        self.basis.take_over(&note.fingerprint);
        let are_in_place = self
            .basis
            .check_references(&self.settings, &self.secrets.existing);
        self.has_stale_note = note.references != noting::marks(&self.secrets.existing);
        if are_in_place && !self.has_stale_note {
            self.serial = note.serial;
        }
    }

    /// Whether it may have secrets that the state does not record, given what Scaleway says of it `now`.
    fn expectation(&self, now: Option<&Definition>) -> Expectation {
        let updated_at = now.and_then(|definition| definition.updated_at);
        if self.has_values {
            Expectation::Likely
        } else if self.secretless_at.is_some() && self.secretless_at == updated_at {
            Expectation::None
        } else {
            Expectation::Possible
        }
    }

    fn scope(&self, expectation: Expectation) -> Scope {
        Scope {
            project: self.project,
            job: self.id,
            owner: Owner::Job(self.id),
            expectation,
        }
    }
}

/// The serial of the job's note, or 0 without one.
fn serial_of(job: &Definition) -> u32 {
    Note::of(job).map_or(0, |note| note.serial)
}

/// A job as it is now.
#[derive(Clone, Debug)]
pub struct Report {
    pub job: Job,
    /// What the next apply has to put right among its secrets.
    damage: BTreeMap<Target, Damage>,
    /// Whether it runs Scaleway's deprecated command string.
    runs_legacy_command: bool,
    /// The schedule that an apply has switched off, and not restored.
    suspended: Option<Schedule>,
}

impl Report {
    /// `job`, brought up to date with its `definition` and the `status` of its secrets.
    fn new(job: Job, definition: &Definition, status: Status) -> Self {
        let settings = Settings::from(definition);
        let is_unscheduled = settings.schedule.is_none();
        let noted_pause = Note::of(definition).map(|note| note.paused_since.is_some());
        Self {
            suspended: noting::declared_schedule(definition).filter(|_| is_unscheduled),
            job: Job {
                settings,
                is_paused: is_unscheduled && noted_pause.unwrap_or(job.is_paused),
                has_values: !status.record.values.is_empty(),
                secrets: status.record,
                ..job
            },
            damage: status.damage,
            runs_legacy_command: definition.startup_command.is_empty()
                && !definition.command.is_empty(),
        }
    }
}
