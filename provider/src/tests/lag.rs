//! Lists that lag behind what was written.

use std::time::Duration;

use scwjobs_emulator::{Fault, Options, Reading, Timing};

use super::*;
use crate::testing::{answer, break_first, emulator, inject, seed_job};

/// Names may repeat, so that nothing but the provider keeps an object from being made twice.
fn lagging(seconds: u64) -> Emulator {
    let emulator = Emulator::new(Options {
        timing: Timing {
            lag: Duration::from_secs(seconds),
            ..Timing::default()
        },
        ..Options::default()
    });
    emulator.set_readings([
        Reading::LaggingLists,
        Reading::DuplicateSecretNames,
        Reading::DuplicateTriggerNames,
    ]);
    emulator
}

#[tokio::test(start_paused = true)]
async fn a_create_whose_answer_is_lost_leaves_one_object_however_long_lists_lag() {
    let with_secret = job(json!({ "secret_env": { "A": "a" } }));
    for (seconds, lost_answers) in [(8, 1), (20, 1), (20, 2), (100, 1)] {
        for (resource, path_end) in [
            ("scwjobs_job_definition", "/job-definitions"),
            ("scwjobs_job_definition", "v1beta1/regions/fr-par/secrets"),
            ("scwjobs_job_definition", "/versions"),
            ("scwjobs_job_trigger", "/triggers"),
            ("scwjobs_job_runner", "/applications"),
            ("scwjobs_job_runner", "/policies"),
        ] {
            let emulator = lagging(seconds);
            let config = match resource {
                "scwjobs_job_definition" => with_secret.clone(),
                "scwjobs_job_trigger" => {
                    json!({ "job_definition_id": seed_job(&emulator, json!({})), "name": "t", "schedule": "0 * * * *" })
                }
                _ => json!({}),
            };
            let mut faults = vec![Fault::DropAfter; lost_answers];
            let _fault = inject(&emulator, move |call| {
                faults.pop_if(|_| call.method == "POST" && call.path.ends_with(path_end))
            });
            apply(&mut driver(resource), &emulator, &config).await;

            assert!(emulator.calls().iter().any(|call| call.status.is_none()));
            let cloud = emulator.snapshot();
            let counts = [
                &cloud.definitions,
                &cloud.triggers,
                &cloud.applications,
                &cloud.policies,
            ]
            .map(Vec::len);
            let most = counts
                .into_iter()
                .chain([live_secrets(&cloud).len(), live_versions(&cloud).len()])
                .max();
            assert_eq!(most, Some(1), "{path_end} with a lag of {seconds} s");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_resend_that_is_refused_as_a_duplicate_finds_the_first() {
    let emulator = lagging(20);
    emulator.set_readings([Reading::LaggingLists]);
    let _fault = break_first(&emulator, 1, |call| call.method == "POST", Fault::DropAfter);
    apply(
        &mut driver("scwjobs_secret"),
        &emulator,
        &json!({ "name": "db", "value": "x" }),
    )
    .await;
    assert!(emulator.calls().iter().any(|call| call.status == Some(400)));
    assert_eq!(live_versions(&emulator.snapshot()).len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_revert_is_applied_although_the_list_still_shows_the_old_job() {
    let (emulator, mut driver) = (lagging(8), driver("scwjobs_job_definition"));
    let with = |image: &str| job(json!({ "image": image, "secret_env": { "A": image } }));
    apply(&mut driver, &emulator, &with("alpine:3")).await;
    tokio::time::sleep(Duration::from_secs(10)).await;
    for image in ["alpine:4", "alpine:3"] {
        apply(&mut driver, &emulator, &with(image)).await;
        let cloud = emulator.snapshot();
        assert_eq!(cloud.definitions[0]["image_uri"], image);
        assert_eq!(wired(&cloud, &cloud.definitions[0])["A"], image);
        assert_eq!(live_versions(&cloud).len(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_failed_create_that_is_replaced_at_once_leaves_no_secret() {
    let (emulator, mut driver) = (lagging(8), driver("scwjobs_job_definition"));
    let config = job(json!({ "secret_env": { "A": "a" } }));
    let _fault = break_first(
        &emulator,
        1,
        |call| call.path.ends_with("/versions"),
        answer(400, json!({ "message": "refused" })),
    );
    driver
        .apply(|| platform(&emulator), &config)
        .await
        .unwrap_err();
    apply(&mut driver, &emulator, &config).await;
    assert_eq!(live_secrets(&emulator.snapshot()).len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_clean_up_that_fails_says_why() {
    let emulator = emulator();
    let _fault = inject(&emulator, |call| match call.method.as_str() {
        "POST" if call.path.ends_with("/policies") => {
            Some(answer(400, json!({ "message": "first cause" })))
        }
        "DELETE" => Some(answer(400, json!({ "message": "second cause" }))),
        _ => None,
    });
    let failure = driver("scwjobs_job_runner")
        .apply(|| platform(&emulator), &json!({}))
        .await
        .unwrap_err();
    let detail = &failure.errors[0].detail;
    assert!(
        detail.contains("first cause") && detail.contains("second cause"),
        "{detail}"
    );
}

#[tokio::test(start_paused = true)]
async fn a_job_that_is_denied_and_not_listed_yet_is_not_taken_for_deleted() {
    let (emulator, mut driver) = (lagging(600), driver("scwjobs_job_definition"));
    apply(
        &mut driver,
        &emulator,
        &job(json!({ "secret_env": { "A": "a" } })),
    )
    .await;
    let denied = answer(
        403,
        json!({ "type": "permissions_denied", "message": "insufficient permissions" }),
    );
    let _fault = break_first(
        &emulator,
        usize::MAX,
        |call| call.path.contains("/job-definitions/"),
        denied,
    );
    driver
        .apply(|| platform(&emulator), &Json::Null)
        .await
        .unwrap_err();
    assert!(driver.stored().is_object());
    assert_eq!(live_secrets(&emulator.snapshot()).len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_wiring_takes_its_reference_off_although_the_list_lacks_it() {
    let (emulator, mut driver) = (emulator(), driver("scwjobs_secret_wiring"));
    let config = json!({ "job_definition_id": seed_job(&emulator, json!({})), "environment": "A", "value": "a" });
    apply(&mut driver, &emulator, &config).await;
    let empty = answer(200, json!({ "secrets": [], "total_count": 0 }));
    let _fault = break_first(
        &emulator,
        usize::MAX,
        |call| call.query.starts_with("job_definition_id"),
        empty,
    );
    apply(&mut driver, &emulator, &Json::Null).await;
    assert_eq!(emulator.snapshot().references, Vec::<Json>::new());
}

#[tokio::test(start_paused = true)]
async fn a_shared_secret_outlives_its_block_for_a_job_that_is_not_listed_yet() {
    let emulator = lagging(8);
    let mut secret = driver("scwjobs_secret");
    apply(
        &mut secret,
        &emulator,
        &json!({ "name": "db", "value": "x" }),
    )
    .await;
    tokio::time::sleep(Duration::from_secs(60)).await;
    let reference = json!({ "secret_id": secret.stored()["secret_id"], "secret_version": "1", "environment": "A" });
    let user = job(json!({ "secret_reference": [reference] }));
    apply(&mut driver("scwjobs_job_definition"), &emulator, &user).await;

    apply(&mut secret, &emulator, &Json::Null).await;
    let cloud = emulator.snapshot();
    assert_eq!(wired(&cloud, &cloud.definitions[0])["A"], "x");
}

#[tokio::test(start_paused = true)]
async fn the_schedule_comes_back_after_a_destroy_that_failed_half_way() {
    let emulator = lagging(25);
    let mut driver = driver("scwjobs_job_definition");
    let config = job(json!({}));
    apply(&mut driver, &emulator, &config).await;
    tokio::time::sleep(Duration::from_secs(60)).await;
    let refusal = answer(400, json!({ "message": "refused" }));
    let _fault = break_first(&emulator, 1, |call| call.method == "DELETE", refusal);
    let destroyed = driver.apply(|| platform(&emulator), &Json::Null).await;
    destroyed.unwrap_err();

    apply(&mut driver, &emulator, &config).await;
    let schedule = &emulator.snapshot().definitions[0]["cron_schedule"];
    assert_eq!(schedule["schedule"], "0 3 * * *");
}

#[tokio::test(start_paused = true)]
async fn a_failed_create_of_a_shared_secret_that_is_slow_to_show_leaves_no_secret() {
    let emulator = lagging(8);
    emulator.set_readings([Reading::LaggingLists, Reading::SlowSecrets]);
    let mut driver = driver("scwjobs_secret");
    let config = json!({ "name": "db", "value": "x" });
    let refusal = answer(400, json!({ "message": "refused" }));
    let _fault = break_first(
        &emulator,
        1,
        |call| call.path.ends_with("/versions"),
        refusal,
    );
    let created = driver.apply(|| platform(&emulator), &config).await;
    created.unwrap_err();

    apply(&mut driver, &emulator, &config).await;
    assert_eq!(live_secrets(&emulator.snapshot()).len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_create_waits_for_a_slow_rename_to_free_its_name() {
    let emulator = lagging(20);
    let mut older = driver("scwjobs_job_definition");
    apply(&mut older, &emulator, &job(json!({}))).await;
    tokio::time::sleep(Duration::from_secs(60)).await;

    // Its new secret answers 404 for longer than a create is patient.
    emulator.set_readings([Reading::SlowSecrets]);
    let renamed = job(json!({ "name": "older", "secret_env": { "A": "a" } }));
    let process = platform(&emulator);
    let mut newer = driver("scwjobs_job_definition");
    let config = job(json!({}));
    let began = tokio::time::Instant::now();
    let (rename, create) = tokio::join!(
        older.apply(|| process.clone(), &renamed),
        newer.apply(|| process.clone(), &config)
    );
    rename.and(create).unwrap();
    assert!(began.elapsed() > Duration::from_secs(15));
    assert_eq!(emulator.snapshot().definitions.len(), 2);
}
