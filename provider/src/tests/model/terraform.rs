//! Terraform's part for a whole configuration: references between resources, values that are unknown at
//! plan, the order of changes, and a state that is saved after each.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex, MutexGuard},
};

use futures::future::{join_all, try_join_all};
use plugin::{
    Diagnostic, Failure,
    driver::{Applied, Change, Instance, Planned, Process},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};
use tokio_util::sync::CancellationToken;

use crate::provider::Scwjobs;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Address {
    Secret(usize),
    Runner,
    Identity,
    Job(usize),
    Wiring(usize),
    Trigger(usize),
    Run(usize),
}

/// A resource depends only on those of lower levels.
const LEVELS: [u8; 4] = [0, 1, 2, 3];

impl Address {
    fn type_name(self) -> &'static str {
        match self {
            Self::Secret(_) => "scwjobs_secret",
            Self::Runner => "scwjobs_job_runner",
            Self::Identity => "scwjobs_job_identity",
            Self::Job(_) => "scwjobs_job_definition",
            Self::Wiring(_) => "scwjobs_secret_wiring",
            Self::Trigger(_) => "scwjobs_job_trigger",
            Self::Run(_) => "scwjobs_job_run",
        }
    }

    fn level(self) -> u8 {
        match self {
            Self::Secret(_) | Self::Runner | Self::Identity => 0,
            Self::Job(_) => 1,
            Self::Wiring(_) | Self::Trigger(_) => 2,
            Self::Run(_) => 3,
        }
    }

    /// The job that it is, or is a part of.
    fn job(self) -> Option<usize> {
        match self {
            Self::Secret(_) | Self::Runner | Self::Identity => None,
            Self::Job(job) | Self::Wiring(job) | Self::Trigger(job) | Self::Run(job) => Some(job),
        }
    }
}

pub struct Block {
    pub address: Address,
    pub config: Json,
}

/// In a configuration, stands for another resource's attribute, as text.
pub fn reference(address: Address, attribute: &str) -> Json {
    json!({ "$ref": [address, attribute] })
}

/// `config` with each reference replaced by what `attribute_of` gives.
fn evaluate(config: &Json, attribute_of: &mut impl FnMut(Address, &str) -> Json) -> Json {
    if let Some(reference) = config.get("$ref") {
        let (address, attribute): (Address, String) =
            serde_json::from_value(reference.clone()).unwrap();
        return match attribute_of(address, &attribute) {
            Json::Number(number) => number.to_string().into(),
            other => other,
        };
    }
    match config {
        Json::Array(items) => items
            .iter()
            .map(|item| evaluate(item, attribute_of))
            .collect(),
        Json::Object(entries) => entries
            .iter()
            .map(|(key, value)| (key.clone(), evaluate(value, attribute_of)))
            .collect(),
        scalar => scalar.clone(),
    }
}

#[derive(Default)]
pub struct State {
    pub resources: BTreeMap<Address, Instance>,
    /// Under `create_before_destroy`, the replaced ones that are still to be destroyed.
    deposed: BTreeMap<String, (Address, Instance)>,
    /// The resources whose change has begun and has not been saved.
    pub unsaved: BTreeSet<Address>,
    /// The UUIDs of the resources whose destroy has begun.
    pub doomed: BTreeSet<String>,
}

/// The UUID of a stored resource.
pub fn uuid_of(instance: &Instance) -> &str {
    let id = instance.values["id"].as_str().unwrap_or_default();
    id.rsplit('/').next().unwrap()
}

/// The refreshed state, and what is to be done to it.
pub struct Plan {
    refreshed: BTreeMap<Address, Instance>,
    pub changes: BTreeMap<Address, Planned>,
}

/// What an apply has done so far.
#[derive(Default)]
pub struct Progress {
    pub done: BTreeSet<Address>,
    pub errors: Vec<(Address, Diagnostic)>,
    /// The resources that failed, or were skipped.
    blocked: BTreeSet<Address>,
    /// The creates that have begun and have put nothing in the state.
    pub creates_without_state: BTreeSet<Address>,
}

pub struct Terraform {
    pub state: Arc<Mutex<State>>,
    /// Whether the shared secrets have `create_before_destroy`.
    pub creates_secrets_first: bool,
}

impl Terraform {
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub async fn import(
        &self,
        process: &Process<Scwjobs>,
        address: Address,
        id: &str,
    ) -> Result<(), Failure> {
        let imported = process.import(address.type_name(), id).await?;
        self.state()
            .resources
            .extend(imported.map(|instance| (address, instance)));
        Ok(())
    }

    /// Refreshes and plans, as with `-replace` for `replace`. It saves nothing.
    pub async fn plan(
        &self,
        process: &Process<Scwjobs>,
        blocks: &[Block],
        replace: Option<Address>,
    ) -> Result<Plan, Failure> {
        let stored = self.state().resources.clone();
        let reads = stored.iter().map(|(&address, instance)| async move {
            let now = process.refresh(address.type_name(), instance).await?;
            Ok::<_, Failure>(now.map(|instance| (address, instance)))
        });
        let refreshed: BTreeMap<_, _> = try_join_all(reads).await?.into_iter().flatten().collect();

        let mut changes: BTreeMap<Address, Planned> = BTreeMap::new();
        for level in LEVELS {
            for block in blocks.iter().filter(|block| block.address.level() == level) {
                let type_name = block.address.type_name();
                let config = evaluate(&block.config, &mut |address, attribute| {
                    changes[&address].values[attribute].clone()
                });
                let planned = match refreshed.get(&block.address) {
                    Some(prior) if replace == Some(block.address) => {
                        process.plan_replacement(type_name, prior, &config).await?
                    }
                    prior => process.plan(type_name, prior, &config).await?,
                };
                changes.insert(block.address, planned);
            }
        }
        for (&address, instance) in &refreshed {
            changes.entry(address).or_insert_with(|| Planned {
                change: Some(Change::Delete),
                values: Json::Null,
                private: instance.private.clone(),
            });
        }
        changes.retain(|_, planned| planned.change.is_some());
        Ok(Plan { refreshed, changes })
    }

    /// Destroys, then creates and updates, then destroys what has `create_before_destroy`. The resources of
    /// a level go side by side. Once `interrupt` is cancelled, no more begin.
    pub async fn apply(
        &self,
        process: &Process<Scwjobs>,
        blocks: &[Block],
        plan: &Plan,
        interrupt: &CancellationToken,
        progress: &Mutex<Progress>,
    ) {
        self.state().resources = plan.refreshed.clone();
        let apply = Apply {
            terraform: self,
            process,
            plan,
            interrupt,
            progress,
        };
        let destroyed: Vec<Address> = (plan.changes.iter())
            .filter(|(_, planned)| matches!(planned.change, Some(Change::Delete | Change::Replace)))
            .map(|(&address, _)| address)
            .collect();
        let (last, first): (Vec<_>, Vec<_>) = destroyed
            .into_iter()
            .partition(|&address| self.creates_first(address));

        for level in LEVELS.into_iter().rev() {
            let of_level = first.iter().filter(|address| address.level() == level);
            join_all(of_level.map(|&address| apply.destroy(address))).await;
        }
        for level in LEVELS {
            let of_level = blocks.iter().filter(|block| block.address.level() == level);
            join_all(of_level.map(|block| apply.create_or_update(block))).await;
        }
        if progress.lock().unwrap().blocked.is_empty() {
            let removed = last
                .iter()
                .filter(|address| plan.changes[address].change == Some(Change::Delete));
            join_all(removed.map(|&address| apply.destroy(address))).await;
            apply.destroy_deposed().await;
        }
    }

    fn creates_first(&self, address: Address) -> bool {
        self.creates_secrets_first && matches!(address, Address::Secret(_))
    }
}

struct Apply<'a> {
    terraform: &'a Terraform,
    process: &'a Process<Scwjobs>,
    plan: &'a Plan,
    interrupt: &'a CancellationToken,
    progress: &'a Mutex<Progress>,
}

impl Apply<'_> {
    /// Whether `address` may be changed, if it waits for the resources that `waits_for` picks.
    fn may_begin(&self, address: Address, waits_for: impl Fn(Address) -> bool) -> bool {
        let mut progress = self.progress.lock().unwrap();
        if self.interrupt.is_cancelled() || progress.blocked.iter().any(|&other| waits_for(other)) {
            progress.blocked.insert(address);
            return false;
        }
        true
    }

    async fn destroy(&self, address: Address) {
        let is_dependent = |other: Address| {
            other.level() > address.level()
                && address.job().is_none_or(|job| other.job() == Some(job))
        };
        if !self.may_begin(address, is_dependent) {
            return;
        }
        let prior = &self.plan.refreshed[&address];
        self.terraform.state().unsaved.insert(address);
        self.terraform
            .state()
            .doomed
            .insert(uuid_of(prior).to_owned());
        let private = self.plan.changes[&address].private.clone();
        self.save(
            address,
            self.process
                .destroy(address.type_name(), prior, private)
                .await,
        );
    }

    async fn create_or_update(&self, block: &Block) {
        let address = block.address;
        let mut waits_for = vec![address];
        let config = evaluate(&block.config, &mut |dependency, attribute| {
            waits_for.push(dependency);
            let state = self.terraform.state();
            state
                .resources
                .get(&dependency)
                .map_or(Json::Null, |instance| instance.values[attribute].clone())
        });
        if !self.may_begin(address, |other| waits_for.contains(&other)) {
            return;
        }
        let Some(planned) = self.plan.changes.get(&address) else {
            return;
        };

        let mut prior = self.terraform.state().resources.get(&address).cloned();
        let replaced = prior.take_if(|_| planned.change == Some(Change::Replace));
        if prior.is_none() {
            self.progress
                .lock()
                .unwrap()
                .creates_without_state
                .insert(address);
        }
        self.terraform.state().unsaved.insert(address);
        let mut applied = self
            .process
            .apply(address.type_name(), prior.as_ref(), planned, &config)
            .await;
        if applied.instance.is_some() {
            self.progress
                .lock()
                .unwrap()
                .creates_without_state
                .remove(&address);
            if let Some(replaced) = replaced {
                let deposed = Instance {
                    private: planned.private.clone(),
                    ..replaced
                };
                self.terraform
                    .state()
                    .deposed
                    .insert(uuid_of(&deposed).to_owned(), (address, deposed));
            }
        } else {
            applied.instance = replaced;
        }
        self.save(address, applied);
    }

    async fn destroy_deposed(&self) {
        let deposed = self.terraform.state().deposed.clone();
        for (id, (address, instance)) in deposed {
            if self.interrupt.is_cancelled() {
                return;
            }
            let destroyed = self
                .process
                .destroy(address.type_name(), &instance, instance.private.clone())
                .await;
            match destroyed.result {
                Ok(()) => drop(self.terraform.state().deposed.remove(&id)),
                Err(failure) => self.note_failure(address, failure),
            }
        }
    }

    fn save(&self, address: Address, applied: Applied) {
        let mut state = self.terraform.state();
        state.unsaved.remove(&address);
        state.resources.remove(&address);
        state
            .resources
            .extend(applied.instance.map(|instance| (address, instance)));
        match applied.result {
            Ok(()) => drop(self.progress.lock().unwrap().done.insert(address)),
            Err(failure) => self.note_failure(address, failure),
        }
    }

    fn note_failure(&self, address: Address, failure: Failure) {
        let mut progress = self.progress.lock().unwrap();
        progress.done.remove(&address);
        progress.blocked.insert(address);
        progress
            .errors
            .extend(failure.errors.into_iter().map(|error| (address, error)));
    }
}
