//! The places where a setting can be given, and which of them counts.

use std::collections::BTreeMap;

use super::{Error, InvalidValue, Lookup, Origin, Surprise, Unseen};
use crate::config_file::{ConfigFile, DEFAULT_PROFILE, Profile};

/// One setting's names.
pub struct Setting {
    pub argument: &'static str,
    /// In the config file.
    pub key: &'static str,
    /// Deprecated ones last.
    pub variables: &'static [&'static str],
}

/// A setting's text, and where it was found.
struct Given {
    text: String,
    origin: Origin,
}

pub struct Sources<'a> {
    arguments: Lookup<'a>,
    environment: Lookup<'a>,
    /// The profile that the arguments name, and the top level. Empty if they name none.
    chosen_profile: Vec<Profile<'a>>,
    /// The profile that `SCW_PROFILE` or else the file names, and the top level.
    active_profile: Vec<Profile<'a>>,
    /// The profile that `SCW_PROFILE` names, without the top level.
    profile_of_environment: Option<Profile<'a>>,
    /// Of the values that count, by their keys in the file.
    pub origins: BTreeMap<&'static str, Origin>,
    pub surprises: Vec<Surprise>,
}

impl<'a> Sources<'a> {
    /// # Errors
    /// If a profile that is named cannot be used.
    pub fn new(
        arguments: Lookup<'a>,
        environment: Lookup<'a>,
        file: &'a ConfigFile,
    ) -> Result<Self, Error> {
        let in_arguments = non_empty(arguments("profile"));
        let in_environment = non_empty(environment("SCW_PROFILE"));
        let in_file = file.top().get("active_profile");
        let mut sources = Self {
            arguments,
            environment,
            chosen_profile: Vec::new(),
            active_profile: vec![file.top()],
            profile_of_environment: None,
            origins: BTreeMap::new(),
            surprises: Vec::new(),
        };

        if let Some(name) = &in_arguments {
            sources.chosen_profile = layers(file, name, Origin::Argument("profile"))?;
        }
        if let Some(name) = &in_environment {
            sources.active_profile = layers(file, name, Origin::Variable("SCW_PROFILE"))?;
            sources.profile_of_environment = sources.active_profile.first().cloned();
        } else if let Some(name) = &in_file {
            let origin = Origin::File {
                key: "active_profile",
                section: file.top().name,
            };
            sources.active_profile = layers(file, name, origin)?;
        }

        let named = in_arguments.or(in_environment).or(in_file);
        if named.is_none_or(|name| name == DEFAULT_PROFILE) && file.has_unread_default_profile() {
            sources
                .surprises
                .push(Surprise::UnreadDefaultProfile(file.path.clone()));
        }
        Ok(sources)
    }

    pub fn argument(&self, name: &str) -> Option<String> {
        non_empty((self.arguments)(name))
    }

    /// Parses the value that counts, and notes it if that is a surprise.
    pub fn get<T: PartialEq>(
        &mut self,
        setting: &Setting,
        parse: fn(&str) -> Result<T, InvalidValue>,
    ) -> Result<Option<T>, Error> {
        let asked_for = self.in_arguments_or_their_profile(setting);
        let given = if let Some((variable, text)) = self.in_environment(setting) {
            if text.is_empty() {
                return Err(Error::EmptyVariable(variable));
            }
            let loser = asked_for.or(in_profiles(self.profile_of_environment.as_slice(), setting));
            if let Some(loser) = loser
                && parse(&loser.text) != parse(&text)
            {
                self.surprises.push(Surprise::Overridden {
                    variable,
                    loser: loser.origin,
                });
            }
            Given {
                text,
                origin: Origin::Variable(variable),
            }
        } else if let Some(given) = asked_for {
            given
        } else if let Some(given) = in_profiles(&self.active_profile, setting) {
            if let Some(chosen) = self.chosen_profile.first() {
                self.surprises.push(Surprise::FromActiveProfile {
                    key: setting.key,
                    chosen: chosen.name.clone(),
                    used: given.origin.clone(),
                });
            }
            given
        } else {
            return Ok(None);
        };

        self.origins.insert(setting.key, given.origin.clone());
        parse(&given.text)
            .map(Some)
            .map_err(|source| Error::Invalid {
                origin: given.origin,
                unseen: Unseen::find(&given.text),
                source,
            })
    }

    /// The first of the setting's variables that is set, and its value.
    fn in_environment(&self, setting: &Setting) -> Option<(&'static str, String)> {
        let mut variables = setting.variables.iter();
        variables.find_map(|&name| Some((name, (self.environment)(name)?)))
    }

    fn in_arguments_or_their_profile(&self, setting: &Setting) -> Option<Given> {
        match self.argument(setting.argument) {
            Some(text) => Some(Given {
                text,
                origin: Origin::Argument(setting.argument),
            }),
            None => in_profiles(&self.chosen_profile, setting),
        }
    }
}

fn non_empty(value: Option<String>) -> Option<String> {
    value.filter(|value| !value.is_empty())
}

fn in_profiles(profiles: &[Profile<'_>], setting: &Setting) -> Option<Given> {
    profiles.iter().find_map(|profile| {
        Some(Given {
            text: profile.get(setting.key)?,
            origin: Origin::File {
                key: setting.key,
                section: profile.name.clone(),
            },
        })
    })
}

/// The profile that `origin` names, and the top level.
fn layers<'a>(file: &'a ConfigFile, name: &str, origin: Origin) -> Result<Vec<Profile<'a>>, Error> {
    if let Some(layers) = file.layers(name)? {
        return Ok(layers);
    }
    let origin = Box::new(origin);
    let name = name.to_owned();
    let path = file.path.clone();
    if !file.exists {
        return Err(Error::NoConfigFile { origin, name, path });
    }
    Err(Error::NoSuchProfile {
        origin,
        name,
        path,
        available: file.profile_names(),
        invisible: file.invisible,
    })
}
