//! The tags on a runner's application and policy. IAM refuses a colon in a tag, so the forms with
//! one are only read.

use scaleway::iam::Entity;
use uuid::Uuid;

/// Followed by the owner: the project on an application, and the application on its policy.
const OWNER_PREFIX: &str = "scwjobs.runner.";
const OLDER_OWNER_PREFIX: &str = "scwjobs:runner=";
/// On an application until its create has finished.
const CREATING: &str = "scwjobs.creating";
const OLDER_CREATING: &str = "scwjobs:creating";

/// Whether the application is a runner of the project `owner`, or the policy that of the application `owner`.
pub fn is_owned_by(entity: &Entity, owner: Uuid) -> bool {
    entity.tags.iter().any(|tag| owner_in(tag) == Some(owner))
}

/// Whether the create that made the application has not finished.
pub fn is_unfinished(application: &Entity) -> bool {
    application.tags.iter().any(|tag| marks_unfinished(tag))
}

/// The tags that an application is created with.
pub fn unfinished(project: Uuid) -> Vec<String> {
    let mut tags = finished(project, &[]);
    tags.push(CREATING.to_owned());
    tags
}

/// The tag that names `owner`, after those of `existing` that others have added.
pub fn finished(owner: Uuid, existing: &[String]) -> Vec<String> {
    let mut tags = existing.to_vec();
    tags.retain(|tag| owner_in(tag).is_none() && !marks_unfinished(tag));
    tags.push(format!("{OWNER_PREFIX}{owner}"));
    tags
}

fn owner_in(tag: &str) -> Option<Uuid> {
    let id = tag
        .strip_prefix(OWNER_PREFIX)
        .or(tag.strip_prefix(OLDER_OWNER_PREFIX))?;
    id.parse().ok()
}

fn marks_unfinished(tag: &str) -> bool {
    tag == CREATING || tag == OLDER_CREATING
}
