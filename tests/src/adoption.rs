//! Import, and `terraform query`.

use std::fs;

use serde_json::json;

use crate::harness::*;

fn import(address: &str, how: &str) -> String {
    format!("import {{\nto = {address}\n{how}\n}}\n")
}

fn forget_state(lab: &Lab) {
    fs::remove_file(lab.path("terraform.tfstate")).unwrap();
}

on_both_clis! {
    fn generated_configuration_applies_with_no_write(lab) {
        let theirs = lab.foreign_job("theirs", json!({
            "image_uri": "alpine:latest", "args": ["${x}"], "job_timeout": "5400s", "retry_policy": { "max_retries": 2 },
            "environment_variables": { "A": "" }, "cron_schedule": { "schedule": "0 1 * * *", "timezone": "Europe/Paris" },
        }));
        let secret = lab.foreign_secret("theirs", "x");
        lab.foreign_reference(&theirs, "B", &secret);
        let other = lab.foreign_job("other", json!({}));
        let reference = lab.foreign_reference(&other, "C", &secret);
        let cron = json!({ "schedule": "0 2 * * *", "timezone": "UTC", "args": ["a"] });
        let trigger = lab.api("POST", &format!("{JOBS}/triggers"), json!({ "job_definition_id": theirs["id"], "name": "t", "cron_config": cron }));
        lab.configure("resource \"scwjobs_job_runner\" \"r\" {}\nresource \"scwjobs_secret\" \"s\" {\nname = \"s\"\nvalue = \"x\"\n}").apply();
        let (runner, shared) = (lab.state("scwjobs_job_runner.r"), lab.state("scwjobs_secret.s"));
        forget_state(&lab);

        lab.configure(&[
            import(JOB, &format!("id = \"fr-par/{}\"", text(&theirs["id"]))),
            import("scwjobs_secret_wiring.w", &format!("id = {}", reference["secret_id"])),
            import("scwjobs_job_trigger.t", &format!("id = {}", trigger["id"])),
            import("scwjobs_job_runner.r", &format!("id = {}", runner["id"])),
            import("scwjobs_secret.s", &format!("id = {}", shared["id"])),
        ].concat());
        lab.run("plan -generate-config-out=generated.tf").ok().says("secret key cannot be read back").says("Fill in `value`");
        lab.expect_no_write(|| lab.apply().says("5 imported, 0 added, 0 changed"));
        assert_eq!(lab.state(JOB)["secret_reference"][0]["environment"], "B");
        assert_has(&lab.state("scwjobs_job_runner.r"), json!({ "access_key": runner["access_key"], "secret_key": null }));
    }

    fn a_renamed_block_that_imports_its_own_job_is_refused_until_the_old_address_goes(lab) {
        lab.configure(&job("secret_env = { A = \"a\" }")).apply();
        let (id, renamed) = (lab.state(JOB)["id"].clone(), "scwjobs_job_definition.renamed");
        let config = job("secret_env = { A = \"a\" }").replace("\"job\"", "\"renamed\"");
        let refused = || lab.try_apply().fails().says("both keeps and destroys").says(text(&id)).says("`moved` block");
        lab.configure(&(config.clone() + &import(renamed, &format!("id = {id}"))));
        lab.expect_no_write(refused);
        lab.configure(&config).run(&format!("import {renamed} {}", text(&id))).ok();
        lab.expect_no_write(refused);

        lab.run(&format!("state rm {JOB}")).ok();
        lab.apply();
        assert_eq!((&lab.state(renamed)["id"], lab.wired()), (&id, map([("A", "a")])));
    }

    fn a_legacy_command_is_never_quoted(lab) {
        let theirs = lab.foreign_job("report", json!({ "command": "/bin/dump --password hunter2-x9" }));
        lab.configure(&(job("") + &import(JOB, &format!("id = {}", theirs["id"])))).apply().omits("hunter2");
        lab.run("plan").ok().says("Deprecated command string").says("split it at its spaces").omits("hunter2").omits("/bin/dump");
    }
}

#[test]
fn everything_comes_back_by_identity_after_the_state_is_lost() {
    let lab = Lab::new();
    lab.copy(&repository("tests/fixtures/v0/main.tf"), "main.tf");
    lab.apply();
    let addresses = [
        JOB,
        "scwjobs_secret.shared",
        "scwjobs_secret_wiring.wiring",
        "scwjobs_job_trigger.trigger",
        "scwjobs_job_runner.runner",
    ];
    let imports = addresses.map(|address| {
        import(
            address,
            &format!("identity = {}", lab.instance(address)["identity"]),
        )
    });
    let (wired, secrets) = (lab.wired(), lab.live_secrets().len());
    forget_state(&lab);

    lab.write("imports.tf", imports.concat());
    lab.apply()
        .says("5 imported")
        .says("secret_env[\"DB_URL\"]")
        .says("secret_env_wo[\"API_KEY\"]")
        .says("files[\"/etc/report.yaml\"]");
    assert_eq!((lab.wired(), lab.live_secrets().len()), (wired, secrets));
    lab.destroy();
}

#[test]
fn an_import_keeps_the_fingerprint_and_files_until_they_are_filled_in() {
    let lab = Lab::new();
    let config = |content: &str| job(&format!("files = {{ \"/f\" = \"{content}\" }}"));
    lab.configure(&config("one")).apply();
    lab.configure(&config("two")).apply();
    let before = lab.state(JOB);
    forget_state(&lab);

    lab.configure(&import(JOB, &format!("id = {}", before["id"])))
        .run("plan -generate-config-out=generated.tf")
        .ok()
        .says("files[\"/f\"]");
    lab.expect_no_write(|| lab.apply());
    fs::remove_file(lab.path("generated.tf")).unwrap();
    lab.configure(&config("two")).apply();
    assert_eq!(
        (lab.wired(), &lab.state(JOB)["fingerprint"]),
        (map([("/f", "two")]), &before["fingerprint"])
    );
}

#[test]
fn a_configured_variable_takes_over_an_imported_reference_but_not_its_secret() {
    let lab = Lab::new();
    let theirs = lab.foreign_job("report", json!({}));
    lab.foreign_reference(&theirs, "A", &lab.foreign_secret("old", "old"));
    lab.configure(&job("secret_env = { A = \"new\" }"));
    lab.run(&format!("import {JOB} fr-par/nightly"))
        .fails()
        .says("Invalid import ID")
        .says("<region>/<uuid>");
    lab.run(&format!("import {JOB} {}", text(&theirs["id"])))
        .ok();
    lab.apply();
    assert_eq!(
        (lab.wired(), lab.live_secrets().len()),
        (map([("A", "new")]), 2)
    );
}

#[test]
fn query_finds_a_projects_jobs_and_generates_their_configuration() {
    let mut lab = Lab::new();
    lab.use_tls();
    lab.foreign_job("first", json!({ "image_uri": "alpine" }));
    lab.foreign_job("second", json!({}));
    lab.foreign_job(
        "elsewhere",
        json!({ "project_id": "11111111-2222-4333-8444-555555555555" }),
    );
    lab.copy(
        &repository("examples/list-resources/scwjobs_job_definition/list-resource.tfquery.hcl"),
        "jobs.tfquery.hcl",
    );
    lab.configure("provider \"scwjobs\" {}");
    lab.run("query")
        .ok()
        .says("first")
        .says("second")
        .omits("elsewhere");
    lab.run("query -generate-config-out=generated.tf").ok();
    lab.expect_no_write(|| lab.apply().says("2 imported, 0 added, 0 changed"));
}

#[test]
fn only_an_object_that_stays_is_planned_with_its_identity() {
    let lab = Lab::new();
    lab.configure(&job("")).apply();
    let identity = lab.instance(JOB)["identity"].clone();
    let planned_identity = |arguments: &str, flags: &str| {
        lab.configure(&job(arguments))
            .run(&format!("plan -out=plan{flags}"))
            .ok();
        let plan: serde_json::Value =
            serde_json::from_str(&lab.run("show -json plan").ok().stdout).unwrap();
        plan["resource_changes"][0]["change"]["after_identity"].clone()
    };
    assert_eq!(planned_identity("cpu = 500", ""), identity);
    assert!(planned_identity("region = \"nl-ams\"", "").is_null());
    assert!(planned_identity("", &format!(" -replace={JOB}")).is_null());
}
