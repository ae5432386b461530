//! The parts of a reference to an image, as Docker reads them.

use url::Url;

use crate::{Region, transport::is_loopback};

const DOCKER_HUB: &str = "registry-1.docker.io";

/// An image, as `[host[:port]/]path[:tag][@digest]`. Two spellings of one image are equal.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Image {
    host: String,
    path: String,
    /// The digest if there is one, and else the tag.
    version: String,
}

impl Image {
    /// Reads a reference, whose grammar is not checked.
    pub fn new(text: &str) -> Self {
        let (repository, version) = Self::split(text);
        let is_host = |first: &str| {
            first.contains(['.', ':']) || first == "localhost" || first != first.to_lowercase()
        };
        let (host, path) = match repository.split_once('/') {
            Some((first, path)) if is_host(first) => (first.to_lowercase(), path),
            _ => (DOCKER_HUB.to_owned(), repository),
        };
        let is_docker_hub = [DOCKER_HUB, "docker.io", "index.docker.io"].contains(&host.as_str());
        Self {
            path: if is_docker_hub && !path.contains('/') {
                format!("library/{path}")
            } else {
                path.to_owned()
            },
            host: if is_docker_hub {
                DOCKER_HUB.to_owned()
            } else {
                host
            },
            version: version.to_owned(),
        }
    }

    /// The repository as it is written, and the digest or else the tag.
    pub fn split(text: &str) -> (&str, &str) {
        let (named, digest) = match text.split_once('@') {
            Some((named, digest)) => (named, Some(digest)),
            None => (text, None),
        };
        let tagged = named.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
        let (repository, tag) = tagged.unwrap_or((named, "latest"));
        (repository, digest.unwrap_or(tag))
    }

    /// The digest if there is one, and else the tag.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// Whether it is named by a digest, and so never changes.
    pub fn has_digest(&self) -> bool {
        self.version.contains(':')
    }

    /// Whether the two differ at most in their versions.
    pub fn shares_repository_with(&self, other: &Self) -> bool {
        self.host == other.host && self.path == other.path
    }

    pub(super) fn path(&self) -> &str {
        &self.path
    }

    /// The registry's address, which is plain HTTP on loopback.
    pub(super) fn registry(&self) -> Option<Url> {
        let url = Url::parse(&format!("http://{}/", self.host)).ok()?;
        if is_loopback(&url) {
            return Some(url);
        }
        Url::parse(&format!("https://{}/", self.host)).ok()
    }

    /// Whether the registry is `rg.<region>.scw.cloud`.
    pub(super) fn is_at_scaleway(&self) -> bool {
        let region = self.host.strip_prefix("rg.");
        let region = region.and_then(|rest| rest.strip_suffix(".scw.cloud"));
        region.is_some_and(|region| region.parse::<Region>().is_ok())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn a_reference_is_read_as_docker_reads_it() {
        let hub = "https://registry-1.docker.io/";
        for (text, registry, path, version) in [
            ("alpine", hub, "library/alpine", "latest"),
            ("docker.io/alpine:3", hub, "library/alpine", "3"),
            ("scaleway/cli:2", hub, "scaleway/cli", "2"),
            (
                "GHCR.io/a/b/c:1@sha256:aa",
                "https://ghcr.io/",
                "a/b/c",
                "sha256:aa",
            ),
            ("host:5000/app", "https://host:5000/", "app", "latest"),
            ("localhost/app:1", "http://localhost/", "app", "1"),
            (
                "[::1]:5000/app@sha256:aa",
                "http://[::1]:5000/",
                "app",
                "sha256:aa",
            ),
        ] {
            let image = Image::new(text);
            let url = image.registry().unwrap();
            assert_eq!(
                (url.as_str(), image.path(), image.version()),
                (registry, path, version)
            );
        }
        assert_eq!(Image::new("host:99999/app").registry(), None);
    }

    #[test]
    fn only_scaleways_own_hosts_are_its_registry() {
        assert!(Image::new("rg.nl-ams.scw.cloud/a/b:1").is_at_scaleway());
        for other in [
            "rg.fr-par.scw.cloud.example.test/a",
            "rg.fr-par.scw.cloud:8443/a",
            "rg.s3.fr-par.scw.cloud/a",
            "org.fr-par.scw.cloud/a",
            "example.test/rg.fr-par.scw.cloud/a",
        ] {
            assert!(!Image::new(other).is_at_scaleway(), "{other}");
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn pinning_keeps_the_repository(text in r"([a-zA-Z.]{1,6}(:[0-9]{1,4})?/)?[a-z]{1,4}(/[a-z]{1,4}){0,2}(:\w{1,4})?(@sha256:a)?") {
            let pinned = Image::new(&format!("{}@sha256:b", Image::split(&text).0));
            prop_assert!(pinned.shares_repository_with(&Image::new(&text)));
            prop_assert_eq!(pinned.version(), "sha256:b");
        }
    }
}
