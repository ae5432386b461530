//! What a `scwjobs_job_run` notes in private state.

use plugin::{Result, State};
use serde::{Deserialize, Serialize};

use super::outputs;
use crate::run::{Unsettled, attempt::Attempt};

/// What failed updates have left. The outputs stay those of the last success, which also clears this.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Private {
    /// The last start that a failed update made, or may have made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempt: Option<Attempt>,
    /// The ids of unfinished runs, as schema version 0 noted them. They are only ever stopped.
    #[serde(rename = "strays", skip_serializing_if = "Vec::is_empty")]
    unfinished_runs: Vec<String>,
}

impl Private {
    /// The notes beside `state`, which may have none.
    ///
    /// # Errors
    /// If they cannot be read.
    pub fn of(state: &State) -> Result<Self> {
        Ok(state.private()?.unwrap_or_default())
    }

    /// All that these notes and the outputs of `state` leave to be dealt with.
    pub fn unsettled(&self, state: &State) -> Unsettled {
        let mut superseded = outputs::open_runs(&state.values);
        superseded.extend(self.unfinished_runs.iter().filter_map(|id| id.parse().ok()));
        Unsettled {
            superseded,
            attempt: self.attempt.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const UUID: &str = "11111111-2222-4333-8444-555555555555";

    #[test]
    fn the_notes_of_each_schema_version_are_read_and_written_back_whole() {
        let version_0 = json!({ "strays": [format!("nl-ams/{UUID}")] });
        let version_1 = json!({ "attempt": {
            "job": format!("nl-ams/{UUID}"),
            "marker": "once-2ebd5e87.60e778ea",
            "inputs": "1baf0f9b9c7f70e31500978eaa59c860",
            "not_before": "2026-01-31T08:00:00Z",
            "runs": [UUID],
        } });
        for stored in [version_0, version_1] {
            let private = Private::of(&State::default().with_private(&stored)).unwrap();
            assert_eq!(serde_json::to_value(private).unwrap(), stored);
        }
    }
}
