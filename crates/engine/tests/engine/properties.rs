//! What must hold. Each judges typed outcomes against what the model knows to have happened.

use engine::{DrainReason, Effect, Ending, GiveUp, Goal, Outcome, Report, State, Time, Verdict};

use crate::{
    cloud::{CloudRun, Marker, Retry, Status},
    process::{Process, index},
    world::{Scenario, World},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Property {
    /// Work is reported done only if a run of that work has succeeded.
    DoneOnlyIfSucceeded,
    /// With lag shorter than the queue and stops that land, no work's program begins twice, and no two exclusive
    /// runs overlap.
    NothingIsDoubled,
    /// Otherwise a process that survives reports it.
    SurvivorReports,
    /// No process stops another's run, but for a later copy of its own work that has not begun.
    StopsOnlyItsOwn,
    /// No process has more than `max_concurrent` going.
    KeepsToMaxConcurrent,
    /// Every process ends, and once faults cease, two more applies finish the work.
    WorkIsFinished,
    /// Each failure comes from a run that failed, a fault that was injected, or another process.
    FailureIsExplained,
    /// A step of a pipeline is started only once the one before it has succeeded in that firing.
    StepsAreInOrder,
}

/// Whether the run is of this task of the process, in any version.
fn is_of_work(scenario: &Scenario, run: &CloudRun, process: usize, task: usize) -> bool {
    let ours = scenario.purpose(process);
    run.marker.is_some_and(|marker| {
        let is_own = marker.process == process || Some(marker.process) == ours.inherits;
        marker.task == task && (is_own || ours.shares_work_with(scenario.purpose(marker.process)))
    })
}

fn has_version_of(scenario: &Scenario, run: &CloudRun, process: usize) -> bool {
    run.marker.is_some_and(|marker| {
        scenario.purpose(marker.process).version == scenario.purpose(process).version
    })
}

/// The runs that it has given up, since they answered 404 for too long.
fn vanished_runs(process: &Process, report: &Report) -> Vec<usize> {
    let vanished = report
        .elected
        .iter()
        .filter(|each| each.verdict == Verdict::Vanished);
    let runs = vanished.map(|each| index(each.run));
    runs.filter(|_| process.harm.has_missed_runs).collect()
}

pub fn is_success_true(scenario: &Scenario, world: &World, number: usize) -> bool {
    let (process, wanted, cloud) = (
        &world.processes[number],
        &scenario.purpose(number).wanted,
        &world.cloud,
    );
    let has_succeeded = |run: &CloudRun| run.now().state == State::Ended(Ending::Succeeded);
    let is_true = |(task, report): (usize, &Report)| {
        let runs = || {
            report
                .elected
                .iter()
                .map(|each| &cloud.runs[index(each.run)])
        };
        let mut roots: Vec<_> = runs().map(|run| run.root).collect();
        roots.sort_unstable();
        roots.dedup();
        let is_its_work = |run: &CloudRun| {
            is_of_work(scenario, run, number, task) && has_version_of(scenario, run, number)
        };
        let is_whole = roots.len() == wanted.replicas && runs().all(is_its_work);
        let was_stopped_before = |run: &CloudRun| {
            let is_stop =
                |it: &Status| it.state == State::Stopping && Some(it.since) < process.arrived_at;
            run.statuses.iter().any(is_stop)
        };
        let is_whole = is_whole && !runs().any(was_stopped_before);
        match wanted.goal {
            Goal::Started => is_whole && runs().all(|run| run.is_admitted),
            Goal::Running => is_whole && runs().all(|run| run.now().began_at.is_some()),
            Goal::Succeeded => is_whole && runs().all(has_succeeded),
            // Where no marker shows, a run of the same command just after a failure passes for its retry.
            Goal::Watched => {
                let is_given = |run: &CloudRun| {
                    let is_of = |&given: &usize| {
                        let given = &cloud.runs[given];
                        given.root == run.root || given.marker == run.marker
                    };
                    scenario.platform.hides_markers || process.given.iter().any(is_of)
                };
                runs().count() == process.given.len()
                    && runs().all(|run| has_succeeded(run) && is_given(run))
            }
            Goal::Stopped => {
                let platform = &scenario.platform;
                let may_mistake_retry = platform.hides_markers && platform.retry == Retry::NewRun;
                let can_see_retries = platform.lag <= wanted.timing.list_lag
                    && !process.harm.has_outage
                    && !may_mistake_retry;
                let vanished = vanished_runs(process, report);
                let is_gone = |given: usize| {
                    vanished
                        .iter()
                        .any(|&run| cloud.runs[run].root == cloud.runs[given].root)
                };
                !can_see_retries
                    || process
                        .given
                        .iter()
                        .all(|&run| cloud.last_attempt(run).is_over() || is_gone(run))
            }
        }
    };
    let reports = process
        .summary
        .iter()
        .flat_map(|summary| &summary.reports)
        .enumerate();
    reports
        .filter(|(_, report)| report.outcome == Some(Outcome::Done))
        .all(is_true)
}

pub fn is_failure_explained(scenario: &Scenario, world: &World, number: usize) -> bool {
    let (process, wanted, cloud) = (
        &world.processes[number],
        &scenario.purpose(number).wanted,
        &world.cloud,
    );
    let (harm, summary) = (process.harm, process.summary.as_ref().unwrap());
    let outcomes = summary.reports.iter().flat_map(|it| &it.outcome);
    let failures = outcomes.filter(|it| **it != Outcome::Done).count();
    let at_drain = &process.failures_at_drain;
    let is_drain_explained = match summary.drain_reason {
        // A task that was given up keeps its place.
        None => failures > 0,
        Some(DrainReason::Interrupted) => harm.is_interrupted,
        Some(DrainReason::LostSight) => harm.has_outage,
        Some(DrainReason::Denied) => harm.is_denied,
        Some(DrainReason::Cancelled) => at_drain
            .iter()
            .any(|it| it.outcome == Some(Outcome::Cancelled)),
        Some(DrainReason::TooManyFailures) => wanted
            .max_failures
            .is_some_and(|most| at_drain.len() >= most),
        Some(DrainReason::OverQuota) => {
            scenario.platform.quota < cloud.runs.len() + wanted.replicas
        }
        Some(DrainReason::MarkersHidden) => scenario.platform.hides_markers,
    };
    let is_explained = |report: &Report| {
        let mut elected = report
            .elected
            .iter()
            .map(|each| &cloud.runs[index(each.run)]);
        let has_failed = |run: &CloudRun| {
            // Whoever starts runs starts another for one that the quota has turned away.
            let is_failure = |state| match state {
                State::Ended(Ending::OverQuota) => !wanted.goal.starts_runs(),
                state => state == State::Ended(Ending::Failed),
            };
            run.statuses.iter().any(|status| is_failure(status.state))
        };
        let is_stopped_by_a_person = |run: &CloudRun| {
            run.stopped_by
                .is_some_and(|by| scenario.purpose(by).wanted.goal == Goal::Stopped)
        };
        // By a person, or by a process that had its reasons and was not at its best.
        let is_cancelled_from_outside = |run: &CloudRun| {
            run.stopped_by.is_some_and(|by| {
                is_stopped_by_a_person(run)
                    || !wanted.goal.starts_runs()
                    || is_impaired(scenario, world, by)
                    || is_impaired(scenario, world, number)
                    || !is_lag_short(scenario)
            })
        };
        match &report.outcome {
            Some(Outcome::Done) => true,
            None => is_drain_explained,
            Some(Outcome::Failed) => {
                elected.any(has_failed) || !vanished_runs(process, report).is_empty()
            }
            Some(Outcome::Cancelled) => elected.any(is_cancelled_from_outside),
            Some(Outcome::Clash(run)) => {
                !has_version_of(scenario, &cloud.runs[index(*run)], number)
            }
            Some(Outcome::StartRefused) => harm.has_refused_start,
            Some(Outcome::StartUnconfirmed) => {
                harm.lost_starts >= 4 || (harm.lost_starts > 0 && harm.has_refused_start)
            }
            Some(Outcome::StartAmbiguous(_)) => harm.lost_starts > 0,
            // A person's stop may have come just before its own, or that of its earlier attempt, which met a fault.
            Some(Outcome::GaveWayTooLate(_)) => {
                let earlier = scenario.purpose(number).inherits;
                let impaired = earlier.filter(|&earlier| is_impaired(scenario, world, earlier));
                harm.is_delayed
                    || elected.any(|run| {
                        is_stopped_by_a_person(run)
                            || (impaired.is_some() && run.stopped_by == impaired)
                    })
            }
            Some(Outcome::GivenUp(GiveUp::Interrupted)) => harm.is_interrupted,
            Some(Outcome::GivenUp(GiveUp::Overdue)) => wanted
                .task_limit
                .is_some_and(|limit| summary.ended_at >= process.arrived_at.unwrap() + limit),
            Some(Outcome::GivenUp(GiveUp::LostSight)) => harm.has_outage,
            Some(Outcome::GivenUp(GiveUp::StopRefused)) => harm.has_outage || harm.is_denied,
            Some(Outcome::TooFewReplicas | Outcome::NoTurn) => false,
        }
    };
    summary.reports.iter().chain(at_drain).all(is_explained)
}

pub fn is_stop_allowed(
    scenario: &Scenario,
    world: &World,
    number: usize,
    request: &Effect,
) -> bool {
    let Effect::Stop { task, run, reason } = *request else {
        return true;
    };
    let (runs, purpose) = (&world.cloud.runs, scenario.purpose(number));
    let stopped = &runs[index(run)];
    match purpose.wanted.goal {
        Goal::Watched => false,
        Goal::Stopped => {
            let is_asked_for = |&given: &usize| {
                runs[given].root == stopped.root || runs[given].marker == stopped.marker
            };
            let is_unmarked = scenario.platform.hides_markers;
            is_unmarked || world.processes[number].given.iter().any(is_asked_for)
        }
        _ => {
            let is_own = |marker: Marker| {
                marker.process == number || Some(marker.process) == purpose.inherits
            };
            let is_same_work = |run: &CloudRun| is_of_work(scenario, run, number, task);
            let is_later_copy =
                is_same_work(stopped) && runs[..index(run)].iter().any(is_same_work);
            stopped.marker.is_some_and(is_own) || (is_later_copy && reason.spares_begun_run())
        }
    }
}

/// A duplicate from a start that was sent again takes no second place.
pub fn is_within_limit(scenario: &Scenario, world: &World, process: usize) -> bool {
    let wanted = &scenario.purpose(process).wanted;
    let going_of = |task| {
        let is_its = |run: &&CloudRun| {
            run.marker
                .is_some_and(|it| (it.process, it.task) == (process, task))
        };
        let going = world
            .cloud
            .runs
            .iter()
            .filter(is_its)
            .filter(|run| run.ended_at().is_none());
        going.count().min(wanted.replicas)
    };
    let may_not_see =
        scenario.platform.lag > wanted.timing.list_lag || scenario.platform.hides_markers;
    may_not_see || (0..wanted.tasks).map(going_of).sum::<usize>() <= wanted.max_concurrent
}

pub fn is_its_turn(scenario: &Scenario, world: &World, process: usize) -> bool {
    let step = scenario.purpose(process);
    let has_done_step_before = |run: &CloudRun| {
        let its = run.marker.map(|marker| scenario.purpose(marker.process));
        its.is_some_and(|its| (its.job + 1, its.key) == (step.job, step.key))
            && run.now().state == State::Ended(Ending::Succeeded)
    };
    step.job == 0 || world.cloud.runs.iter().any(has_done_step_before)
}

pub fn has_finished_work(scenario: &Scenario, process: &Process) -> bool {
    let purpose = scenario.purpose(0);
    let is_finished = |report: &Report| match report.outcome {
        Some(Outcome::Done | Outcome::Clash(_)) => true,
        _ => scenario.platform.hides_markers && purpose.wanted.needs_markers,
    };
    process
        .summary
        .as_ref()
        .is_some_and(|summary| summary.reports.iter().all(is_finished))
}

/// Whether a list shows a run, and a poll shows that list, before the run leaves the queue.
fn is_lag_short(scenario: &Scenario) -> bool {
    let platform = &scenario.platform;
    platform.lag + platform.moment < platform.queue && !platform.hides_markers
}

/// Whether the process may not have been there in time to stop a run.
fn is_impaired(scenario: &Scenario, world: &World, number: usize) -> bool {
    let (harm, wanted) = (
        world.processes[number].harm,
        &scenario.purpose(number).wanted,
    );
    let has_lost_run = harm.lost_starts > 0
        && scenario.platform.lag + scenario.platform.moment > wanted.timing.list_lag;
    has_lost_run
        || harm.is_killed
        || harm.is_interrupted
        || harm.is_delayed
        || harm.has_outage
        || harm.has_missed_runs
        || harm.is_overdue
        || (wanted.goal == Goal::Started && wanted.timing.unwaited < scenario.platform.queue)
}

/// The attempts of one replica whose program has begun.
struct Program {
    root: usize,
    marker: Option<Marker>,
    began_at: Time,
    ended_at: Time,
    has_succeeded: bool,
}

/// What the runs of a history that is over have broken, if anything.
pub fn broken_by_runs(scenario: &Scenario, world: &World) -> Option<Property> {
    let runs = &world.cloud.runs;
    let program = |(root, run): (usize, &CloudRun)| {
        let last = world.cloud.last_attempt(root);
        Some(Program {
            root,
            marker: run.marker,
            began_at: run.now().began_at.filter(|_| run.root == root)?,
            ended_at: last.ended_at()?,
            has_succeeded: last.now().state == State::Ended(Ending::Succeeded),
        })
    };
    // Every run is queued for as long, so they begin in this order.
    let programs: Vec<_> = runs.iter().enumerate().filter_map(program).collect();
    programs.iter().enumerate().find_map(|(position, later)| {
        let Marker { process, task, .. } = later.marker?;
        let purpose = scenario.purpose(process);
        let is_same_work = |earlier: &Program| {
            let run = &runs[earlier.root];
            is_of_work(scenario, run, process, task)
                && (!purpose.is_batch || has_version_of(scenario, run, process))
        };
        let earlier = || programs[..position].iter();
        let holders: Vec<_> = earlier()
            .filter(|each| {
                is_same_work(each) && (each.has_succeeded || each.ended_at > later.began_at)
            })
            .collect();
        if holders.len() >= purpose.wanted.replicas {
            // Nobody can tell whose an unmarked run is. Without a key, that is only a warning of the provider's.
            if scenario.platform.hides_markers
                && purpose.wanted.is_shared
                && !purpose.wanted.needs_markers
            {
                return None;
            }
            let says_so = |report: &Report| report.double.is_some() || !report.unstopped.is_empty();
            return judge_collision(scenario, world, later, &holders, says_so);
        }
        let beside: Vec<_> = earlier()
            .filter(|each| scenario.job_of(&runs[each.root]) == purpose.job)
            .filter(|each| !is_same_work(each) && each.ended_at > later.began_at)
            .collect();
        if purpose.wanted.is_exclusive && !beside.is_empty() {
            return judge_collision(scenario, world, later, &[], |report| {
                report.overlap.is_some()
            });
        }
        None
    })
}

/// `later` should not have begun. Its own process could have stopped it, and so could those of the `holders`.
fn judge_collision(
    scenario: &Scenario,
    world: &World,
    later: &Program,
    holders: &[&Program],
    says_so: fn(&Report) -> bool,
) -> Option<Property> {
    let Marker { process, task, .. } = later.marker?;
    let is_watching = |number: usize| {
        let has_left = world.processes[number]
            .summary
            .as_ref()
            .is_some_and(|it| it.ended_at < later.began_at);
        scenario.purpose(number).waits_to_the_end()
            && !is_impaired(scenario, world, number)
            && !has_left
    };
    // It looks for contenders until its own run has begun.
    let could_stop_it = |holder: &&Program| {
        let is_listed_in_time =
            world.cloud.runs[later.root].created_at() + scenario.platform.lag < holder.began_at;
        is_listed_in_time && holder.marker.is_some_and(|it| is_watching(it.process))
    };
    let was_preventable = !is_impaired(scenario, world, process)
        || (holders.len() == 1 && holders.iter().any(could_stop_it));
    if is_lag_short(scenario) && was_preventable {
        return Some(Property::NothingIsDoubled);
    }

    let purpose = scenario.purpose(process);
    let summary = world.processes[process].summary.as_ref()?;
    let report = &summary.reports[task];
    // It has said that it did not see the work through, or could not check.
    let has_seen_the_end = matches!(
        report.outcome,
        Some(Outcome::Done | Outcome::Failed | Outcome::Cancelled)
    );
    let has_doubts = !has_seen_the_end
        || !summary.has_checked
        || summary.drain_reason == Some(DrainReason::MarkersHidden);
    let is_quiet = purpose.waits_to_the_end() && !says_so(report) && !has_doubts;
    is_quiet.then_some(Property::SurvivorReports)
}
