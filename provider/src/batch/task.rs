//! What one task makes of the runs that are known of it. No I/O.

use std::time::Duration;

use scaleway::{Clock, runs::Run};
use tokio::time::Instant;
use uuid::Uuid;

use super::spec::Assignment;
use crate::{
    rules::MARKER_VARIABLE,
    run::{
        self, Options,
        marker::{Facts, Marker},
        retry::is_retry_of,
        rivals::{Field, Standing},
        verdict::succeeded,
        watch::{Phase, Tracked, is_going},
    },
};

/// What all tasks of a batch are judged by.
pub struct Rules<'a> {
    pub options: &'a Options,
    /// The job's image.
    pub image: &'a str,
    /// How many retries the job allows.
    pub retries: i64,
    /// How long a task may take, unless the whole batch has a limit.
    pub limit: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Status {
    /// It is to be started.
    Waiting,
    /// Like `Waiting`, after its last run was turned away by a quota.
    OverQuota,
    /// Its start has been sent.
    Starting,
    /// A run is doing it, or has to end before it can be started.
    Going,
    Done,
    Failed,
    /// It has taken too long, or the batch was cut short.
    GivenUp,
}

/// A run of the task, or one under its key with other inputs.
pub struct Known {
    pub tracked: Tracked,
    /// When its start was sent, until a list has shown it.
    pub unlisted_since: Option<Instant>,
    /// Whether this apply has asked it to stop.
    pub was_stopped: bool,
}

/// The start that the task counts on: its own, or one that it has picked up.
struct Hold {
    marker: String,
    /// The task's runs as they were known when it took this hold.
    before: Vec<Run>,
}

pub struct Task<'a> {
    pub assignment: &'a Assignment,
    pub status: Status,
    pub known: Vec<Known>,
    /// Why its last start failed, or may have.
    pub failed_start: Option<run::Error>,
    /// That of its latest start.
    marker: Marker,
    /// Those of all its starts in this apply.
    own_markers: Vec<String>,
    hold: Option<Hold>,
    /// When it was last started, or first waited for.
    began: Option<Instant>,
    given_up_at: Option<Instant>,
}

impl<'a> Task<'a> {
    pub fn new(assignment: &'a Assignment, rules: &Rules<'_>) -> Self {
        Self {
            assignment,
            status: Status::Waiting,
            known: Vec::new(),
            failed_start: None,
            marker: Marker::of_task(
                assignment.family.clone(),
                &assignment.inputs,
                rules.options,
                rules.image,
            ),
            own_markers: Vec::new(),
            hold: None,
            began: None,
            given_up_at: None,
        }
    }

    /// Gives the marker for a start that is about to be sent.
    pub fn begin_start(&mut self) -> Marker {
        self.marker.renew();
        self.own_markers.push(self.marker.to_string());
        self.take_hold(self.marker.to_string());
        self.began = Some(Instant::now());
        self.failed_start = None;
        self.status = Status::Starting;
        self.marker.clone()
    }

    /// The start has been answered, one way or the other. [`settle`](Self::settle) must follow.
    pub fn end_start(&mut self) {
        self.status = Status::Going;
    }

    /// The run as it is to be kept: with the marker of the latest start, which the API may not show.
    pub fn stamp(&self, run: Run) -> Run {
        with_marker(run, self.marker.to_string())
    }

    fn take_hold(&mut self, marker: String) {
        let before = self.runs().cloned().collect();
        self.hold = Some(Hold { marker, before });
    }

    /// Its runs with these very inputs.
    fn runs(&self) -> impl Iterator<Item = &Run> {
        let all = self.known.iter().map(|known| &known.tracked.run);
        all.filter(|run| self.assignment.family.includes(run))
    }

    pub fn find(&mut self, run: Uuid) -> Option<&mut Known> {
        self.known
            .iter_mut()
            .find(|known| known.tracked.run.id == run)
    }

    pub fn is_own(&self, run: &Run) -> bool {
        Marker::on(run).is_some_and(|text| self.own_markers.iter().any(|own| own == text))
    }

    /// The runs that may still change.
    pub fn pending(&self, rules: &Rules<'_>) -> impl Iterator<Item = &Known> {
        let retries = rules.retries;
        self.known
            .iter()
            .filter(move |known| known.tracked.is_pending(retries))
    }

    /// Whether it takes up one of the places of `max_concurrent`.
    pub fn is_busy(&self, rules: &Rules<'_>) -> bool {
        self.status == Status::Starting || self.pending(rules).next().is_some()
    }

    /// The run that has done the task.
    pub fn success(&self, rules: &Rules<'_>) -> Option<&Run> {
        let codes = &rules.options.success_exit_codes;
        let of_these_inputs = self
            .known
            .iter()
            .filter(|known| self.assignment.family.includes(&known.tracked.run));
        let ended =
            of_these_inputs.filter(|known| known.tracked.phase(rules.retries) == Phase::Ended);
        let runs = ended.map(|known| &known.tracked.run);
        runs.filter(|run| succeeded(run, codes) && Facts::on(run).is_ok())
            .min_by_key(|run| (run.created_at, run.id))
    }

    /// The runs of the start that is held, each the retry of the one before. A copy from a resend is not among them.
    fn tries(&self, rules: &Rules<'_>) -> Vec<Run> {
        let held = self.hold.as_ref().map(|hold| hold.marker.as_str());
        let mut runs: Vec<&Run> = self.runs().filter(|run| Marker::on(run) == held).collect();
        runs.sort_by_key(|run| (run.created_at, run.id));
        let mut tries: Vec<Run> = Vec::new();
        for run in runs {
            if tries
                .last()
                .is_none_or(|last| is_retry_of(run, last, rules.retries))
            {
                tries.push(run.clone());
            }
        }
        tries
    }

    /// The last try of the start that is held.
    pub fn current(&self, rules: &Rules<'_>) -> Option<&Known> {
        let last = self.tries(rules).pop()?;
        self.known
            .iter()
            .find(|known| known.tracked.run.id == last.id)
    }

    /// Calls `judge` with the held start among the task's other starts.
    fn in_field<T>(&self, rules: &Rules<'_>, judge: impl FnOnce(Field<'_>) -> T) -> T {
        let listed: Vec<Run> = self.runs().cloned().collect();
        judge(Field {
            marker: &self.marker,
            options: rules.options,
            retries: rules.retries,
            own: &self.tries(rules),
            before: self.hold.as_ref().map_or(&[], |hold| &hold.before),
            listed: &listed,
        })
    }

    /// Brings the status up to date with what is known.
    pub fn settle(&mut self, rules: &Rules<'_>) {
        if self.status == Status::Starting {
            return;
        }
        if self.is_busy(rules) {
            self.began.get_or_insert_with(Instant::now);
        }
        if let Some(marker) = self.success(rules).and_then(Marker::on) {
            self.take_hold(marker.to_owned());
            self.status = Status::Done;
            return;
        }
        if self.given_up_at.is_some() {
            if self.status != Status::Failed {
                self.status = Status::GivenUp;
            }
            return;
        }
        // The hold can go round in a circle while a run of an earlier start is still ending.
        let moves = 0..=2 * self.known.len();
        let judged = moves
            .into_iter()
            .find_map(|_| self.judge_or_move_hold(rules));
        self.status = judged.unwrap_or(Status::Going);
    }

    /// `None` if the task has changed what it counts on, and has to be judged again.
    fn judge_or_move_hold(&mut self, rules: &Rules<'_>) -> Option<Status> {
        if self.hold.is_none() {
            let going = self.runs().filter(|run| is_going(run));
            let earliest = going.min_by_key(|run| (run.created_at, run.id));
            let Some(marker) = earliest.and_then(Marker::on) else {
                return Some(self.status_without_a_run(rules));
            };
            self.take_hold(marker.to_owned());
        }
        let Some(current) = self.current(rules) else {
            return Some(self.status_after_failed_start());
        };

        let winner = self.in_field(rules, |field| match field.standing() {
            Standing::BehindOnKey(winner) => Marker::on(winner).map(str::to_owned),
            Standing::Ahead { .. } | Standing::BehindInTurn(_) | Standing::StoppedByRival => None,
        });
        if let Some(marker) = winner {
            self.take_hold(marker);
            return None;
        }

        match current.tracked.phase(rules.retries) {
            Phase::Unfinished | Phase::Doubtful => Some(Status::Going),
            Phase::Vanished => Some(Status::Failed),
            Phase::Ended if self.is_a_failure(current, rules) => Some(Status::Failed),
            Phase::Ended => self.let_go(),
        }
    }

    /// Whether a run that has ended without doing the task fails it. Otherwise the task is started anew.
    fn is_a_failure(&self, ended: &Known, rules: &Rules<'_>) -> bool {
        let run = &ended.tracked.run;
        if !run.is_cancelled() {
            return !was_turned_away(run);
        }
        let gave_way = ended.was_stopped
            || self.in_field(rules, |field| {
                matches!(field.standing(), Standing::StoppedByRival)
            });
        self.is_own(run) && !gave_way
    }

    /// Lets go of a start that has ended without doing the task.
    fn let_go(&mut self) -> Option<Status> {
        let ended = self.hold.take()?.marker;
        // A copy from a resend would lead back to the same start. It is being stopped.
        let has_copy = self
            .runs()
            .any(|run| is_going(run) && Marker::on(run) == Some(&ended));
        has_copy.then_some(Status::Going)
    }

    fn status_without_a_run(&self, rules: &Rules<'_>) -> Status {
        if self.is_busy(rules) {
            return Status::Going;
        }
        let latest = self.runs().max_by_key(|run| run.created_at);
        if self.began.is_some() && latest.is_some_and(was_turned_away) {
            return Status::OverQuota;
        }
        Status::Waiting
    }

    fn status_after_failed_start(&mut self) -> Status {
        let is_quota = |error: &run::Error| matches!(error, run::Error::Platform(error) if error.is(scaleway::Kind::Quota));
        if self.failed_start.as_ref().is_some_and(is_quota) {
            self.hold = None;
            return Status::OverQuota;
        }
        Status::Failed
    }

    pub fn is_overdue(&self, rules: &Rules<'_>) -> bool {
        let waited = self.began.map(|began| began.elapsed());
        waited
            .zip(rules.limit)
            .is_some_and(|(waited, limit)| waited > limit)
    }

    /// Stops counting on the task. Its own runs become [`unwanted`](Self::unwanted) if the options say so.
    pub fn give_up(&mut self) {
        self.given_up_at.get_or_insert_with(Instant::now);
    }

    /// Whether the batch has to wait for it. One that was given up is waited for only while it is being stopped.
    pub fn is_awaited(&self, rules: &Rules<'_>, clock: &Clock) -> bool {
        const STOPPING: Duration = Duration::from_secs(60);

        let Some(given_up_at) = self.given_up_at else {
            return self.is_busy(rules);
        };
        rules.options.stop_on_cancel
            && clock.unscaled(given_up_at.elapsed()) < STOPPING
            && self
                .pending(rules)
                .any(|known| self.is_own(&known.tracked.run))
    }

    /// The runs to stop. Another's is stopped only while it has not begun, and only as a double.
    pub fn unwanted(&self, rules: &Rules<'_>) -> Vec<Uuid> {
        let kept = match self.status {
            Status::Starting => return Vec::new(),
            Status::Done => self.success(rules).map(|run| run.id),
            Status::Going | Status::GivenUp => {
                self.current(rules).map(|known| known.tracked.run.id)
            }
            Status::Waiting | Status::OverQuota | Status::Failed => None,
        };
        let stops_all_own = self.status == Status::GivenUp && rules.options.stop_on_cancel;
        let is_covered = self.status == Status::Done
            || self.runs().any(|run| Some(run.id) == kept && is_going(run));
        let is_unwanted = |run: &&Run| {
            if Some(run.id) == kept {
                return stops_all_own && self.is_own(run);
            }
            self.is_own(run) || (is_covered && !stops_all_own && !run.has_begun())
        };
        self.runs()
            .filter(|run| is_going(run))
            .filter(is_unwanted)
            .map(|run| run.id)
            .collect()
    }

    /// Its own runs whose programs have not begun.
    pub fn queued(&self) -> Vec<Uuid> {
        let is_queued = |run: &&Run| self.is_own(run) && is_going(run) && !run.has_begun();
        self.runs().filter(is_queued).map(|run| run.id).collect()
    }

    /// A run of its own that is still to do what another has done.
    pub fn spare(&self, rules: &Rules<'_>) -> Option<&Run> {
        self.success(rules)?;
        self.runs()
            .find(|run| self.is_own(run) && is_going(run) && !run.has_begun())
    }

    /// Two runs of the task whose programs both began, neither being a try after the other's failure.
    pub fn double(&self, rules: &Rules<'_>) -> Option<[Run; 2]> {
        let tries = self.tries(rules);
        let first = tries.iter().find(|run| run.has_begun())?;
        let is_copy = |run: &&Run| {
            Marker::on(run) == Marker::on(first) && tries.iter().all(|each| each.id != run.id)
        };
        let copy = self
            .runs()
            .filter(is_copy)
            .find(|run| run.has_begun())
            .cloned();
        let other = copy.or_else(|| self.in_field(rules, |field| field.double().cloned()))?;
        Some([first.clone(), other])
    }
}

pub fn with_marker(mut run: Run, marker: String) -> Run {
    run.environment_variables
        .insert(MARKER_VARIABLE.to_owned(), marker);
    run
}

/// Whether a quota kept the run from beginning.
fn was_turned_away(run: &Run) -> bool {
    run.has_ended() && run.reason.as_deref() == Some("quota_exceeded") && !run.has_begun()
}
