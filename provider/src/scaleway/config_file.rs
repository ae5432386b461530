//! Scaleway's `config.yaml`, shared with its CLI and the official provider.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use serde_json::Value as Yaml;

use super::credentials::Environment;

const MAX_BYTES: u64 = 1 << 20;

#[derive(Default)]
pub struct ConfigFile {
    path: PathBuf,
    root: Yaml,
}

/// The top-level keys, or those of one named profile.
pub struct Profile<'a> {
    /// How messages refer to it.
    pub label: String,
    keys: &'a Yaml,
}

impl Profile<'_> {
    pub fn get(&self, key: &str) -> Option<String> {
        match entry(self.keys, key)? {
            Yaml::Null => None,
            Yaml::String(text) => Some(text.clone()).filter(|text| !text.is_empty()),
            other => Some(other.to_string()),
        }
    }
}

fn entry<'a>(map: &'a Yaml, key: &str) -> Option<&'a Yaml> {
    let mut entries = map.as_object()?.iter();
    let any_case = entries.find(|(name, _)| name.eq_ignore_ascii_case(key));
    map.get(key).or(any_case.map(|(_, value)| value))
}

impl ConfigFile {
    /// Finds and reads the file. A missing one is empty.
    pub fn load(environment: Environment<'_>) -> Result<Self, String> {
        let set = |name| {
            environment(name)
                .filter(|value| !value.is_empty())
                .map(PathBuf::from)
        };
        let home = set(if cfg!(windows) { "USERPROFILE" } else { "HOME" });
        let folder = set("XDG_CONFIG_HOME").or(home.map(|home| home.join(".config")));
        let candidates = match (set("SCW_CONFIG_PATH"), folder) {
            (Some(path), _) => vec![path],
            (None, Some(folder)) => ["config.yaml", "config.yml"]
                .map(|name| folder.join("scw").join(name))
                .to_vec(),
            (None, None) => Vec::new(),
        };
        for path in &candidates {
            match File::open(path).and_then(|file| io::read_to_string(file.take(MAX_BYTES + 1))) {
                Ok(text) => return Self::parse(path, &text),
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => {
                    return Err(format!(
                        "Cannot read {}: {error}. It must be a readable file, saved as UTF-8.",
                        path.display()
                    ));
                }
            }
        }
        Ok(Self {
            path: candidates
                .into_iter()
                .next()
                .unwrap_or("config.yaml".into()),
            root: Yaml::Null,
        })
    }

    fn parse(path: &Path, text: &str) -> Result<Self, String> {
        let shown = path.display();
        if text.len() as u64 > MAX_BYTES {
            return Err(format!(
                "{shown} is over 1 MiB. Check that it is a Scaleway config file."
            ));
        }
        // The parser's own message may quote the file, which holds keys.
        let root: Yaml = serde_saphyr::from_str(text).map_err(|error| {
            let place = error
                .location()
                .map(|at| format!(" at line {}, column {}", at.line(), at.column()));
            format!(
                "{shown} is not valid YAML{}. Look there for a tab, wrong indentation, an open \
                 quote or a repeated key.",
                place.unwrap_or_default()
            )
        })?;
        if !root.is_object() && !root.is_null() {
            return Err(format!(
                "{shown} must hold `key: value` lines, with a space after the colon."
            ));
        }
        let path = path.to_owned();
        Ok(Self { path, root })
    }

    pub fn top(&self) -> Profile<'_> {
        Profile {
            label: self.path.display().to_string(),
            keys: &self.root,
        }
    }

    /// A profile followed by the top level, which it inherits. `origin` says who named it.
    pub fn layers(&self, name: &str, origin: &str) -> Result<Vec<Profile<'_>>, String> {
        let (top, profiles) = (
            self.top(),
            entry(&self.root, "profiles").and_then(Yaml::as_object),
        );
        if name == "default" {
            return Ok(vec![top]);
        }
        let Some(keys) = profiles.and_then(|profiles| profiles.get(name)) else {
            let names = profiles.into_iter().flat_map(|profiles| profiles.keys());
            let names: Vec<_> = ["default"]
                .into_iter()
                .chain(names.map(String::as_str))
                .collect();
            return Err(format!(
                "{origin} names the profile {name:?}, which {} does not have. Choose one of: {}.",
                top.label,
                names.join(", ")
            ));
        };
        let label = format!("profile {name:?} of {}", top.label);
        Ok(vec![Profile { label, keys }, top])
    }
}
