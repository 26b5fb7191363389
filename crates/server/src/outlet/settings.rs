//! The operator's settings for `$out`, which make sense only together.

use std::path::PathBuf;
use std::sync::atomic::AtomicUsize;

use rusty_s3::{Bucket, Credentials, UrlStyle};
use ureq::tls::{PemItem, RootCerts, parse_pem};

use super::s3::Store;

const DEFAULT_REGION: &str = "us-east-1";

#[derive(Debug, Default)]
pub struct Settings {
    pub folder: Option<PathBuf>,
    /// Separated by commas.
    pub buckets: Option<String>,
    pub endpoint: Option<String>,
    pub region: Option<String>,
    pub authority_file: Option<PathBuf>,
}

/// Where `$out` may write.
#[derive(Debug, Default)]
pub struct Outlets {
    pub(super) folder: Option<PathBuf>,
    pub(super) s3: Option<Store>,
    pub(super) running: AtomicUsize,
}

impl Settings {
    pub fn outlets(&self) -> Result<Outlets, String> {
        if let Some(folder) = self.folder.as_ref().filter(|folder| !folder.is_dir()) {
            return Err(format!("--out-folder: {} is not a folder", folder.display()));
        }
        let s3 = match (&self.buckets, &self.endpoint) {
            (Some(buckets), Some(endpoint)) => Some(self.store(buckets, endpoint)?),
            (None, None) if self.region.is_none() && self.authority_file.is_none() => None,
            _ => return Err("$out to S3 needs both --out-s3-buckets and --out-s3-endpoint".into()),
        };
        Ok(Outlets { folder: self.folder.clone(), s3, running: AtomicUsize::new(0) })
    }

    fn store(&self, buckets: &str, endpoint: &str) -> Result<Store, String> {
        const ENDPOINT: &str =
            "--out-s3-endpoint must be a URL such as https://s3.eu-west-1.amazonaws.com, with no user or query";
        let region = self.region.as_deref().unwrap_or(DEFAULT_REGION);
        let bucket = |name: &str| {
            let is_plain = name.bytes().all(|letter| letter.is_ascii_alphanumeric() || b".-_".contains(&letter));
            if !is_plain || !name.starts_with(char::is_alphanumeric) {
                return Err(format!("--out-s3-buckets: '{name}' is not the name of a bucket"));
            }
            let url = endpoint.parse().ok().filter(|_| !endpoint.contains(['@', '?', '#'])).ok_or(ENDPOINT)?;
            Bucket::new(url, UrlStyle::Path, name.to_owned(), region.to_owned()).map_err(|_| ENDPOINT.into())
        };
        let buckets = buckets.split(',').map(str::trim).map(bucket).collect::<Result<_, _>>()?;
        // Nothing else is tried, so no metadata service is ever asked.
        let credentials = Credentials::from_env()
            .ok_or("$out to S3 needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY in the server's environment")?;
        Ok(Store::new(buckets, credentials, self.authorities()?))
    }

    fn authorities(&self) -> Result<RootCerts, String> {
        let Some(path) = &self.authority_file else { return Ok(RootCerts::WebPki) };
        let problem = |cause: &dyn std::fmt::Display| format!("--out-s3-ca-file: {}: {cause}", path.display());
        let mut certificates = Vec::new();
        for item in parse_pem(&std::fs::read(path).map_err(|cause| problem(&cause))?) {
            if let PemItem::Certificate(certificate) = item.map_err(|cause| problem(&cause))? {
                certificates.push(certificate);
            }
        }
        if certificates.is_empty() { Err(problem(&"it holds no certificate")) } else { Ok(certificates.into()) }
    }
}
