//! Job definitions and triggers.

use serde_json::{Value, json};

use crate::support::*;

fn cron(schedule: &str, timezone: &str) -> Value {
    json!({ "cron_schedule": { "schedule": schedule, "timezone": timezone } })
}

#[test]
fn an_invalid_field_is_refused_by_name() {
    let api = Api::new();
    let cases = [
        ("project_id", json!(null)),
        ("project_id", json!("11111111222243338444555555555555")),
        ("name", json!("ab")),
        ("name", json!("a".repeat(51))),
        ("name", json!("a b c")),
        ("description", json!("é".repeat(256))),
        ("image_uri", json!("Alpine:3")),
        ("image_uri", json!("alpine@sha256:abc")),
        ("image_uri", json!("https://ghcr.io/a/b")),
        ("cpu_limit", json!(0)),
        ("cpu_limit", json!(6001)),
        ("cpu_limit", json!(-1)),
        ("memory_limit", json!(16385)),
        ("local_storage_capacity", json!(null)),
        ("local_storage_capacity", json!(10241)),
        ("job_timeout", json!("86400.001s")),
        ("job_timeout", json!("0s")),
        ("job_timeout", json!("1h")),
        ("args", json!("one")),
        ("retry_policy", json!({ "max_retries": 6 })),
        ("environment_variables", json!({ "scw_sls_x": "" })),
        ("environment_variables", json!({ "A": 4 })),
        ("cron_schedule", json!({ "schedule": "* * * * *" })),
    ];
    for (field, value) in cases {
        let argument = refused_argument(api.try_job(json!({ field: value })));
        assert!(
            argument.starts_with(field),
            "{argument} for {field} = {value}"
        );
    }
    assert!(api.snapshot().definitions.is_empty());
}

#[test]
fn values_at_the_limits_come_back_as_sent() {
    let api = Api::new();
    let cases = [
        ("name", json!("a".repeat(50))),
        ("description", json!("é".repeat(255))),
        ("image_uri", json!("host:5000/app")),
        ("image_uri", json!("scaleway/cli:2")),
        (
            "image_uri",
            json!(format!("ghcr.io/a/b__c--d:V1.2@sha256:{}", "0".repeat(64))),
        ),
        ("cpu_limit", json!(6000)),
        ("local_storage_capacity", json!(10240)),
        ("job_timeout", json!("1000s")),
        ("job_timeout", json!("0.500s")),
        (
            "environment_variables",
            json!({ "lower": "", "SCW_SECRET_KEY": "x" }),
        ),
    ];
    for (field, value) in cases {
        assert_eq!(ok(api.try_job(json!({ field: value })))[field], value);
    }
}

#[test]
fn schedules_are_plain_cron_in_an_iana_zone() {
    let api = Api::new();
    for schedule in [
        "0 1,13 * * *",
        "55 */3 * * *",
        "0 0 1 JAN-jul wed,7",
        "5/15 0-6/2 * * 0",
    ] {
        ok(api.try_job(cron(schedule, "UTC")));
    }
    let refused = [
        "@daily",
        "0 0 0 * * *",
        "0 0 ? * *",
        "0 0 L * *",
        "0 0 1W * *",
        "0 0 * * 1#2",
        "60 * * * *",
        "*/0 * * * *",
        "*/99999999999999999999 65536 * * *",
        "0 0 0 FOO-BAR 8",
        "",
    ];
    for schedule in refused {
        assert_eq!(
            refused_argument(api.try_job(cron(schedule, "UTC"))),
            "cron_schedule.schedule"
        );
    }
    for zone in ["Europe/Pariss", "europe/paris", "+02:00", "Etc/Unknown", ""] {
        assert_eq!(
            refused_argument(api.try_job(cron("* * * * *", zone))),
            "cron_schedule.timezone"
        );
    }
}

#[test]
fn an_update_replaces_the_whole_environment_or_nothing_at_all() {
    let api = Api::new();
    let job = api.job(json!({ "environment_variables": { "A": "1" } }));
    let path = format!("{JOBS}/job-definitions/{job}");

    let updated = ok(api.patch(&path, json!({ "environment_variables": { "B": "2" } })));
    assert_eq!(updated["environment_variables"], json!({ "B": "2" }));
    refused_argument(api.patch(
        &path,
        json!({ "environment_variables": {}, "cpu_limit": 0 }),
    ));
    assert_eq!(ok(api.get(&path)), updated);
}

#[tokio::test(start_paused = true)]
async fn an_empty_update_moves_the_time_even_on_a_paused_clock() {
    let api = Api::new();
    let job = api.job(json!({}));
    let updated = ok(api.patch(format!("{JOBS}/job-definitions/{job}"), json!({})));
    assert_ne!(updated["updated_at"], updated["created_at"]);
}

#[test]
fn lists_are_ordered_paged_and_kept_to_their_project_and_region() {
    let api = Api::new();
    let jobs: Vec<_> = (0..25).map(|_| api.job(json!({}))).collect();
    api.job(json!({ "project_id": OTHER_PROJECT }));
    let list = |query: &str| {
        api.get(format!(
            "{JOBS}/job-definitions?project_id={}&{query}",
            api.project()
        ))
    };
    let ids = |query: &str| column(&ok(list(query))["job_definitions"], "id");

    assert_eq!(ok(list(""))["total_count"], 25);
    assert_eq!(ids(""), jobs[..20]);
    assert_eq!(ids("page=3&page_size=10"), jobs[20..]);
    assert_eq!(ids("order_by=created_at_desc&page_size=1"), jobs[24..]);
    assert!(ids("page=4294967295&page_size=1000").is_empty());
    for (query, argument) in [
        ("page_size=1001", "page_size"),
        ("page=0", "page"),
        ("order_by=name_asc", "order_by"),
    ] {
        assert_eq!(refused_argument(list(query)), argument);
    }

    let amsterdam = JOBS.replace("fr-par", "nl-ams");
    assert_eq!(
        ok(api.get(format!("{amsterdam}/job-definitions")))["total_count"],
        0
    );
    assert_eq!(
        api.get(format!("{amsterdam}/job-definitions/{}", jobs[0]))
            .0,
        404
    );
    let nowhere = JOBS.replace("fr-par", "xx-abc");
    assert_eq!(
        refused_argument(api.get(format!("{nowhere}/job-definitions"))),
        "region"
    );
}

#[test]
fn an_organization_has_a_thousand_definitions_at_most() {
    let api = Api::new();
    for _ in 0..1000 {
        api.job(json!({}));
    }
    let (status, body) = api.try_job(json!({}));
    assert_eq!((status, &body["type"]), (403, &json!("quotas_exceeded")));
}

#[test]
fn triggers_have_unique_names_and_go_with_their_job() {
    let api = Api::new();
    let job = api.job(json!({}));
    let config = json!({ "schedule": "0 3 * * *", "timezone": "UTC", "args": ["a"] });
    let body = json!({ "job_definition_id": job, "name": "n", "cron_config": config });
    let trigger = id(api.post(format!("{JOBS}/triggers"), body.clone()));
    assert_eq!(api.post(format!("{JOBS}/triggers"), body).0, 409);

    let change = json!({ "cron_config": { "timezone": "Asia/Tokyo" } });
    let updated = ok(api.patch(format!("{JOBS}/triggers/{trigger}"), change));
    assert_eq!(updated["cron_config"]["args"], json!(["a"]));
    let listed = ok(api.get(format!("{JOBS}/triggers?job_definition_id={job}")));
    assert_eq!(listed["triggers"], json!([updated]));

    ok(api.refer(&job, &api.secret("token", "x"), "TOKEN"));
    ok(api.delete(format!("{JOBS}/job-definitions/{job}")));
    let left = api.snapshot();
    assert_eq!(
        (
            left.triggers.len(),
            left.references.len(),
            left.secrets.len()
        ),
        (0, 0, 1)
    );
}
