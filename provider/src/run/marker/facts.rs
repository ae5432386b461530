//! What a marker records after its family and its nonce.
//!
//! Each fact is a letter and a value, and dots part them. The first is a check of the family and of all the others.
//! Markers of earlier releases have no check, and only `c`, `a`, `e`, `x` and `r`.

use std::{collections::BTreeMap, fmt::Display};

use scaleway::runs::Run;
use serde::Serialize;

use super::{Marker, composed};
use crate::{platform::digest, run::Inputs};

/// How many hex digits stand for a value, and how many for a variable's name.
const DIGITS: usize = 12;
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
    /// `p`: for an update, what it [follows](crate::run::sequel).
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
            command: Some(Override::Command.digest(inputs)),
            args: Some(Override::Args.digest(inputs)),
            env: Some(Override::Env.digest(inputs)),
            names: Some(inputs.env.keys().map(|name| name_digest(name)).collect()),
            image: Some(short_digest(&image)),
            success_exit_codes: Some(success_exit_codes.to_vec()),
            ..Self::default()
        }
    }

    /// What the run's marker records. A run with no marker has no facts.
    pub fn on(run: &Run) -> Result<Self, Unreadable> {
        match Marker::on(run) {
            Some(marker) => Self::parse(marker).ok_or(Unreadable),
            None => Ok(Self::default()),
        }
    }

    fn parse(marker: &str) -> Option<Self> {
        let parts: Vec<&str> = marker.split('.').collect();
        let [family, _nonce, rest @ ..] = parts.as_slice() else {
            return None;
        };
        if let [first, checked @ ..] = rest
            && let Some(found) = first.strip_prefix('k')
        {
            let is_whole = found == check(family, &checked.join("."));
            return Self::of_parts(checked).filter(|_| is_whole);
        }

        let is_of_older_form = |part: &&str| {
            ["x", "r"].contains(part)
                || (part.starts_with(['c', 'a', 'e']) && part.len() == 1 + DIGITS)
        };
        let facts = Self::of_parts(rest).filter(|_| rest.iter().all(is_of_older_form))?;
        let always_had_env = family.starts_with("key2-") || family.starts_with("batch-");
        (facts.env.is_some() || !always_had_env).then_some(facts)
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

    /// As they follow the nonce in a marker of this `family`.
    pub(super) fn text(&self, family: &impl Display) -> String {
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
        format!("k{}.{checked}", check(&family.to_string(), &checked))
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

/// An input that a start lays over the job's own.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Override {
    Command,
    Args,
    Env,
}

impl Override {
    /// The overrides in which `run` differs from `inputs`.
    pub fn differing(inputs: &Inputs, run: &Run) -> Vec<Self> {
        let facts = Facts::on(run).unwrap_or_default();
        let mut differing = Vec::new();
        for (each, recorded) in [
            (Self::Command, facts.command),
            (Self::Args, facts.args),
            (Self::Env, facts.env),
        ] {
            let is_same = match recorded {
                Some(recorded) => {
                    recorded == each.digest(inputs) || recorded == each.digest_as_typed(inputs)
                }
                None => each.shows_on(run, inputs),
            };
            if !is_same {
                differing.push(each);
            }
        }
        differing
    }

    /// It does not depend on how accents are composed.
    pub(super) fn digest(self, inputs: &Inputs) -> String {
        let of_words = |words: &[String]| {
            short_digest(&Vec::from_iter(words.iter().map(|word| composed(word))))
        };
        match self {
            Self::Command => of_words(&inputs.command),
            Self::Args => of_words(&inputs.args),
            Self::Env => variables_digest(&inputs.env),
        }
    }

    /// As the command line of earlier releases recorded it.
    fn digest_as_typed(self, inputs: &Inputs) -> String {
        match self {
            Self::Command => short_digest(&inputs.command),
            Self::Args => short_digest(&inputs.args),
            Self::Env => short_digest(&inputs.env),
        }
    }

    /// A run shows its overrides merged with its job's values, so only what `inputs` set can be compared.
    fn shows_on(self, run: &Run, inputs: &Inputs) -> bool {
        let agree = |shown: &Option<Vec<String>>, wanted: &Vec<String>| {
            wanted.is_empty() || shown.as_ref().is_none_or(|shown| shown == wanted)
        };
        match self {
            Self::Command => agree(&run.startup_command, &inputs.command),
            Self::Args => agree(&run.args, &inputs.args),
            Self::Env => inputs
                .env
                .iter()
                .all(|(name, value)| run.environment_variables.get(name) == Some(value)),
        }
    }
}

fn variables_digest(variables: &BTreeMap<String, String>) -> String {
    let pairs = variables
        .iter()
        .map(|(name, value)| (name, composed(value)));
    short_digest(&BTreeMap::from_iter(pairs))
}

fn name_digest(name: &str) -> String {
    digest(&name)[..NAME_DIGITS].to_owned()
}

fn check(family: &str, facts: &str) -> String {
    short_digest(&(family, facts))
}

/// What stands for a value in a marker.
pub fn short_digest(value: &impl Serialize) -> String {
    digest(value)[..DIGITS].to_owned()
}
