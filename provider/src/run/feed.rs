//! The one reader of a job's runs for all who wait on it in a process.
//!
//! Polls that come at the same moment share their requests. The feed also knows what a list cannot: the runs that this
//! process has started and no list shows yet, their markers if lists hide those, and how far the list lags.

use std::{
    collections::{HashMap, HashSet},
    ops::ControlFlow,
    sync::Arc,
    time::Duration,
};

use engine::Markers;
use futures::{
    FutureExt,
    future::{BoxFuture, Shared, WeakShared},
};
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use scaleway::{
    Client, Region,
    runs::{Run, Scope, state},
};
use tokio::time::{Instant, sleep};
use uuid::Uuid;

use super::{
    history::{self, FEW, PAGE},
    marker::Marker,
};
use crate::{platform::Platform, rules::MARKER_VARIABLE};

/// How long a poll waits for others to join it. They wake on the same tick.
const GATHERING: Duration = Duration::from_millis(1);
/// Covers runs that are listed a little out of order.
const SLACK: SignedDuration = SignedDuration::from_secs(2);
/// How many of the newest runs are read for the sake of older ones that are still going.
const DEEPEST: usize = 1000;

/// What a poll has to find out.
#[derive(Default)]
pub struct Request {
    /// The list is to show all runs since each of these times. `None` stands for the very first run.
    pub new_since: Vec<Option<Timestamp>>,
    /// The runs that may still change, each with the time at which it was made.
    pub pending: HashMap<Uuid, Option<Timestamp>>,
    /// Further ones that no list has shown yet. If there are many, they wait for the list.
    pub unlisted: HashSet<Uuid>,
    /// Further ones to read by their ids, whatever the list shows.
    pub doubted: HashSet<Uuid>,
}

/// Runs of one job, as they were at one moment.
pub struct Snapshot {
    pub asked_at: Instant,
    /// The same by the server's clock.
    pub server_time: Option<Timestamp>,
    pub listed: Vec<Run>,
    /// Those that were read by their ids.
    pub read: Vec<Run>,
    /// Those that answer 404.
    pub missing: Vec<Uuid>,
}

impl Snapshot {
    /// An empty one, whose requests are about to be sent.
    pub fn begin(client: &Client) -> Self {
        Self {
            asked_at: Instant::now(),
            server_time: client.now(),
            listed: Vec::new(),
            read: Vec::new(),
            missing: Vec::new(),
        }
    }

    pub async fn read_by_id(&mut self, client: &Client, ids: Vec<Uuid>) -> scaleway::Result<()> {
        let runs = history::read(client, &ids).await?;
        let found: HashSet<Uuid> = runs.iter().map(|run| run.id).collect();
        self.missing
            .extend(ids.into_iter().filter(|id| !found.contains(id)));
        self.read.extend(runs);
        Ok(())
    }
}

type Answer = BoxFuture<'static, scaleway::Result<Arc<Snapshot>>>;

/// The latest poll.
struct Round {
    /// `None` once it has been sent.
    request: Arc<Mutex<Option<Request>>>,
    /// It is dropped once nobody waits for it.
    answer: WeakShared<Answer>,
}

#[derive(Default)]
struct Memory {
    round: Option<Round>,
    /// The markers of runs that no list has shown with them.
    markers: HashMap<Uuid, String>,
    /// The runs that this process has started, and no list has shown.
    unlisted: HashSet<Uuid>,
    list_lag: Option<Duration>,
}

#[derive(Default)]
struct Feeds(Mutex<HashMap<(Region, Uuid), SharedMemory>>);

type SharedMemory = Arc<Mutex<Memory>>;

/// A handle on the feed of one job.
pub struct Feed {
    job: Uuid,
    /// It never halts, since a poll serves others too. Work that has begun depends on it, outage or not.
    client: Client,
    memory: SharedMemory,
}

impl Feed {
    /// That of a job in the platform's region.
    pub fn of(platform: &Platform, job: Uuid) -> Self {
        let feeds = platform.singleton::<Feeds>();
        let key = (platform.region().clone(), job);
        let memory = feeds.0.lock().entry(key).or_default().clone();
        Self {
            job,
            client: platform
                .client
                .with_clock(platform.clock().unhalted())
                .ignoring_outages(),
            memory,
        }
    }

    /// Answers the request, together with any others of this moment. The snapshot may hold their runs too.
    pub fn poll(&self, request: Request) -> Shared<Answer> {
        let mut memory = self.memory.lock();
        if let Some(round) = &memory.round
            && let Some(answer) = round.answer.upgrade()
            && let Some(gathered) = &mut *round.request.lock()
        {
            gathered.new_since.extend(request.new_since);
            gathered.pending.extend(request.pending);
            gathered.unlisted.extend(request.unlisted);
            gathered.doubted.extend(request.doubted);
            return answer;
        }
        let request = Arc::new(Mutex::new(Some(request)));
        let (client, job, gathered) = (self.client.clone(), self.job, request.clone());
        let answer = async move {
            sleep(GATHERING).await;
            let request = gathered.lock().take().unwrap_or_default();
            answer(&client, job, request).await.map(Arc::new)
        };
        let answer = answer.boxed().shared();
        memory.round = answer.downgrade().map(|answer| Round { request, answer });
        answer
    }

    /// Records a run that this process has just started.
    pub fn note_start(&self, run: Uuid, marker: String) {
        self.note_marker(run, marker);
        self.memory.lock().unlisted.insert(run);
    }

    /// Records which marker a run has, whether or not the API shows that.
    pub fn note_marker(&self, run: Uuid, marker: String) {
        self.memory.lock().markers.insert(run, marker);
    }

    /// Takes in the runs of a list, and tells what they say of markers.
    pub fn note_listed(&self, runs: &[Run]) -> Markers {
        let mut memory = self.memory.lock();
        let mut markers = Markers::Unknown;
        for run in runs {
            memory.unlisted.remove(&run.id);
            if Marker::on(run).is_some() {
                memory.markers.remove(&run.id);
                markers = Markers::Shown;
            } else if memory.markers.contains_key(&run.id) {
                markers = markers.max(Markers::Hidden);
            }
        }
        markers
    }

    /// The run with its marker, if this process knows that.
    pub fn with_marker(&self, mut run: Run) -> Run {
        if let Some(marker) = self.memory.lock().markers.get(&run.id) {
            run.environment_variables
                .insert(MARKER_VARIABLE.to_owned(), marker.clone());
        }
        run
    }

    /// Reads the runs that this process has started and no list has shown, if `wanted` picks their markers.
    pub async fn read_unlisted(
        &self,
        client: &Client,
        wanted: impl Fn(&str) -> bool,
    ) -> scaleway::Result<Vec<Run>> {
        let ids: Vec<Uuid> = {
            let memory = self.memory.lock();
            let is_wanted = |id: &Uuid| memory.markers.get(id).is_some_and(|marker| wanted(marker));
            memory.unlisted.iter().copied().filter(is_wanted).collect()
        };
        let runs = history::read(client, &ids).await?;
        Ok(runs.into_iter().map(|run| self.with_marker(run)).collect())
    }

    /// How far the list was last seen to lag.
    pub fn list_lag(&self) -> Option<Duration> {
        self.memory.lock().list_lag
    }

    pub fn note_list_lag(&self, lag: Duration) {
        self.memory.lock().list_lag = Some(lag);
    }
}

/// It mostly takes one request, however many runs are awaited.
async fn answer(client: &Client, job: Uuid, mut request: Request) -> scaleway::Result<Snapshot> {
    let mut snapshot = Snapshot::begin(client);
    if !request.new_since.is_empty() || request.pending.len() > FEW {
        snapshot.listed = list_newest(client, job, &mut request).await?;
    }
    if request.pending.len() > FEW {
        // Other runs have long overtaken these. Most are still going, which one list tells.
        let visit = |page: Vec<Run>| {
            let found = page
                .into_iter()
                .filter(|run| request.pending.remove(&run.id).is_some());
            snapshot.listed.extend(found);
            break_if(request.pending.is_empty())
        };
        client
            .scan_runs(Scope::Job(job), &state::UNFINISHED, usize::MAX, visit)
            .await?;
    }
    let mut ids = request.doubted;
    ids.extend(request.pending.into_keys());
    if request.unlisted.len() <= FEW {
        ids.extend(request.unlisted);
    }
    let mut ids = Vec::from_iter(ids);
    ids.sort_unstable();
    snapshot.read_by_id(client, ids).await?;
    Ok(snapshot)
}

/// Lists back to what is new, and further while that saves requests. Takes those that it finds out of the request.
async fn list_newest(
    client: &Client,
    job: Uuid,
    request: &mut Request,
) -> scaleway::Result<Vec<Run>> {
    let awaited = request.pending.len() + request.unlisted.len();
    let mut listed = Vec::new();
    let visit = |page: Vec<Run>| {
        let Some(reached) = page.last().map(|run| run.created_at) else {
            return ControlFlow::Continue(());
        };
        for run in &page {
            request.pending.remove(&run.id);
            request.unlisted.remove(&run.id);
        }
        listed.extend(page);
        let is_passed = |since: &Option<Timestamp>| {
            reached < since.and_then(|time| time.checked_sub(SLACK).ok())
        };
        let older = request
            .pending
            .values()
            .filter(|&&created_at| created_at <= reached);
        break_if(
            request.new_since.iter().all(is_passed)
                && (older.count() <= FEW || listed.len() >= DEEPEST),
        )
    };
    let page_size = PAGE + awaited + awaited / 4;
    client
        .scan_runs(Scope::Job(job), &[], page_size, visit)
        .await?;
    Ok(listed)
}

fn break_if(is_enough: bool) -> ControlFlow<()> {
    if is_enough {
        ControlFlow::Break(())
    } else {
        ControlFlow::Continue(())
    }
}
