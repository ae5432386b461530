//! What the value of a secret may be.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value};

use crate::Reading;
use crate::cloud::Cloud;
use crate::wire::{ApiError, Result};

pub const TYPES: [&str; 6] = [
    "opaque",
    "certificate",
    "key_value",
    "basic_credentials",
    "database_credentials",
    "ssh_key",
];

/// Decodes a version's `data`, and checks it against its checksum and the secret's type.
pub fn decode(cloud: &Cloud, kind: &str, base64: &str, crc32: Option<u32>) -> Result<Vec<u8>> {
    let data = BASE64_STANDARD
        .decode(base64)
        .map_err(|_| ApiError::format("data", "must be padded base64"))?;
    if data.is_empty() {
        return Err(ApiError::required("data"));
    }
    let largest = if cloud.reads(Reading::LargerSecrets) {
        65_536
    } else {
        65_535
    };
    if data.len() > largest {
        return Err(ApiError::constraint(
            "data",
            format!("must be at most {largest} bytes"),
        ));
    }
    if crc32.is_some_and(|expected| expected != crc32fast::hash(&data)) {
        return Err(ApiError::constraint(
            "data_crc32",
            "does not match the data",
        ));
    }
    match kind {
        "opaque" => {}
        "certificate" => check_pem(&data)?,
        _ => check_object_of_strings(&data)?,
    }
    Ok(data)
}

fn check_pem(data: &[u8]) -> Result<()> {
    let text = String::from_utf8_lossy(data);
    match text.contains("-----BEGIN ") && text.contains("-----END ") {
        true => Ok(()),
        false => Err(ApiError::format("data", "must hold PEM blocks")),
    }
}

fn check_object_of_strings(data: &[u8]) -> Result<()> {
    let object: Map<String, Value> = serde_json::from_slice(data)
        .map_err(|_| ApiError::format("data", "must be a JSON object"))?;
    let complaint = |(key, value): (&String, &Value)| {
        let given = match value {
            Value::String(_) => return None,
            Value::Null => "null",
            Value::Bool(_) => "boolean",
            Value::Number(_) => "number",
            Value::Array(_) => "array",
            Value::Object(_) => "object",
        };
        Some(format!(
            "- {key}: Invalid type. Expected: string, given: {given}\n"
        ))
    };
    let help: String = object.iter().filter_map(complaint).collect();
    match help.is_empty() {
        true => Ok(()),
        false => Err(ApiError::format("data", help)),
    }
}
