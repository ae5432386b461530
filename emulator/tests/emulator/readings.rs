//! Each reading changes what it says that it changes.

use std::collections::BTreeSet;

use scwjobs_emulator::{Attempt, Reading};
use serde_json::{Value, json};

use crate::cockpit::{SELECTOR, search, with_token};
use crate::exec::log_of_a_stopped_program;
use crate::iam::in_project;
use crate::runs::{states, with_retries};
use crate::support::*;
use crate::transport::create_job;

/// Declares, for each reading, what a client sees by default and what it sees under the reading.
macro_rules! readings {
    ($($reading:ident: $by_default:tt => $otherwise:tt, |$api:ident| $probe:expr;)+) => {
        /// The match has no other arm, so a reading without a probe does not compile.
        async fn probe(reading: Reading, api: &Api) -> (Value, [Value; 2]) {
            match reading {
                $(Reading::$reading => {
                    let $api = api;
                    let seen = $probe;
                    (json!(seen), [json!($by_default), json!($otherwise)])
                })+
            }
        }
    };
}

#[tokio::test(start_paused = true)]
async fn each_reading_differs_from_the_default_as_described() {
    for &reading in Reading::all() {
        let (seen, [by_default, _]) = probe(reading, &Api::new()).await;
        assert_eq!(seen, by_default, "without {reading}");

        let api = Api::new();
        api.set_readings([reading]);
        let (seen, [_, otherwise]) = probe(reading, &api).await;
        assert_eq!(seen, otherwise, "under {reading}");
    }
}

readings! {
    LaggingLists: [["first"], ["second"], ["second"]] => [[], ["first"], ["second"]], |api| {
        let names = || column(&ok(list_jobs(api, ""))["job_definitions"], "name");
        let job = api.job(json!({ "name": "first" }));
        let at_once = names();
        pass(10).await;
        ok(patch_job(api, &job, json!({ "name": "second" })));
        let renamed = names();
        pass(10).await;
        [at_once, renamed, names()]
    };
    ShiftingLists: ["job-2 of 3"] => ["job-1 of 4", "job-2 of 3", "job-3 of 2"], |api| {
        for name in ["job-1", "job-2", "job-3"] {
            api.job(json!({ "name": name }));
        }
        let pages = (0..50).map(|_| ok(list_jobs(api, "page=2&page_size=1")));
        let seen = pages.map(|page| {
            format!("{} of {}", text(&page["job_definitions"][0]["name"]), page["total_count"])
        });
        seen.collect::<BTreeSet<_>>()
    };
    SmallPages: [200, 200, 200] => [200, 400, 400], |api| [
        list_jobs(api, "page_size=100").0,
        list_jobs(api, "page_size=101").0,
        list_secrets(api, "page_size=21").0,
    ];
    ShortPages: 3 => 2, |api| {
        for _ in 0..3 {
            api.job(json!({}));
        }
        column(&ok(list_jobs(api, "page_size=50"))["job_definitions"], "id").len()
    };
    ExactFilters: [1, 1, 1] => [0, 0, 0], |api| {
        ok(api.try_secret(json!({ "path": "/a/b", "tags": ["x"] })));
        ["name=pass", "path=/a", "tags=x&tags=y"].map(|filter| count(list_secrets(api, filter)))
    };
    IgnoredStateFilter: 0 => 1, |api| {
        api.start(&api.job(json!({})));
        count(api.get(format!("{JOBS}/job-runs?states=failed")))
    };

    SharedRateLimit: [[200, false]] => [[200, false], [429, false]], |api| {
        let mut seen = BTreeSet::new();
        for _ in 0..101 {
            let answer = create_job(api).await.unwrap();
            seen.insert((answer.status().as_u16(), answer.headers().contains_key("x-ratelimit-limit")));
        }
        seen
    };
    UntypedQuotas: [403, "quotas_exceeded"] => [400, null], |api| {
        api.set_secret_quota(0);
        let (status, body) = api.try_secret(json!({}));
        (status, body["type"].clone())
    };
    SlowGrants: [200, 200] => [403, 200], |api| {
        let (job, runner) = (api.job(json!({})), in_project(api, &["ServerlessJobsFullAccess"]));
        let at_once = runner.try_start(&job, json!({})).0;
        pass(10).await;
        [at_once, runner.try_start(&job, json!({})).0]
    };
    SlowSecrets: [200, 200] => [404, 200], |api| {
        let secret = id(api.try_secret(json!({})));
        let at_once = api.add_version(&secret, "x").0;
        pass(10).await;
        [at_once, api.add_version(&secret, "x").0]
    };

    CheckedImages: 200 => 404, |api| api.try_job(json!({ "image_uri": "rg.fr-par.scw.cloud/a/b:1" })).0;
    SmallerDisks: 200 => 400, |api| api.try_job(json!({ "local_storage_capacity": 10_001 })).0;
    MergedVariables: { "B": "2" } => { "A": "1", "B": "2" }, |api| variables_after(api, json!({ "B": "2" }));
    IgnoredEmptyVariables: {} => { "A": "1" }, |api| variables_after(api, json!({}));
    ShortVariables: [200, 200] => [400, 400], |api| {
        let long = [json!({ "A".repeat(101): "" }), json!({ "A": "x".repeat(7000) })];
        long.map(|variables| api.try_job(json!({ "environment_variables": variables })).0)
    };
    ReservedVariables: 200 => 400, |api| api.try_job(json!({ "environment_variables": { "SCW_SECRET_KEY": "" } })).0;
    DroppedSchedule: "0 3 * * *" => null, |api| ok(api.try_job(scheduled("0 3 * * *")))["cron_schedule"]["schedule"].clone();
    ExtendedCron: [400, 400] => [200, 200], |api| ["@daily", "0 0 L * *"].map(|cron| api.try_job(scheduled(cron)).0);
    OrphansAfterDelete: [404, 404] => [200, 200], |api| {
        let job = api.job(json!({}));
        let trigger = id(try_trigger(api, &job, "hourly"));
        ok(api.delete(job_path(&job)));
        [api.get(format!("{JOBS}/triggers/{trigger}")).0, api.get(format!("{JOBS}/secrets?job_definition_id={job}")).0]
    };
    DeniedAfterDelete: 404 => 403, |api| {
        let job = api.job(json!({}));
        ok(api.delete(job_path(&job)));
        api.get(job_path(&job)).0
    };

    ScheduleAmongTriggers: 0 => 1, |api| {
        let job = api.job(scheduled("0 3 * * *"));
        count(api.get(format!("{JOBS}/triggers?job_definition_id={job}")))
    };
    DuplicateTriggerNames: 409 => 200, |api| second_trigger(api, "first");
    SingleTrigger: 200 => 403, |api| second_trigger(api, "second");
    EmptyTriggerCommand: ["report"] => [], |api| {
        let job = api.job(json!({ "startup_command": ["report"] }));
        api.fire_trigger(&id(try_trigger(api, &job, "hourly")));
        api.snapshot().runs[0]["startup_command"].clone()
    };

    MoreReferences: [20, 20] => [50, 50], |api| references_taken_and_stated(api);
    FewerReferences: [20, 20] => [5, 5], |api| references_taken_and_stated(api);
    UnstatedLimit: 200 => 501, |api| api.get(format!("{JOBS}/job-limits")).0;
    NoLatestEnabled: 200 => 400, |api| refer_all(api, json!({}), &[("A", "latest_enabled")]);
    DuplicateReferences: 409 => 200, |api| refer_all(api, json!({}), &[("A", "1"), ("A", "1")]);
    AtomicBatches: [404, 1] => [404, 0], |api| (refer_all(api, json!({}), &[("A", "1"), ("B", "2")]), api.snapshot().references.len());
    ShadowedVariables: 400 => 200, |api| refer_all(api, json!({ "environment_variables": { "A": "" } }), &[("A", "1")]);
    StricterReferenceRights: 200 => 403, |api| {
        let sets = ["ServerlessJobsFullAccess", "SecretManagerReadOnly", "SecretManagerSecretAccess"];
        in_project(api, &sets).refer(&api.job(json!({})), &api.secret("token", "x"), "A").0
    };

    HiddenVariables: ["1", "1"] => [null, null], |api| variable_when_read_and_listed(api);
    VariablesHiddenInLists: ["1", "1"] => ["1", null], |api| variable_when_read_and_listed(api);
    OutputInEveryError: "the job failed: timeout" => "output", |api| {
        ended(api, Attempt::endless().logging(["output"])).await["error_message"].clone()
    };
    AttemptsFromZero: 1 => 0, |api| ended(api, Attempt::exits(0)).await["attempts"].clone();
    FailedBeforeRetry: ["running retrying queued running succeeded", 1]
        => ["running failed retrying queued running succeeded", 1], |api| retried_once(api).await;
    RetryAsNewRun: ["running retrying queued running succeeded", 1] => ["running failed", 2], |api| retried_once(api).await;
    TimeoutInterrupts: "failed" => "interrupted", |api| ended(api, Attempt::endless()).await["state"].clone();
    LongQueue: "succeeded" => "queued", |api| {
        let run = api.start(&api.job(json!({})));
        pass(39).await;
        api.run(&run)["state"].clone()
    };
    SingleReplica: 3 => 1, |api| {
        ok(api.try_start(&api.job(json!({})), json!({ "replicas": 3 })));
        api.snapshot().runs.len()
    };
    ArgsDropCommand: [["job"], ["job"], ["own"]] => [["job"], [], ["own"]], |api| {
        let job = api.job(json!({ "startup_command": ["job"] }));
        [json!({}), json!({ "args": ["a"] }), json!({ "args": ["a"], "startup_command": ["own"] })]
            .map(|start| ok(api.try_start(&job, start))["job_runs"][0]["startup_command"].clone())
    };
    RefusedRunsStart: ["quota_exceeded", false] => ["quota_exceeded", true], |api| {
        api.set_run_quota(0);
        let run = ended(api, Attempt::exits(0)).await;
        (run["reason"].clone(), run["started_at"].is_string())
    };
    QuotaRefusesStart: [200, 200] => [200, 403], |api| {
        let job = api.job(json!({}));
        [10, 1].map(|replicas| api.try_start(&job, json!({ "replicas": replicas })).0)
    };
    UnlistedRunQuota: [10] => [], |api| {
        let listed = ok(api.get(format!("{IAM}/quota?organization_id={}", api.account().organization_id)));
        let of_runs = listed["quota"].as_array().unwrap().iter().filter(|it| text(&it["name"]).contains("runs"));
        of_runs.map(|it| it["limits"][0]["limit"].clone()).collect::<Vec<_>>()
    };
    JobFilterSuffices: [403, 200] => [200, 200], |api| {
        let path = format!("{JOBS}/job-runs?job_definition_id={}", api.job(json!({})));
        let reader = in_project(api, &["ServerlessJobsReadOnly"]);
        [reader.get(&path).0, reader.get(format!("{path}&project_id={}", api.project())).0]
    };
    IgnoredStop: [409, "succeeded", 412] => [200, "succeeded", 200], |api| {
        let run = api.start(&api.job(json!({})));
        let early = api.stop(&run).0;
        pass(10).await;
        (early, api.run(&run)["state"].clone(), api.stop(&run).0)
    };
    KilledAtOnce: ["ready", "terminated"] => ["ready"], |api| log_of_a_stopped_program(api.readings());
    SecretsReadOnce: "failed" => "succeeded", |api| {
        let (job, secret) = (api.job(json!({})), api.secret("token", "x"));
        ok(api.refer(&job, &secret, "A"));
        let run = api.start(&job);
        ok(api.delete(format!("{SECRETS}/secrets/{secret}")));
        pass(10).await;
        api.run(&run)["state"].clone()
    };

    StrictTags: [200, 200] => [400, 400], |api| [api.try_secret(json!({ "tags": ["a:b"] })).0, list_secrets(api, "tags=a:b").0];
    DuplicateSecretNames: [200, 400] => [200, 200], |api| [(); 2].map(|()| api.try_secret(json!({})).0);
    LargerSecrets: 400 => 200, |api| api.add_version(&api.secret("token", "x"), "x".repeat(65_536)).0;
    ForgivingQuotas: 403 => 200, |api| {
        api.set_secret_quota(1);
        ok(api.delete(format!("{SECRETS}/secrets/{}", api.secret("token", "x"))));
        api.try_secret(json!({})).0
    };
    RepeatableDelete: [204, 412, 204, 412] => [204, 204, 204, 204], |api| {
        let secret = format!("{SECRETS}/secrets/{}", api.secret("token", "x"));
        let version = format!("{secret}/versions/1");
        [&version, &version, &secret, &secret].map(|path| api.delete(path).0)
    };
    ReferencedSecretsStay: 204 => 412, |api| {
        let secret = api.secret("token", "x");
        ok(api.refer(&api.job(json!({})), &secret, "A"));
        api.delete(format!("{SECRETS}/secrets/{secret}")).0
    };

    AnyIamTag: 400 => 200, |api| api.try_application(json!({ "tags": ["a:b"] })).0;
    UniqueIamNames: [[200, 200], [200, 200]] => [[200, 200], [409, 409]], |api| {
        [(); 2].map(|()| [api.try_application(json!({})).0, api.try_policy("runner", &["IAMReadOnly"]).0])
    };
    KeyExpiryRequired: 200 => 400, |api| try_key(api).0;
    KeyExpiryImposed: false => true, |api| ok(try_key(api))["expires_at"].is_string();
    ReorderedPermissionSets: ["IAMReadOnly", "ProjectReadOnly"] => ["ProjectReadOnly", "IAMReadOnly"], |api| {
        ok(api.try_policy("runner", &["IAMReadOnly", "ProjectReadOnly"]));
        api.snapshot().rules[0]["permission_set_names"].clone()
    };
    UnlistedPermissionSets: 200 => 403, |api| api.get(format!("{IAM}/permission-sets?organization_id={}", api.account().organization_id)).0;

    OtherLogLabels: 1 => 0, |api| column(&log_after(api, 30).await, "stream").len();
    RunIdAsLabel: [false, false] => [true, true], |api| {
        let stream = &log_after(api, 30).await[0];
        [stream["stream"]["resource_id"].is_string(), stream["values"][0][1] == "one"]
    };
    BackwardLogs: true => false, |api| text(&log_after(api, 30).await[0]["values"][0][1]).contains("one");
    LateLogs: 1 => 0, |api| column(&log_after(api, 10).await, "stream").len();
}

fn count(list: Answer) -> Value {
    ok(list)["total_count"].clone()
}

fn list_jobs(api: &Api, query: &str) -> Answer {
    api.get(format!("{JOBS}/job-definitions?{query}"))
}

fn list_secrets(api: &Api, query: &str) -> Answer {
    api.get(format!(
        "{SECRETS}/secrets?project_id={}&{query}",
        api.project()
    ))
}

fn job_path(job: &str) -> String {
    format!("{JOBS}/job-definitions/{job}")
}

fn patch_job(api: &Api, job: &str, fields: Value) -> Answer {
    api.patch(job_path(job), fields)
}

fn scheduled(cron: &str) -> Value {
    json!({ "cron_schedule": { "schedule": cron, "timezone": "UTC" } })
}

/// The variables of a job that had `A`, after an update with `variables`.
fn variables_after(api: &Api, variables: Value) -> Value {
    let job = api.job(json!({ "environment_variables": { "A": "1" } }));
    let updated = patch_job(api, &job, json!({ "environment_variables": variables }));
    ok(updated)["environment_variables"].clone()
}

fn try_trigger(api: &Api, job: &str, name: &str) -> Answer {
    let cron = json!({ "schedule": "0 * * * *", "timezone": "UTC" });
    api.post(
        format!("{JOBS}/triggers"),
        json!({ "job_definition_id": job, "name": name, "cron_config": cron }),
    )
}

fn second_trigger(api: &Api, name: &str) -> u16 {
    let job = api.job(json!({}));
    ok(try_trigger(api, &job, "first"));
    try_trigger(api, &job, name).0
}

fn references_taken_and_stated(api: &Api) -> (usize, Value) {
    let (job, secret) = (api.job(json!({})), api.secret("token", "x"));
    let taken = (0..60)
        .filter(|n| api.refer(&job, &secret, &format!("V{n}")).0 == 200)
        .count();
    (
        taken,
        ok(api.get(format!("{JOBS}/job-limits")))["secrets_per_job_definition"].clone(),
    )
}

/// The status of one batch of references on a new job, each a variable and a version.
fn refer_all(api: &Api, job: Value, entries: &[(&str, &str)]) -> u16 {
    let secret = api.secret("token", "x");
    let entries = entries.iter().map(|(name, version)| {
        json!({ "secret_manager_id": secret, "secret_manager_version": version, "env_var_name": name })
    });
    let body = json!({ "job_definition_id": api.job(job), "secrets": entries.collect::<Value>() });
    api.post(format!("{JOBS}/secrets"), body).0
}

fn variable_when_read_and_listed(api: &Api) -> [Value; 2] {
    let run = api.start(&api.job(json!({ "environment_variables": { "A": "1" } })));
    let listed = ok(api.get(format!("{JOBS}/job-runs")))["job_runs"][0].clone();
    [api.run(&run), listed].map(|run| run["environment_variables"]["A"].clone())
}

/// A run of one attempt, once it has ended or timed out.
async fn ended(api: &Api, attempt: Attempt) -> Value {
    api.script_runs(move |_| vec![attempt.clone()]);
    let run = api.start(&api.job(json!({ "job_timeout": "30s" })));
    pass(60).await;
    api.run(&run)
}

/// The states of a run that fails once, from `running` on, and how many runs there then are.
async fn retried_once(api: &Api) -> (String, usize) {
    api.script_runs(|_| vec![Attempt::exits(1), Attempt::exits(0)]);
    let run = api.start(&with_retries(api, 1));
    pass(4).await;
    let seen = states(api, &run).await;
    let runs = api.snapshot().runs;
    assert_eq!(runs.last().unwrap()["state"], "succeeded");
    (seen, runs.len())
}

fn try_key(api: &Api) -> Answer {
    let application = id(api.try_application(json!({})));
    api.post(
        format!("{IAM}/api-keys"),
        json!({ "application_id": application }),
    )
}

/// The streams of a run that writes two lines 4 s after its start, asked for oldest first.
async fn log_after(api: &Api, seconds: u64) -> Value {
    api.script_runs(|_| vec![Attempt::exits(0).logging(["one", "two"])]);
    api.start(&api.job(json!({})));
    pass(seconds).await;
    let reader = with_token(api, api.project(), "read_only_logs");
    ok(search(&reader, SELECTOR, "direction=forward"))["data"]["result"].clone()
}
