//! The three ways to give one value, shared by `scwjobs_secret` and `scwjobs_secret_wiring`.

use base64::prelude::{BASE64_STANDARD, Engine};
use plugin::{AttributePath, Declared, Object, Result, warning};
use scaleway::Secret;

use super::{Content, Entry, Source, Stored};
use crate::{
    rules,
    terraform::{Attribute, Context},
};

type Value = Attribute<Option<Secret>>;

pub static VALUE: Value = Value::optional(
    "value",
    "The value, of up to 64 KiB, stored byte for byte. It is in the Terraform state.",
)
.sensitive()
.rule(rules::secret_value)
.advice(rules::secret_value_advice);
pub static VALUE_BASE64: Value = Value::optional(
    "value_base64",
    "The value in base64, for binary data. The decoded bytes are stored.",
)
.sensitive()
.rule(|text| rules::secret_value(&decode(text)?))
.advice(|text| rules::secret_value_advice(&decode(text).ok()?));
pub static VALUE_WO: Value = Value::optional(
    "value_wo",
    "Like `value`, but never in the state. It is sent again when `value_wo_version` changes.",
)
.write_only()
.rule(rules::secret_value)
.advice(rules::secret_value_advice);
pub static VALUE_WO_VERSION: Attribute<Option<i64>> = Attribute::optional(
    "value_wo_version",
    "Change this number to send `value_wo` again.",
);

static ALL: [&dyn Declared; 4] = [&VALUE, &VALUE_BASE64, &VALUE_WO, &VALUE_WO_VERSION];

fn decode(text: &Secret) -> Result<Secret, String> {
    // The `base64` command wraps its lines.
    let letters: Vec<_> = text
        .expose()
        .iter()
        .copied()
        .filter(|b| !b.is_ascii_whitespace())
        .collect();
    let bytes = BASE64_STANDARD.decode(letters).map(Secret::new);
    bytes.map_err(|_| {
        "Expected padded base64, as filebase64() gives. For plain text, use `value`.".to_owned()
    })
}

/// The value, if one is given.
pub fn content(values: &Object) -> Result<Option<Content>> {
    let decoded = values
        .get(&VALUE_BASE64)?
        .and_then(|text| decode(&text).ok());
    let version = values.get(&VALUE_WO_VERSION)?;
    let write_only = values
        .get(&VALUE_WO)?
        .map(|value| Content::write_only(Source::Value, value, version));
    let in_state = values
        .get(&VALUE)?
        .or(decoded)
        .map(|value| Content::in_state(Source::Value, value));
    Ok(in_state.or(write_only))
}

/// Whether applying `planned` may have to store a value.
pub fn may_change(planned: &Object, stored: Option<&Stored>) -> bool {
    let stamp = stored.and_then(|stored| stored.stamp.as_ref());
    content(planned).map_or(true, |content| {
        content.is_some_and(|content| Some(&content.stamp) != stamp)
    })
}

/// Whether the stored value may stay although none is configured: it came with an import, or it
/// is write-only, which `ignore_changes` hides from the plan.
pub fn may_be_left_out(planned: &Object, stored: Option<&Stored>) -> bool {
    let hidden = planned
        .peek(&VALUE_WO_VERSION)
        .map(Content::write_only_stamp);
    stored.is_some_and(|stored| stored.stamp.is_none() || stored.stamp == hidden)
}

/// After a failed update, takes the planned value into `values` if it was stored all the same.
pub fn take_if_stored(values: &mut Object, planned: &Object, stored: Option<&Stored>) {
    if stored.is_some() && !may_change(planned, stored) {
        ALL.iter()
            .for_each(|attribute| values.copy(*attribute, planned));
    }
}

/// What a refresh found wrong with the value, if anything.
pub fn findings(entry: Option<&Entry>) -> Vec<String> {
    let damage = entry.and_then(|entry| entry.damage);
    damage
        .map(|damage| format!("The value: {damage}."))
        .into_iter()
        .collect()
}

pub fn warn_of_import(cx: &Context, subject: &str) {
    let detail = format!(
        "The value of {subject} is never read back. Fill in `value`, `value_base64` or \
         `value_wo`: the next apply stores it as a new version."
    );
    cx.warn(warning(
        "Secret values cannot be imported",
        detail,
        AttributePath::root(),
    ));
}
