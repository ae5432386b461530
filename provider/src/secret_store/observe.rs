//! Reads what exists of a resource's secrets and references. No value is ever read.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::{join_all, try_join_all};
use scaleway::{
    self, Client, Kind, Optional,
    jobs::{Reference, Target},
    secrets::{SecretInfo, Version},
};
use uuid::Uuid;

use super::{FOLDER, Owner, Stored};
use crate::{
    legacy::{During, Result},
    platform::{Freshness, Platform},
};

#[derive(Clone, Debug, Default)]
pub struct Observed {
    /// The resource's own live secrets.
    pub secrets: BTreeMap<Uuid, Held>,
    /// All the job's references, whoever made them.
    pub references: Vec<Reference>,
    /// Secrets behind those references that another resource of this provider owns.
    pub others: BTreeSet<Uuid>,
}

#[derive(Clone, Debug)]
pub struct Held {
    pub info: SecretInfo,
    pub versions: Vec<Version>,
}

impl Held {
    /// Reads, by their numbers, the newest versions that a lagging list lacks: up to the revision
    /// that is `known` to exist, and as many as the secret counts.
    async fn catch_up(&mut self, client: &Client, known: u32) -> Result<()> {
        loop {
            let newest = self
                .versions
                .iter()
                .map(|version| version.revision)
                .max()
                .unwrap_or(0);
            if newest >= known && self.versions.len() >= self.info.version_count as usize {
                return Ok(());
            }
            let next = client
                .version(self.info.id, newest.saturating_add(1))
                .await
                .optional();
            match next.during(format!("read a version of the secret {}", self.info.name))? {
                Some(version) if version.revision > newest => self.versions.push(version),
                _ => return Ok(()),
            }
        }
    }
}

/// Where to look for a resource's own secrets.
pub struct Search<'a> {
    pub project: Uuid,
    pub owner: &'a Owner,
    /// The secrets that the resource remembers, which are its own even if their tags were edited.
    /// Each has the revision that it remembers, or 0.
    pub recorded: BTreeMap<Uuid, u32>,
    pub freshness: Freshness,
}

impl Search<'_> {
    /// The owner's live secrets, without their versions.
    pub async fn secrets(&self, platform: &Platform) -> scaleway::Result<Vec<SecretInfo>> {
        let (client, owns) = (&platform.client, |secret: &SecretInfo| {
            self.owner.owns(secret)
        });
        let mut found = match self.freshness {
            Freshness::Cached => platform.secrets(self.project, self.freshness, owns).await?,
            Freshness::Fresh => self.tagged(client).await?,
        };
        found.retain(owns);
        let unlisted = self
            .recorded
            .keys()
            .filter(|&&id| found.iter().all(|each| each.id != id));
        let unlisted: Vec<_> = unlisted
            .map(|&id| async move { client.secret(id).await.optional() })
            .collect();
        found.extend(
            try_join_all(unlisted)
                .await?
                .into_iter()
                .flatten()
                .filter(SecretInfo::is_live),
        );
        Ok(found)
    }

    /// Whether a filter wants any or all of its tags is not known, so each form is asked for alone.
    async fn tagged(&self, client: &Client) -> scaleway::Result<Vec<SecretInfo>> {
        let (tag, older_tag) = (self.owner.tag(), self.owner.older_tag());
        let mut found = client.secrets(self.project, "tags", &tag).await?;
        let mut older = match client.secrets(self.project, "tags", &older_tag).await {
            // Where that form is refused, the list by folder still shows any secret that has it.
            Err(error) if error.is(Kind::Other) => {
                client.secrets(self.project, "path", FOLDER).await?
            }
            older => older?,
        };
        older.retain(|old| found.iter().all(|each| each.id != old.id));
        found.extend(older);
        Ok(found)
    }

    /// The owner's live secrets with their versions, in as few round trips as possible.
    pub async fn held(&self, platform: &Platform) -> Result<BTreeMap<Uuid, Held>> {
        let versions_of = |id| async move { (id, platform.client.versions(id).await) };
        let early = join_all(self.recorded.keys().copied().map(versions_of));
        let (secrets, early) = tokio::join!(self.secrets(platform), early);
        let secrets = secrets.during("list the secrets")?;
        let late = secrets
            .iter()
            .map(|secret| secret.id)
            .filter(|id| !self.recorded.contains_key(id));
        let late = join_all(late.map(versions_of).collect::<Vec<_>>()).await;

        // An error about a secret that has turned out to be deleted does not matter.
        let mut versions: BTreeMap<_, _> = early.into_iter().chain(late).collect();
        let mut held = BTreeMap::new();
        for info in secrets {
            let listed = versions.remove(&info.id).transpose().optional();
            let listed = listed.during(format!("list the versions of the secret {}", info.name))?;
            if let Some(versions) = listed.flatten() {
                let recorded = self.recorded.get(&info.id).copied().unwrap_or(0);
                let mut secret = Held { info, versions };
                secret.catch_up(&platform.client, recorded).await?;
                held.insert(secret.info.id, secret);
            }
        }
        Ok(held)
    }
}

impl Observed {
    /// Reads the secrets under `search` and the references of `job`, either of which may be left out.
    pub async fn read(
        platform: &Platform,
        search: Option<&Search<'_>>,
        job: Option<Uuid>,
    ) -> Result<Self> {
        let secrets = async {
            match search {
                Some(search) => search.held(platform).await,
                None => Ok(BTreeMap::new()),
            }
        };
        let references = async {
            let Some(job) = job else { return Ok(None) };
            let listed = platform.client.references(job).await.optional();
            listed.during("list the job's secret references")
        };
        let (secrets, references) = tokio::try_join!(secrets, references)?;
        Ok(Self {
            secrets,
            references: references.unwrap_or_default(),
            others: BTreeSet::new(),
        })
    }

    /// Finds out which of the `doubtful` references another resource of this provider made, and
    /// which point at a secret of `owner` that the list did not show.
    pub async fn identify(
        &mut self,
        platform: &Platform,
        owner: &Owner,
        doubtful: impl Fn(&Reference) -> bool,
    ) -> Result<()> {
        let client = &platform.client.failing_fast();
        let foreign = (self.references.iter())
            .filter(|each| doubtful(each) && !self.secrets.contains_key(&each.pointer.secret))
            .cloned();
        let lookups = foreign.map(|reference| async move {
            match client.secret(reference.pointer.secret).await {
                Ok(secret) => Ok(Some((reference, secret))),
                Err(error) if error.is(Kind::NotFound) || error.is(Kind::Denied) => Ok(None),
                Err(error) => Err(error).during("read a referenced secret"),
            }
        });
        let found = try_join_all(lookups.collect::<Vec<_>>()).await?;
        for (reference, info) in found.into_iter().flatten() {
            if !owner.owns(&info) {
                if Owner::serves(reference.job, &info) {
                    self.others.insert(info.id);
                }
            } else if info.is_live() {
                let versions = client.versions(info.id).await;
                let versions =
                    versions.during(format!("list the versions of the secret {}", info.name))?;
                let mut secret = Held { info, versions };
                secret
                    .catch_up(client, reference.pointer.version.parse().unwrap_or(0))
                    .await?;
                self.secrets.insert(secret.info.id, secret);
            }
        }
        Ok(())
    }

    pub fn reference(&self, target: &Target) -> Option<&Reference> {
        self.references.iter().find(|each| each.target == *target)
    }

    pub fn version(&self, secret: Uuid, revision: u32) -> Option<&Version> {
        let versions = &self.secrets.get(&secret)?.versions;
        versions.iter().find(|each| each.revision == revision)
    }

    pub fn is_readable(&self, stored: &Stored) -> bool {
        self.version(stored.secret, stored.revision)
            .is_some_and(Version::is_enabled)
    }
}
