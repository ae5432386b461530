//! Container registries, Scaleway's and any other: what an image's tag names now.
//!
//! The formats are `oci-spec`'s. The requests are made here, since `oci-client` gives its password to whatever token
//! service a registry names, and reads answers of any size.

mod error;
mod image;
mod repository;

use std::time::Duration;

use oci_spec::image::{Arch, Descriptor, ImageIndex, ImageManifest, Os, Platform};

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
            self.check_platform(&mut repository, &manifest.bytes)
                .await?;
            Ok(manifest.digest)
        };
        let timed = tokio::time::timeout(TIME_LIMIT, lookup);
        let outcome = self.clock.race(timed).await?;
        outcome.unwrap_or(Err(Error::TooSlow(TIME_LIMIT)))
    }

    /// Follows indexes down to a manifest for `linux/amd64`, which a registry's clean-up may have deleted.
    async fn check_platform(
        &self,
        repository: &mut Repository<'_>,
        manifest: &[u8],
    ) -> Result<(), Error> {
        let mut others = Vec::new();
        let mut unread: Vec<Descriptor> = Vec::new();
        let mut manifest = manifest.to_vec();
        for _ in 0..MOST_MANIFESTS {
            if let Ok(index) = serde_json::from_slice::<ImageIndex>(&manifest) {
                for entry in index.manifests().iter().rev() {
                    match entry.platform() {
                        Some(platform) if !runs_at_scaleway(platform) => {
                            others.push(platform.clone())
                        }
                        _ => unread.push(entry.clone()),
                    }
                }
            } else {
                match platform_of(repository, &manifest).await? {
                    platform if runs_at_scaleway(&platform) => return Ok(()),
                    platform => others.push(platform),
                }
            }
            let Some(entry) = unread.pop() else { break };
            manifest = repository.read_named(Part::Manifest, &entry).await?;
        }
        let name = |each: &Platform| format!("{}/{}", each.os(), each.architecture());
        let mut names: Vec<String> = others.iter().map(name).collect();
        // An attestation is listed as unknown, and an image may name no platform.
        names.retain(|name| name != "unknown/unknown" && name != "/");
        names.sort();
        names.dedup();
        Err(Error::OtherPlatforms(self.clean(&names.join(", "))))
    }
}

/// A manifest leaves that to its configuration.
async fn platform_of(repository: &mut Repository<'_>, manifest: &[u8]) -> Result<Platform, Error> {
    let manifest: ImageManifest =
        serde_json::from_slice(manifest).map_err(|_| Error::Unreadable("a manifest"))?;
    let configuration = repository.read_named(Part::Blob, manifest.config()).await?;
    serde_json::from_slice(&configuration).map_err(|_| Error::NoImage)
}

fn runs_at_scaleway(platform: &Platform) -> bool {
    *platform.os() == Os::Linux && *platform.architecture() == Arch::Amd64
}
