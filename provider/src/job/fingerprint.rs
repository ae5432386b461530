//! One value that changes when what a job runs is changed on purpose.

use std::collections::{BTreeMap, BTreeSet};

use scaleway::jobs::Target;
use serde::{Deserialize, Serialize};

use super::{Job, Settings, Spec};
use crate::{
    job_secrets::{Entry, ExistingSecrets, Record},
    platform::{digest, job_key::JobKey},
};

/// A digest of each field that counts. The job's own values count through their counters instead.
type Digests = BTreeMap<String, String>;

/// For each field, the values that the job had, or was last given, without their being counted.
type Inherited = BTreeMap<String, BTreeSet<String>>;

/// The field of the references to existing secrets.
pub const REFERENCES: &str = "references";
/// In the order in which a note lists them.
const FIELDS: [&str; 5] = ["image", "command", "args", "env", REFERENCES];

/// An identity counts by the names of its variables, so that a new key is no change.
fn counted_variables(settings: &Settings) -> BTreeMap<String, String> {
    let mut variables = settings.env.clone();
    let names = settings.key().map(JobKey::variables).unwrap_or_default();
    variables.extend(names.iter().map(|&name| (name.to_owned(), String::new())));
    variables
}

fn counted_references(settings: &Settings, existing: &ExistingSecrets) -> ExistingSecrets {
    let mut references = existing.clone();
    if let Some(identity) = &settings.identity {
        references.retain(|target, _| !identity.fills(target));
    }
    references
}

fn digests(settings: &Settings, existing: &ExistingSecrets) -> Digests {
    Digests::from([
        ("image".to_owned(), digest(&settings.image)),
        ("command".to_owned(), digest(&settings.command)),
        ("args".to_owned(), digest(&settings.args)),
        ("env".to_owned(), digest(&counted_variables(settings))),
        (
            REFERENCES.to_owned(),
            digest(&counted_references(settings, existing)),
        ),
    ])
}

/// What counts of a job at one moment.
struct Content {
    fields: Digests,
    /// For each field, a digest of each part that changes by itself: a variable, a reference, or else the whole.
    parts: BTreeMap<String, Digests>,
}

impl Content {
    fn new(settings: &Settings, existing: &ExistingSecrets) -> Self {
        let fields = digests(settings, existing);
        let mut parts = BTreeMap::new();
        for (field, whole) in &fields {
            parts.insert(
                field.clone(),
                Digests::from([(String::new(), whole.clone())]),
            );
        }
        let variables = counted_variables(settings).into_iter();
        let variables = variables.map(|(name, value)| (name, digest(&value)));
        parts.insert("env".to_owned(), variables.collect());
        let references = counted_references(settings, existing).into_iter();
        let references = references.map(|(at, pointer)| (at.as_str().to_owned(), digest(&pointer)));
        parts.insert(REFERENCES.to_owned(), references.collect());
        Self { fields, parts }
    }

    fn of_job(job: &Job) -> Self {
        Self::new(&job.settings, &job.secrets.existing)
    }

    fn of_spec(spec: &Spec) -> Self {
        Self::new(&spec.settings, &spec.existing_secrets())
    }

    fn part(&self, field: &str, name: &str) -> Part {
        Part {
            name: name.to_owned(),
            digest: self.parts[field].get(name).cloned(),
        }
    }

    /// The parts of `field` in which it differs from `before`.
    fn changed_parts(&self, field: &str, before: &Self) -> Vec<Part> {
        let names = self.parts[field].keys().chain(before.parts[field].keys());
        names
            .map(|name| self.part(field, name))
            .filter(|part| *part != before.part(field, &part.name))
            .collect()
    }
}

/// One part of a field, with no digest if it is absent.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Part {
    name: String,
    digest: Option<String>,
}

impl Part {
    /// One that all references have in common, since none is at an empty name.
    fn of_any_references() -> Self {
        Self {
            name: String::new(),
            digest: None,
        }
    }
}

/// What a job's fingerprint is made of, and what tells a change from drift. This is part of private state.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "StoredBasis", into = "StoredBasis")]
pub struct Basis {
    /// What the fingerprint is made of.
    counted: Digests,
    /// What was last applied, which differs where changes are ignored.
    applied: Digests,
    /// The changes to each field that were configured, and that the job may have although no apply has succeeded. A
    /// refresh that finds one has not found drift.
    attempted: BTreeMap<String, BTreeSet<Part>>,
    /// The drift that came with an import or an older state, neither of which starts a run. `None` until a refresh
    /// has looked.
    inherited: Option<Inherited>,
}

/// A [`Basis`] without what is usual. Terraform writes the whole state after each resource, so its size costs time.
#[derive(Serialize, Deserialize)]
struct StoredBasis {
    counted: Digests,
    /// `None` if it is the same as `counted`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    applied: Option<Digests>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    attempted: BTreeMap<String, BTreeSet<Part>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    inherited: Option<Inherited>,
}

impl From<Basis> for StoredBasis {
    fn from(basis: Basis) -> Self {
        Self {
            applied: (basis.applied != basis.counted).then_some(basis.applied),
            counted: basis.counted,
            attempted: basis.attempted,
            inherited: basis.inherited,
        }
    }
}

impl From<StoredBasis> for Basis {
    fn from(stored: StoredBasis) -> Self {
        Self {
            applied: stored.applied.unwrap_or_else(|| stored.counted.clone()),
            counted: stored.counted,
            attempted: stored.attempted,
            inherited: stored.inherited,
        }
    }
}

impl Basis {
    /// The basis of a new job, or of one that is taken as it is.
    pub fn new(settings: &Settings, existing: &ExistingSecrets) -> Self {
        let applied = digests(settings, existing);
        Self {
            counted: applied.clone(),
            applied,
            attempted: BTreeMap::new(),
            inherited: Some(Inherited::new()),
        }
    }

    /// The basis once `spec` has been applied over `prior`.
    pub fn after(prior: &Job, spec: &Spec) -> Self {
        let refreshed = Content::of_job(prior);
        let wanted = Content::of_spec(spec);
        let mut basis = prior.basis.clone();
        for field in wanted.fields.keys() {
            basis.apply(field, &wanted, &refreshed);
        }
        basis
    }

    /// The basis after an apply of `spec` that failed, and left the job known to be as far as `reached`.
    pub fn after_failure(prior: &Job, spec: &Spec, reached: &Job) -> Self {
        let refreshed = Content::of_job(prior);
        let reached = Content::of_job(reached);
        let wanted = Content::of_spec(spec);
        let mut basis = prior.basis.clone();
        for field in wanted.fields.keys() {
            if reached.fields[field] == wanted.fields[field] {
                basis.apply(field, &wanted, &refreshed);
            } else if basis.is_change(field, &wanted, &refreshed) {
                let attempts = basis.attempted.entry(field.clone()).or_default();
                attempts.extend(wanted.changed_parts(field, &refreshed));
            }
        }
        basis
    }

    /// The basis while `spec` is being applied over `prior`. References are not written with the job, so their
    /// change is counted ahead.
    pub fn while_rewiring(prior: &Job, spec: &Spec) -> Self {
        let mut basis = prior.basis.clone();
        basis.apply(REFERENCES, &Content::of_spec(spec), &Content::of_job(prior));
        basis
    }

    /// Its form in a note: what is counted of each field, and after a `/` what was applied, if that differs.
    pub fn words(&self) -> Vec<String> {
        let word = |field: &str| {
            let (counted, applied) = (self.counted.get(field)?, self.applied.get(field)?);
            Some(match counted == applied {
                true => counted.clone(),
                false => format!("{counted}/{applied}"),
            })
        };
        let words = FIELDS.into_iter().map(word);
        words.collect::<Option<_>>().unwrap_or_default()
    }

    /// Becomes the basis that has these [`words`](Self::words), if they are any.
    pub fn take_over(&mut self, words: &[String]) {
        if words.len() != FIELDS.len() {
            return;
        }
        for (field, word) in FIELDS.into_iter().zip(words) {
            let (counted, applied) = word.split_once('/').unwrap_or((word, word));
            self.counted.insert(field.to_owned(), counted.to_owned());
            let before = self.applied.insert(field.to_owned(), applied.to_owned());
            if before.as_deref() != Some(applied) {
                self.attempted.remove(field);
            }
        }
    }

    /// Whether the job has the references that were counted ahead. If not, the apply stopped half-way, and staying
    /// on those that it has is a change like any other.
    pub fn check_references(&mut self, settings: &Settings, existing: &ExistingSecrets) -> bool {
        let found = digest(&counted_references(settings, existing));
        let are_in_place = self.applied.get(REFERENCES) == Some(&found);
        if are_in_place {
            self.attempted.remove(REFERENCES);
        } else {
            let attempts = self.attempted.entry(REFERENCES.to_owned()).or_default();
            attempts.insert(Part::of_any_references());
        }
        are_in_place
    }

    /// Going back to the last applied value repairs drift, and staying on the refreshed one ignores it.
    /// Neither is a change.
    fn is_change(&self, field: &str, wanted: &Content, refreshed: &Content) -> bool {
        let mut attempts = self.attempted.get(field).into_iter().flatten();
        let was_attempted = attempts.any(|part| *part == wanted.part(field, &part.name));
        let is_applied = self.applied.get(field) == Some(&wanted.fields[field]);
        let is_drift = refreshed.fields[field] == wanted.fields[field] && !was_attempted;
        !is_applied && !is_drift
    }

    fn apply(&mut self, field: &str, wanted: &Content, refreshed: &Content) {
        let whole = &wanted.fields[field];
        if self.is_change(field, wanted, refreshed) {
            // A change from ignored drift back to the counted value must move the fingerprint too.
            let counted = if self.counted.get(field) == Some(whole) {
                digest(whole)
            } else {
                whole.clone()
            };
            self.counted.insert(field.to_owned(), counted);
        }
        self.attempted.remove(field);
        self.applied.insert(field.to_owned(), whole.clone());
        if let Some(inherited) = &mut self.inherited {
            inherited.retain(|its_field, values| its_field != field || values.contains(whole));
        }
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

    /// Takes over the basis that a note has, for an import.
    pub fn adopt_basis(&mut self, words: &[String]) {
        self.basis.take_over(words);
        self.basis.inherited = None;
        self.inherit_drift();
    }

    /// If this is the first look at the job, has its drift never count as a change.
    pub fn inherit_drift(&mut self) {
        let basis = &mut self.basis;
        basis.inherited.get_or_insert_with(|| {
            let mut inherited = Inherited::new();
            let found = digests(&self.settings, &self.secrets.existing);
            for (field, whole) in found.into_iter().chain(basis.applied.clone()) {
                if basis.counted.get(&field) != Some(&whole) {
                    inherited.entry(field).or_default().insert(whole);
                }
            }
            inherited
        });
    }

    /// Whether the job has a value in `field` that its fingerprint does not stand for, and that is not inherited.
    pub fn has_new_drift_in(&self, field: &str) -> bool {
        let basis = &self.basis;
        let whole = &digests(&self.settings, &self.secrets.existing)[field];
        basis.inherited.as_ref().is_some_and(|inherited| {
            let mut known = inherited
                .get(field)
                .into_iter()
                .flatten()
                .chain(basis.counted.get(field));
            !known.any(|known| known == whole || *known == digest(whole))
        })
    }

    /// Has the job's value in `field` count as a change at the next apply, since it is now configured.
    pub fn count_drift_in(&mut self, field: &str) {
        let (part, basis) = (Content::of_job(self).part(field, ""), &mut self.basis);
        let attempts = basis.attempted.entry(field.to_owned());
        attempts.or_default().insert(part);
        // An update may have taken it in while it was ignored.
        let counted = basis.counted.get_key_value(field);
        basis
            .applied
            .extend(counted.map(|(field, whole)| (field.clone(), whole.clone())));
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
