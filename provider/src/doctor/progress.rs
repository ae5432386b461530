//! Telling of the doctor's work as it goes.

use super::check::Check;

/// What there is to show while the doctor works.
pub enum Progress<'a> {
    /// A probe has ended.
    Tried(&'a Check),
    /// This many other doctors have objects, which are watched for a sign of life.
    WatchingOthers(usize),
    /// The throwaway objects are being removed.
    Removing,
}

pub type Listener<'a> = &'a (dyn Fn(Progress<'_>) + Sync);
