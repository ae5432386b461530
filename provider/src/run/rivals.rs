//! How a start stands among the job's other starts. No I/O.
//!
//! The API has no lock. But a run waits seconds in the queue and can be stopped there, and every process sees
//! the same timestamps. So all come to the same ranking, and those that are behind give way.

use std::collections::BTreeMap;

use jiff::Timestamp;
use scaleway::runs::Run;
use uuid::Uuid;

use super::{
    Options, history::contains, marker::Marker, retry::may_be_retried, verdict::succeeded,
    watch::is_going,
};

/// All the runs of one marker, oldest first. A run with none is a start by itself.
struct Start<'a>(Vec<&'a Run>);

/// The earliest comes first.
type Rank = Option<(Option<Timestamp>, Uuid)>;

fn rank<'a>(runs: impl IntoIterator<Item = &'a Run>) -> Rank {
    runs.into_iter().map(|run| (run.created_at, run.id)).min()
}

impl<'a> Start<'a> {
    fn rank(&self) -> Rank {
        rank(self.0.iter().copied())
    }

    /// The newest of its runs that `wanted` picks. Where a retry is a run of its own, that is the retry.
    fn find(&self, wanted: impl Fn(&Run) -> bool) -> Option<&'a Run> {
        self.0.iter().copied().rfind(|run| wanted(run))
    }
}

/// What a start has to do about its rivals.
#[derive(Debug)]
pub enum Standing<'a> {
    /// Nothing stands in its way. Later starts under its key have these runs, which have not begun.
    Ahead { to_stop: Vec<&'a Run> },
    /// An earlier start under its key has this run, which does the work.
    BehindOnKey(&'a Run),
    /// It is exclusive, and this run goes first.
    BehindInTurn(&'a Run),
    /// It was stopped before it began, as by an earlier start under its key that has since been cancelled too.
    StoppedByRival,
}

/// One start, and what a list shows of the job.
pub struct Field<'a> {
    pub marker: &'a Marker,
    pub options: &'a Options,
    /// How many retries the job allows.
    pub retries: i64,
    /// The start's own runs.
    pub own: &'a [Run],
    /// The job's newest runs just before the start.
    pub before: &'a [Run],
    /// The job's runs since then, in every state.
    pub listed: &'a [Run],
}

impl<'a> Field<'a> {
    /// Whether the start may go ahead.
    pub fn standing(&self) -> Standing<'a> {
        let (same_key, others) = self.other_starts();
        let own_rank = rank(self.own);
        let (earlier, later): (Vec<_>, Vec<_>) = same_key
            .into_iter()
            .partition(|start| start.rank() < own_rank);

        for start in &earlier {
            if let Some(run) = self.holding_run(start) {
                return Standing::BehindOnKey(run);
            }
        }
        if self.own.iter().all(Run::is_cancelled) {
            let had_rival = earlier
                .iter()
                .any(|start| start.find(|run| !contains(self.before, run)).is_some());
            if had_rival && !self.own.iter().any(Run::has_begun) {
                return Standing::StoppedByRival;
            }
        }
        if !self.own.iter().any(is_going) {
            return Standing::Ahead {
                to_stop: Vec::new(),
            };
        }
        if self.options.exclusive
            && let Some(run) = others.iter().find_map(|start| self.goes_first(start))
        {
            return Standing::BehindInTurn(run);
        }
        let to_stop = later
            .iter()
            .filter(|start| start.find(Run::has_begun).is_none())
            .filter_map(|start| start.find(is_going));
        Standing::Ahead {
            to_stop: to_stop.collect(),
        }
    }

    /// A run of another start under the key whose program began too. A try that had ended badly before the
    /// other was made doubles nothing.
    pub fn double(&self) -> Option<&'a Run> {
        let (same_key, _) = self.other_starts();
        let own: Vec<&Run> = self.own.iter().collect();
        if !self.own.iter().any(Run::has_begun) {
            return None;
        }
        same_key
            .iter()
            .filter(|start| !self.failed_before(&start.0, &own))
            .filter(|start| !self.failed_before(&own, &start.0))
            .find_map(|start| start.find(Run::has_begun))
    }

    /// A run of another start whose program has been going at the same time as one of this start's.
    pub fn overlap(&self) -> Option<&'a Run> {
        let (_, others) = self.other_starts();
        let overlaps = |other: &Run| self.own.iter().any(|own| overlap(own, other));
        others.iter().find_map(|start| start.find(overlaps))
    }

    /// The other starts by rank: those under the same key, and the rest.
    fn other_starts(&self) -> (Vec<Start<'a>>, Vec<Start<'a>>) {
        let own_markers: Vec<_> = self.own.iter().filter_map(Marker::on).collect();
        let mut by_marker: BTreeMap<String, Vec<&Run>> = BTreeMap::new();
        for run in self.listed {
            let marker = Marker::on(run);
            if !contains(self.own, run) && marker.is_none_or(|text| !own_markers.contains(&text)) {
                let name = marker.map_or_else(|| run.id.to_string(), str::to_owned);
                by_marker.entry(name).or_default().push(run);
            }
        }
        let mut starts = Vec::new();
        for mut runs in by_marker.into_values() {
            runs.sort_by_key(|run| run.created_at);
            starts.push(Start(runs));
        }
        starts.sort_by_key(Start::rank);
        starts
            .into_iter()
            .partition(|start| start.find(|run| self.marker.shares_key_with(run)).is_some())
    }

    /// The run by which an earlier start holds the key, unless that was cancelled or was over before this one.
    fn holding_run(&self, start: &Start<'a>) -> Option<&'a Run> {
        let made_at = self.own.iter().filter_map(|run| run.created_at).min();
        let has_just_failed = |run: &Run| {
            let was_seen_ended = self
                .before
                .iter()
                .any(|seen| seen.id == run.id && seen.has_ended());
            let is_news = run.ended_at() > made_at || may_be_retried(run, self.retries);
            run.has_ended() && !run.is_cancelled() && !was_seen_ended && is_news
        };
        let newest = start.0.last().copied();
        start
            .find(|run| self.has_succeeded(run))
            .or_else(|| start.find(|run| !run.has_ended() && !run.is_cancelled()))
            .or_else(|| newest.filter(|run| has_just_failed(run)))
    }

    /// The run of `start` to which an exclusive one has to give way. Only a later one that is marked exclusive,
    /// and has not begun, gives way itself.
    fn goes_first(&self, start: &Start<'a>) -> Option<&'a Run> {
        let run = start.find(|run| {
            let is_stopping_program = !run.has_ended() && run.has_begun();
            let awaits_retry = may_be_retried(run, self.retries) && !contains(self.before, run);
            is_going(run) || is_stopping_program || awaits_retry
        })?;
        // If lists show no markers, two exclusive runs must not both give way.
        let shows_markers = self.listed.iter().any(|each| self.marker.is_on(each));
        let gives_way = start.rank() > rank(self.own)
            && start.find(Run::has_begun).is_none()
            && (Marker::says_exclusive(run) || !shows_markers);
        if gives_way { None } else { Some(run) }
    }

    /// Whether all of `runs` had ended, and none well, when the first of `next` was made.
    fn failed_before(&self, runs: &[&Run], next: &[&Run]) -> bool {
        let made_at = next.iter().filter_map(|run| run.created_at).min();
        runs.iter()
            .all(|run| run.has_ended() && !self.has_succeeded(run) && run.ended_at() <= made_at)
    }

    fn has_succeeded(&self, run: &Run) -> bool {
        succeeded(run, &self.options.success_exit_codes)
    }
}

fn overlap(one: &Run, other: &Run) -> bool {
    let began_before_end_of = |run: &Run, rest: &Run| {
        let began = run.started_at.or(run.created_at);
        run.has_begun() && rest.ended_at().is_none_or(|end| began < Some(end))
    };
    began_before_end_of(one, other) && began_before_end_of(other, one)
}
