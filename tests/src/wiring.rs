//! `scwjobs_secret_wiring` and `scwjobs_job_trigger`: parts of a job that are declared apart from it.

use serde_json::{Value, json};

use crate::{harness::*, secrets::expect_each_damage_repaired};

const WIRING: &str = "scwjobs_secret_wiring.wiring";

fn wiring(job_id: &str, arguments: &str) -> String {
    format!(
        "resource \"scwjobs_secret_wiring\" \"wiring\" {{\njob_definition_id = {job_id}\n{arguments}\n}}\n"
    )
}

on_both_clis! {
    fn a_wiring_serves_a_job_made_through_the_api_in_every_form(lab) {
        let schedule = json!({ "schedule": "0 1 * * *", "timezone": "UTC" });
        let id = lab.foreign_job("theirs", json!({ "cron_schedule": schedule }))["id"].to_string();
        let theirs = lab.foreign_secret("theirs", "existing");
        for (arguments, target, value, secrets) in [
            ("environment = \"A\"\nvalue = \"one\"".to_owned(), "A", "one", 2),
            ("environment = \"A\"\nvalue_base64 = \"dHdv\"".to_owned(), "A", "two", 2),
            (format!("environment = \"A\"\nsecret_id = \"{theirs}\""), "A", "existing", 1),
            (format!("environment = \"A\"\nsecret_id = \"{theirs}\"\nsecret_version = 1"), "A", "existing", 1),
            ("environment = \"A\"\nvalue_wo = \"three\"".to_owned(), "A", "three", 2),
            ("file = \"/a\"\nvalue_wo = \"four\"".to_owned(), "/a", "four", 2),
        ] {
            let writes = lab.writes_during(|| lab.configure(&wiring(&id, &arguments)).apply());
            assert!(writes.iter().all(|call| !call.path.contains("job-definitions")));
            assert_eq!((lab.wired(), lab.live_secrets().len()), (map([(target, value)]), secrets));
        }
        assert_eq!(lab.state(WIRING)["revision"], 1);
        lab.run("destroy -auto-approve").ok();
        assert_eq!((lab.wired().len(), lab.live_secrets().len()), (0, 1));
    }

    fn a_job_has_several_triggers_each_with_its_own_arguments(lab) {
        let triggers = |arguments: &str| job("") + &format!(r#"
            resource "scwjobs_job_trigger" "each" {{
              for_each          = {{ hourly = "0 * * * *", daily = "0 3 * * *" }}
              job_definition_id = {JOB}.id
              name              = each.key
              schedule          = each.value
              {arguments}
            }}"#);
        let daily = || lab.emulator.snapshot().triggers.into_iter().find(|each| each["name"] == "daily").unwrap();
        lab.configure(&triggers("args = [each.key]\ntimezone = \"Asia/Tokyo\"")).apply();
        assert_has(&daily()["cron_config"], json!({ "schedule": "0 3 * * *", "timezone": "Asia/Tokyo", "args": ["daily"] }));
        let id = daily()["id"].clone();
        lab.configure(&triggers("")).apply();
        assert_has(&daily(), json!({ "id": id, "cron_config": { "schedule": "0 3 * * *", "timezone": "UTC", "startup_command": [], "args": [] } }));
        lab.expect_no_write(|| lab.configure(&triggers("args = []")).apply());

        lab.api_delete(&format!("{JOBS}/triggers/{}", text(&id)));
        assert_eq!(lab.changes(), ["create scwjobs_job_trigger.each[\"daily\"]"]);
        lab.destroy();
    }
}

#[test]
fn a_wiring_coexists_with_inline_secrets_and_its_drift_is_repaired() {
    let lab = Lab::new();
    let separate = wiring(&format!("{JOB}.id"), "environment = \"B\"\nvalue = \"b\"");
    lab.configure(&(job("secret_env = { A = \"a\" }") + &separate))
        .apply();
    assert_eq!(lab.wired(), map([("A", "a"), ("B", "b")]));
    expect_each_damage_repaired(&lab, "B", WIRING);

    lab.configure(&job("secret_env = { A = \"a\", B = \"inline\" }"))
        .apply();
    assert_eq!(lab.wired(), map([("A", "a"), ("B", "inline")]));
    lab.configure(&(job("") + &separate)).apply();
    assert_eq!(lab.wired(), map([("B", "b")]));
    lab.api_delete(&format!(
        "{JOBS}/job-definitions/{}",
        text(&lab.definition()["id"])
    ));
    lab.apply();
    assert_eq!(
        (lab.wired(), lab.live_secrets().len()),
        (map([("B", "b")]), 1)
    );
    lab.destroy();
}

#[test]
fn a_variable_given_by_two_resources_fails_the_apply() {
    let lab = Lab::new();
    let inline = job("env = { P = \"p\" }\nsecret_env = { A = \"a\" }");
    for arguments in [
        "environment = \"A\"",
        "environment = \"P\"",
        "environment = \"B\"\ncount = 2",
    ] {
        let config =
            inline.clone() + &wiring(&format!("{JOB}.id"), &format!("value = \"x\"\n{arguments}"));
        lab.configure(&config)
            .try_apply()
            .fails()
            .says("given twice");
    }
    assert_eq!(
        (lab.wired(), lab.live_secrets().len()),
        (map([("A", "a"), ("B", "x")]), 2)
    );
    lab.destroy();
    assert_eq!(lab.emulator.snapshot().references, Vec::<Value>::new());
}

#[test]
fn wirings_and_triggers_follow_a_new_address_and_another_region() {
    let mut lab = Lab::new();
    // A create has to outwait the destroy that runs beside it, so its ten seconds are real ones.
    lab.set_env("SCWJOBS_CLOCK_SPEED", "1");
    let config = |key: &str| {
        let each = format!("for_each = toset([\"{key}\"])");
        job("region = \"nl-ams\"")
            + &wiring(
                &format!("{JOB}.id"),
                &format!("{each}\nenvironment = \"A\"\nvalue = each.key"),
            )
            + &format!(
                "resource \"scwjobs_job_trigger\" \"t\" {{\n{each}\njob_definition_id = {JOB}.id\nname = \"t\"\nschedule = \"0 1 * * *\"\n}}"
            )
    };
    for key in ["old", "new"] {
        lab.configure(&config(key)).apply();
        assert_eq!(
            (lab.wired(), lab.live_secrets().len()),
            (map([("A", key)]), 1)
        );
        assert_eq!(lab.emulator.snapshot().triggers.len(), 1);
    }
    lab.destroy();
}

const CREATED_FIRST: &str = "lifecycle {\ncreate_before_destroy = true\n}";

#[test]
fn a_failed_wiring_that_is_replaced_first_does_not_take_its_successors_value_with_it() {
    let lab = Lab::new();
    lab.break_once(
        |call| is(call, "POST", &format!("{JOBS}/secrets")),
        refusal(),
    );
    let arguments = format!("environment = \"A\"\nvalue = \"a\"\n{CREATED_FIRST}");
    lab.configure(&(job("") + &wiring(&format!("{JOB}.id"), &arguments)))
        .try_apply()
        .fails();
    lab.apply();
    assert_eq!(lab.wired(), map([("A", "a")]));
    lab.destroy();
}

#[test]
fn a_reference_that_the_job_takes_over_outlives_a_wiring_that_is_destroyed_last() {
    let lab = Lab::new();
    let secret = lab.foreign_secret("theirs", "a");
    let reference = format!("environment = \"A\"\nsecret_id = \"{secret}\"");
    let arguments = format!("{reference}\n{CREATED_FIRST}");
    lab.configure(&(job("") + &wiring(&format!("{JOB}.id"), &arguments)))
        .apply();
    lab.configure(&job(&format!("secret_reference {{\n{reference}\n}}")))
        .apply();
    assert_eq!(lab.reference("A")["secret_manager_id"], secret);
}
