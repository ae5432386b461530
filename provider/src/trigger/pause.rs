//! A paused trigger does not exist at Scaleway, unless an apply was cut short while it resumed it.

use scaleway::{Error, Id};
use uuid::Uuid;

use crate::{
    message::{Audience, Explain, Message},
    platform::{Platform, Result},
};

/// A trigger that has the name of a paused one. It may be another resource's, so it is never taken over.
pub struct LiveNamesake {
    name: String,
    id: Id,
}

/// Looks for one.
pub async fn check(platform: &Platform, job: Uuid, name: String) -> Result<Option<LiveNamesake>> {
    let holders = match super::holders(&platform.failing_fast(), job, &name).await {
        Err(error) if error.api().is_some_and(Error::says_job_is_gone) => Vec::new(),
        holders => holders?,
    };
    Ok(holders.first().map(|&id| LiveNamesake {
        name,
        id: platform.id(id),
    }))
}

impl Explain for LiveNamesake {
    fn explain(&self, _: Audience) -> Message {
        let Self { name, id } = self;
        let detail = format!(
            "This resource is paused, but the job has a trigger of the same name: {id}. If an apply that was cut \
             short left it, delete it in the console, or remove this resource from the state and import that id."
        );
        Message::new(format!("A trigger named {name} still fires"), detail).at("paused")
    }
}
