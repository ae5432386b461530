//! Errors and warnings on their way to the user.

use crate::{AttributePath, Diagnostic};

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

/// Names the element: Terraform cannot point into a value that comes from a variable.
pub(crate) fn locate(path: &AttributePath, text: &str) -> String {
    match path.steps.len() {
        0 | 1 => text.to_owned(),
        _ => format!("{path}: {text}"),
    }
}
