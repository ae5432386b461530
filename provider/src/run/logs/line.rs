//! A line of a job's output, from the form in which Cockpit stores it.

use jiff::Timestamp;
use scaleway::cockpit::Stream;
use serde_json::Value as Json;
use uuid::Uuid;

/// The keys by which Scaleway's JSON around a line differs from JSON that the job printed.
const WRAPPER_KEYS: [&str; 3] = ["resource_id", "resource_instance", "stream"];

/// One line as the job wrote it, with no secret masked yet.
#[derive(Hash)]
pub struct Line {
    /// When it was written.
    pub at: Timestamp,
    /// Job names are not unique, so only this tells whose line it is.
    pub run: Option<Uuid>,
    /// Its text, without the line break.
    pub text: String,
}

impl Line {
    /// The stream's lines, in its order. An entry that has no time or no text is left out.
    pub fn all_of(stream: &Stream) -> Vec<Self> {
        let label = stream.labels.get("resource_id").map(String::as_str);
        stream
            .values
            .iter()
            .filter_map(|entry| Self::parse(entry, label))
            .collect()
    }

    fn parse(entry: &[Json], run_label: Option<&str>) -> Option<Self> {
        let nanoseconds = entry.first()?.as_str()?.parse().ok()?;
        let stored = entry.get(1)?.as_str()?;
        let json: Json = serde_json::from_str(stored).unwrap_or_default();

        let is_wrapped = WRAPPER_KEYS.iter().any(|key| json[key].is_string());
        let text = if is_wrapped {
            match &json["message"] {
                Json::String(message) => message.clone(),
                Json::Null => String::new(),
                structured => structured.to_string(),
            }
        } else {
            stored.to_owned()
        };
        let run = json["resource_id"].as_str().or(run_label);
        Some(Self {
            at: Timestamp::from_nanosecond(nanoseconds).ok()?,
            run: run.and_then(|id| id.parse().ok()),
            text,
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const RUN: &str = "11111111-2222-4333-8444-555555555555";

    fn parse(stored: impl ToString, run_label: Option<&str>) -> Line {
        Line::parse(&[json!("1"), json!(stored.to_string())], run_label).unwrap()
    }

    #[test]
    fn scaleways_wrapper_is_taken_off_and_the_jobs_own_json_is_kept() {
        let cases = [
            (json!({ "resource_id": RUN, "message": "one" }), "one"),
            (json!({ "stream": "stdout" }), ""),
            (
                json!({ "stream": "stdout", "message": { "a": 1 } }),
                r#"{"a":1}"#,
            ),
            (json!({ "message": "own" }), r#"{"message":"own"}"#),
        ];
        for (stored, text) in cases {
            assert_eq!(parse(stored, None).text, text);
        }
    }

    #[test]
    fn the_run_is_named_by_the_wrapper_or_else_by_the_label() {
        let run = RUN.parse().ok();
        assert_eq!(parse(json!({ "resource_id": RUN }), Some("x")).run, run);
        assert_eq!(parse("plain", Some(RUN)).run, run);
        assert_eq!(parse("plain", None).run, None);
    }

    #[test]
    fn an_entry_with_no_time_or_no_text_is_left_out() {
        assert!(Line::parse(&[json!("soon"), json!("text")], None).is_none());
        assert!(Line::parse(&[json!("1")], None).is_none());
    }
}
