//! Credentials and defaults, from the same sources in the same order as Scaleway's own tools.

mod error;
mod sources;

use std::collections::BTreeMap;

use url::Url;
use uuid::Uuid;

pub use self::error::{Error, InvalidValue, Origin, Surprise, Unseen};
use self::sources::{Setting, Sources};
pub use crate::environment::{Lookup, process_environment};
use crate::{Id, Region, Secret, config_file::ConfigFile, transport::trusted_url};

/// Who calls the API, where, and with what defaults. `Debug` shows no key.
#[derive(Clone, Debug)]
pub struct Credentials {
    /// What authenticates each request. It is well formed, but no server has seen it yet.
    pub secret_key: Secret,
    /// The default project, if any source has one.
    pub project: Option<Uuid>,
    /// The default organization, if any source has one.
    pub organization: Option<Uuid>,
    /// The default region: `fr-par` if no source has one.
    pub region: Region,
    /// Always `https`, or on loopback.
    pub api_url: Url,
    /// A token that may read logs, if the environment or the arguments give one.
    pub cockpit_token: Option<Secret>,
    /// Where each setting that was given comes from, by its key in the config file.
    pub origins: BTreeMap<&'static str, Origin>,
    /// What the user should be warned of.
    pub surprises: Vec<Surprise>,
}

const ACCESS_KEY: Setting = Setting {
    argument: "access_key",
    key: "access_key",
    variables: &["SCW_ACCESS_KEY", "SCALEWAY_ACCESS_KEY"],
};
const SECRET_KEY: Setting = Setting {
    argument: "secret_key",
    key: "secret_key",
    variables: &[
        "SCW_SECRET_KEY",
        "SCW_TOKEN",
        "SCALEWAY_TOKEN",
        "SCALEWAY_ACCESS_KEY",
    ],
};
const PROJECT: Setting = Setting {
    argument: "project_id",
    key: "default_project_id",
    variables: &["SCW_DEFAULT_PROJECT_ID"],
};
const ORGANIZATION: Setting = Setting {
    argument: "organization_id",
    key: "default_organization_id",
    variables: &[
        "SCW_DEFAULT_ORGANIZATION_ID",
        "SCW_ORGANIZATION",
        "SCALEWAY_ORGANIZATION",
    ],
};
const REGION: Setting = Setting {
    argument: "region",
    key: "default_region",
    variables: &["SCW_DEFAULT_REGION", "SCW_REGION", "SCALEWAY_REGION"],
};
const API_URL: Setting = Setting {
    argument: "api_url",
    key: "api_url",
    variables: &["SCW_API_URL"],
};

impl Credentials {
    /// Finds each setting. The first of these that has it wins: the environment, the `arguments`,
    /// the profile that they name, the config file's active profile.
    ///
    /// The arguments are `access_key`, `secret_key`, `project_id`, `organization_id`, `region`,
    /// `api_url`, `profile` and `cockpit_token`. An empty one counts as not given.
    ///
    /// # Errors
    /// If a key is missing, a value that counts is not valid, or the file or a named profile cannot
    /// be used. Nothing is sent.
    pub fn resolve(arguments: Lookup<'_>, environment: Lookup<'_>) -> Result<Self, Error> {
        let file = ConfigFile::load(environment)?;
        let mut sources = Sources::new(arguments, environment, &file)?;
        let missing = |setting: &Setting| Error::MissingKey {
            key: setting.key,
            path: file.path.clone(),
            hint: file.why_missing(setting.key),
        };

        let access_key = sources.get(&ACCESS_KEY, parse_access_key)?;
        let Some(secret_key) = sources.get(&SECRET_KEY, parse_secret_key)? else {
            return Err(missing(&SECRET_KEY));
        };
        // No request carries it, but settings that Scaleway's own tools refuse should not work here.
        if access_key.is_none() {
            return Err(missing(&ACCESS_KEY));
        }
        Ok(Self {
            secret_key,
            project: sources.get(&PROJECT, parse_uuid)?,
            organization: sources.get(&ORGANIZATION, parse_uuid)?,
            region: sources.get(&REGION, parse_region)?.unwrap_or_default(),
            api_url: sources
                .get(&API_URL, parse_url)?
                .unwrap_or_else(default_api_url),
            cockpit_token: cockpit_token(&sources, environment)?,
            origins: sources.origins,
            surprises: sources.surprises,
        })
    }
}

/// An empty variable counts as not set, as it is in CI for a secret that was never made.
fn cockpit_token(sources: &Sources<'_>, environment: Lookup<'_>) -> Result<Option<Secret>, Error> {
    const VARIABLE: &str = "SCW_COCKPIT_TOKEN";
    const ARGUMENT: &str = "cockpit_token";

    let (token, origin) = match environment(VARIABLE).filter(|token| !token.is_empty()) {
        Some(token) => (Some(token), Origin::Variable(VARIABLE)),
        None => (sources.argument(ARGUMENT), Origin::Argument(ARGUMENT)),
    };
    match token {
        Some(token) if !token.bytes().all(|byte| byte.is_ascii_graphic()) => {
            Err(Error::InvalidCockpitToken(origin))
        }
        token => Ok(token.map(Secret::new)),
    }
}

fn default_api_url() -> Url {
    Url::parse("https://api.scaleway.com").expect("this URL is valid")
}

fn parse_uuid(text: &str) -> Result<Uuid, InvalidValue> {
    Id::parse_uuid(text).ok_or(InvalidValue::Uuid)
}

fn parse_secret_key(text: &str) -> Result<Secret, InvalidValue> {
    parse_uuid(text)?;
    Ok(Secret::new(text))
}

fn parse_access_key(text: &str) -> Result<String, InvalidValue> {
    let tail = text.strip_prefix("SCW").ok_or(InvalidValue::AccessKey)?;
    let is_allowed = |byte: u8| byte.is_ascii_uppercase() || byte.is_ascii_digit();
    if tail.len() != 17 || !tail.bytes().all(is_allowed) {
        return Err(InvalidValue::AccessKey);
    }
    Ok(text.to_owned())
}

fn parse_region(text: &str) -> Result<Region, InvalidValue> {
    let name = match text {
        "par1" => "fr-par",
        "ams1" => "nl-ams",
        _ => text,
    };
    name.parse().or(Err(InvalidValue::Region))
}

fn parse_url(text: &str) -> Result<Url, InvalidValue> {
    trusted_url(text).map_err(InvalidValue::Url)
}
