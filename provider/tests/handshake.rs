//! The binary as go-plugin's client sees it.

#![cfg(test)]

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    process::{Child, Command, Stdio},
    sync::Arc,
};

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use rcgen::{CertificateParams, KeyPair, PKCS_ECDSA_P521_SHA512};
use rustls::{
    ClientConfig, ClientConnection, RootCertStore, StreamOwned,
    crypto::aws_lc_rs,
    pki_types::{CertificateDer, PrivatePkcs8KeyDer},
    sign::{CertifiedKey, SingleCertAndKey},
};

const COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";

fn provider() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_terraform-provider-scwjobs"));
    command.env_clear().stdout(Stdio::piped());
    command
}

/// A self-signed authority on P-521, as Terraform's is.
fn identity() -> (CertificateDer<'static>, KeyPair) {
    let key = KeyPair::generate_for(&PKCS_ECDSA_P521_SHA512).unwrap();
    let mut parameters = CertificateParams::new(["localhost".to_owned()]).unwrap();
    parameters.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    (parameters.self_signed(&key).unwrap().der().clone(), key)
}

struct Plugin {
    child: Child,
    address: String,
    certificate: CertificateDer<'static>,
}

impl Plugin {
    fn start(client: &CertificateDer<'_>) -> Self {
        let body = base64::prelude::BASE64_STANDARD.encode(client);
        let pem = format!("-----BEGIN CERTIFICATE-----\n{body}\n-----END CERTIFICATE-----\n");
        let mut command = provider();
        command
            .env("TF_PLUGIN_MAGIC_COOKIE", COOKIE)
            .env("PLUGIN_PROTOCOL_VERSIONS", "6,5");
        let (plugin, network) = Self::spawn(command.env("PLUGIN_CLIENT_CERT", pem));
        assert_eq!(network, "tcp");
        plugin
    }

    /// Also gives the kind of its address.
    fn spawn(command: &mut Command) -> (Self, String) {
        let mut child = command.spawn().unwrap();
        let line = first_line(&mut child);
        let fields: Vec<_> = line.trim_end().split('|').collect();
        let plugin = Self {
            child,
            address: fields[3].to_owned(),
            certificate: BASE64_STANDARD_NO_PAD.decode(fields[5]).unwrap().into(),
        };
        assert_eq!([fields[0], fields[1], fields[4]], ["1", "6", "grpc"]);
        (plugin, fields[2].to_owned())
    }

    /// Whether the server speaks HTTP/2 to a client that shows a certificate and signs with a key.
    fn admits(&self, shown: Option<(&CertificateDer<'static>, &KeyPair)>) -> bool {
        let (crypto, mut roots) = (
            Arc::new(aws_lc_rs::default_provider()),
            RootCertStore::empty(),
        );
        roots.add(self.certificate.clone()).unwrap();
        let builder = ClientConfig::builder_with_provider(crypto.clone());
        let builder = builder
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(roots);
        let mut config = match shown {
            None => builder.with_no_client_auth(),
            Some((certificate, key)) => {
                let key = crypto
                    .key_provider
                    .load_private_key(PrivatePkcs8KeyDer::from(key.serialize_der()).into());
                let pair = CertifiedKey::new(vec![certificate.clone()], key.unwrap());
                builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(pair)))
            }
        };
        config.alpn_protocols = vec![b"h2".to_vec()];
        let connection =
            ClientConnection::new(config.into(), "localhost".try_into().unwrap()).unwrap();
        let socket = TcpStream::connect(&self.address).unwrap();
        speaks_http2(StreamOwned::new(connection, socket))
    }
}

fn first_line(child: &mut Child) -> String {
    let mut line = String::new();
    BufReader::new(child.stdout.as_mut().unwrap())
        .read_line(&mut line)
        .unwrap();
    line
}

fn speaks_http2(mut stream: impl Read + Write) -> bool {
    let preface = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
    stream.write_all(preface).is_ok() && stream.read_exact(&mut [0; 9]).is_ok()
}

impl Drop for Plugin {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[test]
fn only_the_holder_of_terraforms_certificate_is_admitted() {
    let ((certificate, key), (other_certificate, other_key)) = (identity(), identity());
    let plugin = Plugin::start(&certificate);
    assert!(plugin.address.starts_with("127.0.0.1:"));
    let _silent = TcpStream::connect(&plugin.address).unwrap();
    assert!(!plugin.admits(None));
    assert!(!plugin.admits(Some((&other_certificate, &other_key))));
    assert!(!plugin.admits(Some((&certificate, &other_key))));
    assert!(plugin.admits(Some((&certificate, &key))));
}

fn without_tls() -> Command {
    let mut command = provider();
    command.env("TF_PLUGIN_MAGIC_COOKIE", COOKIE);
    command
}

#[cfg(not(unix))]
#[test]
fn it_does_not_serve_without_tls() {
    let output = without_tls().output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stdout).contains("unset TF_DISABLE_PLUGIN_TLS"));
}

#[cfg(unix)]
#[test]
fn without_tls_only_its_own_user_can_reach_it() {
    use std::os::unix::{fs::PermissionsExt, net::UnixStream};

    let temporary = tempfile::tempdir().unwrap();
    let (plugin, network) = Plugin::spawn(without_tls().env("TMPDIR", temporary.path()));
    assert_eq!(network, "unix");
    let folder = std::path::Path::new(&plugin.address).parent().unwrap();
    assert_eq!(folder.parent(), Some(temporary.path()));
    let mode = folder.metadata().unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o700);
    assert!(speaks_http2(UnixStream::connect(&plugin.address).unwrap()));
}

#[cfg(unix)]
#[test]
fn it_does_not_serve_with_neither_tls_nor_a_private_socket() {
    let temporary = tempfile::tempdir().unwrap();
    let expect_refusal = |folder: &std::path::Path| {
        let mut child = without_tls().env("TMPDIR", folder).spawn().unwrap();
        let line = first_line(&mut child);
        let is_refused = line.contains("unset TF_DISABLE_PLUGIN_TLS");
        if !is_refused {
            child.kill().unwrap();
        }
        let status = child.wait().unwrap();
        assert!(is_refused, "{line}");
        assert_eq!(status.code(), Some(1));
    };
    expect_refusal(&temporary.path().join("missing"));
    for name in [&"x".repeat(110), "a|b", "a\nb"] {
        let folder = temporary.path().join(name);
        std::fs::create_dir(&folder).unwrap();
        expect_refusal(&folder);
        assert_eq!(folder.read_dir().unwrap().count(), 0);
    }
}

#[test]
fn started_by_hand_it_explains_itself() {
    let output = provider().output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("Terraform starts by itself"));
}
