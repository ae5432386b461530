//! What the emulator holds, and changes made there behind Terraform's back.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use scwjobs_emulator::{Attempt, Call, Fault, Snapshot};
use serde_json::{Value, json};

use super::{Lab, text};

pub const JOBS: &str = "/serverless-jobs/v1alpha2/regions/fr-par";
pub const SECRETS: &str = "/secret-manager/v1beta1/regions/fr-par";
pub const IAM: &str = "/iam/v1alpha1";

/// The variable that holds a job's note.
pub const NOTE: &str = "TF_JOB_META";

/// A job as the API gives it, but for its note.
pub fn without_note(mut job: Value) -> Value {
    let variables = job["environment_variables"].as_object_mut();
    variables.unwrap().remove(NOTE);
    job
}

/// The UUID of a `<region>/<uuid>` or of a bare id.
pub fn uuid(id: &Value) -> &str {
    text(id).rsplit('/').next().unwrap()
}

pub fn map<const N: usize>(pairs: [(&str, &str); N]) -> BTreeMap<String, String> {
    pairs
        .map(|(key, value)| (key.to_owned(), value.to_owned()))
        .into()
}

pub fn newest_run(lab: &Lab) -> Value {
    lab.runs().pop().unwrap()
}

pub fn refusal() -> Fault {
    Fault::Refuse {
        status: 400,
        body: json!({ "message": "refused by the test" }),
    }
}

pub fn is(call: &Call, method: &str, path_end: &str) -> bool {
    call.method == method && call.path.ends_with(path_end)
}

/// What a run of the job would get by reference: variable or path to value, or `<unreadable>`.
pub fn wired_in(snapshot: &Snapshot, job: &Value) -> BTreeMap<String, String> {
    let references = snapshot
        .references
        .iter()
        .filter(|each| each["job_definition_id"] == job["id"]);
    let wired = references.map(|reference| {
        let (secret, wanted) = (
            &reference["secret_manager_id"],
            text(&reference["secret_manager_version"]),
        );
        let is_live = snapshot
            .secrets
            .iter()
            .any(|each| each["id"] == *secret && each["deletion_requested_at"].is_null());
        let mut versions = snapshot
            .versions
            .iter()
            .filter(|each| each["secret_id"] == *secret);
        let version = versions
            .rfind(|each| wanted == "latest" || wanted.parse().ok() == each["revision"].as_u64());
        let value = version
            .filter(|version| is_live && version["status"] == "enabled")
            .map_or("<unreadable>".to_owned(), |version| {
                String::from_utf8_lossy(&BASE64_STANDARD.decode(text(&version["data"])).unwrap())
                    .into_owned()
            });
        let target = reference["env_var"]["name"]
            .as_str()
            .or(reference["file"]["path"].as_str());
        (target.unwrap().to_owned(), value)
    });
    wired.collect()
}

impl Lab {
    /// A request as if from the console, which must succeed.
    #[track_caller]
    pub fn api(&self, method: &str, path: &str, body: Value) -> Value {
        let (status, answer) = self.emulator.call(method, path, body);
        assert!(status < 300, "{method} {path}: {status} {answer}");
        answer
    }

    #[track_caller]
    pub fn api_delete(&self, path: &str) {
        self.api("DELETE", path, Value::Null);
    }

    pub fn project(&self) -> &str {
        &self.emulator.account().project_id
    }

    /// Creates a job that Terraform does not know of.
    pub fn foreign_job(&self, name: &str, more: Value) -> Value {
        let mut body = json!({
            "name": name, "project_id": self.project(), "image_uri": "alpine:3",
            "cpu_limit": 1000, "memory_limit": 2048, "local_storage_capacity": 1024,
        });
        body.as_object_mut()
            .unwrap()
            .extend(more.as_object().cloned().unwrap_or_default());
        self.api("POST", &format!("{JOBS}/job-definitions"), body)
    }

    /// Creates a job whose program is the built command line, with the lab's key. `more` has its other fields.
    pub fn scwjobs_job(&self, name: &str, arguments: &str, mut more: Value) -> Value {
        let settings = self.env.iter().filter(|(name, _)| name.starts_with("SCW"));
        more["environment_variables"] =
            Value::from_iter(settings.map(|(name, value)| (name, value.as_str())));
        more["startup_command"] = json!([super::binaries().join("terraform-provider-scwjobs")]);
        more["args"] = arguments.split(' ').collect();
        self.foreign_job(name, more)
    }

    /// The run as it is now.
    #[track_caller]
    pub fn reread(&self, run: &Value) -> Value {
        self.api(
            "GET",
            &format!("{JOBS}/job-runs/{}", text(&run["id"])),
            Value::Null,
        )
    }

    /// Waits for the run's end, and gives it as it is then.
    #[track_caller]
    pub fn await_end(&self, run: &Value) -> Value {
        super::wait_until("the run ends", || {
            ["succeeded", "failed", "interrupted"].contains(&text(&self.reread(run)["state"]))
        });
        self.reread(run)
    }

    /// The states of the job's runs, oldest first.
    pub fn states_of(&self, job: &Value) -> Vec<String> {
        let runs = self
            .runs()
            .into_iter()
            .filter(|run| run["job_definition_id"] == job["id"]);
        runs.map(|run| text(&run["state"]).to_owned()).collect()
    }

    /// Creates a secret that Terraform does not know of, and gives its UUID.
    pub fn foreign_secret(&self, name: &str, value: &str) -> String {
        let secret = self.api(
            "POST",
            &format!("{SECRETS}/secrets"),
            json!({ "name": name, "project_id": self.project() }),
        );
        let id = text(&secret["id"]).to_owned();
        self.api(
            "POST",
            &format!("{SECRETS}/secrets/{id}/versions"),
            json!({ "data": BASE64_STANDARD.encode(value) }),
        );
        id
    }

    /// Wires a secret's latest version to a variable, and gives the reference.
    pub fn foreign_reference(&self, job: &Value, name: &str, secret: &str) -> Value {
        let entry = json!({ "secret_manager_id": secret, "secret_manager_version": "latest", "env_var_name": name });
        let body = json!({ "job_definition_id": job["id"], "secrets": [entry] });
        self.api("POST", &format!("{JOBS}/secrets"), body)["secrets"][0].clone()
    }

    /// Starts a run that Terraform does not know of.
    pub fn foreign_run(&self, job: &Value) -> Value {
        let path = format!("{JOBS}/job-definitions/{}/start", text(&job["id"]));
        self.api("POST", &path, json!({}))["job_runs"][0].clone()
    }

    /// Signs in from now on with a key that has only these permission sets, on the project.
    pub fn restrict_key(&mut self, on_project: &[&str], on_organization: &[&str]) {
        let organization = &self.emulator.account().organization_id;
        let application = self.api(
            "POST",
            &format!("{IAM}/applications"),
            json!({ "name": "restricted", "organization_id": organization }),
        );
        let mut rules =
            vec![json!({ "permission_set_names": on_project, "project_ids": [self.project()] })];
        if !on_organization.is_empty() {
            rules.push(
                json!({ "permission_set_names": on_organization, "organization_id": organization }),
            );
        }
        let policy = json!({ "name": "restricted", "organization_id": organization, "application_id": application["id"], "rules": rules });
        self.api("POST", &format!("{IAM}/policies"), policy);
        let key = self.api(
            "POST",
            &format!("{IAM}/api-keys"),
            json!({ "application_id": application["id"] }),
        );
        self.set_env("SCW_ACCESS_KEY", text(&key["access_key"]));
        self.set_env("SCW_SECRET_KEY", text(&key["secret_key"]));
    }

    /// The one job that exists.
    #[track_caller]
    pub fn definition(&self) -> Value {
        let mut all = self.emulator.snapshot().definitions;
        assert_eq!(all.len(), 1, "{all:#?}");
        all.remove(0)
    }

    #[track_caller]
    pub fn job_named(&self, name: &str) -> Value {
        let mut all = self.emulator.snapshot().definitions.into_iter();
        all.find(|job| job["name"] == name).unwrap()
    }

    #[track_caller]
    pub fn image_of(&self, name: &str) -> String {
        text(&self.job_named(name)["image_uri"]).to_owned()
    }

    /// Changes the one job behind Terraform's back.
    pub fn patch_job(&self, fields: Value) {
        self.api(
            "PATCH",
            &format!("{JOBS}/job-definitions/{}", text(&self.definition()["id"])),
            fields,
        );
    }

    /// What a run of the one job would get by reference.
    #[track_caller]
    pub fn wired(&self) -> BTreeMap<String, String> {
        wired_in(&self.emulator.snapshot(), &self.definition())
    }

    /// The first reference to a variable.
    #[track_caller]
    pub fn reference(&self, name: &str) -> Value {
        let mut all = self.emulator.snapshot().references.into_iter();
        all.find(|each| each["env_var"]["name"] == name).unwrap()
    }

    pub fn live_secrets(&self) -> Vec<Value> {
        let all = self.emulator.snapshot().secrets.into_iter();
        all.filter(|each| each["deletion_requested_at"].is_null())
            .collect()
    }

    pub fn runs(&self) -> Vec<Value> {
        self.emulator.snapshot().runs
    }

    pub fn run_states(&self) -> Vec<String> {
        self.runs()
            .iter()
            .map(|run| text(&run["state"]).to_owned())
            .collect()
    }

    /// Makes every run from now on go through these attempts.
    pub fn script(&self, attempts: impl Into<Vec<Attempt>>) {
        let attempts = attempts.into();
        self.emulator.script_runs(move |_| attempts.clone());
    }

    /// Waits until the provider has polled a run that is running, and so surely knows of it.
    pub fn await_running(&self, count: usize) {
        super::wait_until("the runs are running", || {
            self.run_states()
                .iter()
                .filter(|state| *state == "running")
                .count()
                == count
        });
        self.emulator.clear_calls();
        super::wait_until("a run is polled", || {
            self.emulator
                .calls()
                .iter()
                .any(|call| call.path.contains("/job-runs"))
        });
    }

    /// Kills an apply of `config` once `count` runs are running. They go on, and later ones succeed.
    pub fn kill_while_running(&self, config: &str, count: usize) {
        self.script([Attempt::endless()]);
        let applying = self.configure(config).start("apply -auto-approve");
        self.await_running(count);
        applying.kill();
        self.script([]);
    }

    /// Ends every running run, successfully.
    pub fn finish_runs(&self) {
        for run in self.runs().iter().filter(|run| run["state"] == "running") {
            self.emulator
                .finish_run(text(&run["id"]), scwjobs_emulator::Outcome::Exit(0));
        }
    }

    /// Everything that a destroy should have deleted.
    pub fn leftovers(&self) -> Vec<Value> {
        let all = self.emulator.snapshot();
        [
            all.definitions,
            all.references,
            all.triggers,
            all.applications,
            all.policies,
            all.tokens,
            self.live_secrets(),
        ]
        .concat()
    }

    /// The requests other than GET that `action` causes.
    pub fn writes_during<T>(&self, action: impl FnOnce() -> T) -> Vec<Call> {
        self.emulator.clear_calls();
        action();
        self.emulator
            .calls()
            .into_iter()
            .filter(|call| call.method != "GET")
            .collect()
    }

    #[track_caller]
    pub fn expect_no_write<T>(&self, action: impl FnOnce() -> T) {
        let writes = self.writes_during(action);
        let writes: Vec<_> = writes
            .iter()
            .map(|call| format!("{} {}", call.method, call.path))
            .collect();
        assert_eq!(writes, Vec::<String>::new());
    }

    /// Lets `hook` pick a fault for each request from now on. The test fails if it picks none.
    pub fn inject(&self, hook: impl FnMut(&Call) -> Option<Fault> + Send + 'static) {
        let injected = scaleway::testing::inject(&self.emulator, hook);
        self.faults.lock().unwrap().push(injected);
    }

    /// Lets every request through again.
    pub fn heal(&self) {
        self.emulator.intercept(|_| None);
    }

    /// Breaks the first request that `matches`. The test fails if none does.
    pub fn break_once(&self, matches: impl Fn(&Call) -> bool + Send + 'static, fault: Fault) {
        let mut fault = Some(fault);
        self.inject(move |call| fault.take_if(|_| matches(call)));
    }

    /// Starts an apply, and returns once the request that `matches` has got `fault`.
    pub fn apply_until(
        &self,
        matches: impl Fn(&Call) -> bool + Clone + Send + 'static,
        fault: Fault,
    ) -> super::Running {
        self.emulator.clear_calls();
        self.break_once(matches.clone(), fault);
        let running = self.start("apply -auto-approve");
        super::wait_until("the request is sent", || {
            self.emulator.calls().iter().any(&matches)
        });
        running
    }
}
