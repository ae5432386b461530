//! The command `pipeline`.

use std::process::ExitCode;

use super::{
    Account, Failure,
    connection::{find_job, find_own_run},
    screen::Screen,
};
use crate::pipeline::{self, Outcome, Overlap, Step};

// The comments on the fields are the text of `--help`.
#[derive(clap::Args)]
pub struct Arguments {
    /// What to do if an earlier run of the pipeline, or any run of one of its steps, is going
    #[arg(long, value_enum, default_value = "skip")]
    overlap: Overlap,
    /// The steps in their order, each by its name or id
    #[arg(value_name = "JOB", required = true)]
    steps: Vec<String>,
}

/// Runs the steps in order. As a job, a skip is never a success.
///
/// # Errors
/// If a step cannot be found, and then nothing is started. Or if one does not succeed.
pub async fn main(
    screen: &Screen,
    account: &Account,
    arguments: Arguments,
) -> Result<ExitCode, Failure> {
    let platform = account.connect(screen)?;
    let mut steps = Vec::new();
    for name in &arguments.steps {
        let (platform, job) = find_job(&platform, name).await?;
        steps.push(Step { platform, job });
    }
    let inside = find_own_run(&platform).await?;
    let listener = |event| screen.show(event);
    Ok(
        match pipeline::run(&steps, arguments.overlap, inside.as_ref(), &listener).await? {
            Outcome::Skipped if inside.is_some() => ExitCode::FAILURE,
            Outcome::Skipped | Outcome::Done => ExitCode::SUCCESS,
        },
    )
}
