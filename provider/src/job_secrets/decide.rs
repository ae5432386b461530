//! From what is wanted, recorded and observed, the steps that close the gap. No I/O.
//!
//! Drift is no separate calculation: it is the steps that the recorded entries themselves would take.

use std::collections::BTreeMap;

use scaleway::jobs::{Pointer, Target};
use uuid::Uuid;

use super::{Entry, Observed, Record, observe::fills};
use crate::{
    references::{self, Wanted, WantedReferences},
    secret_store::{Damage, Destination, Placement, Retirement, Slot, Source, Stored},
};

/// An [`Entry`] without its value's bytes, which deciding does not need and a plan does not have.
#[derive(Clone, Debug)]
pub enum Goal {
    Value {
        source: Source,
        stamp: Option<String>,
    },
    Existing(Pointer),
    Unchanged,
    /// No secret: the job is about to get a plain variable of this name.
    Plain,
}

pub type Goals = BTreeMap<Target, Goal>;

impl From<&Entry> for Goal {
    fn from(entry: &Entry) -> Self {
        match entry {
            Entry::Value(value) => Self::Value {
                source: value.source,
                stamp: Some(value.stamp.clone()),
            },
            Entry::Existing(pointer) => Self::Existing(pointer.clone()),
            Entry::Unchanged => Self::Unchanged,
        }
    }
}

/// What there is to do, in order. A value that is still to be stored has no pointer, so its reference shows
/// only when this is decided again afterwards.
#[derive(Debug, Default, PartialEq)]
pub struct Steps {
    /// The values to store, each with the damage that lost it unless it is new or changed.
    pub store: BTreeMap<Target, (Destination, Option<Damage>)>,
    /// The secrets that hold a value and lack their tags.
    pub tag: BTreeMap<Target, Uuid>,
    pub references: references::Steps,
    /// The versions that the entries and the job's remaining references point at.
    pub keep: Vec<Pointer>,
    /// All else, unless another job uses it.
    pub retire: Vec<Retirement>,
}

/// The steps to `goals`, given where the `values` are. A job takes at most `limit` references.
pub fn decide(
    goals: &Goals,
    values: &BTreeMap<Target, Stored>,
    observed: &Observed,
    limit: usize,
) -> Steps {
    let Observed {
        secrets,
        references,
    } = observed;
    let mut steps = Steps::default();
    let mut wanted = WantedReferences::new();
    for (target, goal) in goals {
        let slot = Slot::of(target);
        let recorded = values.get(target);
        let reference = match goal {
            Goal::Value { source, stamp } => {
                match secrets.place(&slot, *source, stamp.as_deref(), recorded) {
                    Placement::InPlace(stored) => Wanted::At(stored.pointer()),
                    Placement::ToStore { into, damage } => {
                        steps.store.insert(target.clone(), (into, damage));
                        Wanted::AsItIs
                    }
                }
            }
            Goal::Existing(pointer) => {
                steps.keep.push(pointer.clone());
                Wanted::At(pointer.clone())
            }
            Goal::Unchanged => Wanted::AsItIs,
            Goal::Plain => Wanted::Plain,
        };
        wanted.insert(target.clone(), reference);

        if let (Goal::Value { .. } | Goal::Unchanged, Some(stored)) = (goal, recorded) {
            steps.keep.push(stored.pointer());
            if secrets.needs_tags(stored.secret, &slot) {
                steps.tag.insert(target.clone(), stored.secret);
            }
        }
    }
    steps.references = references.decide(&wanted, limit);
    steps
        .keep
        .extend(references.all().map(|reference| reference.pointer.clone()));
    steps.retire = secrets.retirements(&steps.keep);
    steps
}

/// The steps that would bring the account back to `record`.
pub fn repairs(record: &Record, observed: &Observed) -> Steps {
    let mut goals = Goals::new();
    for (target, stored) in &record.values {
        goals.insert(
            target.clone(),
            Goal::Value {
                source: stored.source,
                stamp: stored.stamp.clone(),
            },
        );
    }
    for (target, pointer) in &record.existing {
        goals.insert(target.clone(), Goal::Existing(pointer.clone()));
    }
    decide(&goals, &record.values, observed, usize::MAX)
}

/// `record` with its references to existing secrets as they are now, so that a plan shows any change to them,
/// and with every secret that no entry holds among its loose ends.
pub fn updated_record(record: &Record, observed: &Observed) -> Record {
    let mut updated = record.clone();
    updated.existing.clear();
    for reference in &observed.references.own {
        let is_recorded = record.existing.get(&reference.target) == Some(&reference.pointer);
        let is_a_value = record.values.contains_key(&reference.target)
            || (fills(&observed.secrets, reference) && !is_recorded);
        if !is_a_value && (is_recorded || !updated.existing.contains_key(&reference.target)) {
            updated
                .existing
                .insert(reference.target.clone(), reference.pointer.clone());
        }
    }
    let is_held = |secret: &Uuid| {
        record
            .values
            .values()
            .any(|stored| stored.secret == *secret)
    };
    updated.loose_ends.secrets = observed
        .secrets
        .surely_ours()
        .filter(|secret| !is_held(secret))
        .collect();
    updated
}

impl Steps {
    /// For [`repairs`]: the worst damage that each variable or path has.
    pub fn damage(&self, record: &Record, observed: &Observed) -> BTreeMap<Target, Damage> {
        let references = &self.references;
        let mut found: Vec<(Target, Damage)> = Vec::new();
        found.extend(
            self.store
                .iter()
                .filter_map(|(target, &(_, damage))| Some((target.clone(), damage?))),
        );
        for (target, _) in &references.attach {
            let was_repointed = references
                .clear
                .iter()
                .any(|reference| reference.target == *target);
            found.push((
                target.clone(),
                if was_repointed {
                    Damage::ReferenceRepointed
                } else {
                    Damage::ReferenceDeleted
                },
            ));
        }
        found.extend(
            references
                .repoint
                .iter()
                .map(|(reference, _)| (reference.target.clone(), Damage::ReferenceRepointed)),
        );
        found.extend(
            self.tag
                .keys()
                .map(|target| (target.clone(), Damage::TagsReplaced)),
        );
        found.extend(
            references
                .prune
                .iter()
                .map(|reference| (reference.target.clone(), Damage::Leftovers)),
        );
        found.extend(self.retire.iter().map(|retirement| {
            (
                target_of(retirement.secret(), record, observed),
                Damage::Leftovers,
            )
        }));

        let mut worst = BTreeMap::new();
        for (target, damage) in found {
            let so_far = worst.entry(target).or_insert(damage);
            *so_far = damage.min(*so_far);
        }
        worst
    }
}

/// The variable or path that a secret was made for. Its tags have only a digest of that, so it may have to go by
/// its own name.
fn target_of(secret: Uuid, record: &Record, observed: &Observed) -> Target {
    if let Some((target, _)) = record
        .values
        .iter()
        .find(|(_, stored)| stored.secret == secret)
    {
        return target.clone();
    }
    let Some(info) = observed.secrets.get(secret) else {
        return Target::Variable(secret.to_string());
    };
    let mut known = record.values.keys().chain(
        observed
            .references
            .own
            .iter()
            .map(|reference| &reference.target),
    );
    match known.find(|target| Slot::of(target).is_on(info)) {
        Some(target) => target.clone(),
        None => Target::Variable(info.name.clone()),
    }
}

#[cfg(test)]
mod tests {
    use scaleway::jobs::Reference;

    use super::*;
    use crate::{
        references::References,
        secret_store::testing::{JOB, Sample, at, own_secrets, stored, uuid},
    };

    fn variable(name: &str) -> Target {
        Target::Variable(name.to_owned())
    }

    fn reference(name: &str, pointer: Pointer) -> Reference {
        Reference {
            id: uuid(500),
            job: JOB,
            target: variable(name),
            pointer,
        }
    }

    /// The variable A, at the first version of the first secret.
    fn record() -> Record {
        Record {
            values: [(variable("A"), stored(1, 1))].into(),
            ..Record::default()
        }
    }

    fn observed(
        secrets: impl IntoIterator<Item = Sample>,
        own: impl IntoIterator<Item = Reference>,
    ) -> Observed {
        Observed {
            secrets: own_secrets(secrets),
            references: References {
                own: own.into_iter().collect(),
                others: Vec::new(),
            },
        }
    }

    fn damage(observed: &Observed) -> Vec<(String, Damage)> {
        let record = updated_record(&record(), observed);
        let damage = repairs(&record, observed).damage(&record, observed);
        damage
            .into_iter()
            .map(|(target, damage)| (target.into(), damage))
            .collect()
    }

    #[test]
    fn a_sound_entry_takes_no_step() {
        let sound = observed([Sample::new(1, "A")], [reference("A", at(1, "1"))]);
        assert_eq!(damage(&sound), []);
    }

    #[test]
    fn each_kind_of_damage_is_the_step_that_repairs_it() {
        let secret = || Sample::new(1, "A").recorded();
        let wired = || [reference("A", at(1, "1"))];
        for (observed, expected) in [
            (observed([], wired()), Damage::SecretDeleted),
            (
                observed([secret().versions(&["disabled"])], []),
                Damage::VersionUnreadable,
            ),
            (observed([secret()], []), Damage::ReferenceDeleted),
            (
                observed([secret()], [reference("A", at(1, "latest"))]),
                Damage::ReferenceRepointed,
            ),
            (
                observed([secret()], [reference("A", at(9, "1"))]),
                Damage::ReferenceRepointed,
            ),
            (
                observed([secret().tags(&["team:data"])], wired()),
                Damage::TagsReplaced,
            ),
            (
                observed([secret().versions(&["enabled"; 2])], wired()),
                Damage::Leftovers,
            ),
            (
                observed([secret(), Sample::new(2, "A")], wired()),
                Damage::Leftovers,
            ),
        ] {
            assert_eq!(damage(&observed), [("A".to_owned(), expected)]);
        }
    }

    #[test]
    fn a_leftover_goes_by_its_reference_or_else_by_its_name() {
        let secrets = [
            Sample::new(1, "A"),
            Sample::new(2, "B"),
            Sample::new(3, "C"),
        ];
        let observed = observed(
            secrets,
            [reference("A", at(1, "1")), reference("B", at(2, "1"))],
        );
        assert_eq!(
            damage(&observed),
            [
                ("B".to_owned(), Damage::Leftovers),
                ("secret-3".to_owned(), Damage::Leftovers)
            ]
        );
    }

    #[test]
    fn nothing_is_retired_while_a_reference_or_an_entry_points_at_it() {
        let rotated = Goals::from([(
            variable("A"),
            Goal::Value {
                source: Source::SecretEnv,
                stamp: Some("new".to_owned()),
            },
        )]);
        let ignored = Goals::from([(variable("A"), Goal::Unchanged)]);
        let unwired = observed([Sample::new(1, "A")], []);
        for goals in [rotated, ignored] {
            assert_eq!(decide(&goals, &record().values, &unwired, 20).retire, []);
        }

        let mut wired_by_another = unwired.clone();
        wired_by_another
            .references
            .others
            .push(reference("Z", at(1, "latest")));
        assert_eq!(
            decide(&Goals::new(), &record().values, &wired_by_another, 20).retire,
            []
        );
        assert_eq!(
            decide(&Goals::new(), &record().values, &unwired, 20).retire,
            [Retirement::Secret(uuid(1))]
        );
    }

    #[test]
    fn a_reference_to_an_existing_secret_is_recorded_as_it_is_now() {
        let record = Record {
            existing: [(variable("A"), at(8, "1")), (variable("B"), at(8, "1"))].into(),
            ..Record::default()
        };
        let updated = updated_record(&record, &observed([], [reference("A", at(9, "2"))]));
        assert_eq!(updated.existing, [(variable("A"), at(9, "2"))].into());
    }
}
