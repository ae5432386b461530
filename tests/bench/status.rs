//! `status` of a fleet with a full history behind it.

use std::time::Duration;

use scwjobs_emulator::{Latency, Options};
use serde_json::json;

use crate::{
    harness::{Lab, text},
    measure::{Figures, measure_command},
    subjects::RATE_LIMIT,
};

const HISTORY: Duration = Duration::from_hours(60 * 24);

/// Of each ten jobs, one is hourly, one weekly, and the others daily.
fn schedule(job: usize) -> &'static str {
    match job % 10 {
        0 => "0 * * * *",
        1 => "0 4 * * MON",
        _ => "15 3 * * *",
    }
}

pub fn fleet(jobs: usize) -> Lab {
    let mut lab = Lab::with("terraform", Options::default());
    lab.use_real_settings();
    for n in 0..jobs {
        let cron = json!({ "schedule": schedule(n), "timezone": "Europe/Paris" });
        let job = lab.foreign_job(&format!("job-{n}"), json!({ "cron_schedule": cron }));
        lab.emulator.seed_firings(text(&job["id"]), HISTORY);
    }
    lab.emulator.set_latency(Latency::Recorded);
    lab.emulator.set_rate_limit(Some(RATE_LIMIT));
    lab
}

pub fn status() {
    println!("\n| Jobs | Time | Requests | 429s | Times what the rate limit needs | Peak memory |");
    println!("|---|---|---|---|---|---|");
    for jobs in [100, 1000] {
        let lab = fleet(jobs);
        let (figures, outcome) = measure_command(&lab, || lab.start_scwjobs(&["status"]));
        outcome.says(&format!("All {jobs} jobs are healthy"));
        let Figures {
            seconds,
            requests,
            limited,
            peak_mb,
            ..
        } = figures;
        let needed = (requests - limited) as f64 / f64::from(RATE_LIMIT);
        println!(
            "| {jobs} | {seconds:.1} s | {requests} | {limited} | {:.2} | {peak_mb:.1} MB |",
            seconds / needed
        );
    }
}
