//! The ways to give a job a secret, and drift in each.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::harness::*;

const SHARED: &str = "scwjobs_secret.shared";

fn shared_secret(value: &str) -> String {
    format!(
        "resource \"scwjobs_secret\" \"shared\" {{\nname = \"db url\"\n{value}\nlifecycle {{\ncreate_before_destroy = true\n}}\n}}\n"
    )
}

fn reference_to_shared(name: &str) -> String {
    format!(
        "secret_reference {{\nsecret_id = {SHARED}.secret_id\nsecret_version = {SHARED}.revision\nenvironment = \"{name}\"\n}}\n"
    )
}

on_both_clis! {
    fn values_are_stored_byte_for_byte_and_similar_names_never_collide(lab) {
        let theirs = lab.foreign_secret("theirs", "existing");
        lab.configure(&job(&format!(r#"
            secret_env    = {{ A_B = "YWJjZA==", a_b = " é\t" }}
            secret_wiring = {{ A__B = "3" }}
            secret_env_wo = {{ "A.B" = "4" }}
            files         = {{ "/a/b" = "x\r\n", "/a-b" = "y" }}
            secret_reference {{
              secret_id = upper("{theirs}")
              file      = "/theirs"
            }}
            secret_reference {{
              secret_id      = "fr-par/{theirs}"
              secret_version = 1
              environment    = "THEIRS"
            }}"#))).apply();
        assert_eq!(lab.wired(), map([
            ("A_B", "YWJjZA=="), ("a_b", " é\t"), ("A__B", "3"), ("A.B", "4"), ("/a/b", "x\r\n"), ("/a-b", "y"),
            ("/theirs", "existing"), ("THEIRS", "existing"),
        ]));
        assert_eq!(without_note(lab.definition())["environment_variables"], json!({}));
        lab.run("destroy -auto-approve").ok();
        assert_eq!(lab.leftovers().iter().map(|each| text(&each["id"])).collect::<Vec<_>>(), [theirs]);
    }

    fn variables_files_and_wirings_are_stored_rotated_and_deleted(lab) {
        for value in ["one", "two"] {
            let own = job(&format!("secret_env = {{ A = {value:?} }}\nfiles = {{ \"/f\" = {value:?} }}"));
            let wiring = format!(
                "resource \"scwjobs_secret_wiring\" \"w\" {{\njob_definition_id = {JOB}.id\nenvironment = \"B\"\nvalue = {value:?}\n}}"
            );
            lab.configure(&(own + &wiring)).apply();
            assert_eq!(lab.wired(), map([("A", value), ("/f", value), ("B", value)]));
        }
        lab.destroy();
    }

    fn write_only_values_are_sent_for_new_keys_and_when_the_version_changes(lab) {
        let apply = |values: &str, version: u32| {
            lab.configure(&job(&format!("secret_env_wo = {{ {values} }}\nsecret_env_wo_version = {version}"))).apply();
        };
        apply("A = \"a1\"", 1);
        lab.expect_no_write(|| apply("A = \"a2\"", 1));
        apply("A = \"a2\", B = \"b1\"", 1);
        assert_eq!(lab.wired(), map([("A", "a1"), ("B", "b1")]));
        assert_has(&lab.state(JOB), json!({ "secret_env_wo_keys": ["A", "B"], "secret_env_wo": null }));
        apply("A = \"a2\"", 2);
        assert_eq!((lab.wired(), lab.live_secrets().len()), (map([("A", "a2")]), 1));
    }
}

#[test]
fn the_plan_shows_a_files_diff() {
    let lab = Lab::new();
    lab.configure(&job("files = { \"/f\" = \"a\\nold\\n\" }"))
        .apply();
    lab.configure(&job("files = { \"/f\" = \"a\\nnew\\n\" }"))
        .run("plan")
        .ok()
        .says("- old + new");
}

#[test]
fn a_variable_moves_between_any_two_forms_in_one_apply() {
    let lab = Lab::new();
    let theirs = lab.foreign_secret("theirs", "reference");
    let forms = [
        ("plain", "env = { V = \"plain\" }".to_owned()),
        ("secret", "secret_env = { V = \"secret\" }".to_owned()),
        (
            "write-only",
            "secret_env_wo = { V = \"write-only\" }".to_owned(),
        ),
        (
            "reference",
            format!("secret_reference {{\nsecret_id = \"{theirs}\"\nenvironment = \"V\"\n}}"),
        ),
    ];
    lab.emulator.watch(|snapshot| {
        for job in snapshot
            .definitions
            .iter()
            .filter(|job| !job["cron_schedule"].is_null())
        {
            let wired = wired_in(snapshot, job)
                .remove("V")
                .filter(|value| value != "<unreadable>");
            assert!(wired.is_some() != job["environment_variables"].get("V").is_some());
        }
    });
    // Each of the twelve ordered pairs of forms, once.
    for index in [0, 1, 2, 3, 0, 2, 1, 3, 2, 0, 3, 1, 0] {
        let (value, form) = &forms[index];
        lab.configure(&job(&format!("schedule = \"0 1 * * *\"\n{form}")))
            .apply();
        let plain = lab.definition()["environment_variables"]["V"]
            .as_str()
            .map(str::to_owned);
        assert_eq!(lab.wired().remove("V").xor(plain).as_deref(), Some(*value));
        assert_eq!(
            lab.live_secrets().len(),
            if matches!(index, 1 | 2) { 2 } else { 1 }
        );
    }
}

/// Damages what stands behind a variable, in each way, and expects an apply to repair just that.
pub fn expect_each_damage_repaired(lab: &Lab, name: &str, address: &str) {
    let theirs = lab.foreign_secret(&format!("theirs-{name}"), "not ours");
    let (wired, secrets) = (lab.wired(), lab.live_secrets().len());
    for damage in [
        "reference deleted",
        "version repointed",
        "secret repointed",
        "secret deleted",
        "disabled",
        "version deleted",
    ] {
        let reference = lab.reference(name);
        let at = format!("{JOBS}/secrets/{}", text(&reference["secret_id"]));
        let secret = format!(
            "{SECRETS}/secrets/{}",
            text(&reference["secret_manager_id"])
        );
        let version = format!(
            "{secret}/versions/{}",
            text(&reference["secret_manager_version"])
        );
        match damage {
            "reference deleted" => lab.api_delete(&at),
            "version repointed" => {
                drop(lab.api("PATCH", &at, json!({ "secret_manager_version": "latest", "env_var_name": reference["env_var"]["name"] })))
            }
            "secret repointed" => {
                lab.api_delete(&at);
                lab.foreign_reference(&lab.definition(), name, &theirs);
            }
            "secret deleted" => lab.api_delete(&secret),
            "disabled" => drop(lab.api("POST", &format!("{version}/disable"), json!({}))),
            _ => lab.api_delete(&version),
        }
        let writes = lab.writes_during(|| {
            lab.apply()
                .says("has drifted")
                .says(&format!("{address} will be updated in-place"))
        });
        let sent = writes
            .iter()
            .filter(|call| is(call, "POST", "/versions"))
            .count();
        assert_eq!(
            sent,
            usize::from(!damage.contains("reference") && !damage.contains("repointed")),
            "{damage}"
        );
        assert_eq!(
            (&lab.wired(), lab.live_secrets().len()),
            (&wired, secrets),
            "{damage}"
        );
    }
    lab.api_delete(&format!("{SECRETS}/secrets/{theirs}"));
}

#[test]
fn each_kind_of_drift_is_repaired_without_moving_the_fingerprint() {
    let lab = Lab::new();
    lab.configure(&job(
        "schedule = \"0 1 * * *\"\nsecret_env = { A = \"a\" }\nsecret_env_wo = { W = \"w\" }",
    ))
    .apply();
    let fingerprint = lab.state(JOB)["fingerprint"].clone();
    expect_each_damage_repaired(&lab, "A", JOB);
    expect_each_damage_repaired(&lab, "W", JOB);
    assert_eq!(lab.state(JOB)["fingerprint"], fingerprint);
}

#[test]
fn a_damaged_entry_that_is_also_removed_leaves_no_stray_secret() {
    let lab = Lab::new();
    lab.configure(&job(
        "secret_env = { A = \"a\" }\nsecret_env_wo = { W = \"w\" }",
    ))
    .apply();
    for name in ["A", "W"] {
        lab.api_delete(&format!(
            "{JOBS}/secrets/{}",
            text(&lab.reference(name)["secret_id"])
        ));
    }
    lab.configure(&job("")).apply();
    assert_eq!(lab.live_secrets(), Vec::<Value>::new());
}

#[test]
fn a_deleted_job_is_replaced_and_leaves_no_stray_secret() {
    let lab = Lab::new();
    let delete = || {
        lab.api_delete(&format!(
            "{JOBS}/job-definitions/{}",
            text(&lab.definition()["id"])
        ))
    };
    lab.configure(&job("secret_env = { A = \"a\" }")).apply();
    delete();
    assert_eq!(lab.changes(), [format!("replace {JOB}")]);
    lab.apply();
    assert_eq!(
        (lab.wired(), lab.live_secrets().len()),
        (map([("A", "a")]), 1)
    );
    delete();
    lab.destroy();

    lab.configure(&job("")).apply();
    delete();
    assert_eq!(lab.changes(), [format!("create {JOB}")]);
}

#[test]
fn other_peoples_references_are_left_alone_and_never_overwritten() {
    let lab = Lab::new();
    lab.configure(&job("secret_env = { A = \"a\" }")).apply();
    lab.foreign_reference(&lab.definition(), "B", &lab.foreign_secret("theirs", "b"));
    lab.expect_empty_plan();
    for clash in ["secret_env = { B = \"x\" }", "env = { B = \"x\" }"] {
        lab.expect_no_write(|| {
            lab.configure(&job(clash))
                .try_apply()
                .fails()
                .says("already gets the variable B")
        });
    }
    lab.configure(&job("")).apply();
    assert_eq!(lab.wired(), map([("B", "b")]));
}

#[test]
fn a_shared_secret_serves_many_jobs_through_rotation_drift_and_removal() {
    let lab = Lab::new();
    let jobs = |reference: &str| {
        job(&format!("count = 3\n{reference}")).replace("\"report\"", "\"job-${count.index}\"")
    };
    let expect = |value: &str| {
        let snapshot = lab.emulator.snapshot();
        assert!(
            snapshot
                .definitions
                .iter()
                .all(|job| wired_in(&snapshot, job) == map([("DB", value)]))
        );
        assert_eq!(
            (snapshot.definitions.len(), lab.live_secrets().len()),
            (3, 1)
        );
    };
    lab.configure(&(shared_secret("value = \"one\"") + &jobs(&reference_to_shared("DB"))))
        .apply();
    expect("one");
    assert!(text(&lab.live_secrets()[0]["name"]).starts_with("db-url-"));
    lab.api(
        "POST",
        &format!(
            "{SECRETS}/secrets/{}/versions/1/disable",
            uuid(&lab.state(SHARED)["secret_id"])
        ),
        json!({}),
    );
    lab.apply().says("has drifted");
    expect("one");

    lab.emulator.watch(|snapshot| {
        assert!(
            snapshot
                .definitions
                .iter()
                .flat_map(|job| wired_in(snapshot, job))
                .all(|(_, value)| value != "<unreadable>")
        );
    });
    lab.configure(
        &(shared_secret("value_wo = \"two\"\nvalue_wo_version = 1")
            + &jobs(&reference_to_shared("DB"))),
    )
    .apply();
    expect("two");
    lab.configure(&jobs("")).apply();
    assert_eq!(lab.live_secrets(), Vec::<Value>::new());
}

#[test]
fn a_shared_secret_stores_binary_data_and_is_renamed_in_place() {
    let lab = Lab::new();
    let data = BASE64_STANDARD.encode([0, 255, 10, 128]);
    let config = shared_secret(&format!("value_base64 = \"{data}\""));
    lab.configure(&config).apply();
    assert_eq!(lab.emulator.snapshot().versions[0]["data"], data);
    assert_eq!(
        lab.writes_during(|| lab.configure(&config.replace("db url", "key")).apply())
            .len(),
        1
    );
    assert!(text(&lab.live_secrets()[0]["name"]).starts_with("key-"));
}

#[test]
fn the_quota_error_points_to_shared_secrets() {
    let lab = Lab::new();
    lab.emulator.set_secret_quota(1);
    lab.configure(&job("secret_env = { A = \"a\", B = \"b\" }"))
        .try_apply()
        .fails()
        .says("in a scwjobs_secret");
    lab.destroy();
}

#[test]
fn damage_that_ignore_changes_hides_is_called_out() {
    let lab = Lab::new();
    lab.configure(&job(
        "secret_env = { A = \"a\" }\nlifecycle {\nignore_changes = [secret_env]\n}",
    ))
    .apply();
    lab.api_delete(&format!(
        "{JOBS}/secrets/{}",
        text(&lab.reference("A")["secret_id"])
    ));
    lab.run("plan")
        .ok()
        .says("Stop ignoring `secret_env` for one apply");
}

#[test]
fn a_partly_unknown_value_that_turns_out_unchanged_applies() {
    let lab = Lab::new();
    let theirs = lab.foreign_secret("theirs", "x");
    let config = |more: &str, secret: &str, other: u32| {
        format!("resource \"terraform_data\" \"late\" {{ input = {{ v = 1, other = {other} }} }}\n")
            + &job(&format!(
                "env = {{ {more} B = terraform_data.late.output.v }}\nsecret_reference {{\nsecret_id = \"{secret}\"\nsecret_version = terraform_data.late.output.v\nenvironment = \"S\"\n}}"
            ))
    };
    lab.configure(&config("", &format!("fr-par/{theirs}"), 1))
        .apply();
    lab.expect_no_write(|| lab.configure(&config("A = null,", &theirs, 2)).apply());
}

#[test]
fn ignoring_a_write_only_value_never_removes_it() {
    let (lab, ignoring) = (Lab::new(), "lifecycle {\nignore_changes = all\n}");
    lab.configure(&format!(
        "resource \"scwjobs_secret\" \"s\" {{\nname = \"s\"\nvalue_wo = \"x\"\n{ignoring}\n}}"
    ))
    .apply();
    lab.configure(&job(&format!(
        "secret_env_wo = {{ W = \"w\" }}\n{ignoring}"
    )))
    .try_apply()
    .ok();
    let before = lab.state(JOB);
    lab.expect_no_write(|| {
        lab.try_apply()
            .fails()
            .says("A write-only argument cannot be ignored")
    });
    assert_eq!((lab.wired(), lab.state(JOB)), (map([("W", "w")]), before));
}
