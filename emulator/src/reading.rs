//! Other plausible behaviours, where Scaleway's own is not known at first hand.

use std::fmt;

use clap::ValueEnum;

/// One way in which Scaleway may differ from the emulator's default behaviour.
///
/// Each variant's comment is its description in `--list-readings`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Reading {
    /// Paged lists lack what was made in the last 8 s, and show jobs as they were then.
    LaggingLists,
    /// A page after the first sometimes skips or repeats an entry, as when others write meanwhile.
    ShiftingLists,
    /// A page size above 100 is refused, and in Secret Manager one above 20.
    SmallPages,
    /// A page holds two entries, whatever was asked for.
    ShortPages,
    /// Filters on a name or a path match exactly, and a secret must have every tag asked for.
    ExactFilters,
    /// A list of runs ignores the `states` filter.
    IgnoredStateFilter,
    /// A list of one job's runs needs no project, even from a key that has rights on only that.
    JobFilterSuffices,

    /// All keys and products share one limit of 50 requests a second, which no header announces.
    SharedRateLimit,
    /// A quota or a limit is refused with a 400 and a bare message.
    UntypedQuotas,
    /// A key cannot start jobs until it is 8 s old.
    SlowGrants,
    /// A secret answers 404 until it is 8 s old.
    SlowSecrets,

    /// A job's image must exist if it is in Scaleway's registry, and none does: 404.
    CheckedImages,
    /// A job has at most 10000 MiB of storage.
    SmallerDisks,
    /// An update adds to a job's variables, and removes none.
    MergedVariables,
    /// An update with an empty map leaves a job's variables as they are.
    IgnoredEmptyVariables,
    /// A variable's name has at most 100 characters, and its value 1000.
    ShortVariables,
    /// Every variable whose name begins with SCW_ is refused.
    ReservedVariables,
    /// A job's deprecated schedule is accepted and then dropped.
    DroppedSchedule,
    /// A schedule may be a name such as @daily, and may use ?, L, W and #.
    ExtendedCron,
    /// A deleted job leaves its secret references and triggers behind.
    OrphansAfterDelete,
    /// Reading a deleted job answers 403.
    DeniedAfterDelete,

    /// A job's own schedule is listed among its triggers.
    ScheduleAmongTriggers,
    /// Two triggers of a job may have one name.
    DuplicateTriggerNames,
    /// A job has at most one trigger.
    SingleTrigger,
    /// A trigger with no command or arguments runs with none, instead of the job's.
    EmptyTriggerCommand,

    /// A job takes 50 secret references.
    MoreReferences,
    /// A job takes 5 secret references.
    FewerReferences,
    /// Asking for the limit of references answers 501.
    UnstatedLimit,
    /// A reference cannot name the version latest_enabled.
    NoLatestEnabled,
    /// Two references of a job may have one variable or path.
    DuplicateReferences,
    /// A refused batch of references leaves none behind.
    AtomicBatches,
    /// A plain variable may have the name of a secret one, which then wins.
    ShadowedVariables,
    /// Making a reference takes SecretManagerFullAccess.
    StricterReferenceRights,

    /// A run never shows its variables.
    HiddenVariables,
    /// A run shows its variables, except in lists.
    VariablesHiddenInLists,
    /// A run's error message is the tail of its output, whatever it failed of.
    OutputInEveryError,
    /// A run's attempts are counted from 0.
    AttemptsFromZero,
    /// A run shows as failed for a moment before each retry.
    FailedBeforeRetry,
    /// A retry is a new run, and the one that failed stays failed.
    RetryAsNewRun,
    /// A run that reaches its timeout ends as interrupted.
    TimeoutInterrupts,
    /// A run waits 40 s in the queue.
    LongQueue,
    /// A start makes one run, however many replicas it asks for.
    SingleReplica,
    /// A start that gives arguments and no command runs the image's entry point, instead of the job's command.
    ArgsDropCommand,
    /// A run that the quota turns away has a time of start and of end.
    RefusedRunsStart,
    /// A start that does not fit the quota of runs is refused whole, and makes no run.
    QuotaRefusesStart,
    /// The organization's list of quotas has none for runs.
    UnlistedRunQuota,
    /// Stopping a run that is not yet queued, or has ended, answers 200 and does nothing.
    IgnoredStop,
    /// A program whose run is stopped is killed at once, with no SIGTERM.
    KilledAtOnce,
    /// A run reads its secrets once, when it is made.
    SecretsReadOnce,

    /// A secret's tag has at most 64 letters, digits, dots, underscores and hyphens.
    StrictTags,
    /// Two secrets may have one name and path.
    DuplicateSecretNames,
    /// A secret's value may have a full 64 KiB.
    LargerSecrets,
    /// Secrets and versions that await deletion count toward no quota.
    ForgivingQuotas,
    /// Deleting a secret or a version again answers 204.
    RepeatableDelete,
    /// A secret that a job references cannot be deleted.
    ReferencedSecretsStay,

    /// IAM takes any text as a tag.
    AnyIamTag,
    /// Two applications, or two policies, cannot have one name.
    UniqueIamNames,
    /// The organization refuses an API key that lasts for more than a year, or has no expiry.
    KeyExpiryRequired,
    /// The organization cuts the life of every API key to a year.
    KeyExpiryImposed,
    /// A rule gives its permission sets back in another order.
    ReorderedPermissionSets,
    /// Asking for the list of permission sets answers 403.
    UnlistedPermissionSets,

    /// A job's logs are labelled with resource_name instead of job_definition_name.
    OtherLogLabels,
    /// A log line is plain text, and its run's id is a label.
    RunIdAsLabel,
    /// A log query always gives the newest lines first.
    BackwardLogs,
    /// A log line shows 8 s after it was written.
    LateLogs,
}

impl Reading {
    /// Every reading, grouped by product.
    pub fn all() -> &'static [Self] {
        Self::value_variants()
    }

    /// What differs under this reading, as a sentence without its full stop.
    pub fn description(self) -> String {
        let value = self.to_possible_value();
        let help = value.as_ref().and_then(|value| value.get_help());
        help.map(ToString::to_string).unwrap_or_default()
    }
}

/// The name that `--reading` takes.
impl fmt::Display for Reading {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let value = self.to_possible_value().ok_or(fmt::Error)?;
        formatter.pad(value.get_name())
    }
}
