//! A walk through the tree. Whatever does not have the shape asked for is noted as a fault and
//! then read as absent.

use std::collections::BTreeMap;

use super::{
    fault::{Faults, KeyPath, Position},
    yaml::{Entry, Node, Value},
};
use crate::rules::{Verdict, did_you_mean};

/// A value, or the spot where one was left out. Null counts as left out.
pub struct Place<'a> {
    value: &'a Value,
    /// Of its key, or of the nearest key above it that is there.
    position: Position,
    path: KeyPath,
    faults: &'a Faults,
}

impl<'a> Place<'a> {
    pub fn root(node: &'a Node, faults: &'a Faults) -> Self {
        Self {
            value: &node.value,
            position: node.position,
            path: KeyPath::default(),
            faults,
        }
    }

    pub fn line(&self) -> usize {
        self.position.line
    }

    pub fn is_given(&self) -> bool {
        !matches!(self.value, Value::Null)
    }

    pub fn is_text(&self) -> bool {
        matches!(self.value, Value::Text(_))
    }

    pub fn is_map(&self) -> bool {
        self.map().is_some()
    }

    pub fn refuse(&self, message: impl Into<String>) {
        self.faults.add(self.position, &self.path, message.into());
    }

    pub fn check<T>(&self, verdict: Result<T, String>) -> Option<T> {
        verdict.map_err(|message| self.refuse(message)).ok()
    }

    /// Refuses a value that was left out. `example` is one that would do.
    pub fn required(self, example: &str) -> Self {
        if !self.is_given() {
            self.refuse(format!("This key is required, as in `{example}`."));
        }
        self
    }

    /// Refuses the value for its shape, unless it was left out.
    pub fn expected<T>(&self, shape: &str) -> Option<T> {
        let got = match self.value {
            Value::Null => return None,
            Value::Text(_) => "a single value",
            Value::List(_) => "a list",
            Value::Map(_) => "a map",
            Value::Tagged => "a YAML tag. If the ! is part of the value, put the value in quotes",
        };
        self.refuse(format!("Expected {shape}, got {got}."));
        None
    }

    fn map(&self) -> Option<&'a BTreeMap<String, Entry>> {
        match self.value {
            Value::Map(entries) => Some(entries),
            _ => None,
        }
    }

    /// Whether the key is there, even with no value.
    pub fn has(&self, key: &str) -> bool {
        self.map().is_some_and(|entries| entries.contains_key(key))
    }

    pub fn get(&self, key: &str) -> Self {
        let entry = self.map().and_then(|entries| entries.get(key));
        Self {
            value: entry.map_or(&Value::Null, |entry| &entry.node.value),
            position: entry.map_or(self.position, |entry| entry.key_position),
            path: self.path.key(key),
            faults: self.faults,
        }
    }

    /// Whether this is a map or left out. Anything else is refused.
    pub fn expect_map(&self) -> bool {
        let fits = self.is_map() || !self.is_given();
        if !fits {
            self.expected::<()>("a map of `key: value` lines");
        }
        fits
    }

    /// A map's entries in the file's order, null ones included.
    pub fn entries(&self) -> impl Iterator<Item = (&'a str, Self)> {
        self.expect_map();
        let mut entries: Vec<_> = self.map().into_iter().flatten().collect();
        entries.sort_by_key(|(_, entry)| entry.key_position);
        (entries.into_iter())
            .take_while(|_| !self.faults.is_full())
            .map(|(key, _)| (key.as_str(), self.get(key)))
    }

    pub fn refuse_as_unknown(&self, key: &str, known: &[&str]) {
        self.refuse(match did_you_mean(key, known.iter().copied()) {
            hint if hint.is_empty() => format!("Unknown key. Use one of: {}.", known.join(", ")),
            hint => format!("Unknown key.{hint}"),
        });
    }

    /// Like [`Self::get`], in a map that also holds other tools' keys. Those are ignored, but a
    /// near miss is refused: ignoring `jobs` for `job` would plan to destroy every job.
    pub fn section(&self, name: &str) -> Self {
        let slips = if name.len() > 6 { 2 } else { 1 };
        for (key, place) in self.entries() {
            if key != name
                && key.len().abs_diff(name.len()) <= slips
                && strsim::osa_distance(&key.to_lowercase(), name) <= slips
            {
                place.refuse(format!("Unknown key. Did you mean {name:?}?"));
            }
        }
        self.get(name)
    }

    pub fn text(&self, rule: impl FnOnce(&str) -> Verdict) -> Option<String> {
        match self.value {
            Value::Text(text) => self.check(rule(text)).map(|()| text.clone()),
            _ => self.expected("text"),
        }
    }

    pub fn number(&self, rule: impl FnOnce(i64) -> Verdict) -> Option<i64> {
        let Value::Text(text) = self.value else {
            return self.expected("a whole number");
        };
        let number = self.check(text.parse().map_err(|_| {
            format!("Expected a whole number in plain digits, with no unit, got {text:?}.")
        }))?;
        self.check(rule(number)).map(|()| number)
    }

    pub fn texts(&self, rule: impl Fn(&str) -> Verdict) -> Option<Vec<String>> {
        let Value::List(items) = self.value else {
            return self.expected("a list such as [\"--since\", \"1d\"]");
        };
        let texts = items.iter().enumerate().filter_map(|(index, node)| {
            let item = Self {
                path: self.path.index(index),
                ..Self::root(node, self.faults)
            };
            if !item.is_given() {
                // Leaving it out would shift the words after it.
                item.refuse("This item is null. Remove it, or put it in quotes if it is a word.");
            }
            item.text(&rule)
        });
        Some(texts.collect())
    }
}
