//! The command `doctor`.

mod consent;
mod progress;
mod report;

use std::{
    fs::{self, OpenOptions},
    io,
    path::{Path, PathBuf},
    process::ExitCode,
};

use scaleway::{Traffic, credentials::Credentials};

use self::progress::ProgressLine;
use super::{Account, Failure, connection::listen_for_signals, screen::Screen};
use crate::{
    doctor::{self, Check, DoctorName, Outcome, Sequel, recording},
    message::Message,
    platform::Platform,
};

// The comments on the fields are the text of `--help`.
#[derive(clap::Args)]
pub struct Arguments {
    /// Also try every assumption, on throwaway objects that are removed again. Takes a few minutes
    #[arg(long)]
    live: bool,
    /// Do not ask before making those objects
    #[arg(long, short, requires = "live")]
    yes: bool,
    /// Write the traffic to this file, without your account's names, ids and keys, for a bug report
    #[arg(long, value_name = "FILE", requires = "live")]
    record: Option<PathBuf>,
    /// Print the checks as JSON
    #[arg(long)]
    json: bool,
}

/// Prints every check. The status is 1 if any differs, if nothing was checked, or after Ctrl-C.
///
/// # Errors
/// If the user does not agree to what would be made, or the recording cannot be written.
pub async fn main(
    screen: &Screen,
    account: &Account,
    arguments: Arguments,
) -> Result<ExitCode, Failure> {
    if arguments.live && !arguments.yes {
        consent::require_a_terminal();
    }
    let (checks, recorded) = match account.set_up(screen) {
        Ok((platform, credentials)) => check(screen, &arguments, platform, &credentials).await?,
        Err(Failure(message)) => {
            let mut checks = doctor::without_settings(&message).checks;
            if arguments.live {
                checks.extend(doctor::skip_assumptions());
            }
            (checks, Ok(()))
        }
    };

    screen.clear_status();
    if arguments.json {
        screen.output(&report::json(&checks));
    } else {
        screen.output(&report::text(&checks, &arguments));
    }
    recorded?;
    if screen.interrupt.is_cancelled() {
        let detail = "Not everything was checked. Run the doctor again.";
        return Err(Failure(Message::new("Interrupted", detail)));
    }
    screen.flush();
    screen.check_output()?;
    let any_differs = checks.iter().any(|check| check.result == Outcome::Differs);
    let is_in_vain = !report::has_checked_anything(&checks, &arguments);
    Ok(ExitCode::from(u8::from(any_differs || is_in_vain)))
}

/// The checks, and whether the recording could be written.
async fn check(
    screen: &Screen,
    arguments: &Arguments,
    mut platform: Platform,
    credentials: &Credentials,
) -> Result<(Vec<Check>, Result<(), Failure>), Failure> {
    let traffic = Traffic::default();
    if let Some(path) = &arguments.record {
        let opened = OpenOptions::new().create(true).append(true).open(path);
        opened.map_err(|error| cannot_write(path, &error))?;
        platform = platform.with_client(platform.client.keeping(&traffic));
    }
    // Until something is made, Ctrl-C simply ends the process, as it should at a prompt.
    let sequel = if arguments.live {
        Sequel::Probes
    } else {
        Sequel::Nothing
    };
    let examination = doctor::examine(&platform, credentials, sequel).await;
    let mut checks = examination.checks;
    if !arguments.live {
        return Ok((checks, Ok(())));
    }
    let (true, Some(project)) = (examination.is_usable, credentials.project) else {
        checks.extend(doctor::skip_assumptions());
        return Ok((checks, Ok(())));
    };

    consent::obtain(screen, &platform, project, arguments.yes)?;
    listen_for_signals(screen, &platform);
    let name = DoctorName::new(project, platform.region());
    let progress = ProgressLine::new(screen);
    let listener = |step: doctor::Progress<'_>| progress.show(&step);
    let tried = doctor::try_assumptions(&platform, project, &name, &screen.interrupt, &listener);
    checks.extend(tried.await);

    let recorded = arguments.record.as_ref().map_or(Ok(()), |path| {
        let text = recording::render(&traffic.take(), credentials, &name);
        fs::write(path, text).map_err(|error| cannot_write(path, &error))
    });
    Ok((checks, recorded))
}

fn cannot_write(path: &Path, error: &io::Error) -> Failure {
    Failure(Message::new(
        "Cannot write the recording",
        format!(
            "{}: {error}. Give --record a file that can be written.",
            path.display()
        ),
    ))
}
