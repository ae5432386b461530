//! A doctor's traffic in a form that can be handed on: one JSON object a line, with nothing of the account's.
//!
//! Two rules each keep the account out. `own` drops whatever is not about the doctor's own objects, and
//! `disguise` lets through only text that the doctor has sent or that is the API's own vocabulary.

mod disguise;
mod own;

use std::collections::HashMap;

use scaleway::{Exchange, credentials::Credentials};
use serde::Serialize;
use serde_json::Value as Json;

use self::{disguise::Disguise, own::Own};
use super::DoctorName;

/// Where the paths of the APIs begin. What comes before is a gateway's.
const ROOTS: [&str; 5] = [
    "/serverless-jobs/",
    "/secret-manager/",
    "/iam/",
    "/cockpit/",
    "/loki/",
];

#[derive(Serialize)]
struct Line {
    method: String,
    path: String,
    query: String,
    request: Json,
    status: u16,
    response: Json,
    ms: f64,
}

impl Line {
    fn of(exchange: &Exchange) -> Self {
        let path = exchange.url.path();
        let root = ROOTS.iter().filter_map(|root| path.rfind(root)).max();
        Self {
            method: exchange.method.to_string(),
            path: path[root.unwrap_or(0)..].to_owned(),
            query: exchange.url.query().unwrap_or_default().to_owned(),
            request: body(&exchange.request),
            status: exchange.status.as_u16(),
            response: body(&exchange.response),
            ms: (exchange.latency.as_secs_f64() * 10_000.0).round() / 10.0,
        }
    }
}

/// Null if it is empty, and a string if it is not JSON.
fn body(bytes: &[u8]) -> Json {
    if bytes.is_empty() {
        return Json::Null;
    }
    serde_json::from_slice(bytes).unwrap_or_else(|_| String::from_utf8_lossy(bytes).into())
}

/// The text of the recording.
pub fn render(exchanges: &[Exchange], credentials: &Credentials, doctor: &DoctorName) -> String {
    let mut own = Own::new(credentials, doctor);
    let lines = exchanges.iter().map(Line::of);
    let mut lines: Vec<Line> = lines.filter_map(|line| own.part_of(line)).collect();
    drop_repeated_reads(&mut lines);

    let keys = exchanges.iter().map(|exchange| &exchange.key);
    let mut disguise = Disguise::new(credentials, doctor, keys, own.names_of_others());
    let mut text = String::new();
    for mut line in lines {
        disguise.apply(&mut line);
        text += &serde_json::to_string(&line).expect("a line is plain data");
        text.push('\n');
    }
    text
}

/// Drops each read whose answer repeats that of the same read before, unless something was written between
/// them: a list that lags gives the same answer again.
fn drop_repeated_reads(lines: &mut Vec<Line>) {
    let mut last_answers = HashMap::new();
    lines.retain(|line| {
        if line.method != "GET" {
            last_answers.clear();
            return true;
        }
        let read = (line.path.clone(), line.query.clone());
        let answer = (line.status, line.response.clone());
        last_answers.insert(read, answer.clone()) != Some(answer)
    });
}
