//! Errors in the user's terms.

use scaleway::{self, Halt};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{summary}: {detail}")]
pub struct Error {
    /// What failed, as a title.
    pub summary: String,
    /// The cause and the remedy, as sentences.
    pub detail: String,
    /// The argument at fault, where one is.
    pub field: Option<&'static str>,
    pub api: Option<Box<scaleway::Error>>,
}

impl Error {
    pub fn new(summary: impl Into<String>, detail: impl Into<String>) -> Self {
        Self {
            summary: summary.into(),
            detail: detail.into(),
            field: None,
            api: None,
        }
    }

    pub fn at(mut self, field: &'static str) -> Self {
        self.field = Some(field);
        self
    }

    /// Adds a paragraph.
    pub fn and(mut self, note: impl AsRef<str>) -> Self {
        self.detail = format!("{}\n\n{}", self.detail, note.as_ref());
        self
    }

    pub fn is(&self, kind: scaleway::Kind) -> bool {
        self.api.as_ref().is_some_and(|error| error.is(kind))
    }

    /// Whether it comes from a refusal that has this text in it.
    pub fn mentions(&self, text: &str) -> bool {
        self.api.as_ref().is_some_and(|error| error.mentions(text))
    }
}

/// Names the step at which a request failed.
pub trait During<T> {
    /// `step` completes "Cannot ...".
    fn during(self, step: impl std::fmt::Display) -> Result<T>;
}

impl<T> During<T> for scaleway::Result<T> {
    fn during(self, step: impl std::fmt::Display) -> Result<T> {
        self.map_err(|error| Error {
            summary: format!("Cannot {step}"),
            detail: crate::message::api::describe(&error, Audience::Terraform),
            field: None,
            api: Some(Box::new(error)),
        })
    }
}

impl<T> During<T> for Result<T, Halt> {
    fn during(self, step: impl std::fmt::Display) -> Result<T> {
        self.map_err(scaleway::Error::from).during(step)
    }
}

/// A change that failed, with what exists now if that may differ from before.
#[derive(Debug)]
pub struct Partial<T> {
    pub error: Error,
    pub reached: Option<Box<T>>,
}

impl<T> Partial<T> {
    /// `reached` as a success, or beside the error that ended the work.
    pub(super) fn of(reached: Option<T>, result: Result<()>) -> Result<T, Self> {
        match (reached, result) {
            (Some(reached), Ok(())) => Ok(reached),
            (None, Ok(())) => {
                Err(Error::new("Nothing was created", "Please report this bug.").into())
            }
            (reached, Err(error)) => Err(Self {
                error,
                reached: reached.map(Box::new),
            }),
        }
    }
}

impl<T> From<Error> for Partial<T> {
    fn from(error: Error) -> Self {
        Self {
            error,
            reached: None,
        }
    }
}

/// A mistake in a spec, at a field or at one key of it.
#[derive(Debug, PartialEq)]
pub struct Fault {
    pub field: &'static str,
    pub key: Option<String>,
    pub message: String,
}

/// The block that adopts an existing object. The provider is never told a resource's address.
pub(super) fn import_block(resource_type: &str, id: impl std::fmt::Display) -> String {
    format!(
        "  import {{\n    to = {resource_type}.NAME # this resource's address\n    id = \"{id}\"\n  }}"
    )
}

use crate::{
    message::{Audience, Explain, Message},
    platform::{self, Guard, Lock, Patience, Platform, UniqueName},
};
use plugin::{AttributePath, Declared, Diagnostic, Diagnostics, Failure, Object, State, error};
use scaleway::{Id, Region};

impl From<platform::Error> for Error {
    fn from(error: platform::Error) -> Self {
        let Message {
            summary,
            detail,
            argument,
        } = error.explain(Audience::Terraform);
        Self {
            summary,
            detail,
            field: argument,
            api: error.api().cloned().map(Box::new),
        }
    }
}

impl From<crate::run::Error> for Error {
    fn from(error: crate::run::Error) -> Self {
        let message = error.explain(Audience::Terraform);
        let api = match &error {
            crate::run::Error::Platform(error) => error.api(),
            crate::run::Error::Wait { source, .. } => Some(&source.source),
            _ => None,
        };
        Self {
            summary: message.summary,
            detail: message.detail,
            field: message.argument,
            api: api.cloned().map(Box::new),
        }
    }
}

impl<T> From<platform::Error> for Partial<T> {
    fn from(error: platform::Error) -> Self {
        Error::from(error).into()
    }
}

impl Explain for Error {
    fn explain(&self, _: Audience) -> Message {
        let rejected = self
            .api
            .as_deref()
            .and_then(crate::message::api::argument_at_fault);
        Message {
            summary: self.summary.clone(),
            detail: self.detail.clone(),
            argument: self.field.or(rejected),
        }
    }
}

pub fn diagnostic(cause: Error) -> Diagnostic {
    crate::terraform::diagnostic(cause.explain(Audience::Terraform))
}

impl From<Error> for Failure {
    fn from(cause: Error) -> Self {
        diagnostic(cause).into()
    }
}

impl From<platform::Error> for Failure {
    fn from(cause: platform::Error) -> Self {
        Error::from(cause).into()
    }
}

pub async fn reserve<T, Checked>(
    platform: &Platform,
    name: UniqueName,
    check: impl Fn() -> Checked,
) -> Result<(Guard, T)>
where
    Checked: Future<Output = Result<Result<T>>>,
{
    let mut patience = Patience::new();
    loop {
        let turn = platform.lock(Lock::Name(name.clone())).await?;
        match check().await? {
            Ok(found) => return Ok((turn, found)),
            Err(clash) if patience.has_run_out() => return Err(clash),
            Err(_) => {}
        };
        drop(turn);
        patience.pause(platform).await?;
    }
}

/// Refuses a secret that a job in `region` could not read.
pub fn check_secret_region(
    secret: &Id,
    region: &Region,
    subject: &str,
    path: AttributePath,
) -> plugin::Result<()> {
    match &secret.region {
        Some(other) if other != region => {
            let detail = format!(
                "The secret for {subject} is in {other}, and the job is in {region}. A job can \
                 only read secrets of its own region: create the secret there."
            );
            Err(error("Secret in another region", detail, path).into())
        }
        _ => Ok(()),
    }
}

/// Refuses more than one of `options` and, if `one_is_needed`, none.
pub fn check_choice(
    config: &Object,
    options: &[&dyn Declared],
    one_is_needed: bool,
) -> Result<(), Diagnostic> {
    let may_be_set: Vec<_> = options
        .iter()
        .filter(|option| !config.is_null(**option))
        .collect();
    let set: Vec<_> = may_be_set
        .iter()
        .filter(|option| config.is_known(***option))
        .collect();
    let names: Vec<_> = options
        .iter()
        .map(|option| format!("`{}`", option.about().name))
        .collect();
    let detail = format!("Give exactly one of {}.", names.join(", "));
    match set.get(1) {
        Some(second) => Err(error("Conflicting arguments", detail, second.path())),
        None if one_is_needed && may_be_set.is_empty() => {
            Err(error("Missing argument", detail, AttributePath::root()))
        }
        None => Ok(()),
    }
}

impl From<crate::rules::Duplicate> for Fault {
    fn from(duplicate: crate::rules::Duplicate) -> Self {
        Self {
            field: duplicate.field,
            key: Some(duplicate.key),
            message: duplicate.message,
        }
    }
}

pub fn report_faults(faults: Vec<impl Into<Fault>>, diagnostics: &mut Diagnostics) {
    for Fault {
        field,
        key,
        message,
    } in faults.into_iter().map(Into::into)
    {
        let path = AttributePath::new(field);
        let path = key.into_iter().fold(path, AttributePath::key);
        diagnostics.add_error(error(format!("Invalid {field}"), message, path));
    }
}

/// The state after a change, also when it failed part of the way. `true` means that it succeeded.
pub fn outcome<T>(
    result: Result<T, Partial<T>>,
    state: impl FnOnce(T, bool) -> plugin::Result<State>,
) -> plugin::Result<State> {
    match result {
        Ok(report) => state(report, true),
        Err(Partial { error, reached }) => {
            let reached = reached.map(|report| state(*report, false)).transpose()?;
            Err(Failure::from(error).reaching(reached))
        }
    }
}
