//! The attributes and the identity of `scwjobs_secret_wiring`.

use plugin::{Declared, Failure, Identity, Object, Result, Schema};
use scaleway::{Id, jobs::Target};

use crate::{
    references::terraform::{environment, file, target},
    rules,
    secret_store::terraform::{VALUE, VALUE_BASE64, VALUE_WO, VALUE_WO_VERSION},
    terraform::{self, Attribute, BareId, IDENTITY_REGION, JOB_DEFINITION_ID, own_id},
};

pub static ENVIRONMENT: Attribute<Option<String>> = environment().replaces();
pub static FILE: Attribute<Option<String>> = file().replaces();
pub static SECRET_ID: Attribute<Option<Id>> = Attribute::optional(
    "secret_id",
    "An existing secret in the job's region, in place of a value. It is never changed or deleted.",
);
pub static SECRET_VERSION: Attribute<Option<String>> = Attribute::<Option<String>>::optional(
    "secret_version",
    "The version of `secret_id`: a revision number, `latest_enabled`, or `latest` if left out.",
)
.rule(|version| rules::secret_version(version));
pub static ID: Attribute<Option<Id>> = terraform::ID.as_output(
    "`<region>/<uuid>` of the job's reference. It changes when the reference is made again.",
);
pub static REVISION: Attribute<Option<i64>> = Attribute::output(
    "revision",
    "The version that the job gets. Null for `latest`.",
);

pub static SCHEMA: Schema = Schema {
    name: "scwjobs_secret_wiring",
    version: 1,
    description: "One secret variable or file of a job that is defined elsewhere, such as in another unit or by the official provider.",
    attributes: &[
        &JOB_DEFINITION_ID,
        &ENVIRONMENT,
        &FILE,
        &VALUE,
        &VALUE_BASE64,
        &VALUE_WO,
        &VALUE_WO_VERSION,
        &SECRET_ID,
        &SECRET_VERSION,
        &ID,
        &REVISION,
    ],
};
pub static CHOICES: [&dyn Declared; 4] = [&VALUE, &VALUE_BASE64, &VALUE_WO, &SECRET_ID];

pub static IDENTITY_JOB: Attribute<BareId> =
    Attribute::required("job_definition_id", "The job's UUID.");
pub static IDENTITY_TARGET: Attribute<String> =
    Attribute::required("target", "The variable's name, or the file's path.");
pub static IDENTITY: Identity = Identity {
    attributes: &[&IDENTITY_JOB, &IDENTITY_TARGET, &IDENTITY_REGION],
    of: |values| {
        let mut identity = Object::default();
        identity.set(&IDENTITY_JOB, BareId(values.get(&JOB_DEFINITION_ID)?.uuid));
        identity.set(&IDENTITY_TARGET, known_target(values)?);
        identity.set(&IDENTITY_REGION, own_id(values)?.region);
        Ok(identity)
    },
};

/// The variable or path of a stored or applied wiring, which always has one.
pub fn known_target(values: &Object) -> Result<Target> {
    target(values).ok_or_else(|| Failure::bug("A wiring has neither `environment` nor `file`."))
}
