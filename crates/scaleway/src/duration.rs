//! Durations as Go writes them, such as `1h30m`. The API's `5400s` is one too.

use std::{fmt, str::FromStr, time::Duration};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

const SECOND: u128 = 1_000_000_000;
/// Each unit in nanoseconds. Go knows two spellings of the micro sign.
const UNITS: [(&str, u128); 8] = [
    ("h", 3600 * SECOND),
    ("m", 60 * SECOND),
    ("s", SECOND),
    ("ms", 1_000_000),
    ("us", 1000),
    ("ns", 1),
    ("\u{b5}s", 1000),
    ("\u{3bc}s", 1000),
];

/// A duration that is not negative. It parses as Go does, displays in the shortest form such as
/// `1h30m`, and is serialized in seconds as the API wants. A parse error is worded for the user.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GoDuration(pub Duration);

/// The sum of all terms, if each parses and Go could hold it.
fn nanoseconds(text: &str) -> Option<u64> {
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut rest = text.strip_prefix('+').unwrap_or(text);
    if rest == "0" {
        return Some(0);
    }
    let mut total: u128 = 0;
    loop {
        let (number, tail) = rest.split_at(rest.find(|c| !is_numeric(c))?);
        let (unit, tail) = tail.split_at(tail.find(is_numeric).unwrap_or(tail.len()));
        total = total.checked_add(term_in_nanoseconds(number, unit)?)?;
        if tail.is_empty() {
            return i64::try_from(total).ok().map(i64::cast_unsigned);
        }
        rest = tail;
    }
}

/// One term, such as `1.5` and `h`. Either side of the point may be empty.
fn term_in_nanoseconds(number: &str, unit: &str) -> Option<u128> {
    let digits = |part: &str| match part {
        "" => Some(0),
        _ => part.parse::<u128>().ok(),
    };
    let (_, scale) = UNITS.iter().find(|(name, _)| *name == unit)?;
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if (whole.is_empty() && fraction.is_empty()) || fraction.contains('.') {
        return None;
    }
    // Further digits are below a nanosecond, and could overflow.
    let fraction = &fraction[..fraction.len().min(18)];
    let fractional = digits(fraction)? * scale / 10_u128.pow(fraction.len() as u32);
    digits(whole)?.checked_mul(*scale)?.checked_add(fractional)
}

impl FromStr for GoDuration {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let duration = nanoseconds(text).map(Duration::from_nanos);
        duration.map(Self).ok_or_else(|| {
            format!(
                "Expected a duration such as \"90s\", \"15m\" or \"1h30m\", got {text:?}. Each \
                 number needs a unit, and the largest unit is h: a day is \"24h\"."
            )
        })
    }
}

impl fmt::Display for GoDuration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rest = self.0.as_nanos();
        if rest == 0 {
            return f.write_str("0s");
        }
        for (name, scale) in UNITS {
            if rest >= scale {
                write!(f, "{}{name}", rest / scale)?;
                rest %= scale;
            }
        }
        Ok(())
    }
}

impl Serialize for GoDuration {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{}s", self.0.as_secs_f64()))
    }
}

impl<'de> Deserialize<'de> for GoDuration {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?
            .parse()
            .map_err(de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn go_spellings_are_understood() {
        for (text, millis) in [
            ("120m", 7_200_000),
            ("24h0m0s", 86_400_000),
            ("1.5h", 5_400_000),
            (".5s", 500),
            ("5.s", 5000),
            ("+1m1m", 120_000),
            ("1200.000000000s", 1_200_000),
            ("2000\u{b5}s", 2),
            ("0", 0),
        ] {
            assert_eq!(text.parse(), Ok(GoDuration(Duration::from_millis(millis))));
        }
        for text in [
            "", "60", "1d", "-1h", "1H", "1 h", "h", ".s", "1.2.3s", "1h30", "9999999h",
        ] {
            assert!(text.parse::<GoDuration>().is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn display_parses_back(nanos in 0..i64::MAX as u64) {
            let duration = GoDuration(Duration::from_nanos(nanos));
            prop_assert_eq!(duration.to_string().parse(), Ok(duration));
        }

        #[test]
        fn any_text_is_refused_or_parsed_stably(text in "[0-9.+hmsnuµ -]{0,50}") {
            if let Ok(duration) = text.parse::<GoDuration>() {
                prop_assert_eq!(duration.to_string().parse(), Ok(duration));
            }
        }
    }
}
