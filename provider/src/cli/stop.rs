//! The command `stop`.

use scaleway::{Id, jobs::Definition, runs::Run};

use super::{
    Account, Failure,
    connection::find_job,
    screen::{Screen, escape_controls},
    which_run::{RunId, find_run},
};
use crate::{
    message::Message,
    platform::Platform,
    run::{self, history},
};

// The comments on the fields are the text of `--help`.
#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct Arguments {
    /// The runs: each <region>/<uuid>, a bare UUID, or its first 8 digits
    #[arg(value_name = "RUN")]
    runs: Vec<RunId>,
    /// Every unfinished run of this job, by its name or id. Its schedules go on firing, and an apply may start more
    #[arg(long)]
    job: Option<String>,
}

/// Stops runs, waits until they have ended, and prints each with its state. One that has ended is no error.
///
/// # Errors
/// If a run cannot be read, and then none is stopped. Or if one cannot be stopped.
pub async fn main(screen: &Screen, account: &Account, arguments: Arguments) -> Result<(), Failure> {
    let platform = account.connect(screen)?;
    let mut by_job: Vec<(Platform, Definition, Vec<Run>)> = Vec::new();
    if let Some(job) = &arguments.job {
        let (platform, job) = find_job(&platform, job).await?;
        let runs = run::unfinished(&platform, &job).await?;
        if runs.is_empty() {
            screen.remark(&escape_controls(&format!(
                "{} has no unfinished run. One that has only just been started may not be listed yet.\n",
                job.name
            )));
            return Ok(());
        }
        by_job.push((platform, job, runs));
    }
    for id in &arguments.runs {
        let found = find_run(&platform, id).await?;
        match by_job.iter_mut().find(|(_, job, _)| job.id == found.job.id) {
            Some((_, _, runs)) if history::contains(runs, &found.run) => {}
            Some((_, _, runs)) => runs.push(found.run),
            None => by_job.push((found.platform, found.job, vec![found.run])),
        }
    }

    let count: usize = by_job.iter().map(|(_, _, runs)| runs.len()).sum();
    screen.set_status(format!("Stopping {count} run(s)"));
    let stops = by_job.into_iter().map(async |(platform, job, runs)| {
        let platform = platform.with_clock(platform.clock().within(run::ENDING));
        let runs = run::stop_and_wait(&platform, &job, runs).await?;
        for run in runs.iter().filter(|run| run.has_ended()) {
            let line = format!("{} {}", platform.id(run.id), run.state);
            screen.output(&escape_controls(&line));
        }
        match runs.iter().find(|run| !run.has_ended()) {
            Some(run) => Err(Failure(vanished(&platform.id(run.id)))),
            None => Ok(()),
        }
    });
    let outcomes = futures::future::join_all(stops).await;
    screen.clear_status();
    outcomes.into_iter().collect()
}

fn vanished(run: &Id) -> Message {
    let detail = format!(
        "Scaleway no longer finds the run {run}, which was not seen to end. Look for it in the console."
    );
    Message::new("The run may still be going", detail)
}
