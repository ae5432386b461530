//! Mistakes fail the plan at their attribute, and values that real users have pass.

use crate::harness::*;

/// A resource with one mistake.
struct Case {
    /// Its type, without `scwjobs_`.
    kind: &'static str,
    /// One to a line, with the faulty one last.
    arguments: String,
    /// What the error says.
    expected: &'static str,
}

fn case(kind: &'static str, arguments: &str, expected: &'static str) -> Case {
    Case {
        kind,
        arguments: arguments.to_owned(),
        expected,
    }
}

/// A job with the `faulty` arguments, and the required ones that they lack.
fn definition(faulty: &str, expected: &'static str) -> Case {
    let mut arguments = String::new();
    if !faulty.starts_with("name ") {
        arguments += "name = \"report\"\n";
    }
    if !faulty.starts_with("image ") {
        arguments += "image = \"alpine:3\"\n";
    }
    case("job_definition", &(arguments + faulty), expected)
}

/// A resource that belongs to a job.
fn of_job(kind: &'static str, faulty: &str, expected: &'static str) -> Case {
    case(kind, &format!("{SOME_JOB}\n{faulty}"), expected)
}

/// Plans all the cases at once, and expects each to be refused at its faulty line.
#[track_caller]
fn expect_refusals(lab: &Lab, cases: &[Case]) {
    let mut config = String::new();
    for (
        n,
        Case {
            kind, arguments, ..
        },
    ) in cases.iter().enumerate()
    {
        config += &format!("resource \"scwjobs_{kind}\" \"case{n}\" {{\n{arguments}\n}}\n");
    }
    let outcome = lab
        .configure(&config)
        .run("plan -json")
        .fails()
        .omits("hunter2-");
    let events = outcome.events();
    let errors: Vec<_> = events
        .iter()
        .map(|event| &event["diagnostic"])
        .filter(|diagnostic| diagnostic["severity"] == "error")
        .collect();
    for (
        n,
        Case {
            arguments,
            expected,
            ..
        },
    ) in cases.iter().enumerate()
    {
        let label = format!("\"case{n}\"");
        let found = errors.iter().find(|error| {
            let block = error["snippet"]["context"].as_str().unwrap_or_default();
            block.ends_with(&label)
        });
        let found = found.unwrap_or_else(|| panic!("{arguments} passed"));
        assert!(
            text(&found["detail"]).contains(expected),
            "{arguments}: {found:#}"
        );
        assert_eq!(
            found["snippet"]["code"],
            arguments.lines().last().unwrap(),
            "{found:#}"
        );
    }
}

const SOME_JOB: &str = "job_definition_id = \"11111111-2222-4333-8444-555555555555\"";

on_both_clis! {
    fn mistakes_in_a_job_fail_the_plan_at_their_attribute(lab) {
        lab.write("locals.tf", "locals {\nbig = format(\"hunter2-%070000d\", 0)\n}");
        expect_refusals(&lab, &[
            definition("name = \"a b\"", "3 to 50 letters"),
            definition(&format!("name = \"{}\"", "n".repeat(51)), "51 characters"),
            definition("image = \"alpine:latest\"", "allow_unpinned_image"),
            definition("image = \"host:5000/app\"", "not pinned"),
            definition("image = \"https://ghcr.io/App:1\"", "lower-case path"),
            definition("schedule = \"@daily\"", "five cron fields"),
            definition("schedule = \"0 25 * * *\"", "The hour \"25\""),
            definition("timezone = \"Europe/Pariss\"", "Did you mean \"Europe/Paris\"?"),
            definition("timeout = \"1d\"", "a day is \"24h\""),
            definition("timeout = \"0s\"", "at least \"1s\""),
            definition("cpu = 0.1", "whole number"),
            definition("memory = 0", "from 1 to"),
            definition("storage = 1e30", "whole number"),
            definition("retries = 6", "from 0 to 5"),
            definition("args = [\"a\", null]", "got null"),
            definition("region = \"fr-par-1\"", "without a zone number"),
            definition("project_id = \"default\"", "Expected a UUID"),
            definition("env = { scw_sls_cpu = 1 }", "reserved"),
            definition("env = { \"A=B\" = 1 }", "Rename it"),
            definition("env = { A = 1 }\nsecret_env = { A = \"x\" }", "variable A is given twice, in `env` and in `secret_env`"),
            definition("secret_env = { A = \"x\" }\nsecret_wiring = { A = \"x\" }", "given twice"),
            definition("secret_env = { EMPTY = \"\" }", "secret_env[\"EMPTY\"]: The value is empty, as when the variable behind it is not set. Use null"),
            definition("secret_env_wo = { BIG = local.big }", "secret_env_wo[\"BIG\"]: The value has 70008 bytes"),
            definition("files = { \"etc/a\" = \"x\" }", "absolute path"),
            definition("files = { \"/a\" = \"x\", \"/a/b\" = \"y\" }", "needs a folder where the file /a is"),
        ]);
    }
}

#[test]
fn mistakes_in_the_other_resources_fail_the_plan_at_their_attribute() {
    expect_refusals(
        &Lab::new(),
        &[
            case(
                "job_run",
                "job_definition_id = \"nightly\"",
                "<region>/<uuid>",
            ),
            of_job(
                "job_run",
                "wait_until = \"runing\"",
                "Did you mean \"running\"?",
            ),
            of_job("job_run", "run_on = \"apply\"", "Expected one of"),
            of_job("job_run", "replicas = 0", "from 1"),
            of_job(
                "job_run",
                "replicas = 2\nidempotency_key = \"k\"",
                "`replicas` above 1",
            ),
            of_job("job_run", "success_exit_codes = []", "at least one"),
            of_job("job_run", "env = { TF_RUN_KEY = \"x\" }", "reserved"),
            of_job(
                "job_run",
                "timeouts = { create = \"soon\" }",
                "Expected a duration",
            ),
            of_job(
                "job_trigger",
                "name = \"t\"\nschedule = \"* * *\"",
                "five cron fields",
            ),
            of_job(
                "secret_wiring",
                "value = \"x\"\nenvironment = \"A\"\nfile = \"/a\"",
                "exactly one of",
            ),
            of_job(
                "secret_wiring",
                "value = \"x\"\nfile = \"a\"",
                "absolute path",
            ),
            of_job(
                "secret_wiring",
                "value = \"x\"\nfile = \"/a\"\nsecret_version = 1",
                "belongs with `secret_id`",
            ),
            case("secret", "name = \"s\"\nvalue = \"\"", "empty"),
            case(
                "secret",
                "name = \"s\"\nvalue_base64 = \"not base64!\"",
                "Expected padded base64",
            ),
            case("job_runner", "expires_at = \"tomorrow\"", "RFC 3339"),
            case("job_runner", "key_version = 1.5", "whole number"),
        ],
    );
}

#[test]
fn mistakes_that_take_the_whole_resource_to_see_fail_the_plan() {
    let lab = Lab::new();
    let elsewhere = "secret_id = \"nl-ams/11111111-2222-4333-8444-555555555555\"";
    let reference = |arguments: &str| {
        job(&format!(
            "secret_reference {{\n{elsewhere}\n{arguments}\n}}"
        ))
    };
    let wiring = format!(
        "resource \"scwjobs_secret_wiring\" \"w\" {{\n{SOME_JOB}\nenvironment = \"A\"\n{elsewhere}\n}}"
    );
    for (config, expected) in [
        (
            reference("environment = \"A\""),
            "The secret for the variable A is in nl-ams, and the job is in fr-par",
        ),
        (wiring, "The secret for the variable A is in nl-ams"),
        (reference(""), "exactly one of `environment`, `file`"),
        (
            reference("file = \"/a\"\nsecret_version = \"newest\""),
            "Expected a revision number",
        ),
        (
            reference("file = \"/a\"\n}\nfiles = { \"/a\" = \"x\" }\nlifecycle {"),
            "file /a is given twice",
        ),
        (
            "resource \"scwjobs_secret\" \"s\" { name = \"s\" }".to_owned(),
            "exactly one of `value`",
        ),
        (
            "resource \"scwjobs_job_runner\" \"r\" { expires_at = \"2020-01-01T00:00:00Z\" }"
                .to_owned(),
            "in the past",
        ),
    ] {
        lab.configure(&config).run("plan").fails().says(expected);
    }
}

#[test]
fn values_that_real_users_have_pass_without_a_warning() {
    let lab = Lab::new();
    let long_name = "n".repeat(50);
    lab.configure(&format!(r#"
        resource "scwjobs_job_definition" "small" {{
          name     = "hello_jobs"
          image    = "scaleway/cli:2"
          cpu      = 250
          memory   = 512
          schedule = "0 1,13 * * *"
          env      = {{ lower_case = "", PORT = 8080, RATIO = 0.1, DEBUG = true, SCW_DEFAULT_REGION = "x", UNSET = null }}
        }}
        resource "scwjobs_job_definition" "large" {{
          name       = "{long_name}"
          image      = "rg.fr-par.scw.cloud/ns/app@sha256:${{sha256("x")}}"
          cpu        = 6000
          memory     = 4096
          schedule   = "55 */3 * * *"
          secret_env = {{ pin = 1234 }}
        }}"#));
    lab.apply().omits("Warning: Doubtful");
    assert_eq!(
        lab.state("scwjobs_job_definition.small")["env"]["RATIO"],
        "0.1"
    );
}

#[test]
fn doubtful_values_only_warn() {
    let lab = Lab::new();
    let doubtful = job(
        "cpu = 8000\nmemory = 2\ncommand = [\"app migrate\"]\nschedule = \"0 0 31 2 *\"\nsecret_env = { PEM = \"a\\nb\" }",
    );
    lab.configure(&doubtful)
        .run("plan")
        .ok()
        .says("at most 6000 mvCPU")
        .says("never fires")
        .says("write 2048")
        .says("There is no shell")
        .says("Give it through `files`");
}
