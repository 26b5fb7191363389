//! The threads that serve connections.
//!
//! A thread takes a connection from the [`Queue`], serves it with ordinary blocking calls, and parks it again. So a busy
//! server answers in the order of arrival, and goes from one request to the next with no switch of threads and a warm cache.
//!
//! While others are ready, a small reply is *postponed* until they have had their turn. A cohort's replies then leave
//! together, and a client that has many connections is woken once for them all. Waking it costs more than a short request.
//!
//! A connection that has the server to itself is not parked: its thread *lingers* in a read, which saves a system call
//! for each request.
//!
//! Invariants: a connection is in the queue, held, or with one thread. Whoever takes a connection sees to it that another
//! thread is free, so a request that is slow, or waits, holds up nobody.

use std::collections::VecDeque;
use std::io;
use std::net::SocketAddr;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicI32, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::connection::Connection;
use crate::queue::{Queue, Turn};

/// Room for the deepest document in the longest pipeline, unoptimised. Only the pages that are touched take memory.
pub const STACK_SIZE: usize = 16 << 20;

/// A thread that has had nothing to do for this long ends, unless it is the only free one.
const LONGEST_REST: Duration = Duration::from_secs(10);

/// A thread offers its core this often, between requests. Otherwise the system takes it when a time slice is over, most
/// likely within a request, which then waits for as long as the other threads can find work.
const STINT: Duration = Duration::from_micros(500);

/// After this many requests in a row from one connection, it is taken to be the only busy one.
const REQUESTS_BEFORE_LINGERING: u32 = 8;

pub struct Crew {
    queue: Queue,
    /// The threads that have no connection, including those about to start.
    free: AtomicUsize,
    /// Those whose replies wait for their writes, oldest first. There is a queue while a thread is releasing them.
    held: Mutex<Option<VecDeque<Box<Connection>>>>,
    /// The id of the connection last taken.
    latest: AtomicI32,
    /// Only one thread lingers, or clients that come in bursts would each keep a thread.
    lingering: Mutex<()>,
}

impl Crew {
    pub fn new() -> io::Result<Arc<Self>> {
        let (free, held, latest, lingering) = Default::default();
        Ok(Arc::new(Self { queue: Queue::new()?, free, held, latest, lingering }))
    }

    pub fn add(self: &Arc<Self>, connection: Connection) -> io::Result<()> {
        self.keep_one_free()?;
        self.queue.add(Box::new(connection))
    }

    fn keep_one_free(self: &Arc<Self>) -> io::Result<()> {
        if self.free.load(Ordering::SeqCst) > 0
            || self.free.compare_exchange(0, 1, Ordering::SeqCst, Ordering::SeqCst).is_err()
        {
            return Ok(());
        }
        let crew = Arc::clone(self);
        let thread = std::thread::Builder::new().name("crew".into()).stack_size(STACK_SIZE);
        thread.spawn(move || crew.work()).map(drop).inspect_err(|_| _ = self.free.fetch_sub(1, Ordering::SeqCst))
    }

    fn work(self: Arc<Self>) {
        let _tag = skink_tags::task(&"connection");
        wait_turn_when_woken();
        let (mut stint_began, mut in_a_row) = (Instant::now(), 0_u32);
        while let Some(Turn { mut connection, are_others_ready }) = self.next_turn() {
            if let Err(error) = self.keep_one_free() {
                tracing::warn!(%error, "Cannot start a thread, so requests wait for those that are running");
            }
            let id = connection.peer().id;
            let is_alone = self.latest.swap(id, Ordering::Relaxed) == id && !are_others_ready;
            in_a_row = if is_alone { in_a_row.saturating_add(1) } else { 0 };
            let served = surviving_panic(|| {
                connection.serve_until_idle(are_others_ready)?;
                if in_a_row >= REQUESTS_BEFORE_LINGERING { self.linger(&mut connection) } else { Ok(()) }
            });
            if served.is_ok() && connection.is_held() {
                self.hold(connection);
                self.free.fetch_add(1, Ordering::SeqCst);
            } else {
                // Counted first, or the client's next request could start a thread for nothing.
                self.free.fetch_add(1, Ordering::SeqCst);
                self.give_back(connection, served);
            }
            if stint_began.elapsed() >= STINT {
                std::thread::yield_now();
                stint_began = Instant::now();
            }
        }
    }

    fn give_back(&self, connection: Box<Connection>, served: io::Result<()>) {
        let remote = connection.peer().address;
        match served {
            Ok(()) if connection.has_postponed_reply() => self.queue.put_back(connection),
            Ok(()) => note_ending(remote, self.queue.park(connection)),
            Err(_) => {
                self.queue.close(connection);
                note_ending(remote, served);
            }
        }
    }

    /// Serves the connection until it pauses, its reply is held, or another connection has a request.
    fn linger(&self, connection: &mut Connection) -> io::Result<()> {
        let Some(_only_one) = self.lingering.try_lock().filter(|_| !connection.is_held()) else { return Ok(()) };
        self.queue.silence(connection);
        while self.latest.load(Ordering::Relaxed) == connection.peer().id
            && !connection.is_held()
            && connection.await_request()?
        {
            connection.serve_until_idle(false)?;
        }
        Ok(())
    }

    /// The first thread to bring one releases it, and all that come meanwhile.
    fn hold(&self, connection: Box<Connection>) {
        let mut next = {
            let mut held = self.held.lock();
            if let Some(queue) = &mut *held {
                return queue.push_back(connection);
            }
            *held = Some(VecDeque::new());
            Some(connection)
        };
        while let Some(mut connection) = next {
            let released = surviving_panic(|| connection.release());
            self.give_back(connection, released);
            let mut held = self.held.lock();
            next = held.as_mut().and_then(VecDeque::pop_front);
            held.take_if(|_| next.is_none());
        }
    }

    /// Returns `None` if the thread is to end. Either way it no longer counts as free.
    fn next_turn(&self) -> Option<Turn> {
        let unless_last = |free: usize| (free > 1).then(|| free - 1);
        loop {
            if let Some(turn) = self.queue.next(LONGEST_REST) {
                self.free.fetch_sub(1, Ordering::SeqCst);
                return Some(turn);
            } else if self.free.try_update(Ordering::SeqCst, Ordering::SeqCst, unless_last).is_ok() {
                return None;
            }
        }
    }
}

/// A panic ends one connection, and not the thread that must close it.
fn surviving_panic(serve: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    catch_unwind(AssertUnwindSafe(serve)).unwrap_or_else(|_| Err(io::ErrorKind::Other.into()))
}

pub fn note_ending(remote: SocketAddr, outcome: io::Result<()>) {
    match outcome {
        Ok(()) => {}
        Err(error) if error.kind() == io::ErrorKind::TimedOut => tracing::info!(%remote, %error, "Closed a connection"),
        Err(ending) => tracing::debug!(%remote, ?ending, "Connection ended"),
    }
}

/// Keeps this thread from taking the core of another the moment that a request arrives. The other is usually a few
/// microseconds from the end of its own request, and may hold the lock that commits take.
fn wait_turn_when_woken() {
    // SAFETY: zero means this thread, and the parameters outlive the call. A failure costs only speed.
    _ = unsafe { libc::sched_setscheduler(0, libc::SCHED_BATCH, &libc::sched_param { sched_priority: 0 }) };
}
