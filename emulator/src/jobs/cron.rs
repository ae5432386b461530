//! Schedules, and the runs that they start.

use croner::Cron;
use croner::parser::CronParser;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;
use uuid::Uuid;

use super::run::Overrides;
use crate::Reading;
use crate::api::check::{self, Pattern, pattern};
use crate::api::{ApiError, Result};
use crate::cloud::Cloud;

/// One entry of a field's list. It keeps out what the parser knows beyond plain cron:
/// `@daily`, `?`, `L`, `W` and `#`.
static ENTRY: Pattern = pattern!(r"^(\*|([0-9]+|[A-Za-z]{3})(-([0-9]+|[A-Za-z]{3}))?)(/[0-9]+)?$");

/// A valid schedule, as it was sent.
#[derive(Clone, Serialize)]
pub struct Schedule {
    pub schedule: String,
    pub timezone: String,
    #[serde(skip)]
    cron: Cron,
    #[serde(skip)]
    zone: TimeZone,
    /// When it fires next. Worked out on first need, as only `exec` fires schedules.
    #[serde(skip)]
    next: Next,
}

#[derive(Clone, Copy)]
enum Next {
    After(Timestamp),
    At(Timestamp),
    Never,
}

impl Schedule {
    /// `parent` is the argument that holds the two values.
    pub fn parse(parent: &str, schedule: &str, timezone: &str, cloud: &Cloud) -> Result<Self> {
        let argument = format!("{parent}.schedule");
        check::length(&argument, schedule, 1..=255)?;
        let cron = parse_cron(cloud, schedule)
            .ok_or_else(|| ApiError::format(&argument, "must be a cron expression of 5 fields"))?;

        let argument = format!("{parent}.timezone");
        check::length(&argument, timezone, 1..=255)?;
        // The look-up ignores case, which an IANA name does not.
        let zone = TimeZone::get(timezone)
            .ok()
            .filter(|zone| zone.iana_name() == Some(timezone))
            .ok_or_else(|| ApiError::format(&argument, "must be an IANA time zone"))?;

        Ok(Self {
            schedule: schedule.to_owned(),
            timezone: timezone.to_owned(),
            cron,
            zone,
            next: Next::After(cloud.now),
        })
    }

    fn next_after(&self, time: Timestamp) -> Option<Timestamp> {
        let time = Timestamp::from_second(time.as_second()).unwrap_or(time);
        let time = time.to_zoned_datetime(self.zone.clone());
        let next = self.cron.find_next_occurrence(&time, false).ok()?;
        Some(next.timestamp())
    }

    /// When it fires after `from` and up to `to`.
    pub fn times_between(&self, from: Timestamp, to: Timestamp) -> impl Iterator<Item = Timestamp> {
        std::iter::successors(self.next_after(from), |time| self.next_after(*time))
            .take_while(move |time| *time <= to)
    }

    /// Whether it has come due since the last time. Several missed times count as one.
    fn fires(&mut self, now: Timestamp) -> bool {
        if let Next::After(time) = self.next {
            self.next = self.next_after(time).map_or(Next::Never, Next::At);
        }
        let due = matches!(self.next, Next::At(time) if time <= now);
        if due {
            self.next = Next::After(now);
        }
        due
    }
}

fn parse_cron(cloud: &Cloud, schedule: &str) -> Option<Cron> {
    let fields: Vec<_> = schedule.split_whitespace().collect();
    let mut entries = fields.iter().flat_map(|field| field.split(','));
    let is_plain = fields.len() == 5 && entries.all(|entry| ENTRY.is_match(entry));
    if !is_plain && !cloud.reads(Reading::ExtendedCron) {
        return None;
    }
    let parser = CronParser::builder().sloppy_ranges(true).build();
    parser.parse(schedule).ok()
}

impl Cloud {
    /// When the next schedule or trigger is due.
    pub fn next_firing(&self) -> Option<Timestamp> {
        let own = self.definitions.values().flat_map(|it| &it.cron_schedule);
        let of_triggers = self.triggers.values().map(|it| &it.cron_config.schedule);
        own.chain(of_triggers)
            .filter_map(|it| it.next_after(self.now))
            .min()
    }

    /// Starts a run for each definition's schedule and each trigger that is due.
    pub fn fire_schedules(&mut self) {
        let now = self.now;
        let mut due_definitions = Vec::new();
        for definition in self.definitions.values_mut() {
            if definition
                .cron_schedule
                .as_mut()
                .is_some_and(|it| it.fires(now))
            {
                due_definitions.push(definition.id);
            }
        }
        let mut due_triggers = Vec::new();
        for (id, trigger) in &mut self.triggers {
            if trigger.cron_config.schedule.fires(now) {
                due_triggers.push(*id);
            }
        }
        for id in due_definitions {
            self.start_runs(id, Overrides::default(), 1);
        }
        for id in due_triggers {
            self.fire_trigger(id);
        }
    }

    pub fn fire_trigger(&mut self, id: Uuid) {
        if let Some(trigger) = self.triggers.get(&id) {
            let overrides = trigger.cron_config.overrides(self);
            self.start_runs(trigger.job_definition_id, overrides, 1);
        }
    }
}
