//! Compares what was observed with what was recorded.

use std::{collections::BTreeMap, fmt};

use scaleway::jobs::{Pointer, Target};
use uuid::Uuid;

use super::{
    Observed, Record, Source, Stored,
    labels::{Note, fills},
};

/// Why an entry needs an apply although its configuration has not changed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Damage {
    SecretDeleted,
    VersionUnreadable,
    ReferenceDeleted,
    ReferenceRepointed,
    /// An apply that was cut short left an extra secret or version.
    Leftovers,
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::SecretDeleted => "its secret was deleted",
            Self::VersionUnreadable => "its version was disabled or deleted",
            Self::ReferenceDeleted => "the job's reference to it was deleted",
            Self::ReferenceRepointed => "the job's reference points elsewhere",
            Self::Leftovers => "an earlier apply left an extra secret or version",
        })
    }
}

/// The condition of one value.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub source: Source,
    stamp: Option<String>,
    pub damage: Option<Damage>,
}

impl Entry {
    /// Whether the value with this stamp is soundly in place.
    pub fn holds(&self, stamp: &str) -> bool {
        self.damage.is_none() && self.stamp.as_deref() == Some(stamp)
    }
}

impl Observed {
    /// The versions of a secret that this provider wrote and has not deleted.
    pub(super) fn own_revisions(&self, secret: Uuid) -> impl Iterator<Item = u32> {
        let versions = self
            .secrets
            .get(&secret)
            .into_iter()
            .flat_map(|held| &held.versions);
        let ours = versions.filter(|version| !version.is_deleted() && Note::on(version).is_some());
        ours.map(|version| version.revision)
    }

    /// Own versions that somebody else has wired to the job under another name.
    pub(super) fn lent(&self, record: &Record) -> Vec<Pointer> {
        let lent = self.references.iter().filter(|found| {
            let held = self.secrets.get(&found.pointer.secret);
            !record.contains_key(&found.target)
                && held.is_some_and(|held| !fills(&held.info, &found.target))
        });
        lent.map(|found| found.pointer.clone()).collect()
    }

    /// The condition of each recorded value, and of each own secret that the record lacks.
    ///
    /// `attached` tells whether references belong to the values. `spare` versions are wanted
    /// although no entry holds them.
    pub fn inspect(
        &self,
        record: &Record,
        attached: bool,
        spare: &[Pointer],
    ) -> BTreeMap<Target, Entry> {
        let spare = [spare, &self.lent(record)].concat();
        let is_spare = |secret: Uuid| spare.iter().any(|each| each.secret == secret);
        let mut entries = BTreeMap::new();
        for (target, stored) in record {
            let extra_version = self.own_revisions(stored.secret).any(|revision| {
                let pointer = Stored {
                    revision,
                    ..stored.clone()
                }
                .pointer();
                revision != stored.revision && !spare.contains(&pointer)
            });
            let damage = match self.reference(target) {
                _ if !self.secrets.contains_key(&stored.secret) => Some(Damage::SecretDeleted),
                _ if !self.is_readable(stored) => Some(Damage::VersionUnreadable),
                None if attached => Some(Damage::ReferenceDeleted),
                Some(found) if found.pointer != stored.pointer() => {
                    Some(Damage::ReferenceRepointed)
                }
                _ => extra_version.then_some(Damage::Leftovers),
            };
            let (source, stamp) = (stored.source, stored.stamp.clone());
            entries.insert(
                target.clone(),
                Entry {
                    source,
                    stamp,
                    damage,
                },
            );
        }

        for (&id, held) in &self.secrets {
            if is_spare(id) || record.values().any(|stored| stored.secret == id) {
                continue;
            }
            // Only a digest of its variable or path is on the secret, so it may have to go by its name.
            let mut known = record
                .keys()
                .chain(self.references.iter().map(|each| &each.target));
            let target = known.find(|target| fills(&held.info, target)).cloned();
            let target = target.unwrap_or_else(|| Target::Variable(held.info.name.clone()));
            let source = match target {
                Target::Variable(_) => Source::SecretEnv,
                Target::File(_) => Source::Files,
            };
            let entry = entries.entry(target).or_insert(Entry {
                source,
                stamp: None,
                damage: None,
            });
            entry.damage.get_or_insert(Damage::Leftovers);
        }
        entries
    }

    /// Rebuilds the record of a value from its secret alone, if that is one of the resource's own.
    pub fn adopt(&self, target: &Target, pointer: &Pointer) -> Option<Stored> {
        let held = self
            .secrets
            .get(&pointer.secret)
            .filter(|held| fills(&held.info, target))?;
        let revision = pointer.version.parse().unwrap_or_default();
        let note = self.version(pointer.secret, revision).and_then(Note::on);
        let note = note.or_else(|| held.versions.iter().find_map(Note::on))?;
        Some(Stored {
            secret: pointer.secret,
            revision,
            counter: note.counter,
            source: note.source,
            stamp: None,
        })
    }

    /// The versions that this provider wrote and has not deleted, oldest first.
    pub fn history(&self) -> Vec<Pointer> {
        let mut all: Vec<_> = (self.secrets.iter())
            .flat_map(|(&id, held)| {
                self.own_revisions(id)
                    .map(move |n| (held.info.created_at, id, n))
            })
            .collect();
        all.sort();
        let pointers = all.into_iter().map(|(_, secret, n)| Pointer {
            secret,
            version: n.to_string(),
        });
        pointers.collect()
    }
}
