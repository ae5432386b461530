//! Output: logs on stdout, and progress on stderr, as one live line on a terminal.

use std::{
    io::{self, IsTerminal},
    time::Duration,
};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use parking_lot::{Mutex, MutexGuard};
use scaleway::GoDuration;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::{Failure, outlet::Outlet};
use crate::{
    message::{Audience, Explain, Message},
    run::Event,
};

const ERASE_LINE: &str = "\r\x1b[2K";
const SPINNER: [char; 4] = ['|', '/', '-', '\\'];
const FRAME: Duration = Duration::from_millis(120);
/// The most that text is wrapped at, however wide the terminal.
const WIDEST: usize = 100;

/// The process's stdout and stderr. [`Screen::flush`] must be called.
pub struct Screen {
    /// Once it is cancelled, output that nobody reads is dropped.
    pub interrupt: CancellationToken,
    stdout: Outlet,
    stderr: Outlet,
    /// Whether stderr is a terminal, on which a line can be rewritten.
    pub is_live: bool,
    status: Mutex<String>,
}

impl Screen {
    /// A screen with no status yet.
    pub fn new() -> Self {
        let is_dumb = std::env::var_os("TERM").is_some_and(|term| term == "dumb");
        let interrupt = CancellationToken::new();
        Self {
            stdout: Outlet::new(io::stdout(), interrupt.clone()),
            stderr: Outlet::new(io::stderr(), interrupt.clone()),
            interrupt,
            is_live: io::stderr().is_terminal() && !is_dumb,
            status: Mutex::default(),
        }
    }

    /// Shows an event of a run where it belongs.
    pub fn show(&self, event: Event) {
        match event {
            Event::Status(status) => self.set_status(escape_controls(&status)),
            Event::Output(line) => self.output(&line),
            Event::Warning(warning) => self.warning(&warning.explain(Audience::CommandLine)),
        }
    }

    /// Prints a line on stdout, as it is.
    pub fn output(&self, line: &str) {
        if self.is_live {
            self.write_over_status("");
        }
        // The two may be one terminal or file, which gets them in order.
        self.stderr.flush();
        self.stdout.write(&format!("{line}\n"));
    }

    /// Prints a JSON document on stdout.
    pub fn output_json(&self, json: &serde_json::Value) {
        self.output(&format!("{json:#}"));
    }

    /// Fails if any of what was printed on stdout has been lost.
    pub(super) fn check_output(&self) -> Result<(), Failure> {
        match self.stdout.take_failure() {
            Some(cause) => Err(Failure(Message::new(
                "Cannot write the output",
                format!("{cause}. Send it elsewhere."),
            ))),
            None => Ok(()),
        }
    }

    /// A bar on stderr, if that is a terminal. It leaves nothing behind once it is dropped.
    pub fn progress(&self, label: &'static str, total: usize) -> ProgressBar {
        self.flush();
        let style = ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len}")
            .expect("this template is valid");
        ProgressBar::new(total as u64)
            .with_style(style)
            .with_message(label)
            .with_finish(ProgressFinish::AndClear)
    }

    /// Blocks until everything has been written, or given up after an interruption.
    pub fn flush(&self) {
        self.stdout.flush();
        self.stderr.flush();
    }

    /// Prints a warning on stderr, with control characters escaped.
    pub fn warning(&self, message: &Message) {
        self.write_over_status(&render("Warning", message));
    }

    /// Prints an error on stderr, with control characters escaped.
    pub fn error(&self, message: &Message) {
        self.write_over_status(&render("Error", message));
    }

    /// Animates the status line until `work` is done, and leaves its last state.
    pub async fn while_busy<T>(&self, work: impl Future<Output = T>) -> T {
        let began = Instant::now();
        let mut work = std::pin::pin!(work);
        let mut frame = 0;
        let done = loop {
            tokio::select! {
                done = &mut work => break done,
                () = sleep(FRAME), if self.is_live => {}
            }
            if let Some(line) = self.status_line(began) {
                // A status line that wraps could not be erased.
                let room = width().saturating_sub(4);
                self.write_over_status(&format!("{} {line:.room$}", SPINNER[frame]));
            }
            frame = (frame + 1) % SPINNER.len();
        };
        if let Some(line) = self.status_line(began) {
            self.write_over_status(&format!("{line}\n"));
        }
        done
    }

    /// Prints text on stderr, as it is.
    pub fn remark(&self, text: &str) {
        self.write_over_status(text);
    }

    /// Ends the live status, and leaves nothing of it.
    pub fn clear_status(&self) {
        self.status().clear();
    }

    /// Replaces the live status, or else prints it as a line on stderr.
    pub fn set_status(&self, status: String) {
        if self.is_live {
            *self.status() = status;
        } else {
            self.write_over_status(&format!("{status}\n"));
        }
    }

    fn status(&self) -> MutexGuard<'_, String> {
        self.status.lock()
    }

    /// The live status with the time since `began`, if there is one.
    fn status_line(&self, began: Instant) -> Option<String> {
        let status = self.status();
        if status.is_empty() {
            return None;
        }
        let elapsed = GoDuration(Duration::from_secs(began.elapsed().as_secs()));
        Some(format!("{status} ({elapsed})"))
    }

    fn write_over_status(&self, text: &str) {
        let erase = if self.is_live { ERASE_LINE } else { "" };
        self.stdout.flush();
        self.stderr.write(&format!("{erase}{text}"));
    }
}

/// The columns that there are for text: 80 where there is no terminal to ask.
fn width() -> usize {
    textwrap::termwidth().min(WIDEST)
}

/// Wraps a paragraph that begins with `head`, and indents its other lines as far. Control characters are escaped.
pub fn paragraph(head: &str, text: &str) -> String {
    let indent = " ".repeat(head.len());
    let layout = textwrap::Options::new(width())
        .initial_indent(head)
        .subsequent_indent(&indent)
        .word_splitter(textwrap::WordSplitter::NoHyphenation)
        .break_words(false);
    textwrap::fill(&escape_controls(text), layout) + "\n"
}

fn render(severity: &str, message: &Message) -> String {
    let Message {
        summary, detail, ..
    } = message;
    escape_controls(&format!("{severity}: {summary}\n\n{detail}\n"))
}

/// Spells out every control character but the newline, so that a quoted name cannot drive the terminal.
pub fn escape_controls(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        if character.is_control() && character != '\n' {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_in_a_message_stay_text_and_its_lines_stay_lines() {
        let message = Message::new("Run of a\u{1b}[2J failed", "é\r\u{7}\u{9b}\t\nnext");
        assert_eq!(
            render("Error", &message),
            "Error: Run of a\\u{1b}[2J failed\n\né\\r\\u{7}\\u{9b}\\t\nnext\n"
        );
    }
}
