//! TLS between gateways. All of them have the same key pair, and accept no other (RFC 7250).

use std::sync::Arc;

use aws_lc_rs::signature::Ed25519KeyPair;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, DistinguishedName, Error,
    PeerIncompatible, ServerConfig, SignatureScheme,
    client::{
        AlwaysResolvesClientRawPublicKeys, Resumption,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    },
    crypto::{
        WebPkiSupportedAlgorithms, aws_lc_rs::default_provider, verify_tls13_signature_with_raw_key,
    },
    pki_types::{
        CertificateDer, PrivatePkcs8KeyDer, ServerName, SubjectPublicKeyInfoDer, UnixTime,
    },
    server::{
        AlwaysResolvesServerRawPublicKeys,
        danger::{ClientCertVerified, ClientCertVerifier},
    },
    sign::CertifiedKey,
    version::TLS13,
};
use tokio_rustls::{TlsAcceptor, TlsConnector};

/// Returns whether a connection that begins with this byte is TLS. No HTTP request begins so.
pub fn is_handshake(first_byte: u8) -> bool {
    first_byte == 0x16
}

pub(crate) struct Tls {
    pub(crate) connector: TlsConnector,
    pub(crate) acceptor: TlsAcceptor,
}

impl Tls {
    pub(crate) fn new(seed: &[u8; 32]) -> Option<Self> {
        let provider = Arc::new(default_provider());
        let private = Ed25519KeyPair::from_seed_unchecked(seed).ok()?.to_pkcs8v1().ok()?;
        let private = PrivatePkcs8KeyDer::from(private.as_ref().to_vec());
        let key = provider.key_provider.load_private_key(private.into()).ok()?;
        let public = key.public_key()?.into_owned();
        let own = Arc::new(CertifiedKey::new(vec![public.to_vec().into()], key));
        let verifier =
            Arc::new(SameKey { public, algorithms: provider.signature_verification_algorithms });

        let mut client = ClientConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(&[&TLS13])
            .ok()?
            .dangerous()
            .with_custom_certificate_verifier(verifier.clone())
            .with_client_cert_resolver(Arc::new(AlwaysResolvesClientRawPublicKeys::new(
                own.clone(),
            )));
        (client.enable_sni, client.resumption) = (false, Resumption::disabled());
        let server = ServerConfig::builder_with_provider(provider)
            .with_protocol_versions(&[&TLS13])
            .ok()?
            .with_client_cert_verifier(verifier)
            .with_cert_resolver(Arc::new(AlwaysResolvesServerRawPublicKeys::new(own)));
        Some(Self { connector: Arc::new(client).into(), acceptor: Arc::new(server).into() })
    }
}

/// Accepts a peer that presents our own public key, and signs the handshake with it.
#[derive(Debug)]
struct SameKey {
    public: SubjectPublicKeyInfoDer<'static>,
    algorithms: WebPkiSupportedAlgorithms,
}

type Verified = Result<HandshakeSignatureValid, Error>;

impl SameKey {
    fn check_key(&self, presented: &CertificateDer<'_>) -> Result<(), Error> {
        if **presented == *self.public {
            Ok(())
        } else {
            Err(CertificateError::UnknownIssuer.into())
        }
    }

    fn check_signature(&self, message: &[u8], signature: &DigitallySignedStruct) -> Verified {
        verify_tls13_signature_with_raw_key(message, &self.public, signature, &self.algorithms)
    }
}

impl ServerCertVerifier for SameKey {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        self.check_key(presented).map(|()| ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Verified {
        Err(PeerIncompatible::Tls12NotOffered.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        _: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Verified {
        self.check_signature(message, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        vec![SignatureScheme::ED25519]
    }

    fn requires_raw_public_keys(&self) -> bool {
        true
    }
}

impl ClientCertVerifier for SameKey {
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        presented: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        self.check_key(presented).map(|()| ClientCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Verified {
        Err(PeerIncompatible::Tls12NotOffered.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        _: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Verified {
        self.check_signature(message, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        vec![SignatureScheme::ED25519]
    }

    fn requires_raw_public_keys(&self) -> bool {
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns whether the client and whether the server has accepted the other.
    async fn handshake(client: &Tls, server: &Tls) -> (bool, bool) {
        let (near, far) = tokio::io::duplex(65_536);
        let name = ServerName::try_from("replica").unwrap();
        let (client, server) =
            tokio::join!(client.connector.connect(name, near), server.acceptor.accept(far));
        (client.is_ok(), server.is_ok())
    }

    #[tokio::test]
    async fn only_gateways_with_the_same_secret_connect() {
        let [one, same, other] = [[1; 32], [1; 32], [2; 32]].map(|seed| Tls::new(&seed).unwrap());
        assert_eq!(handshake(&one, &same).await, (true, true));
        assert_eq!(handshake(&one, &other).await, (false, false));
    }

    #[tokio::test]
    async fn a_client_that_trusts_the_server_is_still_refused_without_the_key() {
        let [ours, other] = [[1; 32], [2; 32]].map(|seed| Tls::new(&seed).unwrap());
        let mut config = ClientConfig::clone(ours.connector.config());
        config.client_auth_cert_resolver =
            other.connector.config().client_auth_cert_resolver.clone();
        let stranger = Tls { connector: Arc::new(config).into(), ..other };
        assert!(!handshake(&stranger, &ours).await.1);
    }
}
