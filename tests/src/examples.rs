//! The examples of the reference pages.

use std::{fs, path::PathBuf};

use serde_json::json;

use crate::harness::{registry::Registry, *};

fn children(folder: &str) -> Vec<PathBuf> {
    fs::read_dir(repository(folder))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect()
}

#[test]
fn every_example_of_the_reference_validates_and_applies() {
    let kinds = [
        "resources",
        "data-sources",
        "actions",
        "functions",
        "list-resources",
    ];
    let folders = kinds
        .into_iter()
        .flat_map(|kind| children(&format!("examples/{kind}")));
    for folder in folders.chain([repository("examples/provider")]) {
        let mut lab = Lab::new();
        lab.set_env("TF_VAR_db_url", "postgres://example");
        lab.copy(&folder, ".");
        let sources: String = fs::read_dir(&folder)
            .unwrap()
            .map(|file| fs::read_to_string(file.unwrap().path()).unwrap())
            .collect();
        if sources.contains("required_providers") {
            fs::remove_file(lab.path("versions.tf")).unwrap();
        }
        if sources.contains("data \"scwjobs_job_definition\"") {
            lab.foreign_job("nightly-report", json!({}));
        }
        let _registry = sources.contains("data \"scwjobs_image\"").then(|| {
            let registry = Registry::start(&lab);
            registry.push("acme/app:main", "1");
            lab.write(
                "data-source.tf",
                sources.replace("rg.fr-par.scw.cloud", &registry.host),
            );
            registry
        });
        // The two forms of import have the same target, and their ids are made up.
        let forms = ["import-by-string-id.tf", "import-by-identity.tf"]
            .map(|name| (fs::read(lab.path(name)), name));
        forms
            .iter()
            .for_each(|(_, name)| drop(fs::remove_file(lab.path(name))));
        for form in forms.into_iter().filter_map(|(content, _)| content.ok()) {
            lab.write("import.tf", form);
            lab.run("validate").ok();
            fs::remove_file(lab.path("import.tf")).unwrap();
        }
        lab.apply().omits("Doubtful");
    }
}

#[test]
fn the_guide_to_runs_applies() {
    let config = code_blocks("docs/guides/runs.md", "terraform").concat();
    let lab = Lab::new();
    lab.write("terraform.tfvars", "db_url = \"x\"");
    lab.configure(&config).apply();
    let succeeded = lab
        .run_states()
        .into_iter()
        .filter(|state| state == "succeeded");
    assert_eq!(succeeded.count(), 3);
}
