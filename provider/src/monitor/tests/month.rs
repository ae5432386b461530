//! A month in which jobs go wrong, while the monitor misses firings and its API and webhook fail.

use std::collections::BTreeMap;

use super::*;

/// What has gone wrong, by its kind and its minute.
type Planted = (Kind, i64);

/// What people have heard of one kind of problem.
#[derive(Default)]
struct Belief {
    told: usize,
    stands: bool,
}

impl Belief {
    /// Whether only what was told is resolved, and people now believe the `truth`.
    fn hear(&mut self, kind: Kind, news: &News, truth: Option<bool>) -> bool {
        let count = |items: &[Item]| items.iter().filter(|it| it.problem.kind == kind).count();
        let (arisen, resolved) = (count(&news.arisen), count(&news.resolved));
        let was_told = self.stands || arisen > 0;
        self.told += arisen;
        self.stands = was_told && resolved == 0;
        resolved <= usize::from(was_told) && truth.is_none_or(|truth| truth == self.stands)
    }
}

/// A job that has one kind of problem now and then, for some hours.
struct Recurring {
    kind: Kind,
    job: Managed,
    has_it: bool,
    /// Since it last got the problem, or was mended.
    hours: u32,
    planted: usize,
}

impl Recurring {
    async fn new(stage: &Stage, kind: Kind) -> Self {
        let mut job = Managed::new(stage, kind.name()).await;
        if kind == Kind::Skipped {
            job.declared.settings.command = vec!["scwjobs".to_owned(), "pipeline".to_owned()];
            job.mend().await;
        }
        Self {
            kind,
            job,
            has_it: false,
            hours: 0,
            planted: 0,
        }
    }

    async fn live_an_hour(&mut self, stage: &Stage, random: &mut fastrand::Rng, hours_left: u32) {
        self.hours += 1;
        let changes = match self.has_it {
            true => self.hours >= 2 && random.u8(..4) == 0,
            false => self.hours >= 8 && random.u8(..12) == 0 && hours_left > 2,
        };
        if !changes {
            return;
        }
        (self.has_it, self.hours) = (!self.has_it, 0);
        self.planted += usize::from(self.has_it);
        let start = |attempt| stage.start(self.job.state.id, json!({}), attempt);
        match (self.kind, self.has_it) {
            (Kind::Skipped, true) => {
                for _ in 0..3 {
                    let reason = "cancellation".to_owned();
                    start(Attempt::ends(Outcome::Interrupted { reason }));
                }
            }
            (Kind::Skipped, false) => drop(start(Attempt::exits(0))),
            (kind, true) => self.job.get(kind).await,
            (_, false) => self.job.mend().await,
        }
    }

    /// Whether it has the problem when the hour is `minutes` old, where that is clear.
    fn truth(&self, minutes: u32) -> Option<bool> {
        (minutes > 0 && self.hours >= u32::from(self.has_it)).then_some(self.has_it)
    }
}

async fn month(seed: u64, days: u32) {
    let (stage, mut random) = (Stage::new(), fastrand::Rng::with_seed(seed));
    let job = stage.job("etl", Some("0 * * * *"));
    let slow = stage.job("slow", Some("0 * * * *"));
    let mut recurring = Vec::new();
    for kind in ENDED_BY_AN_APPLY.into_iter().chain([Kind::Skipped]) {
        recurring.push(Recurring::new(&stage, kind).await);
    }
    assert_eq!(stage.news().await, NOTHING);
    stage.heartbeat.shown.lock().clear();
    let mut told: BTreeMap<Planted, usize> = BTreeMap::new();
    // How often each failed run was shown, and how often it may be.
    let mut shown: BTreeMap<String, [usize; 2]> = BTreeMap::new();
    let mut beliefs: BTreeMap<Kind, Belief> = BTreeMap::new();
    let (mut is_failing, mut down_for) = (false, 0);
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
        let overlaps = random.u8(..20) == 0 && !is_last;
        let lasts = if overlaps { 65 * MINUTE } else { MINUTE };
        stage.start(slow, json!({}), Attempt::exits(0).lasting(lasts));
        told.extend(overlaps.then_some(((Kind::Overlap, minute), 0)));
        for each in &mut recurring {
            each.live_an_hour(&stage, &mut random, hour).await;
        }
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
        let beats = stage.heartbeat.shown.lock().drain(..).count();
        assert_eq!(beats, usize::from(passed.is_ok()), "seed {seed}");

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
                .filter(|it| it["kind"] == "failed")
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
        let mut truths = vec![
            (Kind::Failed, (waited >= 26).then_some(is_failing)),
            (
                Kind::Missed,
                (waited >= 11).then(|| told.contains_key(&(Kind::Missed, minute))),
            ),
            (Kind::Overlap, (waited >= 6).then_some(false)),
        ];
        truths.extend(recurring.iter().map(|each| (each.kind, each.truth(waited))));
        for (kind, truth) in truths {
            let is_right = beliefs.entry(kind).or_default().hear(kind, &news, truth);
            assert!(is_right, "seed {seed}, {hour} hours from the end: {kind:?}");
        }
        for Item { problem, .. } in &news.arisen {
            if recurring.iter().any(|each| each.kind == problem.kind) {
                continue;
            }
            let planted = (problem.kind, problem.at.as_second() / 60);
            *told
                .get_mut(&planted)
                .expect("only what is planted is told") += 1;
        }
    }
    for Recurring { kind, planted, .. } in recurring {
        let told = beliefs[&kind].told;
        assert!(
            planted > 10 && told == planted,
            "seed {seed}: {told} of {planted} {kind:?}"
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
