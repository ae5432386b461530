//! The image that `make image` builds, and the emulator's `--containers`.

use scwjobs_emulator::{Options, Timing, find_container_engine};
use serde_json::{Value, json};

use crate::harness::{
    registry::Registry,
    web::{Reply, Web},
    *,
};

fn push(registry: &Registry) -> String {
    let (archive, image) = (
        repository("target/image.tar"),
        registry.image("scwjobs:test"),
    );
    registry.crane(&["push", archive.to_str().unwrap(), &image]);
    image
}

fn lab_with_containers() -> Lab {
    let options = Options {
        exec: true,
        container_engine: Some(find_container_engine().expect("Podman or Docker answers")),
        timing: Timing::quick(),
        ..Options::default()
    };
    Lab::with("terraform", options)
}

#[test]
fn without_an_engine_the_emulator_says_what_to_install() {
    let lab = Lab::new();
    let mut emulator = lab.command(binaries().join("scwjobs-emulator"));
    let refused = Running::start(emulator.arg("--containers").env("PATH", lab.path(""))).wait();
    refused.fails().says("Install Podman");
}

#[test]
#[ignore = "needs the image: `make test-image` builds it and runs this"]
fn with_image_it_is_small_is_not_root_and_is_one_that_a_job_can_have() {
    let lab = Lab::new();
    let registry = Registry::start(&lab);
    let image = push(&registry);
    let read = |part| serde_json::from_str::<Value>(&registry.crane(&[part, &image])).unwrap();
    assert_has(
        &read("config")["config"],
        json!({ "User": "65532:65532", "Entrypoint": ["scwjobs"] }),
    );
    let bytes = read("manifest")["layers"][0]["size"].as_u64().unwrap();
    println!("{:.1} MB to pull", bytes as f64 / 1e6);
    assert!(bytes < 20_000_000);
    registry.crane(&["validate", "--remote", &image]);
    lab.configure(&format!(
        "data \"scwjobs_image\" \"it\" {{ image = {image:?} }}"
    ))
    .apply();
}

#[test]
#[ignore = "needs the image, and Podman or Docker: `make test-image` runs this where there is one"]
fn with_engine_both_modules_run_from_the_image() {
    let lab = lab_with_containers();
    let (registry, web) = (Registry::start(&lab), Web::serve(|_| Reply::ok("ok")));
    let (image, missing) = (push(&registry), registry.image("missing:1"));
    lab.copy(&repository("modules"), "modules");
    lab.configure(&format!(
        r#"resource "scwjobs_job_definition" "first" {{
          name       = "first"
          image      = "{image}"
          args       = ["jobs"]
          env        = {{ SCW_CONFIG_PATH = "/etc/scw/config.yaml", LINES_OF_TEXT = "one\ntwo" }}
          files      = {{ "/etc/scw/config.yaml" = "default_project_id: {project}\naccess_key: {access_key}" }}
          secret_env = {{ SCW_SECRET_KEY = "{key}" }}
        }}
        resource "scwjobs_job_definition" "second" {{
          name  = "second"
          image = "{missing}"
        }}
        module "nightly" {{
          source   = "./modules/pipeline"
          name     = "nightly"
          image    = "{image}"
          schedule = null
          steps    = [scwjobs_job_definition.first.id, scwjobs_job_definition.second.id]
        }}
        module "monitor" {{
          source      = "./modules/monitor"
          image       = "{image}"
          schedule    = "0 0 29 2 *"
          webhook_url = "http://{hook}/hook"
        }}"#,
        project = lab.project(),
        access_key = lab.emulator.account().access_key,
        key = lab.emulator.account().secret_key,
        hook = web.address,
    ));
    lab.run("get").ok();
    lab.apply();
    for (job, state) in [("nightly", "failed"), ("monitor", "succeeded")] {
        let run = lab.await_end(&lab.foreign_run(&lab.job_named(job)));
        assert_eq!(
            run["state"],
            state,
            "{:?}",
            lab.emulator.run_log(text(&run["id"]))
        );
        // The monitor leaves what has only just happened to its next pass.
        std::thread::sleep(scaleway::LIST_LAG);
    }
    assert_eq!(
        lab.states_of(&lab.job_named("first")),
        ["succeeded"],
        "{:?}",
        lab.runs()
    );
    assert!(
        web.take_visits()[0]
            .body
            .contains("failed (image not found)")
    );
}

#[test]
#[ignore = "needs the image, and Podman or Docker: `make test-image` runs this where there is one"]
fn with_engine_a_pipeline_that_is_skipped_gets_its_signal_in_the_container() {
    let lab = lab_with_containers();
    let registry = Registry::start(&lab);
    let image = push(&registry);
    let job = |name, arguments| {
        let job = lab.scwjobs_job(name, arguments, json!({ "image_uri": image }));
        lab.api(
            "PATCH",
            &format!("{JOBS}/job-definitions/{}", text(&job["id"])),
            json!({ "startup_command": [] }),
        )
    };
    // It waits for its own run, and so never ends.
    let endless = lab.foreign_run(&job("endless", "wait --job endless"));
    let skipped = lab.await_end(&lab.foreign_run(&job("nightly", "pipeline endless")));
    assert_eq!(
        skipped["state"],
        "interrupted",
        "{:?}",
        lab.emulator.run_log(text(&skipped["id"]))
    );

    wait_until("the step has begun", || {
        !lab.emulator.run_log(text(&endless["id"])).is_empty()
    });
    lab.scwjobs("stop --job endless").ok();
    assert!(
        lab.emulator
            .run_log(text(&endless["id"]))
            .concat()
            .contains("interrupted")
    );
}
