//! A Terraform provider for Scaleway Serverless Jobs, and a command line that runs them.
//!
//! There is a folder for each thing that users name, and imports between folders point one way.
//! `contributing/architecture.md` has the tour.

pub mod assumptions;
mod batch;
mod cli;
mod deploy;
mod doctor;
mod identity;
mod image;
mod job;
mod job_secrets;
mod message;
mod monitor;
mod pipeline;
mod platform;
mod provider;
mod references;
mod rules;
mod run;
mod runner;
mod schedule;
mod secret;
mod secret_store;
mod status;
mod terraform;
#[cfg(test)]
mod testing;
#[cfg(test)]
mod tests;
mod trigger;
mod wiring;
mod workload;

use std::{env, process::ExitCode};

/// Serves Terraform if that is who started the process, and otherwise runs the command line.
pub async fn main() -> ExitCode {
    if env::args_os().len() > 1 || !plugin::is_launched_by_terraform() {
        return cli::main().await;
    }
    match plugin::serve(provider::Scwjobs).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            // Terraform shows the first line of stdout when it is not a handshake.
            println!("{}: {}", env!("CARGO_PKG_NAME"), scaleway::chain(&error));
            ExitCode::FAILURE
        }
    }
}
