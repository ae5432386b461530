//! HTTP on a loopback socket.

use std::any::Any;
use std::net::{self, SocketAddr};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{io, panic};

use http::{Request, Response, StatusCode};
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio::{runtime, select, time};

use crate::exec::Executor;
use crate::{Account, Emulator};

const LARGEST_BODY: usize = 4 << 20;

type Panic = Box<dyn Any + Send>;

/// A listening emulator. Dropping it closes its connections and kills the processes it started.
///
/// If a hook panicked while serving a request, the drop panics in turn, so that a failed
/// assertion is not mistaken for a lost connection.
#[derive(Debug)]
pub struct Server {
    address: SocketAddr,
    account: Account,
    running: Option<(oneshot::Sender<()>, JoinHandle<Option<Panic>>)>,
}

impl Emulator {
    /// Serves HTTP on a thread and runtime of its own, until the [`Server`] is dropped.
    ///
    /// # Errors
    /// If the address is not a loopback one, or cannot be bound.
    pub fn serve(&self, address: SocketAddr) -> io::Result<Server> {
        Server::start(self.clone(), address)
    }
}

impl Server {
    fn start(emulator: Emulator, address: SocketAddr) -> io::Result<Self> {
        if !address.ip().is_loopback() {
            let message = format!("{} is not a loopback address, like 127.0.0.1", address.ip());
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        }
        let listener = net::TcpListener::bind(address)?;
        listener.set_nonblocking(true)?;
        let mut server = Self {
            address: listener.local_addr()?,
            account: emulator.account().clone(),
            running: None,
        };
        emulator.cloud().settings.url = Some(server.url());

        let runtime = runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let listener = {
            let _context = runtime.enter();
            TcpListener::from_std(listener)?
        };
        let (stop, stopped) = oneshot::channel();
        let thread = thread::Builder::new()
            .name("scwjobs-emulator".into())
            .spawn(move || runtime.block_on(run(emulator, listener, stopped)))?;
        server.running = Some((stop, thread));
        Ok(server)
    }

    /// The base URL, with no trailing slash.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The environment variables that point a Scaleway client at this server.
    pub fn env(&self) -> Vec<(&'static str, String)> {
        let account = self.account.clone();
        vec![
            ("SCW_API_URL", self.url()),
            ("SCW_ACCESS_KEY", account.access_key),
            ("SCW_SECRET_KEY", account.secret_key),
            ("SCW_DEFAULT_PROJECT_ID", account.project_id),
            ("SCW_DEFAULT_ORGANIZATION_ID", account.organization_id),
            ("SCW_DEFAULT_REGION", account.region),
        ]
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let Some((stop, thread)) = self.running.take() else {
            return;
        };
        drop(stop);
        if let Ok(Some(payload)) | Err(payload) = thread.join()
            && !thread::panicking()
        {
            panic::resume_unwind(payload);
        }
    }
}

/// Serves until `stopped`. Returns the first panic of a hook.
async fn run(
    emulator: Emulator,
    listener: TcpListener,
    mut stopped: oneshot::Receiver<()>,
) -> Option<Panic> {
    let exec = emulator.cloud().settings.exec;
    let mut executor = Executor::new(emulator.clone());
    let mut connections = JoinSet::new();
    let mut first_panic = None;
    loop {
        select! {
            _ = &mut stopped => break,
            () = executor.step(), if exec => {}
            Some(ended) = connections.join_next() => {
                first_panic = first_panic.or(ended.err().and_then(|it| it.try_into_panic().ok()));
            }
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) => drop(connections.spawn(converse(emulator.clone(), stream))),
                // Probably out of file descriptors: give other connections time to end.
                Err(_) => time::sleep(Duration::from_millis(50)).await,
            },
        }
    }
    connections.abort_all();
    while let Some(ended) = connections.join_next().await {
        first_panic = first_panic.or(ended.err().and_then(|it| it.try_into_panic().ok()));
    }
    executor.shut_down().await;
    first_panic
}

async fn converse(emulator: Emulator, stream: TcpStream) {
    // Neither a socket option that is refused nor a client that leaves concerns the others.
    let _ = stream.set_nodelay(true);
    let service = service_fn(|request| answer(&emulator, request));
    let _ = http1::Builder::new()
        .serve_connection(TokioIo::new(stream), service)
        .await;
}

/// On an error, hyper closes the connection without writing anything.
async fn answer(
    emulator: &Emulator,
    request: Request<Incoming>,
) -> io::Result<Response<Full<Bytes>>> {
    let (head, body) = request.into_parts();
    let body = match Limited::new(body, LARGEST_BODY).collect().await {
        Ok(body) => body.to_bytes().to_vec(),
        Err(error) if error.is::<LengthLimitError>() => {
            let mut response = Response::default();
            *response.status_mut() = StatusCode::PAYLOAD_TOO_LARGE;
            return Ok(response);
        }
        Err(error) => return Err(io::Error::other(error)),
    };
    if let Some(name) = head.uri.path().strip_prefix("/hooks/") {
        show_hook(emulator, name, &body);
        return Ok(Response::default());
    }
    let response = emulator.handle(Request::from_parts(head, body)).await;
    let response = response.ok_or(io::ErrorKind::ConnectionAborted)?;
    Ok(response.map(Full::from))
}

/// `/hooks/<name>` is no part of Scaleway. It stands for a chat or a heartbeat, and shows what it is told.
fn show_hook(emulator: &Emulator, name: &str, body: &[u8]) {
    let message: serde_json::Value = serde_json::from_slice(body).unwrap_or_default();
    if let Some(show) = emulator.shared.follower.lock().as_mut() {
        for line in message["text"].as_str().unwrap_or("requested").lines() {
            show(&format!("hook {name}"), line);
        }
    }
}
