//! Reading a resource's secrets and its job's references, and telling which of those are the resource's.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::try_join_all;
use scaleway::{
    LIST_LAG,
    jobs::{Pointer, Reference, Target},
};
use uuid::Uuid;

use super::{Entries, Entry, Record};
use crate::{
    platform::{During, Freshness, Platform, Result},
    references::{self, References},
    secret_store::{self, Expectation, OwnSecrets, Owner, Search, Slot, Stored, is_released},
};

/// The resource whose entries are meant.
#[derive(Clone, Debug)]
pub struct Scope {
    pub project: Uuid,
    pub job: Uuid,
    /// The job, or a wiring of it.
    pub owner: Owner,
    pub expectation: Expectation,
}

/// What exists of a resource's entries.
#[derive(Clone, Debug)]
pub struct Observed {
    pub secrets: OwnSecrets,
    pub references: References,
}

/// What is known of the job's references before they are told apart.
struct Findings {
    secrets: OwnSecrets,
    references: Vec<Reference>,
    /// Secrets behind them that belong to another resource of the same job.
    secrets_of_others: BTreeSet<Uuid>,
}

impl Scope {
    /// What a job that has just been made has: nothing.
    pub fn nothing(&self) -> Observed {
        Observed {
            secrets: OwnSecrets::none(self.project, self.owner.clone()),
            references: References::default(),
        }
    }

    /// Observes for a plan, through the lists that all resources share. A resource that records nothing, and
    /// has no secrets, does not ask for the job's references.
    pub async fn refresh(&self, platform: &Platform, record: &Record) -> Result<Observed> {
        let records_nothing = record.values.is_empty()
            && record.existing.is_empty()
            && record.announced.is_empty()
            && record.loose_ends.attempted_references.is_empty();
        if records_nothing
            && self
                .search(record, Freshness::Cached)
                .run(platform)
                .await?
                .is_empty()
        {
            return Ok(self.nothing());
        }
        let wanted = record
            .existing
            .iter()
            .map(|(target, pointer)| (target.clone(), Entry::Existing(pointer.clone())));
        self.observe(platform, record, &wanted.collect(), Freshness::Cached)
            .await
    }

    /// Observes for an apply of `wanted`.
    pub async fn before_change(
        &self,
        platform: &Platform,
        record: &Record,
        wanted: &Entries,
    ) -> Result<Observed> {
        self.observe(platform, record, wanted, Freshness::Fresh)
            .await
    }

    /// Observes for a destroy, which may have no record to go by and gets no second look. So the secret behind every
    /// reference that may be the resource's is read by its id, and after a failed apply the list is given its time.
    pub async fn before_destroy(&self, platform: &Platform, record: &Record) -> Result<Observed> {
        if record.loose_ends.may_have_unlisted_secrets {
            platform
                .clock()
                .sleep(LIST_LAG)
                .await
                .during("wait for new secrets to be listed")?;
        }
        let search = self.search(record, Freshness::Fresh);
        let (secrets, references) =
            tokio::try_join!(search.run(platform), references::list(platform, self.job))?;
        let candidates = references
            .iter()
            .filter(|reference| self.owner.may_fill(&reference.target));
        let mut doubtful: Vec<Pointer> = candidates
            .map(|reference| reference.pointer.clone())
            .collect();
        doubtful.extend(doubtful_pointers(&references, record, &Entries::new()));
        let mut findings = Findings {
            secrets,
            references,
            secrets_of_others: BTreeSet::new(),
        };
        self.identify(platform, &mut findings, doubtful).await?;
        Ok(findings.tell_apart(record, &Entries::new()))
    }

    /// Builds a record from the account alone, for the references that `is_candidate` picks. Those into the owner's
    /// secrets become its values, those of another resource are left to it, and all others count as existing secrets.
    pub async fn adopt(
        &self,
        platform: &Platform,
        is_candidate: impl Fn(&Reference) -> bool,
    ) -> Result<(Record, Observed)> {
        let mut record = Record::default();
        let references = references::list(platform, self.job).await?;
        if references.is_empty() {
            return Ok((record, self.nothing()));
        }
        let secrets = self
            .search(&record, Freshness::Cached)
            .run(platform)
            .await?;
        let candidates: Vec<Reference> = references
            .iter()
            .filter(|each| is_candidate(each))
            .cloned()
            .collect();
        let mut findings = Findings {
            secrets,
            references,
            secrets_of_others: BTreeSet::new(),
        };
        self.identify(
            platform,
            &mut findings,
            candidates.iter().map(|each| each.pointer.clone()).collect(),
        )
        .await?;

        for reference in candidates {
            if findings
                .secrets_of_others
                .contains(&reference.pointer.secret)
            {
                continue;
            }
            let recovered = findings.secrets.recover(&reference.pointer);
            match recovered {
                Some(stored) if fills(&findings.secrets, &reference) => {
                    record.values.insert(reference.target, stored);
                }
                _ => {
                    record.existing.insert(reference.target, reference.pointer);
                }
            }
        }
        let observed = findings.tell_apart(&record, &Entries::new());
        Ok((record, observed))
    }

    fn search(&self, record: &Record, freshness: Freshness) -> Search {
        Search {
            project: self.project,
            owner: self.owner.clone(),
            recorded: record.values.values().map(Stored::pointer).collect(),
            remembered: record.loose_ends.secrets.clone(),
            expectation: self.expectation,
            freshness,
        }
    }

    async fn observe(
        &self,
        platform: &Platform,
        record: &Record,
        wanted: &Entries,
        freshness: Freshness,
    ) -> Result<Observed> {
        let search = self.search(record, freshness);
        let (secrets, references) =
            tokio::try_join!(search.run(platform), references::list(platform, self.job))?;
        let doubtful = doubtful_pointers(&references, record, wanted);
        let mut findings = Findings {
            secrets,
            references,
            secrets_of_others: BTreeSet::new(),
        };
        self.identify(platform, &mut findings, doubtful).await?;
        Ok(findings.tell_apart(record, wanted))
    }

    /// Reads the secrets behind `pointers` by their ids. Each may be the owner's and not listed yet, or released
    /// and so the owner's to delete, or another resource's.
    async fn identify(
        &self,
        platform: &Platform,
        findings: &mut Findings,
        pointers: Vec<Pointer>,
    ) -> Result<()> {
        let unknown = pointers
            .into_iter()
            .filter(|pointer| findings.secrets.get(pointer.secret).is_none());
        let by_secret: BTreeMap<Uuid, Pointer> =
            unknown.map(|pointer| (pointer.secret, pointer)).collect();
        let secrets = try_join_all(
            by_secret
                .keys()
                .map(|&id| secret_store::look_up(platform, id)),
        )
        .await?;
        for (pointer, secret) in by_secret.values().zip(secrets) {
            let Some(secret) = secret else {
                continue;
            };
            // Only the jobs of this project are asked whether they still use it.
            let is_ours_to_delete = is_released(&secret) && secret.project_id == self.project;
            if self.owner.is_on(&secret) || is_ours_to_delete {
                findings.secrets.include(platform, secret, pointer).await?;
            } else if Owner::all_on(&secret).any(|owner| owner.job() == Some(self.job)) {
                findings.secrets_of_others.insert(secret.id);
            }
        }
        Ok(())
    }
}

/// The pointers whose secrets have to be read: those that are a surprise at one of our targets, and those to
/// existing secrets that are being let go.
fn doubtful_pointers(references: &[Reference], record: &Record, wanted: &Entries) -> Vec<Pointer> {
    let is_wanted = |target: &Target, pointer: &Pointer| match wanted.get(target) {
        Some(Entry::Existing(existing)) => existing.secret == pointer.secret,
        _ => false,
    };
    let mut doubtful = Vec::new();
    for reference in references {
        let Reference {
            target, pointer, ..
        } = reference;
        let is_our_target = record.values.contains_key(target)
            || record.existing.contains_key(target)
            || record.was_announced(reference)
            || wanted.contains_key(target);
        let is_recorded = record
            .values
            .get(target)
            .is_some_and(|stored| stored.secret == pointer.secret);
        if is_our_target && !is_recorded && !is_wanted(target, pointer) {
            doubtful.push(pointer.clone());
        }
    }
    let attempted = record
        .loose_ends
        .attempted_references
        .iter()
        .map(|(target, pointer)| (target, pointer));
    for (target, pointer) in record.existing.iter().chain(attempted) {
        let is_referenced = references
            .iter()
            .any(|each| each.pointer.secret == pointer.secret);
        if !is_referenced || !is_wanted(target, pointer) {
            doubtful.push(pointer.clone());
        }
    }
    doubtful
}

/// Whether the reference points into a secret that the owner made for that very variable or path.
pub(super) fn fills(secrets: &OwnSecrets, reference: &Reference) -> bool {
    secrets
        .get(reference.pointer.secret)
        .is_some_and(|secret| Slot::of(&reference.target).is_on(secret))
}

impl Findings {
    fn tell_apart(self, record: &Record, wanted: &Entries) -> Observed {
        let (own, others) = self
            .references
            .iter()
            .cloned()
            .partition(|reference| self.is_ours(reference, record, wanted));
        Observed {
            secrets: self.secrets,
            references: References { own, others },
        }
    }

    fn is_ours(&self, reference: &Reference, record: &Record, wanted: &Entries) -> bool {
        let Reference {
            target, pointer, ..
        } = reference;
        // One that is exactly what is wanted is taken over, since that is what a killed apply leaves.
        let is_as_wanted =
            matches!(wanted.get(target), Some(Entry::Existing(existing)) if existing == pointer);
        let was_attempted = record.loose_ends.was_attempted(reference);
        let is_at_our_target = record.values.contains_key(target)
            || record.existing.contains_key(target)
            || record.was_announced(reference);
        is_as_wanted
            || was_attempted
            || fills(&self.secrets, reference)
            || (is_at_our_target && !self.secrets_of_others.contains(&pointer.secret))
    }
}
