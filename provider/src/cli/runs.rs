//! The command `runs`.

use std::{cmp::Reverse, collections::HashMap, time::Duration};

use clap::builder::PossibleValuesParser;
use scaleway::{
    Id, Region,
    runs::{HISTORY, Run, Scope, state},
};
use serde_json::{Value as Json, json};
use uuid::Uuid;

use super::{Account, Failure, connection::find_jobs, flags, screen::Screen, table};
use crate::{
    platform::Platform,
    run::{
        listing::{self, Filter},
        marker::Series,
    },
};

/// In a terminal that is narrower, the ids leave no room for the time and the duration.
const ROOMY: u16 = 100;
/// What the table calls a run that somebody has stopped.
const CANCELLED: &str = "cancelled";

// The comments on the fields are the text of `--help`.
#[derive(clap::Args)]
pub struct Arguments {
    /// Only the runs of this job, by its name, its id, or a pattern such as 'app-*'. Can be repeated
    #[arg(long)]
    job: Vec<String>,
    /// Only the runs in this state. Can be repeated
    #[arg(long, value_parser = PossibleValuesParser::new([state::UNFINISHED.as_slice(), &state::ENDED, &[CANCELLED]].concat()))]
    state: Vec<String>,
    /// How far back to look, such as 90m or 7d
    #[arg(long, value_name = "DURATION", default_value = "24h", value_parser = flags::period)]
    since: Duration,
    /// The most runs to print
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    limit: u32,
    /// Print the runs as JSON
    #[arg(long)]
    json: bool,
}

/// Prints runs, newest first.
///
/// # Errors
/// If they cannot be read.
pub async fn main(screen: &Screen, account: &Account, arguments: Arguments) -> Result<(), Failure> {
    let platform = account.connect(screen)?;
    let (scopes, names) = scopes(screen, &platform, &arguments.job).await?;
    let limit = arguments.limit as usize;
    let since = flags::within_history(screen, arguments.since);
    let asks_for = |state: &str| arguments.state.iter().any(|each| each == state);
    let wants_cancelled = asks_for(CANCELLED);
    let is_wanted = |run: &Run| {
        !wants_cancelled || asks_for(&run.state) || (run.has_ended() && run.is_cancelled())
    };
    let filter = Filter {
        states: if wants_cancelled {
            &[]
        } else {
            &arguments.state
        },
        since: Some(since),
        limit: limit + 1,
    };
    let mut runs = Vec::new();
    for (region, scope) in scopes {
        let found = listing::find(&platform.in_region(&region), scope, &filter, is_wanted).await?;
        runs.extend(found.into_iter().map(|run| (region.clone(), run)));
        runs.sort_by_key(|(_, run)| Reverse(run.created_at));
        runs.truncate(filter.limit);
    }
    let has_more = runs.len() > limit;
    runs.truncate(limit);

    if arguments.json {
        let name = |run: &Run| names.get(&run.job_definition_id).map(String::as_str);
        screen.output_json(
            &runs
                .iter()
                .map(|(region, run)| to_json(region, run, name(run)))
                .collect(),
        );
    } else if runs.is_empty() {
        let further = if since < HISTORY {
            " --since looks further back."
        } else {
            ""
        };
        screen.remark(&format!(
            "No such run in the last {}.{further}\n",
            table::period(since)
        ));
    } else {
        screen.output(&text(&platform, &runs, &names));
    }
    if has_more {
        screen.remark(&format!(
            "These are the newest {limit}. Raise --limit for more.\n"
        ));
    }
    screen.check_output()
}

/// Whose runs to list, and the names of those jobs.
async fn scopes(
    screen: &Screen,
    platform: &Platform,
    named: &[String],
) -> Result<(Vec<(Region, Scope)>, HashMap<Uuid, String>), Failure> {
    if named.is_empty() {
        let scope = Scope::Project(platform.default_project()?);
        let names = listing::job_names(platform, scope).await?;
        return Ok((vec![(platform.region().clone(), scope)], names));
    }
    let jobs = find_jobs(screen, platform, named).await?.into_iter();
    Ok(jobs
        .map(|(region, job)| ((region, Scope::Job(job.id)), (job.id, job.name)))
        .unzip())
}

/// The form of a run in all JSON output.
pub fn to_json(region: &Region, run: &Run, job_name: Option<&str>) -> Json {
    json!({
        "id": Id::new(region, run.id).to_string(),
        "job_definition_id": Id::new(region, run.job_definition_id).to_string(),
        "job_name": job_name,
        "task": Series::task_on(run),
        "state": run.state,
        "reason": run.reason,
        "exit_code": run.exit_code,
        "attempts": run.attempts,
        "command": run.startup_command.as_deref().unwrap_or_default(),
        "args": run.args.as_deref().unwrap_or_default(),
        "created_at": run.created_at,
        "started_at": run.started_at,
        "terminated_at": run.terminated_at,
    })
}

fn text(platform: &Platform, runs: &[(Region, Run)], names: &HashMap<Uuid, String>) -> String {
    let columns = if table::width().is_some_and(|width| width < ROOMY) {
        3
    } else {
        5
    };
    let has_tasks = runs.iter().any(|(_, run)| Series::task_on(run).is_some());
    let mut headers = ["RUN", "JOB", "STATE", "CREATED", "TOOK"][..columns].to_vec();
    headers.extend(has_tasks.then_some("TASK"));
    let mut table = table::table(&headers);
    for (region, run) in runs {
        let name = names.get(&run.job_definition_id);
        let cells = [
            Id::new(region, run.id).into(),
            table::text(name.map_or(table::NOTHING, String::as_str)),
            table::state(run),
            table::minute(run.created_at).into(),
            table::duration(run, platform.now()).into(),
        ];
        let task = has_tasks.then(|| table::text(Series::task_on(run).unwrap_or(table::NOTHING)));
        table.add_row(cells.into_iter().take(columns).chain(task));
    }
    table::render(table, &[0, 1, 2])
}
