//! The data sources that Scaleway gives a project once it has something to report.

use jiff::Timestamp;
use serde_json::{Value, json};
use uuid::Uuid;

use super::{PAGE_SIZES, logs};
use crate::api::{Listing, Region, Request, Result};
use crate::cloud::Cloud;
use crate::iam::access::Right;

pub struct DataSource {
    id: Uuid,
    project_id: Uuid,
    region: Region,
    kind: &'static Kind,
    created_at: Timestamp,
}

struct Kind {
    name: &'static str,
    label: &'static str,
    retention_days: u32,
    /// Added to the emulator's URL. Nothing answers for metrics.
    path: &'static str,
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
        retention_days: logs::RETENTION_DAYS,
        path: "",
    },
];

impl DataSource {
    fn json(&self, origin: &str) -> Value {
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

pub fn list(cloud: &Cloud, request: &Request) -> Result {
    let query = &request.query;
    let listing = Listing::of(cloud, query, PAGE_SIZES, &["created_at", "name", "type"])?;
    let project_id = query.required_id("project_id")?;
    request.caller.require(Right::ReadCockpit, project_id)?;
    let origins = query.filter("origin", &["scaleway", "external", "custom"])?;
    let kinds = query.filter("types", &["metrics", "logs", "traces"])?;
    let wanted = |it: &&DataSource| {
        (it.project_id, it.region) == (project_id, request.region)
            && origins.admits("scaleway")
            && kinds.admits(it.kind.name)
    };
    let mut found: Vec<_> = cloud.data_sources.iter().filter(wanted).collect();
    match listing.order_by {
        "name" => found.sort_by_key(|it| it.kind.label),
        "type" => found.sort_by_key(|it| it.kind.name),
        _ => {}
    }
    let origin = request.origin.or(cloud.settings.url.as_deref());
    let origin = origin.unwrap_or("http://127.0.0.1");
    Ok(listing.answer("data_sources", found, |it| it.json(origin)))
}
