//! From the wanted value, the recorded versions and the observed secrets, the steps that close the gap. No I/O.

use scaleway::jobs::Pointer;
use uuid::Uuid;

use super::Versions;
use crate::secret_store::{
    Damage, Destination, OwnSecrets, Placement, Retirement, Slot, Source, Stored,
};

/// What there is to do, in order. After a value has been stored, the rest is decided again.
#[derive(Debug, Default, PartialEq)]
pub struct Steps {
    /// Where a value has to be stored, with the damage that lost it unless it is new or changed.
    pub store: Option<(Destination, Option<Damage>)>,
    /// The secret that holds the value, if it lacks its tags.
    pub tag: Option<Uuid>,
    pub keep: Vec<Pointer>,
    /// All else, unless a job uses it.
    pub retire: Vec<Retirement>,
}

/// The steps to the value with this `stamp`.
pub fn decide(stamp: Option<&str>, versions: &Versions, secrets: &OwnSecrets) -> Steps {
    let current = versions.current.as_ref();
    let mut steps = Steps {
        keep: versions.kept.clone(),
        ..Steps::default()
    };
    if let Placement::ToStore { into, damage } =
        secrets.place(&Slot::only(), Source::Value, stamp, current)
    {
        steps.store = Some((into, damage));
    }
    if let Some(stored) = current {
        steps.keep.push(stored.pointer());
        if secrets.needs_tags(stored.secret, &Slot::only()) {
            steps.tag = Some(stored.secret);
        }
    }
    steps.retire = secrets.retirements(&steps.keep);
    steps
}

/// The steps that would bring the account back to `versions`.
pub fn repairs(versions: &Versions, secrets: &OwnSecrets) -> Steps {
    let stamp = versions
        .current
        .as_ref()
        .and_then(|stored| stored.stamp.as_deref());
    decide(stamp, versions, secrets)
}

/// The versions that jobs may be on when a new value takes the place of `outgoing`: that one, and any later one
/// that an apply stored before it was killed. If `outgoing` is damaged this is a repair, and no earlier one goes.
pub fn kept_beside_new_value(outgoing: Option<&Stored>, secrets: &OwnSecrets) -> Vec<Pointer> {
    let mut history = secrets.history();
    if let Some(outgoing) = outgoing
        && secrets.is_readable(outgoing)
        && let Some(position) = history
            .iter()
            .position(|pointer| *pointer == outgoing.pointer())
    {
        history.drain(..position);
    }
    history
}

impl Steps {
    /// For [`repairs`]: the worst damage that they put right.
    pub fn damage(&self) -> Option<Damage> {
        if let Some((_, Some(damage))) = self.store {
            Some(damage)
        } else if self.tag.is_some() {
            Some(Damage::TagsReplaced)
        } else if !self.retire.is_empty() {
            Some(Damage::Leftovers)
        } else {
            None
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::secret_store::testing::{Sample, at, own_secrets, stored, uuid};

    /// The second version holds the value, and the first is kept.
    fn rotated_once() -> Versions {
        Versions {
            current: Some(Stored {
                source: Source::Value,
                ..stored(1, 2)
            }),
            kept: vec![at(1, "1")],
        }
    }

    fn secret(statuses: &[&str]) -> Sample {
        Sample::new(1, "value").versions(statuses).recorded()
    }

    #[test]
    fn each_kind_of_damage_is_the_step_that_repairs_it() {
        for (samples, expected) in [
            (vec![secret(&["enabled"; 2])], None),
            (vec![secret(&["deleted", "enabled"])], None),
            (vec![], Some(Damage::SecretDeleted)),
            (
                vec![secret(&["enabled", "disabled"])],
                Some(Damage::VersionUnreadable),
            ),
            (
                vec![secret(&["enabled"; 2]).tags(&["team:data"])],
                Some(Damage::TagsReplaced),
            ),
            (vec![secret(&["enabled"; 3])], Some(Damage::Leftovers)),
        ] {
            assert_eq!(
                repairs(&rotated_once(), &own_secrets(samples)).damage(),
                expected
            );
        }
    }

    #[test]
    fn replaced_tags_cost_no_version() {
        let steps = repairs(
            &rotated_once(),
            &own_secrets([secret(&["enabled"; 2]).tags(&["team:data"])]),
        );
        assert_eq!(
            (steps.store, steps.tag, steps.retire),
            (None, Some(uuid(1)), Vec::new())
        );
    }

    #[test]
    fn a_new_value_keeps_the_outgoing_version_and_later_ones_and_a_repair_keeps_all() {
        let kept = |statuses: &[&str]| {
            kept_beside_new_value(
                rotated_once().current.as_ref(),
                &own_secrets([secret(statuses)]),
            )
        };
        assert_eq!(kept(&["enabled"; 3]), [at(1, "2"), at(1, "3")]);
        assert_eq!(kept(&["enabled", "deleted"]), [at(1, "1")]);
    }
}
