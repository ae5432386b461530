//! Creating something exactly once, on an API that has no idempotency keys.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::{Client, Error, Result};

/// How long a write is given to show in a list.
pub const LIST_LAG: Duration = Duration::from_secs(15);
/// When to look for a request's effect, counted from its failure. Then it is sent again.
const LOOKS: [Duration; 5] = [
    Duration::from_millis(500),
    Duration::from_secs(2),
    Duration::from_secs(5),
    Duration::from_secs(10),
    LIST_LAG,
];
const SENDS: usize = 4;
/// How long the last look may take after a halt.
const OVERTIME: Duration = Duration::from_secs(5);
/// How long a list is given to show an object that surely exists.
const LISTING_TIME: Duration = Duration::from_secs(120);

/// An object that can be told from a copy of itself.
pub trait Identified {
    /// What tells it apart, as a message would name it.
    fn identifier(&self) -> String;
}

/// The result of [`Client::once`].
pub struct Made<T> {
    pub object: T,
    /// If so, an earlier try may have made a copy that no list showed in time.
    pub was_resent: bool,
}

impl Client {
    /// Sends a request that creates something. If it is uncertain whether that worked, `look`
    /// searches for the result, and the request goes out again only when it left no trace.
    ///
    /// `look` is told when its answer is the last before a resend.
    ///
    /// # Errors
    /// [`Error::Unconfirmed`], with both causes, if the look fails too.
    pub async fn once<T, Sent, Seen>(
        &self,
        send: impl Fn() -> Sent,
        look: impl Fn(Client, bool) -> Seen,
    ) -> Result<Made<T>>
    where
        Sent: Future<Output = Result<T>>,
        Seen: Future<Output = Result<Option<T>>>,
    {
        let began = Instant::now();
        let mut sends = 0;
        // By how long a copy from a resend can be younger than one from the first try.
        let mut copies_span = Duration::ZERO;
        loop {
            sends += 1;
            let was_resent = sends > 1;
            let error = match send().await {
                Ok(object) => return Ok(Made { object, was_resent }),
                // A resend may be refused just because an earlier one did take effect.
                Err(error) if error.is_uncertain() || was_resent => error,
                Err(error) => return Err(error),
            };
            if was_resent && error.is_uncertain() {
                copies_span = began.elapsed();
            }
            tracing::warn!("looking for the effect of a request: {error}");
            match self.search(&look).await {
                Ok(Some(object)) => {
                    // This may be the oldest copy, so the youngest is given its time to show. A halt
                    // must not lose the one that was found.
                    if !copies_span.is_zero() {
                        let _ = self.clock.race(sleep(copies_span)).await;
                    }
                    return Ok(Made { object, was_resent });
                }
                Ok(None) if error.is_uncertain() && sends < SENDS => {}
                Ok(None) => return Err(error),
                Err(cause) => return Err(error.unconfirmed(cause)),
            }
        }
    }

    /// `None` once the request has had its time to show.
    async fn search<T, Seen>(&self, look: &impl Fn(Client, bool) -> Seen) -> Result<Option<T>>
    where
        Seen: Future<Output = Result<Option<T>>>,
    {
        let mut waited = Duration::ZERO;
        for due in LOOKS {
            let pause = due - waited;
            waited = due;
            let seen = match self.clock.sleep(pause).await {
                Ok(()) => look(self.ignoring_outages(), due == LIST_LAG).await,
                Err(halt) => Err(halt.into()),
            };
            match (seen, self.clock.check()) {
                (Ok(None), _) => {}
                (Err(_), Err(halt)) => {
                    let found = look(self.for_cleanup(OVERTIME), false).await?;
                    return found.map(Some).ok_or(halt.into());
                }
                (seen, _) => return seen,
            }
        }
        Ok(None)
    }

    /// Like [`once`](Self::once), for an object whose copies `list` finds, oldest first.
    ///
    /// A list may lag for longer than a look waits. So after a resend, the list is read until it
    /// shows the new object, and by then any earlier copy. If there is one it is kept, and the
    /// object that this call got, which alone is surely its own to delete, is given to `discard`.
    pub async fn create_once<T: Identified, Sent, Listed, Discarded>(
        &self,
        send: impl Fn() -> Sent,
        list: impl Fn(Client) -> Listed,
        discard: impl FnOnce(Client, T) -> Discarded,
    ) -> Result<T>
    where
        Sent: Future<Output = Result<T>>,
        Listed: Future<Output = Result<Vec<T>>>,
        Discarded: Future<Output = Result<()>>,
    {
        let look = |client, _| {
            let listed = list(client);
            async { Ok(listed.await?.pop()) }
        };
        let Made {
            object: made,
            was_resent,
        } = self.once(send, look).await?;
        if !was_resent {
            return Ok(made);
        }

        let client = self.ignoring_outages();
        let listed = client
            .list_until_shown(&made, || list(client.clone()))
            .await;
        let mut copies = listed.map_err(|cause| Error::Unchecked {
            made: made.identifier(),
            look: Box::new(cause),
        })?;
        copies.retain(|copy| copy.identifier() != made.identifier());
        let count = copies.len();
        let Some(earlier) = copies.pop() else {
            return Ok(made);
        };
        discard(client, made)
            .await
            .map_err(|cause| Error::Doubled { count: count + 1 }.unconfirmed(cause))?;
        if count > 1 {
            return Err(Error::Doubled { count });
        }
        Ok(earlier)
    }

    /// Reads a list until it has caught up with the making of `made`.
    pub async fn list_until_shown<T: Identified, Listed>(
        &self,
        made: &T,
        list: impl Fn() -> Listed,
    ) -> Result<Vec<T>>
    where
        Listed: Future<Output = Result<Vec<T>>>,
    {
        let mut waited = Duration::ZERO;
        loop {
            let listed = list().await?;
            if listed
                .iter()
                .any(|each| each.identifier() == made.identifier())
            {
                return Ok(listed);
            }
            if waited >= LISTING_TIME {
                return Err(Error::NeverListed(waited));
            }
            let pause = (waited / 4).clamp(Duration::from_millis(250), Duration::from_secs(5));
            self.clock.sleep(pause).await?;
            waited += pause;
        }
    }
}
