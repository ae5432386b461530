//! The attributes of `scwjobs_job_definition`.

use std::collections::{BTreeMap, BTreeSet};

use plugin::{Literal, Nested, Nesting, Schema};
use scaleway::{GoDuration, Id, Secret};

use crate::{
    job::defaults,
    references::terraform::{ENVIRONMENT, FILE, LATEST},
    rules,
    schedule::{self, terraform::TIMEZONE},
    terraform::{Attribute, Blankable, ID, PROJECT_ID, REGION, plain_variables, words},
};

/// A map whose values become secrets of the job's own.
pub type Secrets = Attribute<BTreeMap<String, Secret>>;

const fn secret_variables(name: &'static str, description: &'static str) -> Secrets {
    Secrets::optional(name, description)
        .sensitive()
        .key_rule(rules::variable_name)
        .key_advice(rules::variable_name_advice)
        .rule(rules::secret_value)
        .advice(|value| {
            rules::secret_value_advice(value).or(rules::multi_line_advice(value.expose()))
        })
}

const fn size(name: &'static str, default: i64, description: &'static str) -> Attribute<i64> {
    Attribute::<i64>::defaulted(name, Literal::Int(default), description).rule(|&n| rules::size(n))
}

pub static NAME: Attribute<String> = Attribute::<String>::required(
    "name",
    "3 to 50 letters, digits, `-` or `_`. A new job is refused a name that another job of the project has in its region. A rename only warns if the name stays shared.",
)
.rule(|name| rules::job_name(name));
pub static IMAGE: Attribute<String> = Attribute::<String>::required(
    "image",
    "The container image, with a tag other than `latest` or with a digest.",
)
.rule(|image| rules::image(image))
.advice(|image| rules::image_advice(image));
pub static ALLOW_DUPLICATE_NAME: Attribute<bool> = Attribute::defaulted(
    "allow_duplicate_name",
    Literal::Bool(false),
    "Allows a second job of this name. Replacing a job needs it when the job, or anything that \
     depends on it, has `create_before_destroy`.",
);
pub static ALLOW_UNPINNED_IMAGE: Attribute<bool> = Attribute::defaulted(
    "allow_unpinned_image",
    Literal::Bool(false),
    "Allows an image with no tag, or with `latest`.",
);
pub static DESCRIPTION: Attribute<Blankable> =
    Attribute::<Blankable>::optional("description", "Up to 255 characters.")
        .rule(|text| rules::description(text));
pub static COMMAND: Attribute<Vec<String>> = words(
    "command",
    "Replaces the image's entrypoint. There is no shell: `$(NAME)` is replaced by a variable, and \
     `$NAME` works only under `sh -c`.",
);
pub static ARGS: Attribute<Vec<String>> = words("args", "Replaces the image's default arguments.");
pub static CPU: Attribute<i64> = size(
    "cpu",
    defaults::CPU,
    "Thousandths of a vCPU. Scaleway documents at most 6000.",
)
.advice(|&n| rules::cpu_advice(n))
.offer(rules::cpu_offer);
pub static MEMORY: Attribute<i64> = size(
    "memory",
    defaults::MEMORY,
    "Memory in MiB. Scaleway documents at most 16384.",
)
.advice(|&n| rules::memory_advice(n))
.offer(rules::mib_offer);
pub static STORAGE: Attribute<i64> = size(
    "storage",
    1024,
    "Local disk in MiB. Scaleway documents at most 10240.",
)
.advice(|&n| rules::storage_advice(n))
.offer(rules::mib_offer);
pub static TIMEOUT: Attribute<GoDuration> = Attribute::<GoDuration>::defaulted(
    "timeout",
    Literal::Text("24h"),
    "How long one attempt may run, such as `\"90m\"`. Scaleway documents at most 24 hours.",
)
.rule(|&limit| rules::timeout(limit))
.advice(|&limit| rules::timeout_advice(limit));
pub static RETRIES: Attribute<i64> = Attribute::<i64>::defaulted(
    "retries",
    Literal::Int(0),
    "How often Scaleway retries a failed run, from 0 to 5.",
)
.rule(|&count| rules::retries(count));
pub static SCHEDULE: Attribute<Option<String>> = Attribute::<Option<String>>::optional(
    "schedule",
    "Five cron fields, such as `\"15 3 * * *\"`. Without it the job runs only when started. \
     It uses a field that Scaleway has deprecated in favour of triggers, and still honours.",
)
.rule(|text| schedule::grammar(text))
.advice(|text| schedule::schedule_advice(text));
pub static PAUSED: Attribute<bool> = Attribute::defaulted(
    "paused",
    Literal::Bool(false),
    "Keeps `schedule` from firing. It stops no run, and the job can still be started. The job's triggers \
     follow it, unless they set `paused` themselves.",
);
pub static ENV: Attribute<BTreeMap<String, String>> =
    plain_variables("Plain variables. Anyone who can read the job can read them.");
pub static SECRET_ENV: Secrets = secret_variables(
    "secret_env",
    "Secret variables. Each is stored as a secret of the job's own, and is in the Terraform state. \
     A null entry is left out.",
);
pub static SECRET_WIRING: Secrets = secret_variables(
    "secret_wiring",
    "Like `secret_env`, for values that come from other units or modules.",
);
pub static SECRET_ENV_WO: Secrets = secret_variables(
    "secret_env_wo",
    "Like `secret_env`, but never in the state. Values are sent for new keys, and for all keys \
     when `secret_env_wo_version` changes.",
)
.write_only();
pub static SECRET_ENV_WO_VERSION: Attribute<Option<i64>> = Attribute::optional(
    "secret_env_wo_version",
    "Change this number to send the values of `secret_env_wo` again.",
);
pub static FILES: Secrets = Secrets::optional(
    "files",
    "Files that the job reads: absolute path to content, of up to 64 KiB. Each is stored as \
     a secret of the job's own. The plan shows their diff unless they are wrapped in \
     `sensitive()`. Run a script as `[\"sh\", path]`.",
)
.key_rule(rules::file_path)
.key_advice(rules::file_path_advice)
.rule(rules::secret_value)
.advice(rules::secret_value_advice);

pub static IDENTITY: Attribute<BTreeMap<String, String>> = Attribute::optional(
    "identity",
    "The `credentials` of a `scwjobs_job_identity` in the job's project and region. The job gets its key as \
     `SCW_ACCESS_KEY` and `SCW_SECRET_KEY`, which takes one of its 20 secrets, or two with `s3`.",
);

pub static SECRET_ID: Attribute<Id> = Attribute::required(
    "secret_id",
    "A Secret Manager secret in the job's region, such as the `secret_id` of a `scwjobs_secret`.",
);
pub static SECRET_VERSION: Attribute<String> = Attribute::<String>::defaulted(
    "secret_version",
    Literal::Text(LATEST),
    "A revision number, `latest` or `latest_enabled`.",
)
.rule(|version| rules::secret_version(version));
pub static SECRET_REFERENCE: Nested = Nested::new(
    "secret_reference",
    Nesting::Blocks,
    "Gives the job an existing secret, which this resource never changes or deletes.",
    &[&SECRET_ID, &SECRET_VERSION, &ENVIRONMENT, &FILE],
);

pub static RECURRING: Attribute<bool> = Attribute::output(
    "recurring",
    "Whether the job has a `schedule`, paused or not. False while a failed apply has left it switched off.",
);
pub static FINGERPRINT: Attribute<Option<String>> = Attribute::output(
    "fingerprint",
    "Changes when the configured image, command, arguments, variables, files or secrets change, but not for an identity's new key. \
     Put it in a run's `triggers` to run the job once for each change.",
);
pub static SECRET_ENV_WO_KEYS: Attribute<BTreeSet<String>> =
    Attribute::output("secret_env_wo_keys", "The keys of `secret_env_wo`.");

pub static SCHEMA: Schema = Schema {
    name: "scwjobs_job_definition",
    version: 5,
    description: "A Serverless Job with its schedule and its secrets. The schedule goes live only once the secrets are in place. A job takes at most 20 secrets, counting variables, files and references together.",
    attributes: &[
        &NAME,
        &IMAGE,
        &ALLOW_DUPLICATE_NAME,
        &ALLOW_UNPINNED_IMAGE,
        &DESCRIPTION,
        &COMMAND,
        &ARGS,
        &CPU,
        &MEMORY,
        &STORAGE,
        &TIMEOUT,
        &RETRIES,
        &SCHEDULE,
        &TIMEZONE,
        &PAUSED,
        &ENV,
        &SECRET_ENV,
        &SECRET_WIRING,
        &SECRET_ENV_WO,
        &SECRET_ENV_WO_VERSION,
        &FILES,
        &IDENTITY,
        &SECRET_REFERENCE,
        &PROJECT_ID,
        &REGION,
        &ID,
        &RECURRING,
        &FINGERPRINT,
        &SECRET_ENV_WO_KEYS,
    ],
};
