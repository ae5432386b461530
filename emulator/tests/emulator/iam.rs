//! What keys made through IAM may do.

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::*;

/// A new application with these rules, as its key sees the API. Also gives the key's JSON.
fn key_with(api: &Api, rules: Value) -> (Api, Value) {
    let common = json!({ "name": "runner", "organization_id": api.account().organization_id });
    let application = id(api.post(format!("{IAM}/applications"), common.clone()));
    let policy = merge(
        common,
        json!({ "application_id": application, "rules": rules }),
    );
    ok(api.post(format!("{IAM}/policies"), policy));
    let key = ok(api.post(
        format!("{IAM}/api-keys"),
        json!({ "application_id": application }),
    ));
    (api.using(&text(&key["secret_key"])), key)
}

pub fn in_project(api: &Api, sets: &[&str]) -> Api {
    key_with(
        api,
        json!([{ "permission_set_names": sets, "project_ids": [api.project()] }]),
    )
    .0
}

fn in_organization(api: &Api, sets: &[&str]) -> Api {
    let organization = &api.account().organization_id;
    key_with(
        api,
        json!([{ "permission_set_names": sets, "organization_id": organization }]),
    )
    .0
}

#[test]
fn a_key_acts_only_where_its_rules_say() {
    let api = Api::new();
    let (here, there) = (
        api.job(json!({})),
        api.job(json!({ "project_id": OTHER_PROJECT })),
    );
    let runner = in_project(&api, &["ServerlessJobsFullAccess"]);

    runner.run(&runner.start(&here));
    ok(runner.get(format!(
        "{JOBS}/job-runs?job_definition_id={here}&project_id={}",
        api.project()
    )));
    assert_eq!(
        runner.try_start(&there, json!({})).1["type"],
        "permissions_denied"
    );
    assert_eq!(
        runner
            .get(format!("{JOBS}/job-runs?job_definition_id={there}"))
            .0,
        403
    );
    assert_eq!(runner.get(format!("{JOBS}/job-definitions")).0, 403);
    assert_eq!(runner.try_secret(json!({})).0, 403);

    let everywhere = in_organization(&api, &["ServerlessJobsFullAccess"]);
    everywhere.start(&there);
    assert_eq!(
        ok(everywhere.get(format!("{JOBS}/job-definitions")))["total_count"],
        2
    );
}

#[test]
fn a_read_only_key_sees_no_value_and_changes_nothing() {
    let api = Api::new();
    let (job, secret) = (api.job(json!({})), api.secret("token", "x"));
    let reader = in_project(&api, &["ServerlessJobsReadOnly", "SecretManagerReadOnly"]);

    ok(reader.get(format!("{JOBS}/secrets?job_definition_id={job}")));
    ok(reader.get(format!("{SECRETS}/secrets/{secret}/versions")));
    let attempts = [
        reader.get(format!("{SECRETS}/secrets/{secret}/versions/1/access")),
        reader.add_version(&secret, "y"),
        reader.try_start(&job, json!({})),
        reader.delete(format!("{JOBS}/job-definitions/{job}")),
    ];
    assert_eq!(attempts.map(|(status, _)| status), [403; 4]);
}

#[test]
fn secrets_and_private_images_need_their_own_permission_sets() {
    const JOBS_SET: &str = "ServerlessJobsFullAccess";
    let api = Api::new();
    let (job, secret) = (api.job(json!({})), api.secret("token", "x"));
    let private = api.job(json!({ "image_uri": "rg.fr-par.scw.cloud/team/app:1" }));
    let bare = in_project(&api, &[JOBS_SET]);
    let with_access = in_project(&api, &[JOBS_SET, "SecretManagerSecretAccess"]);
    let wiring = in_project(
        &api,
        &[
            JOBS_SET,
            "SecretManagerSecretAccess",
            "SecretManagerReadOnly",
        ],
    );

    assert_eq!(with_access.refer(&job, &secret, "A").0, 403);
    ok(wiring.refer(&job, &secret, "A"));
    assert_eq!(bare.try_start(&job, json!({})).0, 403);
    with_access.start(&job);
    assert_eq!(bare.try_start(&private, json!({})).0, 403);
    in_project(&api, &[JOBS_SET, "ContainerRegistryReadOnly"]).start(&private);
}

#[test]
fn iam_itself_needs_an_iam_set_on_the_organization() {
    let api = Api::new();
    let body = json!({ "name": "new", "organization_id": api.account().organization_id });
    let create = |caller: Api| caller.post(format!("{IAM}/applications"), body.clone()).0;

    assert_eq!(create(in_organization(&api, &["IAMManager"])), 200);
    assert_eq!(create(in_project(&api, &["IAMManager"])), 403);
    for sets in [
        &["IAMReadOnly", "IAMPolicyManager"][..],
        &["AllProductsFullAccess"],
    ] {
        assert_eq!(create(in_organization(&api, sets)), 403);
    }
}

#[test]
fn a_rule_cannot_mix_sets_of_projects_and_of_the_organization() {
    let api = Api::new();
    let refused = api.try_policy("mixed", &["ServerlessJobsFullAccess", "IAMReadOnly"]);
    assert_eq!(refused_argument(refused), "rules.0.permission_set_names");
}

#[test]
fn a_tag_has_no_colon() {
    let api = Api::new();
    ok(api.try_application(json!({ "tags": ["a.b_c-d/e=f+g@h i"] })));
    let refused = api.try_application(json!({ "tags": ["fine", "team:data"] }));
    assert_eq!(refused_argument(refused), "tags.1");
}

#[test]
fn a_rule_with_a_condition_grants_nothing() {
    let api = Api::new();
    let rule = json!({ "permission_set_names": ["AllProductsFullAccess"], "project_ids": [api.project()], "condition": "1 == 1" });
    assert_eq!(key_with(&api, json!([rule])).0.try_job(json!({})).0, 403);
}

#[tokio::test(start_paused = true)]
async fn a_key_works_from_its_grant_to_its_expiry_or_deletion() {
    let api = Api::new();
    api.set_grant_delay(Duration::from_secs(30));
    let rule = json!({ "permission_set_names": ["ServerlessJobsFullAccess"], "project_ids": [api.project()] });
    let (runner, key) = key_with(&api, json!([rule]));
    let expiry = json!({ "expires_at": api.now() + Duration::from_secs(60) });
    ok(api.patch(
        format!("{IAM}/api-keys/{}", text(&key["access_key"])),
        expiry,
    ));
    let reason = || match runner.try_job(json!({})) {
        (401, body) => text(&body["reason"]),
        (status, _) => status.to_string(),
    };

    assert_eq!(reason(), "403");
    pass(30).await;
    assert_eq!(reason(), "200");
    pass(30).await;
    assert_eq!(reason(), "expired");
    ok(api.delete(format!(
        "{IAM}/applications/{}",
        text(&key["application_id"])
    )));
    assert_eq!(reason(), "not_found");
    assert_eq!(api.snapshot().policies[0]["no_principal"], true);
}

#[test]
fn lists_find_the_policy_and_keys_of_one_application() {
    let api = Api::new();
    let (_, key) = key_with(&api, json!([]));
    key_with(&api, json!([]));
    let application = text(&key["application_id"]);
    let list = |query: String| {
        api.get(format!(
            "{IAM}/{query}&organization_id={}",
            api.account().organization_id
        ))
    };

    assert_eq!(
        ok(list(format!("policies?application_ids={application}")))["total_count"],
        1
    );
    let keys = ok(list(format!(
        "api-keys?bearer_id={application}&bearer_type=application"
    )));
    assert_eq!(
        keys["api_keys"],
        json!([merge(key, json!({ "secret_key": null }))])
    );
    assert_eq!(
        refused_argument(list("applications?page_size=101".into())),
        "page_size"
    );
}

#[test]
fn an_invalid_policy_is_refused_by_name() {
    let api = Api::new();
    let valid = json!({ "name": "a (b)", "organization_id": api.account().organization_id, "no_principal": true });
    let cases = [
        (json!({ "name": "trailing " }), "name"),
        (json!({ "description": "d".repeat(201) }), "description"),
        (json!({ "no_principal": null }), "principal"),
        (json!({ "user_id": OTHER_PROJECT }), "principal"),
        (
            json!({ "rules": [{ "permission_set_names": ["IAMReadOnly"] }] }),
            "rules.0.project_ids",
        ),
        (
            json!({ "rules": [{ "project_ids": [OTHER_PROJECT] }] }),
            "rules.0.permission_set_names",
        ),
    ];
    for (change, argument) in cases {
        let answer = api.post(format!("{IAM}/policies"), merge(valid.clone(), change));
        assert_eq!(refused_argument(answer), argument);
    }
}

#[tokio::test(start_paused = true)]
async fn quotas_are_listed_to_those_who_may_read_the_organization() {
    let api = Api::new();
    let path = format!(
        "{IAM}/quota?organization_id={}",
        api.account().organization_id
    );
    assert_eq!(in_organization(&api, &["IAMManager"]).get(&path).0, 403);
    ok(in_organization(&api, &["OrganizationReadOnly"]).get(&path));
    assert_eq!(
        refused_argument(api.get(format!("{IAM}/quota"))),
        "organization_id"
    );
}

#[tokio::test(start_paused = true)]
async fn an_organization_has_at_most_100_applications_and_50_policies() {
    let api = Api::new();
    let policies = (0..60).filter(|_| api.try_policy("runner", &["IAMReadOnly"]).0 == 200);
    assert_eq!(policies.count(), 50);
    let api = Api::new();
    let applications = (0..110).filter(|_| api.try_application(json!({})).0 == 200);
    assert_eq!(applications.count(), 100);
}
