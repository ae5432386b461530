//! The rules for the file around the jobs: its names, and what it declares under `iam`.

use std::collections::{BTreeMap, BTreeSet};

use super::{Job, Workload, job, misplaced, place::Place, variables::Sources};
use crate::rules::{self, Verdict, require};

/// What ends the name of a workload's runner.
const RUNNER: &str = "job-runner";

/// Gives `None`, or a workload with parts missing, only after noting a fault.
pub fn read(root: &Place, secrets: &BTreeSet<String>) -> Option<Workload> {
    let workload = root.section("workload");
    if root.is_given() && !root.is_map() {
        return None;
    }
    let workload = workload.required("workload: {name: reports}");
    workload.expect_map();
    if !workload.is_map() {
        return None;
    }
    let name = workload
        .get("name")
        .required("name: reports")
        .text(kebab_case);
    let mut warnings = Vec::new();
    let stem = project_stem(&workload, &mut warnings).or(name.clone());

    let scaleway = workload.section("scaleway");
    let api_keys = api_keys(&scaleway.get("iam"));
    let sources = Sources::new(secrets, &api_keys);
    let jobs = jobs(&scaleway.section("job"), stem.as_deref(), &sources);
    misplaced::refuse_all(root);
    warnings.extend(misplaced::outdented_settings(&scaleway));
    Some(Workload {
        name: name?,
        runner_name: format!("{}-{RUNNER}", stem?),
        jobs,
        warnings,
    })
}

fn kebab_case(name: &str) -> Verdict {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_word = |word: &str| !word.is_empty() && word.chars().all(is_allowed);
    require(name.split('-').all(is_word), || {
        format!(
            "{name:?} is not kebab-case. Use lower-case letters and digits, with single hyphens \
             between words, as in \"nightly-report\"."
        )
    })
}

/// `<prefix>-<suffix>`, which begins the default names, if the file gives both. One alone gets a warning.
fn project_stem(workload: &Place, warnings: &mut Vec<String>) -> Option<String> {
    let project = workload
        .section("deployments")
        .section("scaleway")
        .section("project");
    if project.as_text().is_some() {
        // A project that is only named has no parts to build on.
        return None;
    }
    let prefix = project.section("prefix");
    let suffix = project.section("suffix");
    match (prefix.text(kebab_case), suffix.text(kebab_case)) {
        (Some(prefix), Some(suffix)) => return Some(format!("{prefix}-{suffix}")),
        (Some(_), None) => warnings.push(unused_without(&prefix, "suffix")),
        (None, Some(_)) => warnings.push(unused_without(&suffix, "prefix")),
        (None, None) => {}
    }
    None
}

fn unused_without(given: &Place, missing: &str) -> String {
    given.describe(&format!(
        "Without a `{missing}`, this is no part of the names of the jobs and the runner, which begin \
         with workload.name. Add a `{missing}` to rename them, or remove this key."
    ))
}

/// The names of the declared API keys. Other units make them, so their content is not read.
fn api_keys(iam: &Place) -> BTreeSet<String> {
    iam.expect_map();
    for kind in ["application", "policy", "apiKey"] {
        let section = iam.get(kind);
        section.expect_map();
        if section.has(RUNNER) {
            section.get(RUNNER).refuse(format!(
                "The name {RUNNER} is reserved for the runner that a workload with jobs gets. \
                 Rename this {kind}."
            ));
        }
    }
    let mut names = BTreeSet::new();
    for (name, place) in iam.get("apiKey").entries_if_map() {
        place.check(kebab_case(name));
        names.insert(name.to_owned());
    }
    names
}

/// The jobs by their keys. `stem` is absent if it was refused.
fn jobs(section: &Place, stem: Option<&str>, sources: &Sources) -> BTreeMap<String, Job> {
    let mut jobs = BTreeMap::new();
    let mut keys_by_name = BTreeMap::new();
    for (key, entry) in section.entries() {
        if !entry.is_given() {
            continue;
        }
        let name = job_name(key, &entry, stem);
        if let Some(name) = &name
            && let Some(other) = keys_by_name.insert(name.clone(), key)
        {
            let line = section.get(other).position().line;
            entry.refuse(format!(
                "The job {other:?} on line {line} is also named {name:?}. Give one of them \
                 another `name`."
            ));
        }
        if let Some(job) = job::read(&entry, name, sources) {
            jobs.insert(key.to_owned(), job);
        }
    }
    jobs
}

/// Checks the job's key, and gives its own name or else `<stem>-<key>`.
fn job_name(key: &str, entry: &Place, stem: Option<&str>) -> Option<String> {
    let is_key_valid = entry.check(kebab_case(key)).is_some();
    let own_name = entry.get("name");
    if own_name.is_given() {
        return own_name.text(|name| kebab_case(name).and(rules::job_name(name)));
    }
    if !is_key_valid {
        return None;
    }
    let name = format!("{}-{key}", stem?);
    if let Err(reason) = rules::job_name(&name) {
        entry.refuse(format!(
            "The job's default name is too long. {reason} Shorten its key, or set `name`."
        ));
        return None;
    }
    Some(name)
}
