//! YAML as a tree that knows its lines, with aliases and `<<` merges resolved.
//!
//! A scalar stays the text that was typed: `1.10` and `NO` are not a number and a boolean.

use std::{
    collections::{BTreeMap, HashMap},
    rc::Rc,
};

use serde_saphyr::granit_parser::{self, Event, Marker, Parser, StrInput};

use super::fault::{Faults, KeyPath, Position};

const MIB: usize = 1 << 20;
/// The size of the largest file that is read.
pub const MAX_BYTES: usize = MIB;
/// How deep lists and maps may nest, through aliases too.
pub const MAX_DEPTH: usize = 64;
const MAX_EXPANDED_VALUES: usize = 500_000;
const MAX_EXPANDED_BYTES: usize = 16 * MIB;

/// Comes with text pasted from a web page, and is no white space to YAML.
const NO_BREAK_SPACE: char = '\u{a0}';
const START: Position = Position { line: 1, column: 0 };

/// A value, and where it is written. An alias shares both with its anchor.
#[derive(Clone)]
pub struct Node {
    pub position: Position,
    pub value: Rc<Value>,
    /// Whether this is the `&anchor` itself, rather than an alias or a value with no anchor.
    pub is_anchored: bool,
}

/// The content of a [`Node`].
pub enum Value {
    Null,
    Text(String),
    List(Vec<Node>),
    Map(BTreeMap<String, Entry>),
    /// Under a tag such as `!include`, which only another tool understands.
    Tagged,
}

/// What a map has under one key.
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
    let root = KeyPath::default();
    if text.len() > MAX_BYTES {
        let message = format!(
            "The file has {} bytes, and the limit is {} MiB. Split it into several workloads.",
            text.len(),
            MAX_BYTES / MIB
        );
        faults.add(START, &root, message);
        return None;
    }
    // The parser takes a NUL for the end of the text, and would drop the jobs after it.
    if let Some((before, _)) = text.split_once('\0') {
        let line = before.split('\n').count();
        let message = "The file has a NUL character. Remove it, or save the file as UTF-8.";
        faults.add(Position { line, column: 0 }, &root, message);
        return None;
    }
    let options = granit_parser::options! { emit_comments: false };
    let mut builder = Builder {
        text,
        parser: Parser::new_from_str_with_options(text, options),
        anchors: HashMap::new(),
        total: Extent::default(),
        faults,
    };
    builder.document(&root)
}

/// The likeliest remedy for an error on `error_line`. The parser may notice a slip only some lines after it.
fn syntax_advice(text: &str, error_line: usize) -> String {
    let lines: Vec<_> = text.lines().take(error_line).collect();
    for (index, line) in lines.iter().enumerate().rev() {
        if let Some(slip) = slip_in(line) {
            return format!("Line {} {slip}.", index + 1);
        }
    }
    "Check the indentation, and quote a value that begins with a sign such as * or holds \": \"."
        .to_owned()
}

fn slip_in(line: &str) -> Option<&'static str> {
    if line.starts_with("```") {
        Some("is a Markdown fence: remove it")
    } else if line.trim_start_matches(' ').starts_with('\t') {
        Some("is indented with a tab: use spaces")
    } else if line.contains(NO_BREAK_SPACE) {
        Some("has a no-break space: type a plain one")
    } else {
        None
    }
}

/// Whether a scalar stands for null: by its tag, or by its spelling if it has neither tag nor quotes.
fn is_null(event: &Event) -> bool {
    let Some((text, style)) = event.scalar() else {
        return false;
    };
    match event.tag() {
        Some(tag) => tag.core_suffix() == Some("null"),
        None => style.is_plain() && matches!(text, "" | "~" | "null" | "Null" | "NULL"),
    }
}

/// Builds the tree from the parser's events. A method gives `None` after a fault that ends the reading.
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
        self.faults.add(at, path, message);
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
                let cause = error.info();
                let advice = syntax_advice(self.text, at.line);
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
            is_anchored: false,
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
                            self.faults.add(at, root, message);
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
        if self.total.depth > MAX_DEPTH {
            let message = format!("The file nests deeper than {MAX_DEPTH} levels. Flatten it.");
            return self.give_up(at, path, message);
        }
        if self.total.values > MAX_EXPANDED_VALUES || self.total.bytes > MAX_EXPANDED_BYTES {
            let message = format!(
                "With its aliases written out, the file has more than {MAX_EXPANDED_VALUES} keys \
                 and values or {} MiB of text. Use fewer aliases of aliases, or split the file.",
                MAX_EXPANDED_BYTES / MIB
            );
            return self.give_up(at, path, message);
        }
        Some(())
    }

    /// Reads the node that `event` begins, inside `depth` collections.
    fn node(&mut self, event: Event, at: Position, path: &KeyPath, depth: usize) -> Option<Node> {
        if let Some(anchor) = event.alias_id() {
            return self.alias(anchor, at, path, depth);
        }

        let before = self.total;
        self.total.depth = depth;
        let node = Node {
            position: at,
            value: Rc::new(self.value(&event, at, path, depth)?),
            is_anchored: event.anchor_id().is_some(),
        };
        if let Some(anchor) = event.anchor_id() {
            let extent = Extent {
                values: self.total.values - before.values,
                bytes: self.total.bytes - before.bytes,
                depth: self.total.depth - depth,
            };
            self.anchors.insert(anchor, (node.clone(), extent));
        }
        self.total.depth = self.total.depth.max(before.depth);
        Some(node)
    }

    fn alias(&mut self, anchor: usize, at: Position, path: &KeyPath, depth: usize) -> Option<Node> {
        let Some((node, extent)) = self.anchors.get(&anchor).cloned() else {
            return self.give_up(
                at,
                path,
                "This alias is inside its own anchor. Move it out.",
            );
        };
        self.count(extent, depth, at, path)?;
        Some(Node {
            is_anchored: false,
            ..node
        })
    }

    fn value(
        &mut self,
        event: &Event,
        at: Position,
        path: &KeyPath,
        depth: usize,
    ) -> Option<Value> {
        let text = event.scalar().map(|(text, _)| text);
        let own_extent = Extent {
            values: 1,
            bytes: text.map_or(0, str::len),
            depth: if text.is_some() { 0 } else { 1 },
        };
        self.count(own_extent, depth, at, path)?;

        let value = match text {
            Some(_) if is_null(event) => Value::Null,
            Some(text) => Value::Text(text.to_owned()),
            None if matches!(event, Event::SequenceStart { .. }) => self.list(path, depth + 1)?,
            None => self.map(path, depth + 1)?,
        };
        if event.tag().is_some_and(|tag| tag.core_suffix().is_none()) {
            return Some(Value::Tagged);
        }
        Some(value)
    }

    fn list(&mut self, path: &KeyPath, depth: usize) -> Option<Value> {
        let mut items = Vec::new();
        loop {
            let (event, at) = self.next(path)?;
            if matches!(event, Event::SequenceEnd { .. }) {
                return Some(Value::List(items));
            }
            let item = self.node(event, at, &path.index(items.len()), depth)?;
            items.push(item);
        }
    }

    fn map(&mut self, path: &KeyPath, depth: usize) -> Option<Value> {
        let mut entries = BTreeMap::new();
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
            let entry_path = match &key {
                Some(key) => path.key(key),
                None => path.clone(),
            };
            let (event, at) = self.next(&entry_path)?;
            let node = self.node(event, at, &entry_path, depth)?;

            match new_key(key, &entries) {
                Ok(key) => {
                    entries.insert(key, Entry { key_position, node });
                }
                Err(message) => self.faults.add(key_position, &entry_path, message),
            }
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
                    self.faults.add(key_position, &path.key("<<"), message);
                }
            }
        }
        own
    }
}

/// Accepts a key for one more of a map's `entries`. `key` is absent if it is no scalar.
fn new_key(key: Option<String>, entries: &BTreeMap<String, Entry>) -> Result<String, String> {
    let Some(key) = key else {
        return Err(
            "A key cannot be a list or a map. If this is text, such as a template's \
                    {{ name }}, put it in quotes."
                .to_owned(),
        );
    };
    // As another tool's key, it would be ignored with all the jobs under it.
    if key.starts_with(NO_BREAK_SPACE) {
        return Err("This line is indented with a no-break space. Type plain ones.".to_owned());
    }
    if let Some(first) = entries.get(&key) {
        let line = first.key_position.line;
        let example = if key == "<<" {
            ", as in <<: [*a, *b]"
        } else {
            ""
        };
        return Err(format!(
            "This key is already on line {line}. Keep one{example}."
        ));
    }
    Ok(key)
}
