//! The jobs of one deploy, and what is known of their images.

use scaleway::{Id, jobs::Definition};

use super::{Error, FirstRun};
use crate::{
    job,
    platform::{self, Deployment, Platform},
};

pub struct Fleet {
    /// By its digest.
    pub image: String,
    pub first: Option<Member>,
    pub others: Vec<Member>,
    /// The names of the jobs that a pattern matches, and that run another repository.
    pub passed_over: Vec<String>,
    /// Set once it has succeeded.
    pub first_run: Option<FirstRun>,
}

impl Fleet {
    /// The first, and then the others.
    pub fn members(&self) -> impl Iterator<Item = &Member> {
        self.first.iter().chain(&self.others)
    }
}

/// A job to deploy to.
pub struct Member {
    /// In the job's region.
    pub(super) platform: Platform,
    /// As it was last seen.
    pub job: Definition,
    /// What names it in a command: its name, or its id.
    pub label: String,
    /// What it had before this image.
    pub old_image: String,
    /// Whether a write has failed since it was last seen, and may have taken effect.
    is_in_doubt: bool,
}

impl Member {
    pub(super) fn new(platform: Platform, job: Definition, label: String) -> Self {
        Self {
            platform,
            old_image: job.image_uri.clone(),
            job,
            label,
            is_in_doubt: false,
        }
    }

    pub fn id(&self) -> Id {
        self.platform.id(self.job.id)
    }

    /// The image that it has now, if that is known.
    pub fn image(&self) -> Option<&str> {
        (!self.is_in_doubt).then_some(&self.job.image_uri)
    }

    pub(super) async fn read(&mut self) -> platform::Result<()> {
        self.job = self.platform.job(self.job.id).await?;
        self.is_in_doubt = false;
        Ok(())
    }

    async fn write(&mut self, image: &str, deployment: Option<&Deployment>) -> job::Result<()> {
        let written = job::set_image(&self.platform, &mut self.job, image, deployment).await;
        self.is_in_doubt = written.is_err();
        written
    }

    /// Gives the job the image, and with it a `deployment` to remember.
    pub(super) async fn set(
        &mut self,
        image: &str,
        deployment: Option<&Deployment>,
    ) -> Result<(), Error> {
        if self.job.image_uri == image && deployment.is_none() {
            return Ok(());
        }
        let written = self.write(image, deployment).await;
        written.map_err(|source| Error::NotSet {
            job: self.job.name.clone(),
            source: Box::new(source),
        })
    }

    /// Gives the job its old image back if what it has now `is_ours`, even after Ctrl-C.
    pub(super) async fn restore(
        &mut self,
        is_ours: impl Fn(&Definition) -> bool,
    ) -> job::Result<()> {
        let client = self.platform.client.ignoring_outages();
        self.platform = self
            .platform
            .with_client(client.with_clock(client.clock.unhalted()));
        self.read().await?;
        if is_ours(&self.job) && self.job.image_uri != self.old_image {
            self.write(&self.old_image.clone(), None).await?;
        }
        Ok(())
    }

    /// Adds to `error` the `cause` for which the job was not restored.
    pub(super) fn not_restored(&self, cause: job::Error, error: Error) -> Error {
        Error::NotRestored {
            job: self.job.name.clone(),
            cause: Box::new(cause),
            source: Box::new(error),
        }
    }

    pub(super) fn overtaken(&self) -> Error {
        Error::Overtaken {
            job: self.job.name.clone(),
        }
    }
}
