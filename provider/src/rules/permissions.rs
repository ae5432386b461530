//! The permission sets that a runner or an identity may be given.

use super::Verdict;

/// The permission sets that Scaleway documents as applying to an organization, never to a project.
const ORGANIZATION_SETS: &[&str] = &[
    "AbuseTicketManager",
    "AuditTrailExportDelete",
    "AuditTrailExportRead",
    "AuditTrailFullAccess",
    "AuditTrailReadOnly",
    "BillingManager",
    "BillingReadOnly",
    "EnvironmentalImpactReadOnly",
    "IAMApplicationManager",
    "IAMApplicationReadOnly",
    "IAMGroupManager",
    "IAMGroupReadOnly",
    "IAMManager",
    "IAMPolicyManager",
    "IAMPolicyReadOnly",
    "IAMReadOnly",
    "IAMUserManager",
    "IAMUserReadOnly",
    "NotificationManagerFullAccess",
    "NotificationManagerReadOnly",
    "OrganizationManager",
    "OrganizationReadOnly",
    "ProjectManager",
    "ProjectReadOnly",
    "SupportTicketManager",
    "SupportTicketReadOnly",
];

/// What to do about a permission set of the whole organization, whether this module or IAM refuses it.
pub const ORGANIZATION_SET_REMEDY: &str = "These sets apply to one project, and Scaleway does \
    not mix them with those of the whole organization. Remove that set, and if the key needs it, give \
    it a policy of its own on this resource's `application_id`.";

/// Accepts any name but that of a set which is known to apply to the whole organization.
pub fn permission_set(name: &str) -> Verdict {
    if name.is_empty() {
        return Err(
            "Expected the name of a permission set, such as SecretManagerSecretAccess.".to_owned(),
        );
    }
    if ORGANIZATION_SETS.contains(&name) {
        return Err(format!(
            "{name} applies to the whole organization. {ORGANIZATION_SET_REMEDY}"
        ));
    }
    Ok(())
}

/// Warns of a name that is not one word, as all of Scaleway's are.
pub fn permission_set_advice(name: &str) -> Option<String> {
    if name.chars().all(|c| c.is_ascii_alphanumeric()) {
        return None;
    }
    Some(format!(
        "Scaleway may refuse {name:?}: each of its permission sets is one word, such as \
         SecretManagerSecretAccess."
    ))
}
