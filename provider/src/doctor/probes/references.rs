//! A job's secret references.

use std::time::Duration;

use scaleway::{
    Client, Kind, Refusal,
    jobs::{Pointer, Reference, Target},
};
use uuid::Uuid;

use super::{Trial, fields::with_variables, lasting_secret::lasting, runners, share};
use crate::{
    doctor::{
        check::{
            Answer, Doubt, Finding, all_of, differs, expect_accepted, expect_refused, not_checked,
            one_line,
        },
        wait::Wait,
    },
    platform::{DOCUMENTED_REFERENCE_LIMIT, During},
};

/// A higher limit is not tried out.
const MOST_TRIED: usize = 100;
/// How long a right is given to reach every server, once one has granted it.
const SPREADING: Duration = Duration::from_secs(30);

/// A job that has been given as many references as it is said to take, and then one more.
pub struct FilledJob {
    /// What the API says, if anything.
    stated: Option<usize>,
    /// That, or else what is documented.
    limit: usize,
    filling: Filling,
}

enum Filling {
    NotTried,
    /// The references up to the limit were refused.
    TookFewer(Box<Refusal>),
    /// The one past the limit was.
    TookExactly(Box<Refusal>),
    TookMore,
}

/// The variable `name`, from a version of the secret.
pub fn entry(name: &str, secret: Uuid, version: &str) -> (Target, Pointer) {
    let version = version.to_owned();
    (
        Target::Variable(name.to_owned()),
        Pointer { secret, version },
    )
}

/// Gives the job the variable `FIRST`, from the lasting secret.
pub async fn add_one(trial: &Trial<'_>, job: Uuid) -> Result<Reference, Doubt> {
    let secret = lasting(trial).await?.info.id;
    add(trial.client(), job, entry("FIRST", secret, "1")).await
}

pub async fn add(client: &Client, job: Uuid, entry: (Target, Pointer)) -> Result<Reference, Doubt> {
    let created = client.create_references(job, &[entry]).await;
    match created.during("create a secret reference")?.pop() {
        Some(reference) => Ok(reference),
        None => not_checked("A new reference was not given back."),
    }
}

async fn fill_job(trial: &Trial<'_>) -> Result<FilledJob, Doubt> {
    let stated = match trial.client().reference_limit().await {
        Err(error) if error.is(Kind::NotFound) || error.is_not_implemented() => None,
        stated => stated.during("ask for the limit of references")?,
    };
    let limit = stated.unwrap_or(DOCUMENTED_REFERENCE_LIMIT);
    let filling = if limit > MOST_TRIED {
        Filling::NotTried
    } else {
        fill_to(trial, limit).await?
    };
    Ok(FilledJob {
        stated,
        limit,
        filling,
    })
}

async fn fill_to(trial: &Trial<'_>, limit: usize) -> Result<Filling, Doubt> {
    let secret = lasting(trial).await?.info.id;
    let job = trial.job("references").await?.id;
    add_one(trial, job).await?;
    let add = async |entries: Vec<_>| {
        let created = trial.client().create_references(job, &entries).await;
        Answer::to("create secret references", created)
    };
    let rest: Vec<_> = (2..=limit)
        .map(|number| entry(&format!("NUMBER_{number}"), secret, "1"))
        .collect();
    if !rest.is_empty()
        && let Answer::Refused(refusal) = add(rest).await?
    {
        return Ok(Filling::TookFewer(refusal));
    }
    Ok(match add(vec![entry("ONE_MORE", secret, "1")]).await? {
        Answer::Accepted(_) => Filling::TookMore,
        Answer::Refused(refusal) => Filling::TookExactly(refusal),
    })
}

pub async fn limit(trial: &Trial<'_>) -> Finding {
    let job = share(&trial.filled_job, fill_job(trial)).await?;
    let stated = match job.stated {
        None => differs("The API stated no limit."),
        Some(DOCUMENTED_REFERENCE_LIMIT) => Ok(format!(
            "The API stated a limit of {DOCUMENTED_REFERENCE_LIMIT}."
        )),
        Some(other) => differs(format!("The API stated a limit of {other}.")),
    };
    let limit = job.limit;
    let taken = match &job.filling {
        Filling::NotTried => not_checked("So many were not tried."),
        Filling::TookFewer(refusal) => differs(format!(
            "A job did not take {limit} references. {}",
            one_line(refusal)
        )),
        Filling::TookExactly(_) => Ok(format!("A job took {limit} references, and no more.")),
        Filling::TookMore => differs(format!("A job took more than {limit} references.")),
    };
    all_of([stated, taken])
}

/// The limit of references is one that can be reached without taking anything from the account.
pub async fn quota_errors(trial: &Trial<'_>) -> Finding {
    let job = share(&trial.filled_job, fill_job(trial)).await?;
    match &job.filling {
        Filling::TookExactly(refusal) if refusal.kind == Kind::Quota => {
            Ok("One reference too many was refused as a quota.".to_owned())
        }
        Filling::TookExactly(refusal) => differs(format!(
            "One reference too many was not refused as a quota. {}",
            one_line(refusal)
        )),
        Filling::NotTried | Filling::TookFewer(_) | Filling::TookMore => not_checked(
            "The limit of references was not met where it was expected: see reference-limit.",
        ),
    }
}

pub async fn latest_enabled(trial: &Trial<'_>) -> Finding {
    let secret = lasting(trial).await?.info.id;
    let job = trial.job("latest-enabled").await?.id;
    add_one(trial, job).await?;
    let latest = [entry("LATEST", secret, "latest_enabled")];
    let created = trial.client().create_references(job, &latest).await;
    expect_accepted("A reference to latest_enabled", created)
}

pub async fn one_source_a_name(trial: &Trial<'_>) -> Finding {
    let secret = lasting(trial).await?.info.id;
    let plain = with_variables(&[("PLAIN", "1")]);
    let job = trial.job_with("one-source", plain).await?.id;
    add_one(trial, job).await?;
    let mut parts = Vec::new();
    for (what, name) in [
        ("A second reference for one variable", "FIRST"),
        ("A reference for a plain variable", "PLAIN"),
    ] {
        let entries = [entry(name, secret, "1")];
        let created = trial.client().create_references(job, &entries).await;
        parts.push(expect_refused(what, created));
    }
    all_of(parts)
}

/// Sends a good reference, followed by one to a version that does not exist.
pub async fn partial_batches(trial: &Trial<'_>) -> Finding {
    let secret = lasting(trial).await?.info.id;
    let job = trial.job("batch").await?.id;
    add_one(trial, job).await?;
    let batch = [entry("GOOD", secret, "1"), entry("BAD", secret, "9")];
    let is_refused = match trial.client().create_references(job, &batch).await {
        Err(error) if error.is(Kind::NotFound) => true,
        created => matches!(
            Answer::to("create secret references", created)?,
            Answer::Refused(_)
        ),
    };
    if !is_refused {
        return not_checked(
            "A reference to a version that does not exist was accepted, so no batch was refused.",
        );
    }
    let left = trial.client().references(job).await;
    let left = left.during("list the secret references")?;
    if left.iter().any(|reference| reference.target == batch[0].0) {
        Ok("A refused batch left its first reference behind.".to_owned())
    } else {
        differs("A refused batch left no reference behind.")
    }
}

pub async fn rights(trial: &Trial<'_>) -> Finding {
    let secret = lasting(trial).await?.info.id;
    let key = runners::working_runner_key(trial).await?;
    let job = trial.job("rights").await?.id;
    add_one(trial, job).await?;

    let entries = [entry("BY_THE_NEW_KEY", secret, "1")];
    let mut wait = Wait::up_to(SPREADING, trial.clock());
    loop {
        match key.create_references(job, &entries).await {
            Err(scaleway::Error::Refused(refusal)) if refusal.kind == Kind::Denied => {
                if !wait.pause().await? {
                    return differs(format!(
                        "A key with those three sets could start a job, and not make a reference. {}",
                        one_line(&refusal)
                    ));
                }
            }
            created => {
                created.during("create a secret reference with a new key")?;
                return Ok("A key with only those three sets made a reference.".to_owned());
            }
        }
    }
}
