//! One identity for 20 jobs.

use std::{thread, time::Duration};

use crate::{
    measure::{Figures, measure},
    subjects::{RATE_LIMIT, Subject},
};

/// For each job of a rotation: its references in the plan. Then the job, its references, its triggers, its
/// unfinished runs, its schedule off, the reference, and its variables with the schedule on.
const NEEDED_REQUESTS: usize = 8;
/// The recorded latencies of the identity's own rounds, which come first: two of reads in the plan and two in the
/// apply, the key, and its version.
const NEEDED_LATENCY: f64 = 4.0 * 0.046 + 0.061 + 0.288;

fn config(jobs: usize, hours: usize) -> String {
    format!(
        r#"resource "scwjobs_job_identity" "it" {{
          name            = "backup"
          permission_sets = ["ObjectStorageObjectsWrite"]
          expires_after   = "{hours}h"
        }}
        resource "scwjobs_job_definition" "it" {{
          count    = {jobs}
          name     = "job-${{count.index}}"
          image    = "alpine:3"
          schedule = "0 3 1 1 *"
          identity = scwjobs_job_identity.it.credentials
        }}"#
    )
}

pub fn identities() {
    println!(
        "\n| Jobs of one identity | Work | Time | Requests | Of those to IAM | Times what the rate limit and the latencies need | Peak memory |"
    );
    println!("|---|---|---|---|---|---|---|");
    for jobs in [1, 20] {
        let lab = Subject::Ours.lab("");
        for (work, command, hours) in [
            ("Create", "apply -auto-approve", 10),
            ("Plan", "plan", 10),
            ("Rotate", "apply -auto-approve", 11),
        ] {
            // Each gets a second of the rate limit to itself.
            thread::sleep(Duration::from_secs(1));
            let Figures {
                seconds,
                requests,
                peak_mb,
                ..
            } = measure(lab.configure(&config(jobs, hours)), command);
            let calls = lab.emulator.calls();
            let to_iam = calls
                .iter()
                .filter(|call| call.path.starts_with("/iam"))
                .count();
            let need = (NEEDED_REQUESTS * jobs) as f64 / f64::from(RATE_LIMIT) + NEEDED_LATENCY;
            let ratio = match (work, jobs) {
                ("Rotate", 20) => format!("{:.2}", seconds / need),
                _ => String::new(),
            };
            println!(
                "| {jobs} | {work} | {seconds:.2} s | {requests} | {to_iam} | {ratio} | {peak_mb:.1} MB |"
            );
        }
    }
}
