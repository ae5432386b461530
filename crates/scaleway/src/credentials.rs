//! Credentials and defaults, from the same sources in the same order as the official provider.

use url::Url;
use uuid::Uuid;

use crate::{
    Id, Region, Secret,
    config_file::{ConfigFile, DEFAULT_PROFILE, Profile, invisible},
    transport::trusted_url,
};

/// Looks up an environment variable.
pub type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;
/// Looks up an argument of the provider block.
pub type Block<'a> = &'a dyn Fn(&str) -> Option<String>;

pub fn process_environment(name: &str) -> Option<String> {
    std::env::var_os(name).map(|value| value.to_string_lossy().into_owned())
}

#[derive(Clone, Debug)]
pub struct Credentials {
    pub secret_key: Secret,
    pub project: Option<Uuid>,
    pub organization: Option<Uuid>,
    pub region: Region,
    pub api_url: Url,
    pub cockpit_token: Option<Secret>,
    pub surprises: Vec<Surprise>,
}

/// A setting that does not come from where its reader would think. It quotes no value.
#[derive(Clone, Debug)]
pub struct Surprise {
    /// The argument of the provider block that did not have its way.
    pub argument: &'static str,
    pub summary: String,
    pub detail: String,
}

/// One setting's names: in the block, in the file, and in the environment (old ones last).
struct Setting(&'static str, &'static str, &'static [&'static str]);

const ACCESS_KEY: Setting = Setting(
    "access_key",
    "access_key",
    &["SCW_ACCESS_KEY", "SCALEWAY_ACCESS_KEY"],
);
const SECRET_KEY: Setting = Setting(
    "secret_key",
    "secret_key",
    &[
        "SCW_SECRET_KEY",
        "SCW_TOKEN",
        "SCALEWAY_TOKEN",
        "SCALEWAY_ACCESS_KEY",
    ],
);
const PROJECT: Setting = Setting(
    "project_id",
    "default_project_id",
    &["SCW_DEFAULT_PROJECT_ID"],
);
const ORGANIZATION: Setting = Setting(
    "organization_id",
    "default_organization_id",
    &[
        "SCW_DEFAULT_ORGANIZATION_ID",
        "SCW_ORGANIZATION",
        "SCALEWAY_ORGANIZATION",
    ],
);
const REGION: Setting = Setting(
    "region",
    "default_region",
    &["SCW_DEFAULT_REGION", "SCW_REGION", "SCALEWAY_REGION"],
);
const API_URL: Setting = Setting("api_url", "api_url", &["SCW_API_URL"]);

struct Sources<'a> {
    environment: Environment<'a>,
    block: Block<'a>,
    /// The profile that the block names, if it names one, and the top level.
    chosen_profile: Vec<Profile<'a>>,
    /// The profile that `SCW_PROFILE` names, if it names one.
    profile_of_environment: Option<Profile<'a>>,
    /// The file's active profile, and the top level.
    active_profile: Vec<Profile<'a>>,
    surprises: Vec<Surprise>,
}

/// A setting's text, and how messages refer to its place.
struct Given {
    text: String,
    source: String,
}

fn in_profiles(profiles: &[Profile<'_>], key: &str) -> Option<Given> {
    profiles.iter().find_map(|profile| {
        Some(Given {
            text: profile.get(key)?,
            source: format!("`{key}` in {}", profile.label),
        })
    })
}

impl Sources<'_> {
    /// Parses the first value given. An error names its source but never quotes it, since keys
    /// get pasted into the wrong field.
    fn get<T: PartialEq>(
        &mut self,
        &Setting(argument, key, variables): &Setting,
        parse: fn(&str) -> Result<T, String>,
    ) -> Result<Option<T>, String> {
        let in_block = (self.block)(argument)
            .filter(|text| !text.is_empty())
            .map(|text| Given {
                text,
                source: format!("`{argument}` in the provider block"),
            });
        let by_block = match in_block {
            Some(given) => Some((argument, given)),
            None => in_profiles(&self.chosen_profile, key).map(|given| ("profile", given)),
        };
        let in_environment = variables
            .iter()
            .find_map(|&name| Some((name, (self.environment)(name)?)));

        let given = if let Some((variable, text)) = in_environment {
            if text.is_empty() {
                return Err(format!(
                    "The environment variable {variable} is set but empty. Give it a value, or unset it."
                ));
            }
            let by_variable = in_profiles(self.profile_of_environment.as_slice(), key);
            if let Some((argument, lost)) = by_block.or(by_variable.map(|given| ("profile", given)))
                && parse(&lost.text) != parse(&text)
            {
                self.surprises.push(Surprise {
                    argument,
                    summary: format!("{variable} overrides {}", lost.source),
                    detail: format!(
                        "The environment variable {variable} has another value, and wins, as it \
                         does for the official provider. Unset it to use {}.",
                        lost.source
                    ),
                });
            }
            Given {
                text,
                source: format!("The environment variable {variable}"),
            }
        } else if let Some((_, given)) = by_block {
            given
        } else if let Some(given) = in_profiles(&self.active_profile, key) {
            if let Some(chosen) = self.chosen_profile.first() {
                self.surprises.push(Surprise {
                    argument: "profile",
                    summary: format!("`{key}` comes from another profile"),
                    detail: format!(
                        "There is no `{key}` in {}, so {} is used, as the official provider does. \
                         Give the chosen profile its own.",
                        chosen.label, given.source
                    ),
                });
            }
            given
        } else {
            return Ok(None);
        };

        let parsed = parse(&given.text);
        parsed.map(Some).map_err(|reason| {
            format!(
                "{} is not valid.{} {reason}",
                given.source,
                stray_characters(&given.text)
            )
        })
    }
}

/// A sentence, with a leading space, on what cannot be seen in a value. Empty if there is nothing.
fn stray_characters(text: &str) -> String {
    match text.chars().find_map(invisible) {
        Some(found) => format!(" It has {found}: type it again."),
        None if text.trim() != text => " It begins or ends with white space.".to_owned(),
        None => String::new(),
    }
}

fn uuid(text: &str) -> Result<Uuid, String> {
    Id::parse_uuid(text).ok_or_else(|| "Expected a UUID.".to_owned())
}

fn access_key(text: &str) -> Result<String, String> {
    let is_tail = |tail: &str| {
        tail.len() == 17
            && tail
                .bytes()
                .all(|b| b.is_ascii_uppercase() || b.is_ascii_digit())
    };
    match text.strip_prefix("SCW") {
        Some(tail) if is_tail(tail) => Ok(text.to_owned()),
        _ => Err("Expected SCW followed by 17 capital letters or digits.".to_owned()),
    }
}

fn region(text: &str) -> Result<Region, String> {
    match text {
        "par1" => "fr-par".parse(),
        "ams1" => "nl-ams".parse(),
        _ => text.parse(),
    }
}

impl Credentials {
    /// For each setting the first of these wins: the environment, the block, the block's
    /// `profile`, the file's active profile.
    pub fn resolve(block: Block<'_>, environment: Environment<'_>) -> Result<Self, String> {
        let given = |value: Option<String>| value.filter(|value| !value.is_empty());
        let file = ConfigFile::load(environment)?;
        let chosen_profile = match given(block("profile")) {
            Some(name) => file.layers(&name, "`profile` in the provider block")?,
            None => Vec::new(),
        };
        let active_profile = match (
            given(environment("SCW_PROFILE")),
            file.top().get("active_profile"),
        ) {
            (Some(name), _) => file.layers(&name, "SCW_PROFILE")?,
            (None, Some(name)) => file.layers(&name, "`active_profile`")?,
            (None, None) => vec![file.top()],
        };
        let mut sources = Sources {
            environment,
            block,
            chosen_profile,
            profile_of_environment: given(environment("SCW_PROFILE"))
                .and(active_profile.first().cloned()),
            active_profile,
            surprises: Vec::new(),
        };
        let named_profile = given(block("profile"))
            .or(given(environment("SCW_PROFILE")))
            .or(file.top().get("active_profile"));
        if named_profile.is_none_or(|name| name == DEFAULT_PROFILE)
            && let Some(detail) = file.unread_default_profile()
        {
            let summary = "The profile `default` is the file's top level".to_owned();
            sources.surprises.push(Surprise {
                argument: "profile",
                summary,
                detail,
            });
        }

        let access_key = sources.get(&ACCESS_KEY, access_key)?;
        let secret_key = sources.get(&SECRET_KEY, |text| uuid(text).map(|_| Secret::new(text)))?;
        let missing = |key: &str| {
            let what = key.replace('_', " ");
            let hint = file
                .why_missing(key)
                .map(|hint| format!(" {hint}"))
                .unwrap_or_default();
            format!(
                "No Scaleway {what} was found. Set SCW_ACCESS_KEY and SCW_SECRET_KEY, or \
                 `access_key` and `secret_key` in the provider block or in {}.{hint}",
                file.top().label
            )
        };
        let secret_key = secret_key.ok_or_else(|| missing("secret_key"))?;
        access_key.ok_or_else(|| missing("access_key"))?;
        let cockpit_token = given(block("cockpit_token"));
        if cockpit_token
            .as_ref()
            .is_some_and(|token| !token.bytes().all(|b| b.is_ascii_graphic()))
        {
            return Err(
                "`cockpit_token` holds white space or characters that no token has. Copy it again."
                    .to_owned(),
            );
        }
        Ok(Self {
            secret_key,
            project: sources.get(&PROJECT, uuid)?,
            organization: sources.get(&ORGANIZATION, uuid)?,
            region: sources.get(&REGION, region)?.unwrap_or_default(),
            api_url: match sources.get(&API_URL, trusted_url)? {
                Some(url) => url,
                None => trusted_url("https://api.scaleway.com")?,
            },
            cockpit_token: cockpit_token.map(Secret::new),
            surprises: sources.surprises,
        })
    }
}
