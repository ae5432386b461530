//! Jobs by a pattern of their names, such as `app-*`.

use glob::Pattern;
use scaleway::jobs::Definition;

use super::{Error, Result, names};
use crate::platform::Platform;

/// `None` if the text is a name or an id, neither of which has a pattern's characters.
///
/// # Errors
/// If it has them, and is no pattern.
pub fn pattern(text: &str) -> Result<Option<Pattern>> {
    if !text.contains(['*', '?', '[']) {
        return Ok(None);
    }
    let parsed = Pattern::new(text).map_err(|error| Error::InvalidPattern {
        pattern: text.to_owned(),
        reason: error.msg,
    });
    parsed.map(Some)
}

/// The default project's jobs that match, in the order of their names.
///
/// # Errors
/// If there is none.
pub async fn matching(platform: &Platform, pattern: &Pattern) -> Result<Vec<Definition>> {
    let project = platform.default_project()?;
    let mut jobs = names::list(platform, project).await?;
    jobs.retain(|job| pattern.matches(&job.name));
    jobs.sort_by(|a, b| a.name.cmp(&b.name));
    if jobs.is_empty() {
        return Err(Error::NoMatch {
            pattern: pattern.to_string(),
            project,
            region: platform.region().clone(),
        });
    }
    Ok(jobs)
}
