//! The step of `action.yml`, against a release on loopback.

use std::fs;

use crate::harness::{
    web::{Reply, Web},
    *,
};

const NAME: &str = "terraform-provider-scwjobs";
const RELEASE: &str = "github/scwjobs/terraform-provider-scwjobs/releases/download/v1.2.3";
/// As GitHub names each runner, and as a release does.
const RUNNERS: [(&str, &str, &str); 4] = [
    ("Linux", "X64", "linux_amd64"),
    ("Linux", "ARM64", "linux_arm64"),
    ("macOS", "ARM64", "darwin_arm64"),
    ("Windows", "X64", "windows_amd64"),
];

fn suffix(platform: &str) -> &'static str {
    if platform.starts_with("windows") {
        ".exe"
    } else {
        ""
    }
}

/// Publishes the release 1.2.3, whose programs print their platforms, and points the lab at it.
pub fn publish(lab: &mut Lab) {
    let mut script = format!("cd {RELEASE}");
    for (_, _, platform) in RUNNERS {
        let binary = format!("{platform}/{NAME}_v1.2.3{}", suffix(platform));
        lab.write(
            &format!("{RELEASE}/{binary}"),
            format!("#!/bin/sh\necho {platform}\n"),
        );
        script += &format!(" && zip -qj {NAME}_1.2.3_{platform}.zip {binary}");
    }
    script +=
        &format!(" && {{ sha256sum *.zip || shasum -a 256 *.zip; }} >{NAME}_1.2.3_SHA256SUMS");
    Running::start(lab.command("sh").args(["-c", &script]))
        .wait()
        .ok();

    let root = lab.path("github");
    let web = Web::serve(move |visit| {
        fs::read(root.join(&visit.path[1..])).map_or(Reply::status(404), Reply::ok)
    });
    lab.set_env("SCWJOBS_RELEASES_URL", &format!("http://{}", web.address));
}

/// Runs the Action's one step as a runner would.
pub fn run_action(lab: &Lab, os: &str, arch: &str, version: &str) -> Outcome {
    let action = fs::read_to_string(repository("action.yml")).unwrap();
    assert!(action.contains("        VERSION: ${{ inputs.version }}\n"));
    let (_, step) = action.split_once("      run: ").unwrap();
    let mut bash = lab.command("bash");
    for name in ["GITHUB_PATH", "GITHUB_OUTPUT"] {
        lab.write(name, "");
        bash.env(name, lab.path(name));
    }
    bash.args(["-eo", "pipefail", "-c", step])
        .envs([
            ("RUNNER_OS", os),
            ("RUNNER_ARCH", arch),
            ("VERSION", version),
        ])
        .env("RUNNER_TEMP", lab.path("runner temp"))
        .env("GITHUB_ACTION_PATH", repository(""));
    Running::start(&mut bash).wait()
}

#[test]
fn each_runner_gets_its_own_program_on_its_path() {
    let mut lab = Lab::new();
    publish(&mut lab);
    for ((os, arch, platform), version) in RUNNERS.into_iter().zip(["1.2.3", "v1.2.3"].repeat(2)) {
        run_action(&lab, os, arch, version).ok();
        for name in ["scwjobs", NAME] {
            let program = format!(
                "{}/{name}{}",
                lab.read("GITHUB_PATH").trim_end(),
                suffix(platform)
            );
            Running::start(&mut lab.command(program))
                .wait()
                .ok()
                .says(platform);
        }
    }
}

#[test]
fn nothing_is_installed_from_a_bad_input_or_with_a_wrong_checksum() {
    let mut lab = Lab::new();
    publish(&mut lab);
    let expect_refusal = |arch: &str, version: &str, cause: &str| {
        let refused = run_action(&lab, "Linux", arch, version).fails().says(cause);
        assert!(!refused.stderr.contains("\n::"));
        assert_eq!(lab.read("GITHUB_PATH") + &lab.read("GITHUB_OUTPUT"), "");
    };
    for version in ["", "latest", "1.2", "1.2.3/../x", "1\n::stop-commands::x"] {
        expect_refusal("X64", version, "is not a version");
    }
    expect_refusal("X64", "9.9.9", "Check that this release is published");
    expect_refusal("X86", "1.2.3", "no scwjobs for Linux on X86");

    let arm = fs::read(lab.path(&format!("{RELEASE}/{NAME}_1.2.3_linux_arm64.zip"))).unwrap();
    lab.write(&format!("{RELEASE}/{NAME}_1.2.3_linux_amd64.zip"), arm);
    expect_refusal("X64", "1.2.3", "does not match its sum");
    lab.write(
        &format!("{RELEASE}/{NAME}_1.2.3_SHA256SUMS"),
        "<html></html>",
    );
    expect_refusal("ARM64", "1.2.3", "does not match its sum");
}

#[test]
fn every_workflow_of_a_guide_installs_this_version_with_the_action() {
    let version = env!("CARGO_PKG_VERSION");
    for guide in ["operating", "releases"] {
        let workflows = code_blocks(&format!("docs/guides/{guide}.md"), "yaml").concat();
        assert!(
            workflows.contains(&format!("uses: scwjobs/{NAME}@v{version}\n")),
            "{guide}"
        );
        assert!(
            workflows.contains(&format!(" version: {version}\n")),
            "{guide}"
        );
        assert!(!workflows.contains("cargo"), "{guide}");
    }
}
