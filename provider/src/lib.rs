//! A Terraform provider for Scaleway Serverless Jobs, and a command line that runs them.
//!
//! Imports point one way: `resources` and `cli` use `jobs`, which uses `scaleway`; `resources`
//! also uses `plugin`. `docs/guides/architecture.md` has the tour.

pub mod assumptions;
mod cli;
mod jobs;
mod plugin;
mod resources;
mod scaleway;
#[cfg(test)]
mod testing;

use std::{env, process::ExitCode};

/// Serves Terraform if that is who started the process, and otherwise runs the command line.
pub async fn main() -> ExitCode {
    if env::args_os().len() > 1 || !plugin::is_launched_by_terraform() {
        return cli::main().await;
    }
    match plugin::serve(resources::Scwjobs).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            // Terraform shows the first line of stdout when it is not a handshake.
            println!("{}: {error}", env!("CARGO_PKG_NAME"));
            ExitCode::FAILURE
        }
    }
}
