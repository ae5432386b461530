//! The two things that are made of an application, a policy and keys.

use std::{collections::BTreeSet, fmt};

/// The narrowest permission set that can start a job.
pub const JOBS_ACCESS: &str = "ServerlessJobsFullAccess";

/// What an application is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    /// It starts jobs from outside, with a key that the state holds.
    Runner,
    /// Jobs act as it, with a key that only Secret Manager holds.
    Identity,
}

impl Purpose {
    /// What it is granted on its project, whatever else is asked for.
    pub fn permission_sets(self) -> BTreeSet<String> {
        match self {
            Self::Runner => BTreeSet::from([JOBS_ACCESS.to_owned()]),
            Self::Identity => BTreeSet::new(),
        }
    }

    /// On all three objects. A key that is in no record is deleted only if it carries this.
    pub fn description(self) -> &'static str {
        match self {
            Self::Runner => "Starts Serverless Jobs. Managed by Terraform (scwjobs).",
            Self::Identity => "The identity of Serverless Jobs. Managed by Terraform (scwjobs).",
        }
    }
}

/// As it stands in messages, and in tags in users' accounts.
impl fmt::Display for Purpose {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Runner => "runner",
            Self::Identity => "identity",
        })
    }
}
