//! The wording for a wait that ended before its runs did.

use scaleway::{GoDuration, Halt};

use super::{about_next_try, about_not_started, about_other_replicas, choose, with_kept_output};
use crate::{
    message::{Audience, Explain, Message, api},
    run::error::{Abandoned, Fate, NextTry, Purpose, WaitError},
};

/// How many awaited runs are named.
pub const NAMED: usize = 5;

impl Explain for Abandoned {
    fn explain(&self, audience: Audience) -> Message {
        let awaited = awaited(&self.source);
        let opening = match self.source.halt {
            Some(Halt::Cancelled) => format!("Interrupted while waiting for {awaited}."),
            Some(Halt::TimedOut(limit)) => format!(
                "Gave up after {} of waiting for {awaited}.{}",
                GoDuration(limit),
                choose(audience, " Raise `timeouts` if it needs longer.", "")
            ),
            None => format!("Lost sight of {awaited}."),
        };
        let detail = followed_by_failures(opening, &self.source, audience)
            + &about_not_started(self.not_started);
        let mut message =
            Message::new(self.to_string(), detail).and(fate(&self.fate, self.next_try, audience));
        if self.succeeded > 0 {
            message = message.and(format!(
                "{} of the replicas had succeeded. {}",
                self.succeeded,
                about_other_replicas(self.next_try)
            ));
        }
        with_kept_output(message, &self.kept)
    }
}

fn fate(fate: &Fate, next_try: NextTry, audience: Audience) -> String {
    match fate {
        Fate::Stopped => "The run was stopped.".to_owned(),
        Fate::LeftGoing => format!(
            "The run was left going. {}",
            about_next_try(next_try, audience)
        ),
        Fate::Stopping(error) => {
            // A run that is being stopped is not picked up.
            let next_try = match next_try {
                NextTry::PicksUpUnfinished => NextTry::RunsAgain,
                other => other,
            };
            let opening = "The run was asked to stop, and has not ended yet.".to_owned();
            format!(
                "{}\n\nIt may still succeed. {}",
                followed_by_failures(opening, error, audience),
                about_next_try(next_try, audience)
            )
        }
        Fate::NotStopped(error) => format!(
            "The run could not be stopped. {}\n\nIt may still be going. {}",
            causes(error, audience),
            about_next_try(next_try, audience)
        ),
    }
}

/// What it means that a wait for other runs failed.
pub fn consequence(purpose: Purpose, error: &WaitError, audience: Audience) -> String {
    let awaited = awaited(error);
    match purpose {
        Purpose::Stop | Purpose::Watch => format!("Still going: {awaited}."),
        Purpose::Exclusive => format!(
            "Nothing was started: {} waits for {awaited}.",
            choose(audience, "`exclusive`", "an exclusive run")
        ),
    }
}

/// The runs that had not ended, with their states.
pub fn awaited(error: &WaitError) -> String {
    let mut named: Vec<_> = error
        .awaited
        .iter()
        .take(NAMED)
        .map(|run| format!("run {run}"))
        .collect();
    if error.awaited.len() > NAMED {
        named.push(format!("{} more", error.awaited.len() - NAMED));
    }
    named.join(", ")
}

/// What ended the wait, and the failures that it had ridden out until then.
pub fn causes(error: &WaitError, audience: Audience) -> String {
    let mut lines = vec![api::describe(&error.source, audience)];
    lines.extend(earlier_failures(error, audience));
    lines.join("\n")
}

/// Like [`causes`], after an `opening` that already tells of any halt.
fn followed_by_failures(opening: String, error: &WaitError, audience: Audience) -> String {
    let mut lines = vec![opening];
    if !matches!(error.source, scaleway::Error::Halted(_)) {
        lines.push(api::describe(&error.source, audience));
    }
    lines.extend(earlier_failures(error, audience));
    lines.join("\n")
}

/// The failures before the last, unless they only repeat it.
fn earlier_failures(error: &WaitError, audience: Audience) -> Vec<String> {
    let last = api::describe(&error.source, audience);
    let earlier = [
        ("Before that, a stop was refused.", &error.refused_stop),
        ("Before that, a poll failed.", &error.failed_poll),
    ];
    let mut lines = Vec::new();
    for (opening, failure) in earlier {
        let Some(failure) = failure else {
            continue;
        };
        let cause = api::describe(failure, audience);
        if cause != last {
            lines.push(format!("{opening} {cause}"));
        }
    }
    lines
}
