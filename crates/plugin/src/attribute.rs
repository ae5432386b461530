//! Attributes, each declared once: schema, validation, docs and typed access all come from here.

use crate::{
    AttributePath, AttributeType, Codec, Diagnostics, Entries, Known, Mismatch, Object, Value,
    error, loose,
    value::{entries, has_unknown, object, objects},
    warning,
};

/// A default value, in a form that a `static` declaration can hold.
#[derive(Clone, Copy, PartialEq)]
pub enum Literal {
    /// For an attribute of type `bool`.
    Bool(bool),
    /// For an attribute of type `number`.
    Int(i64),
    /// For a list or a set of numbers.
    Ints(&'static [i64]),
    /// For an attribute of type `string`.
    Text(&'static str),
}

impl Literal {
    pub(crate) fn value(self) -> Value {
        match self {
            Self::Bool(flag) => Known::Bool(flag).into(),
            Self::Int(n) => Known::Int(n).into(),
            Self::Ints(numbers) => {
                Known::List(numbers.iter().map(|&n| Known::Int(n).into()).collect()).into()
            }
            Self::Text(text) => Known::Text(text.to_owned()).into(),
        }
    }
}

/// Who gives an attribute its value.
#[derive(Clone, Copy, PartialEq)]
pub enum Presence {
    /// The configuration must.
    Required,
    /// The configuration may. When left out, it is null.
    Optional,
    /// The configuration may. When left out, it is this value, also in older state that lacks it.
    Default(Literal),
    /// The configuration may. When left out, the provider chooses at create, and that choice then
    /// stays.
    Sticky,
    /// The provider alone.
    Output,
}

/// The part of a declaration that does not depend on its Rust type.
pub struct Metadata {
    /// The name in a configuration and in state.
    pub name: &'static str,
    /// One paragraph of Markdown, for the schema and the reference page.
    pub description: &'static str,
    /// Who gives it its value.
    pub presence: Presence,
    /// Whether Terraform hides the value in its output. It is still in the state.
    pub sensitive: bool,
    /// Whether the value is nulled in every plan and state that goes back to Terraform.
    pub write_only: bool,
    /// Whether a change replaces the resource.
    pub replaces: bool,
}

impl Metadata {
    const fn new(name: &'static str, presence: Presence, description: &'static str) -> Self {
        Self {
            name,
            description,
            presence,
            sensitive: false,
            write_only: false,
            replaces: false,
        }
    }
}

/// What an attribute holds.
pub enum Shape<'a> {
    /// A value of this type.
    Plain(AttributeType),
    /// Objects with declared attributes of their own.
    Nested(&'a Nested),
}

/// Any [`Attribute`] or [`Nested`], as a schema lists it.
pub trait Declared: Sync {
    /// Its name, description and flags.
    fn about(&self) -> &Metadata;

    /// Its type, or the attributes within it.
    fn shape(&self) -> Shape<'_>;

    /// Checks the known parts of a configured value. Diagnostics point at `path` or into it.
    fn validate(&self, value: &Value, path: AttributePath, diagnostics: &mut Diagnostics);

    /// Whether both values are known and mean the same.
    fn same(&self, a: &Value, b: &Value) -> bool;

    /// Its path, taking it for a top-level attribute.
    fn path(&self) -> AttributePath {
        AttributePath::new(self.about().name)
    }
}

/// Refuses a value, with the cause and the remedy as sentences.
type Rule<T> = fn(&T) -> Result<(), String>;
/// Warns of a value, in sentences.
type Advice<T> = fn(&T) -> Option<String>;

/// An attribute whose value is a `T`. Declare it as a `static`, list it in a
/// [`Schema`](crate::Schema), and read it with [`Object::get`]. For `Tag`, see [`Codec`].
pub struct Attribute<T: Codec<Tag>, Tag = ()> {
    metadata: Metadata,
    rule: Rule<T::Item>,
    key_rule: Rule<str>,
    advice: Advice<T::Item>,
    key_advice: Advice<str>,
    offer: Advice<str>,
}

impl<T: Codec<Tag>, Tag> Attribute<T, Tag> {
    const fn new(name: &'static str, presence: Presence, description: &'static str) -> Self {
        Self {
            metadata: Metadata::new(name, presence, description),
            rule: |_| Ok(()),
            key_rule: |_| Ok(()),
            advice: |_| None,
            key_advice: |_| None,
            offer: |_| None,
        }
    }

    /// An argument that the configuration must give.
    pub const fn required(name: &'static str, description: &'static str) -> Self {
        Self::new(name, Presence::Required, description)
    }

    /// An argument that may be left out. `T` must decode null, as `Option` and collections do.
    pub const fn optional(name: &'static str, description: &'static str) -> Self {
        Self::new(name, Presence::Optional, description)
    }

    /// An argument that is `to` when left out. `to` must decode as a `T`.
    pub const fn defaulted(name: &'static str, to: Literal, description: &'static str) -> Self {
        Self::new(name, Presence::Default(to), description)
    }

    /// An argument that, when left out, is unknown in the plan of a create and then stays as
    /// stored.
    pub const fn sticky(name: &'static str, description: &'static str) -> Self {
        Self::new(name, Presence::Sticky, description)
    }

    /// A value that only the provider sets. It is planned as unknown for a create and as stored for
    /// an update.
    pub const fn output(name: &'static str, description: &'static str) -> Self {
        Self::new(name, Presence::Output, description)
    }

    /// An output of the same name and type, as a data source gives it. Flags and rules are not
    /// carried over.
    pub const fn as_output(&self, description: &'static str) -> Self {
        Self::output(self.metadata.name, description)
    }

    /// Hides the value in Terraform's output. It is still in the state.
    pub const fn sensitive(mut self) -> Self {
        self.metadata.sensitive = true;
        self
    }

    /// Seen by the provider, but kept out of plans and state. Name it `<name>_wo`: a CLI that is
    /// too old for it is pointed to `<name>`.
    pub const fn write_only(mut self) -> Self {
        self.metadata.write_only = true;
        self.sensitive()
    }

    /// Makes a change replace the resource. So does a value that is unknown at plan.
    pub const fn replaces(mut self) -> Self {
        self.metadata.replaces = true;
        self
    }

    /// What a configured value, or each element of a collection, must satisfy. Stored state is not
    /// held to it. The rule's error is shown to the user, so it must not quote a secret.
    pub const fn rule(mut self, rule: Rule<T::Item>) -> Self {
        self.rule = rule;
        self
    }

    /// What each key of a configured map must satisfy.
    pub const fn key_rule(mut self, rule: Rule<str>) -> Self {
        self.key_rule = rule;
        self
    }

    /// A warning about a value that passes the rule.
    pub const fn advice(mut self, advice: Advice<T::Item>) -> Self {
        self.advice = advice;
        self
    }

    /// A warning about a key that passes the key rule.
    pub const fn key_advice(mut self, advice: Advice<str>) -> Self {
        self.key_advice = advice;
        self
    }

    /// What to write instead of a value that does not decode, such as `0.5` for a whole number.
    pub const fn offer(mut self, offer: Advice<str>) -> Self {
        self.offer = offer;
        self
    }

    /// Adds to `reason` what the author of `value` may have meant.
    fn with_offer(&self, reason: String, value: &Value) -> String {
        let Value::Value(Known::Text(text)) = value else {
            return reason;
        };
        let may_be_null =
            self.metadata.presence != Presence::Required && T::kind() == AttributeType::String;
        if text.is_empty() && may_be_null && !reason.contains("null") {
            return format!("{reason} To leave it unset, use null.");
        }
        match (self.offer)(text) {
            Some(offer) => format!("{reason} {offer}"),
            None => reason,
        }
    }

    fn advise(&self, advice: &str, path: AttributePath, diagnostics: &mut Diagnostics) {
        let summary = format!("Doubtful {}", self.metadata.name);
        diagnostics.add_warning(warning(summary, locate(&path, advice), path));
    }

    fn refuse(&self, reason: &str, path: AttributePath, diagnostics: &mut Diagnostics) {
        let summary = format!("Invalid {}", self.metadata.name);
        diagnostics.add_error(error(summary, locate(&path, reason), path));
    }

    fn validate_item(&self, value: &Value, path: AttributePath, diagnostics: &mut Diagnostics) {
        match T::Item::decode(value) {
            Err(Mismatch::Unknown) => {}
            Err(Mismatch::Invalid(reason)) => {
                self.refuse(&self.with_offer(reason, value), path, diagnostics)
            }
            Ok(item) => {
                if let Err(reason) = (self.rule)(&item) {
                    self.refuse(&self.with_offer(reason, value), path, diagnostics);
                } else if let Some(advice) = (self.advice)(&item) {
                    self.advise(&advice, path, diagnostics);
                }
            }
        }
    }
}

/// Names the element: Terraform cannot point into a value that comes from a variable.
fn locate(path: &AttributePath, text: &str) -> String {
    match path.steps.len() {
        0 | 1 => text.to_owned(),
        _ => format!("{path}: {text}"),
    }
}

impl<T: Codec<Tag>, Tag> Declared for Attribute<T, Tag> {
    fn about(&self) -> &Metadata {
        &self.metadata
    }

    fn shape(&self) -> Shape<'_> {
        Shape::Plain(T::kind())
    }

    fn validate(&self, value: &Value, path: AttributePath, diagnostics: &mut Diagnostics) {
        match value {
            Value::Null | Value::Unknown => {}
            Value::Value(Known::List(items)) => {
                let is_ordered = matches!(T::kind(), AttributeType::List(_));
                for (index, item) in items.iter().enumerate() {
                    let mut path = path.clone();
                    if is_ordered {
                        path = path.index(index as i64);
                    }
                    self.validate_item(item, path, diagnostics);
                }
            }
            Value::Value(Known::Map(entries)) => {
                for (key, item) in entries.iter().filter(|(_, item)| !item.is_null()) {
                    let path = path.clone().key(key.clone());
                    if let Err(reason) = (self.key_rule)(key) {
                        self.refuse(&reason, path, diagnostics);
                        continue;
                    }
                    if let Some(advice) = (self.key_advice)(key) {
                        self.advise(&advice, path.clone(), diagnostics);
                    }
                    self.validate_item(item, path, diagnostics);
                }
            }
            Value::Value(_) => self.validate_item(value, path, diagnostics),
        }
    }

    fn same(&self, a: &Value, b: &Value) -> bool {
        match (T::decode(a), T::decode(b)) {
            (Ok(a), Ok(b)) => a == b,
            _ => a == b && !has_unknown(a),
        }
    }
}

/// How the objects of a [`Nested`] are written.
#[derive(Clone, Copy, PartialEq)]
pub enum Nesting {
    /// An optional argument: `name = { ... }`.
    Object,
    /// An output: a list of objects.
    OutputList,
    /// An optional argument: `name = { key = { ... } }`.
    Map,
    /// An output: a map of objects.
    OutputMap,
    /// Any number of `name { ... }` blocks, in no order.
    Blocks,
}

/// An attribute or block that has attributes of its own.
pub struct Nested {
    metadata: Metadata,
    /// How its objects are written.
    pub nesting: Nesting,
    /// The attributes of each object.
    pub attributes: &'static [&'static dyn Declared],
}

impl Nested {
    /// Declares it. It is an output or optional, as its `nesting` says.
    pub const fn new(
        name: &'static str,
        nesting: Nesting,
        description: &'static str,
        attributes: &'static [&'static dyn Declared],
    ) -> Self {
        let presence = match nesting {
            Nesting::OutputList | Nesting::OutputMap => Presence::Output,
            Nesting::Object | Nesting::Map | Nesting::Blocks => Presence::Optional,
        };
        Self {
            metadata: Metadata::new(name, presence, description),
            nesting,
            attributes,
        }
    }

    fn is_map(&self) -> bool {
        matches!(self.nesting, Nesting::Map | Nesting::OutputMap)
    }

    fn refuse(&self, reason: &str, path: AttributePath, diagnostics: &mut Diagnostics) {
        let summary = format!("Invalid {}", self.metadata.name);
        diagnostics.add_error(error(summary, locate(&path, reason), path));
    }

    fn validate_object(&self, value: &Value, path: &AttributePath, diagnostics: &mut Diagnostics) {
        let names = || self.attributes.iter().map(|each| each.about().name);
        let listed = || {
            names()
                .map(|name| format!("`{name}`"))
                .collect::<Vec<_>>()
                .join(", ")
        };
        let Some(object) = object(value, self) else {
            if value.is_value() {
                let reason = format!(
                    "Expected an object, as in `{{ ... }}`, with any of {}.",
                    listed()
                );
                self.refuse(&reason, path.clone(), diagnostics);
            }
            return;
        };
        for stray in object
            .names()
            .filter(|given| names().all(|name| name != *given))
        {
            let reason = format!(
                "There is no attribute {stray:?}. Remove it, or use one of {}.",
                listed()
            );
            self.refuse(&reason, path.clone(), diagnostics);
        }
        for attribute in self.attributes {
            let path = path.clone().attribute(attribute.about().name);
            let value = object.raw(*attribute);
            if let Shape::Plain(kind) = attribute.shape()
                && let Some(expected) = loose::expected_instead(value, &kind)
            {
                self.refuse(&format!("Expected {expected}."), path, diagnostics);
            } else {
                attribute.validate(value, path, diagnostics);
            }
        }
    }

    /// A `for` expression repeats its mistake in every entry, so only the first few are reported.
    fn validate_entries(
        &self,
        entries: &Entries<Value>,
        path: &AttributePath,
        diagnostics: &mut Diagnostics,
    ) {
        const REPORTED: usize = 10;

        let mut found = Diagnostics::default();
        for (key, entry) in entries.iter() {
            let path = path.clone().key(key.clone());
            if entry.is_null() {
                let reason =
                    "It is null. Write `{}` for one with no arguments, or leave its key out.";
                self.refuse(reason, path, &mut found);
            } else {
                self.validate_object(entry, &path, &mut found);
            }
            found.errors.truncate(REPORTED);
            found.warnings.truncate(REPORTED);
        }
        diagnostics.errors.append(&mut found.errors);
        diagnostics.warnings.append(&mut found.warnings);
    }

    fn same_object(&self, a: &Object, b: &Object) -> bool {
        self.attributes.iter().all(|each| a.agrees_with(b, *each))
    }
}

impl Declared for Nested {
    fn about(&self) -> &Metadata {
        &self.metadata
    }

    fn shape(&self) -> Shape<'_> {
        Shape::Nested(self)
    }

    fn validate(&self, value: &Value, path: AttributePath, diagnostics: &mut Diagnostics) {
        match value {
            Value::Value(Known::Map(entries)) if self.is_map() => {
                self.validate_entries(entries, &path, diagnostics)
            }
            Value::Value(_) if self.is_map() => self.refuse(
                "Expected a map of objects, as in `{ key = { ... } }`.",
                path,
                diagnostics,
            ),
            Value::Value(Known::List(items)) if self.nesting != Nesting::Object => {
                for item in items {
                    self.validate_object(item, &path, diagnostics);
                }
            }
            _ => self.validate_object(value, &path, diagnostics),
        }
    }

    fn same(&self, a: &Value, b: &Value) -> bool {
        if has_unknown(a) || has_unknown(b) {
            return false;
        }
        if self.is_map() {
            let (left, right) = (entries(a, self), entries(b, self));
            return left.keys().eq(right.keys())
                && left
                    .values()
                    .zip(right.values())
                    .all(|(a, b)| self.same_object(a, b));
        }
        let left = objects(a, self);
        let right = objects(b, self);
        if left.len() != right.len() {
            return false;
        }
        if self.nesting == Nesting::Blocks {
            return left
                .iter()
                .all(|a| right.iter().any(|b| self.same_object(a, b)));
        }
        left.iter().zip(&right).all(|(a, b)| self.same_object(a, b))
    }
}
