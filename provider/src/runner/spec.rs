//! What a runner is asked to be.

use std::collections::BTreeSet;

use jiff::Timestamp;
use scaleway::iam::Rule;
use uuid::Uuid;

use super::Purpose;

/// The permission set that pulling an image from Scaleway's registry needs.
pub const REGISTRY_ACCESS: &str = "ContainerRegistryReadOnly";

/// A runner's settings, with defaults filled in.
#[derive(Clone, Debug, PartialEq)]
pub struct Spec {
    pub purpose: Purpose,
    pub name: String,
    pub organization: Uuid,
    pub project: Uuid,
    /// Granted on `project`, beside those of its purpose.
    pub extra_permission_sets: BTreeSet<String>,
    /// The project on which [`REGISTRY_ACCESS`] is granted.
    pub registry_project: Option<Uuid>,
    /// Takes effect only when a key is made.
    pub expires_at: Option<Timestamp>,
}

impl Spec {
    /// All the permission sets on the runner's own project.
    pub fn permission_sets(&self) -> BTreeSet<String> {
        &self.extra_permission_sets | &self.purpose.permission_sets()
    }

    /// The policy's rules, sorted.
    pub fn rules(&self) -> Vec<Rule> {
        let mut rules = vec![rule(self.project, self.permission_sets())];
        if let Some(project) = self.registry_project {
            rules.push(rule(project, BTreeSet::from([REGISTRY_ACCESS.to_owned()])));
        }
        rules.sort();
        rules
    }

    /// This spec, with the name and the permission sets of `live` wherever it does not change those of
    /// `prior`. They may be under `ignore_changes`, and changed by their owner since the plan was made.
    pub fn rebased(&self, prior: &Self, live: &Self) -> Self {
        let mut rebased = self.clone();
        if self.name == prior.name {
            rebased.name = live.name.clone();
        }
        if self.extra_permission_sets == prior.extra_permission_sets {
            rebased.extra_permission_sets = live.extra_permission_sets.clone();
        }
        rebased
    }
}

fn rule(project: Uuid, permission_set_names: BTreeSet<String>) -> Rule {
    Rule {
        permission_set_names,
        project_ids: BTreeSet::from([project]),
        condition: String::new(),
    }
}
