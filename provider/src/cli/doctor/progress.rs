//! What `doctor --live` shows while it works.

use parking_lot::Mutex;

use super::report;
use crate::{assumptions::probed, cli::screen::Screen, doctor::Progress};

/// How many of the probes that are still going a status names.
const MOST_NAMED: usize = 2;

pub struct ProgressLine<'a> {
    screen: &'a Screen,
    /// The assumptions that have not been tried yet.
    open: Mutex<Vec<&'static str>>,
}

impl<'a> ProgressLine<'a> {
    pub fn new(screen: &'a Screen) -> Self {
        screen.set_status("Starting the probes".to_owned());
        Self {
            screen,
            open: Mutex::new(probed().map(|each| each.name).collect()),
        }
    }

    pub fn show(&self, progress: &Progress<'_>) {
        self.screen.set_status(match progress {
            Progress::WatchingOthers(count) => {
                format!("Waiting 15 s for a sign of life from other doctors ({count})")
            }
            Progress::Removing => {
                "Removing what was made (or else the next doctor --live will)".to_owned()
            }
            Progress::Tried(check) => {
                let mut open = self.open.lock();
                open.retain(|name| *name != check.name);
                let total = probed().count();
                let count = format!("[{}/{total}]", total - open.len());
                if self.screen.is_live && !open.is_empty() {
                    // Those that wait for all others are among the first.
                    let named = &open[open.len().saturating_sub(MOST_NAMED)..];
                    format!("{count} Still to come: {}", named.join(", "))
                } else {
                    format!("{count} {}: {}", check.name, report::word(check.result))
                }
            }
        });
    }
}
