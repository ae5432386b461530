//! Tells a change that was made by hand and then configured from one under `ignore_changes`. No I/O.
//!
//! A plan is given the job's own value in both cases. Only validation, which comes just before it, sees what is written.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use plugin::{Declared, Object, Plan};

use super::schema::*;
use crate::{
    job::{Job, fingerprint::REFERENCES},
    platform::digest,
    terraform::{PROJECT_ID, REGION},
};

/// The fields of the fingerprint, each with its argument.
static FIELDS: [(&str, &dyn Declared); 5] = [
    ("image", &IMAGE),
    ("command", &COMMAND),
    ("args", &ARGS),
    ("env", &ENV),
    (REFERENCES, &SECRET_REFERENCE),
];

/// What a plan makes of changes by hand.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Drift {
    /// None counts.
    None,
    /// One moves the fingerprint.
    Counted,
    /// The image is ignored, and what is written in its place is known only at the apply.
    Undecided,
}

/// Those arguments of each job that this process has validated, by [`address`].
#[derive(Default)]
pub struct Written(Mutex<BTreeMap<String, Vec<Object>>>);

impl Written {
    /// Takes note of a configuration that is being validated.
    pub fn note(&self, config: &Object) {
        let mut arguments = Object::default();
        for (_, argument) in FIELDS {
            arguments.copy(argument, config);
        }
        let mut jobs = self.0.lock();
        jobs.entry(address(config)).or_default().push(arguments);
    }

    /// Has `job`, which is the plan's prior, count each change by hand that is now written too.
    pub fn count_drift(&self, plan: &Plan, job: &mut Job) -> Drift {
        let jobs = self.0.lock();
        let (Some(prior), Some(written)) = (&plan.prior, jobs.get(&address(&plan.config))) else {
            return Drift::None;
        };
        let mut drift = Drift::None;
        for (field, argument) in FIELDS {
            if !plan.planned.agrees_with(&prior.values, argument) || !job.has_new_drift_in(field) {
                continue;
            }
            let is_written = |each: &Object| each.agrees_with(&plan.config, argument);
            if written.iter().any(is_written) {
                job.count_drift_in(field);
                drift = drift.max(Drift::Counted);
            } else if field == "image" && written.iter().any(|each| !each.is_known(argument)) {
                // Not a variable, which may hold a `timestamp()` and so be unknown at every plan.
                drift = Drift::Undecided;
            }
        }
        drift
    }
}

/// Stands in for the resource's address, which Terraform does not give.
fn address(config: &Object) -> String {
    let parts: [&dyn Declared; 3] = [&NAME, &PROJECT_ID, &REGION];
    digest(&parts.map(|part| config.text(part.about().name)))
}
