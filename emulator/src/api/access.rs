//! Who is calling, and what they may do.

use uuid::Uuid;

use crate::Reading;
use crate::clock::after;
use crate::cloud::Cloud;
use crate::cloud::iam::{Principal, Rule, Scope};
use crate::wire::{ApiError, Query, Result, check};

/// Something that an endpoint needs of its caller.
#[derive(Clone, Copy)]
pub enum Right {
    ReadJobs,
    WriteJobs,
    ReadSecrets,
    WriteSecrets,
    AccessSecrets,
    PullImages,
    ReadCockpit,
    WriteCockpit,
    ReadApplications,
    WriteApplications,
    ReadPolicies,
    WritePolicies,
    ReadOrganization,
}

impl Right {
    fn is_granted_by(self, permission_set: &str) -> bool {
        use Right::*;
        let of_iam = matches!(
            self,
            ReadApplications | WriteApplications | ReadPolicies | WritePolicies
        );
        match permission_set {
            "AllProductsFullAccess" => !of_iam && !matches!(self, ReadOrganization),
            "OrganizationManager" | "OrganizationReadOnly" => matches!(self, ReadOrganization),
            "AllProductsReadOnly" => {
                matches!(self, ReadJobs | ReadSecrets | PullImages | ReadCockpit)
            }
            "ServerlessJobsFullAccess" => matches!(self, ReadJobs | WriteJobs),
            "ServerlessJobsReadOnly" => matches!(self, ReadJobs),
            "SecretManagerFullAccess" => matches!(self, ReadSecrets | WriteSecrets | AccessSecrets),
            "SecretManagerReadOnly" => matches!(self, ReadSecrets),
            "SecretManagerSecretAccess" => matches!(self, AccessSecrets),
            "ContainerRegistryFullAccess" | "ContainerRegistryReadOnly" => {
                matches!(self, PullImages)
            }
            "ObservabilityFullAccess" => matches!(self, ReadCockpit | WriteCockpit),
            "ObservabilityReadOnly" => matches!(self, ReadCockpit),
            "IAMManager" => of_iam,
            "IAMReadOnly" => matches!(self, ReadApplications | ReadPolicies),
            "IAMApplicationManager" => matches!(self, ReadApplications | WriteApplications),
            "IAMPolicyManager" => matches!(self, ReadPolicies | WritePolicies),
            _ => false,
        }
    }

    fn denied(self) -> ApiError {
        let (action, resource) = match self {
            Self::ReadJobs => ("read", "serverless_jobs"),
            Self::WriteJobs => ("write", "serverless_jobs"),
            Self::ReadSecrets => ("read", "secret"),
            Self::WriteSecrets => ("write", "secret"),
            Self::AccessSecrets => ("read", "secret_version_access"),
            Self::PullImages => ("read", "registry_image"),
            Self::ReadCockpit => ("read", "cockpit"),
            Self::WriteCockpit => ("write", "cockpit"),
            Self::ReadApplications => ("read", "application"),
            Self::WriteApplications => ("write", "application"),
            Self::ReadPolicies => ("read", "policy"),
            Self::WritePolicies => ("write", "policy"),
            Self::ReadOrganization => ("read", "organization"),
        };
        ApiError::denied(action, resource)
    }
}

pub struct Caller {
    /// The emulator's own organization.
    home: Uuid,
    /// `None` for the first key, which may do anything.
    rules: Option<Vec<Rule>>,
    /// Whether Jobs has yet to learn that the key may start runs.
    is_too_new: bool,
}

/// The projects that a list covers.
pub struct ListScope {
    home: Uuid,
    project_id: Option<Uuid>,
    organization_id: Option<Uuid>,
}

pub fn authenticate(cloud: &Cloud, secret_key: Option<&str>) -> Result<Caller> {
    let home = cloud.owner.organization_id;
    let secret_key = check::id("key", secret_key.unwrap_or_default())
        .map_err(|_| ApiError::unauthenticated("invalid_argument"))?;
    if secret_key == cloud.owner.secret_key {
        return Ok(Caller {
            home,
            rules: None,
            is_too_new: false,
        });
    }
    let key = cloud
        .api_keys
        .values()
        .find(|key| key.secret_key == secret_key);
    let key = key.ok_or_else(|| ApiError::unauthenticated("not_found"))?;
    if key.expires_at.is_some_and(|time| time <= cloud.now) {
        return Err(ApiError::unauthenticated("expired"));
    }

    let granted = after(key.created_at, cloud.settings.grant_delay) <= cloud.now;
    let principal = Principal::Application(key.application_id);
    let policies = cloud
        .policies
        .values()
        .filter(|it| granted && it.principal == principal);
    // Conditions are not evaluated, so one is never taken to hold.
    let rules = policies
        .flat_map(|it| &it.rules)
        .filter(|rule| rule.condition.is_empty());
    Ok(Caller {
        home,
        rules: Some(rules.cloned().collect()),
        is_too_new: key.created_at > cloud.horizon(Reading::SlowGrants),
    })
}

impl Caller {
    pub fn require_spread_grant(&self) -> Result<()> {
        if self.is_too_new {
            return Err(Right::WriteJobs.denied());
        }
        Ok(())
    }

    pub fn require(&self, right: Right, project_id: Uuid) -> Result<()> {
        self.require_where(right, |scope| match scope {
            Scope::Projects(ids) => ids.contains(&project_id),
            Scope::Organization(id) => holds(self.home, *id, project_id),
        })
    }

    pub fn require_in_organization(&self, right: Right, organization_id: Uuid) -> Result<()> {
        self.require_where(right, |scope| {
            *scope == Scope::Organization(organization_id)
        })
    }

    pub fn require_anywhere(&self, right: Right) -> Result<()> {
        self.require_where(right, |_| true)
    }

    /// What a list's `project_id` and `organization_id` select, whatever the caller's rights.
    pub fn filter_scope(&self, query: &Query) -> Result<ListScope> {
        Ok(ListScope {
            home: self.home,
            project_id: query.id("project_id")?,
            organization_id: query.id("organization_id")?,
        })
    }

    /// The same, with `right` required there. Without a project, that is the whole organization.
    pub fn list_scope(&self, right: Right, query: &Query) -> Result<ListScope> {
        let scope = self.filter_scope(query)?;
        match scope.project_id {
            Some(id) => self.require(right, id)?,
            None => {
                self.require_in_organization(right, scope.organization_id.unwrap_or(self.home))?
            }
        }
        Ok(scope)
    }

    fn require_where(&self, right: Right, covers: impl Fn(&Scope) -> bool) -> Result<()> {
        let grants = |rule: &Rule| {
            covers(&rule.scope)
                && rule
                    .permission_set_names
                    .iter()
                    .any(|set| right.is_granted_by(set))
        };
        match &self.rules {
            Some(rules) if !rules.iter().any(grants) => Err(right.denied()),
            _ => Ok(()),
        }
    }
}

impl ListScope {
    pub fn covers(&self, project_id: Uuid) -> bool {
        self.project_id.is_none_or(|id| id == project_id)
            && self
                .organization_id
                .is_none_or(|id| holds(self.home, id, project_id))
    }
}

/// Every project is in the `home` organization. Any other has only its default project.
fn holds(home: Uuid, organization_id: Uuid, project_id: Uuid) -> bool {
    organization_id == home || organization_id == project_id
}
