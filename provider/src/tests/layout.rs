//! The folders import one way, and the rules know nothing of Terraform.

use std::{
    fs,
    path::{Path, PathBuf},
};

use regex_lite::Regex;

/// A folder may use those on earlier lines, and no other.
const LAYERS: &[&[&str]] = &[
    &["assumptions", "message"],
    &["platform", "rules"],
    &["terraform"],
    &["schedule", "secret_store", "references"],
    &["job_secrets", "run"],
    &["job", "secret", "wiring", "trigger", "runner", "batch"],
    &["workload", "doctor", "status"],
    &["cli"],
    &["provider"],
];

fn layer_of(folder: &str) -> Option<usize> {
    LAYERS.iter().position(|layer| layer.contains(&folder))
}

struct Source {
    /// Under `src`, without the extension.
    path: PathBuf,
    /// Without its tests and comments.
    code: String,
}

impl Source {
    fn folder(&self) -> &str {
        self.path.iter().next().unwrap().to_str().unwrap()
    }

    fn is_under(&self, name: &str) -> bool {
        self.path.iter().any(|part| part == name)
    }

    /// The folders that it names through `crate::`, alone or in a group.
    fn used_folders(&self) -> Vec<&str> {
        let groups = Regex::new(r"(?ms)^use crate::\{(.*?)\};").unwrap();
        let nested = Regex::new(r"(?s)\{[^{}]*\}").unwrap();
        let single = Regex::new(r"crate::(\w+)").unwrap();
        let mut names: Vec<String> = single
            .captures_iter(&self.code)
            .map(|found| found[1].to_owned())
            .collect();
        for group in groups.captures_iter(&self.code) {
            let mut members = group[1].to_owned();
            while nested.is_match(&members) {
                members = nested.replace_all(&members, "").into_owned();
            }
            names.extend(
                members
                    .split(',')
                    .map(|member| member.trim().split([':', ' ']).next().unwrap().to_owned()),
            );
        }
        LAYERS
            .concat()
            .into_iter()
            .filter(|folder| names.iter().any(|name| name == folder))
            .collect()
    }
}

fn sources() -> Vec<Source> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut pending = vec![root.clone()];
    let mut sources = Vec::new();
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(
                fs::read_dir(path)
                    .unwrap()
                    .map(|entry| entry.unwrap().path()),
            );
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let text = fs::read_to_string(&path).unwrap();
            let lines = text.lines().take_while(|line| *line != "mod tests {");
            let code: Vec<&str> = lines
                .filter(|line| !line.trim_start().starts_with("//"))
                .collect();
            sources.push(Source {
                path: path.strip_prefix(&root).unwrap().with_extension(""),
                code: code.join("\n"),
            });
        }
    }
    sources.retain(|source| {
        !["tests", "testing", "lib", "main"]
            .iter()
            .any(|name| source.is_under(name))
    });
    sources
}

#[test]
fn a_folder_uses_only_those_below_it() {
    let mut uses = 0;
    for source in sources() {
        let own =
            layer_of(source.folder()).unwrap_or_else(|| panic!("give {:?} a layer", source.path));
        for used in source.used_folders() {
            assert!(
                used == source.folder() || layer_of(used) < Some(own),
                "{:?} uses {used}",
                source.path
            );
            uses += 1;
        }
    }
    assert!(uses > 100, "only {uses} uses were found");
}

#[test]
fn only_the_terraform_faces_use_the_plugin() {
    let (faces, rules): (Vec<_>, Vec<_>) = sources()
        .into_iter()
        .partition(|source| source.is_under("terraform") || source.folder() == "provider");
    let uses_terraform = |source: &Source| {
        source.code.contains("plugin::") || source.used_folders().contains(&"terraform")
    };
    assert!(faces.iter().any(uses_terraform));
    for source in rules {
        assert!(
            !uses_terraform(&source),
            "{:?} uses Terraform's types",
            source.path
        );
    }
}

#[test]
fn the_local_clock_never_judges_a_run() {
    for source in sources() {
        if ["run", "job", "batch", "doctor"].contains(&source.folder()) {
            assert!(!source.code.contains("Timestamp::now"), "{:?}", source.path);
        }
    }
}
