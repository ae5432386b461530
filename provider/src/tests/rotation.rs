//! Rotation past the quota of versions, and what a failed change leaves in the state.

use super::*;
use crate::testing::{JOBS, answer, break_first, emulator, inject, seed_job};

fn never_unreadable(emulator: &Emulator) {
    emulator.watch(|snapshot| {
        for job in &snapshot.definitions {
            assert!(
                wired(snapshot, job)
                    .values()
                    .all(|value| value != UNREADABLE)
            );
        }
    });
}

fn only_value(emulator: &Emulator) -> String {
    let snapshot = emulator.snapshot();
    wired(&snapshot, &snapshot.definitions[0])
        .remove("A")
        .unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_jobs_own_secret_rotates_past_the_quota() {
    let (emulator, mut driver) = (emulator(), driver("scwjobs_job_definition"));
    never_unreadable(&emulator);
    let mut fingerprints = std::collections::BTreeSet::new();
    for n in 0..=45 {
        apply(
            &mut driver,
            &emulator,
            &job(json!({ "secret_env": { "A": format!("v{n}") } })),
        )
        .await;
        assert_eq!(only_value(&emulator), format!("v{n}"));
        assert_eq!(live_versions(&emulator.snapshot()).len(), 1);
        assert!(fingerprints.insert(driver.stored()["fingerprint"].to_string()));
    }
    assert_eq!(emulator.snapshot().secrets.len(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_wiring_rotates_past_the_quota() {
    let (emulator, mut driver) = (emulator(), driver("scwjobs_secret_wiring"));
    let job = seed_job(&emulator, json!({}));
    never_unreadable(&emulator);
    for n in 0..=25 {
        let config = json!({ "job_definition_id": job, "environment": "A", "value_wo": format!("v{n}"), "value_wo_version": n });
        apply(&mut driver, &emulator, &config).await;
        assert_eq!(
            (
                only_value(&emulator),
                live_secrets(&emulator.snapshot()).len()
            ),
            (format!("v{n}"), 1)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_shared_secret_rotates_past_the_quota_while_its_job_follows() {
    let emulator = emulator();
    let (mut secret, mut user) = (driver("scwjobs_secret"), driver("scwjobs_job_definition"));
    never_unreadable(&emulator);
    let mut ids = std::collections::BTreeSet::new();
    for n in 0..=45 {
        apply(
            &mut secret,
            &emulator,
            &json!({ "name": "db", "value": format!("v{n}") }),
        )
        .await;
        let stored = secret.stored();
        let reference = json!({ "secret_id": stored["secret_id"], "secret_version": stored["revision"].to_string(), "environment": "A", "file": null });
        apply(
            &mut user,
            &emulator,
            &job(json!({ "secret_reference": [reference] })),
        )
        .await;
        assert_eq!(only_value(&emulator), format!("v{n}"));
        assert_eq!(live_versions(&emulator.snapshot()).len(), 2.min(n + 1));
        ids.insert(stored["id"].to_string());
    }
    assert_eq!(
        (ids.len(), live_secrets(&emulator.snapshot()).len()),
        (1, 1)
    );
    apply(&mut user, &emulator, &Json::Null).await;
    apply(&mut secret, &emulator, &Json::Null).await;
    assert_eq!(live_secrets(&emulator.snapshot()).len(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_change_that_took_effect_moves_the_fingerprint_although_its_apply_failed() {
    let (emulator, mut driver) = (emulator(), driver("scwjobs_job_definition"));
    apply(
        &mut driver,
        &emulator,
        &job(json!({ "secret_env": { "A": "one" } })),
    )
    .await;
    let before = driver.stored()["fingerprint"].clone();

    let wanted = job(json!({ "image": "alpine:4", "secret_env": { "A": "two" } }));
    let _fault = break_first(
        &emulator,
        1,
        |call| call.method == "DELETE",
        answer(400, json!({ "message": "no" })),
    );
    driver
        .apply(|| platform(&emulator), &wanted)
        .await
        .unwrap_err();
    let after = driver.stored()["fingerprint"].clone();
    assert_ne!(after, before);
    apply(&mut driver, &emulator, &wanted).await;
    assert_eq!(driver.stored()["fingerprint"], after);
}

#[tokio::test(start_paused = true)]
async fn reverting_after_a_failed_change_clears_up_what_it_made() {
    let (emulator, mut driver) = (emulator(), driver("scwjobs_job_definition"));
    let original = job(json!({ "secret_env": { "A": "one" } }));
    apply(&mut driver, &emulator, &original).await;
    let is_attach =
        |call: &scwjobs_emulator::Call| call.method == "POST" && call.body.get("secrets").is_some();
    let _fault = break_first(
        &emulator,
        1,
        is_attach,
        answer(400, json!({ "message": "no" })),
    );
    let more = job(json!({ "secret_env": { "A": "one", "B": "b" } }));
    driver
        .apply(|| platform(&emulator), &more)
        .await
        .unwrap_err();
    assert_eq!(live_secrets(&emulator.snapshot()).len(), 2);

    apply(&mut driver, &emulator, &original).await;
    assert_eq!(live_secrets(&emulator.snapshot()).len(), 1);
}

#[tokio::test(start_paused = true)]
async fn an_unfinished_job_that_has_run_is_not_taken_for_a_leftover() {
    let (emulator, mut driver) = (emulator(), driver("scwjobs_job_definition"));
    let marked = seed_job(
        &emulator,
        json!({ "name": "report", "description": "Being created by Terraform (scwjobs 0123abcd)" }),
    );
    emulator.seed_history(&marked.to_string(), 1);
    let failure = driver
        .apply(|| platform(&emulator), &job(json!({})))
        .await
        .unwrap_err();
    assert!(
        failure.errors[0]
            .detail
            .contains(&format!("id = \"fr-par/{marked}\""))
    );
    assert_eq!(emulator.snapshot().definitions.len(), 1);
}

fn reference(secret: &Json, name: &str) -> Json {
    json!({ "secret_id": secret["secret_id"], "secret_version": secret["revision"].to_string(), "environment": name, "file": null })
}

#[tokio::test(start_paused = true)]
async fn the_part_of_a_refused_batch_that_took_effect_is_not_orphaned() {
    let emulator = emulator();
    let (mut secret, mut user) = (driver("scwjobs_secret"), driver("scwjobs_job_definition"));
    apply(
        &mut secret,
        &emulator,
        &json!({ "name": "db", "value": "x" }),
    )
    .await;
    apply(&mut user, &emulator, &job(json!({}))).await;
    let mistyped = json!({ "secret_id": uuid::Uuid::nil(), "revision": 1 });
    let both = job(
        json!({ "secret_reference": [reference(&secret.stored(), "A"), reference(&mistyped, "B")] }),
    );
    user.apply(|| platform(&emulator), &both).await.unwrap_err();
    assert_eq!(only_value(&emulator), "x");
    apply(&mut user, &emulator, &job(json!({}))).await;
    assert_eq!(emulator.snapshot().references.len(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_version_that_somebody_else_wired_to_the_job_is_not_retired() {
    for version in ["1", "latest"] {
        let (emulator, mut driver) = (emulator(), driver("scwjobs_job_definition"));
        apply(
            &mut driver,
            &emulator,
            &job(json!({ "secret_env": { "A": "one" } })),
        )
        .await;
        let own = emulator.snapshot().references.remove(0);
        let entry = json!({ "secret_manager_id": own["secret_manager_id"], "secret_manager_version": version, "env_var_name": "Z" });
        emulator.call(
            "POST",
            &format!("{JOBS}/secrets"),
            json!({ "job_definition_id": own["job_definition_id"], "secrets": [entry] }),
        );
        for config in [json!({ "secret_env": { "A": "two" } }), json!({})] {
            apply(&mut driver, &emulator, &job(config)).await;
            let snapshot = emulator.snapshot();
            let wanted = if version == "1" { 1 } else { 2 };
            assert!(
                live_versions(&snapshot)
                    .iter()
                    .any(|each| each["revision"] == wanted)
            );
        }
        apply(&mut driver, &emulator, &Json::Null).await;
        assert_eq!(live_secrets(&emulator.snapshot()).len(), 0);
    }
}

#[tokio::test(start_paused = true)]
async fn a_shared_secret_keeps_the_versions_that_jobs_may_be_on() {
    let config = |value| json!({ "name": "db", "value": value });
    let (emulator, mut secret) = (emulator(), driver("scwjobs_secret"));
    let revisions = || {
        live_versions(&emulator.snapshot())
            .iter()
            .map(|each| each["revision"].as_u64().unwrap())
            .collect::<Vec<_>>()
    };
    apply(&mut secret, &emulator, &config("one")).await;
    apply(&mut secret, &emulator, &config("two")).await;

    let at = format!(
        "/secret-manager/v1beta1/regions/fr-par/secrets/{}/versions",
        emulator.snapshot().secrets[0]["id"].as_str().unwrap()
    );
    emulator.call("POST", &format!("{at}/2/disable"), json!({}));
    apply(&mut secret, &emulator, &config("two")).await;
    assert_eq!(revisions(), [1, 3]);

    // What an apply leaves that stored a value and was killed before saving its state.
    emulator.call(
        "POST",
        &at,
        json!({ "data": "eA==", "description": emulator.snapshot().versions[2]["description"] }),
    );
    apply(&mut secret, &emulator, &config("x")).await;
    assert_eq!(revisions(), [3, 4, 5]);
    apply(&mut secret, &emulator, &config("y")).await;
    assert_eq!(revisions(), [5, 6]);
}

#[tokio::test(start_paused = true)]
async fn a_version_with_a_status_that_is_new_to_us_is_left_alone() {
    let (emulator, mut driver) = (emulator(), driver("scwjobs_job_definition"));
    let config = job(json!({ "secret_env": { "A": "a" } }));
    apply(&mut driver, &emulator, &config).await;
    let mut version = emulator.snapshot().versions.remove(0);
    version["status"] = json!("replicating");
    let listed = crate::testing::answer(200, json!({ "versions": [version], "total_count": 1 }));
    let _fault = inject(&emulator, move |call| {
        call.path.ends_with("/versions").then(|| listed.clone())
    });
    assert_eq!(
        driver.plan(platform(&emulator), &config).await.unwrap(),
        None
    );
}
