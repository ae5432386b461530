//! The checks, as people and as programs read them.

use serde::Serialize;

use super::Arguments;
use crate::{
    assumptions::{ASSUMPTIONS, Stakes, probed},
    cli::screen::paragraph,
    doctor::{Check, Outcome},
};

/// The width of the longest [`word`], and of the gap after it.
const COLUMN: usize = 13;
/// The checks without which there are no others.
const PRELIMINARY: [&str; 2] = ["credentials", "api"];

pub fn json(checks: &[Check]) -> String {
    #[derive(Serialize)]
    struct Report<'a> {
        checks: &'a [Check],
    }
    serde_json::to_string_pretty(&Report { checks }).expect("checks are plain data")
}

pub fn word(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Holds => "holds",
        Outcome::Differs => "DIFFERS",
        Outcome::NotChecked => "not checked",
    }
}

/// A paragraph for each check, and then the verdict. Those that were not checked for one reason share theirs.
pub fn text(checks: &[Check], arguments: &Arguments) -> String {
    let mut text = String::new();
    for check in checks {
        let is_alike = |other: &Check| {
            other.name == check.name
                || (check.result == Outcome::NotChecked && other.detail == check.detail)
        };
        let alike = names(checks, is_alike);
        if alike.first() == Some(&check.name) {
            let head = format!("{:COLUMN$}", word(check.result));
            text += &paragraph(&head, &format!("{}: {}", alike.join(", "), check.detail));
        }
    }

    let count = |outcome| names(checks, |check| check.result == outcome).len();
    text += &format!(
        "\nHolds: {}. Differs: {}. Not checked: {}.\n",
        count(Outcome::Holds),
        count(Outcome::Differs),
        count(Outcome::NotChecked)
    );
    for sentence in verdict(checks, arguments) {
        text += &paragraph("", &sentence);
    }
    text.trim_end().to_owned()
}

fn names(checks: &[Check], wanted: impl Fn(&Check) -> bool) -> Vec<&'static str> {
    let picked = checks.iter().filter(|check| wanted(check));
    picked.map(|check| check.name).collect()
}

/// `None` for a check that is no assumption's.
fn stakes(check: &Check) -> Option<Stakes> {
    let assumption = ASSUMPTIONS.iter().find(|each| each.name == check.name)?;
    Some(assumption.stakes)
}

/// Whether any of what was asked for was seen: with `--live` an assumption, and else more than that the API answers.
pub fn has_checked_anything(checks: &[Check], arguments: &Arguments) -> bool {
    let is_asked_for = |check: &Check| match arguments.live {
        true => stakes(check).is_some(),
        false => !PRELIMINARY.contains(&check.name),
    };
    checks
        .iter()
        .any(|check| check.result != Outcome::NotChecked && is_asked_for(check))
}

/// What it all comes to, and what to do next.
fn verdict(checks: &[Check], arguments: &Arguments) -> Vec<String> {
    let is_fatal =
        |check: &&Check| check.result == Outcome::Differs && PRELIMINARY.contains(&check.name);
    if let Some(check) = checks.iter().find(is_fatal) {
        return vec![format!(
            "Nothing else could be checked, and nothing was made or written. {}",
            check.detail
        )];
    }

    let mut sentences = Vec::new();
    for (level, meaning) in [
        (
            Some(Stakes::Promise),
            "Work could be skipped or doubled on this account. Before you rely on the provider, read",
        ),
        (
            Some(Stakes::Trouble),
            "Some applies may fail with the cause, take longer or lack a log, because of",
        ),
        (Some(Stakes::Harmless), "These differences are harmless"),
        (None, "These need your attention"),
    ] {
        let differing = names(checks, |check| {
            check.result == Outcome::Differs && stakes(check) == level
        });
        if !differing.is_empty() {
            sentences.push(format!("{meaning}: {}.", differing.join(", ")));
        }
    }
    if !has_checked_anything(checks, arguments) {
        sentences.push("Nothing was checked, so this says nothing of the account. Mend the causes above, and run the doctor again.".to_owned());
    }
    if !arguments.live {
        sentences.push("Nothing was changed. `doctor --live` also tries what the provider assumes of Scaleway.".to_owned());
        return sentences;
    }

    let assumptions = |outcome| {
        names(checks, |check| {
            check.result == outcome && stakes(check).is_some()
        })
        .len()
    };
    let total = probed().count();
    if assumptions(Outcome::Holds) == total {
        sentences.push(format!(
            "All {total} assumptions that have a probe hold: this account behaves as the provider was tested for. \
             The other {} are harmless, and are not tried.",
            ASSUMPTIONS.len() - total
        ));
    }
    if let unchecked @ 1.. = assumptions(Outcome::NotChecked) {
        sentences.push(format!(
            "This is no full answer: {unchecked} of {total} assumptions were not checked, for the reasons above."
        ));
    }
    match (&arguments.record, assumptions(Outcome::Differs)) {
        (None, 0) => {}
        (None, _) => sentences.push(
            "Please report what differs, with the file that `--record FILE` writes.".to_owned(),
        ),
        (Some(path), 0) => sentences.push(format!("The recording is in {}.", path.display())),
        (Some(path), _) => sentences.push(format!(
            "Please report what differs, and attach {}.",
            path.display()
        )),
    }
    sentences
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ending(doubts: &[(&str, Outcome)]) -> String {
        let all = probed().map(|each| each.name).chain(["api", "log-tokens"]);
        let check = |name| Check {
            name,
            result: doubts
                .iter()
                .find(|it| it.0 == name)
                .map_or(Outcome::Holds, |it| it.1),
            detail: "Seen.".to_owned(),
        };
        let arguments = Arguments {
            live: true,
            yes: true,
            record: None,
            json: false,
        };
        verdict(&all.map(check).collect::<Vec<_>>(), &arguments).join("\n")
    }

    #[test]
    fn the_verdict_says_how_much_the_differences_matter_and_what_is_still_unknown() {
        let differing = [
            "runs-show-variables",
            "latest-enabled",
            "iam-tags",
            "log-tokens",
        ];
        let endings = [
            ending(&[]),
            ending(&differing.map(|name| (name, Outcome::Differs))),
            ending(&[("timeout-fails", Outcome::NotChecked)]),
            ending(&[("api", Outcome::Differs)]),
        ];
        insta::assert_snapshot!(endings.join("\n\n"));
    }
}
