//! Secret references.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn a_reference_needs_a_live_version_in_the_same_region() {
    let api = Api::new();
    let job = api.job(json!({}));
    let empty = id(api.try_secret(json!({ "name": "empty" })));
    let deleted = api.secret("deleted", "x");
    ok(api.delete(format!("{SECRETS}/secrets/{deleted}")));
    let warsaw = SECRETS.replace("fr-par", "pl-waw");
    let far = id(api.post(
        format!("{warsaw}/secrets"),
        json!({ "project_id": api.project(), "name": "far" }),
    ));
    ok(api.post(
        format!("{warsaw}/secrets/{far}/versions"),
        json!({ "data": "eA==" }),
    ));

    for secret in [empty, deleted, far] {
        assert_eq!(api.refer(&job, &secret, "A").0, 404);
    }
}

#[test]
fn a_name_is_given_once_across_references_and_plain_variables() {
    let api = Api::new();
    let job = api.job(json!({ "environment_variables": { "PLAIN": "" } }));
    let secret = api.secret("token", "x");
    ok(api.refer(&job, &secret, "TOKEN"));

    assert_eq!(api.refer(&job, &secret, "TOKEN").0, 409);
    assert_eq!(
        refused_argument(api.refer(&job, &secret, "PLAIN")),
        "env_var_name"
    );
    assert_eq!(
        refused_argument(api.refer(&job, &secret, "SCW_SLS_A")),
        "env_var_name"
    );
    assert_eq!(
        refused_argument(api.refer(&job, &secret, "relative/path")),
        "path"
    );
    let clash = json!({ "environment_variables": { "TOKEN": "" } });
    refused_argument(api.patch(format!("{JOBS}/job-definitions/{job}"), clash.clone()));
    refused_argument(api.try_start(&job, clash));
}

#[test]
fn a_batch_keeps_what_came_before_its_refusal() {
    let api = Api::new();
    let (job, secret) = (api.job(json!({})), api.secret("token", "x"));
    let entry = |name: &str| json!({ "secret_manager_id": secret, "secret_manager_version": "1", "env_var_name": name });
    let create = |secrets: Value| {
        api.post(
            format!("{JOBS}/secrets"),
            json!({ "job_definition_id": job, "secrets": secrets }),
        )
    };

    let limit = ok(api.get(format!("{JOBS}/job-limits")))["secrets_per_job_definition"]
        .as_u64()
        .unwrap();
    assert_eq!(limit, 20);
    assert_eq!(
        create((0..=limit).map(|n| entry(&format!("V{n}"))).collect()).0,
        403
    );
    assert_eq!(create(json!([entry("A"), entry("A"), entry("B")])).0, 409);
    assert_eq!(
        column(&api.snapshot().references.into(), "env_var"),
        [json!({ "name": "A" })]
    );
}

#[test]
fn an_update_changes_the_version_or_the_name_but_not_the_kind() {
    let api = Api::new();
    let (job, secret) = (api.job(json!({})), api.secret("token", "x"));
    let reference = text(&ok(api.refer(&job, &secret, "A"))["secrets"][0]["secret_id"]);
    let path = format!("{JOBS}/secrets/{reference}");

    assert_eq!(
        refused_argument(api.patch(&path, json!({ "secret_manager_version": "1" }))),
        "env_var_name"
    );
    assert_eq!(
        api.patch(
            &path,
            json!({ "secret_manager_version": "2", "env_var_name": "A" })
        )
        .0,
        404
    );
    assert_eq!(
        refused_argument(api.patch(&path, json!({ "path": "/a" }))),
        "path"
    );
    ok(api.patch(
        &path,
        json!({ "secret_manager_version": "1", "env_var_name": "B" }),
    ));
    let read = ok(api.get(&path));
    assert_eq!(read["secret_manager_version"], "1");
    assert_eq!(read["env_var"]["name"], "B");
}

#[tokio::test(start_paused = true)]
async fn a_run_sees_its_secrets_as_they_are_when_it_leaves_the_queue() {
    let api = Api::new();
    let (job, secret) = (api.job(json!({})), api.secret("token", "x"));
    ok(api.refer(&job, &secret, "TOKEN"));

    let early = api.start(&job);
    pass(3).await;
    let disabled = api.start(&job);
    pass(2).await;
    ok(api.post(
        format!("{SECRETS}/secrets/{secret}/versions/1/disable"),
        json!({}),
    ));
    pass(10).await;
    let missing = api.start(&job);
    ok(api.delete(format!("{SECRETS}/secrets/{secret}")));
    pass(10).await;

    assert_eq!(api.run(&early)["state"], "succeeded");
    assert_eq!(api.run(&disabled)["reason"], "secret_disabled");
    assert_eq!(api.run(&missing)["reason"], "secret_not_found");
    assert_eq!(api.run(&missing).get("exit_code"), None);
}
