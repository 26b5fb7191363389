//! What the other hosts say of themselves, asked for twice an election timeout. Nothing that keeps data safe depends on it.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::task::JoinHandle;

use crate::net::{Dialer, Reply, Report, Request, is_refusal, unexpected};
use crate::node::Node;
use crate::view::State;

const LONGEST_INTERVAL: Duration = Duration::from_millis(500);

/// While a set forms, or a member joins.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(50);

const OFFER_LIFETIME: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct Contact {
    /// The outcome of the last attempt.
    pub report: Result<Report, String>,
    pub round_trip: Duration,
    /// When it last answered, or else was first asked.
    pub heard: Instant,
    /// When it last had applied more.
    pub advanced: Instant,
}

#[derive(Default)]
pub struct Contacts {
    known: Mutex<BTreeMap<String, (Contact, JoinHandle<()>)>>,
    /// Each spare's patience, and when it last offered itself.
    offers: Mutex<BTreeMap<String, (Duration, Instant)>>,
}

pub async fn ask(dialer: &mut Dialer) -> io::Result<Report> {
    if let Reply::Report(report) = dialer.call(|| Request::Report).await? { Ok(*report) } else { Err(unexpected()) }
}

impl Contacts {
    /// Keeps asking these hosts, and no others.
    pub fn keep(&self, node: &Arc<Node>, hosts: BTreeSet<String>) {
        let mut known = self.known.lock();
        known.extract_if(.., |host, _| !hosts.contains(host)).for_each(|(_, (_, task))| task.abort());
        for host in hosts {
            known.entry(host).or_insert_with_key(|host| {
                let (now, report) = (Instant::now(), Err("it has not answered yet".to_owned()));
                let contact = Contact { report, round_trip: Duration::ZERO, heard: now, advanced: now };
                (contact, tokio::spawn(keep_asking(Arc::clone(node), Dialer::new(node, host, None))))
            });
        }
    }

    /// Asks all that answered the last time again, for a decision that cannot wait for their next turn.
    pub async fn refresh(&self, node: &Arc<Node>) {
        let asks = self.reports().into_keys().map(|host| async move {
            let asked = Instant::now();
            if let Ok(report) = tokio::time::timeout(LONGEST_INTERVAL, ask(&mut Dialer::new(node, &host, None))).await {
                self.note(&host, report.map_err(|error| error.to_string()), asked.elapsed());
            }
        });
        futures_util::future::join_all(asks).await;
    }

    pub fn get(&self, host: &str) -> Option<Contact> {
        self.known.lock().get(host).map(|(contact, _)| contact.clone())
    }

    /// Of those that answer.
    pub fn reports(&self) -> BTreeMap<String, Report> {
        let known = self.known.lock();
        known.iter().filter_map(|(host, (contact, _))| Some((host.clone(), contact.report.clone().ok()?))).collect()
    }

    pub fn note_progress(&self, host: &str) {
        self.known.lock().get_mut(host).into_iter().for_each(|(contact, _)| contact.advanced = Instant::now());
    }

    pub fn note_offer(&self, host: String, patience: Duration) {
        self.offers.lock().insert(host, (patience, Instant::now()));
    }

    pub fn offers(&self) -> Vec<(String, Duration)> {
        let mut offers = self.offers.lock();
        offers.retain(|_, (_, made)| made.elapsed() < OFFER_LIFETIME);
        offers.iter().map(|(host, (patience, _))| (host.clone(), *patience)).collect()
    }

    fn note(&self, host: &str, report: Result<Report, String>, round_trip: Duration) {
        let mut known = self.known.lock();
        let Some((contact, _)) = known.get_mut(host) else { return };
        match (&contact.report, &report) {
            (Ok(_), Err(problem)) => tracing::warn!(host, problem, "Lost contact with a member"),
            (Err(_), Ok(_)) => tracing::debug!(host, "In contact with a member"),
            (Ok(before), Ok(now)) if before.applied != now.applied => contact.advanced = Instant::now(),
            _ => {}
        }
        if report.is_ok() {
            (contact.heard, contact.round_trip) = (Instant::now(), round_trip);
        }
        contact.report = report;
    }
}

async fn keep_asking(node: Arc<Node>, mut dialer: Dialer) {
    loop {
        let asked = Instant::now();
        let (report, host) = (ask(&mut dialer).await, dialer.host.clone());
        if let Err(error) = &report
            && is_refusal(error)
        {
            node.warn_once(format!("Cannot work with {host}: {error}"));
        }
        let (state, is_up) = (node.views.get().state, report.is_ok());
        let is_joining = report.as_ref().is_ok_and(|report| matches!(report.state, State::Startup | State::Copying));
        node.contacts.note(&host, report.map_err(|error| error.to_string()), asked.elapsed());
        let spare = node.settings.spare.as_ref().filter(|_| matches!(state, State::Startup | State::Removed));
        if let Some(spare) = spare.filter(|_| is_up) {
            let patience_millis = spare.patience.as_millis() as u64;
            _ = dialer.call(|| Request::Offer { host: spare.host.clone(), patience_millis }).await;
        }
        let is_hasty = spare.is_none() && (is_joining || state == State::Startup);
        tokio::time::sleep(if is_hasty {
            SHORTEST_INTERVAL
        } else {
            LONGEST_INTERVAL.min(node.election_timeout() / 2)
        })
        .await;
    }
}
