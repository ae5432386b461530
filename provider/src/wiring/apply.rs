//! Creating, updating and destroying a wiring.

use std::collections::BTreeSet;

use scaleway::jobs::{Definition, Target};
use uuid::Uuid;

use super::{
    Report, Wiring,
    error::{Error, Result},
    unique_name,
};
use crate::{
    job_secrets::{self, Change, Entries, Entry},
    platform::{
        During, Lock, Namesake, Partial, Patience, Platform,
        note::{Note, reference_mark},
    },
    references::{self, ReferenceInUse, References},
    secret_store,
};

/// The claim to be wiring this variable or path, which takes room on the job although no list shows it yet.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Room {
    job: Uuid,
    target: Target,
}

/// Wires `entry` at a variable or path that the job does not have yet.
///
/// # Errors
/// If the job has it, even through a reference that a killed create left: another resource's looks just the same.
/// Once a secret or the reference exists, the wiring is reported beside the error.
pub async fn create(
    platform: &Platform,
    job: Uuid,
    target: &Target,
    entry: Entry,
) -> Result<Report, Partial<Report, Error>> {
    let namesakes = || async {
        let at_target = references::list(platform, job)
            .await?
            .into_iter()
            .filter(|found| found.target == *target);
        Ok(at_target
            .map(|found| Namesake::Finished(found.id))
            .collect())
    };
    let (_reservation, definition) = tokio::try_join!(
        platform.reserve(unique_name(job, target), namesakes),
        platform.job(job)
    )
    .map_err(Error::from)?;
    claim_room(platform, job, target).await?;

    let wiring = Wiring::new(job, definition.project_id, target.clone());
    let mut created = converge(platform, &definition, wiring, entry).await;
    if let Err(failure) = &mut created {
        platform.withdraw(&Room {
            job,
            target: target.clone(),
        });
        failure
            .reached
            .take_if(|report| report.reference.is_none() && !report.wiring.record.has_secrets());
    }
    created
}

/// Claims room on the job, beside its references and those that other wirings of this process are making. One that
/// this apply destroys is given its time to go.
async fn claim_room(platform: &Platform, job: Uuid, target: &Target) -> Result<()> {
    let limit = platform.reference_limit().await;
    let mut patience = Patience::new();
    loop {
        let listed = references::list(platform, job).await?;
        let mut targets: BTreeSet<Target> = listed.into_iter().map(|found| found.target).collect();
        let claimed = platform.claimed::<Room>().into_iter();
        targets.extend(
            claimed
                .filter(|room| room.job == job)
                .map(|room| room.target),
        );
        targets.insert(target.clone());
        match references::check_count(targets.len(), limit) {
            Ok(()) => break,
            Err(error) if patience.has_run_out() => return Err(Error::Secrets(error.into())),
            Err(_) => patience.pause(platform).await?,
        }
    }
    platform.claim(Room {
        job,
        target: target.clone(),
    });
    Ok(())
}

/// Gives the wiring `entry`, and repairs it.
///
/// # Errors
/// After the first write, the wiring as far as it got is reported beside the error.
pub async fn update(
    platform: &Platform,
    prior: &Wiring,
    entry: Entry,
) -> Result<Report, Partial<Report, Error>> {
    let _guard = platform
        .lock(Lock::Name(unique_name(prior.job, &prior.target)))
        .await
        .map_err(Error::from)?;
    let definition = platform.job(prior.job).await.map_err(Error::from)?;
    converge(platform, &definition, prior.clone(), entry).await
}

async fn converge(
    platform: &Platform,
    job: &Definition,
    mut wiring: Wiring,
    entry: Entry,
) -> Result<Report, Partial<Report, Error>> {
    if job
        .environment_variables
        .contains_key(wiring.target.as_str())
    {
        return Err(Error::PlainVariable {
            job: job.name.clone(),
            target: wiring.target,
        }
        .into());
    }
    wiring.has_value |= matches!(entry, Entry::Value(_));
    let entries = Entries::from([(wiring.target.clone(), entry)]);
    let scope = wiring.scope();
    let observed = scope
        .before_change(platform, &wiring.record, &entries)
        .await
        .map_err(Error::from)?;
    let mut change = Change::new(
        platform,
        scope,
        &job.name,
        &entries,
        wiring.record.clone(),
        observed,
    );
    change.check().await.map_err(Error::from)?;
    let result = async {
        change.store_values().await?;
        change.rewire().await?;
        change.clean_up().await
    }
    .await;

    let reference = change.reference(&wiring.target).cloned();
    let status = change.end(&result).await;
    Partial::of(
        wiring.report(reference, status),
        result.map_err(Error::from),
    )
}

/// Deletes the wiring's reference, then its own secrets. Those that are already gone are no error, and those
/// that another resource of this apply has taken over stay, as does a reference that the job's own resource holds too.
pub async fn destroy(platform: &Platform, prior: &Wiring) -> Result<Vec<secret_store::Warning>> {
    let Wiring {
        job,
        project,
        target,
        ..
    } = prior;
    let _guard = platform.lock(Lock::Name(unique_name(*job, target))).await?;
    let observed = prior
        .scope()
        .before_destroy(platform, &prior.record)
        .await?;

    // Any other reference at the target was made since the plan, and may be the wiring that replaces this one.
    let mut ours: BTreeSet<Uuid> = prior.reference.into_iter().collect();
    for reference in &observed.references.own {
        if observed.secrets.get(reference.pointer.secret).is_some()
            || prior.record.loose_ends.was_attempted(reference)
        {
            ours.insert(reference.id);
        }
    }
    ours.retain(|&id| !platform.is_claimed(&ReferenceInUse(id)));
    if !ours.is_empty() {
        for id in held_by_job(platform, prior, &observed.references).await? {
            ours.remove(&id);
        }
    }
    for id in ours {
        platform
            .client
            .delete_reference(id)
            .await
            .during(format!("take the {target} off the job"))?;
        platform.note_deleted_reference(*project, id).await;
    }
    platform.withdraw(&Room {
        job: *job,
        target: target.clone(),
    });
    Ok(secret_store::destroy(platform, &observed.secrets)
        .await
        .map_err(job_secrets::Error::from)?)
}

/// The references that a `secret_reference` of the job declares, as its note has them.
async fn held_by_job(
    platform: &Platform,
    wiring: &Wiring,
    references: &References,
) -> Result<Vec<Uuid>> {
    let job = platform.look_up_job(wiring.project, wiring.job).await?;
    let marks = job
        .found()
        .and_then(Note::of)
        .unwrap_or_default()
        .references;
    let held = references
        .all()
        .filter(|each| marks.contains(&reference_mark(&each.target, each.pointer.secret)));
    Ok(held.map(|reference| reference.id).collect())
}
