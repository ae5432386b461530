//! Where settings come from, and what a bad one says.

use std::fs;

use proptest::prelude::*;
use tempfile::TempDir;

use crate::{credentials::Credentials, testing::seeded};

const KEY: &str = "11111111-1111-4111-8111-111111111111";
const OTHER_KEY: &str = "22222222-2222-4222-8222-222222222222";
const FILE: &str = "\
access_key: SCWAAAAAAAAAAAAAAAAA
secret_key: 11111111-1111-4111-8111-111111111111
default_region: nl-ams
send_telemetry: true
profiles:
  prod:
    secret_key: 22222222-2222-4222-8222-222222222222
  warsaw:
    default_region: pl-waw
  empty:
";

type Pairs<'a> = &'a [(&'a str, &'a str)];

fn resolve_in(
    name: &str,
    file: &[u8],
    block: Pairs<'_>,
    environment: Pairs<'_>,
) -> Result<Credentials, String> {
    let home = TempDir::new().unwrap();
    fs::create_dir(home.path().join("scw")).unwrap();
    fs::write(home.path().join("scw").join(name), file).unwrap();
    let environment = [
        environment,
        &[("XDG_CONFIG_HOME", home.path().to_str().unwrap())],
    ]
    .concat();
    let find = |pairs: Pairs<'_>, name: &str| {
        pairs
            .iter()
            .find(|pair| pair.0 == name)
            .map(|pair| pair.1.to_owned())
    };
    Credentials::resolve(&|name| find(block, name), &|name| find(&environment, name))
}

/// The secret key and the region.
fn resolve(file: &str, block: Pairs<'_>, environment: Pairs<'_>) -> Result<String, String> {
    let found = resolve_in("config.yaml", file.as_bytes(), block, environment)?;
    Ok(format!(
        "{} {}",
        found.secret_key.expose_text(),
        found.region
    ))
}

#[test]
fn the_environment_beats_the_block_which_beats_the_profiles() {
    let active = format!("{FILE}active_profile: prod\n");
    let cases: [(&str, Pairs<'_>, Pairs<'_>, &str, &str); 8] = [
        (FILE, &[], &[], KEY, "nl-ams"),
        (&active, &[], &[], OTHER_KEY, "nl-ams"),
        (&active, &[], &[("SCW_PROFILE", "warsaw")], KEY, "pl-waw"),
        (&active, &[("profile", "default")], &[], KEY, "nl-ams"),
        (
            FILE,
            &[("profile", "empty"), ("region", "")],
            &[("SCW_PROFILE", "")],
            KEY,
            "nl-ams",
        ),
        (
            FILE,
            &[("profile", "warsaw"), ("region", "fr-par")],
            &[],
            KEY,
            "fr-par",
        ),
        (
            FILE,
            &[("region", "pl-waw")],
            &[("SCW_REGION", "par1"), ("SCW_TOKEN", OTHER_KEY)],
            OTHER_KEY,
            "fr-par",
        ),
        (
            "",
            &[("access_key", "SCWAAAAAAAAAAAAAAAAA"), ("secret_key", KEY)],
            &[],
            KEY,
            "fr-par",
        ),
    ];
    for (file, block, environment, key, region) in cases {
        assert_eq!(
            resolve(file, block, environment),
            Ok(format!("{key} {region}")),
            "{block:?} {environment:?}"
        );
    }
}

#[test]
fn only_an_override_by_a_different_value_is_reported() {
    let block = [("region", "pl-waw"), ("secret_key", KEY)];
    let environment = [("SCW_DEFAULT_REGION", "fr-par"), ("SCW_SECRET_KEY", KEY)];
    let found = resolve_in("config.yml", FILE.as_bytes(), &block, &environment).unwrap();
    let summaries: Vec<_> = found.surprises.iter().map(|each| &each.summary).collect();
    assert_eq!(
        summaries,
        ["SCW_DEFAULT_REGION overrides `region` in the provider block"]
    );
    assert!(!format!("{found:?}").contains(KEY));
}

#[test]
fn a_file_as_people_save_it_reads_the_same() {
    for variant in [
        format!("\u{feff}{FILE}"),
        FILE.replace('\n', "\r\n"),
        format!(
            "\u{feff}# Mine\r\n---\r\n{}",
            FILE.replace('\n', " # note\r\n")
        ),
        FILE.replace("secret_key", "Secret_Key")
            .replace("nl-ams", "\"nl-ams\""),
        format!("{FILE}s3_settings: {{a: [1, 2.5, no]}}\ndefault_zone:\napi_url: ''\n"),
    ] {
        assert_eq!(
            resolve(&variant, &[("profile", "prod")], &[]),
            Ok(format!("{OTHER_KEY} nl-ams")),
            "{variant:?}"
        );
    }
}

#[test]
fn a_bad_value_is_refused_by_its_source_and_never_quoted() {
    let (bad_key, broken) = (
        FILE.replace(OTHER_KEY, "hunter2"),
        format!("{FILE}x: \"hunter2"),
    );
    let huge = format!("{FILE}#{}", "x".repeat(2 << 20));
    let cases: [(&str, Pairs<'_>, Pairs<'_>, &str); 12] = [
        (
            &bad_key,
            &[("profile", "prod")],
            &[],
            "`secret_key` in profile \"prod\" of",
        ),
        (
            FILE,
            &[("access_key", "hunter2")],
            &[],
            "`access_key` in the provider block",
        ),
        (
            FILE,
            &[],
            &[("SCW_SECRET_KEY", "hunter2\n")],
            "SCW_SECRET_KEY is not valid. It begins or ends with white space",
        ),
        (
            FILE,
            &[],
            &[("SCW_DEFAULT_PROJECT_ID", "")],
            "SCW_DEFAULT_PROJECT_ID is set but empty",
        ),
        (
            FILE,
            &[("profile", "prd")],
            &[],
            "Choose one of: default, empty, prod, warsaw",
        ),
        (
            FILE,
            &[],
            &[("SCW_PROFILE", "prd")],
            "SCW_PROFILE names the profile",
        ),
        (
            FILE,
            &[("api_url", "http://scaleway.example")],
            &[],
            "loopback only",
        ),
        (
            FILE,
            &[("api_url", "https://me:hunter2@scaleway.example")],
            &[],
            "no user",
        ),
        (&broken, &[], &[], "not valid YAML at line"),
        ("secret_key:hunter2", &[], &[], "a space after the colon"),
        (&huge, &[], &[], "over 1 MiB"),
        ("# nothing", &[], &[], "No Scaleway secret key was found"),
    ];
    for (file, block, environment, expected) in cases {
        let message = resolve(file, block, environment).unwrap_err();
        assert!(
            message.contains(expected) && !message.contains("hunter2"),
            "{message}"
        );
    }
    assert!(
        resolve_in("config.yaml", b"\xff\xfea\0", &[], &[])
            .unwrap_err()
            .contains("saved as UTF-8")
    );
}

#[test]
fn a_value_is_the_text_that_was_typed() {
    for name in ["007", "1.10", "1e3", "0x1F", "no", "TRUE", "2024-01-01"] {
        let file = format!("{}active_profile: {name}\n", FILE.replace("warsaw", name));
        assert_eq!(
            resolve(&file, &[], &[]),
            Ok(format!("{KEY} pl-waw")),
            "{name}"
        );
    }
}

#[test]
fn a_slip_in_the_file_is_named() {
    let keys = format!("    access_key: SCWAAAAAAAAAAAAAAAAA\n    secret_key: {KEY}\n");
    for (file, expected) in [
        (
            format!("profiles:\n  default:\n{keys}"),
            "the name `default` stands for the top level",
        ),
        (
            format!("profiles:\n  prod:\n{keys}"),
            "has keys in the profile \"prod\", which is not chosen",
        ),
        (
            FILE.replacen("secret_key: ", "secret_key:\u{a0}", 1),
            "Line 2 has a no-break space",
        ),
        (
            FILE.replacen("secret_key:", "secret_key\u{a0}:", 1),
            "Line 2 has a no-break space",
        ),
        (FILE.replace(KEY, &format!("{KEY}\u{a0}")), "no-break space"),
        (
            FILE.replace(KEY, &format!("{KEY}\u{200b}")),
            "invisible character",
        ),
        (
            FILE.replacen("default_region:", "default_region\u{a0}:", 1),
            "Line 3 has a no-break space",
        ),
        (
            FILE.replace(
                "    default_region",
                "\u{a0}\u{a0}\u{a0}\u{a0}default_region",
            ),
            "Line 9 has a no-break space",
        ),
    ] {
        let message = resolve(&file, &[], &[]).unwrap_err();
        assert!(
            message.contains(expected) && !message.contains(KEY),
            "{message}"
        );
    }
    let without_file = resolve_in("other.yaml", b"", &[], &[("SCW_PROFILE", "prod")]).unwrap_err();
    assert!(
        without_file.contains("config.yaml does not exist"),
        "{without_file}"
    );
}

#[test]
fn a_default_profile_that_is_never_read_is_called_out() {
    let file = FILE.replace("warsaw", "default");
    for (block, count) in [
        (&[("profile", "default")][..], 1),
        (&[], 1),
        (&[("profile", "empty")], 0),
    ] {
        let found = resolve_in("config.yaml", file.as_bytes(), block, &[]).unwrap();
        assert_eq!(
            (found.region.to_string().as_str(), found.surprises.len()),
            ("nl-ams", count)
        );
    }
}

#[test]
fn a_variable_that_overrides_the_profile_in_scw_profile_is_called_out() {
    for (profile, count) in [("warsaw", 1), ("prod", 0)] {
        let environment = [("SCW_PROFILE", profile), ("SCW_DEFAULT_REGION", "fr-par")];
        let found = resolve_in("config.yaml", FILE.as_bytes(), &[], &environment).unwrap();
        assert_eq!(found.surprises.len(), count, "{profile}");
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_damage_to_the_file_keeps_the_key_out_of_the_message(at in 0..FILE.len(), junk in "[ -~\t\n]{1,4}") {
        let damaged = format!("{}{junk}{}", &FILE[..at], &FILE[at..]);
        let message = resolve(&damaged, &[("profile", "prod")], &[]).err().unwrap_or_default();
        prop_assert!(!message.contains(KEY) && !message.contains(OTHER_KEY), "{}", message);
    }
}
