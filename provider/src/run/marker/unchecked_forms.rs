//! The two forms of marker that have no check, and name no sender.
//!
//! | Form | Its work | Its facts |
//! |---|---|---|
//! | First | `key-` or `inputs-`, with a fast digest | None |
//! | Second | As now | `c`, `a`, `e`, `x` and `r`, of text as it was typed |

use std::collections::BTreeMap;

use icu_normalizer::DecomposingNormalizer;
use scaleway::runs::Run;
use serde::Serialize;

use super::digests::{DIGITS, composed, short_digest};
use crate::platform::digest;

/// Whether these are all the `facts` of a marker in one of these forms.
pub fn is_whole(work_id: &str, facts: &[&str]) -> bool {
    let is_known = |fact: &&str| {
        ["x", "r"].contains(fact) || (fact.starts_with(['c', 'a', 'e']) && fact.len() == 1 + DIGITS)
    };
    let is_second_form = work_id.starts_with("key2-") || work_id.starts_with("batch-");
    facts.iter().all(is_known)
        && (!is_second_form || facts.iter().any(|fact| fact.starts_with('e')))
}

/// What they have for the work under `key`. `present` gives today's text for a key in any spelling.
pub fn texts_of_key(key: &str, present: impl Fn(&str) -> String) -> Vec<String> {
    let usual = composed(key);
    let decomposed = DecomposingNormalizer::new_nfd().normalize(key);
    let mut texts = vec![format!("key-{}", digest(&usual))];
    if decomposed != usual {
        texts.extend([present(&decomposed), format!("key-{}", digest(&decomposed))]);
    }
    texts
}

/// What they have for work with triggers and no key, whose inputs have this `fast` digest.
pub fn texts_of_inputs(fast: &str) -> Vec<String> {
    vec![format!("inputs-{fast}")]
}

/// Whether the second form has `recorded` this value.
pub fn is_as_typed(recorded: &str, value: &impl Serialize) -> bool {
    recorded == short_digest(value)
}

/// For the first form. A run shows its overrides merged with its job's values, so only what is set can be compared.
pub fn shows_words(shown: Option<&[String]>, words: &[String]) -> bool {
    words.is_empty() || shown.is_none_or(|shown| shown == words)
}

/// Like [`shows_words`], for variables.
pub fn shows_variables(run: &Run, variables: &BTreeMap<String, String>) -> bool {
    variables
        .iter()
        .all(|(name, value)| run.environment_variables.get(name) == Some(value))
}
