//! Ctrl-C, the SIGTERM with which CI cancels a step, and the SIGHUP of a terminal that has gone.

use std::{io, process, thread};

use tokio::runtime;
use tokio_util::sync::CancellationToken;

use crate::{platform::Platform, run::claims::HungUp};

/// Cancels `interrupt` at the first signal, and ends the process at the second. It listens on a thread of its
/// own, since the main one may be waiting for its output to be read.
///
/// # Errors
/// If signals cannot be listened for. They then keep their defaults, which end the process.
pub fn listen(platform: Platform, interrupt: CancellationToken) -> io::Result<()> {
    let runtime = runtime::Builder::new_current_thread().enable_io().build()?;
    let mut signals = {
        let _context = runtime.enter();
        Signals::new()?
    };
    thread::spawn(move || {
        runtime.block_on(async {
            if signals.next().await == Signal::Hangup {
                platform.claim(HungUp);
            }
            interrupt.cancel();
            // A terminal that closes sends more than one.
            while signals.next().await == Signal::Hangup {}
            process::exit(1)
        })
    });
    Ok(())
}

#[derive(PartialEq)]
enum Signal {
    Interrupt,
    Hangup,
}

#[cfg(unix)]
struct Signals {
    interrupt: tokio::signal::unix::Signal,
    terminate: tokio::signal::unix::Signal,
    hangup: Option<tokio::signal::unix::Signal>,
}

#[cfg(unix)]
impl Signals {
    fn new() -> io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};

        let hangup = if is_under_nohup() {
            None
        } else {
            Some(signal(SignalKind::hangup())?)
        };
        Ok(Self {
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
            hangup,
        })
    }

    async fn next(&mut self) -> Signal {
        let hangup = async { self.hangup.as_mut()?.recv().await };
        tokio::select! {
            _ = self.interrupt.recv() => Signal::Interrupt,
            _ = self.terminate.recv() => Signal::Interrupt,
            Some(()) = hangup => Signal::Hangup,
        }
    }
}

/// Whether the process was started with SIGHUP ignored. Only Linux tells.
#[cfg(unix)]
fn is_under_nohup() -> bool {
    const HANGUP_BIT: u64 = 1;

    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let ignored = mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
    ignored.is_some_and(|bits| bits & HANGUP_BIT != 0)
}

#[cfg(windows)]
struct Signals {
    ctrl_c: tokio::signal::windows::CtrlC,
    ctrl_break: tokio::signal::windows::CtrlBreak,
}

#[cfg(windows)]
impl Signals {
    fn new() -> io::Result<Self> {
        Ok(Self {
            ctrl_c: tokio::signal::windows::ctrl_c()?,
            ctrl_break: tokio::signal::windows::ctrl_break()?,
        })
    }

    async fn next(&mut self) -> Signal {
        tokio::select! {
            _ = self.ctrl_c.recv() => Signal::Interrupt,
            _ = self.ctrl_break.recv() => Signal::Interrupt,
        }
    }
}
