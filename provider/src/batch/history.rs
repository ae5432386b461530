//! What a job's history holds of a batch.

use std::{collections::HashSet, ops::ControlFlow};

use scaleway::{
    Client,
    runs::{Run, Scope},
};
use uuid::Uuid;

use super::spec::{Assignment, Spec};
use crate::{
    rules::MARKER_VARIABLE,
    run::{
        feed::Snapshot,
        marker::{Series, WorkId},
        success::{is_try, succeeded},
    },
};

pub struct History {
    /// The job's newest run, and those of the batch.
    pub runs: Snapshot,
    /// The newest run as it was listed, unless any on its page shows a variable.
    pub bare_run: Option<Run>,
    /// The work ids of the tasks that no run has done.
    undone: HashSet<String>,
    /// Those that have a run going.
    going: HashSet<String>,
}

impl History {
    pub fn has_done(&self, task: &Assignment) -> bool {
        !self.undone.contains(&task.work_id.to_string())
    }

    pub fn is_doing(&self, task: &Assignment) -> bool {
        self.going.contains(&task.work_id.to_string())
    }
}

/// The run without what a batch need not keep for each of 10,000.
pub fn slim(mut run: Run) -> Run {
    run.command = String::new();
    run.startup_command = None;
    run.args = None;
    let variables = &mut run.environment_variables;
    variables.retain(|name, _| [MARKER_VARIABLE, Series::KEY_VARIABLE].contains(&name.as_str()));
    run
}

/// Searches the job's history for the runs of `tasks`, until each has one that has succeeded. Also finds the
/// batch's other runs that may not be over, and reads those that are `known`.
pub async fn search(
    client: &Client,
    spec: &Spec,
    tasks: &[&Assignment],
    known: &[Uuid],
) -> scaleway::Result<History> {
    let mut undone: HashSet<String> = tasks.iter().map(|task| task.work_id.to_string()).collect();
    let work_ids = undone.clone();
    let mut runs = Snapshot::begin(client);
    let (mut bare_run, mut going) = (None, HashSet::new());
    let visit = |page: Vec<Run>| {
        if runs.listed.is_empty() && page.iter().all(|run| run.environment_variables.is_empty()) {
            bare_run = page.first().cloned();
        }
        for run in page {
            let work_id = WorkId::text_on(&run).unwrap_or_default();
            let has_succeeded = succeeded(&run, &spec.options.success_exit_codes);
            if has_succeeded {
                undone.remove(work_id);
            } else if run.is_going() && is_try(&run, &spec.options.success_exit_codes, true) {
                going.insert(work_id.to_owned());
            }
            let is_of_interest = runs.listed.is_empty()
                || work_ids.contains(work_id)
                || known.contains(&run.id)
                || (spec.series.includes(&run) && !has_succeeded);
            if is_of_interest {
                runs.listed.push(slim(run));
            }
        }
        if undone.is_empty() {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    };
    client
        .scan_runs(Scope::Job(spec.job), &[], usize::MAX, visit)
        .await?;

    let listed: HashSet<Uuid> = runs.listed.iter().map(|run| run.id).collect();
    let unlisted = known.iter().copied().filter(|id| !listed.contains(id));
    runs.read_by_id(client, unlisted.collect()).await?;
    Ok(History {
        runs,
        bare_run,
        undone,
        going,
    })
}
