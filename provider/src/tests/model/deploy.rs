//! Deploys: one with each of its requests broken in turn, and several at once.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures::future::join_all;
use proptest::{collection::vec, option, prelude::*, sample::select};
use scaleway::{jobs::Definition, testing::JOBS};
use scwjobs_emulator::{Attempt, Emulator, Latency, Options, Reading, Timing};
use serde_json::json;
use tokio::time::sleep;

use super::{
    Violation,
    network::{At, Fault, Kind, Network},
    on_a_paused_clock,
};
use crate::{
    deploy::{self, Error},
    job,
    platform::Deployment,
    rules::MARKER_VARIABLE,
    run::{self, Refusal, marker::Marker},
    testing::seed_job,
    tests::text,
};

/// The release that the jobs begin on.
const OLD: u8 = 0;
/// The release whose migration always fails.
const BROKEN: u8 = 9;
/// Longer than any lag, and than any run.
const SETTLING: Duration = Duration::from_secs(60);

fn image(release: u8) -> String {
    format!("example.test/app@sha256:{release:064}")
}

/// What came of one command. `None` if it was killed.
type Outcome = Option<Result<(), Error>>;

/// `migrate`, and two other jobs.
struct World {
    emulator: Emulator,
    /// The image that each run had, which the API does not show.
    images_of_runs: Arc<Mutex<BTreeMap<String, String>>>,
}

impl World {
    async fn new(seed: u64, lag_millis: u64) -> Self {
        let emulator = Emulator::new(Options {
            seed,
            record_calls: false,
            timing: Timing {
                lag: Duration::from_millis(lag_millis),
                ..Timing::default()
            },
            ..Options::default()
        });
        emulator.set_latency(Latency::Uneven);
        emulator.set_readings([Reading::LaggingLists]);
        for name in ["migrate", "app-a", "app-b"] {
            seed_job(&emulator, json!({ "name": name, "image_uri": image(OLD) }));
        }
        let world = Self {
            emulator,
            images_of_runs: Arc::default(),
        };
        let (emulator, images) = (world.emulator.clone(), world.images_of_runs.clone());
        world.emulator.script_runs(move |run| {
            let has = text(&emulator.snapshot().definitions[0]["image_uri"]).to_owned();
            let attempt = Attempt::exits(i32::from(has == image(BROKEN)));
            images
                .lock()
                .unwrap()
                .insert(text(&run["id"]).to_owned(), has);
            vec![attempt.lasting(Duration::from_secs(2))]
        });
        sleep(SETTLING).await;
        world
    }

    fn images(&self) -> Vec<String> {
        let jobs = self.emulator.snapshot().definitions;
        jobs.iter()
            .map(|job| text(&job["image_uri"]).to_owned())
            .collect()
    }

    fn is_all_on(&self, release: u8) -> bool {
        self.images() == vec![image(release); 3]
    }

    /// How many runs have succeeded with this release's image.
    fn migrations(&self, release: u8) -> usize {
        let (runs, images) = (
            self.emulator.snapshot().runs,
            self.images_of_runs.lock().unwrap(),
        );
        let succeeded = runs.iter().filter(|run| run["state"] == "succeeded");
        succeeded
            .filter(|run| images[text(&run["id"])] == image(release))
            .count()
    }

    async fn deploy(&self, release: u8, has_first: bool, network: &Network) -> Outcome {
        let platform = network.platform().cancelled_by(&network.interrupt);
        let command = async {
            let first = has_first.then_some("migrate");
            let mut fleet =
                deploy::select(&platform, &image(release), first, &["*".to_owned()]).await?;
            deploy::deploy(&mut fleet, false, &drop).await
        };
        network.kill.run_until_cancelled(Box::pin(command)).await
    }

    async fn deploy_undisturbed(&self, release: u8) -> Outcome {
        self.deploy(release, true, &Network::new(&self.emulator, None))
            .await
    }
}

impl Drop for World {
    /// The script holds the emulator.
    fn drop(&mut self) {
        self.emulator.script_runs(|_| Vec::new());
    }
}

/// Deploys with one fault, and then again. False if the deploy makes no such request.
async fn break_and_repeat(release: u8, fault: Fault) -> bool {
    let world = World::new(0, 2000).await;
    let network = Network::new(&world.emulator, Some(fault));
    let outcome = world.deploy(release, true, &network).await;
    let Some(hit) = network.hit() else {
        return false;
    };
    let case = format!("{fault:?}, which is {hit}: {outcome:?}");
    let (images, old) = (world.images(), image(OLD));
    let others_are_old = images[1] == old && images[2] == old;
    match &outcome {
        Some(Ok(())) => assert!(world.is_all_on(release), "{case}"),
        Some(Err(_)) if release != BROKEN => {
            assert!(fault.kind.fails_requests(), "{case}");
            assert!(
                others_are_old || world.is_all_on(release) || fault.kind.cuts_off(),
                "{case}"
            );
        }
        _ => {}
    }
    assert!(others_are_old || world.migrations(release) == 1, "{case}");

    let again = world.deploy_undisturbed(release).await;
    sleep(SETTLING).await;
    if release == BROKEN {
        assert!(
            matches!(again, Some(Err(Error::Run(run::Error::Failed(_))))),
            "{case}, then {again:?}"
        );
        assert!(world.is_all_on(OLD), "{case}");
    } else {
        assert!(matches!(again, Some(Ok(()))), "{case}, then {again:?}");
        assert!(world.is_all_on(release), "{case}");
        assert_eq!(world.migrations(release), 1, "{case}");
    }
    true
}

fn sweep(release: u8) {
    for kind in Kind::ALL {
        let at = |number| Fault {
            kind,
            at: At::Request(number),
        };
        let broken =
            (0..).take_while(|&number| on_a_paused_clock(0, break_and_repeat(release, at(number))));
        assert!(broken.count() > 15, "{kind:?}");
    }
}

#[test]
fn whichever_request_breaks_the_same_command_finishes_and_has_migrated_once() {
    sweep(1);
}

#[test]
fn whichever_request_breaks_a_failed_migration_ends_with_every_job_on_its_old_image() {
    sweep(BROKEN);
}

/// Deploys that begin close together.
#[derive(Clone, Debug)]
pub struct Rivalry {
    lag_millis: u64,
    rivals: Vec<Rival>,
}

#[derive(Clone, Debug)]
struct Rival {
    release: u8,
    has_first: bool,
    delay_millis: u64,
    fault: Option<Fault>,
}

/// How a rivalry has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ending {
    AllSucceeded,
    OneWasOvertaken,
    OneFailed,
}

impl Rivalry {
    pub fn any() -> impl Strategy<Value = Self> {
        let rival = (
            select(vec![1, 1, 1, 2, 2, BROKEN]),
            proptest::bool::weighted(0.75),
            prop_oneof![0..300_u64, 0..1500_u64, 0..12_000_u64],
            option::weighted(0.25, Fault::any()),
        );
        let rival = rival.prop_map(|(release, has_first, delay_millis, fault)| Rival {
            release,
            has_first,
            delay_millis,
            fault,
        });
        (select(vec![0, 500, 2000]), vec(rival, 2..=3))
            .prop_map(|(lag_millis, rivals)| Self { lag_millis, rivals })
    }

    /// `seed` decides the latencies and the jitter.
    pub fn take(&self, seed: u64) -> Result<Ending, Violation> {
        on_a_paused_clock(seed, async {
            let world = World::new(seed, self.lag_millis).await;
            let ends = join_all(self.rivals.iter().map(|rival| rival.take(&world))).await;
            sleep(SETTLING).await;
            let ending = judge(&world, &ends).await;
            ending.map_err(|violation| format!("{violation}\n{ends:#?}\n{:#?}", world.images()))
        })
    }
}

#[test]
fn of_two_deploys_whose_writes_cross_at_least_one_fails_unless_the_jobs_agree() {
    let rival = |release| Rival {
        release,
        has_first: false,
        delay_millis: 0,
        fault: None,
    };
    let rivalry = Rivalry {
        lag_millis: 0,
        rivals: vec![rival(1), rival(2)],
    };
    let endings: Vec<_> = (0..40).map(|seed| rivalry.take(seed).unwrap()).collect();
    assert!(endings.contains(&Ending::OneWasOvertaken));
}

#[test]
fn a_deploy_that_has_waited_for_another_wins_and_goes_back_to_that_ones_image() {
    for seed in 0..30 {
        on_a_paused_clock(seed, async {
            let world = World::new(seed, 0).await;
            let later = async {
                sleep(Duration::from_secs(2)).await;
                let platform = Network::new(&world.emulator, None).platform();
                let mut fleet =
                    deploy::select(&platform, &image(2), Some("migrate"), &["*".to_owned()])
                        .await
                        .unwrap();
                Box::pin(deploy::deploy(&mut fleet, false, &drop))
                    .await
                    .unwrap();
                deploy::way_back(&fleet).await.rollbacks
            };
            let (_, rollbacks) = tokio::join!(world.deploy_undisturbed(1), later);
            assert!(world.is_all_on(2), "{seed}");
            assert_eq!(
                Vec::from_iter(rollbacks.into_iter().map(|each| each.image)),
                [image(1)],
                "{seed}"
            );
        });
    }
}

#[test]
fn a_deploy_has_its_whole_time_after_its_own_run_and_no_more_after_others() {
    for is_its_own in [true, false] {
        on_a_paused_clock(0, async {
            let world = World::new(0, 0).await;
            let has_image = |release| world.images()[0] == image(release);
            tokio::select! {
                _ = world.deploy_undisturbed(1) => panic!("it was to stall before its run"),
                () = async { while !has_image(1) { sleep(Duration::from_millis(1)).await } } => {}
            }
            let late_run = async {
                sleep(Duration::from_secs(8)).await;
                let job: Definition =
                    serde_json::from_value(world.emulator.snapshot().definitions[0].clone())
                        .unwrap();
                let deployment = Deployment::in_force(&job).unwrap();
                let marker = Marker::of_deployment(job.id, &deployment, &job.image_uri);
                let variables =
                    BTreeMap::from_iter(is_its_own.then(|| (MARKER_VARIABLE, marker.to_string())));
                let start = format!("{JOBS}/job-definitions/{}/start", job.id);
                world.emulator.call(
                    "POST",
                    &start,
                    json!({ "environment_variables": variables }),
                );
                while world.migrations(1) == 0 {
                    sleep(Duration::from_millis(100)).await;
                }
                sleep(Duration::from_secs(9)).await;
                assert_eq!(has_image(1), is_its_own);
            };
            let (outcome, ()) = tokio::join!(world.deploy_undisturbed(2), late_run);
            outcome.unwrap().unwrap();
        });
    }
}

/// What came of one rival.
#[derive(Debug)]
struct End {
    release: u8,
    has_first: bool,
    /// The fault that it met.
    fault: Option<Kind>,
    outcome: Outcome,
    /// Whether a run of its image had succeeded by then.
    had_migrated: bool,
}

impl Rival {
    async fn take(&self, world: &World) -> End {
        sleep(Duration::from_millis(self.delay_millis)).await;
        let network = Network::new(&world.emulator, self.fault);
        let outcome = world.deploy(self.release, self.has_first, &network).await;
        End {
            release: self.release,
            has_first: self.has_first,
            fault: network.hit().and(self.fault).map(|fault| fault.kind),
            outcome,
            had_migrated: world.migrations(self.release) > 0,
        }
    }
}

impl End {
    /// Whether the fault that it met explains this very error.
    fn explains(&self, error: &Error) -> bool {
        let has_failed_request = self.fault.is_some_and(Kind::fails_requests);
        let is_of_request = |error: &job::Error| match error {
            job::Error::Platform(_) => has_failed_request,
            job::Error::Runs(error) => self.fault.is_some_and(|kind| kind.explains(error)),
            _ => false,
        };
        match error {
            Error::Platform(_) => has_failed_request,
            Error::Job(error) => is_of_request(error),
            Error::NotSet { source: cause, .. } | Error::NotRestored { cause, .. } => {
                is_of_request(cause)
            }
            Error::Run(error) => self.fault.is_some_and(|kind| kind.explains(error)),
            _ => false,
        }
    }

    /// Whether it may have changed an image under another deploy, or stopped that one's run.
    fn may_disturb(&self, other: &Self) -> bool {
        self.release != other.release
            || self.fault.is_some()
            || self.release == BROKEN
            || self.has_first != other.has_first
    }

    fn ending(&self, all: &[Self]) -> Result<Ending, &'static str> {
        let is_disturbed = all.iter().any(|each| each.may_disturb(self));
        let may_have_run_broken = all.iter().any(|each| each.release == BROKEN);
        let may_have_lost_its_run = all.iter().any(|each| each.fault == Some(Kind::CtrlC));
        let may_have_doubled = all.iter().any(|each| {
            each.fault
                .is_some_and(|kind| kind.cuts_off() || kind == Kind::Refused)
        });
        match &self.outcome {
            Some(Ok(())) if self.has_first && !self.had_migrated => {
                Err("A deploy succeeded, and no run of its image had.")
            }
            Some(Ok(())) => Ok(Ending::AllSucceeded),
            None if self.fault.is_some_and(Kind::is_kill) => Ok(Ending::OneFailed),
            Some(Err(error)) if self.explains(error) => Ok(Ending::OneFailed),
            Some(Err(
                Error::Overtaken { .. }
                | Error::NotKept { .. }
                | Error::Run(run::Error::Refused(Refusal::JobChanged { .. })),
            )) if is_disturbed => Ok(Ending::OneWasOvertaken),
            Some(Err(Error::Run(run::Error::Failed(_))))
                if may_have_run_broken || may_have_lost_its_run =>
            {
                Ok(Ending::OneFailed)
            }
            Some(Err(Error::Run(run::Error::RanTwice { .. }))) if may_have_doubled => {
                Ok(Ending::OneFailed)
            }
            // Its start was lost, and the job was changed before it could be sent again.
            Some(Err(Error::Run(run::Error::StartUnconfirmed { source, .. })))
                if self.fault.is_some() && source.is_uncertain() =>
            {
                Ok(Ending::OneWasOvertaken)
            }
            _ => Err("A deploy has failed for no reason."),
        }
    }
}

/// Judges the rivals, and then has one more deploy put an end to whatever they have left.
async fn judge(world: &World, ends: &[End]) -> Result<Ending, &'static str> {
    let mut ending = Ending::AllSucceeded;
    for end in ends {
        ending = ending.max(end.ending(ends)?);
    }
    // No client can take back a write that arrives after it has been given up.
    let has_late_write = ends.iter().any(|end| end.fault == Some(Kind::AppliedLate));
    if ending == Ending::AllSucceeded
        && !ends.iter().any(|end| world.is_all_on(end.release))
        && !has_late_write
    {
        return Err("Every deploy succeeded, and the jobs are mixed.");
    }
    for release in ends.iter().map(|end| end.release) {
        let needs_run = ends
            .iter()
            .all(|end| end.has_first || end.release != release);
        if needs_run
            && world.images()[1..].contains(&image(release))
            && world.migrations(release) == 0
        {
            return Err("A job has an image whose migration has not succeeded.");
        }
    }

    let outcome = world.deploy_undisturbed(1).await;
    if !matches!(outcome, Some(Ok(()))) || !world.is_all_on(1) || world.migrations(1) == 0 {
        return Err("The deploy afterwards did not migrate and give every job its image.");
    }
    let is_one_release = ends.iter().all(|end| end.release == 1 && end.has_first);
    // A deploy whose start was refused gives the old image back, and cannot know that another was luckier.
    let was_undone =
        ends.iter().any(|end| end.fault == Some(Kind::Refused)) && ending != Ending::AllSucceeded;
    // Two that have both started the run and are then cut off leave nobody to stop the second.
    let cut_off = ends
        .iter()
        .filter(|end| end.fault.is_some_and(Kind::cuts_off));
    if is_one_release && !was_undone && cut_off.count() < 2 && world.migrations(1) > 1 {
        return Err("One release was migrated twice.");
    }
    Ok(ending)
}
