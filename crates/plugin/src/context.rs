//! What a resource has at hand during one call.

use std::{panic::AssertUnwindSafe, sync::Arc};

use futures::FutureExt;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::{Diagnostic, Diagnostics, Failure, Result, logging};

/// Receives a line of progress.
pub type Progress = Arc<dyn Fn(String) + Send + Sync>;

/// What a resource has at hand during one call: the configured provider, cancellation, and the
/// channels back to the user.
pub struct Context<S> {
    /// What configuring the provider gave. Absent while its block holds unknown values.
    pub session: Option<Arc<S>>,
    /// Cancelled when the user interrupts Terraform.
    pub cancel: CancellationToken,
    /// Takes a line of progress, which an action shows live and anything else logs.
    pub progress: Progress,
    /// Whether this process has applied anything, so that a plan is only Terraform's check of an earlier one.
    pub is_applying: bool,
    warnings: Mutex<Vec<Diagnostic>>,
}

impl<S> Context<S> {
    pub(crate) fn new(session: Option<Arc<S>>, cancel: CancellationToken) -> Self {
        Self {
            session,
            cancel,
            progress: Arc::new(|line| tracing::info!("{line}")),
            is_applying: false,
            warnings: Mutex::default(),
        }
    }

    /// Adds a warning, which is shown whether or not the call succeeds.
    pub fn warn(&self, warning: Diagnostic) {
        let mut warnings = self.warnings.lock();
        warnings.push(warning);
    }

    pub(crate) fn take_warnings(&self) -> Diagnostics {
        let mut warnings = self.warnings.lock();
        Diagnostics {
            errors: Vec::new(),
            warnings: std::mem::take(&mut warnings),
        }
    }
}

/// Runs a call, turning a panic into an error: Terraform would only say "Request cancelled".
pub(crate) async fn catch_panic<T>(call: impl Future<Output = Result<T>>) -> Result<T> {
    match AssertUnwindSafe(call).catch_unwind().await {
        Ok(result) => result,
        // The panic's message is left out, as it may quote a secret.
        Err(_) => Err(Failure::bug(format!(
            "The provider panicked at {}.",
            logging::last_panic()
        ))),
    }
}
