//! Output: logs on stdout, and progress on stderr, as one live line on a terminal.

use std::{
    io::{self, IsTerminal, Write},
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use scaleway::GoDuration;
use tokio::time::{Instant, sleep};

use crate::{legacy::Error, run::Event};

const ERASE_LINE: &str = "\r\x1b[2K";
const SPINNER: [char; 4] = ['|', '/', '-', '\\'];

pub struct Screen {
    is_live: bool,
    status: Mutex<String>,
}

// A closed pipe must not end a wait for a run, so failed writes are ignored.
impl Screen {
    pub fn new() -> Self {
        let is_dumb = std::env::var_os("TERM").is_some_and(|term| term == "dumb");
        Self {
            is_live: io::stderr().is_terminal() && !is_dumb,
            status: Mutex::default(),
        }
    }

    fn status(&self) -> MutexGuard<'_, String> {
        self.status.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn write_over_status(&self, text: &str) {
        let erase = if self.is_live { ERASE_LINE } else { "" };
        let _ = write!(io::stderr(), "{erase}{text}");
    }

    pub fn show(&self, event: Event) {
        match event {
            Event::Status(status) if self.is_live => *self.status() = status,
            Event::Status(status) => self.write_over_status(&format!("{status}\n")),
            Event::Output(line) => {
                self.write_over_status("");
                let _ = writeln!(io::stdout(), "{line}");
            }
            Event::Warning(warning) => self.problem("Warning", &warning),
        }
    }

    pub fn problem(
        &self,
        severity: &str,
        Error {
            summary, detail, ..
        }: &Error,
    ) {
        self.write_over_status(&format!("{severity}: {summary}\n\n{detail}\n"));
    }

    /// Animates the status line until `work` is done, and leaves its last state.
    pub async fn while_busy<T>(&self, work: impl Future<Output = T>) -> T {
        let began = Instant::now();
        let line = || {
            let elapsed = GoDuration(Duration::from_secs(began.elapsed().as_secs()));
            let status = self.status();
            (!status.is_empty()).then(|| format!("{status} ({elapsed})"))
        };
        let mut work = std::pin::pin!(work);
        let mut frames = SPINNER.iter().cycle();
        let done = loop {
            tokio::select! {
                done = &mut work => break done,
                () = sleep(Duration::from_millis(120)), if self.is_live => {}
            }
            if let Some((frame, line)) = frames.next().zip(line()) {
                // A line that wraps could not be erased.
                self.write_over_status(&format!("{frame} {line:.76}"));
            }
        };
        line().inspect(|line| self.write_over_status(&format!("{line}\n")));
        done
    }
}
