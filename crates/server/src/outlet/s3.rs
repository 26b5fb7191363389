//! Puts files in a bucket, each with one request, so that an object is whole or absent.
//!
//! Invariants: requests go to the operator's endpoint and nowhere else, by no proxy and no redirect. No message quotes
//! a signed URL, which is as good as a key to its object.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;
use std::time::Duration;

use rusty_s3::{Bucket, Credentials, S3Action};
use skink_columnar::Destination;
use skink_db::internal::Interrupt;
use skink_value::{Result, error};
use ureq::http::{Response, StatusCode};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body, SendBody};

use crate::tls;

/// A signature is checked when its request begins.
const SIGNATURE_LIFE: Duration = Duration::from_mins(15);
const CONNECT_PATIENCE: Duration = Duration::from_secs(10);
const SILENCE_PATIENCE: Duration = Duration::from_mins(1);
const RETRY_PAUSES: [Duration; 3] = [Duration::from_millis(100), Duration::from_millis(400), Duration::from_secs(2)];
const LONGEST_REPLY: u64 = 4096;

#[derive(Debug)]
pub struct Store {
    buckets: Vec<Bucket>,
    credentials: Credentials,
    agent: Agent,
}

impl Store {
    pub fn new(buckets: Vec<Bucket>, credentials: Credentials, authorities: RootCerts) -> Self {
        let config = Agent::config_builder()
            .tls_config(
                TlsConfig::builder()
                    .root_certs(authorities)
                    .unversioned_rustls_crypto_provider(tls::provider())
                    .build(),
            )
            .proxy(None)
            .max_redirects(0)
            .http_status_as_error(false)
            .timeout_connect(Some(CONNECT_PATIENCE))
            .timeout_per_read(Some(SILENCE_PATIENCE))
            .timeout_per_write(Some(SILENCE_PATIENCE));
        Self { buckets, credentials, agent: config.build().new_agent() }
    }

    pub fn bucket(&self, name: &str) -> Option<&Bucket> {
        self.buckets.iter().find(|bucket| bucket.name() == name)
    }
}

struct Failure {
    may_pass: bool,
    reason: String,
}

pub struct Upload<'a> {
    store: &'a Store,
    bucket: &'a Bucket,
    name: &'a str,
    spill_folder: &'a Path,
    interrupt: &'a Interrupt,
    /// How many objects have been put.
    count: usize,
}

impl<'a> Upload<'a> {
    pub fn new(
        store: &'a Store,
        bucket: &'a Bucket,
        name: &'a str,
        spill_folder: &'a Path,
        interrupt: &'a Interrupt,
    ) -> Self {
        Self { store, bucket, name, spill_folder, interrupt, count: 0 }
    }

    /// As far as the store still answers.
    pub fn take_back(&self) {
        if let Err(failure) = (1..=self.count).rev().try_for_each(|number| self.delete(number)) {
            let (bucket, name, reason) = (self.bucket.name(), self.name, failure.reason);
            tracing::warn!(bucket, name, reason, "Cannot remove the objects of a failed $out");
        }
    }

    /// Removes what an earlier and longer output of this name has left, which readers would take for part of this one.
    pub fn remove_stale(&self) -> Result<()> {
        for number in self.count + 1.. {
            if !self.retrying("look for", number, || self.exists(number))? {
                break;
            }
            self.retrying("remove the old", number, || self.delete(number))?;
        }
        Ok(())
    }

    fn key(&self, number: usize) -> String {
        format!("{}.{number}.parquet", self.name)
    }

    fn put(&self, number: usize, mut file: &File) -> Result<(), Failure> {
        let size = file.rewind().and_then(|()| file.metadata()).map_err(ureq::Error::Io)?.len();
        let url = self.bucket.put_object(Some(&self.store.credentials), &self.key(number)).sign(SIGNATURE_LIFE);
        let mut body = Watched { file, interrupt: self.interrupt };
        let request = self.store.agent.put(url.as_str()).header("content-length", size);
        // A store that refuses a request hangs up on its body, and its reason would be lost with the connection.
        let request = request.header("expect", "100-continue").content_type("application/vnd.apache.parquet");
        accepted(request.send(SendBody::from_reader(&mut body))?)
    }

    fn delete(&self, number: usize) -> Result<(), Failure> {
        let url = self.bucket.delete_object(Some(&self.store.credentials), &self.key(number)).sign(SIGNATURE_LIFE);
        accepted(self.store.agent.delete(url.as_str()).call()?)
    }

    fn exists(&self, number: usize) -> Result<bool, Failure> {
        let url = self.bucket.head_object(Some(&self.store.credentials), &self.key(number)).sign(SIGNATURE_LIFE);
        let reply = self.store.agent.head(url.as_str()).call()?;
        match reply.status() {
            // To a key that may not list the bucket, a missing object is a forbidden one.
            StatusCode::NOT_FOUND | StatusCode::FORBIDDEN => Ok(false),
            _ => accepted(reply).map(|()| true),
        }
    }

    fn retrying<T>(&self, verb: &str, number: usize, attempt: impl Fn() -> Result<T, Failure>) -> Result<T> {
        let mut pauses = RETRY_PAUSES.into_iter();
        loop {
            self.interrupt.check()?;
            let Failure { may_pass, reason } = match attempt() {
                Ok(outcome) => return Ok(outcome),
                Err(failure) => failure,
            };
            self.interrupt.check()?;
            let (bucket, key) = (self.bucket.name(), self.key(number));
            let pause = pauses.next().filter(|_| may_pass);
            std::thread::sleep(
                pause.ok_or_else(|| error!(OperationFailed, "cannot {verb} s3://{bucket}/{key}: {reason}"))?,
            );
        }
    }
}

impl Destination for Upload<'_> {
    fn create(&mut self) -> Result<File> {
        tempfile::tempfile_in(self.spill_folder)
            .map_err(|cause| error!(OperationFailed, "cannot make a temporary file: {cause}"))
    }

    fn complete(&mut self, file: File) -> Result<()> {
        self.retrying("write", self.count + 1, || self.put(self.count + 1, &file))?;
        self.count += 1;
        Ok(())
    }
}

fn accepted(mut reply: Response<Body>) -> Result<(), Failure> {
    let (status, mut text) = (reply.status(), String::new());
    if status.is_success() {
        return Ok(());
    }
    // Only the error's code is passed on: the rest may echo the request and its signature.
    _ = reply.body_mut().as_reader().take(LONGEST_REPLY).read_to_string(&mut text);
    let code = text.split_once("<Code>").and_then(|(_, rest)| rest.split_once("</Code>"));
    Err(Failure {
        may_pass: status.is_server_error()
            || matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT),
        reason: format!(
            "the store answered {status}{}",
            code.map(|(code, _)| format!(" ({code:.60})")).unwrap_or_default()
        ),
    })
}

impl From<ureq::Error> for Failure {
    fn from(error: ureq::Error) -> Self {
        let reason =
            if let ureq::Error::BadUri(_) = error { "its address is not valid".into() } else { error.to_string() };
        Self { may_pass: true, reason }
    }
}

/// Lets a long upload be killed.
struct Watched<'a> {
    file: &'a File,
    interrupt: &'a Interrupt,
}

impl Read for Watched<'_> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.interrupt.check().map_err(io::Error::other)?;
        self.file.read(bytes)
    }
}
