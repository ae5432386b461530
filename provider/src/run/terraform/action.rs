//! The action `scwjobs_job_run`.

use async_trait::async_trait;
use plugin::{Action, Diagnostics, Nested, Object, Result, Schema};

use super::{listen, locate, schema::*};
use crate::{platform::Platform, run, terraform::Context};

static LIMITS: Nested = timeouts(&[&CREATE]);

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
        &LIMITS,
    ],
};

pub struct RunAction;

#[async_trait]
impl Action<Platform> for RunAction {
    fn schema(&self) -> &'static Schema {
        &SCHEMA
    }

    fn validate(&self, config: &Object, diagnostics: &mut Diagnostics) {
        validate(config, diagnostics);
    }

    async fn invoke(&self, cx: &Context, config: Object) -> Result<()> {
        let (platform, mut options) = (locate(cx, &config, None)?, options(&config, &CREATE)?);
        options.stream_logs = options.log_lines > 0;
        let ran = run::execute(&platform, &inputs(&config)?, &options, &[], &listen(cx)).await;
        ran.map(drop).map_err(|failed| failed.error.into())
    }
}
