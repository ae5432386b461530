//! The modules `pipeline` and `monitor`, and a whole night of them.

use serde_json::json;

use crate::harness::*;

#[test]
fn a_failed_step_is_told_once_and_after_the_fix_as_resolved() {
    let lab = Lab::new();
    let mut demo = lab.command(repository("scripts/demo-night.sh"));
    let shown = Running::start(demo.arg(binaries()))
        .wait()
        .ok()
        .says("All 5 jobs are healthy")
        .stdout;
    let parts = Vec::from_iter(shown.split("\n== ").skip(2));
    let [failure, alert, quiet, _, success, resolution] = parts[..] else {
        panic!("{shown}");
    };
    for (part, has, lacks) in [
        (
            failure,
            &[
                "[extract] read",
                "[transform] no such column",
                "held back: load",
            ][..],
            "[load]",
        ),
        (
            alert,
            &[
                "[hook slack] • nightly: the run of",
                "[hook slack] • transform: the run of",
                "[hook heartbeat]",
            ],
            "Resolved",
        ),
        (quiet, &["[hook heartbeat]"], "[hook slack]"),
        (
            success,
            &["[extract] read", "[transform] summed", "[load] wrote"],
            "Error",
        ),
        (
            resolution,
            &[
                "[hook slack] Resolved:",
                "• nightly (failed",
                "• transform (failed",
                "[hook heartbeat]",
            ],
            "New problems",
        ),
    ] {
        assert!(
            has.iter().all(|line| part.contains(line)) && !part.contains(lacks),
            "{part}"
        );
    }
    assert!(
        !shown.contains("Warning") && !shown.contains("/hooks/"),
        "{shown}"
    );
}

on_both_clis! {
    fn the_guide_applies_with_the_least_rights_and_refuses_mistakes(lab) {
        let config = code_blocks("docs/guides/nights.md", "terraform").concat();
        let config = config.replace("github.com/scwjobs/terraform-provider-scwjobs//", "./").replace("?ref=v0.1.0", "");
        lab.copy(&repository("modules"), "modules");
        lab.write("terraform.tfvars", "slack_url = \"https://hooks.example.test/x\"\nheartbeat_url = null");
        lab.configure(&config).run("get").ok();
        lab.apply().omits("Warning: Doubtful").omits("hooks.example.test");
        let rules = lab.emulator.snapshot().rules;
        assert!(rules.iter().any(|rule| rule["permission_set_names"] == json!(["ServerlessJobsReadOnly"])));
        let monitor = lab.job_named("monitor");
        assert_eq!(monitor["cron_schedule"]["schedule"], "*/10 * * * *");
        assert_eq!(monitor["args"], json!(["monitor", "--max-pause=7d"]));
        let wired = wired_in(&lab.emulator.snapshot(), &monitor);
        assert_eq!(Vec::from_iter(wired.keys()), ["SCWJOBS_WEBHOOK_URL", "SCW_SECRET_KEY"]);

        for (from, to, remedy) in [
            ("[\"load\"].id", "[\"extract\"].id", "runs each job once"),
            ("[\"load\"].id", "[\"load\"].name", "Give one id or more"),
            ("= var.heartbeat_url", "= \"https://me:pw@example.test\"", "no user"),
            ("\"7d\"", "\"a week\"", "minutes, hours or days"),
            ("= var.slack_url", "= \"http://example.test\"", "https URL"),
        ] {
            lab.configure(&config.replace(from, to)).run("plan").fails().says(remedy);
        }
        lab.configure(&config).destroy();
    }
}
