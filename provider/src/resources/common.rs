//! What the resources have in common: their place, their ids, and errors as diagnostics.

use uuid::Uuid;

use super::{Context, codecs::BareId};
use crate::{
    jobs::{self, Fault, Partial, Platform, cron, definition::defaults, rules},
    plugin::{
        Attribute, AttributePath, Declared, Diagnostic, Diagnostics, Failure, Identity, Import,
        Literal, Object, Plan, Result, State, error, warning,
    },
    scaleway::{Id, Region},
};

pub static ID: Attribute<Option<Id>> = Attribute::output("id", "`<region>/<uuid>`.");
pub static PROJECT_ID: Attribute<BareId> = Attribute::sticky(
    "project_id",
    "The project. If left out: the provider's when the resource is created, and unchanged from then on.",
)
.replaces();
pub static REGION: Attribute<Region> = Attribute::<Region>::sticky(
    "region",
    "The region. If left out: the provider's when the resource is created, and unchanged from then on.",
)
.advice(rules::region_advice)
.replaces();
/// For resources that are part of a job.
pub static PARENT_JOB: Attribute<Id> = Attribute::required(
    "job_definition_id",
    "The job, as `<region>/<uuid>` or a bare UUID.",
)
.replaces();
pub static TIMEZONE: Attribute<String> = Attribute::<String>::defaulted(
    "timezone",
    Literal::Text(defaults::TIMEZONE),
    "The IANA time zone of `schedule`.",
)
.rule(|name| cron::time_zone(name).map(drop));

/// A list of the words of a command line.
pub const fn words(name: &'static str, description: &'static str) -> Attribute<Vec<String>> {
    Attribute::<Vec<String>>::optional(name, description).rule(|word| rules::word(word))
}

pub static IDENTITY_ID: Attribute<BareId> = Attribute::required("id", "The UUID.");
pub static IDENTITY_REGION: Attribute<Option<Region>> =
    Attribute::optional("region", "The region. The provider's if left out.");

/// The identity of a resource whose `id` never changes. It is the official provider's too.
pub static REGIONAL_IDENTITY: Identity = Identity {
    attributes: &[&IDENTITY_ID, &IDENTITY_REGION],
    of: |values| {
        let (id, mut identity) = (own_id(values)?, Object::default());
        identity.set(&IDENTITY_ID, BareId(id.uuid));
        identity.set(&IDENTITY_REGION, id.region);
        Ok(identity)
    },
};

pub fn own_id(values: &Object) -> Result<Id> {
    values.get(&ID)?.ok_or_else(|| {
        let detail =
            "The stored resource has no `id`. Remove it from the state, and import it again.";
        Failure::new("Unreadable state", detail)
    })
}

pub fn import_id(import: &Import) -> Result<Id> {
    match import {
        Import::Id(text) => (text.trim().parse())
            .map_err(|reason| Failure::new("Invalid import ID", format!("{reason} Got {text:?}."))),
        Import::Identity(identity) => Ok(Id {
            region: identity.get(&IDENTITY_REGION)?,
            uuid: identity.get(&IDENTITY_ID)?.0,
        }),
    }
}

/// The state for an import whose `read` needs the id alone.
pub fn import_by_id(cx: &Context, import: &Import) -> Result<State> {
    let (id, mut values) = (import_id(import)?, Object::default());
    values.set(&ID, platform(cx)?.at(&id).id(id.uuid));
    Ok(values.into())
}

/// The platform, unless the provider block holds values that are not known yet.
pub fn configured(cx: &Context) -> Option<Platform> {
    cx.session
        .as_ref()
        .map(|platform| platform.cancelled_by(&cx.cancel))
}

pub fn platform(cx: &Context) -> Result<Platform> {
    configured(cx).ok_or_else(|| {
        Failure::new(
            "The provider is not configured yet",
            "The provider block depends on values that are not known until apply, so nothing \
             can be read. Apply what they come from first, with -target, or use `depends_on`.",
        )
    })
}

/// Plans the provider's project and region for a create that names none.
pub fn plan_place(platform: &Platform, plan: &mut Plan) -> Result<()> {
    if plan.prior.is_none() && plan.config.is_null(&PROJECT_ID) {
        plan.planned
            .set(&PROJECT_ID, BareId(platform.default_project()?));
    }
    if plan.prior.is_none() && plan.config.is_null(&REGION) {
        plan.planned.set(&REGION, platform.region().clone());
    }
    Ok(())
}

/// The platform in the resource's region, and its project.
pub fn place(cx: &Context, values: &Object) -> Result<(Platform, Uuid)> {
    let platform = platform(cx)?.in_region(&values.get(&REGION)?);
    Ok((platform, values.get(&PROJECT_ID)?.0))
}

/// Like [`place`], for a data source or a query, where both may be left out.
pub fn search_place(cx: &Context, config: &Object) -> Result<(Platform, jobs::Result<Uuid>)> {
    let platform = platform(cx)?;
    let platform = platform.in_region(&config.peek(&REGION).unwrap_or(platform.region().clone()));
    let project = config
        .peek(&PROJECT_ID)
        .map_or_else(|| platform.default_project(), |id| Ok(id.0));
    Ok((platform, project))
}

pub static SEARCH_PROJECT_ID: Attribute<Option<BareId>> = Attribute::sticky(
    "project_id",
    "The project to look in. The provider's if left out.",
);
pub static SEARCH_REGION: Attribute<Option<Region>> = Attribute::sticky(
    "region",
    "The region to look in. The provider's if left out.",
);

/// Refuses a secret that a job in `region` could not read.
pub fn check_secret_region(
    secret: &Id,
    region: &Region,
    subject: &str,
    path: AttributePath,
) -> Result<()> {
    match &secret.region {
        Some(other) if other != region => {
            let detail = format!(
                "The secret for {subject} is in {other}, and the job is in {region}. A job can \
                 only read secrets of its own region: create the secret there."
            );
            Err(error("Secret in another region", detail, path).into())
        }
        _ => Ok(()),
    }
}

/// Refuses more than one of `options` and, if `one_is_needed`, none.
pub fn check_choice(
    config: &Object,
    options: &[&dyn Declared],
    one_is_needed: bool,
) -> Result<(), Diagnostic> {
    let may_be_set: Vec<_> = options
        .iter()
        .filter(|option| !config.is_null(**option))
        .collect();
    let set: Vec<_> = may_be_set
        .iter()
        .filter(|option| config.is_known(***option))
        .collect();
    let names: Vec<_> = options
        .iter()
        .map(|option| format!("`{}`", option.about().name))
        .collect();
    let detail = format!("Give exactly one of {}.", names.join(", "));
    match set.get(1) {
        Some(second) => Err(error("Conflicting arguments", detail, second.path())),
        None if one_is_needed && may_be_set.is_empty() => {
            Err(error("Missing argument", detail, AttributePath::root()))
        }
        None => Ok(()),
    }
}

pub fn report_faults(faults: Vec<Fault>, diagnostics: &mut Diagnostics) {
    for Fault {
        field,
        key,
        message,
    } in faults
    {
        let path = AttributePath::new(field);
        let path = key.into_iter().fold(path, AttributePath::key);
        diagnostics.add_error(error(format!("Invalid {field}"), message, path));
    }
}

/// Tells the user why the plan shows a change that they did not make.
pub fn warn_of_drift(cx: &Context, subject: &str, findings: &[String]) {
    if !findings.is_empty() {
        let detail = format!("{}\n\nThe next apply repairs this.", findings.join("\n"));
        cx.warn(warning(
            format!("{subject} has drifted"),
            detail,
            AttributePath::root(),
        ));
    }
}

/// Warns of what a check found. The check is only for that, so its own failure is a warning too.
pub fn warn_of_check(cx: &Context, checked: jobs::Result<Option<jobs::Error>>) {
    if let Ok(Some(warning)) | Err(warning) = checked {
        cx.warn(diagnostic(warning));
    }
}

/// The state after a change, also when it failed part of the way. `true` means that it succeeded.
pub fn outcome<T>(
    result: Result<T, Partial<T>>,
    state: impl FnOnce(T, bool) -> Result<State>,
) -> Result<State> {
    match result {
        Ok(report) => state(report, true),
        Err(Partial { error, reached }) => {
            let reached = reached.map(|report| state(*report, false)).transpose()?;
            Err(Failure::from(error).reaching(reached))
        }
    }
}

/// The attribute behind a field of a request.
fn attribute_for(argument: &str) -> Option<&'static str> {
    Some(match argument.split(['.', '[']).next()? {
        "name" => "name",
        "description" => "description",
        "image_uri" => "image",
        "startup_command" => "command",
        "args" => "args",
        "cpu_limit" => "cpu",
        "memory_limit" => "memory",
        "local_storage_capacity" => "storage",
        "job_timeout" => "timeout",
        "retry_policy" => "retries",
        "cron_schedule" | "cron_config" => "schedule",
        "environment_variables" => "env",
        "replicas" => "replicas",
        "expires_at" => "expires_at",
        "project_id" => "project_id",
        _ => return None,
    })
}

pub fn diagnostic(cause: jobs::Error) -> Diagnostic {
    let details = cause
        .api
        .iter()
        .filter_map(|error| error.refusal())
        .flat_map(|refusal| &refusal.details);
    let rejected = details
        .filter_map(|detail| attribute_for(detail.argument.as_ref()?))
        .next();
    let path = cause.field.or(rejected).map(AttributePath::new);
    error(cause.summary, cause.detail, path.unwrap_or_default())
}

impl From<jobs::Error> for Failure {
    fn from(cause: jobs::Error) -> Self {
        diagnostic(cause).into()
    }
}
