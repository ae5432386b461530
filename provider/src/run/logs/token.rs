//! The Cockpit token with which logs are read.
//!
//! A token has no expiry, and a process that is killed cannot delete its own. So none is used for long, and
//! whoever makes one deletes those that are too old to be in use.

use std::time::Duration;

use scaleway::{Client, Secret, cockpit};
use tokio::time::Instant;
use uuid::Uuid;

use crate::{
    platform::nonce,
    run::{Error, Result, Warning},
};

/// How long the deletion of a temporary token may take.
const DELETING: Duration = Duration::from_secs(30);
/// How many times, a second apart, a token whose answer was lost is looked for.
const LOOKS: usize = 8;
/// How the name of a temporary token begins. Its end is a nonce.
const PREFIX: &str = "scwjobs-logs-";
/// What follows that in the name of one that is replaced in time.
const BRIEF: &str = "brief-";
/// A token is replaced when it is this old.
const IN_USE_FOR: Duration = Duration::from_mins(10);
const ABANDONED_AFTER: Duration = Duration::from_mins(30);
/// For a token that is not [`BRIEF`]: longer than a run can last, with all its retries.
const OLDER_FORM_ABANDONED_AFTER: Duration = Duration::from_hours(7 * 24);

/// The user's own token, or one that is made at first use. [`Token::release`] must be called.
pub struct Token {
    project: Uuid,
    secret: Option<Secret>,
    temporary: Option<Temporary>,
}

/// A token that has been asked for.
struct Temporary {
    name: String,
    /// `None` if the answer was lost.
    id: Option<Uuid>,
    asked_at: Instant,
}

impl Token {
    /// A token for the project's logs. Nothing is made if the user has given their `own`.
    pub fn new(project: Uuid, own: Option<Secret>) -> Self {
        Self {
            project,
            secret: own,
            temporary: None,
        }
    }

    /// The token's key.
    ///
    /// # Errors
    /// If a token has to be made and cannot be. Only [`release`](Self::release) may follow.
    pub async fn secret(&mut self, client: &Client) -> Result<Secret> {
        if let Some(Temporary { id: Some(id), asked_at, .. }) = self.temporary
            && client.clock.unscaled(asked_at.elapsed()) > IN_USE_FOR
            // One that cannot be deleted now is better used than left behind.
            && client.delete_token(id).await.is_ok()
        {
            self.secret = None;
            self.temporary = None;
        }
        if let Some(secret) = &self.secret {
            return Ok(secret.clone());
        }
        let name = format!("{PREFIX}{BRIEF}{}", nonce());
        let asked_at = Instant::now();
        let (created, swept) = tokio::join!(
            client.create_log_token(self.project, &name),
            delete_abandoned(client, self.project)
        );
        if let Err(error) = swept {
            tracing::warn!("abandoned tokens stay: {}", scaleway::chain(&error));
        }
        match created {
            Ok(token) => {
                self.temporary = Some(Temporary {
                    name,
                    id: Some(token.id),
                    asked_at,
                });
                self.secret = Some(token.secret_key.clone());
                Ok(token.secret_key)
            }
            Err(error) => {
                if error.is_uncertain() {
                    self.temporary = Some(Temporary {
                        name,
                        id: None,
                        asked_at,
                    });
                }
                Err(Error::LogToken {
                    source: Box::new(error),
                })
            }
        }
    }

    /// Deletes a temporary token, even after Ctrl-C and even if its answer was lost. Gives a warning if
    /// one may be left.
    pub async fn release(self, client: &Client) -> Option<Warning> {
        let Temporary { name, id, .. } = self.temporary?;
        let client = client.for_cleanup(DELETING);
        let found = match id {
            Some(id) => Ok(Some(id)),
            None => find(&client, self.project, &name).await,
        };
        let cause = match found {
            Ok(Some(id)) => match client.delete_token(id).await {
                Ok(()) => return None,
                Err(error) => Some(error),
            },
            Ok(None) => None,
            Err(error) => Some(error),
        };
        Some(Warning::TokenLeft { name, cause })
    }
}

async fn find(client: &Client, project: Uuid, name: &str) -> scaleway::Result<Option<Uuid>> {
    for _ in 0..LOOKS {
        client.clock.sleep(Duration::from_secs(1)).await?;
        let tokens = client.tokens(project).await?;
        if let Some(token) = tokens.iter().find(|token| token.name == name) {
            return Ok(Some(token.id));
        }
    }
    Ok(None)
}

/// Whether it is a temporary token that nobody can still be using.
pub fn is_abandoned(client: &Client, token: &cockpit::Token) -> bool {
    let Some(rest) = token.name.strip_prefix(PREFIX) else {
        return false;
    };
    let (nonce, limit) = match rest.strip_prefix(BRIEF) {
        Some(nonce) => (nonce, ABANDONED_AFTER),
        None => (rest, OLDER_FORM_ABANDONED_AFTER),
    };
    let is_ours = nonce.len() == 8 && nonce.chars().all(|digit| digit.is_ascii_hexdigit());
    let age = client.age_of(token.created_at).unwrap_or_default();
    is_ours && client.clock.unscaled(age) > limit
}

async fn delete_abandoned(client: &Client, project: Uuid) -> scaleway::Result<()> {
    for token in client.tokens(project).await? {
        if is_abandoned(client, &token) {
            client.delete_token(token.id).await?;
        }
    }
    Ok(())
}
