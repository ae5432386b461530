//! The provider block, and the provider as a process.

use std::collections::{BTreeMap, BTreeSet};

use scwjobs_emulator::Fault;

use crate::harness::*;

fn block(arguments: &str) -> String {
    format!("provider \"scwjobs\" {{\n{arguments}\n}}\n") + &job("")
}

#[test]
fn a_profile_in_a_file_saved_on_windows_signs_in() {
    let mut lab = Lab::new();
    let keys = ["access_key", "secret_key", "default_project_id"].map(|key| {
        format!(
            "    {key}: {} # mine\r\n",
            lab.env
                .remove(&format!("SCW_{}", key.to_uppercase()))
                .unwrap()
        )
    });
    lab.write(
        "../home/.config/scw/config.yaml",
        format!(
            "\u{feff}send_telemetry: false\r\nprofiles:\r\n  prod:\r\n{}",
            keys.concat()
        ),
    );
    lab.configure(&block(""))
        .run("plan")
        .fails()
        .says("No Scaleway secret key was found");
    lab.configure(&block("profile = \"prd\""))
        .run("plan")
        .fails()
        .says("Choose one of: default, prod");
    lab.configure(&block("profile = \"prod\"")).apply();
    assert_eq!(lab.definition()["project_id"], lab.project());
}

#[test]
fn the_environment_overrides_the_block_with_a_warning() {
    let lab = Lab::new();
    lab.configure(&block("region = \"nl-ams\""))
        .apply()
        .says("SCW_DEFAULT_REGION overrides `region`");
    assert_eq!(lab.definition()["region"], "fr-par");
}

#[test]
fn a_setting_that_does_not_come_from_the_chosen_profile_is_called_out() {
    const STAGING: &str = "11111111-2222-4333-8444-555555555555";
    let mut lab = Lab::new();
    let file = |staging: &str| {
        format!(
            "active_profile: prod\nprofiles:\n  prod: {{default_project_id: {}}}\n  staging: {{{staging}}}\n",
            lab.project()
        )
    };
    let with_project = file(&format!("default_project_id: {STAGING}"));
    let without = file("");
    lab.write("../home/.config/scw/config.yaml", with_project);
    lab.configure(&block("profile = \"staging\""));
    lab.run("plan")
        .ok()
        .says("SCW_DEFAULT_PROJECT_ID overrides `default_project_id` in profile \"staging\"");

    lab.env.remove("SCW_DEFAULT_PROJECT_ID");
    lab.run("plan").ok().says(STAGING).omits("overrides `");
    lab.write("../home/.config/scw/config.yaml", without);
    lab.run("plan")
        .ok()
        .says("`default_project_id` comes from another profile")
        .says("profile \"prod\"");
}

#[test]
fn a_missing_project_and_a_wrong_key_name_their_remedy() {
    let mut lab = Lab::new();
    lab.configure(&job(""));
    let project = lab.env.remove("SCW_DEFAULT_PROJECT_ID").unwrap();
    lab.run("plan").fails().says("set SCW_DEFAULT_PROJECT_ID");
    lab.set_env("SCW_DEFAULT_PROJECT_ID", &project);
    lab.set_env("SCW_SECRET_KEY", "11111111-2222-4333-8444-555555555555");
    lab.try_apply()
        .fails()
        .says("The API key is unknown or has expired");
}

on_both_clis! {
    fn credentials_are_needed_only_by_what_uses_them(lab) {
        let mut lab = lab;
        lab.configure(&job("")).apply();
        lab.env.retain(|name, _| !name.ends_with("_KEY"));
        for command in ["plan", "destroy -auto-approve -refresh=false"] {
            lab.run(command).fails().says("No Scaleway secret key was found");
        }
        assert!(lab.state(JOB).is_object());

        std::fs::remove_file(lab.path("terraform.tfstate")).unwrap();
        let of_any_job = run("").replace(&format!("{JOB}.id"), "\"11111111-2222-4333-8444-555555555555\"");
        lab.configure(&of_any_job).run("plan").fails().says("No Scaleway secret key was found");
        lab.configure(&job("count = 0")).apply();
        // As in CI for a pull request from a fork.
        lab.set_env("SCW_SECRET_KEY", "");
        lab.configure(&("provider \"scwjobs\" { profile = \"prod\" }\n".to_owned() + &job("count = 0"))).apply();
    }

    fn a_block_that_is_unknown_at_plan_still_plans_creates(lab) {
        let mut lab = lab;
        lab.env.remove("SCW_DEFAULT_REGION");
        let late = "resource \"terraform_data\" \"late\" { input = \"pl-waw\" }\n";
        lab.configure(&(block("region = terraform_data.late.output") + late)).apply();
        assert_eq!(lab.definition()["region"], "pl-waw");
    }

    fn ctrl_c_keeps_what_was_created(lab) {
        lab.configure(&job("schedule = \"0 1 * * *\"\nsecret_env = { S = \"x\" }"));
        lab.apply_until(|call| is(call, "POST", "/versions"), Fault::HangBefore).interrupt().fails().says("interrupted");
        assert_eq!(uuid(&lab.state(JOB)["id"]), lab.definition()["id"]);
        assert!(lab.definition()["cron_schedule"].is_null());
        lab.destroy();
    }
}

#[test]
fn tracing_appears_under_tf_log() {
    let mut lab = Lab::new();
    lab.configure(&job(""))
        .run("plan")
        .ok()
        .omits("job-definitions");
    lab.set_env("TF_LOG_PROVIDER", "DEBUG");
    lab.run("plan").ok().says(&format!(
        "[DEBUG] provider.terraform-provider-scwjobs: GET {JOBS}/job-definitions"
    ));
}

/// The value of `name=value` in a line of Terraform's log.
#[track_caller]
fn log_field<'a>(line: &'a str, name: &str) -> &'a str {
    line.split_whitespace()
        .find_map(|word| word.strip_prefix(name)?.strip_prefix('='))
        .unwrap_or_else(|| panic!("no {name} in: {line}"))
}

#[test]
fn each_logged_request_names_the_operation_that_sent_it() {
    let mut lab = Lab::new();
    lab.set_env("TF_LOG_PROVIDER", "DEBUG");
    lab.configure(&job(&format!(
        r#"
          lifecycle {{
            action_trigger {{
              events  = [after_create]
              actions = [action.scwjobs_job_run.once]
            }}
          }}
        }}
        action "scwjobs_job_run" "once" {{
          config {{ job_definition_id = {JOB}.id }}
        }}
        data "scwjobs_job_runs" "all" {{
          job_definition_id = {JOB}.id
        }}
        resource "scwjobs_secret" "shared" {{
          count = 2
          name  = "shared-${{count.index}}"
          value = "x"
        "#
    )));
    let log = lab.try_apply().ok().stderr + &lab.destroy().stderr;

    let mut ids_by_operation: BTreeMap<String, BTreeSet<&str>> = BTreeMap::new();
    for line in log.lines().filter(|line| line.contains(" status=")) {
        let resource_type = log_field(line, "tf_resource_type");
        let operation = log_field(line, "tf_operation");
        ids_by_operation
            .entry(format!("{operation} {resource_type}"))
            .or_default()
            .insert(log_field(line, "tf_req_id"));
    }
    for operation in [
        "create scwjobs_job_definition",
        "read scwjobs_job_definition",
        "delete scwjobs_job_definition",
        "read scwjobs_job_runs",
        "invoke scwjobs_job_run",
    ] {
        assert!(
            ids_by_operation.contains_key(operation),
            "{operation} is not in {ids_by_operation:?}"
        );
    }
    assert_eq!(ids_by_operation["create scwjobs_secret"].len(), 2);
}

on_both_clis! {
    fn a_terminal_escape_in_a_configuration_is_shown_as_text(lab) {
        let given_twice = r#"
            env        = { "A\u001b[2JB" = "plain" }
            secret_env = { "A\u001b[2JB" = "secret" }"#;
        let refused_key = r#"files = { "relative\u001b[2J\u009b\r" = "x" }"#;
        let in_a_function = r#"output "next" {
            value = provider::scwjobs::next_runs("\u001b[2J * * * *", "UTC", "2030-01-01T00:00:00Z", 1)
        }"#;
        for config in [job(given_twice), job(refused_key), in_a_function.to_owned()] {
            let outcome = lab.configure(&config).run("plan").fails().says("\\u{1b}[2J");
            let output = outcome.stdout + &outcome.stderr;
            assert!(!output.contains(['\u{1b}', '\u{9b}', '\r']), "{output:?}");
        }
    }
}

#[cfg(unix)]
on_both_clis! {
    fn without_tls_an_apply_leaves_no_socket_behind(lab) {
        let mut lab = lab;
        lab.set_env("TF_DISABLE_PLUGIN_TLS", "1");
        lab.set_env("TMPDIR", "missing");
        // This shows that TLS is off. Older CLIs sometimes lose the provider's message.
        lab.configure(&job("")).run("plan").fails();

        std::fs::create_dir(lab.path("sockets")).unwrap();
        lab.set_env("TMPDIR", "sockets");
        lab.apply();
        assert_eq!(lab.path("sockets").read_dir().unwrap().count(), 0);
    }
}

#[test]
fn a_value_of_megabytes_gets_its_own_error() {
    let mut lab = Lab::new();
    lab.use_tls();
    lab.write("big.txt", "x".repeat(5 << 20));
    lab.configure(&job("files = { \"/big\" = file(\"big.txt\") }"))
        .run("plan")
        .fails()
        .says("a secret holds at most 65536");
}

#[cfg(target_os = "linux")]
#[test]
fn the_provider_exits_when_terraform_is_killed() {
    let mut lab = Lab::new();
    lab.use_tls();
    lab.script([scwjobs_emulator::Attempt::endless()]);
    let running = lab
        .configure(&(job("") + &run("")))
        .start("apply -auto-approve");
    lab.await_running(1);
    // Only this test's processes work in its folder.
    let in_folder = || {
        let processes = std::fs::read_dir("/proc").unwrap().flatten();
        processes
            .filter(|each| {
                each.path()
                    .join("cwd")
                    .read_link()
                    .is_ok_and(|cwd| cwd == lab.path(""))
            })
            .count()
    };
    assert!(in_folder() >= 2);
    running.kill_parent_only();
    wait_until("the provider exits", || in_folder() == 0);
    assert_eq!(lab.run_states(), ["running"]);
}

#[test]
fn a_profile_is_named_as_typed_and_a_slip_in_the_file_is_named() {
    const FILE: &str = "../home/.config/scw/config.yaml";
    let mut lab = Lab::new();
    let key = lab.env.remove("SCW_SECRET_KEY").unwrap();
    lab.configure(&job(""));

    lab.set_env("SCW_PROFILE", "prod");
    lab.run("plan").fails().says("config.yaml does not exist");
    lab.env.remove("SCW_PROFILE");
    for (file, cause) in [
        (
            format!("profiles:\n  default:\n    secret_key: {key}\n"),
            "`default` stands for the top level",
        ),
        (
            format!("secret_key:\u{a0}{key}\n"),
            "Line 1 has a no-break space",
        ),
    ] {
        lab.write(FILE, file);
        lab.run("plan").fails().says(cause).omits(&key);
    }

    lab.write(
        FILE,
        format!("active_profile: 007\nprofiles:\n  007:\n    secret_key: {key}\n"),
    );
    lab.apply();
}
