//! No value is lost, and no secret orphaned, whatever others do to the tags and whichever request fails.

use scwjobs_emulator::{Call, Emulator, Fault, Reading};
use serde_json::{Value, json};

use crate::harness::*;

const SHARED: &str = "scwjobs_secret.shared";

fn shared(name: &str, value: &str) -> String {
    format!(
        "resource \"scwjobs_secret\" \"shared\" {{\nname = \"{name}\"\nvalue = \"{value}\"\n}}\n"
    )
}

fn reference_to_shared(name: &str) -> String {
    format!(
        "secret_reference {{\nsecret_id = {SHARED}.secret_id\nsecret_version = {SHARED}.revision\nenvironment = \"{name}\"\n}}"
    )
}

fn replace_all_tags(lab: &Lab) {
    for secret in lab.live_secrets() {
        lab.api(
            "PATCH",
            &format!("{SECRETS}/secrets/{}", text(&secret["id"])),
            json!({ "tags": ["team:data"] }),
        );
    }
}

/// Somebody else's.
fn secret_in_our_folder(emulator: &Emulator, number: usize) -> Value {
    let secret = json!({ "name": format!("theirs-{number}"), "path": "/scwjobs", "project_id": emulator.account().project_id });
    emulator
        .call("POST", &format!("{SECRETS}/secrets"), secret)
        .1
}

fn is_attach(call: &Call) -> bool {
    is(call, "POST", &format!("{JOBS}/secrets"))
}

fn is_secret_create(call: &Call) -> bool {
    is(call, "POST", &format!("{SECRETS}/secrets"))
}

fn enabled_revisions(lab: &Lab) -> Vec<Value> {
    let versions = lab.emulator.snapshot().versions.into_iter();
    versions
        .filter(|version| version["status"] == "enabled")
        .map(|version| version["revision"].clone())
        .collect()
}

on_both_clis! {
    fn a_shared_secret_whose_tags_were_replaced_keeps_its_value_through_a_rename(lab) {
        lab.configure(&shared("db", "one")).apply();
        lab.configure(&shared("db", "two")).apply();
        let tags = lab.live_secrets()[0]["tags"].as_array().unwrap().clone();
        replace_all_tags(&lab);

        lab.configure(&shared("database", "two")).apply();
        assert_eq!(enabled_revisions(&lab), [1, 2]);
        assert_eq!(lab.state(SHARED)["revision"], 2);
        assert_eq!(lab.live_secrets()[0]["tags"], json!([tags, vec![json!("team:data")]].concat()));
        lab.destroy();
    }

    fn a_job_that_is_refused_makes_no_secret(lab) {
        lab.break_once(|call| is(call, "POST", "/job-definitions"), refusal());
        lab.configure(&job("secret_env = { for n in range(10) : \"S${n}\" => \"x\" }")).try_apply().fails();
        assert_eq!(lab.emulator.snapshot().secrets, Vec::<Value>::new());
    }
}

#[test]
fn every_owner_gives_its_tags_back_and_stores_nothing_again() {
    let lab = Lab::new();
    let wiring = format!(
        "resource \"scwjobs_secret_wiring\" \"it\" {{\njob_definition_id = {JOB}.id\nenvironment = \"W\"\nvalue = \"w\"\n}}\n"
    );
    let config = shared("db", "s")
        + &job(&format!(
            "secret_env = {{ A = \"a\" }}\n{}",
            reference_to_shared("S")
        ))
        + &wiring
        + &run(&format!("triggers = {{ job = {JOB}.fingerprint }}"));
    lab.configure(&config).apply();
    replace_all_tags(&lab);

    let writes = lab.writes_during(|| lab.apply().says("lost the provider's tags"));
    assert_eq!(writes.len(), 3);
    assert!(writes.iter().all(|write| write.body.get("tags").is_some()));
    assert_eq!(lab.wired(), map([("A", "a"), ("S", "s"), ("W", "w")]));

    replace_all_tags(&lab);
    lab.destroy();
}

#[test]
fn a_secret_that_only_has_a_copy_of_the_tags_is_not_deleted() {
    let lab = Lab::new();
    lab.configure(&job("secret_env = { A = \"one\" }")).apply();
    let tags = lab.live_secrets()[0]["tags"].clone();
    let theirs = lab.foreign_secret("backup", "x");
    lab.api(
        "PATCH",
        &format!("{SECRETS}/secrets/{theirs}"),
        json!({ "tags": tags }),
    );

    lab.configure(&job("secret_env = { A = \"two\" }")).apply();
    lab.run("destroy -auto-approve").ok();
    let left = lab.leftovers();
    assert_eq!(
        left.iter()
            .map(|each| text(&each["id"]))
            .collect::<Vec<_>>(),
        [theirs]
    );
}

#[test]
fn failed_creates_leave_no_secret_although_the_lists_shift() {
    let lab = Lab::new();
    for number in 0..50 {
        secret_in_our_folder(&lab.emulator, number);
    }
    lab.inject(|call| is_attach(call).then(refusal));
    let jobs = job("count = 10\nsecret_env = { for n in range(8) : \"S${n}\" => \"x\" }")
        .replace("\"report\"", "\"report-${count.index}\"");
    lab.emulator.set_secret_quota(250);
    lab.configure(&jobs).try_apply().fails();
    assert_eq!(lab.live_secrets().len(), 130);

    lab.heal();
    lab.emulator.set_readings([Reading::ShiftingLists]);
    lab.emulator.set_latency(scwjobs_emulator::Latency::Uneven);
    lab.run("destroy -auto-approve").ok();
    assert_eq!(lab.leftovers().len(), 50);
}

#[test]
fn a_failed_create_leaves_no_secret_although_another_goes_between_two_pages() {
    let lab = Lab::new();
    let mut older: Vec<Value> = (0..50)
        .map(|number| secret_in_our_folder(&lab.emulator, number))
        .collect();
    lab.break_once(is_attach, refusal());
    lab.configure(&job("secret_env = { A = \"a\" }"))
        .try_apply()
        .fails();

    // As many come as go, so the count gives no sign that the pages have moved.
    let console = lab.emulator.clone();
    lab.emulator.intercept(move |call| {
        if call.query.contains("page=2") {
            console.call(
                "DELETE",
                &format!("{SECRETS}/secrets/{}", text(&older.remove(0)["id"])),
                Value::Null,
            );
            secret_in_our_folder(&console, 100 + older.len());
        }
        None
    });
    lab.run("destroy -auto-approve").ok();
    assert!(lab.emulator.snapshot().secrets.len() > 51, "no page moved");
    assert_eq!(lab.leftovers().len(), 50);
}

#[test]
fn a_mistyped_secret_id_is_refused_before_any_secret_is_made() {
    let lab = Lab::new();
    let mistyped = "secret_reference {\nsecret_id = \"11111111-2222-4333-8444-555555555555\"\nenvironment = \"B\"\n}";
    lab.configure(&job(&format!("secret_env = {{ A = \"a\" }}\n{mistyped}")))
        .try_apply()
        .fails()
        .says("must exist");
    assert_eq!(lab.emulator.snapshot().secrets, Vec::<Value>::new());
}

#[test]
fn a_move_to_a_reference_that_met_an_outage_can_be_reverted() {
    let lab = Lab::new();
    let theirs = lab.foreign_secret("theirs", "theirs");
    let original = job("schedule = \"0 1 * * *\"\nsecret_env = { A = \"own\" }");
    lab.configure(&original).apply();

    let mut is_down = false;
    lab.inject(move |call| {
        if is_down {
            return Some(Fault::DropBefore);
        }
        is_down = is_attach(call);
        is_down.then_some(Fault::DropAfter)
    });
    let moved = format!(
        "schedule = \"0 1 * * *\"\nsecret_reference {{\nsecret_id = \"{theirs}\"\nenvironment = \"A\"\n}}"
    );
    lab.configure(&job(&moved))
        .try_apply()
        .fails()
        .says("is switched off");
    assert_eq!(lab.wired(), map([("A", "theirs")]));

    lab.heal();
    lab.configure(&original).apply();
    assert_eq!(
        (lab.wired(), lab.live_secrets().len()),
        (map([("A", "own")]), 2)
    );
    assert_eq!(lab.definition()["cron_schedule"]["schedule"], "0 1 * * *");
}

#[test]
fn a_first_secret_whose_update_was_killed_and_reverted_is_deleted() {
    let lab = Lab::new();
    lab.configure(&job("")).apply();
    lab.configure(&job("secret_env = { A = \"a\" }"))
        .apply_until(is_attach, Fault::HangAfter)
        .kill();
    lab.configure(&job("")).apply();
    assert_eq!((lab.wired(), lab.live_secrets()), (map([]), Vec::new()));
}

#[test]
fn what_a_killed_create_of_a_shared_secret_left_is_deleted_or_named() {
    let lab = Lab::new();
    lab.configure(&shared("db", "x"))
        .apply_until(is_secret_create, Fault::HangAfter)
        .kill();
    lab.apply_until(|call| call.method == "PATCH", Fault::HangAfter)
        .kill();
    let left = lab.live_secrets();
    assert_eq!(left.len(), 1);
    lab.apply()
        .says("The secret may exist twice")
        .says(text(&left[0]["id"]));
}

#[test]
fn a_version_stays_for_as_long_as_any_job_of_the_project_is_on_it() {
    let lab = Lab::new();
    lab.configure(&shared("db", "one")).apply();
    let theirs = lab.foreign_job("theirs", json!({}));
    let entry = json!({ "secret_manager_id": uuid(&lab.state(SHARED)["secret_id"]), "secret_manager_version": "1", "env_var_name": "A" });
    lab.api(
        "POST",
        &format!("{JOBS}/secrets"),
        json!({ "job_definition_id": theirs["id"], "secrets": [entry] }),
    );
    for value in ["two", "three", "four"] {
        lab.configure(&shared("db", value)).apply();
    }
    assert_eq!(enabled_revisions(&lab), [1, 3, 4]);

    lab.configure("")
        .apply()
        .says("A secret stays until its last reference goes")
        .says(text(&theirs["id"]));
    assert_eq!(lab.wired(), map([("A", "one")]));
}

#[test]
fn a_removed_shared_secret_outlasts_its_last_reference_and_no_longer() {
    let lab = Lab::new();
    lab.emulator.watch(|cloud| {
        for job in &cloud.definitions {
            assert!(
                wired_in(cloud, job)
                    .values()
                    .all(|value| value != "<unreadable>")
            );
        }
    });
    lab.configure(&(shared("db", "x") + &job(&reference_to_shared("A"))))
        .apply();
    lab.configure(&job("")).apply();
    assert_eq!(lab.live_secrets(), Vec::<Value>::new());
}

#[test]
fn a_key_that_cannot_see_the_jobs_deletes_no_version_and_says_so() {
    let mut lab = Lab::new();
    lab.restrict_key(&["SecretManagerFullAccess"], &[]);
    lab.configure(&shared("db", "one")).apply();
    lab.configure(&shared("db", "two")).apply();
    lab.configure(&shared("db", "three"))
        .apply()
        .says("Old secret versions were not deleted")
        .says("ServerlessJobsReadOnly");
    assert_eq!(enabled_revisions(&lab), [1, 2, 3]);
}

#[test]
fn a_job_of_another_project_does_not_delete_a_released_secret() {
    let lab = Lab::new();
    let secret = lab.foreign_secret("shared", "a");
    let released = json!({ "tags": ["scwjobs", "scwjobs.released"] });
    lab.api("PATCH", &format!("{SECRETS}/secrets/{secret}"), released);
    lab.foreign_reference(&lab.foreign_job("theirs", json!({})), "A", &secret);

    let elsewhere = "project_id = \"11111111-2222-4333-8444-555555555555\"";
    let reference =
        format!("secret_reference {{\nenvironment = \"A\"\nsecret_id = \"{secret}\"\n}}");
    lab.configure(&job(&format!("{elsewhere}\n{reference}")))
        .apply();
    lab.configure(&job(elsewhere)).apply();
    assert_eq!(lab.live_secrets().len(), 1);
}

#[test]
fn a_key_that_may_not_read_jobs_destroys_no_secret() {
    let mut lab = Lab::new();
    lab.configure(&shared("db", "one")).apply();
    let user = lab.foreign_job("user", json!({}));
    lab.foreign_reference(&user, "DB", uuid(&lab.state(SHARED)["secret_id"]));
    lab.restrict_key(&["SecretManagerFullAccess"], &[]);
    lab.run("destroy -auto-approve")
        .fails()
        .says("ServerlessJobsReadOnly");
    assert_eq!(lab.wired(), map([("DB", "one")]));
}

#[test]
fn a_version_that_another_apply_adds_is_not_taken_for_one_that_was_lost() {
    let lab = Lab::new();
    lab.configure(&job("secret_env = { A = \"one\" }")).apply();
    let mut emulator = Some(lab.emulator.clone());
    lab.inject(move |call| {
        let emulator = emulator.take_if(|_| is(call, "POST", "/versions"))?;
        let mut note = text(&call.body["description"]).to_owned();
        if let Some(nonce) = serde_json::from_str::<Value>(&note).unwrap()["nonce"].as_str() {
            note = note.replace(nonce, "0a1b2c3d");
        }
        emulator.call(
            "POST",
            &call.path,
            json!({ "data": "dGhlaXJz", "description": note }),
        );
        Some(Fault::DropBefore)
    });
    lab.configure(&job("secret_env = { A = \"two\" }"))
        .try_apply()
        .ok();
    assert_eq!(lab.wired(), map([("A", "two")]));
    lab.heal();
    lab.apply()
        .says("left an extra secret, version or reference");
    assert_eq!(lab.wired(), map([("A", "two")]));
}
