//! What a marker records after its work id and its nonce.
//!
//! Each fact is a letter and a value, and dots part them. The first is a check of the work id and of all the others.

use std::{collections::BTreeMap, fmt::Display};

use scaleway::runs::Run;

use super::{
    digests::{short_digest, variables_digest, words_digest},
    text::marker_on,
    unchecked_forms,
};
use crate::{platform::digest, run::Inputs};

/// How many hex digits stand for a variable's name.
const NAME_DIGITS: usize = 6;

/// What is known of a start. A fact that is `None` was not recorded.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Facts {
    /// `c`: a digest of the command that the start set itself.
    pub(super) command: Option<String>,
    /// `a`: a digest of the arguments that it set itself.
    pub(super) args: Option<String>,
    /// `e`: a digest of the variables that it set itself.
    pub(super) env: Option<String>,
    /// `v`: a digest of the name of each of those.
    pub(super) names: Option<String>,
    /// `i`: a digest of the job's image.
    pub(super) image: Option<String>,
    /// `s`: the exit codes that count as success.
    pub success_exit_codes: Option<Vec<i64>>,
    /// `p`: for an update, what it [follows](crate::run::generations).
    pub follows: Option<String>,
    /// `x`: it gives way to earlier starts.
    pub is_exclusive: bool,
    /// `r`: it does again what has succeeded, so that the earlier success does not stand for it.
    pub(super) is_again: bool,
}

/// A marker that was edited or cut short, or that a later release wrote.
#[derive(Debug, PartialEq)]
pub struct Unreadable;

impl Facts {
    /// Those that every start records.
    pub(super) fn new(inputs: &Inputs, success_exit_codes: &[i64], image: &str) -> Self {
        Self {
            command: Some(words_digest(&inputs.command)),
            args: Some(words_digest(&inputs.args)),
            env: Some(variables_digest(&inputs.env)),
            names: Some(inputs.env.keys().map(|name| name_digest(name)).collect()),
            image: Some(short_digest(&image)),
            success_exit_codes: Some(success_exit_codes.to_vec()),
            ..Self::default()
        }
    }

    /// What the run's marker records. A run with no marker has no facts.
    pub fn on(run: &Run) -> Result<Self, Unreadable> {
        match marker_on(run) {
            Some(marker) => Self::parse(marker).ok_or(Unreadable),
            None => Ok(Self::default()),
        }
    }

    fn parse(marker: &str) -> Option<Self> {
        let parts: Vec<&str> = marker.split('.').collect();
        let [work_id, _nonce, rest @ ..] = parts.as_slice() else {
            return None;
        };
        if let [first, checked @ ..] = rest
            && let Some(found) = first.strip_prefix('k')
        {
            let is_whole = found == check(work_id, &checked.join("."));
            return Self::of_parts(checked).filter(|_| is_whole);
        }

        Self::of_parts(rest).filter(|_| unchecked_forms::is_whole(work_id, rest))
    }

    fn of_parts(parts: &[&str]) -> Option<Self> {
        let mut facts = Self::default();
        for part in parts {
            match part.split_at_checked(1)? {
                ("c", value) => facts.command = Some(value.to_owned()),
                ("a", value) => facts.args = Some(value.to_owned()),
                ("e", value) => facts.env = Some(value.to_owned()),
                ("v", value) => facts.names = Some(value.to_owned()),
                ("i", value) => facts.image = Some(value.to_owned()),
                ("p", value) => facts.follows = Some(value.to_owned()),
                ("s", codes) => {
                    let codes = codes.split('-').map(|code| code.parse().ok());
                    facts.success_exit_codes = Some(codes.collect::<Option<_>>()?);
                }
                ("x", "") => facts.is_exclusive = true,
                ("r", "") => facts.is_again = true,
                _ => return None,
            }
        }
        Some(facts)
    }

    /// As they follow the nonce in a marker of this `work_id`.
    pub(super) fn text(&self, work_id: &impl Display) -> String {
        let codes = self.success_exit_codes.as_ref().map(|codes| {
            let codes: Vec<_> = codes.iter().map(i64::to_string).collect();
            codes.join("-")
        });
        let values = [
            ('c', self.command.as_deref()),
            ('a', self.args.as_deref()),
            ('e', self.env.as_deref()),
            ('v', self.names.as_deref()),
            ('i', self.image.as_deref()),
            ('s', codes.as_deref()),
            ('p', self.follows.as_deref()),
            ('x', self.is_exclusive.then_some("")),
            ('r', self.is_again.then_some("")),
        ];
        let parts: Vec<_> = values
            .into_iter()
            .filter_map(|(letter, value)| Some(format!("{letter}{}", value?)))
            .collect();
        let checked = parts.join(".");
        format!("k{}.{checked}", check(&work_id.to_string(), &checked))
    }

    /// Whether the job had this image at the start, if that was recorded.
    pub fn had_image(&self, image: &str) -> Option<bool> {
        Some(*self.image.as_ref()? == short_digest(&image))
    }

    /// Those of a run's `shown` variables that its start set itself, if that was recorded and they bear it out.
    pub fn own_among(&self, shown: &BTreeMap<String, String>) -> Option<BTreeMap<String, String>> {
        let names = self.names.as_ref()?.as_bytes();
        let mut own = shown.clone();
        own.retain(|name, _| {
            let wanted = name_digest(name);
            names
                .chunks(NAME_DIGITS)
                .any(|each| each == wanted.as_bytes())
        });
        (self.env == Some(variables_digest(&own))).then_some(own)
    }
}

fn name_digest(name: &str) -> String {
    digest(&name)[..NAME_DIGITS].to_owned()
}

fn check(work_id: &str, facts: &str) -> String {
    short_digest(&(work_id, facts))
}
