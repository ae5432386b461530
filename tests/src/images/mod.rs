//! `data.scwjobs_image`, against real registries on loopback and against servers that misbehave.

mod faults;
mod key;
#[cfg(target_os = "linux")]
mod tokens;

use crate::harness::{
    registry::{MediaTypes::*, Registry},
    web::{Reply, Visit, Web},
    *,
};

fn lookup(name: &str, image: &str) -> String {
    format!("data \"scwjobs_image\" \"{name}\" {{ image = \"{image}\" }}\n")
}

fn plan(lab: &Lab, image: &str) -> Outcome {
    lab.configure(&lookup("it", image)).run("plan")
}

#[track_caller]
fn pinned(lab: &Lab, image: &str) -> String {
    lab.configure(&lookup("it", image)).apply();
    text(&lab.state("data.scwjobs_image.it")["pinned"]).to_owned()
}

/// The manifest and the configuration of a real image, for a server of the test's own to give out.
#[derive(Clone)]
struct Copy {
    digest: String,
    manifest: String,
    configuration: String,
}

impl Copy {
    fn new(lab: &Lab) -> Self {
        let registry = Registry::start(lab);
        let image = registry.push("app:1", "1");
        Self {
            digest: image.split_once('@').unwrap().1.to_owned(),
            manifest: registry.crane(&["manifest", &image]),
            configuration: registry.crane(&["config", &image]),
        }
    }

    fn answer(&self, visit: &Visit) -> Reply {
        if visit.path.contains("/manifests/") {
            Reply::ok(self.manifest.clone())
        } else {
            Reply::ok(self.configuration.clone())
        }
    }
}

on_both_clis! {
    fn each_kind_of_image_is_pinned_to_the_digest_that_its_tag_names(lab) {
        let registry = Registry::start(&lab);
        let both = ["linux/arm64", "linux/amd64"];
        let pushed = [
            ("oci", registry.push_as("app:oci", "1", "linux/amd64", Oci)),
            ("docker", registry.push_as("app:docker", "1", "linux/amd64", Docker)),
            ("index", registry.push_index("app:index", &both, Oci)),
            ("list", registry.push_index("app:list", &both, Docker)),
            ("attested", registry.push_attested("app:attested")),
            ("latest", registry.push("app:latest", "2")),
        ];
        let mut config = lookup("untagged", &registry.image("app"));
        config += &lookup("tag_and_digest", &pushed[2].1.replace('@', ":oci@"));
        for (tag, _) in &pushed {
            config += &lookup(tag, &registry.image(&format!("app:{tag}")));
        }
        lab.expect_no_write(|| lab.configure(&config).apply());

        let others = [("untagged", pushed[5].1.clone()), ("tag_and_digest", pushed[2].1.clone())];
        for (name, pinned) in pushed.into_iter().chain(others) {
            let digest = pinned.split_once('@').unwrap().1;
            let state = lab.state(&format!("data.scwjobs_image.{name}"));
            assert_has(&state, serde_json::json!({ "pinned": pinned, "digest": digest }));
        }
    }
}

#[test]
fn an_image_that_scaleway_could_not_run_fails_the_plan() {
    let lab = Lab::new();
    let registry = Registry::start(&lab);
    registry.push_as("app:arm", "1", "linux/arm64", Docker);
    let platforms = ["linux/arm64", "windows/amd64", "unknown/unknown"];
    registry.push_index("app:others", &platforms, Oci);
    let index = registry.push_index("app:swept", &["linux/amd64"], Oci);
    let child = registry.crane(&["digest", "--full-ref", "--platform=linux/amd64", &index]);
    registry.crane(&["delete", child.trim()]);

    for (name, cause, remedy) in [
        ("app:absent", "has no such image", "push it first"),
        ("absent:1", "has no such image", "Check its name"),
        (
            "app:arm",
            "It is for linux/arm64,",
            "--platform linux/amd64",
        ),
        (
            "app:others",
            "It is for linux/arm64, windows/amd64, which",
            "--platform linux/amd64",
        ),
        (
            "app:swept",
            "A part of the image is missing",
            "Push the image again",
        ),
        ("App:1", "Invalid image", "lower-case path"),
    ] {
        plan(&lab, &registry.image(name))
            .fails()
            .says(cause)
            .says(remedy);
    }
    plan(&lab, "127.0.0.1:99999/app")
        .fails()
        .says("host or port is not valid");
    plan(&lab, "me:hunter2@127.0.0.1/app")
        .fails()
        .says("Invalid image");
}

#[test]
fn a_plan_asks_for_an_image_once_and_for_no_layer() {
    let lab = Lab::new();
    let copy = Copy::new(&lab);
    let layers =
        serde_json::from_str::<serde_json::Value>(&copy.manifest).unwrap()["layers"].take();
    let web = Web::serve(move |visit| copy.answer(visit));
    let spellings = ["app", "app:latest"].map(|name| format!("{}/{name}", web.address));
    let lookups = (0..30).map(|n| lookup(&format!("n{n}"), &spellings[n % 2]));
    lab.configure(&lookups.collect::<String>()).run("plan").ok();

    let visits = web.take_visits();
    assert_eq!(visits.len(), 2, "{visits:?}");
    assert!(!visits[1].path.contains(text(&layers[0]["digest"])));
}
