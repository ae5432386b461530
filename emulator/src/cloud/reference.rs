//! A version of a secret, given to a job as a variable or a file.

use jiff::Timestamp;
use serde_json::{Value, json};
use uuid::Uuid;

use super::Cloud;
use super::version::{Revision, Status};
use crate::wire::{Result, with};

#[derive(Clone)]
pub struct Reference {
    pub id: Uuid,
    pub job_definition_id: Uuid,
    pub secret_manager_id: Uuid,
    /// As it was sent.
    pub secret_manager_version: String,
    pub target: Target,
}

#[derive(Clone, PartialEq)]
pub enum Target {
    Variable(String),
    File(String),
}

/// Why a run cannot have one of its secrets.
pub struct Unreadable {
    pub reason: &'static str,
    pub message: String,
}

impl Reference {
    pub fn json(&self) -> Value {
        let common = json!({
            "secret_id": self.id,
            "job_definition_id": self.job_definition_id,
            "secret_manager_id": self.secret_manager_id,
            "secret_manager_version": self.secret_manager_version,
        });
        let target = match &self.target {
            Target::Variable(name) => json!({ "env_var": { "name": name } }),
            Target::File(path) => json!({ "file": { "path": path } }),
        };
        with(common, target)
    }

    pub fn revision(&self) -> Result<Revision> {
        Revision::parse("secret_manager_version", &self.secret_manager_version)
    }
}

impl Cloud {
    pub fn references_of(&self, definition_id: Uuid) -> impl Iterator<Item = &Reference> {
        let references = self.references.values();
        references.filter(move |it| it.job_definition_id == definition_id)
    }

    /// Reads the secrets of a job, for an attempt that starts `at`.
    pub fn read_references(
        &mut self,
        definition_id: Uuid,
        at: Timestamp,
    ) -> std::result::Result<Vec<(Target, Vec<u8>)>, Unreadable> {
        let references: Vec<_> = self.references_of(definition_id).cloned().collect();
        let read = |reference: Reference| {
            let version = self
                .secrets
                .get_mut(&reference.secret_manager_id)
                .filter(|secret| secret.deletion_requested_at.is_none())
                .and_then(|secret| secret.version_mut(reference.revision().ok()?));
            let (reason, problem) = match version.map(|version| version.read(at)) {
                Some(Ok(data)) => return Ok((reference.target, data)),
                Some(Err(Status::Disabled)) => ("secret_disabled", "is disabled"),
                _ => ("secret_not_found", "is not found"),
            };
            let message = format!(
                "version {} of secret {} {problem}",
                reference.secret_manager_version, reference.secret_manager_id,
            );
            Err(Unreadable { reason, message })
        };
        references.into_iter().map(read).collect()
    }
}
