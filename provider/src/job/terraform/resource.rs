//! The resource.

use std::collections::BTreeSet;

use async_trait::async_trait;
use plugin::{
    Declared, Diagnostics, Identity, Import, Object, Plan, Resource, Result, Schema, State,
};

use super::{
    adopt, check,
    model::{self, Private},
    preview,
    schema::*,
    written::{Drift, Written},
};
use crate::{
    job::{
        self, Report, leftovers, names,
        read::{Reading, Remains, read},
    },
    platform::Platform,
    run,
    terraform::{
        self, Context, ID, OrFail, PROJECT_ID, REGIONAL_IDENTITY, configured, locate, outcome,
        own_id, warn_of_all, warn_of_check,
    },
};

/// `scwjobs_job_definition`.
#[derive(Default)]
pub struct JobDefinition {
    written: Written,
}

#[async_trait]
impl Resource<Platform> for JobDefinition {
    fn schema(&self) -> &'static Schema {
        &SCHEMA
    }

    fn validate(&self, config: &Object, diagnostics: &mut Diagnostics) {
        self.written.note(config);
        check::configuration(config, diagnostics);
    }

    async fn plan(&self, cx: &Context, plan: &mut Plan) -> Result<()> {
        let mut prior = plan.prior.as_ref().map(model::job).transpose()?;
        let private = plan.prior.as_ref().map(State::private::<Private>);
        let is_gone = private.transpose()?.flatten().is_some_and(|it| it.is_gone);
        let mut drift = Drift::None;
        if let Some(job) = prior.as_mut().filter(|_| !is_gone) {
            drift = self.written.count_drift(plan, job);
            if drift != Drift::None {
                plan.notes = State::default().with_private(&Private::of(job));
            }
        }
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
        // An unknown output is what makes Terraform update a job whose arguments are all as configured.
        let has_stale_note = prior.as_ref().is_some_and(|job| job.has_stale_note);
        match model::planned_fingerprint(planned, prior.as_ref()) {
            Some(fingerprint) if !has_stale_note => planned.set(&FINGERPRINT, fingerprint),
            _ => planned.set_unknown(&FINGERPRINT),
        }
        if is_gone {
            planned.set_unknown(&ID);
            plan.replace.push(ID.path());
        }
        terraform::plan_location(cx, plan)?;
        // Only a change is planned again at the apply, where the fingerprint may then come out otherwise.
        if drift == Drift::Undecided && changes_anything(plan) {
            plan.planned.set_unknown(&FINGERPRINT);
        }
        if let Some(state) = &plan.prior
            && !plan.replace.is_empty()
        {
            self.plan_destroy(cx, state).await;
        }
        if let (Some(state), Some(job), Some(platform)) = (&plan.prior, &prior, configured(cx))
            && plan.replace.is_empty()
            && !cx.is_applying
        {
            let platform = platform.at(&own_id(&state.values)?).failing_fast();
            preview::secrets(cx, &state.values, &plan.planned);
            preview::doubled_schedule(cx, &platform, job, &state.values, plan).await;
        }
        check::plan(cx, plan, prior.as_ref()).await
    }

    async fn plan_destroy(&self, cx: &Context, prior: &State) {
        if let Some(platform) = configured(cx)
            && let Ok(id) = own_id(&prior.values)
            && let Some(name) = prior.values.peek(&NAME)
        {
            let platform = platform.at(&id).failing_fast();
            let project = prior.values.peek(&PROJECT_ID).map(|project| project.0);
            let subject = format!("The job {name}");
            let checked = run::check_for_unfinished(&platform, id.uuid, project, subject, |_| true);
            warn_of_check(cx, checked.await);
        }
    }

    async fn create(&self, cx: &Context, planned: Object) -> Result<State> {
        let (platform, project) = locate(cx, &planned)?;
        let mut warnings = Vec::new();
        let created = job::create(&platform, project, &model::spec(&planned)?, &mut warnings).await;
        warn_of_all(cx, &warnings);
        // After a failure Terraform taints the resource, and only has to be able to destroy it.
        let state = |report: Report| {
            let mut values = planned.clone();
            values.set(&ID, platform.id(report.job.id));
            Ok(State::from(values).with_private(&Private::of(&report.job)))
        };
        outcome(created, state, state)
    }

    async fn read(&self, cx: &Context, state: State) -> Result<Option<State>> {
        let Some(platform) = configured(cx) else {
            return Ok(Some(state));
        };
        let id = own_id(&state.values)?;
        let platform = platform.at(&id);
        let Some(private) = state.private::<Private>()? else {
            return adopt::read(cx, &platform, id.uuid, &state.values).await;
        };
        let prior = model::job(&state)?;
        match read(&platform, &prior).await.or_fail()? {
            Reading::Present(mut report) => {
                check::warn_about(cx, &report);
                if !state.values.get(&ALLOW_DUPLICATE_NAME)? {
                    warn_of_namesakes(cx, &platform, &mut report.job).await;
                }
                model::refreshed(&report, platform.region(), &state.values).map(Some)
            }
            Reading::Remains(remains) => {
                let finding = match remains {
                    Remains::Secrets => "It was deleted, and secrets of its own remain.",
                    Remains::Doubt => {
                        "It seems to have been deleted: Scaleway denies access to it, and does not list it."
                    }
                };
                terraform::warn_of_drift(
                    cx,
                    &format!("The job {}", prior.settings.name),
                    &[finding.to_owned()],
                );
                Ok(Some(state.with_private(&private.gone())))
            }
            Reading::Gone => Ok(None),
        }
    }

    async fn update(&self, cx: &Context, prior: State, planned: Object) -> Result<State> {
        check::write_only_is_not_ignored(&planned)?;
        let (platform, _) = locate(cx, &prior.values)?;
        let mut warnings = Vec::new();
        let updated = job::update(
            &platform,
            &model::job(&prior)?,
            &model::spec(&planned)?,
            &mut warnings,
        )
        .await;
        warn_of_all(cx, &warnings);
        outcome(
            updated,
            |report| {
                let mut values = planned.clone();
                if !values.is_known(&FINGERPRINT) {
                    values.set(&FINGERPRINT, report.job.fingerprint());
                }
                Ok(State::from(values).with_private(&Private::of(&report.job)))
            },
            |report| model::after_failure(&report, platform.region(), &prior.values, &planned),
        )
    }

    async fn delete(&self, cx: &Context, prior: State) -> Result<()> {
        let (platform, _) = locate(cx, &prior.values)?;
        let mut warnings = Vec::new();
        let destroyed = job::destroy(&platform, &model::job(&prior)?, &mut warnings).await;
        warn_of_all(cx, &warnings);
        destroyed.or_fail().map_err(|failure| {
            // The schedule may be off by now. If the state kept it, a lagging list would agree, and be believed.
            let mut values = prior.values.clone();
            values.set(&SCHEDULE, None);
            values.set(&RECURRING, false);
            failure.reaching(prior.with_values(values))
        })
    }

    fn identity(&self) -> Option<&'static Identity> {
        Some(&REGIONAL_IDENTITY)
    }

    async fn import(&self, cx: &Context, import: Import) -> Result<State> {
        if let Import::Id(name) = &import
            && terraform::import_id(&import).is_err()
            && !name.contains('/')
        {
            let platform = terraform::platform(cx)?;
            let project = platform.default_project().or_fail()?;
            let job = job::find_by_name(&platform, project, name.trim())
                .await
                .or_fail()?;
            return terraform::import_by_id(cx, &Import::Id(job.id.to_string()));
        }
        terraform::import_by_id(cx, &import)
    }

    fn move_from(&self, source_type: &str, stored: &Object) -> Option<Result<State>> {
        (source_type == "scaleway_job_definition").then(|| adopt::from_official(stored))
    }
}

fn changes_anything(plan: &Plan) -> bool {
    let mut stored = SCHEMA.attributes.iter().filter(|it| !it.about().write_only);
    let prior = plan.prior.as_ref();
    prior.is_none_or(|prior| stored.any(|&it| !plan.planned.agrees_with(&prior.values, it)))
}

/// Warns of other jobs of the job's name, and of what their creates left.
async fn warn_of_namesakes(cx: &Context, platform: &Platform, job: &mut job::Job) {
    if job.may_share_name {
        let checked = names::check_for_shared_name(platform, job).await;
        job.may_share_name = !matches!(checked, Ok(None));
        warn_of_check(cx, checked);
    } else {
        warn_of_check(cx, names::check_for_double(platform, job).await);
    }
    warn_of_check(
        cx,
        leftovers::check_for_unclaimed_secrets(platform, job).await,
    );
}
