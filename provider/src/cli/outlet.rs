//! Writing to a pipe that nobody may be reading, without holding up a stop or going deaf to signals.

use std::{
    io::{self, Write},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
        mpsc::{self, Receiver, RecvTimeoutError, Sender},
    },
    thread,
    time::Duration,
};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

/// How long a reader is given after an interruption, before it is waited for no more.
const GRACE: Duration = Duration::from_millis(500);

type Task = Box<dyn FnOnce(&mut dyn Write) -> io::Result<()> + Send>;

/// An output stream with a thread of its own. A write that fails must not end the wait for a run, so it is
/// only noted.
pub struct Outlet {
    /// Cancelled once a write has shown that the reader has left.
    pub broken: CancellationToken,
    tasks: Sender<Task>,
    failure: Arc<Mutex<Option<io::Error>>>,
    interrupt: CancellationToken,
    is_given_up: Arc<AtomicBool>,
}

/// A place in an outlet's queue.
pub struct Mark {
    reached: Receiver<()>,
    interrupt: CancellationToken,
    is_given_up: Arc<AtomicBool>,
}

impl Outlet {
    /// An outlet whose reader is waited for only until `interrupt` is cancelled.
    pub fn new(mut stream: impl Write + Send + 'static, interrupt: CancellationToken) -> Self {
        let (tasks, queue) = mpsc::channel::<Task>();
        let failure = Arc::new(Mutex::new(None));
        let broken = CancellationToken::new();
        let (noted, left) = (failure.clone(), broken.clone());
        thread::spawn(move || {
            for task in queue {
                match task(&mut stream).and_then(|()| stream.flush()) {
                    // A reader that has left, as `head` does, has lost nothing.
                    Err(error) if error.kind() == io::ErrorKind::BrokenPipe => left.cancel(),
                    Err(error) => *noted.lock() = Some(error),
                    Ok(()) => {}
                }
            }
        });
        Self {
            broken,
            tasks,
            failure,
            interrupt,
            is_given_up: Arc::default(),
        }
    }

    /// Has the thread do this after all that is queued. It never blocks.
    pub fn queue(&self, task: impl FnOnce(&mut dyn Write) -> io::Result<()> + Send + 'static) {
        // The thread ends only with the outlet.
        drop(self.tasks.send(Box::new(task)));
    }

    /// Drops `value` once all that is queued has been written.
    pub fn then_drop(&self, value: impl Send + 'static) {
        self.queue(move |_| {
            drop(value);
            Ok(())
        });
    }

    /// The end of what is queued.
    pub fn mark(&self) -> Mark {
        let (sender, reached) = mpsc::channel();
        self.then_drop(sender);
        Mark {
            reached,
            interrupt: self.interrupt.clone(),
            is_given_up: self.is_given_up.clone(),
        }
    }

    /// Blocks until all has been written, and tells why output was lost since the last call.
    pub fn take_failure(&self) -> Option<io::Error> {
        self.mark().wait();
        self.failure.lock().take()
    }
}

impl Mark {
    /// Blocks until the outlet has got there, or is given up after an interruption.
    pub fn wait(self) {
        while !self.is_given_up.load(Ordering::Relaxed) {
            let was_interrupted = self.interrupt.is_cancelled();
            if self.reached.recv_timeout(GRACE) != Err(RecvTimeoutError::Timeout) {
                return;
            }
            self.is_given_up
                .fetch_or(was_interrupted, Ordering::Relaxed);
        }
    }
}
