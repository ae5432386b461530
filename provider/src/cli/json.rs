//! The JSON of `--args` and `--env`. Errors never quote a value.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::rules;

fn parse<'a, T: Deserialize<'a> + Default>(
    json: Option<&'a str>,
    expected: &str,
) -> Result<T, String> {
    // CI passes an input that was left out as an empty string.
    let Some(json) = json.filter(|json| !json.trim().is_empty()) else {
        return Ok(T::default());
    };
    serde_json::from_str(json).map_err(|error| match error.is_data() {
        true => format!("{expected}."),
        false => format!(
            "{expected}, and this is not valid JSON at line {}, column {}. Check the shell's quoting.",
            error.line(),
            error.column()
        ),
    })
}

/// A string's content, or a number or boolean as it was typed.
fn text(value: &RawValue) -> Result<String, String> {
    match value.get() {
        quoted if quoted.starts_with('"') => {
            serde_json::from_str(quoted).map_err(|_| "It is not valid Unicode.".to_owned())
        }
        other if other.starts_with(['[', '{', 'n']) => {
            Err("Expected a string, a number or a boolean.".to_owned())
        }
        scalar => Ok(scalar.to_owned()),
    }
}

pub fn args(json: Option<&str>) -> Result<Vec<String>, String> {
    let items: Vec<&RawValue> = parse(
        json,
        r#"--args takes a JSON array such as '["--since", "1d"]'"#,
    )?;
    let words = (1..).zip(items).map(|(number, item): (usize, _)| {
        let word = text(item).and_then(|word| rules::word(&word).map(|()| word));
        word.map_err(|reason| format!("--args, item {number}: {reason}"))
    });
    words.collect()
}

/// A null entry is left out.
pub fn env(json: Option<&str>) -> Result<BTreeMap<String, String>, String> {
    let entries: BTreeMap<String, &RawValue> = parse(
        json,
        r#"--env takes a JSON object such as '{"DRY_RUN": true}'"#,
    )?;
    let variables = entries
        .into_iter()
        .filter(|(_, value)| value.get() != "null")
        .map(|(name, value)| {
            let value = rules::variable_name(&name).and(text(value));
            match value.and_then(|value| rules::word(&value).map(|()| value)) {
                Ok(value) => Ok((name, value)),
                Err(reason) => Err(format!("--env, {name:?}: {reason}")),
            }
        });
    variables.collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn numbers_and_booleans_keep_their_text() {
        let parsed = env(Some(
            r#"{"A": 1.10, "B": true, "C": "x\ny", "D": null, "E": 1e3}"#,
        ))
        .unwrap();
        let expected = [("A", "1.10"), ("B", "true"), ("C", "x\ny"), ("E", "1e3")];
        assert_eq!(
            parsed,
            expected.map(|(k, v)| (k.to_owned(), v.to_owned())).into()
        );
        assert_eq!(args(Some(" ")), Ok(Vec::new()));
    }

    #[test]
    fn the_wrong_shape_is_named_without_its_content() {
        assert!(
            args(Some(r#"{"a": "hunter2"}"#))
                .unwrap_err()
                .starts_with("--args takes a JSON array")
        );
        assert!(
            args(Some(r#"["a", ["b"]]"#))
                .unwrap_err()
                .starts_with("--args, item 2")
        );
        assert!(
            env(Some(r#"{"A": {}}"#))
                .unwrap_err()
                .starts_with("--env, \"A\"")
        );
        assert!(
            env(Some("{A: 1}"))
                .unwrap_err()
                .contains("not valid JSON at line 1, column 2")
        );
        assert!(!env(Some(r#""hunter2""#)).unwrap_err().contains("hunter2"));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_words_come_through(words in proptest::collection::vec("[^\0]{0,12}", 0..5)) {
            prop_assert_eq!(args(Some(&serde_json::json!(words).to_string())), Ok(words));
        }
    }
}
