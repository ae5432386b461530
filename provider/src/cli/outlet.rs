//! Writing to a pipe that nobody may be reading, without going deaf to signals.

use std::{
    io::{self, Write},
    mem,
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    thread,
    time::{Duration, Instant},
};

use tokio_util::sync::CancellationToken;

/// How many bytes may wait to be written before a writer has to.
const BACKLOG: usize = 64 * 1024;
/// How often a writer that waits looks for an interruption.
const CHECK: Duration = Duration::from_millis(50);
/// How long a reader is given after an interruption, before all further output is dropped.
const GRACE: Duration = Duration::from_millis(500);

/// An output stream with a thread of its own. A write that fails must not end the wait for a run, so it is
/// only noted.
pub struct Outlet {
    shared: Arc<Shared>,
    interrupt: CancellationToken,
}

#[derive(Default)]
struct Shared {
    queue: Mutex<Queue>,
    changed: Condvar,
}

#[derive(Default)]
struct Queue {
    bytes: Vec<u8>,
    /// Whether the thread has taken bytes that it has not written yet.
    is_writing: bool,
    is_given_up: bool,
    failure: Option<io::Error>,
}

impl Shared {
    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn write_forever(&self, mut stream: impl Write) {
        loop {
            let waited = self
                .changed
                .wait_while(self.queue(), |queue| queue.bytes.is_empty());
            let mut queue = waited.unwrap_or_else(PoisonError::into_inner);
            let bytes = mem::take(&mut queue.bytes);
            queue.is_writing = true;
            drop(queue);

            let written = stream.write_all(&bytes).and_then(|()| stream.flush());
            let mut queue = self.queue();
            queue.is_writing = false;
            if let Err(error) = written
                && error.kind() != io::ErrorKind::BrokenPipe
            {
                queue.failure = Some(error);
            }
            self.changed.notify_all();
        }
    }
}

impl Outlet {
    /// An outlet that stops waiting for its reader once `interrupt` is cancelled.
    pub fn new(stream: impl Write + Send + 'static, interrupt: CancellationToken) -> Self {
        let shared = Arc::new(Shared::default());
        let for_thread = shared.clone();
        thread::spawn(move || for_thread.write_forever(stream));
        Self { shared, interrupt }
    }

    /// Queues `text`. It blocks while the reader is far behind, which keeps a long log out of memory.
    pub fn write(&self, text: &str) {
        let mut queue = self.wait_until(|queue| queue.bytes.len() < BACKLOG);
        if !queue.is_given_up {
            queue.bytes.extend(text.as_bytes());
            self.shared.changed.notify_all();
        }
    }

    /// Blocks until all that was queued has been written.
    pub fn flush(&self) {
        drop(self.wait_until(|queue| queue.bytes.is_empty() && !queue.is_writing));
    }

    /// Flushes, and tells why output was lost since the last call. A reader that has left, as `head` does, lost none.
    pub fn take_failure(&self) -> Option<io::Error> {
        self.flush();
        self.shared.queue().failure.take()
    }

    fn wait_until(&self, is_ready: impl Fn(&Queue) -> bool) -> MutexGuard<'_, Queue> {
        let mut queue = self.shared.queue();
        let mut interrupted_at = None;
        while !is_ready(&queue) && !queue.is_given_up {
            let waited = self.shared.changed.wait_timeout(queue, CHECK);
            (queue, _) = waited.unwrap_or_else(PoisonError::into_inner);
            if self.interrupt.is_cancelled() {
                queue.is_given_up =
                    interrupted_at.get_or_insert_with(Instant::now).elapsed() > GRACE;
            }
        }
        queue
    }
}
