//! One value that changes when what a job runs is changed on purpose.

use std::collections::{BTreeMap, BTreeSet};

use scaleway::jobs::Target;
use serde::{Deserialize, Serialize};

use super::{Job, Settings, Spec};
use crate::{
    job_secrets::{Entry, ExistingSecrets, Record},
    platform::digest,
};

/// A digest of each field that counts. The job's own values count through their counters instead.
type Digests = BTreeMap<String, String>;

fn digests(settings: &Settings, existing: &ExistingSecrets) -> Digests {
    Digests::from([
        ("image".to_owned(), digest(&settings.image)),
        ("command".to_owned(), digest(&settings.command)),
        ("args".to_owned(), digest(&settings.args)),
        ("env".to_owned(), digest(&settings.env)),
        ("references".to_owned(), digest(existing)),
    ])
}

/// What a job's fingerprint is made of, and what tells a change from drift. This is part of private state.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Basis {
    /// What the fingerprint is made of.
    counted: Digests,
    /// What was last applied, which differs where changes are ignored.
    applied: Digests,
    /// The changes that failed applies may have made. A refresh that finds one has not found drift.
    #[serde(default)]
    attempted: BTreeMap<String, BTreeSet<String>>,
}

impl Basis {
    /// The basis of a new job, or of one that is taken as it is.
    pub fn new(settings: &Settings, existing: &ExistingSecrets) -> Self {
        let applied = digests(settings, existing);
        Self {
            counted: applied.clone(),
            applied,
            attempted: BTreeMap::new(),
        }
    }

    /// The basis once `spec` has been applied over `prior`.
    pub fn after(prior: &Job, spec: &Spec) -> Self {
        let refreshed = digests(&prior.settings, &prior.secrets.existing);
        let mut basis = prior.basis.clone();
        for (field, wanted) in digests(&spec.settings, &spec.existing_secrets()) {
            basis.apply(field, wanted, &refreshed);
        }
        basis
    }

    /// The basis after an apply of `spec` that failed, and left the job known to be as far as `reached`.
    pub fn after_failure(prior: &Job, spec: &Spec, reached: &Job) -> Self {
        let refreshed = digests(&prior.settings, &prior.secrets.existing);
        let reached = digests(&reached.settings, &reached.secrets.existing);
        let mut basis = prior.basis.clone();
        for (field, wanted) in digests(&spec.settings, &spec.existing_secrets()) {
            if reached.get(&field) == Some(&wanted) {
                basis.apply(field, wanted, &refreshed);
            } else if basis.is_change(&field, &wanted, &refreshed) {
                basis.attempted.entry(field).or_default().insert(wanted);
            }
        }
        basis
    }

    /// Going back to the last applied value repairs drift, and staying on the refreshed one ignores it.
    /// Neither is a change.
    fn is_change(&self, field: &str, wanted: &String, refreshed: &Digests) -> bool {
        let was_attempted = self
            .attempted
            .get(field)
            .is_some_and(|attempts| attempts.contains(wanted));
        let is_applied = self.applied.get(field) == Some(wanted);
        let is_drift = refreshed.get(field) == Some(wanted) && !was_attempted;
        !is_applied && !is_drift
    }

    fn apply(&mut self, field: String, wanted: String, refreshed: &Digests) {
        if self.is_change(&field, &wanted, refreshed) {
            // A change from ignored drift back to the counted value must move the fingerprint too.
            let counted = if self.counted.get(&field) == Some(&wanted) {
                digest(&wanted)
            } else {
                wanted.clone()
            };
            self.counted.insert(field.clone(), counted);
        }
        self.attempted.remove(&field);
        self.applied.insert(field, wanted);
    }

    fn fingerprint(&self, counters: &BTreeMap<&Target, u32>) -> String {
        digest(&(&self.counted, counters))
    }
}

impl Job {
    /// Its fingerprint now.
    pub fn fingerprint(&self) -> String {
        let counters = self
            .secrets
            .values
            .iter()
            .map(|(target, stored)| (target, stored.counter));
        self.basis.fingerprint(&counters.collect())
    }
}

impl Spec {
    /// The fingerprint that applying this spec will give, over `prior` or to a new job.
    pub fn fingerprint(&self, prior: Option<&Job>) -> String {
        match prior {
            Some(prior) => {
                Basis::after(prior, self).fingerprint(&self.counters_after(&prior.secrets))
            }
            None => Basis::new(&self.settings, &self.existing_secrets())
                .fingerprint(&self.counters_after(&Record::default())),
        }
    }

    fn counters_after(&self, record: &Record) -> BTreeMap<&Target, u32> {
        let mut counters = BTreeMap::new();
        for (target, entry) in &self.entries {
            match (entry, record.values.get(target)) {
                (Entry::Value(value), _) => {
                    counters.insert(target, record.counter_after(target, value))
                }
                (Entry::Unchanged, Some(stored)) => counters.insert(target, stored.counter),
                (Entry::Unchanged, None) | (Entry::Existing(_), _) => None,
            };
        }
        counters
    }
}
