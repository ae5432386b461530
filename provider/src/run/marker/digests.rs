//! What stands for values in a marker.

use std::{borrow::Cow, collections::BTreeMap};

use icu_normalizer::ComposingNormalizer;
use serde::Serialize;

use crate::{platform::digest, run::Inputs};

/// How many hex digits stand for a value.
pub const DIGITS: usize = 12;

pub fn short_digest(value: &impl Serialize) -> String {
    digest(value)[..DIGITS].to_owned()
}

pub fn words_digest(words: &[String]) -> String {
    short_digest(&Vec::from_iter(words.iter().map(|word| composed(word))))
}

pub fn variables_digest(variables: &BTreeMap<String, String>) -> String {
    let pairs = variables
        .iter()
        .map(|(name, value)| (name, composed(value)));
    short_digest(&BTreeMap::from_iter(pairs))
}

/// The text in Unicode's composed form, in which Terraform gives every string.
pub fn composed(text: &str) -> Cow<'_, str> {
    ComposingNormalizer::new_nfc().normalize(text)
}

/// The digest of every input but the idempotency key.
pub fn digest_without_key(inputs: &Inputs) -> String {
    let Inputs {
        job,
        command,
        args,
        env,
        replicas,
        triggers,
        idempotency_key: _,
        // Only a repeat has one, and that takes its work id from the run.
        deprecated_command: _,
        // It only decides whether a start is refused.
        emptied: _,
    } = inputs;
    digest(&(job, command, args, env, replicas, triggers))
}
