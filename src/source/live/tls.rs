//! Configures TLS to accept the same certificates as Go. Clusters that are set up by hand with openssl often have an
//! X.509 version 1 client certificate, or one self-signed certificate as both server and authority.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, InconsistentKeys, RootCertStore, SignatureScheme,
};

use super::credential::Credential;
use super::endpoint::Endpoint;
use crate::model::Text;

pub fn config(
    Endpoint { url, proxy, cluster, user }: &Endpoint,
    credential: &Credential,
) -> Result<ClientConfig, Text> {
    #[expect(deprecated, reason = "kube uses ring too, and rustls panics when it has two providers to choose from")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let uses_tls = proxy.iter().chain([url]).any(|url| url.scheme_str() == Some("https"));
    let trust = match cluster.authority()? {
        _ if !uses_tls || cluster.insecure_skip_tls_verify == Some(true) => None,
        Some(bundle) => Some(bundle_trust(&bundle, &provider)?),
        None => Some(system_trust(&provider)?),
    };
    let verifier = Verifier { trust, schemes: provider.signature_verification_algorithms.supported_schemes() };
    let builder = ClientConfig::builder_with_provider(Arc::clone(&provider))
        .with_safe_default_protocol_versions()
        .map_err(|error| error.to_string())?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let identity = match credential.client_key_data.get() {
        Some(key) => Some([credential.client_certificate_data.0.as_str(), key].map(|pem| pem.as_bytes().to_vec())),
        None => user.identity()?,
    };
    let Some([certificate, key]) = identity else { return Ok(builder.with_no_client_auth()) };
    let resolver = SingleCertAndKey::from(certified_key(&certificate, &key, &provider)?);
    Ok(builder.with_client_cert_resolver(Arc::new(resolver)))
}

/// As in Go, anything in a bundle that is not a certificate is skipped.
fn certificates(pem: &[u8]) -> Vec<CertificateDer<'static>> {
    CertificateDer::pem_slice_iter(pem).flatten().collect()
}

fn bundle_trust(bundle: &[u8], provider: &Arc<CryptoProvider>) -> Result<Trust, Text> {
    let (pinned, mut roots) = (certificates(bundle), RootCertStore::empty());
    roots.add_parsable_certificates(pinned.iter().cloned());
    let chains = WebPkiServerVerifier::builder_with_provider(roots.into(), Arc::clone(provider)).build();
    Ok(Trust { chains: chains.map_err(|_| "its certificate authority holds no certificate")?, pinned })
}

fn system_trust(provider: &Arc<CryptoProvider>) -> Result<Trust, Text> {
    let chains = rustls_platform_verifier::Verifier::new(Arc::clone(provider));
    let chains =
        chains.map_err(|error| format!("it names no certificate authority, and the system has none: {error}"))?;
    Ok(Trust { chains: Arc::new(chains), pinned: Vec::new() })
}

fn certified_key(certificate: &[u8], key: &[u8], provider: &CryptoProvider) -> Result<CertifiedKey, Text> {
    let key = PrivateKeyDer::from_pem_slice(key).ok().and_then(|key| provider.key_provider.load_private_key(key).ok());
    let key = key.ok_or("its client key cannot be used: it must be unencrypted PEM, of RSA with 2048 to 4096 bits, P-256, P-384 or Ed25519")?;
    let pair = CertifiedKey::new(certificates(certificate), key);
    match pair.keys_match() {
        Err(Error::NoCertificatesPresented) => Err("its client certificate cannot be used: it is not PEM".into()),
        Err(Error::InconsistentKeys(InconsistentKeys::KeyMismatch)) => {
            Err("its client key does not belong to its client certificate".into())
        }
        // rustls cannot parse a version 1 certificate, but only the server has to.
        _ => Ok(pair),
    }
}

#[derive(Debug)]
struct Trust {
    chains: Arc<dyn ServerCertVerifier>,
    /// The authority's own certificates, which are also accepted as the server's certificate.
    pinned: Vec<CertificateDer<'static>>,
}

#[derive(Debug)]
struct Verifier {
    /// This is `None` with `insecure-skip-tls-verify`, and if no connection uses TLS.
    trust: Option<Trust>,
    schemes: Vec<SignatureScheme>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(Trust { chains, pinned }) = &self.trust else { return Ok(ServerCertVerified::assertion()) };
        match chains.verify_server_cert(certificate, intermediates, name, ocsp, now) {
            // rustls gives `Other` if a CA certificate is used by a server. Both errors come after the date checks.
            Err(Error::InvalidCertificate(CertificateError::UnknownIssuer | CertificateError::Other(_)))
                if pinned.iter().any(|own| own[..] == certificate[..]) =>
            {
                verify_server_name(&ParsedCertificate::try_from(certificate)?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            outcome => outcome,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let Some(trust) = &self.trust else { return Ok(HandshakeSignatureValid::assertion()) };
        trust.chains.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let Some(trust) = &self.trust else { return Ok(HandshakeSignatureValid::assertion()) };
        trust.chains.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.schemes.clone()
    }
}
