//! Tells a change that was made by hand and then configured from one under `ignore_changes`. No I/O.
//!
//! A plan is given the job's own value in both cases. Only validation, which comes just before it, sees what is written.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use plugin::{Declared, Object, Plan};

use super::schema::*;
use crate::{
    job::fingerprint::REFERENCES,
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

    /// The fields that are written just as the job has them.
    pub fn as_the_job_has(&self, plan: &Plan) -> Vec<&'static str> {
        let jobs = self.0.lock();
        let (Some(prior), Some(written)) = (&plan.prior, jobs.get(&address(&plan.config))) else {
            return Vec::new();
        };
        let is_so = |argument: &dyn Declared| {
            let is_written = |each: &Object| each.agrees_with(&plan.config, argument);
            written.iter().any(is_written) && plan.planned.agrees_with(&prior.values, argument)
        };
        let fields = FIELDS.into_iter().filter(|&(_, argument)| is_so(argument));
        fields.map(|(field, _)| field).collect()
    }
}

/// Stands in for the resource's address, which Terraform does not give.
fn address(config: &Object) -> String {
    let parts: [&dyn Declared; 3] = [&NAME, &PROJECT_ID, &REGION];
    digest(&parts.map(|part| config.text(part.about().name)))
}
