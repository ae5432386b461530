//! Errors and warnings on their way to the user.

use crate::{AttributePath, Diagnostic, State};

/// The result of a call from Terraform.
pub type Result<T, E = Failure> = std::result::Result<T, E>;

/// An error with a short title, and a detail that gives cause and remedy. Control characters in
/// either, other than newline, reach the user escaped.
pub fn error(
    summary: impl Into<String>,
    detail: impl Into<String>,
    attribute: AttributePath,
) -> Diagnostic {
    // `Diagnostic::new` would append a backtrace under `RUST_BACKTRACE`.
    Diagnostic {
        summary: summary.into().into(),
        detail: detail.into().into(),
        attribute,
    }
}

/// Like [`error`], for [`Context::warn`](crate::Context::warn). A diagnostic's severity is that of
/// the list which it is added to.
pub fn warning(
    summary: impl Into<String>,
    detail: impl Into<String>,
    attribute: AttributePath,
) -> Diagnostic {
    error(summary, detail, attribute)
}

/// Writes each control character but newline as an escape such as `\u{1b}`, so that text from a
/// configuration or a server cannot act on the terminal that shows it.
pub(crate) fn escape_controls(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() && character != '\n' {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    escaped
}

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
