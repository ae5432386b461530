//! The state of schema version 0, whose default for `max_concurrent` was 10.

use plugin::Object;

use super::schema::{MAX_CONCURRENT, SCHEMA};

/// State holds a default as it does a configured value, and some holds a default of 10. A limit matters only while
/// tasks run, so that alone is no reason for an update: it moves with the next change.
pub fn keep_idle_limit(planned: &mut Object, config: &Object, stored: &Object) {
    const EARLIER_DEFAULT: i64 = 10;

    if config.is_null(&MAX_CONCURRENT) && stored.peek(&MAX_CONCURRENT) == Some(EARLIER_DEFAULT) {
        let mut unchanged = planned.clone();
        unchanged.copy(&MAX_CONCURRENT, stored);
        if SCHEMA.agree(&unchanged, stored) {
            *planned = unchanged;
        }
    }
}
