//! What can be wrong or surprising about the settings. Nothing here holds a setting's value, since
//! keys get pasted into the wrong field.

use std::{fmt, path::PathBuf};

use crate::{
    UrlError,
    config_file::{self, Hint, Invisible, InvisibleInLine, SectionName},
};

/// Why there are no usable credentials.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The config file exists and cannot be used, whether or not anything is needed from it.
    #[error(transparent)]
    ConfigFile(#[from] config_file::Error),
    /// A profile is named, and there is no file.
    #[error("{origin} names the profile {name:?}, but {} does not exist", path.display())]
    NoConfigFile {
        /// What names it.
        origin: Box<Origin>,
        /// As it was typed.
        name: String,
        /// Where the file was expected.
        path: PathBuf,
    },
    /// A profile is named that the file does not have.
    #[error("{origin} names the profile {name:?}, which {} does not have", path.display())]
    NoSuchProfile {
        /// What names it.
        origin: Box<Origin>,
        /// As it was typed.
        name: String,
        /// The file.
        path: PathBuf,
        /// The names that it does have, `default` first.
        available: Vec<String>,
        /// What may hide the profile, if the file has such a character.
        invisible: Option<InvisibleInLine>,
    },
    /// This variable is set to nothing. That is likelier a secret that CI did not fill in than a wish
    /// to use another source.
    #[error("The environment variable {0} is set but empty")]
    EmptyVariable(&'static str),
    /// The value that counts for a setting does not parse.
    #[error("{origin} is not valid")]
    Invalid {
        /// Where it was given.
        origin: Origin,
        /// What is in it that cannot be seen.
        unseen: Option<Unseen>,
        /// What it should have been.
        source: InvalidValue,
    },
    /// No source has the access key, or the secret key.
    #[error("No Scaleway {} was found", key.replace('_', " "))]
    MissingKey {
        /// `access_key` or `secret_key`.
        key: &'static str,
        /// The config file, whether or not it exists.
        path: PathBuf,
        /// Why that did not give it.
        hint: Option<Hint>,
    },
    /// The Cockpit token could not be sent in a header.
    #[error("{0} holds white space or characters that no token has")]
    InvalidCockpitToken(Origin),
}

/// Why a setting's value does not parse.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum InvalidValue {
    /// For the secret key, the project and the organization.
    #[error("it is no UUID")]
    Uuid,
    /// For the access key.
    #[error("it is no access key")]
    AccessKey,
    /// For the region.
    #[error("it is no region")]
    Region,
    /// For the API's address.
    #[error(transparent)]
    Url(UrlError),
}

/// What a value has that its author may not see.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unseen {
    /// Anywhere in it.
    Character(Invisible),
    /// At its start or its end, such as the newline of a file.
    WhiteSpace,
}

impl Unseen {
    pub(super) fn find(text: &str) -> Option<Self> {
        if let Some(character) = text.chars().find_map(Invisible::of) {
            return Some(Self::Character(character));
        }
        (text.trim() != text).then_some(Self::WhiteSpace)
    }
}

/// Where a setting was given.
#[derive(Clone, Debug)]
pub enum Origin {
    /// In the environment variable of this name.
    Variable(&'static str),
    /// In the caller's argument of this name.
    Argument(&'static str),
    /// In the config file.
    File {
        /// Its name there.
        key: &'static str,
        /// The part of the file that has it.
        section: SectionName,
    },
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Variable(name) => f.write_str(name),
            Self::Argument(name) => write!(f, "`{name}`"),
            Self::File { key, section } => write!(f, "`{key}` in {section}"),
        }
    }
}

/// A setting that does not come from where its reader would think. It is worth a warning.
#[derive(Clone, Debug)]
pub enum Surprise {
    /// A variable has won over another value in an argument, or in a profile that was asked for.
    Overridden {
        /// The one that counts.
        variable: &'static str,
        /// Where the other value is.
        loser: Origin,
    },
    /// The profile that the arguments name lacks a setting, and the active profile gave it.
    FromActiveProfile {
        /// The setting's name in the file.
        key: &'static str,
        /// The profile that lacks it.
        chosen: SectionName,
        /// Where it came from.
        used: Origin,
    },
    /// This file has settings under `profiles: default:`, and its top level is used instead.
    UnreadDefaultProfile(PathBuf),
}
