//! Secrets stay out of logs, diagnostics and, when write-only, state and plans.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use scwjobs_emulator::Fault;
use serde_json::json;

use crate::harness::*;

const CANARY: &str = "canary-7f3a91c2e8b4";

fn config(ephemeral: bool) -> String {
    let (job_map, value) = if ephemeral {
        ("secret_env_wo", "value_wo")
    } else {
        ("secret_env", "value")
    };
    job(&format!("{job_map} = {{ A = var.canary }}"))
        + &run("")
        + &format!(
            r#"
        variable "canary" {{
          sensitive = true
          ephemeral = {ephemeral}
        }}
        resource "scwjobs_secret" "shared" {{
          name    = "shared"
          {value} = var.canary
        }}
        resource "scwjobs_secret_wiring" "wiring" {{
          job_definition_id = {JOB}.id
          environment       = "B"
          {value}           = var.canary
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
        lab.configure(&(config(false) + "\nresource \"scwjobs_job_runner\" \"runner\" {}"));
        let key = lab.emulator.account().secret_key.clone();
        let mut statuses = [503, 400].into_iter().cycle();
        lab.emulator.intercept(move |call| {
            let echo = format!("cannot store {CANARY} from {} with {key}", call.body);
            let body = json!({ "message": echo, "details": [{ "argument_name": "data", "help_message": echo }] });
            is(call, "POST", "/versions").then(|| Fault::Refuse { status: statuses.next().unwrap(), body })
        });
        let mut output = lab.try_apply().fails().says("cannot store [redacted]").text();
        lab.emulator.intercept(|_| None);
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
        lab.configure(&config(true)).run("plan -out=saved").ok();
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
