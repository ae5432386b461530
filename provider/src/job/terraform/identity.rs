//! The checks of a job's `identity`. Its names are known in a plan, even while its key is not.

use plugin::{Declared, Diagnostic, Object, error};
use scaleway::jobs::Target;

use super::schema::IDENTITY;
use crate::{
    job::credentials,
    platform::job_key,
    terraform::{PROJECT_ID, REGION},
};

/// Refuses a map that no identity has given.
pub fn check_whole(config: &Object) -> Result<(), Diagnostic> {
    let mut entries = config.partial_map(&IDENTITY);
    if entries.is_empty() {
        return Ok(());
    }
    let mut names = credentials::names(credentials::has_s3(entries.keys()));
    let is_whole = names.all(|name| match entries.remove(name) {
        Some(Some(text)) if credentials::is_secret(name) => credentials::pointer(&text).is_some(),
        entry => entry.is_some(),
    });
    if is_whole && entries.is_empty() {
        return Ok(());
    }
    let detail = "Give it the `credentials` of a scwjobs_job_identity, as they are.";
    Err(error("Invalid identity", detail, IDENTITY.path()))
}

/// Refuses an identity of another project or region, where it would not see that the job uses its key.
pub fn check_place(planned: &Object) -> Result<(), Diagnostic> {
    let mut entries = planned.partial_map(&IDENTITY);
    let region = planned.peek(&REGION).map(|region| region.to_string());
    let project = planned.peek(&PROJECT_ID).map(|project| project.to_string());
    for (place, variable, own) in [
        ("region", job_key::REGION, region),
        ("project", job_key::PROJECT, project),
    ] {
        if let (Some(own), Some(Some(other))) = (own, entries.remove(variable))
            && own != other
        {
            let detail = format!(
                "The job is in the {place} {own}, and its identity in {other}. Give it an identity of its own {place}."
            );
            return Err(error(
                format!("Identity of another {place}"),
                detail,
                IDENTITY.path(),
            ));
        }
    }
    Ok(())
}

/// The variables that the identity gives.
pub fn targets(values: &Object) -> impl Iterator<Item = Target> {
    let names = values.partial_map(&IDENTITY).into_keys();
    names
        .filter(|name| name != credentials::VALID)
        .map(Target::Variable)
}

/// How many of those come by reference.
pub fn reference_count(values: &Object) -> usize {
    targets(values)
        .filter(|target| credentials::is_secret(target.as_str()))
        .count()
}
