//! What a batch is to do.

use std::{collections::BTreeMap, sync::Arc};

use uuid::Uuid;

use crate::run::{
    Inputs, Options,
    marker::{Series, WorkId},
};

/// What one task lays over its job.
#[derive(Clone, Default)]
pub struct Overrides {
    pub command: Option<Vec<String>>,
    pub args: Option<Vec<String>>,
    pub env: BTreeMap<String, String>,
}

/// The tasks as they are written.
pub enum Division {
    Tasks(BTreeMap<String, Overrides>),
    Shards(usize),
}

/// One task with all its inputs.
pub struct Assignment {
    pub key: String,
    overrides: Overrides,
    /// The variables of all tasks. A batch has up to 10,000, so each is given its copy only when that is needed.
    common_env: Arc<BTreeMap<String, String>>,
    /// What the markers of all its runs have in common. It differs for other inputs or triggers.
    pub work_id: WorkId,
}

pub struct Spec {
    pub job: Uuid,
    pub name: String,
    pub series: Series,
    /// In the order in which they start.
    pub tasks: Vec<Assignment>,
    pub max_concurrent: usize,
    pub max_failures: Option<usize>,
    /// How each run is judged and stopped. The `timeout` is that of the whole batch.
    pub options: Options,
}

impl Division {
    /// The tasks in the order of their keys, or of the shards' numbers. `env` is for all of them.
    pub fn assign(self, series: &Series, env: &BTreeMap<String, String>) -> Vec<Assignment> {
        let tasks: Vec<_> = match self {
            Self::Tasks(tasks) => tasks.into_iter().collect(),
            Self::Shards(count) => (0..count).map(|index| shard(index, count)).collect(),
        };
        let common_env = Arc::new(env.clone());
        let assign = |(key, overrides): (String, Overrides)| Assignment {
            work_id: series.work_id_of(&overrides.inputs(series.job(), &key, env)),
            key,
            overrides,
            common_env: common_env.clone(),
        };
        tasks.into_iter().map(assign).collect()
    }
}

impl Overrides {
    fn inputs(&self, job: Uuid, key: &str, common_env: &BTreeMap<String, String>) -> Inputs {
        let mut env = common_env.clone();
        env.extend(self.env.clone());
        env.insert(Series::KEY_VARIABLE.to_owned(), key.to_owned());
        let mut inputs = Inputs {
            job,
            env,
            replicas: 1,
            ..Inputs::default()
        };
        inputs.set_words(self.command.clone(), self.args.clone());
        inputs
    }
}

impl Assignment {
    /// Whether its run sets this variable.
    pub fn sets(&self, name: &str) -> bool {
        name == Series::KEY_VARIABLE
            || self.overrides.env.contains_key(name)
            || self.common_env.contains_key(name)
    }

    pub fn inputs(&self) -> Inputs {
        self.overrides
            .inputs(self.work_id.job(), &self.key, &self.common_env)
    }
}

fn shard(index: usize, count: usize) -> (String, Overrides) {
    let env = [("TASK_INDEX", index), ("TASK_COUNT", count)];
    let overrides = Overrides {
        env: env
            .map(|(name, number)| (name.to_owned(), number.to_string()))
            .into(),
        ..Overrides::default()
    };
    (index.to_string(), overrides)
}
