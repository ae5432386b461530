//! Refreshing a state of schema version 0.

use plugin::{Result, State};

use super::{arguments, outputs::ID, private::Private, region::locate};
use crate::{
    run::{Warning, history, marker::Override},
    terraform::{self, Context},
};

/// Releases that wrote schema version 0 let any run under the key stand for a resource. This warns if the recorded
/// one did other work, and otherwise notes that it is the resource's own.
pub async fn check_recorded_run(cx: &Context, state: State) -> Result<State> {
    if !Private::presumes_its_run(&state)? {
        return Ok(state);
    }
    let platform = locate(cx, &state.values, &state)?.failing_fast();
    let inputs = arguments::inputs(&state.values)?;
    let recorded: Vec<_> = state.values.get(&ID)?.iter().map(|id| id.uuid).collect();
    let Ok(runs) = history::read(&platform.client, &recorded).await else {
        // The next refresh asks again.
        return Ok(state);
    };
    for run in &runs {
        let differing = Override::differing(&inputs, run);
        if !differing.is_empty() {
            let run = platform.id(run.id);
            terraform::warn(cx, &Warning::RecordsOtherWork { run, differing });
            return Ok(state);
        }
    }
    let private = Private::of(&state)?;
    Ok(state.with_private(&private))
}
