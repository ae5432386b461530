//! Replays traffic recorded against Scaleway, and compares statuses and bodies.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;
use std::{fs, iter};

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use uuid::Uuid;

use crate::support::{Api, pass};

/// Scenarios that are left out, and why.
const LEFT_OUT: &[(&str, &str)] = &[(
    "cockpit-source-basic-logs",
    "makes a custom data source; only those that Scaleway makes are emulated",
)];

/// Requests that are left out of a scenario, by a part of `METHOD path`, and why.
const LEFT_OUT_REQUESTS: &[(&str, &str, &str)] = &[
    (
        "policy-change-linked-entity",
        "/iam/v1alpha1/groups",
        "groups are not emulated",
    ),
    (
        "token-basic",
        "GET /cockpit/",
        "its `secret_key` is an artefact of masking: the key is given only on create",
    ),
    (
        "cli-container-logs-simple",
        "/loki/",
        "the lines are a container's, written beforehand",
    ),
];

/// Scenarios whose project already had Scaleway's data sources, which a run brings about here.
const AFTER_A_RUN: &[&str] = &[
    "cli-container-logs-simple",
    "cockpit-sources-data-source-default-sources",
];

/// Keys that the API has gained since the older recordings.
const NEWER_KEYS: &[&str] = &["srn", "current_month_usage"];

/// Keys whose value depends on where the API runs and what it was used for.
const LOCAL_KEYS: &[&str] = &["creation_ip", "url", "current_month_usage"];

/// Keys whose value the API makes up.
const GENERATED_KEYS: &[&str] = &["id", "secret_id", "access_key", "secret_key"];

#[derive(Deserialize)]
struct Exchange {
    method: String,
    path: String,
    query: String,
    request: Value,
    status: u16,
    response: Value,
}

#[tokio::test(start_paused = true)]
async fn answers_match_the_recordings() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/scaleway/recordings");
    let Ok(entries) = fs::read_dir(&folder) else {
        // Not `eprintln!`, which the test harness hides.
        let notice = format!("SKIPPED: no recordings to replay in {}\n", folder.display());
        return io::stderr().write_all(notice.as_bytes()).unwrap();
    };

    let (mut replayed, mut differences) = (0, Vec::new());
    for path in entries.map(|entry| entry.unwrap().path()) {
        let file_name = path.file_name().unwrap().to_str().unwrap();
        let Some(name) = file_name.strip_suffix(".jsonl") else {
            continue;
        };
        if LEFT_OUT.iter().all(|(scenario, _)| *scenario != name) {
            replayed += 1;
            let difference = replay(name, &fs::read_to_string(&path).unwrap())
                .await
                .err();
            differences.extend(difference.map(|it| format!("{name}: {it}")));
        }
    }
    assert!(replayed > 0, "{} holds no recording", folder.display());
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

async fn replay(name: &str, recording: &str) -> Result<(), String> {
    let api = Api::new();
    let mut ids = Ids::default();
    for (line, number) in recording.lines().zip(1..) {
        let exchange: Exchange = serde_json::from_str(line).map_err(|it| it.to_string())?;
        if number == 1 && AFTER_A_RUN.contains(&name) {
            let mut query = exchange.query.split('&');
            let project = query.find_map(|pair| pair.strip_prefix("project_id="));
            api.start(&api.job(json!({ "project_id": project })));
            pass(10).await;
        }
        let request = format!("{} {}", exchange.method, exchange.path);
        if LEFT_OUT_REQUESTS
            .iter()
            .any(|(it, part, _)| *it == name && request.contains(part))
        {
            continue;
        }

        // The recordings drop the polls that saw no change, so a read of runs may be repeated.
        let mut polls = if request.starts_with("GET") && request.contains("/job-runs") {
            15
        } else {
            0
        };
        while let Err(difference) = ids.replay(&api, &exchange) {
            if polls == 0 {
                return Err(format!("line {number}, {request}: {difference}"));
            }
            polls -= 1;
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }
    Ok(())
}

/// What the emulator made up in place of each recorded id or key.
#[derive(Default)]
struct Ids(HashMap<String, String>);

impl Ids {
    fn replay(&mut self, api: &Api, exchange: &Exchange) -> Result<(), String> {
        let target = self.translate(&format!("{}?{}", exchange.path, exchange.query));
        let body = self.translate(&exchange.request.to_string());
        let body = serde_json::from_str(&body).map_err(|it| it.to_string())?;
        let (status, answer) = api.call(&exchange.method, &target, body);
        if status != exchange.status {
            return Err(format!(
                "expected {}, got {status} {answer}",
                exchange.status
            ));
        }
        self.compare("", &exchange.response, &answer)
    }

    fn translate(&self, text: &str) -> String {
        let ids = self.0.iter();
        ids.fold(text.to_owned(), |text, (recorded, ours)| {
            text.replace(recorded, ours)
        })
    }

    fn compare(&mut self, key: &str, recorded: &Value, ours: &Value) -> Result<(), String> {
        let same = match (recorded, ours) {
            (Value::Object(recorded), Value::Object(ours)) => {
                let is_news = |key: &&String| {
                    !recorded.contains_key(*key) && !NEWER_KEYS.contains(&key.as_str())
                };
                if let Some(key) = ours.keys().find(is_news) {
                    return Err(format!("{key} was not recorded"));
                }
                // An id comes first, since other values can contain it.
                let mut entries: Vec<_> = recorded.iter().collect();
                entries.sort_by_key(|(key, _)| *key != "id");
                for (key, value) in entries {
                    self.compare(
                        key,
                        value,
                        ours.get(key).ok_or(format!("{key} is missing"))?,
                    )?;
                }
                true
            }
            (Value::Array(recorded), Value::Array(ours)) if recorded.len() == ours.len() => {
                iter::zip(recorded, ours).try_for_each(|(a, b)| self.compare(key, a, b))?;
                true
            }
            _ if LOCAL_KEYS.contains(&key) => !ours.is_null(),
            (Value::String(recorded), Value::String(ours)) => self.same_text(key, recorded, ours),
            _ => recorded == ours,
        };
        same.then_some(())
            .ok_or_else(|| format!("{key}: expected {recorded}, got {ours}"))
    }

    fn same_text(&mut self, key: &str, recorded: &str, ours: &str) -> bool {
        if key.ends_with("_at") && key != "expires_at" {
            return ours.ends_with('Z') && ours.parse::<Timestamp>().is_ok();
        }
        if GENERATED_KEYS.contains(&key) && !self.0.contains_key(recorded) {
            let is_new = self.0.values().all(|known| known != ours);
            self.0.insert(recorded.to_owned(), ours.to_owned());
            // A Cockpit token's key was masked with a UUID in one recording.
            let same_shape = recorded.len() == ours.len()
                || key == "secret_key" && Uuid::try_parse(recorded).is_ok();
            return is_new && same_shape;
        }
        self.translate(recorded) == ours
    }
}
