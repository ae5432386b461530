//! A run's outcome is the apply's.

use scwjobs_emulator::{Attempt, Fault};
use serde_json::{Value, json};

use crate::harness::*;

const DEPLOY: &str = "terraform_data.deploy";

fn gated(version: u32) -> String {
    job("")
        + &run(&format!("triggers = {{ v = {version} }}"))
        + &format!("resource \"terraform_data\" \"deploy\" {{ input = {RUN}.id }}")
}

on_both_clis! {
    fn a_failed_run_holds_back_its_dependents_and_is_proposed_again(lab) {
        lab.script([Attempt::exits(3)]);
        let failed = lab.configure(&gated(1)).try_apply().fails();
        let id = format!("fr-par/{}", text(&lab.runs()[0]["id"]));
        failed
            .says(&format!("{id} ended in state failed, reason exited_with_error, exit code 3"))
            .says("`log_lines`")
            .says(&format!("logs {id}"));
        assert_eq!(lab.changes(), [format!("create {DEPLOY}"), format!("replace {RUN}")]);
        lab.script([Attempt::exits(0)]);
        lab.apply();

        let deployed = lab.state(DEPLOY);
        let stopped = scwjobs_emulator::Outcome::Interrupted { reason: "cancellation".to_owned() };
        lab.script([Attempt::ends(stopped)]);
        lab.configure(&gated(2)).try_apply().fails().says("state interrupted, reason cancellation, no exit code");
        assert_eq!(lab.state(DEPLOY), deployed);
        assert_eq!(lab.changes(), [format!("update {RUN}"), format!("update {DEPLOY}")]);
        lab.configure(&gated(1)).expect_empty_plan();
    }

    fn ctrl_c_stops_the_run(lab) {
        lab.script([Attempt::endless()]);
        let running = lab.configure(&gated(1)).start("apply -auto-approve");
        lab.await_running(1);
        running.interrupt().fails().says("The run was stopped");
        assert_eq!(lab.run_states(), ["interrupted"]);
        assert_eq!(lab.changes(), [format!("create {DEPLOY}"), format!("replace {RUN}")]);
    }
}

#[test]
fn without_stop_on_cancel_the_run_goes_on_and_the_next_apply_picks_it_up() {
    let lab = Lab::new();
    lab.script([Attempt::endless()]);
    // A create, and then an update.
    for version in 1..=2 {
        lab.configure(&(job("") + &run(&format!("stop_on_cancel = false\nargs = [{version}]"))));
        let running = lab.start("apply -auto-approve");
        lab.await_running(1);
        running.interrupt().fails().says("left going");
        let running = lab.start("apply -auto-approve");
        lab.emulator.clear_calls();
        wait_until("the run is picked up", || {
            lab.emulator
                .calls()
                .iter()
                .any(|call| call.path.contains("/job-runs/"))
        });
        lab.finish_runs();
        running.wait().ok();
        lab.expect_empty_plan();
        assert_eq!(lab.run_states(), vec!["succeeded"; version]);
    }
}

#[test]
fn a_timeout_stops_the_run() {
    let lab = Lab::new();
    lab.script([Attempt::endless()]);
    lab.configure(&(job("") + &run("timeouts = { create = \"1s\" }")))
        .try_apply()
        .fails()
        .says("Gave up after 1s")
        .says("Raise `timeouts`");
    assert_eq!(lab.run_states(), ["interrupted"]);
}

#[test]
fn retries_and_accepted_exit_codes_pass() {
    let lab = Lab::new();
    lab.script([Attempt::exits(1), Attempt::exits(0)]);
    lab.configure(&(job("retries = 1") + &run(""))).apply();
    assert_has(
        &lab.state(RUN)["runs"][0],
        json!({ "state": "succeeded", "attempts": 2 }),
    );
    lab.script([Attempt::exits(2)]);
    lab.configure(&(job("") + &run("args = [\"x\"]\nsuccess_exit_codes = [0, 2]")))
        .apply();
    assert_has(
        &lab.state(RUN),
        json!({ "state": "failed", "exit_code": 2 }),
    );
}

#[test]
fn one_failed_replica_of_three_fails_and_is_named() {
    let lab = Lab::new();
    let mut codes = [0, 9, 0].into_iter();
    lab.emulator
        .script_runs(move |_| vec![Attempt::exits(codes.next().unwrap())]);
    let failed = lab
        .configure(&(job("") + &run("replicas = 3")))
        .try_apply()
        .fails()
        .says("1 of 3 replicas");
    failed
        .says(&format!(
            "Replica 2 of 3: run fr-par/{}",
            text(&lab.runs()[1]["id"])
        ))
        .omits(text(&lab.runs()[0]["id"]));
}

#[test]
fn wait_until_running_returns_early_and_update_and_destroy_stop_the_old_runs() {
    let lab = Lab::new();
    lab.script([Attempt::endless()]);
    let fleet =
        |replicas: u32| job("") + &run(&format!("wait_until = \"running\"\nreplicas = {replicas}"));
    lab.configure(&fleet(3)).apply();
    assert_eq!(lab.run_states(), ["running"; 3]);
    lab.configure(&fleet(1)).apply();
    assert_eq!(
        lab.run_states(),
        ["interrupted", "interrupted", "interrupted", "running"]
    );

    let mut attempts = [Attempt::exits(1), Attempt::endless()].into_iter();
    lab.emulator
        .script_runs(move |_| vec![attempts.next().unwrap()]);
    // The failure must be there by the time that the first poll is answered.
    lab.emulator.intercept(|call| {
        let is_poll = call.path.contains("/job-runs") && call.method == "GET";
        if is_poll {
            std::thread::sleep(std::time::Duration::from_millis(100));
        }
        None
    });
    lab.configure(&fleet(2))
        .try_apply()
        .fails()
        .says("Replica 1 of 2");
    // One of its replicas is still going.
    assert_eq!(
        lab.configure(&fleet(1)).changes(),
        [format!("update {RUN}")]
    );
    lab.configure(&job("")).apply();
    assert_eq!(
        lab.run_states()[3..],
        ["interrupted", "failed", "interrupted"]
    );
}

#[test]
fn the_error_ends_with_the_runs_own_last_lines() {
    let lab = Lab::new();
    lab.configure(&job("")).apply();
    lab.script([Attempt::exits(0).logging(["another run's line"])]);
    lab.foreign_run(&lab.definition());
    lab.script([Attempt::fails("memory_usage_exceeded").logging([
        "first",
        "\u{1b}[31msecond\u{1b}[0m\u{7}",
        "third",
    ])]);
    let failed = lab
        .configure(&(job("") + &run("log_lines = 2")))
        .try_apply()
        .fails()
        .says("raise `memory`, now 2048");
    assert!(
        failed
            .stderr
            .trim_end()
            .ends_with("its log:\n  second\n  third"),
        "{}",
        failed.stderr
    );

    lab.script([Attempt::exits(1).logging(["only line"])]);
    lab.configure(&(job("") + &run("log_lines = 50")))
        .try_apply()
        .fails()
        .says("its log: only line")
        .omits("another run")
        .omits("third");

    assert_eq!(lab.emulator.snapshot().tokens, Vec::<Value>::new());
    let queries: Vec<_> = lab
        .emulator
        .calls()
        .into_iter()
        .filter(|call| call.path.contains("/loki/"))
        .collect();
    let key = lab.emulator.account().secret_key.as_str();
    assert!(
        !queries.is_empty()
            && queries
                .iter()
                .all(|call| call.headers.values().all(|value| value != key))
    );
}

#[test]
fn a_configured_cockpit_token_is_used_and_a_bad_one_changes_no_outcome() {
    let lab = Lab::new();
    let body =
        json!({ "project_id": lab.project(), "name": "mine", "token_scopes": ["read_only_logs"] });
    let token = lab.api("POST", "/cockpit/v1/regions/fr-par/tokens", body);
    lab.script([Attempt::exits(1).logging(["the reason"])]);
    for (token, expected) in [
        (text(&token["secret_key"]), "the reason"),
        ("wrong-token", "Its log could not be read"),
    ] {
        lab.configure(
            &(format!("provider \"scwjobs\" {{ cockpit_token = \"{token}\" }}\n")
                + &job("")
                + &run("log_lines = 5")),
        );
        let writes =
            lab.writes_during(|| lab.try_apply().fails().says("exit code 1").says(expected));
        assert!(writes.iter().all(|call| !call.path.contains("/tokens")));
    }
}

#[test]
fn a_destroy_run_happens_once_before_the_job_and_its_secrets_go() {
    let lab = Lab::new();
    let config = |arguments: &str| {
        job("secret_env = { A = \"a\" }") + &run(&format!("run_on = \"destroy\"\n{arguments}"))
    };
    lab.configure(&config("")).apply();
    lab.configure(&config("args = [\"drop\"]")).apply();
    lab.run("plan -destroy")
        .ok()
        .says("Destroying this resource runs a job");
    assert_eq!(lab.runs().len(), 0);

    lab.script([Attempt::exits(1)]);
    lab.run("destroy -auto-approve").fails();
    assert!(lab.state(RUN).is_object() && lab.wired().len() == 1);
    lab.script([Attempt::exits(0)]);
    let writes = lab.writes_during(|| lab.destroy());
    assert_eq!(
        writes
            .iter()
            .filter(|call| is(call, "POST", "/start"))
            .count(),
        1
    );
    assert_eq!(writes[0].body["args"], json!(["drop"]));

    lab.apply();
    lab.api_delete(&format!(
        "{JOBS}/job-definitions/{}",
        text(&lab.definition()["id"])
    ));
    lab.destroy().says("The job is already gone");
}

#[test]
fn a_destroy_run_follows_its_job_to_another_region_and_has_its_own_timeout() {
    let lab = Lab::new();
    lab.configure(&(job("") + &run(""))).apply();
    let on_destroy = run("run_on = \"destroy\"\ntimeouts = { create = \"1h\", delete = \"2s\" }");
    lab.configure(&(job("region = \"nl-ams\"") + &on_destroy))
        .apply();
    lab.script([Attempt::endless()]);
    lab.run("destroy -auto-approve")
        .fails()
        .says("Gave up after 2s");
    assert_eq!(lab.run_states(), ["interrupted"]);
}

#[test]
fn a_replacement_that_is_created_first_does_not_lose_its_live_run() {
    let lab = Lab::new();
    lab.script([Attempt::endless()]);
    lab.configure(
        &(job("") + &run("wait_until = \"running\"\nlifecycle {\ncreate_before_destroy = true\n}")),
    )
    .apply();
    lab.run(&format!("apply -auto-approve -replace={RUN}")).ok();
    lab.expect_empty_plan();
    assert_eq!(lab.run_states(), ["running"]);
}

#[test]
fn a_lost_start_that_cannot_be_sent_again_says_why_and_never_that_nothing_ran() {
    let work = [
        run("idempotency_key = \"once\""),
        batch("tasks = { a = {} }"),
    ];
    for (config, is_unreadable) in work.iter().flat_map(|each| [(each, false), (each, true)]) {
        let lab = Lab::new();
        let emulator = lab.emulator.clone();
        let mut is_lost = false;
        lab.inject(move |call| {
            if let Some(job) = call.path.strip_suffix("/start") {
                is_lost = true;
                emulator.call("PATCH", job, json!({ "image_uri": "alpine:4" }));
                return Some(Fault::DropBefore);
            }
            (is_unreadable && is_lost && call.path.contains("/job-definitions/")).then(refusal)
        });
        lab.configure(&(job("") + config))
            .run("apply -auto-approve")
            .fails()
            .says(if is_unreadable {
                "refused by the test"
            } else {
                "was changed"
            })
            .omits("No run was started");
    }
}
