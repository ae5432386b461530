//! One walk: an empty account, some steps, and a destroy.

use std::{
    collections::BTreeMap,
    fmt,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use plugin::{Diagnostic, driver::Process};
use proptest::{collection::vec, option, prelude::*, sample::select};
use scwjobs_emulator::{Emulator, Latency, Options, Reading, Timing};
use serde_json::Value as Json;
use tokio::time::sleep;

use super::{
    Violation,
    damage::{self, Damage, Others},
    declared,
    fleet::{self, Edit, Fleet},
    invariants::{self, Background},
    ledger::Ledger,
    network::{self, Fault, Network},
    terraform::{Address, Block, Progress, Terraform},
};
use crate::{provider::Scwjobs, testing::SECRETS, tests::text};

/// After a request whose outcome is unknown, whoever applies again takes longer than lists lag.
const TIME_TO_REACT: Duration = Duration::from_secs(30);

#[derive(Clone, Debug)]
pub struct Walk {
    pub api: Api,
    pub creates_secrets_first: bool,
    pub steps: Vec<Step>,
}

/// How the API behaves apart from the faults. Its latency is always uneven.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Api {
    Prompt,
    /// Lists lag by 8 s, come two entries at a time, and shift between pages.
    LaggingLists,
    /// As that, and it neither refuses duplicates nor shows a new secret at once.
    Lax,
    /// Lists lag by 25 s, which is longer than the provider waits for the effect of a request. So every
    /// fault is a refusal, whose outcome is known.
    VerySlowLists,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub damage: Vec<Damage>,
    pub edits: Vec<Edit>,
    /// What the apply is told to `-replace`.
    pub replace: Option<Address>,
    pub fault: Option<Fault>,
    /// What is applied once the fault is over.
    pub then: FollowUp,
}

#[derive(Clone, Debug)]
pub enum FollowUp {
    Retry,
    Revert,
    EditFurther(Edit),
}

impl Walk {
    pub fn any() -> impl Strategy<Value = Self> {
        let replace = prop_oneof![
            (0..fleet::JOBS).prop_map(Address::Job),
            (0..fleet::JOBS).prop_map(Address::Wiring),
            (0..fleet::SECRETS).prop_map(Address::Secret),
            Just(Address::Identity),
        ];
        let then = prop_oneof![
            2 => Just(FollowUp::Retry),
            2 => Just(FollowUp::Revert),
            1 => Edit::any().prop_map(FollowUp::EditFurther),
        ];
        let step = (
            vec(Damage::any(), 0..3),
            vec(Edit::any(), 0..4),
            option::weighted(0.1, replace),
            option::weighted(0.8, Fault::any()),
            then,
        )
            .prop_map(|(damage, edits, replace, fault, then)| Step {
                damage,
                edits,
                replace,
                fault,
                then,
            });
        let api = select(vec![
            Api::Prompt,
            Api::LaggingLists,
            Api::LaggingLists,
            Api::Lax,
            Api::VerySlowLists,
        ]);
        (api, any::<bool>(), vec(step, 1..16)).prop_map(|(api, creates_secrets_first, steps)| {
            Self {
                api,
                creates_secrets_first,
                steps,
            }
        })
    }

    /// Takes the walk on a paused clock. `seed` decides the latencies, the shifts and the jitter.
    pub fn take(&self, seed: u64) -> Result<Coverage, Violation> {
        fastrand::seed(seed);
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_time()
            .start_paused(true)
            .build();
        runtime.unwrap().block_on(async {
            let mut walker = Walker::new(self, seed);
            for (number, step) in (1..).zip(&self.steps) {
                walker
                    .step(step)
                    .await
                    .map_err(|violation| format!("In step {number}: {violation}"))?;
            }
            walker
                .settle(&Fleet::default(), None)
                .await
                .map_err(|violation| format!("In the destroy: {violation}"))?;
            Ok(walker.coverage)
        })
    }
}

impl fmt::Display for Walk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "{:?}, create_before_destroy = {}",
            self.api, self.creates_secrets_first
        )?;
        for (number, step) in (1..).zip(&self.steps) {
            writeln!(f, "{number}. {step:?}")?;
        }
        Ok(())
    }
}

impl Api {
    fn emulator(self, seed: u64) -> Emulator {
        let lag = Duration::from_secs(if self == Self::VerySlowLists { 25 } else { 8 });
        let emulator = Emulator::new(Options {
            seed,
            record_calls: false,
            timing: Timing {
                lag,
                ..Timing::default()
            },
            ..Options::default()
        });
        emulator.set_latency(Latency::Uneven);
        emulator.set_secret_quota(usize::MAX);
        emulator
    }

    fn readings(self) -> Vec<Reading> {
        let mut readings = Vec::new();
        if self != Self::Prompt {
            readings.extend([
                Reading::LaggingLists,
                Reading::ShortPages,
                Reading::ShiftingLists,
            ]);
        }
        if self == Self::Lax {
            readings.extend([
                Reading::DuplicateReferences,
                Reading::DuplicateSecretNames,
                Reading::DuplicateTriggerNames,
                Reading::ShadowedVariables,
                Reading::SlowSecrets,
                Reading::ExactFilters,
            ]);
        }
        readings
    }
}

/// What some walks have really done, as opposed to what they were dealt.
#[derive(Default)]
pub struct Coverage {
    pub steps: usize,
    faults: BTreeMap<network::Kind, usize>,
    damage: BTreeMap<damage::Kind, usize>,
}

impl Coverage {
    pub fn add(&mut self, more: Self) {
        self.steps += more.steps;
        for (kind, count) in more.faults {
            *self.faults.entry(kind).or_default() += count;
        }
        for (kind, count) in more.damage {
            *self.damage.entry(kind).or_default() += count;
        }
    }

    /// Whether there were `steps` steps, every kind of fault has fired, and every kind of damage has found
    /// something to damage.
    pub fn is_enough(&self, steps: usize) -> bool {
        self.steps >= steps
            && self.faults.keys().eq(&network::Kind::ALL)
            && self.damage.keys().eq(&damage::Kind::ALL)
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} steps\nFaults that fired: {:?}\nDamage done: {:?}",
            self.steps, self.faults, self.damage
        )
    }
}

struct Walker {
    api: Api,
    emulator: Emulator,
    terraform: Terraform,
    background: Arc<Mutex<Background>>,
    /// The first invariant that was broken.
    broken: Arc<Mutex<Option<Violation>>>,
    /// The last configuration that was applied whole.
    fleet: Fleet,
    ledger: Ledger,
    coverage: Coverage,
}

/// What came of one `terraform apply`.
struct Outcome {
    progress: Progress,
    plan_errors: Vec<Diagnostic>,
    warnings: Vec<Diagnostic>,
}

impl Walker {
    fn new(walk: &Walk, seed: u64) -> Self {
        let emulator = walk.api.emulator(seed);
        let background = Background {
            others: Others::move_in(&emulator),
            ..Background::default()
        };
        emulator.set_readings(walk.api.readings());
        let walker = Self {
            api: walk.api,
            emulator,
            terraform: Terraform {
                state: Arc::default(),
                creates_secrets_first: walk.creates_secrets_first,
            },
            background: Arc::new(Mutex::new(background)),
            broken: Arc::default(),
            fleet: Fleet::default(),
            ledger: Ledger::default(),
            coverage: Coverage::default(),
        };
        let state = walker.terraform.state.clone();
        let background = walker.background.clone();
        let broken = walker.broken.clone();
        walker.emulator.watch(move |cloud| {
            if let Err(violation) =
                invariants::check(cloud, &state.lock().unwrap(), &background.lock().unwrap())
            {
                broken.lock().unwrap().get_or_insert(violation);
            }
        });
        walker
    }

    fn background(&self) -> MutexGuard<'_, Background> {
        self.background.lock().unwrap()
    }

    fn blocks(&self, fleet: &Fleet) -> Vec<Block> {
        fleet.blocks(&self.background().others.secret)
    }

    async fn step(&mut self, step: &Step) -> Result<(), Violation> {
        self.coverage.steps += 1;
        for &damage in &step.damage {
            // Whoever does damage has seen the object in a list, and a plan sees drift once a list does.
            sleep(TIME_TO_REACT).await;
            if self.background().others.inflict(&self.emulator, damage) {
                *self.coverage.damage.entry(damage.0).or_default() += 1;
            }
            sleep(TIME_TO_REACT).await;
        }

        let edited = self.fleet.edited(&step.edits);
        let secrets_go = step
            .replace
            .is_some_and(|it| matches!(it, Address::Secret(_)))
            || self
                .fleet
                .secrets
                .keys()
                .any(|it| !edited.secrets.contains_key(it));
        if secrets_go {
            self.outwait_very_slow_lists().await;
        }
        let mut fault = step.fault;
        if let Some(fault) = &mut fault
            && self.api == Api::VerySlowLists
        {
            fault.kind = network::Kind::Refused;
        }
        let network = Network::new(&self.emulator, fault);
        let outcome = self.apply(&edited, step.replace, &network).await;
        let Some((fault, hit)) = fault.zip(network.hit()) else {
            outcome.expect_success()?;
            self.check_progress(&edited, &outcome)?;
            return self.check_settled(&edited).await;
        };

        *self.coverage.faults.entry(fault.kind).or_default() += 1;
        let recovered = self.recover(step, &edited, fault.kind, &outcome).await;
        recovered.map_err(|violation| format!("{violation} The fault met {hit}."))
    }

    /// Does what a user does after an apply of `edited` that met a fault.
    async fn recover(
        &mut self,
        step: &Step,
        edited: &Fleet,
        fault: network::Kind,
        outcome: &Outcome,
    ) -> Result<(), Violation> {
        let is_outcome_known = fault == network::Kind::Refused;
        if !is_outcome_known {
            sleep(TIME_TO_REACT).await;
        }
        for job in 0..fleet::JOBS {
            // A kill anywhere before the run's own change, as between the job's update and that, excuses nothing.
            let was_running = self.terraform.state().unsaved.contains(&Address::Run(job));
            let may_lose_sight = fault.fails_requests() && !is_outcome_known;
            if was_running || (may_lose_sight && outcome.lost_sight_of_first_run(job)) {
                self.ledger.excuse(job);
            }
        }
        self.check_progress(edited, outcome)?;

        let next = match &step.then {
            FollowUp::Retry => edited.clone(),
            FollowUp::Revert => Fleet {
                identity: self.fleet.identity.or(edited.identity),
                ..self.fleet.clone()
            },
            FollowUp::EditFurther(edit) => edited.edited(std::slice::from_ref(edit)),
        };
        // No state knows of these, so only an apply that makes them again can find them.
        let may_have_made_an_object =
            !is_outcome_known && !outcome.progress.creates_without_state.is_empty();
        if may_have_made_an_object {
            let unfinished = &outcome.progress.creates_without_state;
            let replace = step.replace.filter(|it| unfinished.contains(it));
            self.settle(edited, replace).await?;
        }
        if edited
            .secrets
            .keys()
            .any(|it| !next.secrets.contains_key(it))
        {
            self.outwait_very_slow_lists().await;
        }
        self.settle(&next, None).await
    }

    /// The destroy of a shared secret gives the list of jobs only so much time to show a new one.
    async fn outwait_very_slow_lists(&self) {
        if self.api == Api::VerySlowLists {
            sleep(TIME_TO_REACT).await;
        }
    }

    /// Notes that the user wants every key that there is now to stop working.
    fn revoke_keys(&self) {
        let keys = self.emulator.snapshot().api_keys;
        let keys = keys.iter().map(|key| text(&key["access_key"]).to_owned());
        self.background().others.revoked_keys.extend(keys);
    }

    /// One `terraform apply`, until it ends or is killed.
    async fn apply(&self, fleet: &Fleet, replace: Option<Address>, network: &Network) -> Outcome {
        self.background().fleets.push(fleet.clone());
        if replace == Some(Address::Identity) {
            self.revoke_keys();
        }
        let blocks = self.blocks(fleet);
        let planning = Process::start(Scwjobs, network.platform());
        let applying = Process::start(Scwjobs, network.platform());
        let progress = Mutex::default();
        let command = async {
            let plan = self.terraform.plan(&planning, &blocks, replace).await?;
            self.terraform
                .apply(&applying, &blocks, &plan, &network.interrupt, &progress)
                .await;
            Ok::<_, plugin::Failure>(())
        };
        let ctrl_c = async {
            network.interrupt.cancelled().await;
            planning.interrupt();
            applying.interrupt();
            std::future::pending().await
        };
        let planned = tokio::select! {
            biased;
            () = network.kill.cancelled() => Ok(()),
            never = ctrl_c => never,
            planned = command => planned,
        };
        Outcome {
            progress: progress.into_inner().unwrap(),
            plan_errors: planned
                .err()
                .map(|failure| failure.errors)
                .unwrap_or_default(),
            warnings: applying.take_warnings(),
        }
    }

    /// Applies with no fault, doing what the provider's messages say about what an earlier apply left.
    async fn settle(
        &mut self,
        fleet: &Fleet,
        mut replace: Option<Address>,
    ) -> Result<(), Violation> {
        let network = Network::new(&self.emulator, None);
        loop {
            let outcome = self.apply(fleet, replace.take(), &network).await;
            self.check_progress(fleet, &outcome)?;
            self.delete_unsaved_secrets(&outcome.warnings);
            if !self.import_unsaved_objects(&outcome, &network).await? {
                outcome.expect_success()?;
                return self.check_settled(fleet).await;
            }
        }
    }

    /// Pastes the `import` block of each error that has one. Tells whether there was any.
    async fn import_unsaved_objects(
        &self,
        outcome: &Outcome,
        network: &Network,
    ) -> Result<bool, Violation> {
        let mut has_imported = false;
        for (address, error) in &outcome.progress.errors {
            let Some((_, rest)) = error.detail.split_once("id = \"") else {
                continue;
            };
            if self.terraform.state().resources.contains_key(address) {
                continue;
            }
            let id = rest.split('"').next().unwrap();
            let is_managed = |instance| id.ends_with(super::terraform::uuid_of(instance));
            if self.terraform.state().resources.values().any(is_managed) {
                continue;
            }
            let process = Process::start(Scwjobs, network.platform());
            let imported = self.terraform.import(&process, *address, id).await;
            imported.map_err(|failure| format!("The import of {address:?} failed: {failure:?}"))?;
            has_imported |= self.terraform.state().resources.contains_key(address);
        }
        Ok(has_imported)
    }

    /// Deletes each secret of which a warning says that a killed create may have left it.
    fn delete_unsaved_secrets(&self, warnings: &[Diagnostic]) {
        for warning in warnings
            .iter()
            .filter(|warning| warning.summary == "The secret may exist twice")
        {
            for id in warning.detail.split("- fr-par/").skip(1) {
                let is_managed = |instance: &plugin::driver::Instance| {
                    instance.values["secret_id"].to_string().contains(&id[..36])
                };
                if !self.terraform.state().resources.values().any(is_managed) {
                    self.emulator.call(
                        "DELETE",
                        &format!("{SECRETS}/secrets/{}", &id[..36]),
                        Json::Null,
                    );
                }
            }
        }
    }

    /// What must hold after any apply: no invariant was broken on the way, and no run was doubled.
    fn check_progress(&mut self, fleet: &Fleet, outcome: &Outcome) -> Result<(), Violation> {
        if let Some(violation) = self.broken.lock().unwrap().take() {
            return Err(violation);
        }
        self.ledger.enter(
            &self.emulator.snapshot(),
            fleet,
            &self.terraform.state(),
            &outcome.progress.done,
        )
    }

    /// What must hold after a good apply.
    async fn check_settled(&mut self, fleet: &Fleet) -> Result<(), Violation> {
        self.ledger.close()?;
        declared::check(
            &self.emulator.snapshot(),
            fleet,
            &self.terraform.state(),
            &self.background().others,
        )?;

        let process = Process::start(Scwjobs, Network::new(&self.emulator, None).platform());
        let plan = self
            .terraform
            .plan(&process, &self.blocks(fleet), None)
            .await;
        let plan = plan.map_err(|failure| format!("The next plan fails: {failure:?}"))?;
        let changes: Vec<_> = plan.changes.keys().collect();
        let warnings: Vec<_> = process.take_warnings().iter().map(describe).collect();
        if !changes.is_empty() || !warnings.is_empty() {
            return Err(format!(
                "The next plan is not empty: {changes:?} {warnings:?}"
            ));
        }

        self.fleet = fleet.clone();
        self.background().fleets = vec![fleet.clone()];
        self.background().others.deleted_references.clear();
        self.background().others.revoked_keys.clear();
        self.terraform.state().doomed.clear();
        self.terraform.state().unsaved.clear();
        Ok(())
    }
}

impl Outcome {
    fn expect_success(&self) -> Result<(), Violation> {
        let mut errors = self
            .plan_errors
            .iter()
            .chain(self.progress.errors.iter().map(|(_, error)| error));
        match errors.next() {
            Some(error) => Err(format!("An apply with no fault fails: {}", describe(error))),
            None => Ok(()),
        }
    }

    /// Whether the create of the job's run gave up on it, and said that only a key prevents a second one.
    /// Terraform keeps nothing of a failed create from which the next could know that run for its own.
    fn lost_sight_of_first_run(&self, job: usize) -> bool {
        let says_so = |(address, error): &(Address, Diagnostic)| {
            *address == Address::Run(job) && error.detail.contains("idempotency_key")
        };
        self.progress
            .creates_without_state
            .contains(&Address::Run(job))
            && self.progress.errors.iter().any(says_so)
    }
}

fn describe(diagnostic: &Diagnostic) -> String {
    format!("{}: {}", diagnostic.summary, diagnostic.detail)
}
