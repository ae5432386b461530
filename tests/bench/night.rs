//! What a pipeline and a monitor cost, as the programs of their own runs.

use std::time::Duration;

use jiff::Timestamp;
use scwjobs_emulator::{Attempt, Outcome};
use serde_json::{Value, json};

use crate::{
    harness::{
        Lab, text,
        web::{Reply, Web},
    },
    measure::{Figures, measure_command},
    status::fleet,
};

/// The first ends once polls have slowed down to their slowest.
const STEP_SECONDS: [u64; 3] = [62, 5, 2];

/// Measures the command as a new run of `job`, and prints its row.
fn as_a_run(lab: &mut Lab, job: &Value, arguments: &[&str], work: &str) {
    let run = lab.foreign_run(job);
    lab.set_env("SCW_SLS_PARENT_ID", text(&job["id"]));
    lab.set_env("SCW_SLS_RESOURCE_ID", text(&run["id"]));
    let (figures, _) = measure_command(lab, || lab.start_scwjobs(arguments));
    lab.emulator.finish_run(text(&run["id"]), Outcome::Exit(0));
    let Figures {
        seconds,
        requests,
        cpu_seconds,
        peak_mb,
        ..
    } = figures;
    println!("| {work} | {seconds:.2} s | {requests} | {cpu_seconds:.2} s | {peak_mb:.1} MB |");
}

pub fn night() {
    println!("\n| Work | Time | Requests | CPU time | Peak memory |");
    println!("|---|---|---|---|---|");
    let (mut lab, web) = (fleet(19), Web::serve(|_| Reply::ok("ok")));
    for variable in ["SCWJOBS_WEBHOOK_URL", "SCWJOBS_HEARTBEAT_URL"] {
        lab.set_env(variable, &format!("http://{}/", web.address));
    }
    let cron = json!({ "schedule": "*/10 * * * *", "timezone": "UTC" });
    let monitor = lab.foreign_job("monitor", json!({ "cron_schedule": cron }));
    lab.emulator
        .seed_firings(text(&monitor["id"]), Duration::from_hours(60 * 24));
    lab.script([Attempt::endless()]);
    as_a_run(
        &mut lab,
        &monitor,
        &["monitor"],
        "A monitor's pass over 20 jobs",
    );

    let pipeline = lab.foreign_job("nightly", json!({}));
    let names = ["extract", "transform", "load"];
    let steps = names.map(|name| lab.foreign_job(name, json!({})));
    let lasting =
        STEP_SECONDS.map(|seconds| Attempt::exits(0).lasting(Duration::from_secs(seconds)));
    let mut attempts = [Attempt::endless()].into_iter().chain(lasting);
    lab.emulator
        .script_runs(move |_| Vec::from_iter(attempts.next()));
    as_a_run(
        &mut lab,
        &pipeline,
        &[&["pipeline"], &names[..]].concat(),
        "A pipeline of 3 steps",
    );

    let runs = lab.runs();
    let time = |step: usize, field: &str| {
        let run = runs
            .iter()
            .find(|run| run["job_definition_id"] == steps[step]["id"]);
        text(&run.unwrap()[field]).parse::<Timestamp>().unwrap()
    };
    let [long, short] = [0, 1].map(|step| {
        time(step, "terminated_at")
            .duration_until(time(step + 1, "created_at"))
            .as_secs_f64()
    });
    println!(
        "\nFrom a step's end to the next one's start: {long:.1} s after a long step, and {short:.1} s after a short one"
    );
}
