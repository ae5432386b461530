//! State that any release stored opens whole. `tests/fixtures` has a folder for each schema
//! version: a configuration, the state that applying it gave, and the API's answers to a refresh.

use std::{collections::BTreeMap, fs};

use scwjobs_emulator::Fault;
use serde_json::Value;

use crate::harness::*;

/// A request by its path and query.
fn address(path: &str, query: &str) -> String {
    format!("{path}?{query}")
}

fn open(lab: &Lab, version: &str) -> Value {
    let folder = repository("tests/fixtures").join(version);
    lab.copy(&folder.join("main.tf"), "main.tf");

    let state = fs::read_to_string(folder.join("state.json"))
        .unwrap()
        .replace("registry.terraform.io", lab.registry());
    lab.write("terraform.tfstate", &state);
    serde_json::from_str(&state).unwrap()
}

/// The attributes, with a batch's `tasks` in one form: Terraform stores them with their type, and once stored a
/// null for each attribute that a task leaves out.
fn meaning(mut attributes: Value) -> Value {
    if let Some(tasks) = attributes.get_mut("tasks") {
        if tasks["type"].is_array() {
            *tasks = tasks["value"].take();
        }
        for task in tasks
            .as_object_mut()
            .into_iter()
            .flat_map(|all| all.values_mut())
        {
            task.as_object_mut()
                .unwrap()
                .retain(|_, value| !value.is_null());
        }
    }
    attributes
}

fn versions() -> Vec<String> {
    let folders = fs::read_dir(repository("tests/fixtures")).unwrap();
    folders
        .map(|each| each.unwrap().file_name().into_string().unwrap())
        .collect()
}

on_both_clis! {
    fn every_stored_version_refreshes_to_an_empty_plan_and_loses_nothing(lab) {
        for version in versions() {
            let stored = open(&lab, &version);
            let answers = fs::read(repository("tests/fixtures").join(&version).join("answers.json")).unwrap();
            let answers: BTreeMap<String, Value> = serde_json::from_slice(&answers).unwrap();
            lab.inject(move |call| {
                // By the path alone where that is enough, so that a query may gain parameters.
                let by_path = || answers.iter().find(|(key, _)| key.starts_with(&address(&call.path, ""))).map(|(_, body)| body);
                let body = answers.get(&address(&call.path, &call.query)).or_else(by_path)?;
                Some(Fault::Refuse { status: 200, body: body.clone() })
            });
            lab.expect_no_write(|| lab.apply().says("No changes").omits("drifted"));
            for resource in stored["resources"].as_array().unwrap() {
                let address = format!("{}.{}", text(&resource["type"]), text(&resource["name"]));
                assert_has(&meaning(lab.state(&address)), meaning(resource["instances"][0]["attributes"].clone()));
            }
        }
    }

    fn state_from_a_newer_version_is_refused(lab) {
        let mut state = open(&lab, "v0");
        state["resources"][0]["instances"][0]["schema_version"] = 99.into();
        lab.write("terraform.tfstate", state.to_string());
        lab.expect_no_write(|| lab.try_apply().fails().says("newer"));
    }
}

#[test]
fn the_current_schema_of_every_resource_has_a_fixture() {
    let lab = Lab::new();
    let schemas: Value =
        serde_json::from_str(&lab.run("providers schema -json").ok().stdout).unwrap();
    let states: Vec<_> = versions()
        .iter()
        .map(|version| open(&lab, version))
        .collect();
    let stored: Vec<_> = states
        .iter()
        .flat_map(|state| state["resources"].as_array().unwrap())
        .collect();
    let resources =
        &schemas["provider_schemas"]["registry.terraform.io/scwjobs/scwjobs"]["resource_schemas"];
    for (name, schema) in resources.as_object().unwrap() {
        let mut instances = stored
            .iter()
            .filter(|each| each["type"] == **name)
            .map(|each| &each["instances"][0]);
        let fixture = instances
            .find(|each| each["schema_version"] == schema["version"])
            .expect(name);
        for attribute in schema["block"]["attributes"].as_object().unwrap().keys() {
            assert!(
                fixture["attributes"].get(attribute).is_some(),
                "{name}.{attribute} is new: raise the schema version"
            );
        }
    }
}

#[test]
#[ignore = "writes the fixtures of each folder that has only a main.tf so far"]
fn record_new_fixtures() {
    for folder in versions()
        .iter()
        .map(|version| repository("tests/fixtures").join(version))
    {
        if folder.join("state.json").exists() {
            continue;
        }
        let lab = Lab::new();
        lab.copy(&folder.join("main.tf"), "main.tf");
        lab.apply();
        lab.expect_no_write(|| lab.expect_empty_plan());
        let asked = lab
            .emulator
            .calls()
            .into_iter()
            .map(|call| address(&call.path, &call.query));
        let answers: BTreeMap<_, _> = asked
            .map(|address| (address.clone(), lab.api("GET", &address, Value::Null)))
            .collect();
        fs::write(
            folder.join("answers.json"),
            serde_json::to_string_pretty(&answers).unwrap() + "\n",
        )
        .unwrap();
        fs::write(folder.join("state.json"), lab.read("terraform.tfstate")).unwrap();
    }
}
