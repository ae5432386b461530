//! Credentials and defaults, from the same sources in the same order as the official provider.

use url::Url;
use uuid::Uuid;

use super::{
    Id, Region, Secret,
    config_file::{ConfigFile, Profile},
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
    /// Each block argument that lost to a different value, with the variable that won.
    pub overridden: Vec<(&'static str, &'static str)>,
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
    profiles: Vec<Profile<'a>>,
    overridden: Vec<(&'static str, &'static str)>,
}

impl Sources<'_> {
    /// Parses the first value given. An error names its source but never quotes it, since keys
    /// get pasted into the wrong field.
    fn get<T: PartialEq>(
        &mut self,
        Setting(argument, key, variables): &Setting,
        parse: fn(&str) -> Result<T, String>,
    ) -> Result<Option<T>, String> {
        let in_block = (self.block)(argument).filter(|value| !value.is_empty());
        let in_environment = variables
            .iter()
            .find_map(|name| Some((*name, (self.environment)(name)?)));
        let (source, value) = if let Some((name, value)) = in_environment {
            if value.is_empty() {
                return Err(format!(
                    "The environment variable {name} is set but empty. Give it a value, or unset it."
                ));
            }
            if in_block.is_some_and(|ignored| parse(&ignored) != parse(&value)) {
                self.overridden.push((argument, name));
            }
            (format!("The environment variable {name}"), value)
        } else if let Some(value) = in_block {
            (format!("`{argument}` in the provider block"), value)
        } else if let Some((profile, value)) =
            self.profiles.iter().find_map(|p| Some((p, p.get(key)?)))
        {
            (format!("`{key}` in {}", profile.label), value)
        } else {
            return Ok(None);
        };
        let stray = if value.trim() == value {
            ""
        } else {
            " It begins or ends with white space."
        };
        parse(&value)
            .map(Some)
            .map_err(|reason| format!("{source} is not valid.{stray} {reason}"))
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
        let mut profiles = match given(block("profile")) {
            Some(name) => file.layers(&name, "`profile` in the provider block")?,
            None => Vec::new(),
        };
        profiles.extend(
            match (
                given(environment("SCW_PROFILE")),
                file.top().get("active_profile"),
            ) {
                (Some(name), _) => file.layers(&name, "SCW_PROFILE")?,
                (None, Some(name)) => file.layers(&name, "`active_profile`")?,
                (None, None) => vec![file.top()],
            },
        );
        let mut sources = Sources {
            environment,
            block,
            profiles,
            overridden: Vec::new(),
        };

        let access_key = sources.get(&ACCESS_KEY, access_key)?;
        let secret_key = sources.get(&SECRET_KEY, |text| uuid(text).map(|_| Secret::new(text)))?;
        let missing = |what: &str| {
            format!(
                "No Scaleway {what} was found. Set SCW_ACCESS_KEY and SCW_SECRET_KEY, or \
                 `access_key` and `secret_key` in the provider block or in {}.",
                file.top().label
            )
        };
        let secret_key = secret_key.ok_or_else(|| missing("secret key"))?;
        access_key.ok_or_else(|| missing("access key"))?;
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
            overridden: sources.overridden,
        })
    }
}
