//! The five fields of a schedule, in Scaleway's grammar, which is narrower than croner's.

use std::ops::RangeInclusive;

use crate::rules::Verdict;

const MAX_SCHEDULE_BYTES: usize = 255;
/// What other crons take for a schedule, and its fields.
const NICKNAMES: [(&str, &str); 7] = [
    ("@hourly", "0 * * * *"),
    ("@daily", "0 0 * * *"),
    ("@midnight", "0 0 * * *"),
    ("@weekly", "0 0 * * 0"),
    ("@monthly", "0 0 1 * *"),
    ("@yearly", "0 0 1 1 *"),
    ("@annually", "0 0 1 1 *"),
];

/// Which forms a schedule may use.
#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    /// Numbers, names and the operators `*`, `,`, `-` and `/`: what Scaleway documents.
    Documented,
    /// Also `?`, `L`, `W` and `#` in the day and the weekday, as some crons allow.
    Extended,
}

struct Field {
    name: &'static str,
    numbers: RangeInclusive<u32>,
    /// What may stand for a number, in any letter case.
    words: &'static [&'static str],
    has_extensions: bool,
}

const FIELDS: [Field; 5] = [
    Field {
        name: "minute",
        numbers: 0..=59,
        words: &[],
        has_extensions: false,
    },
    Field {
        name: "hour",
        numbers: 0..=23,
        words: &[],
        has_extensions: false,
    },
    Field {
        name: "day",
        numbers: 1..=31,
        words: &[],
        has_extensions: true,
    },
    Field {
        name: "month",
        numbers: 1..=12,
        words: &[
            "JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC",
        ],
        has_extensions: false,
    },
    Field {
        name: "weekday",
        numbers: 0..=7,
        words: &["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"],
        has_extensions: true,
    },
];

/// Accepts five fields that keep to `dialect`. A refusal names the first that does not.
pub fn check(schedule: &str, dialect: Dialect) -> Verdict {
    if schedule.len() > MAX_SCHEDULE_BYTES {
        return Err(format!(
            "A schedule has at most {MAX_SCHEDULE_BYTES} characters. Shorten it."
        ));
    }
    let name = schedule.trim();
    if let Some((_, fields)) = NICKNAMES
        .iter()
        .find(|(nickname, _)| nickname.eq_ignore_ascii_case(name))
    {
        return Err(format!(
            "Scaleway takes five cron fields, and no name such as {name}. Write {fields:?}."
        ));
    }
    let texts: Vec<_> = schedule.split_ascii_whitespace().collect();
    if let Some((first, fields)) = texts.split_first()
        && let Some(("CRON_TZ" | "TZ", zone)) = first.split_once('=')
    {
        return Err(format!(
            "The time zone is an argument of its own. Write schedule = {:?} and timezone = {:?}.",
            fields.join(" "),
            zone.trim_matches(['"', '\''])
        ));
    }
    if let Some((fields, [program, ..])) = texts.split_at_checked(FIELDS.len())
        && !FIELDS[4].accepts(program, dialect)
        && !program.starts_with(|c: char| c.is_ascii_digit() || "*?".contains(c))
    {
        return Err(format!(
            "Write schedule = {:?}. What follows it in a crontab goes in `command`.",
            fields.join(" ")
        ));
    }
    if texts.len() != FIELDS.len() {
        return Err(format!(
            "Expected five cron fields (minute, hour, day, month, weekday) such as \
             \"15 3 * * *\", got {schedule:?}. Seconds and names like @daily are not supported. For \
             no schedule, use null."
        ));
    }
    for (field, text) in FIELDS.iter().zip(texts) {
        if !text.split(',').all(|part| field.accepts(part, dialect)) {
            return Err(format!(
                "The {} {text:?} of {schedule:?} is not valid. Use {}, with the operators * , - and /.",
                field.name,
                field.describe_values()
            ));
        }
    }
    Ok(())
}

impl Field {
    /// `part` is one item of a comma-separated list.
    fn accepts(&self, part: &str, dialect: Dialect) -> bool {
        let takes_extensions = self.has_extensions && dialect == Dialect::Extended;
        self.is_documented(part) || (takes_extensions && self.is_extension(part))
    }

    fn is_documented(&self, part: &str) -> bool {
        let (range, step) = part.split_once('/').unwrap_or((part, "1"));
        let is_range = range == "*" || range.splitn(2, '-').all(|end| self.is_value(end));
        is_range && number(step).is_some_and(|step| step > 0)
    }

    fn is_extension(&self, part: &str) -> bool {
        if matches!(part, "?" | "L" | "LW") {
            return true;
        }
        if let Some(day) = part.strip_suffix(['L', 'W']) {
            return self.is_documented(day);
        }
        part.split_once('#')
            .is_some_and(|(day, _)| self.is_documented(day))
    }

    fn is_value(&self, text: &str) -> bool {
        match number(text) {
            Some(number) => self.numbers.contains(&number),
            None => self
                .words
                .iter()
                .any(|word| word.eq_ignore_ascii_case(text)),
        }
    }

    fn describe_values(&self) -> String {
        let numbers = format!("{} to {}", self.numbers.start(), self.numbers.end());
        match self.words.first() {
            Some(word) => format!("{numbers} or names such as {word}"),
            None => numbers,
        }
    }
}

/// Plain digits only: `parse` would also take a leading `+`.
fn number(text: &str) -> Option<u32> {
    if text.starts_with('+') {
        return None;
    }
    text.parse().ok()
}
