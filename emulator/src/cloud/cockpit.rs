//! Cockpit's data sources, which a project gets once it has something to report, and its tokens.

use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};
use uuid::Uuid;

use super::Cloud;
use super::logs::RETENTION_DAYS;
use crate::wire::{Region, with};

pub struct DataSource {
    pub id: Uuid,
    pub project_id: Uuid,
    pub region: Region,
    pub kind: &'static Kind,
    pub created_at: Timestamp,
}

pub struct Kind {
    pub name: &'static str,
    pub label: &'static str,
    pub retention_days: u32,
    /// Added to the emulator's URL. Nothing answers for metrics.
    pub path: &'static str,
}

static KINDS: [Kind; 2] = [
    Kind {
        name: "metrics",
        label: "Scaleway Metrics",
        retention_days: 31,
        path: "/metrics",
    },
    Kind {
        name: "logs",
        label: "Scaleway Logs",
        retention_days: RETENTION_DAYS,
        path: "",
    },
];

#[derive(Serialize)]
pub struct Token {
    pub id: Uuid,
    pub project_id: Uuid,
    pub region: Region,
    pub name: String,
    pub scopes: Vec<&'static str>,
    #[serde(skip)]
    pub secret_key: String,
    pub created_at: Timestamp,
}

impl DataSource {
    pub fn json(&self, origin: &str) -> Value {
        json!({
            "id": self.id,
            "project_id": self.project_id,
            "region": self.region,
            "name": self.kind.label,
            "type": self.kind.name,
            "origin": "scaleway",
            "url": format!("{origin}{}", self.kind.path),
            "retention_days": self.kind.retention_days,
            "synchronized_with_grafana": true,
            "current_month_usage": 0,
            "created_at": self.created_at,
            "updated_at": self.created_at,
        })
    }
}

impl Cloud {
    pub fn ensure_data_sources(&mut self, project_id: Uuid, region: Region, at: Timestamp) {
        let mut sources = self.data_sources.iter();
        if !sources.any(|it| it.project_id == project_id && it.region == region) {
            self.data_sources
                .extend(KINDS.iter().map(|kind| DataSource {
                    id: Uuid::new_v4(),
                    project_id,
                    region,
                    kind,
                    created_at: at,
                }));
        }
    }
}

impl Token {
    pub fn json(&self) -> Value {
        with(
            json!(self),
            json!({ "secret_key": null, "updated_at": self.created_at }),
        )
    }
}
