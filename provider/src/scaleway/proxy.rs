//! The proxy that a request goes through, for the sake of error messages. A proxy's URL may hold
//! a password, so it is never quoted whole.

use http::Uri;
use hyper_util::client::proxy::matcher::Matcher;

use super::credentials::Environment;

/// The variables that can name the proxy for HTTPS, in the order in which they count.
const VARIABLES: [&str; 4] = ["HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy"];

/// The settings that the HTTP client follows, read the way it reads them.
pub struct Proxies {
    matcher: Matcher,
    /// Where the setting comes from.
    source: &'static str,
}

impl Proxies {
    /// # Errors
    /// If the proxy for `api` is one that the HTTP client would go around without a word.
    pub fn load(environment: Environment<'_>, api: &Uri) -> Result<Self, String> {
        let given =
            |name: &'static str| Some((name, environment(name).filter(|value| !value.is_empty())?));
        let setting = VARIABLES.into_iter().find_map(given);
        if let Some((variable, proxy)) = &setting {
            let (_, exempt) = given("NO_PROXY").or(given("no_proxy")).unwrap_or_default();
            let applies = |proxy: &str| {
                let matcher = Matcher::builder()
                    .all(proxy.to_owned())
                    .no(exempt.clone())
                    .build();
                matcher.intercept(api).is_some()
            };
            if applies("http://any-valid-proxy") && !applies(proxy) {
                return Err(format!(
                    "{variable} is not a proxy's URL. Expected a host and a port after http://, \
                     https://, socks5:// or socks5h://, with any password percent-encoded."
                ));
            }
        }
        Ok(Self {
            matcher: Matcher::from_system(),
            source: setting.map_or("the system's settings", |(variable, _)| variable),
        })
    }

    /// Names the proxy on the way to `target`, if there is one, and where it is set.
    pub fn describe(&self, target: &Uri) -> Option<String> {
        let proxy = self.matcher.intercept(target)?;
        let address = proxy.uri().to_string();
        Some(format!(
            "the proxy {}, from {}",
            address.trim_end_matches('/'),
            self.source
        ))
    }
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
