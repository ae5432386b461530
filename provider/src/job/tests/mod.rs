//! The pure parts of a job, each by itself.

mod decide;
mod fingerprint;
mod messages;
mod noting;

use std::time::Duration;

use scaleway::GoDuration;

use super::{Job, Schedule, Settings, Spec, fingerprint::Basis};
use crate::{
    job_secrets::{Entries, ExistingSecrets, Record},
    secret_store::testing::{JOB, uuid},
};

pub fn settings() -> Settings {
    Settings {
        name: "report".to_owned(),
        description: String::new(),
        image: "app:1".to_owned(),
        command: Vec::new(),
        args: Vec::new(),
        cpu: 1000,
        memory: 2048,
        storage: 1024,
        timeout: GoDuration(Duration::from_secs(60)),
        retries: 0,
        schedule: Some(Schedule {
            cron: "0 3 * * *".to_owned(),
            timezone: "UTC".to_owned(),
        }),
        env: [].into(),
        identity: None,
    }
}

/// A job that was created with `settings`.
pub fn job(settings: Settings) -> Job {
    Job {
        id: JOB,
        project: uuid(2000),
        basis: Basis::new(&settings, &ExistingSecrets::new()),
        settings,
        secrets: Record::default(),
        has_values: false,
        secretless_at: None,
        may_share_name: false,
        is_paused: false,
        serial: 0,
        has_stale_note: false,
    }
}

fn spec(settings: Settings) -> Spec {
    Spec {
        settings,
        entries: Entries::new(),
        is_paused: false,
        allow_duplicate_name: false,
    }
}
