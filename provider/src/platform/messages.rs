//! The wording of the errors that any resource can meet.

use scaleway::Id;

use super::{Error, UniqueName};
use crate::message::{Audience, Explain, Message, api, import_block};

impl Explain for Error {
    fn explain(&self, audience: Audience) -> Message {
        let summary = self.to_string();
        match self {
            Self::Request { source, .. } => Message {
                summary,
                detail: api::describe(source, audience),
                argument: api::argument_at_fault(source),
            },
            Self::NoSuchJob { source, .. } => {
                let remedy = match audience {
                    Audience::Terraform => {
                        "Check the id and its region. If the job was deleted, plan again."
                    }
                    Audience::CommandLine => "Check the id and its region.",
                };
                Message::new(summary, api::describe(source, audience)).and(remedy)
            }
            Self::NoDefaultProject => {
                no_default(summary, "project_id", "SCW_DEFAULT_PROJECT_ID", audience)
            }
            Self::NoDefaultOrganization => no_default(
                summary,
                "organization_id",
                "SCW_DEFAULT_ORGANIZATION_ID",
                audience,
            ),
            Self::NameTaken { name, holder } => name_taken(name, holder),
            Self::NameGivenTwice { .. } => Message::new(
                summary,
                "Another resource of this configuration has the same name, and no second job is made. Rename one \
                 of them. Under `for_each` or `count`, put `each.key` or `count.index` in the name. To keep both, \
                 set `allow_duplicate_name = true`.",
            )
            .at("name"),
        }
    }
}

fn no_default(
    summary: String,
    argument: &'static str,
    variable: &str,
    audience: Audience,
) -> Message {
    let first_choice = match audience {
        Audience::Terraform => {
            format!("Set `{argument}` here or in the provider block, or set {variable}")
        }
        Audience::CommandLine if argument == "project_id" => {
            format!("Give --project, or set {variable}")
        }
        Audience::CommandLine => format!("Set {variable}"),
    };
    Message::new(
        summary,
        format!("{first_choice}, or give the profile a `default_{argument}`."),
    )
    .at(argument)
}

fn name_taken(name: &UniqueName, holder: &Id) -> Message {
    const RENAMED: &str = "If you have renamed this block, add a `moved` block. If no resource manages it, as after an apply \
        that was killed, import it:";
    const DESTROYED: &str = "If this apply has gone on to destroy the old one, just apply again.";

    match name {
        UniqueName::Job { name, .. } => {
            let cause = format!(
                "The project already has a job named {name:?}: {holder}. No second one is made, unless this apply first \
                 renames that job, or destroys it with its runs and their keys. Any of its triggers and wirings that this \
                 plan replaces are deleted even so."
            );
            Message::new("A job with this name already exists", cause)
                .and(RENAMED)
                .and(import_block("scwjobs_job_definition", holder))
                .and(
                    "If it is a scaleway_job_definition, that can be `moved` too. If another resource manages it, rename one of \
                     the two. To have two jobs of one name, as a replacement under `create_before_destroy` needs, set \
                     `allow_duplicate_name = true`.",
                )
                .at("name")
        }
        UniqueName::Runner { name, .. } => {
            let cause = format!(
                "The project already has a runner named {name:?}. For a second one, choose another name."
            );
            Message::new("A runner with this name already exists", cause)
                .and(RENAMED)
                .and(import_block("scwjobs_job_runner", holder.uuid))
                .and(
                    "To give a runner a new key, as after a leak, change its `key_version` (in the workload \
                     module, `runner_key_version`) instead of replacing it.",
                )
                .at("name")
        }
        UniqueName::Identity { name, .. } => {
            let cause = format!(
                "The project already has an identity named {name:?}. For a second one, choose another name."
            );
            Message::new("An identity with this name already exists", cause)
                .and(RENAMED)
                .and(import_block("scwjobs_job_identity", holder))
                .and("To replace it, remove `create_before_destroy` from it and from what depends on it.")
                .at("name")
        }
        UniqueName::Trigger { name, .. } => {
            let cause = format!(
                "The job already has a trigger named {name:?}. For a second one, choose another name."
            );
            Message::new("A trigger with this name already exists", cause)
                .and(RENAMED)
                .and(import_block("scwjobs_job_trigger", holder))
                .and(DESTROYED)
                .and("If this is a replacement under `create_before_destroy`, apply any edit of the trigger first.")
                .at("name")
        }
        UniqueName::Target { target, .. } => {
            let cause = format!(
                "The job already gets the {target} through the reference {}, which this resource did not \
                 make. A scwjobs_secret_wiring, the job's own resource or another tool gives it too: keep \
                 one of them, or delete that reference. A wiring cannot be replaced under \
                 `create_before_destroy`, which a dependent can pass on: change its value instead.",
                holder.uuid
            );
            Message::new("Variable or path given twice", cause)
                .and(RENAMED)
                .and(import_block("scwjobs_secret_wiring", holder))
                .and(DESTROYED)
        }
    }
}
