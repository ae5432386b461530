//! Lists, pages, the rate limit and new rights.

use std::{collections::BTreeSet, time::Duration};

use futures::future::join_all;
use scaleway::{Kind, inspection::Collection, runs::state};
use tokio::time::Instant;

use super::{
    Trial,
    lasting_secret::{LASTING, lasting},
    runners, runs,
};
use crate::{
    doctor::{
        account::own_scope,
        check::{Answer, Finding, all_of, differs, not_checked, one_line},
        wait::{LISTING, Wait, seconds},
    },
    platform::During,
};

/// How often the pages of one list are read.
const READINGS: usize = 30;
/// Requests a second, as Jobs announces it.
const RATE_LIMIT: usize = 50;
/// If so many are answered within a second, more than the limit fell into one second of the server's clock.
const BURST: usize = 110;

pub async fn prompt_lists(trial: &Trial<'_>) -> Finding {
    let job = trial.job("listed").await?;
    let mut wait = Wait::up_to(LISTING, trial.clock());
    loop {
        let listed = trial.client().definitions(job.project_id).await;
        let listed = listed.during("list the jobs")?;
        if listed.iter().any(|each| each.id == job.id) {
            break;
        }
        if !wait.pause().await? {
            let limit = seconds(LISTING);
            return differs(format!("A new job was still not listed after {limit}."));
        }
    }
    match wait.delay() {
        None => Ok("A new job was listed at once.".to_owned()),
        Some(delay) => differs(format!(
            "A new job was listed only after {}.",
            seconds(delay)
        )),
    }
}

fn runs_of(trial: &Trial<'_>, replicas: &runs::Replicas) -> [(&'static str, String); 2] {
    [
        ("job_definition_id", replicas.job.to_string()),
        ("project_id", trial.throwaways.project.to_string()),
    ]
}

/// Reads the runs of one job, which nobody adds to or takes from, one to a page.
pub async fn steady_pages(trial: &Trial<'_>) -> Finding {
    let replicas = runs::replicas(trial).await?;
    let of_the_job = runs_of(trial, replicas);
    let expected: BTreeSet<String> = replicas.all.iter().map(|run| run.id.to_string()).collect();
    for _ in 0..READINGS {
        let mut seen = BTreeSet::new();
        for number in 1..=expected.len() {
            let page = trial
                .client()
                .one_page(Collection::Runs, &of_the_job, number, 1)
                .await
                .during("list the runs")?;
            if page.total != expected.len() {
                return differs(format!(
                    "Page {number} of a list of {} runs had a total_count of {}.",
                    expected.len(),
                    page.total
                ));
            }
            seen.extend(page.ids);
        }
        if seen != expected {
            return differs("The pages of a list that did not change skipped or repeated a run.");
        }
    }
    Ok(format!(
        "{READINGS} readings of a list of {} pages gave each run once, and the right count.",
        expected.len()
    ))
}

pub async fn page_size(trial: &Trial<'_>) -> Finding {
    let mut parts = Vec::new();
    for (collection, product) in [
        (Collection::Jobs, "Jobs"),
        (Collection::Secrets, "Secret Manager"),
        (Collection::Applications, "IAM"),
        (Collection::Tokens, "Cockpit"),
    ] {
        parts.push(page_size_of(trial, collection, product).await);
    }
    let seen = all_of(parts)?;
    Ok(format!(
        "{seen} No page came short, of lists that may be too small to fill one."
    ))
}

async fn page_size_of(trial: &Trial<'_>, collection: Collection, product: &str) -> Finding {
    let size = collection.usual_page_size();
    let mut filters = vec![own_scope(trial.platform, collection)?];
    if collection == Collection::Secrets {
        // Secret Manager publishes no size, so it is only asked to accept this one.
        filters.push(("name", trial.throwaways.name.of(LASTING)));
    }
    let listed = trial.client().one_page(collection, &filters, 1, size).await;
    match Answer::to("read a list", listed)? {
        Answer::Refused(refusal) => differs(format!(
            "{product} refused a page of {size}. {}",
            one_line(&refusal)
        )),
        Answer::Accepted(page) if page.ids.len() < page.total.min(size) => differs(format!(
            "Asked for a page of {size}, {product} gave {} of its {} entries.",
            page.ids.len(),
            page.total
        )),
        Answer::Accepted(_) => Ok(format!("{product} accepted a page size of {size}.")),
    }
}

pub async fn list_filters(trial: &Trial<'_>) -> Finding {
    let (by_name, by_states) = tokio::join!(filter_by_name(trial), filter_by_states(trial));
    all_of([by_name, by_states])
}

async fn filter_by_name(trial: &Trial<'_>) -> Finding {
    let secret = &lasting(trial).await?.info;
    let is_found_by = async |name: &str| {
        let listed = trial
            .client()
            .secrets(secret.project_id, "name", name)
            .await;
        let listed = listed.during("list the secrets");
        listed.map(|all| all.iter().any(|each| each.id == secret.id))
    };
    let name = trial.throwaways.name.of(LASTING);
    let mut wait = Wait::up_to(LISTING, trial.clock());
    while !is_found_by(&name).await? {
        if !wait.pause().await? {
            return differs("A list by a secret's whole name did not have it.");
        }
    }
    if is_found_by(&name[..name.len() - 1]).await? {
        Ok("A part of its name found a secret.".to_owned())
    } else {
        differs("Only its whole name found a secret.")
    }
}

async fn filter_by_states(trial: &Trial<'_>) -> Finding {
    let replicas = runs::replicas(trial).await?;
    let count_in = async |states: &[&str]| {
        let mut filters = runs_of(trial, replicas).to_vec();
        filters.extend(states.iter().map(|state| ("states", state.to_string())));
        let page = trial
            .client()
            .one_page(Collection::Runs, &filters, 1, 10)
            .await;
        page.during("list the runs").map(|page| page.total)
    };
    if count_in(&state::UNFINISHED).await? > 0 {
        return differs("A list of unfinished runs had runs that had ended.");
    }
    if count_in(&state::ENDED).await? < replicas.all.len() {
        return differs("A list of the runs in any final state lacked some.");
    }
    Ok("Runs were filtered by several states.".to_owned())
}

/// Reads a secret's details faster than Jobs would allow.
pub async fn rate_limit(trial: &Trial<'_>) -> Finding {
    let secret = lasting(trial).await?.info.id;
    let client = trial.client().never_retrying();
    // The first burst may be slow for having to open connections.
    for _ in 0..2 {
        let began = Instant::now();
        let answers = join_all((0..BURST).map(|_| client.secret(secret))).await;
        let took = began.elapsed();

        let is_limited = |answer: &&scaleway::Result<_>| {
            answer
                .as_ref()
                .is_err_and(|error| error.is(Kind::RateLimited))
        };
        let limited = answers.iter().filter(is_limited).count();
        if limited > 0 {
            return differs(format!(
                "Of {BURST} requests at once to Secret Manager, {limited} got a 429."
            ));
        }
        for answer in answers {
            answer.during("read a secret")?;
        }
        if took <= Duration::from_secs(1) {
            return Ok(format!(
                "Secret Manager took more than {RATE_LIMIT} requests in a second. Whether keys share the limit of \
                 Jobs was not tried."
            ));
        }
    }
    not_checked(format!(
        "{BURST} requests took over a second, which is too slow to be sure of meeting a limit."
    ))
}

pub async fn prompt_grants(trial: &Trial<'_>) -> Finding {
    let secret = lasting(trial).await.map(|secret| secret.delay);
    let key = runners::runner_key(trial).await.map(|key| key.delay);
    let judge = |what: &str, delay: Option<Duration>| match delay {
        None => Ok(format!("A new {what} at once.")),
        Some(delay) => differs(format!("A new {what} only after {}.", seconds(delay))),
    };
    all_of([
        secret.and_then(|delay| judge("secret could be read", delay)),
        key.and_then(|delay| judge("key could start a job", delay)),
    ])
}
