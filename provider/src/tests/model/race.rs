//! One race: two to five processes, which know nothing of each other, run one job.

use std::{sync::Mutex, time::Duration};

use futures::future::join_all;
use jiff::{SignedDuration, Timestamp};
use proptest::{collection::vec, option, prelude::*, sample::select};
use scwjobs_emulator::{Attempt, Emulator, Latency, Options, Reading, Timing};
use serde_json::json;
use tokio::time::sleep;
use uuid::Uuid;

use super::{
    Violation,
    network::{At, Fault, Kind, Network},
    referee::{Entrant, Referee, Verdict},
};
use crate::{
    run::{self, Event, Inputs, Leftovers, Resume},
    testing::{JOBS, seed_job},
};

/// Runs wait 3 s in the queue.
const SHORT_LAG_MILLIS: u64 = 2000;

#[derive(Clone, Debug)]
pub struct Race {
    lag_millis: u64,
    /// How far the server's clock is ahead of this machine's.
    skew_minutes: i64,
    /// When the job's schedule fires, if it does.
    firing_millis: Option<u64>,
    /// For each run in turn, its seconds and its exit code.
    programs: Vec<(u64, i32)>,
    rivals: Vec<Rival>,
}

#[derive(Clone, Debug)]
struct Rival {
    delay_millis: u64,
    key: Option<u8>,
    /// Its one argument. Another under the same key is a mistake.
    tenant: u8,
    is_exclusive: bool,
    is_command_line: bool,
    fault: Option<Fault>,
}

impl Race {
    pub fn any() -> impl Strategy<Value = Self> {
        let delay = || prop_oneof![3 => 0..600_u64, 2 => 0..5000_u64, 1 => 0..20_000_u64];
        let at = prop_oneof![
            (0..2_usize).prop_map(At::Write),
            (0..25_usize).prop_map(At::Request)
        ];
        let fault = (select(Kind::ALL.to_vec()), at).prop_map(|(kind, at)| Fault { kind, at });
        let rival = (
            delay(),
            option::weighted(0.65, select(vec![0_u8, 0, 0, 1])),
            select(vec![0_u8, 0, 0, 0, 0, 1]),
            any::<bool>(),
            any::<bool>(),
            option::weighted(0.3, fault),
        )
            .prop_map(
                |(delay_millis, key, tenant, is_exclusive, is_command_line, fault)| Rival {
                    delay_millis,
                    key,
                    tenant,
                    is_exclusive: is_exclusive || key.is_none(),
                    is_command_line,
                    fault,
                },
            );
        (
            select(vec![
                0,
                500,
                SHORT_LAG_MILLIS,
                SHORT_LAG_MILLIS,
                8000,
                25_000,
            ]),
            select(vec![0, -120, -2, 2, 120]),
            option::weighted(0.3, delay()),
            vec((1..15_u64, select(vec![0, 0, 0, 0, 1])), 4),
            vec(rival, 2..=5),
        )
            .prop_map(
                |(lag_millis, skew_minutes, firing_millis, programs, rivals)| Self {
                    lag_millis,
                    skew_minutes,
                    firing_millis,
                    programs,
                    rivals,
                },
            )
    }

    /// Runs the race on a paused clock. `seed` decides the latencies and the jitter.
    pub fn take(&self, seed: u64) -> Result<Verdict, Violation> {
        fastrand::seed(seed);
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_time()
            .start_paused(true)
            .build();
        runtime.unwrap().block_on(async {
            let emulator = self.emulator(seed);
            let job = seed_job(&emulator, json!({}));
            let firing = async {
                if let Some(millis) = self.firing_millis {
                    sleep(Duration::from_millis(millis)).await;
                    emulator.call(
                        "POST",
                        &format!("{JOBS}/job-definitions/{job}/start"),
                        json!({}),
                    );
                }
            };
            let rivals = self.rivals.iter().enumerate();
            let rivals = rivals.map(|(number, rival)| rival.enter(number, &emulator, job));
            let (entrants, ()) = tokio::join!(join_all(rivals), firing);
            sleep(Duration::from_secs(60)).await;

            let referee = Referee {
                runs: emulator.snapshot().runs,
                entrants,
                is_lag_short: self.lag_millis <= SHORT_LAG_MILLIS,
            };
            referee.judge()
        })
    }

    fn emulator(&self, seed: u64) -> Emulator {
        let emulator = Emulator::new(Options {
            seed,
            record_calls: false,
            starts_at: Some(Timestamp::now() + SignedDuration::from_mins(self.skew_minutes)),
            timing: Timing {
                lag: Duration::from_millis(self.lag_millis),
                ..Timing::default()
            },
            ..Options::default()
        });
        emulator.set_latency(Latency::Uneven);
        emulator.set_readings([Reading::LaggingLists]);
        let mut programs = self.programs.clone().into_iter().cycle();
        emulator.script_runs(move |_| {
            let (seconds, code) = programs.next().unwrap();
            vec![Attempt::exits(code).lasting(Duration::from_secs(seconds))]
        });
        emulator
    }
}

impl Rival {
    async fn enter(&self, number: usize, emulator: &Emulator, job: Uuid) -> Entrant {
        sleep(Duration::from_millis(self.delay_millis)).await;
        let network = Network::new(emulator, self.fault);
        let inputs = Inputs {
            job,
            args: vec![format!("tenant-{}", self.tenant)],
            replicas: 1,
            triggers: [("state".to_owned(), number.to_string())].into(),
            idempotency_key: self.key.map(|key| format!("key-{key}")),
            ..Inputs::default()
        };
        let options = run::Options {
            exclusive: self.is_exclusive,
            resume: if self.is_command_line {
                Resume::Never
            } else {
                Resume::Unfinished
            },
            ..run::Options::default()
        };
        let warnings = Mutex::new(Vec::new());
        let listener = |event| {
            if let Event::Warning(warning) = event {
                warnings.lock().unwrap().push(warning);
            }
        };
        let platform = network.platform().cancelled_by(&network.interrupt);
        let mut leftovers = Leftovers::default();
        let work = run::execute(&platform, &inputs, &options, &mut leftovers, &listener);
        let outcome = network.kill.run_until_cancelled(work).await;
        Entrant {
            key: self.key,
            args: inputs.args,
            is_exclusive: self.is_exclusive,
            fault: network.hit().and(self.fault).map(|fault| fault.kind),
            network,
            outcome: outcome.map(|outcome| {
                outcome
                    .map(|runs| runs[0].id)
                    .map_err(|failed| failed.error)
            }),
            warnings: warnings.into_inner().unwrap(),
        }
    }
}
