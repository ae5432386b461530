//! Scaleway's `config.yaml`, shared with its CLI and its other tools.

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

use crate::environment::Lookup;

const MAX_BYTES: u64 = 1 << 20;
/// The name that stands for the top level.
pub(crate) const DEFAULT_PROFILE: &str = "default";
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

/// Why the file cannot be used. Nothing here quotes it, since it holds keys.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It exists, but cannot be opened or is not UTF-8.
    #[error("Cannot read {}", path.display())]
    Unreadable {
        /// The file.
        path: PathBuf,
        /// The system's reason.
        source: io::Error,
    },
    /// It is far larger than any config file.
    #[error("{} is over 1 MiB", .0.display())]
    TooLarge(PathBuf),
    /// It does not parse.
    #[error("{} is not valid YAML{}: {reason}", path.display(), at(*position))]
    InvalidYaml {
        /// The file.
        path: PathBuf,
        /// Where the parser stopped, if it says.
        position: Option<Position>,
        /// It quotes one sign at most.
        reason: String,
        /// The likely cause, if the file has one.
        invisible: Option<InvisibleInLine>,
    },
    /// A section is one piece of text, or has a key that only looks like a setting's.
    #[error("Expected `key: value` lines in {section}")]
    NotKeysAndValues {
        /// The top level, or a profile that is in use.
        section: SectionName,
        /// The likely cause, if the file has one.
        invisible: Option<InvisibleInLine>,
    },
}

/// The parser's errors of syntax quote no value. Its others do.
fn reason(error: &serde_saphyr::Error) -> String {
    match error.without_snippet() {
        serde_saphyr::Error::ExternalMessage { msg, .. } => msg.clone(),
        serde_saphyr::Error::DuplicateMappingKey { .. } => "a key is repeated".to_owned(),
        _ => "expected text, or `key: value` lines".to_owned(),
    }
}

fn at(position: Option<Position>) -> String {
    match position {
        Some(position) => format!(" at {position}"),
        None => String::new(),
    }
}

/// A place in the file.
#[derive(Clone, Copy, Debug)]
pub struct Position {
    /// From 1.
    pub line: u64,
    /// From 1.
    pub column: u64,
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}, column {}", self.line, self.column)
    }
}

/// The top level of a file, or one of its profiles.
#[derive(Clone, Debug)]
pub struct SectionName {
    /// The file.
    pub path: PathBuf,
    /// `None` for the top level.
    pub profile: Option<String>,
}

impl fmt::Display for SectionName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(profile) = &self.profile {
            write!(f, "profile {profile:?} of ")?;
        }
        self.path.display().fmt(f)
    }
}

/// A character that comes with pasted text and cannot be seen.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Invisible {
    /// It looks like a space, and is none to YAML.
    NoBreakSpace,
    /// A soft hyphen, a space of another width, a mark of direction or a byte order mark.
    Other,
}

impl Invisible {
    pub(crate) fn of(character: char) -> Option<Self> {
        match character {
            '\u{a0}' | '\u{2007}' | '\u{202f}' => Some(Self::NoBreakSpace),
            '\u{ad}' | '\u{2000}'..='\u{200f}' | '\u{2060}' | '\u{3000}' | '\u{feff}' => {
                Some(Self::Other)
            }
            _ => None,
        }
    }
}

impl fmt::Display for Invisible {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NoBreakSpace => "a no-break space",
            Self::Other => "an invisible character",
        })
    }
}

/// The first invisible character of a file, outside its comments.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct InvisibleInLine {
    /// From 1.
    pub line: usize,
    /// What is there.
    pub character: Invisible,
}

impl InvisibleInLine {
    fn find(text: &str) -> Option<Self> {
        for (index, line) in text.trim_start_matches('\u{feff}').lines().enumerate() {
            let mut before_comment = line.chars().take_while(|&c| c != '#');
            if let Some(character) = before_comment.find_map(Invisible::of) {
                return Some(Self {
                    line: index + 1,
                    character,
                });
            }
        }
        None
    }
}

/// The likeliest reason why the file did not give a setting.
#[derive(Clone, Debug, PartialEq)]
pub enum Hint {
    /// There is no file.
    NoFile,
    /// It has settings under `profiles: default:`, where no Scaleway tool looks.
    UnreadDefaultProfile,
    /// A line is not what it looks like.
    Invisible(InvisibleInLine),
    /// This profile has the setting, and is not in use.
    UnchosenProfile(String),
}

#[derive(Default)]
pub(crate) struct ConfigFile {
    pub path: PathBuf,
    pub exists: bool,
    pub invisible: Option<InvisibleInLine>,
    top: Section,
}

/// The top-level keys, or those of one named profile.
#[derive(Clone)]
pub(crate) struct Profile<'a> {
    pub name: SectionName,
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
                    is_ours(key.trim_matches(|c| c == ' ' || Invisible::of(c).is_some()));
                entries.next_value::<IgnoredAny>()?;
            }
        }
        Ok(section)
    }
}

/// Where the file may be, in the order in which Scaleway's tools look.
fn candidate_paths(environment: Lookup<'_>) -> Vec<PathBuf> {
    let path_in = |variable| {
        environment(variable)
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    };
    if let Some(path) = path_in("SCW_CONFIG_PATH") {
        return vec![path];
    }
    let home = path_in(if cfg!(windows) { "USERPROFILE" } else { "HOME" });
    let Some(folder) = path_in("XDG_CONFIG_HOME").or(home.map(|home| home.join(".config"))) else {
        return Vec::new();
    };
    let folder = folder.join("scw");
    vec![folder.join("config.yaml"), folder.join("config.yml")]
}

impl ConfigFile {
    /// Finds and reads the file. A missing one is empty.
    pub fn load(environment: Lookup<'_>) -> Result<Self, Error> {
        let candidates = candidate_paths(environment);
        for path in &candidates {
            match File::open(path).and_then(|file| io::read_to_string(file.take(MAX_BYTES + 1))) {
                Ok(text) => return Self::parse(path, &text),
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(source) => {
                    return Err(Error::Unreadable {
                        path: path.clone(),
                        source,
                    });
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

    fn parse(path: &Path, text: &str) -> Result<Self, Error> {
        if text.len() as u64 > MAX_BYTES {
            return Err(Error::TooLarge(path.to_owned()));
        }
        let invisible = InvisibleInLine::find(text);
        let top = serde_saphyr::from_str(text).map_err(|error| Error::InvalidYaml {
            path: path.to_owned(),
            position: error.location().map(|at| Position {
                line: at.line(),
                column: at.column(),
            }),
            reason: reason(&error),
            invisible,
        })?;
        let file = Self {
            path: path.to_owned(),
            exists: true,
            invisible,
            top,
        };
        file.check(&file.top())?;
        Ok(file)
    }

    fn check(&self, profile: &Profile<'_>) -> Result<(), Error> {
        if profile.section.is_garbled {
            return Err(Error::NotKeysAndValues {
                section: profile.name.clone(),
                invisible: self.invisible,
            });
        }
        Ok(())
    }

    pub fn top(&self) -> Profile<'_> {
        Profile {
            name: SectionName {
                path: self.path.clone(),
                profile: None,
            },
            section: &self.top,
        }
    }

    /// A profile followed by the top level, which it inherits. `None` if there is no such profile.
    pub fn layers(&self, name: &str) -> Result<Option<Vec<Profile<'_>>>, Error> {
        if name == DEFAULT_PROFILE {
            return Ok(Some(vec![self.top()]));
        }
        let Some(section) = self.top.profiles.get(name) else {
            return Ok(None);
        };
        let profile = Profile {
            name: SectionName {
                path: self.path.clone(),
                profile: Some(name.to_owned()),
            },
            section,
        };
        self.check(&profile)?;
        Ok(Some(vec![profile, self.top()]))
    }

    /// The names that can be chosen, [`DEFAULT_PROFILE`] first.
    pub fn profile_names(&self) -> Vec<String> {
        let mut names = vec![DEFAULT_PROFILE.to_owned()];
        names.extend(
            self.top
                .profiles
                .keys()
                .filter(|&name| name != DEFAULT_PROFILE)
                .cloned(),
        );
        names
    }

    /// Whether `profiles: default:`, where no Scaleway tool looks, has a setting that the top level
    /// does not.
    pub fn has_unread_default_profile(&self) -> bool {
        let Some(section) = self.top.profiles.get(DEFAULT_PROFILE) else {
            return false;
        };
        section
            .values
            .iter()
            .any(|(key, value)| self.top.values.get(key) != Some(value))
    }

    /// The likeliest reason why the file gave no `key`, if it suggests one.
    pub fn why_missing(&self, key: &str) -> Option<Hint> {
        if !self.exists {
            return Some(Hint::NoFile);
        }
        if self.has_unread_default_profile() {
            return Some(Hint::UnreadDefaultProfile);
        }
        if let Some(invisible) = self.invisible {
            return Some(Hint::Invisible(invisible));
        }
        let mut profiles = self.top.profiles.iter();
        let (name, _) = profiles.find(|(_, section)| section.values.contains_key(key))?;
        Some(Hint::UnchosenProfile(name.clone()))
    }
}
