//! Replays traffic recorded against Scaleway, and compares statuses and bodies.

use std::fs;
use std::path::Path;

use scwjobs_emulator::replay::{self, Exchange};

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

#[test]
#[ignore = "needs ../shared beside the checkout, and then `make test` runs it"]
fn with_shared_recordings_the_answers_match() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/scaleway/recordings");
    let entries = fs::read_dir(&folder).unwrap();

    let (mut replayed, mut differences) = (0, Vec::new());
    for path in entries.map(|entry| entry.unwrap().path()) {
        let file_name = path.file_name().unwrap().to_str().unwrap();
        let Some(name) = file_name.strip_suffix(".jsonl") else {
            continue;
        };
        if LEFT_OUT.iter().all(|(scenario, _)| *scenario != name) {
            replayed += 1;
            let mut recording = replay::parse(&fs::read_to_string(&path).unwrap()).unwrap();
            recording.retain(|exchange| !is_left_out(name, exchange));
            let found = replay::differences(&recording, &[]);
            differences.extend(found.iter().map(|it| format!("{name}: {it}")));
        }
    }
    assert!(replayed > 0, "{} holds no recording", folder.display());
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

fn is_left_out(name: &str, exchange: &Exchange) -> bool {
    let request = format!("{} {}", exchange.method, exchange.path);
    let mut left_out = LEFT_OUT_REQUESTS.iter();
    left_out.any(|(scenario, part, _)| *scenario == name && request.contains(part))
}
