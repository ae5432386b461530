//! `scwjobs_job_definition`: the resource, and the data source and list resource of that name.

mod adopt;
mod check;
mod lookup;
pub mod model;
mod query;
pub mod schema;

use std::collections::BTreeSet;

use async_trait::async_trait;
use plugin::{
    Declared, Diagnostics, Identity, Import, Object, Plan, Resource, Result, Schema, State,
};
use schema::*;

use super::{Reading, Record};
use crate::{
    job as definition,
    legacy::outcome,
    platform::Platform,
    terraform::{self, Context, ID, REGIONAL_IDENTITY, configured, locate, own_id},
};

pub use lookup::Lookup;
pub use query::Query;

pub struct JobDefinition;

#[async_trait]
impl Resource<Platform> for JobDefinition {
    fn schema(&self) -> &'static Schema {
        &SCHEMA
    }

    fn validate(&self, config: &Object, diagnostics: &mut Diagnostics) {
        check::configuration(config, diagnostics);
    }

    async fn plan(&self, cx: &Context, plan: &mut Plan) -> Result<()> {
        let prior = plan.prior.as_ref().map(model::prior).transpose()?;
        let planned = &mut plan.planned;
        match planned.peek(&SCHEDULE) {
            Some(schedule) => planned.set(&RECURRING, schedule.is_some()),
            None => planned.set_unknown(&RECURRING),
        }
        match planned.peek(&SECRET_ENV_WO) {
            Some(values) => planned.set(
                &SECRET_ENV_WO_KEYS,
                values.into_keys().collect::<BTreeSet<_>>(),
            ),
            None => planned.set_unknown(&SECRET_ENV_WO_KEYS),
        }
        match model::planned_fingerprint(planned, prior.as_ref()) {
            Some(fingerprint) => planned.set(&FINGERPRINT, fingerprint),
            None => planned.set_unknown(&FINGERPRINT),
        }
        if prior.as_ref().is_some_and(|prior| prior.record.gone) {
            planned.set_unknown(&ID);
            plan.replace.push(ID.path());
        }
        terraform::plan_location(cx, plan)?;
        check::plan(cx, plan, prior.as_ref()).await
    }

    async fn create(&self, cx: &Context, planned: Object) -> Result<State> {
        let (platform, project) = locate(cx, &planned)?;
        let created = definition::create(&platform, project, &model::spec(&planned)?).await;
        // After a failure Terraform taints the resource, and only has to be able to destroy it.
        outcome(created, |report, _| {
            let mut values = planned;
            values.set(&ID, platform.id(report.job.id));
            Ok(State::from(values).with_private(&report.job.record))
        })
    }

    async fn read(&self, cx: &Context, state: State) -> Result<Option<State>> {
        let Some(platform) = configured(cx) else {
            return Ok(Some(state));
        };
        let id = own_id(&state.values)?;
        let platform = platform.at(&id);
        if state.private::<Record>()?.is_none() {
            return adopt::read(cx, &platform, id.uuid, &state.values).await;
        }
        let mut prior = model::prior(&state)?;
        match definition::read(&platform, &prior).await? {
            Reading::Present(report) => {
                check::warn_about(cx, &report);
                if !state.values.get(&ALLOW_DUPLICATE_NAME)? {
                    terraform::warn_of_check(
                        cx,
                        definition::double_of(&platform, &report.job).await,
                    );
                    let leftovers = definition::leftovers_of(&platform, &report.job).await;
                    terraform::warn_of_check(cx, leftovers);
                }
                model::state(&report, platform.region(), &state.values, None).map(Some)
            }
            Reading::Remains(finding) => {
                terraform::warn_of_drift(
                    cx,
                    &format!("The job {}", prior.settings.name),
                    &[finding.to_owned()],
                );
                prior.record.gone = true;
                Ok(Some(state.with_private(&prior.record)))
            }
            Reading::Gone => Ok(None),
        }
    }

    async fn update(&self, cx: &Context, prior: State, planned: Object) -> Result<State> {
        check::write_only_is_not_ignored(&planned)?;
        let (platform, _) = locate(cx, &prior.values)?;
        let updated =
            definition::update(&platform, &model::prior(&prior)?, &model::spec(&planned)?).await;
        outcome(updated, |report, succeeded| match succeeded {
            true => Ok(State::from(planned).with_private(&report.job.record)),
            false => model::state(&report, platform.region(), &prior.values, Some(&planned)),
        })
    }

    async fn delete(&self, cx: &Context, prior: State) -> Result<()> {
        let (platform, _) = locate(cx, &prior.values)?;
        Ok(definition::destroy(&platform, &model::prior(&prior)?).await?)
    }

    fn identity(&self) -> Option<&'static Identity> {
        Some(&REGIONAL_IDENTITY)
    }

    async fn import(&self, cx: &Context, import: Import) -> Result<State> {
        terraform::import_by_id(cx, &import)
    }

    fn move_from(&self, source_type: &str, stored: &Object) -> Option<Result<State>> {
        (source_type == "scaleway_job_definition").then(|| adopt::from_official(stored))
    }
}
