//! Attributes, each declared once: schema, validation, docs and typed access all come from here.

use crate::{
    AttributePath, AttributeType, Codec, Diagnostics, Known, Mismatch, Object, Value, error,
    value::{has_unknown, objects},
    warning,
};

/// A default value.
#[derive(Clone, Copy, PartialEq)]
pub enum Literal {
    Bool(bool),
    Int(i64),
    Ints(&'static [i64]),
    Text(&'static str),
}

impl Literal {
    pub(super) fn value(self) -> Value {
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
    Required,
    Optional,
    Default(Literal),
    /// Optional. When left out, the provider chooses at create, and that choice then stays.
    Sticky,
    /// Set by the provider alone.
    Output,
}

/// The part of a declaration that does not depend on its Rust type.
pub struct About {
    pub name: &'static str,
    pub description: &'static str,
    pub presence: Presence,
    pub sensitive: bool,
    pub write_only: bool,
    /// Whether a change replaces the resource.
    pub replaces: bool,
}

impl About {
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

pub enum Shape<'a> {
    Plain(AttributeType),
    Nested(&'a Nested),
}

/// Any [`Attribute`] or [`Nested`], as a schema lists it.
pub trait Declared: Sync {
    fn about(&self) -> &About;
    fn shape(&self) -> Shape<'_>;
    /// Checks the known parts of a configured value.
    fn validate(&self, value: &Value, path: AttributePath, diagnostics: &mut Diagnostics);
    /// Whether both values are known and mean the same.
    fn same(&self, a: &Value, b: &Value) -> bool;

    fn path(&self) -> AttributePath {
        AttributePath::new(self.about().name)
    }
}

type Rule<T> = fn(&T) -> Result<(), String>;
type Advice<T> = fn(&T) -> Option<String>;

/// An attribute whose value is a `T`.
pub struct Attribute<T: Codec<Tag>, Tag = ()> {
    about: About,
    rule: Rule<T::Item>,
    key_rule: Rule<str>,
    advice: Advice<T::Item>,
    key_advice: Advice<str>,
}

impl<T: Codec<Tag>, Tag> Attribute<T, Tag> {
    const fn new(name: &'static str, presence: Presence, description: &'static str) -> Self {
        Self {
            about: About::new(name, presence, description),
            rule: |_| Ok(()),
            key_rule: |_| Ok(()),
            advice: |_| None,
            key_advice: |_| None,
        }
    }

    pub const fn required(name: &'static str, description: &'static str) -> Self {
        Self::new(name, Presence::Required, description)
    }

    pub const fn optional(name: &'static str, description: &'static str) -> Self {
        Self::new(name, Presence::Optional, description)
    }

    pub const fn defaulted(name: &'static str, to: Literal, description: &'static str) -> Self {
        Self::new(name, Presence::Default(to), description)
    }

    pub const fn sticky(name: &'static str, description: &'static str) -> Self {
        Self::new(name, Presence::Sticky, description)
    }

    pub const fn output(name: &'static str, description: &'static str) -> Self {
        Self::new(name, Presence::Output, description)
    }

    /// The same attribute as a data source gives it.
    pub const fn as_output(&self, description: &'static str) -> Self {
        Self::output(self.about.name, description)
    }

    pub const fn sensitive(mut self) -> Self {
        self.about.sensitive = true;
        self
    }

    /// Seen by the provider, but kept out of plans and state.
    pub const fn write_only(mut self) -> Self {
        self.about.write_only = true;
        self.sensitive()
    }

    pub const fn replaces(mut self) -> Self {
        self.about.replaces = true;
        self
    }

    /// What a configured value, or each element of a collection, must satisfy.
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

    fn advise(&self, advice: &str, path: AttributePath, diagnostics: &mut Diagnostics) {
        let summary = format!("Doubtful {}", self.about.name);
        diagnostics.add_warning(warning(summary, locate(&path, advice), path));
    }

    fn refuse(&self, reason: &str, path: AttributePath, diagnostics: &mut Diagnostics) {
        let summary = format!("Invalid {}", self.about.name);
        diagnostics.add_error(error(summary, locate(&path, reason), path));
    }

    fn validate_item(&self, value: &Value, path: AttributePath, diagnostics: &mut Diagnostics) {
        match T::Item::decode(value) {
            Err(Mismatch::Unknown) => {}
            Err(Mismatch::Invalid(reason)) => self.refuse(&reason, path, diagnostics),
            Ok(item) => {
                if let Err(reason) = (self.rule)(&item) {
                    self.refuse(&reason, path, diagnostics);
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
    fn about(&self) -> &About {
        &self.about
    }

    fn shape(&self) -> Shape<'_> {
        Shape::Plain(T::kind())
    }

    fn validate(&self, value: &Value, path: AttributePath, diagnostics: &mut Diagnostics) {
        match value {
            Value::Null | Value::Unknown => {}
            Value::Value(Known::List(items)) => {
                let indexed = matches!(T::kind(), AttributeType::List(_));
                for (index, item) in (0_i64..).zip(items) {
                    let path = path.clone();
                    let path = if indexed { path.index(index) } else { path };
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

#[derive(Clone, Copy, PartialEq)]
pub enum Nesting {
    /// An optional argument: `name = { ... }`.
    Object,
    /// An output: a list of objects.
    OutputList,
    /// Any number of `name { ... }` blocks, in no order.
    Blocks,
}

/// An attribute or block that has attributes of its own.
pub struct Nested {
    about: About,
    pub nesting: Nesting,
    pub attributes: &'static [&'static dyn Declared],
}

impl Nested {
    pub const fn new(
        name: &'static str,
        nesting: Nesting,
        description: &'static str,
        attributes: &'static [&'static dyn Declared],
    ) -> Self {
        let presence = match nesting {
            Nesting::OutputList => Presence::Output,
            Nesting::Object | Nesting::Blocks => Presence::Optional,
        };
        Self {
            about: About::new(name, presence, description),
            nesting,
            attributes,
        }
    }

    fn same_object(&self, a: &Object, b: &Object) -> bool {
        self.attributes.iter().all(|each| a.agrees_with(b, *each))
    }
}

impl Declared for Nested {
    fn about(&self) -> &About {
        &self.about
    }

    fn shape(&self) -> Shape<'_> {
        Shape::Nested(self)
    }

    fn validate(&self, value: &Value, path: AttributePath, diagnostics: &mut Diagnostics) {
        for object in objects(value) {
            for attribute in self.attributes {
                let path = path.clone().attribute(attribute.about().name);
                attribute.validate(object.raw(*attribute), path, diagnostics);
            }
        }
    }

    fn same(&self, a: &Value, b: &Value) -> bool {
        let (left, right) = (objects(a), objects(b));
        let known = !has_unknown(a) && !has_unknown(b) && left.len() == right.len();
        known
            && match self.nesting {
                Nesting::Blocks => left
                    .iter()
                    .all(|a| right.iter().any(|b| self.same_object(a, b))),
                _ => left.iter().zip(&right).all(|(a, b)| self.same_object(a, b)),
            }
    }
}
