//! The command `logs`.

use std::pin::pin;

use scaleway::{jobs::Definition, runs::Run};
use tokio_util::sync::CancellationToken;

use super::{
    Account, Failure,
    screen::Screen,
    which_run::{FoundRun, WhichRun},
};
use crate::{
    platform::Platform,
    run::{
        self, Listener,
        logs::{self, Streamed},
    },
};

// The comments on the fields are the text of `--help`.
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    run: WhichRun,
    /// Only the last lines, up to 50000
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(..=50_000))]
    tail: Option<u16>,
    /// Keep printing until the run has ended
    #[arg(short, long)]
    follow: bool,
}

/// Prints a run's log or, if Cockpit gives none, the output that Scaleway keeps with the run.
///
/// # Errors
/// If the run, Cockpit or the job's secrets cannot be read. A run that failed is no error.
pub async fn main(screen: &Screen, account: &Account, arguments: Arguments) -> Result<(), Failure> {
    let platform = account.connect(screen)?;
    let found = arguments.run.find(screen, &platform).await?;
    let mut printing = pin!(print(screen, found, &arguments));
    tokio::select! {
        printed = &mut printing => printed,
        () = screen.reader_has_left(), if arguments.follow => {
            screen.interrupt.cancel();
            // It has a token to delete.
            printing.await.ok();
            Ok(())
        }
    }
}

async fn print(screen: &Screen, found: FoundRun, arguments: &Arguments) -> Result<(), Failure> {
    let FoundRun { platform, job, run } = found;
    let listener = |event| screen.show(event);
    let tail = arguments.tail.map(usize::from);
    let mut runs = vec![run];
    let streamed = match (arguments.follow, tail) {
        (true, _) => follow(&platform, &job, &mut runs, tail, &listener).await,
        (false, Some(0)) => return Ok(()),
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
        let streamed = logs::watch(platform, job, runs, tail, &over, listener).await;
        over.cancel();
        streamed
    };
    let (ended, streamed) = tokio::join!(waiting, streaming);
    if let Some(ended) = ended {
        *runs = ended?;
    }
    streamed
}
