//! The attributes that several things have, and the checks that span several attributes.

use std::collections::BTreeMap;

use plugin::{AttributePath, Declared, Diagnostic, Diagnostics, Object, Result, error, warning};
use scaleway::{Id, Region};

use super::{Attribute, BareId};
use crate::rules;

/// The id of an object in a region.
pub static ID: Attribute<Option<Id>> = Attribute::output("id", "`<region>/<uuid>`.");
/// The project that a resource is in.
pub static PROJECT_ID: Attribute<BareId> = Attribute::sticky(
    "project_id",
    "The project. If left out: the provider's when the resource is created, and unchanged from then on.",
)
.replaces();
/// The region that a resource is in.
pub static REGION: Attribute<Region> = Attribute::<Region>::sticky(
    "region",
    "The region. If left out: the provider's when the resource is created, and unchanged from then on.",
)
.advice(rules::region_advice)
.replaces();
/// The job that a resource is part of.
pub static JOB_DEFINITION_ID: Attribute<Id> = Attribute::required(
    "job_definition_id",
    "The job, as `<region>/<uuid>` or a bare UUID.",
)
.replaces();
/// The project of a data source or a query.
pub static SEARCH_PROJECT_ID: Attribute<Option<BareId>> = Attribute::sticky(
    "project_id",
    "The project to look in. The provider's if left out.",
);
/// The region of a data source or a query.
pub static SEARCH_REGION: Attribute<Option<Region>> = Attribute::sticky(
    "region",
    "The region to look in. The provider's if left out.",
);

/// A list of the words of a command line.
pub const fn words(name: &'static str, description: &'static str) -> Attribute<Vec<String>> {
    Attribute::<Vec<String>>::optional(name, description).rule(|word| rules::word(word))
}

/// The words of an attribute, unless it is null.
///
/// # Errors
/// If they are unknown.
pub fn if_given(values: &Object, words: &Attribute<Vec<String>>) -> Result<Option<Vec<String>>> {
    let given = !values.is_null(words);
    Ok(given.then(|| values.get(words)).transpose()?)
}

/// What is doubtful about the `command` and the `args` that a job, a trigger, a run or a task has.
pub fn command_advice(config: &Object) -> Option<String> {
    static COMMAND: Attribute<Vec<String>> = words("command", "");
    static ARGS: Attribute<Vec<String>> = words("args", "");

    let command = config.peek(&COMMAND)?;
    let args = config.peek(&ARGS).unwrap_or_default();
    rules::command_advice(&command, &args)
        .or_else(|| rules::unseen_arguments_advice(&command, &args))
        .or_else(|| rules::dollars_advice(&command, &args))
}

/// Warns of what [`command_advice`] finds.
pub fn check_command(config: &Object, diagnostics: &mut Diagnostics) {
    if let Some(advice) = command_advice(config) {
        diagnostics.add_warning(warning(
            "Doubtful command",
            advice,
            AttributePath::new("command"),
        ));
    }
}

/// The `env` of a job or a run.
pub const fn plain_variables(description: &'static str) -> Attribute<BTreeMap<String, String>> {
    Attribute::<BTreeMap<String, String>>::optional("env", description)
        .key_rule(rules::variable_name)
        .key_advice(|name| rules::secret_name_advice(name).or(rules::variable_name_advice(name)))
        .rule(|value| rules::word(value))
        .advice(|value| rules::url_password_advice(value).or(rules::variable_value_advice(value)))
}

/// Refuses a configuration that sets several of `options`. One whose value is unknown may turn out null.
pub fn check_at_most_one(config: &Object, options: &[&dyn Declared]) -> Result<(), Diagnostic> {
    let mut given = options
        .iter()
        .filter(|option| !config.is_null(**option) && config.is_known(**option));
    match given.nth(1) {
        Some(second) => Err(error(
            "Conflicting arguments",
            give_one_of(options),
            second.path(),
        )),
        None => Ok(()),
    }
}

/// Refuses a configuration that sets several of `options`, or none.
pub fn check_exactly_one(config: &Object, options: &[&dyn Declared]) -> Result<(), Diagnostic> {
    if options.iter().all(|option| config.is_null(*option)) {
        return Err(error(
            "Missing argument",
            give_one_of(options),
            AttributePath::root(),
        ));
    }
    check_at_most_one(config, options)
}

fn give_one_of(options: &[&dyn Declared]) -> String {
    let names: Vec<_> = options
        .iter()
        .map(|option| format!("`{}`", option.about().name))
        .collect();
    format!("Give exactly one of {}.", names.join(", "))
}
