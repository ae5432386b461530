//! Saying what `doctor --live` will make, and asking first.

use std::io::{self, IsTerminal};

use clap::error::ErrorKind;
use uuid::Uuid;

use crate::{
    cli::{
        Failure,
        screen::{Screen, paragraph},
    },
    message::Message,
    platform::Platform,
};

fn what_it_makes() -> String {
    let objects = [
        "24 jobs, and 9 runs of a few seconds with 0.12 vCPU and 128 MiB, at most 5 at once. Three fail on \
         purpose, which may set off an alert.",
        "2 secrets with meaningless values, which may count toward the quota for 7 days more.",
        "1 Cockpit token that can read the project's logs.",
        "2 IAM applications, 2 policies and 2 API keys. One key may manage the project's jobs and read its \
         secrets: it never leaves this process, and expires in 15 minutes.",
    ];
    let afterwards = "All are named scwjobs-doctor-*, and are removed within a few minutes. So is what an earlier \
        doctor left here. Nothing else is changed. One probe sends 110 reads at once.";
    let objects = objects.map(|text| paragraph("  - ", text)).concat();
    format!("{objects}\n{}", paragraph("", afterwards))
}

/// Ends the process as bad usage if there is nobody to ask.
pub fn require_a_terminal() {
    if io::stdin().is_terminal() && io::stderr().is_terminal() {
        return;
    }
    let message = format!(
        "there is no terminal to ask on, so nothing was made.\nAdd --yes to let `doctor --live` make:\n\n{}",
        what_it_makes()
    );
    clap::Error::raw(ErrorKind::MissingRequiredArgument, message).exit()
}

/// Says what will be made, and asks unless `is_given`.
///
/// # Errors
/// If the answer is not yes.
pub fn obtain(
    screen: &Screen,
    platform: &Platform,
    project: Uuid,
    is_given: bool,
) -> Result<(), Failure> {
    let place = format!(
        "In the project {project} in {}, at {}, this makes:",
        platform.region(),
        platform.client.route()
    );
    screen.remark(&format!("{}\n{}\n", paragraph("", &place), what_it_makes()));
    if is_given {
        return Ok(());
    }
    screen.remark("Go on? [y/N] ");
    screen.flush();
    let answer = io::stdin().lines().next().and_then(Result::ok);
    match answer.unwrap_or_default().trim().to_lowercase().as_str() {
        "y" | "yes" => Ok(()),
        _ => Err(Failure(Message::new(
            "Nothing was made",
            "Without --live, the doctor only reads.",
        ))),
    }
}
