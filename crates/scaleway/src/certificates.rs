//! The certificate authorities that HTTPS trusts: the system's, and those in `SSL_CERT_FILE`.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use rustls::{
    RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};

use crate::environment::Lookup;

/// What became of the file that `SSL_CERT_FILE` names. One that cannot be used is no error until an
/// authority turns out to be missing.
#[derive(Clone, Debug)]
pub enum CertificateFile {
    /// The variable is not set, or is empty.
    Unset,
    /// Its certificates are trusted.
    Loaded(PathBuf),
    /// It holds no PEM certificate.
    Empty(PathBuf),
    /// It cannot be read.
    Unreadable {
        /// As the variable gives it.
        path: PathBuf,
        /// The system's reason.
        cause: Arc<io::Error>,
    },
}

/// What the platform's verifier must be given beside its own roots.
pub struct ExtraRoots {
    pub certificates: Vec<CertificateDer<'static>>,
    pub file: CertificateFile,
}

impl ExtraRoots {
    pub fn load(environment: Lookup<'_>) -> Self {
        let mut certificates = Vec::new();
        let Some(path) = environment("SSL_CERT_FILE").filter(|path| !path.is_empty()) else {
            return Self {
                certificates,
                file: CertificateFile::Unset,
            };
        };
        let path = PathBuf::from(path);
        let file = match read_pem(&path) {
            Ok(found) if found.is_empty() => CertificateFile::Empty(path),
            Ok(found) => {
                certificates = found;
                CertificateFile::Loaded(path)
            }
            Err(cause) => CertificateFile::Unreadable {
                path,
                cause: Arc::new(cause),
            },
        };
        certificates.extend(displaced_system_roots());
        // The verifier skips a malformed root of the system's, but refuses one that it is given.
        certificates.retain(|each| RootCertStore::empty().add(each.clone()).is_ok());
        Self { certificates, file }
    }
}

fn read_pem(path: &Path) -> io::Result<Vec<CertificateDer<'static>>> {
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
