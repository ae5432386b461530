//! The README's own path: the demo, and its example.

use std::env;

use crate::harness::*;

#[test]
fn the_demo_runs_a_job_that_uses_its_secret() {
    let lab = Lab::new();
    let demo = Running::start(lab.command(repository("scripts/demo.sh")).arg(binaries()))
        .wait()
        .ok();
    demo.says("[nightly-report] Reporting on the last year of db.example/reports")
        .says("succeeded with exit code 0")
        .says("Destroy complete! Resources: 2 destroyed")
        .omits("not-a-real-password");
}

/// Installs the provider, then applies and destroys the example, seeing only what a user sees.
fn quickstart(mut lab: Lab) {
    lab.use_mirror();
    lab.use_tls();
    std::fs::remove_file(lab.path("versions.tf")).unwrap();
    let example = std::fs::read_to_string(repository("examples/quickstart/main.tf")).unwrap();
    lab.configure(&example.replace(
        "nightly-report",
        &format!("scwjobs-test-{}", std::process::id()),
    ));
    lab.set_env("TF_VAR_db_url", "postgres://test@db.example/reports");
    lab.run("init").ok();
    let (applied, replanned) = (lab.try_apply(), lab.run("plan -detailed-exitcode"));
    lab.destroy();
    applied
        .ok()
        .says("succeeded with exit code 0")
        .omits("Doubtful");
    replanned.ok();
}

#[test]
fn the_example_applies_through_opentofu() {
    quickstart(Lab::executing("tofu"));
}

#[test]
#[ignore = "creates billable resources in a real Scaleway account: see contributing/architecture.md"]
fn the_example_applies_to_a_real_account() {
    assert!(
        env::var_os("SCWJOBS_TEST_REAL_ACCOUNT").is_some(),
        "set SCWJOBS_TEST_REAL_ACCOUNT=1 to confirm"
    );
    let mut lab = Lab::new();
    lab.env.retain(|name, _| !name.starts_with("SCW"));
    lab.env
        .extend(env::vars().filter(|(name, _)| name.starts_with("SCW_")));
    quickstart(lab);
}

#[test]
fn a_missing_tool_that_cannot_be_installed_is_named() {
    let lab = Lab::new();
    lab.copy(&repository("scripts/tools.sh"), "scripts/tools.sh");
    let script = "for tool in bash dirname grep sed sort; do ln -s \"$(command -v $tool)\" .; done
                  printf '#!/bin/sh\\necho Terraform v1.9.8\\n' > terraform && chmod +x terraform
                  PATH=$PWD scripts/tools.sh terraform";
    let outcome = Running::start(lab.command("bash").args(["-c", script])).wait();
    outcome
        .exits(1)
        .says("terraform 1.14 or later: https://")
        .says("Rust 1.95 or later");
}
