//! Secrets stay out of logs, diagnostics and, when write-only, state and plans.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use scwjobs_emulator::Fault;
use serde_json::json;

use crate::harness::*;

const CANARY: &str = "canary-7f3a91c2e8b4";

/// Whether the secrets are given through write-only arguments.
#[derive(Clone, Copy, PartialEq)]
enum Values {
    Stored,
    WriteOnly,
}

fn config(values: Values) -> String {
    let ephemeral = values == Values::WriteOnly;
    let suffix = if ephemeral { "_wo" } else { "" };
    job(&format!("secret_env{suffix} = {{ A = var.canary }}"))
        + &run("")
        + &format!(
            r#"
        variable "canary" {{
          sensitive = true
          ephemeral = {ephemeral}
        }}
        resource "scwjobs_secret" "shared" {{
          name    = "shared"
          value{suffix} = var.canary
        }}
        resource "scwjobs_secret_wiring" "wiring" {{
          job_definition_id = {JOB}.id
          environment       = "B"
          value{suffix}     = var.canary
        }}"#
        )
}

#[track_caller]
fn expect_clean(lab: &Lab, text: &str) {
    for secret in [
        CANARY,
        &BASE64_STANDARD.encode(CANARY),
        &lab.emulator.account().secret_key,
    ] {
        let line = text.lines().find(|line| line.contains(secret));
        assert_eq!(line, None);
    }
}

on_both_clis! {
    fn no_secret_is_in_the_trace_even_when_the_api_echoes_it(lab) {
        let mut lab = lab;
        lab.set_env("TF_LOG", "TRACE");
        lab.set_env("TF_VAR_canary", CANARY);
        lab.configure(&(config(Values::Stored) + "\nresource \"scwjobs_job_runner\" \"runner\" {}"));
        let key = lab.emulator.account().secret_key.clone();
        let mut statuses = [503, 400].into_iter().cycle();
        lab.inject(move |call| {
            let echo = format!("cannot store {CANARY} from {} with {key}", call.body);
            let body = json!({ "message": echo, "details": [{ "argument_name": "data", "help_message": echo }] });
            if !is(call, "POST", "/versions") {
                return None;
            }
            Some(Fault::Refuse { status: statuses.next().unwrap(), body })
        });
        let mut output = lab.try_apply().fails().says("cannot store [redacted]").text();
        lab.heal();
        output += &lab.try_apply().ok().says("POST /secret-manager").text();
        let runners_key = text(&lab.state("scwjobs_job_runner.runner")["secret_key"]).to_owned();
        output += &lab.run("plan -detailed-exitcode").ok().text();
        output += &lab.destroy().text();
        expect_clean(&lab, &output);
        assert!(!output.contains(&runners_key));
    }

    fn a_write_only_value_is_in_neither_state_nor_plan(lab) {
        let mut lab = lab;
        lab.set_env("TF_VAR_canary", CANARY);
        lab.configure(&config(Values::WriteOnly)).run("plan -out=saved").ok();
        expect_clean(&lab, &lab.run("show -json saved").ok().stdout);
        let mut plan = zip::ZipArchive::new(fs::File::open(lab.path("saved")).unwrap()).unwrap();
        for index in 0..plan.len() {
            let mut bytes = Vec::new();
            std::io::copy(&mut plan.by_index(index).unwrap(), &mut bytes).unwrap();
            expect_clean(&lab, &String::from_utf8_lossy(&bytes));
        }

        lab.run("apply saved").ok();
        lab.expect_empty_plan();
        assert_eq!(lab.wired(), map([("A", CANARY), ("B", CANARY)]));
        expect_clean(&lab, &lab.read("terraform.tfstate"));
        for address in [JOB, "scwjobs_secret.shared", "scwjobs_secret_wiring.wiring"] {
            let private = BASE64_STANDARD.decode(text(&lab.instance(address)["private"])).unwrap();
            let private = String::from_utf8(private).unwrap();
            expect_clean(&lab, &private);
            assert!(private.contains("\"stamp\":\"unversioned\""), "{private}");
        }
    }
}

#[test]
fn a_refusal_that_echoes_a_command_or_a_variable_is_masked() {
    let inputs = format!("command = [\"sh\"]\nargs = [\"--token={CANARY}\"]");
    let trigger = format!(
        "resource \"scwjobs_job_trigger\" \"nightly\" {{
          job_definition_id = {JOB}.id
          name              = \"nightly\"
          schedule          = \"0 1 * * *\"
          {inputs}
        }}"
    );
    let variable = format!("env = {{ URL = \"{CANARY}\", N = \"1\" }}");
    for (config, path) in [
        (job(&inputs), "/job-definitions"),
        (job("") + &trigger, "/triggers"),
        (job("") + &run(&variable), "/start"),
    ] {
        let lab = Lab::new();
        lab.inject(move |call| {
            let body = json!({ "message": format!("should have 1 shape: {}", call.body) });
            is(call, "POST", path).then_some(Fault::Refuse { status: 400, body })
        });
        // As JSON, the output has the provider's words apart from Terraform's quotation of the source.
        let events = lab
            .configure(&config)
            .run("apply -auto-approve -json")
            .fails()
            .events();
        let error = events
            .iter()
            .find(|event| event["@level"] == "error")
            .unwrap();
        let detail = text(&error["diagnostic"]["detail"]);
        assert!(detail.contains("should have 1 shape"), "{detail}");
        expect_clean(&lab, detail);
    }
}
