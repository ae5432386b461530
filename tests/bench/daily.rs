//! What people do each day, on 20 jobs with 3 secrets each.

use std::{thread, time::Duration};

use crate::{
    measure::{Figures, measure, median},
    subjects::Subject,
};

const WORK: [&str; 4] = [
    "A new image",
    "Rotate every secret",
    "Rotate one secret",
    "Destroy",
];

/// The figures for each [`WORK`], one after the other.
fn one_day(subject: &Subject) -> [Figures; 4] {
    let first = subject.jobs(20, 3);
    let lab = subject.lab(&first);
    lab.try_apply().ok();
    let new_image = first.replace("alpine:3", "alpine:4");
    let all_rotated = new_image.replace("\"value\"", "\"second\"");
    let one_rotated = all_rotated.replace("rotated = {}", "rotated = { job-0-S0 = \"third\" }");
    let steps = [
        (&new_image, "apply"),
        (&all_rotated, "apply"),
        (&one_rotated, "apply"),
        (&one_rotated, "destroy"),
    ];
    steps.map(|(config, command)| {
        // Each gets a second of the rate limit to itself.
        thread::sleep(Duration::from_secs(1));
        measure(lab.configure(config), &format!("{command} -auto-approve"))
    })
}

pub fn daily(official: Option<&Subject>) {
    println!("\n| Work | Time | Requests | 429s | Official provider | Times as fast |");
    println!("|---|---|---|---|---|---|");
    let usual_day = |subject| median(|| one_day(subject));
    let (ours, theirs) = (usual_day(&Subject::Ours), official.map(usual_day));
    for (index, work) in WORK.into_iter().enumerate() {
        let Figures {
            seconds,
            requests,
            limited,
            ..
        } = ours[index];
        let beside = theirs.map_or("Not measured |".to_owned(), |theirs| {
            let Figures {
                seconds: their_seconds,
                requests,
                ..
            } = theirs[index];
            format!(
                "{their_seconds:.2} s, {requests} requests | {:.1}",
                their_seconds / seconds
            )
        });
        println!("| {work} | {seconds:.2} s | {requests} | {limited} | {beside} |");
    }
}
