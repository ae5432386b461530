//! `make bench`: real Terraform against the emulator, with Scaleway's recorded latencies and its
//! rate limit. The one optional argument is the path of the official provider's binary.
//! `PART` in the environment picks one of `volume`, `compare`, `daily`, `scale`, `batches`, `for_each`, `status`, `releases`, `identities` and `night`.

#![allow(
    clippy::unwrap_used,
    reason = "as in a test, any failure should end the run"
)]

mod batches;
mod daily;
#[allow(
    dead_code,
    unused_imports,
    unused_macros,
    reason = "shared with the acceptance tests"
)]
#[path = "../src/harness/mod.rs"]
mod harness;
mod identities;
mod measure;
mod night;
mod releases;
mod status;
mod subjects;
mod volume;

use std::{env, path::PathBuf};

use measure::{Figures, median, startup_ms};
use subjects::{Keys, Subject};

/// Jobs, secrets for each, and the official provider's stated figures: the midpoints of its
/// seconds to apply and to plan, and its peak memory in MB.
const SCENARIOS: [(usize, usize, [f64; 3]); 3] = [
    (1, 3, [1.9, 0.75, 43.0]),
    (50, 3, [19.0, 7.5, 48.0]),
    (300, 0, [31.5, 24.0, 48.0]),
];

fn compare(official: Option<&Subject>) {
    match official {
        Some(_) => println!("The official provider is measured in this run."),
        None => {
            println!("The official provider is not measured: its figures are the stated baseline.")
        }
    }
    println!(
        "\n| Jobs | Secrets each | Command | Time | Requests | 429s | Peak memory | Floor | Official provider | Times as fast | Share of its memory |"
    );
    println!("|---|---|---|---|---|---|---|---|---|---|---|");
    for (jobs, secrets, stated) in SCENARIOS {
        let measure =
            |subject: &Subject| median(|| subject.apply_and_plan(&subject.jobs(jobs, secrets)));
        let (ours, floor, theirs) = (
            measure(&Subject::Ours),
            measure(&Subject::Floor),
            official.map(measure),
        );
        for (index, command) in ["apply", "plan"].into_iter().enumerate() {
            let Figures {
                seconds,
                requests,
                limited,
                peak_mb,
                ..
            } = ours[index];
            let (their_seconds, their_mb, more) = match theirs.map(|figures| figures[index]) {
                Some(each) => (
                    each.seconds,
                    each.peak_mb,
                    format!(", {} requests, {} 429s", each.requests, each.limited),
                ),
                None => (stated[index], stated[2], String::new()),
            };
            println!(
                "| {jobs} | {secrets} | {command} | {seconds:.2} s | {requests} | {limited} | {peak_mb:.1} MB \
                 | {:.2} s | {their_seconds:.2} s, {their_mb:.0} MB{more} | {:.1} | {:.0}% |",
                floor[index].seconds,
                their_seconds / seconds,
                100.0 * peak_mb / their_mb
            );
        }
    }
}

fn scale() {
    println!(
        "\n| Size | Command | Time | Floor | Requests | 429s | Provider's CPU time | Peak memory |"
    );
    println!("|---|---|---|---|---|---|---|---|");
    let fleet = |count, keys| {
        let [ours, floor] =
            [Subject::Ours, Subject::Floor].map(|subject| subject.jobs_over(keys, count, 0));
        (ours, Some(floor))
    };
    let replicas = |count| {
        (
            harness::job("") + &harness::run(&format!("replicas = {count}")),
            None,
        )
    };
    for (size, (config, floor)) in [
        ("100 jobs", fleet(100, Keys::Set)),
        ("1000 jobs", fleet(1000, Keys::Set)),
        ("1000 jobs over a map", fleet(1000, Keys::Map)),
        ("40 replicas", replicas(40)),
        ("400 replicas", replicas(400)),
    ] {
        let ours = Subject::Ours.apply_and_plan(&config);
        let floor = floor.map(|config| Subject::Floor.apply_and_plan(&config));
        for (index, command) in ["apply", "plan"].into_iter().enumerate() {
            let Figures {
                seconds,
                requests,
                limited,
                cpu_seconds,
                peak_mb,
            } = ours[index];
            let floor = floor.map_or(String::new(), |floor| {
                format!("{:.1} s", floor[index].seconds)
            });
            println!(
                "| {size} | {command} | {seconds:.1} s | {floor} | {requests} | {limited} | {cpu_seconds:.2} s | {peak_mb:.1} MB |"
            );
        }
    }
}

fn main() {
    let official = env::args_os()
        .nth(1)
        .map(|path| Subject::Official(PathBuf::from(path)));
    println!(
        "Against the emulator, not Scaleway. Only Jobs requests count toward the limit of 50 a second."
    );
    let parts: [(&str, &dyn Fn()); 10] = [
        ("volume", &volume::volume),
        ("compare", &|| compare(official.as_ref())),
        ("daily", &|| daily::daily(official.as_ref())),
        ("scale", &scale),
        ("batches", &batches::batches),
        ("for_each", &batches::runs_under_for_each),
        ("status", &status::status),
        ("releases", &releases::releases),
        ("identities", &identities::identities),
        ("night", &night::night),
    ];
    let wanted = env::var("PART").unwrap_or_default();
    for (name, measure) in parts {
        if wanted.is_empty() || wanted == name {
            measure();
        }
    }
    let lab = Subject::Ours.lab(&Subject::Ours.jobs(1, 0));
    println!(
        "\nFrom exec to the first answer: {:.0} ms (median)",
        startup_ms(&lab)
    );
}
