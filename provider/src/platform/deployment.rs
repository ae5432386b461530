//! What a job remembers of the last deploy that was to run it first. No I/O.
//!
//! The request that gives the job its image writes this too, before any note in the same variable:
//! `deploy <id> <digest> <previous image>;`. That lives on in users' accounts, so it must stay readable.

use std::fmt;

use scaleway::{jobs::Definition, registry::Image};

use super::digest;

/// The plain variable that holds a job's deployment and its note.
pub const VARIABLE: &str = "TF_JOB_META";
const PREFIX: &str = "deploy ";
const DIGITS: usize = 16;

/// One change of a job's image, for which the job is to run once.
#[derive(Clone, Debug, PartialEq)]
pub struct Deployment {
    /// In the marker of each of its runs.
    pub id: String,
    /// Stands for the digest of the new image.
    digest: String,
    /// The image that the job had before.
    pub previous: String,
}

impl Deployment {
    /// A new one, of `image`. Two deploys that find the job in the same state derive the same.
    pub fn new(job: &Definition, image: &str) -> Self {
        let last = Self::of(job).map(|last| last.id);
        let image = digest_mark(image);
        Self {
            id: digest(&(job.id, job.updated_at, last, &image))[..DIGITS].to_owned(),
            digest: image,
            previous: job.image_uri.clone(),
        }
    }

    /// The job's last one, if that was of the digest of `image` and the job still has that.
    pub fn in_force(job: &Definition, image: &str) -> Option<Self> {
        let wanted = digest_mark(image);
        Self::of(job).filter(|last| last.digest == wanted && digest_mark(&job.image_uri) == wanted)
    }

    /// The job's last one. `None` if that is missing or garbled.
    pub fn of(job: &Definition) -> Option<Self> {
        Self::split(job.environment_variables.get(VARIABLE)?).0
    }

    /// The deployment in a value of [`VARIABLE`], and the text of the note.
    pub fn split(value: &str) -> (Option<Self>, &str) {
        let parts = value
            .strip_prefix(PREFIX)
            .and_then(|rest| rest.split_once(';'));
        let Some((words, note)) = parts else {
            return (None, value);
        };
        let [id, digest, previous] = words.split(' ').collect::<Vec<_>>()[..] else {
            return (None, note);
        };
        let is_id = id.len() == DIGITS && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        let deployment = is_id.then(|| Self {
            id: id.to_owned(),
            digest: digest.to_owned(),
            previous: previous.to_owned(),
        });
        (deployment, note)
    }
}

impl fmt::Display for Deployment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{PREFIX}{} {} {};", self.id, self.digest, self.previous)
    }
}

fn digest_mark(image: &str) -> String {
    digest(&Image::split(image).1)[..DIGITS].to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::platform::note::Note;

    const NEW: &str = "example.test/app@sha256:bb";

    fn job(image: &str, value: &str) -> Definition {
        Definition {
            image_uri: image.to_owned(),
            environment_variables: [(VARIABLE.to_owned(), value.to_owned())].into(),
            ..Definition::default()
        }
    }

    #[test]
    fn a_deployment_keeps_its_text_and_leaves_the_note_behind_it_readable() {
        let text = include_str!("../../../tests/formats/deployment.txt").trim_end();
        let note = include_str!("../../../tests/formats/note.txt").trim_end();
        let deployment = Deployment::new(&job("example.test/app@sha256:aa", note), NEW);
        assert_eq!(deployment.to_string(), text);

        let deployed = job(NEW, &format!("{text}{note}"));
        assert_eq!(Deployment::in_force(&deployed, NEW), Some(deployment));
        assert_eq!(
            Note::of(&deployed).unwrap(),
            Note::of(&job(NEW, note)).unwrap()
        );
        assert_eq!(Note::of(&job(NEW, text)), None);
        for end in 0..text.len() {
            assert_eq!(Deployment::of(&job(NEW, &text[..end])), None);
        }
    }

    #[test]
    fn it_is_in_force_only_for_its_digest_and_while_the_job_has_that() {
        let text = Deployment::new(&job("app:1", ""), NEW).to_string();
        assert!(Deployment::in_force(&job(NEW, &text), "mirror.test/app@sha256:bb").is_some());
        assert_eq!(Deployment::in_force(&job("app:1", &text), NEW), None);
        let other = "example.test/app@sha256:cc";
        assert_eq!(Deployment::in_force(&job(other, &text), other), None);
    }
}
