//! Jobs that are meant for Scaleway, and written where they would be ignored.
//!
//! Unknown keys are other tools', so a slip of the indentation would read as a workload with fewer jobs,
//! and the plan would destroy the rest. The search visits each value a fixed number of times at most,
//! and `yaml` limits how many there are.

use std::collections::BTreeSet;

use super::{
    Job,
    fault::Position,
    place::{Place, resembles},
};
use crate::rules;

/// The refusal of a job that is indented under another, or under its `env`.
pub const INSIDE_ANOTHER_JOB: &str =
    "This looks like a job, and is inside another. Indent it level with the other jobs.";
const SECTION_ELSEWHERE: &str = "Jobs are read from workload.scaleway.job. Move these there, or under a \
    top-level key that begins with `x-` to have them ignored.";
const JOB_ELSEWHERE: &str =
    "This looks like a job, and jobs are read from workload.scaleway.job. Move it there.";
const LEVEL_WITH_SECTION: &str =
    "This looks like a job, and is level with `job`. Indent it further.";

/// Sections whose `job` is their own, even under a key that mentions Scaleway, such as a cluster's name.
const OTHER_PLATFORMS: [&str; 8] = [
    "aws",
    "azure",
    "gcp",
    "google",
    "helm",
    "k8s",
    "kubernetes",
    "nomad",
];
/// Sections of `workload.scaleway` in which nothing runs an image.
const SECTIONS_WITHOUT_IMAGES: [&str; 2] = ["iam", "bucket"];
/// Scaleway's other products that run an image, on a schedule too.
const OTHER_PRODUCTS: [&str; 2] = ["container", "function"];

/// Whose part of the file a key is in.
#[derive(Clone, Copy, PartialEq)]
enum Scope {
    /// The top level, `workload` or `workload.deployments`, where no key names a platform yet.
    Shared,
    /// Anywhere under a key that names Scaleway.
    Scaleway,
    /// Anywhere in one of Scaleway's [`SECTIONS_WITHOUT_IMAGES`].
    ScalewayWithoutImages,
    /// Anywhere in one of Scaleway's [`OTHER_PRODUCTS`].
    ScalewayOtherProduct,
    /// Directly under one of the [`OTHER_PLATFORMS`], where all of `scaleway` may have slipped.
    OtherPlatform,
    /// Under a key that says nothing of whose it is.
    Unknown,
}

/// Refuses the misplaced jobs of a file. Call it last: it passes over keys that are already refused.
pub fn refuse_all(root: &Place) {
    let workload = root.get("workload");
    let scaleway = workload.get("scaleway");
    let section = scaleway.get("job");
    let search = Search::around(&section);

    if !section.is_given() {
        // With no jobs in their place, whatever these hold is taken for them.
        for parent in [root, &root.get("scaleway"), &workload, &scaleway.get("iam")] {
            if parent.get("job").is_given() {
                parent.get("job").refuse(SECTION_ELSEWHERE);
            }
        }
    }
    for (key, place) in scaleway.entries_if_map() {
        if key == "job" {
            continue;
        }
        if scaleway.has("job") && has_image(&place) {
            place.refuse(LEVEL_WITH_SECTION);
        } else if key.starts_with("job:") && is_or_holds_a_job(&place) {
            place.refuse(JOB_ELSEWHERE);
        }
        search.visit(key, &place, Scope::Scaleway);
    }
    for (parent, read_key) in [(root, "workload"), (&workload, "scaleway")] {
        for (key, place) in parent.entries_if_map() {
            if key == read_key || key.starts_with("x-") {
                continue;
            }
            let follows_the_jobs = scaleway.has("job") && place.position() > section.position();
            if follows_the_jobs && search.is_lone_job(key, &place) {
                place.refuse(JOB_ELSEWHERE);
            }
            search.visit(key, &place, Scope::Shared);
        }
    }
}

/// Whether the value looks like a job, or like a map of jobs.
pub fn is_or_holds_a_job(place: &Place) -> bool {
    has_image(place) || place.entries_if_map().any(|(_, entry)| has_image(&entry))
}

/// Refuses a job whose key and settings have all become variables: a key with no value, which is followed
/// by nothing but a job's settings, a pinned `image` among them.
pub fn refuse_flattened_job(env: &Place) {
    if !has_pinned_image(env) {
        return;
    }
    let mut job_key = None;
    for (key, place) in env.entries_if_map() {
        if Job::KEYS.contains(&key) {
            continue;
        }
        let could_be_job_key = !place.is_given() && !key.contains(char::is_uppercase);
        job_key = could_be_job_key.then_some(place);
    }
    if let Some(place) = job_key
        && place.position() < env.get("image").position()
    {
        place.refuse(INSIDE_ANOTHER_JOB);
    }
}

/// Refuses the `secretRef` or `apiKey` of a variable that has slipped out to the level of the variables.
pub fn refuse_flattened_secret(env: &Place) {
    let mut follows_empty_variable = false;
    for (key, place) in env.entries_if_map() {
        if follows_empty_variable && matches!(key, "secretRef" | "apiKey") {
            place.refuse("This would be a plain variable. Indent it under the variable above it.");
        }
        follows_empty_variable = !place.is_given() || (follows_empty_variable && key == "field");
    }
}

/// A warning for each of a job's settings that follows the jobs, level with `job`.
pub fn outdented_settings(scaleway: &Place) -> Vec<String> {
    let section = scaleway.get("job");
    let mut warnings = Vec::new();
    for (key, place) in scaleway.entries_if_map() {
        if section.is_given() && place.position() > section.position() && Job::KEYS.contains(&key) {
            warnings.push(place.describe(
                "This is level with `job`, so no job gets it. If it is a job's setting, indent it.",
            ));
        }
    }
    warnings
}

struct Search {
    /// Where the keys and the settings of the jobs that are read are written. Some may be in anchors.
    read_keys: BTreeSet<Position>,
}

impl Search {
    fn around(section: &Place) -> Self {
        let mut read_keys = BTreeSet::new();
        for (_, job) in section.entries_if_map() {
            read_keys.insert(job.position());
            for (_, setting) in job.entries_if_map() {
                read_keys.insert(setting.position());
            }
        }
        Self { read_keys }
    }

    /// Searches the entry `key` of a map that is in `scope`.
    fn visit(&self, key: &str, place: &Place, scope: Scope) {
        if place.is_refused() {
            return;
        }
        let inner_scope = scope.under(key);
        let is_ours = scope.is_scaleway() || scope == Scope::Shared;
        let is_section =
            names_jobs(key) && (is_ours || inner_scope.is_some_and(Scope::is_scaleway));
        let is_stray_job = match scope {
            Scope::ScalewayWithoutImages => self.is_unmistakable_job(place),
            Scope::Scaleway => self.is_lone_job(key, place),
            _ => false,
        };
        if is_section && self.holds_ignored_job(place) {
            place.refuse(SECTION_ELSEWHERE);
        } else if is_stray_job {
            place.refuse(JOB_ELSEWHERE);
        } else if let Some(inner_scope) = inner_scope {
            self.visit_content(place, inner_scope);
        }
    }

    fn visit_content(&self, place: &Place, scope: Scope) {
        for (key, entry) in place.entries_if_map() {
            self.visit(key, &entry, scope);
        }
        for item in place.items_if_list() {
            self.visit_content(&item, scope);
        }
    }

    fn holds_ignored_job(&self, section: &Place) -> bool {
        let entries = section.entries_if_map().map(|(_, entry)| entry);
        entries
            .chain(section.items_if_list())
            .any(|entry| has_image(&entry) && !self.is_read_through_alias(&entry))
    }

    /// Whether an entry with no `job` above it is a job. Much else has an image, so it needs a schedule or
    /// a `secretRef` too.
    fn is_lone_job(&self, key: &str, entry: &Place) -> bool {
        let is_anothers = OTHER_PRODUCTS.contains(&key) || OTHER_PLATFORMS.contains(&key);
        let env = entry.get("env");
        let has_secret = env
            .entries_if_map()
            .any(|(_, value)| value.has("secretRef"));
        !is_anothers && (entry.has("schedule") || has_secret) && self.is_unmistakable_job(entry)
    }

    /// Whether the entry has a pinned image and none but a job's keys, and is no template.
    fn is_unmistakable_job(&self, entry: &Place) -> bool {
        has_pinned_image(entry)
            && entry
                .entries_if_map()
                .all(|(key, _)| Job::KEYS.contains(&key))
            && !entry.is_anchored()
            && !self.is_read_through_alias(entry)
    }

    /// Whether the entry, or a setting that is written in it, reaches the jobs that are read.
    fn is_read_through_alias(&self, entry: &Place) -> bool {
        // What the entry itself takes from an anchor is written before it, and shows nothing.
        let is_own_and_read = |setting: &Place| {
            setting.position() > entry.position() && self.read_keys.contains(&setting.position())
        };
        self.read_keys.contains(&entry.position())
            || entry
                .entries_if_map()
                .any(|(_, setting)| is_own_and_read(&setting))
    }
}

impl Scope {
    /// The scope of what is under `key`. `None` if nothing there can be meant for Scaleway.
    fn under(self, key: &str) -> Option<Self> {
        match self {
            Self::Scaleway if SECTIONS_WITHOUT_IMAGES.contains(&key) => {
                Some(Self::ScalewayWithoutImages)
            }
            Self::Scaleway if OTHER_PRODUCTS.iter().any(|name| key.contains(name)) => {
                Some(Self::ScalewayOtherProduct)
            }
            Self::Scaleway | Self::ScalewayWithoutImages | Self::ScalewayOtherProduct => Some(self),
            Self::OtherPlatform if key == "scaleway" => Some(Self::Scaleway),
            Self::OtherPlatform => None,
            Self::Shared if key == "deployments" => Some(Self::Shared),
            Self::Shared | Self::Unknown => {
                if names_scaleway(key) {
                    Some(Self::Scaleway)
                } else if OTHER_PLATFORMS.contains(&key) {
                    Some(Self::OtherPlatform)
                } else {
                    Some(Self::Unknown)
                }
            }
        }
    }

    fn is_scaleway(self) -> bool {
        matches!(
            self,
            Self::Scaleway | Self::ScalewayWithoutImages | Self::ScalewayOtherProduct
        )
    }
}

fn has_image(entry: &Place) -> bool {
    entry.get("image").as_text().is_some()
}

fn has_pinned_image(entry: &Place) -> bool {
    entry.get("image").as_text().is_some_and(rules::is_pinned)
}

/// Such as `scw`, `Scaleway`, `scalway` and `scaleway_jobs`.
fn names_scaleway(key: &str) -> bool {
    let letters = lower_case_letters(key);
    letters.starts_with("scw")
        || letters.ends_with("scw")
        || letters.contains("scaleway")
        || resembles(key, "scaleway")
}

/// Such as `job`, `Jobs`, `scaleway_jobs` and `serverlessJobs`.
fn names_jobs(key: &str) -> bool {
    let letters = lower_case_letters(key);
    let mut rest = letters.as_str();
    for prefix in ["scaleway", "scw", "serverless", "cron", "scheduled"] {
        rest = rest.strip_prefix(prefix).unwrap_or(rest);
    }
    matches!(rest, "job" | "jobs" | "jobdefinition" | "jobdefinitions")
}

fn lower_case_letters(key: &str) -> String {
    key.chars()
        .filter(char::is_ascii_alphabetic)
        .map(|letter| letter.to_ascii_lowercase())
        .collect()
}
