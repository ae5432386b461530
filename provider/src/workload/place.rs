//! A walk through the tree. Whatever does not have the shape asked for is noted as a fault and
//! then read as absent.

use std::collections::BTreeMap;

use super::{
    fault::{Faults, KeyPath, Position, located},
    yaml::{Entry, Node, Value},
};
use crate::rules::{Verdict, did_you_mean};

/// A value, or the spot where one was left out. Null counts as left out.
pub struct Place<'a> {
    node: Option<&'a Node>,
    /// Of its key, or of the nearest key above it that is there.
    position: Position,
    path: KeyPath,
    is_required: bool,
    faults: &'a Faults,
}

/// Looking, which notes no fault.
impl<'a> Place<'a> {
    /// The whole document. What is refused in it goes into `faults`.
    pub fn root(node: &'a Node, faults: &'a Faults) -> Self {
        Self {
            node: Some(node),
            position: node.position,
            path: KeyPath::default(),
            is_required: true,
            faults,
        }
    }

    /// Where its key is written. For an entry that comes through an alias, that is inside the anchor.
    pub fn position(&self) -> Position {
        self.position
    }

    /// Whether there is a value other than null.
    pub fn is_given(&self) -> bool {
        !matches!(self.value(), Value::Null)
    }

    /// Whether the value is a map, even an empty one.
    pub fn is_map(&self) -> bool {
        self.map().is_some()
    }

    /// Whether the value is written here under an `&anchor`.
    pub fn is_anchored(&self) -> bool {
        self.node.is_some_and(|node| node.is_anchored)
    }

    /// Whether a fault has been noted at this very key.
    pub fn is_refused(&self) -> bool {
        self.faults.has_any_at(self.position)
    }

    /// The value as it was typed, if it is a scalar.
    pub fn as_text(&self) -> Option<&'a str> {
        match self.value() {
            Value::Text(text) => Some(text),
            _ => None,
        }
    }

    /// Whether the key is there, even with no value.
    pub fn has(&self, key: &str) -> bool {
        self.map().is_some_and(|entries| entries.contains_key(key))
    }

    /// The entry under `key`. It is left out if this is no map.
    pub fn get(&self, key: &str) -> Self {
        let entry = self.map().and_then(|entries| entries.get(key));
        Self {
            node: entry.map(|entry| &entry.node),
            position: entry.map_or(self.position, |entry| entry.key_position),
            path: self.path.key(key),
            is_required: false,
            faults: self.faults,
        }
    }

    /// A map's entries in the file's order, null ones included. None for any other value. They end early
    /// once the list of faults is full.
    pub fn entries_if_map(&self) -> impl Iterator<Item = (&'a str, Self)> {
        let mut entries: Vec<_> = self.map().into_iter().flatten().collect();
        entries.sort_by_key(|(_, entry)| entry.key_position);
        entries
            .into_iter()
            .take_while(|_| !self.faults.is_full())
            .map(|(key, _)| (key.as_str(), self.get(key)))
    }

    /// A list's items, null ones included. None for any other value.
    pub fn items_if_list(&self) -> impl Iterator<Item = Self> {
        let items = match self.value() {
            Value::List(items) => items.as_slice(),
            _ => &[],
        };
        items.iter().enumerate().map(|(index, node)| Self {
            node: Some(node),
            position: node.position,
            path: self.path.index(index),
            is_required: true,
            faults: self.faults,
        })
    }

    /// `message`, after this place's line and path.
    pub fn describe(&self, message: &str) -> String {
        located(self.position, &self.path, message)
    }

    fn value(&self) -> &'a Value {
        self.node.map_or(&Value::Null, |node| &node.value)
    }

    fn map(&self) -> Option<&'a BTreeMap<String, Entry>> {
        match self.value() {
            Value::Map(entries) => Some(entries),
            _ => None,
        }
    }
}

/// Reading, which notes a fault for whatever does not fit.
impl<'a> Place<'a> {
    /// Notes a fault here.
    pub fn refuse(&self, message: impl Into<String>) {
        self.faults.add(self.position, &self.path, message);
    }

    /// Refuses the value for not being `shape`, unless it was left out.
    pub fn refuse_shape(&self, shape: &str) {
        let got = match self.value() {
            Value::Null => return,
            Value::Text(_) => "a single value",
            Value::List(_) => "a list",
            Value::Map(_) => "a map",
            Value::Tagged => "a YAML tag. If the ! is part of the value, put the value in quotes",
        };
        self.refuse(format!("Expected {shape}, got {got}."));
    }

    /// Refuses this entry's `key`, naming the nearest of the `known` ones, or else all of them.
    pub fn refuse_as_unknown(&self, key: &str, known: &[&str]) {
        let hint = did_you_mean(key, known.iter().copied());
        if hint.is_empty() {
            self.refuse(format!("Unknown key. Use one of: {}.", known.join(", ")));
        } else {
            self.refuse(format!("Unknown key.{hint}"));
        }
    }

    /// The value of `result`. Its error is noted as a fault here.
    pub fn check<T>(&self, result: Result<T, String>) -> Option<T> {
        match result {
            Ok(value) => Some(value),
            Err(message) => {
                self.refuse(message);
                None
            }
        }
    }

    /// Refuses a value that was left out. `example` is one that would do.
    pub fn required(self, example: &str) -> Self {
        if !self.is_given() {
            self.refuse(format!("This key is required, as in `{example}`."));
        }
        Self {
            is_required: true,
            ..self
        }
    }

    /// Refuses anything but a map, unless it was left out.
    pub fn expect_map(&self) {
        if !self.is_map() {
            self.refuse_shape("a map of `key: value` lines");
        }
    }

    /// Like [`Self::entries_if_map`], where the value must be a map or left out.
    pub fn entries(&self) -> impl Iterator<Item = (&'a str, Self)> {
        self.expect_map();
        self.entries_if_map()
    }

    /// Like [`Self::get`], in a map that also holds other tools' keys. Those are ignored, but a
    /// near miss is refused: ignoring `jobs` for `job` would plan to destroy every job.
    pub fn section(&self, name: &str) -> Self {
        for (key, place) in self.entries() {
            if key != name && resembles(key, name) {
                place.refuse(format!("Unknown key. Did you mean {name:?}?"));
            }
        }
        self.get(name)
    }

    /// The scalar as it was typed, if it is given and passes `rule`.
    pub fn text(&self, rule: impl FnOnce(&str) -> Verdict) -> Option<String> {
        let Some(text) = self.as_text() else {
            self.refuse_shape("text");
            return None;
        };
        rule(text).map_err(|reason| self.refuse_text(reason)).ok()?;
        Some(text.to_owned())
    }

    /// Like [`Self::refuse`]. An empty text is most often meant to leave the key out.
    fn refuse_text(&self, reason: String) {
        if self.as_text() == Some("") && !self.is_required && !reason.contains("null") {
            return self.refuse(format!("{reason} To leave it unset, use null."));
        }
        self.refuse(reason);
    }

    /// The boolean, if it is given. YAML's versions differ on words such as `no`, so those are refused.
    pub fn flag(&self) -> Option<bool> {
        let Some(text) = self.as_text() else {
            self.refuse_shape("true or false");
            return None;
        };
        let flag = text.to_ascii_lowercase().parse();
        self.check(flag.map_err(|_| format!("Expected true or false, got {text:?}.")))
    }

    /// The whole number, if it is given and passes `rule`. `offer` says what to write for text that is none.
    pub fn number(
        &self,
        rule: impl FnOnce(i64) -> Verdict,
        offer: impl FnOnce(&str) -> Option<String>,
    ) -> Option<i64> {
        let Some(text) = self.as_text() else {
            self.refuse_shape("a whole number");
            return None;
        };
        let Ok(number) = text.parse() else {
            let offer = offer(text)
                .map(|offer| format!(" {offer}"))
                .unwrap_or_default();
            self.refuse_text(format!(
                "Expected a whole number in plain digits, with no unit, got {text:?}.{offer}"
            ));
            return None;
        };
        self.check(rule(number))?;
        Some(number)
    }

    /// The list's scalars that pass `rule`, if a list is given.
    pub fn texts(&self, rule: impl Fn(&str) -> Verdict) -> Option<Vec<String>> {
        if !matches!(self.value(), Value::List(_)) {
            self.refuse_shape("a list such as [\"--since\", \"1d\"]");
            return None;
        }
        let mut texts = Vec::new();
        for item in self.items_if_list() {
            if !item.is_given() {
                // Leaving it out would shift the words after it.
                item.refuse("This item is null. Remove it, or put it in quotes if it is a word.");
            }
            texts.extend(item.text(&rule));
        }
        Some(texts)
    }
}

/// Whether `key` is the lower-case `name`, but for letter case and a typo, or two in a long name.
pub fn resembles(key: &str, name: &str) -> bool {
    let max_typos = if name.len() > 6 { 2 } else { 1 };
    key.len().abs_diff(name.len()) <= max_typos
        && strsim::osa_distance(&key.to_lowercase(), name) <= max_typos
}
