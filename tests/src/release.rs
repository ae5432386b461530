//! The guards of a release, and where an install goes. `make release-check` makes a whole release.

use std::fs;

use crate::harness::*;

#[test]
fn only_the_repository_that_the_source_address_names_may_release() {
    let lab = Lab::new();
    let release_from = |name: &str| {
        Running::start(
            lab.command(repository("scripts/release-source.sh"))
                .arg(name),
        )
        .wait()
    };
    let own = "scwjobs/terraform-provider-scwjobs";
    release_from(own).ok();
    release_from(&own.to_uppercase()).ok();
    release_from(&format!("a-fork-of-{own}"))
        .fails()
        .says("make set-source NAMESPACE=a-fork-of-");
    release_from(&format!("{own}-fork")).fails().says("Rename");
}

#[test]
fn the_job_that_holds_the_key_pins_its_actions_by_commit() {
    let workflow = fs::read_to_string(repository(".github/workflows/release.yml")).unwrap();
    let (others, publish) = workflow.split_once("\n  publish:\n").unwrap();
    assert!(!others.contains("secrets."));
    let actions: Vec<_> = publish.split("uses: ").skip(1).collect();
    assert!(!actions.is_empty());
    for action in actions {
        let commit = action.split(['@', ' ']).nth(1).unwrap();
        assert!(
            commit.len() == 40 && commit.bytes().all(|byte| byte.is_ascii_hexdigit()),
            "{commit}"
        );
    }
}

#[test]
fn the_smoke_test_of_the_workflows_passes_with_the_provider_and_with_nothing_else() {
    let lab = Lab::new();
    let smoke = |provider| {
        let mut command = lab.command(repository("scripts/smoke.sh"));
        Running::start(
            command
                .arg(provider)
                .arg(binaries().join("scwjobs-emulator")),
        )
        .wait()
    };
    smoke(binaries().join("terraform-provider-scwjobs"))
        .ok()
        .says("succeeded with exit code 0");
    lab.copy(&binaries().join("scwjobs-emulator"), "not-a-provider");
    smoke(lab.path("not-a-provider")).fails();
}

#[test]
fn on_windows_the_provider_is_installed_under_appdata() {
    let lab = Lab::new();
    let mut make = lab.command("make");
    make.current_dir(repository(""))
        .args(["--dry-run", "install"])
        .env("OS", "Windows_NT")
        .env("APPDATA", r"C:\Users\Ada L\AppData\Roaming");
    Running::start(&mut make)
        .wait()
        .ok()
        .says("\"C:/Users/Ada L/AppData/Roaming/terraform.d/plugins\"");
}
