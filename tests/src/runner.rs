//! `scwjobs_job_runner`, and the permissions that plans and applies need.

use scwjobs_emulator::{Fault, Reading};
use serde_json::{Value, json};

use crate::harness::*;

const RUNNER: &str = "scwjobs_job_runner.runner";
const OTHER_PROJECT: &str = "11111111-2222-4333-8444-555555555555";

fn runner(arguments: &str) -> String {
    format!("resource \"scwjobs_job_runner\" \"runner\" {{\n{arguments}\n}}\n")
}

/// The status of a start with the runner's key.
fn start(lab: &Lab, job: &Value) -> u16 {
    let path = format!("{JOBS}/job-definitions/{}/start", text(&job["id"]));
    lab.emulator
        .call_as(
            text(&lab.state(RUNNER)["secret_key"]),
            "POST",
            &path,
            json!({}),
        )
        .0
}

fn keys(lab: &Lab) -> Vec<Value> {
    let all = lab.emulator.snapshot().api_keys.into_iter();
    all.filter(|key| !key["application_id"].is_null())
        .map(|key| key["access_key"].clone())
        .collect()
}

on_both_clis! {
    fn the_key_starts_jobs_in_its_project_only(lab) {
        lab.configure(&runner("")).apply();
        let (here, there) = (lab.foreign_job("here", json!({})), lab.foreign_job("there", json!({ "project_id": OTHER_PROJECT })));
        assert_eq!((start(&lab, &here), start(&lab, &there)), (200, 403));
        let rules = lab.emulator.snapshot().rules;
        assert_eq!(rules.len(), 1);
        assert_has(&rules[0], json!({ "permission_set_names": ["ServerlessJobsFullAccess"], "project_ids": [lab.project()] }));

        let demanding = lab.foreign_job("demanding", json!({ "image_uri": "rg.fr-par.scw.cloud/ns/app:1" }));
        lab.foreign_reference(&demanding, "A", &lab.foreign_secret("a", "a"));
        assert_eq!(start(&lab, &demanding), 403);
        let key = keys(&lab);
        lab.configure(&runner(&format!("name = \"ci\"\nextra_permission_sets = [\"SecretManagerSecretAccess\"]\nregistry_project_id = \"{OTHER_PROJECT}\""))).apply();
        assert_eq!((start(&lab, &demanding), keys(&lab)), (200, key));

        let writes = lab.writes_during(|| lab.run("destroy -auto-approve").ok());
        assert!(writes[0].path.contains("/api-keys/") && writes[2].path.contains("/applications/"));
        assert_eq!(lab.emulator.snapshot().policies, Vec::<Value>::new());
    }
}

#[test]
fn drift_in_the_policy_the_key_or_the_application_is_repaired() {
    let lab = Lab::new();
    lab.configure(&runner("")).apply();
    let (job, organization) = (
        lab.foreign_job("here", json!({})),
        &lab.emulator.account().organization_id,
    );
    let on_project =
        |sets: Value| json!({ "permission_set_names": sets, "project_ids": [lab.project()] });
    let base = on_project(json!(["ServerlessJobsFullAccess"]));
    let widen = |rules: Value| {
        drop(lab.api(
            "PUT",
            &format!("{IAM}/rules"),
            json!({ "policy_id": lab.state(RUNNER)["policy_id"], "rules": rules }),
        ))
    };
    let delete = |kind: &str, id: &str| {
        lab.api_delete(&format!("{IAM}/{kind}/{}", text(&lab.state(RUNNER)[id])))
    };
    let damages: [(&dyn Fn(), &str); 6] = [
        (
            &|| {
                widen(json!([on_project(json!([
                    "ServerlessJobsFullAccess",
                    "SecretManagerFullAccess"
                ]))]))
            },
            "update",
        ),
        (
            &|| {
                widen(
                    json!([base, { "permission_set_names": ["IAMManager"], "organization_id": organization }]),
                )
            },
            "update",
        ),
        (
            &|| {
                widen(
                    json!([{ "permission_set_names": ["ServerlessJobsFullAccess"], "project_ids": [lab.project(), OTHER_PROJECT] }]),
                )
            },
            "update",
        ),
        (&|| delete("policies", "policy_id"), "update"),
        (&|| delete("api-keys", "access_key"), "update"),
        (&|| delete("applications", "id"), "replace"),
    ];
    for (damage, action) in damages {
        damage();
        assert_eq!(lab.changes(), [format!("{action} {RUNNER}")]);
        lab.apply();
        let now = lab.emulator.snapshot();
        assert_eq!(
            [
                now.applications.len(),
                now.policies.len(),
                now.rules.len(),
                keys(&lab).len()
            ],
            [1; 4]
        );
        assert_has(&now.rules[0], base.clone());
        assert_eq!(start(&lab, &job), 200);
    }
}

#[test]
fn a_new_expiry_makes_a_new_key_and_another_spelling_does_not() {
    let lab = Lab::new();
    lab.configure(&runner("expires_at = \"2999-01-01T01:00:00+01:00\""))
        .apply();
    let first = keys(&lab);
    lab.configure(&runner("expires_at = \"2999-01-01T00:00:00Z\""))
        .expect_empty_plan();
    lab.configure(&runner("")).apply();
    assert_ne!(keys(&lab), first);
    assert_eq!(keys(&lab), [lab.state(RUNNER)["access_key"].clone()]);
    assert!(lab.state(RUNNER)["expires_at"].is_null());
}

#[test]
fn a_plan_needs_only_a_read_only_key_and_an_apply_names_what_it_lacks() {
    let mut lab = Lab::new();
    lab.copy(&repository("tests/fixtures/v0/main.tf"), "main.tf");
    lab.apply();
    lab.restrict_key(
        &["ServerlessJobsReadOnly", "SecretManagerReadOnly"],
        &["IAMReadOnly"],
    );
    lab.expect_no_write(|| lab.expect_empty_plan());
    assert!(
        lab.emulator
            .calls()
            .iter()
            .all(|call| call.status == Some(200) && !call.path.ends_with("/access"))
    );

    lab.set_env("SCWJOBS_CLOCK_SPEED", "500");
    lab.write(
        "more.tf",
        "resource \"scwjobs_secret\" \"more\" {\nname = \"more\"\nvalue = \"x\"\n}",
    );
    lab.try_apply()
        .fails()
        .says("403")
        .says("needs SecretManagerFullAccess");
}

#[test]
fn a_job_without_secrets_needs_no_right_on_secret_manager() {
    let mut lab = Lab::new();
    lab.restrict_key(&["ServerlessJobsFullAccess"], &[]);
    lab.configure(&(job("") + &run(""))).apply();
    lab.configure(&job("env = { A = 1 }")).apply();
    lab.run("destroy -auto-approve").ok();
    assert_eq!(lab.emulator.snapshot().definitions, Vec::<Value>::new());
    assert!(
        lab.emulator
            .calls()
            .iter()
            .filter(|call| call.status == Some(403))
            .count()
            <= 1
    );
}

#[test]
fn a_runner_cannot_be_renamed_onto_another() {
    let lab = Lab::new();
    let other = "resource \"scwjobs_job_runner\" \"other\" { name = \"taken\" }\n";
    lab.configure(&(runner("") + other)).apply();
    lab.expect_no_write(|| {
        lab.configure(&(runner("name = \"taken\"") + other))
            .try_apply()
            .fails()
            .says("already has a runner named")
    });
}

/// The line of the configuration that the one error points at, and all that was printed.
#[track_caller]
fn refused_line(outcome: Outcome) -> (String, Outcome) {
    let outcome = outcome.fails();
    let events = outcome.events();
    let error = events
        .iter()
        .find(|event| event["diagnostic"]["severity"] == "error")
        .unwrap();
    (
        text(&error["diagnostic"]["snippet"]["code"]).to_owned(),
        outcome,
    )
}

#[test]
fn a_permission_set_of_the_organization_is_refused_at_its_attribute() {
    let lab = Lab::new();
    // The second is known to the emulator alone, as a set that Scaleway adds later would be.
    for (set, command) in [
        ("IAMReadOnly", "plan -json"),
        ("IAMNewManager", "apply -auto-approve -json"),
    ] {
        let argument = format!("extra_permission_sets = [\"{set}\"]");
        let (line, outcome) = refused_line(lab.configure(&runner(&argument)).run(command));
        assert_eq!(line, argument);
        outcome.says("a policy of its own").says("application_id");
    }
    lab.destroy();
}

#[test]
fn an_organization_that_limits_the_life_of_keys_is_answered_with_expires_at() {
    let lab = Lab::new();
    let soon = jiff::Timestamp::now()
        .checked_add(jiff::SignedDuration::from_hours(48))
        .unwrap();
    let too_late = "expires_at = \"2999-01-01T00:00:00Z\"";
    lab.emulator.set_readings([Reading::KeyExpiryRequired]);
    lab.configure(&runner(""))
        .try_apply()
        .fails()
        .says("Set `expires_at`");

    for reading in [Reading::KeyExpiryRequired, Reading::KeyExpiryImposed] {
        lab.emulator.set_readings([reading]);
        lab.configure(&runner(&format!("expires_at = \"{soon:.0}\"")))
            .apply();
        let working = keys(&lab);
        let (line, outcome) = refused_line(
            lab.configure(&runner(too_late))
                .run("apply -auto-approve -json"),
        );
        assert_eq!((line.as_str(), keys(&lab)), (too_late, working));
        outcome.says("Set `expires_at`");
    }
}

#[test]
fn a_key_that_comes_without_its_secret_is_not_kept() {
    let lab = Lab::new();
    let body = json!({ "access_key": "SCWAAAAAAAAAAAAAAAAA", "secret_key": null });
    lab.break_once(
        |call| is(call, "POST", "/api-keys"),
        Fault::ApplyThenAnswer { status: 200, body },
    );
    lab.configure(&runner("")).apply();
    assert_eq!(keys(&lab), [lab.state(RUNNER)["access_key"].clone()]);
    assert_eq!(start(&lab, &lab.foreign_job("here", json!({}))), 200);
}
