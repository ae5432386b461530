//! The monitor as a job on the emulator, on a paused clock.

mod cases;
mod month;

use std::sync::Arc;

use async_trait::async_trait;
use http::{Request, Response};
use parking_lot::Mutex;
use scaleway::{NetworkError, Transport, TransportError};
use scwjobs_emulator::{Attempt, Emulator, Fault, Options, Outcome, Reading};
use serde_json::{Value as Json, json};
use tokio::time::sleep;
use uuid::Uuid;

use super::*;
use crate::{
    job::{self, Schedule, Settings, Spec, credentials::Identity},
    platform::job_key::{ACCESS_KEY, JobKey, Life},
    testing::{JOBS, platform, seed_job},
};

const MINUTE: Duration = Duration::from_mins(1);
const HOUR: Duration = Duration::from_hours(1);
const USUAL: Criteria = Criteria {
    since: Duration::from_hours(24),
    grace: Duration::from_mins(10),
    max_pause: Some(HOUR),
};
const ENDED_BY_AN_APPLY: [Kind; 3] = [Kind::Paused, Kind::Unfinished, Kind::Expiring];

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Mood {
    #[default]
    Takes,
    Answers(u16),
    /// It shows the message, and the answer is lost.
    LosesAnswer,
    Hangs,
}

#[derive(Clone, Default)]
struct Chat {
    mood: Arc<Mutex<Mood>>,
    shown: Arc<Mutex<Vec<Json>>>,
}

#[async_trait]
impl Transport for Chat {
    async fn exchange(
        &self,
        request: Request<Vec<u8>>,
    ) -> Result<Response<Vec<u8>>, TransportError> {
        let mood = *self.mood.lock();
        if [Mood::Takes, Mood::LosesAnswer].contains(&mood) {
            self.shown
                .lock()
                .push(serde_json::from_slice(request.body()).unwrap_or_default());
        }
        match mood {
            Mood::Takes => Ok(Response::default()),
            Mood::Answers(status) => {
                let answer = Response::builder()
                    .status(status)
                    .header("retry-after", "10");
                Ok(answer.body(Vec::new()).unwrap())
            }
            Mood::LosesAnswer => Err(TransportError::NoAnswer(NetworkError::TimedOut(MINUTE))),
            Mood::Hangs => std::future::pending().await,
        }
    }
}

struct Stage {
    emulator: Emulator,
    monitor: Uuid,
    chat: Chat,
    heartbeat: Chat,
}

impl Stage {
    /// At nine in the morning, just after the reminders.
    fn new() -> Self {
        let emulator = Emulator::new(Options {
            starts_at: "2027-01-04T09:00:30Z".parse().ok(),
            record_calls: false,
            ..Options::default()
        });
        Self {
            monitor: seed_job(&emulator, json!({ "name": "monitor" })),
            emulator,
            chat: Chat::default(),
            heartbeat: Chat::default(),
        }
    }

    fn job(&self, name: &str, schedule: Option<&str>) -> Uuid {
        let cron = schedule.map(|schedule| json!({ "schedule": schedule, "timezone": "UTC" }));
        seed_job(
            &self.emulator,
            json!({ "name": name, "cron_schedule": cron }),
        )
    }

    fn start(&self, job: Uuid, overrides: Json, attempt: Attempt) -> Uuid {
        self.emulator.script_runs(move |_| vec![attempt.clone()]);
        let (_, started) = self.emulator.call(
            "POST",
            &format!("{JOBS}/job-definitions/{job}/start"),
            overrides,
        );
        started["job_runs"][0]["id"]
            .as_str()
            .unwrap()
            .parse()
            .unwrap()
    }

    async fn run(&self, job: Uuid, code: i32) -> Uuid {
        let run = self.start(job, json!({}), Attempt::exits(code));
        sleep(MINUTE).await;
        run
    }

    /// One run of the monitor, which ends as its pass does.
    async fn pass_with(&self, overrides: Json) -> Result<News, Error> {
        let run = self.start(self.monitor, overrides, Attempt::endless());
        sleep(Duration::from_secs(5)).await;
        let platform = platform(&self.emulator);
        let passed = async {
            let inside = Inside::find(platform.clone(), self.monitor, run).await?;
            let jobs = job::list(&platform, inside.job.project_id).await;
            let jobs = jobs.map_err(run::Error::from)?.into_iter();
            let jobs = jobs.map(|job| (platform.region().clone(), job)).collect();
            let webhook = |chat: &Chat| Webhook::over(chat.clone(), http::Uri::default());
            let listeners = Listeners {
                webhook: webhook(&self.chat),
                heartbeat: Some(webhook(&self.heartbeat)),
            };
            let passed = pass(&platform, jobs, USUAL, Some(&inside), &listeners).await?;
            Ok(passed.news)
        };
        let passed: Result<News, Error> = Box::pin(passed).await;
        self.emulator
            .finish_run(&run.to_string(), Outcome::Exit(passed.is_err().into()));
        passed
    }

    /// What a pass tells, as in `["new: etl failed"]`.
    async fn news(&self) -> Vec<String> {
        let before = self.chat.shown.lock().len();
        let news = self.pass_with(json!({})).await.unwrap();
        assert_eq!(
            self.chat.shown.lock().len() - before,
            usize::from(!news.is_empty())
        );
        let sections = [
            ("new", news.arisen),
            ("still", news.standing),
            ("resolved", news.resolved),
        ];
        let lines = sections.into_iter().flat_map(|(section, items)| {
            items
                .into_iter()
                .map(move |item| format!("{section}: {} {}", item.name, item.problem.kind.name()))
        });
        lines.collect()
    }
}

/// A job that applies change, with a schedule that is not due for months.
struct Managed {
    emulator: Emulator,
    declared: Spec,
    state: job::Job,
}

impl Managed {
    async fn new(stage: &Stage, name: &str) -> Self {
        let platform = platform(&stage.emulator);
        let model = platform.job(stage.monitor).await.unwrap();
        let schedule = Schedule {
            cron: "0 0 1 7 *".to_owned(),
            timezone: "UTC".to_owned(),
        };
        let declared = Spec {
            settings: Settings {
                name: name.to_owned(),
                schedule: Some(schedule),
                ..Settings::from(&model)
            },
            entries: [].into(),
            is_paused: false,
            allow_duplicate_name: false,
        };
        let made = job::create(&platform, model.project_id, &declared, &mut Vec::new()).await;
        Self {
            emulator: stage.emulator.clone(),
            state: made.ok().unwrap().job,
            declared,
        }
    }

    /// An apply that leaves the job with this problem within an hour.
    async fn get(&mut self, kind: Kind) {
        let now = self.emulator.now();
        let life = Life::new(now, now + 40 * MINUTE);
        let mut spec = self.with_new_key(life.filter(|_| kind == Kind::Expiring));
        if kind == Kind::Paused {
            (spec.is_paused, spec.settings.schedule) = (true, None);
        }
        self.apply(&spec, kind == Kind::Unfinished).await;
    }

    async fn mend(&mut self) {
        self.apply(&self.with_new_key(None), false).await;
    }

    /// The schedule is off while a job gets another key.
    fn with_new_key(&self, life: Option<Life>) -> Spec {
        let mut spec = self.declared.clone();
        spec.settings.identity = Some(Identity {
            key: JobKey {
                has_s3: false,
                life,
            },
            variables: [(ACCESS_KEY.to_owned(), Uuid::new_v4().to_string())].into(),
        });
        spec
    }

    async fn apply(&mut self, spec: &Spec, stops_halfway: bool) {
        self.emulator.intercept(move |call| {
            let restores = call.body["cron_schedule"]["schedule"].is_string();
            (stops_halfway && restores).then_some(Fault::Refuse {
                status: 400,
                body: Json::Null,
            })
        });
        let (platform, warnings) = (platform(&self.emulator), &mut Vec::new());
        let updated = Box::pin(job::update(&platform, &self.state, spec, warnings)).await;
        assert_eq!(updated.is_err(), stops_halfway);
        self.state = updated
            .unwrap_or_else(|failed| *failed.reached.unwrap())
            .job;
    }
}

const NOTHING: [&str; 0] = [];
