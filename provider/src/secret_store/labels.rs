//! The names, tags and notes by which secrets are found again. They live on in users' accounts,
//! so every form written here must stay readable.

use scaleway::{
    jobs::Target,
    secrets::{SecretInfo, Version},
};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::Source;
use crate::platform::{digest, nonce};

/// The path of every secret, which IAM conditions can name.
pub const FOLDER: &str = "/scwjobs";
const MARK: &str = "scwjobs";

/// What one of this provider's tags says.
///
/// It is written `scwjobs.<kind>.<value>`, in at most 64 letters, digits, `.`, `_` and `-`, since
/// Scaleway does not say what else a tag may hold. The form `scwjobs:<kind>=<value>` is only read.
#[derive(Clone, Debug, PartialEq)]
enum Tag {
    Job(Uuid),
    Wiring { job: Uuid, slot: String },
    Shared(Uuid),
    Slot(String),
    Creating(Attempt),
}

impl Tag {
    fn parse(text: &str) -> Option<Self> {
        if let Some(older) = text.strip_prefix("scwjobs:") {
            let (kind, value) = older.split_once('=')?;
            return match (kind, value.split_once('/')) {
                ("creating", Some((name, token))) => Some(Self::Creating(Attempt {
                    name_digest: short_digest(&name),
                    token: token.to_owned(),
                })),
                (_, pair) => Self::of(kind, value, pair),
            };
        }
        let (kind, value) = text.strip_prefix("scwjobs.")?.split_once('.')?;
        Self::of(kind, value, value.split_once('.'))
    }

    /// `pair` is `value` in its two parts, if it has two.
    fn of(kind: &str, value: &str, pair: Option<(&str, &str)>) -> Option<Self> {
        Some(match (kind, pair) {
            ("job", None) => Self::Job(value.parse().ok()?),
            ("secret", None) => Self::Shared(value.parse().ok()?),
            ("slot", None) => Self::Slot(value.to_owned()),
            ("wiring", Some((job, slot))) => Self::Wiring {
                job: job.parse().ok()?,
                slot: slot.to_owned(),
            },
            ("creating", Some((name_digest, token))) => Self::Creating(Attempt {
                name_digest: name_digest.to_owned(),
                token: token.to_owned(),
            }),
            _ => return None,
        })
    }

    fn text(&self) -> String {
        match self {
            Self::Job(job) => format!("{MARK}.job.{job}"),
            Self::Wiring { job, slot } => format!("{MARK}.wiring.{}.{slot}", job.simple()),
            Self::Shared(id) => format!("{MARK}.secret.{id}"),
            Self::Slot(slot) => format!("{MARK}.slot.{slot}"),
            Self::Creating(Attempt { name_digest, token }) => {
                format!("{MARK}.creating.{name_digest}.{token}")
            }
        }
    }

    fn all_on(secret: &SecretInfo) -> impl Iterator<Item = Self> {
        secret.tags.iter().filter_map(|text| Self::parse(text))
    }

    fn is_on(&self, secret: &SecretInfo) -> bool {
        Self::all_on(secret).any(|tag| tag == *self)
    }
}

/// Stands for a name, a variable or a path in a tag, whatever its length and characters.
fn short_digest(value: &impl Serialize) -> String {
    digest(value)[..16].to_owned()
}

pub fn fills(secret: &SecretInfo, target: &Target) -> bool {
    Tag::Slot(short_digest(target)).is_on(secret)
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
    fn as_tag(&self) -> Tag {
        match self {
            Self::Job(job) => Tag::Job(*job),
            Self::Wiring(job, target) => Tag::Wiring {
                job: *job,
                slot: short_digest(target),
            },
            Self::Shared(id) => Tag::Shared(*id),
        }
    }

    pub fn tag(&self) -> String {
        self.as_tag().text()
    }

    /// The tag in the form that is no longer written, by which older secrets are listed.
    pub fn older_tag(&self) -> String {
        match self {
            Self::Job(job) => format!("{MARK}:job={job}"),
            Self::Wiring(job, target) => format!("{MARK}:wiring={job}/{}", short_digest(target)),
            Self::Shared(id) => format!("{MARK}:secret={id}"),
        }
    }

    pub fn owns(&self, secret: &SecretInfo) -> bool {
        self.as_tag().is_on(secret)
    }

    /// Whether the secret is the own of `job`, or of a wiring on it.
    pub fn serves(job: Uuid, secret: &SecretInfo) -> bool {
        Tag::all_on(secret)
            .any(|tag| matches!(tag, Tag::Job(id) | Tag::Wiring { job: id, .. } if id == job))
    }

    pub fn shared_id(secret: &SecretInfo) -> Option<Uuid> {
        Tag::all_on(secret).find_map(|tag| match tag {
            Tag::Shared(id) => Some(id),
            _ => None,
        })
    }
}

/// One try at creating a resource. It marks what is made before the owner's id is known.
#[derive(Clone, Debug, PartialEq)]
pub struct Attempt {
    /// Of the job's name if the next create of that name may clear up after this one, and otherwise
    /// of the empty name.
    name_digest: String,
    pub token: String,
}

impl Attempt {
    const JOB_MARK: &str = "Being created by Terraform (scwjobs ";

    pub fn new(name: Option<&str>) -> Self {
        Self {
            name_digest: short_digest(&name.unwrap_or_default()),
            token: nonce(),
        }
    }

    pub fn tag(&self) -> String {
        Tag::Creating(self.clone()).text()
    }

    /// The description of a job until its create has finished.
    pub fn job_mark(&self) -> String {
        format!("{}{})", Self::JOB_MARK, self.token)
    }

    pub fn token_in(description: &str) -> Option<&str> {
        description.strip_prefix(Self::JOB_MARK)?.strip_suffix(')')
    }

    /// The attempt that left this secret without an owner.
    pub fn that_left(secret: &SecretInfo) -> Option<Self> {
        Tag::all_on(secret).find_map(|tag| match tag {
            Tag::Creating(attempt) => Some(attempt),
            _ => None,
        })
    }

    pub fn was_for(&self, job_name: &str) -> bool {
        self.name_digest == short_digest(&job_name)
    }
}

/// A secret's tags under `holder`, an owner's or an attempt's tag. Other people's tags are kept.
pub fn tags(holder: String, target: &Target, existing: &[String]) -> Vec<String> {
    let theirs = existing
        .iter()
        .filter(|tag| *tag != MARK && Tag::parse(tag).is_none());
    let ours = [
        MARK.to_owned(),
        holder,
        Tag::Slot(short_digest(target)).text(),
    ];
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn both_forms_of_a_tag_keep_their_text_and_mean_the_same() {
        let id = Uuid::from_u128(0x11111111_2222_4333_8444_555555555555);
        let wiring = Owner::Wiring(id, Target::Variable("DB_URL".to_owned()));
        let attempt = Attempt {
            token: "0a1b2c3d".to_owned(),
            ..Attempt::new(Some("report"))
        };
        for (tag, written, older) in [
            (
                Tag::Job(id),
                "scwjobs.job.11111111-2222-4333-8444-555555555555",
                "scwjobs:job=11111111-2222-4333-8444-555555555555",
            ),
            (
                Tag::Shared(id),
                "scwjobs.secret.11111111-2222-4333-8444-555555555555",
                "scwjobs:secret=11111111-2222-4333-8444-555555555555",
            ),
            (
                wiring.as_tag(),
                "scwjobs.wiring.11111111222243338444555555555555.2f861ab28e9ce897",
                "scwjobs:wiring=11111111-2222-4333-8444-555555555555/2f861ab28e9ce897",
            ),
            (
                Tag::Slot("2f861ab28e9ce897".to_owned()),
                "scwjobs.slot.2f861ab28e9ce897",
                "scwjobs:slot=2f861ab28e9ce897",
            ),
            (
                Tag::Creating(attempt),
                "scwjobs.creating.8d0ccb734a265b63.0a1b2c3d",
                "scwjobs:creating=report/0a1b2c3d",
            ),
        ] {
            assert_eq!(tag.text(), written);
            assert_eq!(Tag::parse(older), Some(tag));
        }
    }

    #[test]
    fn tagging_again_replaces_our_tags_and_keeps_the_others() {
        let (job, target) = (Owner::Job(Uuid::nil()), Target::File("/a".to_owned()));
        let existing = [
            "scwjobs",
            "scwjobs:creating=/1",
            "scwjobs.team",
            "team:data",
        ]
        .map(str::to_owned);
        assert_eq!(tags(job.tag(), &target, &existing)[3..], existing[2..]);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn every_tag_is_plain_and_short_and_reads_back(bits: u128, text in ".{0,300}") {
            let (id, target) = (Uuid::from_u128(bits), Target::from(text.clone()));
            let owners = [Owner::Job(id), Owner::Wiring(id, target.clone()), Owner::Shared(id)];
            for owner in &owners {
                prop_assert_eq!(Tag::parse(&owner.older_tag()), Some(owner.as_tag()));
            }
            let others = [Tag::Slot(short_digest(&target)), Tag::Creating(Attempt::new(Some(&text)))];
            for tag in owners.iter().map(Owner::as_tag).chain(others) {
                let written = tag.text();
                prop_assert!(written.len() <= 64);
                prop_assert!(written.bytes().all(|b| b.is_ascii_alphanumeric() || b"._-".contains(&b)));
                prop_assert_eq!(Tag::parse(&written), Some(tag));
            }
        }
    }
}
