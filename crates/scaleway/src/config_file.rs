//! Scaleway's `config.yaml`, shared with its CLI and the official provider.

use std::{
    collections::BTreeMap,
    fmt,
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use serde::{
    Deserialize, Deserializer,
    de::{self, IgnoredAny, MapAccess, Visitor},
};

use crate::credentials::Environment;

const MAX_BYTES: u64 = 1 << 20;
/// The name that stands for the top level.
pub const DEFAULT_PROFILE: &str = "default";
/// The keys that are read. Others belong to other tools, and may hold anything.
const KEYS: [&str; 7] = [
    "access_key",
    "secret_key",
    "default_project_id",
    "default_organization_id",
    "default_region",
    "api_url",
    "active_profile",
];

#[derive(Default)]
pub struct ConfigFile {
    path: PathBuf,
    exists: bool,
    top: Section,
    /// A sentence on the first line that has a character which cannot be seen, if one has.
    invisible_slip: Option<String>,
}

/// The top-level keys, or those of one named profile.
#[derive(Clone)]
pub struct Profile<'a> {
    /// How messages refer to it.
    pub label: String,
    section: &'a Section,
}

impl Profile<'_> {
    pub fn get(&self, key: &str) -> Option<String> {
        self.section.values.get(key).cloned()
    }
}

#[derive(Default)]
struct Section {
    /// By key in lower case. Each is the text as typed, so `007` is no number. None is empty.
    values: BTreeMap<String, String>,
    profiles: BTreeMap<String, Section>,
    /// Whether it is one piece of text instead of keys, or has a key that only looks like ours.
    is_garbled: bool,
}

impl<'de> Deserialize<'de> for Section {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(SectionVisitor)
    }
}

struct SectionVisitor;

impl<'de> Visitor<'de> for SectionVisitor {
    type Value = Section;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("keys and values")
    }

    fn visit_unit<E: de::Error>(self) -> Result<Section, E> {
        Ok(Section::default())
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Section, E> {
        Ok(Section {
            is_garbled: !text.is_empty(),
            ..Section::default()
        })
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Section, A::Error> {
        let is_ours = |key: &str| key == "profiles" || KEYS.contains(&key);
        let mut section = Section::default();
        while let Some(typed) = entries.next_key::<String>()? {
            let key = typed.to_ascii_lowercase();
            if key == "profiles" {
                section.profiles = entries.next_value::<Option<_>>()?.unwrap_or_default();
            } else if is_ours(&key) {
                let value = entries.next_value::<Option<String>>()?;
                // Of two spellings of a key, the one in lower case counts.
                if let Some(value) = value.filter(|value| !value.is_empty())
                    && (typed == key || !section.values.contains_key(&key))
                {
                    section.values.insert(key, value);
                }
            } else {
                section.is_garbled |=
                    is_ours(key.trim_matches(|c| c == ' ' || invisible(c).is_some()));
                entries.next_value::<IgnoredAny>()?;
            }
        }
        Ok(section)
    }
}

/// Names a character that comes with pasted text and cannot be seen.
pub fn invisible(character: char) -> Option<&'static str> {
    match character {
        '\u{a0}' | '\u{2007}' | '\u{202f}' => Some("a no-break space"),
        '\u{ad}' | '\u{2000}'..='\u{200f}' | '\u{2060}' | '\u{3000}' | '\u{feff}' => {
            Some("an invisible character")
        }
        _ => None,
    }
}

fn find_invisible_slip(text: &str) -> Option<String> {
    let mut lines = text.trim_start_matches('\u{feff}').lines().zip(1..);
    lines.find_map(|(line, number): (_, usize)| {
        let found = line.chars().take_while(|&c| c != '#').find_map(invisible)?;
        Some(format!("Line {number} has {found}: type that line again."))
    })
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
            ..Self::default()
        })
    }

    fn parse(path: &Path, text: &str) -> Result<Self, String> {
        let shown = path.display();
        if text.len() as u64 > MAX_BYTES {
            return Err(format!(
                "{shown} is over 1 MiB. Check that it is a Scaleway config file."
            ));
        }
        let invisible_slip = find_invisible_slip(text);
        // The parser's own message may quote the file, which holds keys.
        let top = serde_saphyr::from_str(text).map_err(|error| {
            let place = error
                .location()
                .map(|at| format!(" at line {}, column {}", at.line(), at.column()));
            let advice = invisible_slip.as_deref().unwrap_or(
                "Look there for a tab, wrong indentation, an open quote, a repeated key, or a list \
                 where text or keys belong.",
            );
            format!(
                "{shown} is not valid YAML{}. {advice}",
                place.unwrap_or_default()
            )
        })?;
        let file = Self {
            path: path.to_owned(),
            exists: true,
            top,
            invisible_slip,
        };
        file.check(&file.top())?;
        Ok(file)
    }

    fn check(&self, profile: &Profile<'_>) -> Result<(), String> {
        if !profile.section.is_garbled {
            return Ok(());
        }
        let advice = self
            .invisible_slip
            .as_deref()
            .unwrap_or("Put a space after the colon.");
        Err(format!(
            "Expected `key: value` lines in {}. {advice}",
            profile.label
        ))
    }

    pub fn top(&self) -> Profile<'_> {
        Profile {
            label: self.path.display().to_string(),
            section: &self.top,
        }
    }

    /// A profile followed by the top level, which it inherits. `origin` says who named it.
    pub fn layers(&self, name: &str, origin: &str) -> Result<Vec<Profile<'_>>, String> {
        let top = self.top();
        if name == DEFAULT_PROFILE {
            return Ok(vec![top]);
        }
        let Some(section) = self.top.profiles.get(name) else {
            return Err(format!(
                "{origin} names the profile {name:?}, {}",
                self.why_no_such_profile()
            ));
        };
        let profile = Profile {
            label: format!("profile {name:?} of {}", top.label),
            section,
        };
        self.check(&profile)?;
        Ok(vec![profile, top])
    }

    fn why_no_such_profile(&self) -> String {
        let path = self.path.display();
        if !self.exists {
            return format!(
                "but {path} does not exist. Create it, as `scw init` does, point SCW_CONFIG_PATH \
                 at it, or name no profile."
            );
        }
        let named = self
            .top
            .profiles
            .keys()
            .map(String::as_str)
            .filter(|&name| name != DEFAULT_PROFILE);
        let names: Vec<_> = [DEFAULT_PROFILE].into_iter().chain(named).collect();
        let mut reason = format!(
            "which {path} does not have. Choose one of: {}.",
            names.join(", ").escape_debug()
        );
        if let Some(slip) = &self.invisible_slip {
            reason = format!("{reason} {slip}");
        }
        reason
    }

    /// Says so if there are settings under `profiles: default:`, where no Scaleway tool looks.
    pub fn unread_default_profile(&self) -> Option<String> {
        let section = self.top.profiles.get(DEFAULT_PROFILE)?;
        let differs = section
            .values
            .iter()
            .any(|(key, value)| self.top.values.get(key) != Some(value));
        differs.then(|| {
            format!(
                "The keys under `profiles: default:` in {} are never read, since the name \
                 `default` stands for the top level. Move them there.",
                self.path.display()
            )
        })
    }

    /// The likeliest reason why the file gave no `key`, if it suggests one.
    pub fn why_missing(&self, key: &str) -> Option<String> {
        if !self.exists {
            return Some("That file does not exist.".to_owned());
        }
        let holder = self
            .top
            .profiles
            .iter()
            .find(|(_, section)| section.values.contains_key(key));
        let unchosen = holder.map(|(name, _)| {
            format!(
                "The file has keys in the profile {name:?}, which is not chosen: name it in \
                 SCW_PROFILE, `profile` or `active_profile`."
            )
        });
        self.unread_default_profile()
            .or(self.invisible_slip.clone())
            .or(unchosen)
    }
}
