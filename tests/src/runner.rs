//! `scwjobs_job_runner`, and the permissions that plans and applies need.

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
