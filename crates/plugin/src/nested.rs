//! Validating and comparing the objects of a nested attribute or block.

use crate::{
    AttributePath, Declared, Diagnostics, Entries, Known, Metadata, Nested, Nesting, Object, Shape,
    Value,
    diagnostics::locate,
    error, loose,
    object::{entries, object, objects},
    value::has_unknown,
};

impl Nested {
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
