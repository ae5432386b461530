//! A sample, through the real CLI, of the sweep that the provider's own tests run in full.

use scwjobs_emulator::{Call, Fault};
use serde_json::{Value, json};

use crate::harness::*;

fn scheduled(value: &str) -> String {
    job(&format!(
        "schedule = \"0 1 * * *\"\nsecret_env = {{ A = \"{value}\" }}"
    ))
}

fn guarded() -> Lab {
    let lab = Lab::new();
    lab.emulator.watch(|snapshot| {
        for job in snapshot
            .definitions
            .iter()
            .filter(|job| !job["cron_schedule"].is_null())
        {
            assert!(
                wired_in(snapshot, job)
                    .get("A")
                    .is_some_and(|value| value != "<unreadable>")
            );
        }
    });
    lab
}

#[track_caller]
fn expect_exactly(lab: &Lab, value: &str) {
    assert_eq!(
        (lab.wired(), lab.live_secrets().len()),
        (map([("A", value)]), 1)
    );
    assert!(!lab.definition()["cron_schedule"].is_null());
}

const CREATES: [fn(&Call) -> bool; 4] = [
    |call| is(call, "POST", "/job-definitions"),
    |call| is(call, "POST", &format!("{SECRETS}/secrets")),
    |call| is(call, "POST", "/versions"),
    |call| is(call, "POST", &format!("{JOBS}/secrets")),
];

#[test]
fn a_lost_answer_or_a_503_does_not_even_fail_the_apply() {
    let unavailable = Fault::Refuse {
        status: 503,
        body: Value::Null,
    };
    for (request, fault) in CREATES
        .map(|request| (request, Fault::DropAfter))
        .into_iter()
        .chain([(CREATES[0], unavailable)])
    {
        let lab = guarded();
        lab.break_once(request, fault);
        lab.configure(&scheduled("one")).apply();
        expect_exactly(&lab, "one");
    }
}

#[test]
fn the_next_apply_clears_up_after_a_killed_create() {
    for request in CREATES {
        let lab = guarded();
        lab.configure(&scheduled("one"))
            .apply_until(request, Fault::HangAfter)
            .kill();
        lab.apply();
        expect_exactly(&lab, "one");
    }
}

#[test]
fn a_create_killed_at_its_very_end_is_imported_with_the_block_it_prints() {
    let lab = guarded();
    let is_last = |call: &Call| call.body.get("cron_schedule").is_some();
    lab.configure(&scheduled("one"))
        .apply_until(is_last, Fault::HangAfter)
        .kill();
    let refused = lab.try_apply().fails().stderr;
    let block = &refused[refused.find("import {").unwrap()..];
    lab.write(
        "import.tf",
        block[..=block.find('}').unwrap()].replace("NAME", "job"),
    );
    lab.apply();
    expect_exactly(&lab, "one");
}

#[test]
fn a_killed_update_or_destroy_is_finished_by_the_next() {
    let lab = guarded();
    lab.configure(&scheduled("one")).apply();
    lab.configure(&scheduled("two"))
        .apply_until(|call| call.method == "PATCH", Fault::HangAfter)
        .kill();
    lab.apply();
    expect_exactly(&lab, "two");
    lab.configure("")
        .apply_until(|call| call.method == "DELETE", Fault::HangAfter)
        .kill();
    lab.destroy();
}

#[test]
fn a_killed_runner_create_leaves_no_usable_key() {
    let lab = Lab::new();
    lab.configure("resource \"scwjobs_job_runner\" \"runner\" {}");
    lab.apply_until(|call| is(call, "POST", "/api-keys"), Fault::HangAfter)
        .kill();
    assert_eq!(lab.emulator.snapshot().policies.len(), 0);
    lab.apply();
    assert_eq!(lab.emulator.snapshot().applications.len(), 1);
    lab.destroy();
}

#[test]
fn an_outage_is_sat_out_once_for_all_the_jobs_of_a_plan() {
    let lab = Lab::new();
    let jobs = job("count = 12").replace("\"report\"\n", "\"report-${count.index}\"\n");
    lab.configure(&jobs).apply();
    lab.emulator.clear_calls();
    lab.inject(|_| {
        Some(Fault::Refuse {
            status: 503,
            body: Value::Null,
        })
    });
    lab.run("plan").fails().says("503");
    // One back-off is seven tries.
    let requests = lab.emulator.calls().len();
    assert!((7..12 * 2).contains(&requests), "{requests} requests");
}

#[test]
fn a_lost_start_is_not_repeated_on_a_list_that_lacks_its_entries() {
    let mut lab = Lab::new();
    // It searches for ten minutes.
    lab.set_env("SCWJOBS_CLOCK_SPEED", "200");
    let mut is_lost = false;
    lab.inject(move |call| {
        if is(call, "POST", "/start") {
            is_lost = true;
            return Some(Fault::DropAfter);
        }
        (is_lost && is(call, "GET", "/job-runs")).then(|| Fault::Refuse {
            status: 200,
            body: json!({ "total_count": 1, "runs": ["hunter2"] }),
        })
    });
    lab.configure(&(job("") + &run("")))
        .try_apply()
        .fails()
        .says("`job_runs` is missing")
        .says("A run may have started")
        .omits("hunter2");
    assert_eq!(lab.runs().len(), 1);
}
