//! Child processes, and what they printed.

use std::{
    fs,
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use serde_json::Value;
use tempfile::NamedTempFile;

/// Only a test that would otherwise hang gets this far.
const GIVE_UP: Duration = Duration::from_secs(240);

#[track_caller]
pub fn wait_until(what: &str, holds: impl FnMut() -> bool) {
    wait_within(GIVE_UP, what, holds);
}

#[track_caller]
fn wait_within(limit: Duration, what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < limit, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(5));
    }
}

/// A process in a group of its own, which is killed if the test ends first.
pub struct Running {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        command
            .stdin(Stdio::null())
            .stdout(stdout.reopen().unwrap())
            .stderr(stderr.reopen().unwrap());
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(command, 0);
        let child = command.spawn().unwrap_or_else(|error| {
            panic!(
                "cannot start {:?}: {error}. `make test` installs it",
                command.get_program()
            )
        });
        Self {
            child,
            stdout,
            stderr,
        }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Sends a signal to `-<pid>` for the whole group, or to `<pid>`. False if nobody is there.
    fn signal(&self, name: &str, prefix: &str) -> bool {
        let script = format!("kill -s {name} -- {prefix}{}", self.id());
        let status = Command::new("bash")
            .args(["-c", &script])
            .stderr(Stdio::null())
            .status();
        status.unwrap().success()
    }

    /// Ctrl-C, which a terminal sends to the whole group.
    pub fn interrupt(self) -> Outcome {
        assert!(self.signal("INT", "-"));
        self.wait()
    }

    /// Sends a signal, such as `TERM`, to the process alone.
    pub fn send(&self, name: &str) {
        assert!(self.signal(name, ""));
    }

    /// Kills the process and all that it started, as when a CI machine goes away.
    pub fn kill(self) {
        assert!(self.signal("KILL", "-"));
        self.wait();
    }

    /// Kills the process alone, leaving its children to notice.
    pub fn kill_parent_only(self) {
        assert!(self.signal("KILL", ""));
        self.wait();
    }

    pub fn printed(&self) -> String {
        [&self.stdout, &self.stderr].map(read).concat()
    }

    pub fn wait(self) -> Outcome {
        self.wait_up_to(GIVE_UP)
    }

    pub fn wait_up_to(mut self, limit: Duration) -> Outcome {
        wait_within(limit, "the command ends", || {
            self.child.try_wait().unwrap().is_some()
        });
        let code = self.child.wait().unwrap().code();
        Outcome {
            code,
            stdout: read(&self.stdout),
            stderr: read(&self.stderr),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if matches!(self.child.try_wait(), Ok(None)) {
            self.signal("KILL", "-");
            let _ = self.child.wait();
        }
    }
}

fn read(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&fs::read(file.path()).unwrap()).into_owned()
}

pub struct Outcome {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn fails(self) -> Self {
        self.exits(1).omits("bug in the provider")
    }

    /// All the output, with the CLI's line wrapping undone.
    pub fn text(&self) -> String {
        let words = self
            .stdout
            .split_whitespace()
            .chain(self.stderr.split_whitespace());
        words.collect::<Vec<_>>().join(" ")
    }

    #[track_caller]
    pub fn says(self, phrase: &str) -> Self {
        assert!(
            self.text().contains(phrase),
            "{phrase:?} is not in:\n{}{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn omits(self, phrase: &str) -> Self {
        assert!(
            !self.text().contains(phrase),
            "{phrase:?} is in:\n{}{}",
            self.stdout,
            self.stderr
        );
        self
    }

    /// The lines of `-json` output.
    pub fn events(&self) -> Vec<Value> {
        self.stdout
            .lines()
            .filter_map(|line| serde_json::from_str(line).ok())
            .collect()
    }
}
