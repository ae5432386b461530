//! Reading what it takes to judge jobs: for each, its triggers and as few of its runs as will do.

use std::{
    collections::{HashMap, HashSet},
    ops::{ControlFlow, RangeInclusive},
};

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use scaleway::{
    Region,
    jobs::Definition,
    runs::{Run, Scope, state},
};
use uuid::Uuid;

use super::{
    Criteria, JobStatus, Overview, Usage, before,
    changes::{Changes, History},
    judge::{self, Case},
    past::Past,
    strip::strip,
    timetable::Timetable,
};
use crate::platform::{During, Platform, Result, note::Note};

/// Enough to reach the rate limit, and few enough that their pages fit in memory together.
const JOBS_AT_ONCE: usize = 8;
const LARGEST_PAGE: usize = 1000;
/// The room on a job's first page for runs that no schedule started.
const OTHER_RUNS: usize = 30;

/// A job, and the region that it is in.
pub type Job = (Region, Definition);

/// Judges the jobs, and gives them in the order of their names. `note_progress` is called after each.
/// One that is deleted meanwhile is left out.
///
/// # Errors
/// If anything cannot be read. No job is ever passed off as healthy for that.
pub async fn check(
    platform: &Platform,
    jobs: Vec<Job>,
    criteria: Criteria,
    note_progress: &(dyn Fn() + Sync),
) -> Result<Vec<JobStatus>> {
    let unfinished = &unfinished_runs(platform, &jobs).await?;
    for_each(
        platform,
        jobs,
        note_progress,
        |platform, job, timetables| async move {
            check_job(&platform, job, timetables, unfinished, criteria).await
        },
    )
    .await
}

/// Like [`check`], for what has become of the jobs' problems over a `span` that lists have caught up with.
///
/// # Errors
/// If anything cannot be read.
pub async fn follow(
    platform: &Platform,
    jobs: Vec<Job>,
    criteria: Criteria,
    span: RangeInclusive<Timestamp>,
) -> Result<Vec<Changes>> {
    let (unfinished, span) = (&unfinished_runs(platform, &jobs).await?, &span);
    for_each(
        platform,
        jobs,
        &|| {},
        |platform, job, mut timetables| async move {
            // It is judged as before and after, or a pass in between would lose track of its problems.
            timetables.splice(..0, Timetable::suspended(&job));
            let reader = RunReader::new(&platform, &job, &timetables, criteria, *span.start());
            let Recent { runs, .. } = reader.read_enough(unfinished).await?;
            let history = History {
                job: &job,
                timetables: &timetables,
                runs: &runs,
                ended: &Note::of(&job).unwrap_or_default().ended,
                criteria,
            };
            Ok(history.changes(platform.id(job.id), span))
        },
    )
    .await
}

/// Like [`check`], for the jobs' schedules and last runs.
///
/// # Errors
/// If anything cannot be read.
pub async fn overview(
    platform: &Platform,
    jobs: Vec<Job>,
    note_progress: &(dyn Fn() + Sync),
) -> Result<Vec<Overview>> {
    for_each(
        platform,
        jobs,
        note_progress,
        |platform, job, timetables| async move {
            let newest = platform
                .client
                .newest_runs(Scope::Job(job.id), &[], 1)
                .await;
            Ok(Overview {
                last_run: newest.during(list_runs_of(&job))?.into_iter().next(),
                id: platform.id(job.id),
                paused_since: Note::pause_of(&job),
                name: job.name,
                at: platform.now(),
                timetables,
            })
        },
    )
    .await
}

async fn for_each<T, Reading: Future<Output = Result<T>>>(
    platform: &Platform,
    mut jobs: Vec<Job>,
    note_progress: &(dyn Fn() + Sync),
    read: impl Fn(Platform, Definition, Vec<Timetable>) -> Reading,
) -> Result<Vec<T>> {
    jobs.sort_by(|(_, a), (_, b)| (&a.name, a.id).cmp(&(&b.name, b.id)));
    let read = &read;
    let read_one = |(place, (region, job)): (usize, Job)| async move {
        let platform = platform.in_region(&region);
        let triggers = platform.client.triggers(job.id).await;
        if triggers
            .as_ref()
            .is_err_and(|error| error.says_job_is_gone())
            && platform
                .look_up_job(job.project_id, job.id)
                .await?
                .found()
                .is_none()
        {
            return Ok(None);
        }
        let triggers = triggers.during(format!("list the triggers of {}", job.name))?;
        let timetables = Timetable::all_of(&job, triggers);
        let found = read(platform, job, timetables).await?;
        note_progress();
        Ok(Some((place, found)))
    };
    let readings = stream::iter(jobs.into_iter().enumerate()).map(read_one);
    let found: Vec<_> = readings
        .buffer_unordered(JOBS_AT_ONCE)
        .try_collect()
        .await?;
    let mut found: Vec<(usize, T)> = found.into_iter().flatten().collect();
    found.sort_by_key(|(place, _)| *place);
    Ok(found.into_iter().map(|(_, found)| found).collect())
}

fn list_runs_of(job: &Definition) -> String {
    format!("list the runs of {}", job.name)
}

/// The unfinished runs by their jobs, however old they are. The quota of parallel runs keeps them to one page.
async fn unfinished_runs(platform: &Platform, jobs: &[Job]) -> Result<HashMap<Uuid, Vec<Run>>> {
    let projects: HashSet<_> = jobs
        .iter()
        .map(|(region, job)| (region, job.project_id))
        .collect();
    let mut by_job: HashMap<Uuid, Vec<Run>> = HashMap::new();
    for (region, project) in projects {
        let client = platform.client.in_region(region);
        let listed = client
            .newest_runs(Scope::Project(project), &state::UNFINISHED, LARGEST_PAGE)
            .await;
        for run in listed.during("list the unfinished runs")? {
            if !run.has_ended() {
                by_job.entry(run.job_definition_id).or_default().push(run);
            }
        }
    }
    Ok(by_job)
}

/// A job's newest runs, with no gap.
#[derive(Default)]
struct Recent {
    /// Oldest first.
    runs: Vec<Past>,
    usage: Usage,
    is_enough: bool,
}

async fn check_job(
    platform: &Platform,
    job: Definition,
    timetables: Vec<Timetable>,
    unfinished: &HashMap<Uuid, Vec<Run>>,
    criteria: Criteria,
) -> Result<JobStatus> {
    let now = platform.now();
    let reader = RunReader::new(platform, &job, &timetables, criteria, now);
    let Recent { runs, usage, .. } = reader.read_enough(unfinished).await?;
    let case = Case::new(criteria, now, &timetables, &runs);
    Ok(JobStatus {
        id: platform.id(job.id),
        at: now,
        paused_since: Note::pause_of(&job),
        problems: case.problems_with(&job),
        past_overlaps: if judge::is_pipeline(&job) {
            Vec::new()
        } else {
            case.past_overlaps()
        },
        name: job.name,
        strip: strip(&runs, criteria.since, now),
        timetables,
        usage,
    })
}

struct RunReader<'a> {
    platform: &'a Platform,
    job: &'a Definition,
    timetables: &'a [Timetable],
    criteria: Criteria,
    /// The earliest moment that is to be judged.
    from: Timestamp,
    now: Timestamp,
    horizon: Timestamp,
}

impl<'a> RunReader<'a> {
    fn new(
        platform: &'a Platform,
        job: &'a Definition,
        timetables: &'a [Timetable],
        criteria: Criteria,
        from: Timestamp,
    ) -> Self {
        Self {
            platform,
            job,
            timetables,
            criteria,
            from,
            now: platform.now(),
            horizon: judge::horizon(timetables, criteria, from),
        }
    }

    /// The newest runs, and the older ones among the `unfinished`.
    async fn read_enough(&self, unfinished: &HashMap<Uuid, Vec<Run>>) -> Result<Recent> {
        let mut recent = self.read(self.likely_count()).await?;
        if !recent.is_enough {
            recent = self.read(LARGEST_PAGE).await?;
        }
        let reached = recent.runs.first().map(|run| run.created_at);
        let unfinished = unfinished.get(&self.job.id).into_iter().flatten();
        let older = unfinished.filter(|run| run.created_at < reached);
        recent
            .runs
            .extend(older.filter_map(|run| Past::of(run, self.job)));
        recent.runs.sort_by_key(|run| run.created_at);
        Ok(recent)
    }

    /// The size of a page that should have all the runs that are needed.
    fn likely_count(&self) -> usize {
        let firings = self
            .timetables
            .iter()
            .map(|each| each.firings(self.horizon, self.now).len());
        let firings: usize = firings.sum();
        LARGEST_PAGE.min(firings + firings / 4 + OTHER_RUNS)
    }

    /// Reads one page, or as many of the largest as it takes.
    async fn read(&self, page_size: usize) -> Result<Recent> {
        let since = before(self.now, self.criteria.since);
        // At the end of the list there is nothing more to need.
        let mut recent = Recent {
            is_enough: true,
            ..Recent::default()
        };
        let visit = |page: Vec<Run>| {
            for run in page.iter().filter(|run| run.created_at >= Some(since)) {
                recent.usage.add(run, self.job, self.now);
            }
            recent
                .runs
                .extend(page.iter().filter_map(|run| Past::of(run, self.job)));
            recent.runs.sort_by_key(|run| run.created_at);
            if self.has_enough(&recent.runs) {
                return ControlFlow::Break(());
            }
            if page_size < LARGEST_PAGE && recent.runs.len() >= page_size {
                recent.is_enough = false;
                return ControlFlow::Break(());
            }
            ControlFlow::Continue(())
        };
        let scope = Scope::Job(self.job.id);
        let scanned = self
            .platform
            .client
            .scan_runs(scope, &[], page_size, visit)
            .await;
        scanned.during(list_runs_of(self.job))?;
        Ok(recent)
    }

    fn has_enough(&self, runs: &[Past]) -> bool {
        runs.first().is_some_and(|oldest| {
            let then = || Vec::from_iter(runs.iter().filter_map(|run| run.as_of(self.from)));
            oldest.created_at < self.horizon
                && Case::new(self.criteria, self.from, self.timetables, &then())
                    .is_decided(oldest.created_at)
        })
    }
}
