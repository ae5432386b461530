//! `examples/terragrunt`, and the reusable workflow's script against a copy of it.

use std::{fs, process::Command};

use serde_json::{Value, json};

use crate::harness::*;

const STACK: &str = "examples/terragrunt";
/// With all that a shell or a template would rewrite.
const DB_URL: &str = "postgres://u:p${a}%{b}$${c}$(d)<é\"\\@db";

/// Lays out a user's repository, with the stack and the module, and the script beside it.
fn with_stack(mut lab: Lab) -> Lab {
    lab.use_mirror();
    lab.use_tls();
    fs::remove_file(lab.path("versions.tf")).unwrap();
    lab.copy(&repository(STACK), STACK);
    lab.copy(&repository("modules"), "modules");
    lab.copy(&repository("scripts/job-run.sh"), "../job-run.sh");
    let _ = fs::remove_dir_all(lab.path(&format!("{STACK}/.state")));
    lab.set_env("TG_TF_PATH", lab.cli);
    lab.set_env("TG_NO_COLOR", "true");
    // OpenTofu 1.11 can crash when two units fill one cache at once.
    lab.set_env("TG_NO_AUTO_PROVIDER_CACHE_DIR", "true");
    lab
}

fn terragrunt(lab: &Lab, unit: &str, arguments: &str) -> Outcome {
    let mut command = lab.command("terragrunt");
    command.current_dir(lab.path(&format!("{STACK}/{unit}")));
    Running::start(command.arg("--non-interactive").args(arguments.split(' '))).wait()
}

fn stored_output(lab: &Lab, unit: &str, name: &str) -> Value {
    let state = lab.read(&format!("{STACK}/.state/{unit}/terraform.tfstate"));
    serde_json::from_str::<Value>(&state).unwrap()["outputs"][name]["value"].clone()
}

fn write_secret(lab: &Lab, yaml: &str) {
    let file = format!("{STACK}/reports/secrets.workload.yaml");
    lab.write(&file, format!("workload:\n  env:\n    DB_URL: {yaml}\n"));
}

fn script(lab: &Lab, step: &str) -> Command {
    let mut command = lab.command(lab.path("../job-run.sh"));
    // As on GitHub, the step has no Scaleway settings of its own. The API's address stays.
    for name in lab.env.keys() {
        if name.starts_with("SCW_") && name != "SCW_API_URL" {
            command.env_remove(name);
        }
    }
    command.arg(step);
    command
}

fn run_job(lab: &Lab, inputs: &[(&str, &str)]) -> Outcome {
    let mut command = script(lab, "run");
    command
        .env("UNIT_DIR", format!("{STACK}/reports"))
        .env("RUNNER_UNIT_DIR", format!("{STACK}/runner"))
        .env("JOB", "nightly")
        .envs(inputs.iter().copied());
    Running::start(&mut command).wait()
}

#[test]
fn the_stack_is_planned_from_nothing_applied_without_iam_rights_and_run_from_ci() {
    let mut lab = with_stack(Lab::executing("terraform"));
    write_secret(&lab, &format!("'{DB_URL}'"));
    lab.expect_no_write(|| {
        terragrunt(&lab, "", "run --all -- plan")
            .ok()
            .says("4 to add")
    });
    let unapplied = run_job(&lab, &[]).fails();
    unapplied.says("The job nightly has not been applied in examples/terragrunt/reports");

    for unit in ["reader-key", "runner"] {
        terragrunt(&lab, unit, "apply -auto-approve").ok();
    }
    let administrator = lab.env.clone();
    lab.restrict_key(
        &["ServerlessJobsFullAccess", "SecretManagerFullAccess"],
        &[],
    );
    let applied = terragrunt(&lab, "reports", "apply -auto-approve").ok();
    lab.env = administrator;
    terragrunt(&lab, "", "run --all -- plan -detailed-exitcode").ok();

    let key = stored_output(&lab, "reader-key", "api_key");
    let access_key = text(&key["access_key"]);
    let secret_key = text(&key["secret_key"]);
    applied.omits(secret_key).omits("postgres://");
    let expected = [
        ("DB_URL", DB_URL),
        ("S3_ACCESS_KEY", access_key),
        ("S3_SECRET_KEY", secret_key),
    ];
    assert_eq!(lab.wired(), map(expected));
    let plain = &without_note(lab.definition())["environment_variables"];
    assert_eq!(*plain, json!({ "WORKERS": "4" }));
    assert!(text(&lab.definition()["startup_command"][2]).starts_with(": \"${DB_URL:?}\""));

    let runner = stored_output(&lab, "runner", "job_runner");
    let runner_key = text(&runner["secret_key"]);
    let words = ["two words", "`touch made`; 'a' \"b\" $HOME"];
    lab.emulator.clear_calls();
    let inputs = [
        ("JOB_ARGS", &*json!(words).to_string()),
        ("JOB_ENV", r#"{"WORKERS": 8}"#),
        ("GITHUB_ACTIONS", "true"),
    ];
    let printed = run_job(&lab, &inputs).ok().text();
    assert!(printed.contains(&format!("::add-mask::{runner_key}")));
    assert_eq!(printed.matches(runner_key).count(), 1);
    for call in lab.emulator.calls() {
        assert_eq!(call.headers["x-auth-token"], runner_key);
    }
    // The job's command fails unless all three secrets reach it.
    assert_eq!(lab.run_states(), ["succeeded"]);
    assert_eq!(
        lab.emulator.run_log(text(&lab.runs()[0]["id"])),
        [format!("Reporting with 8 workers: {}", words.join(" "))]
    );

    let unknown = run_job(&lab, &[("JOB", "weekly\"; x")]).fails();
    unknown.says("use the key of an applied job: nightly.");
    let keyless = run_job(&lab, &[("RUNNER_UNIT_DIR", "")]).fails();
    keyless.says("has no job_runner output");
    assert_eq!(lab.runs().len(), 1);
}

#[test]
fn with_opentofu_a_fresh_checkout_runs_the_job_and_fails_with_it() {
    let lab = with_stack(Lab::of("tofu"));
    terragrunt(&lab, "", "run --all -- apply")
        .ok()
        .omits("Doubtful");
    terragrunt(&lab, "reports", "plan -detailed-exitcode").ok();
    for unit in ["reports", "runner"] {
        fs::remove_dir_all(lab.path(&format!("{STACK}/{unit}/.terragrunt-cache"))).unwrap();
    }
    let key = stored_output(&lab, "runner", "job_runner");
    lab.script([scwjobs_emulator::Attempt::exits(3)]);
    run_job(&lab, &[]).fails().omits(text(&key["secret_key"]));
    assert_eq!(lab.run_states(), ["failed"]);

    let unwatched = run_job(&lab, &[("WAIT", "false")]).ok();
    let mut runs = lab.runs().into_iter();
    assert!(runs.any(|run| unwatched.stdout.trim() == format!("fr-par/{}", text(&run["id"]))));
}

on_both_clis! {
    fn a_lock_file_of_another_build_or_version_is_named_as_the_cause(lab) {
        let lab = with_stack(lab);
        for version in [env!("CARGO_PKG_VERSION"), "0.0.1"] {
            let lock = format!(
                "provider \"{}/scwjobs/scwjobs\" {{\nversion = \"{version}\"\nhashes = [\"h1:{}=\"]\n}}\n",
                lab.registry(),
                "A".repeat(43)
            );
            lab.write(&format!("{STACK}/runner/.terraform.lock.hcl"), lock);
            let _ = fs::remove_dir_all(lab.path(&format!("{STACK}/runner/.terragrunt-cache")));
            let unit = format!("{STACK}/runner");
            run_job(&lab, &[("UNIT_DIR", &unit)]).fails().says("A lock file").omits("credentials of its state");
        }
    }
}

#[test]
fn a_secret_that_yaml_would_rewrite_fails_the_plan() {
    let lab = with_stack(Lab::new());
    write_secret(&lab, "01234");
    let refused = terragrunt(&lab, "reports", "plan").fails();
    refused.says("secretRef/DB_URL").says("in quotes");
}

#[test]
fn the_script_names_a_bad_input() {
    let lab = Lab::new();
    lab.copy(&repository("scripts/job-run.sh"), "../job-run.sh");
    run_job(&lab, &[("JOB", "")]).fails().says("JOB is empty");
    let undecided = run_job(&lab, &[("WAIT", "maybe")]).fails();
    undecided.says("Use true or false");
    let lost = run_job(&lab, &[("UNIT_DIR", "none\n::stop-commands::x")]).fails();
    assert_eq!(lost.says("has no terragrunt.hcl").stderr.lines().count(), 1);
}

#[cfg(target_os = "linux")]
#[test]
fn the_script_mirrors_what_the_action_has_installed_and_checks_terragrunts_sum() {
    use crate::github_action;

    let mut lab = Lab::new();
    github_action::publish(&mut lab);
    let (runner_arch, arch) = match std::env::consts::ARCH {
        "aarch64" => ("ARM64", "arm64"),
        _ => ("X64", "amd64"),
    };
    github_action::run_action(&lab, "Linux", runner_arch, "1.2.3").ok();
    let archive = lab.read("GITHUB_OUTPUT").trim_end().replace("archive=", "");
    let release = "github/gruntwork-io/terragrunt/releases/download/v4.5.6";
    let terragrunt = format!("{release}/terragrunt_linux_{arch}");
    lab.write(&terragrunt, "the tool");
    let publish = format!("cd {release} && sha256sum terragrunt_* >SHA256SUMS");
    let published = Running::start(lab.command("sh").args(["-c", &publish]));
    published.wait().ok();

    let install = |version: &str| {
        let mut command = lab.command(repository("scripts/job-run.sh"));
        command
            .arg("install")
            .env("TOOLS_DIR", lab.path("../tools"))
            .env("PROVIDER_ARCHIVE", &archive)
            .env("TERRAGRUNT_VERSION", version);
        Running::start(&mut command).wait()
    };
    install("4.5.6").ok();
    assert_eq!(lab.read("../tools/terragrunt"), "the tool");
    // The emulator stands in for a registry that does not have the provider.
    let registry = format!(
        "host \"registry.terraform.io\" {{\nservices = {{ \"providers.v1\" = \"http://{}/registry/\" }}\n}}\n",
        lab.server_address()
    );
    lab.write(
        "../home/terraformrc",
        lab.read("../tools/cli.tfrc") + &registry,
    );
    lab.run("init").ok().says("scwjobs/scwjobs v1.2.3");
    let calls = lab.emulator.calls();
    assert!(
        calls.iter().any(|call| call.path.starts_with("/registry/")),
        "the mirror hides the registry"
    );

    install("9.9.9").fails().says("Cannot download");
    install("v4.5.6").fails().says("is not a version");
    lab.write(&terragrunt, "something else");
    install("4.5.6").fails().says("does not match its sum");
}

#[test]
fn the_workflow_keeps_inputs_out_of_its_commands_and_fetches_this_version() {
    let path = repository(".github/workflows/scaleway-job-run.yml");
    let workflow = fs::read_to_string(path).unwrap();
    let steps = workflow.split("\n      - ");
    let commands: Vec<_> = steps
        .filter_map(|step| step.split_once("\n        run:"))
        .collect();
    assert_eq!(commands.len(), 3);
    assert!(workflow.contains("uses: ./.scwjobs\n"));
    assert!(workflow.contains("ref: ${{ job.workflow_sha }}"));
    assert!(commands.iter().all(|(_, command)| !command.contains("${{")));
    assert!(workflow.contains(concat!("default: ", env!("CARGO_PKG_VERSION"), "\n")));
}

on_both_clis! {
    fn the_guides_commands_move_a_secret_to_a_new_unit(lab) {
        const SECRET: &str = "resource \"scwjobs_secret\" \"db\" {\nname = \"db\"\nvalue = \"x\"\n}\n";
        let lab = with_stack(lab);
        let declare = |unit: &str, blocks: &str| {
            let backend = format!("terraform {{\nbackend \"local\" {{ path = {:?} }}\n}}\n", lab.path(&format!("{unit}.tfstate")));
            lab.write(&format!("{STACK}/{unit}/terragrunt.hcl"), "");
            lab.write(&format!("{STACK}/{unit}/main.tf"), [REQUIRED_PROVIDERS, &backend, blocks].concat());
        };
        declare("old", &(job("") + SECRET));
        terragrunt(&lab, "old", "apply -auto-approve").ok();
        declare("old", &job(""));
        declare("new", SECRET);

        let mut blocks = code_blocks("docs/guides/terragrunt.md", "shell").into_iter();
        let commands = blocks.find(|block| block.contains("state mv")).unwrap();
        let paste = || {
            let mut shell = lab.command("bash");
            shell.current_dir(lab.path(STACK));
            Running::start(shell.args(["-c", &commands])).wait()
        };
        lab.write(&format!("{STACK}/new/terragrunt.hcl"), "broken {");
        paste().fails();
        declare("new", SECRET);
        paste().ok();
        for unit in ["old", "new"] {
            terragrunt(&lab, unit, "plan -detailed-exitcode").ok();
        }
    }
}
