//! The values and versions of secrets.

use scaleway::Secret;

use super::{Verdict, require};

const MAX_SECRET_BYTES: usize = 64 * 1024;

/// Accepts from one byte to 64 KiB.
pub fn secret_value(value: &Secret) -> Verdict {
    let length = value.expose().len();
    if length == 0 {
        return Err(
            "The value is empty, as when the variable behind it is not set. Use null to leave it out."
                .to_owned(),
        );
    }
    if length > MAX_SECRET_BYTES {
        return Err(format!(
            "The value has {length} bytes, and a secret holds at most {MAX_SECRET_BYTES}. Split \
             it, or put it in the image."
        ));
    }
    Ok(())
}

/// Warns of exactly 64 KiB: Scaleway documents that limit, and not whether that much itself fits.
pub fn secret_value_advice(value: &Secret) -> Option<String> {
    if value.expose().len() != MAX_SECRET_BYTES {
        return None;
    }
    Some(
        "The value has a full 64 KiB, which Scaleway may refuse. If it does, shorten it by a byte."
            .to_owned(),
    )
}

/// Accepts `latest`, `latest_enabled`, or a revision from 1 with no sign or leading zero.
pub fn secret_version(version: &str) -> Verdict {
    let is_revision = version
        .parse::<u32>()
        .is_ok_and(|n| n > 0 && n.to_string() == version);
    require(
        is_revision || matches!(version, "latest" | "latest_enabled"),
        || "Expected a revision number from 1, \"latest\" or \"latest_enabled\".".to_owned(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_has_one_spelling() {
        for good in ["1", "42", "latest", "latest_enabled"] {
            assert_eq!(secret_version(good), Ok(()), "{good}");
        }
        for bad in ["", "0", "01", "+1", "newest"] {
            assert!(secret_version(bad).is_err(), "{bad}");
        }
    }
}
