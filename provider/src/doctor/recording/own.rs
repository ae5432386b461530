//! Telling what is about the doctor's own objects from the rest of the account.

use std::{
    collections::{BTreeSet, HashSet},
    sync::LazyLock,
};

use regex_lite::Regex;
use scaleway::credentials::Credentials;
use serde_json::{Map, Value as Json, json};

use super::Line;
use crate::doctor::DoctorName;

/// A UUID with or without its hyphens, which is the form of a secret key too, or an access key.
pub static IDENTIFIER: LazyLock<Regex> = LazyLock::new(|| {
    let hex = |count: usize| format!("[0-9a-fA-F]{{{count}}}");
    let uuid = [8, 4, 4, 4, 12].map(hex).join("-");
    Regex::new(&format!("{uuid}|{}|SCW[A-Z0-9]{{17}}", hex(32))).expect("the pattern is valid")
});

const EPOCH: &str = "1970-01-01T00:00:00Z";

/// The lists of the APIs, by their key in an answer.
const LISTS: [&str; 11] = [
    "job_definitions",
    "job_runs",
    "triggers",
    "secrets",
    "versions",
    "applications",
    "policies",
    "rules",
    "api_keys",
    "tokens",
    "data_sources",
];
/// The fields that identify an object, and those that name the object that it is a part of.
const IDS: [&str; 3] = ["id", "secret_id", "access_key"];
const PARENTS: [&str; 2] = ["job_definition_id", "application_id"];

pub struct Own<'a> {
    doctor: &'a DoctorName,
    /// The project and the organization, which requests may name.
    scopes: Vec<String>,
    /// Those of the doctor's objects so far.
    ids: HashSet<String>,
    names_of_others: BTreeSet<String>,
}

impl<'a> Own<'a> {
    pub fn new(credentials: &Credentials, doctor: &'a DoctorName) -> Self {
        let scopes = credentials.project.iter().chain(&credentials.organization);
        Self {
            doctor,
            scopes: scopes.map(ToString::to_string).collect(),
            ids: HashSet::new(),
            names_of_others: BTreeSet::new(),
        }
    }

    /// The names of the objects that were dropped.
    pub fn names_of_others(self) -> BTreeSet<String> {
        self.names_of_others
    }

    /// The exchange as it would have been in an account with nothing else in it. `None` if it would not have
    /// happened there. Exchanges must come in their order.
    pub fn part_of(&mut self, mut line: Line) -> Option<Line> {
        let target = format!("{}?{}", line.path, line.query);
        let is_known =
            |id: &str| self.ids.contains(id) || self.scopes.iter().any(|scope| scope == id);
        if !IDENTIFIER
            .find_iter(&target)
            .all(|id| is_known(id.as_str()))
        {
            return None;
        }
        let Some(answer) = line.response.as_object_mut() else {
            return Some(line);
        };
        if line.method == "POST" {
            self.learn(answer);
        }
        let is_later_page = line
            .query
            .split('&')
            .any(|pair| pair.starts_with("page=") && pair != "page=1");
        let is_of_the_account = !line.query.contains("job_definition_id=")
            && self.scopes.iter().any(|scope| line.query.contains(scope));
        for list in LISTS {
            let Some(entries) = answer.get_mut(list).and_then(Json::as_array_mut) else {
                continue;
            };
            let listed = entries.len();
            entries.retain(|entry| self.claim(list, entry));
            let kept = entries.len();
            if kept < listed || is_of_the_account {
                if kept == 0 && is_later_page {
                    return None;
                }
                answer
                    .entry("total_count")
                    .and_modify(|total| *total = kept.into());
            }
        }
        let sources = answer.get_mut("data_sources").and_then(Json::as_array_mut);
        for source in sources
            .into_iter()
            .flatten()
            .filter_map(Json::as_object_mut)
        {
            // They tell how old the project is, and how much it logs.
            for (field, blank) in [
                ("created_at", json!(EPOCH)),
                ("updated_at", json!(EPOCH)),
                ("current_month_usage", json!(0)),
            ] {
                source.entry(field).and_modify(|value| *value = blank);
            }
        }
        if let Some(streams) = line
            .response
            .pointer_mut("/data/result")
            .and_then(Json::as_array_mut)
        {
            streams.retain_mut(|stream| self.keep_own_lines(stream));
        }
        Some(line)
    }

    fn learn(&mut self, object: &Map<String, Json>) {
        let ids = IDS.iter().filter_map(|field| object.get(*field)?.as_str());
        self.ids.extend(ids.map(str::to_owned));
    }

    /// Whether an entry of `list` is the doctor's. Its ids are learnt if so, and its name if not.
    fn claim(&mut self, list: &str, entry: &Json) -> bool {
        let name = entry["name"].as_str();
        let mut ids = IDS
            .iter()
            .chain(&PARENTS)
            .filter_map(|field| entry[field].as_str());
        let is_own = name.is_some_and(|name| name.starts_with(self.doctor.as_str()))
            || ids.any(|id| self.ids.contains(id))
            // A rule does not name its policy, which the request has done.
            || list == "rules"
            // Scaleway's own, which holds the doctor's logs.
            || list == "data_sources" && entry["origin"] == "scaleway";
        match entry.as_object() {
            Some(object) if is_own => self.learn(object),
            _ => self.names_of_others.extend(name.map(str::to_owned)),
        }
        is_own
    }

    /// Drops the lines of other runs. False if none is left.
    fn keep_own_lines(&self, stream: &mut Json) -> bool {
        let is_of_own_run = |json: &Json| {
            let text = json.to_string();
            IDENTIFIER
                .find_iter(&text)
                .any(|id| self.ids.contains(id.as_str()))
        };
        let is_labelled = is_of_own_run(&stream["stream"]);
        let Some(lines) = stream.get_mut("values").and_then(Json::as_array_mut) else {
            return false;
        };
        lines.retain(|line| is_labelled || is_of_own_run(line));
        !lines.is_empty()
    }
}
