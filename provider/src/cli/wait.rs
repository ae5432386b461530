//! The command `wait`.

use std::{mem, time::Duration};

use clap::ArgGroup;
use futures::future::try_join_all;
use scaleway::{GoDuration, Halt, LIST_LAG};
use tokio::time::Instant;

use super::{
    Account, Failure,
    connection::find_jobs,
    flags,
    screen::{Screen, escape_controls},
    which_run::{FoundRun, RunId, find_run},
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
    /// The runs: each <region>/<uuid>, a bare UUID, or its first 8 digits
    run: Vec<RunId>,
    /// Wait until this job has no run going, however its runs end: a name, an id, or a pattern such as 'app-*'. Can be repeated
    #[arg(long)]
    job: Vec<String>,
    /// Fail after this long, such as 30m. No run is stopped
    #[arg(long, value_name = "DURATION", value_parser = flags::period)]
    timeout: Option<Duration>,
}

/// Waits for the ends of runs through their retries, or until jobs are idle. Ctrl-C leaves the runs going.
///
/// # Errors
/// Unless every run succeeds, or the jobs were seen idle.
pub async fn main(screen: &Screen, account: &Account, arguments: Arguments) -> Result<(), Failure> {
    let mut platform = account.connect(screen)?;
    if let Some(limit) = arguments.timeout {
        platform = platform.with_clock(platform.clock().within(limit));
    }
    if arguments.run.is_empty() {
        wait_for_jobs(screen, &platform, &arguments.job).await
    } else {
        wait_for_runs(screen, &platform, &arguments.run).await
    }
}

async fn wait_for_runs(screen: &Screen, platform: &Platform, ids: &[RunId]) -> Result<(), Failure> {
    let found = try_join_all(ids.iter().map(|id| find_run(platform, id))).await?;
    let mut outcome = Ok(());
    for FoundRun { platform, job, run } in found {
        if let Err(error) =
            run::await_success(&platform, &job, run, &|event| screen.show(event)).await
            && let Err(Failure(earlier)) = mem::replace(&mut outcome, Err(error.into()))
        {
            screen.error(&earlier);
        }
    }
    outcome
}

async fn wait_for_jobs(
    screen: &Screen,
    platform: &Platform,
    named: &[String],
) -> Result<(), Failure> {
    let jobs = find_jobs(screen, platform, named).await?;
    let drained = drain(screen, platform, &jobs).await;
    if let (Err(_), Err(Halt::TimedOut(limit))) = (&drained, platform.clock().check()) {
        let detail = format!(
            "After {}, it was not certain that no run is going. That takes {} at the least. \
            Raise --timeout, or stop the runs.",
            GoDuration(limit),
            GoDuration(LIST_LAG)
        );
        return Err(Failure(Message::new("The wait timed out", detail)));
    }
    Ok(drained?)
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
