//! Typed errors and warnings as Terraform's diagnostics.

use plugin::{AttributePath, Diagnostic, Failure, Result, State, error, warning};

use super::Context;
use crate::{
    message::{Audience, Explain, Message},
    platform::Partial,
};

/// A message as an error or a warning, at its argument.
pub fn diagnostic(message: Message) -> Diagnostic {
    let path = message.argument.map(AttributePath::new).unwrap_or_default();
    error(message.summary, message.detail, path)
}

/// Fails a call with a typed error.
pub trait OrFail<T> {
    /// The value, or the error in the words of a configuration.
    fn or_fail(self) -> Result<T>;
}

impl<T, E: Explain> OrFail<T> for Result<T, E> {
    fn or_fail(self) -> Result<T> {
        self.map_err(|error| diagnostic(error.explain(Audience::Terraform)).into())
    }
}

/// Shows a warning, whether or not the call succeeds.
pub fn warn(cx: &Context, warning: &impl Explain) {
    cx.warn(diagnostic(warning.explain(Audience::Terraform)));
}

/// Shows each of the warnings.
pub fn warn_of_all(cx: &Context, warnings: &[impl Explain]) {
    for warning in warnings {
        warn(cx, warning);
    }
}

/// Warns of what a check found. The check is only for that, so its own failure is a warning too.
pub fn warn_of_check(cx: &Context, checked: Result<Option<impl Explain>, impl Explain>) {
    match checked {
        Ok(None) => {}
        Ok(Some(finding)) => warn(cx, &finding),
        Err(error) => warn(cx, &error),
    }
}

/// Tells the user why the plan shows a change that they did not make.
pub fn warn_of_drift(cx: &Context, subject: &str, findings: &[String]) {
    if !findings.is_empty() {
        let detail = format!("{}\n\nThe next apply repairs this.", findings.join("\n"));
        cx.warn(warning(
            format!("{subject} has drifted"),
            detail,
            AttributePath::root(),
        ));
    }
}

/// The state after a change: `done` gives it after a success, and `failed` beside an error.
pub fn outcome<T, E: Explain>(
    result: Result<T, Partial<T, E>>,
    done: impl FnOnce(T) -> Result<State>,
    failed: impl FnOnce(T) -> Result<State>,
) -> Result<State> {
    match result {
        Ok(reached) => done(reached),
        Err(Partial { error, reached }) => {
            let state = reached.map(|reached| failed(*reached)).transpose()?;
            Err(Failure::from(diagnostic(error.explain(Audience::Terraform))).reaching(state))
        }
    }
}
