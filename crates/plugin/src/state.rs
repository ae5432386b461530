//! A stored resource.

use std::fmt;

use serde::{Serialize, de::DeserializeOwned};

use crate::{AttributePath, Diagnostic, Object, error};

/// What Terraform stores for a resource. `Debug` shows no value.
#[derive(Clone, Default)]
pub struct State {
    /// Its attributes. One that is not set is stored as null, and so is a write-only one.
    pub values: Object,
    /// Terraform drops this when it replaces a tainted resource: `delete` must manage without.
    pub(crate) private: Vec<u8>,
}

impl State {
    /// The same private state beside other values.
    pub fn with_values(self, values: Object) -> Self {
        Self { values, ..self }
    }

    /// Replaces the private state: the provider's own notes, which no plan shows. They are in the
    /// state file, so they must hold no secret.
    ///
    /// # Panics
    /// If `private` cannot be written as JSON.
    pub fn with_private(mut self, private: &impl Serialize) -> Self {
        self.private = serde_json::to_vec(private).expect("private state is plain data");
        self
    }

    /// The private state, if any was attached.
    ///
    /// # Errors
    /// If it is no `T`.
    pub fn private<T: DeserializeOwned>(&self) -> Result<Option<T>, Diagnostic> {
        if self.private.is_empty() {
            return Ok(None);
        }
        serde_json::from_slice(&self.private).map_err(|cause| {
            // Serde's own message may quote a value.
            let kind = cause.classify();
            tracing::warn!(?kind, column = cause.column(), "unreadable private state");
            error(
                "Unreadable private state",
                "The provider's own notes on this resource were written by a newer version of \
                 the provider, or edited. Upgrade the provider, or remove the resource from the \
                 state and import it again.",
                AttributePath::root(),
            )
        })
    }
}

impl From<Object> for State {
    fn from(values: Object) -> Self {
        Self {
            values,
            private: Vec::new(),
        }
    }
}

impl fmt::Debug for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.values.fmt(f)
    }
}
