//! `provider::scwjobs::workload`.

use std::collections::BTreeSet;

use async_trait::async_trait;
use plugin::{Description, Diagnostics, Function, FunctionSchema, Type, argument_error, parameter};

use super::Workload;
use crate::workload;

const DESCRIPTION: &str = concat!("\
Reads a `workload.yaml`, and gives its jobs with their defaults filled in. It refuses all that \
`scwjobs_job_definition` would, and lists every fault at once, each with its line and key path. \
It sees no secret's value, so its result can feed `for_each`.

The result has the workload's `name`, a `runner_name` for its `scwjobs_job_runner`, `warnings`, and \
`jobs`, a map by the keys under `job`. Each job has:

- `name`, `image`, `cpu`, `memory`, `storage`, `timeout`, `retries` and `paused`.
- `command`, `args`, `schedule` and `timezone`, which are null when left out.
- `env`: variable to plain value, as it was typed.
- `secret_refs`: variable to the name of a secret.
- `api_keys`: variable to `{key, field}`, where `field` is `access_key` or `secret_key`.

`warnings` lists what has no effect although it seems to, such as a project's `suffix` with no `prefix`. \
A function cannot warn, so show them with a `check` block, as the example does.\n\n", include_str!("format.md"));

fn object<const N: usize>(attributes: [(&str, Type); N]) -> Type {
    Type::Object(attributes.map(|(name, of)| (name.to_owned(), of)).into())
}

fn texts() -> Type {
    Type::List(Box::new(Type::String))
}

fn result_type() -> Type {
    let map = |of| Type::Map(Box::new(of));
    let key_half = object([("key", Type::String), ("field", Type::String)]);
    let job = object([
        ("name", Type::String),
        ("image", Type::String),
        ("command", texts()),
        ("args", texts()),
        ("cpu", Type::Number),
        ("memory", Type::Number),
        ("storage", Type::Number),
        ("timeout", Type::String),
        ("retries", Type::Number),
        ("schedule", Type::String),
        ("timezone", Type::String),
        ("paused", Type::Bool),
        ("env", map(Type::String)),
        ("secret_refs", map(Type::String)),
        ("api_keys", map(key_half)),
    ]);
    object([
        ("name", Type::String),
        ("runner_name", Type::String),
        ("jobs", map(job)),
        ("warnings", texts()),
    ])
}

/// The function `workload`.
pub struct ReadWorkload;

#[async_trait]
impl Function for ReadWorkload {
    type Input<'a> = (String, Vec<Option<String>>);
    type Output<'a> = Workload;

    fn schema(&self, _: &mut Diagnostics) -> Option<FunctionSchema> {
        Some(FunctionSchema {
            summary: "The jobs that a workload.yaml declares.".to_owned(),
            description: Description::markdown(DESCRIPTION),
            parameters: vec![
                parameter(
                    "yaml",
                    Type::String,
                    "The file's text, as `file(\"workload.yaml\")` gives it. At most 1 MiB.",
                ),
                parameter(
                    "secret_names",
                    texts(),
                    "The names that a `secretRef` may use, such as \
                     `nonsensitive(keys(var.secrets))`.",
                ),
            ],
            return_type: result_type(),
            ..FunctionSchema::default()
        })
    }

    async fn call<'a>(
        &self,
        diagnostics: &mut Diagnostics,
        (yaml, secret_names): Self::Input<'a>,
    ) -> Option<Workload> {
        let secret_names: BTreeSet<_> = secret_names.into_iter().flatten().collect();
        match workload::read(&yaml, &secret_names) {
            Ok(workload) => Some(workload),
            Err(faults) => {
                diagnostics.add_error(argument_error(0, faults.to_string()));
                None
            }
        }
    }
}
