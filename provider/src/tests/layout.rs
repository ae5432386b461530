//! The folders import one way, and the rules know nothing of Terraform.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use regex_lite::{Captures, Regex};

/// A folder may use those on earlier lines, and no other.
const LAYERS: &[&[&str]] = &[
    &["assumptions", "message"],
    &["platform", "rules"],
    &["terraform"],
    &["schedule", "secret_store", "references", "image"],
    &["job_secrets", "run"],
    &["job", "secret", "wiring", "trigger", "runner", "batch"],
    &[
        "workload", "doctor", "status", "deploy", "identity", "pipeline",
    ],
    &["monitor"],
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

    /// Its path in the crate.
    fn module(&self) -> Module {
        let parts = self
            .path
            .iter()
            .map(|part| part.to_str().unwrap().to_owned());
        parts
            .filter(|part| part != "mod" && part != "lib")
            .collect()
    }

    /// All that it imports or names through `crate::`, each by its path in the crate.
    fn used_paths(&self) -> Vec<Module> {
        let imports = Regex::new(r"(?ms)^(?:pub )?use (.*?);|((?:crate|super)(?:::\w+)+)").unwrap();
        let group = Regex::new(r"([\w:]*)\{([^{}]*)\}").unwrap();
        let mut paths = Vec::new();
        for found in imports.captures_iter(&self.code) {
            let mut list = found.get(1).or(found.get(2)).unwrap().as_str().to_owned();
            while group.is_match(&list) {
                let spread = |group: &Captures| {
                    let members = group[2]
                        .split(',')
                        .map(str::trim)
                        .filter(|member| !member.is_empty());
                    Vec::from_iter(members.map(|member| format!("{}{member}", &group[1]))).join(",")
                };
                list = group.replace_all(&list, spread).into_owned();
            }
            paths.extend(list.split(',').filter_map(|path| self.resolve(path.trim())));
        }
        paths
    }

    /// `None` if it is in another crate.
    fn resolve(&self, path: &str) -> Option<Module> {
        let mut resolved = self.module();
        let first = path.split("::").next()?;
        for part in path.split("::") {
            match part {
                "crate" => resolved.clear(),
                "super" => drop(resolved.pop()),
                "self" => {}
                name => resolved.push(name.to_owned()),
            }
        }
        let is_own_module = self.code.contains(&format!("mod {first};"));
        (is_own_module || ["crate", "super", "self"].contains(&first)).then_some(resolved)
    }

    fn used_folders(&self) -> Vec<&'static str> {
        let paths = self.used_paths();
        let mut folders = LAYERS.concat();
        folders.retain(|folder| paths.iter().any(|path| path[0] == *folder));
        folders
    }
}

type Module = Vec<String>;

fn sources() -> Vec<Source> {
    let mut sources = sources_of("provider");
    sources.retain(|source| !source.is_under("lib"));
    sources
}

fn sources_of(package: &str) -> Vec<Source> {
    let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let root = workspace.join(package).join("src");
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
        !["tests", "testing", "main"]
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
fn the_files_of_a_folder_import_one_way() {
    for package in [
        "provider",
        "emulator",
        "crates/engine",
        "crates/plugin",
        "crates/scaleway",
    ] {
        assert_eq!(circular_imports(package), BTreeSet::new(), "{package}");
    }
}

/// What a folder's `mod.rs` declares is common to all its files.
fn circular_imports(package: &str) -> BTreeSet<(Module, Module)> {
    let used: BTreeMap<Module, Vec<Module>> = sources_of(package)
        .iter()
        .map(|source| (source.module(), source.used_paths()))
        .collect();
    let through_reexport = |path: &Module| {
        let (name, folder) = path.split_last().unwrap();
        let mut imports = used.get(folder).into_iter().flatten();
        imports
            .find(|import| import.starts_with(folder) && import.last() == Some(name))
            .unwrap_or(path)
            .clone()
    };
    let mut edges = BTreeSet::new();
    for (module, paths) in &used {
        for path in paths.iter().map(through_reexport) {
            if let Some(fork) = module
                .iter()
                .zip(&path)
                .position(|(own, other)| own != other)
            {
                edges.insert((module[..=fork].to_vec(), path[..=fork].to_vec()));
            }
        }
    }
    let least = if package == "provider" { 300 } else { 0 }.max(used.len());
    assert!(
        edges.len() > least,
        "only {} imports were found",
        edges.len()
    );
    // An import of something that imports nothing is part of no circle.
    let mut count = 0;
    while count != edges.len() {
        count = edges.len();
        let (from, to): (BTreeSet<_>, BTreeSet<_>) = edges.iter().cloned().unzip();
        edges.retain(|(user, used)| from.contains(used) && to.contains(user));
    }
    edges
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
        if ["run", "job", "batch", "doctor", "deploy"].contains(&source.folder()) {
            assert!(!source.code.contains("Timestamp::now"), "{:?}", source.path);
        }
    }
}
