//! The ways to name a run, and finding it.

use std::str::FromStr;

use scaleway::{
    Id, Region,
    jobs::Definition,
    runs::{Run, Scope, state},
};

use super::{Failure, connection::find_job, screen::Screen};
use crate::{
    message::Message,
    platform::{During, Platform},
    run::{listing, success::succeeded_as_marked},
};

/// With so many digits, one run in four billion has the start of another's id.
const FEWEST_DIGITS: usize = 8;

/// A run's id, or the start of it.
#[derive(Clone)]
pub enum RunId {
    Whole(Id),
    Start(Option<Region>, String),
}

impl FromStr for RunId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if let Ok(id) = text.parse() {
            return Ok(Self::Whole(id));
        }
        let (region, start) = match text.split_once('/') {
            Some((region, start)) => (Some(region.parse()?), start),
            None => (None, text),
        };
        let is_hex = start
            .bytes()
            .all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
        if !is_hex || !(FEWEST_DIGITS..36).contains(&start.len()) {
            return Err(format!(
                "Expected <region>/<uuid>, a bare UUID, or its first {FEWEST_DIGITS} digits."
            ));
        }
        Ok(Self::Start(region, start.to_ascii_lowercase()))
    }
}

// The comments on the fields are the text of `--help`.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("which").args(["run", "job"]).required(true))]
pub struct WhichRun {
    /// The run: <region>/<uuid>, a bare UUID, or its first 8 digits
    run: Option<RunId>,
    /// The newest run of this job, by its name or id
    #[arg(long)]
    job: Option<String>,
    /// With --job, the newest run that has failed
    #[arg(long, conflicts_with = "run")]
    failed: bool,
}

/// A run, with its job and the platform in its region.
pub struct FoundRun {
    pub platform: Platform,
    pub job: Definition,
    pub run: Run,
}

impl WhichRun {
    /// Says which run it is, if that was left to it.
    pub async fn find(&self, screen: &Screen, platform: &Platform) -> Result<FoundRun, Failure> {
        if let Some(id) = &self.run {
            return find_run(platform, id).await;
        }
        let job = self.job.as_deref().unwrap_or_default();
        let found = newest_run(platform, job, self.failed).await?;
        screen.remark(&format!("Run {}\n", found.platform.id(found.run.id)));
        Ok(found)
    }
}

pub async fn find_run(platform: &Platform, id: &RunId) -> Result<FoundRun, Failure> {
    let id = match id {
        RunId::Whole(id) => id.clone(),
        RunId::Start(region, start) => {
            let region = region.as_ref().unwrap_or(platform.region());
            complete(&platform.in_region(region), start).await?
        }
    };
    let platform = platform.at(&id);
    let run = platform.client.run(id.uuid).await;
    let run = run.during(format!("read the run {}", platform.id(id.uuid)))?;
    let job = platform.job(run.job_definition_id).await?;
    Ok(FoundRun { platform, job, run })
}

async fn complete(platform: &Platform, start: &str) -> Result<Id, Failure> {
    let scope = Scope::Project(platform.default_project()?);
    let matches = |run: &Run| run.id.to_string().starts_with(start);
    let found = listing::newest(platform, scope, &[], matches).await?;
    let run = found.ok_or_else(|| {
        let detail = format!(
            "No run of the project in {} has an id that begins with {start}. Give the whole id.",
            platform.region()
        );
        Failure(Message::new("There is no such run", detail))
    })?;
    Ok(platform.id(run.id))
}

async fn newest_run(
    platform: &Platform,
    job: &str,
    only_failed: bool,
) -> Result<FoundRun, Failure> {
    let (platform, job) = find_job(platform, job).await?;
    let states: &[&str] = if only_failed {
        &[state::FAILED, state::INTERRUPTED]
    } else {
        &[]
    };
    let is_wanted = |run: &Run| !only_failed || !(run.is_cancelled() || succeeded_as_marked(run));
    let found = listing::newest(&platform, Scope::Job(job.id), states, is_wanted).await?;
    let Some(run) = found else {
        let kind = if only_failed { "failed run" } else { "run" };
        let detail = format!(
            "The job {} has none in the 60 days that Scaleway keeps.",
            job.name
        );
        return Err(Failure(Message::new(format!("There is no {kind}"), detail)));
    };
    Ok(FoundRun { platform, job, run })
}
