//! Applying a plan to an object that others may have changed since.

/// What to send for one field: `wanted` if the plan changed it from `prior`, and otherwise what is there now.
///
/// So a field under `ignore_changes` is not set back to what it was when the plan was made.
pub fn rebased<T: Clone + PartialEq>(wanted: &T, prior: &T, current: &T) -> T {
    if wanted == prior {
        current.clone()
    } else {
        wanted.clone()
    }
}
