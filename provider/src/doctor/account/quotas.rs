//! How much of each quota is used. That of runs is read from IAM. The other limits are those of Scaleway's
//! documentation.

use scaleway::{Kind, iam::Quota, inspection::Collection, runs::state};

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
/// What a new organization may have at once.
const RUNS_UNVERIFIED: usize = 10;
/// What the probes have at once at most.
const OWN_RUNS: usize = 5;

/// Whether the probes may make objects of each kind: not if they would take over half of what is left of a quota.
pub struct Room {
    pub for_jobs: Result<(), Doubt>,
    pub for_secrets: Result<(), Doubt>,
    pub for_policies: Result<(), Doubt>,
    /// How many runs they may have at once.
    pub runs: usize,
}

impl Room {
    /// What cannot be counted is taken to have room, and so is a quota that has plainly been raised.
    pub async fn find(platform: &Platform) -> Self {
        let (going, run_limit, jobs, secrets, policies) = tokio::join!(
            count_runs(platform),
            run_limit(platform),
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
            runs: room_for_runs(going.map_or(0, |usage| usage.count), run_limit.ok()),
        }
    }
}

/// Half of the places that are free. A limit that is not known is a new organization's, unless more are going.
fn room_for_runs(going: usize, limit: Option<usize>) -> usize {
    let assumed = if going > RUNS_UNVERIFIED {
        usize::MAX
    } else {
        RUNS_UNVERIFIED
    };
    OWN_RUNS.min(limit.unwrap_or(assumed).saturating_sub(going) / 2)
}

struct Usage {
    count: usize,
    /// Whose objects were counted, as in "in the project".
    scope: String,
    /// Whether those are the organization's, as the quota is.
    is_whole: bool,
}

pub async fn jobs(platform: &Platform) -> Finding {
    let usage = count(platform, Collection::Jobs, &[]).await?;
    judge(&usage, "jobs", JOBS)
}

pub async fn runs(platform: &Platform) -> Finding {
    let usage = count_runs(platform).await?;
    match run_limit(platform).await {
        Ok(usize::MAX) => Ok("The organization may have any number of runs at once.".to_owned()),
        Ok(limit) => judge(&usage, "runs at once", limit),
        Err(Doubt::Differs(reason) | Doubt::NotChecked(reason)) => not_checked(format!(
            "Runs going {}: {}. The quota could not be read, and is {RUNS_UNVERIFIED} in a new organization. {reason}",
            usage.scope, usage.count
        )),
    }
}

async fn count_runs(platform: &Platform) -> Result<Usage, Doubt> {
    // Several `states` at once are an assumption, and one `state` is recorded.
    let in_state =
        async |state: &str| count(platform, Collection::Runs, &[("state", state.to_owned())]).await;
    let [first, others @ ..] = state::UNFINISHED;
    let mut usage = in_state(first).await?;
    for state in others {
        usage.count = usage.count.saturating_add(in_state(state).await?.count);
    }
    Ok(usage)
}

async fn run_limit(platform: &Platform) -> Result<usize, Doubt> {
    let quotas = platform
        .client
        .quotas(platform.default_organization()?)
        .await;
    match limit_of_runs(
        &quotas.during("read the quotas")?,
        &platform.region().to_string(),
    ) {
        Some(limit) => Ok(limit),
        None => not_checked("No quota that IAM lists is plainly that of runs."),
    }
}

/// The limit of the one quota whose names speak of jobs and of runs at once. `usize::MAX` stands for none.
fn limit_of_runs(quotas: &[Quota], region: &str) -> Option<usize> {
    let mut of_runs = quotas.iter().filter(|quota| {
        let names = format!("{} {}", quota.name, quota.pretty_name).to_lowercase();
        let has_any = |words: &[&str]| words.iter().any(|word| names.contains(word));
        has_any(&["job"])
            && has_any(&["parallel", "concurren", "simultaneous", "running"])
            && !has_any(&["cpu", "memory", "storage"])
    });
    let (Some(quota), None) = (of_runs.next(), of_runs.next()) else {
        return None;
    };
    let here = quota
        .limits
        .iter()
        .filter(|it| it.zone.is_none() && it.region.as_ref().is_none_or(|it| it == region));
    here.filter_map(|it| it.unlimited.then_some(usize::MAX).or(it.limit))
        .min()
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
        is_whole: true,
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
                    is_whole: true,
                });
            }
        }
    }
    Ok(Usage {
        count: total(own_scope(platform, collection)?).await?,
        scope: format!("in this project alone, in {region}"),
        is_whole: false,
    })
}

fn judge(usage: &Usage, what: &str, limit: usize) -> Finding {
    let seen = format!("{} of {limit} {what} {}.", usage.count, usage.scope);
    if usage.count.saturating_mul(100) >= limit.saturating_mul(NEARLY_FULL) {
        return differs(format!(
            "{seen} Unless Scaleway has raised that quota, an apply may soon fail on it: free some, or ask for more."
        ));
    }
    if !usage.is_whole {
        return not_checked(format!(
            "{seen} The quota is the organization's, and counting that takes its id and the right to read all its projects."
        ));
    }
    Ok(seen)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_probes_leave_half_of_the_free_places_for_runs() {
        for (going, limit, room) in [
            (0, None, 5),
            (6, None, 2),
            (10, None, 0),
            (30, None, 5),
            (0, Some(400), 5),
            (47, Some(50), 1),
            (9, Some(4), 0),
        ] {
            assert_eq!(room_for_runs(going, limit), room, "{going} of {limit:?}");
        }
    }

    #[test]
    fn only_a_quota_that_is_plainly_that_of_runs_is_taken_for_it() {
        let named =
            |name: &str| json!({ "name": name, "limits": [{ "global": true, "limit": 50 }] });
        let regional = json!({
            "name": "jobs_x", "pretty_name": "Concurrent runs",
            "limits": [{ "region": "nl-ams", "limit": 3 }, { "region": "fr-par", "unlimited": true }],
        });
        for (quotas, limit) in [
            (
                json!([named("job_definitions"), named("jobs_parallel_runs")]),
                Some(50),
            ),
            (json!([regional]), Some(usize::MAX)),
            (
                json!([
                    named("jobs_parallel_cpu"),
                    named("running_instances"),
                    named("job_runs_kept")
                ]),
                None,
            ),
            (
                json!([
                    named("jobs_parallel_runs"),
                    named("transcoding_jobs_running")
                ]),
                None,
            ),
            (json!([{ "name": "jobs_parallel_runs" }]), None),
        ] {
            let quotas: Vec<Quota> = serde_json::from_value(quotas).unwrap();
            assert_eq!(limit_of_runs(&quotas, "fr-par"), limit);
        }
    }
}
