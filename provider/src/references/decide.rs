//! The steps from the references that a job has to those that are wanted. No I/O.

use scaleway::jobs::{Pointer, Reference, Target};

use super::{Error, References, Wanted, WantedReferences};

/// The steps by stage, in order. Those of one stage are independent of each other.
#[derive(Debug, Default, PartialEq)]
pub struct Steps {
    /// References that are in the way. From here until the end of the next stage, the job lacks a secret.
    pub clear: Vec<Reference>,
    /// References that move to another version of their secret.
    pub repoint: Vec<(Reference, Pointer)>,
    /// New references, which go side by side with `repoint`.
    pub attach: Vec<(Target, Pointer)>,
    /// References that are no longer wanted, and can stay until the job has its new settings.
    pub prune: Vec<Reference>,
}

/// Refuses a job that would have `count` references.
pub fn check_count(count: usize, limit: usize) -> Result<(), Error> {
    if count > limit {
        return Err(Error::TooMany { count, limit });
    }
    Ok(())
}

impl References {
    /// Refuses a variable or path at which only somebody else has a reference.
    pub fn check_free<'a>(
        &self,
        targets: impl IntoIterator<Item = &'a Target>,
    ) -> Result<(), Error> {
        for target in targets {
            let taken = self
                .others
                .iter()
                .find(|reference| reference.target == *target);
            if let Some(reference) = taken
                && self.own_at(target).is_none()
            {
                return Err(Error::Taken {
                    reference: Box::new(reference.clone()),
                });
            }
        }
        Ok(())
    }

    /// The steps to `wanted`, none of which takes the job past `limit` references unless `wanted` itself does.
    pub fn decide(&self, wanted: &WantedReferences, limit: usize) -> Steps {
        let mut steps = Steps::default();
        for (target, wanted) in wanted {
            // Scaleway may allow several references at one target, as after a request that was applied twice.
            let mut found: Vec<Reference> = self
                .own
                .iter()
                .filter(|each| each.target == *target)
                .cloned()
                .collect();
            match wanted {
                Wanted::AsItIs => {}
                Wanted::Plain => steps.clear.extend(found),
                Wanted::At(pointer) => {
                    if let Some(exact) = found.iter().position(|each| each.pointer == *pointer) {
                        found.remove(exact);
                        steps.prune.extend(found);
                    } else if let Some(near) = found
                        .iter()
                        .position(|each| each.pointer.secret == pointer.secret)
                    {
                        steps.repoint.push((found.remove(near), pointer.clone()));
                        steps.prune.extend(found);
                    } else {
                        steps.clear.extend(found);
                        steps.attach.push((target.clone(), pointer.clone()));
                    }
                }
            }
        }
        steps.prune.extend(
            self.own
                .iter()
                .filter(|each| !wanted.contains_key(&each.target))
                .cloned(),
        );

        // With no room for the new beside the unwanted, the unwanted go first.
        let at_most = self.all().count() - steps.clear.len() + steps.attach.len();
        if at_most > limit && !steps.attach.is_empty() {
            steps.clear.append(&mut steps.prune);
        }
        steps
    }
}

#[cfg(test)]
mod tests {
    use uuid::Uuid;

    use super::*;

    fn at(secret: u128, version: &str) -> Pointer {
        Pointer {
            secret: Uuid::from_u128(secret),
            version: version.to_owned(),
        }
    }

    fn variable(name: &str) -> Target {
        Target::Variable(name.to_owned())
    }

    fn reference(name: &str, pointer: Pointer) -> Reference {
        Reference {
            id: Uuid::new_v4(),
            job: Uuid::nil(),
            target: variable(name),
            pointer,
        }
    }

    fn decide(own: &[&Reference], wanted: &[(&str, Wanted)], limit: usize) -> Steps {
        let references = References {
            own: own.iter().map(|&each| each.clone()).collect(),
            others: vec![reference("THEIRS", at(9, "latest"))],
        };
        let wanted = wanted
            .iter()
            .map(|(name, wanted)| (variable(name), wanted.clone()));
        references.decide(&wanted.collect(), limit)
    }

    #[test]
    fn what_is_as_wanted_or_somebody_elses_is_left_alone() {
        let a = reference("A", at(1, "1"));
        assert_eq!(
            decide(&[&a], &[("A", Wanted::At(at(1, "1")))], 20),
            Steps::default()
        );
        assert_eq!(
            decide(&[&a], &[("A", Wanted::AsItIs), ("B", Wanted::AsItIs)], 20),
            Steps::default()
        );
    }

    #[test]
    fn another_version_is_a_repoint_and_another_secret_leaves_a_gap() {
        let a = reference("A", at(1, "1"));
        let repointed = Steps {
            repoint: vec![(a.clone(), at(1, "2"))],
            ..Steps::default()
        };
        assert_eq!(
            decide(&[&a], &[("A", Wanted::At(at(1, "2")))], 20),
            repointed
        );
        let made_again = Steps {
            clear: vec![a.clone()],
            attach: vec![(variable("A"), at(2, "1"))],
            ..Steps::default()
        };
        assert_eq!(
            decide(&[&a], &[("A", Wanted::At(at(2, "1")))], 20),
            made_again
        );
    }

    #[test]
    fn an_unwanted_reference_goes_last_unless_it_is_in_the_way() {
        let a = reference("A", at(1, "1"));
        let renamed = [("B", Wanted::At(at(2, "1")))];
        assert_eq!(decide(&[&a], &renamed, 3).prune, std::slice::from_ref(&a));
        assert_eq!(decide(&[&a], &renamed, 2).clear, std::slice::from_ref(&a));
        assert_eq!(decide(&[&a], &[("A", Wanted::Plain)], 20).clear, [a]);
    }

    #[test]
    fn of_two_references_at_one_target_the_right_one_stays() {
        let right = reference("A", at(1, "2"));
        let wrong = reference("A", at(1, "1"));
        let pruned = Steps {
            prune: vec![wrong.clone()],
            ..Steps::default()
        };
        assert_eq!(
            decide(&[&right, &wrong], &[("A", Wanted::At(at(1, "2")))], 20),
            pruned
        );
    }

    #[test]
    fn somebody_elses_target_is_refused() {
        let references = References {
            own: Vec::new(),
            others: vec![reference("A", at(1, "1"))],
        };
        assert!(references.check_free([&variable("B")]).is_ok());
        assert!(matches!(
            references.check_free([&variable("A")]),
            Err(Error::Taken { .. })
        ));
    }
}
