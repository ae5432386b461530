//! The command `wait`.

use std::time::Duration;

use clap::ArgGroup;
use scaleway::{GoDuration, Halt, Id, LIST_LAG};
use tokio::time::Instant;

use super::{
    Account, Failure,
    connection::{FoundRun, find_jobs, find_run},
    flags,
    screen::{Screen, escape_controls},
};
use crate::{
    message::Message,
    platform::{During, Platform},
    run, status,
};

// The comments on the fields are the text of `--help`.
#[derive(clap::Args)]
#[command(group = ArgGroup::new("which").args(["run", "job"]).required(true))]
pub struct Arguments {
    /// The run: <region>/<uuid> or a bare UUID
    run: Option<Id>,
    /// Wait until this job has no run going, however its runs end: a name, an id, or a pattern such as 'app-*'. Can be repeated
    #[arg(long)]
    job: Vec<String>,
    /// Fail after this long, such as 30m. No run is stopped
    #[arg(long, value_name = "DURATION", value_parser = flags::period)]
    timeout: Option<Duration>,
}

/// Waits for the end of a run through its retries, or until jobs are idle. Ctrl-C leaves the runs going.
///
/// # Errors
/// Unless the run succeeds, or the jobs were seen idle.
pub async fn main(screen: &Screen, account: &Account, arguments: Arguments) -> Result<(), Failure> {
    let mut platform = account.connect(screen)?;
    if let Some(limit) = arguments.timeout {
        platform = platform.with_clock(platform.clock().within(limit));
    }
    let Some(id) = &arguments.run else {
        let jobs = find_jobs(screen, &platform, &arguments.job).await?;
        let drained = drain(screen, &platform, &jobs).await;
        if let (Err(_), Err(Halt::TimedOut(limit))) = (&drained, platform.clock().check()) {
            let detail = format!(
                "After {}, it was not certain that no run is going. That takes {} at the least. \
                Raise --timeout, or stop the runs.",
                GoDuration(limit),
                GoDuration(LIST_LAG)
            );
            return Err(Failure(Message::new("The wait timed out", detail)));
        }
        return Ok(drained?);
    };
    let FoundRun { platform, job, run } = find_run(&platform, id).await?;
    Ok(run::await_success(&platform, &job, run, &|event| screen.show(event)).await?)
}

/// Returns after a round in which no job had a run going. By then lists show the runs from before the command.
async fn drain(screen: &Screen, platform: &Platform, jobs: &[status::Job]) -> run::Result<()> {
    let began = Instant::now();
    loop {
        let lag_left = LIST_LAG.saturating_sub(platform.clock().unscaled(began.elapsed()));
        let mut was_idle = true;
        for (region, job) in jobs {
            let platform = platform.in_region(region);
            let runs = run::unfinished(&platform, job).await?;
            if !runs.is_empty() {
                was_idle = false;
                screen.set_status(escape_controls(&format!(
                    "Waiting for {} run(s) of {}",
                    runs.len(),
                    job.name
                )));
                run::await_end(&platform, job, runs).await?;
            }
        }
        let pause = match (was_idle, lag_left.is_zero()) {
            (true, true) => break,
            (true, false) => {
                screen.set_status("Making sure that no run has just been started".to_owned());
                lag_left
            }
            (false, _) => Duration::from_secs(1),
        };
        platform
            .clock()
            .sleep(pause)
            .await
            .during("wait until no run is going")?;
    }
    screen.set_status("No run is going".to_owned());
    Ok(())
}
