//! What the provider relies on without a recording of Scaleway to show it.
//!
//! `docs/guides/assumptions.md` is generated from [`ASSUMPTIONS`]. Each names the readings of the
//! emulator under which it is false, and the tests put the provider through every reading.
//! Each has a probe of its name in `doctor/probes`, which the tests see differ under those readings, or says why not.

/// One thing that is taken to be true of Scaleway's API.
#[derive(Debug)]
pub struct Assumption {
    /// Short, unique, and stable from release to release.
    pub name: &'static str,
    /// The part of the API that it is about.
    pub area: Area,
    /// What is taken to be true.
    pub assumed: &'static str,
    /// The best kind of evidence that there is for it.
    pub source: Source,
    /// What that evidence says, and what it leaves open.
    pub evidence: &'static str,
    /// The worst that can come of its being false.
    pub stakes: Stakes,
    /// What a user meets if it is false.
    pub if_wrong: &'static str,
    /// How `doctor --live` finds out.
    pub probe: Probe,
    /// The names that `scwjobs-emulator --reading` takes to make it false.
    pub readings: &'static [&'static str],
}

/// How an assumption is tried.
#[derive(Clone, Copy, Debug)]
pub enum Probe {
    /// What the doctor does.
    Tries(&'static str),
    /// Why it does nothing.
    None(&'static str),
}

/// The assumptions that have a probe, in the order of their table.
pub fn probed() -> impl Iterator<Item = &'static Assumption> {
    ASSUMPTIONS
        .iter()
        .filter(|each| matches!(each.probe, Probe::Tries(_)))
}

/// A part of Scaleway's API.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Area {
    /// Paging, limits and delays, in any product.
    Requests,
    /// Job definitions and their triggers.
    Jobs,
    /// Secret references, and Secret Manager.
    Secrets,
    /// Job runs.
    Runs,
    /// IAM.
    Runners,
    /// Cockpit and its log host.
    Logs,
}

/// How much it matters that an assumption is false.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stakes {
    /// The provider copes.
    Harmless,
    /// Some applies fail with the cause, take longer, or lack a log.
    Trouble,
    /// Work may be skipped or doubled, with a warning at best.
    Promise,
}

/// Where evidence comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    /// Scaleway's documentation.
    Documentation,
    /// Scaleway's SDKs, command line or Terraform provider.
    Sdk,
    /// What third parties say that they met on the live API.
    Reports,
    /// Nothing that bears on it directly.
    Guess,
}

/// Every assumption, grouped by area.
pub static ASSUMPTIONS: &[Assumption] = &[
    Assumption {
        name: "prompt-lists",
        area: Area::Requests,
        assumed: "A list shows a write within moments, and a request that has left no trace \
            after 15 s had no effect.",
        source: Source::Guess,
        evidence: "Recorded lists of runs, secrets and references are current. None of jobs or \
            triggers was recorded.",
        stakes: Stakes::Promise,
        if_wrong: "Two applies that race under one key, or as `exclusive`, give way in time only if \
            lists lag for less than runs are queued. Otherwise both run, and report it. An apply \
            that follows a killed one within the lag may double what that made: a doubled run \
            gets a warning, and the next plan warns of a doubled job or runner. A run that a \
            resend doubles is stopped, and fails the apply if it had begun. Any other copy is \
            deleted (a runner's key, by the next apply), and what is in the state is read by its \
            id. All this takes lists that show writes in order, and a job's references at once.",
        probe: Probe::Tries("Lists the jobs just after making one."),
        readings: &["lagging-lists"],
    },
    Assumption {
        name: "steady-pages",
        area: Area::Requests,
        assumed: "`total_count` counts what the pages hold, and pages move only when entries \
            come or go.",
        source: Source::Sdk,
        evidence: "The SDKs page by it, and it is exact in every recorded list.",
        stakes: Stakes::Trouble,
        if_wrong: "A list that loses entries is read again from the page before. One that ends \
            early is an error.",
        probe: Probe::Tries("Reads the runs of one job 30 times, one to a page."),
        readings: &["shifting-lists"],
    },
    Assumption {
        name: "page-size",
        area: Area::Requests,
        assumed: "Jobs and Cockpit accept a page size of 1000, IAM of 100 and Secret Manager of 50, \
            and a page holds at least some dozens of entries.",
        source: Source::Sdk,
        evidence: "The validation rules allow the first two sizes. Secret Manager publishes \
            none.",
        stakes: Stakes::Harmless,
        if_wrong: "A refused size is lowered, and short pages are followed to the end. Either \
            takes more requests.",
        probe: Probe::Tries("Asks each product for a page of that size."),
        readings: &["small-pages", "short-pages"],
    },
    Assumption {
        name: "list-filters",
        area: Area::Requests,
        assumed: "A filter may match loosely, as on a part of a name, and runs can be filtered \
            by several `states`.",
        source: Source::Sdk,
        evidence: "The filters exist. How closely they match is not stated.",
        stakes: Stakes::Harmless,
        if_wrong: "Nothing but more requests: the provider compares every entry again.",
        probe: Probe::Tries(
            "Looks for a secret by a part of its name, and filters runs that have ended.",
        ),
        readings: &["exact-filters", "ignored-state-filter"],
    },
    Assumption {
        name: "lists-need-a-project",
        area: Area::Requests,
        assumed: "A key with rights on one project can list jobs and runs only if it names that \
            project, even beside a job's id.",
        source: Source::Reports,
        evidence: "A list with no project is reported to need rights on the organization. Whether \
            a job's id is enough is not known.",
        stakes: Stakes::Harmless,
        if_wrong: "Nothing goes wrong: lists name the project.",
        probe: Probe::None("The provider's requests are right either way."),
        readings: &["job-filter-suffices"],
    },
    Assumption {
        name: "rate-limit",
        area: Area::Requests,
        assumed: "The limit of 50 requests a second is for each key, and for Jobs alone.",
        source: Source::Guess,
        evidence: "Recorded Jobs answers announce the limit, and not who shares it.",
        stakes: Stakes::Harmless,
        if_wrong: "More answers are 429, and are tried again.",
        probe: Probe::Tries(
            "Reads a secret's details 110 times at once. It cannot tell whether keys share the \
            limit.",
        ),
        readings: &["shared-rate-limit"],
    },
    Assumption {
        name: "quota-errors",
        area: Area::Requests,
        assumed: "A quota or a limit is refused with the type `quotas_exceeded`.",
        source: Source::Sdk,
        evidence: "The SDKs know that type. Its status is not stated.",
        stakes: Stakes::Harmless,
        if_wrong: "The apply fails with Scaleway's own message, without the advice on quotas.",
        probe: Probe::Tries("Gives a job one secret reference too many."),
        readings: &["untyped-quotas"],
    },
    Assumption {
        name: "prompt-grants",
        area: Area::Requests,
        assumed: "A new key or secret can be used at once.",
        source: Source::Sdk,
        evidence: "The recordings show no delay, but the official provider waits 2 minutes for \
            a permission and 30 s for a secret.",
        stakes: Stakes::Trouble,
        if_wrong: "The provider waits as long, and then fails with the refusal.",
        probe: Probe::Tries("Reads a new secret, and starts a job with a new key."),
        readings: &["slow-grants", "slow-secrets"],
    },
    Assumption {
        name: "unchecked-images",
        area: Area::Jobs,
        assumed: "A job can be created and updated before its image exists.",
        source: Source::Guess,
        evidence: "Third parties report a check for images in Scaleway's registry, with an \
            answer like a 404.",
        stakes: Stakes::Trouble,
        if_wrong: "The apply fails at `image`. A job whose image is gone can still be \
            destroyed.",
        probe: Probe::Tries(
            "Gives a job, and a new one, an image in Scaleway's registry that does not exist.",
        ),
        readings: &["checked-images"],
    },
    Assumption {
        name: "storage-ceiling",
        area: Area::Jobs,
        assumed: "A job can have 10240 MiB of storage, a workload's default, whatever its \
            memory.",
        source: Source::Documentation,
        evidence: "The ceiling is given as 10 GB. 5120 MiB was recorded with 256 MiB of \
            memory.",
        stakes: Stakes::Trouble,
        if_wrong: "The apply fails at `storage`, and says to lower it.",
        probe: Probe::Tries("Gives that much to a job with 128 MiB of memory."),
        readings: &["smaller-disks"],
    },
    Assumption {
        name: "variables-replaced",
        area: Area::Jobs,
        assumed: "An update replaces a job's whole map of variables, and an empty map clears \
            it.",
        source: Source::Reports,
        evidence: "The first half is reported. No job with variables was recorded.",
        stakes: Stakes::Trouble,
        if_wrong: "The apply fails, and names the variables that stayed.",
        probe: Probe::Tries("Updates a job with another variable, and then with none."),
        readings: &["merged-variables", "ignored-empty-variables"],
    },
    Assumption {
        name: "variable-limits",
        area: Area::Jobs,
        assumed: "A variable may be long, and only names that begin with `SCW_SLS` are \
            reserved.",
        source: Source::Reports,
        evidence: "A value of 7000 characters was accepted by the older API, and people set \
            `SCW_SECRET_KEY`. The official provider stops at 1000.",
        stakes: Stakes::Trouble,
        if_wrong: "The apply fails with Scaleway's message. The plan warns past 1000 \
            characters, or 100 in a name.",
        probe: Probe::Tries(
            "Sets a long name, a long value and `SCW_DEFAULT_ZONE`, which is named like an identity's variables.",
        ),
        readings: &["short-variables", "reserved-variables"],
    },
    Assumption {
        name: "schedule-honoured",
        area: Area::Jobs,
        assumed: "The field behind a job's `schedule` still works.",
        source: Source::Documentation,
        evidence: "It has been deprecated in favour of triggers since June 2026, and is said \
            still to fire.",
        stakes: Stakes::Promise,
        if_wrong: "Use `scwjobs_job_trigger` instead of `schedule`. A schedule that is refused or \
            dropped fails the apply, but the provider cannot tell that one never fires.",
        probe: Probe::Tries("Sets a schedule for the next minute, and waits for its run."),
        readings: &["dropped-schedule"],
    },
    Assumption {
        name: "plain-cron",
        area: Area::Jobs,
        assumed: "A schedule has five fields, and no `@daily`, `?`, `L`, `W` or `#`.",
        source: Source::Documentation,
        evidence: "Only the five fields and the operators `*`, `,`, `-` and `/` are described.",
        stakes: Stakes::Harmless,
        if_wrong: "The plan refuses names such as `@daily`, although they would work. \
            For the four signs it only warns, and `next_runs` refuses them.",
        probe: Probe::Tries("Sets each of those forms, and six fields."),
        readings: &["extended-cron"],
    },
    Assumption {
        name: "deleted-jobs",
        area: Area::Jobs,
        assumed: "A deleted job answers 404, and takes its references and triggers with it.",
        source: Source::Guess,
        evidence: "Its runs were recorded going with it, and its references did not hold it \
            back.",
        stakes: Stakes::Harmless,
        if_wrong: "The provider deletes the references that a job leaves, and the triggers that it \
            manages. A job that answers 403 and is not listed gets a warning and is planned as a \
            replacement, which deletes it if it still exists.",
        probe: Probe::Tries(
            "Deletes a job that has a trigger and a reference, and reads all three.",
        ),
        readings: &["orphans-after-delete", "denied-after-delete"],
    },
    Assumption {
        name: "independent-triggers",
        area: Area::Jobs,
        assumed: "A job has any number of triggers, each name once, and its own schedule is \
            none of them.",
        source: Source::Documentation,
        evidence: "Several triggers are described, and a recorded one did not show as the \
            schedule. Names and numbers are not covered.",
        stakes: Stakes::Trouble,
        if_wrong: "The provider keeps names unique itself, and leaves other triggers alone. \
            One too many fails the apply with Scaleway's message.",
        probe: Probe::Tries("Gives a scheduled job two triggers and a namesake, and lists them."),
        readings: &[
            "schedule-among-triggers",
            "duplicate-trigger-names",
            "single-trigger",
        ],
    },
    Assumption {
        name: "triggers-inherit",
        area: Area::Jobs,
        assumed: "A trigger without `command` or `args` runs the job's.",
        source: Source::Guess,
        evidence: "Triggers are described as able to override both. An empty list is not \
            covered.",
        stakes: Stakes::Promise,
        if_wrong: "The trigger runs the image's default, and no answer shows that until it has \
            fired. A plan then warns, until the job is next changed. A trigger that sets both is \
            safe either way.",
        probe: Probe::Tries(
            "Sets a trigger for the next minute, and reads its run's command and arguments.",
        ),
        readings: &["empty-trigger-command"],
    },
    Assumption {
        name: "reference-limit",
        area: Area::Secrets,
        assumed: "A job takes 20 secret references, and the API states that number.",
        source: Source::Documentation,
        evidence: "That is so since September 2026. The limit has risen before, and the request for it \
            was never recorded.",
        stakes: Stakes::Harmless,
        if_wrong: "The provider goes by the number that the API states, and by 20 if it states \
            none.",
        probe: Probe::Tries(
            "Asks for the limit, and gives a job that many references and one more.",
        ),
        readings: &["more-references", "fewer-references", "unstated-limit"],
    },
    Assumption {
        name: "latest-enabled",
        area: Area::Secrets,
        assumed: "A reference can name the version `latest_enabled`.",
        source: Source::Reports,
        evidence: "Third parties use it. Only `latest` and numbers were recorded.",
        stakes: Stakes::Trouble,
        if_wrong: "The apply fails with Scaleway's message.",
        probe: Probe::Tries("Makes such a reference."),
        readings: &["no-latest-enabled"],
    },
    Assumption {
        name: "one-source-a-name",
        area: Area::Secrets,
        assumed: "A job cannot get one variable or path from two references, or from a \
            reference and a plain variable.",
        source: Source::Reports,
        evidence: "A 409 is reported for two references. The other case is unknown.",
        stakes: Stakes::Harmless,
        if_wrong: "Nothing goes wrong: the provider refuses both itself, in a run's `env` too.",
        probe: Probe::Tries("Tries both."),
        readings: &["duplicate-references", "shadowed-variables"],
    },
    Assumption {
        name: "partial-batches",
        area: Area::Secrets,
        assumed: "A refused batch of references may leave some of them behind.",
        source: Source::Guess,
        evidence: "No refusal was recorded.",
        stakes: Stakes::Harmless,
        if_wrong: "Nothing goes wrong: the references are listed again after any failure.",
        probe: Probe::Tries("Sends a good reference with one to a version that does not exist."),
        readings: &["atomic-batches"],
    },
    Assumption {
        name: "reference-rights",
        area: Area::Secrets,
        assumed: "Making a reference takes `ServerlessJobsFullAccess`, \
            `SecretManagerReadOnly` and `SecretManagerSecretAccess`.",
        source: Source::Guess,
        evidence: "Only the rights to start a job that has secrets are documented.",
        stakes: Stakes::Trouble,
        if_wrong: "The apply fails, with the action and the resource that Scaleway names.",
        probe: Probe::Tries("Makes a reference with a new key that has only those sets."),
        readings: &["stricter-reference-rights"],
    },
    Assumption {
        name: "secret-tags",
        area: Area::Secrets,
        assumed: "A secret's tag may hold a colon.",
        source: Source::Reports,
        evidence: "Such tags are in use. Other signs, and the longest tag, are unknown.",
        stakes: Stakes::Harmless,
        if_wrong: "Nothing goes wrong: new tags have up to 64 letters, digits, `.`, `_` and `-`, and \
            older ones are found by their folder.",
        probe: Probe::Tries("Gives a secret such a tag."),
        readings: &["strict-tags"],
    },
    Assumption {
        name: "unique-secret-names",
        area: Area::Secrets,
        assumed: "A name is taken once in a folder.",
        source: Source::Reports,
        evidence: "A second one is widely reported to get a 400.",
        stakes: Stakes::Harmless,
        if_wrong: "Nothing goes wrong: each name has a random suffix, and a copy from a lost answer is \
            deleted.",
        probe: Probe::Tries("Makes a second secret of one name."),
        readings: &["duplicate-secret-names"],
    },
    Assumption {
        name: "secret-size",
        area: Area::Secrets,
        assumed: "A value has up to 65535 bytes.",
        source: Source::Documentation,
        evidence: "The limit is given as 64 KiB, which leaves the last byte open.",
        stakes: Stakes::Harmless,
        if_wrong: "Nothing goes wrong: a value of 65536 bytes only gets a warning.",
        probe: Probe::Tries("Stores 65535 bytes, and 65536."),
        readings: &["larger-secrets"],
    },
    Assumption {
        name: "deleted-secrets-linger",
        area: Area::Secrets,
        assumed: "Secrets and versions that await deletion count toward the quotas, and a \
            second delete is refused.",
        source: Source::Guess,
        evidence: "Deleted versions were recorded in `version_count`.",
        stakes: Stakes::Harmless,
        if_wrong: "The move to a fresh secret comes earlier than needed.",
        probe: Probe::Tries(
            "Fills a secret with versions, deletes one and adds one. Deletes a version and a \
            secret twice. The organization's quota is not tried, as that would take it from you.",
        ),
        readings: &["forgiving-quotas", "repeatable-delete"],
    },
    Assumption {
        name: "referenced-secrets-deletable",
        area: Area::Secrets,
        assumed: "A secret can be deleted while a job references it.",
        source: Source::Guess,
        evidence: "A referenced secret was recorded with an empty `used_by`.",
        stakes: Stakes::Harmless,
        if_wrong: "A job is deleted before its secrets. Any other secret is deleted only once \
            no job of its project uses it.",
        probe: Probe::Tries("Deletes one."),
        readings: &["referenced-secrets-stay"],
    },
    Assumption {
        name: "runs-show-variables",
        area: Area::Runs,
        assumed: "A run shows the variables given at its start, and so `TF_RUN_KEY`, in lists \
            too.",
        source: Source::Reports,
        evidence: "Third parties read them there. Recorded runs had none.",
        stakes: Stakes::Promise,
        if_wrong: "Keys and batches are refused. A lost answer to a start fails the apply. A killed apply's \
            run is not picked up: the start that may repeat the work warns.",
        probe: Probe::Tries("Starts a run with a variable, and reads and lists it."),
        readings: &["hidden-variables", "variables-hidden-in-lists"],
    },
    Assumption {
        name: "error-message-is-output",
        area: Area::Runs,
        assumed: "A failed run's `error_message` is the end of its output when the program \
            exited with an error, and only then.",
        source: Source::Reports,
        evidence: "About 2048 characters are reported. Other reasons are not covered.",
        stakes: Stakes::Harmless,
        if_wrong: "Nothing goes wrong: the message is shown unasked only for a run that never began.",
        probe: Probe::Tries(
            "Reads the messages of a run that prints and fails, and of one that prints and \
            times out.",
        ),
        readings: &["output-in-every-error"],
    },
    Assumption {
        name: "retries-keep-the-run",
        area: Area::Runs,
        assumed: "A retry keeps its run, which shows `failed` only after the last attempt. \
            `attempts` counts from 1.",
        source: Source::Documentation,
        evidence: "The states are described so. An older page has a retry follow `failed`, and \
            the rest is implied at best.",
        stakes: Stakes::Trouble,
        if_wrong: "A run with retries left is given 5 s to go on, itself or as a new run with \
            its marker. After that it fails the apply, which says if a retry may still come.",
        probe: Probe::Tries("Reads a failing run with one retry every 0.4 s."),
        readings: &[
            "attempts-from-zero",
            "failed-before-retry",
            "retry-as-new-run",
        ],
    },
    Assumption {
        name: "timeout-fails",
        area: Area::Runs,
        assumed: "A run that reaches its timeout ends as `failed`.",
        source: Source::Guess,
        evidence: "The reason `timeout` exists. Its state is not given.",
        stakes: Stakes::Harmless,
        if_wrong: "Nothing goes wrong: `interrupted` gets the same error.",
        probe: Probe::Tries("Runs `sleep` with a timeout of 10 s."),
        readings: &["timeout-interrupts"],
    },
    Assumption {
        name: "short-queue",
        area: Area::Runs,
        assumed: "A run waits in the queue for some seconds, and no longer.",
        source: Source::Reports,
        evidence: "From 3 to 40 s are reported.",
        stakes: Stakes::Trouble,
        if_wrong: "With a longer wait the apply takes longer: by default each attempt is allowed 15 \
            minutes for it. With a shorter one, rivals under a key or `exclusive` may both begin, \
            and report it.",
        probe: Probe::Tries(
            "Times one run. From 30 s on that differs, and under 2 s it does not hold.",
        ),
        readings: &["long-queue"],
    },
    Assumption {
        name: "run-for-each-replica",
        area: Area::Runs,
        assumed: "A start makes one run for each replica.",
        source: Source::Sdk,
        evidence: "Its answer is a list of runs. No start with replicas was recorded.",
        stakes: Stakes::Trouble,
        if_wrong: "The apply fails with \"Not every replica started\".",
        probe: Probe::Tries("Starts two replicas."),
        readings: &["single-replica"],
    },
    Assumption {
        name: "start-keeps-command",
        area: Area::Runs,
        assumed: "A start that gives only arguments keeps the job's command.",
        source: Source::Guess,
        evidence: "Each is described as replacing the job's. One without the other is not covered.",
        stakes: Stakes::Harmless,
        if_wrong: "Nothing goes wrong: the provider sends the command with the arguments.",
        probe: Probe::Tries("Starts a job with an argument, and reads its run's command."),
        readings: &["args-drop-command"],
    },
    Assumption {
        name: "quota-fails-the-run",
        area: Area::Runs,
        assumed: "Past the quota of runs in parallel a start is accepted, and its run fails with \
            `quota_exceeded` and no time of start.",
        source: Source::Documentation,
        evidence: "The reason is described. Whether such a run has a time of start is not.",
        stakes: Stakes::Harmless,
        if_wrong: "Nothing goes wrong: such a run is judged by its reason alone, and a task whose \
            start is refused for a quota is started again too.",
        probe: Probe::None(
            "It would have to fill your quota, and your own runs would fail meanwhile.",
        ),
        readings: &["refused-runs-start", "quota-refuses-start"],
    },
    Assumption {
        name: "run-quota-listed",
        area: Area::Runs,
        assumed: "IAM lists the quota of runs in parallel, under a name that speaks of jobs and of \
            runs at once. It is 10 or more.",
        source: Source::Guess,
        evidence: "The list exists, and its names are not known. The quota is documented as 10, \
            as 50 once your identity is verified, and elsewhere as 400.",
        stakes: Stakes::Harmless,
        if_wrong: "The doctor's `quota-runs` is not checked. A batch goes slower under a lower quota.",
        probe: Probe::None(
            "The check `quota-runs` reads that list, and says so if it finds no such quota.",
        ),
        readings: &["unlisted-run-quota"],
    },
    Assumption {
        name: "early-stop-refused",
        area: Area::Runs,
        assumed: "Stopping a run that is not yet queued, or has ended, is refused.",
        source: Source::Guess,
        evidence: "Only the stop of a queued run was recorded.",
        stakes: Stakes::Harmless,
        if_wrong: "Nothing goes wrong: the stop is sent again until the run shows it.",
        probe: Probe::Tries("Stops a run just after its start, and again after its end."),
        readings: &["ignored-stop"],
    },
    Assumption {
        name: "stop-sends-sigterm",
        area: Area::Runs,
        assumed: "A program whose run is stopped or times out gets SIGTERM, and some seconds before it is killed.",
        source: Source::Guess,
        evidence: "Kubernetes does so, and a run is `interrupting` before it is `interrupted`.",
        stakes: Stakes::Harmless,
        if_wrong: "The step of a pipeline that is stopped goes on to its end, and no later one starts. The next \
            firing skips, waits for it or stops it, as for any run of a step.",
        probe: Probe::None("No step is doubled or overlaps either way."),
        readings: &["killed-at-once"],
    },
    Assumption {
        name: "secrets-read-for-each-attempt",
        area: Area::Runs,
        assumed: "A run has its plain variables from when it was made, and reads its secrets for each attempt.",
        source: Source::Documentation,
        evidence: "Secrets are read at each run's start. That this means each attempt is the worst case.",
        stakes: Stakes::Harmless,
        if_wrong: "The rotation of an identity's key waits for runs that it need not wait for.",
        probe: Probe::None("The provider is safe either way."),
        readings: &["secrets-read-once"],
    },
    Assumption {
        name: "iam-tags",
        area: Area::Runners,
        assumed: "IAM refuses a tag with a colon.",
        source: Source::Reports,
        evidence: "Third parties met a 400 that gives the pattern.",
        stakes: Stakes::Harmless,
        if_wrong: "Nothing goes wrong: new tags have none, and older ones are still read.",
        probe: Probe::Tries("Gives an application such a tag."),
        readings: &["any-iam-tag"],
    },
    Assumption {
        name: "iam-names-repeat",
        area: Area::Runners,
        assumed: "Two applications or policies may have one name.",
        source: Source::Guess,
        evidence: "Nothing says that names are unique.",
        stakes: Stakes::Trouble,
        if_wrong: "A runner whose name is taken, on any project, fails at `name`.",
        probe: Probe::Tries("Makes two of each."),
        readings: &["unique-iam-names"],
    },
    Assumption {
        name: "keys-need-no-expiry",
        area: Area::Runners,
        assumed: "An API key may have any expiry, or none.",
        source: Source::Reports,
        evidence: "That is so unless the organization caps the life of keys. It is then reported both \
            to refuse a key and to set the expiry itself.",
        stakes: Stakes::Trouble,
        if_wrong: "An expiry that is refused or changed fails the apply at `expires_at`. One \
            that the organization sets unasked shows in that attribute.",
        probe: Probe::Tries(
            "Makes a key with no expiry, for an application that has no rights yet.",
        ),
        readings: &["key-expiry-required", "key-expiry-imposed"],
    },
    Assumption {
        name: "rules-echoed",
        area: Area::Runners,
        assumed: "A rule gives its permission sets back as they were sent, and cannot mix a \
            project's with the organization's.",
        source: Source::Reports,
        evidence: "The order was kept in the few recorded rules. A 400 is reported for a mix.",
        stakes: Stakes::Harmless,
        if_wrong: "Nothing goes wrong: sets are compared in any order, and the plan refuses the \
            organization's.",
        probe: Probe::Tries("Reads a rule of three sets back, and makes a mixed one."),
        readings: &["reordered-permission-sets"],
    },
    Assumption {
        name: "permission-sets-listed",
        area: Area::Runners,
        assumed: "IAM lists every permission set that a rule can grant, with its scope.",
        source: Source::Sdk,
        evidence: "The SDKs have such a list. None was recorded.",
        stakes: Stakes::Trouble,
        if_wrong: "If the list fails, an identity's plan warns, and IAM judges the names in the apply. \
            A set that the list lacks is refused.",
        probe: Probe::Tries(
            "Looks in that list for three sets that a rule has just granted on a project.",
        ),
        readings: &["unlisted-permission-sets"],
    },
    Assumption {
        name: "log-labels",
        area: Area::Logs,
        assumed: "A job's lines have the labels `resource_type` and `job_definition_name`. \
            Each is JSON, with the run's id as `resource_id` and its text, if any, as `message`.",
        source: Source::Reports,
        evidence: "Third parties query them so. Only a container's log was recorded.",
        stakes: Stakes::Trouble,
        if_wrong: "Another label for the name, or plain lines with the id as a label, work too. If \
            no line is found, a warning says so, and the end of a failed run's output comes from \
            the run itself.",
        probe: Probe::Tries("Reads the lines of a run that prints three."),
        readings: &["other-log-labels", "run-id-as-label"],
    },
    Assumption {
        name: "logs-oldest-first",
        area: Area::Logs,
        assumed: "The log host can give the oldest lines first.",
        source: Source::Guess,
        evidence: "Stock Loki can.",
        stakes: Stakes::Trouble,
        if_wrong: "Reading more than 5000 lines from their start fails. `log_lines` in a \
            resource still works.",
        probe: Probe::Tries("Asks for the oldest of those lines."),
        readings: &["backward-logs"],
    },
    Assumption {
        name: "prompt-logs",
        area: Area::Logs,
        assumed: "A line can be read within a moment of being written.",
        source: Source::Guess,
        evidence: "No delay is documented.",
        stakes: Stakes::Trouble,
        if_wrong: "The provider waits about 8 s for late lines, and may miss later ones. No \
            outcome depends on a log.",
        probe: Probe::Tries(
            "Looks for those lines from the run's end on, which differs after 2 s.",
        ),
        readings: &["late-logs"],
    },
];

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use scwjobs_emulator::Reading;

    use super::*;

    #[test]
    fn every_assumption_has_all_its_parts_and_a_name_of_its_own() {
        for each in ASSUMPTIONS {
            let (Probe::Tries(probe) | Probe::None(probe)) = each.probe;
            let sentences = [each.assumed, each.evidence, each.if_wrong, probe];
            assert!(
                sentences.iter().all(|text| text.ends_with('.')),
                "{} lacks a part",
                each.name
            );
            let has_probe = matches!(each.probe, Probe::Tries(_));
            assert!(
                has_probe || each.stakes == Stakes::Harmless,
                "the doctor calls {} harmless",
                each.name
            );
            assert!(!each.readings.is_empty(), "{} has no reading", each.name);
        }
        let names: BTreeSet<_> = ASSUMPTIONS.iter().map(|each| each.name).collect();
        assert_eq!(names.len(), ASSUMPTIONS.len());
    }

    /// The acceptance tests do not compile unless they take the provider through every reading.
    #[test]
    fn every_reading_of_the_emulator_belongs_to_exactly_one_assumption() {
        let mut named: Vec<_> = ASSUMPTIONS
            .iter()
            .flat_map(|each| each.readings)
            .copied()
            .collect();
        let mut existing: Vec<_> = Reading::all().iter().map(Reading::to_string).collect();
        named.sort_unstable();
        existing.sort_unstable();
        assert_eq!(named, existing);
    }
}
