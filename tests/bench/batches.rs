//! A batch beside the same work under `for_each`, and at its largest.

use crate::{
    harness::{self, JOB},
    measure::{Figures, measure},
    subjects::{RATE_LIMIT, Subject},
};

/// Terraform's `range` gives at most 1024 numbers.
fn keys(count: usize) -> String {
    format!(
        "[for pair in setproduct(range({}), range(100)) : join(\"-\", pair)]",
        count / 100
    )
}

fn batch(count: usize) -> String {
    format!(
        "resource \"scwjobs_job_batch\" \"batch\" {{\njob_definition_id = {JOB}.id\nname = \"bench\"\n\
         tasks = {{ for key in {} : key => {{ args = [key] }} }}\nmax_concurrent = 400\n}}\n",
        keys(count)
    )
}

fn for_each(count: usize) -> String {
    harness::run(&format!(
        "for_each = toset({})\nargs = [each.key]",
        keys(count)
    ))
}

/// From its start to its end.
const RUN_SECONDS: f64 = 6.0;

pub fn batches() {
    measure_all(&[
        ("A batch of 400 tasks", 400, batch(400)),
        ("A batch of 10,000 tasks", 10_000, batch(10_000)),
    ]);
}

pub fn runs_under_for_each() {
    measure_all(&[("400 `scwjobs_job_run` under `for_each`", 400, for_each(400))]);
}

fn measure_all(rows: &[(&str, usize, String)]) {
    println!(
        "\n| Work | Time | Times what the rate limit needs | Requests | 429s | Provider's CPU time | Peak memory |"
    );
    println!("|---|---|---|---|---|---|---|");
    for &(work, count, ref block) in rows {
        let lab = Subject::Ours.lab(&harness::job(""));
        lab.try_apply().ok();
        lab.configure(&(harness::job("") + block));
        let Figures {
            seconds,
            requests,
            limited,
            cpu_seconds,
            peak_mb,
        } = measure(&lab, "apply -auto-approve");
        let states = lab.run_states();
        assert_eq!(
            states.iter().filter(|state| *state == "succeeded").count(),
            count
        );
        let ratio = seconds / (count as f64 / f64::from(RATE_LIMIT) + RUN_SECONDS);
        println!(
            "| {work} | {seconds:.1} s | {ratio:.2} | {requests} | {limited} | {cpu_seconds:.2} s | {peak_mb:.1} MB |"
        );
    }
}
