//! The same jobs, written for each provider that is measured.

use std::{fs, path::PathBuf, thread, time::Duration};

use scwjobs_emulator::{Latency, Options};

use crate::{
    harness::Lab,
    measure::{Figures, measure},
};

/// Jobs requests a second, as at Scaleway.
pub const RATE_LIMIT: u32 = 50;

pub enum Subject {
    Ours,
    /// As many `terraform_data` resources as there are jobs: Terraform's own cost.
    Floor,
    Official(PathBuf),
}

/// What `for_each` goes over. Terraform sorts a set again for each instance.
#[derive(Clone, Copy)]
pub enum Keys {
    Set,
    Map,
}

impl Subject {
    /// Scheduled jobs under `for_each`, each with secrets of its own.
    pub fn jobs(&self, jobs: usize, secrets: usize) -> String {
        self.jobs_over(Keys::Set, jobs, secrets)
    }

    pub fn jobs_over(&self, keys: Keys, jobs: usize, secrets: usize) -> String {
        let keys = match keys {
            Keys::Set => format!("toset([for n in range({jobs}) : \"job-${{n}}\"])"),
            Keys::Map => format!("{{ for n in range({jobs}) : \"job-${{n}}\" => n }}"),
        };
        let resources = match self {
            Self::Floor => {
                "resource \"terraform_data\" \"job\" {\nfor_each = local.jobs\ninput = each.key\n}"
            }
            Self::Ours => OURS,
            Self::Official(_) => OFFICIAL,
        };
        format!(
            "locals {{\njobs = {keys}\n\
             names = [for n in range({secrets}) : \"S${{n}}\"]\nrotated = {{}}\n}}\n{resources}\n"
        )
    }

    /// An initialised folder, with the provider installed from a mirror and on the real clock.
    pub fn lab(&self, config: &str) -> Lab {
        let mut lab = Lab::with("terraform", Options::default());
        lab.use_real_settings();
        lab.emulator.set_run_quota(400);
        lab.emulator.set_latency(Latency::Recorded);
        lab.emulator.set_rate_limit(Some(RATE_LIMIT));
        lab.use_mirror();
        if let Self::Official(binary) = self {
            lab.install_as_official(binary);
        }
        if !matches!(self, Self::Ours) {
            fs::remove_file(lab.path("versions.tf")).unwrap();
        }
        lab.configure(config).run("init").ok();
        lab
    }

    /// An apply from empty state, then a plan that must find no change.
    pub fn apply_and_plan(&self, config: &str) -> [Figures; 2] {
        let lab = self.lab(config);
        let applied = measure(&lab, "apply -auto-approve");
        // The plan gets a second of the rate limit to itself.
        thread::sleep(Duration::from_secs(1));
        [applied, measure(&lab, "plan -detailed-exitcode")]
    }
}

const OURS: &str = r#"
resource "scwjobs_job_definition" "job" {
  for_each   = local.jobs
  name       = each.key
  image      = "alpine:3"
  schedule   = "0 3 * * *"
  secret_env = { for name in local.names : name => lookup(local.rotated, "${each.key}-${name}", "value") }
}"#;

const OFFICIAL: &str = r#"
terraform {
  required_providers {
    scaleway = { source = "scaleway/scaleway" }
  }
}
resource "scaleway_secret" "each" {
  for_each = toset([for pair in setproduct(local.jobs, local.names) : join("-", pair)])
  name     = each.key
}
resource "scaleway_secret_version" "each" {
  for_each  = scaleway_secret.each
  secret_id = each.value.id
  data      = lookup(local.rotated, each.key, "value")
}
resource "scaleway_job_definition" "job" {
  for_each               = local.jobs
  name                   = each.key
  image_uri              = "alpine:3"
  cpu_limit              = 1000
  memory_limit           = 2048
  local_storage_capacity = 1024
  cron {
    schedule = "0 3 * * *"
    timezone = "UTC"
  }
  # Without it, this provider's plan is never empty.
  retry_policy {
    max_retries = 0
  }
  dynamic "secret_reference" {
    for_each = local.names
    content {
      secret_id      = scaleway_secret.each["${each.key}-${secret_reference.value}"].id
      secret_version = scaleway_secret_version.each["${each.key}-${secret_reference.value}"].revision
      environment    = secret_reference.value
    }
  }
}"#;
