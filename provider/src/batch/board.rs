//! All the tasks of a batch that are not known to be done: what each run tells of them, and which may start. No I/O.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    time::Duration,
};

use scaleway::{Client, runs::Run};
use tokio::time::Instant;
use uuid::Uuid;

use super::{
    Spec,
    pace::Pace,
    spec::{Assignment, KEY_VARIABLE},
    survey::{Pending, Question, Survey, slim},
    task::{Known, Rules, Status, Task, with_marker},
};
use crate::run::{
    self, history,
    marker::{Family, Marker},
    retry::may_be_retried,
    watch::Tracked,
};

/// Enough to keep up 50 starts a second, and few enough that a poll or a stop never queues behind them for long.
const STARTS_IN_FLIGHT: usize = 32;
/// Beside another apply, so few starts are unsettled at once that each can be stopped while it is queued.
const STARTS_BESIDE_A_RIVAL: usize = 8;
/// How long a list is given to show a new run, before that is read by its id.
const LISTING: Duration = Duration::from_secs(120);

pub struct Board<'a> {
    spec: &'a Spec,
    client: Client,
    pub rules: Rules<'a>,
    /// In the order in which they start. A task is known by its place here.
    pub tasks: Vec<Task<'a>>,
    by_family: HashMap<String, usize>,
    by_key: HashMap<&'a str, usize>,
    pub by_run: HashMap<Uuid, usize>,
    waiting: BTreeSet<usize>,
    busy: BTreeSet<usize>,
    failed: BTreeSet<usize>,
    pace: Pace,

    /// The job's newest run, as of the last survey.
    pub newest: Option<Run>,
    /// When lists will show every run that was started before it could know of this apply's.
    caught_up_at: Instant,
    /// How long lists took to show the run that they have shown last.
    list_lag: Duration,
    surveyed_at: Instant,
    has_rival: bool,
    /// Set once nothing more is to be started.
    is_closed: bool,
    is_cut_short: bool,
    /// If so, no later apply could recognise a run, so none that can still be stopped goes on.
    pub lists_hide_markers: bool,
    pub has_unlisted_run: bool,
}

impl<'a> Board<'a> {
    /// `history` is what the job's history holds of the `tasks`, and `left_going` the markers of some of its runs.
    pub fn new(
        spec: &'a Spec,
        client: &Client,
        rules: Rules<'a>,
        tasks: &[&'a Assignment],
        mut history: Survey,
        left_going: &BTreeMap<Uuid, String>,
    ) -> Self {
        let numbered = || tasks.iter().zip(0..);
        let mut board = Self {
            spec,
            client: client.clone(),
            tasks: tasks.iter().map(|task| Task::new(task, &rules)).collect(),
            rules,
            by_family: numbered()
                .map(|(task, place)| (task.family.to_string(), place))
                .collect(),
            by_key: numbered()
                .map(|(task, place)| (task.key.as_str(), place))
                .collect(),
            by_run: HashMap::new(),
            waiting: (0..tasks.len()).collect(),
            busy: BTreeSet::new(),
            failed: BTreeSet::new(),
            pace: Pace::new(spec.max_concurrent),
            newest: None,
            caught_up_at: history.asked_at,
            list_lag: Duration::ZERO,
            surveyed_at: history.asked_at,
            has_rival: false,
            is_closed: false,
            is_cut_short: false,
            lists_hide_markers: false,
            has_unlisted_run: false,
        };
        for run in history.listed.iter_mut().chain(&mut history.read) {
            if let Some(marker) = left_going.get(&run.id) {
                *run = with_marker(run.clone(), marker.clone());
            }
        }
        board.take_in(history);
        // What was there before this apply is no sign of another one beside it.
        board.has_rival = false;
        board
    }

    /// What the next survey has to find out.
    pub fn question(&mut self) -> Question {
        let mut pending = HashMap::new();
        for &place in &self.busy {
            for known in self.tasks[place].pending(&self.rules) {
                let unlisted_for = known
                    .unlisted_since
                    .map(|since| self.client.clock.unscaled(since.elapsed()));
                self.has_unlisted_run |= unlisted_for > Some(LISTING);
                let can_wait =
                    unlisted_for.is_some_and(|time| time <= LISTING) && !self.is_cut_short;
                let Run { id, created_at, .. } = known.tracked.run;
                pending.insert(
                    id,
                    Pending {
                        created_at,
                        can_wait,
                    },
                );
            }
        }
        Question {
            series: self.spec.series.clone(),
            newest: self.newest.as_ref().and_then(|run| run.created_at),
            pending,
        }
    }

    pub fn take_in(&mut self, survey: Survey) {
        self.surveyed_at = survey.asked_at;
        self.newest = survey.newest.or(self.newest.take());
        let mut touched = self.busy.clone();
        for run in survey.listed {
            let id = run.id;
            self.lists_hide_markers |= Marker::on(&run).is_none();
            if let Some(place) = self.note(run, survey.asked_at) {
                self.note_listed(place, id);
                touched.insert(place);
            }
        }
        self.is_closed |= self.lists_hide_markers;
        for run in survey.read {
            touched.extend(self.note(run, survey.asked_at));
        }
        for id in survey.missing {
            if let Some(known) = self
                .by_run
                .get(&id)
                .and_then(|&place| self.tasks[place].find(id))
            {
                known
                    .tracked
                    .update(None, survey.asked_at, &self.client.clock);
            }
        }
        for place in touched {
            self.settle(place);
        }
    }

    /// Takes in a run as it was at `asked_at`. Gives the place of its task, unless that need not look at it.
    fn note(&mut self, run: Run, asked_at: Instant) -> Option<usize> {
        if let Some(&place) = self.by_run.get(&run.id) {
            let known = self.tasks[place].find(run.id)?;
            // A start or a stop may have been answered since.
            let is_outdated = run.updated_at < known.tracked.run.updated_at;
            let is_old_news = run.updated_at == known.tracked.run.updated_at
                && !known.tracked.is_pending(self.rules.retries)
                && known.unlisted_since.is_none();
            if is_old_news {
                return None;
            }
            if !is_outdated {
                known.tracked.list_lag = known.tracked.list_lag.max(self.list_lag);
                let marker = Marker::on(&known.tracked.run)
                    .unwrap_or_default()
                    .to_owned();
                known.tracked.update(
                    Some(&with_marker(run, marker)),
                    asked_at,
                    &self.client.clock,
                );
            }
            return Some(place);
        }

        let place = match self.by_family.get(Family::text_on(&run)?) {
            Some(&place) => place,
            // It has other inputs, and the task must not run beside it.
            None if !run.has_ended() || self.awaits_retry(&run) => *self
                .by_key
                .get(run.environment_variables.get(KEY_VARIABLE)?.as_str())?,
            None => return None,
        };
        self.has_rival |= !self.tasks[place].is_own(&run);
        self.by_run.insert(run.id, place);
        let tracked = if history::is_recent(&self.client, &run) {
            Tracked::new(run)
        } else {
            Tracked::unchanged(run)
        };
        self.tasks[place].known.push(Known {
            tracked,
            unlisted_since: None,
            was_stopped: false,
        });
        Some(place)
    }

    fn awaits_retry(&self, run: &Run) -> bool {
        may_be_retried(run, self.rules.retries) && history::is_recent(&self.client, run)
    }

    fn note_listed(&mut self, place: usize, run: Uuid) {
        let sent_at = self.tasks[place]
            .find(run)
            .and_then(|known| known.unlisted_since.take());
        if let Some(sent_at) = sent_at {
            // A rival may have started until now, and is hidden for as long as this run was.
            let lag = sent_at
                .elapsed()
                .mul_f64(1.25)
                .min(self.client.clock.scaled(LISTING));
            self.caught_up_at = self.caught_up_at.max(Instant::now() + lag);
            self.list_lag = self.client.clock.unscaled(lag);
        }
    }

    /// Takes in the outcome of a start that was sent at `sent_at`.
    pub fn note_start(&mut self, place: usize, sent_at: Instant, started: run::Result<Vec<Run>>) {
        self.tasks[place].end_start();
        match started {
            Ok(runs) => {
                for run in runs {
                    let (id, was_listed) = (run.id, self.by_run.contains_key(&run.id));
                    self.note(self.tasks[place].stamp(slim(run)), sent_at);
                    if let Some(known) = self.tasks[place].find(id) {
                        known.unlisted_since = Some(sent_at);
                    }
                    if was_listed {
                        self.note_listed(place, id);
                    }
                }
            }
            Err(error) => {
                // Any other failure would befall every task.
                self.is_closed |= !is_about_the_task_or_a_quota(&error);
                self.tasks[place].failed_start = Some(error);
            }
        }
        self.settle(place);
    }

    /// Takes in the answer to a stop.
    pub fn note_stop(&mut self, run: Run) {
        if let Some(place) = self.note(slim(run), Instant::now()) {
            self.settle(place);
        }
    }

    fn settle(&mut self, place: usize) {
        let task = &mut self.tasks[place];
        let before = task.status;
        task.settle(&self.rules);
        let is_going = task.status != Status::Starting && task.is_busy(&self.rules);
        let was_never_sent = task.failed_start.as_ref().is_some_and(is_halt);
        if (is_going && (self.is_cut_short || task.is_overdue(&self.rules))) || was_never_sent {
            task.give_up();
            task.settle(&self.rules);
        }

        let status = task.status;
        let is_busy = task.is_busy(&self.rules);
        let is_waiting = matches!(status, Status::Waiting | Status::OverQuota);
        let has_failed = matches!(status, Status::Failed | Status::GivenUp);
        for (set, is_member) in [
            (&mut self.busy, is_busy),
            (&mut self.waiting, is_waiting),
            (&mut self.failed, has_failed),
        ] {
            if is_member {
                set.insert(place);
            } else {
                set.remove(&place);
            }
        }
        if status != before {
            tracing::debug!(task = self.tasks[place].assignment.key, ?status);
            match status {
                Status::OverQuota => self.slow_down(),
                Status::Done | Status::Failed => self.pace.note_end(&self.client.clock),
                _ => {}
            }
        }
    }

    fn slow_down(&mut self) {
        let clock = &self.client.clock;
        self.pace.slow_down(self.busy.len(), clock);
        self.is_closed |=
            self.spec.options.timeout.is_none() && self.pace.is_out_of_patience(clock);
    }

    /// Whether any task is still to be started, now or later.
    fn has_more_to_start(&self) -> bool {
        let has_too_many_failures = self
            .spec
            .max_failures
            .is_some_and(|most| self.failed.len() >= most);
        !self.waiting.is_empty() && !self.is_closed && !has_too_many_failures
    }

    /// The tasks to start now, in their order, each with its marker.
    pub fn begin_starts(&mut self) -> Vec<(usize, Marker)> {
        if !self.has_more_to_start() || self.pace.is_paused() {
            return Vec::new();
        }
        let busy = || self.busy.iter().map(|&place| &self.tasks[place]);
        let mut room = STARTS_IN_FLIGHT.saturating_sub(
            busy()
                .filter(|task| task.status == Status::Starting)
                .count(),
        );
        if self.has_rival {
            let is_unsettled = |task: &&Task<'_>| {
                task.status == Status::Starting
                    || task
                        .known
                        .iter()
                        .any(|known| known.unlisted_since.is_some())
                    || !task.unwanted(&self.rules).is_empty()
            };
            room = STARTS_BESIDE_A_RIVAL.saturating_sub(busy().filter(is_unsettled).count());
        }
        room = room.min(self.pace.limit().saturating_sub(self.busy.len()));

        let mut starts = Vec::new();
        while starts.len() < room
            && let Some(place) = self.waiting.pop_first()
        {
            self.busy.insert(place);
            starts.push((place, self.tasks[place].begin_start()));
        }
        starts
    }

    /// The runs to ask to stop now.
    pub fn begin_stops(&mut self) -> Vec<Uuid> {
        let mut stops = Vec::new();
        for &place in &self.busy {
            let task = &mut self.tasks[place];
            let mut unwanted = task.unwanted(&self.rules);
            if self.lists_hide_markers {
                unwanted.extend(task.queued());
            }
            for run in unwanted {
                if let Some(known) = task.find(run) {
                    known.was_stopped = true;
                }
                stops.push(run);
            }
        }
        stops
    }

    /// Starts nothing more, and gives up the tasks that are going.
    pub fn cut_short(&mut self) {
        self.is_closed = true;
        self.is_cut_short = true;
        for place in self.busy.clone() {
            self.settle(place);
        }
    }

    /// How long ago the last survey was asked for.
    pub fn age(&self) -> Duration {
        self.client.clock.unscaled(self.surveyed_at.elapsed())
    }

    /// Whether there is nothing more to start, to wait for or to look out for.
    pub fn is_over(&self) -> bool {
        let is_awaited =
            |&place: &usize| self.tasks[place].is_awaited(&self.rules, &self.client.clock);
        if self.busy.iter().any(is_awaited) {
            return false;
        }
        // Those that are still busy have been given up, and their places never come free.
        let can_start = self.has_more_to_start() && self.busy.len() < self.pace.limit();
        self.is_cut_short || (!can_start && self.has_caught_up())
    }

    /// Whether the last survey would have shown any rival.
    pub fn has_caught_up(&self) -> bool {
        self.surveyed_at >= self.caught_up_at
    }
}

fn is_about_the_task_or_a_quota(error: &run::Error) -> bool {
    let run::Error::Platform(error) = error else {
        return false;
    };
    error.is(scaleway::Kind::Other) || error.is(scaleway::Kind::Quota)
}

/// Whether Ctrl-C or the timeout came before the start was sent.
pub fn is_halt(error: &run::Error) -> bool {
    matches!(error, run::Error::Platform(error) if matches!(error.api(), Some(scaleway::Error::Halted(_))))
}
