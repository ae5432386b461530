//! The part of LogQL that selects lines: label matchers, then line filters.

use std::collections::BTreeMap;

use regex::Regex;

use crate::wire::check::{Pattern, pattern};

pub type Labels = BTreeMap<&'static str, String>;

static LABEL: Pattern = pattern!("^[A-Za-z_][A-Za-z0-9_]*");
static STRING: Pattern = pattern!(r#"^("([^"\\]|\\.)*"|`[^`]*`)"#);

/// A query like `{app="a", zone=~"fr-.*"} |= "error" != "debug"`.
pub struct LogQuery {
    matchers: Vec<(String, Test)>,
    filters: Vec<Test>,
}

struct Test {
    pattern: Regex,
    negated: bool,
}

/// An operator, whether it negates, and whether its operand is a regular expression.
type Operator = (&'static str, bool, bool);

const MATCHERS: [Operator; 4] = [
    ("=~", false, true),
    ("!~", true, true),
    ("!=", true, false),
    ("=", false, false),
];
const FILTERS: [Operator; 4] = [
    ("|~", false, true),
    ("!~", true, true),
    ("!=", true, false),
    ("|=", false, false),
];

impl LogQuery {
    /// `None` for anything else, and for a selector that does not narrow the streams.
    pub fn parse(text: &str) -> Option<Self> {
        let mut cursor = Cursor(text.trim());
        let mut matchers = Vec::new();
        cursor.eat("{")?;
        loop {
            let label = cursor.take(&LABEL)?.to_owned();
            matchers.push((label, cursor.test(&MATCHERS, |it| format!("^(?:{it})$"))?));
            if cursor.eat(",").is_none() {
                break;
            }
        }
        cursor.eat("}")?;
        let mut filters = Vec::new();
        while !cursor.0.is_empty() {
            filters.push(cursor.test(&FILTERS, |it| it)?);
        }
        let narrows = matchers.iter().any(|(_, test)| !test.passes(""));
        narrows.then_some(Self { matchers, filters })
    }

    /// A label that a stream lacks counts as empty.
    pub fn selects(&self, labels: &Labels) -> bool {
        self.matchers
            .iter()
            .all(|(label, test)| test.passes(labels.get(label.as_str()).map_or("", String::as_str)))
    }

    pub fn keeps(&self, line: &str) -> bool {
        self.filters.iter().all(|test| test.passes(line))
    }
}

impl Test {
    fn passes(&self, text: &str) -> bool {
        self.pattern.is_match(text) != self.negated
    }
}

/// What is left to parse, with no leading space.
struct Cursor<'a>(&'a str);

impl<'a> Cursor<'a> {
    fn eat(&mut self, token: &str) -> Option<()> {
        self.0 = self.0.strip_prefix(token)?.trim_start();
        Some(())
    }

    fn take(&mut self, pattern: &Regex) -> Option<&'a str> {
        let token = pattern.find(self.0)?.as_str();
        self.eat(token)?;
        Some(token)
    }

    fn test(&mut self, operators: &[Operator], anchor: fn(String) -> String) -> Option<Test> {
        let &(_, negated, is_pattern) = operators.iter().find(|it| self.eat(it.0).is_some())?;
        let quoted = self.take(&STRING)?;
        let operand = match quoted.starts_with('`') {
            true => quoted.trim_matches('`').to_owned(),
            false => serde_json::from_str(quoted).ok()?,
        };
        let source = if is_pattern {
            operand
        } else {
            regex::escape(&operand)
        };
        let pattern = Regex::new(&anchor(source)).ok()?;
        Some(Test { pattern, negated })
    }
}
