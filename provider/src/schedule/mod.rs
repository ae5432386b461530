//! Schedules as Scaleway reads them: five cron fields in an IANA time zone.

pub mod terraform;

use croner::{
    Cron,
    parser::{CronParser, Seconds, Year},
};
use jiff::{
    Timestamp, ZonedDateTime,
    tz::{TimeZone, TimeZoneDatabase},
};

use crate::rules::{did_you_mean, require};

/// The time zone of a schedule that names none.
pub const DEFAULT_TIMEZONE: &str = "UTC";

const MONTHS: &str = "JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC";
const WEEKDAYS: &str = "SUN MON TUE WED THU FRI SAT";
/// A field's name, its range, and the words that it takes.
type Field = (&'static str, u32, u32, &'static str);
const FIELDS: [Field; 5] = [
    ("minute", 0, 59, ""),
    ("hour", 0, 23, ""),
    ("day", 1, 31, ""),
    ("month", 1, 12, MONTHS),
    ("weekday", 0, 7, WEEKDAYS),
];

/// Whether one comma-separated part keeps to Scaleway's grammar, which is narrower than croner's.
fn is_plain(part: &str, least: u32, most: u32, words: &str) -> bool {
    let number = |text: &str| text.parse::<u32>().ok().filter(|_| !text.starts_with('+'));
    let is_value = |text: &str| {
        number(text).is_some_and(|n| (least..=most).contains(&n))
            || words
                .split_whitespace()
                .any(|word| word.eq_ignore_ascii_case(text))
    };
    let (range, step) = part.split_once('/').unwrap_or((part, "1"));
    number(step).is_some_and(|step| step > 0)
        && (range == "*" || range.splitn(2, '-').all(is_value))
}

/// Whether one part of the day or the weekday is `?`, or uses `L`, `W` or `#`, as some crons allow.
fn is_extension(part: &str, least: u32, most: u32, words: &str) -> bool {
    let day = part
        .strip_suffix(['L', 'W'])
        .or(part.split_once('#').map(|(day, _)| day));
    ["?", "L", "LW"].contains(&part) || day.is_some_and(|day| is_plain(day, least, most, words))
}

/// Holds a schedule to five fields of the grammar that Scaleway documents. The extensions that it
/// does not mention are left to the server.
pub fn grammar(text: &str) -> Result<(), String> {
    check_fields(text, |part, (name, least, most, words)| {
        is_plain(part, least, most, words)
            || (name.ends_with("day") && is_extension(part, least, most, words))
    })
}

fn check_fields(text: &str, is_valid: impl Fn(&str, Field) -> bool) -> Result<(), String> {
    require(text.len() <= 255, || {
        "A schedule has at most 255 characters. Shorten it.".to_owned()
    })?;
    let fields: Vec<_> = text.split_ascii_whitespace().collect();
    require(fields.len() == FIELDS.len(), || {
        format!(
            "Expected five cron fields (minute, hour, day, month, weekday) such as \
             \"15 3 * * *\", got {text:?}. Seconds and names like @daily are not supported. For \
             no schedule, use null."
        )
    })?;
    for (field, (name, least, most, words)) in fields.iter().zip(FIELDS) {
        require(
            field
                .split(',')
                .all(|part| is_valid(part, (name, least, most, words))),
            || {
                let words = words
                    .get(..3)
                    .map(|first| format!(" or names such as {first}"));
                format!(
                    "The {name} {field:?} of {text:?} is not valid. Use {least} to {most}{}, with \
                 the operators * , - and /.",
                    words.unwrap_or_default()
                )
            },
        )?;
    }
    Ok(())
}

/// A schedule whose times can be worked out.
pub fn schedule(text: &str) -> Result<Cron, String> {
    check_fields(text, |part, (_, least, most, words)| {
        is_plain(part, least, most, words)
    })?;
    let parser = CronParser::builder()
        .seconds(Seconds::Disallowed)
        .year(Year::Disallowed);
    parser.sloppy_ranges(true).build().parse(text).map_err(|cause| {
        format!("{text:?} is not a valid schedule ({cause}). A range runs upwards, and a step must fit its field.")
    })
}

/// Warns about an extension, a range or a step that Scaleway may refuse, and a date such as 30 February.
pub fn schedule_advice(text: &str) -> Option<String> {
    let start = Timestamp::UNIX_EPOCH.to_zoned_datetime(TimeZone::UTC);
    let never = match schedule(text) {
        Ok(cron) => cron.find_next_occurrence(&start, true).is_err(),
        Err(reason) => {
            return Some(format!(
                "Scaleway documents nothing like it, and may refuse it. {reason}"
            ));
        }
    };
    never.then(|| format!("{text:?} never fires. To pause a job, leave out its schedule."))
}

pub fn time_zone(name: &str) -> Result<TimeZone, String> {
    let zones = TimeZoneDatabase::bundled();
    // The lookup ignores case, and Scaleway may not.
    match zones.get(name) {
        Ok(zone) if zone.iana_name() == Some(name) => Ok(zone),
        _ => {
            let names: Vec<_> = zones.available().map(|name| name.to_string()).collect();
            let hint = did_you_mean(name, names.iter().map(String::as_str));
            Err(format!(
                "Expected an IANA time zone such as \"Europe/Paris\" or \"UTC\", got {name:?}.{hint}"
            ))
        }
    }
}

/// The times after `after` at which the schedule fires.
pub fn fire_times(
    cron: &Cron,
    zone: TimeZone,
    after: Timestamp,
) -> impl Iterator<Item = ZonedDateTime> {
    cron.iter_after(after.to_zoned_datetime(zone))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn schedules_follow_scaleways_grammar() {
        for good in [
            "0 1,13 * * *",
            "55 */3 * * *",
            "0/10 * * * *",
            "0 0 1 jul WED",
            "0 9-17/2 * JAN-MAR MON-FRI",
            "0 0 * * 7",
            "0 0 * * 5-7",
            "05 04 * * *",
        ] {
            assert!(
                schedule(good).is_ok() && schedule_advice(good).is_none(),
                "{good}"
            );
        }
        for bad in [
            "",
            "@daily",
            "* * * *",
            "0 0 0 * * *",
            "60 * * * *",
            "0 24 * * *",
            "0 0 0 * *",
            "L 0 * * *",
            "*/0 * * * *",
            "/5 * * * *",
            "1,,2 * * * *",
            "0 0 * MON *",
        ] {
            assert!(grammar(bad).is_err(), "{bad}");
        }
        for doubtful in [
            "5-1 * * * *",
            "0 0 L * *",
            "0 0 ? * MON",
            "0 0 * * 1#2",
            "0 0 15W * *",
        ] {
            assert!(
                grammar(doubtful).is_ok() && schedule(doubtful).is_err(),
                "{doubtful}"
            );
            assert!(schedule_advice(doubtful).unwrap().contains("may refuse"));
        }
        assert!(
            schedule_advice("0 0 30 2 *")
                .unwrap()
                .contains("never fires")
        );
    }

    #[test]
    fn a_misspelt_zone_gets_a_suggestion() {
        assert!(time_zone("UTC").is_ok());
        for typed in ["Europe/Pari", "europe/paris", "Paris"] {
            let message = time_zone(typed).unwrap_err();
            assert!(
                message.ends_with("Did you mean \"Europe/Paris\"?"),
                "{message}"
            );
        }
        assert!(
            time_zone("utc")
                .unwrap_err()
                .ends_with("Did you mean \"UTC\"?")
        );
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn an_accepted_schedule_fires_only_later(
            text in "((\\*|[0-9]{1,2})([-/,][0-9])? ){2}\\* (\\*|[0-9]|MAY|L) (\\*|[0-9]|é)",
        ) {
            if let Ok(cron) = schedule(&text) {
                let first = fire_times(&cron, TimeZone::UTC, Timestamp::UNIX_EPOCH).next().unwrap();
                prop_assert!(first.timestamp() > Timestamp::UNIX_EPOCH);
            }
        }
    }
}
