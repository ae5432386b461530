//! The variable by which a run is recognised, since the API has no idempotency key.
//!
//! Runs keep their markers for 60 days, so every form that was ever written must stay readable.

use std::{collections::BTreeMap, fmt};

use scaleway::runs::{Run, state};
use uuid::Uuid;

use super::{Inputs, Options, Resume};
use crate::{
    platform::{digest, nonce, slow_digest},
    rules::MARKER_VARIABLE,
};

/// The part that marks a run as exclusive.
const EXCLUSIVE: &str = "x";
/// The part that marks a run as doing again what has succeeded, so that the earlier success does not stand for it.
const AGAIN: &str = "r";
/// How many hex digits stand for an override.
const OVERRIDE_DIGITS: usize = 12;

/// What all tries of one piece of work on one job have in common.
///
/// Anybody who can read a run sees its family. So whatever the run does not show anyway, a key or a trigger,
/// goes into it through a slow digest.
#[derive(Clone, Debug, PartialEq)]
pub struct Family {
    kind: Kind,
    job: Uuid,
    text: String,
    /// The form with a fast digest, which is only read.
    older_text: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Key,
    Inputs,
    /// No later try derives it.
    Once,
}

impl Family {
    /// That of the work under an idempotency key.
    pub fn of_key(job: Uuid, key: &str) -> Self {
        Self {
            kind: Kind::Key,
            job,
            text: format!("key2-{}", slow_digest(&key, job)),
            older_text: Some(format!("key-{}", digest(&key))),
        }
    }

    fn of_inputs(inputs: &Inputs) -> Self {
        let fast = digest_without_key(inputs);
        let mut family = Self {
            kind: Kind::Inputs,
            job: inputs.job,
            text: format!("inputs-{fast}"),
            older_text: None,
        };
        if !inputs.triggers.is_empty() {
            family.older_text = Some(family.text);
            family.text = format!("inputs2-{}", slow_digest(&fast, inputs.job));
        }
        family
    }

    fn once(job: Uuid) -> Self {
        Self {
            kind: Kind::Once,
            job,
            text: format!("once-{}", nonce()),
            older_text: None,
        }
    }

    /// The job whose work it is.
    pub fn job(&self) -> Uuid {
        self.job
    }

    /// The text of the run's family, if it shows a marker.
    pub fn text_on(run: &Run) -> Option<&str> {
        Some(Marker::on(run)?.split_once('.')?.0)
    }

    /// Whether the run comes from any try of this work.
    pub fn includes(&self, run: &Run) -> bool {
        let Some(text) = Self::text_on(run) else {
            return false;
        };
        run.job_definition_id == self.job
            && (text == self.text || Some(text) == self.older_text.as_deref())
    }
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// What the tasks of one batch have in common. A task's family is written `batch-<digest>-<digest>`: the first
/// stands for the batch's name, and the second for that, the triggers and the task's inputs.
#[derive(Clone)]
pub struct Series {
    job: Uuid,
    prefix: String,
    /// No run shows it, and each guess at it is slow.
    triggers: String,
}

impl Series {
    /// That of the batch `name`.
    pub fn new(job: Uuid, name: &str, triggers: &BTreeMap<String, String>) -> Self {
        Self {
            job,
            prefix: format!("batch-{:.16}-", slow_digest(&name, job)),
            triggers: slow_digest(&(name, triggers), job),
        }
    }

    /// The job whose batch it is.
    pub fn job(&self) -> Uuid {
        self.job
    }

    /// That of the task with these overrides. It is contested as a key is.
    pub fn family_of(&self, inputs: &Inputs) -> Family {
        let work = (&self.triggers, &inputs.command, &inputs.args, &inputs.env);
        Family {
            kind: Kind::Key,
            job: self.job,
            text: format!("{}{}", self.prefix, digest(&work)),
            older_text: None,
        }
    }

    /// What stands for the run's batch in its marker, if it is a task of one.
    pub fn text_on(run: &Run) -> Option<&str> {
        let (series, _task) = Family::text_on(run)?
            .strip_prefix("batch-")?
            .split_once('-')?;
        Some(series)
    }

    /// Whether the run is of any task of the batch, under whatever triggers.
    pub fn includes(&self, run: &Run) -> bool {
        run.job_definition_id == self.job
            && Marker::on(run).is_some_and(|text| text.starts_with(&self.prefix))
    }
}

impl fmt::Display for Series {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.prefix)
    }
}

/// An input that a start lays over the job's own.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Override {
    Command,
    Args,
    Env,
}

impl Override {
    const ALL: [Self; 3] = [Self::Command, Self::Args, Self::Env];

    /// The overrides in which `run` differs from `inputs`.
    pub fn differing(inputs: &Inputs, run: &Run) -> Vec<Self> {
        let mut differing = Vec::new();
        for each in Self::ALL {
            let is_same = match notes_on(run).find(|note| note.starts_with(each.letter())) {
                Some(note) => note == each.note(inputs),
                None => each.shows_on(run, inputs),
            };
            if !is_same {
                differing.push(each);
            }
        }
        differing
    }

    /// Whether the run's marker shows that its start set these very variables, and no other.
    pub fn are_own_variables(env: BTreeMap<String, String>, run: &Run) -> bool {
        let inputs = Inputs {
            env,
            ..Inputs::default()
        };
        notes_on(run).any(|note| note == Self::Env.note(&inputs))
    }

    fn letter(self) -> char {
        match self {
            Self::Command => 'c',
            Self::Args => 'a',
            Self::Env => 'e',
        }
    }

    fn note(self, inputs: &Inputs) -> String {
        let digest = match self {
            Self::Command => digest(&inputs.command),
            Self::Args => digest(&inputs.args),
            Self::Env => digest(&inputs.env),
        };
        format!("{}{}", self.letter(), &digest[..OVERRIDE_DIGITS])
    }

    /// A run shows its overrides merged with its job's values, so only what `inputs` set can be compared.
    fn shows_on(self, run: &Run, inputs: &Inputs) -> bool {
        let agree = |shown: &Option<Vec<String>>, wanted: &Vec<String>| {
            wanted.is_empty() || shown.as_ref().is_none_or(|shown| shown == wanted)
        };
        match self {
            Self::Command => agree(&run.startup_command, &inputs.command),
            Self::Args => agree(&run.args, &inputs.args),
            Self::Env => inputs
                .env
                .iter()
                .all(|(name, value)| run.environment_variables.get(name) == Some(value)),
        }
    }
}

/// The parts of the run's marker after its family and its nonce.
fn notes_on(run: &Run) -> impl Iterator<Item = &str> {
    Marker::on(run).unwrap_or_default().split('.').skip(2)
}

/// The marker of one start, written `<family>.<nonce>`. Under a key, a digest of each override follows, as
/// `.c<digest>.a<digest>.e<digest>`, and for a task the last of those. An exclusive start adds `.x`, and the repeat of
/// a success `.r`.
#[derive(Clone, Debug)]
pub struct Marker {
    /// Shared with every other try of the same work.
    pub family: Family,
    nonce: String,
    notes: Vec<String>,
}

impl Marker {
    /// A marker that no other start has.
    pub fn new(inputs: &Inputs, options: &Options) -> Self {
        if let Some(marker) = &options.repeats {
            return marker.clone();
        }
        // A run that nobody waits for is meant to be going, so it is no sign of a killed apply.
        let is_resumable = options.resume != Resume::Never && options.wait.is_some();
        let family = match &inputs.idempotency_key {
            Some(key) => Family::of_key(inputs.job, key),
            None if is_resumable => Family::of_inputs(inputs),
            None => Family::once(inputs.job),
        };
        let mut notes = Vec::new();
        if family.kind == Kind::Key {
            notes.extend(Override::ALL.map(|each| each.note(inputs)));
        }
        if options.exclusive {
            notes.push(EXCLUSIVE.to_owned());
        }
        Self {
            family,
            nonce: nonce(),
            notes,
        }
    }

    /// That of a start of a batch's task. Its family covers the overrides. The note tells a repeat which
    /// variables are the task's own.
    pub fn of_task(family: Family, inputs: &Inputs) -> Self {
        Self {
            family,
            nonce: nonce(),
            notes: vec![Override::Env.note(inputs)],
        }
    }

    /// That of a start which repeats `run` and counts for the same work, if the run shows a marker. Work under a
    /// key or in a batch is still done only once, unless it is a success that is being repeated.
    pub fn repeating(run: &Run) -> Option<Self> {
        let text = Family::text_on(run)?;
        let is_keyed = text.starts_with("key") || Series::text_on(run).is_some();
        let mut notes: Vec<String> = notes_on(run).map(str::to_owned).collect();
        let was_again = notes.iter().any(|note| note == AGAIN);
        let is_again = was_again || run.state == state::SUCCEEDED;
        if is_again && !was_again {
            notes.push(AGAIN.to_owned());
        }
        let family = Family {
            kind: if is_keyed && !is_again {
                Kind::Key
            } else {
                Kind::Once
            },
            job: run.job_definition_id,
            text: text.to_owned(),
            older_text: None,
        };
        Some(Self {
            family,
            nonce: nonce(),
            notes,
        })
    }

    /// Makes it the marker of another start of the same work.
    pub fn renew(&mut self) {
        self.nonce = nonce();
    }

    /// The text of the run's marker. `None` if it has none, or if the API does not show it.
    pub fn on(run: &Run) -> Option<&str> {
        run.environment_variables
            .get(MARKER_VARIABLE)
            .map(String::as_str)
    }

    /// Whether the run's marker says that it gives way to earlier ones.
    pub fn says_exclusive(run: &Run) -> bool {
        notes_on(run).any(|note| note == EXCLUSIVE)
    }

    /// Whether it comes from an idempotency key.
    pub fn is_keyed(&self) -> bool {
        self.family.kind == Kind::Key
    }

    /// Whether another try of the same work derives the same family.
    pub fn is_resumable(&self) -> bool {
        self.family.kind != Kind::Once
    }

    /// Whether the run comes from this very start.
    pub fn is_on(&self, run: &Run) -> bool {
        Self::on(run) == Some(&self.to_string())
    }

    /// Whether the run comes from any start under the same idempotency key, this one included.
    pub fn shares_key_with(&self, run: &Run) -> bool {
        self.is_keyed() && self.family.includes(run)
    }
}

impl fmt::Display for Marker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.family, self.nonce)?;
        self.notes.iter().try_for_each(|note| write!(f, ".{note}"))
    }
}

/// The digest of every input but the idempotency key.
pub fn digest_without_key(inputs: &Inputs) -> String {
    let Inputs {
        job,
        command,
        args,
        env,
        replicas,
        triggers,
        idempotency_key: _,
    } = inputs;
    digest(&(job, command, args, env, replicas, triggers))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bare() -> Inputs {
        Inputs {
            job: "11111111-2222-4333-8444-555555555555".parse().unwrap(),
            replicas: 1,
            ..Inputs::default()
        }
    }

    fn full() -> Inputs {
        Inputs {
            command: vec!["migrate".into()],
            args: vec!["up".into(), "é".into()],
            env: [("B".into(), "2".into()), ("A".into(), "1".into())].into(),
            replicas: 3,
            triggers: [("image".into(), "app:1".into())].into(),
            ..bare()
        }
    }

    fn options(resume: Resume) -> Options {
        Options {
            resume,
            ..Options::default()
        }
    }

    /// The marker's text, with its nonce checked and cut off.
    fn family(inputs: &Inputs, options: &Options) -> String {
        let text = Marker::new(inputs, options).to_string();
        let mut parts: Vec<_> = text.split('.').collect();
        assert!(is_nonce(parts.remove(1)), "{text}");
        parts.join(".")
    }

    fn is_nonce(text: &str) -> bool {
        text.len() == 8 && text.chars().all(|digit| digit.is_ascii_hexdigit())
    }

    fn run_with(marker: impl ToString) -> Run {
        Run {
            job_definition_id: bare().job,
            environment_variables: [("TF_RUN_KEY".to_owned(), marker.to_string())].into(),
            ..Run::default()
        }
    }

    fn keyed(inputs: Inputs) -> Inputs {
        Inputs {
            idempotency_key: Some("v1".to_owned()),
            ..inputs
        }
    }

    #[test]
    fn the_markers_of_tasks_keep_their_values() {
        let series = Series::new(bare().job, "backfill", &full().triggers);
        let marker = Marker::of_task(series.family_of(&full()), &full());
        assert_eq!(
            marker.family.to_string(),
            "batch-2cab2d4e73d451ec-1b7090308f079c393630193be8c2f205"
        );

        let run = run_with(&marker);
        assert!(Series::new(bare().job, "backfill", &BTreeMap::new()).includes(&run));
        assert!(!Series::new(bare().job, "other", &full().triggers).includes(&run));
    }

    /// The slow digests have one round here. That of the full number has a test of its own.
    #[test]
    fn markers_keep_their_values() {
        let resumed = options(Resume::Unfinished);
        let exclusive = Options {
            exclusive: true,
            ..options(Resume::Never)
        };
        assert_eq!(
            family(&bare(), &resumed),
            "inputs-1baf0f9b9c7f70e31500978eaa59c860"
        );
        assert_eq!(
            family(&full(), &resumed),
            "inputs2-0711bebedb61cf04652b88296bb06bdd"
        );
        assert_eq!(
            family(&keyed(full()), &exclusive),
            "key2-b8687d13a1662423679a594ba9645913.c7ebb53c1c877.af8973821c502.e3eda2f06741f.x"
        );
    }

    #[test]
    fn markers_of_the_first_form_are_honoured() {
        for (inputs, older) in [
            (full(), "inputs-613bba3ca2c912bfa3350301728ea504.0a1b2c3d"),
            (
                keyed(bare()),
                "key-161078e42e8fef3ba4b9c984035baa2e.0a1b2c3d",
            ),
        ] {
            let marker = Marker::new(&inputs, &options(Resume::Unfinished));
            assert!(marker.family.includes(&run_with(older)));
            let of_another_job = Run {
                job_definition_id: Uuid::nil(),
                ..run_with(older)
            };
            assert!(!marker.family.includes(&of_another_job));
        }
    }

    #[test]
    fn every_override_is_compared_or_for_the_first_form_those_that_are_set() {
        use Override::{Args, Command, Env};

        let new = run_with(Marker::new(&keyed(full()), &Options::default()));
        assert_eq!(Override::differing(&full(), &new), []);
        assert_eq!(Override::differing(&bare(), &new), [Command, Args, Env]);

        let mut older = run_with("key-161078e42e8fef3ba4b9c984035baa2e.0a1b2c3d");
        older.startup_command = Some(full().command);
        older.args = Some(vec!["down".to_owned()]);
        assert_eq!(Override::differing(&bare(), &older), []);
        assert_eq!(Override::differing(&full(), &older), [Args, Env]);
        older.environment_variables.extend(full().env);
        assert_eq!(Override::differing(&full(), &older), [Args]);
    }

    #[test]
    fn work_that_is_not_resumed_gets_a_new_family_each_time() {
        let not_waited_for = Options {
            wait: None,
            ..options(Resume::Unfinished)
        };
        for options in [options(Resume::Never), not_waited_for] {
            let first = family(&full(), &options);
            assert!(is_nonce(first.strip_prefix("once-").unwrap()), "{first}");
            assert_ne!(first, family(&full(), &options));
        }
    }

    #[test]
    fn a_marker_tells_its_own_start_from_other_tries_and_other_work() {
        let new = |inputs| Marker::new(&inputs, &options(Resume::Unfinished));
        let marker = new(full());
        assert!(marker.is_on(&run_with(&marker)));

        let other_try = run_with(new(full()));
        assert!(marker.family.includes(&other_try) && !marker.is_on(&other_try));
        assert!(!marker.family.includes(&run_with(new(bare()))));
        assert!(!marker.family.includes(&Run::default()));
    }
}
