//! The jobs of one deploy, and what is known of their images.

use glob::Pattern;
use scaleway::{Id, jobs::Definition};

use super::{Error, FirstRun};
use crate::{
    job,
    platform::{self, Deployment, Platform},
};

pub struct Fleet {
    /// In the region whose jobs go by their names.
    pub(super) platform: Platform,
    /// By its digest.
    pub image: String,
    pub first: Option<Member>,
    pub others: Vec<Member>,
    /// Those by which `others` were selected.
    pub(super) patterns: Vec<Pattern>,
    /// The names of the jobs that a pattern matches, and that run another repository.
    pub passed_over: Vec<String>,
    /// The names of the jobs that run another image of the repository, and that nothing selects.
    pub left_behind: Vec<String>,
    /// Set once it has succeeded.
    pub first_run: Option<FirstRun>,
}

impl Fleet {
    /// The first, and then the others.
    pub fn members(&self) -> impl Iterator<Item = &Member> {
        self.first.iter().chain(&self.others)
    }

    /// An image that several jobs have, or have come from, was released, even if one remembers its deploy as unfinished.
    pub(super) fn correct_old_images(&mut self) {
        let images: Vec<[String; 2]> = self
            .members()
            .map(|each| [each.job.image_uri.clone(), each.old_image().to_owned()])
            .collect();
        for member in self.first.iter_mut().chain(&mut self.others) {
            let has = &member.job.image_uri;
            if member.remembered().is_none()
                && images.iter().filter(|its| its.contains(has)).count() > 1
            {
                member.deployment.previous.clone_from(has);
            }
        }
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
    /// The image that it is to get.
    pub(super) wanted: String,
    /// Its change to that image. Only the first job is given it to remember.
    pub(super) deployment: Deployment,
    /// Whether this deploy has tried to change it.
    was_written: bool,
    /// Whether a write has failed since it was last seen, and may have taken effect.
    is_in_doubt: bool,
}

impl Member {
    pub(super) fn new(platform: Platform, job: Definition, label: String, wanted: &str) -> Self {
        Self {
            platform,
            deployment: Deployment::of_image(&job, wanted),
            job,
            label,
            wanted: wanted.to_owned(),
            was_written: false,
            is_in_doubt: false,
        }
    }

    pub fn id(&self) -> Id {
        self.platform.id(self.job.id)
    }

    /// What it had before the wanted image or, if that is not known, the wanted image itself.
    pub fn old_image(&self) -> &str {
        &self.deployment.previous
    }

    /// The image that it has now, if that is known.
    pub fn image(&self) -> Option<&str> {
        (!self.is_in_doubt).then_some(&self.job.image_uri)
    }

    pub(super) fn has_wanted_image(&self) -> bool {
        self.job.image_uri == self.wanted
    }

    /// Whether it has the wanted image from this very command.
    pub(super) fn was_set(&self) -> bool {
        self.was_written && self.has_wanted_image()
    }

    /// What the job remembers of this deployment, unless its image has been changed since.
    pub(super) fn remembered(&self) -> Option<Deployment> {
        Deployment::in_force(&self.job).filter(|its| its.id == self.deployment.id)
    }

    /// The run that an earlier deploy of the image has recorded.
    pub(super) fn earlier_run(&self) -> Option<FirstRun> {
        Some(FirstRun {
            id: self.platform.id(self.deployment.run?),
            is_earlier: true,
        })
    }

    pub(super) async fn read(&mut self) -> platform::Result<()> {
        self.job = self.platform.job(self.job.id).await?;
        self.is_in_doubt = false;
        Ok(())
    }

    /// Reads it again, and begins from what it has now.
    pub(super) async fn refresh(&mut self) -> platform::Result<()> {
        self.read().await?;
        self.deployment = Deployment::of_image(&self.job, &self.wanted);
        Ok(())
    }

    /// Reads it once more if it can, even after Ctrl-C.
    pub(super) async fn take_last_look(&mut self) {
        self.begin_clean_up();
        let client = self.platform.client.never_retrying();
        if let Ok(job) = client.definition(self.job.id).await {
            (self.job, self.is_in_doubt) = (job, false);
        }
    }

    /// Gives the job the wanted image, and any `deployment` to remember.
    pub(super) async fn set(&mut self, deployment: Option<Deployment>) -> Result<(), Error> {
        if self.has_wanted_image() && (deployment.is_none() || deployment == self.remembered()) {
            return Ok(());
        }
        let written = self.write(self.wanted.clone(), deployment).await;
        written.map_err(|source| Error::NotSet {
            job: self.job.name.clone(),
            source: Box::new(source),
        })
    }

    /// From now on its requests go out even after Ctrl-C, and in an outage.
    pub(super) fn begin_clean_up(&mut self) {
        let client = self.platform.client.ignoring_outages();
        self.platform = self
            .platform
            .with_client(client.with_clock(client.clock.unhalted()));
    }

    /// Gives the job its old image back if, as it is now, it `is_ours` to undo.
    pub(super) async fn restore(&mut self, is_ours: fn(&Self) -> bool) -> job::Result<()> {
        self.begin_clean_up();
        self.read().await?;
        if is_ours(self) && self.job.image_uri != self.old_image() {
            self.write(self.old_image().to_owned(), None).await?;
        }
        Ok(())
    }

    async fn write(&mut self, image: String, deployment: Option<Deployment>) -> job::Result<()> {
        let written = job::set_image(&self.platform, &mut self.job, image, deployment).await;
        self.was_written = true;
        self.is_in_doubt = written.is_err();
        written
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
