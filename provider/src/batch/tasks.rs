//! The tasks of a batch that are not known to be done, as work for the engine.

use std::{collections::HashMap, time::Duration};

use engine::{Role, Timing, Wanted};
use scaleway::{
    jobs::Definition,
    runs::{Run, state},
};

use super::{
    history::slim,
    spec::{Assignment, Spec},
};
use crate::{
    platform::Platform,
    run::{
        self, DUPLICATE_WINDOW, Inputs, QUOTA_PATIENCE,
        driver::Work,
        history::is_unfinished,
        marker::{Facts, Marker, Series, WorkId},
        refusal,
        retry::longest_run,
        success::is_try,
    },
};

/// Between polls while a start is new. One poll serves all tasks, and must leave the rate limit to their starts.
const QUICK_POLL: Duration = Duration::from_millis(500);

pub struct Tasks<'a> {
    pub platform: &'a Platform,
    pub spec: &'a Spec,
    pub job: &'a Definition,
    /// In the order in which they start. The engine knows each by its place here.
    pub undone: &'a [&'a Assignment],
    /// What the markers name as their sender.
    sender: &'a str,
    by_work_id: HashMap<String, usize>,
    by_key: HashMap<&'a str, usize>,
}

impl<'a> Tasks<'a> {
    pub fn new(
        platform: &'a Platform,
        spec: &'a Spec,
        job: &'a Definition,
        undone: &'a [&'a Assignment],
        sender: &'a str,
    ) -> Self {
        let numbered = || undone.iter().zip(0..);
        Self {
            platform,
            spec,
            job,
            undone,
            sender,
            by_work_id: numbered()
                .map(|(task, number)| (task.work_id.to_string(), number))
                .collect(),
            by_key: numbered()
                .map(|(task, number)| (task.key.as_str(), number))
                .collect(),
        }
    }

    pub fn wanted(&self) -> Wanted {
        // A user's limits and the time that requests take are real, however fast the clock goes.
        let real = |limit| self.platform.clock().unscaled(limit);
        Wanted {
            tasks: self.undone.len(),
            is_shared: true,
            needs_markers: true,
            stops_on_give_up: self.spec.options.stop_on_cancel,
            max_concurrent: self.spec.max_concurrent,
            max_failures: self.spec.max_failures,
            task_limit: self.task_limit().map(real),
            quota_patience: self
                .spec
                .options
                .timeout
                .is_none()
                .then_some(QUOTA_PATIENCE),
            timing: Timing {
                quick_poll: QUICK_POLL,
                stop_window: real(DUPLICATE_WINDOW),
                duplicate_window: real(DUPLICATE_WINDOW),
                ..Timing::default()
            },
            ..Wanted::default()
        }
    }

    /// How long a task may take, unless the whole batch has a limit.
    pub fn task_limit(&self) -> Option<Duration> {
        self.spec
            .options
            .timeout
            .is_none()
            .then(|| longest_run(self.job))
    }
}

impl Work for Tasks<'_> {
    fn role(&self, run: &Run, is_history: bool) -> Role {
        if !self.spec.series.includes(run) {
            return Role::Unrelated;
        }
        let number = WorkId::text_on(run).and_then(|work_id| self.by_work_id.get(work_id));
        match number {
            Some(_) if !is_try(run, self.success_exit_codes(), is_history) => Role::Unrelated,
            Some(&number) if Facts::on(run).is_err() => Role::Clashing(number),
            Some(&number) => Role::Same(number),
            None => {
                let key = run.environment_variables.get(Series::KEY_VARIABLE);
                let number = key.and_then(|key| self.by_key.get(key.as_str()));
                let number = number.filter(|_| is_unfinished(&self.platform.client, self.job, run));
                number.map_or(Role::Unrelated, |&number| Role::Outdated(number))
            }
        }
    }

    fn success_exit_codes(&self) -> &[i64] {
        &self.spec.options.success_exit_codes
    }

    fn prepare_start(&self, task: usize, job: &Definition) -> run::Result<(Marker, Inputs)> {
        let task = self.undone[task];
        let inputs = task.inputs();
        refusal::check_unchanged(self.job, job)?;
        refusal::check(job, &inputs)?;
        let marker = Marker::of_task(
            task.work_id.clone(),
            self.sender,
            &inputs,
            &self.spec.options,
            &job.image_uri,
        );
        Ok((marker, inputs))
    }

    fn slim(&self, mut run: Run) -> Run {
        if run.state == state::SUCCEEDED {
            run.environment_variables.clear();
        }
        slim(run)
    }
}
