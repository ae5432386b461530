//! The rules for one entry under `job`.

use super::{
    Job, misplaced,
    place::Place,
    variables::{self, Sources},
};
use crate::{job::defaults, rules, schedule};

const DEFAULT_STORAGE: i64 = 10_240;
const DEFAULT_TIMEOUT: &str = "1h";

/// Reads a job, unless its name or image was refused. `name` is absent if it was, and the rest is checked
/// all the same.
pub fn read(entry: &Place, name: Option<String>, sources: &Sources) -> Option<Job> {
    entry.expect_map();
    if !entry.is_map() {
        return None;
    }
    refuse_unknown_keys(entry);

    let image = entry
        .get("image")
        .required("image: ghcr.io/example/tool:1.4.2")
        .text(|image| rules::image(image).and(rules::pinned(image)));
    let command = entry.get("command").texts(rules::word);
    let args = entry.get("args").texts(rules::word);
    let cpu = entry.get("cpu").number(rules::size, rules::cpu_offer);
    let memory = entry.get("memory").number(rules::size, rules::mib_offer);
    let storage = entry.get("storage").number(rules::size, rules::mib_offer);
    let timeout = entry
        .get("timeout")
        .text(|text| rules::timeout(text.parse()?));
    let retries = entry.get("retries").number(rules::retries, |_| None);
    let schedule = entry.get("schedule").text(schedule::grammar);
    let timezone = entry
        .get("timezone")
        .text(|name| schedule::time_zone(name).map(drop));
    let paused = entry.get("paused").flag();
    let variables = variables::read(&entry.get("env"), sources);

    Some(Job {
        name: name?,
        image: image?,
        command,
        args,
        cpu: cpu.unwrap_or(defaults::CPU),
        memory: memory.unwrap_or(defaults::MEMORY),
        storage: storage.unwrap_or(DEFAULT_STORAGE),
        timeout: timeout.unwrap_or_else(|| DEFAULT_TIMEOUT.to_owned()),
        retries: retries.unwrap_or(0),
        schedule,
        timezone,
        paused: paused.unwrap_or(false),
        variables,
    })
}

fn refuse_unknown_keys(entry: &Place) {
    for (key, place) in entry.entries() {
        match key {
            // Its value is ignored, and a job under it would be too.
            "version" if misplaced::is_or_holds_a_job(&place) => {
                place.refuse(misplaced::INSIDE_ANOTHER_JOB);
            }
            _ if Job::KEYS.contains(&key) => {}
            "project_id" if !place.is_given() => {}
            "project_id" => place.refuse(
                "A job cannot choose its project. Remove this key, and set `project_id` on the \
                 module or the provider.",
            ),
            _ if misplaced::is_or_holds_a_job(&place) => {
                place.refuse(misplaced::INSIDE_ANOTHER_JOB)
            }
            _ => place.refuse_as_unknown(key, &Job::KEYS),
        }
    }
}
