//! Proxies, certificates and connections that go silent. Every server here is on loopback.

use std::sync::atomic::Ordering;

use crate::harness::{
    front::{Front, Proxy},
    *,
};

/// A job to apply over HTTPS, with the front's certificate trusted.
fn over_https() -> (Lab, Front) {
    let mut lab = Lab::new();
    let front = Front::before(&lab);
    lab.set_env("SCW_API_URL", &front.url);
    lab.write("ca.pem", &front.certificate);
    lab.set_env("SSL_CERT_FILE", &lab.path("ca.pem").display().to_string());
    lab.configure(&job(""));
    (lab, front)
}

#[test]
fn an_unknown_authority_fails_at_once_and_names_the_variable_that_adds_it() {
    let (mut lab, front) = over_https();
    lab.write("ca.pem", Front::before(&lab).certificate);
    lab.scwjobs("run --job report")
        .fails()
        .says("SSL_CERT_FILE")
        .omits("Check the network");
    assert_eq!(front.connections.load(Ordering::SeqCst), 1);

    let as_saved_on_windows = format!("\u{feff}{}", front.certificate.replace('\n', "\r\n"));
    lab.write("ca.pem", as_saved_on_windows);
    lab.apply();

    lab.set_env("SCW_API_URL", &front.url.replace("localhost", "127.0.0.1"));
    let before = front.connections.load(Ordering::SeqCst);
    lab.scwjobs("run --job report")
        .fails()
        .says("not valid for name");
    assert_eq!(front.connections.load(Ordering::SeqCst), before + 1);
}

#[test]
fn a_certificate_file_that_cannot_be_used_is_named() {
    let (lab, _front) = over_https();
    lab.write("ca.pem", "not a certificate");
    lab.try_apply()
        .fails()
        .says("SSL_CERT_FILE")
        .says("holds no PEM certificate");
    std::fs::remove_file(lab.path("ca.pem")).unwrap();
    lab.try_apply()
        .fails()
        .says("Cannot read")
        .says("SSL_CERT_FILE");
}

#[test]
fn requests_go_through_a_socks_or_an_http_proxy() {
    for scheme in ["socks5", "socks5h", "http"] {
        let (mut lab, front) = over_https();
        let proxy = Proxy::to(&front);
        lab.set_env("HTTPS_PROXY", &format!("{scheme}://{}", proxy.address));
        lab.apply();
        let tunnels = proxy.connections.load(Ordering::SeqCst);
        assert_eq!(
            tunnels,
            front.connections.load(Ordering::SeqCst),
            "{scheme}"
        );

        lab.set_env("NO_PROXY", "localhost");
        lab.destroy();
        assert_eq!(proxy.connections.load(Ordering::SeqCst), tunnels);
    }
}

#[test]
fn a_proxys_failure_names_the_proxy_without_its_password() {
    let (mut lab, front) = over_https();
    lab.set_env("SCWJOBS_CLOCK_SPEED", "500");
    let mut fails_through = |scheme: &str, proxy: &Proxy| {
        lab.set_env(
            "HTTPS_PROXY",
            &format!("{scheme}://me:hunter2@{}", proxy.address),
        );
        lab.scwjobs("run --job report")
            .fails()
            .omits("hunter2")
            .says("HTTPS_PROXY")
    };
    for scheme in ["socks5", "http"] {
        let broken = Proxy::hanging_up();
        let strict = Proxy::refusing_every_user();
        fails_through(scheme, &broken).says(&format!("the proxy {scheme}://{}", broken.address));
        fails_through(scheme, &strict)
            .says(&format!("{scheme}://{}", strict.address))
            .says("user and password");
        assert_eq!(strict.connections.load(Ordering::SeqCst), 1);
    }
    fails_through("ftp", &Proxy::hanging_up()).says("socks5://");
    assert_eq!(front.connections.load(Ordering::SeqCst), 0);
}

/// Takes the 30 s for which a request is given time.
#[test]
fn a_connection_that_went_silent_is_not_used_again() {
    let (lab, front) = over_https();
    lab.foreign_job("report", serde_json::json!({}));
    front.swallow_next_connection();
    lab.scwjobs("run --job report").ok();
    assert_eq!(lab.run_states(), ["succeeded"]);
}
