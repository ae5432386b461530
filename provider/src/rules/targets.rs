//! The variables and files through which values reach a job.

use std::collections::BTreeMap;

use scaleway::jobs::Target;

use super::Verdict;

/// The variable by which the provider recognises its runs.
pub const MARKER_VARIABLE: &str = "TF_RUN_KEY";
/// The variable that holds a job's note.
const NOTE_VARIABLE: &str = "TF_JOB_META";
/// How the variables begin that tell a run which task of a batch it is.
pub const TASK_PREFIX: &str = "TASK_";
const USUAL_NAME_LENGTH: usize = 100;
const USUAL_VALUE_LENGTH: usize = 1000;
const USUAL_PATH_BYTES: usize = 4096;

/// Accepts a name that a variable can have, and that neither Scaleway nor the provider reserves.
pub fn variable_name(name: &str) -> Verdict {
    let is_forbidden = |c: char| c == '=' || c.is_control();
    if name.is_empty() || name.starts_with('/') || name.contains(is_forbidden) {
        return Err(
            "A variable's name is not empty, is no path, and has no \"=\" or control character. \
             Rename it."
                .to_owned(),
        );
    }
    if name.to_ascii_uppercase().starts_with("SCW_SLS") {
        return Err(format!(
            "{name} is reserved: Scaleway keeps names that begin with SCW_SLS. Rename it."
        ));
    }
    if name == MARKER_VARIABLE {
        return Err(format!(
            "{name} is reserved: the provider marks its runs with it. Rename it."
        ));
    }
    if name == NOTE_VARIABLE {
        return Err(format!(
            "{name} is reserved: the provider keeps its note on a job in it. Rename it."
        ));
    }
    Ok(())
}

/// Whether the name is one that any shell, and any platform, takes for a variable.
pub fn is_usual_variable_name(name: &str) -> bool {
    let is_usual = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
    (1..=USUAL_NAME_LENGTH).contains(&name.len())
        && name.chars().all(is_usual)
        && !name.starts_with(|c: char| c.is_ascii_digit())
}

/// Warns of a name that is possible, but not [usual](is_usual_variable_name).
pub fn variable_name_advice(name: &str) -> Option<String> {
    if is_usual_variable_name(name) {
        return None;
    }
    Some(format!(
        "Scaleway may refuse this name, or the job may not get the variable. The usual name has up \
         to {USUAL_NAME_LENGTH} letters, digits, \"_\", \".\" or \"-\", and does not begin with a digit."
    ))
}

/// Warns of a plain variable's value that is long, or has a line break.
pub fn variable_value_advice(value: &str) -> Option<String> {
    let length = value.chars().count();
    if length > USUAL_VALUE_LENGTH {
        return Some(format!(
            "The value has {length} characters. Scaleway publishes no limit, and may refuse more \
             than {USUAL_VALUE_LENGTH}, as its own provider does. If it does, give the value through `files`."
        ));
    }
    multi_line_advice(value.as_bytes())
}

/// Warns of a line break in the value of a variable, plain or secret.
pub fn multi_line_advice(value: &[u8]) -> Option<String> {
    if !value.contains(&b'\n') {
        return None;
    }
    Some(
        "The value has a line break, and may not reach the job intact as a variable. Give it \
         through `files`, or remove a final line break with trimspace()."
            .to_owned(),
    )
}

/// Accepts the absolute path of a file.
pub fn file_path(path: &str) -> Verdict {
    if !path.starts_with('/') {
        return Err(format!(
            "Expected an absolute path such as \"/etc/app.yaml\", got {path:?}."
        ));
    }
    let last_part = path.rsplit('/').next().unwrap_or_default();
    if !is_proper_name(last_part) || path.contains(char::is_control) {
        return Err(format!(
            "Expected the path of a file, not of a folder, with no control character, got {path:?}."
        ));
    }
    Ok(())
}

/// Warns of a path that is very long, or has a shorter spelling.
pub fn file_path_advice(path: &str) -> Option<String> {
    let is_direct = path.split('/').skip(1).all(is_proper_name);
    if is_direct && path.len() <= USUAL_PATH_BYTES {
        return None;
    }
    Some(format!(
        "Scaleway may refuse this path, and a second spelling of it would go unnoticed. The usual \
         path has no doubled \"/\", no \".\" or \"..\", and up to {USUAL_PATH_BYTES} bytes."
    ))
}

fn is_proper_name(part: &str) -> bool {
    !matches!(part, "" | "." | "..")
}

/// A variable or path that clashes with another.
#[derive(Debug, PartialEq)]
pub struct Duplicate {
    /// The argument that gives it.
    pub field: &'static str,
    /// The variable's name or the path, as it was given.
    pub key: String,
    /// The cause and the remedy, with control characters escaped.
    pub message: String,
}

/// Finds each variable or path that is given twice, or as both file and folder. Items are `(field, target)`.
pub fn duplicates(given: impl IntoIterator<Item = (&'static str, Target)>) -> Vec<Duplicate> {
    let mut fields = BTreeMap::new();
    let mut found = Vec::new();
    for (field, target) in given {
        if let Some(earlier) = fields.insert(target.clone(), field) {
            let message =
                format!("The {target} is given twice, in `{earlier}` and in `{field}`. Keep one.");
            found.push(duplicate(field, &target, &message));
        }
    }
    for (target, &field) in &fields {
        if let Some(folder) = folders_of(target).find(|folder| fields.contains_key(folder)) {
            let message =
                format!("The {target} needs a folder where the {folder} is. Move one of them.");
            found.push(duplicate(field, target, &message));
        }
    }
    found
}

/// The folders above a path, each as if it were a file.
fn folders_of(target: &Target) -> impl Iterator<Item = Target> {
    let path = target.as_str();
    path.match_indices('/')
        .map(|(end, _)| Target::File(path[..end].to_owned()))
}

fn duplicate(field: &'static str, target: &Target, message: &str) -> Duplicate {
    // The target has passed no rule yet, so it may hold a terminal's escape sequence.
    let mut printable = String::new();
    for c in message.chars() {
        if c.is_control() {
            printable.extend(c.escape_default());
        } else {
            printable.push(c);
        }
    }
    Duplicate {
        field,
        key: target.as_str().to_owned(),
        message: printable,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    fn duplicates_among(given: &[(&'static str, &str)]) -> Vec<Duplicate> {
        duplicates(
            given
                .iter()
                .map(|&(field, text)| (field, Target::from(text.to_owned()))),
        )
    }

    #[test]
    fn a_clash_is_reported_at_the_later_or_the_deeper_of_the_two() {
        let found = duplicates_among(&[
            ("env", "A"),
            ("secret_env", "A"),
            ("files", "/a/b"),
            ("secret_reference", "/a"),
            ("files", "/ab"),
        ]);
        let places: Vec<_> = found
            .iter()
            .map(|each| (each.field, each.key.as_str()))
            .collect();
        assert_eq!(places, [("secret_env", "A"), ("files", "/a/b")]);
    }

    #[test]
    fn an_escape_in_a_duplicate_stays_text() {
        let found = duplicates_among(&[("env", "A\u{1b}[2J"), ("secret_env", "A\u{1b}[2J")]);
        assert!(!found[0].message.contains(char::is_control), "{found:?}");
    }

    #[test]
    fn variable_names_follow_the_platform() {
        for good in ["lower_case", "SCW_SECRET_KEY", "a.b-c", &"A".repeat(100)] {
            assert_eq!(variable_name(good), Ok(()), "{good}");
            assert_eq!(variable_name_advice(good), None, "{good}");
        }
        for doubtful in ["1A", "A B", "é", &"A".repeat(101)] {
            assert!(
                variable_name(doubtful).is_ok() && variable_name_advice(doubtful).is_some(),
                "{doubtful}"
            );
        }
        for bad in [
            "",
            "/A",
            "A=B",
            "A\n",
            "scw_sls_x",
            "SCW_SLS",
            "TF_RUN_KEY",
            crate::platform::note::VARIABLE,
        ] {
            assert!(variable_name(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn a_path_names_a_file_and_should_have_one_spelling() {
        assert_eq!(file_path("/etc/my app/.env"), Ok(()));
        for bad in ["", "etc/a", "/", "/etc/", "/etc/.."] {
            assert!(file_path(bad).is_err(), "{bad}");
        }
        for doubtful in ["/etc//a", "/etc/../a", "/./a"] {
            assert!(
                file_path(doubtful).is_ok() && file_path_advice(doubtful).is_some(),
                "{doubtful}"
            );
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn an_accepted_target_is_told_apart_by_its_text(text in "[/a-zé._ -]{0,12}") {
            let target = Target::from(text.clone());
            prop_assert!(file_path(&text).is_err() || matches!(target, Target::File(_)));
            prop_assert!(variable_name(&text).is_err() || matches!(target, Target::Variable(_)));
        }
    }
}
