//! Pinning an image: from a tag to the digest that it names now.

mod messages;
pub mod terraform;

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use scaleway::registry::{self, Image};
use tokio::sync::OnceCell;

use crate::platform::Platform;

/// An image by its digest.
#[derive(Clone, Debug)]
pub struct Pinned {
    /// `sha256:` and 64 digits.
    pub digest: String,
    /// `<repository>@<digest>`, with the repository as it was written.
    pub reference: String,
}

/// Why an image cannot be pinned.
#[derive(Debug, thiserror::Error)]
#[error("Cannot use the image {image}")]
pub struct Error {
    image: String,
    source: registry::Error,
}

type Lookup = Arc<OnceCell<Result<String, registry::Error>>>;

/// What this process has been told of each image. So a push in the middle of a plan cannot give its jobs two digests.
#[derive(Default)]
struct Lookups(Mutex<HashMap<Image, Lookup>>);

/// Pins a valid reference to an image.
///
/// # Errors
/// Unless the image can be pulled, and has something for `linux/amd64`.
pub async fn pin(platform: &Platform, text: &str) -> Result<Pinned, Error> {
    let image = Image::new(text);
    let lookups = platform.singleton::<Lookups>();
    let lookup = lookups.0.lock().entry(image.clone()).or_default().clone();
    let digest = lookup.get_or_init(|| platform.client.image_digest(&image));
    let digest = digest.await.clone().map_err(|source| Error {
        image: text.to_owned(),
        source,
    })?;
    let (repository, _) = Image::split(text);
    Ok(Pinned {
        reference: format!("{repository}@{digest}"),
        digest,
    })
}
