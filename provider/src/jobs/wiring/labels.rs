//! The names, tags and notes by which secrets are found again. They live on in users' accounts,
//! so every form written here must stay readable.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::Source;
use crate::{
    jobs::digest::{digest, nonce},
    scaleway::{
        jobs::Target,
        secrets::{SecretInfo, Version},
    },
};

/// The path of every secret, which IAM conditions can name.
pub const FOLDER: &str = "/scwjobs";
const MARK: &str = "scwjobs";
const JOB: &str = "scwjobs:job=";
const WIRING: &str = "scwjobs:wiring=";
const SHARED: &str = "scwjobs:secret=";
const SLOT: &str = "scwjobs:slot=";
const CREATING: &str = "scwjobs:creating=";

fn tag_value<'a>(secret: &'a SecretInfo, prefix: &str) -> Option<&'a str> {
    secret.tags.iter().find_map(|tag| tag.strip_prefix(prefix))
}

/// Stands for a variable or path in a tag, whatever its length and characters.
fn slot(target: &Target) -> String {
    digest(target)[..16].to_owned()
}

pub fn fills(secret: &SecretInfo, target: &Target) -> bool {
    tag_value(secret, SLOT) == Some(&slot(target))
}

/// The resource that a secret belongs to.
#[derive(Clone, Debug)]
pub enum Owner {
    Job(Uuid),
    Wiring(Uuid, Target),
    /// Named after its first secret.
    Shared(Uuid),
}

impl Owner {
    pub fn tag(&self) -> String {
        match self {
            Self::Job(job) => format!("{JOB}{job}"),
            Self::Wiring(job, target) => format!("{WIRING}{job}/{}", slot(target)),
            Self::Shared(id) => format!("{SHARED}{id}"),
        }
    }

    pub fn owns(&self, secret: &SecretInfo) -> bool {
        secret.tags.contains(&self.tag())
    }

    /// Whether the secret is the own of `job`, or of a wiring on it.
    pub fn serves(job: Uuid, secret: &SecretInfo) -> bool {
        let owner = tag_value(secret, JOB).or(tag_value(secret, WIRING));
        owner.is_some_and(|owner| owner.starts_with(&job.to_string()))
    }

    pub fn shared_id(secret: &SecretInfo) -> Option<Uuid> {
        tag_value(secret, SHARED)?.parse().ok()
    }
}

/// One try at creating a resource. It marks what is made before the owner's id is known.
#[derive(Clone, Debug)]
pub struct Attempt {
    /// The job's name, if the next create of that name may clear up after this one.
    name: String,
    token: String,
}

impl Attempt {
    const JOB_MARK: &str = "Being created by Terraform (scwjobs ";

    pub fn new(name: Option<&str>) -> Self {
        Self {
            name: name.unwrap_or_default().to_owned(),
            token: nonce(),
        }
    }

    pub fn tag(&self) -> String {
        format!("{CREATING}{}/{}", self.name, self.token)
    }

    /// The description of a job until its create has finished.
    pub fn job_mark(&self) -> String {
        format!("{}{})", Self::JOB_MARK, self.token)
    }

    pub fn token_in(description: &str) -> Option<&str> {
        description.strip_prefix(Self::JOB_MARK)?.strip_suffix(')')
    }

    /// The job name and the token of the attempt that left this secret without an owner.
    pub fn that_left(secret: &SecretInfo) -> Option<(&str, &str)> {
        tag_value(secret, CREATING)?.split_once('/')
    }
}

/// A secret's tags under `holder`, an owner's or an attempt's tag. Other people's tags are kept.
pub fn tags(holder: String, target: &Target, existing: &[String]) -> Vec<String> {
    let theirs = existing
        .iter()
        .filter(|tag| tag.split(':').next() != Some(MARK));
    let ours = [MARK.to_owned(), holder, format!("{SLOT}{}", slot(target))];
    ours.into_iter().chain(theirs.cloned()).collect()
}

/// A readable name that no other secret has, even one whose label looks the same once cleaned.
pub fn name(label: &str) -> String {
    let words = label.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let mut words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    if words.is_empty() {
        words.push("secret");
    }
    format!("{:.200}-{}", words.join("-"), nonce())
}

/// The description of a version.
#[derive(Serialize, Deserialize)]
pub struct Note {
    #[serde(rename = "scwjobs")]
    pub source: Source,
    pub counter: u32,
}

impl Note {
    /// `None` for a version that somebody else added.
    pub fn on(version: &Version) -> Option<Self> {
        serde_json::from_str(&version.description).ok()
    }

    pub fn text(&self) -> String {
        serde_json::json!(self).to_string()
    }
}
