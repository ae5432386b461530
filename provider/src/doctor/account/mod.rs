//! What can be told of an account by reading alone.

mod leftovers;
mod quotas;

use futures::{FutureExt, future::join_all};
use scaleway::{
    Kind,
    credentials::{Credentials, Origin},
    inspection::Collection,
};

pub use self::quotas::Room;
use super::check::{Check, Doubt, Finding, differs, in_one_line, not_checked, one_line};
use crate::{
    message::{Audience, Explain, Message},
    platform::{During, Platform},
};

/// The checks after `credentials` and `api`, in the order of the report.
const NEEDING_THE_API: [&str; 12] = [
    "read-jobs",
    "read-secrets",
    "read-iam",
    "read-cockpit",
    "quota-jobs",
    "quota-runs",
    "quota-secrets",
    "quota-iam",
    "orphaned-secrets",
    "unfinished-creates",
    "log-tokens",
    "doctor-objects",
];

/// What follows an examination.
#[derive(Clone, Copy, PartialEq)]
pub enum Sequel {
    Nothing,
    /// The probes, before which the objects of dead doctors are removed.
    Probes,
}

/// The checks of an account.
pub struct Examination {
    pub checks: Vec<Check>,
    /// Whether the API answers, and knows the key.
    pub is_usable: bool,
}

/// Checks the settings, the way to the API, the key's rights, the quotas, and what the provider has left
/// behind. It makes no request but GET.
pub async fn examine(
    platform: &Platform,
    credentials: &Credentials,
    sequel: Sequel,
) -> Examination {
    let platform = &platform.failing_fast();
    if let Err(error) = platform.default_project() {
        return without_settings(&error.explain(Audience::CommandLine));
    }
    let mut checks = vec![
        Check::of("credentials", Ok(origins(credentials))),
        Check::of("api", reach(platform).await),
    ];
    if checks[1].result != super::Outcome::Holds {
        checks.extend(skipped(NEEDING_THE_API, "The API could not be used."));
        return Examination {
            checks,
            is_usable: false,
        };
    }

    let findings = join_all([
        may_read(platform, Collection::Jobs, "jobs and their runs").boxed_local(),
        may_read(platform, Collection::Secrets, "the names of secrets").boxed_local(),
        may_read(platform, Collection::Applications, "IAM's applications").boxed_local(),
        may_read(platform, Collection::Tokens, "Cockpit").boxed_local(),
        quotas::jobs(platform).boxed_local(),
        quotas::runs(platform).boxed_local(),
        quotas::secrets(platform).boxed_local(),
        quotas::iam(platform).boxed_local(),
        leftovers::orphaned_secrets(platform).boxed_local(),
        leftovers::unfinished_creates(platform).boxed_local(),
        leftovers::log_tokens(platform).boxed_local(),
        leftovers::doctor_objects(platform, sequel).boxed_local(),
    ])
    .await;
    for (name, finding) in NEEDING_THE_API.into_iter().zip(findings) {
        checks.push(Check::of(name, finding));
    }
    Examination {
        checks,
        is_usable: true,
    }
}

/// The checks when the settings cannot be used, so that nothing can be asked.
pub fn without_settings(cause: &Message) -> Examination {
    let mut checks = vec![Check::of("credentials", differs(one_line(cause)))];
    let others = ["api"].into_iter().chain(NEEDING_THE_API);
    checks.extend(skipped(others, "The settings could not be used."));
    Examination {
        checks,
        is_usable: false,
    }
}

fn skipped(
    names: impl IntoIterator<Item = &'static str>,
    reason: &str,
) -> impl Iterator<Item = Check> {
    let check = move |name| Check::of(name, not_checked(reason));
    names.into_iter().map(check)
}

fn origins(credentials: &Credentials) -> String {
    let origin_of = |key: &str, otherwise: &str| {
        let origin = credentials.origins.get(key).map(Origin::to_string);
        origin.map_or(otherwise.to_owned(), |origin| format!("from {origin}"))
    };
    let settings = [
        ("Access key", "access_key", ""),
        ("Secret key", "secret_key", ""),
        ("Project", "default_project_id", ""),
        ("Organization", "default_organization_id", "not set"),
        ("Region", "default_region", "the default"),
        ("API address", "api_url", "the default"),
    ];
    let sentences =
        settings.map(|(label, key, otherwise)| format!("{label}: {}.", origin_of(key, otherwise)));
    sentences.join(" ")
}

async fn reach(platform: &Platform) -> Finding {
    let scope = own_scope(platform, Collection::Jobs)?;
    let answered = platform
        .client
        .one_page(Collection::Jobs, &[scope], 1, 1)
        .await;
    match answered.during("use the API") {
        Err(error) if platform.clock().check().is_err() => Err(error.into()),
        Err(error) if !error.is(Kind::Denied) => differs(in_one_line(&error)),
        _ => Ok(format!(
            "{} answers for {}, and knows the key.",
            platform.client.route(),
            platform.region()
        )),
    }
}

async fn may_read(platform: &Platform, collection: Collection, what: &str) -> Finding {
    let scope = own_scope(platform, collection)?;
    let listed = platform.client.one_page(collection, &[scope], 1, 1).await;
    listed.during(format!("read {what}"))?;
    Ok(format!("The key may read {what}."))
}

/// The filter for what is the default project's, or in IAM the default organization's.
pub fn own_scope(
    platform: &Platform,
    collection: Collection,
) -> Result<(&'static str, String), Doubt> {
    Ok(match collection {
        Collection::Applications | Collection::Policies | Collection::ApiKeys => (
            "organization_id",
            platform.default_organization()?.to_string(),
        ),
        Collection::Jobs | Collection::Runs | Collection::Secrets | Collection::Tokens => {
            ("project_id", platform.default_project()?.to_string())
        }
    })
}
