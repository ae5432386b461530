//! What is wrong with a file, and where.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    fmt,
    rc::Rc,
};

/// A file that is wrong all over is not read to its end.
const MAX_FAULTS: usize = 1000;
const MAX_KEY_CHARS_SHOWN: usize = 100;

/// Where something is written. Ordered as the file is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    /// From 1.
    pub line: usize,
    /// From 0.
    pub column: usize,
}

/// The keys that lead to a value, such as `workload.scaleway.job.nightly.args[0]`.
///
/// A path shares its start with its parent's, so one more step costs the same at any depth.
#[derive(Clone, Debug, Default)]
pub struct KeyPath(Option<Rc<(KeyPath, Segment)>>);

#[derive(Debug)]
enum Segment {
    Key(String),
    Index(usize),
}

impl KeyPath {
    /// The path of an entry of the map here. A very long key is cut short.
    pub fn key(&self, key: &str) -> Self {
        self.then(Segment::Key(
            key.chars().take(MAX_KEY_CHARS_SHOWN).collect(),
        ))
    }

    /// The path of an item of the list here.
    pub fn index(&self, index: usize) -> Self {
        self.then(Segment::Index(index))
    }

    fn then(&self, segment: Segment) -> Self {
        Self(Some(Rc::new((self.clone(), segment))))
    }

    fn is_root(&self) -> bool {
        self.0.is_none()
    }
}

impl fmt::Display for KeyPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some((parent, segment)) = self.0.as_deref() else {
            return Ok(());
        };
        let dot = if parent.is_root() { "" } else { "." };
        match segment {
            Segment::Index(index) => write!(f, "{parent}[{index}]"),
            Segment::Key(key) if needs_quotes(key) => write!(f, "{parent}{dot}{key:?}"),
            Segment::Key(key) => write!(f, "{parent}{dot}{key}"),
        }
    }
}

fn needs_quotes(key: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-<".contains(c);
    key.is_empty() || !key.chars().all(is_plain)
}

/// A message after its line and path, as faults and warnings are shown.
pub fn located(position: Position, path: &KeyPath, message: &str) -> String {
    let line = position.line;
    if path.is_root() {
        format!("line {line}: {message}")
    } else {
        format!("line {line}, {path}: {message}")
    }
}

/// The faults of one file. Displays as a list in the file's order. A fault in an anchor is listed
/// once, however many aliases lead to it.
#[derive(Debug, Default)]
pub struct Faults {
    /// By position, then by message.
    found: RefCell<BTreeMap<Position, BTreeMap<String, KeyPath>>>,
    /// Counts a fault each time that it is met, since each time costs work.
    times_met: Cell<usize>,
}

impl Faults {
    /// Notes a fault, unless the list is full.
    pub(super) fn add(&self, position: Position, path: &KeyPath, message: impl Into<String>) {
        if self.is_full() {
            return;
        }
        self.times_met.update(|count| count + 1);
        let mut found = self.found.borrow_mut();
        let messages = found.entry(position).or_default();
        messages.entry(message.into()).or_insert(path.clone());
    }

    /// Whether a fault has been noted at this very position.
    pub(super) fn has_any_at(&self, position: Position) -> bool {
        self.found.borrow().contains_key(&position)
    }

    /// Whether no fault has been noted.
    pub(super) fn is_empty(&self) -> bool {
        self.times_met.get() == 0
    }

    /// Whether further faults would be dropped, so that reading on is of no use.
    pub(super) fn is_full(&self) -> bool {
        self.times_met.get() >= MAX_FAULTS
    }
}

impl fmt::Display for Faults {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let found = self.found.borrow();
        let count: usize = found.values().map(BTreeMap::len).sum();
        let plural = if count == 1 { "" } else { "s" };
        write!(f, "The workload has {count} fault{plural}:")?;
        for (&position, messages) in found.iter() {
            for (message, path) in messages {
                write!(f, "\n- {}", located(position, path, message))?;
            }
        }
        if self.is_full() {
            f.write_str("\nThe rest of the file was not checked. Mend these first.")?;
        }
        Ok(())
    }
}

impl std::error::Error for Faults {}
