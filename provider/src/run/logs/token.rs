//! The Cockpit token with which logs are read.

use std::time::Duration;

use scaleway::{Client, Secret};
use uuid::Uuid;

use crate::{
    platform::nonce,
    run::{Error, Result, Warning},
};

/// How long the deletion of a temporary token may take.
const DELETING: Duration = Duration::from_secs(30);
/// How many times, a second apart, a token whose answer was lost is looked for.
const LOOKS: usize = 8;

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
        if let Some(secret) = &self.secret {
            return Ok(secret.clone());
        }
        let name = format!("scwjobs-logs-{}", nonce());
        match client.create_log_token(self.project, &name).await {
            Ok(token) => {
                self.temporary = Some(Temporary {
                    name,
                    id: Some(token.id),
                });
                self.secret = Some(token.secret_key.clone());
                Ok(token.secret_key)
            }
            Err(error) => {
                if error.is_uncertain() {
                    self.temporary = Some(Temporary { name, id: None });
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
        let Temporary { name, id } = self.temporary?;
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
