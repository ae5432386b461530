//! A job's sizes, limits, region and command.

use scaleway::{GoDuration, Region, jobs::LONGEST_TIMEOUT};

use super::{Verdict, did_you_mean, require};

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

/// Warns of more CPU than Scaleway documents.
pub fn cpu_advice(amount: i64) -> Option<String> {
    above_documented_limit(amount, 6000, "mvCPU")
}

/// Warns of more memory than Scaleway documents, and of so little that GiB must have been meant.
pub fn memory_advice(amount: i64) -> Option<String> {
    if amount <= 16 {
        let in_mib = amount.saturating_mul(1024);
        return Some(format!(
            "The unit is MiB: for {amount} GiB, write {in_mib}."
        ));
    }
    above_documented_limit(amount, 16_384, "MiB")
}

/// Warns of more storage than Scaleway documents.
pub fn storage_advice(amount: i64) -> Option<String> {
    above_documented_limit(amount, 10_240, "MiB")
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

/// Warns of a whole command line that is given as one word.
pub fn command_advice(words: &[String]) -> Option<String> {
    match words {
        [only] if only.contains(' ') => Some(
            "There is no shell, so this whole text is taken for the program's name. Give each word \
             as an item of its own, or use [\"sh\", \"-c\", text]."
                .to_owned(),
        ),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_is_doubtful_only_when_tiny_or_past_the_documented_limit() {
        assert!(memory_advice(16).unwrap().ends_with("write 16384."));
        assert_eq!(memory_advice(17), None);
        assert_eq!(memory_advice(16_384), None);
        assert!(memory_advice(16_385).unwrap().contains("at most 16384 MiB"));
    }
}
