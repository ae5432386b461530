//! Scaleway's limits are enforced before anything is made, and our own guesses only warn.

use std::sync::{Arc, Mutex};

use scwjobs_emulator::Reading;
use serde_json::json;

use crate::harness::*;

/// A scheduled job with the secret variables `S<first>` up to, but without, `S<end>`.
fn with_secrets(first: usize, end: usize) -> String {
    job(&format!(
        "schedule = \"0 3 * * *\"\nsecret_env = {{ for n in range({first}, {end}) : \"S${{n}}\" => \"x\" }}"
    ))
}

fn wiring(job_id: &str) -> String {
    format!(
        "resource \"scwjobs_secret_wiring\" \"more\" {{\njob_definition_id = {job_id}\nenvironment = \"MORE\"\nvalue = \"x\"\n}}\n"
    )
}

on_both_clis! {
    fn one_secret_too_many_fails_the_plan_with_the_limit(lab) {
        lab.configure(&with_secrets(0, 21)).run("plan").fails().says("21 secrets").says("at most 20");
        let mixed = with_secrets(0, 19).replace("schedule", "files = { \"/a\" = \"x\" }\nsecret_env_wo = { W = \"x\" }\nschedule");
        lab.configure(&mixed).run("plan").fails().says("at most 20");
    }
}

#[test]
fn the_limit_is_the_one_that_scaleway_states() {
    let lab = Lab::new();
    lab.emulator.set_readings([Reading::UnstatedLimit]);
    lab.configure(&with_secrets(0, 21))
        .run("plan")
        .fails()
        .says("at most 20");
    lab.emulator.set_readings([Reading::FewerReferences]);
    lab.configure(&with_secrets(0, 6))
        .run("plan")
        .fails()
        .says("at most 5");
    lab.emulator.set_readings([Reading::MoreReferences]);
    lab.configure(&with_secrets(0, 51))
        .run("plan")
        .fails()
        .says("at most 50");
    lab.configure(&with_secrets(0, 21)).apply();
    assert_eq!(lab.wired().len(), 21);
}

#[test]
fn references_that_others_made_count_before_anything_is_made() {
    let lab = Lab::new();
    lab.configure(&with_secrets(0, 19)).apply();
    lab.foreign_reference(
        &lab.definition(),
        "THEIRS",
        &lab.foreign_secret("theirs", "x"),
    );
    for config in [
        with_secrets(0, 20),
        with_secrets(0, 19) + &wiring(&format!("{JOB}.id")),
    ] {
        lab.expect_no_write(|| {
            lab.configure(&config)
                .try_apply()
                .fails()
                .says("21 secrets")
                .says("at most 20")
        });
    }
}

#[test]
fn wirings_that_are_made_side_by_side_store_no_value_past_the_limit() {
    let lab = Lab::new();
    lab.emulator
        .set_latency(scwjobs_emulator::Latency::Recorded);
    let wirings =
        wiring(&format!("{JOB}.id")).replace("\"MORE\"", "\"MORE${count.index}\"\ncount = 4");
    lab.configure(&(with_secrets(0, 18) + &wirings))
        .try_apply()
        .fails()
        .says("at most 20");
    assert_eq!((lab.wired().len(), lab.live_secrets().len()), (20, 20));
}

#[test]
fn values_that_are_unknown_at_plan_get_a_warning_and_are_counted_at_apply() {
    let late = |value: &str| {
        format!("resource \"terraform_data\" \"late\" {{ input = {{ S20 = {value} }} }}\n")
            + &with_secrets(0, 21)
                .replace("\"x\"", "n < 20 ? \"x\" : terraform_data.late.output.S20")
    };
    let lab = Lab::new();
    lab.configure(&late("\"x\""))
        .run("plan")
        .ok()
        .says("Warning: Too many secrets");
    lab.expect_no_write(|| lab.try_apply().fails().says("Error: Too many secrets"));
    lab.configure(&late("tostring(null)")).apply();
    assert_eq!(lab.wired().len(), 20);
}

#[test]
fn a_full_job_has_one_secret_renamed_in_one_apply_and_is_never_scheduled_without_it() {
    let lab = Lab::new();
    lab.configure(&with_secrets(0, 20)).apply();
    let while_scheduled = Arc::new(Mutex::new(Vec::new()));
    let seen = while_scheduled.clone();
    lab.emulator.watch(move |cloud| {
        let scheduled = cloud
            .definitions
            .iter()
            .filter(|job| !job["cron_schedule"].is_null());
        let readable = scheduled.map(|job| {
            wired_in(cloud, job)
                .values()
                .filter(|value| *value == "x")
                .count()
        });
        seen.lock().unwrap().extend(readable);
    });

    lab.configure(&with_secrets(1, 21)).apply();
    let mut counts = while_scheduled.lock().unwrap().clone();
    counts.dedup();
    assert_eq!(counts, [20]);
    assert!(lab.wired().contains_key("S20") && lab.live_secrets().len() == 20);
    assert_eq!(lab.definition()["cron_schedule"]["schedule"], "0 3 * * *");
}

#[test]
fn a_job_that_scaleway_holds_is_imported_whatever_we_would_have_guessed() {
    let lab = Lab::new();
    let variables =
        json!({ "LONG": "x".repeat(1300), "N".repeat(101): "", "2FA": "", "my:name": "" });
    let image = format!("[::1]:5000/app@blake3:{}", "A".repeat(64));
    let theirs = lab.foreign_job(
        "report",
        json!({ "environment_variables": variables, "image_uri": image, "job_timeout": "1.500s" }),
    );
    let entry = json!({ "secret_manager_id": lab.foreign_secret("a", "x"), "secret_manager_version": "1", "path": "/etc/./a" });
    lab.api(
        "POST",
        &format!("{JOBS}/secrets"),
        json!({ "job_definition_id": theirs["id"], "secrets": [entry] }),
    );

    lab.configure(&format!("import {{\nto = {JOB}\nid = {}\n}}", theirs["id"]));
    lab.run("plan -generate-config-out=generated.tf").ok();
    lab.expect_no_write(|| {
        lab.apply()
            .says("1 imported, 0 added, 0 changed")
            .says("Warning: Doubtful env")
    });
}

#[test]
fn where_we_only_warn_the_server_decides() {
    let lab = Lab::new();
    lab.write("value", "x".repeat(65_536));
    for (arguments, refusing, accepting, warning, refusal) in [
        (
            "env = { A = format(\"%01300d\", 0) }",
            vec![Reading::ShortVariables],
            vec![],
            "may refuse",
            "environment_variables.A: must have 0 to 1000 characters",
        ),
        (
            "files = { \"/a\" = file(\"value\") }",
            vec![],
            vec![Reading::LargerSecrets],
            "may refuse",
            "must be at most 65535 bytes",
        ),
    ] {
        lab.configure(&job(arguments));
        lab.emulator.set_readings(refusing);
        lab.try_apply().fails().says(warning).says(refusal);
        lab.emulator.set_readings(accepting);
        lab.apply().says(warning);
    }
    let doubtful = job("schedule = \"0 22-2 L * ?\"") + &run("replicas = 10001");
    lab.configure(&doubtful)
        .run("plan")
        .ok()
        .says("Doubtful schedule")
        .says("Doubtful replicas");
}
