//! YAML as a tree that knows its lines, with aliases and `<<` merges resolved.
//!
//! A scalar stays the text that was typed: `1.10` and `NO` are not a number and a boolean.

use std::{
    collections::{BTreeMap, HashMap},
    rc::Rc,
};

use serde_saphyr::granit_parser::{self, Event, Marker, Parser, StrInput, Tag};

use super::fault::{Faults, KeyPath, Position};

const MIB: usize = 1 << 20;
pub const MOST_BYTES: usize = MIB;
pub const MOST_DEPTH: usize = 64;
const MOST_EXPANDED_VALUES: usize = 500_000;
const MOST_EXPANDED_BYTES: usize = 16 * MIB;

/// Comes with text pasted from a web page, and is no white space to YAML.
const NO_BREAK_SPACE: char = '\u{a0}';
const START: Position = Position { line: 1, column: 0 };

#[derive(Clone)]
pub struct Node {
    pub position: Position,
    pub value: Rc<Value>,
}

pub enum Value {
    Null,
    Text(String),
    List(Vec<Node>),
    Map(BTreeMap<String, Entry>),
    /// Under a tag such as `!include`, which only another tool understands.
    Tagged,
}

#[derive(Clone)]
pub struct Entry {
    pub key_position: Position,
    pub node: Node,
}

/// The size of a node with its aliases written out.
#[derive(Clone, Copy, Default)]
struct Extent {
    values: usize,
    bytes: usize,
    depth: usize,
}

/// The file's one document. `None` comes with a fault, after which nothing more can be read.
pub fn parse(text: &str, faults: &Faults) -> Option<Node> {
    let options = granit_parser::options! { emit_comments: false };
    let mut builder = Builder {
        text,
        parser: Parser::new_from_str_with_options(text, options),
        anchors: HashMap::new(),
        total: Extent::default(),
        faults,
    };
    let root = KeyPath::default();
    if text.len() > MOST_BYTES {
        let message = format!(
            "The file has {} bytes, and the limit is {} MiB. Split it into several workloads.",
            text.len(),
            MOST_BYTES / MIB
        );
        return builder.give_up(START, &root, message);
    }
    // The parser takes a NUL for the end of the text, and would drop the jobs after it.
    if let Some((before, _)) = text.split_once('\0') {
        let line = before.split('\n').count();
        let message = "The file has a NUL character. Remove it, or save the file as UTF-8.";
        return builder.give_up(Position { line, column: 0 }, &root, message);
    }
    builder.document(&root)
}

/// The likeliest remedy. The parser may notice a slip only some lines after it.
fn syntax_advice(text: &str, line: usize) -> String {
    let causes = text.lines().take(line).zip(1..).filter_map(|(text, line)| {
        let remedy = if text.starts_with("```") {
            "is a Markdown fence: remove it"
        } else if text.trim_start_matches(' ').starts_with('\t') {
            "is indented with a tab: use spaces"
        } else if text.contains(NO_BREAK_SPACE) {
            "has a no-break space: type a plain one"
        } else {
            return None;
        };
        Some(format!("Line {line} {remedy}."))
    });
    causes.last().unwrap_or_else(|| {
        "Check the indentation, and quote a value that begins with a sign such as * or holds \": \"."
            .to_owned()
    })
}

struct Builder<'a> {
    text: &'a str,
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, (Node, Extent)>,
    /// Of all that has been read. Its depth is the deepest reached within the current node.
    total: Extent,
    faults: &'a Faults,
}

impl<'a> Builder<'a> {
    fn give_up<T>(&self, at: Position, path: &KeyPath, message: impl Into<String>) -> Option<T> {
        self.faults.add(at, path, message.into());
        None
    }

    fn next(&mut self, path: &KeyPath) -> Option<(Event<'a>, Position)> {
        let position = |marker: &Marker| Position {
            line: marker.line(),
            column: marker.col(),
        };
        match self.parser.next() {
            Some(Ok((event, span))) => Some((event, position(&span.start))),
            Some(Err(error)) => {
                let at = position(error.marker());
                let (cause, advice) = (error.info(), syntax_advice(self.text, at.line));
                let column = at.column + 1;
                let message = format!("Not valid YAML at column {column}: {cause}. {advice}");
                self.give_up(at, path, message)
            }
            None => self.give_up(START, path, "The file ends too early."),
        }
    }

    fn document(&mut self, root: &KeyPath) -> Option<Node> {
        let mut document = Node {
            position: START,
            value: Rc::new(Value::Null),
        };
        loop {
            match self.next(root)? {
                (Event::StreamEnd { .. }, _) => return Some(document),
                (event, at) if event.is_node() => {
                    let node = self.node(event, at, root, 0)?;
                    match (&*document.value, &*node.value) {
                        (_, Value::Null) => {}
                        (Value::Null, _) => document = node,
                        _ => {
                            let message = "A second document begins here, and a file holds one \
                                           workload. Remove the --- above, or split the file.";
                            self.faults.add(at, root, message.to_owned());
                            return Some(document);
                        }
                    }
                }
                _ => {}
            }
        }
    }

    /// Counts a node that lies inside `depth` collections against the limits.
    fn count(&mut self, extent: Extent, depth: usize, at: Position, path: &KeyPath) -> Option<()> {
        self.total.values += extent.values;
        self.total.bytes += extent.bytes;
        self.total.depth = self.total.depth.max(depth + extent.depth);
        if self.total.depth > MOST_DEPTH {
            let message = format!("The file nests deeper than {MOST_DEPTH} levels. Flatten it.");
            return self.give_up(at, path, message);
        }
        if self.total.values > MOST_EXPANDED_VALUES || self.total.bytes > MOST_EXPANDED_BYTES {
            let message = format!(
                "With its aliases written out, the file has more than {MOST_EXPANDED_VALUES} keys \
                 and values or {} MiB of text. Use fewer aliases of aliases, or split the file.",
                MOST_EXPANDED_BYTES / MIB
            );
            return self.give_up(at, path, message);
        }
        Some(())
    }

    fn node(&mut self, event: Event, at: Position, path: &KeyPath, depth: usize) -> Option<Node> {
        if let Some(id) = event.alias_id() {
            let Some((node, extent)) = self.anchors.get(&id).cloned() else {
                let message = "This alias is inside its own anchor. Move it out.";
                return self.give_up(at, path, message);
            };
            return self.count(extent, depth, at, path).map(|()| node);
        }

        let before = self.total;
        self.total.depth = depth;
        let own = Extent {
            values: 1,
            bytes: event.scalar().map_or(0, |(text, _)| text.len()),
            depth: usize::from(event.scalar().is_none()),
        };
        self.count(own, depth, at, path)?;
        let tag = event.tag().map(Tag::core_suffix);
        let value = match (&event, event.scalar()) {
            (_, Some(_)) if tag == Some(Some("null")) => Value::Null,
            (_, Some(("" | "~" | "null" | "Null" | "NULL", style)))
                if style.is_plain() && tag.is_none() =>
            {
                Value::Null
            }
            (_, Some((text, _))) => Value::Text(text.to_owned()),
            (Event::SequenceStart { .. }, _) => self.list(path, depth + 1)?,
            _ => self.map(path, depth + 1)?,
        };
        let is_understood = tag.is_none_or(|core| core.is_some());
        let node = Node {
            position: at,
            value: Rc::new(if is_understood { value } else { Value::Tagged }),
        };

        if let Some(id) = event.anchor_id() {
            let extent = Extent {
                values: self.total.values - before.values,
                bytes: self.total.bytes - before.bytes,
                depth: self.total.depth - depth,
            };
            self.anchors.insert(id, (node.clone(), extent));
        }
        self.total.depth = self.total.depth.max(before.depth);
        Some(node)
    }

    fn list(&mut self, path: &KeyPath, depth: usize) -> Option<Value> {
        let mut items = Vec::new();
        loop {
            match self.next(path)? {
                (Event::SequenceEnd { .. }, _) => return Some(Value::List(items)),
                (event, at) => items.push(self.node(event, at, &path.index(items.len()), depth)?),
            }
        }
    }

    fn map(&mut self, path: &KeyPath, depth: usize) -> Option<Value> {
        let mut entries = BTreeMap::<String, Entry>::new();
        loop {
            let (event, key_position) = self.next(path)?;
            if matches!(event, Event::MappingEnd { .. }) {
                return Some(Value::Map(self.merged(entries, path)));
            }
            // As a key, `NULL` is a name like any other.
            let typed = event.scalar().map(|(text, _)| text.to_owned());
            let key = match &*self.node(event, key_position, path, depth)?.value {
                Value::Text(text) => Some(text.clone()),
                _ => typed,
            };
            let inner = key.as_ref().map_or(path.clone(), |key| path.key(key));
            let (event, at) = self.next(&inner)?;
            let node = self.node(event, at, &inner, depth)?;

            let message = match key.map(|key| (entries.get(&key), key)) {
                // As another tool's key, it would be ignored with all the jobs under it.
                Some((_, key)) if key.starts_with(NO_BREAK_SPACE) => {
                    "This line is indented with a no-break space. Type plain ones.".to_owned()
                }
                Some((None, key)) => {
                    entries.insert(key, Entry { key_position, node });
                    continue;
                }
                Some((Some(first), key)) => format!(
                    "This key is already on line {}. Keep one{}.",
                    first.key_position.line,
                    if key == "<<" {
                        ", as in <<: [*a, *b]"
                    } else {
                        ""
                    }
                ),
                None => "A key cannot be a list or a map. If this is text, such as a template's \
                         {{ name }}, put it in quotes."
                    .to_owned(),
            };
            self.faults.add(key_position, &inner, message);
        }
    }

    /// Resolves `<<`. A map's own keys win, and then the earlier of the merged maps.
    fn merged(&self, mut own: BTreeMap<String, Entry>, path: &KeyPath) -> BTreeMap<String, Entry> {
        let Some(Entry { key_position, node }) = own.remove("<<") else {
            return own;
        };
        let sources = match &*node.value {
            Value::List(items) => items.as_slice(),
            _ => std::slice::from_ref(&node),
        };
        for source in sources {
            match &*source.value {
                Value::Null => {}
                Value::Map(entries) => {
                    for (key, entry) in entries {
                        own.entry(key.clone()).or_insert_with(|| entry.clone());
                    }
                }
                _ => {
                    let message =
                        "Expected a map to merge, as in <<: *defaults, or a list of maps.";
                    self.faults
                        .add(key_position, &path.key("<<"), message.to_owned());
                }
            }
        }
        own
    }
}
