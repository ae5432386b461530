//! The deploys that undo one.

use scaleway::registry::Image;

use super::{Fleet, Member};
use crate::image;

/// How to give the jobs their old images back.
#[derive(Default)]
pub struct WayBack {
    /// One for each old image, in the order in which to run them.
    pub rollbacks: Vec<Rollback>,
    /// The jobs that had the new image already, and do not remember an earlier one.
    pub unknown: Vec<String>,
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
        let old = by_digest(fleet, old).await;
        if Image::new(&old) == Image::new(&fleet.image) {
            way.on_moved_tags.push(name);
            continue;
        }
        let label = member.label.clone();
        let is_first = fleet
            .first
            .as_ref()
            .is_some_and(|first| first.job.id == member.job.id);
        match way.rollbacks.iter_mut().find(|each| each.image == old) {
            Some(rollback) => rollback.others.push(label),
            None => way.rollbacks.push(Rollback {
                image: old,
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

/// Pins a tag of the fleet's own repository, since the new image may have been pushed to it too.
async fn by_digest(fleet: &Fleet, old: &str) -> String {
    let image = Image::new(old);
    if !image.has_digest()
        && image.shares_repository_with(&Image::new(&fleet.image))
        && let Ok(pinned) = image::pin(&fleet.platform, old).await
    {
        return pinned.reference;
    }
    old.to_owned()
}
