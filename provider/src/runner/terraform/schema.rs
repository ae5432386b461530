//! The attributes of `scwjobs_job_runner`. Each one's description is its documentation.

use std::collections::BTreeSet;

use plugin::{Identity, Literal, Object, Schema};
use scaleway::Secret;

use crate::{
    rules,
    terraform::{Attribute, BareId, IDENTITY_ID, Time},
};

pub static NAME: Attribute<String> = Attribute::<String>::defaulted(
    "name",
    Literal::Text("job-runner"),
    "The name of the application and of its policy. A project has one runner of a name.",
)
.rule(|name| rules::runner_name(name));
pub static PROJECT_ID: Attribute<BareId> = Attribute::sticky(
    "project_id",
    "The project whose jobs the key may start. If left out: the provider's when the runner is \
     created, and unchanged from then on.",
);
pub static ORGANIZATION_ID: Attribute<BareId> = Attribute::sticky(
    "organization_id",
    "The project's organization. The provider's if left out.",
)
.replaces();
pub static EXPIRES_AT: Attribute<Option<Time>> = Attribute::sticky(
    "expires_at",
    "When the key expires, in RFC 3339. A change makes a new key. If left out, the key has no \
     expiry unless the organization sets one. An organization can also demand one.",
);
pub static KEY_VERSION: Attribute<Option<i64>> = Attribute::optional(
    "key_version",
    "Any whole number. Changing it, setting it or removing it makes a new key and deletes the old one, \
     in one apply. Do that after a leak, or to get a `secret_key` after an import.",
);
pub static EXTRA_PERMISSION_SETS: Attribute<BTreeSet<String>> =
    Attribute::<BTreeSet<String>>::optional(
        "extra_permission_sets",
        "More permission sets on the project. Those of the whole organization, such as \
         `IAMReadOnly`, cannot be among them. Starting a job that has secrets needs \
         `SecretManagerSecretAccess`, which can read all the project's secrets.",
    )
    .rule(|name| rules::permission_set(name))
    .advice(|name| rules::permission_set_advice(name));
pub static REGISTRY_PROJECT_ID: Attribute<Option<BareId>> = Attribute::optional(
    "registry_project_id",
    "Grants `ContainerRegistryReadOnly` on this project. Starting a job whose image is in \
     Scaleway's registry needs it.",
);
pub static ID: Attribute<BareId> = Attribute::output("id", "The application's UUID.");
pub static APPLICATION_ID: Attribute<BareId> =
    Attribute::output("application_id", "The application's UUID.");
pub static POLICY_ID: Attribute<Option<BareId>> =
    Attribute::output("policy_id", "The policy's UUID.");
pub static ACCESS_KEY: Attribute<Option<String>> =
    Attribute::output("access_key", "The key's access key.");
pub static SECRET_KEY: Attribute<Option<Secret>> = Attribute::output(
    "secret_key",
    "The key's secret key. It is in the Terraform state, and null after an import until `key_version` is set.",
)
.sensitive();

pub static SCHEMA: Schema = Schema {
    name: "scwjobs_job_runner",
    version: 1,
    description: "An IAM application, policy and API key that can start the jobs of one project. Scaleway \
        has no narrower set than `ServerlessJobsFullAccess`, so the key can also edit and delete those jobs.\n\n\
        **After a leak, change `key_version` and apply.** That makes a new key and deletes the old one, and \
        whatever refers to `secret_key` gets the new one later in the same apply. If the apply fails or is \
        killed, apply again: until one succeeds, the old key may still work. `-replace` is refused when the \
        runner or anything that depends on it has `create_before_destroy`, because a project has one runner \
        of a name.",
    attributes: &[
        &NAME,
        &PROJECT_ID,
        &ORGANIZATION_ID,
        &EXPIRES_AT,
        &KEY_VERSION,
        &EXTRA_PERMISSION_SETS,
        &REGISTRY_PROJECT_ID,
        &ID,
        &APPLICATION_ID,
        &POLICY_ID,
        &ACCESS_KEY,
        &SECRET_KEY,
    ],
};

pub static IDENTITY: Identity = Identity {
    attributes: &[&IDENTITY_ID],
    of: |values| {
        let mut identity = Object::default();
        identity.set(&IDENTITY_ID, values.get(&ID)?);
        Ok(identity)
    },
};
