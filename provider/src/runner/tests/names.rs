//! The rule on names, when the list of applications lags.

use scwjobs_emulator::Emulator;
use serde_json::{Value, json};

use super::fixtures;
use crate::{
    platform,
    runner::{self, error::Error, spec::Spec, tags},
    testing::{Injected, answer, emulator, inject, platform},
};

fn spec(emulator: &Emulator) -> Spec {
    Spec {
        organization: emulator.account().organization_id.parse().unwrap(),
        project: emulator.account().project_id.parse().unwrap(),
        ..fixtures::spec()
    }
}

/// Creates a runner, and gives its application as the API shows it.
async fn existing_runner(emulator: &Emulator) -> Value {
    runner::create(&platform(emulator), &spec(emulator))
        .await
        .unwrap();
    emulator.snapshot().applications.remove(0)
}

fn path_of(application: &Value) -> String {
    format!(
        "/iam/v1alpha1/applications/{}",
        application["id"].as_str().unwrap()
    )
}

fn keep_listing(emulator: &Emulator, application: Value) -> Injected {
    let list = json!({ "applications": [application], "total_count": 1 });
    inject(emulator, move |call| {
        let is_list = call.method == "GET" && call.path.ends_with("/applications");
        is_list.then(|| answer(200, list.clone()))
    })
}

#[tokio::test(start_paused = true)]
async fn a_listed_runner_that_was_deleted_or_renamed_does_not_hold_its_name() {
    for (method, body) in [
        ("DELETE", Value::Null),
        ("PATCH", json!({ "name": "other" })),
    ] {
        let emulator = emulator();
        let application = existing_runner(&emulator).await;
        emulator.call(method, &path_of(&application), body);
        let _lag = keep_listing(&emulator, application);

        let created = runner::create(&platform(&emulator), &spec(&emulator)).await;
        assert!(created.is_ok(), "after {method}: {created:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_finished_runner_that_is_listed_as_unfinished_is_not_deleted() {
    let emulator = emulator();
    let application = existing_runner(&emulator).await;
    let mut outdated = application.clone();
    outdated["tags"] = json!(tags::unfinished(
        runner::Purpose::Runner,
        spec(&emulator).project
    ));
    let _lag = keep_listing(&emulator, outdated);

    let created = runner::create(&platform(&emulator), &spec(&emulator)).await;
    let error = created.unwrap_err().error;
    assert!(
        matches!(error, Error::Platform(platform::Error::NameTaken { .. })),
        "{error:?}"
    );
    assert_eq!(emulator.snapshot().applications, [application]);
}
