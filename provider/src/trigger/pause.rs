//! A paused trigger does not exist at Scaleway, unless an apply was cut short while it resumed it.

use scaleway::{Id, Kind, jobs::TriggerFields};
use uuid::Uuid;

use crate::{
    message::{Audience, Explain, Message},
    platform::{Platform, Result},
};

/// A trigger that has the name of a paused one.
pub enum Live {
    /// It is the same in everything, as a killed resume leaves it.
    Itself(Id),
    Other(LiveNamesake),
}

/// One that may be another resource's, and so is never taken over.
pub struct LiveNamesake {
    name: String,
    id: Id,
}

/// Looks for one of the `paused` trigger's name.
pub async fn look(platform: &Platform, job: Uuid, paused: &TriggerFields) -> Result<Option<Live>> {
    let holders = match super::holders(&platform.failing_fast(), job, &paused.name).await {
        // The job is gone.
        Err(error) if error.is(Kind::NotFound) || error.is(Kind::Denied) => Vec::new(),
        holders => holders?,
    };
    Ok(holders.first().map(|live| {
        let id = platform.id(live.id);
        if live.cron_config == paused.cron_config {
            return Live::Itself(id);
        }
        let name = paused.name.clone();
        Live::Other(LiveNamesake { name, id })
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
