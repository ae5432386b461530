//! A separate wiring: one variable or file on a job that is defined elsewhere.

pub mod terraform;

use std::collections::BTreeSet;

use scaleway::{
    Optional,
    jobs::{Reference, Target},
};
use uuid::Uuid;

use crate::{
    legacy::{During, Error, Partial, Result, import_block},
    platform::{Freshness, Lock, Platform},
    secret_store as wiring,
    secret_store::{
        Attempt, Entry, Executor, Observed, Owner, Record, Search, Situation, Stored, Wire, Wires,
    },
};

/// A wiring as it was last seen.
#[derive(Clone, Debug)]
pub struct Attachment {
    pub job: Uuid,
    pub project: Uuid,
    pub target: Target,
    /// Absent when it points at an existing secret.
    pub stored: Option<Stored>,
    /// Whether it may have a secret of its own, even one that is not recorded.
    pub holds_value: bool,
}

/// A wiring as it is now.
#[derive(Debug)]
pub struct Report {
    pub attachment: Attachment,
    pub reference: Option<Reference>,
    /// The condition of its own secret, if it has one.
    pub entry: Option<Entry>,
}

impl Attachment {
    /// A wiring of which only the attributes are known.
    pub async fn unrecorded(
        platform: &Platform,
        job: Uuid,
        target: Target,
        holds_value: bool,
    ) -> Result<Self> {
        let project = match platform
            .client
            .definition(job)
            .await
            .optional()
            .during("read the job")?
        {
            Some(job) => job.project_id,
            None => platform.default_project()?,
        };
        Ok(Self {
            job,
            project,
            target,
            stored: None,
            holds_value,
        })
    }

    fn owner(&self) -> Owner {
        Owner::Wiring(self.job, self.target.clone())
    }

    fn record(&self) -> Record {
        self.stored
            .iter()
            .map(|stored| (self.target.clone(), stored.clone()))
            .collect()
    }

    async fn observe(&self, platform: &Platform, freshness: Freshness) -> Result<Observed> {
        let owner = self.owner();
        let search = self.holds_value.then(|| Search {
            project: self.project,
            owner: &owner,
            recorded: self.stored.iter().map(Stored::place).collect(),
            freshness,
        });
        let mut seen = Observed::read(platform, search.as_ref(), Some(self.job)).await?;
        seen.identify(platform, &owner, |found| found.target == self.target)
            .await?;
        Ok(seen)
    }

    fn report(mut self, seen: &Observed) -> Report {
        let reference = seen.reference(&self.target).cloned();
        let reference = reference.filter(|found| !seen.others.contains(&found.pointer.secret));
        let mut entries = seen.inspect(&self.record(), true, &[]);
        let entry = entries
            .remove(&self.target)
            .or(entries.into_values().next());
        self.holds_value = entry.is_some();
        Report {
            attachment: self,
            reference,
            entry,
        }
    }
}

/// What a wiring takes turns on.
fn subject(job: Uuid, target: &Target) -> crate::platform::UniqueName {
    crate::platform::UniqueName::Target {
        job,
        target: target.clone(),
    }
}

/// Takes a free target on a job that has room, beside its `existing` references and those that other
/// wirings of this process are making.
fn take_target(
    platform: &Platform,
    job: Uuid,
    target: &Target,
    existing: &[Reference],
    limit: usize,
) -> Result<()> {
    // A twin resource's reference looks just like one that a killed create left.
    if let Some(found) = existing.iter().find(|found| found.target == *target) {
        let block = import_block("scwjobs_secret_wiring", platform.id(found.id));
        return Err(wiring::taken(found).and(format!(
            "If no other resource manages it, as after an apply that was killed, import it:\n\n{block}"
        )));
    }
    let wired = platform.claimed_targets(job);
    let existing = existing.iter().map(|found| &found.target);
    let all: BTreeSet<_> = existing.chain(&wired).chain([target]).collect();
    wiring::check_reference_count(all.len(), limit)?;
    platform.claim(crate::platform::Claim::Target {
        job,
        target: target.clone(),
    });
    Ok(())
}

/// Creates a wiring or, given `prior`, updates it.
pub async fn apply(
    platform: &Platform,
    job: Uuid,
    target: &Target,
    wire: Wire,
    prior: Option<&Attachment>,
) -> Result<Report, Partial<Report>> {
    let check = || async {
        if prior.is_some() {
            return Ok(Ok(()));
        }
        let (existing, limit) = tokio::join!(references(platform, job), platform.reference_limit());
        Ok(take_target(platform, job, target, &existing?, limit))
    };
    let _turn = crate::legacy::reserve(platform, subject(job, target), check).await?;
    let job = platform.job(job).await?;
    if job.environment_variables.contains_key(target.as_str()) {
        let detail = format!(
            "The job {} has the {target} in its plain environment. Remove it there, or choose another name.",
            job.name
        );
        return Err(Error::new("Variable or path given twice", detail)
            .at("environment")
            .into());
    }
    let mut attachment = Attachment {
        job: job.id,
        project: job.project_id,
        target: target.clone(),
        stored: prior.and_then(|prior| prior.stored.clone()),
        holds_value: !matches!(wire, Wire::Existing(_))
            || prior.is_some_and(|prior| prior.holds_value),
    };
    let seen = attachment.observe(platform, Freshness::Fresh).await?;
    let (owner, record) = (attachment.owner(), attachment.record());
    let wires = Wires::from([(target.clone(), wire)]);
    let borrowed: BTreeSet<_> = prior.iter().map(|prior| prior.target.clone()).collect();
    let situation = Situation {
        wires: &wires,
        record: &record,
        borrowed: &borrowed,
        seen: &seen,
        owner: Some(&owner),
        attached: true,
        spare: &[],
    };
    let changes = wiring::decide(&situation)?;

    let label = job.name.clone();
    let mut executor = Executor {
        platform,
        project: job.project_id,
        label: &label,
        wires: &wires,
        attempt: Attempt::new(None),
        owner: Some(owner),
        job: Some(job),
        attached: true,
        seen,
        placements: changes.placements.clone(),
    };
    let result = executor.run(changes.stages()).await;
    attachment.stored = executor.record(&record).remove(target);
    let report = attachment.report(&executor.seen);
    let exists = prior.is_some() || report.reference.is_some() || report.entry.is_some();
    Partial::of(exists.then_some(report), result)
}

/// `None` once neither the reference nor a secret of its own is left.
pub async fn read(platform: &Platform, prior: &Attachment) -> Result<Option<Report>> {
    let seen = prior.observe(platform, Freshness::Cached).await?;
    let report = prior.clone().report(&seen);
    Ok((report.reference.is_some() || !seen.secrets.is_empty()).then_some(report))
}

/// Takes an existing reference under management, with its secret if a wiring made that.
pub async fn adopt(platform: &Platform, reference: &Reference) -> Result<Report> {
    let mut attachment =
        Attachment::unrecorded(platform, reference.job, reference.target.clone(), true).await?;
    let seen = attachment.observe(platform, Freshness::Fresh).await?;
    if seen.others.contains(&reference.pointer.secret) {
        let detail = format!(
            "The {} is one of the job's own secrets. Import the scwjobs_job_definition instead.",
            reference.target
        );
        return Err(Error::new("Not a separate wiring", detail));
    }
    attachment.stored = seen.adopt(&reference.target, &reference.pointer);
    Ok(attachment.report(&seen))
}

/// Deletes the wiring's reference, then its own secrets. `reference` is the one last seen.
pub async fn destroy(
    platform: &Platform,
    prior: &Attachment,
    reference: Option<Uuid>,
) -> Result<()> {
    let _turn = platform
        .lock(Lock::Name(subject(prior.job, &prior.target)))
        .await?;
    let seen = prior.observe(platform, Freshness::Fresh).await?;
    let own_reference = match seen.reference(&prior.target) {
        Some(found) if seen.secrets.contains_key(&found.pointer.secret) => Some(found.id),
        _ => reference,
    };
    if let Some(id) = own_reference {
        let deleted = platform.client.delete_reference(id).await;
        deleted.during(format!("take the {} off the job", prior.target))?;
    }
    wiring::delete_secrets(
        platform,
        seen.secrets.into_values().map(|held| held.info).collect(),
    )
    .await
}

/// The reference that a job has at a variable or path.
pub async fn find(platform: &Platform, job: Uuid, target: &Target) -> Result<Option<Reference>> {
    let all = references(platform, job).await?;
    Ok(all.into_iter().find(|found| found.target == *target))
}

/// A job that is gone has none.
async fn references(platform: &Platform, job: Uuid) -> Result<Vec<Reference>> {
    let all = platform.client.references(job).await.optional();
    Ok(all
        .during("list the job's secret references")?
        .unwrap_or_default())
}
