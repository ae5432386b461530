//! Replacing the ids, keys and values in an exchange, and removing all text that is not known to be harmless.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    mem,
    sync::LazyLock,
};

use regex_lite::{Captures, Regex};
use scaleway::{Secret, credentials::Credentials};
use serde_json::Value as Json;
use uuid::Uuid;

use super::{Line, own::IDENTIFIER};
use crate::doctor::DoctorName;

const REMOVED: &str = "[redacted]";

/// The fields in which the API gives its own words for things.
const VOCABULARY: [&str; 23] = [
    "action",
    "argument_name",
    "current_state",
    "detected_level",
    "job_timeout",
    "method",
    "origin",
    "permission_sets_scope_type",
    "precondition",
    "reason",
    "region",
    "resource",
    "resource_type",
    "resultType",
    "run_duration",
    "scopes",
    "service_name",
    "srn",
    "state",
    "status",
    "stream",
    "timezone",
    "type",
];
/// The fields with sentences.
const PROSE: [&str; 3] = ["message", "help_message", "error_message"];
/// The doctor's own name stands for its project too.
const DOCTOR: &str = "scwjobs-doctor-0000000000000000";

/// What in a sentence may be the account's: quoted text, an email address or an IP address.
static PRIVATE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#""[^"]*"|`[^`]*`|\B'[^']*'\B|\S+@\S+|\b\d{1,3}(\.\d{1,3}){3}\b|[0-9a-fA-F]*(:[0-9a-fA-F]*){3,}"#;
    Regex::new(pattern).expect("the pattern is valid")
});

pub struct Disguise<'a> {
    doctor: &'a DoctorName,
    /// What stands for each id and access key. A UUID is looked up with hyphens, in lower case.
    stand_ins: HashMap<String, String>,
    /// What stands for each secret key and token.
    keys: HashMap<String, String>,
    /// The text that the doctor has sent.
    sent: HashSet<String>,
    /// Matches the names of the account's other objects.
    others: Vec<Regex>,
}

impl<'a> Disguise<'a> {
    /// `keys` are those that requests were sent with.
    pub fn new<'k>(
        credentials: &Credentials,
        doctor: &'a DoctorName,
        keys: impl Iterator<Item = &'k Secret>,
        names_of_others: BTreeSet<String>,
    ) -> Self {
        // A name that begins another is sorted before it, and the longer one must go first.
        let names = names_of_others.iter().rev().filter(|name| !name.is_empty());
        let others = names.filter_map(|name| {
            let edge = |end: Option<char>| {
                if end.is_some_and(|it| it.is_ascii_alphanumeric()) {
                    r"\b"
                } else {
                    ""
                }
            };
            let (start, end) = (edge(name.chars().next()), edge(name.chars().last()));
            Regex::new(&format!("{start}{}{end}", regex_lite::escape(name))).ok()
        });
        let mut disguise = Self {
            doctor,
            stand_ins: HashMap::new(),
            keys: HashMap::new(),
            sent: HashSet::from([String::new()]),
            others: others.collect(),
        };
        for (scope, number) in [(credentials.organization, 2), (credentials.project, 1)] {
            if let Some(id) = scope {
                let stand_in = numbered_uuid('a', number);
                disguise.stand_ins.insert(id.to_string(), stand_in);
            }
        }
        for key in keys {
            disguise.key(&key.expose_text());
        }
        disguise
    }

    pub fn apply(&mut self, line: &mut Line) {
        line.path = self.replace_ids(&line.path);
        line.query = self.replace_ids(&line.query);
        self.note_sent(&line.request);
        self.json(&mut line.request, "");
        self.json(&mut line.response, "");
    }

    fn note_sent(&mut self, json: &Json) {
        match json {
            Json::String(text) => drop(self.sent.insert(text.clone())),
            Json::Array(items) => items.iter().for_each(|item| self.note_sent(item)),
            Json::Object(fields) => {
                self.sent.extend(fields.keys().cloned());
                fields.values().for_each(|value| self.note_sent(value));
            }
            Json::Null | Json::Bool(_) | Json::Number(_) => {}
        }
    }

    /// Disguises the value of `field`. A whole body has the empty name, so one that is no JSON, such as a
    /// proxy's page, is removed.
    fn json(&mut self, json: &mut Json, field: &str) {
        match json {
            Json::String(text) => *text = self.text(field, text),
            Json::Array(items) => items.iter_mut().for_each(|item| self.json(item, field)),
            Json::Object(fields) => {
                for (name, mut value) in mem::take(fields) {
                    self.json(&mut value, &name);
                    fields.insert(self.field_name(&name), value);
                }
            }
            Json::Null | Json::Bool(_) | Json::Number(_) => {}
        }
    }

    /// The keys of a map may be anything, and the API's own are plain words.
    fn field_name(&mut self, name: &str) -> String {
        let is_plain = name.starts_with(|first: char| first.is_ascii_lowercase())
            && name
                .chars()
                .all(|each| each.is_ascii_alphanumeric() || each == '_');
        if is_plain || self.sent.contains(name) {
            return self.replace_ids(name);
        }
        REMOVED.to_owned()
    }

    /// What is recorded for the text of a field.
    fn text(&mut self, field: &str, text: &str) -> String {
        match field {
            "secret_key" => self.key(text),
            // Zeros, in base64, so that the size stays.
            "data" => text.replace(|digit| digit != '=', "A"),
            "values" => self.log_entry(text),
            _ if PROSE.contains(&field) => self.prose(text),
            _ if self.is_harmless(field, text) => self.replace_ids(text),
            _ => REMOVED.to_owned(),
        }
    }

    fn is_harmless(&self, field: &str, text: &str) -> bool {
        VOCABULARY.contains(&field)
            || field.ends_with("_at") && text.parse::<jiff::Timestamp>().is_ok()
            || self.sent.contains(text)
            || text.starts_with(self.doctor.as_str())
            || IDENTIFIER
                .find(text)
                .is_some_and(|id| id.len() == text.len())
    }

    /// A line's time, or the line, which may be JSON within the string.
    fn log_entry(&mut self, text: &str) -> String {
        match serde_json::from_str(text) {
            Ok(Json::Number(_)) => text.to_owned(),
            Ok(mut wrapper @ Json::Object(_)) => {
                self.json(&mut wrapper, "");
                wrapper.to_string()
            }
            _ => self.prose(text),
        }
    }

    fn prose(&mut self, text: &str) -> String {
        let text = PRIVATE.replace_all(text, REMOVED);
        let mut text = self.replace_ids(&text);
        for name in &self.others {
            text = name.replace_all(&text, REMOVED).into_owned();
        }
        text
    }

    fn key(&mut self, key: &str) -> String {
        if key.is_empty() {
            return String::new();
        }
        let number = self.keys.len() + 1;
        let stand_in = match Uuid::try_parse(key) {
            Ok(_) => numbered_uuid('f', number),
            Err(_) => format!("FAKE_TOKEN_{number:053}"),
        };
        self.keys.entry(key.to_owned()).or_insert(stand_in).clone()
    }

    fn replace_ids(&mut self, text: &str) -> String {
        let mut text = text.replace(self.doctor.as_str(), DOCTOR);
        for (key, stand_in) in &self.keys {
            text = text.replace(key, stand_in);
        }
        let replace = |found: &Captures| self.stand_in(&found[0]);
        IDENTIFIER.replace_all(&text, replace).into_owned()
    }

    fn stand_in(&mut self, id: &str) -> String {
        if self.keys.values().any(|stand_in| stand_in.contains(id)) {
            return id.to_owned();
        }
        let number = self.stand_ins.len() + 1;
        let Ok(uuid) = Uuid::try_parse(id) else {
            let access_key = self.stand_ins.entry(id.to_owned());
            return access_key.or_insert(format!("SCWFAKE{number:013}")).clone();
        };
        let stand_in = self.stand_ins.entry(uuid.to_string());
        let stand_in = stand_in.or_insert(numbered_uuid('b', number));
        if id.contains('-') {
            stand_in.clone()
        } else {
            stand_in.replace('-', "")
        }
    }
}

fn numbered_uuid(letter: char, number: usize) -> String {
    format!(
        "{}-0000-4000-8000-{number:012}",
        String::from(letter).repeat(8)
    )
}
