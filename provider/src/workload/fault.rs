//! What is wrong with a file, and where.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    fmt,
};

/// Each suggestion costs a search, so a file that is wrong all over is not read to its end.
const MOST_FAULTS: usize = 1000;
const LONGEST_KEY_SHOWN: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    /// From 1.
    pub line: usize,
    pub column: usize,
}

/// The keys that lead to a value, such as `workload.scaleway.job.nightly.args[0]`.
#[derive(Clone, Debug, Default)]
pub struct KeyPath(String);

impl KeyPath {
    pub fn key(&self, key: &str) -> Self {
        let shown: String = key.chars().take(LONGEST_KEY_SHOWN).collect();
        let is_bare = |c: char| c.is_ascii_alphanumeric() || "_-<".contains(c);
        let dot = if self.0.is_empty() { "" } else { "." };
        Self(match !shown.is_empty() && shown.chars().all(is_bare) {
            true => format!("{}{dot}{shown}", self.0),
            false => format!("{}{dot}{shown:?}", self.0),
        })
    }

    pub fn index(&self, index: usize) -> Self {
        Self(format!("{}[{index}]", self.0))
    }
}

/// Displays as a list in the file's order. A fault in an anchor is listed once, however many
/// aliases lead to it.
#[derive(Debug, Default)]
pub struct Faults {
    found: RefCell<BTreeMap<(Position, String), KeyPath>>,
    sightings: Cell<usize>,
}

impl Faults {
    pub(super) fn add(&self, position: Position, path: &KeyPath, message: String) {
        if !self.is_full() {
            self.sightings.update(|count| count + 1);
            let mut found = self.found.borrow_mut();
            found.entry((position, message)).or_insert(path.clone());
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.sightings.get() == 0
    }

    pub(super) fn is_full(&self) -> bool {
        self.sightings.get() >= MOST_FAULTS
    }
}

impl fmt::Display for Faults {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let found = self.found.borrow();
        let plural = if found.len() == 1 { "" } else { "s" };
        write!(f, "The workload has {} fault{plural}:", found.len())?;
        for ((Position { line, .. }, message), KeyPath(path)) in found.iter() {
            let comma = if path.is_empty() { "" } else { ", " };
            write!(f, "\n- line {line}{comma}{path}: {message}")?;
        }
        if self.is_full() {
            f.write_str("\nThe rest of the file was not checked. Mend these first.")?;
        }
        Ok(())
    }
}
