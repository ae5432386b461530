//! How much of each quota is used. The API states none, so the limits are those of Scaleway's documentation.

use scaleway::{Kind, inspection::Collection, runs::state};

use super::own_scope;
use crate::{
    doctor::check::{Doubt, Finding, all_of, differs, not_checked},
    platform::{During, Platform},
};

/// From this share of a limit on, in per cent, a quota is nearly used up.
const NEARLY_FULL: usize = 90;

const JOBS: usize = 1000;
const SECRETS: usize = 250;
const SECRETS_UNVERIFIED: usize = 100;
const POLICIES: usize = 50;

/// Whether the probes may make objects of each kind: not if they would take over half of what is left of a quota.
pub struct Room {
    pub for_jobs: Result<(), Doubt>,
    pub for_secrets: Result<(), Doubt>,
    pub for_policies: Result<(), Doubt>,
}

impl Room {
    /// What cannot be counted is taken to have room, and so is a quota that has plainly been raised.
    pub async fn find(platform: &Platform) -> Self {
        let (jobs, secrets, policies) = tokio::join!(
            count(platform, Collection::Jobs, &[]),
            count_secrets(platform),
            count_in_iam(platform, Collection::Policies),
        );
        let room = |usage: Result<Usage, Doubt>, what: &str, needed: usize, limits: &[usize]| {
            let used = usage.map_or(0, |usage| usage.count);
            match limits
                .iter()
                .find(|&&limit| used <= limit && limit - used < 2 * needed)
            {
                None => Ok(()),
                Some(limit) => not_checked(format!(
                    "The account has {used} of {limit} {what}, so the doctor made none, and left you the rest."
                )),
            }
        };
        Self {
            for_jobs: room(jobs, "jobs", 24, &[JOBS]),
            for_secrets: room(
                secrets.map(|(all, _)| all),
                "secrets",
                2,
                &[SECRETS_UNVERIFIED, SECRETS],
            ),
            for_policies: room(policies, "policies", 2, &[POLICIES]),
        }
    }
}

struct Usage {
    count: usize,
    /// Whose objects were counted, as in "in the project".
    scope: String,
}

pub async fn jobs(platform: &Platform) -> Finding {
    let usage = count(platform, Collection::Jobs, &[]).await?;
    judge(&usage, "jobs", JOBS)
}

pub async fn runs(platform: &Platform) -> Finding {
    let mut count = 0;
    let mut scope = String::new();
    // Several `states` at once are an assumption, and one `state` is recorded.
    for state in state::UNFINISHED {
        let filter = [("state", state.to_owned())];
        let usage = self::count(platform, Collection::Runs, &filter).await?;
        count = usage.count.saturating_add(count);
        scope = usage.scope;
    }
    judge(&Usage { count, scope }, "runs at once", 400)
}

pub async fn secrets(platform: &Platform) -> Finding {
    let (usage, lingering) = count_secrets(platform).await?;
    let seen = format!(
        "{} Of these, {lingering} await deletion. The limit is {SECRETS_UNVERIFIED} until your identity is verified.",
        judge(&usage, "secrets", SECRETS)?
    );
    if (SECRETS_UNVERIFIED * NEARLY_FULL / 100..=SECRETS_UNVERIFIED).contains(&usage.count) {
        return not_checked(format!("{seen} The API does not say whether it is."));
    }
    Ok(seen)
}

/// All the secrets, and how many of them await deletion.
async fn count_secrets(platform: &Platform) -> Result<(Usage, usize), Doubt> {
    let deleted = |is_deleted: bool| [("scheduled_for_deletion", is_deleted.to_string())];
    let mut usage = count(platform, Collection::Secrets, &deleted(false)).await?;
    let lingering = count(platform, Collection::Secrets, &deleted(true)).await?;
    usage.count = usage.count.saturating_add(lingering.count);
    Ok((usage, lingering.count))
}

pub async fn iam(platform: &Platform) -> Finding {
    let mut parts = Vec::new();
    for (collection, what, limit) in [
        (Collection::Applications, "applications", 100),
        (Collection::Policies, "policies", POLICIES),
        (Collection::ApiKeys, "API keys", 100),
    ] {
        parts.push(judge(
            &count_in_iam(platform, collection).await?,
            what,
            limit,
        ));
    }
    all_of(parts)
}

async fn count_in_iam(platform: &Platform, collection: Collection) -> Result<Usage, Doubt> {
    let scope = own_scope(platform, collection)?;
    let page = platform.client.one_page(collection, &[scope], 1, 1).await;
    Ok(Usage {
        count: page.during("count IAM's objects")?.total,
        scope: "in the organization".to_owned(),
    })
}

/// Quotas are the organization's. A key that may not list that counts its project.
async fn count(
    platform: &Platform,
    collection: Collection,
    filters: &[(&'static str, String)],
) -> Result<Usage, Doubt> {
    let total = async |scope: (&'static str, String)| {
        let filters = [&[scope], filters].concat();
        let page = platform.client.one_page(collection, &filters, 1, 1).await;
        page.during("count them").map(|page| page.total)
    };
    let region = platform.region();
    if let Ok(organization) = platform.default_organization() {
        match total(("organization_id", organization.to_string())).await {
            Err(error) if error.is(Kind::Denied) => {}
            count => {
                return Ok(Usage {
                    count: count?,
                    scope: format!("in the organization, in {region}"),
                });
            }
        }
    }
    Ok(Usage {
        count: total(own_scope(platform, collection)?).await?,
        scope: format!("in this project alone, in {region}"),
    })
}

fn judge(usage: &Usage, what: &str, limit: usize) -> Finding {
    let seen = format!("{} of {limit} {what} {}.", usage.count, usage.scope);
    if usage.count < limit * NEARLY_FULL / 100 {
        return Ok(seen);
    }
    differs(format!(
        "{seen} Unless Scaleway has raised that quota, an apply may soon fail on it: free some, or ask for more."
    ))
}
