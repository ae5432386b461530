//! Other people in the account: what they own, and what they do to the fleet behind Terraform's back.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use proptest::{prelude::*, sample::select};
use scwjobs_emulator::Emulator;
use serde_json::{Value as Json, json};

use super::fleet::{FOREIGN_VALUE, index_of};
use crate::{
    platform::note,
    testing::{JOBS, SECRETS, seed_job},
    tests::{live_secrets, live_versions, target_of, text},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    ReplaceSecretTags,
    DeleteSecret,
    DisableVersion,
    DeleteVersion,
    /// Wires one of the fleet's versions to somebody else's job.
    BorrowVersion,
    DeleteReference,
    RepointReference,
    ChangeImage,
    SwitchOffSchedule,
    RemoveNote,
    GarbleNote,
    DeleteJob,
    DeleteTrigger,
    ReplaceApplicationTags,
    DeleteKey,
}

impl Kind {
    pub const ALL: [Self; 15] = [
        Self::ReplaceSecretTags,
        Self::DeleteSecret,
        Self::DisableVersion,
        Self::DeleteVersion,
        Self::BorrowVersion,
        Self::DeleteReference,
        Self::RepointReference,
        Self::ChangeImage,
        Self::SwitchOffSchedule,
        Self::RemoveNote,
        Self::GarbleNote,
        Self::DeleteJob,
        Self::DeleteTrigger,
        Self::ReplaceApplicationTags,
        Self::DeleteKey,
    ];
}

/// Something that is done to the nth object of its kind, counted round and round.
#[derive(Clone, Copy, Debug)]
pub struct Damage(pub Kind, pub usize);

impl Damage {
    pub fn any() -> impl Strategy<Value = Self> {
        let kind = prop_oneof![1 => Just(Kind::ReplaceSecretTags), 4 => select(Kind::ALL.to_vec())];
        (kind, 0..8_usize).prop_map(|(kind, nth)| Self(kind, nth))
    }
}

/// What others own, and what they have broken. None of it is the provider's doing.
#[derive(Default)]
pub struct Others {
    pub job: String,
    pub secret: String,
    /// The secrets that they have deleted.
    pub deleted_secrets: BTreeSet<String>,
    /// The versions that they have disabled or deleted, by secret and revision.
    pub broken_versions: BTreeSet<(String, String)>,
    /// The references that they have deleted since the last good apply, by job and target.
    pub deleted_references: BTreeSet<(String, String)>,
    /// The access keys that were deleted or revoked on purpose.
    pub revoked_keys: BTreeSet<String>,
}

impl Others {
    /// Makes a job and a secret that are not the fleet's. The secret is in the provider's folder.
    pub fn move_in(emulator: &Emulator) -> Self {
        let new = json!({ "name": "theirs", "path": "/scwjobs", "project_id": emulator.account().project_id });
        let (_, secret) = emulator.call("POST", &format!("{SECRETS}/secrets"), new);
        let secret = text(&secret["id"]).to_owned();
        let version = json!({ "data": BASE64_STANDARD.encode(FOREIGN_VALUE) });
        emulator.call(
            "POST",
            &format!("{SECRETS}/secrets/{secret}/versions"),
            version,
        );
        Self {
            job: seed_job(emulator, json!({})).to_string(),
            secret,
            ..Self::default()
        }
    }

    pub fn have_broken(&self, secret: &str, revision: &str) -> bool {
        self.deleted_secrets.contains(secret)
            || self
                .broken_versions
                .contains(&(secret.to_owned(), revision.to_owned()))
    }

    /// Does the damage, and tells whether there was anything to do it to.
    pub fn inflict(&mut self, emulator: &Emulator, Damage(kind, nth): Damage) -> bool {
        let candidates = self.candidates(emulator, kind);
        if candidates.is_empty() {
            return false;
        }
        let victim = &candidates[nth % candidates.len()];
        let field = |name: &str| {
            victim[name]
                .as_str()
                .map_or_else(|| victim[name].to_string(), str::to_owned)
        };
        let call = |method, path: String, body| drop(emulator.call(method, &path, body));
        let secret = format!("{SECRETS}/secrets/{}", field("id"));
        let version = format!(
            "{SECRETS}/secrets/{}/versions/{}",
            field("secret_id"),
            field("revision")
        );
        let job = format!("{JOBS}/job-definitions/{}", field("id"));
        let other_tags = json!({ "tags": ["team-data"] });
        match kind {
            Kind::ReplaceSecretTags => call("PATCH", secret, other_tags),
            Kind::DeleteSecret => {
                self.deleted_secrets.insert(field("id"));
                call("DELETE", secret, Json::Null);
            }
            Kind::DisableVersion => {
                self.broken_versions
                    .insert((field("secret_id"), field("revision")));
                call("POST", format!("{version}/disable"), json!({}));
            }
            Kind::DeleteVersion => {
                self.broken_versions
                    .insert((field("secret_id"), field("revision")));
                call("DELETE", version, Json::Null);
            }
            Kind::BorrowVersion => wire(
                emulator,
                &self.job,
                &format!("V{nth}"),
                &field("secret_id"),
                &field("revision"),
            ),
            Kind::DeleteReference | Kind::RepointReference => {
                self.deleted_references
                    .insert((field("job_definition_id"), target_of(victim).to_owned()));
                call(
                    "DELETE",
                    format!("{JOBS}/secrets/{}", field("secret_id")),
                    Json::Null,
                );
                if kind == Kind::RepointReference {
                    wire(
                        emulator,
                        &field("job_definition_id"),
                        target_of(victim),
                        &self.secret,
                        "latest",
                    );
                }
            }
            Kind::ChangeImage => call("PATCH", job, json!({ "image_uri": "example/hotfix:1" })),
            Kind::SwitchOffSchedule => call(
                "PATCH",
                job,
                json!({ "cron_schedule": { "schedule": null, "timezone": null } }),
            ),
            Kind::RemoveNote | Kind::GarbleNote => {
                let mut variables = victim["environment_variables"].clone();
                let note = variables.as_object_mut().unwrap().remove(note::VARIABLE);
                if let Some(note) = note.filter(|_| kind == Kind::GarbleNote) {
                    variables[note::VARIABLE] = text(&note).replace("serial", "cereal").into();
                }
                call("PATCH", job, json!({ "environment_variables": variables }));
            }
            Kind::DeleteJob => call("DELETE", job, Json::Null),
            Kind::DeleteTrigger => call(
                "DELETE",
                format!("{JOBS}/triggers/{}", field("id")),
                Json::Null,
            ),
            Kind::ReplaceApplicationTags => call(
                "PATCH",
                format!("/iam/v1alpha1/applications/{}", field("id")),
                other_tags,
            ),
            Kind::DeleteKey => {
                self.revoked_keys.insert(field("access_key"));
                let key = format!("/iam/v1alpha1/api-keys/{}", field("access_key"));
                call("DELETE", key, Json::Null);
            }
        }
        true
    }

    /// The fleet's objects to which this can be done.
    fn candidates(&self, emulator: &Emulator, kind: Kind) -> Vec<Json> {
        let cloud = emulator.snapshot();
        let mut all = match kind {
            Kind::ReplaceSecretTags | Kind::DeleteSecret => {
                live_secrets(&cloud).into_iter().cloned().collect()
            }
            Kind::DisableVersion | Kind::DeleteVersion => {
                live_versions(&cloud).into_iter().cloned().collect()
            }
            // An identity whose key another job has is not destroyed.
            Kind::BorrowVersion => {
                let mut versions = live_versions(&cloud);
                versions.retain(|it| !text(&it["description"]).contains("access_key"));
                versions.into_iter().cloned().collect()
            }
            Kind::DeleteReference | Kind::RepointReference => cloud.references,
            Kind::ChangeImage
            | Kind::SwitchOffSchedule
            | Kind::RemoveNote
            | Kind::GarbleNote
            | Kind::DeleteJob => cloud
                .definitions
                .into_iter()
                .filter(|job| index_of(job).is_some())
                .collect(),
            Kind::DeleteTrigger => cloud.triggers,
            Kind::ReplaceApplicationTags => cloud.applications,
            Kind::DeleteKey => cloud.api_keys,
        };
        all.retain(|each| {
            each["id"] != self.secret
                && each["secret_id"] != self.secret
                && each["job_definition_id"] != self.job
        });
        all
    }
}

fn wire(emulator: &Emulator, job: &str, target: &str, secret: &str, version: &str) {
    let mut entry = json!({ "secret_manager_id": secret, "secret_manager_version": version });
    entry[if target.starts_with('/') {
        "path"
    } else {
        "env_var_name"
    }] = target.into();
    emulator.call(
        "POST",
        &format!("{JOBS}/secrets"),
        json!({ "job_definition_id": job, "secrets": [entry] }),
    );
}
