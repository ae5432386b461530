//! What Scaleway accepts, checked before anything is sent. An `Err` gives the cause and the
//! remedy; an `*_advice` is a warning. None of them quotes a value that may be secret.
//!
//! A value is refused only if Scaleway's documentation or SDK rules it out, or if it cannot mean
//! what its author wants. A limit that is a guess gets advice, and the server decides.

use std::{collections::BTreeMap, sync::LazyLock};

use regex_lite::Regex;
use scaleway::{
    GoDuration, Region, Secret,
    jobs::{LONGEST_TIMEOUT, Target},
};

use crate::legacy::Fault;

pub type Verdict = Result<(), String>;

/// The variable by which the provider recognises its runs.
pub const MARKER_VARIABLE: &str = "TF_RUN_KEY";
const MAX_SECRET_BYTES: usize = 64 * 1024;

pub fn require(holds: bool, otherwise: impl FnOnce() -> String) -> Verdict {
    if holds { Ok(()) } else { Err(otherwise()) }
}

/// The candidate nearest to a misspelt word, as a sentence with a leading space, or nothing.
pub fn did_you_mean<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    let word: String = word.to_lowercase().chars().take(100).collect();
    let scored = candidates.into_iter().map(|candidate| {
        let lower = candidate.to_lowercase();
        // "Paris" is near to "Europe/Paris".
        let last = lower.rsplit('/').next().unwrap_or_default();
        let distance = |other| strsim::damerau_levenshtein(&word, other);
        (
            distance(&lower).min(distance(last)),
            distance(&lower),
            candidate,
        )
    });
    match scored.min() {
        Some((distance, _, nearest)) if distance <= word.len().div_ceil(3) => {
            format!(" Did you mean {nearest:?}?")
        }
        _ => String::new(),
    }
}

fn label(text: &str, shortest: usize) -> Verdict {
    let allowed = |b: u8| b.is_ascii_alphanumeric() || b == b'-' || b == b'_';
    require(
        (shortest..=50).contains(&text.len()) && text.bytes().all(allowed),
        || {
            let length = text.chars().count();
            format!(
                "Expected {shortest} to 50 letters, digits, \"-\" or \"_\", got {text:?} ({length} \
             characters)."
            )
        },
    )
}

pub fn job_name(name: &str) -> Verdict {
    label(name, 3)
}

pub fn trigger_name(name: &str) -> Verdict {
    label(name, 1)
}

pub fn secret_label(name: &str) -> Verdict {
    require(!name.is_empty() && !name.contains(char::is_control), || {
        "Expected one or more printable characters.".to_owned()
    })
}

pub fn secret_label_advice(name: &str) -> Option<String> {
    (name.chars().count() > 200).then(|| {
        "The name becomes the secret's description, and Scaleway may refuse one of over 200 characters.".to_owned()
    })
}

pub fn runner_name(name: &str) -> Verdict {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "_().- ".contains(c);
    require(
        (1..=64).contains(&name.len()) && name.chars().all(allowed) && name.trim() == name,
        || {
            format!(
                "Expected 1 to 64 letters, digits, inner spaces or any of _().- characters, got {name:?}."
            )
        },
    )
}

/// The permission sets that Scaleway documents as applying to an organization, never to a project.
const ORGANIZATION_SETS: &str = "AbuseTicketManager AuditTrailExportDelete AuditTrailExportRead \
    AuditTrailFullAccess AuditTrailReadOnly BillingManager BillingReadOnly \
    EnvironmentalImpactReadOnly IAMApplicationManager IAMApplicationReadOnly IAMGroupManager \
    IAMGroupReadOnly IAMManager IAMPolicyManager IAMPolicyReadOnly IAMReadOnly IAMUserManager \
    IAMUserReadOnly NotificationManagerFullAccess NotificationManagerReadOnly OrganizationManager \
    OrganizationReadOnly ProjectManager ProjectReadOnly SupportTicketManager SupportTicketReadOnly";

pub const ORGANIZATION_SET_REMEDY: &str = "A runner's sets apply to its project, and Scaleway does \
    not mix them with those of the whole organization. Remove that set, and if the key needs it, give \
    it a policy of its own on the runner's `application_id`.";

pub fn permission_set(name: &str) -> Verdict {
    require(!name.is_empty(), || {
        "Expected the name of a permission set, such as SecretManagerSecretAccess.".to_owned()
    })?;
    require(!ORGANIZATION_SETS.split(' ').any(|set| set == name), || {
        format!("{name} applies to the whole organization. {ORGANIZATION_SET_REMEDY}")
    })
}

pub fn permission_set_advice(name: &str) -> Option<String> {
    (!name.bytes().all(|b| b.is_ascii_alphanumeric())).then(|| {
        format!("Scaleway may refuse {name:?}: each of its permission sets is one word, such as SecretManagerSecretAccess.")
    })
}

pub fn description(text: &str) -> Verdict {
    let length = text.chars().count();
    require(length <= 255, || {
        format!("Shorten it to 255 characters: it has {length}.")
    })
}

/// Docker's grammar: `[host[:port]/]path[:tag][@digest]`. Crates that parse it compile a Unicode
/// regex, which costs each provider process more time and memory than all the rest of a plan.
static IMAGE: LazyLock<Regex> = LazyLock::new(|| {
    let label = "[a-zA-Z0-9](?:[a-zA-Z0-9-]*[a-zA-Z0-9])?";
    let part = "[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*";
    let host = format!(r"(?:{label}(?:\.{label})*|\[[0-9a-fA-F:]+\])(?::\d+)?");
    let tag = r"\w[\w.-]{0,127}";
    let digest = "[a-zA-Z][a-zA-Z0-9]*(?:[-_+.][a-zA-Z][a-zA-Z0-9]*)*:[0-9a-fA-F]{32,}";
    let pattern = format!("^(?:{host}/)?{part}(?:/{part})*(?::{tag})?(?:@{digest})?$");
    Regex::new(&pattern).expect("the pattern is valid")
});

pub fn image(text: &str) -> Verdict {
    require(text.len() <= 1000 && IMAGE.is_match(text), || {
        // An "@" may mean that registry credentials were pasted in.
        let got = match text.contains('@') || text.len() > 1000 {
            true => String::new(),
            false => format!(", got {text:?}"),
        };
        format!(
            "Expected an image such as \"ghcr.io/example/tool:1.4.2\": a lower-case path with no \
             https://, then a tag or a whole digest{got}."
        )
    })
}

/// Scaleway takes any digest of 32 digits or more, and the run then finds no image.
pub fn image_advice(image: &str) -> Option<String> {
    let (_, digits) = image.split_once("@sha256:")?;
    (digits.len() != 64).then(|| {
        format!(
            "A sha256 digest has 64 digits, and this one has {}. Copy it again.",
            digits.len()
        )
    })
}

/// Whether the image has a digest, or a tag other than `latest`.
pub fn is_pinned(image: &str) -> bool {
    let last = image.rsplit('/').next().unwrap_or_default();
    last.contains('@') || last.split_once(':').is_some_and(|(_, tag)| tag != "latest")
}

pub fn pinned(text: &str) -> Verdict {
    require(image(text).is_err() || is_pinned(text), || {
        format!(
            "The image {text:?} is not pinned, so two runs may get different code. Give it a tag \
             other than \"latest\", or a digest."
        )
    })
}

pub fn size(amount: i64) -> Verdict {
    require((1..=i64::from(u32::MAX)).contains(&amount), || {
        format!(
            "Expected a whole number from 1 to {}, got {amount}.",
            u32::MAX
        )
    })
}

fn ceiling(amount: i64, most: i64, unit: &str) -> Option<String> {
    (amount > most).then(|| {
        format!("Scaleway documents at most {most} {unit}, and may refuse {amount} at apply.")
    })
}

pub fn cpu_advice(amount: i64) -> Option<String> {
    ceiling(amount, 6000, "mvCPU")
}

pub fn memory_advice(amount: i64) -> Option<String> {
    let is_tiny = amount <= 16;
    let in_gib = is_tiny.then(|| {
        format!(
            "The unit is MiB: for {amount} GiB, write {}.",
            amount * 1024
        )
    });
    in_gib.or(ceiling(amount, 16_384, "MiB"))
}

pub fn storage_advice(amount: i64) -> Option<String> {
    ceiling(amount, 10_240, "MiB")
}

pub fn replicas_advice(count: i64) -> Option<String> {
    ceiling(count, 400, "runs in parallel")
}

pub fn within(number: i64, least: i64, most: i64) -> Verdict {
    require((least..=most).contains(&number), || {
        format!("Expected a whole number from {least} to {most}, got {number}.")
    })
}

pub fn retries(count: i64) -> Verdict {
    within(count, 0, 5)
}

pub fn timeout(limit: GoDuration) -> Verdict {
    require(!limit.0.is_zero(), || {
        "No run could succeed in no time. Give it at least \"1s\", or leave it out.".to_owned()
    })
}

pub fn timeout_advice(limit: GoDuration) -> Option<String> {
    if limit.0.subsec_nanos() > 0 {
        return Some(format!(
            "Scaleway may refuse or round {limit}. Use a whole number of seconds."
        ));
    }
    (limit.0 > LONGEST_TIMEOUT)
        .then(|| format!("Scaleway documents at most 24h, and may refuse {limit} at apply."))
}

pub fn region_advice(region: &Region) -> Option<String> {
    (!region.is_known()).then(|| {
        let (known, hint) = (
            Region::KNOWN.join(", "),
            did_you_mean(&region.to_string(), Region::KNOWN),
        );
        format!("Serverless Jobs is known in {known}, and not in {region}.{hint}")
    })
}

/// Whether the name is one that any shell, and any platform, takes for a variable.
pub fn is_usual_variable_name(name: &str) -> bool {
    let is_usual = |b: u8| b.is_ascii_alphanumeric() || b"_.-".contains(&b);
    (1..=100).contains(&name.len())
        && name.bytes().all(is_usual)
        && !name.starts_with(|c: char| c.is_ascii_digit())
}

pub fn variable_name_advice(name: &str) -> Option<String> {
    (!is_usual_variable_name(name)).then(|| {
        "Scaleway may refuse this name, or the job may not get the variable. The usual name has up \
         to 100 letters, digits, \"_\", \".\" or \"-\", and does not begin with a digit."
            .to_owned()
    })
}

pub fn variable_name(name: &str) -> Verdict {
    let is_possible = !name.is_empty()
        && !name.starts_with('/')
        && !name.contains(|c: char| c == '=' || c.is_control());
    require(is_possible, || {
        "A variable's name is not empty, is no path, and has no \"=\" or control character. Rename it.".to_owned()
    })?;
    require(!name.to_ascii_uppercase().starts_with("SCW_SLS"), || {
        format!("{name} is reserved: Scaleway keeps names that begin with SCW_SLS. Rename it.")
    })?;
    require(name != MARKER_VARIABLE, || {
        format!("{name} is reserved: the provider marks its runs with it. Rename it.")
    })
}

/// A word of a command, or an argument.
pub fn word(text: &str) -> Verdict {
    require(!text.contains('\0'), || {
        "No process can receive a NUL character. Remove it.".to_owned()
    })
}

pub fn command_advice(words: &[String]) -> Option<String> {
    matches!(words, [only] if only.contains(' ')).then(|| {
        "There is no shell, so this whole text is taken for the program's name. Give each word \
         as an item of its own, or use [\"sh\", \"-c\", text]."
            .to_owned()
    })
}

pub fn variable_value_advice(value: &str) -> Option<String> {
    let length = value.chars().count();
    if length > 1000 {
        return Some(format!(
            "The value has {length} characters. Scaleway publishes no limit, and may refuse more \
             than 1000, as its own provider does. If it does, give the value through `files`."
        ));
    }
    multi_line_advice(value.as_bytes())
}

pub fn multi_line_advice(value: &[u8]) -> Option<String> {
    value.contains(&b'\n').then(|| {
        "The value has a line break, and may not reach the job intact as a variable. Give it \
         through `files`, or remove a final line break with trimspace()."
            .to_owned()
    })
}

pub fn secret_value(value: &Secret) -> Verdict {
    let length = value.expose().len();
    require(length > 0, || {
        "The value is empty, as when the variable behind it is not set. Use null to leave it out."
            .to_owned()
    })?;
    require(length <= MAX_SECRET_BYTES, || {
        format!(
            "The value has {length} bytes, and a secret holds at most {MAX_SECRET_BYTES}. Split \
             it, or put it in the image."
        )
    })
}

/// Scaleway documents 64 KiB, and not whether that much itself fits.
pub fn secret_value_advice(value: &Secret) -> Option<String> {
    (value.expose().len() == MAX_SECRET_BYTES).then(|| {
        "The value has a full 64 KiB, which Scaleway may refuse. If it does, shorten it by a byte."
            .to_owned()
    })
}

pub fn file_path(path: &str) -> Verdict {
    require(path.starts_with('/'), || {
        format!("Expected an absolute path such as \"/etc/app.yaml\", got {path:?}.")
    })?;
    let name = path.rsplit('/').next().unwrap_or_default();
    require(
        !matches!(name, "" | "." | "..") && !path.contains(char::is_control),
        || {
            format!(
                "Expected the path of a file, not of a folder, with no control character, got {path:?}."
            )
        },
    )
}

pub fn file_path_advice(path: &str) -> Option<String> {
    let is_roundabout = path
        .split('/')
        .skip(1)
        .any(|part| matches!(part, "" | "." | ".."));
    (is_roundabout || path.len() > 4096).then(|| {
        "Scaleway may refuse this path, and a second spelling of it would go unnoticed. The usual \
         path has no doubled \"/\", no \".\" or \"..\", and up to 4096 bytes."
            .to_owned()
    })
}

pub fn secret_version(version: &str) -> Verdict {
    let is_revision = version
        .parse::<u32>()
        .is_ok_and(|n| n > 0 && n.to_string() == version);
    require(
        is_revision || matches!(version, "latest" | "latest_enabled"),
        || "Expected a revision number from 1, \"latest\" or \"latest_enabled\".".to_owned(),
    )
}

/// Finds each variable or path that is given twice, or as both file and folder. Items are `(field, target)`.
pub fn duplicates(given: impl IntoIterator<Item = (&'static str, Target)>) -> Vec<Fault> {
    let mut first = BTreeMap::new();
    let faults = given.into_iter().filter_map(|(field, target)| {
        let earlier = first.insert(target.clone(), field)?;
        Some(Fault {
            field,
            message: format!(
                "The {target} is given twice, in `{earlier}` and in `{field}`. Keep one."
            ),
            key: Some(target.into()),
        })
    });
    let mut faults: Vec<_> = faults.collect();
    for (target, &field) in &first {
        let path = target.as_str();
        let mut folders = path
            .match_indices('/')
            .map(|(end, _)| Target::File(path[..end].to_owned()));
        if let Some(folder) = folders.find(|folder| first.contains_key(folder)) {
            let message =
                format!("The {target} needs a folder where the {folder} is. Move one of them.");
            faults.push(Fault {
                field,
                key: Some(path.to_owned()),
                message,
            });
        }
    }
    faults
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn only_a_tag_other_than_latest_or_a_digest_pins_an_image() {
        let digest = format!("alpine@sha256:{}", "a".repeat(64));
        let latest_with_digest = digest.replace('@', ":latest@");
        for good in [
            "scaleway/cli:2",
            "host:5000/app:1",
            &digest,
            &latest_with_digest,
        ] {
            assert_eq!(image(good).and(pinned(good)), Ok(()), "{good}");
        }
        for loose in ["alpine", "alpine:latest", "host:5000/app"] {
            assert!(image(loose).is_ok() && pinned(loose).is_err(), "{loose}");
        }
        for bad in [
            "",
            "Alpine:3",
            "https://ghcr.io/a:1",
            "a@sha256:abc",
            "a:",
            "a b:1",
            "a:é",
        ] {
            assert!(image(bad).is_err(), "{bad}");
        }
        assert!(
            !image("user:hunter2@host/app:1")
                .unwrap_err()
                .contains("hunter2")
        );
    }

    #[test]
    fn variable_names_follow_the_platform() {
        for good in ["lower_case", "SCW_SECRET_KEY", "a.b-c", &"A".repeat(100)] {
            assert_eq!(
                (variable_name(good), variable_name_advice(good)),
                (Ok(()), None),
                "{good}"
            );
        }
        for doubtful in ["1A", "A B", "é", &"A".repeat(101)] {
            assert!(
                variable_name(doubtful).is_ok() && variable_name_advice(doubtful).is_some(),
                "{doubtful}"
            );
        }
        for bad in ["", "/A", "A=B", "A\n", "scw_sls_x", "SCW_SLS", "TF_RUN_KEY"] {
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
