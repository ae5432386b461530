//! What a job remembers of the deploy that gave it its image and was to run it first. No I/O.
//!
//! The request that gives the job its image writes this too, before any note in the same variable:
//! `deploy <id> <digest> <previous image> <run>;`. That lives on in users' accounts, so it must stay readable.

use std::fmt;

use scaleway::{jobs::Definition, registry::Image};
use uuid::Uuid;

use super::digest;

/// The plain variable that holds a job's deployment and its note.
pub const VARIABLE: &str = "TF_JOB_META";
const PREFIX: &str = "deploy ";
/// Stands for a run that has not succeeded yet.
const NONE: &str = "-";
const DIGITS: usize = 16;

/// One change of a job's image, for which the job is to run once.
#[derive(Clone, Debug, PartialEq)]
pub struct Deployment {
    /// In the marker of each of its runs.
    pub id: String,
    /// Stands for the digest of the new image.
    digest: String,
    /// The image to go back to.
    pub previous: String,
    /// The run that has succeeded. Until it is recorded, the deploy touches no other job.
    pub run: Option<Uuid>,
}

impl Deployment {
    /// What takes the place of one when the image is changed otherwise. Scaleway may not remove a variable.
    pub const ENDED: &str = "deploy ended;";

    /// The job's deployment of `image`: the one in force, or else a new one. Two deploys that find the job in the same
    /// state derive the same.
    pub fn of_image(job: &Definition, image: &str) -> Self {
        let last = Self::in_force(job);
        if let Some(last) = last.clone().filter(|last| last.is_of(image)) {
            return last;
        }
        // The image of an unfinished deploy was never released.
        let unfinished = last.filter(|last| last.run.is_none());
        let state = (
            job.id,
            job.updated_at,
            job.environment_variables.get(VARIABLE),
        );
        Self {
            id: digest(&(state, digest_mark(image)))[..DIGITS].to_owned(),
            digest: digest_mark(image),
            previous: unfinished.map_or(job.image_uri.clone(), |last| last.previous),
            run: None,
        }
    }

    /// The job's deployment, unless that is missing or garbled, or the job has another image by now.
    pub fn in_force(job: &Definition) -> Option<Self> {
        let (deployment, _) = Self::split(job.environment_variables.get(VARIABLE)?);
        deployment.filter(|deployment| deployment.is_of(&job.image_uri))
    }

    fn is_of(&self, image: &str) -> bool {
        self.digest == digest_mark(image)
    }

    /// The deployment in a value of [`VARIABLE`], and the text of the note.
    pub fn split(value: &str) -> (Option<Self>, &str) {
        match value
            .strip_prefix(PREFIX)
            .and_then(|rest| rest.split_once(';'))
        {
            Some((words, note)) => (Self::parse(words), note),
            None => (None, value),
        }
    }

    fn parse(words: &str) -> Option<Self> {
        let [id, digest, previous, run] = words.split(' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        let is_id = id.len() == DIGITS && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_id.then(|| Self {
            id: id.to_owned(),
            digest: digest.to_owned(),
            previous: previous.to_owned(),
            run: run.parse().ok(),
        })
    }
}

impl fmt::Display for Deployment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let run = self.run.map_or(NONE.to_owned(), |run| run.to_string());
        write!(
            f,
            "{PREFIX}{} {} {} {run};",
            self.id, self.digest, self.previous
        )
    }
}

fn digest_mark(image: &str) -> String {
    digest(&Image::split(image).1)[..DIGITS].to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::platform::note::Note;

    const OLD: &str = "example.test/app@sha256:aa";
    const NEW: &str = "example.test/app@sha256:bb";
    const NEWER: &str = "example.test/app@sha256:cc";

    fn job(image: &str, value: impl ToString) -> Definition {
        Definition {
            image_uri: image.to_owned(),
            environment_variables: [(VARIABLE.to_owned(), value.to_string())].into(),
            ..Definition::default()
        }
    }

    fn unfinished() -> Deployment {
        Deployment::of_image(&job(OLD, ""), NEW)
    }

    fn finished() -> Deployment {
        Deployment {
            run: Some(Uuid::max()),
            ..unfinished()
        }
    }

    #[test]
    fn a_deployment_keeps_its_text_and_leaves_the_note_behind_it_readable() {
        let texts: Vec<_> = include_str!("../../../tests/formats/deployments.txt")
            .lines()
            .collect();
        let note = include_str!("../../../tests/formats/note.txt").trim_end();
        let deployments = [Some(unfinished()), Some(finished()), None];
        let write = |each: &Option<Deployment>| {
            each.as_ref()
                .map_or(Deployment::ENDED.to_owned(), Deployment::to_string)
        };
        assert_eq!(texts, deployments.each_ref().map(write));

        for (text, deployment) in texts.into_iter().zip(deployments) {
            let deployed = job(NEW, format!("{text}{note}"));
            assert_eq!(Deployment::in_force(&deployed), deployment);
            assert_eq!(
                Note::of(&deployed),
                Some(Note::of(&job(NEW, note)).unwrap())
            );
            assert_eq!(Note::of(&job(NEW, text)), None);
            for end in 0..text.len() {
                assert_eq!(Deployment::in_force(&job(NEW, &text[..end])), None);
            }
        }
    }

    #[test]
    fn it_goes_on_only_for_its_digest_and_while_the_job_has_that() {
        let mirrored = "mirror.test/app@sha256:bb";
        assert_eq!(
            Deployment::of_image(&job(NEW, finished()), mirrored),
            finished()
        );
        for (has, wanted) in [(OLD, NEW), (NEWER, NEWER), (NEW, NEWER)] {
            let next = Deployment::of_image(&job(has, finished()), wanted);
            assert_ne!(next.id, finished().id);
            assert_eq!((next.previous.as_str(), next.run), (has, None));
        }
    }

    #[test]
    fn nothing_goes_back_to_the_image_of_an_unfinished_one() {
        assert_eq!(
            Deployment::of_image(&job(NEW, unfinished()), NEWER).previous,
            OLD
        );
    }
}
