//! Finding one owner's secrets, with their versions.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::{join_all, try_join_all};
use scaleway::{
    Client, Kind, Optional,
    jobs::{Pointer, Reference},
    secrets::{SecretInfo, Version},
};
use uuid::Uuid;

use super::{Owner, Stored, is_released, value::Note};
use crate::platform::{During, Freshness, Platform, Result, SECRET_FOLDER};

/// One owner's live secrets.
#[derive(Clone, Debug)]
pub struct OwnSecrets {
    pub(super) project: Uuid,
    pub(super) owner: Owner,
    pub(super) secrets: BTreeMap<Uuid, OwnSecret>,
}

#[derive(Clone, Debug)]
pub(super) struct OwnSecret {
    pub info: SecretInfo,
    pub versions: Vec<Version>,
    /// Whether more than its tags says that it is ours: the state does, or this process has made it.
    pub is_recorded: bool,
}

/// Whether an owner has secrets beside those that the state records.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Expectation {
    /// It stores values, so its key must be allowed to list secrets.
    Likely,
    /// An apply that was killed may have left some. A key that may not list secrets cannot have made any.
    Possible,
    /// It has none, and nothing is listed.
    None,
}

/// What is known of an owner's secrets before looking.
pub struct Search {
    pub project: Uuid,
    pub owner: Owner,
    /// The versions that the state records as holding a value. Their secrets are the owner's whatever their
    /// tags say.
    pub recorded: Vec<Pointer>,
    /// Further secrets that the state remembers. They are the owner's unless another has tagged them.
    pub remembered: BTreeSet<Uuid>,
    pub expectation: Expectation,
    pub freshness: Freshness,
}

impl Search {
    /// Finds the secrets by id and by tag, and reads their versions. With nothing amiss, that is one round trip.
    ///
    /// # Errors
    /// If any list cannot be read whole.
    pub async fn run(&self, platform: &Platform) -> Result<OwnSecrets> {
        let recorded: BTreeSet<Uuid> = self.recorded.iter().map(|pointer| pointer.secret).collect();
        let versions_of = |id| async move { (id, platform.client.versions(id).await) };
        let (found, early) = tokio::join!(
            self.secrets(platform, &recorded),
            join_all(recorded.iter().copied().map(versions_of))
        );
        let found = found.during("list the secrets")?;
        let unrecorded: Vec<Uuid> = found
            .iter()
            .map(|secret| secret.id)
            .filter(|id| !recorded.contains(id))
            .collect();
        let late = join_all(unrecorded.into_iter().map(versions_of)).await;
        // An error about a secret that has turned out to be deleted does not matter.
        let mut versions: BTreeMap<_, _> = early.into_iter().chain(late).collect();

        let mut own = OwnSecrets::none(self.project, self.owner.clone());
        for info in found {
            let listed = versions.remove(&info.id).transpose().optional();
            let Some(versions) = listed
                .during(format!("list the versions of the secret {}", info.name))?
                .flatten()
            else {
                continue;
            };
            let is_recorded = recorded.contains(&info.id) || self.remembered.contains(&info.id);
            let mut secret = OwnSecret {
                info,
                versions,
                is_recorded,
            };
            secret.catch_up(&platform.client, &self.recorded).await?;
            own.secrets.insert(secret.info.id, secret);
        }
        Ok(own)
    }

    /// The list is believed only where it agrees with the state. Every other secret is read by its id.
    async fn secrets(
        &self,
        platform: &Platform,
        recorded: &BTreeSet<Uuid>,
    ) -> scaleway::Result<Vec<SecretInfo>> {
        let listed = self.list(platform).await?;
        let (mut found, surprising): (Vec<_>, Vec<_>) = listed
            .into_iter()
            .partition(|secret| recorded.contains(&secret.id));
        let mut to_read: BTreeSet<Uuid> = recorded.union(&self.remembered).copied().collect();
        to_read.extend(surprising.iter().map(|secret| secret.id));
        to_read.retain(|&id| found.iter().all(|secret| secret.id != id));

        let reads = to_read
            .into_iter()
            .map(|id| async move { platform.client.secret(id).await.optional() });
        for secret in try_join_all(reads).await?.into_iter().flatten() {
            let is_ownerless = Owner::all_on(&secret).next().is_none();
            let is_own = recorded.contains(&secret.id)
                || self.owner.is_on(&secret)
                || (self.remembered.contains(&secret.id) && is_ownerless);
            if is_own && secret.is_live() {
                found.push(secret);
            }
        }
        Ok(found)
    }

    async fn list(&self, platform: &Platform) -> scaleway::Result<Vec<SecretInfo>> {
        match self.expectation {
            Expectation::Likely => self.list_by_tag(platform).await,
            Expectation::Possible => match self.list_by_tag(&platform.failing_fast()).await {
                Err(error) if error.is(Kind::Denied) => Ok(Vec::new()),
                listed => listed,
            },
            Expectation::None => Ok(Vec::new()),
        }
    }

    /// A plan shares one list of the whole folder. An apply asks for the owner's tag, which gives too few
    /// secrets for pages to shift.
    async fn list_by_tag(&self, platform: &Platform) -> scaleway::Result<Vec<SecretInfo>> {
        let is_tagged = |secret: &SecretInfo| self.owner.is_on(secret);
        if self.freshness == Freshness::Cached {
            return platform
                .secrets(self.project, self.freshness, is_tagged)
                .await;
        }
        // Whether a filter wants any or all of its tags is not known, so each form is asked for alone.
        let client = &platform.client;
        let mut found = client
            .secrets(self.project, "tags", &self.owner.tag())
            .await?;
        found.extend(
            match client
                .secrets(self.project, "tags", &self.owner.older_tag())
                .await
            {
                // Where that form is refused, the list by folder still shows any secret that has it.
                Err(error) if error.is(Kind::Other) => {
                    client.secrets(self.project, "path", SECRET_FOLDER).await?
                }
                older => older?,
            },
        );
        found.retain(is_tagged);
        found.sort_by_key(|secret| secret.id);
        found.dedup_by_key(|secret| secret.id);
        Ok(found)
    }
}

/// Reads a secret that may be anybody's. `None` if it is deleted, or the key may not read it.
pub async fn look_up(platform: &Platform, id: Uuid) -> Result<Option<SecretInfo>> {
    match platform.client.failing_fast().secret(id).await {
        Ok(secret) => Ok(Some(secret).filter(SecretInfo::is_live)),
        Err(error) if error.is(Kind::NotFound) || error.is(Kind::Denied) => Ok(None),
        Err(error) => Err(error).during("read a referenced secret"),
    }
}

impl OwnSecret {
    /// Reads, by their numbers, the newest versions that a lagging list lacks: up to those that are `known` to
    /// exist, and as many as the secret counts.
    async fn catch_up(&mut self, client: &Client, known: &[Pointer]) -> Result<()> {
        let known = known
            .iter()
            .filter(|pointer| pointer.secret == self.info.id);
        let newest_known = known
            .filter_map(|pointer| pointer.version.parse().ok())
            .max()
            .unwrap_or(0);
        while self.newest_revision() < newest_known
            || self.versions.len() < self.info.version_count as usize
        {
            let newest = self.newest_revision();
            let next = client
                .version(self.info.id, newest.saturating_add(1))
                .await
                .optional();
            match next.during(format!("read a version of the secret {}", self.info.name))? {
                Some(version) if version.revision > newest => self.versions.push(version),
                _ => break,
            }
        }
        Ok(())
    }

    /// 0 if it has no version.
    pub fn newest_revision(&self) -> u32 {
        self.versions
            .iter()
            .map(|version| version.revision)
            .max()
            .unwrap_or(0)
    }

    pub fn version(&self, revision: u32) -> Option<&Version> {
        self.versions
            .iter()
            .find(|version| version.revision == revision)
    }

    /// The versions that have not been deleted, whoever wrote them.
    pub fn live_versions(&self) -> impl Iterator<Item = &Version> {
        self.versions.iter().filter(|version| !version.is_deleted())
    }

    /// The live versions that this provider wrote.
    pub fn own_revisions(&self) -> impl Iterator<Item = u32> {
        self.live_versions()
            .filter(|version| Note::on(version).is_some())
            .map(|version| version.revision)
    }

    /// Tags can be copied, so alone they do not justify deleting a secret.
    pub fn is_surely_ours(&self) -> bool {
        let looks_ours = self.info.path == SECRET_FOLDER
            && self
                .live_versions()
                .all(|version| Note::on(version).is_some());
        self.is_recorded || looks_ours
    }
}

impl OwnSecrets {
    /// The secrets of an owner that has just been made.
    pub fn none(project: Uuid, owner: Owner) -> Self {
        Self {
            project,
            owner,
            secrets: BTreeMap::new(),
        }
    }

    /// Adds a secret that the search did not find: one that has the owner's tag and is not listed yet, or
    /// one that has been released. The version at `pointer` is known to exist.
    pub async fn include(
        &mut self,
        platform: &Platform,
        info: SecretInfo,
        pointer: &Pointer,
    ) -> Result<()> {
        let versions = platform.client.versions(info.id).await;
        let versions = versions.during(format!("list the versions of the secret {}", info.name))?;
        let mut secret = OwnSecret {
            is_recorded: is_released(&info),
            info,
            versions,
        };
        secret
            .catch_up(&platform.client, std::slice::from_ref(pointer))
            .await?;
        self.secrets.insert(secret.info.id, secret);
        Ok(())
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.secrets.is_empty()
    }

    /// The secret, if it is one of them.
    pub fn get(&self, id: Uuid) -> Option<&SecretInfo> {
        self.secrets.get(&id).map(|secret| &secret.info)
    }

    /// Those that the state may remember by their ids.
    pub fn surely_ours(&self) -> impl Iterator<Item = Uuid> {
        self.secrets
            .values()
            .filter(|secret| secret.is_surely_ours())
            .map(|secret| secret.info.id)
    }

    /// Whether a run would get this value.
    pub fn is_readable(&self, stored: &Stored) -> bool {
        let version = self
            .secrets
            .get(&stored.secret)
            .and_then(|secret| secret.version(stored.revision));
        version.is_some_and(Version::is_enabled)
    }

    /// The live versions that this provider wrote, oldest first.
    pub fn history(&self) -> Vec<Pointer> {
        let mut versions = Vec::new();
        for secret in self.secrets.values() {
            versions.extend(
                secret
                    .own_revisions()
                    .map(|revision| (secret.info.created_at, secret.info.id, revision)),
            );
        }
        versions.sort();
        versions
            .into_iter()
            .map(|(_, secret, revision)| Pointer {
                secret,
                version: revision.to_string(),
            })
            .collect()
    }

    /// The live versions that lack this provider's note.
    pub fn foreign_versions(&self) -> Vec<Pointer> {
        let mut pointers = Vec::new();
        for (&secret, own) in &self.secrets {
            let foreign = own
                .live_versions()
                .filter(|version| Note::on(version).is_none());
            pointers.extend(foreign.map(|version| Pointer {
                secret,
                version: version.revision.to_string(),
            }));
        }
        pointers
    }

    /// Rebuilds the record of the value at `pointer` from its version's note, as an import must.
    pub fn recover(&self, pointer: &Pointer) -> Option<Stored> {
        let secret = self.secrets.get(&pointer.secret)?;
        let revision = pointer.version.parse().unwrap_or(0);
        let own_note = secret.version(revision).and_then(Note::on);
        let note = own_note.or_else(|| secret.versions.iter().find_map(Note::on))?;
        Some(Stored {
            secret: pointer.secret,
            revision,
            counter: note.counter,
            source: note.source,
            stamp: note.access_key,
        })
    }

    /// The references that point into these secrets, from any job of the project.
    ///
    /// # Errors
    /// A denial, at once, if the key may not read the project's jobs.
    pub async fn users(&self, platform: &Platform, freshness: Freshness) -> Result<Vec<Reference>> {
        let points_here =
            |reference: &Reference| self.secrets.contains_key(&reference.pointer.secret);
        let users = platform
            .failing_fast()
            .references(self.project, freshness, points_here)
            .await;
        users.during("check which jobs use a secret")
    }
}
