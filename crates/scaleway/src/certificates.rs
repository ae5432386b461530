//! The certificate authorities that HTTPS trusts: the system's, and those in `SSL_CERT_FILE`.

use std::{fs, path::Path};

use rustls::{
    CertificateError, RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};

use crate::credentials::Environment;

const VARIABLE: &str = "SSL_CERT_FILE";

/// What the platform's verifier must be given beside its own roots.
pub struct ExtraRoots {
    pub certificates: Vec<CertificateDer<'static>>,
    /// What to do about an authority that is still unknown.
    advice: String,
}

impl ExtraRoots {
    /// A file that cannot be used is no error until an authority turns out to be missing.
    pub fn load(environment: Environment<'_>) -> Self {
        let Some(path) = environment(VARIABLE).filter(|path| !path.is_empty()) else {
            return Self {
                certificates: Vec::new(),
                advice: format!(
                    "If a proxy inspects your traffic, set {VARIABLE} to a PEM file with its \
                     authority's certificate, which is then trusted beside the system's"
                ),
            };
        };
        let (mut certificates, advice) = match read_pem(Path::new(&path)) {
            Ok(found) if found.is_empty() => (
                found,
                format!("{VARIABLE} names {path}, which holds no PEM certificate"),
            ),
            Ok(found) => (
                found,
                format!("Add that authority's certificate to {path}, which {VARIABLE} names"),
            ),
            Err(error) => (
                Vec::new(),
                format!("Cannot read {path}, which {VARIABLE} names: {error}"),
            ),
        };
        certificates.extend(displaced_system_roots());
        // The verifier skips a malformed root of the system's, but refuses one that it is given.
        certificates.retain(|each| RootCertStore::empty().add(each.clone()).is_ok());
        Self {
            certificates,
            advice,
        }
    }

    /// The cause and the remedy, for a certificate that was refused.
    pub fn explain(&self, flaw: &CertificateError) -> String {
        use CertificateError::{BadSignature, Other, UnknownIssuer};

        match flaw {
            // Mostly a server that presents a self-signed authority's certificate as its own.
            Other(_) => format!(
                "its certificate is refused ({flaw}). A server needs one that an authority has issued, and {VARIABLE} can name that authority's"
            ),
            UnknownIssuer | BadSignature => format!(
                "its certificate is not from a trusted authority ({flaw}). {}",
                self.advice
            ),
            _ => format!(
                "its certificate is refused: {flaw}. Check `api_url` if it is set, any proxy, and this machine's clock"
            ),
        }
    }
}

fn read_pem(path: &Path) -> std::io::Result<Vec<CertificateDer<'static>>> {
    let bytes = fs::read(path)?;
    let pem = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    Ok(CertificateDer::pem_slice_iter(pem).flatten().collect())
}

/// Here the verifier reads `SSL_CERT_FILE` instead of the system's roots, so they are put back.
#[cfg(all(unix, not(target_vendor = "apple")))]
fn displaced_system_roots() -> Vec<CertificateDer<'static>> {
    openssl_probe::candidate_cert_dirs()
        .flat_map(|folder| rustls_native_certs::load_certs_from_paths(None, Some(folder)).certs)
        .collect()
}

#[cfg(not(all(unix, not(target_vendor = "apple"))))]
fn displaced_system_roots() -> Vec<CertificateDer<'static>> {
    Vec::new()
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn the_file_adds_to_the_systems_roots() {
        let own = rcgen::generate_simple_self_signed(["localhost".to_owned()])
            .unwrap()
            .cert;
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, own.pem()).unwrap();

        let roots = ExtraRoots::load(&|_| Some(file.path().display().to_string())).certificates;
        assert_eq!(&roots[0], own.der());
        // A machine that has none of its own cannot show more.
        let has_system_roots = Path::new("/etc/ssl/certs/ca-certificates.crt").exists();
        assert!(roots.len() > 1 || !has_system_roots);
    }
}
