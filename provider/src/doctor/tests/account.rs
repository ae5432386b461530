//! What the doctor tells by reading alone.

use scwjobs_emulator::{Fault, Reading};
use tokio::time::Instant;

use super::*;
use crate::testing::{emulator, inject};

fn secret(emulator: &Emulator, name: &str, tags: &[&str]) -> Json {
    let project = &emulator.account().project_id;
    let secret = json!({ "name": name, "project_id": project, "path": "/scwjobs", "tags": tags });
    let secret = post(emulator, &format!("{SECRETS}/secrets"), secret);
    let versions = format!("{SECRETS}/secrets/{}/versions", text(&secret["id"]));
    post(emulator, &versions, json!({ "data": "eA==" }));
    secret
}

fn token(emulator: &Emulator, name: &str) {
    let project = &emulator.account().project_id;
    let token = json!({ "project_id": project, "name": name, "token_scopes": ["read_only_logs"] });
    post(emulator, &format!("{COCKPIT}/tokens"), token);
}

#[tokio::test(start_paused = true)]
async fn a_sound_account_holds_under_every_reading_and_is_only_read() {
    let readings = Reading::all().iter().copied().map(Some);
    for reading in readings.chain([None]) {
        let emulator = executing(1);
        furnish(&emulator).await;
        emulator.set_readings(reading);
        let checks = Doctor::new(&emulator).examine().await;
        assert_eq!(having(Outcome::Differs, &checks), [""; 0], "{reading:?}");
        let unchecked = (reading == Some(Reading::UnlistedRunQuota)).then_some("quota-runs");
        assert_eq!(
            having(Outcome::NotChecked, &checks),
            unchecked.as_slice(),
            "{reading:?}"
        );
        assert!(emulator.calls().iter().all(|call| call.method == "GET"));
        if reading.is_none() {
            let lines = checks
                .iter()
                .map(|check| format!("{}: {}\n", check.name, check.detail));
            insta::assert_snapshot!(lines.collect::<String>());
        }
    }
}

#[tokio::test(start_paused = true)]
async fn it_names_what_was_left_behind_and_nothing_that_is_in_use() {
    let emulator = executing(2);
    let account = emulator.account();
    let job = seed_job(&emulator, json!({ "name": "in-use" }));
    let of_a_gone_job = format!("scwjobs.job.{}", uuid::Uuid::from_u128(1));
    secret(&emulator, "left-1", &["scwjobs", &of_a_gone_job]);
    secret(&emulator, "left-2", &["scwjobs", "scwjobs.released"]);
    secret(
        &emulator,
        "left-3",
        &["scwjobs", "scwjobs.creating.0123456789abcdef.0000abcd"],
    );
    secret(
        &emulator,
        "in-use-1",
        &["scwjobs", &format!("scwjobs.job.{job}")],
    );
    let borrowed = secret(&emulator, "in-use-2", &["scwjobs", &of_a_gone_job]);
    let reference = json!({ "secret_manager_id": borrowed["id"], "secret_manager_version": "1", "env_var_name": "A" });
    post(
        &emulator,
        &format!("{JOBS}/secrets"),
        json!({ "job_definition_id": job, "secrets": [reference] }),
    );
    seed_job(
        &emulator,
        json!({ "name": "left-4", "description": "Being created by Terraform (scwjobs 0000abcd)" }),
    );
    let owner = format!("scwjobs.runner.{}", account.project_id);
    for (name, tags) in [
        ("left-5", vec![&*owner, "scwjobs.creating"]),
        ("in-use-3", vec![&owner]),
    ] {
        let application =
            json!({ "name": name, "organization_id": account.organization_id, "tags": tags });
        post(&emulator, &format!("{IAM}/applications"), application);
    }
    token(&emulator, "scwjobs-logs-brief-0000000a");
    let dead = Doctor::new(&emulator);
    assert!(
        tokio::time::timeout(Duration::from_secs(1), dead.try_all())
            .await
            .is_err()
    );
    sleep(Duration::from_hours(1)).await;
    token(&emulator, "scwjobs-logs-brief-0000000b");

    let checks = Doctor::new(&emulator).examine().await;
    let expected = [
        ("orphaned-secrets", vec!["left-1", "left-2"]),
        ("unfinished-creates", vec!["left-3", "left-4", "left-5"]),
        ("log-tokens", vec!["0000000a"]),
        ("doctor-objects", vec![dead.name.as_str()]),
    ];
    assert_eq!(
        having(Outcome::Differs, &checks),
        expected.each_ref().map(|it| it.0)
    );
    for (check, names) in expected {
        let detail = &named(check, &checks).detail;
        assert!(names.iter().all(|name| detail.contains(name)), "{detail}");
        assert!(
            !detail.contains("in-use") && !detail.contains("0000000b"),
            "{detail}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_quota_that_is_nearly_full_differs() {
    let emulator = emulator();
    let job = seed_job(&emulator, json!({}));
    post(
        &emulator,
        &format!("{JOBS}/job-definitions/{job}/start"),
        json!({ "replicas": 9 }),
    );
    for number in 0..225 {
        let made = secret(&emulator, &format!("s{number}"), &[]);
        if number < 100 {
            emulator.call(
                "DELETE",
                &format!("{SECRETS}/secrets/{}", text(&made["id"])),
                Json::Null,
            );
        }
    }
    let checks = Doctor::new(&emulator).examine().await;
    assert_eq!(
        having(Outcome::Differs, &checks),
        ["quota-runs", "quota-secrets"]
    );
    assert!(
        named("quota-secrets", &checks)
            .detail
            .starts_with("225 of 250 secrets")
    );
}

#[tokio::test(start_paused = true)]
async fn what_the_key_may_not_read_is_not_checked_and_not_waited_for() {
    let emulator = emulator();
    let began = Instant::now();
    let checks = Doctor::with_rights(&emulator, &["ServerlessJobsReadOnly"])
        .examine()
        .await;
    assert_eq!(began.elapsed(), Duration::ZERO);
    assert_eq!(having(Outcome::Differs, &checks), [""; 0]);
    let lines = checks
        .iter()
        .skip(2)
        .map(|check| format!("{:?} {}: {}\n", check.result, check.name, check.detail));
    insta::assert_snapshot!(lines.collect::<String>());
}

#[tokio::test(start_paused = true)]
async fn an_unknown_key_or_an_api_that_is_away_differs_once() {
    let emulator = emulator();
    let mut doctor = Doctor::new(&emulator);
    doctor.client = doctor
        .client
        .with_key(&Secret::new(uuid::Uuid::from_u128(1).to_string()));
    let unknown = doctor.examine().await;
    assert!(
        named("api", &unknown)
            .detail
            .contains("The API key is unknown or has expired")
    );

    let _fault = inject(&emulator, |_| Some(Fault::DropBefore));
    let away = Doctor::new(&emulator).examine().await;
    for checks in [unknown, away] {
        assert_eq!(having(Outcome::Holds, &checks), ["credentials"]);
        assert_eq!(having(Outcome::Differs, &checks), ["api"]);
    }
}
