//! `data.scwjobs_image`.

use async_trait::async_trait;
use plugin::{DataSource, Object, Result, Schema};

use crate::{
    platform::Platform,
    rules,
    terraform::{Attribute, Context, OrFail, platform},
};

static IMAGE: Attribute<String> = Attribute::<String>::required(
    "image",
    "The image, such as `rg.fr-par.scw.cloud/acme/app:main`. Scaleway's registry is asked with the provider's key, \
     which needs `ContainerRegistryReadOnly`. Any other is asked anonymously, and one on loopback over plain HTTP.",
)
.rule(|text| rules::image(text));
static DIGEST: Attribute<String> = Attribute::output(
    "digest",
    "The `sha256:…` that the tag names now: that of its index, if it has one.",
);
static PINNED: Attribute<String> =
    Attribute::output("pinned", "`<repository>@<digest>`, for a job's `image`.");

static SCHEMA: Schema = Schema {
    name: "scwjobs_image",
    version: 0,
    description: "Turns an image's tag into the digest that it names now, so that a new push changes the plan. It fails \
                  if the image is missing, is private elsewhere than at Scaleway, or has nothing for `linux/amd64`. All \
                  that name one image share one lookup in a plan.",
    attributes: &[&IMAGE, &DIGEST, &PINNED],
};

/// `data.scwjobs_image`.
pub struct Image;

#[async_trait]
impl DataSource<Platform> for Image {
    fn schema(&self) -> &'static Schema {
        &SCHEMA
    }

    async fn read(&self, cx: &Context, mut config: Object) -> Result<Object> {
        let pinned = super::pin(&platform(cx)?, &config.get(&IMAGE)?)
            .await
            .or_fail()?;
        config.set(&DIGEST, pinned.digest);
        config.set(&PINNED, pinned.reference);
        Ok(config)
    }
}
