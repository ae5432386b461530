//! One key, or one job, between several resources, states and commands.

use std::time::Duration;

use scwjobs_emulator::{Options, Outcome as Ending, Reading, Timing};
use serde_json::{Value, json};

use crate::harness::*;

const TENANTS: &str = "for_each = toset([\"a\", \"b\", \"c\"])\nargs = [each.key]";

fn begun(lab: &Lab) -> Vec<Value> {
    let mut runs = lab.runs();
    runs.retain(|run| !run["started_at"].is_null());
    runs
}

/// A job whose runs stay in the queue until the test ends them, and whose lists lag. So rivals surely meet, and
/// surely have the time to give way. Gives a run of it with these arguments.
fn race(arguments: &str) -> (Lab, String) {
    let timing = Timing {
        queued: Duration::from_secs(3600),
        lag: Duration::from_secs(3600),
        ..Timing::quick()
    };
    let mut lab = Lab::with(
        "terraform",
        Options {
            timing,
            ..Options::default()
        },
    );
    lab.env.remove("SCWJOBS_CLOCK_SPEED");
    let job = lab.foreign_job("report", json!({}));
    lab.emulator.set_readings([Reading::LaggingLists]);
    (
        lab,
        run(arguments).replace(&format!("{JOB}.id"), &job["id"].to_string()),
    )
}

/// Starts an apply of `config` in a state of its own.
fn start_state(lab: &Lab, cli: &str, config: &str) -> Running {
    lab.write(
        &format!("{cli}/main.tf"),
        format!("{REQUIRED_PROVIDERS}{config}"),
    );
    let mut command = lab.command(cli);
    command
        .current_dir(lab.path(cli))
        .args(["apply", "-auto-approve", "-no-color"]);
    Running::start(&mut command)
}

/// Lets the lists catch up once `count` rivals have started, and waits until one run is left.
fn let_rivals_meet(lab: &Lab, count: usize) {
    wait_until("all have started", || lab.runs().len() == count);
    lab.emulator.set_readings([]);
    wait_until("the later ones have given way", || {
        lab.run_states()[1..]
            .iter()
            .all(|state| state == "interrupted")
    });
}

/// Runs the one run that is in the queue, once there are `count` in all.
fn finish_queued(lab: &Lab, count: usize) {
    wait_until("one run is queued", || {
        let states = lab.run_states();
        states.len() >= count && states.iter().filter(|state| *state == "queued").count() == 1
    });
    let runs = lab.runs();
    let queued = runs.iter().find(|run| run["state"] == "queued").unwrap();
    lab.emulator
        .finish_run(text(&queued["id"]), Ending::Exit(0));
}

#[test]
fn terraform_tofu_and_the_command_line_with_one_key_make_one_run() {
    let (lab, config) = race("idempotency_key = \"v1\"\nexclusive = true");
    let job = text(&lab.definition()["id"]).to_owned();
    let rivals = [
        start_state(&lab, "terraform", &config),
        start_state(&lab, "tofu", &config),
        lab.start_scwjobs(&["run", "--job", &job, "--idempotency-key", "v1"]),
    ];
    let_rivals_meet(&lab, 3);
    finish_queued(&lab, 3);

    let outcomes = rivals.map(|rival| rival.wait().ok().text());
    let losers = outcomes
        .iter()
        .filter(|text| text.contains("stopped before it began"));
    assert_eq!(losers.count(), 2);
    let [winner] = &begun(&lab)[..] else {
        panic!("{:?}", lab.run_states());
    };
    for cli in ["terraform", "tofu"] {
        assert!(
            lab.read(&format!("{cli}/terraform.tfstate"))
                .contains(text(&winner["id"]))
        );
        let mut plan = lab.command(cli);
        plan.current_dir(lab.path(cli))
            .args(["plan", "-detailed-exitcode"]);
        Running::start(&mut plan).wait().ok();
    }
}

#[test]
fn terraform_and_tofu_take_turns_with_exclusive_runs() {
    let (lab, config) = race("exclusive = true\nargs = [\"CLI\"]");
    let rivals =
        ["terraform", "tofu"].map(|cli| start_state(&lab, cli, &config.replace("CLI", cli)));
    let_rivals_meet(&lab, 2);
    finish_queued(&lab, 2);
    finish_queued(&lab, 3);
    for rival in rivals {
        rival.wait().ok().omits("not alone");
    }
    assert_eq!(lab.run_states(), ["succeeded", "interrupted", "succeeded"]);
    assert_ne!(begun(&lab)[0]["args"], begun(&lab)[1]["args"]);
}

on_both_clis! {
    fn tenants_that_share_a_key_fail_until_each_has_its_own(lab) {
        lab.configure(&(job("") + &run(&format!("{TENANTS}\nidempotency_key = \"v1\""))));
        lab.try_apply().fails().says("differs in `args`").says("put `each.key` in the key");
        assert_eq!(lab.runs().len(), 1);
        assert_eq!(lab.read("terraform.tfstate").matches("\"index_key\"").count(), 1);
        lab.run("plan").fails().says("names other work");

        lab.configure(&(job("") + &run(&format!("{TENANTS}\nidempotency_key = \"v1-${{each.key}}\"")))).apply();
        assert_eq!(lab.run_states(), ["succeeded"; 4]);
    }

    fn a_resources_own_runs_are_no_clash_across_updates_and_a_replacement(lab) {
        let configure = |key: &str, argument: &str| {
            lab.configure(&(job("") + &run(&format!("idempotency_key = \"{key}\"\nargs = [\"{argument}\"]"))))
        };
        configure("v1", "a").apply();
        configure("v2", "b").apply();
        configure("v1", "c").apply().says("The change to `args` is not run");
        for argument in ["c", "d"] {
            configure("v1", argument).run(&format!("apply -auto-approve -replace={RUN}")).ok().says("No run was started");
            lab.expect_empty_plan();
        }
        lab.configure(&(job("") + &run("idempotency_key = \"v1\"\nargs = [\"d\"]\ntriggers = { unknown = uuid() }")))
            .run(&format!("apply -auto-approve -replace={RUN}"))
            .ok();
        configure("v2", "e").apply();
        assert_eq!(lab.runs().len(), 2);

        lab.run(&format!("state rm {RUN}")).ok();
        lab.try_apply().fails().says("names other work");
    }
}

#[test]
fn a_marker_does_not_hold_the_fast_digest_of_a_key_or_of_the_triggers() {
    let lab = Lab::new();
    for (arguments, family) in [
        ("idempotency_key = \"v1\"", "key2-"),
        ("triggers = { pw = \"hunter2\" }", "inputs2-"),
    ] {
        lab.configure(&(job("") + &run(arguments))).apply();
        let runs = lab.runs();
        let marker = text(&runs.last().unwrap()["environment_variables"]["TF_RUN_KEY"]);
        assert!(
            marker.starts_with(family) && !marker.contains("161078e42e8f"),
            "{marker}"
        );
    }
}
