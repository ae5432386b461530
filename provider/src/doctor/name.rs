//! The names of a doctor's objects. They are all that tells a later doctor what it may remove, so their form
//! must stay readable.

use std::fmt;

use scaleway::Region;
use uuid::Uuid;

use crate::platform::{digest, nonce};

const PREFIX: &str = "scwjobs-doctor-";
const NONCE_LENGTH: usize = 8;

/// `scwjobs-doctor-`, eight hex digits that stand for the project and region, and eight random ones.
///
/// It is the name of the job that shows the doctor to be at work, and the start of all its other names. IAM
/// objects belong to no project, so the first digits say where that job is.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct DoctorName(String);

fn prefix_in(project: Uuid, region: &Region) -> String {
    format!("{PREFIX}{:.8}", digest(&(project, region.to_string())))
}

impl DoctorName {
    pub(super) const LENGTH: usize = PREFIX.len() + 2 * NONCE_LENGTH;

    /// No two are alike.
    pub fn new(project: Uuid, region: &Region) -> Self {
        Self(format!("{}{}", prefix_in(project, region), nonce()))
    }

    /// The doctor of this project and region that gave an object this name, if one did.
    pub(super) fn behind(object_name: &str, project: Uuid, region: &Region) -> Option<Self> {
        let prefix = prefix_in(project, region);
        let rest = object_name.strip_prefix(&prefix)?;
        let (nonce, purpose) = rest.split_at_checked(NONCE_LENGTH)?;
        let is_nonce = nonce.bytes().all(|digit| digit.is_ascii_hexdigit());
        let ends_there = purpose.is_empty() || purpose.starts_with('-');
        (is_nonce && ends_there).then(|| Self(format!("{prefix}{nonce}")))
    }

    /// The name of one of its objects. `purpose` has up to 18 letters and hyphens.
    pub(super) fn of(&self, purpose: &str) -> String {
        format!("{self}-{purpose}")
    }

    pub(super) fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for DoctorName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_doctors_name_in_this_project_and_region_is_recognised() {
        let project = "11111111-2222-4333-8444-555555555555".parse().unwrap();
        let region = Region::default();
        let behind = |name: &str| DoctorName::behind(name, project, &region);
        // The start of what `sha256sum` gives for the JSON list of the two.
        let ours = "scwjobs-doctor-8cb420680000abcd";
        for name in [ours.to_owned(), format!("{ours}-retries")] {
            assert_eq!(behind(&name).unwrap().as_str(), ours);
        }
        for name in [
            "scwjobs-doctor-",
            "scwjobs-doctor-notes",
            "scwjobs-doctor-20261226",
            "scwjobs-doctor-8cb420680000abcde",
            "scwjobs-doctor-8cb42068not-ours",
            "scwjobs-doctor-8cb420680000abcé",
            &format!("my-{ours}"),
            DoctorName::new(Uuid::nil(), &region).as_str(),
            DoctorName::new(project, &"nl-ams".parse().unwrap()).as_str(),
        ] {
            assert_eq!(behind(name), None, "{name}");
        }
    }
}
