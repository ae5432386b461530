//! Import, `terraform query`, and `moved` from the official provider.

use std::fs;

use serde_json::{Value, json};

use crate::harness::*;

fn import(address: &str, how: &str) -> String {
    format!("import {{\nto = {address}\n{how}\n}}\n")
}

fn forget_state(lab: &Lab) {
    fs::remove_file(lab.path("terraform.tfstate")).unwrap();
}

on_both_clis! {
    fn generated_configuration_applies_with_no_write(lab) {
        let theirs = lab.foreign_job("theirs", json!({
            "image_uri": "alpine:latest", "args": ["${x}"], "job_timeout": "5400s", "retry_policy": { "max_retries": 2 },
            "environment_variables": { "A": "" }, "cron_schedule": { "schedule": "0 1 * * *", "timezone": "Europe/Paris" },
        }));
        let secret = lab.foreign_secret("theirs", "x");
        lab.foreign_reference(&theirs, "B", &secret);
        let other = lab.foreign_job("other", json!({}));
        let reference = lab.foreign_reference(&other, "C", &secret);
        let cron = json!({ "schedule": "0 2 * * *", "timezone": "UTC", "args": ["a"] });
        let trigger = lab.api("POST", &format!("{JOBS}/triggers"), json!({ "job_definition_id": theirs["id"], "name": "t", "cron_config": cron }));
        lab.configure("resource \"scwjobs_job_runner\" \"r\" {}\nresource \"scwjobs_secret\" \"s\" {\nname = \"s\"\nvalue = \"x\"\n}").apply();
        let (runner, shared) = (lab.state("scwjobs_job_runner.r"), lab.state("scwjobs_secret.s"));
        forget_state(&lab);

        lab.configure(&[
            import(JOB, &format!("id = \"fr-par/{}\"", text(&theirs["id"]))),
            import("scwjobs_secret_wiring.w", &format!("id = {}", reference["secret_id"])),
            import("scwjobs_job_trigger.t", &format!("id = {}", trigger["id"])),
            import("scwjobs_job_runner.r", &format!("id = {}", runner["id"])),
            import("scwjobs_secret.s", &format!("id = {}", shared["id"])),
        ].concat());
        lab.run("plan -generate-config-out=generated.tf").ok().says("secret key cannot be read back").says("Fill in `value`");
        lab.expect_no_write(|| lab.apply().says("5 imported, 0 added, 0 changed"));
        assert_eq!(lab.state(JOB)["secret_reference"][0]["environment"], "B");
        assert_has(&lab.state("scwjobs_job_runner.r"), json!({ "access_key": runner["access_key"], "secret_key": null }));
    }

    fn a_move_from_the_official_provider_writes_nothing(lab) {
        let Some(secret) = seed_official_state(&lab) else { return };
        let config = |command: &str| OFFICIAL_JOBS.replace("SECRET", &secret).replace("COMMAND", command);
        lab.configure(&config("")).run("init").ok();
        lab.expect_no_write(|| lab.apply().says("0 added, 0 changed, 0 destroyed").says("Deprecated command string").omits("instance server list"));

        let legacy = || lab.emulator.snapshot().definitions.into_iter().find(|job| job["name"] == "legacy").unwrap();
        lab.configure(&config("description = \"moved\"")).apply();
        assert_eq!(legacy()["command"], "/scw instance server list");
        lab.configure(&config("command = [\"/scw\"]")).apply();
        assert_has(&legacy(), json!({ "command": "", "startup_command": ["/scw"] }));
        lab.run("plan").ok().omits("Deprecated command");
    }

    fn a_sensitive_variable_stays_hidden_if_it_becomes_a_secret_in_the_apply_after_the_move(lab) {
        let Some(secret) = seed_official_state(&lab) else { return };
        let config = |variables: &str| {
            OFFICIAL_JOBS.replace("SECRET", &secret).replace("COMMAND", "").replace("env         = { WORKERS = 4 }", variables)
        };
        lab.configure(&config("env = { WORKERS = sensitive(\"4\") }")).run("init").ok();
        lab.expect_no_write(|| lab.apply().omits("\"4\""));
        lab.configure(&config("secret_env = { WORKERS = \"4\" }")).apply().says("WORKERS").omits("\"4\"");
    }

    fn a_legacy_command_is_never_quoted(lab) {
        let theirs = lab.foreign_job("report", json!({ "command": "/bin/dump --password hunter2-x9" }));
        lab.configure(&(job("") + &import(JOB, &format!("id = {}", theirs["id"])))).apply().omits("hunter2");
        lab.run("plan").ok().says("Deprecated command string").says("split it at its spaces").omits("hunter2").omits("/bin/dump");
    }
}

const OFFICIAL_JOBS: &str = r#"
moved {
  from = scaleway_job_definition.minimal
  to   = scwjobs_job_definition.minimal
}
moved {
  from = scaleway_job_definition.legacy_command
  to   = scwjobs_job_definition.legacy
}
moved {
  from = scaleway_job_definition.full
  to   = scwjobs_job_definition.full
}
resource "scwjobs_job_definition" "minimal" {
  name                 = "hello_jobs"
  image                = "docker.io/alpine:latest"
  allow_unpinned_image = true
  cpu                  = 140
  memory               = 256
}
resource "scwjobs_job_definition" "legacy" {
  name    = "legacy"
  image   = "scaleway/cli:1"
  cpu     = 250
  memory  = 512
  timeout = "10m"
  COMMAND
  lifecycle {
    ignore_changes = [image]
  }
}
resource "scwjobs_job_definition" "full" {
  name        = "nightly-report"
  description = "Builds the report"
  image       = "ghcr.io/example/report:1.4.2"
  storage     = 5120
  command     = ["report"]
  args        = ["--since", "1d"]
  timeout     = "90m"
  env         = { WORKERS = 4 }
  retries     = 2
  schedule    = "15 3 * * *"
  timezone    = "Europe/Paris"
  secret_reference {
    secret_id      = "fr-par/SECRET"
    secret_version = 1
    environment    = "DB_URL"
  }
  secret_reference {
    secret_id = "SECRET"
    file      = "/etc/db-url"
  }
}
"#;

/// Creates the jobs of the state that the official provider wrote, stores that state with their
/// new ids, and installs a stand-in for that provider. Gives the id of their secret.
fn seed_official_state(lab: &Lab) -> Option<String> {
    let mut state = fs::read_to_string(shared("peer/state.json")?).unwrap();
    let parsed: Value = serde_json::from_str(&state).unwrap();
    let secret = lab.foreign_secret("db-url", "example");
    for resource in parsed["resources"].as_array().unwrap() {
        let old = &resource["instances"][0]["attributes"];
        if resource["type"] == "scaleway_secret" {
            state = state.replace(uuid(&old["id"]), &secret);
        }
        if resource["type"] != "scaleway_job_definition" {
            continue;
        }
        let same = [
            "project_id",
            "image_uri",
            "cpu_limit",
            "memory_limit",
            "local_storage_capacity",
            "description",
            "command",
            "startup_command",
            "args",
        ];
        let mut body: Value = same
            .into_iter()
            .map(|key| (key, old[key].clone()))
            .collect();
        let timeout: jiff::SignedDuration = text(&old["timeout"]).parse().unwrap();
        body["job_timeout"] = format!("{}s", timeout.as_secs()).into();
        body["environment_variables"] = old["env"].clone();
        body["cron_schedule"] = old["cron"][0].clone();
        body["retry_policy"] = old["retry_policy"][0].clone();
        let job = lab.foreign_job(text(&old["name"]), body);
        state = state.replace(uuid(&old["id"]), text(&job["id"]));
        for reference in old["secret_reference"].as_array().unwrap() {
            let (key, target) = if reference["file"] == "" {
                ("env_var_name", "environment")
            } else {
                ("path", "file")
            };
            let entry = json!({ "secret_manager_id": secret, "secret_manager_version": reference["secret_version"], key: reference[target] });
            lab.api(
                "POST",
                &format!("{JOBS}/secrets"),
                json!({ "job_definition_id": job["id"], "secrets": [entry] }),
            );
        }
    }

    let mut state: Value =
        serde_json::from_str(&state.replace("registry.terraform.io", lab.registry())).unwrap();
    state["resources"]
        .as_array_mut()
        .unwrap()
        .retain(|each| each["type"] == "scaleway_job_definition");
    lab.write("terraform.tfstate", state.to_string());

    // The CLIs want the old provider installed, and ask it for a schema. Any provider will do.
    lab.install_as_official(&binaries().join("terraform-provider-scwjobs"));
    Some(secret)
}

#[test]
fn everything_comes_back_by_identity_after_the_state_is_lost() {
    let lab = Lab::new();
    lab.copy(&repository("tests/fixtures/v0/main.tf"), "main.tf");
    lab.apply();
    let addresses = [
        JOB,
        "scwjobs_secret.shared",
        "scwjobs_secret_wiring.wiring",
        "scwjobs_job_trigger.trigger",
        "scwjobs_job_runner.runner",
    ];
    let imports = addresses.map(|address| {
        import(
            address,
            &format!("identity = {}", lab.instance(address)["identity"]),
        )
    });
    let (wired, secrets) = (lab.wired(), lab.live_secrets().len());
    forget_state(&lab);

    lab.write("imports.tf", imports.concat());
    lab.apply()
        .says("5 imported")
        .says("secret_env[\"DB_URL\"]")
        .says("secret_env_wo[\"API_KEY\"]")
        .says("files[\"/etc/report.yaml\"]");
    assert_eq!((lab.wired(), lab.live_secrets().len()), (wired, secrets));
    lab.destroy();
}

#[test]
fn an_import_keeps_the_fingerprint_and_files_until_they_are_filled_in() {
    let lab = Lab::new();
    let config = |content: &str| job(&format!("files = {{ \"/f\" = \"{content}\" }}"));
    lab.configure(&config("one")).apply();
    lab.configure(&config("two")).apply();
    let before = lab.state(JOB);
    forget_state(&lab);

    lab.configure(&import(JOB, &format!("id = {}", before["id"])))
        .run("plan -generate-config-out=generated.tf")
        .ok()
        .says("files[\"/f\"]");
    lab.expect_no_write(|| lab.apply());
    fs::remove_file(lab.path("generated.tf")).unwrap();
    lab.configure(&config("two")).apply();
    assert_eq!(
        (lab.wired(), &lab.state(JOB)["fingerprint"]),
        (map([("/f", "two")]), &before["fingerprint"])
    );
}

#[test]
fn a_configured_variable_takes_over_an_imported_reference_but_not_its_secret() {
    let lab = Lab::new();
    let theirs = lab.foreign_job("report", json!({}));
    lab.foreign_reference(&theirs, "A", &lab.foreign_secret("old", "old"));
    lab.configure(&job("secret_env = { A = \"new\" }"));
    lab.run(&format!("import {JOB} nightly"))
        .fails()
        .says("Invalid import ID")
        .says("<region>/<uuid>");
    lab.run(&format!("import {JOB} {}", text(&theirs["id"])))
        .ok();
    lab.apply();
    assert_eq!(
        (lab.wired(), lab.live_secrets().len()),
        (map([("A", "new")]), 2)
    );
}

#[test]
fn query_finds_a_projects_jobs_and_generates_their_configuration() {
    let lab = Lab::new();
    lab.foreign_job("first", json!({ "image_uri": "alpine" }));
    lab.foreign_job("second", json!({}));
    lab.foreign_job(
        "elsewhere",
        json!({ "project_id": "11111111-2222-4333-8444-555555555555" }),
    );
    lab.copy(
        &repository("examples/list-resources/scwjobs_job_definition/list-resource.tfquery.hcl"),
        "jobs.tfquery.hcl",
    );
    lab.configure("provider \"scwjobs\" {}");
    lab.run("query")
        .ok()
        .says("first")
        .says("second")
        .omits("elsewhere");
    lab.run("query -generate-config-out=generated.tf").ok();
    lab.expect_no_write(|| lab.apply().says("2 imported, 0 added, 0 changed"));
}
