//! Reads a database's URL, with its settings for TLS.

use std::{collections::HashMap, net::IpAddr, sync::Arc};

use mcpweave_registry_core::config::{decode_text, read_bytes};
use percent_encoding::percent_decode_str;
use rustls::{
    ClientConfig, RootCertStore,
    crypto::aws_lc_rs::default_provider,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio_postgres::{
    Config,
    config::{Host, SslMode},
};

use crate::{Error, error::reason_of};

/// tokio-postgres refuses these, or some of their values.
const TLS_SETTINGS: [&str; 4] = ["sslmode", "sslrootcert", "sslcert", "sslkey"];

pub(crate) struct Address {
    pub(crate) config: Config,
    tls_settings: HashMap<String, String>,
}

impl Address {
    pub(crate) fn parse(url: &str) -> Result<Self, Error> {
        let (start, query) = url.trim().split_once('?').unwrap_or((url.trim(), ""));
        if !["postgres://", "postgresql://"].iter().any(|scheme| start.starts_with(scheme)) {
            return Err(Error::Address("it must begin with `postgres://`, without quotes".into()));
        }
        let (mut tls_settings, mut others) = (HashMap::new(), Vec::new());
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            match pair.split_once('=').filter(|(name, _)| TLS_SETTINGS.contains(name)) {
                Some((name, value)) => {
                    _ = tls_settings.insert(
                        name.to_owned(),
                        percent_decode_str(value).decode_utf8_lossy().into_owned(),
                    )
                }
                None => others.push(pair),
            }
        }
        // An error could quote the end of such a password, or take it for the host.
        if query.contains('@') && !start.contains('@') || start.matches('@').count() > 1 {
            return Err(Error::Address(
                "in a password or a setting, write `?` as `%3F` and `@` as `%40`".into(),
            ));
        }
        let mut config: Config = format!("{start}?{}", others.join("&"))
            .parse()
            .map_err(|error| Error::Address(reason_of(&error)))?;
        let needs_tls = match tls_settings.get("sslmode").map(String::as_str) {
            None | Some("prefer" | "allow") => !is_local(&config),
            Some("require" | "verify-ca" | "verify-full") => true,
            Some("disable") => false,
            Some(_) => {
                return Err(Error::Address("`sslmode` must be `verify-full` or `disable`".into()));
            }
        };
        config.ssl_mode(if needs_tls { SslMode::Require } else { SslMode::Disable });
        if let Some(password) =
            std::env::var_os("PGPASSWORD").filter(|_| config.get_password().is_none())
        {
            config.password(password.as_encoded_bytes());
        }
        if config.get_application_name().is_none() {
            config.application_name("mcpweave");
        }
        Ok(Self { config, tls_settings })
    }

    /// Returns the first host with its port, for messages.
    pub(crate) fn server(&self) -> String {
        let host = match self.config.get_hosts().first() {
            Some(Host::Tcp(name)) => name.clone(),
            #[cfg(unix)]
            Some(Host::Unix(folder)) => folder.display().to_string(),
            None => "(no host)".to_owned(),
        };
        format!("{host}:{}", self.config.get_ports().first().unwrap_or(&5432))
    }

    pub(crate) fn tls(&self) -> Result<ClientConfig, Error> {
        let invalid = |error: rustls::Error| Error::Address(error.to_string());
        let builder = ClientConfig::builder_with_provider(Arc::new(default_provider()))
            .with_safe_default_protocol_versions()
            .map_err(invalid)?;
        let mut roots = RootCertStore::empty();
        let builder = match self.file("sslrootcert").filter(|file| *file != "system") {
            _ if self.config.get_ssl_mode() == SslMode::Disable => {
                builder.with_root_certificates(roots)
            }
            Some(file) => {
                roots.add_parsable_certificates(certificates("sslrootcert", file)?);
                builder.with_root_certificates(roots)
            }
            None => builder.with_platform_verifier().map_err(invalid)?,
        };
        let Some(file) = self.file("sslcert") else { return Ok(builder.with_no_client_auth()) };
        let key_file = self.file("sslkey").unwrap_or(file);
        let key = PrivateKeyDer::from_pem_file(key_file).map_err(|_| {
            Error::Address(format!(
                "`sslkey` must name an unencrypted key in PEM format, and {key_file} is none"
            ))
        })?;
        builder.with_client_auth_cert(certificates("sslcert", file)?, key).map_err(invalid)
    }

    fn file(&self, setting: &str) -> Option<&str> {
        self.tls_settings.get(setting).map(String::as_str)
    }
}

fn is_local(config: &Config) -> bool {
    let is_loopback = |host: &Host| match host {
        Host::Tcp(name) => {
            name == "localhost" || name.parse().is_ok_and(|address: IpAddr| address.is_loopback())
        }
        #[cfg(unix)]
        Host::Unix(_) => true,
    };
    config.get_hosts().iter().all(is_loopback)
        && config.get_hostaddrs().iter().all(IpAddr::is_loopback)
}

fn certificates(setting: &str, file: &str) -> Result<Vec<CertificateDer<'static>>, Error> {
    let unusable =
        |problem: String| Error::Address(format!("`{setting}` names {file}, which {problem}"));
    let text = read_bytes(file.as_ref()).map_err(|error| unusable(error.to_string()))?;
    let text = decode_text(&text).map_err(|error| unusable(error.to_string()))?;
    let found: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(text.as_bytes()).collect();
    found
        .ok()
        .filter(|all| !all.is_empty())
        .ok_or_else(|| unusable("has no certificate in PEM format".into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tls_is_left_out_only_on_this_machine_or_on_request() {
        for (url, needs_tls) in [
            ("postgres://db.example/x", true),
            ("postgres://db.example/x?sslmode=prefer", true),
            ("postgres://localhost,db.example/x", true),
            ("postgres://localhost/x?hostaddr=192.0.2.1", true),
            ("postgres://localhost/x?sslmode=verify-full", true),
            ("postgres://db.example/x?connect_timeout=3&sslmode=disable", false),
            (" postgresql://[::1]:6432/x\r\n", false),
        ] {
            let mode = Address::parse(url).unwrap().config.get_ssl_mode();
            assert_eq!(mode == SslMode::Require, needs_tls, "{url}");
        }
    }

    #[test]
    fn no_message_has_a_part_of_the_password() {
        for password in ["a?hunter2", "a@hunter2", "a/hunter2", "hunter2%zz", "hunter2"] {
            let url = format!("postgres://user:{password}@db.example/x?unknown=1");
            let without_setting = Address::parse(url.trim_end_matches("?unknown=1"));
            let messages = [Address::parse(&url), without_setting]
                .map(|it| it.map_or_else(|error| error.to_string(), |it| it.server()));
            assert!(!messages.concat().contains("hunter2"), "{messages:?}");
        }
    }
}
