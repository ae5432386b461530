//! The names and descriptions of jobs, triggers, secrets and runners.

use super::{Verdict, require};

const MAX_NAME_LENGTH: usize = 50;
const MAX_RUNNER_NAME_LENGTH: usize = 64;
const MAX_DESCRIPTION_LENGTH: usize = 255;
const USUAL_SECRET_LABEL_LENGTH: usize = 200;

/// Accepts 3 to 50 ASCII letters, digits, `-` or `_`.
pub fn job_name(name: &str) -> Verdict {
    plain_name(name, 3)
}

/// Accepts 1 to 50 ASCII letters, digits, `-` or `_`.
pub fn trigger_name(name: &str) -> Verdict {
    plain_name(name, 1)
}

fn plain_name(name: &str, min_length: usize) -> Verdict {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
    let length = name.chars().count();
    if (min_length..=MAX_NAME_LENGTH).contains(&length) && name.chars().all(is_allowed) {
        return Ok(());
    }
    Err(format!(
        "Expected {min_length} to {MAX_NAME_LENGTH} letters, digits, \"-\" or \"_\", got {name:?} \
         ({length} characters)."
    ))
}

/// Accepts any printable text as the `name` of a shared secret, since it becomes only a description.
pub fn secret_label(name: &str) -> Verdict {
    require(!name.is_empty() && !name.contains(char::is_control), || {
        "Expected one or more printable characters.".to_owned()
    })
}

/// Warns of a secret's `name` that may be too long for a description.
pub fn secret_label_advice(name: &str) -> Option<String> {
    if name.chars().count() <= USUAL_SECRET_LABEL_LENGTH {
        return None;
    }
    Some(format!(
        "The name becomes the secret's description, and Scaleway may refuse one of over \
         {USUAL_SECRET_LABEL_LENGTH} characters."
    ))
}

/// Accepts what IAM takes as the name of both an application and a policy.
pub fn runner_name(name: &str) -> Verdict {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_().- ".contains(c);
    let fits = (1..=MAX_RUNNER_NAME_LENGTH).contains(&name.len());
    if fits && name.chars().all(is_allowed) && name.trim() == name {
        return Ok(());
    }
    Err(format!(
        "Expected 1 to {MAX_RUNNER_NAME_LENGTH} letters, digits, inner spaces or any of _().- \
         characters, got {name:?}."
    ))
}

/// Accepts a job's description of up to 255 characters.
pub fn description(text: &str) -> Verdict {
    let length = text.chars().count();
    require(length <= MAX_DESCRIPTION_LENGTH, || {
        format!("Shorten it to {MAX_DESCRIPTION_LENGTH} characters: it has {length}.")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_name_has_its_own_length_and_characters() {
        assert_eq!(job_name(&"n".repeat(50)), Ok(()));
        assert_eq!(trigger_name("t"), Ok(()));
        for bad in ["ab", "a b", "été", &"n".repeat(51)] {
            assert!(job_name(bad).is_err(), "{bad}");
        }
        assert_eq!(runner_name("CI (prod) v1.2"), Ok(()));
        for bad in ["", " ci", "ci/prod", &"n".repeat(65)] {
            assert!(runner_name(bad).is_err(), "{bad}");
        }
    }
}
