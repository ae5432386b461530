//! Processes and the cloud, and all that can happen to them next.

use std::{mem, sync::Arc, time::Duration};

use engine::{Effect, Engine, Goal, Input, Question, StartFailure, State, Time};

use crate::{
    cloud::{Cloud, CloudRun, Marker, Platform, Status},
    process::{Cue, Eyes, Message, Process, Purpose, index},
    properties::{self, Property},
};

/// No history takes this long, unless a process never ends.
const FOREVER: Duration = Duration::from_secs(1500);
/// How many applies may follow the last fault.
const RECOVERIES: usize = 2;

/// All that is fixed before a history begins.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Scenario {
    pub platform: Platform,
    pub purposes: Vec<Purpose>,
    /// When the job's schedule fires, if it does.
    pub firing: Option<Time>,
    pub faults: u8,
    pub bug: Option<Bug>,
}

impl Scenario {
    /// The applies after the last fault do the work of the first process.
    pub fn purpose(&self, process: usize) -> &Purpose {
        self.purposes.get(process).unwrap_or(&self.purposes[0])
    }

    /// A schedule's run is of the first job.
    pub fn job_of(&self, run: &CloudRun) -> u8 {
        run.marker
            .map_or(0, |marker| self.purpose(marker.process).job)
    }
}

/// A deliberate mistake in the driver, which the checker has to find.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Bug {
    TakesFailureForSuccess,
    DropsStops,
    KeepsQuietOfDoubles,
    IgnoresKeys,
    AllowsOneMore,
    NeverSeesStopsEnd,
    InventsRefusals,
    TakesLostAnswerForRefusal,
    GoesOnAfterFailure,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fault {
    /// The request never arrives.
    Lost,
    /// It takes effect, and its answer is lost.
    AnswerLost,
    /// Its answer is lost, and it takes effect a moment later.
    Late,
    /// It takes effect, and is answered a moment later.
    Slow,
    /// A start is refused.
    Refused,
    /// The process is killed before the request leaves.
    Kill,
    /// Ctrl-C comes before the request leaves.
    CtrlC,
    /// No request arrives for this many seconds.
    Outage(u16),
    /// For this many seconds, runs answer 404.
    NotFound(u16),
    /// It is refused, as any other of its kind would be.
    Denied,
    /// As Ctrl-C, but the runs are to go on.
    HangUp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    /// The process's next message that is due is dealt with.
    Serve(usize, Option<Fault>),
    /// Time goes on to the next event.
    Wait,
    /// Faults have ceased, and all is quiet. Applies follow, one after the other.
    Recover,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct World {
    pub now: Time,
    pub cloud: Cloud,
    pub processes: Vec<Arc<Process>>,
    /// Requests that have been given up, and are yet to take effect.
    late: Vec<(Time, usize, Effect)>,
    has_fired: bool,
    pub faults_left: u8,
    is_recovering: bool,
    pub is_over: bool,
    /// The first that was broken.
    pub broken: Option<Property>,
}

impl World {
    pub fn new(scenario: &Scenario) -> Self {
        let mut world = Self {
            now: Time::ZERO,
            cloud: Cloud::default(),
            processes: vec![Arc::default(); scenario.purposes.len()],
            late: Vec::new(),
            has_fired: false,
            faults_left: scenario.faults,
            is_recovering: false,
            is_over: false,
            broken: None,
        };
        world.advance(scenario, Time::ZERO);
        world
    }

    /// What can happen next, with no fault.
    pub fn actions(&self, scenario: &Scenario) -> Vec<Action> {
        if self.is_over || self.broken.is_some() {
            return Vec::new();
        }
        let due = (0..self.processes.len()).filter(|&number| self.due_message(number).is_some());
        let mut actions: Vec<_> = due.map(|number| Action::Serve(number, None)).collect();
        if actions.is_empty() {
            actions.push(
                self.next_event(scenario)
                    .map_or(Action::Recover, |_| Action::Wait),
            );
        }
        actions
    }

    /// The faults that can befall the process's next message.
    pub fn faults(&self, number: usize) -> &'static [Fault] {
        use Fault::*;
        match self.next_message(number).filter(|_| self.faults_left > 0) {
            Some(Message::Request(Effect::Start { .. })) => {
                &[Lost, AnswerLost, Late, Slow, Refused]
            }
            Some(Message::Request(Effect::Stop { .. })) => &[Lost, AnswerLost, Late, Kill],
            Some(Message::Request(_)) => &[Lost, Slow, Kill, CtrlC],
            _ => &[],
        }
    }

    fn due_message(&self, number: usize) -> Option<usize> {
        self.processes[number]
            .messages
            .iter()
            .position(|(due, _)| *due <= self.now)
    }

    pub fn next_message(&self, number: usize) -> Option<&Message> {
        Some(&self.processes[number].messages[self.due_message(number)?].1)
    }

    /// When the process arrives, if it is yet to and has had its cue.
    fn arrival(&self, scenario: &Scenario, number: usize) -> Option<Time> {
        let purpose = scenario.purpose(number);
        let has_succeeded = |other: usize| self.processes[other].has_succeeded();
        let has_cue = match purpose.waits_for {
            Cue::Nothing => true,
            Cue::Success(other) if scenario.bug == Some(Bug::GoesOnAfterFailure) => {
                has_succeeded(other).is_some()
            }
            Cue::Success(other) => has_succeeded(other) == Some(true),
            Cue::FailureOfEither(one, other) => {
                [one, other].map(has_succeeded).contains(&Some(false))
            }
        };
        (has_cue && self.processes[number].arrived_at.is_none())
            .then(|| purpose.arrives_at.max(self.now))
    }

    fn next_event(&self, scenario: &Scenario) -> Option<Time> {
        let of_processes = self
            .processes
            .iter()
            .enumerate()
            .flat_map(|(number, process)| {
                let arrival = self.arrival(scenario, number);
                process
                    .messages
                    .iter()
                    .map(|(due, _)| *due)
                    .chain(process.wakes_at)
                    .chain(arrival)
            });
        let firing = scenario.firing.filter(|_| !self.has_fired);
        let late = self.late.iter().map(|(due, ..)| *due);
        of_processes
            .chain(late)
            .chain(firing)
            .chain(self.cloud.next_event())
            .min()
    }

    pub fn take(&mut self, scenario: &Scenario, action: Action) {
        match action {
            Action::Serve(number, fault) => self.serve(scenario, number, fault),
            Action::Wait => self.advance(scenario, self.next_event(scenario).unwrap()),
            Action::Recover => self.recover(scenario),
        }
    }

    fn require(&mut self, property: Property, holds: bool) {
        if !holds {
            self.broken.get_or_insert(property);
        }
    }

    fn process(&mut self, number: usize) -> &mut Process {
        Arc::make_mut(&mut self.processes[number])
    }

    fn eyes<'a>(&'a self, scenario: &'a Scenario, number: usize) -> Eyes<'a> {
        Eyes {
            scenario,
            cloud: &self.cloud,
            number,
            process: &self.processes[number],
            now: self.now,
        }
    }

    fn advance(&mut self, scenario: &Scenario, now: Time) {
        self.now = now;
        self.require(Property::WorkIsFinished, now < FOREVER);
        self.cloud
            .advance(&scenario.platform, now, !self.is_recovering);
        if !self.has_fired && scenario.firing.is_some_and(|at| at <= now) {
            self.has_fired = true;
            self.cloud.start(&scenario.platform, now, None, 1);
        }
        for (due, number, effect) in mem::take(&mut self.late) {
            match due <= now {
                true => drop(self.apply(scenario, number, &effect)),
                false => self.late.push((due, number, effect)),
            }
        }
        for number in 0..self.processes.len() {
            if self.arrival(scenario, number).is_some_and(|at| at <= now) {
                self.arrive(scenario, number);
            } else if self.processes[number].wakes_at.is_some_and(|at| at <= now) {
                self.process(number).wakes_at = None;
                self.step(scenario, number, Input::Tick);
            }
        }
    }

    fn arrive(&mut self, scenario: &Scenario, number: usize) {
        let mut wanted = scenario.purpose(number).wanted.clone();
        wanted.max_concurrent = wanted
            .max_concurrent
            .saturating_add(usize::from(scenario.bug == Some(Bug::AllowsOneMore)));
        if self.is_recovering {
            wanted.task_limit = None;
        }
        let is_unfinished =
            |(_, status): &(usize, Status)| !matches!(status.state, State::Ended(_));
        let mut given: Vec<_> = self
            .eyes(scenario, number)
            .list()
            .filter(is_unfinished)
            .map(|(run, _)| run)
            .collect();
        given.truncate(match wanted.goal {
            Goal::Stopped => usize::MAX,
            Goal::Watched => 1,
            _ => 0,
        });
        let history = Question {
            lists: true,
            ..Question::default()
        };
        let now = self.now;
        let process = self.process(number);
        process.arrived_at = Some(now);
        process.given = given;
        process.engine = Some(Engine::new(
            wanted,
            now + scenario.purpose(number).clock_skew,
        ));
        let history = self.eyes(scenario, number).poll(&history);
        self.step(scenario, number, Input::Polled(history));
    }

    fn step(&mut self, scenario: &Scenario, number: usize, input: Input) {
        let now = self.now;
        let process = self.process(number);
        process.step(scenario.purpose(number), now, input);
        if let Some(summary) = &mut process.summary {
            if scenario.bug == Some(Bug::KeepsQuietOfDoubles) {
                summary
                    .reports
                    .iter_mut()
                    .for_each(|report| report.double = None);
            }
            self.require(
                Property::DoneOnlyIfSucceeded,
                properties::is_success_true(scenario, self, number),
            );
            self.require(
                Property::FailureIsExplained,
                properties::is_failure_explained(scenario, self, number),
            );
        } else {
            let process = &self.processes[number];
            self.require(
                Property::WorkIsFinished,
                process.wakes_at.is_some() || !process.messages.is_empty(),
            );
        }
    }

    fn serve(&mut self, scenario: &Scenario, number: usize, fault: Option<Fault>) {
        let (now, moment) = (self.now, scenario.platform.moment);
        self.faults_left -= u8::from(fault.is_some());
        let due = self.due_message(number).unwrap();
        let process = self.process(number);
        match fault {
            Some(Fault::Kill) => {
                process.harm.is_killed = true;
                return process.end();
            }
            Some(fault @ (Fault::CtrlC | Fault::HangUp)) => {
                process.harm.is_interrupted = true;
                if let (_, Message::Request(start @ Effect::Start { .. })) = &process.messages[due]
                {
                    process.messages[due].1 =
                        Message::Answer(failure(start, StartFailure::NeverSent));
                }
                let interruption = Input::Interrupted {
                    may_stop_runs: fault == Fault::CtrlC,
                    within: scenario.purpose(number).wanted.timing.stop_window,
                };
                return self.step(scenario, number, interruption);
            }
            Some(Fault::NotFound(seconds)) => {
                process.misses_runs_until = now + Duration::from_secs(seconds.into());
                return;
            }
            Some(Fault::Denied) => process.harm.is_denied = true,
            Some(Fault::Outage(seconds)) => {
                process.harm.has_outage = true;
                process.outage_ends_at = now + Duration::from_secs(seconds.into());
            }
            _ => {}
        }
        let request = match process.messages.remove(due).unwrap().1 {
            Message::Answer(answer) => return self.step(scenario, number, answer),
            Message::Request(request) => request,
        };
        let fault = if now < process.outage_ends_at {
            Some(Fault::Lost)
        } else {
            fault
        };
        match (fault, &request) {
            (None, _) => {}
            (Some(Fault::Refused | Fault::Denied), Effect::Start { .. }) => {
                process.harm.has_refused_start = true
            }
            (Some(Fault::Lost | Fault::AnswerLost | Fault::Late), Effect::Start { .. }) => {
                process.harm.lost_starts += 1
            }
            (Some(_), _) => process.harm.is_delayed = true,
        }

        let is_allowed = properties::is_stop_allowed(scenario, self, number, &request);
        self.require(Property::StopsOnlyItsOwn, is_allowed);
        let answer = match fault {
            Some(Fault::Lost) => failure(&request, StartFailure::Lost),
            Some(Fault::Refused) => failure(&request, StartFailure::Refused),
            Some(Fault::Denied) => failure(&request, StartFailure::Denied),
            Some(Fault::AnswerLost) => {
                self.apply_unless_spared(scenario, number, &request);
                match scenario.bug {
                    Some(Bug::TakesLostAnswerForRefusal) => {
                        failure(&request, StartFailure::Refused)
                    }
                    _ => failure(&request, StartFailure::Lost),
                }
            }
            Some(Fault::Late) => {
                if !self.is_spared(&request) {
                    self.late.push((now + moment, number, request.clone()));
                }
                failure(&request, StartFailure::Lost)
            }
            _ => {
                let started = self.apply_unless_spared(scenario, number, &request);
                self.answer(scenario, number, &request, started)
            }
        };
        match fault {
            Some(Fault::Slow) => self
                .process(number)
                .messages
                .push_back((now + moment, Message::Answer(answer))),
            _ => self.step(scenario, number, answer),
        }
    }

    /// The driver reads a run before it sends such a stop.
    fn is_spared(&self, request: &Effect) -> bool {
        matches!(request, Effect::Stop { run, reason, .. }
            if reason.spares_begun_run() && self.cloud.runs[index(*run)].now().began_at.is_some())
    }

    fn apply_unless_spared(
        &mut self,
        scenario: &Scenario,
        number: usize,
        request: &Effect,
    ) -> Option<Vec<usize>> {
        match self.is_spared(request) {
            true => Some(Vec::new()),
            false => self.apply(scenario, number, request),
        }
    }

    /// Gives the runs that it made, or `None` if it is refused.
    fn apply(
        &mut self,
        scenario: &Scenario,
        process: usize,
        request: &Effect,
    ) -> Option<Vec<usize>> {
        match *request {
            Effect::Start { .. } if scenario.bug == Some(Bug::InventsRefusals) => None,
            Effect::Start {
                task,
                number,
                replicas,
            } => {
                let marker = Marker {
                    process,
                    task,
                    number,
                };
                let runs = self
                    .cloud
                    .start(&scenario.platform, self.now, Some(marker), replicas);
                self.require(
                    Property::KeepsToMaxConcurrent,
                    properties::is_within_limit(scenario, self, process),
                );
                self.require(
                    Property::StepsAreInOrder,
                    properties::is_its_turn(scenario, self, process),
                );
                runs
            }
            Effect::Stop { run, .. } if scenario.bug != Some(Bug::DropsStops) => self
                .cloud
                .stop(&scenario.platform, self.now, index(run), process)
                .then(Vec::new),
            _ => Some(Vec::new()),
        }
    }

    fn answer(
        &mut self,
        scenario: &Scenario,
        number: usize,
        request: &Effect,
        made: Option<Vec<usize>>,
    ) -> Input {
        let Some(made) = made else {
            let is_invented = scenario.bug == Some(Bug::InventsRefusals);
            return failure(
                request,
                if is_invented {
                    StartFailure::Refused
                } else {
                    StartFailure::OverQuota
                },
            );
        };
        if scenario.platform.hides_markers {
            self.process(number).started.extend(&made);
        }
        let eyes = self.eyes(scenario, number);
        match *request {
            Effect::Start { task, .. } => Input::Started {
                task,
                answer: Ok(made.iter().map(|&run| eyes.read(run).run).collect()),
            },
            Effect::Stop { task, run, .. } => Input::Stopped {
                task,
                run: eyes.read(index(run)).run,
            },
            Effect::Poll(ref question) => Input::Polled(eyes.poll(question)),
            Effect::WakeAt(_) | Effect::Done => unreachable!(),
        }
    }

    fn recover(&mut self, scenario: &Scenario) {
        self.is_over = true;
        if let Some(broken) = properties::broken_by_runs(scenario, self) {
            return self.require(broken, false);
        }
        let mut later = self.clone();
        (later.is_over, later.is_recovering, later.faults_left) = (false, true, 0);
        let is_finished =
            |world: &Self| properties::has_finished_work(scenario, world.processes.last().unwrap());
        for _ in 0..RECOVERIES {
            later.processes.push(Arc::default());
            later.advance(scenario, later.now);
            while let Some(&action) = later
                .actions(scenario)
                .first()
                .filter(|action| **action != Action::Recover)
            {
                later.take(scenario, action);
            }
            if later.broken.is_some() || is_finished(&later) {
                break;
            }
            // The first may have met a list from the time of the faults. The second does not.
            later.now += scenario.platform.lag;
        }
        let broken = later
            .broken
            .or(properties::broken_by_runs(scenario, &later));
        self.broken = broken.or((!is_finished(&later)).then_some(Property::WorkIsFinished));
        if self.broken.is_some() {
            (self.cloud, self.processes) = (later.cloud, later.processes);
        }
    }

    /// What the action is, in words.
    pub fn describe(&self, action: Action) -> Option<String> {
        let Action::Serve(number, fault) = action else {
            return (action == Action::Recover)
                .then(|| "All is quiet, and applies follow with no fault.".to_owned());
        };
        let what = match self.next_message(number)? {
            Message::Request(Effect::Start { task, replicas, .. }) => {
                format!("starts {replicas} run(s) of task {task}")
            }
            Message::Request(Effect::Stop { run, reason, .. }) => {
                let reason = format!("{reason:?}");
                format!("stops run {} ({})", index(*run), reason.split('(').next()?)
            }
            Message::Request(_) if fault.is_some() => "polls".to_owned(),
            _ => return None,
        };
        let fault = fault
            .map(|fault| format!(": {fault:?}"))
            .unwrap_or_default();
        Some(format!(
            "At {:?}, process {number} {what}{fault}.",
            self.now
        ))
    }

    /// The runs and the outcomes, in words.
    pub fn describe_end(&self) -> Vec<String> {
        let runs = self.cloud.runs.iter().enumerate().map(|(index, run)| {
            let owner = run.marker.map_or("the schedule".to_owned(), |it| {
                format!("process {}, task {}", it.process, it.task)
            });
            let states: Vec<_> = run
                .statuses
                .iter()
                .map(|it| format!("{:?} at {:?}", it.state, it.since))
                .collect();
            format!("Run {index} of {owner}: {}.", states.join(", "))
        });
        let outcomes = self
            .processes
            .iter()
            .enumerate()
            .filter_map(|(number, process)| {
                let summary = process.summary.as_ref()?;
                let reports = summary.reports.iter().map(|report| {
                    let double = if report.double.is_some() {
                        " and a double"
                    } else {
                        ""
                    };
                    let overlap = if report.overlap.is_some() {
                        " and an overlap"
                    } else {
                        ""
                    };
                    let outcome = report
                        .outcome
                        .as_ref()
                        .map_or("nothing".to_owned(), |it| format!("{it:?}"));
                    format!("{outcome}{double}{overlap}")
                });
                let reports = reports.collect::<Vec<_>>().join(", ");
                Some(format!(
                    "At {:?}, process {number} has reported: {reports}.",
                    summary.ended_at
                ))
            });
        runs.chain(outcomes).collect()
    }
}

fn failure(request: &Effect, of_start: StartFailure) -> Input {
    match *request {
        Effect::Start { task, .. } => Input::Started {
            task,
            answer: Err(of_start),
        },
        Effect::Stop { task, run, .. } => Input::StopFailed {
            task,
            run,
            may_pass: of_start != StartFailure::Denied,
        },
        _ => Input::PollFailed,
    }
}
