//! What to say of settings from which no client can be made, or that may not be the intended ones.

use std::path::Path;

use scaleway::{
    ConnectError, Region, UrlError, chain,
    config_file::{self, Hint, InvisibleInLine},
    credentials::{Error, InvalidValue, Origin, Surprise, Unseen},
};

use super::{Audience, Explain, Message};

impl Explain for Error {
    fn explain(&self, audience: Audience) -> Message {
        let detail = match self {
            Self::ConfigFile(error) => format!("{}. {}", chain(error), file_remedy(error)),
            Self::NoConfigFile { origin, name, path } => format!(
                "{} names the profile {name:?}, but {} does not exist. Create it, as `scw init` does, \
                 point SCW_CONFIG_PATH at it, or name no profile.",
                place(origin, audience),
                path.display()
            ),
            Self::NoSuchProfile {
                origin,
                name,
                path,
                available,
                invisible,
            } => {
                let detail = format!(
                    "{} names the profile {name:?}, which {} does not have. Choose one of: {}.",
                    place(origin, audience),
                    path.display(),
                    available.join(", ").escape_debug()
                );
                with_sentence(detail, invisible.map(retype_line))
            }
            Self::EmptyVariable(_) => format!("{self}. Give it a value, or unset it."),
            Self::Invalid {
                origin,
                unseen,
                source,
            } => {
                let subject = match origin {
                    Origin::Variable(name) => format!("The environment variable {name}"),
                    Origin::Argument(_) | Origin::File { .. } => place(origin, audience),
                };
                let cause =
                    with_sentence(format!("{subject} is not valid."), unseen.map(point_out));
                format!("{cause} {}", expected_form(source))
            }
            Self::MissingKey { path, hint, .. } => {
                let in_block = match audience {
                    Audience::Terraform => "in the provider block or ",
                    Audience::CommandLine => "",
                };
                let detail = format!(
                    "{self}. Set SCW_ACCESS_KEY and SCW_SECRET_KEY, or `access_key` and `secret_key` \
                     {in_block}in {}.",
                    path.display()
                );
                with_sentence(
                    detail,
                    hint.as_ref().map(|hint| word_hint(hint, path, audience)),
                )
            }
            Self::InvalidCockpitToken(_) => format!("{self}. Copy it again."),
        };
        invalid_configuration(detail, audience)
    }
}

impl Explain for ConnectError {
    fn explain(&self, audience: Audience) -> Message {
        let remedy = match self {
            Self::InvalidProxy { .. } => {
                "Expected a host and a port after http://, https://, socks5:// or socks5h://, with any \
                 password percent-encoded."
            }
            Self::Https(_) => "Install CA certificates, or set SSL_CERT_FILE.",
        };
        invalid_configuration(format!("{}. {remedy}", chain(self)), audience)
    }
}

impl Explain for Surprise {
    fn explain(&self, audience: Audience) -> Message {
        match self {
            Self::Overridden { variable, loser } => {
                let argument = match loser {
                    Origin::Argument(name) => name,
                    Origin::Variable(_) | Origin::File { .. } => "profile",
                };
                let loser = place(loser, audience);
                let detail = format!(
                    "The environment variable {variable} has another value, and wins, as it does for \
                     the official provider. Unset it to use {loser}."
                );
                Message::new(format!("{variable} overrides {loser}"), detail).at(argument)
            }
            Self::FromActiveProfile { key, chosen, used } => {
                let detail = format!(
                    "There is no `{key}` in {chosen}, so {used} is used, as the official provider does. \
                     Give the chosen profile its own."
                );
                Message::new(format!("`{key}` comes from another profile"), detail).at("profile")
            }
            Self::UnreadDefaultProfile(path) => {
                let summary = "The profile `default` is the file's top level";
                Message::new(summary, unread_default_profile(path)).at("profile")
            }
        }
    }
}

fn invalid_configuration(detail: String, audience: Audience) -> Message {
    let summary = match audience {
        Audience::Terraform => "Invalid provider configuration",
        Audience::CommandLine => "Invalid configuration",
    };
    Message::new(summary, detail)
}

fn with_sentence(text: String, sentence: Option<String>) -> String {
    match sentence {
        Some(sentence) => format!("{text} {sentence}"),
        None => text,
    }
}

fn place(origin: &Origin, audience: Audience) -> String {
    match (origin, audience) {
        (Origin::Argument(_), Audience::Terraform) => format!("{origin} in the provider block"),
        (Origin::Argument(name), Audience::CommandLine) => format!("--{name}"),
        _ => origin.to_string(),
    }
}

fn expected_form(invalid: &InvalidValue) -> String {
    match invalid {
        InvalidValue::Uuid => "Expected a UUID.".to_owned(),
        InvalidValue::AccessKey => {
            "Expected SCW followed by 17 capital letters or digits.".to_owned()
        }
        InvalidValue::Region => format!(
            "Expected a region such as {}: in lower case, and without a zone number.",
            Region::KNOWN.join(", ")
        ),
        InvalidValue::Url(UrlError::Malformed(cause)) => {
            format!("Expected a URL such as https://api.scaleway.com ({cause}).")
        }
        InvalidValue::Url(UrlError::NotHttps) => {
            "Expected an https URL: plain http is accepted for loopback only.".to_owned()
        }
        InvalidValue::Url(UrlError::ExtraParts) => {
            "Expected a URL with no user, query or fragment.".to_owned()
        }
    }
}

fn point_out(unseen: Unseen) -> String {
    match unseen {
        Unseen::Character(character) => format!("It has {character}: type it again."),
        Unseen::WhiteSpace => "It begins or ends with white space.".to_owned(),
    }
}

fn retype_line(InvisibleInLine { line, character }: InvisibleInLine) -> String {
    format!("Line {line} has {character}: type that line again.")
}

fn file_remedy(error: &config_file::Error) -> String {
    use config_file::Error::{InvalidYaml, NotKeysAndValues, TooLarge, Unreadable};

    match error {
        Unreadable { .. } => "It must be a readable file, saved as UTF-8.".to_owned(),
        TooLarge(_) => "Check that it is a Scaleway config file.".to_owned(),
        InvalidYaml {
            invisible: Some(invisible),
            ..
        }
        | NotKeysAndValues {
            invisible: Some(invisible),
            ..
        } => retype_line(*invisible),
        InvalidYaml { .. } => "Mend that line, or run `scw init` for a new file.".to_owned(),
        NotKeysAndValues { .. } => "Put a space after the colon.".to_owned(),
    }
}

fn word_hint(hint: &Hint, path: &Path, audience: Audience) -> String {
    match hint {
        Hint::NoFile => "That file does not exist.".to_owned(),
        Hint::UnreadDefaultProfile => unread_default_profile(path),
        Hint::Invisible(invisible) => retype_line(*invisible),
        Hint::UnchosenProfile(name) => {
            let settings = match audience {
                Audience::Terraform => "SCW_PROFILE, `profile` or `active_profile`",
                Audience::CommandLine => "--profile, SCW_PROFILE or `active_profile`",
            };
            format!(
                "The file has keys in the profile {name:?}, which is not chosen: name it in {settings}."
            )
        }
    }
}

fn unread_default_profile(path: &Path) -> String {
    format!(
        "The keys under `profiles: default:` in {} are never read, since the name `default` stands for \
         the top level. Move them there.",
        path.display()
    )
}
