//! The tags on a runner's application and policy. IAM refuses a colon in a tag, so the forms with
//! one are only read.

use scaleway::iam::Entity;
use uuid::Uuid;

/// Followed by the project on an application, and by the application on its policy.
const RUNNER: &str = "scwjobs.runner.";
const OLDER_RUNNER: &str = "scwjobs:runner=";
/// On an application until its create has finished.
pub const CREATING: &str = "scwjobs.creating";
const OLDER_CREATING: &str = "scwjobs:creating";

fn subject(tag: &str) -> Option<Uuid> {
    tag.strip_prefix(RUNNER)
        .or(tag.strip_prefix(OLDER_RUNNER))?
        .parse()
        .ok()
}

fn marks_unfinished(tag: &str) -> bool {
    tag == CREATING || tag == OLDER_CREATING
}

/// Whether the application is a runner on this project, or the policy that of this application.
pub fn is_tagged(entity: &Entity, with: Uuid) -> bool {
    entity.tags.iter().any(|tag| subject(tag) == Some(with))
}

pub fn is_unfinished(application: &Entity) -> bool {
    application.tags.iter().any(|tag| marks_unfinished(tag))
}

/// This provider's tag for `id`, and whatever others have added to `existing`.
pub fn tags(id: Uuid, existing: Option<&Entity>) -> Vec<String> {
    let theirs = existing.into_iter().flat_map(|entity| &entity.tags);
    let theirs = theirs.filter(|tag| subject(tag).is_none() && !marks_unfinished(tag));
    theirs.cloned().chain([format!("{RUNNER}{id}")]).collect()
}
