//! Where settings come from, and what a bad one says.

use std::fs;

use proptest::prelude::*;
use tempfile::TempDir;

use crate::{
    chain,
    credentials::{Credentials, Origin, Surprise},
    testing::seeded,
};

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

/// An error is given as all that it could show: its chain, and its `Debug`.
fn resolve_in(
    name: &str,
    file: &[u8],
    arguments: Pairs<'_>,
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
            .find(|(key, _)| *key == name)
            .map(|&(_, value)| value.to_owned())
    };
    Credentials::resolve(&|name| find(arguments, name), &|name| {
        find(&environment, name)
    })
    .map_err(|error| format!("{} {error:?}", chain(&error)))
}

/// The secret key and the region.
fn resolve(file: &str, arguments: Pairs<'_>, environment: Pairs<'_>) -> Result<String, String> {
    let found = resolve_in("config.yaml", file.as_bytes(), arguments, environment)?;
    Ok(format!(
        "{} {}",
        found.secret_key.expose_text(),
        found.region
    ))
}

#[test]
fn the_environment_beats_the_arguments_which_beat_the_profiles() {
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
    for (file, arguments, environment, key, region) in cases {
        assert_eq!(
            resolve(file, arguments, environment),
            Ok(format!("{key} {region}")),
            "{arguments:?} {environment:?}"
        );
    }
}

#[test]
fn only_an_override_by_a_different_value_is_reported() {
    let arguments = [("region", "pl-waw"), ("secret_key", KEY)];
    let environment = [("SCW_DEFAULT_REGION", "fr-par"), ("SCW_SECRET_KEY", KEY)];
    let found = resolve_in("config.yml", FILE.as_bytes(), &arguments, &environment).unwrap();
    assert!(matches!(
        found.surprises[..],
        [Surprise::Overridden {
            variable: "SCW_DEFAULT_REGION",
            loser: Origin::Argument("region")
        }]
    ));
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
    let bad_key = FILE.replace(OTHER_KEY, "hunter2");
    let broken = format!("{FILE}x: \"hunter2");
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
            "`access_key` is not valid",
        ),
        (
            FILE,
            &[],
            &[("SCW_SECRET_KEY", "hunter2\n")],
            "Variable(\"SCW_SECRET_KEY\"), unseen: Some(WhiteSpace)",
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
            r#"available: ["default", "empty", "prod", "warsaw"]"#,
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
            "neither https nor on loopback",
        ),
        (
            FILE,
            &[("api_url", "https://me:hunter2@scaleway.example")],
            &[],
            "has a user",
        ),
        (&broken, &[], &[], "not valid YAML at line"),
        (
            "secret_key:hunter2",
            &[],
            &[],
            "Expected `key: value` lines",
        ),
        (&huge, &[], &[], "over 1 MiB"),
        ("# nothing", &[], &[], "No Scaleway secret key was found"),
    ];
    for (file, arguments, environment, expected) in cases {
        let message = resolve(file, arguments, environment).unwrap_err();
        assert!(
            message.contains(expected) && !message.contains("hunter2"),
            "{message}"
        );
    }
    assert!(
        resolve_in("config.yaml", b"\xff\xfea\0", &[], &[])
            .unwrap_err()
            .contains("valid UTF-8")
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
            "UnreadDefaultProfile",
        ),
        (
            format!("profiles:\n  prod:\n{keys}"),
            "UnchosenProfile(\"prod\")",
        ),
        (
            FILE.replacen("secret_key: ", "secret_key:\u{a0}", 1),
            "line: 2, character: NoBreakSpace",
        ),
        (
            FILE.replacen("secret_key:", "secret_key\u{a0}:", 1),
            "line: 2, character: NoBreakSpace",
        ),
        (FILE.replace(KEY, &format!("{KEY}\u{a0}")), "NoBreakSpace"),
        (
            FILE.replace(KEY, &format!("{KEY}\u{200b}")),
            "Character(Other)",
        ),
        (
            FILE.replacen("default_region:", "default_region\u{a0}:", 1),
            "line: 3, character: NoBreakSpace",
        ),
        (
            FILE.replace(
                "    default_region",
                "\u{a0}\u{a0}\u{a0}\u{a0}default_region",
            ),
            "line: 9, character: NoBreakSpace",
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
    for (arguments, count) in [
        (&[("profile", "default")][..], 1),
        (&[], 1),
        (&[("profile", "empty")], 0),
    ] {
        let found = resolve_in("config.yaml", file.as_bytes(), arguments, &[]).unwrap();
        assert_eq!(found.region.to_string(), "nl-ams");
        assert_eq!(found.surprises.len(), count);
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
