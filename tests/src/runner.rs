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
    start_with(lab, job, text(&lab.state(RUNNER)["secret_key"]))
}

fn start_with(lab: &Lab, job: &Value, secret_key: &str) -> u16 {
    let path = format!("{JOBS}/job-definitions/{}/start", text(&job["id"]));
    let (status, _) = lab.emulator.call_as(secret_key, "POST", &path, json!({}));
    status
}

/// The API's path of the runner's object of this `kind`, whose id is in `attribute`.
fn path_of(lab: &Lab, kind: &str, attribute: &str) -> String {
    format!("{IAM}/{kind}/{}", text(&lab.state(RUNNER)[attribute]))
}

fn set_rules(lab: &Lab, rules: Value) {
    let body = json!({ "policy_id": lab.state(RUNNER)["policy_id"], "rules": rules });
    lab.api("PUT", &format!("{IAM}/rules"), body);
}

/// Makes a runner as another tool would, writes an import block for it, and gives its access key.
fn import_foreign_runner(lab: &Lab) -> Value {
    let organization = &lab.emulator.account().organization_id;
    let application = json!({ "name": "job-runner", "organization_id": organization });
    let id = lab.api("POST", &format!("{IAM}/applications"), application)["id"].clone();
    let policy = json!({
        "name": "their-policy", "organization_id": organization, "application_id": id,
        "rules": [{ "permission_set_names": ["ServerlessJobsFullAccess"], "project_ids": [lab.project()] }],
    });
    lab.api("POST", &format!("{IAM}/policies"), policy);
    let key = lab.api(
        "POST",
        &format!("{IAM}/api-keys"),
        json!({ "application_id": id }),
    );
    lab.write(
        "import.tf",
        format!("import {{\nto = {RUNNER}\nid = {id}\n}}"),
    );
    key["access_key"].clone()
}

/// The access keys of all applications.
fn keys(lab: &Lab) -> Vec<Value> {
    let all = lab.emulator.snapshot().api_keys.into_iter();
    all.filter(|key| !key["application_id"].is_null())
        .map(|key| key["access_key"].clone())
        .collect()
}

on_both_clis! {
    fn the_key_starts_jobs_in_its_project_only(lab) {
        lab.configure(&runner("")).apply();
        let here = lab.foreign_job("here", json!({}));
        let there = lab.foreign_job("there", json!({ "project_id": OTHER_PROJECT }));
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

    fn after_a_leak_key_version_gives_a_job_the_new_key_where_replace_is_refused(lab) {
        let consumers = format!(r#"
            resource "scwjobs_secret" "key" {{
              name  = "runner-key"
              value = {RUNNER}.secret_key
              lifecycle {{ create_before_destroy = true }}
            }}
            {}"#,
            job("secret_reference {\nenvironment = \"KEY\"\nsecret_id = scwjobs_secret.key.secret_id\nsecret_version = scwjobs_secret.key.revision\n}"),
        );
        lab.configure(&(runner("") + &consumers)).apply();
        let leaked = lab.state(RUNNER);
        lab.expect_no_write(|| {
            lab.run(&format!("apply -auto-approve -replace={RUNNER}")).fails().says("change its `key_version`")
        });
        assert_eq!(lab.state(RUNNER), leaked);
        lab.expect_empty_plan();

        lab.configure(&(runner("key_version = 1") + &consumers)).apply().says("0 added, 3 changed, 0 destroyed");
        let renewed = lab.state(RUNNER);
        assert_eq!(renewed["id"], leaked["id"]);
        assert_eq!(lab.wired(), map([("KEY", text(&renewed["secret_key"]))]));
        let other_job = lab.foreign_job("other", json!({}));
        assert_eq!(start(&lab, &other_job), 200);
        assert_eq!(start_with(&lab, &other_job, text(&leaked["secret_key"])), 401);
    }

    fn a_saved_plan_leaves_alone_what_it_ignores_and_others_have_changed_since(lab) {
        let ignoring = "lifecycle { ignore_changes = [name, extra_permission_sets] }";
        lab.configure(&runner(ignoring)).apply();
        lab.configure(&runner(&format!("registry_project_id = \"{OTHER_PROJECT}\"\n{ignoring}")));
        lab.run("plan -out=saved").ok();

        let sets = json!(["SecretManagerSecretAccess", "ServerlessJobsFullAccess"]);
        set_rules(&lab, json!([{ "permission_set_names": sets, "project_ids": [lab.project()] }]));
        lab.api("PATCH", &path_of(&lab, "applications", "id"), json!({ "name": "theirs" }));
        lab.run("apply saved").ok();

        let cloud = lab.emulator.snapshot();
        assert_eq!(cloud.applications[0]["name"], "theirs");
        let granted: Vec<_> = cloud.rules.iter().map(|rule| rule["permission_set_names"].clone()).collect();
        assert_eq!(granted, [json!(["ContainerRegistryReadOnly"]), sets]);
        lab.expect_empty_plan();
    }
}

#[test]
fn a_rotation_that_fails_or_is_killed_is_finished_by_the_next_apply() {
    let lab = Lab::new();
    lab.configure(&runner("key_version = 0")).apply();
    for (version, method, fault) in [
        (1, "POST", refusal()),
        (2, "DELETE", refusal()),
        (3, "POST", Fault::HangAfter),
        (4, "DELETE", Fault::HangBefore),
        (5, "DELETE", Fault::HangAfter),
    ] {
        let old_key = lab.state(RUNNER)["access_key"].clone();
        lab.configure(&runner(&format!("key_version = {version}")));
        let is_refused = fault == refusal();
        let running = lab.apply_until(move |call| call.method == method, fault);
        if is_refused {
            running.wait().fails().says("refused by the test");
        } else {
            running.kill();
        }
        let stored = lab.state(RUNNER);
        assert!(
            stored["key_version"] != version || stored["access_key"] != old_key,
            "{version}"
        );

        lab.apply();
        let stored = lab.state(RUNNER);
        assert_ne!(stored["access_key"], old_key, "{version}");
        assert_eq!(keys(&lab), [stored["access_key"].clone()], "{version}");
        assert!(stored["secret_key"].is_string(), "{version}");
    }
}

#[test]
fn another_tools_runner_is_imported_with_no_write_and_key_version_retires_its_key() {
    let lab = Lab::new();
    let their_key = import_foreign_runner(&lab);
    lab.run("plan -generate-config-out=main.tf")
        .ok()
        .says("set `key_version`");
    lab.expect_no_write(|| lab.apply().says("1 imported, 0 added, 0 changed"));

    // Nothing on this key says that it is the runner's, so only the state can lead back to it.
    lab.configure(&runner("key_version = 1"));
    lab.apply_until(|call| call.method == "DELETE", refusal())
        .wait()
        .fails();
    lab.apply().says(text(&their_key));
    assert_eq!(keys(&lab), [lab.state(RUNNER)["access_key"].clone()]);
    assert_eq!(start(&lab, &lab.foreign_job("here", json!({}))), 200);
}

#[test]
fn key_version_beside_the_import_block_gives_a_secret_key_at_once() {
    let lab = Lab::new();
    import_foreign_runner(&lab);
    lab.configure(&runner("key_version = 1")).apply();
    assert_eq!(keys(&lab), [lab.state(RUNNER)["access_key"].clone()]);
    assert_eq!(start(&lab, &lab.foreign_job("here", json!({}))), 200);
}

#[test]
fn replaced_tags_come_back_with_the_key_kept_and_hide_nothing_from_a_destroy() {
    let lab = Lab::new();
    lab.configure(&runner("")).apply();
    let before = lab.state(RUNNER);
    let paths = [
        path_of(&lab, "applications", "id"),
        path_of(&lab, "policies", "policy_id"),
    ];
    for path in &paths {
        let own_tag = lab.api("GET", path, Value::Null)["tags"][0].clone();
        lab.api("PATCH", path, json!({ "tags": ["team"] }));
        assert_eq!(lab.changes(), [format!("update {RUNNER}")]);
        lab.apply();
        assert_eq!(
            lab.api("GET", path, Value::Null)["tags"],
            json!(["team", own_tag])
        );
        assert_eq!(lab.state(RUNNER), before);
    }

    for path in &paths {
        lab.api("PATCH", path, json!({ "tags": [] }));
    }
    lab.destroy();
    assert_eq!(keys(&lab), Vec::<Value>::new());
}

#[test]
fn drift_in_the_policy_the_key_or_the_application_is_repaired() {
    let lab = Lab::new();
    lab.configure(&runner("")).apply();
    let job = lab.foreign_job("here", json!({}));
    let organization = &lab.emulator.account().organization_id;
    let project = lab.project();
    let jobs_access = "ServerlessJobsFullAccess";
    let rule = json!({ "permission_set_names": [jobs_access], "project_ids": [project] });
    let expect_repair = |action: &str| {
        assert_eq!(lab.changes(), [format!("{action} {RUNNER}")]);
        lab.apply();
        let now = lab.emulator.snapshot();
        let counts = [
            now.applications.len(),
            now.policies.len(),
            now.rules.len(),
            keys(&lab).len(),
        ];
        assert_eq!(counts, [1; 4]);
        assert_has(&now.rules[0], rule.clone());
        assert_eq!(start(&lab, &job), 200);
    };

    for widened in [
        json!([{ "permission_set_names": [jobs_access, "SecretManagerFullAccess"], "project_ids": [project] }]),
        json!([rule, { "permission_set_names": ["IAMManager"], "organization_id": organization }]),
        json!([{ "permission_set_names": [jobs_access], "project_ids": [project, OTHER_PROJECT] }]),
    ] {
        set_rules(&lab, widened);
        expect_repair("update");
    }
    for (kind, attribute, action) in [
        ("policies", "policy_id", "update"),
        ("api-keys", "access_key", "update"),
        ("applications", "id", "replace"),
    ] {
        lab.api_delete(&path_of(&lab, kind, attribute));
        expect_repair(action);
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
