//! The monitor as a job on the emulator, on a paused clock.

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use http::{Request, Response};
use parking_lot::Mutex;
use scaleway::{NetworkError, Transport, TransportError};
use scwjobs_emulator::{Attempt, Emulator, Fault, Options, Outcome, Reading};
use serde_json::{Value as Json, json};
use tokio::time::{Instant, sleep};
use uuid::Uuid;

use super::*;
use crate::{
    job,
    pipeline::{self, Overlap, Step},
    platform::note::{self, Note},
    testing::{JOBS, platform, seed_job},
};

const MINUTE: Duration = Duration::from_mins(1);
const HOUR: Duration = Duration::from_hours(1);
const USUAL: Criteria = Criteria {
    since: Duration::from_hours(24),
    grace: Duration::from_mins(10),
    max_pause: None,
};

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
                .push(serde_json::from_slice(request.body()).unwrap());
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
            let webhook = Webhook::over(self.chat.clone(), http::Uri::default());
            pass(&platform, jobs, USUAL, Some(&inside), &webhook).await
        };
        let passed = Box::pin(passed).await;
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

const NOTHING: [&str; 0] = [];

#[tokio::test(start_paused = true)]
async fn a_failure_is_told_once_then_daily_and_then_as_resolved() {
    let stage = Stage::new();
    let job = stage.job("etl", Some("1 9 * * MON"));
    assert_eq!(stage.news().await, NOTHING);
    sleep(MINUTE).await;
    stage.run(job, 1).await;
    assert_eq!(stage.news().await, ["new: etl failed"]);
    sleep(22 * HOUR).await;
    assert_eq!(stage.news().await, NOTHING);
    sleep(HOUR).await;
    assert_eq!(stage.news().await, ["still: etl failed"]);
    assert_eq!(stage.news().await, NOTHING);
    stage.run(job, 0).await;
    assert_eq!(stage.news().await, ["resolved: etl failed"]);
    assert_eq!(stage.news().await, NOTHING);
}

#[tokio::test(start_paused = true)]
async fn the_first_pass_and_one_with_other_arguments_tell_of_all_that_stand() {
    let stage = Stage::new();
    let [cleared, standing] = ["cleared", "standing"].map(|name| stage.job(name, None));
    for (job, code) in [(cleared, 1), (cleared, 0), (standing, 1)] {
        stage.run(job, code).await;
    }
    assert_eq!(stage.news().await, ["new: standing failed"]);
    let other = stage.pass_with(json!({ "args": ["--job", "*"] })).await;
    assert_eq!(other.unwrap().arisen.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_failure_that_grows_old_or_comes_again_is_not_resolved() {
    let stage = Stage::new();
    let job = stage.job("etl", None);
    for _ in 0..2 {
        stage.run(job, 1).await;
        assert_eq!(stage.news().await, ["new: etl failed"]);
    }
    sleep(25 * HOUR).await;
    assert_eq!(stage.news().await, ["still: etl failed"]);
    assert_eq!(stage.news().await, NOTHING);
}

#[tokio::test(start_paused = true)]
async fn each_kind_that_came_and_went_between_two_passes_is_told() {
    let stage = Stage::new();
    let [slow, absent] = ["slow", "absent"].map(|name| stage.job(name, Some("1,31 9 * * *")));
    let cron = json!({ "schedule": "1 9 * * *", "timezone": "UTC" });
    let nightly = json!({ "name": "nightly", "startup_command": ["scwjobs", "pipeline"], "cron_schedule": cron });
    let nightly = seed_job(&stage.emulator, nightly);
    assert_eq!(stage.news().await, NOTHING);
    sleep(MINUTE).await;
    stage.start(slow, json!({}), Attempt::exits(0).lasting(35 * MINUTE));
    for _ in 0..3 {
        let reason = "cancellation".to_owned();
        stage.start(
            nightly,
            json!({}),
            Attempt::ends(Outcome::Interrupted { reason }),
        );
    }
    sleep(30 * MINUTE).await;
    for job in [slow, absent, nightly] {
        stage.run(job, 0).await;
    }
    sleep(HOUR).await;
    let kinds = ["absent missed", "nightly skipped", "slow overlap"];
    let expected =
        ["new", "resolved"].map(|section| kinds.map(|kind| format!("{section}: {kind}")));
    assert_eq!(stage.news().await, expected.concat());
}

#[tokio::test(start_paused = true)]
async fn a_failure_that_a_list_is_late_to_show_is_told() {
    let stage = Stage::new();
    let job = stage.job("etl", None);
    assert_eq!(stage.news().await, NOTHING);
    sleep(MINUTE).await;
    stage.emulator.set_readings([Reading::LaggingLists]);
    let run = stage.start(job, json!({}), Attempt::endless());
    stage
        .emulator
        .finish_run(&run.to_string(), Outcome::Exit(1));
    assert_eq!(stage.news().await, NOTHING);
    sleep(MINUTE).await;
    assert_eq!(stage.news().await, ["new: etl failed"]);
}

#[tokio::test(start_paused = true)]
async fn a_weekly_steps_failure_stands_until_it_succeeds() {
    let stage = Stage::new();
    let platform = platform(&stage.emulator);
    let job = platform.job(stage.job("load", None)).await.unwrap();
    let steps = [Step { platform, job }];
    let fire = async |code| {
        stage
            .emulator
            .script_runs(move |_| vec![Attempt::exits(code)]);
        let ran = pipeline::run(&steps, Overlap::Skip, None, &drop).await;
        assert_eq!(ran.is_ok(), code == 0);
        sleep(MINUTE).await;
    };
    for _ in 0..2 {
        fire(1).await;
        assert_eq!(stage.news().await, ["new: load failed"]);
    }
    for _ in 0..2 {
        sleep(72 * HOUR).await;
        assert_eq!(stage.news().await, ["still: load failed"]);
    }
    fire(0).await;
    assert_eq!(stage.news().await, ["resolved: load failed"]);
    fire(1).await;
    stage.run(steps[0].job.id, 0).await;
    assert_eq!(
        stage.news().await,
        ["new: load failed", "resolved: load failed"]
    );
}

#[tokio::test(start_paused = true)]
async fn an_apply_is_no_problem_until_it_has_stood_still_for_the_grace() {
    let stage = Stage::new();
    let note = Note {
        suspended: true,
        ..Note::default()
    };
    let variables = json!({ note::VARIABLE: note.text(&Default::default()) });
    seed_job(
        &stage.emulator,
        json!({ "name": "etl", "environment_variables": variables }),
    );
    for (minutes, news) in [(1, &[][..]), (10, &["new: etl unfinished"]), (10, &[])] {
        sleep(minutes * MINUTE).await;
        assert_eq!(stage.news().await, news);
    }
}

#[tokio::test(start_paused = true)]
async fn arguments_that_come_back_replay_nothing_and_a_run_by_hand_loses_nothing() {
    let stage = Stage::new();
    let job = stage.job("etl", None);
    let other = json!({ "args": ["--job", "*"] });
    for is_applied in [true, false] {
        assert_eq!(stage.news().await, NOTHING);
        stage.run(job, 1).await;
        stage.run(job, 0).await;
        stage.pass_with(other.clone()).await.unwrap();
        if is_applied {
            let monitor = format!("{JOBS}/job-definitions/{}", stage.monitor);
            stage
                .emulator
                .call("PATCH", &monitor, json!({ "description": "as before" }));
        }
        assert_eq!(stage.news().await.len(), if is_applied { 0 } else { 2 });
    }
}

#[tokio::test(start_paused = true)]
async fn a_pipeline_whose_firings_pile_up_or_are_skipped_is_told_once() {
    let stage = Stage::new();
    let cron = json!({ "schedule": "* * * * *", "timezone": "UTC" });
    let nightly = json!({ "name": "nightly", "startup_command": ["scwjobs", "pipeline"], "cron_schedule": cron });
    let nightly = seed_job(&stage.emulator, nightly);
    let fire = async |attempt| {
        let second = stage.emulator.now().as_second() % 60;
        sleep(Duration::from_secs(61 - second as u64)).await;
        let run = stage.start(nightly, json!({}), attempt).to_string();
        sleep(MINUTE / 2).await;
        (run, stage.news().await.concat())
    };
    let mut going = Vec::new();
    for news in ["", "", "", "new: nightly overlap"] {
        let (run, told) = fire(Attempt::endless()).await;
        assert_eq!(told, news);
        going.push(run);
    }
    let stopped = Outcome::Interrupted {
        reason: "cancellation".to_owned(),
    };
    for run in &going[1..] {
        stage.emulator.finish_run(run, stopped.clone());
    }
    let (_, told) = fire(Attempt::ends(stopped.clone())).await;
    assert_eq!(told, "new: nightly skippedresolved: nightly overlap");
    stage.emulator.finish_run(&going[0], stopped.clone());
    assert_eq!(fire(Attempt::ends(stopped)).await.1, "");
}

#[tokio::test(start_paused = true)]
async fn healthy_runs_side_by_side_crowd_out_no_problem() {
    let stage = Stage::new();
    let job = stage.job("etl", None);
    assert_eq!(stage.news().await, NOTHING);
    stage.run(job, 1).await;
    for _ in 0..230 {
        stage.start(job, json!({}), Attempt::exits(0).lasting(2 * MINUTE));
        sleep(MINUTE).await;
    }
    assert_eq!(
        stage.news().await,
        ["new: etl failed", "resolved: etl failed"]
    );
}

#[tokio::test(start_paused = true)]
async fn what_there_is_no_room_for_is_counted() {
    let stage = Stage::new();
    let job = stage.job("etl", None);
    assert_eq!(stage.news().await, NOTHING);
    for _ in 0..230 {
        stage.run(job, 1).await;
    }
    stage.pass_with(json!({})).await.unwrap();
    let message = stage.chat.shown.lock().pop().unwrap();
    assert_eq!(message["problems"].as_array().unwrap().len(), 200);
    assert_eq!(message["left_out"], 30);
    assert!(
        message["text"]
            .as_str()
            .unwrap()
            .contains("Up to 30 earlier")
    );
}

#[tokio::test(start_paused = true)]
async fn a_webhook_that_hangs_redirects_or_is_busy_costs_under_a_minute_and_loses_nothing() {
    let stage = Stage::new();
    stage.run(stage.job("etl", None), 1).await;
    for mood in [
        Mood::Hangs,
        Mood::Answers(307),
        Mood::Answers(429),
        Mood::Answers(500),
    ] {
        *stage.chat.mood.lock() = mood;
        let began = Instant::now();
        let passed = stage.pass_with(json!({})).await;
        assert!(
            matches!(passed, Err(Error::Undelivered(_))) && began.elapsed() < MINUTE,
            "{mood:?}"
        );
    }
    *stage.chat.mood.lock() = Mood::Takes;
    assert_eq!(stage.news().await, ["new: etl failed"]);
}

#[tokio::test(start_paused = true)]
async fn a_thousand_problems_with_any_names_make_one_short_message_that_mentions_nobody() {
    let stage = Stage::new();
    stage.run(stage.job("etl", None), 1).await;
    let mut news = stage.pass_with(json!({})).await.unwrap();
    let mut item = news.arisen.remove(0);
    item.problem.trigger = Some("@here\n[x](y)".to_owned());
    item.problem.ending = Some("<@U1> `".to_owned());
    let named = |n| Item {
        name: format!("<!channel> @all &{n}"),
        ..item.clone()
    };
    news.arisen = (0..1000).map(named).collect();
    (news.standing, news.resolved) = (news.arisen[..300].to_vec(), news.arisen.clone());

    let body = message::body(&news, stage.emulator.now());
    let text = body["text"].as_str().unwrap();
    assert!(
        text.len() < 4000 && !text.contains(['<', '@', '&', '[']),
        "{text}"
    );
    assert!(text.contains("＠all") && text.contains("And 99"), "{text}");
    assert_eq!(body["problems"][0]["job_name"], "<!channel> @all &0");
    assert_eq!(body["left_out"], 300);
}

/// What has gone wrong, by its kind and its minute.
type Planted = (Kind, i64);

/// An hourly job fails and misses firings. So does the monitor, whose API and webhook fail too.
async fn month(seed: u64, days: u32) {
    let (stage, mut random) = (Stage::new(), fastrand::Rng::with_seed(seed));
    let job = stage.job("etl", Some("0 * * * *"));
    assert_eq!(stage.news().await, NOTHING);
    let mut told: BTreeMap<Planted, usize> = BTreeMap::new();
    // How often each failed run was shown, and how often it may be.
    let mut shown: BTreeMap<String, [usize; 2]> = BTreeMap::new();
    let (mut is_failing, mut is_said_to_fail, mut down_for) = (false, false, 0);
    for hour in (0..24 * days).rev() {
        let minute = stage.emulator.now().as_second() / 3600 * 60 + 60;
        sleep(Duration::from_secs(
            (60 * minute + 1 - stage.emulator.now().as_second()) as u64,
        ))
        .await;
        match random.u8(..10) {
            0 => drop(told.insert((Kind::Missed, minute), 0)),
            fate => {
                is_failing = fate == 1;
                let attempt = Attempt::exits(is_failing.into()).lasting(random.u32(1..25) * MINUTE);
                let run = stage.start(job, json!({}), attempt);
                told.extend(is_failing.then_some(((Kind::Failed, minute), 0)));
                shown.extend(is_failing.then(|| (format!("fr-par/{run}"), [0, 1])));
            }
        }
        let is_last = hour == 0;
        let waited = if is_last { 40 } else { random.u32(..50) };
        sleep(waited * MINUTE).await;
        if down_for > 0 && !is_last {
            down_for -= 1;
            continue;
        }
        down_for = random.choice([0, 0, 0, 0, 0, 1, 1, 2, 3, 4]).unwrap()
            + 30 * usize::from(random.u8(..100) == 0);

        let moods = [
            Mood::Answers(500),
            Mood::Answers(429),
            Mood::Hangs,
            Mood::LosesAnswer,
        ];
        let mood = random
            .choice(moods)
            .filter(|_| random.u8(..4) == 0 && !is_last);
        *stage.chat.mood.lock() = mood.unwrap_or_default();
        let mut answered = if random.u8(..8) == 0 && !is_last {
            0..random.usize(..9)
        } else {
            0..usize::MAX
        };
        let outage = Fault::Refuse {
            status: 500,
            body: Json::Null,
        };
        stage
            .emulator
            .intercept(move |_| answered.next().is_none().then(|| outage.clone()));
        let passed = stage.pass_with(json!({})).await;

        let reminded = Vec::from_iter(
            passed
                .iter()
                .flat_map(|news| &news.standing)
                .filter_map(|it| it.problem.run),
        );
        for message in stage.chat.shown.lock().drain(..) {
            for id in message["problems"]
                .as_array()
                .unwrap()
                .iter()
                .filter_map(|it| it["run_id"].as_str())
            {
                let [count, most] = shown.get_mut(id).expect("only a planted failure is told");
                *count += 1;
                *most += usize::from(
                    mood == Some(Mood::LosesAnswer)
                        || reminded.iter().any(|run| id.ends_with(&run.to_string())),
                );
            }
        }
        let Ok(news) = passed else { continue };
        assert!(
            mood.is_none() || news.is_empty(),
            "a pass has succeeded, and has not delivered"
        );
        for Item { problem, .. } in &news.arisen {
            let planted = (problem.kind, problem.at.as_second() / 60);
            *told
                .get_mut(&planted)
                .expect("only what is planted is told") += 1;
        }
        let has_failure = |items: &[Item]| items.iter().any(|it| it.problem.kind == Kind::Failed);
        is_said_to_fail =
            (is_said_to_fail || has_failure(&news.arisen)) && !has_failure(&news.resolved);
        assert!(
            waited < 26 || is_said_to_fail == is_failing,
            "seed {seed}, {hour} hours from the end"
        );
    }
    assert!(
        told.len() > 100 && told.values().all(|&count| count == 1),
        "seed {seed}: {told:?}"
    );
    assert!(
        shown
            .values()
            .all(|[count, most]| (1..=*most).contains(count)),
        "seed {seed}: {shown:?}"
    );
}

#[tokio::test(start_paused = true)]
async fn in_a_month_of_faults_every_problem_is_told_once() {
    month(0, 31).await;
}

#[tokio::test(start_paused = true)]
#[ignore = "takes minutes: run it with `make soak`"]
async fn soak_with_months() {
    for seed in 1..=24 {
        month(seed, 31).await;
    }
}
