//! Where the Scaleway key goes. A proxy on loopback leads every host's name to one server of the test's own.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;
use crate::harness::front::{Front, Proxy};

const SCALEWAY: &str = "rg.fr-par.scw.cloud";
const API: &str = "api.scaleway.com";
const OTHER: &str = "registry.example.test";
const TOKENS: &str = "https://api.scaleway.com/registry-internal/v1/regions/fr-par/tokens";
const SCALEWAYS_TOKEN: &str = "Bearer token-of-scaleway";

struct Internet {
    lab: Lab,
    web: Web,
    digest: String,
    /// The header that carries the key.
    login: String,
    _between: (Front, Proxy),
}

impl Internet {
    /// Scaleway's hosts answer as documented, unless `answer` has something else.
    fn new(answer: impl Fn(&Visit) -> Option<Reply> + Send + Sync + 'static) -> Self {
        let mut lab = Lab::new();
        let copy = Copy::new(&lab);
        let key = BASE64_STANDARD.encode(format!("nologin:{}", lab.env["SCW_SECRET_KEY"]));
        let (digest, login) = (copy.digest.clone(), format!("Basic {key}"));
        let valid_login = login.clone();
        let web = Web::serve(move |visit| {
            answer(visit).unwrap_or_else(|| {
                match (visit.host.as_str(), visit.authorization.as_deref()) {
                    (API, Some(given)) if given == valid_login => {
                        Reply::ok(r#"{"token": "token-of-scaleway"}"#)
                    }
                    (API, _) => Reply::status(410),
                    (SCALEWAY, Some(SCALEWAYS_TOKEN)) | (OTHER, _) => copy.answer(visit),
                    _ => Reply::challenge(TOKENS),
                }
            })
        });
        let front = Front::named(&[SCALEWAY, API, OTHER], web.address);
        let proxy = Proxy::to(&front);
        lab.write("ca.pem", &front.certificate);
        lab.set_env("SSL_CERT_FILE", &lab.path("ca.pem").display().to_string());
        lab.set_env("HTTPS_PROXY", &format!("http://{}", proxy.address));
        Self {
            lab,
            web,
            digest,
            login,
            _between: (front, proxy),
        }
    }

    fn plan(&self, host: &str) -> Outcome {
        plan(&self.lab, &format!("{host}/acme/app:1"))
    }

    /// The host of each request so far, with the credentials that it got.
    fn traffic(&self) -> Vec<(String, &'static str)> {
        let got = |visit: &Visit| match visit.authorization.as_deref() {
            None => "",
            Some(SCALEWAYS_TOKEN) => "token",
            Some(header) if header == self.login => "key",
            Some(_) => "another token",
        };
        let visits = self.web.take_visits();
        visits
            .iter()
            .map(|visit| (visit.host.clone(), got(visit)))
            .collect()
    }

    #[track_caller]
    fn expect_traffic(&self, expected: &[(&str, &'static str)]) {
        let expected = expected.iter().map(|&(host, got)| (host.to_owned(), got));
        assert_eq!(self.traffic(), expected.collect::<Vec<_>>());
    }
}

#[test]
fn a_private_image_at_scaleway_is_read_with_the_key_which_no_log_shows() {
    let mut internet = Internet::new(|_| None);
    let image = format!("{SCALEWAY}/acme/app");
    assert_eq!(
        pinned(&internet.lab, &format!("{image}:1")),
        format!("{image}@{}", internet.digest)
    );
    let asked = internet.web.take_visits().remove(1).path;
    assert!(
        asked.ends_with("/tokens?service=registry&scope=repository%3Aacme%2Fapp%3Apull"),
        "{asked}"
    );

    internet.lab.set_env("TF_LOG", "trace");
    let logged = internet
        .plan(SCALEWAY)
        .ok()
        .says("/v2/acme/app/manifests/1");
    let logged = logged
        .omits(&internet.login["Basic ".len()..])
        .omits("token-of-scaleway");
    logged.omits(&internet.lab.env["SCW_SECRET_KEY"]);
    internet.expect_traffic(&[
        (SCALEWAY, ""),
        (API, "key"),
        (SCALEWAY, "token"),
        (SCALEWAY, "token"),
    ]);

    internet.lab.env.remove("TF_LOG");
    internet.lab.restrict_key(&["ServerlessJobsReadOnly"], &[]);
    internet
        .plan(SCALEWAY)
        .fails()
        .says("ContainerRegistryReadOnly");
    internet.lab.env.remove("SSL_CERT_FILE");
    internet
        .plan(SCALEWAY)
        .fails()
        .says("set SSL_CERT_FILE")
        .says("through the proxy");
}

#[test]
fn a_public_image_at_scaleway_is_read_although_the_key_is_refused() {
    let internet = Internet::new(|visit| match (visit.host.as_str(), &visit.authorization) {
        (API, Some(_)) => Some(Reply::status(404)),
        (API, None) => Some(Reply::ok(r#"{"token": "token-of-scaleway"}"#)),
        _ => None,
    });
    internet.plan(SCALEWAY).ok();
}

#[test]
fn another_registry_cannot_have_the_key_sent_by_naming_scaleways_token_service() {
    let internet = Internet::new(|visit| (visit.host == OTHER).then(|| Reply::challenge(TOKENS)));
    internet.plan(OTHER).fails().says("is private");
    internet.expect_traffic(&[(OTHER, ""), (API, "")]);
}

#[test]
fn another_token_service_gets_no_key_even_if_scaleways_registry_names_it() {
    let internet = Internet::new(|visit| match visit.host.as_str() {
        SCALEWAY => Some(Reply::challenge(&format!("https://{OTHER}/{API}"))),
        _ => Some(Reply::ok(r#"{"token": "other"}"#)),
    });
    internet.plan(SCALEWAY).fails().says("is private");
    internet.expect_traffic(&[(SCALEWAY, ""), (OTHER, ""), (SCALEWAY, "another token")]);
}

#[test]
fn the_key_follows_no_redirect_of_the_token_service() {
    let internet = Internet::new(|visit| {
        (visit.host == API).then(|| Reply::redirect(format!("https://{OTHER}/")))
    });
    internet.plan(SCALEWAY).fails();
    internet.expect_traffic(&[(SCALEWAY, ""), (API, "key"), (OTHER, "")]);
}

#[test]
fn the_token_follows_no_redirect_to_the_store_behind_the_registry() {
    let internet = Internet::new(|visit| {
        let is_stored = visit.host == SCALEWAY && visit.path.contains("/blobs/");
        is_stored.then(|| Reply::redirect(format!("https://{OTHER}/stored")))
    });
    internet.plan(SCALEWAY).ok();
    let signing_in = [(SCALEWAY, ""), (API, "key"), (SCALEWAY, "token")];
    internet.expect_traffic(&[&signing_in[..], &[(SCALEWAY, "token"), (OTHER, "")]].concat());
}

#[test]
fn the_challenge_of_a_host_that_a_redirect_leads_to_is_not_answered() {
    let internet = Internet::new(|visit| match visit.host.as_str() {
        SCALEWAY => Some(Reply::redirect(format!("https://{OTHER}/"))),
        _ => Some(Reply::challenge(TOKENS)),
    });
    internet.plan(SCALEWAY).fails().says("answered 401");
    internet.expect_traffic(&[(SCALEWAY, ""), (OTHER, "")]);
}

#[test]
fn a_remote_registry_cannot_lead_to_plain_http_on_this_machine() {
    let local = Web::serve(|_| Reply::status(200));
    let address = format!("http://{}/", local.address);
    let internet = Internet::new(move |visit| match visit.host.as_str() {
        SCALEWAY => Some(Reply::challenge(&address)),
        _ => Some(Reply::redirect(&address)),
    });
    for host in [SCALEWAY, OTHER] {
        internet
            .plan(host)
            .fails()
            .says("an address that cannot be used");
    }
    assert!(local.take_visits().is_empty());
}
