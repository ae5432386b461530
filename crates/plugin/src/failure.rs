//! How a call from Terraform fails.

use crate::{AttributePath, Diagnostic, State, error};

/// The result of a call from Terraform.
pub type Result<T, E = Failure> = std::result::Result<T, E>;

/// Why a call failed and, for a create or an update, how far it got.
#[derive(Debug)]
pub struct Failure {
    /// What the user is shown. There must be at least one, or Terraform takes the call for a
    /// success.
    pub errors: Vec<Diagnostic>,
    /// Saved beside the errors. Without it, a create saves nothing and an update keeps the prior state.
    pub reached: Option<State>,
}

impl Failure {
    /// An error about no attribute in particular.
    pub fn new(summary: impl Into<String>, detail: impl Into<String>) -> Self {
        error(summary, detail, AttributePath::root()).into()
    }

    /// A fault of the provider's own. `detail` is a sentence, to which a request for a report is
    /// added.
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
