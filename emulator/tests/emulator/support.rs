//! Short ways to set a scene and to read an answer.

use std::ops::Deref;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use scwjobs_emulator::{Emulator, Options};
use serde_json::{Value, json};

pub const JOBS: &str = "/serverless-jobs/v1alpha2/regions/fr-par";
pub const SECRETS: &str = "/secret-manager/v1beta1/regions/fr-par";
pub const IAM: &str = "/iam/v1alpha1";
pub const COCKPIT: &str = "/cockpit/v1/regions/fr-par";
pub const OTHER_PROJECT: &str = "11111111-2222-4333-8444-555555555555";
pub const DAY: u64 = 24 * 60 * 60;

pub type Answer = (u16, Value);

/// An emulator, used with one key.
#[derive(Clone)]
pub struct Api {
    emulator: Emulator,
    key: String,
}

impl Deref for Api {
    type Target = Emulator;

    fn deref(&self) -> &Emulator {
        &self.emulator
    }
}

impl Api {
    pub fn new() -> Self {
        Self::with(Options::default())
    }

    pub fn with(options: Options) -> Self {
        let emulator = Emulator::new(options);
        let key = emulator.account().secret_key.clone();
        Self { emulator, key }
    }

    pub fn using(&self, key: &str) -> Self {
        Self {
            emulator: self.emulator.clone(),
            key: key.to_owned(),
        }
    }

    pub fn project(&self) -> &str {
        &self.account().project_id
    }

    pub fn get(&self, path: impl AsRef<str>) -> Answer {
        self.call_as(&self.key, "GET", path.as_ref(), Value::Null)
    }

    pub fn post(&self, path: impl AsRef<str>, body: Value) -> Answer {
        self.call_as(&self.key, "POST", path.as_ref(), body)
    }

    pub fn patch(&self, path: impl AsRef<str>, body: Value) -> Answer {
        self.call_as(&self.key, "PATCH", path.as_ref(), body)
    }

    pub fn delete(&self, path: impl AsRef<str>) -> Answer {
        self.call_as(&self.key, "DELETE", path.as_ref(), Value::Null)
    }

    pub fn job_body(&self, changes: Value) -> Value {
        let body = json!({
            "project_id": self.project(),
            "name": "report",
            "image_uri": "alpine:3",
            "cpu_limit": 250,
            "memory_limit": 512,
            "local_storage_capacity": 1024,
        });
        merge(body, changes)
    }

    pub fn try_job(&self, changes: Value) -> Answer {
        self.post(format!("{JOBS}/job-definitions"), self.job_body(changes))
    }

    #[track_caller]
    pub fn job(&self, changes: Value) -> String {
        id(self.try_job(changes))
    }

    pub fn try_start(&self, job: &str, body: Value) -> Answer {
        self.post(format!("{JOBS}/job-definitions/{job}/start"), body)
    }

    #[track_caller]
    pub fn start(&self, job: &str) -> String {
        text(&ok(self.try_start(job, json!({})))["job_runs"][0]["id"])
    }

    pub fn stop(&self, run: &str) -> Answer {
        self.post(format!("{JOBS}/job-runs/{run}/stop"), json!({}))
    }

    #[track_caller]
    pub fn run(&self, run: &str) -> Value {
        ok(self.get(format!("{JOBS}/job-runs/{run}")))
    }

    pub fn try_secret(&self, changes: Value) -> Answer {
        let body = json!({ "project_id": self.project(), "name": "password" });
        self.post(format!("{SECRETS}/secrets"), merge(body, changes))
    }

    pub fn try_application(&self, changes: Value) -> Answer {
        let body = json!({ "name": "runner", "organization_id": self.account().organization_id });
        self.post(format!("{IAM}/applications"), merge(body, changes))
    }

    /// A policy with one rule on the project, for nobody.
    pub fn try_policy(&self, name: &str, sets: &[&str]) -> Answer {
        let rule = json!({ "permission_set_names": sets, "project_ids": [self.project()] });
        let body = json!({
            "name": name, "organization_id": self.account().organization_id,
            "no_principal": true, "rules": [rule],
        });
        self.post(format!("{IAM}/policies"), body)
    }

    pub fn add_version(&self, secret: &str, value: impl AsRef<[u8]>) -> Answer {
        let body = json!({ "data": BASE64_STANDARD.encode(value) });
        self.post(format!("{SECRETS}/secrets/{secret}/versions"), body)
    }

    /// A secret with one version.
    #[track_caller]
    pub fn secret(&self, name: &str, value: &str) -> String {
        let secret = id(self.try_secret(json!({ "name": name })));
        ok(self.add_version(&secret, value));
        secret
    }

    /// References the latest version, as a file if `target` has a slash and else as a variable.
    pub fn refer(&self, job: &str, secret: &str, target: &str) -> Answer {
        let key = if target.contains('/') {
            "path"
        } else {
            "env_var_name"
        };
        let reference =
            json!({ "secret_manager_id": secret, "secret_manager_version": "latest", key: target });
        self.post(
            format!("{JOBS}/secrets"),
            json!({ "job_definition_id": job, "secrets": [reference] }),
        )
    }
}

pub fn merge(mut object: Value, changes: Value) -> Value {
    for (key, value) in changes.as_object().expect("changes are an object") {
        object[key] = value.clone();
    }
    object
}

#[track_caller]
pub fn ok((status, body): Answer) -> Value {
    assert!(matches!(status, 200 | 204), "{status} {body}");
    body
}

#[track_caller]
pub fn id(answer: Answer) -> String {
    text(&ok(answer)["id"])
}

#[track_caller]
pub fn text(value: &Value) -> String {
    value.as_str().expect("a string").to_owned()
}

/// The argument that a 400 names.
#[track_caller]
pub fn refused_argument((status, body): Answer) -> String {
    assert_eq!(
        (status, &body["type"]),
        (400, &json!("invalid_arguments")),
        "{body}"
    );
    text(&body["details"][0]["argument_name"])
}

/// One key of each item of a list.
#[track_caller]
pub fn column(list: &Value, key: &str) -> Vec<Value> {
    let items = list.as_array().expect("a list");
    items.iter().map(|item| item[key].clone()).collect()
}

pub async fn pass(seconds: u64) {
    tokio::time::sleep(Duration::from_secs(seconds)).await;
}

/// Waits, in real time, for something that another thread or process brings about.
#[track_caller]
pub fn eventually<T>(mut probe: impl FnMut() -> Option<T>) -> T {
    let deadline = std::time::Instant::now() + Duration::from_secs(60);
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(std::time::Instant::now() < deadline, "it never happened");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Sends one request over a socket. Returns all that came back before the connection closed.
pub fn over_socket(url: &str, key: &str, request: &str, body: &Value) -> String {
    use std::io::{Read, Write};

    let host = url.trim_start_matches("http://");
    let body = body.to_string();
    let message = format!(
        "{request} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\nX-Auth-Token: {key}\r\n\
         Content-Length: {}\r\n\r\n{body}",
        body.len(),
    );
    let mut stream = std::net::TcpStream::connect(host).unwrap();
    stream.write_all(message.as_bytes()).unwrap();
    let mut answer = String::new();
    stream.read_to_string(&mut answer).unwrap();
    answer
}
