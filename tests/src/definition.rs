//! `scwjobs_job_definition`: its plain attributes, drift, names and destroy.

use scwjobs_emulator::{Attempt, Fault};
use serde_json::{Value, json};

use crate::harness::*;

const FULL: &str = r#"
description   = "Builds the report"
command       = ["report"]
args          = ["--since", "1d"]
cpu           = 250
memory        = 512
storage       = 2000
timeout       = "120m"
retries       = 2
schedule      = "15 3 * * *"
timezone      = "Europe/Paris"
env           = { WORKERS = 4, lower = "" }
secret_env    = { DB_URL = "postgres://one", LEFT_OUT = null }
secret_wiring = { TOKEN = "from-another-unit" }
"#;

on_both_clis! {
    fn a_job_is_created_updated_in_place_and_destroyed(lab) {
        lab.configure(&job(FULL)).apply();
        let created = lab.definition();
        assert_has(&without_note(created.clone()), json!({
            "description": "Builds the report", "startup_command": ["report"], "args": ["--since", "1d"],
            "cpu_limit": 250, "memory_limit": 512, "local_storage_capacity": 2000, "job_timeout": "7200s",
            "retry_policy": { "max_retries": 2 }, "environment_variables": { "WORKERS": "4", "lower": "" },
            "cron_schedule": { "schedule": "15 3 * * *", "timezone": "Europe/Paris" },
        }));
        assert_eq!(lab.wired(), map([("DB_URL", "postgres://one"), ("TOKEN", "from-another-unit")]));
        for secret in lab.live_secrets() {
            assert_eq!(secret["path"], "/scwjobs");
            let owner = json!(format!("scwjobs.job.{}", text(&created["id"])));
            assert!(secret["tags"].as_array().unwrap().contains(&owner));
        }
        let id = format!("fr-par/{}", text(&created["id"]));
        assert_has(&lab.state(JOB), json!({ "id": id, "recurring": true, "timeout": "120m" }));

        lab.configure(&job(""));
        assert_eq!(lab.changes(), [format!("update {JOB}")]);
        lab.apply();
        assert_has(&without_note(lab.definition()), json!({
            "id": created["id"], "description": "", "startup_command": [], "args": [], "cpu_limit": 1000,
            "memory_limit": 2048, "local_storage_capacity": 1024, "job_timeout": "86400s",
            "retry_policy": null, "environment_variables": {}, "cron_schedule": null,
        }));
        assert_eq!((lab.wired().len(), lab.live_secrets().len()), (0, 0));
        assert_eq!(lab.state(JOB)["recurring"], false);
        lab.destroy();
    }

    fn unknown_values_pass_the_plan_and_are_checked_at_apply(lab) {
        let config = |schedule: &str| {
            let late = format!(r#"resource "terraform_data" "late" {{
                input = {{ schedule = "{schedule}", text = "x", cpu = 500, env = {{ A = "1" }} }}
            }}"#);
            late + "\n" + &job(r#"
                schedule   = terraform_data.late.output.schedule
                cpu        = terraform_data.late.output.cpu
                env        = terraform_data.late.output.env
                args       = ["known", terraform_data.late.output.text]
                secret_env = { S = terraform_data.late.output.text }"#)
        };
        lab.configure(&config("61 * * * *")).run("plan").ok();
        lab.expect_no_write(|| lab.try_apply().fails().says("The minute \"61\""));
        lab.configure(&config("1 * * * *")).apply();
        assert_eq!(lab.definition()["args"], json!(["known", "x"]));
    }
}

#[test]
fn the_schedule_goes_live_after_the_secrets() {
    let lab = Lab::new();
    let writes = lab.writes_during(|| lab.configure(&job(FULL)).apply());
    let scheduling: Vec<_> = writes
        .iter()
        .map(|call| call.body.get("cron_schedule").is_some())
        .collect();
    assert_eq!(
        scheduling.iter().position(|&does| does),
        Some(writes.len() - 1)
    );
}

#[test]
fn other_spellings_are_no_change_and_send_nothing() {
    let lab = Lab::new();
    lab.configure(&job("timeout = \"120m\"")).apply();
    let project = lab.project().to_uppercase();
    lab.configure(&job(&format!(
        "timeout = \"2h\"\ncpu = 1000\nproject_id = \"{project}\""
    )))
    .expect_empty_plan();

    let empty = "timeout = \"2h\"\nargs = []\ncommand = []\nenv = {}\nsecret_env = {}\nfiles = {}\ndescription = \"\"\ntimezone = \"Asia/Tokyo\"";
    let fingerprint = lab.state(JOB)["fingerprint"].clone();
    assert_eq!(
        lab.configure(&job(empty)).changes(),
        [format!("update {JOB}")]
    );
    lab.expect_no_write(|| lab.apply());
    assert_has(
        &lab.state(JOB),
        json!({ "args": [], "env": {}, "fingerprint": fingerprint }),
    );
}

#[test]
fn drift_shows_in_the_plan_and_is_repaired_without_moving_the_fingerprint() {
    let lab = Lab::new();
    lab.configure(&job(FULL)).apply();
    let (wanted, fingerprint) = (lab.definition(), lab.state(JOB)["fingerprint"].clone());
    lab.patch_job(json!({
        "image_uri": "alpine:latest", "args": [], "cpu_limit": 140, "environment_variables": { "X": "y" },
        "cron_schedule": { "schedule": null, "timezone": null },
    }));
    assert_eq!(lab.changes(), [format!("update {JOB}")]);
    assert_eq!(lab.writes_during(|| lab.apply()).len(), 1);
    let mut repaired = without_note(lab.definition());
    repaired["updated_at"] = wanted["updated_at"].clone();
    assert_eq!(repaired, without_note(wanted));
    assert_eq!(lab.state(JOB)["fingerprint"], fingerprint);
}

#[test]
fn the_fingerprint_follows_what_runs_and_is_known_at_plan() {
    let lab = Lab::new();
    let fingerprint = |arguments: &str| {
        lab.configure(&(job(arguments) + &format!("output \"f\" {{ value = {JOB}.fingerprint }}")));
        let planned = lab.run("plan").ok();
        lab.apply();
        let applied = text(&lab.state(JOB)["fingerprint"]).to_owned();
        (
            planned.says(if arguments.contains("cpu") {
                "1 to change"
            } else {
                &applied
            }),
            applied,
        )
            .1
    };
    let first = fingerprint("secret_env = { S = \"one\" }");
    assert_eq!(
        fingerprint(
            "secret_env = { S = \"one\" }\ncpu = 500\nschedule = \"0 1 * * *\"\ndescription = \"d\""
        ),
        first
    );
    assert_ne!(
        fingerprint("secret_env = { S = \"one\" }\nargs = [\"a\"]"),
        first
    );
    assert_eq!(fingerprint("secret_env = { S = \"one\" }"), first);
    let rotated = fingerprint("secret_env = { S = \"two\" }");
    let put_back = fingerprint("secret_env = { S = \"one\" }");
    assert!(rotated != first && put_back != first && put_back != rotated);
}

#[test]
fn an_ignored_image_stays_as_ci_left_it_even_under_a_saved_plan() {
    let lab = Lab::new();
    let ignoring = |more: &str| {
        job(&format!(
            "{more}\nlifecycle {{\nignore_changes = [image]\n}}"
        ))
    };
    lab.configure(&ignoring("")).apply();
    let fingerprint = lab.state(JOB)["fingerprint"].clone();
    lab.patch_job(json!({ "image_uri": "alpine:latest" }));
    lab.expect_empty_plan();

    lab.configure(&ignoring("cpu = 500"))
        .run("plan -out=saved")
        .ok();
    lab.patch_job(json!({ "image_uri": "alpine:5" }));
    lab.run("apply saved").ok();
    lab.expect_empty_plan();
    assert_has(
        &lab.definition(),
        json!({ "image_uri": "alpine:5", "cpu_limit": 500 }),
    );
    assert_eq!(lab.state(JOB)["fingerprint"], fingerprint);
}

#[test]
fn another_default_place_replaces_nothing_but_a_configured_one_does() {
    let mut lab = Lab::new();
    lab.configure(&job("secret_env = { S = \"one\" }")).apply();
    lab.set_env("SCW_DEFAULT_REGION", "pl-waw");
    lab.set_env(
        "SCW_DEFAULT_PROJECT_ID",
        "11111111-2222-4333-8444-555555555555",
    );
    lab.expect_empty_plan();

    lab.configure(&job("secret_env = { S = \"one\" }\nregion = \"nl-ams\""));
    assert_eq!(lab.changes(), [format!("replace {JOB}")]);
    lab.apply();
    assert_eq!(lab.definition()["region"], "nl-ams");
    assert_eq!(
        lab.live_secrets()
            .iter()
            .map(|each| text(&each["region"]))
            .collect::<Vec<_>>(),
        ["nl-ams"]
    );
}

#[test]
fn destroy_switches_the_schedule_off_stops_runs_and_deletes_the_job_last() {
    let lab = Lab::new();
    lab.configure(&job(FULL)).apply();
    lab.emulator.script_runs(|_| vec![Attempt::endless()]);
    lab.foreign_run(&lab.definition());
    let theirs = lab.foreign_secret("theirs", "x");
    lab.foreign_reference(&lab.definition(), "THEIRS", &theirs);

    let writes = lab.writes_during(|| lab.run("destroy -auto-approve").ok());
    assert_eq!(
        writes[0].body["cron_schedule"],
        json!({ "schedule": null, "timezone": null })
    );
    assert!(is(&writes[1], "POST", "/stop"));
    assert!(
        writes
            .last()
            .is_some_and(|last| last.method == "DELETE" && last.path.contains("/job-definitions/"))
    );
    assert_eq!(
        lab.leftovers()
            .iter()
            .map(|each| text(&each["id"]))
            .collect::<Vec<_>>(),
        [theirs]
    );
}

#[test]
fn a_name_that_is_taken_warns_the_plan_and_refuses_the_apply() {
    let lab = Lab::new();
    let id = format!(
        "id = \"fr-par/{}\"",
        text(&lab.foreign_job("report", json!({}))["id"])
    );
    let explains = |outcome: Outcome| {
        outcome
            .says(&id)
            .says("import {")
            .says("`moved`")
            .says("allow_duplicate_name")
    };
    explains(
        lab.configure(&job(""))
            .run("plan")
            .ok()
            .says("Warning: A job with this name"),
    );
    lab.expect_no_write(|| explains(lab.try_apply().fails()));

    lab.configure(&job("allow_duplicate_name = true")).apply();
    assert_eq!(lab.emulator.snapshot().definitions.len(), 2);
}

#[test]
fn two_blocks_of_one_name_make_one_job() {
    let lab = Lab::new();
    lab.configure(&job("count = 2\nsecret_env = { S = \"x\" }"))
        .try_apply()
        .fails()
        .says("Rename one of them");
    assert_eq!(
        (lab.wired(), lab.live_secrets().len()),
        (map([("S", "x")]), 1)
    );
}

#[test]
fn a_job_can_be_replaced_or_change_its_address_under_the_same_name() {
    let mut lab = Lab::new();
    lab.configure(&job(FULL)).apply();
    let first = lab.definition()["id"].clone();
    lab.run(&format!("apply -auto-approve -replace={JOB}"))
        .ok()
        .omits("already exists");
    lab.expect_empty_plan();
    assert_ne!(lab.definition()["id"], first);

    // The create has to outwait a destroy that runs beside it, so its ten seconds are real ones.
    lab.set_env("SCWJOBS_CLOCK_SPEED", "1");
    lab.configure(&job(FULL).replace("\"job\"", "\"renamed\""))
        .apply();
    assert_eq!((lab.wired().len(), lab.live_secrets().len()), (2, 2));
}

#[test]
fn a_create_that_fails_half_way_is_tainted_and_then_replaced() {
    let lab = Lab::new();
    lab.break_once(
        |call| is(call, "POST", &format!("{JOBS}/secrets")),
        refusal(),
    );
    lab.configure(&job(FULL))
        .try_apply()
        .fails()
        .says("refused by the test")
        .says("request id");
    assert_eq!(lab.instance(JOB)["status"], "tainted");
    assert!(lab.definition()["cron_schedule"].is_null());
    lab.apply();
    assert_eq!((lab.wired().len(), lab.live_secrets().len()), (2, 2));
}

#[test]
fn the_apis_own_refusal_points_at_the_attribute() {
    let lab = Lab::new();
    let body = json!({
        "type": "invalid_arguments", "message": "invalid argument(s)",
        "details": [{ "argument_name": "cpu_limit", "reason": "constraint", "help_message": "too many for this account" }],
    });
    lab.break_once(
        |call| is(call, "POST", "/job-definitions"),
        Fault::Refuse { status: 400, body },
    );
    lab.configure(&job(FULL))
        .try_apply()
        .fails()
        .says("too many for this account")
        .says("cpu = 250");
    assert_eq!(lab.leftovers(), Vec::<Value>::new());
}
