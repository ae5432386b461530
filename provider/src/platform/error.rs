//! The errors that any resource can meet.

use scaleway::{Halt, Id, Kind};

use super::UniqueName;

/// A failure that is no resource's own. Each folder's error has a variant for it.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// A request failed, or a wait was cut short.
    #[error("Cannot {step}")]
    Request {
        step: String,
        source: Box<scaleway::Error>,
    },
    #[error("Cannot read the job {id}")]
    NoSuchJob {
        id: Id,
        source: Box<scaleway::Error>,
    },
    #[error("No project is set")]
    NoDefaultProject,
    #[error("No organization is set")]
    NoDefaultOrganization,
    #[error("{name} is taken")]
    NameTaken { name: UniqueName, holder: Id },
    /// By another resource of the same configuration.
    #[error("Two jobs are named {name:?}")]
    NameGivenTwice { name: String },
}

/// The result of a request, or of a look at what the process shares.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// The failed request behind this error, if there is one.
    pub fn api(&self) -> Option<&scaleway::Error> {
        match self {
            Self::Request { source, .. } | Self::NoSuchJob { source, .. } => Some(source),
            _ => None,
        }
    }

    /// Whether Scaleway refused a request in this way.
    pub fn is(&self, kind: Kind) -> bool {
        self.api().is_some_and(|error| error.is(kind))
    }

    /// Whether it comes from a refusal that has this text in it.
    pub fn mentions(&self, text: &str) -> bool {
        self.api().is_some_and(|error| error.mentions(text))
    }
}

/// Names the step at which a request failed.
pub trait During<T> {
    /// `step` completes "Cannot ...".
    fn during(self, step: impl Into<String>) -> Result<T>;
}

impl<T> During<T> for scaleway::Result<T> {
    fn during(self, step: impl Into<String>) -> Result<T> {
        self.map_err(|source| Error::Request {
            step: step.into(),
            source: Box::new(source),
        })
    }
}

impl<T> During<T> for Result<T, Halt> {
    fn during(self, step: impl Into<String>) -> Result<T> {
        self.map_err(scaleway::Error::from).during(step)
    }
}

/// A change that failed, and how far it got.
#[derive(Debug)]
pub struct Partial<T, E> {
    /// Why it went no further.
    pub error: E,
    /// What exists now, if that may differ from before and has to be recorded.
    pub reached: Option<Box<T>>,
}

impl<T, E> Partial<T, E> {
    /// `reached` as a success, or beside the error that ended the work.
    pub fn of(reached: T, result: Result<(), E>) -> Result<T, Self> {
        match result {
            Ok(()) => Ok(reached),
            Err(error) => Err(Self {
                error,
                reached: Some(Box::new(reached)),
            }),
        }
    }
}

/// A failure before anything was changed.
impl<T, E> From<E> for Partial<T, E> {
    fn from(error: E) -> Self {
        Self {
            error,
            reached: None,
        }
    }
}
