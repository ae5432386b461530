//! `scwjobs_job_identity`. The provider's own crate breaks each of its requests.

use std::sync::mpsc;

use base64::prelude::{BASE64_STANDARD, Engine};
use scwjobs_emulator::{Attempt, Fault};
use serde_json::{Value, json};

use crate::harness::*;

const IDENTITY: &str = "scwjobs_job_identity.it";

fn identity(arguments: &str) -> String {
    format!(
        "resource \"scwjobs_job_identity\" \"it\" {{\nname = \"backup\"\npermission_sets = [\"ServerlessJobsReadOnly\"]\n{arguments}\n}}\n"
    )
}

fn with_job(of_identity: &str, of_job: &str) -> String {
    identity(of_identity) + &job(&format!("identity = {IDENTITY}.credentials\n{of_job}"))
}

fn secret_key(lab: &Lab) -> String {
    lab.wired()["SCW_SECRET_KEY"].clone()
}

fn works(lab: &Lab, secret_key: &str) -> bool {
    let jobs = format!("{JOBS}/job-definitions?project_id={}", lab.project());
    lab.emulator
        .call_as(secret_key, "GET", &jobs, Value::Null)
        .0
        == 200
}

on_both_clis! {
    fn a_key_is_rotated_revoked_and_removed_and_no_run_is_repeated(lab) {
        let config = |hours: u8| {
            with_job(&format!("s3 = true\nexpires_after = \"{hours}h\""), "schedule = \"0 3 1 1 *\"")
                + &run(&format!("triggers = {{ job = {JOB}.fingerprint }}"))
        };
        let keys = [10, 11, 12].map(|hours| {
            lab.configure(&config(hours));
            assert!(hours == 10 || lab.changes().len() == 2, "{:?}", lab.changes());
            lab.apply();
            secret_key(&lab)
        });
        assert_eq!(keys.each_ref().map(|key| works(&lab, key)), [false, true, true]);
        assert_eq!(lab.wired()["AWS_SECRET_ACCESS_KEY"], keys[2]);
        assert_has(&lab.state(JOB), json!({ "env": null, "secret_reference": [] }));

        lab.run(&format!("apply -auto-approve -replace={IDENTITY}")).ok().omits("Warning: A secret");
        lab.expect_empty_plan();
        assert_eq!(keys.each_ref().map(|key| works(&lab, key)), [false; 3]);
        assert!(works(&lab, &secret_key(&lab)));
        assert_eq!((lab.live_secrets().len(), lab.runs().len()), (1, 1));

        lab.configure(&job("")).try_apply().fails().says("still in use").says("report");
        assert!(works(&lab, &secret_key(&lab)));
        lab.configure(&(identity("expires_after = \"12h\"") + &job(""))).apply();
        assert_eq!((lab.wired(), without_note(lab.definition())["environment_variables"].clone()), (map([]), json!({})));
        lab.configure(&job("")).apply();
        lab.destroy();
    }

    fn the_guide_applies(lab) {
        lab.write("terraform.tfvars", "db_password = \"one\"");
        lab.configure(&code_blocks("docs/guides/identity.md", "terraform")[0]).apply();
        assert_eq!(lab.definition()["environment_variables"]["AWS_ENDPOINT_URL"], "https://s3.fr-par.scw.cloud");
        assert_eq!(lab.wired().len(), 3);
        lab.destroy();
    }
}

#[test]
fn the_secret_key_is_in_no_state_plan_or_log() {
    let mut lab = Lab::new();
    lab.set_env("TF_LOG", "trace");
    let mut written = String::new();
    for hours in [10, 11] {
        lab.configure(&with_job(&format!("expires_after = \"{hours}h\""), ""));
        for command in [
            "plan -out=saved",
            "show -json saved",
            "apply saved",
            "plan -out=saved",
            "show -json saved",
        ] {
            let outcome = lab.run(command).ok();
            written += &(outcome.stdout + &outcome.stderr);
        }
        written += &lab.read("terraform.tfstate");
        written +=
            &Running::start(
                lab.command("unzip")
                    .args(["-p", "saved", "tfstate", "tfstate-prev"]),
            )
            .wait()
            .ok()
            .stdout;
        assert!(written.contains(text(&lab.state(IDENTITY)["access_key"])));
        assert!(!written.contains(&secret_key(&lab)));
    }

    // Scaleway refuses the next one, and quotes it.
    let (sender, sent) = mpsc::channel();
    lab.inject(move |call| {
        let data = call.body["data"].as_str()?;
        let key = String::from_utf8(BASE64_STANDARD.decode(data).unwrap()).unwrap();
        sender.send([data.to_owned(), key.clone()]).unwrap();
        Some(Fault::Refuse {
            status: 400,
            body: json!({ "message": format!("bad data {data}, or {key}") }),
        })
    });
    let failed = lab
        .configure(&with_job("", ""))
        .try_apply()
        .fails()
        .says("bad data");
    let written = failed.stdout + &failed.stderr + &lab.read("terraform.tfstate");
    assert!(
        sent.recv()
            .unwrap()
            .iter()
            .all(|form| !written.contains(form))
    );
}

#[test]
fn a_log_masks_the_key_and_a_rerun_gets_the_new_one() {
    let lab = Lab::new();
    lab.configure(&with_job("", "")).apply();
    let old = secret_key(&lab);
    lab.script([Attempt::exits(1).logging([format!("got {old} there")])]);
    lab.configure(&(with_job("", "") + &run("log_lines = 5\nidempotency_key = \"once\"")));
    lab.try_apply().fails().says("there").omits(&old);
    let failed = text(&lab.runs()[0]["id"]).to_owned();

    lab.configure(&with_job("expires_after = \"10h\"", ""))
        .apply();
    lab.scwjobs(&format!("logs {failed}"))
        .ok()
        .says("there")
        .omits(&old);
    lab.script([Attempt::exits(0)]);
    lab.scwjobs(&format!("rerun {failed}")).ok();
    assert_eq!(
        newest_run(&lab)["environment_variables"]["SCW_ACCESS_KEY"],
        lab.state(IDENTITY)["access_key"]
    );
}

#[test]
fn a_program_calls_the_api_with_the_rights_of_its_identity_and_no_others() {
    let lab = Lab::executing("terraform");
    let script = r#"ask() { echo "header = \"X-Auth-Token: $SCW_SECRET_KEY\"" | curl -s -K - -o /dev/null -w '%%{http_code}' "$1?project_id=$SCW_DEFAULT_PROJECT_ID"; }
        test `ask $JOBS/job-definitions` = 200 && test `ask $SECRETS/secrets` = 403"#;
    let api = format!("http://{}", lab.server_address());
    let arguments = format!(
        "command = [\"sh\", \"-c\", {script:?}]\nenv = {{ JOBS = \"{api}{JOBS}\", SECRETS = \"{api}{SECRETS}\" }}"
    );
    lab.configure(&(with_job("", &arguments) + &run("")))
        .apply();
    assert_eq!(lab.run_states(), ["succeeded"]);
}

#[test]
fn mistakes_fail_the_plan() {
    let mut lab = Lab::new();
    let secrets = Vec::from_iter((0..19).map(|n| format!("S{n} = 1"))).join(", ");
    for (config, cause) in [
        (
            identity("").replace("JobsReadOnly", "JobReadOnly"),
            "Did you mean \"ServerlessJobsReadOnly\"",
        ),
        (
            identity("").replace("ServerlessJobs", "IAM"),
            "whole organization",
        ),
        (
            identity("").replace("\"ServerlessJobsReadOnly\"", ""),
            "at least one",
        ),
        (
            identity("rotate_after = \"48h\"\nexpires_after = \"48h\""),
            "longer than `rotate_after`",
        ),
        (identity("rotate_after = \"1s\""), "at least 1h"),
        (
            with_job("", "env = { SCW_ACCESS_KEY = \"a\" }"),
            "given twice",
        ),
        (
            with_job(
                "s3 = true",
                "secret_env = { AWS_SECRET_ACCESS_KEY = \"a\" }",
            ),
            "given twice",
        ),
        (
            with_job("s3 = true", &format!("secret_env = {{ {secrets} }}")),
            "21",
        ),
        (
            with_job("region = \"nl-ams\"", ""),
            "Identity of another region",
        ),
        (
            with_job("project_id = \"11111111-2222-4333-8444-555555555555\"", ""),
            "Identity of another project",
        ),
        (job("identity = { SCW_ACCESS_KEY = \"a\" }"), "as they are"),
    ] {
        lab.configure(&config).run("plan").fails().says(cause);
    }
    lab.restrict_key(&["AllProductsFullAccess"], &[]);
    lab.configure(&identity(""))
        .run("plan")
        .fails()
        .says("IAMManager");
}

#[test]
fn drift_is_mended_by_one_apply() {
    let lab = Lab::new();
    lab.configure(&with_job("", "schedule = \"0 3 1 1 *\""))
        .apply();
    let fingerprint = lab.state(JOB)["fingerprint"].clone();
    let path = |kind: &str, attribute: &str| {
        format!(
            "/iam/v1alpha1/{kind}/{}",
            text(&lab.state(IDENTITY)[attribute])
        )
    };
    let damages: [&dyn Fn(); 7] = [
        &|| lab.api_delete(&path("api-keys", "access_key")),
        &|| {
            drop(lab.api(
                "PATCH",
                &path("api-keys", "access_key"),
                json!({ "expires_at": lab.emulator.now() }),
            ))
        },
        &|| {
            lab.api_delete(&format!(
                "{SECRETS}/secrets/{}",
                text(&lab.live_secrets()[0]["id"])
            ))
        },
        &|| lab.api_delete(&path("policies", "policy_id")),
        &|| lab.api_delete(&path("applications", "application_id")),
        &|| {
            lab.api_delete(&format!(
                "{JOBS}/secrets/{}",
                text(&lab.reference("SCW_SECRET_KEY")["secret_id"])
            ))
        },
        &|| lab.patch_job(json!({ "environment_variables": {} })),
    ];
    for damage in damages {
        damage();
        lab.apply();
        assert!(works(&lab, &secret_key(&lab)));
        assert_eq!(
            lab.definition()["environment_variables"]["SCW_ACCESS_KEY"],
            lab.state(IDENTITY)["access_key"]
        );
        assert_eq!(lab.state(JOB)["fingerprint"], fingerprint);
    }
    lab.destroy();
}

#[test]
fn an_import_keeps_the_key() {
    let lab = Lab::new();
    lab.configure(&with_job("expires_after = \"10h\"", ""))
        .apply();
    let key = secret_key(&lab);
    let [identity, job] = [IDENTITY, JOB].map(|address| text(&lab.state(address)["id"]).to_owned());
    lab.run(&format!("state rm {IDENTITY} {JOB}")).ok();
    let elsewhere = identity.replace("fr-par", "nl-ams");
    lab.run(&format!("import {IDENTITY} {elsewhere}"))
        .fails()
        .says("no secret in this region");
    lab.run(&format!("import {IDENTITY} {identity}")).ok();
    lab.run(&format!("import {JOB} {job}")).ok();
    lab.expect_no_write(|| lab.apply());
    assert_eq!(secret_key(&lab), key);
}

#[test]
fn status_reports_a_key_that_has_expired() {
    let lab = Lab::new();
    let config = with_job("expires_after = \"10h\"", "");
    lab.configure(&config).apply();
    lab.scwjobs("status").ok();
    let credentials = format!("{IDENTITY}.credentials");
    let old = format!(
        "merge({credentials}, {{ valid = \"2020-01-01T00:00:00Z/2020-02-01T00:00:00Z\" }})"
    );
    lab.configure(&config.replace(&credentials, &old)).apply();
    lab.scwjobs("status")
        .fails()
        .says("expiring")
        .says("key expired at 2020-02-01");
}

#[test]
fn a_job_that_ignores_its_variables_gets_over_a_lost_note() {
    let lab = Lab::new();
    let config = |life: &str| {
        with_job(
            life,
            "lifecycle { ignore_changes = [env, secret_reference] }",
        )
    };
    lab.configure(&config("")).apply();
    lab.patch_job(
        json!({ "environment_variables": without_note(lab.definition())["environment_variables"] }),
    );
    lab.configure(&config("expires_after = \"10h\"")).apply();
    assert_eq!(
        lab.definition()["environment_variables"]["SCW_ACCESS_KEY"],
        lab.state(IDENTITY)["access_key"]
    );
    assert_eq!(
        lab.reference("SCW_SECRET_KEY")["secret_manager_version"],
        "2"
    );
}

#[test]
fn a_rerun_keeps_the_region_that_its_run_has_set() {
    let lab = Lab::new();
    lab.configure(&with_job("", "")).apply();
    let start = format!(
        "{JOBS}/job-definitions/{}/start",
        text(&lab.definition()["id"])
    );
    lab.api(
        "POST",
        &start,
        json!({ "environment_variables": { "SCW_DEFAULT_REGION": "nl-ams" } }),
    );
    wait_until("the run has ended", || lab.run_states() == ["succeeded"]);
    lab.scwjobs(&format!("rerun {}", text(&lab.runs()[0]["id"])))
        .ok();
    assert_eq!(
        newest_run(&lab)["environment_variables"]["SCW_DEFAULT_REGION"],
        "nl-ams"
    );
}
