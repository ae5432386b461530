//! The status as text: a row for each job, and then each problem with the command to type next.

use comfy_table::{Cell, CellAlignment, Color};
use serde_json::json;

use crate::{
    cli::{Account, screen::paragraph, table},
    status::{Criteria, JobStatus, Kind, Mark, Problem, next_firing, words},
};

/// How many of a job's problems are described. A batch can have thousands.
const DESCRIBED: usize = 10;
/// In a terminal that is narrower, the strip has half as many marks and the usage is left out.
const ROOMY: u16 = 80;
const LEGEND: &str = "■ succeeded  x failed  > going  - cancelled  · no run";

pub fn text(account: &Account, jobs: &[JobStatus], criteria: Criteria) -> String {
    let mut text = format!("{}\n\n{LEGEND}\n", rows(jobs, criteria));
    for job in jobs {
        for problem in job.problems.iter().take(DESCRIBED) {
            let command = next_command(account, job, problem);
            text += &format!("\n{}  {command}\n", paragraph("", &describe(job, problem)));
        }
        for overlap in &job.past_overlaps {
            let at = table::minute(Some(overlap.at));
            let mention = format!(
                "{}: the run of {at} overlapped a later one.",
                subject(job, overlap)
            );
            text += &format!("\n{}", paragraph("", &mention));
        }
        if let more @ 1.. = job.problems.len().saturating_sub(DESCRIBED) {
            text += &format!(
                "\n{}",
                paragraph(
                    "",
                    &format!("{} has {more} more, which --json lists.", job.name)
                )
            );
        }
    }
    let troubled = jobs.iter().filter(|job| !job.problems.is_empty()).count();
    text + &match (troubled, jobs.len()) {
        (0, _) if jobs.iter().any(|job| job.paused_since.is_some()) => {
            "\nNo job needs attention.".to_owned()
        }
        (0, 1) => "\nThe job is healthy.".to_owned(),
        (0, all) => format!("\nAll {all} jobs are healthy."),
        (_, 1) => "\nThe job needs attention.".to_owned(),
        (1, all) => format!("\n1 of {all} jobs needs attention."),
        (some, all) => format!("\n{some} of {all} jobs need attention."),
    }
}

fn rows(jobs: &[JobStatus], criteria: Criteria) -> String {
    let is_narrow = table::width().is_some_and(|width| width < ROOMY);
    let (columns, slices_in_a_mark) = if is_narrow { (4, 2) } else { (6, 1) };
    let period = format!("LAST {}", table::period(criteria.since));
    let mut table =
        table::table(&["JOB", "STATUS", &period, "NEXT IN", "vCPU-s", "GB-s"][..columns]);
    let (healthy, troubled): (Vec<_>, Vec<_>) =
        jobs.iter().partition(|job| job.problems.is_empty());
    for job in troubled.into_iter().chain(healthy) {
        let marks = job
            .strip
            .chunks(slices_in_a_mark)
            .filter_map(|slices| slices.iter().max());
        let next = next_firing(&job.timetables, job.at);
        let amount =
            |seconds: f64| Cell::new(format!("{seconds:.0}")).set_alignment(CellAlignment::Right);
        let cells = [
            table::text(&job.name),
            verdict(job),
            marks.map(symbol).collect::<String>().into(),
            next.map_or(table::NOTHING.to_owned(), |next| {
                table::roughly(job.at, next)
            })
            .into(),
            amount(job.usage.vcpu_seconds),
            amount(job.usage.gb_seconds),
        ];
        table.add_row(cells.into_iter().take(columns));
    }
    table::render(table, &[2, 3, 4, 5])
}

fn verdict(job: &JobStatus) -> Cell {
    let mut kinds: Vec<_> = job
        .problems
        .iter()
        .map(|problem| problem.kind.name())
        .collect();
    kinds.extend(job.paused_since.map(|_| Kind::Paused.name()));
    kinds.sort_unstable();
    kinds.dedup();
    if kinds.is_empty() {
        return Cell::new("ok").fg(Color::Green);
    }
    let colour = if job.problems.is_empty() {
        Color::Yellow
    } else {
        Color::Red
    };
    Cell::new(kinds.join(", ")).fg(colour)
}

fn symbol(mark: &Mark) -> char {
    match mark {
        Mark::None => '·',
        Mark::Cancelled => '-',
        Mark::Succeeded => '■',
        Mark::Going => '>',
        Mark::Failed => 'x',
    }
}

fn subject(job: &JobStatus, problem: &Problem) -> String {
    match (&problem.trigger, &problem.task) {
        (Some(trigger), _) => format!("{}, trigger {trigger}", job.name),
        (None, Some(key)) => format!("{}, task {key:?}", job.name),
        (None, None) => job.name.clone(),
    }
}

fn describe(job: &JobStatus, problem: &Problem) -> String {
    format!(
        "{}: {}",
        subject(job, problem),
        words::describe(problem, job.at)
    )
}

fn next_command(account: &Account, job: &JobStatus, problem: &Problem) -> String {
    let Some(mut words) = words::next_command(&job.id, problem) else {
        return "terraform apply".to_owned();
    };
    if problem.kind == Kind::Missed {
        words.extend(overrides_of_trigger(job, problem));
    }
    account.command_line(&words.iter().map(String::as_str).collect::<Vec<_>>())
}

/// The arguments with which `run` does what the missed firing would have.
fn overrides_of_trigger(job: &JobStatus, problem: &Problem) -> Vec<String> {
    let mut words = Vec::new();
    if let Some(timetable) = job
        .timetables
        .iter()
        .find(|each| each.trigger == problem.trigger)
    {
        let config = &timetable.config;
        if !config.startup_command.is_empty() {
            words.extend([
                "--command".to_owned(),
                json!(config.startup_command).to_string(),
            ]);
        }
        if !config.args.is_empty() {
            words.push("--".to_owned());
            words.extend(config.args.clone());
        }
    }
    words
}
