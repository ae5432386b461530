//! A month of firings, edits, pauses and manual runs. The test works out the times by itself, from the wall clock.

use jiff::{civil::DateTime, tz::TimeZone};

use super::*;

/// Scaleway does not document which of these it does when the clock changes.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Scheduler {
    /// It skips a time that the clock skips, and repeats one that the clock repeats.
    FollowsTheClock,
    /// It fires at the jump for a skipped time, and once for a repeated one.
    FiresOnce,
}

#[derive(Clone, Copy, Debug)]
enum Fate {
    Succeeds,
    SucceedsOnRetry,
    Fails,
    TimesOut,
    IsPreempted,
    IsCancelled,
    IsMissed,
}

/// How often the wall clock shows the time of a firing.
#[derive(Clone, Copy, PartialEq)]
enum Showing {
    Once,
    Never,
    FirstOfTwo,
    SecondOfTwo,
}

const STEP: Duration = Duration::from_mins(15);

/// A schedule, and what is wrong with it.
struct Line {
    trigger: Option<&'static str>,
    /// That of its trigger, unless it is paused.
    path: Option<String>,
    minute: i8,
    hours: Vec<i8>,
    only_sundays: bool,
    argument: String,
    is_paused: bool,
    /// After two edits, neither its times nor its arguments may lead to its last run.
    may_be_edited: bool,
    failed: Option<Uuid>,
    is_missed: bool,
    /// Whether the first of a repeated time had no run.
    has_missed_first: bool,
}

impl Line {
    fn new(trigger: Option<&'static str>, minute: i8, hours: &[i8], only_sundays: bool) -> Self {
        Self {
            trigger,
            path: None,
            minute,
            hours: hours.to_vec(),
            only_sundays,
            argument: trigger.unwrap_or("own").to_owned(),
            is_paused: false,
            may_be_edited: true,
            failed: None,
            is_missed: false,
            has_missed_first: false,
        }
    }

    fn cron(&self) -> String {
        let hours: Vec<_> = self.hours.iter().map(i8::to_string).collect();
        let weekday = if self.only_sundays { "SUN" } else { "*" };
        format!("{} {} * * {weekday}", self.minute, hours.join(","))
    }

    fn names(&self, wall: DateTime) -> bool {
        !self.is_paused
            && wall.minute() == self.minute
            && self.hours.contains(&wall.hour())
            && (!self.only_sundays || wall.weekday().to_sunday_zero_offset() == 0)
    }
}

struct Month {
    stage: Stage,
    zone: &'static str,
    scheduler: Scheduler,
    random: fastrand::Rng,
    lines: Vec<Line>,
    /// How many reports had a failure, and how many a missed firing.
    reports: [usize; 2],
}

impl Month {
    fn new(begins: &str, zone: &'static str, scheduler: Scheduler, seed: u64) -> Self {
        let mut month = Self {
            stage: Stage::new(
                begins,
                json!({ "retry_policy": { "max_retries": 1 }, "job_timeout": "60s" }),
            ),
            zone,
            scheduler,
            random: fastrand::Rng::with_seed(seed),
            // Clocks change between 1 and 3 at night. The first two lines also fire together.
            lines: vec![
                Line::new(None, 15, &[2, 14], false),
                Line::new(Some("daily"), 15, &[1, 14], false),
                Line::new(Some("weekly"), 0, &[2], true),
            ],
            reports: [0, 0],
        };
        (0..month.lines.len()).for_each(|line| month.store(line));
        month
    }

    /// Sends the line as it is now.
    fn store(&mut self, line: usize) {
        let line = &mut self.lines[line];
        let mut config = cron(&line.cron(), self.zone);
        println!(
            "{}: {}, paused: {}",
            line.argument,
            line.cron(),
            line.is_paused
        );
        line.is_missed = false;
        let Some(name) = line.trigger else {
            let none = json!({ "schedule": null, "timezone": null });
            let schedule = if line.is_paused { none } else { config };
            return self
                .stage
                .edit(json!({ "cron_schedule": schedule, "args": [line.argument] }));
        };
        config["args"] = json!([line.argument]);
        match line.path.take() {
            Some(path) if line.is_paused => {
                self.stage.call("DELETE", &path, Json::Null);
                line.failed = None;
            }
            Some(path) => {
                self.stage
                    .call("PATCH", &path, json!({ "cron_config": config }));
                line.path = Some(path);
            }
            None => line.path = Some(self.stage.add_trigger(name, config)),
        }
    }

    async fn live(&mut self, days: u32) {
        let zone = TimeZone::get(self.zone).unwrap();
        let mut now = self.stage.emulator.now();
        now = Timestamp::from_second(now.as_second()).unwrap();
        let mut latest_wall = zone.to_datetime(now);
        for _ in 0..days * 96 {
            now += STEP;
            let wall = zone.to_datetime(now);
            let showing = if wall <= latest_wall {
                Showing::SecondOfTwo
            } else if zone.to_datetime(now + HOUR) <= wall
                || zone.to_datetime(now + HOUR / 2) <= wall
            {
                Showing::FirstOfTwo
            } else {
                Showing::Once
            };
            let skipped = (1..)
                .map(|steps| latest_wall + steps * STEP)
                .take_while(|time| *time < wall);
            let skipped: Vec<_> = skipped.collect();
            latest_wall = latest_wall.max(wall);

            let mut due = Vec::new();
            for (index, line) in self.lines.iter().enumerate() {
                if line.names(wall) {
                    due.push((index, showing));
                } else if self.scheduler == Scheduler::FiresOnce
                    && skipped.iter().any(|time| line.names(*time))
                {
                    due.push((index, Showing::Never));
                }
            }
            if !due.is_empty() {
                self.fire(now, &due).await;
            } else if wall.minute() == 45 && (8..11).contains(&wall.hour()) {
                self.stage.wait_until(now).await;
                self.meddle().await;
            }
        }
    }

    /// A time that is skipped cannot be known to be missed, and for one that is repeated either run is enough.
    async fn fire(&mut self, at: Timestamp, due: &[(usize, Showing)]) {
        self.stage.wait_until(at + Duration::from_secs(1)).await;
        if self.random.bool() {
            sleep(Duration::from_secs(self.random.u64(..240))).await;
            self.ask().await;
        }
        let mut due = due.to_vec();
        self.random.shuffle(&mut due);
        for (index, showing) in due {
            let fate = match (showing, self.scheduler) {
                (Showing::SecondOfTwo, Scheduler::FiresOnce) => Fate::IsMissed,
                _ => self.draw_fate(),
            };
            let line = &mut self.lines[index];
            println!("{at} {}: {fate:?}", line.argument);
            let has_no_run = matches!(fate, Fate::IsMissed);
            match showing {
                Showing::Once => line.is_missed = has_no_run,
                Showing::Never => {}
                Showing::FirstOfTwo => line.has_missed_first = has_no_run,
                Showing::SecondOfTwo => line.is_missed = line.has_missed_first && has_no_run,
            }
            let attempts = match fate {
                Fate::IsMissed => continue,
                Fate::Succeeds => vec![Attempt::exits(0)],
                Fate::SucceedsOnRetry => vec![Attempt::exits(1), Attempt::exits(0)],
                Fate::Fails => vec![Attempt::exits(1)],
                Fate::TimesOut | Fate::IsCancelled => vec![Attempt::endless()],
                Fate::IsPreempted => {
                    let reason = "technical_error".to_owned();
                    vec![Attempt::ends(scwjobs_emulator::Outcome::Interrupted {
                        reason,
                    })]
                }
            };
            let run = self
                .stage
                .start(json!({ "args": [line.argument] }), attempts);
            match fate {
                Fate::IsCancelled => {
                    sleep(Duration::from_secs(10)).await;
                    self.stage.stop(run);
                    continue;
                }
                Fate::Succeeds | Fate::SucceedsOnRetry => line.failed = None,
                _ => line.failed = Some(run),
            }
            line.may_be_edited = true;
        }
        self.stage.wait_until(at + 12 * MINUTE).await;
        self.ask().await;
    }

    fn draw_fate(&mut self) -> Fate {
        match self.random.u8(..20) {
            0 | 1 => Fate::Fails,
            2 => Fate::TimesOut,
            3 => Fate::IsPreempted,
            4 => Fate::IsCancelled,
            5..8 => Fate::IsMissed,
            8 | 9 => Fate::SucceedsOnRetry,
            _ => Fate::Succeeds,
        }
    }

    /// What somebody may do during the day.
    async fn meddle(&mut self) {
        let index = self.random.usize(..self.lines.len());
        let line = &mut self.lines[index];
        let by_command = json!({ "args": [line.argument], "environment_variables": { "TF_RUN_KEY": "once-1.2" } });
        match self.random.u8(..16) {
            _ if line.is_paused => {
                line.is_paused = false;
                self.store(index);
            }
            0 => drop(
                self.stage
                    .start(json!({ "args": ["by hand"] }), [Attempt::exits(1)]),
            ),
            1 => drop(
                self.stage
                    .start(json!({ "args": ["by hand"] }), [Attempt::exits(0)]),
            ),
            2 => drop(self.stage.start(by_command, [Attempt::exits(1)])),
            3 => {
                self.stage.start(by_command, [Attempt::exits(0)]);
                line.failed = None;
                line.is_missed = false;
            }
            // The weekly trigger stays, so that the job always has a schedule.
            4 if !line.only_sundays => {
                line.is_paused = true;
                self.store(index);
            }
            5 if line.may_be_edited => {
                line.argument.push('+');
                line.may_be_edited = false;
                self.store(index);
            }
            6 if line.may_be_edited && !line.only_sundays => {
                line.hours[1] = self.random.i8(13..17);
                line.may_be_edited = false;
                self.store(index);
            }
            _ => return,
        }
        sleep(5 * MINUTE).await;
        self.ask().await;
    }

    async fn ask(&mut self) {
        let mut planted = Vec::new();
        for line in self.lines.iter().filter(|line| !line.is_paused) {
            let trigger = line.trigger.map(str::to_owned);
            planted.extend(
                line.failed
                    .map(|run| (Kind::Failed, trigger.clone(), Some(run))),
            );
            planted.extend(line.is_missed.then_some((Kind::Missed, trigger, None)));
        }
        planted.sort();
        let mut found = self.stage.findings().await;
        found.sort();
        let (zone, scheduler, now) = (self.zone, self.scheduler, self.stage.emulator.now());
        assert_eq!(found, planted, "{zone}, {scheduler:?}, at {now}");
        for (count, kind) in self.reports.iter_mut().zip([Kind::Failed, Kind::Missed]) {
            *count += usize::from(found.iter().any(|finding| finding.0 == kind));
        }
    }
}

/// Each of these months has a change in each zone but the last. North and south change in opposite ways.
async fn live_through(begins: &str, zones: [&'static str; 4], seed: u64) {
    for (zone, seed) in zones.into_iter().zip(seed..) {
        for scheduler in [Scheduler::FollowsTheClock, Scheduler::FiresOnce] {
            let mut month = Month::new(begins, zone, scheduler, seed);
            month.live(36).await;
            assert!(
                month.reports.iter().all(|&count| count > 20),
                "{:?}",
                month.reports
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn in_march_all_that_is_planted_is_reported_and_nothing_else() {
    let zones = [
        "Europe/Paris",
        "America/New_York",
        "Australia/Lord_Howe",
        "Asia/Kathmandu",
    ];
    live_through("2027-03-06T00:00:00Z", zones, 0).await;
}

#[tokio::test(start_paused = true)]
async fn in_october_all_that_is_planted_is_reported_and_nothing_else() {
    let zones = [
        "Europe/Paris",
        "America/New_York",
        "Australia/Sydney",
        "UTC",
    ];
    live_through("2027-10-02T12:00:00Z", zones, 10).await;
}
