//! The deploys that undo one.

use scaleway::registry::Image;

use super::{Fleet, Member};
use crate::image;

/// How to give the jobs their old images back.
#[derive(Default)]
pub struct WayBack {
    /// One for each old image, in the order in which to run them.
    pub rollbacks: Vec<Rollback>,
    /// The jobs that had the new image already, and of which no earlier one is known.
    pub unknown: Vec<String>,
    /// The jobs that had it already, and are taken to have had what the first job had.
    pub assumed: Vec<String>,
    /// The jobs whose old image is a tag that names the new one by now.
    pub on_moved_tags: Vec<String>,
}

/// A deploy of an old image, to the jobs that had it.
#[derive(Debug, PartialEq)]
pub struct Rollback {
    pub image: String,
    pub first: Option<String>,
    pub others: Vec<String>,
}

pub async fn way_back(fleet: &Fleet) -> WayBack {
    let mut way = WayBack::default();
    for member in fleet.members() {
        let name = member.job.name.clone();
        let Some(old) = old_image(fleet, member) else {
            way.unknown.push(name);
            continue;
        };
        if names_new_image(fleet, old).await {
            way.on_moved_tags.push(name);
            continue;
        }
        if old != member.old_image() {
            way.assumed.push(name);
        }
        let label = member.label.clone();
        let is_first = fleet
            .first
            .as_ref()
            .is_some_and(|first| first.job.id == member.job.id);
        match way.rollbacks.iter_mut().find(|each| each.image == old) {
            Some(rollback) => rollback.others.push(label),
            None => way.rollbacks.push(Rollback {
                image: old.to_owned(),
                first: is_first.then(|| label.clone()),
                others: Vec::from_iter((!is_first).then_some(label)),
            }),
        }
    }
    way
}

/// A job that has the image already got it from an earlier try of this deploy, if the first job remembers one. It is
/// taken to have come from where that did.
fn old_image<'a>(fleet: &'a Fleet, member: &'a Member) -> Option<&'a str> {
    let is_retried = fleet.first_run.as_ref().is_some_and(|run| run.is_earlier);
    let first = fleet.first.as_ref().filter(|_| is_retried);
    let mut candidates = [member].into_iter().chain(first).map(Member::old_image);
    candidates.find(|old| *old != fleet.image)
}

/// The new image may have been pushed to the old tag too.
async fn names_new_image(fleet: &Fleet, old: &str) -> bool {
    let (old_image, new_image) = (Image::new(old), Image::new(&fleet.image));
    if old_image.has_digest() || !old_image.shares_repository_with(&new_image) {
        return old_image == new_image;
    }
    let pinned = image::pin(&fleet.platform, old).await;
    pinned.is_ok_and(|pinned| pinned.digest == new_image.version())
}
