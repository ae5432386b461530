//! What every declaration tells of itself, whatever its Rust type.

use crate::{AttributePath, AttributeType, Diagnostics, Known, Value};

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
    pub(crate) const fn new(
        name: &'static str,
        presence: Presence,
        description: &'static str,
    ) -> Self {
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

/// Any [`Attribute`](crate::Attribute) or [`Nested`], as a schema lists it.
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
    pub(crate) metadata: Metadata,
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
}
