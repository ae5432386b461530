//! The action `scwjobs_job_run`.

use async_trait::async_trait;
use plugin::{Action, Diagnostics, Nested, Object, Result, Schema};

use super::{
    arguments::{
        self, ARGS, COMMAND, CREATE_TIMEOUT, ENV, EXCLUSIVE, IDEMPOTENCY_KEY, JOB, LOG_LINES,
        REPLICAS, STOP_ON_CANCEL, SUCCESS_EXIT_CODES, TRIGGERS, WAIT, WAIT_UNTIL,
    },
    listener,
};
use crate::{
    platform::Platform,
    run::{self, Leftovers},
    terraform::{self, Context, OrFail},
};

static TIMEOUTS: Nested = arguments::timeouts(&[&CREATE_TIMEOUT]);

static SCHEMA: Schema = Schema {
    name: "scwjobs_job_run",
    version: 0,
    description: "Runs a job each time it is invoked, with live progress. A failed run fails the apply. Needs Terraform 1.14 or later.",
    attributes: &[
        &JOB,
        &COMMAND,
        &ARGS,
        &ENV,
        &REPLICAS,
        &TRIGGERS,
        &IDEMPOTENCY_KEY,
        &WAIT,
        &WAIT_UNTIL,
        &EXCLUSIVE,
        &STOP_ON_CANCEL,
        &SUCCESS_EXIT_CODES,
        &LOG_LINES,
        &TIMEOUTS,
    ],
};

/// Runs a job at each invocation. It has no state, so only a key makes it take an earlier run.
pub struct RunAction;

#[async_trait]
impl Action<Platform> for RunAction {
    fn schema(&self) -> &'static Schema {
        &SCHEMA
    }

    fn validate(&self, config: &Object, diagnostics: &mut Diagnostics) {
        arguments::validate(config, diagnostics);
    }

    async fn invoke(&self, cx: &Context, config: Object) -> Result<()> {
        let platform = terraform::platform(cx)?.at(&config.get(&JOB)?);
        let inputs = arguments::inputs(&config)?;
        let mut options = arguments::options(&config, &CREATE_TIMEOUT)?;
        options.stream_logs = options.log_lines > 0;

        let mut leftovers = Leftovers::default();
        run::execute(&platform, &inputs, &options, &mut leftovers, &listener(cx))
            .await
            .map_err(|failed| failed.error)
            .or_fail()?;
        Ok(())
    }
}
