//! What a resource knows of its tasks without asking the job's history.

use std::collections::{BTreeMap, HashSet};

use scaleway::runs::Run;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::spec::Assignment;
use crate::run::marker::Marker;

/// How many tasks are remembered that are no longer in the batch, or not yet in its results.
const REMEMBERED: usize = 20_000;

/// The run that has done a task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Receipt {
    pub run: Uuid,
    pub state: String,
    pub exit_code: Option<i64>,
}

impl Receipt {
    pub fn of(run: &Run) -> Self {
        Self {
            run: run.id,
            state: run.state.clone(),
            exit_code: run.exit_code,
        }
    }
}

/// Private state stores this, so its form must stay readable.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ledger {
    /// The tasks that are done, each by the work id of its markers, oldest first.
    done: Vec<(String, Receipt)>,
    /// The runs that a failed apply left going, with their markers. An id finds a run even where a list lags or
    /// hides markers.
    pub left_going: BTreeMap<Uuid, String>,
    /// The sender in the markers of its tasks. Another resource with the same job and name has another.
    pub sender: String,
}

impl Ledger {
    /// Whether a run of the batch's job and name is this resource's. The marker of an earlier release does not say,
    /// and counts as its own.
    pub fn owns(&self, run: &Run) -> bool {
        let sender = Marker::on(run).and_then(Marker::named_sender_in);
        sender.is_none_or(|sender| sender == self.sender) || self.left_going.contains_key(&run.id)
    }

    pub fn note_done(&mut self, task: &Assignment, receipt: Receipt) {
        self.done.push((task.work_id.to_string(), receipt));
    }

    /// The receipt of each of `tasks`, in their order.
    pub fn receipts(&self, tasks: &[Assignment]) -> Vec<Option<Receipt>> {
        let done: BTreeMap<&str, &Receipt> = self
            .done
            .iter()
            .map(|(work_id, receipt)| (work_id.as_str(), receipt))
            .collect();
        let receipt = |task: &Assignment| {
            done.get(task.work_id.to_string().as_str())
                .map(|&receipt| receipt.clone())
        };
        tasks.iter().map(receipt).collect()
    }

    /// Those of `tasks` that have no receipt.
    pub fn undone<'a>(&self, tasks: &'a [Assignment]) -> Vec<&'a Assignment> {
        let paired = tasks.iter().zip(self.receipts(tasks));
        paired
            .filter(|(_, receipt)| receipt.is_none())
            .map(|(task, _)| task)
            .collect()
    }

    /// What has to be stored beside a state whose results are those of `shown`. The oldest go if it is too much.
    pub fn beside(mut self, shown: &[Assignment]) -> Self {
        let shown: HashSet<String> = shown.iter().map(|task| task.work_id.to_string()).collect();
        self.done.retain(|(work_id, _)| !shown.contains(work_id));
        self.done
            .drain(..self.done.len().saturating_sub(REMEMBERED));
        self
    }
}
