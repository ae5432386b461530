//! Tags with `:`, `=` and `/`, which earlier releases wrote, stay readable.

use std::fs;

use scwjobs_emulator::{Fault, Reading};
use serde_json::{Value, json};
use uuid::Uuid;

use crate::harness::*;

/// `scwjobs.<kind>.<value>` as `scwjobs:<kind>=<value>`.
fn older(tag: &Value) -> String {
    match text(tag).split('.').collect::<Vec<_>>()[..] {
        ["scwjobs", "wiring", job, slot] => {
            format!("scwjobs:wiring={}/{slot}", job.parse::<Uuid>().unwrap())
        }
        ["scwjobs", kind, value] => format!("scwjobs:{kind}={value}"),
        ["scwjobs", "creating"] => "scwjobs:creating".to_owned(),
        _ => text(tag).to_owned(),
    }
}

/// Rewrites every tag in the account, and then goes on under `readings`.
fn age_tags(lab: &Lab, readings: &[Reading]) {
    lab.emulator.set_readings([Reading::AnyIamTag]);
    let cloud = lab.emulator.snapshot();
    for (path, objects) in [
        (format!("{SECRETS}/secrets"), lab.live_secrets()),
        (format!("{IAM}/applications"), cloud.applications),
        (format!("{IAM}/policies"), cloud.policies),
    ] {
        for object in objects {
            let tags: Vec<_> = object["tags"]
                .as_array()
                .unwrap()
                .iter()
                .map(older)
                .collect();
            assert!(tags.iter().any(|tag| tag.contains(':')));
            lab.api(
                "PATCH",
                &format!("{path}/{}", text(&object["id"])),
                json!({ "tags": tags }),
            );
        }
    }
    lab.emulator.set_readings(readings.iter().copied());
}

fn everything(value: &str) -> String {
    job(&format!("secret_env = {{ A = \"{value}\" }}"))
        + &format!(
            r#"
        resource "scwjobs_secret_wiring" "it" {{
          job_definition_id = {JOB}.id
          environment       = "B"
          value             = "{value}"
        }}
        resource "scwjobs_secret" "it" {{
          name  = "shared"
          value = "{value}"
        }}
        resource "scwjobs_job_runner" "it" {{ name = "runner-{value}" }}"#
        )
}

#[test]
fn objects_with_older_tags_are_imported_rotated_and_destroyed() {
    let lab = Lab::new();
    lab.configure(&everything("one")).apply();
    age_tags(&lab, &[Reading::StrictTags]);
    lab.expect_no_write(|| lab.apply().says("No changes").omits("drifted"));

    let addresses = [
        JOB,
        "scwjobs_secret_wiring.it",
        "scwjobs_secret.it",
        "scwjobs_job_runner.it",
    ];
    let imports = addresses.map(|address| {
        format!(
            "import {{\nto = {address}\nid = {}\n}}\n",
            lab.state(address)["id"]
        )
    });
    fs::remove_file(lab.path("terraform.tfstate")).unwrap();
    lab.write("imports.tf", imports.concat());
    let secrets = || {
        lab.live_secrets()
            .iter()
            .map(|secret| secret["id"].clone())
            .collect::<Vec<_>>()
    };
    let before = secrets();
    lab.configure(&everything("two")).apply();
    assert_eq!(
        (lab.wired(), secrets()),
        (map([("A", "two"), ("B", "two")]), before)
    );
    assert_eq!(
        lab.emulator.snapshot().applications[0]["tags"],
        json!([format!("scwjobs.runner.{}", lab.project())])
    );
    lab.destroy();
}

#[test]
fn secrets_that_only_an_older_tag_ties_to_their_job_go_with_it() {
    for readings in [&[][..], &[Reading::StrictTags], &[Reading::ExactFilters]] {
        let lab = Lab::new();
        lab.configure(&job("secret_env = { A = \"a\" }")).apply();
        age_tags(&lab, readings);
        // As when Terraform replaces a tainted resource.
        let mut state: Value = serde_json::from_str(&lab.read("terraform.tfstate")).unwrap();
        state["resources"][0]["instances"][0]
            .as_object_mut()
            .unwrap()
            .remove("private");
        lab.write("terraform.tfstate", state.to_string());
        lab.run("destroy -auto-approve -refresh=false").ok();
        assert_eq!(lab.leftovers(), Vec::<Value>::new());
    }
}

#[test]
fn what_a_killed_create_left_under_older_tags_is_cleared_away() {
    let lab = Lab::new();
    lab.configure("resource \"scwjobs_job_runner\" \"it\" {}\n");
    lab.apply_until(|call| is(call, "POST", "/api-keys"), Fault::HangBefore)
        .kill();
    age_tags(&lab, &[]);
    lab.apply();
    lab.destroy();

    for tag in UNCLAIMED {
        unclaimed_secret(&lab, tag);
        lab.configure(&job("secret_env = { A = \"a\" }")).apply();
        lab.destroy();
    }
}

/// The two forms of the tag on a secret of the job `report`, from when a job and its secrets were made side by side.
const UNCLAIMED: [&str; 2] = [
    "scwjobs:creating=report/0a1b2c3d",
    "scwjobs.creating.8d0ccb734a265b63.0a1b2c3d",
];

fn unclaimed_secret(lab: &Lab, tag: &str) -> Value {
    let secret = json!({ "name": "report-A-0a1b2c3d", "path": "/scwjobs", "project_id": lab.project(), "tags": ["scwjobs", tag] });
    lab.api("POST", &format!("{SECRETS}/secrets"), secret)
}

#[test]
fn an_unclaimed_secret_that_the_create_did_not_see_is_called_out_by_the_next_plan() {
    const WARNING: &str = "An earlier create left secrets behind";
    let lab = Lab::new();
    lab.configure(&job("secret_env = { A = \"a\" }")).apply();
    let left = unclaimed_secret(&lab, UNCLAIMED[1]);
    lab.run("plan").ok().says(WARNING).says(text(&left["name"]));

    // The secrets of a job whose create failed go with it, and are no leftovers.
    lab.patch_job(json!({ "description": "Being created by Terraform (scwjobs 0a1b2c3d)" }));
    lab.run("plan").ok().omits(WARNING);
    lab.destroy();
}
