//! One schedule of a job, its own or a trigger's: when it fires, and what it runs.

use std::time::Duration;

use croner::Cron;
use jiff::{
    Timestamp,
    civil::DateTime,
    tz::{AmbiguousOffset, TimeZone},
};
use scaleway::{
    jobs::{CronConfig, CronSchedule, Definition, Trigger},
    runs::HISTORY,
};

use super::{
    after, before,
    past::{Past, Words},
};
use crate::{
    platform::note::Note,
    schedule::{self, DEFAULT_TIMEZONE},
};

/// No clock is put forward or back by more.
const CLOCK_CHANGE: Duration = Duration::from_hours(2);

pub struct Timetable {
    /// The name of the trigger. `None` for the job's own schedule.
    pub trigger: Option<String>,
    /// Its text and its time zone, and what it lays over the job's command and arguments.
    pub config: CronConfig,
    /// `None` if Scaleway has accepted a schedule whose times cannot be worked out.
    times: Option<(Cron, TimeZone)>,
    /// It started no run before this.
    pub(super) made_at: Timestamp,
    /// Before this, it may have had other times.
    pub(super) changed_at: Timestamp,
    command: Expected,
    args: Expected,
}

/// The command, or the arguments, that a timetable's runs have.
struct Expected {
    /// It is not documented that a trigger's run gets what the trigger leaves out, so it may show either.
    forms: [Words; 2],
    /// Before this, they may have been others.
    since: Timestamp,
}

impl Expected {
    fn is(&self, shown: Option<Words>) -> bool {
        shown.is_none_or(|words| self.forms.contains(&words))
    }

    fn may_have_been(&self, shown: Option<Words>, at: Timestamp) -> bool {
        self.is(shown) || at <= self.since
    }
}

/// A time at which a schedule fires.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Firing {
    pub at: Timestamp,
    /// Scaleway does not say what becomes of a time that a clock change skips or repeats.
    pub is_certain: bool,
    /// Where the clock shows its time twice and one run is enough, the first of the two. Otherwise `at`.
    pub earliest: Timestamp,
}

impl Firing {
    fn at(at: Timestamp, is_certain: bool) -> Self {
        Self {
            at,
            is_certain,
            earliest: at,
        }
    }
}

impl Timetable {
    /// The job's own schedule, if it has one, and then its triggers.
    pub fn all_of(job: &Definition, triggers: Vec<Trigger>) -> Vec<Self> {
        let mut all = vec![Self::own(job, job.cron_schedule.clone())];
        for trigger in triggers {
            let name = Some(trigger.name);
            all.push(Self::new(
                job,
                name,
                trigger.cron_config,
                trigger.created_at,
                trigger.updated_at,
            ));
        }
        all.retain(|timetable| !timetable.config.schedule.is_empty());
        all
    }

    /// The job's own schedule, if an apply has switched it off and not restored it.
    pub fn suspended(job: &Definition) -> Option<Self> {
        Some(Self::own(job, Note::of(job)?.suspension?.schedule))
    }

    fn own(job: &Definition, cron: CronSchedule) -> Self {
        let config = CronConfig {
            schedule: cron.schedule.unwrap_or_default(),
            timezone: cron.timezone.unwrap_or_else(|| DEFAULT_TIMEZONE.to_owned()),
            ..CronConfig::default()
        };
        let noted = Note::of(job).and_then(|note| note.schedule_since);
        Self::new(job, None, config, job.created_at, noted.or(job.updated_at))
    }

    fn new(
        job: &Definition,
        trigger: Option<String>,
        config: CronConfig,
        made_at: Option<Timestamp>,
        changed_at: Option<Timestamp>,
    ) -> Self {
        let changed_at = changed_at.or(made_at).unwrap_or_default();
        let expected = |own: &[String], inherited: &[String]| match own {
            [] => Expected {
                forms: [inherited, if trigger.is_some() { own } else { inherited }].map(Words::of),
                since: changed_at.max(job.updated_at.unwrap_or_default()),
            },
            _ => Expected {
                forms: [Words::of(own); 2],
                since: changed_at,
            },
        };
        let cron = schedule::schedule(&config.schedule).ok();
        Self {
            times: cron.zip(schedule::time_zone(&config.timezone).ok()),
            made_at: made_at.unwrap_or_default(),
            changed_at,
            command: expected(&config.startup_command, &job.startup_command),
            args: expected(&config.args, &job.args),
            trigger,
            config,
        }
    }

    /// Whether its times can be worked out. If not, a missed firing goes unnoticed.
    pub fn is_understood(&self) -> bool {
        self.times.is_some()
    }

    /// Whether the run has the command and the arguments that a firing would have now.
    pub(super) fn runs_the_same_as(&self, run: &Past) -> bool {
        self.command.is(run.work.command) && self.args.is(run.work.args)
    }

    /// Whether it has those that a firing may have had when the run was made.
    pub(super) fn may_have_run(&self, run: &Past) -> bool {
        self.command.may_have_been(run.work.command, run.created_at)
            && self.args.may_have_been(run.work.args, run.created_at)
    }

    pub fn next_after(&self, time: Timestamp) -> Option<Timestamp> {
        let (cron, zone) = self.times.as_ref()?;
        let next = schedule::fire_times(cron, zone.clone(), whole_second(time)).next()?;
        Some(next.timestamp())
    }

    /// Its firings after `from` and up to `to`, in order, as if it had always had these times.
    pub(super) fn firings(&self, from: Timestamp, to: Timestamp) -> Vec<Firing> {
        let Some((cron, zone)) = &self.times else {
            return Vec::new();
        };
        let from = from.max(self.made_at);
        // In UTC the clock never changes, so there each time of the wall clock comes once.
        let on_the_wall = |time| {
            TimeZone::UTC
                .to_timestamp(zone.to_datetime(time))
                .unwrap_or(time)
        };
        let first = before(on_the_wall(whole_second(from)), CLOCK_CHANGE);
        let last = after(on_the_wall(to), CLOCK_CHANGE);
        let mut firings: Vec<Firing> = schedule::fire_times(cron, TimeZone::UTC, first)
            .take_while(|time| time.timestamp() <= last)
            .flat_map(|time| self.firings_at(zone, time.datetime()))
            .filter(|firing| from < firing.at && firing.at <= to)
            .collect();
        firings.sort_by_key(|firing| (firing.at, !firing.is_certain));
        firings.dedup_by_key(|firing| firing.at);
        firings
    }

    /// When a scheduler may fire for one time of the wall clock.
    fn firings_at(&self, zone: &TimeZone, wall: DateTime) -> impl Iterator<Item = Firing> {
        let time = zone.to_ambiguous_timestamp(wall);
        let (earlier, later) = (time.earlier().ok(), time.later().ok());
        let uncertain = |at| Firing::at(at, false);
        let firings = match time.offset() {
            AmbiguousOffset::Unambiguous { .. } => [earlier.map(|at| Firing::at(at, true)), None],
            AmbiguousOffset::Fold { .. }
                if self.config.schedule.split_whitespace().nth(1) == Some("*") =>
            {
                [earlier, later].map(|at| Some(Firing::at(at?, true)))
            }
            AmbiguousOffset::Fold { .. } => {
                let either = earlier.zip(later).map(|(earliest, at)| Firing {
                    at,
                    is_certain: true,
                    earliest,
                });
                [earlier.map(uncertain), either]
            }
            AmbiguousOffset::Gap { .. } => {
                let jump = earlier.and_then(|before| zone.following(before).next());
                [
                    jump.map(|jump| uncertain(jump.timestamp())),
                    later.map(uncertain),
                ]
            }
        };
        firings.into_iter().flatten()
    }

    /// Its last certain firing up to `time`, if the history reaches that far.
    pub(super) fn last_firing(&self, time: Timestamp) -> Option<Firing> {
        let spans = [
            Duration::from_hours(1),
            Duration::from_hours(25),
            Duration::from_hours(8 * 24),
            HISTORY,
        ];
        spans.into_iter().find_map(|span| {
            let firings = self.firings(before(time, span), time);
            firings.into_iter().rfind(|firing| firing.is_certain)
        })
    }
}

fn whole_second(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap_or(time)
}
