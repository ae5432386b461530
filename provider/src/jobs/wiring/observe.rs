//! Reads what exists of a resource's secrets and references. No value is ever read.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::{join_all, try_join_all};
use uuid::Uuid;

use super::{Owner, Stored};
use crate::{
    jobs::{During, Platform, Result, inventory::Freshness},
    scaleway::{
        self, Kind, Optional,
        jobs::{Reference, Target},
        secrets::{SecretInfo, Version},
    },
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

/// Where to look for a resource's own secrets.
pub struct Search<'a> {
    pub project: Uuid,
    pub owner: &'a Owner,
    /// The secrets that the resource remembers, which are its own even if their tags were edited.
    pub recorded: BTreeSet<Uuid>,
    pub freshness: Freshness,
}

impl Search<'_> {
    /// The owner's live secrets, without their versions.
    pub async fn secrets(&self, platform: &Platform) -> scaleway::Result<Vec<SecretInfo>> {
        let (client, owns) = (&platform.client, |secret: &SecretInfo| {
            self.owner.owns(secret)
        });
        let mut found = match self.freshness {
            Freshness::Shared => platform.secrets(self.project, self.freshness, owns).await?,
            Freshness::Now => {
                client
                    .secrets(self.project, "tags", &self.owner.tag())
                    .await?
            }
        };
        found.retain(owns);
        let unlisted = self
            .recorded
            .iter()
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

    /// The owner's live secrets with their versions, in as few round trips as possible.
    pub async fn held(&self, platform: &Platform) -> Result<BTreeMap<Uuid, Held>> {
        let versions_of = |id| async move { (id, platform.client.versions(id).await) };
        let early = join_all(self.recorded.iter().copied().map(versions_of));
        let (secrets, early) = tokio::join!(self.secrets(platform), early);
        let secrets = secrets.during("list the secrets")?;
        let late = secrets
            .iter()
            .map(|secret| secret.id)
            .filter(|id| !self.recorded.contains(id));
        let late = join_all(late.map(versions_of).collect::<Vec<_>>()).await;

        // An error about a secret that has turned out to be deleted does not matter.
        let mut versions: BTreeMap<_, _> = early.into_iter().chain(late).collect();
        let mut held = BTreeMap::new();
        for info in secrets {
            let listed = versions.remove(&info.id).transpose().optional();
            let listed = listed.during(format!("list the versions of the secret {}", info.name))?;
            if let Some(versions) = listed.flatten() {
                held.insert(info.id, Held { info, versions });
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

    /// Finds out which of the `doubtful` references another resource of this provider made.
    pub async fn identify(
        &mut self,
        platform: &Platform,
        owner: &Owner,
        doubtful: impl Fn(&Reference) -> bool,
    ) -> Result<()> {
        let client = &platform.client.impatient();
        let foreign = (self.references.iter())
            .filter(|each| doubtful(each) && !self.secrets.contains_key(&each.pointer.secret))
            .map(|each| (each.job, each.pointer.secret));
        let lookups = foreign.map(|(job, id)| async move {
            match client.secret(id).await {
                Ok(secret) => {
                    Ok((Owner::serves(job, &secret) && !owner.owns(&secret)).then_some(id))
                }
                Err(error) if error.is(Kind::NotFound) || error.is(Kind::Denied) => Ok(None),
                Err(error) => Err(error).during("read a referenced secret"),
            }
        });
        let found = try_join_all(lookups.collect::<Vec<_>>()).await?;
        self.others.extend(found.into_iter().flatten());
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
