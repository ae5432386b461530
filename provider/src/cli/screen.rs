//! Output: logs on stdout, and progress on stderr, as one live line on a terminal.

use std::{
    io::{self, IsTerminal},
    mem,
    time::Duration,
};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use parking_lot::Mutex;
use scaleway::{GoDuration, readable};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{Failure, outlet::Outlet};
use crate::{
    message::{Audience, Explain, Message},
    run::Event,
};

const FRAME: Duration = Duration::from_millis(120);
const LOOK_AT_PIPE: Duration = Duration::from_millis(250);
/// The most that text is wrapped at, however wide the terminal.
const WIDEST: usize = 100;

#[derive(Clone, Copy, PartialEq)]
enum Stream {
    Stdout,
    Stderr,
}

/// The process's stdout and stderr. Nothing blocks but [`Screen::flush`], which must be called.
pub struct Screen {
    /// Once it is cancelled, output that nobody reads is dropped.
    pub interrupt: CancellationToken,
    stdout: Outlet,
    stderr: Outlet,
    last_written: Mutex<Stream>,
    /// Whether stderr is a terminal, on which a line can be rewritten.
    pub is_live: bool,
    is_stdout_a_terminal: bool,
    began: Instant,
    /// The live status, and the spinner that shows it.
    status: Mutex<Option<(String, ProgressBar)>>,
}

impl Screen {
    /// A screen with no status yet.
    pub fn new() -> Self {
        let interrupt = CancellationToken::new();
        Self {
            stdout: Outlet::new(io::stdout(), interrupt.clone()),
            stderr: Outlet::new(io::stderr(), interrupt.clone()),
            last_written: Mutex::new(Stream::Stderr),
            interrupt,
            is_live: !ProgressDrawTarget::stderr().is_hidden(),
            is_stdout_a_terminal: io::stdout().is_terminal(),
            began: Instant::now(),
            status: Mutex::default(),
        }
    }

    /// Shows an event of a run where it belongs.
    pub fn show(&self, event: Event) {
        match event {
            Event::Status(status) => self.set_status(escape_controls(&status)),
            Event::Output(line) if self.is_stdout_a_terminal => self.output(&readable(&line)),
            Event::Output(line) => self.output(&line),
            Event::Pause(pause) => self.stdout.then_drop(pause),
            Event::Warning(warning) => self.warning(&warning.explain(Audience::CommandLine)),
        }
    }

    /// Prints a line on stdout, as it is.
    pub fn output(&self, line: &str) {
        self.write(Stream::Stdout, format!("{line}\n"));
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

    /// Returns once stdout is a pipe that nobody reads, as after `head`.
    pub async fn reader_has_left(&self) {
        while !is_broken_pipe()
            && tokio::time::timeout(LOOK_AT_PIPE, self.stdout.broken.cancelled())
                .await
                .is_err()
        {}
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
        self.stdout.mark().wait();
        self.stderr.mark().wait();
    }

    /// Prints a warning on stderr, with control characters escaped.
    pub fn warning(&self, message: &Message) {
        self.remark(&render("Warning", message));
    }

    /// Prints an error on stderr, with control characters escaped.
    pub fn error(&self, message: &Message) {
        self.remark(&render("Error", message));
    }

    /// Prints text on stderr, as it is.
    pub fn remark(&self, text: &str) {
        self.write(Stream::Stderr, text.to_owned());
    }

    /// Replaces the live status, or else prints it as a line on stderr.
    pub fn set_status(&self, status: String) {
        if !self.is_live {
            return self.remark(&format!("{status}\n"));
        }
        let mut live = self.status.lock();
        let spinner = live
            .take()
            .map_or_else(|| self.spinner(), |(_, spinner)| spinner);
        *live = Some((status.clone(), spinner.clone()));
        self.stderr.queue(move |_| {
            spinner.set_message(status);
            spinner.enable_steady_tick(FRAME);
            Ok(())
        });
    }

    /// Ends the live status, and leaves nothing of it. Gives its text.
    pub fn clear_status(&self) -> Option<String> {
        let (status, spinner) = self.status.lock().take()?;
        self.outlet(Stream::Stderr).queue(move |_| {
            spinner.finish_and_clear();
            Ok(())
        });
        Some(status)
    }

    /// Ends the live status, and leaves its last state with the time that has passed.
    pub fn finish_status(&self) {
        if let Some(status) = self.clear_status() {
            let elapsed = GoDuration(Duration::from_secs(self.began.elapsed().as_secs()));
            self.remark(&format!("{status} ({elapsed})\n"));
        }
    }

    fn spinner(&self) -> ProgressBar {
        let style = ProgressStyle::with_template("{spinner} {msg} ({elapsed})")
            .expect("this template is valid");
        ProgressBar::new_spinner()
            .with_style(style)
            .with_elapsed(self.began.elapsed())
    }

    fn write(&self, stream: Stream, text: String) {
        let is_beside_status =
            stream == Stream::Stderr || (self.is_live && self.is_stdout_a_terminal);
        let spinner = self
            .status
            .lock()
            .as_ref()
            .filter(|_| is_beside_status)
            .map(|(_, spinner)| spinner.clone());
        self.outlet(stream).queue(move |stream| {
            let mut write = || {
                stream
                    .write_all(text.as_bytes())
                    .and_then(|()| stream.flush())
            };
            match spinner {
                Some(spinner) => spinner.suspend(write),
                None => write(),
            }
        });
    }

    /// The two may be one terminal or file, which gets them in order. So each waits for what the other has queued.
    fn outlet(&self, stream: Stream) -> &Outlet {
        let (outlet, other) = match stream {
            Stream::Stdout => (&self.stdout, &self.stderr),
            Stream::Stderr => (&self.stderr, &self.stdout),
        };
        if mem::replace(&mut *self.last_written.lock(), stream) != stream {
            let mark = other.mark();
            outlet.queue(move |_| {
                mark.wait();
                Ok(())
            });
        }
        outlet
    }
}

/// Whether stdout shows, with no write, that its reader has left.
#[cfg(unix)]
fn is_broken_pipe() -> bool {
    use rustix::event::{PollFd, PollFlags, Timespec, poll};

    let stdout = io::stdout();
    let mut watched = [PollFd::new(&stdout, PollFlags::OUT)];
    poll(&mut watched, Some(&Timespec::default())).is_ok()
        && watched[0]
            .revents()
            .intersects(PollFlags::ERR | PollFlags::HUP)
}

#[cfg(not(unix))]
fn is_broken_pipe() -> bool {
    false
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
