//! The writes that a runner can need.

use scaleway::iam::Rule;
use uuid::Uuid;

/// One write to IAM.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    CreateKey,
    /// Gives the key the runner's project as its default.
    MoveKey {
        access_key: String,
    },
    DeleteKey {
        access_key: String,
    },
    CreatePolicy,
    RenamePolicy(PolicyUpdate),
    /// Makes the policy apply to the application again.
    AttachPolicy(PolicyUpdate),
    TagPolicy(PolicyUpdate),
    /// Replaces the rules that were `found` with the spec's.
    SetRules {
        policy: Uuid,
        found: Vec<Rule>,
    },
    /// Sets its name and tags, and so takes off the mark of an unfinished create.
    UpdateApplication,
}

/// A policy's name and tags. Sending them also attaches the policy, so one update does for all three.
#[derive(Clone, Debug, PartialEq)]
pub struct PolicyUpdate {
    pub id: Uuid,
    pub name: String,
    pub tags: Vec<String>,
}
