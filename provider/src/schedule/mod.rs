//! Schedules as Scaleway reads them: five cron fields in an IANA time zone.

mod fields;
pub mod terraform;

use croner::{
    Cron,
    parser::{CronParser, Seconds, Year},
};
use jiff::{
    Timestamp, ZonedDateTime,
    tz::{TimeZone, TimeZoneDatabase},
};

use self::fields::Dialect;
use crate::rules::{Verdict, did_you_mean};

/// The time zone of a schedule that names none.
pub const DEFAULT_TIMEZONE: &str = "UTC";

/// Accepts five fields of the grammar that Scaleway documents. The extensions that it does not mention
/// are accepted too, and left to the server.
pub fn grammar(text: &str) -> Verdict {
    fields::check(text, Dialect::Extended)
}

/// Parses a schedule whose times can be worked out.
///
/// # Errors
/// The cause and the remedy: for all that [`grammar`] refuses, for an extension, and for a range that
/// runs downwards.
pub fn schedule(text: &str) -> Result<Cron, String> {
    fields::check(text, Dialect::Documented)?;
    let parser = CronParser::builder()
        .seconds(Seconds::Disallowed)
        .year(Year::Disallowed)
        .sloppy_ranges(true)
        .build();
    parser.parse(text).map_err(|cause| {
        format!(
            "{text:?} is not a valid schedule ({cause}). A range runs upwards, and a step must fit its \
             field."
        )
    })
}

/// Warns about an extension, a range or a step that Scaleway may refuse, and a date such as 30 February.
pub fn schedule_advice(text: &str) -> Option<String> {
    let cron = match schedule(text) {
        Ok(cron) => cron,
        Err(reason) => {
            return Some(format!(
                "Scaleway documents nothing like it, and may refuse it. {reason}"
            ));
        }
    };
    if fire_times(&cron, TimeZone::UTC, Timestamp::UNIX_EPOCH)
        .next()
        .is_some()
    {
        return None;
    }
    Some(format!(
        "{text:?} never fires. To pause a schedule, set `paused = true`."
    ))
}

/// The IANA time zone of exactly this name, from the bundled database.
///
/// # Errors
/// The cause, and the nearest name if one is near.
pub fn time_zone(name: &str) -> Result<TimeZone, String> {
    let zones = TimeZoneDatabase::bundled();
    // The lookup ignores case, and Scaleway may not.
    if let Ok(zone) = zones.get(name)
        && zone.iana_name() == Some(name)
    {
        return Ok(zone);
    }
    let names: Vec<_> = zones.available().map(|name| name.to_string()).collect();
    let hint = did_you_mean(name, names.iter().map(String::as_str));
    Err(format!(
        "Expected an IANA time zone such as \"Europe/Paris\" or \"UTC\", got {name:?}.{hint}"
    ))
}

/// The times after `after` at which the schedule fires, in order. None for a date such as 30 February.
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
