//! The three ways to give one value, which `scwjobs_secret` and `scwjobs_secret_wiring` have in common.

use base64::prelude::{BASE64_STANDARD, Engine};
use plugin::{AttributePath, Declared, Object, Result, warning};
use scaleway::Secret;
use serde::{Deserialize, Serialize};

use super::{Damage, Source, Stored, Value};
use crate::{
    rules,
    terraform::{self, Attribute, Context},
};

type SecretAttribute = Attribute<Option<Secret>>;

/// The value as text.
pub static VALUE: SecretAttribute = SecretAttribute::optional(
    "value",
    "The value, of up to 64 KiB, stored byte for byte. It is in the Terraform state.",
)
.sensitive()
.rule(rules::secret_value)
.advice(rules::secret_value_advice);
/// The value as binary data.
pub static VALUE_BASE64: SecretAttribute = SecretAttribute::optional(
    "value_base64",
    "The value in base64, for binary data. The decoded bytes are stored.",
)
.sensitive()
.rule(|text| rules::secret_value(&decode(text)?))
.advice(|text| rules::secret_value_advice(&decode(text).ok()?));
/// The value, kept out of the state.
pub static VALUE_WO: SecretAttribute = SecretAttribute::optional(
    "value_wo",
    "Like `value`, but never in the state. It is sent again when `value_wo_version` changes.",
)
.write_only()
.rule(rules::secret_value)
.advice(rules::secret_value_advice);
/// What stands for `value_wo` in the state.
pub static VALUE_WO_VERSION: Attribute<Option<i64>> = Attribute::optional(
    "value_wo_version",
    "Change this number to send `value_wo` again.",
);

static ALL: [&dyn Declared; 4] = [&VALUE, &VALUE_BASE64, &VALUE_WO, &VALUE_WO_VERSION];

/// What the last refresh found, as private state keeps it for the plan.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Repair {
    /// Whether the plan must show an update although no argument has changed.
    #[serde(rename = "needs_repair")]
    pub is_needed: bool,
    #[serde(default)]
    spares_the_value: bool,
}

impl Repair {
    /// The repair of `damage`, if there is any.
    pub fn of(damage: Option<Damage>) -> Self {
        Self {
            is_needed: damage.is_some(),
            spares_the_value: damage.is_some_and(Damage::spares_the_value),
        }
    }

    /// Whether the value may have to be stored again.
    pub fn needs_the_value(self) -> bool {
        self.is_needed && !self.spares_the_value
    }
}

fn decode(text: &Secret) -> Result<Secret, String> {
    // The `base64` command wraps its lines.
    let letters: Vec<u8> = text
        .expose()
        .iter()
        .copied()
        .filter(|byte| !byte.is_ascii_whitespace())
        .collect();
    // The decoder's own error quotes a byte of the value.
    let bytes = BASE64_STANDARD.decode(letters).map_err(|_| {
        "Expected padded base64, as filebase64() gives. For plain text, use `value`.".to_owned()
    })?;
    Ok(Secret::new(bytes))
}

/// The value, if one is given.
///
/// # Errors
/// If it is not known yet.
pub fn value(values: &Object) -> Result<Option<Value>> {
    let decoded = values
        .get(&VALUE_BASE64)?
        .and_then(|text| decode(&text).ok());
    let in_state = values.get(&VALUE)?.or(decoded);
    let write_only = values.get(&VALUE_WO)?;
    let version = values.get(&VALUE_WO_VERSION)?;
    Ok(match (in_state, write_only) {
        (Some(bytes), _) => Some(Value::in_state(Source::Value, bytes)),
        (None, Some(bytes)) => Some(Value::write_only(Source::Value, bytes, version)),
        (None, None) => None,
    })
}

/// Whether applying `planned` may have to store a value in place of `stored`.
pub fn may_change(planned: &Object, stored: Option<&Stored>) -> bool {
    match value(planned) {
        Ok(Some(value)) => stored.and_then(|stored| stored.stamp.as_ref()) != Some(&value.stamp),
        Ok(None) => false,
        Err(_not_known_yet) => true,
    }
}

/// Refuses a configuration with several of `choices`, or with none. The stored value may stay although none
/// is configured if it came with an import, or is write-only, which `ignore_changes` hides from the plan.
pub fn check_choice(
    plan: &plugin::Plan,
    choices: &[&dyn Declared],
    stored: Option<&Stored>,
    repair: Repair,
) -> Result<()> {
    let hidden_stamp = plan
        .planned
        .peek(&VALUE_WO_VERSION)
        .map(Value::write_only_stamp);
    let may_stay =
        stored.is_some_and(|stored| stored.stamp.is_none() || stored.stamp == hidden_stamp);
    if may_stay && !repair.needs_the_value() {
        Ok(terraform::check_at_most_one(&plan.config, choices)?)
    } else {
        Ok(terraform::check_exactly_one(&plan.config, choices)?)
    }
}

/// After a failed update, takes the planned value into `values` if it was stored all the same.
pub fn take_if_stored(values: &mut Object, planned: &Object, stored: Option<&Stored>) {
    let is_planned = matches!(value(planned), Ok(Some(_)));
    if is_planned && !may_change(planned, stored) {
        for attribute in ALL {
            values.copy(attribute, planned);
        }
    }
}

/// Warns of what a refresh found wrong with the value of `subject`, if anything.
pub fn warn_of_damage(cx: &Context, subject: &str, damage: Option<Damage>) {
    if let Some(damage) = damage {
        terraform::warn_of_drift(cx, subject, &[format!("The value: {damage}.")]);
    }
}

/// For a resource with write-only values, warns if it is renamed and keeps its `version`. Under `count` it may
/// be taking another's place, and nothing else shows that it would keep its old values.
pub fn warn_of_kept_values(
    cx: &Context,
    plan: &plugin::Plan,
    name: &Attribute<String>,
    version: &dyn Declared,
) {
    let Some(prior) = &plan.prior else {
        return;
    };
    let is_renamed = plan.planned.is_known(name) && !plan.planned.agrees_with(&prior.values, name);
    if is_renamed && plan.planned.agrees_with(&prior.values, version) {
        let detail = format!(
            "This is renamed, and `{}` stays, so its write-only values are not sent again. If it is taking \
             another's place, as when a list under `count` shifts, raise that version or use `for_each`.",
            version.about().name
        );
        cx.warn(warning(
            "The old write-only values stay",
            detail,
            version.path(),
        ));
    }
}

/// Warns that the value of `subject` has to be filled in.
pub fn warn_of_import(cx: &Context, subject: &str) {
    let detail = format!(
        "The value of {subject} is never read back. Fill in `value`, `value_base64` or \
         `value_wo`: the next apply stores it as a new version, even if it is the same, so what triggers on that \
         runs again. From another state, `terraform state mv` keeps the version."
    );
    cx.warn(warning(
        "Secret values cannot be imported",
        detail,
        AttributePath::root(),
    ));
}
