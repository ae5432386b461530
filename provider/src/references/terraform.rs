//! The arguments that a `secret_reference` block and a `scwjobs_secret_wiring` have in common.

use plugin::{AttributePath, Object, Result, error};
use scaleway::{Id, Region, jobs::Target};

use crate::{rules, terraform::Attribute};

/// The version that a reference gets if it names none.
pub const LATEST: &str = "latest";

/// The variable that a reference fills.
pub static ENVIRONMENT: Attribute<Option<String>> = environment();
/// The file that a reference fills.
pub static FILE: Attribute<Option<String>> = file();

/// The declaration of [`ENVIRONMENT`], for a schema that adds to it.
pub const fn environment() -> Attribute<Option<String>> {
    Attribute::<Option<String>>::optional(
        "environment",
        "The variable that gets the value. Give this or `file`.",
    )
    .rule(|name| rules::variable_name(name))
    .advice(|name| rules::variable_name_advice(name))
}

/// The declaration of [`FILE`], for a schema that adds to it.
pub const fn file() -> Attribute<Option<String>> {
    Attribute::<Option<String>>::optional(
        "file",
        "The absolute path of the file that gets the value. Give this or `environment`.",
    )
    .rule(|path| rules::file_path(path))
    .advice(|path| rules::file_path_advice(path))
}

/// The variable or path, if it is known.
pub fn target(values: &Object) -> Option<Target> {
    let variable = values.peek(&ENVIRONMENT).flatten().map(Target::Variable);
    variable.or(values.peek(&FILE).flatten().map(Target::File))
}

/// Sets one of the two arguments, and clears the other.
pub fn set_target(values: &mut Object, target: &Target) {
    let (variable, path) = match target {
        Target::Variable(name) => (Some(name.clone()), None),
        Target::File(path) => (None, Some(path.clone())),
    };
    values.set(&ENVIRONMENT, variable);
    values.set(&FILE, path);
}

/// Refuses a secret that a job in `region` could not read. `subject` is what the secret is for.
pub fn check_region(
    secret: &Id,
    region: &Region,
    subject: &str,
    path: AttributePath,
) -> Result<()> {
    match &secret.region {
        Some(other) if other != region => {
            let detail = format!(
                "The secret for {subject} is in {other}, and the job is in {region}. A job can only read \
                 secrets of its own region: create the secret there."
            );
            Err(error("Secret in another region", detail, path).into())
        }
        _ => Ok(()),
    }
}
