//! Long histories and long logs, which must not cost memory.

use scwjobs_emulator::{Attempt, Options};
use serde_json::json;

use crate::{
    harness::{self, Lab, text},
    measure::{Figures, measure, measure_command},
    subjects::Subject,
};

/// One a minute for 60 days.
const RUNS: usize = 86_400;
const LINES: usize = 500_000;

fn print(work: &str, figures: Figures) {
    let Figures {
        seconds,
        requests,
        peak_mb,
        ..
    } = figures;
    println!("| {work} | {seconds:.1} s | {requests} | {peak_mb:.1} MB |");
}

pub fn volume() {
    println!("\n| Work | Time | Requests | Peak memory |");
    println!("|---|---|---|---|");
    let data_source = format!(
        "data \"scwjobs_job_runs\" \"all\" {{ job_definition_id = {}.id }}",
        harness::JOB
    );
    for (work, block, command) in [
        (
            "Apply a run with a new key",
            harness::run("idempotency_key = \"v1\""),
            "apply -auto-approve",
        ),
        ("Read `data.scwjobs_job_runs`", data_source, "plan"),
    ] {
        let lab = Subject::Ours.lab(&harness::job(""));
        lab.try_apply().ok();
        lab.emulator
            .seed_history(text(&lab.definition()["id"]), RUNS);
        lab.configure(&(harness::job("") + &block));
        print(&format!("{work}, over 86,400 runs"), measure(&lab, command));
    }

    let options = Options {
        log_lines_per_run: LINES,
        ..Options::default()
    };
    let mut lab = Lab::with("terraform", options);
    lab.use_real_settings();
    lab.foreign_job("report", json!({}));
    let lines = (0..LINES)
        .map(|n| format!("{n:07} rows of the table have been copied to the warehouse so far"));
    lab.script([Attempt::exits(0).logging(lines)]);
    let measure_log = |arguments: &[&str]| {
        let (figures, outcome) = measure_command(&lab, || lab.start_scwjobs(arguments));
        assert_eq!(outcome.stdout.lines().count(), LINES);
        figures
    };
    print(
        "`run --logs` of 500,000 lines",
        measure_log(&["run", "--job", "report", "--logs"]),
    );
    print(
        "`logs` of 500,000 lines",
        measure_log(&["logs", text(&lab.runs()[0]["id"])]),
    );
}
