//! A configuration of jobs with all that goes with them, and the edits that a team makes to it.

use std::collections::BTreeMap;

use proptest::{option, prelude::*, sample::select};
use serde_json::{Value as Json, json};

use super::terraform::{Address, Block, reference};

/// How many jobs a fleet has at most.
pub const JOBS: usize = 3;
/// How many shared secrets it has at most.
pub const SECRETS: usize = 2;
/// The value of the one secret that somebody else owns.
pub const FOREIGN_VALUE: &str = "theirs";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fleet {
    pub jobs: BTreeMap<usize, Job>,
    pub secrets: BTreeMap<usize, SharedSecret>,
    pub runner: Option<Runner>,
    /// No edit removes it, as that takes an apply of its own.
    pub identity: Option<Identity>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Job {
    pub name: String,
    pub release: u8,
    pub is_scheduled: bool,
    /// Its trigger follows.
    pub is_paused: bool,
    /// By variable or path.
    pub entries: BTreeMap<&'static str, Entry>,
    pub write_only_version: u8,
    /// A separate wiring, with its variable or path.
    pub wiring: Option<(&'static str, Entry)>,
    /// The minute at which a separate trigger fires.
    pub trigger: Option<u8>,
    pub run: Option<Run>,
    pub has_identity: bool,
}

/// The ways to give a job a value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Entry {
    Plain(u8),
    /// In `secret_env`, in `files`, or as a wiring's `value`.
    Own(u8),
    /// In `secret_wiring`.
    FromAnotherUnit(u8),
    WriteOnly,
    Shared(usize),
    Foreign,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Run {
    OnFingerprint,
    /// Triggered by the image, which is also its `idempotency_key`.
    KeyedOnImage,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct SharedSecret {
    pub label: u8,
    pub value: u8,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Runner {
    pub label: u8,
    pub key_version: u8,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Identity {
    pub has_s3: bool,
    /// A new lifetime takes a new key.
    pub extra_days: u8,
}

/// An edit of a job or a secret that is not there adds it first.
#[derive(Clone, Debug)]
pub enum Edit {
    /// Gives a job a schedule, a run, and a value of each kind.
    FillJob(usize),
    RemoveJob(usize),
    SetRelease(usize, u8),
    SetSchedule(usize, bool),
    SetPaused(usize, bool),
    SetEntry(usize, &'static str, Option<Entry>),
    SetWriteOnlyVersion(usize, u8),
    SetWiring(usize, Option<(&'static str, Entry)>),
    SetTrigger(usize, Option<u8>),
    SetRun(usize, Option<Run>),
    SwapNames(usize, usize),
    RotateSecret(usize, u8),
    RenameSecret(usize, u8),
    RemoveSecret(usize),
    SetRunner(Option<Runner>),
    GiveIdentity(usize, bool),
    SetIdentity(Identity),
}

impl Edit {
    pub fn any() -> impl Strategy<Value = Self> {
        let job = || 0..JOBS;
        let secret = || 0..SECRETS;
        let value = || 0..4_u8;
        let for_a_file = move || {
            prop_oneof![
                3 => value().prop_map(Entry::Own),
                2 => secret().prop_map(Entry::Shared),
                1 => Just(Entry::Foreign),
            ]
        };
        let for_a_variable = prop_oneof![
            4 => for_a_file(),
            1 => value().prop_map(Entry::Plain),
            1 => value().prop_map(Entry::FromAnotherUnit),
            1 => Just(Entry::WriteOnly),
        ];
        let wiring = (
            select(vec!["W", "/w"]),
            prop_oneof![4 => for_a_file(), 1 => Just(Entry::WriteOnly)],
        );
        let run = select(vec![Run::OnFingerprint, Run::KeyedOnImage]);
        let runner =
            (0..2_u8, 0..3_u8).prop_map(|(label, key_version)| Runner { label, key_version });
        prop_oneof![
            3 => job().prop_map(Self::FillJob),
            1 => job().prop_map(Self::RemoveJob),
            4 => (job(), value()).prop_map(|(job, release)| Self::SetRelease(job, release)),
            1 => (job(), any::<bool>()).prop_map(|(job, is_on)| Self::SetSchedule(job, is_on)),
            8 => (job(), select(vec!["A", "B", "C"]), option::weighted(0.8, for_a_variable))
                .prop_map(|(job, name, entry)| Self::SetEntry(job, name, entry)),
            2 => (job(), option::weighted(0.7, for_a_file())).prop_map(|(job, entry)| Self::SetEntry(job, "/f", entry)),
            1 => (job(), value()).prop_map(|(job, version)| Self::SetWriteOnlyVersion(job, version)),
            3 => (job(), option::weighted(0.8, wiring)).prop_map(|(job, wiring)| Self::SetWiring(job, wiring)),
            2 => (job(), option::weighted(0.7, value())).prop_map(|(job, minute)| Self::SetTrigger(job, minute)),
            2 => (job(), option::weighted(0.8, run)).prop_map(|(job, run)| Self::SetRun(job, run)),
            1 => (job(), job()).prop_map(|(one, other)| Self::SwapNames(one, other)),
            3 => (secret(), value()).prop_map(|(secret, value)| Self::RotateSecret(secret, value)),
            2 => (secret(), value()).prop_map(|(secret, label)| Self::RenameSecret(secret, label)),
            1 => secret().prop_map(Self::RemoveSecret),
            2 => option::weighted(0.8, runner).prop_map(Self::SetRunner),
            3 => (job(), prop::bool::weighted(0.8)).prop_map(|(job, has_it)| Self::GiveIdentity(job, has_it)),
            4 => (any::<bool>(), value()).prop_map(|(has_s3, extra_days)| Self::SetIdentity(Identity { has_s3, extra_days })),
        ]
    }
}

impl Fleet {
    pub fn edited(&self, edits: &[Edit]) -> Self {
        let mut fleet = self.clone();
        for edit in edits {
            fleet.edit(edit);
        }
        fleet
    }

    fn edit(&mut self, edit: &Edit) {
        match *edit {
            Edit::FillJob(index) => {
                let job = self.job(index);
                job.is_scheduled = true;
                job.run.get_or_insert(Run::OnFingerprint);
                job.entries.extend([
                    ("A", Entry::Own(0)),
                    ("B", Entry::WriteOnly),
                    ("C", Entry::Shared(0)),
                ]);
            }
            Edit::RemoveJob(job) => drop(self.jobs.remove(&job)),
            Edit::SetRelease(job, release) => self.job(job).release = release,
            Edit::SetSchedule(job, is_on) => self.job(job).is_scheduled = is_on,
            Edit::SetPaused(job, is_paused) => self.job(job).is_paused = is_paused,
            Edit::SetEntry(job, target, entry) => {
                let entries = &mut self.job(job).entries;
                entries.remove(target);
                entries.extend(entry.map(|entry| (target, entry)));
            }
            Edit::SetWriteOnlyVersion(job, version) => self.job(job).write_only_version = version,
            Edit::SetWiring(job, wiring) => self.job(job).wiring = wiring,
            Edit::SetTrigger(job, minute) => self.job(job).trigger = minute,
            Edit::SetRun(job, run) => self.job(job).run = run,
            Edit::SwapNames(one, other) => {
                let name = self.job(one).name.clone();
                self.job(one).name = std::mem::replace(&mut self.job(other).name, name);
            }
            Edit::RotateSecret(secret, value) => {
                self.secrets.entry(secret).or_default().value = value
            }
            Edit::RenameSecret(secret, label) => {
                self.secrets.entry(secret).or_default().label = label
            }
            Edit::RemoveSecret(secret) => {
                self.secrets.remove(&secret);
                for job in self.jobs.values_mut() {
                    job.entries
                        .retain(|_, entry| *entry != Entry::Shared(secret));
                    job.wiring
                        .take_if(|(_, entry)| *entry == Entry::Shared(secret));
                }
            }
            Edit::SetRunner(runner) => self.runner = runner,
            Edit::GiveIdentity(job, has_it) => {
                self.identity.get_or_insert_default();
                self.job(job).has_identity = has_it;
                self.job(job).is_scheduled |= has_it;
            }
            Edit::SetIdentity(identity) => self.identity = Some(identity),
        }
        for (_, entry) in self.jobs.values().flat_map(Job::all_entries) {
            if let Entry::Shared(secret) = entry {
                self.secrets.entry(secret).or_default();
            }
        }
    }

    /// The job, which is added under a free name if it is not there.
    fn job(&mut self, index: usize) -> &mut Job {
        let mut names = (0..).map(|n| format!("job-{n}"));
        let name = names
            .find(|name| self.jobs.values().all(|job| job.name != *name))
            .unwrap();
        self.jobs.entry(index).or_insert(Job {
            name,
            ..Job::default()
        })
    }

    /// The value that a run of `job` is to get for this entry.
    pub fn value(&self, job: &Job, entry: Entry) -> String {
        match entry {
            Entry::Plain(n) | Entry::Own(n) | Entry::FromAnotherUnit(n) => format!("value-{n}"),
            Entry::WriteOnly => format!("write-only-{}", job.write_only_version),
            Entry::Shared(secret) => self.secrets[&secret].value(),
            Entry::Foreign => FOREIGN_VALUE.to_owned(),
        }
    }

    /// The configuration. `foreign` is the id of somebody else's secret.
    pub fn blocks(&self, foreign: &str) -> Vec<Block> {
        let mut blocks = Vec::new();
        let mut add = |address, config| blocks.push(Block { address, config });
        for (&index, secret) in &self.secrets {
            let name = format!("secret-{index}-{}", secret.label);
            add(
                Address::Secret(index),
                json!({ "name": name, "value": secret.value() }),
            );
        }
        if let Some(Runner { label, key_version }) = self.runner {
            add(
                Address::Runner,
                json!({ "name": format!("runner-{label}"), "key_version": key_version }),
            );
        }
        if let Some(Identity { has_s3, extra_days }) = self.identity {
            let life = format!("{}h", 24 * (100 + u32::from(extra_days)));
            add(
                Address::Identity,
                json!({ "name": "fleet", "permission_sets": ["ServerlessJobsReadOnly"], "s3": has_s3, "expires_after": life }),
            );
        }
        for (&index, job) in &self.jobs {
            let of_job = |attribute| reference(Address::Job(index), attribute);
            add(Address::Job(index), self.job_config(index, foreign));
            if let Some((target, entry)) = job.wiring {
                let mut config = wired_at(target, entry, foreign);
                config["job_definition_id"] = of_job("id");
                match entry {
                    Entry::Shared(_) | Entry::Foreign => {}
                    Entry::WriteOnly => {
                        config["value_wo"] = self.value(job, entry).into();
                        config["value_wo_version"] = job.write_only_version.into();
                    }
                    _ => config["value"] = self.value(job, entry).into(),
                }
                add(Address::Wiring(index), config);
            }
            if let Some(minute) = job.trigger {
                let schedule = format!("{minute} * * * *");
                add(
                    Address::Trigger(index),
                    json!({ "job_definition_id": of_job("id"), "name": "hourly", "schedule": schedule }),
                );
            }
            if let Some(run) = job.run {
                let mut config = json!({ "job_definition_id": of_job("id") });
                match run {
                    Run::OnFingerprint => {
                        config["triggers"] = json!({ "job": of_job("fingerprint") })
                    }
                    Run::KeyedOnImage => {
                        config["triggers"] = json!({ "image": of_job("image") });
                        config["idempotency_key"] = of_job("image");
                    }
                }
                add(Address::Run(index), config);
            }
        }
        blocks
    }

    fn job_config(&self, index: usize, foreign: &str) -> Json {
        let job = &self.jobs[&index];
        let mut config = json!({
            "name": job.name,
            "image": job.image(),
            // By which the checks know a job, whatever its name is at the moment.
            "args": [index.to_string()],
            "schedule": job.schedule(),
            "paused": job.is_paused,
            "secret_env_wo_version": job.write_only_version,
        });
        if job.has_identity {
            config["identity"] = reference(Address::Identity, "credentials");
        }
        let mut references = Vec::new();
        for (&target, &entry) in &job.entries {
            let map = match entry {
                Entry::Plain(_) => "env",
                Entry::Own(_) if target.starts_with('/') => "files",
                Entry::Own(_) => "secret_env",
                Entry::FromAnotherUnit(_) => "secret_wiring",
                Entry::WriteOnly => "secret_env_wo",
                Entry::Shared(_) | Entry::Foreign => {
                    references.push(wired_at(target, entry, foreign));
                    continue;
                }
            };
            config[map][target] = self.value(job, entry).into();
        }
        config["secret_reference"] = references.into();
        config
    }
}

/// The arguments that a `secret_reference` block and a wiring have in common.
fn wired_at(target: &str, entry: Entry, foreign: &str) -> Json {
    let mut config = json!({ "environment": null, "file": null });
    config[if target.starts_with('/') {
        "file"
    } else {
        "environment"
    }] = target.into();
    match entry {
        Entry::Shared(secret) => {
            config["secret_id"] = reference(Address::Secret(secret), "secret_id");
            config["secret_version"] = reference(Address::Secret(secret), "revision");
        }
        Entry::Foreign => {
            config["secret_id"] = foreign.into();
            config["secret_version"] = "1".into();
        }
        _ => {}
    }
    config
}

impl Job {
    pub fn image(&self) -> String {
        format!("example/app:{}", self.release)
    }

    pub fn schedule(&self) -> Option<&'static str> {
        self.is_scheduled.then_some("0 3 * * *")
    }

    /// Its own entries, and its wiring.
    pub fn all_entries(&self) -> impl Iterator<Item = (&'static str, Entry)> {
        self.entries
            .iter()
            .map(|(&target, &entry)| (target, entry))
            .chain(self.wiring)
    }
}

impl SharedSecret {
    pub fn value(&self) -> String {
        format!("shared-{}", self.value)
    }
}

/// Which job of the fleet a definition is, if it is one.
pub fn index_of(definition: &Json) -> Option<usize> {
    definition["args"][0].as_str()?.parse().ok()
}
