//! The command `logs`.

use scaleway::{
    Id,
    jobs::Definition,
    runs::{Run, Scope, state},
};
use tokio_util::sync::CancellationToken;

use super::{
    Account, Failure,
    connection::{FoundRun, find_job, find_run},
    screen::Screen,
};
use crate::{
    message::Message,
    platform::Platform,
    run::{
        self, Listener,
        listing::{self, Filter},
        logs::{self, Streamed},
    },
};

// The comments on the fields are the text of `--help`.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("which").args(["run_id", "job"]).required(true))]
pub struct Arguments {
    /// The run: <region>/<uuid> or a bare UUID
    #[arg(value_name = "RUN")]
    run_id: Option<Id>,
    /// The newest run of this job, by its name or id
    #[arg(long)]
    job: Option<String>,
    /// With --job, the newest run that has failed
    #[arg(long, conflicts_with = "run_id")]
    failed: bool,
    /// Only the last lines, up to 50000
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=50_000))]
    tail: Option<u16>,
    /// Keep printing until the run has ended
    #[arg(long)]
    follow: bool,
}

/// Prints a run's log or, if Cockpit gives none, the output that Scaleway keeps with the run.
///
/// # Errors
/// If the run, Cockpit or the job's secrets cannot be read. A run that failed is no error.
pub async fn main(screen: &Screen, account: &Account, arguments: Arguments) -> Result<(), Failure> {
    let platform = account.connect(screen)?;
    let FoundRun { platform, job, run } = match &arguments.run_id {
        Some(id) => find_run(&platform, id).await?,
        None => {
            let found = newest_run(
                &platform,
                &arguments.job.unwrap_or_default(),
                arguments.failed,
            )
            .await?;
            screen.remark(&format!("Run {}\n", found.platform.id(found.run.id)));
            found
        }
    };

    let listener = |event| screen.show(event);
    let tail = arguments.tail.map(usize::from);
    let mut runs = vec![run];
    let streamed = match (arguments.follow, tail) {
        (true, _) => follow(&platform, &job, &mut runs, tail, &listener).await,
        (false, Some(count)) => logs::read_tail(&platform, &job, &runs[0], count, &listener).await,
        (false, None) => logs::read(&platform, &job, &runs, &listener).await,
    };

    if !matches!(streamed, Ok(Streamed::Lines) | Err(run::Error::Withheld(_))) {
        for run in &runs {
            for line in logs::kept(&platform, &job, run, tail.unwrap_or(usize::MAX)).await? {
                screen.output(&line);
            }
        }
    }
    streamed?;
    screen.check_output()
}

async fn newest_run(
    platform: &Platform,
    job: &str,
    only_failed: bool,
) -> Result<FoundRun, Failure> {
    let (platform, job) = find_job(platform, job).await?;
    let unsuccessful = [state::FAILED, state::INTERRUPTED].map(str::to_owned);
    let filter = Filter {
        states: if only_failed { &unsuccessful } else { &[] },
        since: None,
        limit: 1,
    };
    let is_wanted =
        |run: &Run| !only_failed || !(run.is_cancelled() || run::success::succeeded_as_marked(run));
    let Some(run) = listing::find_where(&platform, Scope::Job(job.id), &filter, is_wanted)
        .await?
        .pop()
    else {
        let kind = if only_failed { "failed run" } else { "run" };
        let detail = format!(
            "The job {} has none in the 60 days that Scaleway keeps.",
            job.name
        );
        return Err(Failure(Message::new(format!("There is no {kind}"), detail)));
    };
    Ok(FoundRun { platform, job, run })
}

/// Passes on the log until the runs have ended, and leaves them as they ended.
async fn follow(
    platform: &Platform,
    job: &Definition,
    runs: &mut Vec<Run>,
    tail: Option<usize>,
    listener: Listener<'_>,
) -> run::Result<Streamed> {
    // Whichever of the two ends first ends the other.
    let over = CancellationToken::new();
    let waiting = async {
        let ending = run::await_end(platform, job, runs.clone());
        let ended = over.run_until_cancelled(ending).await;
        over.cancel();
        ended
    };
    let streaming = async {
        let streamed = match tail {
            Some(count) => logs::follow_tail(platform, job, runs, count, &over, listener).await,
            None => logs::follow(platform, job, runs, &over, listener).await,
        };
        over.cancel();
        streamed
    };
    let (ended, streamed) = tokio::join!(waiting, streaming);
    if let Some(ended) = ended {
        *runs = ended?;
    }
    streamed
}
