//! A job's sizes, limits, region and command.

use scaleway::{GoDuration, Region, jobs::LONGEST_TIMEOUT};

use super::{Verdict, did_you_mean, require};

/// No job can work with this many thousandths of a vCPU or MiB, or fewer.
const TOO_FEW: i64 = 16;

/// Accepts a number from `least` to `most`, both included.
pub fn within(number: i64, least: i64, most: i64) -> Verdict {
    require((least..=most).contains(&number), || {
        format!("Expected a whole number from {least} to {most}, got {number}.")
    })
}

/// Accepts an amount of CPU, memory or storage that the API's fields can hold.
pub fn size(amount: i64) -> Verdict {
    within(amount, 1, u32::MAX.into())
}

/// Warns of more CPU than Scaleway documents, and of so little that whole vCPUs must have been meant.
pub fn cpu_advice(amount: i64) -> Option<String> {
    if amount <= TOO_FEW {
        return Some(format!(
            "The unit is a thousandth of a vCPU: for {amount} vCPU, write {amount}000."
        ));
    }
    above_documented_limit(amount, 6000, "mvCPU")
}

/// Warns of more memory than Scaleway documents, and of so little that GiB must have been meant.
pub fn memory_advice(amount: i64) -> Option<String> {
    meant_as_gib(amount).or(above_documented_limit(amount, 16_384, "MiB"))
}

/// Like [`memory_advice`], for storage.
pub fn storage_advice(amount: i64) -> Option<String> {
    meant_as_gib(amount).or(above_documented_limit(amount, 10_240, "MiB"))
}

fn meant_as_gib(amount: i64) -> Option<String> {
    let in_mib = amount.saturating_mul(1024);
    (amount <= TOO_FEW).then(|| format!("The unit is MiB: for {amount} GiB, write {in_mib}."))
}

/// What to write for an amount of CPU such as `0.5` or `500m`.
pub fn cpu_offer(text: &str) -> Option<String> {
    let amount = convert(
        text,
        &[("", 1000.0), ("m", 1.0), ("vcpu", 1000.0), ("mvcpu", 1.0)],
    )?;
    Some(format!(
        "The unit is a thousandth of a vCPU: write {amount}."
    ))
}

/// What to write for an amount of memory or storage such as `0.5`, `512Mi` or `2Gi`.
pub fn mib_offer(text: &str) -> Option<String> {
    let mib = ["m", "mi", "mb", "mib"].map(|unit| (unit, 1.0));
    let gib = ["", "g", "gi", "gb", "gib"].map(|unit| (unit, 1024.0));
    let amount = convert(text, &[mib.as_slice(), &gib].concat())?;
    Some(format!("The unit is MiB: write {amount}."))
}

/// A number with one of `units`, times that unit's factor. With none, only a small one is taken for a larger unit.
fn convert(text: &str, units: &[(&str, f64)]) -> Option<u32> {
    let number = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let (_, factor) = units
        .iter()
        .find(|(unit, _)| unit.eq_ignore_ascii_case(&text[number.len()..]))?;
    let amount: f64 = number.trim().parse().ok()?;
    let factor = if number == text && amount > TOO_FEW as f64 {
        1.0
    } else {
        *factor
    };
    let converted = (amount * factor).round();
    (1.0..=f64::from(u32::MAX))
        .contains(&converted)
        .then_some(converted as u32)
}

/// Warns of more runs at once than Scaleway documents.
pub fn replicas_advice(count: i64) -> Option<String> {
    above_documented_limit(count, 400, "runs in parallel")
}

fn above_documented_limit(amount: i64, limit: i64, unit: &str) -> Option<String> {
    if amount <= limit {
        return None;
    }
    Some(format!(
        "Scaleway documents at most {limit} {unit}, and may refuse {amount} at apply."
    ))
}

/// Accepts from 0 to 5 retries.
pub fn retries(count: i64) -> Verdict {
    within(count, 0, 5)
}

/// Accepts any timeout but zero.
pub fn timeout(limit: GoDuration) -> Verdict {
    require(!limit.0.is_zero(), || {
        "No run could succeed in no time. Give it at least \"1s\", or leave it out.".to_owned()
    })
}

/// Accepts any time to look back over or to wait for, but zero.
pub fn period(length: GoDuration) -> Verdict {
    require(!length.0.is_zero(), || {
        "Nothing happens in no time. Give a duration such as 24h.".to_owned()
    })
}

/// Warns of a fraction of a second, and of a longer timeout than Scaleway documents.
pub fn timeout_advice(limit: GoDuration) -> Option<String> {
    if limit.0.subsec_nanos() > 0 {
        return Some(format!(
            "Scaleway may refuse or round {limit}. Use a whole number of seconds."
        ));
    }
    if limit.0 > LONGEST_TIMEOUT {
        return Some(format!(
            "Scaleway documents at most 24h, and may refuse {limit} at apply."
        ));
    }
    None
}

/// Warns of a region that is not known to offer Serverless Jobs.
pub fn region_advice(region: &Region) -> Option<String> {
    if region.is_known() {
        return None;
    }
    let known = Region::KNOWN.join(", ");
    let hint = did_you_mean(&region.to_string(), Region::KNOWN);
    Some(format!(
        "Serverless Jobs is known in {known}, and not in {region}.{hint}"
    ))
}

/// Accepts text that a process can be given: a word of its command, an argument or a variable's value.
pub fn word(text: &str) -> Verdict {
    require(!text.contains('\0'), || {
        "No process can receive a NUL character. Remove it.".to_owned()
    })
}

/// Warns of a period that reaches back further than a job's history.
pub fn history_advice(period: GoDuration) -> Option<String> {
    (period.0 > scaleway::runs::HISTORY).then(|| {
        "Scaleway keeps a run for 60 days, so this looks no further back than that.".to_owned()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_in_another_unit_is_converted() {
        let number =
            |offer: Option<String>| offer.map(|text| text.rsplit(' ').next().unwrap().to_owned());
        for (typed, meant) in [
            ("0.5", "500."),
            ("500m", "500."),
            ("2 vCPU", "2000."),
            ("140.4", "140."),
        ] {
            assert_eq!(number(cpu_offer(typed)).as_deref(), Some(meant), "{typed}");
        }
        for (typed, meant) in [
            ("2Gi", "2048."),
            ("0.5", "512."),
            ("512MB", "512."),
            ("1.5 G", "1536."),
        ] {
            assert_eq!(number(mib_offer(typed)).as_deref(), Some(meant), "{typed}");
        }
        for typed in ["", "lots", "-1.5", "1e99", "2Ti", "é"] {
            assert_eq!(
                (cpu_offer(typed), mib_offer(typed)),
                (None, None),
                "{typed}"
            );
        }
    }

    #[test]
    fn memory_is_doubtful_only_when_tiny_or_past_the_documented_limit() {
        assert!(memory_advice(16).unwrap().ends_with("write 16384."));
        assert_eq!(memory_advice(17), None);
        assert_eq!(memory_advice(16_384), None);
        assert!(memory_advice(16_385).unwrap().contains("at most 16384 MiB"));
    }
}
