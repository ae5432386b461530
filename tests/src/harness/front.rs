//! What can stand between the provider and the emulator: HTTPS, and proxies.

use std::{
    future, io,
    net::{self, SocketAddr},
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    thread,
};

use rustls::{ServerConfig, crypto::aws_lc_rs, pki_types::PrivateKeyDer};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional},
    net::{TcpListener, TcpStream},
    runtime,
    sync::oneshot,
};
use tokio_rustls::TlsAcceptor;

use super::Lab;

/// Serves on loopback until the sender is dropped. Also gives the count of its connections.
fn listen<Served>(
    serve: impl Fn(TcpStream) -> Served + Send + 'static,
) -> (SocketAddr, Arc<AtomicUsize>, oneshot::Sender<()>)
where
    Served: Future<Output = io::Result<()>> + Send + 'static,
{
    let listener = net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let address = listener.local_addr().unwrap();
    let connections = Arc::new(AtomicUsize::new(0));
    let counter = connections.clone();
    let accepting = async move {
        let listener = TcpListener::from_std(listener).unwrap();
        while let Ok((client, _)) = listener.accept().await {
            counter.fetch_add(1, Ordering::SeqCst);
            tokio::spawn(serve(client));
        }
    };
    let (stop, stopped) = oneshot::channel();
    thread::spawn(move || {
        let runtime = runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap();
        runtime.spawn(accepting);
        runtime.block_on(stopped)
    });
    (address, connections, stop)
}

/// HTTPS under a certificate of its own making.
pub struct Front {
    pub url: String,
    /// In PEM.
    pub certificate: String,
    pub connections: Arc<AtomicUsize>,
    address: SocketAddr,
    swallows_next: Arc<AtomicBool>,
    _stop: oneshot::Sender<()>,
}

impl Front {
    /// For `localhost`, before the lab's emulator.
    pub fn before(lab: &Lab) -> Self {
        Self::named(&["localhost"], lab.server_address())
    }

    /// For these hosts, before a server of plain HTTP.
    pub fn named(hosts: &[&str], server: SocketAddr) -> Self {
        let key = rcgen::KeyPair::generate().unwrap();
        let hosts: Vec<_> = hosts.iter().map(ToString::to_string).collect();
        let mut subject = rcgen::CertificateParams::new(hosts).unwrap();
        // Fronts are told apart by their names, as real authorities are.
        let name = format!("{:?}", &key.public_key_raw()[..8]);
        subject
            .distinguished_name
            .push(rcgen::DnType::CommonName, name);
        let certificate = subject.self_signed(&key).unwrap();
        let acceptor = |protocol: &str| {
            let key = PrivateKeyDer::try_from(key.serialize_der()).unwrap();
            let config =
                ServerConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()))
                    .with_safe_default_protocol_versions()
                    .unwrap()
                    .with_no_client_auth();
            let mut config = config
                .with_single_cert(vec![certificate.der().clone()], key)
                .unwrap();
            config.alpn_protocols = vec![protocol.into()];
            TlsAcceptor::from(Arc::new(config))
        };
        let (http1, http2) = (acceptor("http/1.1"), acceptor("h2"));

        let swallows_next = Arc::new(AtomicBool::new(false));
        let swallows = swallows_next.clone();
        let (address, connections, stop) = listen(move |client| {
            let is_swallowed = swallows.swap(false, Ordering::SeqCst);
            let handshake = if is_swallowed {
                http2.accept(client)
            } else {
                http1.accept(client)
            };
            async move {
                let mut client = handshake.await?;
                if is_swallowed {
                    future::pending::<()>().await;
                }
                let mut server = TcpStream::connect(server).await?;
                copy_bidirectional(&mut client, &mut server).await.map(drop)
            }
        });
        Self {
            url: format!("https://localhost:{}", address.port()),
            certificate: certificate.pem(),
            connections,
            address,
            swallows_next,
            _stop: stop,
        }
    }

    /// The next connection agrees on HTTP/2, and then stays open without a word.
    pub fn swallow_next_connection(&self) {
        self.swallows_next.store(true, Ordering::SeqCst);
    }
}

/// A proxy that speaks both SOCKS 5 and HTTP's CONNECT.
pub struct Proxy {
    pub address: SocketAddr,
    pub connections: Arc<AtomicUsize>,
    _stop: oneshot::Sender<()>,
}

const SOCKS5: u8 = 5;

impl Proxy {
    fn serving<Served>(serve: impl Fn(TcpStream) -> Served + Send + 'static) -> Self
    where
        Served: Future<Output = io::Result<()>> + Send + 'static,
    {
        let (address, connections, stop) = listen(serve);
        Self {
            address,
            connections,
            _stop: stop,
        }
    }

    /// Leads every tunnel to `front`, whatever was asked for.
    pub fn to(front: &Front) -> Self {
        let front = front.address;
        Self::serving(move |mut client| async move {
            if first_byte_of_message(&mut client).await? == SOCKS5 {
                let (no_authentication, connected) =
                    ([SOCKS5, 0], [SOCKS5, 0, 0, 1, 0, 0, 0, 0, 0, 0]);
                client.write_all(&no_authentication).await?;
                first_byte_of_message(&mut client).await?;
                client.write_all(&connected).await?;
            } else {
                client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
            }
            let mut front = TcpStream::connect(front).await?;
            copy_bidirectional(&mut client, &mut front).await.map(drop)
        })
    }

    pub fn hanging_up() -> Self {
        Self::serving(|_| future::ready(Ok(())))
    }

    pub fn refusing_every_user() -> Self {
        Self::serving(|mut client| async move {
            if first_byte_of_message(&mut client).await? == SOCKS5 {
                let (password_wanted, refused) = ([SOCKS5, 2], [1, 1]);
                client.write_all(&password_wanted).await?;
                first_byte_of_message(&mut client).await?;
                client.write_all(&refused).await
            } else {
                client
                    .write_all(b"HTTP/1.1 407 Proxy Authentication Required\r\n\r\n")
                    .await
            }
        })
    }
}

/// A client writes each short message of a handshake at once, and then waits for the answer.
async fn first_byte_of_message(client: &mut TcpStream) -> io::Result<u8> {
    let mut message = [0; 1024];
    match client.read(&mut message).await? {
        0 => Err(io::ErrorKind::UnexpectedEof.into()),
        _ => Ok(message[0]),
    }
}
