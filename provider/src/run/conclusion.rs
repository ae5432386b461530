//! From the engine's report on a single run to its runs or its error, and its warnings. No I/O.

use engine::{Double, DrainReason, GiveUp, Markers, Report, Start, Verdict};
use scaleway::{
    Halt,
    runs::{Run, state},
};
use uuid::Uuid;

use super::{
    Error, Refusal, Warning,
    claims::{HungUp, Sender},
    error::{Abandoned, Fate, Output, Purpose, RunStatus},
    marker::Marker,
    progress::{Known, Progress},
    single::{DUPLICATE_WINDOW, Single},
    verdict,
};
use crate::platform::{self, Partial};

/// One run for each replica, or an error beside the runs to record.
pub type Outcome = Result<Vec<Run>, Failed>;

type Failed = Partial<Vec<Run>, Error>;

pub struct Conclusion<'a> {
    single: &'a Single<'a>,
    progress: Progress,
    report: Report,
    /// The runs that were waited for, as they were before the wait was over.
    awaited: Vec<RunStatus>,
}

impl<'a> Conclusion<'a> {
    pub fn new(single: &'a Single<'a>, progress: Progress, awaited: Vec<RunStatus>) -> Self {
        Self {
            single,
            report: progress.engine.report(0),
            progress,
            awaited,
        }
    }

    pub fn draw(mut self) -> Outcome {
        if self.progress.engine.drain_reason() == Some(DrainReason::MarkersHidden) {
            let begun = self
                .progress
                .started()
                .into_iter()
                .find(|run| run.has_begun() || run.is_going());
            let begun = begun.map(|run| self.single.platform.id(run.id));
            return Err(Error::from(Refusal::MarkersHidden { begun }).into());
        }
        self.warn_of_doubts();
        let outcome = self.outcome();
        let Some((twice, is_own)) = self.doubling() else {
            return outcome;
        };
        // Of two errors, the one about our own second run comes first.
        let (error, other) = match outcome {
            Ok(_) if is_own => return Err(twice.into()),
            Err(failed) if matches!(twice, Error::StartedTwice { .. }) => {
                (Err(twice.into()), failed.error)
            }
            outcome => (outcome, twice),
        };
        self.single.warn(Warning::AlsoFailed(other));
        error
    }

    fn job(&self) -> String {
        self.single.job.name.clone()
    }

    fn status(&self, run: Uuid) -> RunStatus {
        RunStatus::of(self.single.platform, self.progress.run(run))
    }

    fn outcome(&mut self) -> Outcome {
        use engine::Outcome::*;

        let (platform, runs) = (self.single.platform, self.progress.elected(&self.report));
        let error = match self.report.outcome.clone() {
            Some(Done) => return Ok(runs),
            Some(Failed | Cancelled) => return self.failure(&self.progress.verdicts(&self.report)),
            Some(TooFewReplicas) => {
                let started = runs.iter().map(|run| platform.id(run.id)).collect();
                let wanted = self.single.inputs.replicas;
                return Partial::of(runs, Err(Error::TooFewReplicas { wanted, started }));
            }
            Some(GivenUp(cause)) if !runs.is_empty() => return Err(self.abandoned(cause, runs)),
            Some(GivenUp(cause)) => self.never_ran(self.halt(cause)),
            None if self.progress.engine.drain_reason() == Some(DrainReason::OverQuota) => {
                return self.over_quota();
            }
            None | Some(StartUnconfirmed) => self.never_ran(self.progress.halt),
            Some(StartRefused) => return self.start_refused(),
            Some(Clash(run)) => self
                .single
                .keyed(platform)
                .clash_with(self.progress.run(run)),
            Some(StartAmbiguous(candidates)) => self.ambiguity(&candidates),
            Some(GaveWayTooLate(other)) => Error::StoppedTooLate {
                job: self.job(),
                other: platform.id(other),
            },
            Some(NoTurn) => Error::NoTurn {
                job: self.job(),
                rounds: engine::MOST_TURNS,
            },
        };
        Err(error.into())
    }

    fn failure(&self, verdicts: &[(&Run, Verdict)]) -> Outcome {
        let runs = verdicts.iter().map(|&(run, _)| run.clone()).collect();
        let (mut failure, _) = verdict::failure(self.single.platform, self.single.job, verdicts)
            .expect("a run has failed");
        failure.not_started = self.lacking(verdicts.len());
        failure.replicas += failure.not_started;
        Partial::of(runs, Err(Error::Failed(Box::new(failure))))
    }

    fn start_refused(&mut self) -> Outcome {
        let cause = self.never_ran(None);
        self.partly_started(cause)
    }

    /// Some replicas may have runs, from before the quota turned the others away.
    fn partly_started(&self, cause: Error) -> Outcome {
        let runs = self.progress.elected(&self.report);
        if runs.is_empty() {
            return Err(cause.into());
        }
        let error = Error::PartlyStarted {
            wanted: self.single.inputs.replicas,
            started: runs.iter().map(|run| self.status(run.id)).collect(),
            next_try: self.single.next_try(),
            source: Box::new(cause),
        };
        Partial::of(runs, Err(error))
    }

    /// How many replicas have no run, beside the `count` that do.
    fn lacking(&self, count: usize) -> usize {
        self.single.inputs.run_count().saturating_sub(count)
    }

    /// The last run that the quota has turned away says why.
    fn over_quota(&mut self) -> Outcome {
        let started = self.progress.started();
        let Some(&refused) = started.iter().rfind(|run| run.is_over_quota()) else {
            return self.start_refused();
        };
        let verdicts = [(refused, Verdict::Failed)];
        if self.report.elected.is_empty() {
            return self.failure(&verdicts);
        }
        let (failure, _) = verdict::failure(self.single.platform, self.single.job, &verdicts)
            .expect("a run has failed");
        self.partly_started(Error::Failed(Box::new(failure)))
    }

    fn halt(&self, cause: GiveUp) -> Option<Halt> {
        match cause {
            GiveUp::Interrupted => self.progress.halt,
            GiveUp::Overdue => Some(Halt::TimedOut(self.single.limit())),
            GiveUp::LostSight | GiveUp::StopRefused => None,
        }
    }

    /// Why the work has no run to show.
    fn never_ran(&mut self, halt: Option<Halt>) -> Error {
        let blockers = self
            .progress
            .statuses(self.single.platform, &self.report.blockers);
        let wait = self.progress.wait_error(blockers, halt);
        if self.report.has_unconfirmed_start {
            let (request, warning) = self.progress.lost_start(0);
            if let Some(warning) = warning {
                self.single.warn(warning);
            }
            let look = wait.failed_poll.or(halt.map(scaleway::Error::from));
            let source = match (request, look) {
                (Some(request), Some(look)) => request.unconfirmed(look),
                (request, _) => request.unwrap_or(wait.source),
            };
            return Error::StartUnconfirmed {
                job: self.job(),
                next_try: self.single.next_try(),
                source: Box::new(source),
            };
        }
        match self.progress.start_errors.remove(&0) {
            Some(error) if halt.is_none() => error,
            _ if !wait.awaited.is_empty() => wait.during(Purpose::Exclusive),
            _ => Error::Platform(platform::Error::Request {
                step: format!("start the job {}", self.job()),
                source: Box::new(wait.source),
            }),
        }
    }

    fn ambiguity(&self, candidates: &[Uuid]) -> Error {
        let platform = self.single.platform;
        match candidates {
            [first, ..] if !self.progress.started().is_empty() => Error::ResendAmbiguous {
                candidate: platform.id(*first),
            },
            _ => Error::StartAmbiguous {
                candidates: candidates.iter().map(|&run| platform.id(run)).collect(),
            },
        }
    }

    /// For a wait that has ended early: on Ctrl-C, at the time limit, or because the API stopped answering.
    fn abandoned(&self, cause: GiveUp, runs: Vec<Run>) -> Failed {
        let Self {
            single,
            progress,
            report,
            ..
        } = self;
        let halt = self.halt(cause);
        let was_to_stop = halt.is_some()
            && single.options.stop_on_cancel
            && !single.platform.is_claimed(&HungUp)
            && report.elected.iter().any(|each| each.start.is_own());
        let pending = progress.statuses(single.platform, &report.pending);
        let stop_error = progress.wait_error(pending, Some(Halt::TimedOut(single.stop_window())));
        let is_stopping =
            |&run: &Uuid| !progress.run(run).has_ended() && !progress.run(run).is_going();
        let fate = match report.pending.as_slice() {
            _ if !was_to_stop => Fate::LeftGoing,
            [] => Fate::Stopped,
            pending if pending.iter().all(is_stopping) => Fate::Stopping(stop_error),
            _ => Fate::NotStopped(stop_error),
        };

        // Replacing a tainted resource stops its runs. So a start that goes on whole is not recorded, and one
        // that is stopped in part is.
        let goes_on_whole = match fate {
            Fate::LeftGoing => true,
            Fate::NotStopped(_) => !runs.iter().any(Run::is_cancelled),
            Fate::Stopped | Fate::Stopping(_) => false,
        };
        let mut awaited = self.awaited.clone();
        // Its program may have begun since the last poll before the stop.
        for status in &mut awaited {
            if progress.run(status.id.uuid).has_begun() && status.state == state::QUEUED {
                state::RUNNING.clone_into(&mut status.state);
            }
        }
        if awaited.is_empty() {
            awaited = runs.iter().map(|run| self.status(run.id)).collect();
        }
        let mut source = progress.wait_error(awaited, halt);
        source.refused_stop = None;
        let error = Error::Abandoned(Box::new(Abandoned {
            job: self.job(),
            source,
            fate,
            succeeded: report
                .elected
                .iter()
                .filter(|each| each.verdict == Verdict::Succeeded)
                .count(),
            not_started: self.lacking(runs.len()),
            next_try: single.next_try(),
            kept: Output::default(),
        }));
        Partial {
            error,
            reached: (!goes_on_whole).then(|| Box::new(runs)),
        }
    }

    /// The error if the work began twice or may yet, and whether this execution has started either run.
    fn doubling(&self) -> Option<(Error, bool)> {
        let Self {
            single,
            progress,
            report,
            ..
        } = self;
        let started_twice = |first: Uuid, source| Error::StartedTwice {
            job: self.job(),
            first: single.platform.id(first),
            next_try: single.next_try(),
            source,
        };
        if let (Some(first), false) = (report.elected.first(), report.unstopped.is_empty()) {
            let unstopped = progress.statuses(single.platform, &report.unstopped);
            let stop_error = progress.wait_error(unstopped, Some(Halt::TimedOut(DUPLICATE_WINDOW)));
            return Some((started_twice(first.run, Some(stop_error)), true));
        }
        let Double {
            runs: [first, second],
            is_own,
        } = report.double?;
        let error = match progress.runs[&second].start {
            Start::Sent(_) => started_twice(first, None),
            _ => Error::RanTwice {
                job: self.job(),
                runs: vec![self.status(first), self.status(second)],
            },
        };
        Some((error, is_own))
    }

    fn warn_of_doubts(&self) {
        let Self {
            single,
            progress,
            report,
            ..
        } = self;
        if let Some(run) = report.overlap {
            single.warn(Warning::NotAlone {
                job: self.job(),
                run: single.platform.id(run),
            });
        }
        let has_result = matches!(
            report.outcome,
            Some(engine::Outcome::Done | engine::Outcome::Failed)
        );
        if has_result && !progress.engine.has_checked() {
            let timing = engine::Timing::default();
            let waited = single
                .options
                .wait
                .map_or(timing.unwaited, |_| timing.listing_limit);
            let cause = progress
                .failed_poll
                .clone()
                .or(progress.halt.map(scaleway::Error::from));
            single.warn(Warning::StartUnchecked {
                cause: cause.unwrap_or(scaleway::Error::NeverListed(waited)),
            });
        }
        if let Some(warning) = self.lookalike() {
            single.warn(warning);
        }
    }

    /// An earlier run that would have been picked up in place of the start, had a list shown it in time or with its
    /// marker.
    fn lookalike(&self) -> Option<Warning> {
        let Single {
            platform,
            marker,
            options,
            ..
        } = self.single;
        let started_at = self.progress.started().first()?.created_at;
        let was_in_the_way = |known: &&Known| {
            known.role == engine::Role::Unrelated
                && known.was_going
                && known.run.created_at < started_at
        };
        let earlier = self
            .progress
            .runs
            .values()
            .map(Box::as_ref)
            .filter(was_in_the_way)
            .map(|known| &known.run);
        let may_hide_it = self.progress.engine.markers() == Markers::Hidden
            && marker.is_resumable()
            && !options.exclusive;
        let may_be_the_same = |run: &&Run| match Marker::sender_on(run) {
            Some(sender) => {
                marker.work_id.includes(run)
                    && !Marker::says_again(run)
                    && !platform.is_claimed(&Sender(sender.to_owned()))
            }
            None => may_hide_it,
        };
        let found = earlier
            .filter(may_be_the_same)
            .min_by_key(|run| run.created_at)?;
        let (job, run) = (self.job(), platform.id(found.id));
        Some(match Marker::on(found) {
            Some(_) => Warning::DuplicateListedLate { job, run },
            None => Warning::DuplicateUnmarked { job, run },
        })
    }
}
