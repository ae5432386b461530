//! What to say of a request that failed.

use super::Audience;

/// The error with all its causes, and what to do about it, as sentences.
pub fn describe(error: &scaleway::Error, _audience: Audience) -> String {
    error.to_string()
}

/// The argument behind the field of the request that Scaleway rejected, if it names one.
pub fn argument_at_fault(error: &scaleway::Error) -> Option<&'static str> {
    let details = &error.refusal()?.details;
    details
        .iter()
        .find_map(|detail| argument_behind(detail.argument.as_ref()?))
}

fn argument_behind(field: &str) -> Option<&'static str> {
    Some(match field.split(['.', '[']).next()? {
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
