//! What a refresh makes of what it has observed.

use super::{Observed, Record, Status, decide};
use crate::platform::{Platform, Result};

impl Observed {
    /// The record brought up to date, and what has drifted from it.
    pub async fn status(&self, platform: &Platform, record: &Record) -> Result<Status> {
        let record = decide::updated_record(record, self);
        let mut steps = decide::repairs(&record, self);
        steps.retire = self.secrets.unused(platform, &steps.keep).await?;
        Ok(Status {
            damage: steps.damage(&record, self),
            record,
        })
    }
}
