//! The proxy that requests go through. Its URL may hold a password, so it is never quoted whole.

use hyper_util::client::proxy::matcher::Matcher;
use url::Url;

use crate::{ConnectError, environment::Lookup};

/// The variables that can name the proxy, in the order in which they count. Empty is unset.
const VARIABLES: [&str; 4] = ["HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy"];
const SCHEMES: [&str; 6] = ["http", "https", "socks4", "socks4a", "socks5", "socks5h"];

/// Which proxy the environment asks for.
pub enum Proxy {
    /// No variable names one. On macOS and Windows, the system's settings may.
    System,
    /// `NO_PROXY` exempts every host.
    Never,
    Named {
        variable: &'static str,
        url: Url,
        /// The hosts that are reached directly, as `NO_PROXY` lists them.
        exempt: String,
    },
}

impl Proxy {
    /// Reads the variables.
    ///
    /// # Errors
    /// If what names the proxy is no proxy's URL. It is not gone around.
    pub fn load(environment: Lookup<'_>) -> Result<Self, ConnectError> {
        let given = |name: &str| environment(name).filter(|value| !value.is_empty());
        let named = VARIABLES
            .into_iter()
            .find_map(|name| Some((name, given(name)?)));
        let Some((variable, text)) = named else {
            return Ok(Self::System);
        };
        let exempt = given("NO_PROXY").or(given("no_proxy")).unwrap_or_default();
        if exempt.split(',').any(|host| host.trim() == "*") {
            return Ok(Self::Never);
        }
        match parse(text.trim()) {
            Some(url) => Ok(Self::Named {
                variable,
                url,
                exempt,
            }),
            None => Err(ConnectError::InvalidProxy { variable }),
        }
    }

    pub fn configure(
        &self,
        builder: reqwest::ClientBuilder,
    ) -> reqwest::Result<reqwest::ClientBuilder> {
        Ok(match self {
            Self::System => builder,
            Self::Never => builder.no_proxy(),
            Self::Named { url, exempt, .. } => {
                let proxy = reqwest::Proxy::https(url.clone())?;
                builder.proxy(proxy.no_proxy(reqwest::NoProxy::from_string(exempt)))
            }
        })
    }

    /// Names the proxy on the way to `target`, if there is one, and where it is set.
    pub fn describe(&self, target: &Url) -> Option<String> {
        let matcher = match self {
            Self::System => Matcher::from_system(),
            Self::Never => return None,
            Self::Named { url, exempt, .. } => {
                Matcher::builder().https(url.as_str()).no(exempt).build()
            }
        };
        let source = match self {
            Self::Named { variable, .. } => variable,
            Self::System | Self::Never => "the system's settings",
        };
        let origin = target.origin().ascii_serialization().parse().ok()?;
        // The matcher keeps the user and password apart from this address.
        let address = matcher.intercept(&origin)?.uri().to_string();
        Some(format!(
            "the proxy {}, from {source}",
            address.trim_end_matches('/')
        ))
    }
}

/// A `/`, `?` or `#` in a password would end the host early, and so turn part of it into the host.
fn parse(text: &str) -> Option<Url> {
    let url = if text.contains("://") {
        Url::parse(text)
    } else {
        Url::parse(&format!("http://{text}"))
    };
    url.ok().filter(|url| {
        SCHEMES.contains(&url.scheme())
            && url.has_host()
            && !url[url::Position::BeforePath..].contains('@')
    })
}

/// Whether the cause of a failed connection is that the proxy wants other credentials. The HTTP
/// client keeps the types of these errors to itself, which leaves their text.
pub fn wants_credentials(cause: &str) -> bool {
    [
        "proxy authorization required",
        "credentials not accepted",
        "authentication",
    ]
    .iter()
    .any(|phrase| cause.contains(phrase))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn described(variables: &[(&str, &str)]) -> Result<Option<String>, ConnectError> {
        let api = Url::parse("https://127.0.0.1:1").unwrap();
        let environment = |name: &str| {
            variables
                .iter()
                .find(|(each, _)| *each == name)
                .map(|(_, value)| (*value).to_owned())
        };
        Ok(Proxy::load(&environment)?.describe(&api))
    }

    #[test]
    fn a_proxy_is_read_as_people_write_it() {
        for (variables, expected) in [
            (
                &[("HTTPS_PROXY", ""), ("https_proxy", "gate:3128")][..],
                Some("the proxy http://gate:3128, from https_proxy"),
            ),
            (
                &[("ALL_PROXY", "SOCKS5://me:hunter2@gate:1080/")],
                Some("the proxy socks5://gate:1080, from ALL_PROXY"),
            ),
            (
                &[
                    ("HTTPS_PROXY", "gate:1"),
                    ("NO_PROXY", ""),
                    ("no_proxy", "127.0.0.1"),
                ],
                None,
            ),
            (&[("HTTPS_PROXY", "gate:1"), ("NO_PROXY", "*")], None),
        ] {
            assert_eq!(described(variables).unwrap().as_deref(), expected);
        }
    }

    #[test]
    fn a_password_that_breaks_the_url_is_refused_and_not_quoted() {
        for password in ["hunter2/x", "1234/hunter2", "1234#hunter2", "1234?hunter2"] {
            let error =
                described(&[("HTTPS_PROXY", &format!("http://me:{password}@gate:1"))]).unwrap_err();
            assert!(matches!(
                error,
                ConnectError::InvalidProxy {
                    variable: "HTTPS_PROXY"
                }
            ));
            assert!(!format!("{error} {error:?}").contains("hunter2"));
        }
    }
}
