//! The rules for a job's `env`.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
};

use super::{KeyField, KeyHalf, Variables, misplaced, place::Place};
use crate::rules::{self, Verdict, did_you_mean};

const FORMS: &str = "a plain value, {secretRef: NAME} or {apiKey: NAME, field: secret_key}";
/// How many unknown secrets, and how many unknown API keys, get a search for the name that was meant.
pub const MAX_SEARCHES: usize = 10;
/// What is longer may be a value, pasted where its name belongs.
const MAX_QUOTED_NAME_BYTES: usize = 32;

/// What a job's variables may refer to.
pub struct Sources<'a> {
    secrets: KnownNames<'a>,
    api_keys: KnownNames<'a>,
}

impl<'a> Sources<'a> {
    /// The sources for one reading of a file, whose jobs share its [`MAX_SEARCHES`].
    pub fn new(secrets: &'a BTreeSet<String>, api_keys: &'a BTreeSet<String>) -> Self {
        Self {
            secrets: KnownNames {
                names: secrets,
                refusal: "is not among the secrets given. Add it under workload.env in \
                          secrets.workload.yaml, or wherever the secrets come from.",
                hints: RefCell::default(),
            },
            api_keys: KnownNames {
                names: api_keys,
                refusal: "is not a declared API key. Add it under workload.scaleway.iam.apiKey.",
                hints: RefCell::default(),
            },
        }
    }
}

struct KnownNames<'a> {
    names: &'a BTreeSet<String>,
    /// Follows a name that is not among them.
    refusal: &'static str,
    /// The searches made so far, by the unknown name.
    hints: RefCell<BTreeMap<String, String>>,
}

impl KnownNames<'_> {
    fn check(&self, name: &str) -> Verdict {
        if self.names.contains(name) {
            return Ok(());
        }
        let hint = self.hint(name);
        if rules::is_usual_variable_name(name) && name.len() <= MAX_QUOTED_NAME_BYTES {
            Err(format!("{name:?} {}{hint}", self.refusal))
        } else {
            Err(format!("This name {}{hint}", self.refusal))
        }
    }

    fn hint(&self, unknown: &str) -> String {
        let mut hints = self.hints.borrow_mut();
        if !hints.contains_key(unknown) && hints.len() < MAX_SEARCHES {
            let hint = did_you_mean(unknown, self.names.iter().map(String::as_str));
            hints.insert(unknown.to_owned(), hint);
        }
        hints.get(unknown).cloned().unwrap_or_default()
    }
}

/// Reads `env`. A variable that is null, or whose value is refused, is left out.
pub fn read(env: &Place, sources: &Sources) -> Variables {
    misplaced::refuse_flattened_job(env);
    misplaced::refuse_flattened_secret(env);
    let mut variables = Variables::default();
    for (name, value) in env.entries() {
        if !value.is_given() {
            continue;
        }
        value.check(rules::variable_name(name));
        if value.as_text().is_some() {
            if let Some(text) = value.text(plain_value) {
                variables.env.insert(name.to_owned(), text);
            }
        } else if value.get("secretRef").is_given() {
            if let Some(secret) = secret_ref(&value, &sources.secrets) {
                variables.secret_refs.insert(name.to_owned(), secret);
            }
        } else if value.get("apiKey").is_given() {
            if let Some(half) = key_half(&value, &sources.api_keys) {
                variables.api_keys.insert(name.to_owned(), half);
            }
        } else {
            refuse_form(&value);
        }
    }
    variables
}

fn plain_value(text: &str) -> Verdict {
    if text.starts_with("secretRef:") {
        return Err("This would be plain text. Write a secret as {secretRef: NAME}.".to_owned());
    }
    rules::word(text)
}

fn secret_ref(value: &Place, secrets: &KnownNames) -> Option<String> {
    for (key, place) in value.entries() {
        match key {
            "secretRef" => {}
            "apiKey" | "field" if !place.is_given() => {}
            _ => place.refuse(format!("A secretRef stands alone. Expected {FORMS}.")),
        }
    }
    value.get("secretRef").text(|name| secrets.check(name))
}

fn key_half(value: &Place, api_keys: &KnownNames) -> Option<KeyHalf> {
    for (key, place) in value.entries() {
        match key {
            "apiKey" | "field" => {}
            "secretRef" if !place.is_given() => {}
            _ => place.refuse_as_unknown(key, &["apiKey", "field"]),
        }
    }
    let key = value.get("apiKey").text(|name| api_keys.check(name));
    let field = key_field(&value.get("field").required("field: secret_key"));
    Some(KeyHalf {
        key: key?,
        field: field?,
    })
}

fn key_field(field: &Place) -> Option<KeyField> {
    match field.as_text() {
        Some("access_key") => return Some(KeyField::AccessKey),
        Some("secret_key") => return Some(KeyField::SecretKey),
        Some(other) => {
            let hint = did_you_mean(other, ["access_key", "secret_key"]);
            field.refuse(format!("Expected access_key or secret_key.{hint}"));
        }
        None => field.refuse_shape("text"),
    }
    None
}

/// Refuses a value that has none of the [`FORMS`].
fn refuse_form(value: &Place) {
    if !value.is_map() {
        value.refuse_shape(FORMS);
    } else if misplaced::is_or_holds_a_job(value) {
        value.refuse(format!(
            "{} If it is text, such as JSON, put it in quotes.",
            misplaced::INSIDE_ANOTHER_JOB
        ));
    } else {
        value.refuse(format!("Expected {FORMS}.{}", form_hint(value)));
    }
}

/// The map's keys are not quoted, since they may be part of a value that lacks its quotes.
fn form_hint(map: &Place) -> String {
    for (key, _) in map.entries() {
        if key == "secretRef" || key == "apiKey" {
            return format!(" Its {key} is empty.");
        }
        let hint = did_you_mean(key, ["secretRef", "apiKey"]);
        if !hint.is_empty() {
            return hint;
        }
    }
    " If it is text, such as JSON, put it in quotes.".to_owned()
}
