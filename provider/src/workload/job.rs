//! The rules for one entry under `job`.

use std::collections::BTreeSet;

use super::{Job, KeyHalf, Variables, document::Sources, place::Place};
use crate::{
    job::defaults,
    rules::{self, Verdict, did_you_mean, require},
    schedule,
};

const DEFAULT_STORAGE: i64 = 10_240;
const DEFAULT_TIMEOUT: &str = "1h";
const KEYS: [&str; 13] = [
    "name", "image", "command", "args", "cpu", "memory", "storage", "timeout", "retries",
    "schedule", "timezone", "env", "version",
];
const FIELDS: [&str; 2] = ["access_key", "secret_key"];
const FORMS: &str = "a plain value, {secretRef: NAME} or {apiKey: NAME, field: secret_key}";

/// `name` is absent if it was refused. The rest is checked all the same.
pub fn read(entry: &Place, name: Option<String>, sources: &Sources) -> Option<Job> {
    if !entry.expect_map() {
        return None;
    }
    for (key, place) in entry.entries().filter(|(key, _)| !KEYS.contains(key)) {
        match key {
            "project_id" if !place.is_given() => {}
            "project_id" => place.refuse(
                "A job cannot choose its project. Remove this key, and set `project_id` on the \
                 module or the provider.",
            ),
            _ => place.refuse_as_unknown(key, &KEYS),
        }
    }
    let image = entry.get("image");
    let image = image.required("image: ghcr.io/example/tool:1.4.2");
    let image = image.text(|image| rules::image(image).and(rules::pinned(image)));
    let size = |key, default| entry.get(key).number(rules::size).unwrap_or(default);
    let timeout = entry.get("timeout");
    let timeout = timeout.text(|text| rules::timeout(text.parse()?));
    let (schedule, timezone) = (entry.get("schedule"), entry.get("timezone"));

    Some(Job {
        command: entry.get("command").texts(rules::word),
        args: entry.get("args").texts(rules::word),
        cpu: size("cpu", defaults::CPU),
        memory: size("memory", defaults::MEMORY),
        storage: size("storage", DEFAULT_STORAGE),
        timeout: timeout.unwrap_or_else(|| DEFAULT_TIMEOUT.to_owned()),
        retries: entry.get("retries").number(rules::retries).unwrap_or(0),
        schedule: schedule.text(schedule::grammar),
        timezone: timezone.text(|name| schedule::time_zone(name).map(drop)),
        variables: variables(&entry.get("env"), sources),
        // Last, so that the fields above are checked before either can return.
        name: name?,
        image: image?,
    })
}

fn variables(env: &Place, sources: &Sources) -> Variables {
    let mut all = Variables::default();
    for (name, value) in env.entries().filter(|(_, value)| value.is_given()) {
        value.check(rules::variable_name(name));
        let name = name.to_owned();
        if value.is_text() {
            let text = value.text(|text| {
                require(!text.starts_with("secretRef:"), || {
                    "This would be plain text. Write a secret as {secretRef: NAME}.".to_owned()
                })?;
                rules::word(text)
            });
            all.env.extend(text.map(|text| (name, text)));
        } else if value.get("secretRef").is_given() {
            let secret = secret_ref(&value, sources.secrets);
            all.secret_refs.extend(secret.map(|secret| (name, secret)));
        } else if value.get("apiKey").is_given() {
            let half = key_half(&value, &sources.api_keys);
            all.api_keys.extend(half.map(|half| (name, half)));
        } else {
            refuse_form(&value);
        }
    }
    all
}

/// The keys are not quoted, since they may be part of a value that lacks its quotes.
fn refuse_form(value: &Place) {
    if !value.is_map() {
        value.expected::<()>(FORMS);
        return;
    }
    let mut hints = (value.entries()).map(|(key, place)| match key {
        "secretRef" | "apiKey" if !place.is_given() => format!(" Its {key} is empty."),
        _ => did_you_mean(key, ["secretRef", "apiKey"]),
    });
    let hint = hints.find(|hint| !hint.is_empty());
    let hint = hint.unwrap_or_else(|| " If it is text, such as JSON, put it in quotes.".to_owned());
    value.refuse(format!("Expected {FORMS}.{hint}"));
}

fn secret_ref(value: &Place, secrets: &BTreeSet<String>) -> Option<String> {
    for (key, place) in value.entries().filter(|(key, _)| *key != "secretRef") {
        match key {
            "apiKey" | "field" if !place.is_given() => {}
            _ => place.refuse(format!("A secretRef stands alone. Expected {FORMS}.")),
        }
    }
    value.get("secretRef").text(|name| {
        let remedy = "Add it under workload.env in secrets.workload.yaml, or wherever the \
                      secrets come from.";
        among(secrets, name, "is not among the secrets given", remedy)
    })
}

fn key_half(value: &Place, keys: &BTreeSet<String>) -> Option<KeyHalf> {
    for (key, place) in value.entries() {
        match key {
            "apiKey" | "field" => {}
            "secretRef" if !place.is_given() => {}
            _ => place.refuse_as_unknown(key, &["apiKey", "field"]),
        }
    }
    let key = value.get("apiKey").text(|name| {
        let remedy = "Add it under workload.scaleway.iam.apiKey.";
        among(keys, name, "is not a declared API key", remedy)
    });
    let field = value.get("field").required("field: secret_key");
    let field = field.text(|field| {
        require(FIELDS.contains(&field), || {
            let hint = did_you_mean(field, FIELDS);
            format!("Expected access_key or secret_key.{hint}")
        })
    });
    Some(KeyHalf {
        key: key?,
        field: field?,
    })
}

fn among(known: &BTreeSet<String>, name: &str, problem: &str, remedy: &str) -> Verdict {
    require(known.contains(name), || {
        let hint = did_you_mean(name, known.iter().map(String::as_str));
        // What does not look like a name may be a value, pasted where its name belongs.
        let is_name = rules::is_usual_variable_name(name) && name.len() <= 32;
        match is_name {
            true => format!("{name:?} {problem}. {remedy}{hint}"),
            false => format!("This name {problem}. {remedy}{hint}"),
        }
    })
}
