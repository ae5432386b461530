//! Comparing the emulator's answer with a recorded one.

use std::collections::HashMap;

use jiff::Timestamp;
use serde_json::{Map, Value};
use uuid::Uuid;

/// Keys that the API has gained since the older recordings.
const NEWER_KEYS: &[&str] = &["srn", "current_month_usage"];
/// Keys whose value depends on where and when the API runs, and what it was used for.
const LOCAL_KEYS: &[&str] = &[
    "creation_ip",
    "url",
    "current_month_usage",
    "run_duration",
    "stats",
];
/// Keys whose value the API makes up.
const GENERATED_KEYS: &[&str] = &["id", "secret_id", "access_key", "secret_key"];
/// Stands for text that was kept out of the recording.
const REMOVED: &str = "[redacted]";
/// How many characters of a value are shown.
const SHOWN: usize = 300;

/// What the emulator made up in place of each recorded id or key.
#[derive(Default)]
pub struct Ids(HashMap<String, String>);

/// A place in an answer.
struct Field<'a> {
    /// As in `job_runs[0].state`.
    path: String,
    /// The last key on the way.
    key: &'a str,
}

impl Field<'_> {
    fn member<'k>(&self, key: &'k str) -> Field<'k> {
        let dot = if self.path.is_empty() { "" } else { "." };
        let path = format!("{}{dot}{}", self.path, key.escape_debug());
        Field { path, key }
    }

    fn item(&self, index: usize) -> Self {
        let path = format!("{}[{index}]", self.path);
        Self { path, ..*self }
    }

    fn differs(&self, recorded: &str, ours: &str) -> Vec<String> {
        let name = if self.path.is_empty() {
            "body"
        } else {
            &self.path
        };
        vec![format!(
            "{name}: recorded {recorded:.SHOWN$}, emulated {ours:.SHOWN$}"
        )]
    }
}

impl Ids {
    /// The emulator's id for a recorded one.
    pub fn ours(&self, recorded: &str) -> Option<Uuid> {
        self.0.get(recorded)?.parse().ok()
    }

    pub fn learn(&mut self, recorded: &str, ours: &str) {
        self.0.insert(recorded.to_owned(), ours.to_owned());
        if Uuid::try_parse(recorded).is_ok() {
            self.0
                .insert(recorded.replace('-', ""), ours.replace('-', ""));
        }
    }

    /// Puts the emulator's ids in place of the recorded ones, with and without hyphens.
    pub fn translate(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for (recorded, ours) in &self.0 {
            if text.len() >= recorded.len() && text.contains(recorded) {
                text = text.replace(recorded, ours);
            }
        }
        text
    }

    /// A line for each difference between two statuses with their bodies. Learns the new ids in them.
    pub fn compare(&mut self, recorded: (u16, &Value), ours: (u16, &Value)) -> Vec<String> {
        let field = |path: &str| Field {
            path: path.to_owned(),
            key: "",
        };
        if recorded.0 == ours.0 {
            return self.values(&field(""), recorded.1, ours.1);
        }
        let describe = |(status, body): (u16, &Value)| match status {
            ..300 => status.to_string(),
            _ => format!("{status} {body}"),
        };
        field("status").differs(&describe(recorded), &describe(ours))
    }

    fn values(&mut self, field: &Field, recorded: &Value, ours: &Value) -> Vec<String> {
        let is_same = match (recorded, ours) {
            _ if LOCAL_KEYS.contains(&field.key) => !ours.is_null() || recorded.is_null(),
            (Value::Object(recorded), Value::Object(ours)) => {
                return self.objects(field, recorded, ours);
            }
            (Value::Array(recorded), Value::Array(ours)) => {
                return self.lists(field, recorded, ours);
            }
            (Value::String(recorded), Value::String(ours)) if field.key == "values" => {
                return self.log_entries(field, recorded, ours);
            }
            (Value::String(recorded), Value::String(ours)) => {
                self.is_same_text(field.key, recorded, ours)
            }
            _ => recorded == ours,
        };
        if is_same {
            return Vec::new();
        }
        field.differs(&recorded.to_string(), &ours.to_string())
    }

    fn objects(
        &mut self,
        field: &Field,
        recorded: &Map<String, Value>,
        ours: &Map<String, Value>,
    ) -> Vec<String> {
        let mut differences = Vec::new();
        // An id comes first, since other values can contain it.
        let mut entries: Vec<_> = recorded.iter().collect();
        entries.sort_by_key(|(key, _)| *key != "id");
        for (key, value) in entries {
            let member = field.member(key);
            differences.extend(match ours.get(key) {
                Some(ours) => self.values(&member, value, ours),
                None => member.differs(&value.to_string(), "no such key"),
            });
        }
        for (key, value) in ours {
            if !recorded.contains_key(key) && !NEWER_KEYS.contains(&key.as_str()) {
                differences.extend(field.member(key).differs("no such key", &value.to_string()));
            }
        }
        differences
    }

    fn lists(&mut self, field: &Field, recorded: &[Value], ours: &[Value]) -> Vec<String> {
        let mut differences = Vec::new();
        if recorded.len() != ours.len() {
            let count = |list: &[Value]| format!("a list of {}", list.len());
            differences = field.differs(&count(recorded), &count(ours));
        }
        for (index, entry) in recorded.iter().enumerate() {
            // Jobs that were made side by side may have been answered in another order.
            let counterpart = if field.key == "job_definitions" {
                let id = self.translate(entry["id"].as_str().unwrap_or_default());
                ours.iter().find(|job| job["id"] == id).or(ours.get(index))
            } else {
                ours.get(index)
            };
            if let Some(counterpart) = counterpart {
                differences.extend(self.values(&field.item(index), entry, counterpart));
            }
        }
        differences
    }

    /// A log line's time, or the line, which may be JSON within the string.
    fn log_entries(&mut self, field: &Field, recorded: &str, ours: &str) -> Vec<String> {
        let parse = |text: &str| serde_json::from_str(text).unwrap_or_else(|_| Value::from(text));
        let line = Field {
            path: field.path.clone(),
            key: "",
        };
        match (parse(recorded), parse(ours)) {
            (Value::Number(_), Value::Number(_)) => Vec::new(),
            (recorded, ours) => self.values(&line, &recorded, &ours),
        }
    }

    fn is_same_text(&mut self, key: &str, recorded: &str, ours: &str) -> bool {
        if recorded.contains(REMOVED) {
            return true;
        }
        if key.ends_with("_at") && key != "expires_at" {
            return ours.ends_with('Z') && ours.parse::<Timestamp>().is_ok();
        }
        if GENERATED_KEYS.contains(&key) && !recorded.is_empty() && !self.0.contains_key(recorded) {
            if self.0.values().any(|known| known == ours) {
                return false;
            }
            // A Cockpit token's key was masked with a UUID in one of Scaleway's recordings.
            let has_same_shape = recorded.len() == ours.len()
                || key == "secret_key" && Uuid::try_parse(recorded).is_ok();
            if has_same_shape {
                self.learn(recorded, ours);
            }
            return has_same_shape;
        }
        self.translate(recorded) == ours
    }
}
