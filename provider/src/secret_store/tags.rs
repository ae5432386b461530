//! The tags by which secrets are found when no state records them. They live on in users' accounts, so
//! every form that was ever written must stay readable.

use scaleway::{jobs::Target, secrets::SecretInfo};
use uuid::Uuid;

use crate::platform::{digest, nonce};

/// On every secret that this provider makes.
const MARK: &str = "scwjobs";

/// The resource that a secret belongs to.
#[derive(Clone, Debug, PartialEq)]
pub enum Owner {
    Job(Uuid),
    Wiring {
        job: Uuid,
        slot: Slot,
    },
    /// A `scwjobs_secret`, by the id of its first secret.
    Shared(Uuid),
    /// A `scwjobs_job_identity`, by the id of its application.
    Identity(Uuid),
}

/// Which of its owner's values a secret is for, as a digest that fits a tag.
#[derive(Clone, Debug, PartialEq)]
pub struct Slot(String);

/// A create that has made a secret before the id of its owner was known.
#[derive(Clone, Debug, PartialEq)]
pub struct Attempt {
    /// Of the job's name. For a shared secret, of the empty name.
    name_digest: String,
    /// For a job, the one in the description that marks it as unfinished.
    pub token: String,
}

/// What one of this provider's tags says.
///
/// It is written `scwjobs.<kind>.<value>`, in at most 64 letters, digits, `.`, `_` and `-`, since Scaleway
/// does not say what else a tag may hold. The form `scwjobs:<kind>=<value>` is only read.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Tag {
    Owner(Owner),
    Slot(Slot),
    /// It has no owner yet.
    Creating(Attempt),
    /// Its owner was destroyed while a job still referenced it. It goes with its last reference.
    Released,
}

/// Stands for a name, a variable or a path in a tag, whatever its length and characters.
fn short_digest(text: &str) -> String {
    digest(&text)[..16].to_owned()
}

impl Slot {
    /// The slot of the value at a job's variable or path.
    pub fn of(target: &Target) -> Self {
        Self(short_digest(target.as_str()))
    }

    /// The slot of a shared secret's one value.
    pub fn only() -> Self {
        Self(short_digest("value"))
    }

    /// Whether the secret's tags say that it is for this slot.
    pub fn is_on(&self, secret: &SecretInfo) -> bool {
        Tag::all_on(secret).any(|tag| matches!(tag, Tag::Slot(slot) if slot == *self))
    }
}

impl Owner {
    /// The owners that the secret's tags name: one, unless somebody has edited them.
    pub fn all_on(secret: &SecretInfo) -> impl Iterator<Item = Self> {
        Tag::all_on(secret).filter_map(|tag| match tag {
            Tag::Owner(owner) => Some(owner),
            _ => None,
        })
    }

    /// Whether the secret's tags name this owner.
    pub fn is_on(&self, secret: &SecretInfo) -> bool {
        Self::all_on(secret).any(|owner| owner == *self)
    }

    /// The job that the owner is, or is a wiring of.
    pub fn job(&self) -> Option<Uuid> {
        match self {
            Self::Job(job) | Self::Wiring { job, .. } => Some(*job),
            Self::Shared(_) | Self::Identity(_) => None,
        }
    }

    /// Whether a job's variable or path can be one of the owner's.
    pub fn may_fill(&self, target: &Target) -> bool {
        match self {
            Self::Job(_) => true,
            Self::Wiring { slot, .. } => *slot == Slot::of(target),
            Self::Shared(_) | Self::Identity(_) => false,
        }
    }

    /// The tag by which its secrets are listed.
    pub(super) fn tag(&self) -> String {
        Tag::Owner(self.clone()).text()
    }

    /// That tag in the form that is no longer written.
    pub(super) fn older_tag(&self) -> String {
        match self {
            Self::Job(job) => format!("{MARK}:job={job}"),
            Self::Wiring { job, slot } => format!("{MARK}:wiring={job}/{}", slot.0),
            Self::Shared(id) => format!("{MARK}:secret={id}"),
            Self::Identity(_) => self.tag(),
        }
    }
}

impl Attempt {
    /// The create of a shared secret. A job exists before its secrets, and needs none.
    pub(super) fn new() -> Self {
        Self {
            name_digest: short_digest(""),
            token: nonce(),
        }
    }

    /// The attempt that made this secret, if no owner has claimed it since.
    pub fn on(secret: &SecretInfo) -> Option<Self> {
        Tag::all_on(secret).find_map(|tag| match tag {
            Tag::Creating(attempt) => Some(attempt),
            _ => None,
        })
    }

    /// Whether it was the create of a job of this name.
    pub fn was_for_job(&self, name: &str) -> bool {
        self.name_digest == short_digest(name)
    }
}

/// Whether the secret's owner was destroyed while a job still referenced it.
pub fn is_released(secret: &SecretInfo) -> bool {
    Tag::all_on(secret).any(|tag| tag == Tag::Released)
}

/// Whether the secret has all the tags that [`tags`] would give it, in either form, and no other of ours.
pub(super) fn has_tags(secret: &SecretInfo, owner: &Owner, slot: &Slot) -> bool {
    let wanted = [Tag::Owner(owner.clone()), Tag::Slot(slot.clone())];
    let found: Vec<Tag> = Tag::all_on(secret).collect();
    secret.tags.iter().any(|tag| tag == MARK)
        && wanted.iter().all(|tag| found.contains(tag))
        && found.iter().all(|tag| wanted.contains(tag))
}

/// The tags of a secret that is to have `ours`. Of the `existing` ones, other people's are kept.
pub(super) fn tags(ours: &[Tag], existing: &[String]) -> Vec<String> {
    let theirs = existing
        .iter()
        .filter(|tag| *tag != MARK && Tag::parse(tag).is_none());
    let mut tags = vec![MARK.to_owned()];
    tags.extend(ours.iter().map(Tag::text));
    tags.extend(theirs.cloned());
    tags
}

impl Tag {
    fn all_on(secret: &SecretInfo) -> impl Iterator<Item = Self> {
        secret.tags.iter().filter_map(|text| Self::parse(text))
    }

    fn parse(text: &str) -> Option<Self> {
        let parts: Vec<&str> = match text.strip_prefix("scwjobs:") {
            Some(older) => older.splitn(3, ['=', '/']).collect(),
            None => text.strip_prefix("scwjobs.")?.split('.').collect(),
        };
        let is_older = text.starts_with("scwjobs:");
        Some(match parts[..] {
            ["job", job] => Self::Owner(Owner::Job(job.parse().ok()?)),
            ["wiring", job, slot] => Self::Owner(Owner::Wiring {
                job: job.parse().ok()?,
                slot: Slot(slot.to_owned()),
            }),
            ["secret", id] => Self::Owner(Owner::Shared(id.parse().ok()?)),
            ["identity", id] => Self::Owner(Owner::Identity(id.parse().ok()?)),
            ["slot", slot] => Self::Slot(Slot(slot.to_owned())),
            ["creating", name, token] => Self::Creating(Attempt {
                name_digest: if is_older {
                    short_digest(name)
                } else {
                    name.to_owned()
                },
                token: token.to_owned(),
            }),
            ["released"] => Self::Released,
            _ => return None,
        })
    }

    fn text(&self) -> String {
        match self {
            Self::Owner(Owner::Job(job)) => format!("{MARK}.job.{job}"),
            Self::Owner(Owner::Wiring { job, slot }) => {
                format!("{MARK}.wiring.{}.{}", job.simple(), slot.0)
            }
            Self::Owner(Owner::Shared(id)) => format!("{MARK}.secret.{id}"),
            Self::Owner(Owner::Identity(id)) => format!("{MARK}.identity.{id}"),
            Self::Slot(slot) => format!("{MARK}.slot.{}", slot.0),
            Self::Creating(attempt) => {
                format!("{MARK}.creating.{}.{}", attempt.name_digest, attempt.token)
            }
            Self::Released => format!("{MARK}.released"),
        }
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
        let slot = Slot::of(&Target::Variable("DB_URL".to_owned()));
        let attempt = Attempt {
            name_digest: short_digest("report"),
            token: "0a1b2c3d".to_owned(),
        };
        for (tag, written, older) in [
            (
                Tag::Owner(Owner::Job(id)),
                "scwjobs.job.11111111-2222-4333-8444-555555555555",
                "scwjobs:job=11111111-2222-4333-8444-555555555555",
            ),
            (
                Tag::Owner(Owner::Shared(id)),
                "scwjobs.secret.11111111-2222-4333-8444-555555555555",
                "scwjobs:secret=11111111-2222-4333-8444-555555555555",
            ),
            (
                Tag::Owner(Owner::Wiring {
                    job: id,
                    slot: slot.clone(),
                }),
                "scwjobs.wiring.11111111222243338444555555555555.2f861ab28e9ce897",
                "scwjobs:wiring=11111111-2222-4333-8444-555555555555/2f861ab28e9ce897",
            ),
            (
                Tag::Slot(slot),
                "scwjobs.slot.2f861ab28e9ce897",
                "scwjobs:slot=2f861ab28e9ce897",
            ),
            (
                Tag::Slot(Slot::only()),
                "scwjobs.slot.a0b7821a11db5319",
                "scwjobs:slot=a0b7821a11db5319",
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
        assert_eq!(Tag::Released.text(), "scwjobs.released");
    }

    #[test]
    fn tagging_again_replaces_our_tags_and_keeps_the_others() {
        let ours = [Tag::Owner(Owner::Job(Uuid::nil())), Tag::Slot(Slot::only())];
        let existing = [
            "scwjobs",
            "scwjobs:creating=/1",
            "scwjobs.team",
            "team:data",
        ]
        .map(str::to_owned);
        assert_eq!(tags(&ours, &existing)[3..], existing[2..]);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn every_tag_is_plain_and_short_and_reads_back(bits: u128, text in ".{0,300}") {
            let id = Uuid::from_u128(bits);
            let slot = Slot::of(&Target::from(text));
            let owners = [Owner::Job(id), Owner::Wiring { job: id, slot: slot.clone() }, Owner::Shared(id)];
            for owner in &owners {
                prop_assert_eq!(Tag::parse(&owner.older_tag()), Some(Tag::Owner(owner.clone())));
            }
            let others = [Tag::Slot(slot), Tag::Creating(Attempt::new()), Tag::Released];
            for tag in owners.map(Tag::Owner).into_iter().chain(others) {
                let written = tag.text();
                prop_assert!(written.len() <= 64);
                prop_assert!(written.bytes().all(|b| b.is_ascii_alphanumeric() || b"._-".contains(&b)));
                prop_assert_eq!(Tag::parse(&written), Some(tag));
            }
        }
    }
}
