//! Where a value belongs, and what may be deleted. Only [`OwnSecrets::unused`] makes requests.

use std::{fmt, time::Duration};

use scaleway::jobs::Pointer;
use uuid::Uuid;

use super::{OwnSecrets, Slot, Source, Stored, is_released, observe::OwnSecret, tags::has_tags};
use crate::platform::{Freshness, Platform, Result};

/// Scaleway's quota. Versions that await deletion are assumed to count.
const VERSIONS_PER_SECRET: usize = 20;
/// Well over the time for which a list lags.
const JUST_NOW: Duration = Duration::from_mins(1);

/// Why a value needs an apply although its configuration has not changed. The worst comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Damage {
    SecretDeleted,
    VersionUnreadable,
    ReferenceDeleted,
    ReferenceRepointed,
    TagsReplaced,
    /// An apply that was cut short left something that nothing needs.
    Leftovers,
}

impl Damage {
    /// Whether the value itself is in place, so that a repair does not need it.
    pub fn spares_the_value(self) -> bool {
        matches!(self, Self::TagsReplaced | Self::Leftovers)
    }
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::SecretDeleted => "its secret was deleted",
            Self::VersionUnreadable => "its version was disabled or deleted",
            Self::ReferenceDeleted => "the job's reference to it was deleted",
            Self::ReferenceRepointed => "the job's reference points elsewhere",
            Self::TagsReplaced => "its secret has lost the provider's tags",
            Self::Leftovers => "an earlier apply left an extra secret, version or reference",
        })
    }
}

/// Whether a value has to be stored.
#[derive(Clone, Debug, PartialEq)]
pub enum Placement {
    /// It is there, and readable.
    InPlace(Stored),
    /// It is new or changed or, with `damage`, lost.
    ToStore {
        into: Destination,
        damage: Option<Damage>,
    },
}

/// Where a new version goes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Destination {
    /// A secret whose versions so far go up to `newest_revision`.
    Existing {
        secret: Uuid,
        newest_revision: u32,
    },
    NewSecret,
}

/// Something to delete.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Retirement {
    Version { secret: Uuid, revision: u32 },
    Secret(Uuid),
}

impl Retirement {
    /// The secret that it is, or is in.
    pub fn secret(self) -> Uuid {
        let (Self::Version { secret, .. } | Self::Secret(secret)) = self;
        secret
    }

    /// A pointer that keeps it.
    pub fn pointer(self) -> Pointer {
        match self {
            Self::Version { secret, revision } => Pointer {
                secret,
                version: revision.to_string(),
            },
            Self::Secret(secret) => Pointer {
                secret,
                version: "latest".to_owned(),
            },
        }
    }
}

impl OwnSecrets {
    /// Whether the value with this `source` and `stamp` is what was `recorded` for `slot`, and where it goes if not.
    pub fn place(
        &self,
        slot: &Slot,
        source: Source,
        stamp: Option<&str>,
        recorded: Option<&Stored>,
    ) -> Placement {
        let unchanged =
            recorded.filter(|stored| stored.source == source && stored.stamp.as_deref() == stamp);
        let damage = match unchanged {
            None => None,
            Some(stored) if self.is_readable(stored) => return Placement::InPlace(stored.clone()),
            Some(stored) if self.secrets.contains_key(&stored.secret) => {
                Some(Damage::VersionUnreadable)
            }
            Some(_) => Some(Damage::SecretDeleted),
        };
        Placement::ToStore {
            into: self.destination(slot, recorded),
            damage,
        }
    }

    /// The recorded secret, or else another of the slot, as long as it can take one more version.
    pub fn destination(&self, slot: &Slot, recorded: Option<&Stored>) -> Destination {
        let recorded = recorded.and_then(|stored| self.secrets.get(&stored.secret));
        let of_slot = self
            .secrets
            .values()
            .filter(|secret| slot.is_on(&secret.info) && secret.is_surely_ours());
        match recorded
            .into_iter()
            .chain(of_slot)
            .find(|secret| secret.has_room())
        {
            Some(secret) => Destination::Existing {
                secret: secret.info.id,
                newest_revision: secret.newest_revision(),
            },
            None => Destination::NewSecret,
        }
    }

    /// Whether the secret that holds the value of `slot` is there, and lacks the tags that say so.
    pub fn needs_tags(&self, secret: Uuid, slot: &Slot) -> bool {
        self.get(secret)
            .is_some_and(|info| !has_tags(info, &self.owner, slot))
    }

    /// All that is surely ours and that no pointer of `keep` needs. Versions that others wrote go only with
    /// their whole secret, and a released secret only as a whole.
    pub fn retirements(&self, keep: &[Pointer]) -> Vec<Retirement> {
        let mut retirements = Vec::new();
        for (&id, secret) in self
            .secrets
            .iter()
            .filter(|(_, secret)| secret.is_surely_ours())
        {
            let pointers: Vec<_> = keep.iter().filter(|pointer| pointer.secret == id).collect();
            if pointers.is_empty() {
                retirements.push(Retirement::Secret(id));
            } else if !is_released(&secret.info) {
                let needed: Vec<u32> = pointers
                    .iter()
                    .flat_map(|pointer| secret.revisions_behind(pointer))
                    .collect();
                let unneeded = secret
                    .own_revisions()
                    .filter(|revision| !needed.contains(revision));
                retirements.extend(unneeded.map(|revision| Retirement::Version {
                    secret: id,
                    revision,
                }));
            }
        }
        retirements
    }

    /// The [`retirements`](Self::retirements) that no job of the project stands in the way of. The jobs are asked
    /// only if there is something to retire.
    ///
    /// # Errors
    /// A denial, at once, if the key may not read the project's jobs.
    pub async fn unused(&self, platform: &Platform, keep: &[Pointer]) -> Result<Vec<Retirement>> {
        if self.retirements(keep).is_empty() {
            return Ok(Vec::new());
        }
        // A job that is too new to be listed can have only a version that was current a moment ago.
        let freshness = if self.owner.job().is_none() && self.has_just_changed_twice(platform) {
            platform.wait_for_earlier_applies().await?
        } else {
            Freshness::Cached
        };
        let mut keep = keep.to_vec();
        keep.extend(
            self.users(platform, freshness)
                .await?
                .into_iter()
                .map(|reference| reference.pointer),
        );
        Ok(self.retirements(&keep))
    }

    fn has_just_changed_twice(&self, platform: &Platform) -> bool {
        let is_new = |age| platform.clock().unscaled(age) < JUST_NOW;
        let versions = self.secrets.values().flat_map(|secret| &secret.versions);
        let new = versions.filter(|it| platform.client.age_of(it.created_at).is_none_or(is_new));
        new.count() >= 2
    }
}

impl OwnSecret {
    fn has_room(&self) -> bool {
        self.versions.len().max(self.info.version_count as usize) < VERSIONS_PER_SECRET
    }

    /// The revisions that a run could get through `pointer`: its own or, for `latest` and `latest_enabled`, the
    /// newest of either kind.
    fn revisions_behind(&self, pointer: &Pointer) -> Vec<u32> {
        if let Ok(revision) = pointer.version.parse() {
            return vec![revision];
        }
        let latest = self.live_versions().map(|version| version.revision).max();
        let enabled = self.live_versions().filter(|version| version.is_enabled());
        latest
            .into_iter()
            .chain(enabled.map(|version| version.revision).max())
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::secret_store::testing::{Sample, at, own_secrets, stored, uuid};

    fn place(secrets: &OwnSecrets, stamp: &str) -> Placement {
        secrets.place(
            &Sample::slot("A"),
            Source::SecretEnv,
            Some(stamp),
            Some(&stored(1, 1)),
        )
    }

    fn into_first(newest_revision: u32) -> Destination {
        Destination::Existing {
            secret: uuid(1),
            newest_revision,
        }
    }

    #[test]
    fn a_value_is_stored_only_if_it_has_changed_or_is_lost() {
        let sound = own_secrets([Sample::new(1, "A")]);
        assert_eq!(place(&sound, "stamp"), Placement::InPlace(stored(1, 1)));
        assert_eq!(
            place(&sound, "other"),
            Placement::ToStore {
                into: into_first(1),
                damage: None
            }
        );

        let disabled = own_secrets([Sample::new(1, "A").versions(&["disabled"])]);
        assert_eq!(
            place(&disabled, "stamp"),
            Placement::ToStore {
                into: into_first(1),
                damage: Some(Damage::VersionUnreadable)
            }
        );
        assert_eq!(
            place(&own_secrets([]), "stamp"),
            Placement::ToStore {
                into: Destination::NewSecret,
                damage: Some(Damage::SecretDeleted)
            }
        );
    }

    #[test]
    fn a_full_secret_gives_way_to_another_of_its_slot_or_to_a_new_one() {
        let full = || Sample::new(1, "A").versions(&["enabled"; 20]);
        let into = |secrets| match place(&secrets, "other") {
            Placement::ToStore { into, .. } => into,
            in_place => panic!("{in_place:?}"),
        };
        assert_eq!(
            into(own_secrets([full(), Sample::new(2, "B")])),
            Destination::NewSecret
        );
        assert_eq!(
            into(own_secrets([full(), Sample::new(2, "A")])),
            Destination::Existing {
                secret: uuid(2),
                newest_revision: 1
            }
        );
    }

    #[test]
    fn the_record_comes_before_the_tags() {
        let secrets = own_secrets([Sample::new(1, "A").tags(&["team:data"]).recorded()]);
        assert_eq!(place(&secrets, "stamp"), Placement::InPlace(stored(1, 1)));
        assert_eq!(secrets.retirements(&[at(1, "1")]), []);
        assert!(secrets.needs_tags(uuid(1), &Sample::slot("A")));
        assert!(!own_secrets([Sample::new(1, "A")]).needs_tags(uuid(1), &Sample::slot("A")));
    }

    #[test]
    fn all_but_the_keep_set_is_retired() {
        let secrets = own_secrets([
            Sample::new(1, "A").versions(&["enabled", "deleted", "enabled", "disabled"]),
            Sample::new(2, "B"),
        ]);
        let version = |revision| Retirement::Version {
            secret: uuid(1),
            revision,
        };
        assert_eq!(
            secrets.retirements(&[at(1, "3")]),
            [version(1), version(4), Retirement::Secret(uuid(2))]
        );
        assert_eq!(
            secrets.retirements(&[at(1, "latest"), at(2, "1")]),
            [version(1)]
        );
    }

    #[test]
    fn tags_alone_do_not_justify_a_deletion() {
        let copied_tags = [
            Sample::new(1, "A").in_folder("/theirs"),
            Sample::new(2, "A").written_by_hand(),
        ];
        assert_eq!(own_secrets(copied_tags).retirements(&[]), []);
    }

    #[test]
    fn a_version_that_somebody_else_added_is_left_alone() {
        let secrets = own_secrets([Sample::new(1, "A")
            .versions(&["enabled"; 2])
            .written_by_hand()
            .recorded()]);
        assert_eq!(secrets.retirements(&[at(1, "1")]), []);
    }

    #[test]
    fn a_released_secret_goes_only_as_a_whole() {
        let secrets = own_secrets([Sample::new(1, "A")
            .versions(&["enabled"; 2])
            .tags(&["scwjobs.released"])]);
        assert_eq!(secrets.retirements(&[at(1, "2")]), []);
        assert_eq!(secrets.retirements(&[]), [Retirement::Secret(uuid(1))]);
    }
}
