//! A certificate authority for the servers and users that tests make up.

use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, SigningKey};
use rustls::ServerConfig;
use rustls::pki_types::PrivatePkcs8KeyDer;
use tokio_rustls::TlsAcceptor;

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

/// A certificate and its key, as PEM.
pub struct Identity {
    pub certificate: String,
    pub key: String,
}

impl Authority {
    /// It can also serve the host names in `names` itself, like the certificate of `openssl req -x509`.
    pub fn new(names: &[&str]) -> Self {
        let mut request = request("test authority", names);
        request.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        Self(CertifiedIssuer::self_signed(request, new_key()).expect("an authority"))
    }

    pub fn identity(&self) -> Identity {
        Identity { certificate: self.0.pem(), key: self.0.key().serialize_pem() }
    }

    /// Returns TLS settings for a server on loopback, which may also use the name of the API server.
    pub fn acceptor(&self) -> TlsAcceptor {
        let key = new_key();
        let certificate = request("stand-in", &["127.0.0.1", "kubernetes.default"]).signed_by(&key, &self.0);
        let chain = vec![certificate.expect("a certificate").der().clone()];
        let key = PrivatePkcs8KeyDer::from(key.serialize_der()).into();
        #[expect(deprecated, reason = "it takes the one provider that is built in")]
        let builder = ServerConfig::builder();
        Arc::new(builder.with_no_client_auth().with_single_cert(chain, key).expect("TLS settings")).into()
    }

    /// Issues an administrator's client certificate that expires at `end`.
    pub fn client(&self, name: &str, end: std::time::SystemTime) -> Identity {
        let (mut request, key) = (administrator(name), new_key());
        request.not_after = end.into();
        let certificate = request.signed_by(&key, &self.0).expect("a certificate").pem();
        Identity { certificate, key: key.serialize_pem() }
    }

    /// Issues an administrator's X.509 version 1 certificate, as `openssl x509 -req` does and rcgen cannot.
    pub fn version_1_client(&self, name: &str) -> Identity {
        use base64::prelude::{BASE64_STANDARD, Engine};
        let key = new_key();
        let modern = administrator(name).signed_by(&key, &self.0).expect("a certificate");
        let parts = der_fields(modern.der());
        // The version comes first and the extensions last.
        let body = der(0x30, &der_fields(parts[0])[1..7].concat());
        let signature = der(0x03, &[&[0][..], &self.0.key().sign(&body).expect("a signature")].concat());
        let encoded = BASE64_STANDARD.encode(der(0x30, &[&body[..], parts[1], &signature].concat()));
        let certificate = format!("-----BEGIN CERTIFICATE-----\n{encoded}\n-----END CERTIFICATE-----\n");
        Identity { certificate, key: key.serialize_pem() }
    }
}

fn new_key() -> KeyPair {
    KeyPair::generate().expect("a key")
}

fn request(common_name: &str, names: &[&str]) -> CertificateParams {
    let mut request =
        CertificateParams::new(names.iter().map(|&name| name.to_owned()).collect::<Vec<_>>()).expect("names");
    request.distinguished_name.push(DnType::CommonName, common_name);
    request
}

fn administrator(name: &str) -> CertificateParams {
    let mut request = request(name, &[]);
    request.distinguished_name.push(DnType::OrganizationName, "system:masters");
    request
}

fn der(tag: u8, content: &[u8]) -> Vec<u8> {
    let header = match u16::try_from(content.len()).expect("a short value").to_be_bytes() {
        [0, low @ ..128] => vec![tag, low],
        [0, low] => vec![tag, 0x81, low],
        [high, low] => vec![tag, 0x82, high, low],
    };
    [&header[..], content].concat()
}

/// Returns the elements of a DER sequence, each with its header.
fn der_fields(sequence: &[u8]) -> Vec<&[u8]> {
    let lengths = |value: &[u8]| match value[1] {
        0x81 => (3, usize::from(value[2])),
        0x82 => (4, usize::from(u16::from_be_bytes([value[2], value[3]]))),
        short => (2, usize::from(short)),
    };
    let (mut rest, mut fields) = (&sequence[lengths(sequence).0..], Vec::new());
    while !rest.is_empty() {
        let (header, content) = lengths(rest);
        fields.push(&rest[..header + content]);
        rest = &rest[header + content..];
    }
    fields
}
