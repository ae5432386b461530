//! The command `show`.

use jiff::Timestamp;

use super::{
    Account, Failure, runs,
    screen::{Screen, paragraph},
    table,
    which_run::{FoundRun, WhichRun},
};
use crate::{
    platform::note,
    rules::MARKER_VARIABLE,
    run::{
        marker::{Series, WorkId},
        success, verdict,
    },
};

// The comments on the fields are the text of `--help`.
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    run: WhichRun,
    /// Print the run as JSON
    #[arg(long)]
    json: bool,
}

/// Prints what a run ran, and how it went. Of its variables it prints the names, and of its output nothing.
///
/// # Errors
/// If the run cannot be read. A run that failed is no error.
pub async fn main(screen: &Screen, account: &Account, arguments: Arguments) -> Result<(), Failure> {
    let found = arguments
        .run
        .find(screen, &account.connect(screen)?)
        .await?;
    let FoundRun { platform, job, run } = &found;
    let why = why_it_ended(&found);
    if arguments.json {
        let mut json = runs::to_json(platform.region(), run, Some(&job.name));
        json["variables"] = variable_names(&found).into();
        json["explanation"] = why.into();
        screen.output_json(&json);
        return screen.check_output();
    }
    screen.output(&facts(&found));
    if let Some(why) = why {
        let id = platform.id(run.id).to_string();
        screen.output(&format!("\n{}", paragraph("", &why)));
        screen.output(&format!(
            "Its log:       {}",
            account.command_line(&["logs", &id])
        ));
        let again = match WorkId::is_of_deploy(run) {
            true => "repeat the deploy that started it".to_owned(),
            false => account.command_line(&["rerun", &id]),
        };
        screen.output(&format!("Run it again:  {again}"));
    }
    screen.check_output()
}

fn variable_names(found: &FoundRun) -> Vec<&str> {
    let names = found.run.environment_variables.keys().map(String::as_str);
    names
        .filter(|name| ![MARKER_VARIABLE, note::VARIABLE].contains(name))
        .collect()
}

fn why_it_ended(found: &FoundRun) -> Option<String> {
    let FoundRun { platform, job, run } = found;
    if !run.has_ended() || success::succeeded_as_marked(run) {
        return None;
    }
    let (failure, _) = verdict::failure(platform, job, &[(run, engine::Verdict::Failed)])?;
    Some(failure.cause_and_remedy())
}

fn facts(found: &FoundRun) -> String {
    let FoundRun { platform, job, run } = found;
    let or_nothing = |text: Option<String>| {
        text.filter(|text| !text.is_empty())
            .unwrap_or(table::NOTHING.to_owned())
    };
    let second =
        |at: Option<Timestamp>| or_nothing(at.map(|at| table::time(at, "%Y-%m-%d %H:%M:%S %Z")));
    let mut facts = vec![("Job", format!("{} ({})", job.name, platform.id(job.id)))];
    facts.extend(Series::task_on(run).map(|key| ("Task", key.to_owned())));
    facts.extend([
        (
            "Command",
            table::words(run.startup_command.as_deref().unwrap_or_default()),
        ),
        (
            "Arguments",
            table::words(run.args.as_deref().unwrap_or_default()),
        ),
        (
            "Variables",
            or_nothing(Some(variable_names(found).join(", "))),
        ),
        ("Created", second(run.created_at)),
        ("Started", second(run.started_at)),
        ("Ended", second(run.ended_at())),
        ("Took", table::duration(run, platform.now())),
        (
            "Attempts",
            or_nothing(run.attempts.map(|count| count.to_string())),
        ),
        (
            "Exit code",
            or_nothing(run.exit_code.map(|code| code.to_string())),
        ),
    ]);

    let mut table = table::table(&[]);
    table.add_row(["Run".to_owned(), platform.id(run.id).to_string()]);
    table.add_row(["State".into(), table::state(run)]);
    for (name, value) in facts {
        table.add_row([name.into(), table::text(&value)]);
    }
    table::render(table, &[0])
}
