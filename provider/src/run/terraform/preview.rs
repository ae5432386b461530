//! What a plan says of the run that it will start.

use std::cell::LazyCell;

use plugin::{AttributePath, Declared, Diagnostic, Object, Result, State, warning};
use scaleway::runs::Run;

use super::arguments::{self, CREATE_TIMEOUT, IDEMPOTENCY_KEY, INPUTS, JOB};
use crate::{
    message::Audience,
    platform::{During, Platform},
    rules::unseen_arguments_over,
    run::{
        Inputs, Options, OwnRuns, Warning,
        attempt::Attempt,
        followers::{followers_of, recent_followers_of},
        generations::Recorded,
        history::none_if_gone,
        key::Keyed,
        marker::{Override, WorkId},
        messages::about_differing,
        success::succeeded_as_marked,
    },
    terraform::{self, Context, OrFail},
};

/// What the job's history says of the planned `idempotency_key`.
pub enum Key {
    /// There is none, or no run has it.
    Free,
    /// It or the job is not known yet, or the history cannot be read.
    Unchecked,
    /// A run has it, and this warning says so.
    Taken(Diagnostic),
}

/// Searches the history of a job in the platform's region for the planned key.
///
/// # Errors
/// If the key names other work.
pub async fn check_key(
    platform: Option<Platform>,
    planned: &Object,
    own_runs: OwnRuns,
) -> Result<Key> {
    if planned.is_null(&IDEMPOTENCY_KEY) {
        return Ok(Key::Free);
    }
    let (Some(platform), Some(job), Some(Some(key)), Ok(options)) = (
        platform,
        planned.peek(&JOB),
        planned.peek(&IDEMPOTENCY_KEY),
        arguments::options(planned, &CREATE_TIMEOUT),
    ) else {
        return Ok(Key::Unchecked);
    };
    let mut platform = platform.failing_fast();
    if let Some(limit) = options.timeout {
        platform = platform.with_clock(platform.clock().within(limit));
    }
    let known_inputs = arguments::overrides(planned);
    let inputs = known_inputs.clone().unwrap_or_default();
    let keyed = Keyed {
        platform: &platform,
        work_id: &WorkId::of_key(platform.slow_digest, job.uuid, &key),
        inputs: &inputs,
        options: &Options {
            own_runs,
            ..options
        },
    };
    // The apply searches again, and reports what fails.
    let Ok(runs) = keyed.runs().await else {
        return Ok(Key::Unchecked);
    };
    match keyed.holder(&runs) {
        Ok(None) => Ok(Key::Free),
        Ok(Some(run)) => Ok(Key::Taken(skipped(&platform, run, known_inputs.as_ref()))),
        Err(_) if known_inputs.is_none() => Ok(Key::Unchecked),
        Err(clash) => Err(clash).or_fail(),
    }
}

/// For a plan whose inputs are the recorded ones: the warning that it runs all the same, if it goes back from an
/// unrecorded update that has done its work with other inputs, or is doing it.
///
/// # Errors
/// If the job's runs cannot be read.
pub async fn check_for_revert(
    platform: &Platform,
    planned: &Object,
    recorded: Option<Recorded>,
) -> Result<Option<Diagnostic>> {
    let (Some(recorded), Ok(inputs)) = (recorded, arguments::inputs(planned)) else {
        return Ok(None);
    };
    if inputs.idempotency_key.is_some() {
        return Ok(None);
    }
    let followers = match platform.job_change(inputs.job) {
        Some(_) => followers_of(platform, inputs.job, &recorded).await,
        None => recent_followers_of(platform, inputs.job, &recorded).await,
    };
    let followers = none_if_gone(followers)
        .during("list the job's runs")
        .or_fail()?;
    let work_id = LazyCell::new(|| WorkId::of_inputs(platform.slow_digest, &inputs));
    let has_effect = |run: &&Run| run.is_going() || succeeded_as_marked(run);
    let mut effective = followers.iter().filter(has_effect);
    let Some(run) = effective.find(|run| !work_id.includes(run)) else {
        return Ok(None);
    };
    let detail = format!(
        "An apply that was cut short has started the run {} with other inputs. Going back from those is a change.",
        platform.id(run.id)
    );
    Ok(Some(warning(
        "This plan runs a job",
        detail,
        AttributePath::root(),
    )))
}

/// Warns if the run's command or arguments, together with the job's, have words that a script never sees.
pub async fn check_arguments(cx: &Context, platform: Option<&Platform>, planned: &Object) {
    let (Some(platform), Some(job), Some(inputs)) =
        (platform, planned.peek(&JOB), arguments::overrides(planned))
    else {
        return;
    };
    // With neither, the job's own plan tells. With both, `validate` does.
    if inputs.command.is_empty() != inputs.args.is_empty()
        && let Ok(Some(of_job)) = platform.failing_fast().job_words(job.uuid).await
    {
        let advice = unseen_arguments_over(&inputs.command, &inputs.args, &of_job);
        terraform::warn_of_all(cx, advice.map(Warning::UnseenArguments).as_slice());
    }
}

fn skipped(platform: &Platform, run: &Run, inputs: Option<&Inputs>) -> Diagnostic {
    let differing = inputs.map(|inputs| Override::differing(inputs, run));
    let (id, differing) = (
        platform.id(run.id),
        about_differing(&differing.unwrap_or_default(), Audience::Terraform),
    );
    let (summary, finding) = if run.has_ended() {
        let finding = format!(
            "The run {id} already has this `idempotency_key`, so it will count as this one."
        );
        ("The idempotency key will skip this run", finding)
    } else {
        let finding = format!(
            "The run {id} has this `idempotency_key`, and is still going. It will count as this one, unless it \
             fails or is stopped first, as when its resource is renamed without a `moved` block."
        );
        ("The idempotency key may skip this run", finding)
    };
    let detail = format!("{finding}{differing} To run the job again, give it another key.");
    warning(summary, detail, IDEMPOTENCY_KEY.path())
}

/// The warning for an update whose inputs differ, or may. It names them, and never their values.
pub fn update(
    prior: &State,
    attempt: Option<&Attempt>,
    planned: &Object,
    run_on: &dyn Declared,
    key: Key,
) -> Diagnostic {
    let mut changed = Vec::new();
    let mut unknown = Vec::new();
    for input in INPUTS {
        if !planned.is_known(input) {
            unknown.push(input);
        } else if !planned.agrees_with(&prior.values, input) {
            changed.push(input);
        }
    }
    let mut is_certain = !changed.is_empty();
    if !planned.is_known(run_on) {
        unknown.push(run_on);
        is_certain = false;
    }

    let mut sentences = Vec::new();
    if !changed.is_empty() {
        sentences.push(format!("These inputs have changed: {}.", names(&changed)));
    }
    if !unknown.is_empty() {
        sentences.push(format!(
            "These are not known until apply: {}.",
            names(&unknown)
        ));
    }
    if let (Some(attempt), Ok(inputs)) = (attempt, arguments::inputs(planned))
        && attempt.is_for(&inputs)
    {
        sentences.push(
            "The run of the last apply counts instead, if it is going or has succeeded.".to_owned(),
        );
        is_certain = false;
    }
    let keeps_key = keeps_key(prior, planned);
    let changes_job = !planned.agrees_with(&prior.values, &JOB);
    if keeps_key && changes_job {
        sentences.push(
            "A job that is replaced, or another job, does not know the `idempotency_key`: the work runs again \
             although the key is the same."
                .to_owned(),
        );
    }
    match key {
        Key::Taken(warning) => return warning,
        Key::Unchecked if !(keeps_key && changes_job) => {
            sentences.push("Nothing starts if a run already has the `idempotency_key`.".to_owned());
            is_certain = false;
        }
        Key::Unchecked | Key::Free => {}
    }
    let summary = if is_certain {
        "This plan runs a job"
    } else {
        "This plan may run a job"
    };
    warning(summary, sentences.join(" "), AttributePath::root())
}

/// Whether the update has a key, and that is the recorded one.
pub fn keeps_key(prior: &State, planned: &Object) -> bool {
    !planned.is_null(&IDEMPOTENCY_KEY) && planned.agrees_with(&prior.values, &IDEMPOTENCY_KEY)
}

fn names(arguments: &[&dyn Declared]) -> String {
    let names = arguments
        .iter()
        .map(|each| format!("`{}`", each.about().name));
    names.collect::<Vec<_>>().join(", ")
}
