//! From what is wanted, recorded and observed, the steps that close the gap. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use scaleway::jobs::{Pointer, Reference, Target};
use uuid::Uuid;

use super::{
    Content, Observed, Owner, Record, Step, Stored, Wire, Wires, labels::fills, observe::Held,
};
use crate::legacy::{Error, Result};

/// Scaleway's quota. Versions that await deletion are assumed to count.
const VERSIONS_PER_SECRET: usize = 20;

pub struct Situation<'a> {
    pub wires: &'a Wires,
    pub record: &'a Record,
    /// The targets at which the resource had put somebody else's secret.
    pub borrowed: &'a BTreeSet<Target>,
    pub seen: &'a Observed,
    /// Not known before a create.
    pub owner: Option<&'a Owner>,
    /// Whether the values are wired to a job, or only stored.
    pub attached: bool,
    /// Own versions to keep although no entry holds them.
    pub spare: &'a [Pointer],
}

/// Where a value is to be. What is missing is filled in as the steps make it.
#[derive(Clone, Debug, PartialEq)]
pub struct Placement {
    pub secret: Option<Uuid>,
    pub revision: Option<u32>,
    pub counter: u32,
}

/// The steps by stage, in order. Those of one stage are independent of each other.
#[derive(Debug, Default)]
pub struct Changes {
    pub placements: BTreeMap<Target, Placement>,
    pub create: Vec<Step>,
    pub fill: Vec<Step>,
    /// References that are in the way. Until `attach` is done, the job lacks them.
    pub clear: Vec<Step>,
    pub attach: Vec<Step>,
    /// References that are no longer wanted.
    pub prune: Vec<Step>,
    pub retire: Vec<Step>,
}

impl Changes {
    /// How many references `attach` adds.
    pub fn additions(&self) -> usize {
        let batches = self.attach.iter().map(|step| match step {
            Step::Attach(targets) => targets.len(),
            _ => 0,
        });
        batches.sum()
    }

    /// Keeps a job that has `existing` references within `limit` at every step: if there is no room
    /// for the new beside the unwanted, the unwanted go first.
    ///
    /// # Errors
    /// If the job would end with more than `limit`.
    pub fn keep_within(&mut self, limit: usize, existing: usize) -> Result<()> {
        let at_most = existing + self.additions() - self.clear.len();
        check_reference_count(at_most - self.prune.len(), limit)?;
        if at_most > limit {
            self.clear.append(&mut self.prune);
        }
        Ok(())
    }

    /// The stages, for a resource with no steps of its own to put between them.
    pub fn stages(self) -> Vec<Vec<Step>> {
        vec![
            self.create,
            self.fill,
            self.clear,
            self.attach,
            self.prune,
            self.retire,
        ]
    }
}

/// # Errors
/// When a wanted variable or path already has a reference that is not this resource's.
pub fn decide(situation: &Situation<'_>) -> Result<Changes> {
    let mut changes = Changes::default();
    let mut missing = Vec::new();
    for (target, wire) in situation.wires {
        let (secret, version) = match wire {
            Wire::Keep => continue,
            Wire::Existing(pointer) => (Some(pointer.secret), Some(pointer.version.clone())),
            Wire::Own(content) => {
                let placement = situation.place(target, content, &mut changes);
                changes.placements.insert(target.clone(), placement.clone());
                (placement.secret, placement.revision.map(|n| n.to_string()))
            }
        };
        let Some(found) = situation.seen.reference(target) else {
            missing.push(target.clone());
            continue;
        };
        let same_secret = secret == Some(found.pointer.secret);
        if same_secret && version.as_ref() == Some(&found.pointer.version) {
            continue;
        }
        if !situation.made(found) {
            return Err(taken(found));
        }
        if same_secret {
            changes.attach.push(Step::Repoint(found.clone()));
        } else {
            changes.clear.push(Step::Detach(found.clone()));
            missing.push(target.clone());
        }
    }
    if situation.attached && !missing.is_empty() {
        changes.attach.push(Step::Attach(missing));
    }

    let unwanted = (situation.seen.references.iter())
        .filter(|found| !situation.wires.contains_key(&found.target) && situation.made(found));
    changes.prune = unwanted.cloned().map(Step::Detach).collect();
    changes.retire = situation.retire(&changes.placements);
    Ok(changes)
}

impl Situation<'_> {
    /// Whether the reference is this resource's to change.
    pub fn made(&self, found: &Reference) -> bool {
        let Reference {
            target, pointer, ..
        } = found;
        let held = self.seen.secrets.get(&pointer.secret);
        held.is_some_and(|held| fills(&held.info, target))
            || ((self.record.contains_key(target) || self.borrowed.contains(target))
                && !self.seen.others.contains(&pointer.secret))
    }

    /// Chooses where a value goes, and adds the steps that put it there.
    fn place(&self, target: &Target, content: &Content, changes: &mut Changes) -> Placement {
        let before = self.record.get(target);
        let is_current = |stored: &&Stored| {
            stored.stamp.as_ref() == Some(&content.stamp)
                && stored.source == content.source
                && self.seen.is_readable(stored)
        };
        let current = before.filter(is_current);
        let held = match current {
            Some(stored) => self.seen.secrets.get(&stored.secret),
            None => self.with_room(target),
        };
        if held.is_none() {
            changes.create.push(Step::CreateSecret(target.clone()));
        }
        if current.is_none() {
            changes.fill.push(Step::AddVersion(target.clone()));
        }
        if !self
            .owner
            .is_some_and(|owner| held.is_none_or(|held| owner.owns(&held.info)))
        {
            changes.fill.push(Step::Claim(target.clone()));
        }
        Placement {
            secret: held.map(|held| held.info.id),
            revision: current.map(|stored| stored.revision),
            counter: content.counter_after(before),
        }
    }

    /// An own secret for the target that can take another version, best the one in use.
    fn with_room(&self, target: &Target) -> Option<&Held> {
        let recorded = self.record.get(target).map(|stored| stored.secret);
        let referenced = self
            .seen
            .reference(target)
            .map(|found| found.pointer.secret);
        let candidates = self.seen.secrets.values().filter(|held| {
            let used = held.versions.len().max(held.info.version_count as usize);
            (Some(held.info.id) == recorded || fills(&held.info, target))
                && used < VERSIONS_PER_SECRET
        });
        candidates.max_by_key(|held| {
            (
                Some(held.info.id) == referenced,
                Some(held.info.id) == recorded,
            )
        })
    }

    /// Deletes every own secret and version that nothing needs any more.
    fn retire(&self, placements: &BTreeMap<Target, Placement>) -> Vec<Step> {
        let (mut steps, lent) = (Vec::new(), self.seen.lent(self.record));
        let all_spare = [self.spare, &lent].concat();
        for (&secret, held) in &self.seen.secrets {
            let untouchable = self.wires.iter().any(|(target, wire)| match wire {
                Wire::Keep => fills(&held.info, target),
                Wire::Existing(pointer) => pointer.secret == secret,
                Wire::Own(_) => false,
            });
            let placed = placements
                .values()
                .filter(|each| each.secret == Some(secret));
            let spare = all_spare.iter().filter(|each| each.secret == secret);
            let needed: Vec<Option<u32>> = (placed.map(|each| each.revision))
                .chain(spare.map(|each| each.version.parse().ok()))
                .collect();
            let is_only_lent = needed.contains(&None)
                && placements.values().all(|each| each.secret != Some(secret));
            if untouchable || is_only_lent {
                continue;
            }
            if needed.is_empty() {
                steps.push(Step::RetireSecret(secret));
                continue;
            }
            let stale = self
                .seen
                .own_revisions(secret)
                .filter(|&n| !needed.contains(&Some(n)));
            steps.extend(stale.map(|revision| Step::RetireVersion(secret, revision)));
        }
        steps
    }
}

/// Refuses a job that would have `count` references.
pub fn check_reference_count(count: usize, limit: usize) -> Result<()> {
    if count <= limit {
        return Ok(());
    }
    let detail = format!(
        "The job would have {count} secrets, and Scaleway allows at most {limit}. Every secret \
         variable, file and reference counts, whichever resource or tool gives it. Put several \
         values into one file, or split the job."
    );
    Err(Error::new("Too many secrets for one job", detail))
}

/// The error for a reference that is in the way and is somebody else's.
pub fn taken(found: &Reference) -> Error {
    let Reference {
        id,
        target,
        pointer,
        ..
    } = found;
    let detail = format!(
        "The job already gets the {target} from the secret {}, through the reference {id}, \
             which this resource did not make. A scwjobs_secret_wiring, the job's own resource or \
             another tool gives it too: keep one of them, or delete that reference.",
        pointer.secret
    );
    Error::new("Variable or path given twice", detail)
}
