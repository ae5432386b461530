//! What an engine is asked to do.

use std::time::Duration;

/// How far a task's runs have to get.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Goal {
    /// They have been started, and the quota has admitted them.
    Started,
    /// Their programs have begun.
    Running,
    /// They have succeeded.
    Succeeded,
    /// Nothing is started or stopped. The runs that are given are followed to their ends, through their retries.
    Watched,
    /// Nothing is started. The runs that are given, and their retries, are stopped.
    Stopped,
}

impl Goal {
    /// Whether runs are started for it.
    pub fn starts_runs(self) -> bool {
        !matches!(self, Self::Watched | Self::Stopped)
    }
}

/// Some tasks of one job. A single run is one task.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Wanted {
    /// How many there are. They are known by their numbers, and start in that order.
    pub tasks: usize,
    /// How many runs each wants.
    pub replicas: usize,
    /// How far those have to get.
    pub goal: Goal,
    /// Whether other processes may start the same work, as under a key.
    pub is_shared: bool,
    /// Whether it must not run at all if lists show no markers, since nobody could find it again.
    pub needs_markers: bool,
    /// Whether a run begins only while the job has no other going.
    pub is_exclusive: bool,
    /// Whether an earlier apply sent a start and never saw its runs, which lists may yet show.
    pub has_lost_start: bool,
    /// Whether its own runs are stopped when a task is given up.
    pub stops_on_give_up: bool,
    /// How many runs may go at once.
    pub max_concurrent: usize,
    /// After this many failed tasks, no more are started.
    pub max_failures: Option<usize>,
    /// How long a task may wait for other runs, and then for its own.
    pub task_limit: Option<Duration>,
    /// Whether that begins anew whenever a replica begins or ends, since the quota may make them take turns.
    pub renews_limit: bool,
    /// How long the quota may turn every run away.
    pub quota_patience: Option<Duration>,
    /// The pace of polls, and how long things are waited for.
    pub timing: Timing,
}

impl Default for Wanted {
    /// One run of one task, to its success.
    fn default() -> Self {
        Self {
            tasks: 1,
            replicas: 1,
            goal: Goal::Succeeded,
            is_shared: false,
            needs_markers: false,
            is_exclusive: false,
            has_lost_start: false,
            stops_on_give_up: true,
            max_concurrent: usize::MAX,
            max_failures: None,
            task_limit: None,
            renews_limit: false,
            quota_patience: None,
            timing: Timing::default(),
        }
    }
}

impl Wanted {
    /// Whether a start may have to give way to another process's.
    pub(crate) fn may_have_contenders(&self) -> bool {
        self.is_shared || self.is_exclusive
    }
}

/// The engine's intervals.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Timing {
    /// Between polls just after a start or a stop. Short, since a run can only back out while it is queued.
    pub quick_poll: Duration,
    /// How long a list is given to show a run before its start counts as lost. Also the lag that is assumed until
    /// one has been measured.
    pub list_lag: Duration,
    /// How long a list is given to show a run that surely exists.
    pub listing_limit: Duration,
    /// How long a start that is not waited for keeps looking for contenders.
    pub unwaited: Duration,
    /// How long a run with retries left may show a failure before its retry shows.
    pub retry_delay: Duration,
    /// How long a run may answer 404 before its outcome is unknown.
    pub missing_limit: Duration,
    /// How long the runs of a task that has passed its limit are given to stop.
    pub stop_window: Duration,
    /// How long a duplicate is given to stop once its task is over.
    pub duplicate_window: Duration,
    /// The first pause after the quota has refused a run. Each further one is twice as long, up to a minute.
    pub quota_pause: Duration,
}

impl Default for Timing {
    fn default() -> Self {
        Self {
            quick_poll: Duration::from_millis(250),
            list_lag: Duration::from_secs(15),
            listing_limit: Duration::from_secs(120),
            unwaited: Duration::from_secs(5),
            retry_delay: Duration::from_secs(5),
            missing_limit: Duration::from_secs(30),
            stop_window: Duration::from_secs(8),
            duplicate_window: Duration::from_secs(60),
            quota_pause: Duration::from_secs(5),
        }
    }
}
