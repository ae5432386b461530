//! Docker's own registry, set up to demand a signed token. Only Linux distributions package it.

use aws_lc_rs::{
    rand::SystemRandom,
    signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair},
};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};

use super::*;

type Issuer = rcgen::CertifiedKey<rcgen::KeyPair>;

/// A JSON Web Token that lets anybody pull from `acme/public`.
fn token(issuer: &Issuer) -> String {
    let access = json!([{ "type": "repository", "name": "acme/public", "actions": ["pull"] }]);
    let parts = [
        json!({ "alg": "ES256", "x5c": [BASE64_STANDARD.encode(issuer.cert.der())] }),
        json!({ "iss": "issuer", "aud": "registry", "exp": u32::MAX, "access": access }),
    ];
    let signed = parts
        .map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()))
        .join(".");
    let key = issuer.signing_key.serialize_der();
    let key = EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, &key).unwrap();
    let signature = key.sign(&SystemRandom::new(), signed.as_bytes()).unwrap();
    format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature))
}

/// Starts the registry on the lab's one store, with this `auth` section.
fn start(lab: &Lab, auth: Value) -> Registry {
    let settings = json!({
        "version": "0.1",
        "storage": { "filesystem": { "rootdirectory": lab.path("../store") } },
        "http": { "addr": "127.0.0.1:0" },
        "auth": auth,
    });
    lab.write("../registry.yml", settings.to_string());
    let mut serve = lab.command("docker-registry");
    serve.args(["serve", "../registry.yml"]);
    Registry::served_by(lab, &mut serve, "listening on 127.0.0.1:")
}

#[test]
fn a_registry_that_demands_a_token_is_asked_anonymously() {
    let lab = Lab::new();
    let open = start(&lab, Value::Null);
    let platforms = ["linux/arm64", "linux/amd64"];
    let pushed = [
        ("oci", open.push("acme/public:oci", "1")),
        (
            "index",
            open.push_index("acme/public:index", &platforms, Oci),
        ),
        (
            "list",
            open.push_index("acme/public:list", &platforms, Docker),
        ),
    ];
    open.push("acme/private:1", "1");

    let signing_key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
    let cert = rcgen::CertificateParams::default()
        .self_signed(&signing_key)
        .unwrap();
    let issuer = Issuer { cert, signing_key };
    lab.write("../issuer.pem", issuer.cert.pem());
    let tokens = Web::serve(move |_| Reply::ok(json!({ "token": token(&issuer) }).to_string()));
    let auth = json!({
        "realm": format!("http://{}/token", tokens.address),
        "service": "registry",
        "issuer": "issuer",
        "rootcertbundle": lab.path("../issuer.pem"),
    });
    let registry = start(&lab, json!({ "token": auth }));

    for (tag, expected) in pushed {
        assert_eq!(
            pinned(&lab, &registry.image(&format!("acme/public:{tag}"))),
            expected.replace(&open.host, &registry.host)
        );
    }
    plan(&lab, &registry.image("acme/public:absent"))
        .fails()
        .says("has no such image");
    plan(&lab, &registry.image("acme/private:1"))
        .fails()
        .says("is private");
    let visits = tokens.take_visits();
    assert_eq!(visits.len(), 8, "one for each command");
    assert!(visits.iter().all(|visit| visit.authorization.is_none()));
}
