//! The command `logs`.

use scaleway::{Id, jobs::Definition, runs::Run};
use tokio_util::sync::CancellationToken;

use super::{Failure, connect, screen::Screen};
use crate::{
    platform::{During, Platform},
    run::{
        self, Listener,
        logs::{self, Streamed},
    },
};

// The comments on the fields are the text of `--help`.
#[derive(clap::Args)]
pub struct Arguments {
    /// The run: <region>/<uuid> or a bare UUID
    run_id: Id,
    /// Keep printing until the run has ended
    #[arg(long)]
    follow: bool,
}

/// Prints a run's log or, if Cockpit gives none, the output that Scaleway keeps with the run.
///
/// # Errors
/// If the run or Cockpit cannot be read. A run that failed is no error.
pub async fn main(screen: &Screen, arguments: Arguments) -> Result<(), Failure> {
    let platform = connect(screen)?.at(&arguments.run_id);
    let id = platform.id(arguments.run_id.uuid);
    let run = platform.client.run(id.uuid).await;
    let run = run.during(format!("read the run {id}"))?;
    let job = platform.job(run.job_definition_id).await?;

    let listener = |event| screen.show(event);
    let mut runs = vec![run];
    let streamed = if arguments.follow {
        follow(&platform, &job, &mut runs, &listener).await
    } else {
        logs::read(&platform, &job, &runs, &listener).await
    };

    if !matches!(streamed, Ok(Streamed::Lines)) {
        for run in &runs {
            for line in platform.client.output_kept_with(run, usize::MAX) {
                screen.output(&line);
            }
        }
    }
    streamed?;
    screen
        .lost_output()
        .map_or(Ok(()), |message| Err(Failure(message)))
}

/// Passes on the log until the runs have ended, and leaves them as they ended.
async fn follow(
    platform: &Platform,
    job: &Definition,
    runs: &mut Vec<Run>,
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
        let streamed = logs::follow(platform, job, runs, &over, listener).await;
        over.cancel();
        streamed
    };
    let (ended, streamed) = tokio::join!(waiting, streaming);
    if let Some(ended) = ended {
        *runs = ended?;
    }
    streamed
}
