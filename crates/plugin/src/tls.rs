//! Mutual TLS with the one client that started this process.

use std::sync::Arc;

use rcgen::{CertificateParams, KeyPair, PKCS_ECDSA_P256_SHA256};
use rustls::{
    DigitallySignedStruct, DistinguishedName, ServerConfig, SignatureScheme,
    client::danger::HandshakeSignatureValid,
    crypto::{self, WebPkiSupportedAlgorithms, aws_lc_rs},
    pki_types::{
        CertificateDer, PrivatePkcs8KeyDer, UnixTime,
        pem::{self, PemObject},
    },
    server::danger::{ClientCertVerified, ClientCertVerifier},
};
use tokio_rustls::TlsAcceptor;

/// Why mutual TLS cannot be set up.
#[derive(Debug, thiserror::Error)]
pub enum TlsError {
    /// What the CLI passed as its certificate is none.
    #[error("PLUGIN_CLIENT_CERT holds no PEM certificate")]
    ClientCertificate(#[source] pem::Error),
    /// This process's own key or certificate could not be generated.
    #[error("cannot make a certificate")]
    OwnCertificate(#[source] rcgen::Error),
    /// The TLS library refused the key or the protocol versions.
    #[error("cannot configure the server")]
    Configuration(#[source] rustls::Error),
}

/// This process's side of the connection.
pub struct Identity {
    pub acceptor: TlsAcceptor,
    /// The certificate that the acceptor presents, in DER.
    pub certificate: Vec<u8>,
}

impl Identity {
    /// A fresh identity, which accepts the holder of `client_pem` alone.
    pub fn for_client(client_pem: &str) -> Result<Self, TlsError> {
        // Terraform's key is on P-521, which aws-lc can verify and ring cannot.
        let provider = Arc::new(aws_lc_rs::default_provider());
        let verifier = Pinned {
            certificate: CertificateDer::from_pem_slice(client_pem.as_bytes())
                .map_err(TlsError::ClientCertificate)?,
            algorithms: provider.signature_verification_algorithms,
        };
        let (ours, key) = own_certificate().map_err(TlsError::OwnCertificate)?;
        let mut config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(TlsError::Configuration)?
            .with_client_cert_verifier(Arc::new(verifier))
            .with_single_cert(vec![ours.clone()], key.into())
            .map_err(TlsError::Configuration)?;
        config.alpn_protocols = vec![b"h2".to_vec()];
        Ok(Self {
            acceptor: Arc::new(config).into(),
            certificate: ours.to_vec(),
        })
    }
}

/// One command starts several providers, and both sides compute on P-256 far faster than on rcgen's default curve.
fn own_certificate() -> Result<(CertificateDer<'static>, PrivatePkcs8KeyDer<'static>), rcgen::Error>
{
    let key = KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?;
    let certificate = CertificateParams::new(["localhost".to_owned()])?.self_signed(&key)?;
    Ok((certificate.into(), key.into()))
}

/// Accepts one certificate. Terraform's is its own CA, which the stock verifier refuses.
#[derive(Debug)]
struct Pinned {
    certificate: CertificateDer<'static>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ClientCertVerifier for Pinned {
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        end_entity: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Result<ClientCertVerified, rustls::Error> {
        if *end_entity == self.certificate {
            Ok(ClientCertVerified::assertion())
        } else {
            Err(rustls::CertificateError::UnknownIssuer.into())
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
