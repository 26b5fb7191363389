//! The connections that have no thread, and the order in which they get one.
//!
//! A connection that is between requests is *parked*, and epoll watches its socket. Those that have something to do are
//! *ready*. They are fetched from epoll a few at a time, as a *cohort*, and only once the last cohort has been handed out.
//!
//! epoll reports arrivals, not whether anything is unread, so that parking usually takes no system call.
//!
//! Invariants:
//! - No arrival goes unnoticed. Unless a connection is known to have read everything, epoll is told to look at it afresh.
//! - While one is ready and a thread is asleep here, the bell has been rung. So none waits for a slow request of its cohort.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use rustix::event::epoll::{self, CreateFlags, Event, EventData, EventFlags};
use rustix::event::{EventfdFlags, Timespec, eventfd};

use crate::connection::Connection;
use crate::operations::Peer;

/// Large enough to spread the cost of waking a client, and small enough to leave it work while the next one is served.
const LARGEST_COHORT: usize = 8;

/// No connection has this key, as their ids have 32 bits.
const BELL: u64 = u64::MAX;

const ARRIVALS: EventFlags = EventFlags::IN.union(EventFlags::RDHUP).union(EventFlags::ET);
/// The end of a connection is reported whether or not it is asked for, so this asks for it only once.
const NOTHING: EventFlags = EventFlags::ONESHOT;

pub struct Queue {
    epoll: OwnedFd,
    /// Every write to it wakes a thread. Its count is too wide to fill, so it is never read.
    bell: OwnedFd,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// One for each connection, wherever that is.
    places: BTreeMap<u64, Place>,
    ready: VecDeque<Box<Connection>>,
    sleepers: usize,
    is_rung: bool,
}

struct Place {
    peer: Arc<Peer>,
    parked: Option<Box<Connection>>,
    watched_for: EventFlags,
}

/// A connection that is the caller's until it is parked, put back or closed.
pub struct Turn {
    pub connection: Box<Connection>,
    pub are_others_ready: bool,
}

fn key_of(peer: &Peer) -> u64 {
    peer.id.cast_unsigned().into()
}

fn wanted_by(connection: &mut Connection) -> EventFlags {
    if connection.has_work() { ARRIVALS | EventFlags::OUT } else { ARRIVALS }
}

impl Queue {
    pub fn new() -> io::Result<Self> {
        let (epoll, bell) = (epoll::create(CreateFlags::CLOEXEC)?, eventfd(0, EventfdFlags::CLOEXEC)?);
        epoll::add(&epoll, &bell, EventData::new_u64(BELL), EventFlags::IN | EventFlags::ET)?;
        Ok(Self { epoll, bell, state: Mutex::default() })
    }

    /// After an error the connection is closed.
    pub fn add(&self, mut connection: Box<Connection>) -> io::Result<()> {
        let (peer, watched_for) = (Arc::clone(connection.peer()), wanted_by(&mut connection));
        let mut state = self.state.lock();
        epoll::add(&self.epoll, &peer.stream, EventData::new_u64(key_of(&peer)), watched_for)?;
        state.places.insert(key_of(&peer), Place { peer, parked: Some(connection), watched_for });
        Ok(())
    }

    /// After an error the connection is closed.
    pub fn park(&self, mut connection: Box<Connection>) -> io::Result<()> {
        let _tag = skink_tags::stage(&"poll");
        let wanted = wanted_by(&mut connection);
        let awaits_arrival = wanted == ARRIVALS && connection.has_drained_socket();
        let mut state = self.state.lock();
        let place = state.places.get_mut(&key_of(connection.peer())).ok_or(io::ErrorKind::NotConnected)?;
        if !(awaits_arrival && place.watched_for == ARRIVALS)
            && let Err(error) = self.watch(place, wanted)
        {
            drop(state);
            self.close(connection);
            return Err(error);
        }
        place.parked = Some(connection);
        Ok(())
    }

    /// It gets another turn after those that are ready now. The caller must go on to ask for the [`Self::next`].
    pub fn put_back(&self, connection: Box<Connection>) {
        self.state.lock().ready.push_back(connection);
    }

    /// Until it is parked, what arrives for it wakes no thread here.
    pub fn silence(&self, connection: &Connection) {
        self.state.lock().places.get_mut(&key_of(connection.peer())).into_iter().for_each(|place| self.ignore(place));
    }

    pub fn close(&self, connection: Box<Connection>) {
        // Closing would not do this if the socket lives on as a replica set's.
        _ = epoll::delete(&self.epoll, &connection.peer().stream);
        let _place = self.state.lock().places.remove(&key_of(connection.peer()));
    }

    /// Returns `None` if nothing has happened for so long.
    pub fn next(&self, patience: Duration) -> Option<Turn> {
        let _tag = skink_tags::stage(&"poll");
        let mut state = self.state.lock();
        while state.ready.is_empty() && self.fetch_cohort(&mut state, patience) {}
        let connection = state.ready.pop_front()?;
        let are_others_ready = !state.ready.is_empty();
        if are_others_ready && state.sleepers > 0 && !std::mem::replace(&mut state.is_rung, true) {
            drop(state);
            _ = rustix::io::write(&self.bell, &1_u64.to_ne_bytes());
        }
        Some(Turn { connection, are_others_ready })
    }

    /// Returns whether anything happened.
    fn fetch_cohort(&self, state: &mut MutexGuard<'_, State>, patience: Duration) -> bool {
        let (room, patience) = (&mut [MaybeUninit::uninit(); LARGEST_COHORT], Timespec::try_from(patience).ok());
        state.sleepers += 1;
        let outcome = MutexGuard::unlocked(state, || epoll::wait(&self.epoll, room, patience.as_ref()));
        state.sleepers -= 1;
        let events = outcome.map(|(events, _)| &*events).unwrap_or_default();
        events.iter().for_each(|&event| self.note(event, state));
        !events.is_empty()
    }

    fn note(&self, Event { flags, data, .. }: Event, state: &mut State) {
        state.is_rung &= data.u64() != BELL;
        let Some(place) = state.places.get_mut(&data.u64()) else { return };
        // If it has a thread already, more arrivals would wake this one for nothing. And the end of a stream that came
        // with a request is not reported again, although the read of that request leaves it unread.
        if place.parked.is_none() || flags != EventFlags::IN {
            self.ignore(place);
        }
        state.ready.extend(place.parked.take());
    }

    fn ignore(&self, place: &mut Place) {
        if place.watched_for != NOTHING {
            // Should this fail, so will parking it.
            _ = self.watch(place, NOTHING);
        }
    }

    /// If the socket is in such a state already, that is reported as if it were new.
    fn watch(&self, place: &mut Place, wanted: EventFlags) -> io::Result<()> {
        place.watched_for = wanted;
        Ok(epoll::modify(&self.epoll, &place.peer.stream, EventData::new_u64(key_of(&place.peer)), wanted)?)
    }
}
