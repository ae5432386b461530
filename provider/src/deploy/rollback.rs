//! The deploys that undo one. No I/O.

use super::{Fleet, Member};

/// A deploy of an old image, to the jobs that had it.
#[derive(Debug, PartialEq)]
pub struct Rollback<'a> {
    pub image: &'a str,
    pub first: Option<&'a str>,
    pub others: Vec<&'a str>,
}

impl Fleet {
    /// One for each old image, in the order in which to run them. A job that had the new image already, as after a
    /// kill, goes with the first of them.
    pub fn rollbacks(&self) -> Vec<Rollback<'_>> {
        let is_known = |member: &&Member| member.old_image != self.image;
        let Some(leader) = self.members().find(is_known) else {
            return Vec::new();
        };
        let mut rollbacks = vec![Rollback {
            image: &leader.old_image,
            first: self.first.as_ref().map(|first| first.label.as_str()),
            others: Vec::new(),
        }];
        for member in &self.others {
            let image = &Some(member).filter(is_known).unwrap_or(leader).old_image;
            match rollbacks.iter_mut().find(|each| each.image == image) {
                Some(rollback) => rollback.others.push(&member.label),
                None => rollbacks.push(Rollback {
                    image,
                    first: None,
                    others: vec![&member.label],
                }),
            }
        }
        rollbacks
    }
}
