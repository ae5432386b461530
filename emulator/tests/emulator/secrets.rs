//! Secret Manager.

use serde_json::{Value, json};

use crate::support::*;

fn access(api: &Api, secret: &str, revision: &str) -> Answer {
    api.get(format!(
        "{SECRETS}/secrets/{secret}/versions/{revision}/access"
    ))
}

#[test]
fn a_name_is_unique_among_the_live_secrets_of_a_folder() {
    let api = Api::new();
    let first = id(api.try_secret(json!({ "path": "/a/" })));
    assert_eq!(
        refused_argument(api.try_secret(json!({ "path": "/a" }))),
        "name"
    );
    ok(api.try_secret(json!({})));
    ok(api.try_secret(json!({ "path": "/a", "project_id": OTHER_PROJECT })));

    ok(api.delete(format!("{SECRETS}/secrets/{first}")));
    ok(api.try_secret(json!({ "path": "/a" })));
    let restored = api.post(format!("{SECRETS}/secrets/{first}/restore"), json!({}));
    assert_eq!(refused_argument(restored), "name");
}

#[test]
fn an_invalid_field_is_refused_by_name() {
    let api = Api::new();
    let long = "a".repeat(256);
    let cases = [
        ("name", "-a"),
        ("name", "a."),
        ("name", "a/b"),
        ("name", &long),
        ("path", "a"),
        ("path", "/a//b"),
        ("type", "text"),
    ];
    for (field, value) in cases {
        assert_eq!(
            refused_argument(api.try_secret(json!({ field: value }))),
            field
        );
    }
}

#[test]
fn data_is_checked_and_never_quoted() {
    let api = Api::new();
    let secret = api.secret("token", "x");
    let path = format!("{SECRETS}/secrets/{secret}/versions");
    ok(api.add_version(&secret, vec![0xff; 65535]));
    for value in [vec![], vec![0; 65536]] {
        assert_eq!(refused_argument(api.add_version(&secret, value)), "data");
    }
    let bodies = [
        json!({ "data": "canary" }),
        json!({ "data": "eA==", "disable_previous": "canary" }),
        json!({ "data": "eA==", "data_crc32": 1 }),
        json!("canary"),
    ];
    for body in bodies {
        let (status, answer) = api.post(&path, body);
        assert!(
            status == 400 && !answer.to_string().contains("canary"),
            "{answer}"
        );
    }
    ok(api.post(
        &path,
        json!({ "data": "MTIzNDU2Nzg5", "data_crc32": 0xCBF4_3926_u32 }),
    ));
    assert_eq!(
        ok(access(&api, &secret, "latest"))["data_crc32"],
        0xCBF4_3926_u32
    );
}

#[test]
fn latest_is_the_newest_version_even_when_it_cannot_be_read() {
    let api = Api::new();
    let secret = api.secret("token", "one");
    let versions = format!("{SECRETS}/secrets/{secret}/versions");
    ok(api.post(
        &versions,
        json!({ "data": "eA==", "disable_previous": true }),
    ));
    assert_eq!(access(&api, &secret, "1").0, 412);

    ok(api.post(format!("{versions}/1/enable"), json!({})));
    ok(api.delete(format!("{versions}/2")));
    assert_eq!(access(&api, &secret, "latest").0, 412);
    assert_eq!(ok(access(&api, &secret, "latest_enabled"))["revision"], 1);

    ok(api.post(format!("{versions}/2/restore"), json!({})));
    let place = format!(
        "project_id={}&secret_path=/&secret_name=token",
        api.project()
    );
    let by_path = api.get(format!(
        "{SECRETS}/secrets-by-path/versions/latest/access?{place}"
    ));
    assert_eq!(ok(by_path)["revision"], 2);
}

#[tokio::test(start_paused = true)]
async fn deleted_versions_count_against_the_quota_for_seven_days() {
    let api = Api::new();
    let secret = api.secret("token", "x");
    for revision in 1..20 {
        ok(api.add_version(&secret, "x"));
        ok(api.delete(format!("{SECRETS}/secrets/{secret}/versions/{revision}")));
    }
    assert_eq!(api.add_version(&secret, "x").1["type"], "quotas_exceeded");
    pass(7 * DAY).await;
    assert_eq!(ok(api.add_version(&secret, "x"))["revision"], 21);
}

#[tokio::test(start_paused = true)]
async fn a_deleted_secret_is_frozen_then_purged() {
    let api = Api::new();
    api.set_secret_quota(1);
    let secret = api.secret("token", "x");
    assert_eq!(api.try_secret(json!({})).1["type"], "quotas_exceeded");
    let path = format!("{SECRETS}/secrets/{secret}");
    ok(api.delete(&path));
    assert_eq!(api.try_secret(json!({})).1["type"], "quotas_exceeded");
    api.set_secret_quota(2);
    ok(api.try_secret(json!({})));

    let attempts = [
        api.delete(&path),
        api.patch(&path, json!({})),
        api.add_version(&secret, "y"),
        access(&api, &secret, "1"),
    ];
    assert_eq!(attempts.map(|(status, _)| status), [412; 4]);
    let deleted = api.get(format!(
        "{SECRETS}/secrets?project_id={}&scheduled_for_deletion=true",
        api.project()
    ));
    assert_eq!(column(&ok(deleted)["secrets"], "id"), [secret]);
    pass(7 * DAY).await;
    assert_eq!(api.get(&path).0, 404);
}

#[tokio::test(start_paused = true)]
async fn ephemeral_versions_expire_with_time_or_on_access() {
    let api = Api::new();
    let policy =
        json!({ "time_to_live": "60s", "expires_once_accessed": true, "action": "disable" });
    let secret = id(api.try_secret(json!({ "ephemeral_policy": policy })));
    ok(api.add_version(&secret, "x"));
    ok(api.add_version(&secret, "y"));
    let statuses = || column(&api.snapshot().versions.into(), "status");

    ok(access(&api, &secret, "1"));
    assert_eq!(statuses(), ["disabled", "enabled"]);
    pass(60).await;
    assert_eq!(statuses(), ["disabled", "disabled"]);
}

#[test]
fn list_filters_are_wide_and_pages_are_short() {
    let api = Api::new();
    ok(api.try_secret(json!({ "name": "db-url", "path": "/app/db", "tags": ["a"] })));
    ok(api.try_secret(json!({ "name": "db", "path": "/app", "tags": ["b"] })));
    for number in 0..45 {
        ok(api.try_secret(json!({ "name": format!("n{number}"), "path": "/apple" })));
    }
    let names = |query: &str| -> Vec<Value> {
        let list = api.get(format!(
            "{SECRETS}/secrets?project_id={}&{query}",
            api.project()
        ));
        column(&ok(list)["secrets"], "name")
    };

    for query in ["name=db", "path=/app", "tags=a&tags=b"] {
        assert_eq!(names(query), ["db", "db-url"], "{query}");
    }
    assert_eq!(names("name=db&order_by=created_at_asc"), ["db-url", "db"]);
    assert_eq!(
        (
            names("page_size=50").len(),
            names("page_size=50&page=2").len()
        ),
        (40, 7)
    );
    assert_eq!(
        refused_argument(api.get(format!("{SECRETS}/secrets"))),
        "project_id"
    );
}

#[test]
fn a_flag_in_a_query_is_read_as_each_of_scaleways_clients_writes_it() {
    let api = Api::new();
    api.secret("token", "x");
    let list = |flag: &str| {
        api.get(format!(
            "{SECRETS}/secrets?project_id={}&scheduled_for_deletion={flag}",
            api.project()
        ))
    };
    for (flag, count) in [("false", 1), ("False", 1), ("true", 0), ("True", 0)] {
        assert_eq!(ok(list(flag))["total_count"], count, "{flag}");
    }
    assert_eq!(refused_argument(list("maybe")), "scheduled_for_deletion");
}
