//! Container registries, Scaleway's and any other: what an image's tag names now.
//!
//! The formats are `oci-spec`'s. The requests are made here, since `oci-client` gives its password to whatever token
//! service a registry names, and reads answers of any size.

mod error;
mod image;
mod repository;

use std::{collections::BTreeSet, time::Duration};

use oci_spec::image::{Arch, ImageIndex, ImageManifest, Os, Platform};

use self::repository::{Part, Repository};
pub use self::{error::Error, image::Image};
use crate::Client;

/// For all the requests about one image, with their retries.
const TIME_LIMIT: Duration = Duration::from_secs(20);
/// How many manifests and indexes of one image are read, at most.
const MOST_MANIFESTS: usize = 10;

impl Client {
    /// The digest that `image` names now, an index's if it has one. No layer is downloaded.
    ///
    /// # Errors
    /// Unless the image can be pulled, and has something for `linux/amd64`.
    pub async fn image_digest(&self, image: &Image) -> Result<String, Error> {
        let lookup = async {
            let mut repository = Repository::new(self, image)?;
            let manifest = repository.read(Part::Manifest, image.version()).await?;
            let platforms = platforms(&mut repository, manifest.bytes).await?;
            if platforms.iter().any(runs_at_scaleway) {
                return Ok(manifest.digest);
            }
            Err(Error::OtherPlatforms(self.clean(&names_of(&platforms))))
        };
        let timed = tokio::time::timeout(TIME_LIMIT, lookup);
        let outcome = self.clock.race(timed).await?;
        outcome.unwrap_or(Err(Error::TooSlow(TIME_LIMIT)))
    }
}

/// The platforms under a manifest or an index, until one runs at Scaleway. That one's manifest is read too, since a
/// registry's clean-up may have deleted it.
async fn platforms(
    repository: &mut Repository<'_>,
    mut manifest: Vec<u8>,
) -> Result<Vec<Platform>, Error> {
    let (mut found, mut unread) = (Vec::new(), Vec::new());
    for _ in 0..MOST_MANIFESTS {
        if let Ok(index) = serde_json::from_slice::<ImageIndex>(&manifest) {
            for entry in index.manifests() {
                match entry.platform() {
                    Some(platform) if runs_at_scaleway(platform) => unread.push(entry.clone()),
                    Some(platform) => found.push(platform.clone()),
                    None => unread.insert(0, entry.clone()),
                }
            }
        } else {
            found.extend(platform_of(repository, &manifest).await?);
        }
        match unread.pop() {
            Some(entry) if !found.iter().any(runs_at_scaleway) => {
                manifest = repository.read_named(Part::Manifest, &entry).await?;
            }
            _ => break,
        }
    }
    Ok(found)
}

/// A manifest leaves that to its configuration. A Helm chart's or a signature's has none.
async fn platform_of(
    repository: &mut Repository<'_>,
    manifest: &[u8],
) -> Result<Option<Platform>, Error> {
    let manifest: ImageManifest =
        serde_json::from_slice(manifest).map_err(|_| Error::Unreadable("a manifest"))?;
    let configuration = repository.read_named(Part::Blob, manifest.config()).await?;
    Ok(serde_json::from_slice(&configuration).ok())
}

fn names_of(platforms: &[Platform]) -> String {
    let name = |each: &Platform| format!("{}/{}", each.os(), each.architecture());
    let mut names: BTreeSet<String> = platforms.iter().map(name).collect();
    // An attestation is listed as unknown, and an image may name no platform.
    names.retain(|name| name != "unknown/unknown" && name != "/");
    Vec::from_iter(names).join(", ")
}

fn runs_at_scaleway(platform: &Platform) -> bool {
    *platform.os() == Os::Linux && *platform.architecture() == Arch::Amd64
}
