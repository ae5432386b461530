//! The life of one attempt's process.

use std::io;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio::process::Child;
use tokio::sync::oneshot::error::TryRecvError;
use tokio::{join, select, task, time};
use uuid::Uuid;

use super::{command, container};
use crate::Emulator;
use crate::cloud::definition::Definition;
use crate::cloud::launch::Launch;
use crate::cloud::logs::{LONGEST_LINE, Stream};
use crate::cloud::run::State;
use crate::cloud::script::Outcome;

/// How long to go on reading after the exit. Only a process that has left the group, and so was
/// not killed with it, can keep the pipes open that long.
const LAST_WORDS: Duration = Duration::from_secs(2);

/// Runs the attempt's command until it exits or the attempt is ended from outside.
pub async fn supervise(emulator: Emulator, mut launch: Launch) {
    if is_over(&mut launch) {
        return;
    }
    let is_in_container = launch.container_engine.is_some();
    let (outcome, message) = match run(&emulator, &mut launch).await.map(exit_code) {
        Ok(container::ENGINE_FAILED) if is_in_container => (
            Outcome::failure("image_not_found"),
            Some("the image could not be pulled or started, as the run's log says".to_owned()),
        ),
        Ok(code) => (Outcome::Exit(code), None),
        Err(message) => (Outcome::failure("application_not_started"), Some(message)),
    };
    let cloud = &mut *emulator.cloud();
    // Asked under the lock, since by now the run may be stopped or in its next attempt.
    if !is_over(&mut launch) {
        cloud.end_attempt(launch.run_id, outcome, message, cloud.now);
    } else if let Some(State::Interrupting) = cloud.runs.get(launch.run_id).map(|run| &run.state) {
        cloud.step(launch.run_id, cloud.now);
    }
}

fn is_over(launch: &mut Launch) -> bool {
    launch.ended.try_recv() != Err(TryRecvError::Empty)
}

async fn run(emulator: &Emulator, launch: &mut Launch) -> Result<ExitStatus, String> {
    let (mut child, folder) = command::spawn(launch)?;
    let output = Output {
        emulator: emulator.clone(),
        run_id: launch.run_id,
        job: Arc::clone(&launch.job),
    };
    let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
    let mut copying = tokio::spawn(async move {
        join!(
            output.copy(stdout, Stream::Stdout),
            output.copy(stderr, Stream::Stderr)
        );
    });

    let group = child.id();
    select! {
        _ = child.wait() => {}
        _ = &mut launch.ended => terminate(&mut child, launch.grace).await,
    }
    // As in a container, nothing outlives the main process.
    let status = kill(&mut child, group).await;
    if let Some(engine) = launch.container_engine {
        container::remove(engine, folder.path()).await;
    }
    if time::timeout(LAST_WORDS, &mut copying).await.is_err() {
        copying.abort();
    }
    status.map_err(|error| format!("cannot wait for the job's process: {error}"))
}

/// Sends SIGTERM to the main process alone, as a container gets it, and waits for its exit.
async fn terminate(child: &mut Child, grace: Duration) {
    if grace.is_zero() || cfg!(not(unix)) {
        return;
    }
    #[cfg(unix)]
    {
        use rustix::process::{Pid, Signal, kill_process};
        if let Some(pid) = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
            let _ = kill_process(pid, Signal::TERM);
        }
    }
    let _ = time::timeout(grace, child.wait()).await;
}

/// Killing fails only when nothing is left to kill.
#[cfg_attr(
    not(unix),
    expect(unused_variables, reason = "only Unix has process groups")
)]
async fn kill(child: &mut Child, group: Option<u32>) -> io::Result<ExitStatus> {
    #[cfg(unix)]
    {
        use rustix::process::{Pid, Signal, kill_process_group};
        if let Some(group) = group.and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
    let _ = child.start_kill();
    child.wait().await
}

/// Death by a signal is 128 plus its number, as container runtimes report it.
fn exit_code(status: ExitStatus) -> i32 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return 128 + signal;
    }
    status.code().unwrap_or(1)
}

struct Output {
    emulator: Emulator,
    run_id: Uuid,
    job: Arc<Definition>,
}

impl Output {
    async fn copy(&self, pipe: Option<impl AsyncRead + Unpin>, stream: Stream) {
        let Some(mut pipe) = pipe.map(BufReader::new) else {
            return;
        };
        let mut line = Vec::new();
        while let Ok(1..) = (&mut pipe)
            .take(LONGEST_LINE as u64)
            .read_until(b'\n', &mut line)
            .await
        {
            self.write(
                String::from_utf8_lossy(&line).trim_end_matches(['\r', '\n']),
                stream,
            );
            line.clear();
            // A job that floods its output must not starve the requests, a stop among them.
            task::coop::consume_budget().await;
        }
    }

    fn write(&self, line: &str, stream: Stream) {
        if let Some(hook) = self.emulator.shared.follower.lock().as_mut() {
            hook(&self.job.name, line);
        }
        let cloud = &mut *self.emulator.cloud();
        cloud
            .logs
            .append(self.run_id, &self.job, stream, line, cloud.now);
    }
}
