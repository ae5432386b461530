//! A recording holds nothing of the account, and replays.

use std::sync::{Arc, Mutex};

use regex::Regex;
use scaleway::Traffic;
use scwjobs_emulator::{Fault, Latency, Reading, replay};

use super::*;
use crate::{
    doctor::recording::render,
    testing::{answer, inject},
};

/// The checks of the assumptions, and the recording.
pub async fn record(mut doctor: Doctor) -> (Vec<Check>, String) {
    let traffic = Traffic::default();
    doctor.client = doctor.client.keeping(&traffic);
    doctor.examine().await;
    let checks = doctor.try_all().await;
    let recording = render(
        &traffic.take(),
        &credentials(&doctor.emulator),
        &doctor.name,
    );
    (checks, recording)
}

pub fn differences(recording: &str, readings: &[Reading]) -> Vec<String> {
    let recording = replay::parse(recording).unwrap();
    let differences = replay::differences(&recording, readings);
    differences.iter().map(ToString::to_string).collect()
}

/// Every id and key is one of the numbered stand-ins, and no canary is there.
#[track_caller]
pub fn assert_disguised(recording: &str, keys: &[String]) {
    assert!(!recording.to_lowercase().contains("canary"));
    for key in keys {
        assert!(!recording.contains(key));
    }
    let ids = Regex::new(
        "[0-9a-f]{8}-?[0-9a-f]{4}-?4[0-9a-f]{3}-?[0-9a-f]{4}-?[0-9a-f]{12}|SCW[A-Z0-9]{17}",
    )
    .unwrap();
    let stand_in =
        Regex::new("^((a{8}|b{8}|f{8})-?0000-?4000-?8000-?000000000|SCWFAKE0000000000)[0-9]{3}$")
            .unwrap();
    assert!(ids.find_iter(recording).count() > 500);
    for id in ids.find_iter(recording) {
        assert!(stand_in.is_match(id.as_str()), "{}", id.as_str());
    }
}

#[tokio::test(start_paused = true)]
async fn a_recording_holds_nothing_of_the_account_and_replays_without_a_difference() {
    for (seed, latency) in [
        (1, Latency::None),
        (2, Latency::Recorded),
        (3, Latency::Uneven),
        (4, Latency::Uneven),
    ] {
        let emulator = executing(seed);
        let mut keys = furnish(&emulator).await;
        // The doctor removes these, which are not its own.
        let killed = Doctor::new(&emulator);
        assert!(
            tokio::time::timeout(Duration::from_secs(3), killed.try_all())
                .await
                .is_err()
        );
        // What stands for the project is the same in this doctor's name.
        keys.push(killed.name.as_str()[..23].to_owned());

        emulator.set_latency(latency);
        let (_, recording) = record(Doctor::new(&emulator)).await;
        for call in emulator.calls() {
            let sent = ["x-auth-token", "x-token"].map(|name| call.headers.get(name));
            keys.extend(
                sent.into_iter()
                    .flatten()
                    .map(|key| key.to_str().unwrap().to_owned()),
            );
        }
        keys.sort();
        keys.dedup();
        assert_disguised(&recording, &keys);
        assert_eq!(differences(&recording, &[]), [""; 0], "{latency:?}");

        for line in recording.lines() {
            let line: serde_json::Map<String, Json> = serde_json::from_str(line).unwrap();
            let mut fields: Vec<_> = line.keys().collect();
            fields.sort();
            assert_eq!(
                fields,
                [
                    "method", "ms", "path", "query", "request", "response", "status"
                ]
            );
            let value = line["request"]["data"].as_str().unwrap_or_default();
            assert!(
                value
                    .trim_end_matches('=')
                    .bytes()
                    .all(|digit| digit == b'A')
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_replay_says_what_differs_and_agrees_under_the_reading_that_was_met() {
    let emulator = executing(5);
    emulator.set_readings([Reading::NoLatestEnabled]);
    let (_, recording) = record(Doctor::new(&emulator)).await;
    let found = differences(&recording, &[]);
    assert!(found[0].contains("status: recorded 400"), "{found:?}");
    assert_eq!(
        differences(&recording, &[Reading::NoLatestEnabled]),
        [""; 0]
    );
}

#[tokio::test(start_paused = true)]
async fn what_a_server_adds_or_echoes_stays_out() {
    let emulator = executing(6);
    let keys = furnish(&emulator).await;
    let account = emulator.account().clone();
    let theirs = emulator.snapshot();
    let log = Arc::new(Mutex::new(Json::Null));
    let _fault = inject(&emulator, {
        let (emulator, log) = (emulator.clone(), log.clone());
        move |call| {
            let key = call.headers.values().find(|value| value.is_sensitive());
            let key = key.unwrap().to_str().unwrap();
            let echo = format!(
                "{key} of {} in {} clashes with canary-billing ({}) of \"Canary Prod\", by bob@canary.example at 10.1.2.3",
                account.access_key,
                account.project_id.to_uppercase(),
                text(&theirs.definitions[0]["id"]).replace('-', "")
            );
            match (call.method.as_str(), call.path.rsplit('/').next()?) {
                ("GET", "job-limits") => Some(answer(
                    400,
                    json!({ "message": echo, "owner": "canary@example.com", "fields": { &account.project_id: 1, "Canary Inc": 2 } }),
                )),
                ("GET", "query_range") if call.query.contains("forward") => Some(answer(
                    502,
                    format!("<h1>proxy.canary.example</h1> {echo}").into(),
                )),
                // A list that ignores its filter, and a field that is new.
                ("GET", "triggers") => Some(answer(
                    200,
                    json!({ "triggers": theirs.triggers, "total_count": 3 }),
                )),
                ("GET", "query_range") => {
                    let path = format!("{}?{}", call.path, call.query);
                    let (_, mut body) = emulator.call_as(key, "GET", &path, Json::Null);
                    body["data"]["result"][0]["stream"]["project_name"] = "Canary Inc".into();
                    let other = json!({ "stream": { "job": "canary" }, "values": [["1", "canary-output"]] });
                    body["data"]["result"].as_array_mut()?.push(other);
                    *log.lock().unwrap() = body.clone();
                    Some(answer(200, body))
                }
                _ => None::<Fault>,
            }
        }
    });
    let doctor = Doctor::new(&emulator);
    let (_, recording) = record(doctor).await;
    assert!(log.lock().unwrap().to_string().contains("Canary Inc"));
    assert!(recording.contains("clashes with [redacted]") && recording.contains("FAKE_TOKEN_"));
    assert_disguised(&recording, &keys);
    assert!(!recording.contains("10.1.2.3"));
    assert!(!recording.contains(&emulator.account().project_id.to_uppercase()));
    assert_eq!(
        emulator.snapshot().triggers.len(),
        3,
        "a list that ignores its filter cost a trigger"
    );
}

#[tokio::test(start_paused = true)]
async fn a_list_that_is_the_same_after_a_write_stays_in_the_recording() {
    let emulator = executing(7);
    let stale = Arc::new(Mutex::new(Json::Null));
    let _fault = inject(&emulator, {
        let emulator = emulator.clone();
        move |call| {
            if call.method != "GET"
                || !call.path.ends_with("/job-definitions")
                || !call.query.ends_with("=1000")
            {
                return None;
            }
            let (_, list) =
                emulator.call("GET", &format!("{}?{}", call.path, call.query), Json::Null);
            let mut stale = stale.lock().unwrap();
            let is_due = list["total_count"] == 2 && !stale.is_null();
            let earlier =
                std::mem::replace(&mut *stale, if is_due { Json::Null } else { list.clone() });
            (is_due && earlier["total_count"] == 1).then(|| answer(200, earlier))
        }
    });
    let (checks, recording) = record(Doctor::new(&emulator)).await;
    assert_eq!(having(Outcome::Differs, &checks), ["prompt-lists"]);
    let found = differences(&recording, &[]);
    assert!(
        found[0].contains("job_definitions: recorded a list of 1, emulated a list of 2"),
        "{found:?}"
    );
}

#[tokio::test(start_paused = true)]
async fn a_recording_that_ctrl_c_cut_short_replays_too() {
    for seconds in [1, 3, 5, 7, 8, 10, 12] {
        let emulator = executing(8);
        emulator.set_latency(Latency::Recorded);
        let doctor = Doctor::new(&emulator);
        let interrupt = doctor.interrupt.clone();
        let ctrl_c = async {
            sleep(Duration::from_secs(seconds)).await;
            interrupt.cancel();
        };
        let ((_, recording), ()) = tokio::join!(Box::pin(record(doctor)), ctrl_c);
        assert_eq!(differences(&recording, &[]), [""; 0], "after {seconds} s");
    }
}
