//! A web server on loopback whose every answer the test decides.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

/// A request, as far as tests look at it.
#[derive(Clone, Debug)]
pub struct Visit {
    pub host: String,
    /// With its query.
    pub path: String,
    pub authorization: Option<String>,
    pub body: String,
}

pub enum Reply {
    /// The status, the headers and the body.
    Whole(u16, Vec<(&'static str, String)>, Vec<u8>),
    /// A body that goes on for as long as it is read.
    Endless,
    Silence,
}

impl Reply {
    pub fn ok(body: impl Into<Vec<u8>>) -> Self {
        Self::Whole(200, Vec::new(), body.into())
    }

    pub fn status(status: u16) -> Self {
        Self::Whole(status, Vec::new(), Vec::new())
    }

    pub fn redirect(to: impl Into<String>) -> Self {
        Self::Whole(307, vec![("location", to.into())], Vec::new())
    }

    /// A registry's demand for a token from `realm`.
    pub fn challenge(realm: &str) -> Self {
        let challenge = format!("Bearer realm=\"{realm}\",service=\"registry\"");
        Self::Whole(401, vec![("www-authenticate", challenge)], Vec::new())
    }
}

/// It serves until the tests end.
pub struct Web {
    pub address: SocketAddr,
    visits: Arc<Mutex<Vec<Visit>>>,
}

impl Web {
    pub fn serve(answer: impl Fn(&Visit) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let web = Self {
            address: listener.local_addr().unwrap(),
            visits: Arc::default(),
        };
        let (answer, visits) = (Arc::new(answer), web.visits.clone());
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (answer, visits) = (answer.clone(), visits.clone());
                thread::spawn(move || {
                    let visit = read(&stream)?;
                    visits.lock().unwrap().push(visit.clone());
                    write(&stream, answer(&visit))
                });
            }
        });
        web
    }

    /// Those since the last call.
    pub fn take_visits(&self) -> Vec<Visit> {
        self.visits.lock().unwrap().drain(..).collect()
    }
}

fn read(stream: &TcpStream) -> io::Result<Visit> {
    let mut reader = BufReader::new(stream);
    let lines = (&mut reader).lines().map_while(Result::ok);
    let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let header = |wanted: &str| {
        let mut headers = head.iter().filter_map(|line| line.split_once(": "));
        let (_, value) = headers.find(|(name, _)| name.eq_ignore_ascii_case(wanted))?;
        Some(value.to_owned())
    };
    let path = head.first().and_then(|line| line.split(' ').nth(1));
    let length = header("content-length").and_then(|length| length.parse().ok());
    Ok(Visit {
        body: io::read_to_string(reader.take(length.unwrap_or(0)))?,
        host: header("host").unwrap_or_default(),
        path: path.ok_or(io::ErrorKind::UnexpectedEof)?.to_owned(),
        authorization: header("authorization"),
    })
}

fn write(mut stream: &TcpStream, reply: Reply) -> io::Result<()> {
    match reply {
        Reply::Whole(status, headers, body) => {
            let mut head = format!(
                "HTTP/1.1 {status} \r\nconnection: close\r\ncontent-length: {}\r\n",
                body.len()
            );
            for (name, value) in headers {
                head += &format!("{name}: {value}\r\n");
            }
            stream.write_all(&[head.as_bytes(), b"\r\n", &body].concat())
        }
        Reply::Endless => {
            stream.write_all(b"HTTP/1.1 200 \r\nconnection: close\r\n\r\n")?;
            io::copy(&mut io::repeat(b' '), &mut stream).map(drop)
        }
        Reply::Silence => io::copy(&mut stream, &mut io::sink()).map(drop),
    }
}
