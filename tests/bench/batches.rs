//! A batch beside the same work under `for_each`, and at ten times the size.

use crate::{
    harness::{self, JOB},
    measure::{Figures, measure},
    subjects::Subject,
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

pub fn batches() {
    println!("\n| Work | Time | Requests | 429s | Provider's CPU time | Peak memory |");
    println!("|---|---|---|---|---|---|");
    for (work, count, block) in [
        ("A batch of 400 tasks", 400, batch(400)),
        ("400 `scwjobs_job_run` under `for_each`", 400, for_each(400)),
        ("A batch of 4000 tasks", 4000, batch(4000)),
    ] {
        let lab = Subject::Ours.lab(&harness::job(""));
        lab.try_apply().ok();
        lab.configure(&(harness::job("") + &block));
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
        println!(
            "| {work} | {seconds:.1} s | {requests} | {limited} | {cpu_seconds:.2} s | {peak_mb:.1} MB |"
        );
    }
}
