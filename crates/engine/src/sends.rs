//! The start requests of one task, and what is known of those whose answers were lost.

use uuid::Uuid;

use crate::{Outcome, Run, ServerTime, Start, Time, Timing, tracked::Tracked};

/// How many starts of a task may be lost without a trace.
const MOST_LOST: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Fate {
    InFlight,
    /// Its answer was lost then, and lists are being given time to show its runs.
    Lost(Time),
    /// No list has shown a run in that time. It may have been sent again since.
    Traceless,
}

/// A start whose runs have not all been seen.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Unconfirmed {
    /// `None` for that of an earlier apply.
    number: Option<u32>,
    replicas: usize,
    sent_at: Time,
    /// The job's newest run just before.
    after: Option<ServerTime>,
    fate: Fate,
}

impl Unconfirmed {
    fn made(&self, run: &Run) -> bool {
        match run.start {
            Start::Sent(number) => self.number == Some(number),
            Start::Inherited(_) => self.number.is_none(),
            Start::Foreign(_) | Start::Unmarked => false,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Sends {
    count: u32,
    pub last_sent_at: Option<Time>,
    unconfirmed: Vec<Unconfirmed>,
    /// Whether a start has followed one that left no trace, so that lists may be hiding a duplicate.
    pub has_resent: bool,
    /// Whether such a start was refused, and no more are to be sent.
    is_exhausted: bool,
    /// The unmarked runs that have appeared since a start whose answer was lost.
    suspects: Vec<Uuid>,
}

impl Sends {
    /// Those of a resource whose last apply lost a start.
    pub fn after_lost_start(replicas: usize, now: Time) -> Self {
        let lost = Unconfirmed {
            number: None,
            replicas,
            sent_at: now,
            after: None,
            fate: Fate::Lost(now),
        };
        Self {
            unconfirmed: vec![lost],
            ..Self::default()
        }
    }

    /// Notes a start that is about to go out, and gives its number.
    pub fn send(&mut self, replicas: usize, now: Time, after: Option<ServerTime>) -> u32 {
        self.count += 1;
        self.last_sent_at = Some(now);
        self.has_resent |= !self.unconfirmed.is_empty();
        self.unconfirmed.push(Unconfirmed {
            number: Some(self.count),
            replicas,
            sent_at: now,
            after,
            fate: Fate::InFlight,
        });
        self.count
    }

    /// The start in flight has been answered or refused. Gives how many runs it asked for.
    pub fn answered(&mut self) -> usize {
        let replicas = self.unconfirmed.pop().map_or(0, |send| send.replicas);
        self.unconfirmed.shrink_to_fit();
        replicas
    }

    /// The answer to the start in flight is lost.
    pub fn lost(&mut self, now: Time) {
        if let Some(send) = self.unconfirmed.last_mut() {
            send.fate = Fate::Lost(now);
        }
    }

    /// The start in flight was refused, perhaps just because an earlier one took effect. That gets more time to show.
    /// False if there is none.
    pub fn refused(&mut self, now: Time) -> bool {
        self.answered();
        self.lost(now);
        self.is_exhausted = !self.unconfirmed.is_empty();
        self.is_exhausted
    }

    /// When the start that made `run` was sent, if no answer has shown its runs.
    pub fn sent_at(&self, run: &Run) -> Option<Time> {
        let send = self
            .unconfirmed
            .iter()
            .find(|send| send.number.is_some() && send.made(run));
        send.map(|send| send.sent_at)
    }

    /// Takes note of a listed run that shows no marker.
    pub fn suspect(&mut self, run: &Run) {
        let may_have_made = |send: &Unconfirmed| {
            send.number.is_some()
                && send.fate != Fate::InFlight
                && Some(run.created_at) > send.after
        };
        if self.unconfirmed.iter().any(may_have_made) && !self.suspects.contains(&run.id) {
            self.suspects.push(run.id);
        }
    }

    /// Takes in a list that was asked for at `listed_at`, and with which the task has these `runs`.
    pub fn confirm(&mut self, runs: &[Tracked], listed_at: Time, timing: &Timing) {
        self.unconfirmed.retain_mut(|send| {
            let found = runs.iter().filter(|known| send.made(&known.run)).count();
            match send.fate {
                Fate::InFlight => true,
                _ if found >= send.replicas => false,
                Fate::Lost(since) if listed_at < since + timing.list_lag => true,
                _ => {
                    send.fate = Fate::Traceless;
                    found == 0 && send.number.is_some()
                }
            }
        });
    }

    pub fn is_in_flight(&self) -> bool {
        self.unconfirmed
            .last()
            .is_some_and(|send| send.fate == Fate::InFlight)
    }

    /// Whether lists are being given time to show the runs of a lost start.
    pub fn is_searching(&self) -> bool {
        self.unconfirmed
            .iter()
            .any(|send| matches!(send.fate, Fate::Lost(_)))
    }

    /// How many runs the start that is in flight or searched for may make.
    pub fn expected_runs(&self) -> usize {
        let open = self
            .unconfirmed
            .iter()
            .filter(|send| send.fate != Fate::Traceless);
        open.map(|send| send.replicas).sum()
    }

    pub fn has_unconfirmed(&self) -> bool {
        !self.unconfirmed.is_empty()
    }

    /// The runs of which one may be that of a start which left no other trace.
    pub fn ambiguity(&self) -> Option<Outcome> {
        let is_traceless = self
            .unconfirmed
            .iter()
            .any(|send| send.fate == Fate::Traceless);
        (is_traceless && !self.suspects.is_empty())
            .then(|| Outcome::StartAmbiguous(self.suspects.clone()))
    }

    /// Whether starts have left no trace, and no more may be sent.
    pub fn is_spent(&self) -> bool {
        self.has_unconfirmed()
            && self.expected_runs() == 0
            && (self.is_exhausted || self.unconfirmed.len() >= MOST_LOST)
    }
}
