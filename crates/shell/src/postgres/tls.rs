//! Asks the server for TLS, as `sslmode` says.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bytes::BytesMut;
use postgres_protocol::message::frontend;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, ClientConnection, DigitallySignedStruct, RootCertStore, SignatureScheme, StreamOwned};

use super::Stream;
use super::uri::{TlsMode, Uri};
use crate::error::{Error, Result};

/// A port for another protocol may wait for more than the request holds.
const PATIENCE: Duration = Duration::from_secs(10);

pub(super) fn negotiate(mut socket: TcpStream, uri: &Uri) -> Result<Box<dyn Stream>> {
    if uri.tls == TlsMode::Disable {
        return Ok(Box::new(socket));
    }
    let (mut request, mut answer) = (BytesMut::new(), [0]);
    frontend::ssl_request(&mut request);
    socket.set_read_timeout(Some(PATIENCE))?;
    let answered = socket.write_all(&request).and_then(|()| socket.read_exact(&mut answer));
    socket.set_read_timeout(None)?;
    match (answered, &answer) {
        (Ok(()), b"S") => {
            let name = ServerName::try_from(uri.host.clone()).map_err(Error::new)?;
            let connection = ClientConnection::new(Arc::new(config(uri)?), name).map_err(Error::new)?;
            Ok(Box::new(StreamOwned::new(connection, socket)))
        }
        (Ok(()), b"N") if uri.tls == TlsMode::Prefer => Ok(Box::new(socket)),
        (Ok(()), b"N") => Err(Error::new("the server has no TLS, and the URI's sslmode requires it")),
        _ => Err(Error::new("the server does not answer in the PostgreSQL protocol: is this its --sql-port?")),
    }
}

fn config(uri: &Uri) -> Result<ClientConfig> {
    let provider = provider();
    let unchecked = Arc::new(AnyCertificate(provider.signature_verification_algorithms));
    let builder =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions().map_err(Error::new)?;
    let builder = match (&uri.authority_file, uri.tls) {
        (Some(path), _) => {
            let mut roots = RootCertStore::empty();
            read_all(path, "certificate")?.into_iter().try_for_each(|root| roots.add(root)).map_err(Error::new)?;
            builder.with_root_certificates(roots)
        }
        (None, TlsMode::VerifyFull) => {
            builder.with_root_certificates(RootCertStore { roots: webpki_roots::TLS_SERVER_ROOTS.to_vec() })
        }
        (None, _) => builder.dangerous().with_custom_certificate_verifier(unchecked),
    };
    match (&uri.certificate_file, &uri.key_file) {
        (None, None) => Ok(builder.with_no_client_auth()),
        (None, Some(_)) => Err(Error::new("sslkey needs sslcert")),
        (Some(certificate), key) => {
            let key = read_all(key.as_ref().unwrap_or(certificate), "private key")?.swap_remove(0);
            builder.with_client_auth_cert(read_all(certificate, "certificate")?, key).map_err(Error::new)
        }
    }
}

#[expect(deprecated, reason = "ring has no post-quantum key exchange; docs/security.md says so")]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(crypto::ring::default_provider())
}

/// Returns at least one.
fn read_all<T: PemObject>(path: &Path, what: &str) -> Result<Vec<T>> {
    let text = std::fs::read(path).map_err(|cause| Error::new(format!("cannot read {}: {cause}", path.display())))?;
    let found = T::pem_slice_iter(&text).collect::<std::result::Result<Vec<_>, _>>().ok().filter(|all| !all.is_empty());
    found.ok_or_else(|| Error::new(format!("{} is not a PEM file with a {what}", path.display())))
}

/// As in `psql`, `prefer` and `require` encrypt without asking who the server is.
#[derive(Debug)]
struct AnyCertificate(WebPkiSupportedAlgorithms);

type Verdict<T> = std::result::Result<T, rustls::Error>;

impl ServerCertVerifier for AnyCertificate {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Verdict<ServerCertVerified> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
