//! Creates that were cut short. A job carries a mark in its description until it has all its secrets, so the
//! next create of its name can tell it from a job that is in use.

use scaleway::{jobs::Definition, runs::Scope};

use crate::platform::{self, During, Platform, nonce};

/// It lives on in users' accounts.
const MARK: &str = "Being created by Terraform (scwjobs ";

/// The description of a job until its create has finished. No two are alike.
pub fn new_mark() -> String {
    format!("{MARK}{})", nonce())
}

/// What tells the job's create from others, if it has not finished.
pub fn token_of(job: &Definition) -> Option<&str> {
    token_in(&job.description)
}

/// Whether `description` is such a mark.
pub fn is_mark(description: &str) -> bool {
    token_in(description).is_some()
}

fn token_in(description: &str) -> Option<&str> {
    description.strip_prefix(MARK)?.strip_suffix(')')
}

/// Whether the job's create is under way, or was cut short.
pub fn is_unfinished(job: &Definition) -> bool {
    is_mark(&job.description)
}

/// Whether a create that was cut short left the job, and nobody has run it since.
pub async fn is_leftover(platform: &Platform, job: &Definition) -> platform::Result<bool> {
    if !is_unfinished(job) {
        return Ok(false);
    }
    let runs = platform
        .client
        .newest_runs(Scope::Job(job.id), &[], 1)
        .await;
    Ok(runs
        .during("list the runs of a job with the same name")?
        .is_empty())
}
