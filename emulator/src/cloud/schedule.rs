//! A cron schedule, and when it fires.

use croner::Cron;
use croner::parser::CronParser;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;

use super::Cloud;
use crate::Reading;
use crate::wire::check::{Pattern, pattern};
use crate::wire::{ApiError, Result, check};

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

    pub fn next_after(&self, time: Timestamp) -> Option<Timestamp> {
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
    pub fn fires(&mut self, now: Timestamp) -> bool {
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
