//! Reading from one repository of a registry: tokens, redirects, retries and digests.

use std::collections::{HashMap, hash_map::Entry};

use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderValue, Request, Response, StatusCode, header};
use oci_spec::image::Descriptor;
use serde::Deserialize;
use url::{Origin, Url};

use super::{Error, Image};
use crate::{
    Client, Secret, Transport, TransportError,
    credentials::process_environment,
    retry,
    transport::{Http, is_loopback},
};

/// The only token service that gets the Scaleway key, and only when Scaleway's registry names it.
const SCALEWAY_TOKEN_SERVICE: &str = "https://api.scaleway.com";
/// The largest manifest that registries have to take.
const LARGEST_ANSWER: usize = 4 << 20;
const MOST_REDIRECTS: usize = 5;
const RETRIES: usize = 4;
const MANIFEST_TYPES: &str = "application/vnd.oci.image.index.v1+json, \
    application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, \
    application/vnd.docker.distribution.manifest.v2+json, */*;q=0.1";

type Answer = Response<Vec<u8>>;

/// What a repository holds.
#[derive(Clone, Copy)]
pub enum Part {
    /// Or an index of them.
    Manifest,
    Blob,
}

pub struct Content {
    pub bytes: Vec<u8>,
    /// That of the bytes.
    pub digest: String,
}

/// A header that goes to one origin, and never follows a redirect away from it.
#[derive(Clone)]
struct Authorization {
    origin: Origin,
    value: HeaderValue,
}

impl Authorization {
    fn new(url: &Url, scheme: &str, credentials: &[u8]) -> Result<Self, Error> {
        let value = HeaderValue::from_bytes(&[scheme.as_bytes(), b" ", credentials].concat());
        let mut value = value.map_err(|_| Error::Unreadable("a token"))?;
        value.set_sensitive(true);
        Ok(Self {
            origin: url.origin(),
            value,
        })
    }
}

/// Services give either field, or both.
#[derive(Deserialize)]
struct Grant {
    token: Option<Secret>,
    access_token: Option<Secret>,
}

pub struct Repository<'a> {
    client: &'a Client,
    image: &'a Image,
    registry: Url,
    /// By their schemes.
    transports: HashMap<String, Http>,
    token: Option<Authorization>,
    has_sent_key: bool,
}

impl<'a> Repository<'a> {
    /// That of `image`. Nothing is sent yet.
    pub fn new(client: &'a Client, image: &'a Image) -> Result<Self, Error> {
        Ok(Self {
            client,
            image,
            registry: image.registry().ok_or(Error::BadHost)?,
            transports: HashMap::new(),
            token: None,
            has_sent_key: false,
        })
    }

    /// Reads what has this tag or digest.
    pub async fn read(&mut self, part: Part, version: &str) -> Result<Content, Error> {
        let folder = match part {
            Part::Manifest => "manifests",
            Part::Blob => "blobs",
        };
        let mut url = self.registry.clone();
        url.set_path(&format!("v2/{}/{folder}/{version}", self.image.path()));

        let (mut from, mut answer) = self.get(&url, self.token.clone()).await?;
        if answer.status() == StatusCode::UNAUTHORIZED && from == self.registry.origin() {
            self.token = Some(self.sign_in(&answer).await?);
            (from, answer) = self.get(&url, self.token.clone()).await?;
        }
        match answer.status() {
            StatusCode::OK => verified(answer, version),
            StatusCode::NOT_FOUND => Err(Error::Missing),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN if from == self.registry.origin() => {
                Err(self.denial())
            }
            status => Err(Error::Status(status)),
        }
    }

    /// Reads what an index or a manifest names.
    pub async fn read_named(&mut self, part: Part, name: &Descriptor) -> Result<Vec<u8>, Error> {
        match self.read(part, name.digest().as_ref()).await {
            Err(Error::Missing) => Err(Error::Incomplete),
            content => Ok(content?.bytes),
        }
    }

    fn denial(&self) -> Error {
        if self.has_sent_key {
            Error::KeyRefused
        } else {
            Error::Private
        }
    }

    /// Gets a token from the service that the registry's `refusal` names.
    async fn sign_in(&mut self, refusal: &Answer) -> Result<Authorization, Error> {
        let (realm, service) = bearer_challenge(refusal).ok_or(Error::Private)?;
        let mut url = self.next_address(&self.registry, &realm)?;
        url.query_pairs_mut()
            .extend_pairs(service.map(|name| ("service", name)))
            .append_pair("scope", &format!("repository:{}:pull", self.image.path()));

        let mut key = None;
        if self.image.is_at_scaleway()
            && url.origin().ascii_serialization() == SCALEWAY_TOKEN_SERVICE
        {
            let login = BASE64_STANDARD.encode([b"nologin:", self.client.key().expose()].concat());
            key = Some(Authorization::new(&url, "Basic", login.as_bytes())?);
            self.has_sent_key = true;
        }
        let (_, mut answer) = self.get(&url, key).await?;
        // Scaleway's answers 404 and 410 too, to a key that it does not accept. A public image needs none.
        if answer.status().is_client_error() && self.has_sent_key {
            (_, answer) = self.get(&url, None).await?;
        }
        if answer.status().is_client_error() {
            return Err(self.denial());
        }
        let grant = serde_json::from_slice::<Grant>(answer.body()).ok();
        let token = grant.and_then(|grant| grant.token.or(grant.access_token));
        let token = token.ok_or(Error::Unreadable("a token"))?;
        Authorization::new(&self.registry, "Bearer", token.expose())
    }

    /// Where a redirect or a challenge at `from` leads. Only a registry on loopback may lead on to plain HTTP there.
    fn next_address(&self, from: &Url, to: &str) -> Result<Url, Error> {
        let url = from.join(to).map_err(|_| Error::BadAddress)?;
        let is_local = url.scheme() == "http" && is_loopback(&url) && is_loopback(&self.registry);
        if url.scheme() == "https" || is_local {
            Ok(url)
        } else {
            Err(Error::BadAddress)
        }
    }

    /// Follows redirects, as to the store behind a registry. Gives the last answer, and who gave it.
    async fn get(
        &mut self,
        url: &Url,
        authorization: Option<Authorization>,
    ) -> Result<(Origin, Answer), Error> {
        let mut url = url.clone();
        for _ in 0..=MOST_REDIRECTS {
            let header = authorization
                .as_ref()
                .filter(|each| each.origin == url.origin());
            let answer = self.retrying(&url, header.map(|each| &each.value)).await?;
            match text_header(&answer, header::LOCATION.as_str()) {
                Some(to) if answer.status().is_redirection() => {
                    url = self.next_address(&url, to)?
                }
                _ => return Ok((url.origin(), answer)),
            }
        }
        Err(Error::BadAddress)
    }

    async fn retrying(
        &mut self,
        url: &Url,
        authorization: Option<&HeaderValue>,
    ) -> Result<Answer, Error> {
        let mut pauses = retry::fault_pauses(RETRIES);
        loop {
            match (self.try_once(url, authorization).await, pauses.next()) {
                (Err(error), Some(pause)) if error.is_transient() => {
                    tracing::warn!(
                        ?pause,
                        "trying the registry again: {}",
                        crate::chain(&error)
                    );
                    self.client.clock.sleep(pause).await?;
                }
                (outcome, _) => return outcome,
            }
        }
    }

    async fn try_once(
        &mut self,
        url: &Url,
        authorization: Option<&HeaderValue>,
    ) -> Result<Answer, Error> {
        let mut request = Request::get(url.as_str()).header(header::ACCEPT, MANIFEST_TYPES);
        if let Some(value) = authorization {
            request = request.header(header::AUTHORIZATION, value);
        }
        let request = request.body(Vec::new()).map_err(|_| Error::BadAddress)?;
        let transport = match self.transports.entry(url.scheme().to_owned()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                place.insert(Http::new(url, &process_environment)?.taking_at_most(LARGEST_ANSWER))
            }
        };
        let answer = transport.exchange(request).await.map_err(|error| {
            let host = transport.route_to(url);
            match self.client.scrubbed(error) {
                TransportError::Blocked(rejection) => Error::Blocked {
                    host,
                    source: Box::new(rejection),
                },
                TransportError::NotSent(source) | TransportError::NoAnswer(source) => {
                    Error::Network { host, source }
                }
            }
        })?;
        let origin = url.origin().ascii_serialization();
        tracing::debug!(
            status = answer.status().as_u16(),
            "GET {origin}{}",
            url.path()
        );
        match answer.status() {
            StatusCode::TOO_MANY_REQUESTS => Err(Error::RateLimited),
            status if status.is_server_error() => Err(Error::Status(status)),
            _ => Ok(answer),
        }
    }
}

fn text_header<'a>(answer: &'a Answer, name: &str) -> Option<&'a str> {
    answer.headers().get(name)?.to_str().ok()
}

/// The realm and the service of the answer's challenge, if it asks for a token.
fn bearer_challenge(answer: &Answer) -> Option<(String, Option<String>)> {
    let headers = answer.headers().get_all(header::WWW_AUTHENTICATE).iter();
    let challenge = headers
        .filter_map(|value| http_auth::parse_challenges(value.to_str().ok()?).ok())
        .flatten()
        .find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"))?;
    let parameter = |wanted: &str| {
        let mut parameters = challenge.params.iter();
        let (_, value) = parameters.find(|(name, _)| name.eq_ignore_ascii_case(wanted))?;
        Some(value.to_unescaped())
    };
    Some((parameter("realm")?, parameter("service")))
}

/// The answer's bytes, if they have the digest that was `asked` for and the one that the registry states.
fn verified(answer: Answer, asked: &str) -> Result<Content, Error> {
    let digest = format!("sha256:{}", hex::encode(digest(&SHA256, answer.body())));
    let asked = Some(asked).filter(|version| version.contains(':'));
    let stated = text_header(&answer, "docker-content-digest");
    let stated = stated.filter(|stated| stated.starts_with("sha256:"));
    if [asked, stated]
        .into_iter()
        .flatten()
        .any(|each| each != digest)
    {
        return Err(Error::WrongDigest);
    }
    Ok(Content {
        bytes: answer.into_body(),
        digest,
    })
}
