//! One job of a name in a project and region. The API itself allows any number.
//!
//! A create is refused a name that is taken, since it might double a job. A rename doubles nothing, and
//! jobs may have to change places, so it only warns.

use jiff::SignedDuration;
use scaleway::{Region, jobs::Definition};
use uuid::Uuid;

use super::{Error, Job, Result, Warning, unfinished};
use crate::platform::{
    self, During, Freshness, Lookup, Namesake, Patience, Platform, Reservation, UniqueName,
};

/// The claim that a job of this name is planned.
#[derive(Clone, PartialEq, Eq, Hash)]
struct PlannedJob {
    region: Region,
    name: UniqueName,
}

/// A job with its new name. As a claim, nobody has checked yet whether that name stays shared.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Rename {
    region: Region,
    project: Uuid,
    job: Uuid,
    name: String,
}

/// The claim to be making that check, for all the renamed jobs.
#[derive(Clone, PartialEq, Eq, Hash)]
struct NameWatch;

/// Jobs of one name that were made within this time most likely come from one block.
const JUST_BEFORE: SignedDuration = SignedDuration::from_mins(2);

/// The project's jobs, oldest first.
pub async fn list(platform: &Platform, project: Uuid) -> platform::Result<Vec<Definition>> {
    let all = platform.jobs(project, Freshness::Cached, |_| true).await;
    all.during("list the project's jobs")
}

/// The one job of that name.
///
/// # Errors
/// If there is none, or more than one.
pub async fn find_by_name(platform: &Platform, project: Uuid, name: &str) -> Result<Definition> {
    let mut found = listed(platform, project, name, Freshness::Fresh).await?;
    let name = name.to_owned();
    let region = platform.region().clone();
    if found.len() > 1 {
        let jobs = found.iter().map(|job| platform.id(job.id)).collect();
        return Err(Error::AmbiguousName {
            name,
            project,
            region,
            jobs,
        });
    }
    if let Some(job) = found.pop() {
        return Ok(job);
    }
    let names_in_use = list(platform, project)
        .await?
        .into_iter()
        .map(|job| job.name)
        .collect();
    Err(Error::NoSuchName {
        name,
        project,
        region,
        names_in_use,
    })
}

/// The jobs that a list shows under the name.
pub async fn listed(
    platform: &Platform,
    project: Uuid,
    name: &str,
    freshness: Freshness,
) -> platform::Result<Vec<Definition>> {
    let found = platform
        .jobs(project, freshness, |job| job.name == name)
        .await;
    found.during("list the project's jobs")
}

/// Those of the `listed` jobs that still have their names. A lagging list shows one that was renamed or deleted.
async fn confirmed(
    platform: &Platform,
    listed: Vec<Definition>,
) -> platform::Result<Vec<Definition>> {
    let mut confirmed = Vec::new();
    for job in listed {
        if let Lookup::Found(now) = platform.look_up_job(job.project_id, job.id).await?
            && now.name == job.name
        {
            confirmed.push(*now);
        }
    }
    Ok(confirmed)
}

async fn namesakes(
    platform: &Platform,
    project: Uuid,
    name: &str,
) -> platform::Result<Vec<Namesake>> {
    let listed = listed(platform, project, name, Freshness::Cached).await?;
    let mut namesakes = Vec::new();
    for job in confirmed(platform, listed).await? {
        if unfinished::is_leftover(platform, &job).await? {
            namesakes.push(Namesake::Unfinished(job.id));
        } else {
            namesakes.push(Namesake::Finished(job.id));
        }
    }
    Ok(namesakes)
}

/// Reserves a name for a new job.
///
/// # Errors
/// If a finished job keeps the name.
pub async fn reserve(
    platform: &Platform,
    project: Uuid,
    name: &str,
) -> platform::Result<Reservation> {
    let unique = UniqueName::Job {
        project,
        name: name.to_owned(),
    };
    platform
        .reserve(unique, || namesakes(platform, project, name))
        .await
}

/// Reserves a name for a new job that may share it. Creates of one name still go one at a time.
pub async fn reserve_shared(
    platform: &Platform,
    project: Uuid,
    name: &str,
) -> platform::Result<Reservation> {
    let unique = UniqueName::Job {
        project,
        name: name.to_owned(),
    };
    platform.reserve(unique, || async { Ok(Vec::new()) }).await
}

/// For a plan: what the apply would say if it made a job of this name now.
pub async fn check_free(platform: &Platform, project: Uuid, name: &str) -> Result<Option<Warning>> {
    let namesakes = namesakes(platform, project, name)
        .await
        .map_err(|source| Error::NameUnchecked { source })?;
    let unique = UniqueName::Job {
        project,
        name: name.to_owned(),
    };
    let is_first = platform.claim(PlannedJob {
        region: platform.region().clone(),
        name: unique.clone(),
    });
    let refusal = match Namesake::holder(&namesakes) {
        Some(holder) => platform.name_taken(unique, holder),
        None if is_first => return Ok(None),
        None => platform::Error::NameGivenTwice {
            name: name.to_owned(),
        },
    };
    Ok(Some(Warning::NameTaken(refusal)))
}

/// Looks for a job of the same name that was made just before this one. The create would have been refused,
/// had a list shown it.
pub async fn check_for_double(platform: &Platform, job: &Job) -> Result<Option<Warning>> {
    let name = &job.settings.name;
    let mut namesakes = listed(platform, job.project, name, Freshness::Cached).await?;
    let Some(made_at) = namesakes
        .iter()
        .find(|each| each.id == job.id)
        .and_then(|own| own.created_at)
    else {
        return Ok(None);
    };
    namesakes.retain(|other| {
        other
            .created_at
            .is_some_and(|at| at < made_at && made_at.duration_since(at) < JUST_BEFORE)
    });
    let doubles = confirmed(platform, namesakes).await?;
    Ok(doubles.first().map(|other| Warning::Double {
        name: name.clone(),
        other: platform.id(other.id),
    }))
}

/// Looks for another job with the name that this one was given.
pub async fn check_for_shared_name(platform: &Platform, job: &Job) -> Result<Option<Warning>> {
    Ok(shared_name(platform, &rename_of(platform, job)).await?)
}

fn rename_of(platform: &Platform, job: &Job) -> Rename {
    Rename {
        region: platform.region().clone(),
        project: job.project,
        job: job.id,
        name: job.settings.name.clone(),
    }
}

async fn others_listed(platform: &Platform, rename: &Rename) -> platform::Result<Vec<Definition>> {
    let mut others = listed(
        &platform.in_region(&rename.region),
        rename.project,
        &rename.name,
        Freshness::Cached,
    )
    .await?;
    others.retain(|other| other.id != rename.job);
    Ok(others)
}

async fn shared_name(platform: &Platform, rename: &Rename) -> platform::Result<Option<Warning>> {
    let platform = &platform.in_region(&rename.region);
    let others = confirmed(platform, others_listed(platform, rename).await?).await?;
    Ok(others.first().map(|other| Warning::SharedName {
        name: rename.name.clone(),
        job: platform.id(rename.job),
        other: platform.id(other.id),
    }))
}

/// After a rename, warns if the name stays shared once the other jobs of this apply have had their time to move.
///
/// Terraform changes only ten resources at once, so if each rename waited, none would be left to give way. One
/// waits for all, and warns for all. A look that fails is left to the next plan, which looks again.
pub async fn watch_rename(platform: &Platform, job: &Job) -> Vec<Warning> {
    platform.claim(rename_of(platform, job));
    if !platform.claim(NameWatch) {
        return Vec::new();
    }
    if let Err(error) = wait_for_renames(platform).await {
        tracing::warn!(
            "not waiting for other jobs to give up their names: {}",
            scaleway::chain(&error)
        );
    }
    let renames = platform.claimed::<Rename>();
    for rename in &renames {
        platform.withdraw(rename);
    }
    platform.withdraw(&NameWatch);

    let mut warnings = Vec::new();
    for rename in &renames {
        match shared_name(platform, rename).await {
            Ok(warning) => warnings.extend(warning),
            Err(error) => tracing::warn!("a new name was not checked: {}", scaleway::chain(&error)),
        }
    }
    warnings
}

/// Waits until no renamed job shares its name, or no more are being renamed.
async fn wait_for_renames(platform: &Platform) -> platform::Result<()> {
    let mut patience = Patience::new();
    let mut renames_so_far = 0;
    loop {
        let renames = platform.claimed::<Rename>();
        if renames.len() > renames_so_far {
            renames_so_far = renames.len();
            patience = Patience::new();
        }
        let mut is_any_shared = false;
        for rename in &renames {
            is_any_shared |= !others_listed(platform, rename).await?.is_empty();
        }
        let has_seen_all = platform.claimed::<Rename>().len() == renames.len();
        if (has_seen_all && !is_any_shared) || patience.has_run_out() {
            return Ok(());
        }
        patience.pause(platform).await?;
    }
}
