//! Registries that are down, slow, or answer something else.

use std::{
    net::TcpListener,
    sync::atomic::{AtomicUsize, Ordering},
};

use super::*;

#[test]
fn a_registry_that_misbehaves_fails_the_plan_with_the_cause_and_is_never_quoted() {
    let lab = Lab::new();
    let copy = Copy::new(&lab);
    let other_digest = format!("sha256:{}", "0".repeat(64));
    let stated = other_digest.clone();
    let page = || b"<html>hunter2</html>".to_vec();
    let web = Web::serve(move |visit| {
        let is_blob = visit.path.contains("/blobs/");
        match visit.path.split(['/', '?']).nth(2).unwrap() {
            "limited" => Reply::Whole(429, Vec::new(), page()),
            "broken" => Reply::Whole(503, Vec::new(), page()),
            "teapot" => Reply::Whole(418, Vec::new(), page()),
            "html" => Reply::ok(page()),
            "enormous" => Reply::Endless,
            "circle" => Reply::redirect(visit.path.clone()),
            "elsewhere" => Reply::redirect("file:///hunter2"),
            "basic" => Reply::Whole(
                401,
                vec![("www-authenticate", "Basic realm=\"x\"".into())],
                page(),
            ),
            "no-token" => Reply::challenge("/v2/html"),
            "private" => Reply::challenge("/v2/token"),
            "token" => Reply::ok(r#"{"access_token": "hunter2"}"#),
            "misstated" => {
                let header = ("docker-content-digest", stated.clone());
                Reply::Whole(200, vec![header], copy.manifest.clone().into())
            }
            "altered" if is_blob => Reply::ok(copy.configuration.clone() + " "),
            _ => copy.answer(visit),
        }
    });
    for (name, cause, remedy, requests) in [
        ("limited", "rate limit", "Try again later", 5),
        ("broken", "answered 503", "try again later", 5),
        (
            "teapot",
            "answered 418",
            "Check that the image's host is a registry",
            1,
        ),
        (
            "html",
            "is not a manifest",
            "no proxy answers in its place",
            1,
        ),
        (
            "enormous",
            "larger than 4 MiB",
            "Check that the image's host is a registry",
            1,
        ),
        ("circle", "an address that cannot be used", "Check that", 6),
        (
            "elsewhere",
            "an address that cannot be used",
            "Check that",
            1,
        ),
        ("basic", "is private", "only from its own registry", 1),
        ("no-token", "is not a token", "Check that", 2),
        ("private", "is private", "make the image public", 3),
        (
            "misstated",
            "does not match its SHA-256 digest",
            "Check any proxy",
            1,
        ),
        (
            "altered",
            "does not match its SHA-256 digest",
            "Check any proxy",
            2,
        ),
        (
            &format!("swapped@{other_digest}"),
            "does not match its SHA-256 digest",
            "Check any proxy",
            1,
        ),
    ] {
        let failed = plan(&lab, &format!("{}/{name}", web.address)).fails();
        failed.says(cause).says(remedy).omits("hunter2");
        assert_eq!(web.take_visits().len(), requests, "{name}");
    }
}

#[test]
fn a_registry_that_is_down_is_named() {
    let hanging_up = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = hanging_up.local_addr().unwrap();
    std::thread::spawn(move || hanging_up.incoming().for_each(drop));
    for host in [address.to_string(), "127.0.0.1:1".to_owned()] {
        plan(&Lab::new(), &format!("{host}/app:1"))
            .fails()
            .says(&format!("No usable answer came from http://{host}"))
            .says("Check the image's host");
    }
}

#[test]
fn a_registry_that_stays_silent_is_given_up() {
    let web = Web::serve(|_| Reply::Silence);
    plan(&Lab::new(), &format!("{}/app:1", web.address))
        .fails()
        .says("did not answer within 20s");
}

#[test]
fn a_passing_fault_is_ridden_out() {
    let lab = Lab::new();
    let (copy, count) = (Copy::new(&lab), AtomicUsize::new(0));
    let digest = copy.digest.clone();
    let web = Web::serve(move |visit| match count.fetch_add(1, Ordering::SeqCst) {
        0 => Reply::status(429),
        1 | 3 => Reply::status(502),
        _ => copy.answer(visit),
    });
    let repository = format!("{}/app", web.address);
    assert_eq!(pinned(&lab, &repository), format!("{repository}@{digest}"));
}
