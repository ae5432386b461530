//! The attributes of `scwjobs_job_identity`.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use plugin::{Literal, Schema};
use scaleway::GoDuration;

use crate::{
    rules,
    terraform::{Attribute, BareId, ID, PROJECT_ID, REGION, Time},
};

/// A key that is due sooner would be replaced by the plan that follows its apply.
fn long_enough(time: GoDuration) -> Result<(), String> {
    if time.0 < Duration::from_hours(1) {
        return Err("Expected at least 1h. 30 days are \"720h\".".to_owned());
    }
    Ok(())
}

pub static NAME: Attribute<String> = Attribute::<String>::required(
    "name",
    "The name of the application and of its policy. A project has one identity of a name.",
)
.rule(|name| rules::runner_name(name));
pub static PERMISSION_SETS: Attribute<BTreeSet<String>> = Attribute::<BTreeSet<String>>::required(
    "permission_sets",
    "What its jobs may do in the project, such as `ObjectStorageObjectsWrite`. Sets of the whole organization, \
     such as `IAMReadOnly`, cannot be among them.",
)
.rule(|name| rules::permission_set(name));
pub static S3: Attribute<bool> = Attribute::defaulted(
    "s3",
    Literal::Bool(false),
    "Also gives jobs `AWS_ACCESS_KEY_ID`, `AWS_SECRET_ACCESS_KEY`, `AWS_ENDPOINT_URL` and `AWS_REGION`, for Object Storage.",
);
pub static ROTATE_AFTER: Attribute<Option<GoDuration>> = Attribute::<Option<GoDuration>>::optional(
    "rotate_after",
    "The first apply after the key is this old makes a new one. 30 days are `\"720h\"`. If left out: half the life \
     of a key that expires, and otherwise never.",
)
.rule(|&time| long_enough(time));
pub static EXPIRES_AFTER: Attribute<Option<GoDuration>> = Attribute::<Option<GoDuration>>::optional(
    "expires_after",
    "How long a key works, which must be longer than `rotate_after`. A change of ten minutes or more makes a new key. If left out, a key \
     expires only if the organization says so.",
)
.rule(|&time| long_enough(time));
pub static ORGANIZATION_ID: Attribute<BareId> = Attribute::sticky(
    "organization_id",
    "The project's organization. The provider's if left out.",
)
.replaces();
pub static CREDENTIALS: Attribute<BTreeMap<String, String>> = Attribute::output(
    "credentials",
    "What a job's `identity` takes. It holds no secret: for a secret variable it has `<region>/<secret id>/<version>`, \
     and as `valid`, which is no variable, the key's life.",
);
pub static APPLICATION_ID: Attribute<BareId> = Attribute::output(
    "application_id",
    "The application's UUID, for a bucket's policy.",
);
pub static POLICY_ID: Attribute<Option<BareId>> =
    Attribute::output("policy_id", "The policy's UUID.");
pub static ACCESS_KEY: Attribute<Option<String>> =
    Attribute::output("access_key", "The current key's access key.");
pub static EXPIRES_AT: Attribute<Option<Time>> = Attribute::output(
    "expires_at",
    "When the current key expires, or null if it never does.",
);

pub static SCHEMA: Schema = Schema {
    name: "scwjobs_job_identity",
    version: 0,
    description: "An IAM application that jobs act as. Its secret key goes from IAM to Secret Manager, and is in no \
        state or plan. The previous key works until the next rotation, or until it expires. **After a leak, apply with `-replace`.** \
        See [A job's own identity](../guides/identity.md).",
    attributes: &[
        &NAME,
        &PERMISSION_SETS,
        &S3,
        &ROTATE_AFTER,
        &EXPIRES_AFTER,
        &PROJECT_ID,
        &ORGANIZATION_ID,
        &REGION,
        &ID,
        &CREDENTIALS,
        &APPLICATION_ID,
        &POLICY_ID,
        &ACCESS_KEY,
        &EXPIRES_AT,
    ],
};
