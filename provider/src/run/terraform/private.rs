//! What a `scwjobs_job_run` notes in private state.

use plugin::{Result, State};
use scaleway::{Id, Region, runs::Run};
use serde::{Deserialize, Serialize};

use super::{
    outputs,
    private_v0::{self, Strays},
    private_v1,
};
use crate::{
    platform::nonce,
    run::{
        Inputs, Leftovers, OwnRuns,
        attempt::Attempt,
        generations::Recorded,
        marker::{Marker, short_digest},
    },
};

/// What a resource has to know of its past beside its outputs, which stay those of the last success.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Private {
    /// The last start that a failed update made, or may have made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempt: Option<Attempt>,
    #[serde(skip_serializing_if = "Strays::is_empty")]
    strays: Strays,
    /// Its starts under earlier and present keys.
    #[serde(skip_serializing_if = "Option::is_none")]
    own_runs: Option<OwnRuns>,
    /// Whether the recorded run has its key and was started by another, who may be waiting for it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_run_anothers: bool,
    /// The name of this state, for the markers of updates from it.
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    /// Where its job was found, which a bare UUID does not say.
    #[serde(skip_serializing_if = "Option::is_none")]
    region: Option<String>,
    /// In the plan of a replacement, the digest of the work of the resource that takes its place.
    #[serde(rename = "heir", skip_serializing_if = "Option::is_none")]
    pub successor: Option<String>,
}

impl Private {
    /// The notes beside `state`, which may have none.
    ///
    /// # Errors
    /// If they cannot be read.
    pub fn of(state: &State) -> Result<Self> {
        let mut private: Self = state.private()?.unwrap_or_default();
        private.own_runs = private
            .own_runs
            .or_else(|| private_v0::own_runs(&state.values));
        Ok(private)
    }

    /// The notes of a resource that is about to be created, with the runs of the one that it replaces.
    pub fn inheriting(own_runs: OwnRuns) -> Self {
        Self {
            own_runs: Some(own_runs),
            ..Self::default()
        }
    }

    /// The keyed starts that the resource has made itself.
    pub fn own_runs(&self) -> OwnRuns {
        self.own_runs.clone().unwrap_or_default()
    }

    /// Records the last start of an execution of `inputs`.
    pub fn note_attempt(&mut self, attempt: Option<Attempt>, inputs: &Inputs) {
        let own_runs = self.own_runs.get_or_insert_default();
        if let Some(attempt) = &attempt
            && let Some(marker) = &attempt.marker
            && inputs.idempotency_key.is_some()
            && attempt.is_for(inputs)
        {
            own_runs.remember(marker);
        }
        self.attempt = attempt;
    }

    /// What still matters once the outputs record `runs`, which do the work of `inputs`.
    pub fn recording(&self, runs: &[Run], inputs: &Inputs) -> Self {
        let own_runs = self.own_runs();
        let is_anothers = |run: &Run| Marker::on(run).is_some() && !own_runs.includes(run);
        Self {
            is_run_anothers: inputs.idempotency_key.is_some() && runs.iter().any(is_anothers),
            name: self.name.clone(),
            ..Self::inheriting(own_runs)
        }
    }

    /// What an update from `state` follows.
    pub fn recorded(&self, state: &State) -> Option<Recorded> {
        let run = state.values.peek(&outputs::ID).flatten().map(|id| id.uuid);
        let name = self.name.clone().or(private_v1::name(run))?;
        Some(Recorded { name, run })
    }

    /// Names the state that records new inputs after `prior`. Two applies from one state give it the same name.
    pub fn move_on(&mut self, prior: Option<Recorded>) {
        self.name = Some(short_digest(&prior.map_or_else(nonce, |prior| prior.name)));
    }

    /// Whether `state` has a keyed run, and does not say who started it.
    pub fn presumes_its_run(state: &State) -> Result<bool> {
        let stored: Self = state.private()?.unwrap_or_default();
        Ok(stored.own_runs.is_none() && private_v0::own_runs(&state.values).is_some())
    }

    /// The recorded run, if it may be going and is not this resource's to stop.
    pub fn anothers_run(&self, state: &State) -> Option<Id> {
        let run = outputs::open_runs(&state.values).pop();
        if self.is_run_anothers { run } else { None }
    }

    /// Where its job was found, if it was looked up.
    pub fn region(&self) -> Option<Region> {
        self.region.as_ref()?.parse().ok()
    }

    /// Records where its job is, or that this is not known.
    pub fn set_region(&mut self, region: Option<&Region>) {
        self.region = region.map(Region::to_string);
    }

    /// All that these notes and the outputs of `state` leave to be dealt with.
    pub fn leftovers(&self, state: &State) -> Leftovers {
        let mut superseded = Vec::new();
        if !self.is_run_anothers {
            superseded = outputs::open_runs(&state.values);
        }
        superseded.extend(self.strays.ids());
        Leftovers {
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
            "was_picked_up": true,
        }, "own_runs": {
            "starts": ["0a1b2c3d4e5f"],
            "presumed": { "run": UUID, "command": null, "args": "1baf", "env": { "A": "0f9b" } },
        }, "is_run_anothers": true, "region": "nl-ams" });
        let version_2 = json!({ "name": "0123456789ab" });
        for stored in [version_0, version_1, version_2] {
            let private = Private::of(&State::default().with_private(&stored)).unwrap();
            assert_eq!(serde_json::to_value(private).unwrap(), stored);
        }
    }
}
