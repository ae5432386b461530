//! Pinning an image, and deploying it to 20 jobs.

use std::{thread, time::Duration};

use serde_json::json;

use crate::{
    harness::{
        registry::Registry,
        web::{Reply, Web},
    },
    measure::{Figures, measure, measure_command},
    subjects::{RATE_LIMIT, Subject},
};

const JOBS: usize = 20;
/// A read, a write and a read of each job, between two lists.
const NEEDED_REQUESTS: usize = 2 + 3 * JOBS;
/// The recorded latencies of those five rounds.
const NEEDED_LATENCY: f64 = 4.0 * 0.046 + 0.061;

pub fn releases() {
    let lab = Subject::Ours.lab("");
    let registry = Registry::start(&lab);
    let [old, new] = ["1", "2"].map(|tag| registry.push(&format!("app:{tag}"), tag));

    let host = registry.host.clone();
    let counter = Web::serve(move |visit| Reply::redirect(format!("http://{host}{}", visit.path)));
    println!(
        "\n| Data sources that name one image | Plan | Requests to the registry |\n|---|---|---|"
    );
    for count in [1, 100] {
        let image = format!("{}/app:2", counter.address);
        lab.configure(&format!(
            "data \"scwjobs_image\" \"it\" {{\ncount = {count}\nimage = \"{image}\"\n}}"
        ));
        let seconds = measure(&lab, "plan").seconds;
        println!(
            "| {count} | {seconds:.2} s | {} |",
            counter.take_visits().len()
        );
    }

    for n in 0..JOBS {
        lab.foreign_job(&format!("job-{n}"), json!({ "image_uri": old }));
    }
    let mut repeats = [&new, &old, &new].map(|image| {
        // Each gets a second of the rate limit to itself.
        thread::sleep(Duration::from_secs(1));
        let deploy = || lab.start_scwjobs(&["deploy", "--image", image, "--job", "job-*"]);
        measure_command(&lab, deploy).0
    });
    repeats.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    let Figures {
        seconds,
        requests,
        limited,
        peak_mb,
        ..
    } = repeats[1];
    let ratio = seconds / (NEEDED_REQUESTS as f64 / f64::from(RATE_LIMIT) + NEEDED_LATENCY);
    println!(
        "\n| Work | Time | Times what the rate limit and the latencies need | Requests | 429s | Peak memory |"
    );
    println!("|---|---|---|---|---|---|");
    println!(
        "| Deploy to {JOBS} jobs | {seconds:.2} s | {ratio:.2} | {requests} | {limited} | {peak_mb:.1} MB |"
    );
}
