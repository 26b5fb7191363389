//! Turns the TLS settings and their files into what each handshake uses.
//!
//! Invariant: no error quotes the contents of a file, which may be a key.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::WebPkiServerVerifier;
use rustls::crypto::{CryptoProvider, ring};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, CertificateRevocationListDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use rustls::version::{TLS12, TLS13};
use rustls::{ClientConfig, RootCertStore, ServerConfig, SupportedProtocolVersion};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    #[default]
    Disabled,
    Allowed,
    /// The same, but it uses TLS to reach the other members of its set.
    Preferred,
    Required,
}

#[derive(Debug, Default)]
pub struct Settings {
    pub mode: Mode,
    pub certificate_key_file: Option<PathBuf>,
    pub authority_file: Option<PathBuf>,
    pub revocation_file: Option<PathBuf>,
    pub allows_no_certificate: bool,
    pub without_1_2: bool,
    pub without_1_3: bool,
}

impl Settings {
    pub fn set_mode(&mut self, text: &str) -> Result<(), String> {
        self.mode = match text {
            "disabled" => Mode::Disabled,
            "allowTLS" | "allowSSL" => Mode::Allowed,
            "preferTLS" | "preferSSL" => Mode::Preferred,
            "requireTLS" | "requireSSL" => Mode::Required,
            _ => return Err(format!("'{text}' is not disabled, allowTLS, preferTLS or requireTLS")),
        };
        Ok(())
    }

    /// Versions before 1.2 are never spoken.
    pub fn disable_protocols(&mut self, text: &str) -> Result<(), String> {
        (self.without_1_2, self.without_1_3) = (false, false);
        for name in text.split(',').map(str::trim) {
            match name.strip_prefix("noT").or(name.strip_prefix('T')).unwrap_or(name) {
                "none" | "LS1_0" | "LS1_1" => {}
                "LS1_2" => self.without_1_2 = true,
                "LS1_3" => self.without_1_3 = true,
                _ => return Err(format!("'{name}' is not TLS1_0, TLS1_1, TLS1_2, TLS1_3 or none")),
            }
        }
        Ok(())
    }

    pub fn load(&self) -> Result<Option<Arc<ServerConfig>>, String> {
        if self.mode == Mode::Disabled {
            let files = [&self.certificate_key_file, &self.authority_file, &self.revocation_file];
            let is_unused = files.into_iter().all(Option::is_none);
            return if is_unused {
                Ok(None)
            } else {
                Err("files for TLS are given, but no --tlsMode turns it on".into())
            };
        }
        let ((path, chain, key), provider) = (self.certificate()?, provider());
        let config = ServerConfig::builder_with_provider(Arc::clone(&provider))
            .with_protocol_versions(&self.versions())
            .map_err(|_| "--tlsDisabledProtocols leaves neither TLS 1.2 nor TLS 1.3")?
            .with_client_cert_verifier(self.verifier(provider)?)
            .with_single_cert(chain, key)
            .map_err(|cause| format!("cannot use the certificate and the key in {}: {cause}", path.display()))?;
        Ok(Some(Arc::new(config)))
    }

    /// For reaching the other members of a set, which are shown this server's own certificate.
    pub fn load_for_dialling(&self) -> Result<Arc<ClientConfig>, String> {
        let authorities =
            self.authority_file.as_ref().ok_or("a member needs --tlsCAFile to check the others' certificates")?;
        let verifier = WebPkiServerVerifier::builder_with_provider(roots(authorities)?.into(), provider())
            .with_crls(self.revocations()?)
            .only_check_end_entity_revocation()
            .build();
        let (_, chain, key) = self.certificate()?;
        let config = ClientConfig::builder_with_provider(provider())
            .with_protocol_versions(&self.versions())
            .map_err(|cause| cause.to_string())?
            .with_webpki_verifier(verifier.map_err(|cause| cause.to_string())?)
            .with_client_auth_cert(chain, key);
        config.map(Arc::new).map_err(|cause| cause.to_string())
    }

    fn certificate(&self) -> Result<(&Path, Vec<CertificateDer<'static>>, PrivateKeyDer<'static>), String> {
        let path = self.certificate_key_file.as_ref().ok_or("TLS needs --tlsCertificateKeyFile")?;
        Ok((path, read_all(path, "certificate")?, read_all(path, "private key that is not encrypted")?.swap_remove(0)))
    }

    fn versions(&self) -> Vec<&'static SupportedProtocolVersion> {
        let versions = [(&TLS12, self.without_1_2), (&TLS13, self.without_1_3)];
        versions.into_iter().filter_map(|(version, is_off)| (!is_off).then_some(version)).collect()
    }

    fn revocations(&self) -> Result<Vec<CertificateRevocationListDer<'static>>, String> {
        self.revocation_file.as_ref().map_or(Ok(Vec::new()), |path| read_all(path, "revocation list"))
    }

    /// Clients are asked for a certificate only if there is an authority to check it against.
    fn verifier(&self, provider: Arc<CryptoProvider>) -> Result<Arc<dyn ClientCertVerifier>, String> {
        let Some(path) = &self.authority_file else {
            let needs_authority = self.revocation_file.is_some();
            return if needs_authority {
                Err("--tlsCRLFile needs --tlsCAFile".into())
            } else {
                Ok(WebPkiClientVerifier::no_client_auth())
            };
        };
        let verifier = WebPkiClientVerifier::builder_with_provider(roots(path)?.into(), provider)
            .with_crls(self.revocations()?)
            .only_check_end_entity_revocation();
        let verifier = if self.allows_no_certificate { verifier.allow_unauthenticated() } else { verifier };
        verifier.build().map_err(|cause| format!("cannot check clients' certificates: {cause}"))
    }
}

#[expect(deprecated, reason = "ring has no post-quantum key exchange; docs/security.md says so")]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(ring::default_provider())
}

fn roots(path: &Path) -> Result<RootCertStore, String> {
    let mut roots = RootCertStore::empty();
    for certificate in read_all(path, "certificate")? {
        roots.add(certificate).map_err(|cause| format!("cannot use a certificate in {}: {cause}", path.display()))?;
    }
    Ok(roots)
}

/// Returns at least one.
fn read_all<T: PemObject>(path: &Path, what: &str) -> Result<Vec<T>, String> {
    let text = std::fs::read(path).map_err(|cause| format!("cannot read {}: {cause}", path.display()))?;
    let found = T::pem_slice_iter(&text).collect::<Result<Vec<_>, _>>().ok().filter(|found| !found.is_empty());
    found.ok_or_else(|| format!("{} is not a PEM file with a {what}", path.display()))
}
