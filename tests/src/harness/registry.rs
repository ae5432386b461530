//! A real container registry on loopback, and real images in it.

use std::{collections::BTreeMap, process::Command};

use serde_json::{Value, json};

use super::{Lab, Running, text, wait_until};

pub struct Registry {
    /// With its port.
    pub host: String,
    /// The lab's, for `crane`.
    env: BTreeMap<String, String>,
    layer: String,
    _server: Running,
}

impl Registry {
    /// Starts `crane`'s registry, which lets anybody in.
    pub fn start(lab: &Lab) -> Self {
        let mut serve = lab.command("crane");
        serve.args(["registry", "serve", "--address", "127.0.0.1:0"]);
        Self::served_by(lab, &mut serve, "serving on port ")
    }

    /// Starts a registry that prints its port after `announcement`.
    pub fn served_by(lab: &Lab, serve: &mut Command, announcement: &str) -> Self {
        let server = Running::start(serve);
        let port = || {
            let printed = server.printed();
            let (_, rest) = printed.split_once(announcement)?;
            Some(rest[..rest.find(|c: char| !c.is_ascii_digit())?].to_owned())
        };
        wait_until("the registry listens", || port().is_some());
        lab.write("../layer/hello", "hello");
        let layer = lab.path("../layer.tar").display().to_string();
        let mut tar = lab.command("tar");
        Running::start(tar.args(["-cf", &layer, "-C", "../layer", "hello"]))
            .wait()
            .ok();
        Self {
            host: format!("127.0.0.1:{}", port().unwrap()),
            env: lab.env.clone(),
            layer,
            _server: server,
        }
    }

    /// The whole reference of an image here, such as `app:1`.
    pub fn image(&self, name: &str) -> String {
        format!("{}/{name}", self.host)
    }

    /// Runs `crane`, and gives what it prints.
    #[track_caller]
    pub fn crane(&self, arguments: &[&str]) -> String {
        let mut crane = Command::new("crane");
        crane.env_clear().envs(&self.env).args(arguments);
        Running::start(&mut crane).wait().ok().stdout
    }

    /// Pushes an image for `linux/amd64` whose digest depends on `release`, and gives it by that digest.
    pub fn push(&self, name: &str, release: &str) -> String {
        self.push_as(name, release, "linux/amd64", MediaTypes::Oci)
    }

    pub fn push_as(&self, name: &str, release: &str, platform: &str, types: MediaTypes) -> String {
        let image = self.image(name);
        let base = format!("--oci-empty-base={}", types == MediaTypes::Oci);
        self.crane(&[
            "append",
            &base,
            "--new_layer",
            &self.layer,
            "--new_tag",
            &image,
        ]);
        let label = format!("release={release}");
        let pinned = self.crane(&[
            "mutate",
            &image,
            "--set-platform",
            platform,
            "--label",
            &label,
        ]);
        pinned.trim().to_owned()
    }

    /// Pushes an index with an image for each platform, and gives it by its digest.
    pub fn push_index(&self, name: &str, platforms: &[&str], types: MediaTypes) -> String {
        let push = |platform: &&str| self.push_as(name, name, platform, types);
        let images = platforms.iter().map(push).collect::<Vec<_>>().join(",");
        let base = format!("--docker-empty-base={}", types == MediaTypes::Docker);
        let pinned = self.crane(&[
            "index",
            "append",
            &base,
            "--manifest",
            &images,
            "--tag",
            &self.image(name),
        ]);
        pinned.trim().to_owned()
    }

    /// Pushes an index of an image for `linux/amd64`, with an attestation as BuildKit lists it, and before both an
    /// artifact that names no platform. Gives it by its digest.
    pub fn push_attested(&self, name: &str) -> String {
        let index = self.push_index(
            name,
            &["", "linux/amd64", "unknown/unknown"],
            MediaTypes::Oci,
        );
        let mut index: Value = serde_json::from_str(&self.crane(&["manifest", &index])).unwrap();
        let entries = &mut index["manifests"];
        entries[0].as_object_mut().unwrap().remove("platform");
        entries[2]["annotations"] = json!({
            "vnd.docker.reference.type": "attestation-manifest",
            "vnd.docker.reference.digest": entries[1]["digest"],
        });
        let (repository, tag) = name.split_once(':').unwrap();
        let mut curl = Command::new("curl");
        curl.env_clear().envs(&self.env).args([
            "--fail",
            "--request",
            "PUT",
            "--data",
            &index.to_string(),
        ]);
        curl.args([
            "--header",
            &format!("content-type: {}", text(&index["mediaType"])),
        ]);
        curl.arg(format!(
            "http://{}/v2/{repository}/manifests/{tag}",
            self.host
        ));
        Running::start(&mut curl).wait().ok();
        let digest = self.crane(&["digest", &self.image(name)]);
        self.image(&format!("{repository}@{}", digest.trim()))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum MediaTypes {
    Oci,
    Docker,
}
