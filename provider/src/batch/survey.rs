//! Reading a job's runs for all the tasks of a batch at once.

use std::{
    collections::{HashMap, HashSet},
    ops::ControlFlow,
};

use jiff::{SignedDuration, Timestamp};
use scaleway::{
    Client,
    runs::{Run, Scope, state},
};
use tokio::time::Instant;
use uuid::Uuid;

use super::spec::{Assignment, KEY_VARIABLE, Spec};
use crate::{
    rules::MARKER_VARIABLE,
    run::{
        history::{self, PAGE},
        marker::{Family, Series},
        verdict::succeeded,
    },
};

/// Covers runs that are listed a little out of order.
const SLACK: SignedDuration = SignedDuration::from_secs(2);
/// How many of the newest runs are read for the sake of older ones that are still going.
const DEEPEST: usize = 1000;

/// What a survey is to find out.
pub struct Question {
    pub series: Series,
    /// When the newest run of the last survey was made. Any that is newer may be a rival's or a retry.
    pub newest: Option<Timestamp>,
    /// The runs that may still change, by their ids.
    pub pending: HashMap<Uuid, Pending>,
}

pub struct Pending {
    pub created_at: Option<Timestamp>,
    /// Whether it is enough to wait for a list to show it. Reading each new run would crowd out the starts.
    pub can_wait: bool,
}

/// The batch's runs, as far as they have been read.
pub struct Survey {
    pub asked_at: Instant,
    /// The job's newest run, whoever's it is.
    pub newest: Option<Run>,
    /// Whether any of the newest runs shows a variable.
    pub shows_variables: bool,
    pub listed: Vec<Run>,
    /// Those that were read by their ids.
    pub read: Vec<Run>,
    /// Those that answer 404.
    pub missing: Vec<Uuid>,
}

impl Survey {
    fn begin() -> Self {
        Self {
            asked_at: Instant::now(),
            newest: None,
            shows_variables: false,
            listed: Vec::new(),
            read: Vec::new(),
            missing: Vec::new(),
        }
    }

    fn note_newest(&mut self, page: &[Run]) {
        if self.newest.is_none() {
            self.newest = page.first().cloned().map(slim);
            self.shows_variables = page.iter().any(|run| !run.environment_variables.is_empty());
        }
    }

    async fn read_by_id(&mut self, client: &Client, ids: Vec<Uuid>) -> scaleway::Result<()> {
        self.read = history::read(client, &ids)
            .await?
            .into_iter()
            .map(slim)
            .collect();
        let found: HashSet<Uuid> = self.read.iter().map(|run| run.id).collect();
        self.missing = ids.into_iter().filter(|id| !found.contains(id)).collect();
        Ok(())
    }
}

/// The run without what a batch need not keep for each of 10,000.
pub fn slim(mut run: Run) -> Run {
    run.command = String::new();
    run.startup_command = None;
    run.args = None;
    let variables = &mut run.environment_variables;
    variables.retain(|name, _| [MARKER_VARIABLE, KEY_VARIABLE].contains(&name.as_str()));
    run
}

/// Searches the job's history for the runs of `tasks`, until each has one that has succeeded. Also finds the
/// batch's other unfinished runs on the way, and reads those that are `known`.
pub async fn whole_history(
    client: &Client,
    spec: &Spec,
    tasks: &[&Assignment],
    known: &[Uuid],
) -> scaleway::Result<Survey> {
    let mut undone: HashSet<String> = tasks.iter().map(|task| task.family.to_string()).collect();
    let families = undone.clone();
    let mut survey = Survey::begin();
    let visit = |page: Vec<Run>| {
        survey.note_newest(&page);
        for run in page {
            let family = Family::text_on(&run).unwrap_or_default();
            if succeeded(&run, &spec.options.success_exit_codes) {
                undone.remove(family);
            }
            let is_of_interest = families.contains(family)
                || known.contains(&run.id)
                || (spec.series.includes(&run)
                    && (!run.has_ended() || history::is_recent(client, &run)));
            if is_of_interest {
                survey.listed.push(slim(run));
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

    let listed: HashSet<Uuid> = survey.listed.iter().map(|run| run.id).collect();
    let unlisted = known.iter().copied().filter(|id| !listed.contains(id));
    survey.read_by_id(client, unlisted.collect()).await?;
    Ok(survey)
}

/// Reads what is new, and what is pending. That mostly takes one request, however many tasks there have been.
pub async fn whats_new(client: &Client, question: Question) -> scaleway::Result<Survey> {
    let Question {
        series,
        newest,
        mut pending,
    } = question;
    let scope = Scope::Job(series.job());
    let known_before = newest.and_then(|time| time.checked_sub(SLACK).ok());
    let page_size = PAGE + pending.len() + pending.len() / 4;

    let mut survey = Survey::begin();
    let mut count = 0;
    let visit = |page: Vec<Run>| {
        survey.note_newest(&page);
        count += page.len();
        let reached = page.last().and_then(|run| run.created_at);
        for run in page {
            if pending.remove(&run.id).is_some() || series.includes(&run) {
                survey.listed.push(slim(run));
            }
        }
        let has_all_new = reached.is_some() && reached < known_before;
        let older = pending.values().filter(|run| run.created_at <= reached);
        if has_all_new && (older.count() <= history::FEW || count >= DEEPEST) {
            return ControlFlow::Break(());
        }
        ControlFlow::Continue(())
    };
    client.scan_runs(scope, &[], page_size, visit).await?;

    // What is left has long been overtaken by other runs. Most of it is still going, which one list tells.
    pending.retain(|_, run| !run.can_wait);
    if pending.len() > history::FEW {
        let visit = |page: Vec<Run>| {
            let found = page
                .into_iter()
                .filter(|run| pending.remove(&run.id).is_some());
            survey.listed.extend(found.map(slim));
            if pending.is_empty() {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        };
        client
            .scan_runs(scope, &state::UNFINISHED, usize::MAX, visit)
            .await?;
    }
    survey
        .read_by_id(client, pending.into_keys().collect())
        .await?;
    Ok(survey)
}
