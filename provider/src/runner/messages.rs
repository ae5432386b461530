//! The wording of a runner's errors and warnings. Only Terraform manages runners.

use scaleway::iam::Rule;
use uuid::Uuid;

use super::{
    error::{Error, RefusedSetting, Warning},
    purpose::JOBS_ACCESS,
    step::Step,
};
use crate::{
    message::{Audience, Explain, Message, api},
    rules,
};

const EXPIRY_REMEDY: &str = "Set `expires_at` (in the workload module, `runner_expires_at`) to a time \
    within the longest life that the organization's security settings allow a key.";

impl Explain for Error {
    fn explain(&self, audience: Audience) -> Message {
        let summary = self.to_string();
        match self {
            Self::Platform(error) => error.explain(audience),
            Self::Refused { setting, source } => with_remedy(source.explain(audience), *setting),
            Self::DeletedSincePlan => Message::new(
                summary,
                "The runner's application or key was deleted after the plan was made. Plan again.",
            ),
            Self::NotARunner { application } => {
                let detail = format!(
                    "No policy gives the application {application} {JOBS_ACCESS} on a project. Import \
                     the application of a runner."
                );
                Message::new(summary, detail)
            }
            Self::ExpiryInThePast { expires_at } => {
                let detail = format!(
                    "{expires_at} is in the past, so the new key would never work. Choose a later time."
                );
                Message::new(summary, detail).at("expires_at")
            }
            Self::ExpiryChanged { asked, given } => {
                let given = match given {
                    Some(time) => format!("the expiry {time}"),
                    None => "no expiry".to_owned(),
                };
                let detail = format!(
                    "Scaleway gave the new key {given} instead of {asked}. {EXPIRY_REMEDY}"
                );
                Message::new(summary, detail).at("expires_at")
            }
            Self::KeyLeft {
                failure, source, ..
            } => {
                let cause = api::describe(source, audience);
                failure.explain(audience).and(format!("{summary}. {cause}"))
            }
        }
    }
}

fn with_remedy(refusal: Message, setting: RefusedSetting) -> Message {
    match setting {
        RefusedSetting::OrganizationSet => refusal
            .at("extra_permission_sets")
            .and(rules::ORGANIZATION_SET_REMEDY),
        RefusedSetting::UnknownPermissionSet => refusal
            .at("extra_permission_sets")
            .and("Check each name against Scaleway's list of permission sets."),
        RefusedSetting::Expiry => refusal.at("expires_at").and(EXPIRY_REMEDY),
        RefusedSetting::Name => refusal
            .at("name")
            .and("Choose a `name` that no application or policy of the organization has."),
    }
}

impl Explain for Warning {
    fn explain(&self, _: Audience) -> Message {
        match self {
            Self::Double { name, other } => {
                let detail = format!(
                    "The application {other} is a runner named {name:?} on the same project too, as after \
                     an apply that was killed. If nothing manages it, delete it and its policy. Otherwise \
                     rename one."
                );
                Message::new("The runner may exist twice", detail).at("name")
            }
            Self::Drifted { name, repairs } => {
                let findings: Vec<_> = repairs.iter().map(finding).collect();
                drifted(name, &findings.join("\n")).and("The next apply repairs this.")
            }
            Self::ApplicationDeleted { name } => {
                drifted(name, "Its application was deleted, and its key with it.")
                    .and("The next apply replaces the runner.")
            }
            Self::KeyExpired { expires_at } => {
                let detail = format!(
                    "The key expired at {expires_at}. Set a later `expires_at` to get a new one."
                );
                Message::new("The runner's key has expired", detail).at("expires_at")
            }
            Self::SecretKeyUnreadable => Message::new(
                "The runner's secret key cannot be read back",
                "Scaleway shows a secret key only once, so `secret_key` is null. The key keeps working. \
                 To get a `secret_key`, set `key_version` (in the workload module, `runner_key_version`): \
                 that makes a new key, and deletes the imported one.",
            ),
        }
    }
}

fn drifted(name: &str, findings: &str) -> Message {
    Message::new(format!("The runner {name} has drifted"), findings)
}

/// What is wrong with a runner that needs this step.
pub fn finding(repair: &Step) -> String {
    match repair {
        Step::CreateKey => "It has no key.".to_owned(),
        Step::MoveKey { .. } => "Its key has another default project.".to_owned(),
        Step::DeleteKey { access_key } => format!("An earlier apply left the key {access_key}."),
        Step::CreatePolicy => "It has no policy.".to_owned(),
        Step::RenamePolicy(_) => "Its policy has another name.".to_owned(),
        Step::AttachPolicy(_) => "Its policy no longer applies to it.".to_owned(),
        Step::TagPolicy(_) => "Its policy has lost this provider's tag.".to_owned(),
        Step::SetRules { found, .. } if found.is_empty() => {
            "Its policy now grants nothing.".to_owned()
        }
        Step::SetRules { found, .. } => {
            let grants: Vec<_> = found.iter().map(grant).collect();
            format!("Its policy now grants: {}.", grants.join("; "))
        }
        Step::UpdateApplication => {
            "Its application's tags do not mark it as finished, and as its project's.".to_owned()
        }
    }
}

fn grant(rule: &Rule) -> String {
    let sets: Vec<_> = rule.permission_set_names.iter().cloned().collect();
    let projects: Vec<_> = rule.project_ids.iter().map(Uuid::to_string).collect();
    let scope = if projects.is_empty() {
        "the whole organization".to_owned()
    } else {
        projects.join(", ")
    };
    let mut grant = format!("{} on {scope}", sets.join(", "));
    if !rule.condition.is_empty() {
        grant.push_str(", under a condition");
    }
    grant
}
