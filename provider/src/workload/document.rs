//! The rules for the file around the jobs: its names, and what it declares under `iam`.

use std::collections::{BTreeMap, BTreeSet};

use super::{Job, Workload, job, place::Place};
use crate::rules::{self, Verdict, require};

const RUNNER: &str = "job-runner";

/// What a job's variables may refer to.
pub struct Sources<'a> {
    pub secrets: &'a BTreeSet<String>,
    pub api_keys: BTreeSet<String>,
}

/// Gives `None`, or a workload with parts missing, only after noting a fault.
pub fn read(root: &Place, secrets: &BTreeSet<String>) -> Option<Workload> {
    let workload = root.section("workload");
    if !root.expect_map() {
        return None;
    }
    let workload = workload.required("workload: {name: reports}");
    if !workload.is_given() || !workload.expect_map() {
        return None;
    }
    let name = workload.get("name").required("name: reports");
    let name = name.text(kebab_case);
    let stem = project_stem(&workload).or(name.clone());

    let scaleway = workload.section("scaleway");
    let entries = scaleway.section("job");
    // A slip of the indentation must not read as a workload with no jobs.
    let parents = [root, &root.get("scaleway"), &workload, &scaleway.get("iam")];
    for stray in parents.map(|parent| parent.get("job")) {
        if stray.is_given() && !entries.is_given() {
            stray.refuse("Jobs are read from workload.scaleway.job. Move these there.");
        }
    }
    for (key, beside) in scaleway.entries() {
        if key != "job" && beside.get("image").is_text() && scaleway.has("job") {
            beside.refuse("This looks like a job, and is level with `job`. Indent it further.");
        }
    }
    let api_keys = api_keys(&scaleway.get("iam"));
    let jobs = jobs(&entries, stem.as_deref(), &Sources { secrets, api_keys });
    Some(Workload {
        name: name?,
        runner_name: format!("{}-{RUNNER}", stem?),
        jobs,
    })
}

fn kebab_case(name: &str) -> Verdict {
    let allowed = |b: u8| b.is_ascii_lowercase() || b.is_ascii_digit();
    let is_word = |word: &str| !word.is_empty() && word.bytes().all(allowed);
    require(name.split('-').all(is_word), || {
        format!(
            "{name:?} is not kebab-case. Use lower-case letters and digits, with single hyphens \
             between words, as in \"nightly-report\"."
        )
    })
}

/// `<prefix>-<suffix>`, if the file gives both.
fn project_stem(workload: &Place) -> Option<String> {
    let deployment = workload.section("deployments").section("scaleway");
    let project = deployment.section("project");
    if project.is_text() {
        // A project that is only named has no parts to build on.
        return None;
    }
    let [prefix, suffix] = ["prefix", "suffix"].map(|part| project.section(part).text(kebab_case));
    Some(format!("{}-{}", prefix?, suffix?))
}

/// The names of the declared API keys. Other units make them, so their content is not read.
fn api_keys(iam: &Place) -> BTreeSet<String> {
    iam.expect_map();
    for kind in ["application", "policy", "apiKey"] {
        let named = iam.get(kind);
        for (_, place) in named.entries().filter(|(name, _)| *name == RUNNER) {
            place.refuse(format!(
                "The name {RUNNER} is reserved for the runner that a workload with jobs gets. \
                 Rename this {kind}."
            ));
        }
    }
    let keys = iam.get("apiKey");
    let names = keys.entries().map(|(name, place)| {
        place.check(kebab_case(name));
        name.to_owned()
    });
    names.collect()
}

fn jobs(entries: &Place, stem: Option<&str>, sources: &Sources) -> BTreeMap<String, Job> {
    let (mut jobs, mut owners) = (BTreeMap::new(), BTreeMap::new());
    for (key, entry) in entries.entries().filter(|(_, entry)| entry.is_given()) {
        let is_key_valid = entry.check(kebab_case(key)).is_some();
        let name = job_name(&entry, stem.filter(|_| is_key_valid), key);
        if let Some(name) = &name
            && let Some((other, line)) = owners.insert(name.clone(), (key, entry.line()))
        {
            entry.refuse(format!(
                "The job {other:?} on line {line} is also named {name:?}. Give one of them \
                 another `name`."
            ));
        }
        jobs.extend(job::read(&entry, name, sources).map(|job| (key.to_owned(), job)));
    }
    jobs
}

fn job_name(entry: &Place, stem: Option<&str>, key: &str) -> Option<String> {
    let own = entry.get("name");
    if own.is_given() {
        return own.text(|name| kebab_case(name).and(rules::job_name(name)));
    }
    let name = format!("{}-{key}", stem?);
    let verdict = rules::job_name(&name).map_err(|reason| {
        format!("The job's default name is too long. {reason} Shorten its key, or set `name`.")
    });
    entry.check(verdict).map(|()| name)
}
