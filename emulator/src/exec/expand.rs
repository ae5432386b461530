//! Kubernetes' expansion of variables in a command.

use std::collections::BTreeMap;

use regex::Captures;

use crate::wire::check::{Pattern, pattern};

static REFERENCE: Pattern = pattern!(r"\$\$|\$\(([^)]*)\)");

/// Replaces `$(NAME)` by its value and `$$` by `$`. An unknown name stays as it is written, and
/// values are not expanded in turn.
pub fn expand(word: &str, variables: &BTreeMap<String, String>) -> String {
    let replace = |found: &Captures| match found.get(1) {
        None => "$".to_owned(),
        Some(name) => variables
            .get(name.as_str())
            .map_or(&found[0], String::as_str)
            .to_owned(),
    };
    REFERENCE.replace_all(word, replace).into_owned()
}
