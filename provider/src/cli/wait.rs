//! The command `wait`.

use scaleway::Id;

use super::{
    Account, Failure,
    connection::{FoundRun, find_run},
    screen::Screen,
};
use crate::run;

// The comments on the fields are the text of `--help`.
#[derive(clap::Args)]
pub struct Arguments {
    /// The run: <region>/<uuid> or a bare UUID
    run: Id,
}

/// Waits for the end of a run, through its retries. Ctrl-C leaves it going.
///
/// # Errors
/// Unless the run succeeds.
pub async fn main(screen: &Screen, account: &Account, arguments: Arguments) -> Result<(), Failure> {
    let FoundRun { platform, job, run } =
        find_run(&account.connect(screen)?, &arguments.run).await?;
    Ok(run::await_success(&platform, &job, run, &|event| screen.show(event)).await?)
}
