//! Carrying out the steps, stage by stage. Each stage decides anew from what the earlier ones have done.

use std::collections::BTreeMap;

use futures::future::join_all;
use scaleway::jobs::{Reference, Target};
use uuid::Uuid;

use super::{
    Entries, Entry, Error, Observed, Record, Scope, Status,
    decide::{self, Goal, Goals, Steps},
};
use crate::{
    platform::Platform,
    references::{self, ReferenceInUse, References},
    secret_store::{Label, SecretInUse, Store, Stored},
};

/// One apply of a resource's entries. Its stages are [`store_values`](Self::store_values),
/// [`rewire`](Self::rewire) and [`clean_up`](Self::clean_up), in that order; a job puts its own steps between them.
/// After any of them, [`end`](Self::end) gives what to record.
pub struct Change<'a> {
    platform: &'a Platform,
    scope: Scope,
    /// For the names of new secrets.
    job_name: &'a str,
    entries: &'a Entries,
    goals: Goals,
    /// What the job is known to get.
    record: Record,
    /// Where each value is, whether or not the job gets it yet.
    values: BTreeMap<Target, Stored>,
    store: Store<'a>,
    references: References,
    reference_limit: usize,
}

impl<'a> Change<'a> {
    /// A change to `entries`, from what is recorded and observed.
    pub fn new(
        platform: &'a Platform,
        scope: Scope,
        job_name: &'a str,
        entries: &'a Entries,
        record: Record,
        observed: Observed,
    ) -> Self {
        Self {
            platform,
            scope,
            job_name,
            entries,
            goals: entries
                .iter()
                .map(|(target, entry)| (target.clone(), entry.into()))
                .collect(),
            values: record.values.clone(),
            record,
            store: Store::new(platform, observed.secrets),
            references: observed.references,
            reference_limit: usize::MAX,
        }
    }

    /// Has [`rewire`](Self::rewire) clear the way for plain variables that the job is about to get.
    pub fn make_room_for(&mut self, plain_variables: &[Target]) {
        self.goals.extend(
            plain_variables
                .iter()
                .map(|target| (target.clone(), Goal::Plain)),
        );
    }

    /// Checks that the entries fit on the job, and learns how many references it takes. It writes nothing.
    ///
    /// # Errors
    /// If somebody else's reference is in the way, or the job would have too many.
    pub async fn check(&mut self) -> Result<(), Error> {
        let changing = self
            .entries
            .iter()
            .filter(|(_, entry)| !matches!(entry, Entry::Unchanged));
        let targets: Vec<&Target> = changing.map(|(target, _)| target).collect();
        self.references.check_free(targets.iter().copied())?;
        if targets
            .iter()
            .any(|target| self.references.own_at(target).is_none())
        {
            self.reference_limit = self.platform.reference_limit().await;
            references::check_count(
                self.entries.len() + self.references.others.len(),
                self.reference_limit,
            )?;
        }
        Ok(())
    }

    fn observed(&self) -> Observed {
        Observed {
            secrets: self.store.secrets(),
            references: self.references.clone(),
        }
    }

    fn steps(&self) -> Steps {
        decide::decide(
            &self.goals,
            &self.values,
            &self.observed(),
            self.reference_limit,
        )
    }

    /// Whether a value is to be stored, a secret tagged, or a reference changed.
    pub fn has_writes(&self) -> bool {
        let steps = self.steps();
        !steps.store.is_empty()
            || !steps.tag.is_empty()
            || steps.references != references::Steps::default()
    }

    /// The resource's reference at a variable or path, as far as is known.
    pub fn reference(&self, target: &Target) -> Option<&Reference> {
        self.references.own_at(target)
    }

    /// Stores the values that are new, changed or lost, and gives their secrets their tags. The job notices nothing.
    pub async fn store_values(&mut self) -> Result<(), Error> {
        let steps = self.steps();
        let mut puts = Vec::new();
        for (target, entry) in self.entries {
            if let (Entry::Value(value), Some(&(into, _))) = (entry, steps.store.get(target)) {
                let label = Label::OfJob {
                    job: self.job_name,
                    target,
                };
                let put =
                    self.store
                        .put(label, value, self.record.counter_after(target, value), into);
                puts.push(async move { put.await.map(|stored| (target.clone(), stored)) });
            }
        }
        let results = join_all(puts).await;
        self.values.extend(results.iter().flatten().cloned());
        let errors: Vec<_> = results.into_iter().filter_map(Result::err).collect();
        self.record.loose_ends.may_have_unlisted_secrets |=
            errors.iter().any(|error| !error.is_refusal());
        if let Some(error) = errors.into_iter().next() {
            return Err(error.into());
        }

        let steps = self.steps();
        let tagging = steps.tag.iter().map(|(target, &secret)| {
            self.store.tag(
                Label::OfJob {
                    job: self.job_name,
                    target,
                },
                secret,
            )
        });
        Ok(join_all(tagging)
            .await
            .into_iter()
            .collect::<Result<(), _>>()?)
    }

    /// Once the values are stored: whether the job is to lose a secret of its own, for none or for another.
    pub fn loses_secret(&self) -> bool {
        let stays = |target: &Target, secret: Uuid| {
            matches!(
                self.entries.get(target),
                Some(Entry::Value(_) | Entry::Unchanged)
            ) && self
                .values
                .get(target)
                .is_none_or(|now| now.secret == secret)
        };
        let own = self.store.secrets();
        let wired = self.references.own.iter();
        let wired = wired
            .map(|each| (&each.target, each.pointer.secret))
            .filter(|&(_, secret)| own.get(secret).is_some());
        let recorded = self.record.values.iter();
        let mut had = wired.chain(recorded.map(|(target, stored)| (target, stored.secret)));
        had.any(|(target, secret)| !stays(target, secret))
    }

    /// Whether the job will lack a secret for a moment during [`rewire`](Self::rewire).
    pub fn rewiring_leaves_a_gap(&self) -> bool {
        !self.steps().references.clear.is_empty()
    }

    /// Points the job at every existing secret, and at every value that has been stored.
    pub async fn rewire(&mut self) -> Result<(), Error> {
        let steps = self.steps().references;
        self.references
            .detach(self.platform, self.scope.project, &steps.clear)
            .await?;

        for (target, pointer) in &steps.attach {
            if matches!(self.entries.get(target), Some(Entry::Existing(_))) {
                self.record
                    .loose_ends
                    .attempted_references
                    .insert((target.clone(), pointer.clone()));
            }
        }
        let pointed = self
            .references
            .point(self.platform, self.scope.project, self.scope.job, &steps)
            .await;
        for (target, stored) in &self.values {
            if self.references.points(target, &stored.pointer()) {
                self.record.values.insert(target.clone(), stored.clone());
                self.record.loose_ends.counters.remove(target);
            }
        }
        for (target, entry) in self.entries {
            if let Entry::Existing(pointer) = entry
                && self.references.points(target, pointer)
            {
                self.record.existing.insert(target.clone(), pointer.clone());
            }
        }
        Ok(pointed?)
    }

    /// Removes the references that are no longer wanted, and then deletes what nothing points at.
    pub async fn clean_up(&mut self) -> Result<(), Error> {
        let unwanted = self.steps().references.prune;
        self.references
            .detach(self.platform, self.scope.project, &unwanted)
            .await?;

        // A value leaves the record before it is deleted, so that no state ever points at what is gone.
        for (target, stored) in std::mem::take(&mut self.record.values) {
            if matches!(
                self.entries.get(&target),
                Some(Entry::Value(_) | Entry::Unchanged)
            ) {
                self.record.values.insert(target, stored);
            } else {
                self.record
                    .loose_ends
                    .counters
                    .insert(target, stored.counter);
            }
        }
        Ok(self.store.retire_all_but(&self.steps().keep).await?)
    }

    /// Under `create_before_destroy`, the destroy of a resource that had the same entries may come next.
    fn claim_what_is_in_use(&self) {
        for target in self.entries.keys() {
            if let Some(reference) = self.references.own_at(target) {
                self.platform.claim(ReferenceInUse(reference.id));
            }
            if let Some(stored) = self.record.values.get(target) {
                self.platform.claim(SecretInUse(stored.secret));
            }
        }
    }

    /// What to record, given the `result` of the stages, and what is still to be put right.
    pub async fn end<E>(mut self, result: &Result<(), E>) -> Status {
        self.claim_what_is_in_use();
        let observed = self.observed();
        if result.is_ok() {
            self.record.loose_ends.attempted_references.clear();
            self.record.loose_ends.may_have_unlisted_secrets = false;
            return Status {
                record: decide::updated_record(&self.record, &observed),
                damage: BTreeMap::new(),
            };
        }
        self.store.wait_until_listed().await;
        let record = decide::updated_record(&self.record, &observed);
        Status {
            damage: decide::repairs(&record, &observed).damage(&record, &observed),
            record,
        }
    }
}
