//! Where a run shows its marker.

use scaleway::runs::Run;

use crate::rules::MARKER_VARIABLE;

pub fn marker_on(run: &Run) -> Option<&str> {
    run.environment_variables
        .get(MARKER_VARIABLE)
        .map(String::as_str)
}
