//! The certificates that a client trusts and presents.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use rustls::{
    ClientConfig, RootCertStore,
    crypto::aws_lc_rs::default_provider,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};

use crate::{Error, verifier::Verifier};

const MAX_FILE_BYTES: u64 = 4 * 1024 * 1024;

/// The PEM files of a server that needs more than the system's certificate authorities.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Certificates {
    /// Certificate authorities to trust besides the system's.
    pub ca_file: Option<PathBuf>,
    /// The certificate to present, followed by any intermediate ones.
    pub client_cert: Option<PathBuf>,
    /// Its private key, unless that is in the same file.
    pub client_key: Option<PathBuf>,
}

impl Certificates {
    /// Checks that the files can be read, and hold what they should.
    pub fn check(&self) -> Result<(), Error> {
        self.authorities().and(self.identity()).map(drop)
    }

    /// Builds the TLS settings. This reads files.
    pub(crate) fn config(&self) -> Result<ClientConfig, Error> {
        // Loading the system's certificates costs time and memory.
        static DEFAULT: OnceLock<ClientConfig> = OnceLock::new();
        let is_default = *self == Self::default();
        if let Some(config) = DEFAULT.get().filter(|_| is_default) {
            return Ok(config.clone());
        }
        let (provider, failed) = (Arc::new(default_provider()), |it| Error::Setup(format!("{it}")));
        let verifier = Verifier::new(self.authorities()?, provider.clone());
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(failed)?
            // This is how rustls takes any verifier but its own. It checks as the system does.
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier.map_err(failed)?));
        let mut config = match self.identity()? {
            Some((chain, key)) => builder.with_client_auth_cert(chain, key).map_err(|error| {
                Error::Setup(format!(
                    "`client_cert` must be an X.509 v3 certificate that matches its key: {error}"
                ))
            })?,
            None => builder.with_no_client_auth(),
        };
        config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        Ok(if is_default { DEFAULT.get_or_init(|| config).clone() } else { config })
    }

    fn authorities(&self) -> Result<Vec<CertificateDer<'static>>, Error> {
        self.ca_file.as_deref().map_or(Ok(Vec::new()), |file| certificates("ca_file", file))
    }

    fn identity(
        &self,
    ) -> Result<Option<(Vec<CertificateDer<'static>>, PrivateKeyDer<'static>)>, Error> {
        let (cert, (setting, key)) = match (&self.client_cert, &self.client_key) {
            (None, None) => return Ok(None),
            (None, Some(_)) => {
                return Err(Error::Setup("`client_key` needs a `client_cert`".into()));
            }
            (Some(cert), None) => (cert, ("client_cert", cert)),
            (Some(cert), Some(key)) => (cert, ("client_key", key)),
        };
        let chain = certificates("client_cert", cert)?;
        let problem =
            "has no unencrypted private key in PEM format; set `client_key` to a file that has";
        let key = PrivateKeyDer::from_pem_slice(read(setting, key)?.as_bytes())
            .map_err(|_| unusable(setting, key, problem))?;
        Ok(Some((chain, key)))
    }
}

/// Returns the settings for a client that makes no TLS connection. They trust nothing.
pub(crate) fn unused_config() -> Result<ClientConfig, Error> {
    let builder = ClientConfig::builder_with_provider(default_provider().into())
        .with_safe_default_protocol_versions()
        .map_err(|error| Error::Setup(error.to_string()))?;
    Ok(builder.with_root_certificates(RootCertStore::empty()).with_no_client_auth())
}

fn certificates(setting: &str, file: &Path) -> Result<Vec<CertificateDer<'static>>, Error> {
    let found: Result<Vec<_>, _> =
        CertificateDer::pem_slice_iter(read(setting, file)?.as_bytes()).collect();
    let problem = "has no certificate in PEM format; `openssl x509 -in FILE` converts one";
    found.ok().filter(|found| !found.is_empty()).ok_or_else(|| unusable(setting, file, problem))
}

fn read(setting: &str, file: &Path) -> Result<String, Error> {
    let unreadable = |error| unusable(setting, file, &format!("cannot be read: {error}"));
    let found = file.metadata().map_err(unreadable)?;
    if !found.is_file() || found.len() > MAX_FILE_BYTES {
        return Err(unusable(setting, file, "is not a file of up to 4 MiB"));
    }
    let bytes = std::fs::read(file).map_err(unreadable)?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

fn unusable(setting: &str, file: &Path, problem: &str) -> Error {
    Error::Setup(format!("`{setting}` names {}, which {problem}", file.display()))
}
