//! The command `status`.

mod report;

use std::{process::ExitCode, time::Duration};

use serde_json::{Value as Json, json};

use super::{Account, Failure, connection::find_jobs, flags, jobs::schedules_json, screen::Screen};
use crate::status::{
    self, Criteria, DEFAULT_GRACE, DEFAULT_SINCE, JobStatus, Problem, next_firing, words,
};

// The comments on the fields are the text of `--help`.
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    judged: Judged,
    /// Print the status as JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct Judged {
    /// Only this job: a name, an id, or a pattern such as 'app-*'. Can be repeated
    #[arg(long)]
    pub job: Vec<String>,
    /// How long the failure of a run counts if no schedule started it, and how far back the strip and the usage go
    #[arg(long, value_name = "DURATION", default_value = DEFAULT_SINCE, value_parser = flags::period)]
    since: Duration,
    /// How late a firing may be before it counts as missed
    #[arg(long, value_name = "DURATION", default_value = DEFAULT_GRACE, value_parser = flags::duration)]
    grace: Duration,
    /// How long a job may be paused before that is a problem, such as 7d
    #[arg(long, value_name = "DURATION", value_parser = flags::duration)]
    max_pause: Option<Duration>,
}

impl Judged {
    pub fn criteria(&self, screen: &Screen) -> Criteria {
        Criteria {
            since: flags::within_history(screen, self.since),
            grace: self.grace,
            max_pause: self.max_pause,
        }
    }
}

/// Prints how each job is doing. The status is 1 if there is any problem, or no job.
///
/// # Errors
/// If a job cannot be judged.
pub async fn main(
    screen: &Screen,
    account: &Account,
    arguments: Arguments,
) -> Result<ExitCode, Failure> {
    let platform = account.connect(screen)?;
    let jobs = find_jobs(screen, &platform, &arguments.judged.job).await?;
    let criteria = arguments.judged.criteria(screen);
    let progress = screen.progress("Checking jobs", jobs.len());
    let jobs = status::check(&platform, jobs, criteria, &|| progress.inc(1)).await?;
    drop(progress);

    let is_healthy = status::is_healthy(&jobs);
    if arguments.json {
        screen.output_json(&json!({
            "healthy": is_healthy,
            "problems": jobs.iter().flat_map(|job| problems_json(job, &job.problems)).collect::<Json>(),
            "jobs": jobs.iter().map(job_json).collect::<Json>(),
        }));
    } else if !jobs.is_empty() {
        screen.output(&report::text(account, &jobs, criteria));
    }
    screen.check_output()?;
    Ok(ExitCode::from(u8::from(!is_healthy)))
}

fn problems_json(job: &JobStatus, problems: &[Problem]) -> impl Iterator<Item = Json> {
    problems
        .iter()
        .map(|problem| words::to_json(&job.id, &job.name, problem))
}

fn job_json(job: &JobStatus) -> Json {
    json!({
        "id": job.id.to_string(),
        "name": job.name,
        "healthy": job.problems.is_empty(),
        "schedules": schedules_json(&job.timetables),
        "paused_since": job.paused_since,
        "past_overlaps": problems_json(job, &job.past_overlaps).collect::<Json>(),
        "next_firing": next_firing(&job.timetables, job.at),
        "strip": job.strip,
        "vcpu_seconds": job.usage.vcpu_seconds.round() as u64,
        "gb_seconds": job.usage.gb_seconds.round() as u64,
    })
}
