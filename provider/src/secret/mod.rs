//! One value that many jobs share. Jobs are repointed after it changes, so the previous version
//! stays readable until the next change.

pub mod terraform;

use std::collections::BTreeSet;

use scaleway::{
    Optional,
    jobs::{Pointer, Target},
};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{
    legacy::{During, Error, Partial, Result},
    platform::{Freshness, Platform},
    secret_store as wiring,
    secret_store::{
        Attempt, Entry, Executor, Observed, Owner, Record, Search, Situation, Stored, Wire, Wires,
    },
};

/// Where the value is, and where it was before.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Versions {
    pub current: Option<Stored>,
    /// Kept readable until the next change, as jobs may still be on them.
    kept: Vec<Pointer>,
}

/// A shared secret as it was last seen.
#[derive(Clone, Debug)]
pub struct Shared {
    /// The id of its first secret, which it keeps when it moves to another.
    pub id: Uuid,
    pub project: Uuid,
    pub name: String,
    pub versions: Versions,
}

/// A shared secret as it is now.
#[derive(Debug)]
pub struct Report {
    pub shared: Shared,
    pub entry: Option<Entry>,
}

/// The engine files values by target, and a shared secret has just one.
fn slot() -> Target {
    Target::Variable("value".to_owned())
}

impl Versions {
    fn record(&self) -> Record {
        self.current
            .iter()
            .map(|stored| (slot(), stored.clone()))
            .collect()
    }
}

impl Shared {
    async fn observe(&self, platform: &Platform, freshness: Freshness) -> Result<Observed> {
        // Until a value is stored, the first secret may not have its owner's tag yet.
        let current = self
            .versions
            .current
            .as_ref()
            .map_or((self.id, 0), Stored::place);
        let search = Search {
            project: self.project,
            owner: &Owner::Shared(self.id),
            recorded: [current].into(),
            freshness,
        };
        Observed::read(platform, Some(&search), None).await
    }

    fn report(self, seen: &Observed) -> Report {
        let spare = &self.versions.kept;
        let entry = seen
            .inspect(&self.versions.record(), false, spare)
            .remove(&slot());
        Report {
            shared: self,
            entry,
        }
    }
}

/// Creates a shared secret or, given `prior`, updates it.
pub async fn apply(
    platform: &Platform,
    project: Uuid,
    name: &str,
    wire: Wire,
    prior: Option<&Shared>,
) -> Result<Report, Partial<Report>> {
    let seen = match prior {
        Some(prior) => prior.observe(platform, Freshness::Fresh).await?,
        None => Observed::default(),
    };
    let before = prior
        .map(|prior| prior.versions.clone())
        .unwrap_or_default();
    let (record, outgoing) = (
        before.record(),
        before.current.as_ref().map(Stored::pointer),
    );
    let (owner, wires) = (
        prior.map(|prior| Owner::Shared(prior.id)),
        Wires::from([(slot(), wire)]),
    );
    let decide = |spare: &[Pointer]| {
        wiring::decide(&Situation {
            wires: &wires,
            record: &record,
            borrowed: &BTreeSet::new(),
            seen: &seen,
            owner: owner.as_ref(),
            attached: false,
            spare,
        })
    };
    let mut changes = decide(&before.kept)?;
    // Jobs may be on a later version, from an apply that was killed before its state was saved.
    // If the outgoing one is damaged, this is a repair and no earlier one goes either.
    let mut in_use = seen.history();
    if before
        .current
        .as_ref()
        .is_some_and(|stored| seen.is_readable(stored))
    {
        let older = in_use
            .iter()
            .position(|each| Some(each) == outgoing.as_ref());
        in_use.drain(..older.unwrap_or(0));
    }
    if changes
        .placements
        .values()
        .any(|placement| placement.revision.is_none())
    {
        changes = decide(&in_use)?;
    }

    let mut executor = Executor {
        platform,
        project,
        label: name,
        wires: &wires,
        attempt: Attempt::new(None),
        owner,
        job: None,
        attached: false,
        seen,
        placements: changes.placements.clone(),
    };
    let mut result = executor.run(changes.stages()).await;
    let current = executor.record(&record).remove(&slot());

    let mut label = prior.map_or(name, |prior| &prior.name);
    if let Some(stored) = current.as_ref().filter(|_| result.is_ok() && label != name) {
        let renamed = platform
            .client
            .rename_secret(stored.secret, &wiring::secret_name(name), name)
            .await;
        result = renamed.map(|_| label = name).during("rename the secret");
    }
    let moved = current.as_ref().map(Stored::pointer) != outgoing;
    let versions = Versions {
        current,
        kept: if moved { in_use } else { before.kept },
    };
    let report = match executor.owner {
        Some(Owner::Shared(id)) => Some(
            Shared {
                id,
                project,
                name: label.to_owned(),
                versions,
            }
            .report(&executor.seen),
        ),
        _ => None,
    };
    Partial::of(report, result)
}

/// `None` once none of its secrets is left.
pub async fn read(platform: &Platform, prior: &Shared) -> Result<Option<Report>> {
    let seen = prior.observe(platform, Freshness::Cached).await?;
    Ok((!seen.secrets.is_empty()).then(|| prior.clone().report(&seen)))
}

/// Takes a shared secret under management again, by its id or that of one of its secrets.
pub async fn adopt(platform: &Platform, id: Uuid) -> Result<Report> {
    let secret = platform
        .client
        .secret(id)
        .await
        .optional()
        .during("read the secret")?;
    let (id, project) = match &secret {
        Some(secret) => (Owner::shared_id(secret).unwrap_or(id), secret.project_id),
        None => (id, platform.default_project()?),
    };
    if secret
        .as_ref()
        .is_some_and(|secret| Owner::shared_id(secret).is_none())
    {
        let detail = "Only a secret that a scwjobs_secret made can be imported, since this \
                      resource deletes old versions. Wire any other secret with `secret_reference`.";
        return Err(Error::new("Not a scwjobs_secret", detail));
    }
    let mut shared = Shared {
        id,
        project,
        name: String::new(),
        versions: Versions::default(),
    };
    let seen = shared.observe(platform, Freshness::Fresh).await?;
    let mut history = seen.history();
    let current = history
        .pop()
        .and_then(|newest| seen.adopt(&slot(), &newest));
    let Some(held) = current
        .as_ref()
        .and_then(|stored| seen.secrets.get(&stored.secret))
    else {
        let detail = format!(
            "There is no secret {} with a value. Check the id and its region.",
            platform.id(id)
        );
        return Err(Error::new("No such secret", detail));
    };
    shared.name = held.info.description.clone();
    shared.versions = Versions {
        current,
        kept: history,
    };
    Ok(shared.report(&seen))
}

pub async fn destroy(platform: &Platform, prior: &Shared) -> Result<()> {
    let secrets = prior.observe(platform, Freshness::Fresh).await?.secrets;
    wiring::delete_secrets(
        platform,
        secrets.into_values().map(|held| held.info).collect(),
    )
    .await
}
