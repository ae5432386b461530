//! Creating something exactly once, on an API that has no idempotency keys.

use std::time::Duration;

use super::{Client, Error, Result};

/// The pauses before each look. After their sum, a request that left no trace never will.
const SETTLING: [Duration; 3] = [
    Duration::from_millis(500),
    Duration::from_millis(1500),
    Duration::from_secs(3),
];
const SENDS: usize = 4;
/// How long the last look may take after a halt.
const OVERTIME: Duration = Duration::from_secs(5);

impl Client {
    /// Sends a request that creates something. If it is uncertain whether that worked, `look`
    /// searches for the result, and the request goes out again only when it left no trace.
    ///
    /// `look` is told when its answer is the last before a resend.
    pub async fn once<T, Sent, Seen>(
        &self,
        send: impl Fn() -> Sent,
        look: impl Fn(Client, bool) -> Seen,
    ) -> Result<T>
    where
        Sent: Future<Output = Result<T>>,
        Seen: Future<Output = Result<Option<T>>>,
    {
        let mut sends = 0;
        loop {
            sends += 1;
            let error = match send().await {
                Err(error) if error.is_uncertain() => error,
                settled => return settled,
            };
            tracing::warn!("looking for the effect of a request: {error}");
            for (done, pause) in (1..).zip(SETTLING) {
                let seen = match self.clock.sleep(pause).await {
                    Ok(()) => look(self.clone(), done == SETTLING.len()).await,
                    Err(halt) => Err(halt.into()),
                };
                let seen = match seen {
                    Err(_) if self.clock.check().is_err() => {
                        look(self.overtime(OVERTIME), false).await.ok().flatten()
                    }
                    Err(_) => None,
                    Ok(None) => continue,
                    Ok(found) => found,
                };
                return seen.ok_or_else(|| Error::Unconfirmed(Box::new(error)));
            }
            if sends == SENDS {
                return Err(error);
            }
        }
    }
}
