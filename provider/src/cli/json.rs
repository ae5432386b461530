//! The JSON of `--command`, `--args` and `--env`.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::rules;

const COMMAND_USAGE: &str = r#"--command takes a JSON array such as '["sh", "-c", "echo hi"]'"#;
const ARGS_USAGE: &str = r#"--args takes a JSON array such as '["--since", "1d"]'"#;
const ENV_USAGE: &str = r#"--env takes a JSON object such as '{"DRY_RUN": true}'"#;

/// Bad usage. It never quotes a value, and so keeps only the position of serde's error, which may.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("{usage}.")]
    WrongShape { usage: &'static str },
    #[error(
        "{usage}, and this is not valid JSON at line {line}, column {column}. Check the shell's quoting."
    )]
    NotJson {
        usage: &'static str,
        line: usize,
        column: usize,
    },
    #[error("{flag}, item {number}: {reason}")]
    Argument {
        flag: &'static str,
        number: usize,
        reason: String,
    },
    #[error("--env, {name:?}: {reason}")]
    Variable { name: String, reason: String },
}

/// The words of `--args`. `None` if it is absent or blank.
///
/// # Errors
/// Unless it is an array of strings, numbers and booleans that a command line can hold.
pub fn args(json: Option<&str>) -> Result<Option<Vec<String>>, Error> {
    words(json, "--args", ARGS_USAGE)
}

/// Like [`args`], for `--command`.
///
/// # Errors
/// As for [`args`].
pub fn command(json: Option<&str>) -> Result<Option<Vec<String>>, Error> {
    words(json, "--command", COMMAND_USAGE)
}

fn words(
    json: Option<&str>,
    flag: &'static str,
    usage: &'static str,
) -> Result<Option<Vec<String>>, Error> {
    let Some(items) = parse::<Option<Vec<&RawValue>>>(json, usage)? else {
        return Ok(None);
    };
    let mut words = Vec::new();
    for (index, item) in items.into_iter().enumerate() {
        let word = word(item).map_err(|reason| Error::Argument {
            flag,
            number: index + 1,
            reason,
        })?;
        words.push(word);
    }
    Ok(Some(words))
}

/// The variables of `--env`, less those that are null. There are none if it is absent or blank.
///
/// # Errors
/// Unless it is an object of strings, numbers and booleans, under names that a variable can have.
pub fn env(json: Option<&str>) -> Result<BTreeMap<String, String>, Error> {
    let entries: BTreeMap<String, &RawValue> = parse(json, ENV_USAGE)?;
    let mut variables = BTreeMap::new();
    for (name, value) in entries {
        if value.get() == "null" {
            continue;
        }
        match rules::variable_name(&name).and_then(|()| word(value)) {
            Ok(value) => variables.insert(name, value),
            Err(reason) => return Err(Error::Variable { name, reason }),
        };
    }
    Ok(variables)
}

fn parse<'a, T: Deserialize<'a> + Default>(
    json: Option<&'a str>,
    usage: &'static str,
) -> Result<T, Error> {
    // CI passes an input that was left out as an empty string.
    let json = json.unwrap_or_default();
    if json.trim().is_empty() {
        return Ok(T::default());
    }
    serde_json::from_str(json).map_err(|error| {
        if error.is_data() {
            return Error::WrongShape { usage };
        }
        Error::NotJson {
            usage,
            line: error.line(),
            column: error.column(),
        }
    })
}

/// A string's content, or a number or boolean as it was typed.
fn word(value: &RawValue) -> Result<String, String> {
    let typed = value.get();
    if typed == "null" || typed.starts_with(['[', '{']) {
        return Err("Expected a string, a number or a boolean.".to_owned());
    }
    let word = if typed.starts_with('"') {
        serde_json::from_str(typed).map_err(|_| "It is not valid Unicode.")?
    } else {
        typed.to_owned()
    };
    rules::word(&word)?;
    Ok(word)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn numbers_and_booleans_keep_their_text() {
        let json = r#"{"A": 1.10, "B": true, "C": "x\ny", "D": null, "E": 1e3}"#;
        let expected = [("A", "1.10"), ("B", "true"), ("C", "x\ny"), ("E", "1e3")];
        let expected = expected.map(|(name, value)| (name.to_owned(), value.to_owned()));
        assert_eq!(env(Some(json)), Ok(expected.into()));
        assert_eq!(args(Some(" ")), Ok(None));
    }

    #[test]
    fn the_wrong_shape_is_named_without_its_content() {
        let of_args = |json| args(Some(json)).unwrap_err().to_string();
        let of_env = |json| env(Some(json)).unwrap_err().to_string();
        let cases = [
            (of_args(r#"{"a": "hunter2"}"#), "--args takes a JSON array"),
            (of_args(r#"["a", ["hunter2"]]"#), "--args, item 2"),
            (of_env(r#"{"A": {"hunter2": 1}}"#), "--env, \"A\""),
            (of_env("{A: 1}"), "not valid JSON at line 1, column 2"),
            (of_env(r#""hunter2""#), "--env takes a JSON object"),
        ];
        for (message, expected) in cases {
            assert!(message.contains(expected), "{message}");
            assert!(!message.contains("hunter2"), "{message}");
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_words_come_through(words in proptest::collection::vec("[^\0]{0,12}", 0..5)) {
            prop_assert_eq!(args(Some(&serde_json::json!(words).to_string())), Ok(Some(words)));
        }
    }
}
