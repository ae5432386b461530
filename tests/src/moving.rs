//! `moved` blocks: from the official provider, and between two source addresses of this one.

use std::fs;

use serde_json::{Value, json};

use crate::harness::*;

on_both_clis! {
    fn a_move_from_the_official_provider_writes_nothing(lab) {
        move_from(&lab, official_state());
    }

    fn a_sensitive_variable_stays_hidden_if_it_becomes_a_secret_in_the_apply_after_the_move(lab) {
        let secret = seed_official_state(&lab, official_state());
        let config = |variables: &str| {
            OFFICIAL_JOBS.replace("SECRET", &secret).replace("COMMAND", "").replace("env         = { WORKERS = 4 }", variables)
        };
        lab.configure(&config("env = { WORKERS = sensitive(\"4\") }")).run("init").ok();
        lab.expect_no_write(|| lab.apply().omits("\"4\""));
        lab.configure(&config("secret_env = { WORKERS = \"4\" }")).apply().says("WORKERS").omits("\"4\"");
    }

    fn the_guides_move_of_a_trigger_writes_nothing(lab) {
        let secret = seed_official_state(&lab, official_state());
        let job = text(&lab.job_named("nightly-report")["id"]).to_owned();
        let weekly = json!({
            "schedule": "0 8 * * MON", "timezone": "Europe/Paris", "startup_command": ["report"], "args": ["--since", "7d"],
        });
        seed_official_trigger(&lab, "weekly", &format!("fr-par/{job}"), weekly);
        seed_official_trigger(&lab, "bare", &job, json!({ "schedule": "0 9 * * *", "timezone": "UTC", "startup_command": null, "args": [] }));

        let weekly = code_blocks("docs/guides/moving.md", "terraform").remove(1).replace("definition.report", "definition.full");
        let bare = "resource \"scwjobs_job_trigger\" \"bare\" {\njob_definition_id = scwjobs_job_definition.full.id\n\
                    name = \"bare\"\nschedule = \"0 9 * * *\"\n}\n\
                    moved {\nfrom = scaleway_job_trigger.bare\nto = scwjobs_job_trigger.bare\n}\n";
        let config = OFFICIAL_JOBS.replace("SECRET", &secret).replace("COMMAND", "") + &weekly + bare;
        lab.configure(&config).run("init").ok();
        lab.run("plan -refresh=false").ok().omits("scwjobs_job_trigger.bare will be").omits("must be replaced");
        lab.expect_no_write(|| lab.apply().says("0 added, 0 changed, 0 destroyed"));

        let ids = || Vec::from_iter(lab.emulator.snapshot().triggers.iter().map(|each| each["id"].clone()));
        let before = ids();
        lab.configure(&config.replace("0 9 * * *", "0 10 * * *")).apply().says("0 added, 1 changed, 0 destroyed");
        assert_eq!(ids(), before);
    }

    fn a_move_from_another_source_address_keeps_the_whole_state(lab) {
        let mirror = lab.use_mirror().join(lab.registry());
        lab.copy(&mirror.join("scwjobs/scwjobs"), &format!("../mirror/{}/published/scwjobs", lab.registry()));
        let resources = |name: &str| format!(r#"
            resource "scwjobs_job_definition" "{name}" {{
              name       = "report"
              image      = "alpine:3"
              secret_env = {{ DB_URL = "x" }}
            }}
            resource "scwjobs_job_run" "{name}" {{
              job_definition_id = scwjobs_job_definition.{name}.id
              triggers          = {{ job = scwjobs_job_definition.{name}.fingerprint }}
            }}
        "#);
        lab.configure(&resources("before")).run("init").ok();
        lab.apply();
        let types = ["scwjobs_job_definition", "scwjobs_job_run"];
        let stored = |name: &str| types.map(|kind| {
            let mut instance = lab.instance(&format!("{kind}.{name}"));
            // Older CLIs store them in any order.
            instance["sensitive_attributes"].as_array_mut().unwrap().sort_by_key(Value::to_string);
            ["attributes", "private", "schema_version", "identity", "sensitive_attributes"].map(|part| instance[part].clone())
        });
        let before = stored("before");

        lab.write("versions.tf", REQUIRED_PROVIDERS.replace("scwjobs/scwjobs", "published/scwjobs"));
        let moves = types.map(|kind| format!("moved {{\nfrom = {kind}.before\nto = {kind}.after\n}}\n"));
        lab.configure(&(resources("after") + &moves.concat())).run("init").ok();
        lab.expect_no_write(|| lab.apply().says("0 added, 0 changed, 0 destroyed"));
        assert_eq!(stored("after"), before);
        assert!(lab.read("terraform.tfstate").contains("published/scwjobs"));
    }
}

#[test]
#[ignore = "needs ../shared beside the checkout, and then `make test` runs it"]
fn with_shared_state_that_the_official_provider_wrote_a_move_writes_nothing() {
    let state = fs::read_to_string(repository("../shared/peer/state.json")).unwrap();
    for cli in ["terraform", "tofu"] {
        move_from(&Lab::of(cli), state.clone());
    }
}

fn move_from(lab: &Lab, state: String) {
    let secret = seed_official_state(lab, state);
    let config = |command: &str| {
        OFFICIAL_JOBS
            .replace("SECRET", &secret)
            .replace("COMMAND", command)
    };
    lab.configure(&config("")).run("init").ok();
    lab.expect_no_write(|| {
        lab.apply()
            .says("0 added, 0 changed, 0 destroyed")
            .says("Deprecated command string")
            .omits("instance server list")
    });

    let legacy = || {
        lab.emulator
            .snapshot()
            .definitions
            .into_iter()
            .find(|job| job["name"] == "legacy")
            .unwrap()
    };
    lab.configure(&config("description = \"moved\"")).apply();
    assert_eq!(legacy()["command"], "/scw instance server list");
    lab.configure(&config("command = [\"/scw\"]")).apply();
    assert_has(
        &legacy(),
        json!({ "command": "", "startup_command": ["/scw"] }),
    );
    lab.run("plan").ok().omits("Deprecated command");
}

/// The jobs of [`OFFICIAL_JOBS`], as the official provider would store them.
fn official_state() -> String {
    let id = |n: u8| format!("00000000-0000-4000-8000-0000000000{n:02}");
    let resource = |kind: &str, name: &str, attributes: Value| {
        json!({
            "mode": "managed", "type": kind, "name": name,
            "provider": "provider[\"registry.terraform.io/scaleway/scaleway\"]",
            "instances": [{ "schema_version": 0, "attributes": attributes }],
        })
    };
    let job = |n: u8, address: &str, own: Value| {
        let mut attributes = json!({
            "id": format!("fr-par/{}", id(n)), "project_id": id(99), "region": "fr-par",
            "description": "", "command": "", "startup_command": null, "args": null, "env": null,
            "local_storage_capacity": 1024, "timeout": "24h0m0s",
            "cron": [], "retry_policy": [{ "max_retries": 0 }], "secret_reference": [],
        });
        for (name, value) in own.as_object().unwrap() {
            attributes[name] = value.clone();
        }
        resource("scaleway_job_definition", address, attributes)
    };
    let reference = |n: u8, environment: &str, file: &str, version: &str| {
        json!({
            "secret_reference_id": id(n), "secret_id": id(10), "secret_version": version,
            "environment": environment, "file": file,
        })
    };
    let minimal = json!({
        "name": "hello_jobs", "image_uri": "docker.io/alpine:latest", "cpu_limit": 140, "memory_limit": 256,
    });
    let legacy = json!({
        "name": "legacy", "image_uri": "scaleway/cli:1", "cpu_limit": 250, "memory_limit": 512,
        "command": "/scw instance server list", "timeout": "10m0s",
    });
    let full = json!({
        "name": "nightly-report", "description": "Builds the report", "image_uri": "ghcr.io/example/report:1.4.2",
        "cpu_limit": 1000, "memory_limit": 2048, "local_storage_capacity": 5120, "timeout": "1h30m0s",
        "startup_command": ["report"], "args": ["--since", "1d"], "env": { "WORKERS": "4" },
        "cron": [{ "schedule": "15 3 * * *", "timezone": "Europe/Paris" }], "retry_policy": [{ "max_retries": 2 }],
        "secret_reference": [reference(11, "DB_URL", "", "1"), reference(12, "", "/etc/db-url", "latest")],
    });
    let resources = [
        resource(
            "scaleway_secret",
            "db",
            json!({ "id": format!("fr-par/{}", id(10)) }),
        ),
        job(1, "minimal", minimal),
        job(2, "legacy_command", legacy),
        job(3, "full", full),
    ];
    json!({ "version": 4, "serial": 1, "lineage": id(0), "resources": resources }).to_string()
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

/// Creates the jobs of a state of the official provider's, stores that state with their
/// new ids, and installs a stand-in for that provider. Gives the id of their secret.
fn seed_official_state(lab: &Lab, mut state: String) -> String {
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
    secret
}

/// Creates a trigger, and adds it to the state as the official provider would store it.
fn seed_official_trigger(lab: &Lab, name: &str, job: &str, cron: Value) {
    let body = json!({ "job_definition_id": uuid(&job.into()), "name": name, "cron_config": cron });
    let trigger = lab.api("POST", &format!("{JOBS}/triggers"), body);
    let attributes = json!({
        "id": format!("fr-par/{}", text(&trigger["id"])), "name": name, "job_definition_id": job, "region": "fr-par",
        "srn": null, "created_at": trigger["created_at"], "updated_at": trigger["updated_at"], "cron_config": cron,
    });
    let mut state: Value = serde_json::from_str(&lab.read("terraform.tfstate")).unwrap();
    let resource = json!({
        "mode": "managed", "type": "scaleway_job_trigger", "name": name, "provider": state["resources"][0]["provider"],
        "instances": [{ "schema_version": 0, "attributes": attributes }],
    });
    state["resources"].as_array_mut().unwrap().push(resource);
    lab.write("terraform.tfstate", state.to_string());
}
