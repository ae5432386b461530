//! The command `jobs`.

use serde_json::{Value as Json, json};

use super::{Account, Failure, connection::find_jobs, runs, screen::Screen, table};
use crate::status::{self, Overview, Timetable, next_firing};

// The comments on the fields are the text of `--help`.
#[derive(clap::Args)]
pub struct Arguments {
    /// Print the jobs as JSON
    #[arg(long)]
    json: bool,
}

/// Prints the project's jobs.
///
/// # Errors
/// If they cannot be read.
pub async fn main(screen: &Screen, account: &Account, arguments: Arguments) -> Result<(), Failure> {
    let platform = account.connect(screen)?;
    let jobs = find_jobs(screen, &platform, &[]).await?;
    let progress = screen.progress("Reading jobs", jobs.len());
    let jobs = status::overview(&platform, jobs, &|| progress.inc(1)).await?;
    drop(progress);
    if arguments.json {
        screen.output_json(&jobs.iter().map(to_json).collect());
    } else if !jobs.is_empty() {
        screen.output(&text(&jobs));
    }
    screen.check_output()
}

fn to_json(job: &Overview) -> Json {
    let region = job.id.region.clone().unwrap_or_default();
    json!({
        "id": job.id.to_string(),
        "name": job.name,
        "schedules": schedules_json(&job.timetables),
        "paused_since": job.paused_since,
        "next_firing": next_firing(&job.timetables, job.at),
        "last_run": job.last_run.as_ref().map(|run| runs::to_json(&region, run, Some(&job.name))),
    })
}

pub fn schedules_json(timetables: &[Timetable]) -> Json {
    let to_json = |each: &Timetable| json!({ "trigger": each.trigger, "schedule": each.config.schedule, "timezone": each.config.timezone });
    timetables.iter().map(to_json).collect()
}

fn text(jobs: &[Overview]) -> String {
    let mut table = table::table(&["JOB", "SCHEDULES", "NEXT", "LAST RUN", "STATE"]);
    for job in jobs {
        let paused = job.paused_since.map(|_| "paused".to_owned());
        let schedules: Vec<_> = paused
            .into_iter()
            .chain(job.timetables.iter().map(schedule))
            .collect();
        let last_run = job.last_run.as_ref();
        table.add_row([
            table::text(&job.name),
            table::text(&if schedules.is_empty() {
                table::NOTHING.to_owned()
            } else {
                schedules.join("\n")
            }),
            table::minute(next_firing(&job.timetables, job.at)).into(),
            table::minute(last_run.and_then(|run| run.created_at)).into(),
            last_run.map_or(table::NOTHING.into(), table::state),
        ]);
    }
    table::render(table, &[0])
}

fn schedule(timetable: &Timetable) -> String {
    let times = format!(
        "{} {}",
        timetable.config.schedule, timetable.config.timezone
    );
    match &timetable.trigger {
        Some(name) => format!("{times} ({name})"),
        None => times,
    }
}
