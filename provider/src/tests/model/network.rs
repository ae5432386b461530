//! The way between the provider and the emulator, on which one request of a command meets a fault.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use http::{Method, Request, Response};
use proptest::{prelude::*, sample::select};
use scaleway::{Client, Transport, TransportError};
use scwjobs_emulator::Emulator;
use serde_json::Value as Json;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::{
    platform::Platform,
    rules::MARKER_VARIABLE,
    run,
    testing::{credentials, platform_over},
    tests::text,
};

/// Long enough for a retry and the next few requests to overtake it.
const LATE: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// It is answered with a 400, and has no effect.
    Refused,
    /// It never arrives.
    Lost,
    /// It takes effect, and the connection closes.
    AnswerLost,
    /// It takes effect, as does every other for that path, and each is answered with a 504.
    EveryAnswerLost,
    /// The connection closes, and it takes effect some seconds later.
    AppliedLate,
    /// From this one on, nothing arrives.
    OutageBefore,
    /// It takes effect, and after it nothing arrives.
    OutageAfter,
    /// The user presses Ctrl-C while it is in flight.
    CtrlC,
    /// Terraform is killed before it leaves.
    KillBefore,
    /// It takes effect, and Terraform is killed before the answer.
    KillAfter,
}

impl Kind {
    pub const ALL: [Self; 10] = [
        Self::Refused,
        Self::Lost,
        Self::AnswerLost,
        Self::EveryAnswerLost,
        Self::AppliedLate,
        Self::OutageBefore,
        Self::OutageAfter,
        Self::CtrlC,
        Self::KillBefore,
        Self::KillAfter,
    ];

    pub fn is_kill(self) -> bool {
        matches!(self, Self::KillBefore | Self::KillAfter)
    }

    /// Whether no retry rides it out, so that a request may fail for it.
    pub fn fails_requests(self) -> bool {
        use Kind::*;
        matches!(
            self,
            Refused | EveryAnswerLost | OutageBefore | OutageAfter | CtrlC
        )
    }

    /// Whether it explains this very error, whatever other processes do.
    pub fn explains(self, error: &run::Error) -> bool {
        use run::Error::*;
        match error {
            Platform(_) | UnreadableJob(_) | StartUnconfirmed { .. } => self.fails_requests(),
            // It could not stop its duplicate.
            StartedTwice {
                source: Some(_), ..
            } => self.cuts_off(),
            // A wait outlasts one refusal.
            Abandoned(_) | Wait { .. } => self.fails_requests() && self != Self::Refused,
            _ => false,
        }
    }

    /// Whether the polls and the stops that come after it may not get through.
    pub fn cuts_off(self) -> bool {
        self.is_kill()
            || matches!(
                self,
                Self::EveryAnswerLost | Self::OutageBefore | Self::OutageAfter
            )
    }
}

/// Which request of a command, from 0. Most are reads, so writes are also counted by themselves.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum At {
    Write(usize),
    Request(usize),
}

#[derive(Clone, Copy, Debug)]
pub struct Fault {
    pub kind: Kind,
    pub at: At,
}

impl Fault {
    pub fn any() -> impl Strategy<Value = Self> {
        let at = prop_oneof![
            3 => (0..4_usize).prop_map(At::Write),
            2 => (0..14_usize).prop_map(At::Write),
            2 => (0..50_usize).prop_map(At::Request),
        ];
        (select(Kind::ALL.to_vec()), at).prop_map(|(kind, at)| Self { kind, at })
    }
}

/// The network during one command.
#[derive(Clone)]
pub struct Network {
    emulator: Emulator,
    fault: Option<Fault>,
    traffic: Arc<Mutex<Traffic>>,
    pub interrupt: CancellationToken,
    pub kill: CancellationToken,
}

#[derive(Default)]
struct Traffic {
    requests: usize,
    writes: usize,
    /// The method and path of the request that met the fault.
    hit: Option<String>,
    /// The markers of the starts that were sent.
    markers: Vec<String>,
}

impl Network {
    pub fn new(emulator: &Emulator, fault: Option<Fault>) -> Self {
        Self {
            emulator: emulator.clone(),
            fault,
            traffic: Arc::default(),
            interrupt: CancellationToken::new(),
            kill: CancellationToken::new(),
        }
    }

    /// What a provider process on this network starts with.
    pub fn platform(&self) -> Platform {
        let credentials = credentials(&self.emulator);
        platform_over(Client::over(self.clone(), &credentials), &self.emulator)
    }

    /// The request that met the fault, if the command got that far.
    pub fn hit(&self) -> Option<String> {
        self.traffic.lock().unwrap().hit.clone()
    }

    /// Whether the run comes from a start that was sent on this network.
    pub fn has_started(&self, run: &Json) -> bool {
        let markers = &self.traffic.lock().unwrap().markers;
        markers
            .iter()
            .any(|marker| run["environment_variables"][MARKER_VARIABLE] == *marker)
    }

    /// What happens to this request, if anything.
    fn fault_for(&self, request: &Request<Vec<u8>>) -> Option<Kind> {
        let Fault { kind, at } = self.fault?;
        let line = format!("{} {}", request.method(), request.uri().path());
        let mut traffic = self.traffic.lock().unwrap();
        if let Some(hit) = &traffic.hit {
            return match kind {
                Kind::EveryAnswerLost if *hit == line => Some(kind),
                Kind::OutageBefore | Kind::OutageAfter => Some(Kind::Lost),
                _ => None,
            };
        }
        let is_write = request.method() != Method::GET;
        let is_hit =
            at == At::Request(traffic.requests) || (is_write && at == At::Write(traffic.writes));
        traffic.requests += 1;
        traffic.writes += usize::from(is_write);
        if !is_hit {
            return None;
        }
        traffic.hit = Some(line);
        Some(kind)
    }

    /// Sends a request, which arrives even if its sender is killed meanwhile.
    fn send(
        &self,
        request: Request<Vec<u8>>,
        delay: Duration,
    ) -> tokio::task::JoinHandle<Response<Vec<u8>>> {
        let emulator = self.emulator.clone();
        tokio::spawn(async move {
            sleep(delay).await;
            emulator.handle(request).await.unwrap()
        })
    }
}

fn answer(status: u16) -> Response<Vec<u8>> {
    let body = br#"{"message": "a fault of the model"}"#;
    Response::builder()
        .status(status)
        .body(body.to_vec())
        .unwrap()
}

#[async_trait]
impl Transport for Network {
    async fn exchange(
        &self,
        request: Request<Vec<u8>>,
    ) -> Result<Response<Vec<u8>>, TransportError> {
        let fault = self.fault_for(&request);
        if request.uri().path().ends_with("/start") {
            let body: Json = serde_json::from_slice(request.body()).unwrap();
            let marker = text(&body["environment_variables"][MARKER_VARIABLE]).to_owned();
            self.traffic.lock().unwrap().markers.push(marker);
        }
        let deliver = |request| async { self.send(request, Duration::ZERO).await.unwrap() };
        match fault {
            None => return Ok(deliver(request).await),
            Some(Kind::Refused) => return Ok(answer(400)),
            Some(Kind::EveryAnswerLost) => {
                deliver(request).await;
                return Ok(answer(504));
            }
            Some(Kind::CtrlC) => {
                self.interrupt.cancel();
                return Ok(deliver(request).await);
            }
            Some(Kind::Lost | Kind::OutageBefore) => {}
            Some(Kind::AnswerLost | Kind::OutageAfter) => drop(deliver(request).await),
            Some(Kind::AppliedLate) => drop(self.send(request, LATE)),
            Some(Kind::KillBefore) => self.kill.cancel(),
            Some(Kind::KillAfter) => {
                drop(self.send(request, Duration::ZERO));
                self.kill.cancel();
            }
        }
        if self.kill.is_cancelled() {
            std::future::pending::<()>().await;
        }
        Err(TransportError::NoAnswer(scaleway::NetworkError::Failed {
            reason: "connection closed".to_owned(),
        }))
    }
}
