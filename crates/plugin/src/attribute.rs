//! Attributes, each declared once: schema, validation, docs and typed access all come from here.

use crate::{
    AttributePath, AttributeType, Codec, Declared, Diagnostics, Known, Literal, Metadata, Mismatch,
    Presence, Shape, Value, diagnostics::locate, error, value::has_unknown, warning,
};

/// Refuses a value, with the cause and the remedy as sentences.
type Rule<T> = fn(&T) -> Result<(), String>;
/// Warns of a value, in sentences.
type Advice<T> = fn(&T) -> Option<String>;

/// An attribute whose value is a `T`. Declare it as a `static`, list it in a
/// [`Schema`](crate::Schema), and read it with [`Object::get`](crate::Object::get). For `Tag`, see [`Codec`].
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
