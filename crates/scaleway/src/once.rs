//! Creating something exactly once, on an API that has no idempotency keys.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::{Client, Error, Halt, Result, chain};

/// How long a write is given to show in a list.
pub const LIST_LAG: Duration = Duration::from_secs(15);
/// When to look for a request's effect, counted from its failure. Then it is sent again.
const LOOK_TIMES: [Duration; 5] = [
    Duration::from_millis(500),
    Duration::from_secs(2),
    Duration::from_secs(5),
    Duration::from_secs(10),
    LIST_LAG,
];
const MOST_SENDS: usize = 4;
/// How long the last look may take after a halt.
const LOOK_AFTER_HALT: Duration = Duration::from_secs(5);
/// How long a list is given to show an object that surely exists.
const LISTING_TIMEOUT: Duration = Duration::from_secs(120);

/// An object that can be told from a copy of itself.
pub trait Identified {
    /// What tells it apart, as a message would name it.
    fn identifier(&self) -> String;
}

/// The result of [`Client::once`].
pub struct Made<T> {
    /// What the request answered, or the look found.
    pub object: T,
    /// Whether the request went out more than once. If so, an earlier try may have made a copy that
    /// no list showed in time.
    pub was_resent: bool,
}

impl Client {
    /// Sends a request that creates something. If it is uncertain whether that worked, `look`
    /// searches for the result, and the request goes out again only when it left no trace within
    /// [`LIST_LAG`].
    ///
    /// `look` must use the client that it is given, which outlasts a halt. Its second argument says
    /// that this answer is the last before a resend.
    ///
    /// # Errors
    /// The request's, if it surely had no effect or never left a trace. [`Error::Unconfirmed`],
    /// with both causes, if the look fails too or is halted.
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
        let mut resend_delay = Duration::ZERO;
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
                resend_delay = began.elapsed();
            }
            tracing::warn!("looking for the effect of a request: {}", chain(&error));
            match self.await_effect(&look).await {
                Ok(Some(object)) => {
                    // This may be the oldest copy, so the youngest is given its time to show. A halt
                    // must not lose the one that was found.
                    if !resend_delay.is_zero()
                        && let Err(halt) = self.clock.race(sleep(resend_delay)).await
                    {
                        tracing::warn!("not waiting for a younger copy to show: {halt}");
                    }
                    return Ok(Made { object, was_resent });
                }
                Ok(None) if error.is_uncertain() && sends < MOST_SENDS => {}
                Ok(None) => return Err(error),
                Err(cause) => return Err(error.unconfirmed(cause)),
            }
        }
    }

    /// Looks until the effect shows. `None` once it has had its time to.
    async fn await_effect<T, Seen>(&self, look: &impl Fn(Client, bool) -> Seen) -> Result<Option<T>>
    where
        Seen: Future<Output = Result<Option<T>>>,
    {
        let mut waited = Duration::ZERO;
        for due in LOOK_TIMES {
            if let Err(halt) = self.clock.sleep(due - waited).await {
                return self.look_after_halt(look, halt).await.map(Some);
            }
            waited = due;
            let is_last = due == LIST_LAG;
            match look(self.ignoring_outages(), is_last).await {
                Ok(None) => {}
                Ok(Some(object)) => return Ok(Some(object)),
                Err(error) => {
                    let Err(halt) = self.clock.check() else {
                        return Err(error);
                    };
                    tracing::warn!("a look was cut short: {}", chain(&error));
                    return self.look_after_halt(look, halt).await.map(Some);
                }
            }
        }
        Ok(None)
    }

    /// Looks once more, so that a halt does not lose what the request made. Finding nothing proves
    /// nothing this early, so it is an error.
    async fn look_after_halt<T, Seen>(
        &self,
        look: &impl Fn(Client, bool) -> Seen,
        halt: Halt,
    ) -> Result<T>
    where
        Seen: Future<Output = Result<Option<T>>>,
    {
        let precedes_resend = false;
        let found = look(self.for_cleanup(LOOK_AFTER_HALT), precedes_resend).await?;
        found.ok_or(Error::Halted(halt))
    }

    /// Like [`once`](Self::once), for an object whose copies `list` finds, oldest first.
    ///
    /// A list may lag for longer than a look waits. So after a resend, the list is read until it
    /// shows the new object, and by then any earlier copy. If there is one it is kept, and the
    /// object that this call got, which alone is surely its own to delete, is given to `discard`.
    ///
    /// # Errors
    /// Those of `once`. [`Error::Unchecked`] if the list fails after a resend, and
    /// [`Error::Doubled`] if more than one copy remains.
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
        let sent = self.once(send, look).await?;
        let made = sent.object;
        if !sent.was_resent {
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

    /// Reads a list until it has caught up with the making of `made`, and gives that reading.
    ///
    /// # Errors
    /// The list's, a halt, or [`Error::NeverListed`] after two minutes.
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
            if waited >= LISTING_TIMEOUT {
                return Err(Error::NeverListed(waited));
            }
            let pause = (waited / 4).clamp(Duration::from_millis(250), Duration::from_secs(5));
            self.clock.sleep(pause).await?;
            waited += pause;
        }
    }
}
