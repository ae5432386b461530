//! What to say of an image that cannot be pinned.

use scaleway::{
    NetworkError, Rejection, chain,
    registry::{Error as Cause, Image},
};

use super::Error;
use crate::message::{Audience, Explain, Message, api::rejection_remedy};

const CHECK_THE_HOST: &str =
    "Check that the image's host is a registry, and that no proxy answers in its place.";

impl Explain for Error {
    fn explain(&self, audience: Audience) -> Message {
        let remedy = match &self.source {
            Cause::Connect(error) => return error.explain(audience),
            Cause::Missing => &format!(
                "It was asked for {}. Check its name and its tag, and push it first.",
                Image::split(&self.image).1
            ),
            Cause::Incomplete => {
                "A clean-up of untagged images may have deleted it. Push the image again."
            }
            Cause::Private => {
                "Scaleway pulls private images only from its own registry. Check the name, and make the image public \
                 or push it to rg.<region>.scw.cloud."
            }
            Cause::KeyRefused => {
                "Check the image's name, that the key is valid, and that it has ContainerRegistryReadOnly on the \
                 registry's project."
            }
            Cause::OtherPlatforms(names) if names.is_empty() => {
                "Check that it is a container image, and build it with `--platform linux/amd64`."
            }
            Cause::OtherPlatforms(names) => &format!(
                "It is for {names}, which Scaleway cannot run. Build it with `--platform linux/amd64`."
            ),
            Cause::BadHost => "Check the image's name.",
            Cause::RateLimited => "Try again later, or copy the image to Scaleway's registry.",
            Cause::Status(status) if status.is_server_error() => {
                "The fault is on its side: try again later."
            }
            Cause::WrongDigest => {
                "Check any proxy or mirror on the way to it, and push the image again."
            }
            Cause::Status(_)
            | Cause::Unreadable(_)
            | Cause::BadAddress
            | Cause::Network {
                source: NetworkError::TooLarge(_),
                ..
            } => CHECK_THE_HOST,
            Cause::TooSlow(_) | Cause::Network { .. } => {
                "Check the image's host, the network and that any proxy allows that host, or try again later."
            }
            Cause::Blocked { source, .. } => match **source {
                Rejection::InvalidCertificate { .. } => {
                    "Check the image's host, any proxy, and this machine's clock."
                }
                _ => &rejection_remedy(source, audience),
            },
            Cause::Halted(_) => "Try again.",
        };
        Message::new(
            self.to_string(),
            format!("{}. {remedy}", chain(&self.source)),
        )
        .at("image")
    }
}
