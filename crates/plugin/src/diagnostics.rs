//! Errors and warnings on their way to the user.

use crate::{AttributePath, Diagnostic, Diagnostics, State};

pub type Result<T, E = Failure> = std::result::Result<T, E>;

/// A diagnostic. `Diagnostic::new` is avoided: it appends a backtrace under `RUST_BACKTRACE`.
pub fn error(
    summary: impl Into<String>,
    detail: impl Into<String>,
    attribute: AttributePath,
) -> Diagnostic {
    Diagnostic {
        summary: summary.into().into(),
        detail: detail.into().into(),
        attribute,
    }
}

// A diagnostic's severity is the list that it is added to.
pub use error as warning;

/// Why a call failed and, for a create or an update, how far it got.
#[derive(Debug)]
pub struct Failure {
    pub errors: Vec<Diagnostic>,
    /// Saved beside the errors. Without it, a create saves nothing and an update keeps the prior state.
    pub reached: Option<State>,
}

impl Failure {
    /// An error about no attribute in particular.
    pub fn new(summary: impl Into<String>, detail: impl Into<String>) -> Self {
        error(summary, detail, AttributePath::root()).into()
    }

    /// A fault of the provider's own.
    pub fn bug(detail: impl std::fmt::Display) -> Self {
        Self::new(
            "Internal error in the provider",
            format!("{detail} This is a bug in the provider: please report it."),
        )
    }

    /// Attaches the state that was reached before the failure.
    pub fn reaching(mut self, state: impl Into<Option<State>>) -> Self {
        self.reached = state.into();
        self
    }

    pub(super) fn report(self, diagnostics: &mut Diagnostics) -> Option<State> {
        diagnostics.errors.extend(self.errors);
        self.reached
    }
}

impl From<Diagnostic> for Failure {
    fn from(error: Diagnostic) -> Self {
        vec![error].into()
    }
}

impl From<Vec<Diagnostic>> for Failure {
    fn from(errors: Vec<Diagnostic>) -> Self {
        Self {
            errors,
            reached: None,
        }
    }
}
