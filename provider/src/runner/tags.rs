//! The tags on a runner's application and policy. IAM refuses a colon in a tag, so the forms with
//! one are only read.

use scaleway::iam::Entity;
use uuid::Uuid;

use super::Purpose;

/// Followed by the owner, like [`owner_prefix`].
const OLDER_OWNER_PREFIX: &str = "scwjobs:runner=";
/// On an application until its create has finished.
const CREATING: &str = "scwjobs.creating";
const OLDER_CREATING: &str = "scwjobs:creating";

/// Whether the application is a runner of the project `owner`, or the policy that of the application `owner`.
pub fn is_owned_by(entity: &Entity, purpose: Purpose, owner: Uuid) -> bool {
    entity
        .tags
        .iter()
        .any(|tag| owner_in(tag, purpose) == Some(owner))
}

/// The project of an application, if its tags name one.
pub fn project_of(application: &Entity, purpose: Purpose) -> Option<Uuid> {
    application
        .tags
        .iter()
        .find_map(|tag| owner_in(tag, purpose))
}

/// Whether the create that made the application has not finished.
pub fn is_unfinished(application: &Entity) -> bool {
    application.tags.iter().any(|tag| marks_unfinished(tag))
}

/// The tags that an application is created with.
pub fn unfinished(purpose: Purpose, project: Uuid) -> Vec<String> {
    let mut tags = finished(purpose, project, &[]);
    tags.push(CREATING.to_owned());
    tags
}

/// The tag that names `owner`, after those of `existing` that others have added.
pub fn finished(purpose: Purpose, owner: Uuid, existing: &[String]) -> Vec<String> {
    let mut tags = existing.to_vec();
    tags.retain(|tag| owner_in(tag, purpose).is_none() && !marks_unfinished(tag));
    tags.push(format!("{}{owner}", owner_prefix(purpose)));
    tags
}

/// Followed by the owner: the project on an application, and the application on its policy.
fn owner_prefix(purpose: Purpose) -> String {
    format!("scwjobs.{purpose}.")
}

fn owner_in(tag: &str, purpose: Purpose) -> Option<Uuid> {
    let older = tag
        .strip_prefix(OLDER_OWNER_PREFIX)
        .filter(|_| purpose == Purpose::Runner);
    tag.strip_prefix(&owner_prefix(purpose))
        .or(older)?
        .parse()
        .ok()
}

fn marks_unfinished(tag: &str) -> bool {
    tag == CREATING || tag == OLDER_CREATING
}
