//! The shapes in which the API refuses.

use std::fmt::Display;

use serde_json::{Value, json};

use super::{Answer, with};

/// A refusal. It may quote a name or an id from the request, but no other value: that could
/// be a secret.
pub struct ApiError(Answer);

impl ApiError {
    /// A bare message with no `type`, which is how Jobs reports its own errors.
    pub fn untyped(status: u16, message: impl Display) -> Self {
        Self(Answer::new(
            status,
            json!({ "message": message.to_string() }),
        ))
    }

    /// Plain text, which is how Loki reports errors.
    pub fn text(status: u16, message: impl Display) -> Self {
        Self(Answer::new(status, message.to_string().into()))
    }

    pub fn no_endpoint() -> Self {
        Self::untyped(404, "the emulator has no such endpoint")
    }

    pub fn required(argument: &str) -> Self {
        Self::invalid(argument, "required", "a value is required")
    }

    pub fn format(argument: &str, help: impl Display) -> Self {
        Self::invalid(argument, "format", help)
    }

    pub fn constraint(argument: &str, help: impl Display) -> Self {
        Self::invalid(argument, "constraint", help)
    }

    pub fn unauthenticated(reason: &str) -> Self {
        let extra = json!({ "method": "api_key", "reason": reason });
        Self::typed(
            401,
            "denied_authentication",
            "authentication is denied",
            extra,
        )
    }

    pub fn denied(action: &str, resource: &str) -> Self {
        let extra = json!({ "details": [{ "action": action, "resource": resource }] });
        Self::typed(403, "permissions_denied", "insufficient permissions", extra)
    }

    pub fn already_exists(resource: &str) -> Self {
        let extra = json!({ "resource": resource, "help_message": "the name is taken" });
        Self::typed(409, "already_exists", "resource already exists", extra)
    }

    pub fn quota(resource: &str, quota: usize, current: usize) -> Self {
        let detail = json!({ "resource": resource, "quota": quota, "current": current });
        let extra = json!({ "details": [detail] });
        Self::typed(403, "quotas_exceeded", "quota(s) exceeded", extra)
    }

    pub fn not_found(resource: &str, id: impl Display) -> Self {
        let extra = json!({ "resource": resource, "resource_id": id.to_string() });
        Self::typed(404, "not_found", "resource is not found", extra)
    }

    pub fn precondition(precondition: &str, help: &str) -> Self {
        let extra = json!({ "precondition": precondition, "help_message": help });
        Self::typed(
            412,
            "precondition_failed",
            "precondition is not respected",
            extra,
        )
    }

    fn invalid(argument: &str, reason: &str, help: impl Display) -> Self {
        let help = help.to_string();
        let detail = json!({ "argument_name": argument, "reason": reason, "help_message": help });
        let extra = json!({ "details": [detail] });
        Self::typed(400, "invalid_arguments", "invalid argument(s)", extra)
    }

    fn typed(status: u16, kind: &str, message: &str, extra: Value) -> Self {
        let body = with(json!({ "type": kind, "message": message }), extra);
        Self(Answer::new(status, body))
    }
}

impl From<ApiError> for Answer {
    fn from(error: ApiError) -> Self {
        error.0
    }
}
