//! What runs have written. It outlives the runs and their jobs.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use jiff::Timestamp;
use serde::Serialize;
use uuid::Uuid;

use super::definition::Definition;
use crate::clock::{DAY, after, before};

pub const RETENTION_DAYS: u32 = 7;
/// A longer line is split, in bytes.
pub const LONGEST_LINE: usize = 16384;
/// How many characters of output a failed run's `error_message` holds.
const TAIL: usize = 2048;

/// The log of each run, in the order of their first lines.
pub struct Logs {
    runs: IndexMap<Uuid, RunLog>,
    lines_per_run: usize,
}

pub struct RunLog {
    pub run_id: Uuid,
    pub job: Arc<Definition>,
    /// Oldest first, no two at the same time.
    pub lines: VecDeque<Line>,
}

pub struct Line {
    pub at: Timestamp,
    pub stream: Stream,
    pub text: String,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Stream {
    Stdout,
    Stderr,
}

impl Logs {
    pub fn keeping(lines_per_run: usize) -> Self {
        Self {
            runs: IndexMap::new(),
            lines_per_run,
        }
    }

    pub fn append(
        &mut self,
        run_id: Uuid,
        job: &Arc<Definition>,
        stream: Stream,
        mut text: &str,
        at: Timestamp,
    ) {
        let log = self.runs.entry(run_id).or_insert_with(|| RunLog {
            run_id,
            job: Arc::clone(job),
            lines: VecDeque::new(),
        });
        loop {
            let (piece, rest) = text.split_at(text.floor_char_boundary(LONGEST_LINE));
            let earliest = log
                .lines
                .back()
                .map(|last| after(last.at, Duration::from_nanos(1)));
            log.lines.push_back(Line {
                at: earliest.map_or(at, |earliest| earliest.max(at)),
                stream,
                text: piece.to_owned(),
            });
            if log.lines.len() > self.lines_per_run {
                log.lines.pop_front();
            }
            if rest.is_empty() {
                break;
            }
            text = rest;
        }
    }

    pub fn text_of(&self, run_id: Uuid) -> Vec<String> {
        let lines = self
            .runs
            .get(&run_id)
            .into_iter()
            .flat_map(|log| &log.lines);
        lines.map(|line| line.text.clone()).collect()
    }

    /// The end of what a run has written `since` a time, as its `error_message` gives it.
    pub fn tail(&self, run_id: Uuid, since: Timestamp) -> String {
        let lines = self
            .runs
            .get(&run_id)
            .into_iter()
            .flat_map(|log| &log.lines);
        let lines = lines.filter(|line| line.at >= since);
        let output = lines
            .map(|line| line.text.as_str())
            .collect::<Vec<_>>()
            .join("\n");
        match output.char_indices().nth_back(TAIL - 1) {
            Some((start @ 1.., _)) => format!("[TRUNCATED MESSAGE]: {}", &output[start..]),
            _ => output,
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &RunLog> {
        self.runs.values()
    }

    /// Drops the oldest logs once all their lines are past the retention.
    pub fn expire(&mut self, now: Timestamp) {
        let oldest_kept = before(now, DAY * RETENTION_DAYS);
        let is_over = |log: &&RunLog| log.lines.back().is_none_or(|last| last.at < oldest_kept);
        let over = self.iter().take_while(is_over).count();
        if over > 0 {
            self.runs.drain(..over);
        }
    }
}
