//! Seeing a batch through: starts, stops and surveys, side by side.

use std::{collections::HashSet, time::Duration};

use futures::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};
use scaleway::{Halt, jobs::Definition, runs::Run};
use tokio::time::Instant;
use uuid::Uuid;

use super::{
    Error, Ledger, Spec, Warning,
    board::Board,
    error::Cut,
    report,
    spec::Assignment,
    survey::{self, Survey},
    task::Rules,
};
use crate::{
    platform::{During, Lock, Platform},
    run::{
        self, Refusal,
        marker::{Facts, Family},
        polling::Polling,
        refusal, variables,
        verdict::succeeded,
    },
};

/// The pause between surveys while a start is new, and can still give way to a rival.
const CLOSE_WATCH: Duration = Duration::from_millis(500);
const NEW_FOR: Duration = Duration::from_secs(5);
/// Between surveys, a start relies on the last one only while that is at most this old.
const FRESH: Duration = Duration::from_secs(2);

/// Runs the tasks that neither the `ledger` nor the job's history knows to be done, and waits for them.
///
/// Whatever comes of it, the ledger then has every task that is done, and the runs that were left going.
///
/// # Errors
/// Unless every task is done, and none was doubled by this apply.
pub async fn execute(
    platform: &Platform,
    spec: &Spec,
    ledger: &mut Ledger,
    warnings: &mut Vec<Warning>,
) -> Result<(), Error> {
    let receipts = ledger.receipts(&spec.tasks);
    let undone = spec
        .tasks
        .iter()
        .zip(receipts)
        .filter(|(_, receipt)| receipt.is_none());
    let undone: Vec<&Assignment> = undone.map(|(task, _)| task).collect();
    if undone.is_empty() {
        return Ok(());
    }

    let timed = match spec.options.timeout {
        Some(limit) => platform.with_clock(platform.clock().within(limit)),
        None => platform.clone(),
    };
    let name = Lock::IdempotencyKey {
        job: spec.job,
        family: spec.series.to_string(),
    };
    let _turn = timed.lock(name).await.map_err(run::Error::from)?;
    let job = timed
        .job(spec.job)
        .await
        .map_err(run::Error::UnreadableJob)?;
    let known: Vec<Uuid> = ledger.left_going.keys().copied().collect();
    let client = timed.client_for(job.id);
    let search = async {
        let found = survey::whole_history(&client, spec, &undone, &known).await;
        Ok(found
            .during("search the job's history for the batch")
            .map_err(run::Error::from)?)
    };
    let ((), history) = tokio::try_join!(check_variables(&timed, &job, &undone), search)?;
    check_history(platform, spec, &job, &undone, &history).map_err(run::Error::from)?;

    let rules = Rules {
        options: &spec.options,
        image: &job.image_uri,
        retries: job.retries(),
        limit: spec
            .options
            .timeout
            .is_none()
            .then(|| run::default_limit(&job)),
    };
    let mut work = Work {
        board: Board::new(
            spec,
            &timed.client,
            rules,
            &undone,
            history,
            &ledger.left_going,
        ),
        platform: timed,
        spec,
        job: &job,
        under_way: FuturesUnordered::new(),
        stopping: HashSet::new(),
        polling: Polling::default(),
        last_start: Instant::now(),
        cut: None,
    };
    Box::pin(work.run()).await;
    Box::pin(report::conclude(
        platform, spec, &job, work.board, work.cut, ledger, warnings,
    ))
    .await
}

/// Refuses to go on if the history does not tell which `tasks` are done, or the job cannot run one as it is written.
fn check_history(
    platform: &Platform,
    spec: &Spec,
    job: &Definition,
    tasks: &[&Assignment],
    history: &Survey,
) -> Result<(), Refusal> {
    if !history.shows_variables && variables::are_hidden(job, history.newest.as_slice()) {
        return Err(Refusal::MarkersHidden { begun: None });
    }
    let mut done = HashSet::new();
    for run in &history.listed {
        let has_succeeded = succeeded(run, &spec.options.success_exit_codes);
        if Facts::on(run).is_err() && (has_succeeded || !run.has_ended()) {
            let run = platform.id(run.id);
            return Err(Refusal::UnreadableMarker { run });
        }
        done.extend(Family::text_on(run).filter(|_| has_succeeded));
    }
    tasks
        .iter()
        .filter(|task| !done.contains(task.family.to_string().as_str()))
        .try_for_each(|task| refusal::check(job, &task.inputs))
}

/// Refuses a task that sets a variable which the job gets as a secret.
async fn check_variables(
    platform: &Platform,
    job: &Definition,
    tasks: &[&Assignment],
) -> Result<(), Error> {
    for name in run::secret_names(platform, job).await? {
        if let Some(task) = tasks
            .iter()
            .find(|task| task.inputs.env.contains_key(&name))
        {
            return Err(Error::VariableIsSecret {
                key: task.key.clone(),
                job: job.name.clone(),
                name,
            });
        }
    }
    Ok(())
}

/// The end of something that was under way.
enum Event {
    Started {
        place: usize,
        sent_at: Instant,
        outcome: run::Result<Vec<Run>>,
    },
    Stopped(Uuid, scaleway::Result<Run>),
    /// It is time for the next survey.
    Due(Result<(), Halt>),
    Surveyed(scaleway::Result<Survey>),
}

struct Work<'a> {
    /// Under the batch's time limit or, once that or Ctrl-C has cut it short, under the one for stopping.
    platform: Platform,
    spec: &'a Spec,
    job: &'a Definition,
    board: Board<'a>,
    /// Starts, stops, and one survey or the pause before it.
    under_way: FuturesUnordered<BoxFuture<'a, Event>>,
    stopping: HashSet<Uuid>,
    polling: Polling,
    last_start: Instant,
    cut: Option<Cut>,
}

impl Work<'_> {
    /// Returns once no start is in flight, and there is nothing more to wait for or no way to.
    async fn run(&mut self) {
        // The search of a long history takes its time, and others may have started meanwhile.
        if self.board.age() <= FRESH {
            self.go_on();
        } else {
            self.survey();
        }
        while let Some(event) = self.under_way.next().await {
            match event {
                Event::Started {
                    place,
                    sent_at,
                    outcome,
                } => {
                    self.board.note_start(place, sent_at, outcome);
                    if self.board.age() <= FRESH {
                        self.start_tasks();
                    }
                }
                Event::Stopped(id, outcome) => {
                    self.stopping.remove(&id);
                    match outcome {
                        Ok(run) => self.board.note_stop(run),
                        // It is sent again after the next survey.
                        Err(error) => tracing::info!("a stop failed: {}", scaleway::chain(&error)),
                    }
                }
                Event::Due(Ok(())) => self.survey(),
                Event::Surveyed(Ok(survey)) => {
                    self.polling.note_answer();
                    self.board.take_in(survey);
                    self.go_on();
                }
                Event::Due(Err(halt)) => self.after_failure(halt.into()),
                Event::Surveyed(Err(error)) => self.after_failure(error),
            }
        }
    }

    /// Acts on a survey, and has the next one made unless the work is over.
    fn go_on(&mut self) {
        self.stop_unwanted_runs();
        self.start_tasks();
        if !self.board.is_over() {
            self.pause();
        }
    }

    fn after_failure(&mut self, error: scaleway::Error) {
        match self.platform.clock().check() {
            Ok(()) if self.polling.rides_out(&error) => self.pause(),
            Err(halt) if self.cut.is_none() => {
                self.cut = Some(Cut::Halted(halt));
                let limit = run::time_to_stop(self.spec.max_concurrent);
                self.platform = self
                    .platform
                    .with_clock(self.platform.clock().for_cleanup(limit));
                self.board.cut_short();
                self.stop_unwanted_runs();
                // Tasks may have succeeded since the last one, and must then not be proposed again.
                self.survey();
            }
            _ => {
                self.cut.get_or_insert(Cut::LostSight(error));
                self.board.cut_short();
            }
        }
    }

    fn pause(&mut self) {
        let clock = self.platform.clock().clone();
        let since_last_start = clock.unscaled(self.last_start.elapsed());
        let pause = if since_last_start < NEW_FOR || self.cut.is_some() {
            CLOSE_WATCH
        } else {
            self.polling.next_pause(since_last_start)
        };
        let due = async move { Event::Due(clock.sleep(pause).await) };
        self.under_way.push(due.boxed());
    }

    fn survey(&mut self) {
        let client = self.platform.client.ignoring_outages();
        let question = self.board.question();
        let survey = async move { Event::Surveyed(survey::whats_new(&client, question).await) };
        self.under_way.push(survey.boxed());
    }

    fn start_tasks(&mut self) {
        if self.platform.clock().check().is_err() {
            return;
        }
        for (place, marker) in self.board.begin_starts() {
            let (platform, job, options) = (self.platform.clone(), self.job, &self.spec.options);
            let inputs = &self.board.tasks[place].assignment.inputs;
            let before = Vec::from_iter(self.board.newest.clone());
            let sent_at = Instant::now();
            self.last_start = sent_at;
            let start = async move {
                let outcome =
                    run::start_once(&platform, job, inputs, options, marker, before).await;
                Event::Started {
                    place,
                    sent_at,
                    outcome,
                }
            };
            self.under_way.push(start.boxed());
        }
    }

    fn stop_unwanted_runs(&mut self) {
        for id in self.board.begin_stops() {
            if self.stopping.insert(id) {
                let client = self.platform.client.ignoring_outages().failing_fast();
                let stop = async move { Event::Stopped(id, client.stop(id).await) };
                self.under_way.push(stop.boxed());
            }
        }
    }
}
