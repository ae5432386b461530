//! What Scaleway accepts, checked before anything is sent. An `Err` gives the cause and the
//! remedy; an `*_advice` is a warning. None of them quotes a value that may be secret.
//!
//! A value is refused only if Scaleway's documentation or SDK rules it out, or if it cannot mean
//! what its author wants. A limit that is a guess gets advice, and the server decides.

mod commands;
mod exposure;
mod images;
mod names;
mod permissions;
mod secrets;
mod settings;
mod suggestions;
mod targets;

pub use self::{
    commands::{command_advice, dollars_advice, unseen_arguments_advice, unseen_arguments_over},
    exposure::{secret_name_advice, url_password_advice},
    images::{image, image_advice, is_pinned, names_other_image, pinned},
    names::{description, job_name, runner_name, secret_label, secret_label_advice, trigger_name},
    permissions::{ORGANIZATION_SET_REMEDY, permission_set, permission_set_advice},
    secrets::{secret_value, secret_value_advice, secret_version},
    settings::{
        cpu_advice, cpu_offer, history_advice, memory_advice, mib_offer, period, region_advice,
        replicas_advice, retries, size, storage_advice, timeout, timeout_advice, within, word,
    },
    suggestions::did_you_mean,
    targets::{
        MARKER_VARIABLE, TASK_PREFIX, duplicates, file_path, file_path_advice,
        is_usual_variable_name, multi_line_advice, variable_name, variable_name_advice,
        variable_value_advice,
    },
};

/// Whether a value is accepted. A refusal gives the cause and the remedy, as sentences.
pub type Verdict = Result<(), String>;

/// Accepts if the condition `holds`, and refuses with the words of `otherwise` if not.
pub fn require(holds: bool, otherwise: impl FnOnce() -> String) -> Verdict {
    if holds { Ok(()) } else { Err(otherwise()) }
}
