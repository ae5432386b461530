//! From started runs to an outcome: waiting, judging, and giving up.

use std::time::Duration;

use scaleway::{self, runs::Run};
use tokio_util::sync::CancellationToken;

use super::{
    Event, Execution, Failed,
    logs::{self, Streamed},
    verdict,
    watch::Watch,
};
use crate::legacy::Error;

/// How long the runs are still attended to after an interruption.
const STOPPING: Duration = Duration::from_secs(8);

type Ran = Result<Vec<Run>, Failed>;

impl Execution<'_> {
    /// Waits for the runs and judges them. Only those `started_here` are stopped on a halt.
    pub(super) async fn follow(&self, runs: Vec<Run>, started_here: bool) -> Ran {
        if (runs.len() as i64) < self.inputs.replicas {
            let error = verdict::too_few(self.inputs.replicas, &runs);
            return Err(Failed { error, runs });
        }
        let Some(until) = self.options.wait else {
            return Ok(runs);
        };
        let (platform, over) = (self.timed(), CancellationToken::new());
        // A slow log host must not hold up a stop, so the two go side by side to their ends.
        let waiting = async {
            let _ends_streaming = over.clone().drop_guard();
            let mut watch = Watch::new(&platform, runs.clone(), self.job.retries());
            match watch
                .until(until, &self.options.success_exit_codes, self.listener)
                .await
            {
                Ok(()) => self.judge(&watch).await,
                Err(cause) => self.abandon(&watch, cause, started_here).await,
            }
        };
        let streaming = async {
            if !self.options.stream_logs {
                return None;
            }
            let streamed =
                logs::stream(&platform, &self.job, &runs, Some(&over), self.listener).await;
            if let Err(error) = &streamed
                && platform.clock().check().is_ok()
            {
                (self.listener)(Event::Warning(error.clone()));
            }
            Some(streamed.unwrap_or(Streamed::Nothing))
        };
        match tokio::join!(waiting, streaming) {
            (Err(Failed { error, runs }), Some(Streamed::Nothing)) => {
                let output = runs
                    .iter()
                    .find_map(|run| self.kept_output(run, usize::MAX));
                Err(Failed {
                    error: output.into_iter().fold(error, Error::and),
                    runs,
                })
            }
            (ran, _) => ran,
        }
    }

    /// What stands in for a log that was asked for and that Cockpit did not give.
    fn kept_output(&self, run: &Run, count: usize) -> Option<String> {
        let lines = self.platform.client.output_kept_with(run, count);
        (!lines.is_empty()).then(|| {
            format!(
                "The last lines that Scaleway keeps with the run:\n  {}",
                lines.join("\n  ")
            )
        })
    }

    async fn judge(&self, watch: &Watch<'_>) -> Ran {
        let runs = watch.runs();
        let Some((error, culprit)) = verdict::failure(
            self.platform,
            &self.job,
            watch,
            &self.options.success_exit_codes,
        ) else {
            return Ok(runs);
        };
        let error = match self.options.stream_logs {
            true => error,
            false => error.and(self.about_log(&culprit).await),
        };
        Err(Failed { error, runs })
    }

    async fn about_log(&self, run: &Run) -> String {
        let command = format!(
            "`terraform-provider-scwjobs logs {}`",
            self.platform.id(run.id)
        );
        let count = self.options.log_lines;
        if count == 0 {
            return format!(
                "To see its log, run {command}. In Terraform, `log_lines` puts its last lines here."
            );
        }
        let tail = logs::tail(self.platform, &self.job, run, count, self.listener).await;
        match (tail, self.kept_output(run, count)) {
            (Ok(lines), _) if !lines.is_empty() => {
                format!("The last lines of its log:\n  {}", lines.join("\n  "))
            }
            (Ok(_), Some(kept)) => kept,
            (Ok(_), None) => format!("Its log is empty so far. Try {command} later."),
            (Err(cause), Some(kept)) => format!("Its log could not be read. {cause}\n\n{kept}"),
            (Err(cause), None) => format!("Its log could not be read. {cause}"),
        }
    }

    /// Gives up waiting: on Ctrl-C, at the time limit, or because the API stopped answering.
    async fn abandon(&self, watch: &Watch<'_>, cause: scaleway::Error, started_here: bool) -> Ran {
        let halt = watch.halt();
        let stops = halt.is_some() && started_here && self.options.stop_on_cancel;
        let platform = self
            .platform
            .with_clock(self.platform.clock().for_cleanup(STOPPING));
        let mut last = Watch::new(&platform, watch.runs(), self.job.retries());
        let attended = if stops {
            last.stop().await
        } else {
            last.look(Duration::ZERO).await
        };
        // The work may have been done since the last poll, and must then not be proposed again.
        if last.has_succeeded(&self.options.success_exit_codes) {
            return Ok(last.runs());
        }

        let mut error = verdict::abandoned(&self.job, watch, halt, cause);
        if !stops
            && halt.is_some()
            && let Err(cause) = &attended
        {
            error = error.and(format!("A last look at it failed. {cause}"));
        }
        let note = match attended {
            _ if !stops && self.marker.is_resumable() => {
                return Err(error.and("The run was left going. If it is still unfinished, the next try picks it up.").into());
            }
            _ if !stops => return Err(error.and("The run was left going.").into()),
            Ok(()) => "The run was stopped.",
            Err(scaleway::Error::Halted(_)) if last.is_stopping() => {
                "The run was asked to stop, and has not ended yet."
            }
            Err(cause) if last.is_stopping() => {
                &format!("The run was asked to stop, and waiting for its end failed. {cause}")
            }
            Err(cause) => {
                return Err(error
                    .and(format!(
                        "The run could not be stopped, and may still be going. {cause}"
                    ))
                    .into());
            }
        };
        Err(Failed {
            error: error.and(note),
            runs: last.runs(),
        })
    }
}
