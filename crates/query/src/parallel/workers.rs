//! The threads that help with large work. They start when there first is some, and end when the pool is dropped.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};
use std::time::Duration;

/// Room for the deepest document and pipeline, unoptimised.
const STACK_SIZE: usize = 16 << 20;

pub(super) trait Task: Send + Sync {
    /// It must not panic.
    fn run(self: Arc<Self>);
}

#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    /// About how many bytes a morsel covers. A larger one spends less on hand-overs, and is more to wait for.
    pub morsel_size: usize,
    /// How long a request waits for each morsel before it does any itself. Tests set it, so that workers take part.
    pub head_start: Duration,
    /// What each thread does first, such as lowering its priority.
    pub on_start: fn(),
}

impl Default for Tuning {
    fn default() -> Self {
        Self { morsel_size: 1 << 20, head_start: Duration::ZERO, on_start: || () }
    }
}

/// Tasks are run in the order offered. Each request offers only a few at a time, so requests share the pool evenly.
pub struct Workers {
    threads: usize,
    pub(crate) tuning: Tuning,
    /// Offering takes no lock that a worker could hold while it waits for a core.
    queue: OnceLock<Sender<Weak<dyn Task>>>,
    morsels_used: AtomicU64,
}

impl Workers {
    pub fn new(threads: usize, tuning: Tuning) -> Arc<Self> {
        Arc::new(Self { threads, tuning, queue: OnceLock::new(), morsels_used: AtomicU64::new(0) })
    }

    pub fn threads(&self) -> usize {
        self.threads
    }

    /// How many morsels were done ahead of their turn, and then delivered.
    pub fn morsels_used(&self) -> u64 {
        self.morsels_used.load(Ordering::Relaxed)
    }

    pub(super) fn count_morsel_used(&self) {
        self.morsels_used.fetch_add(1, Ordering::Relaxed);
    }

    /// The task may never be run. While it waits, the queue keeps nothing of it alive.
    pub(super) fn offer(&self, task: Weak<dyn Task>) {
        _ = self.queue.get_or_init(|| self.start()).send(task);
    }

    fn start(&self) -> Sender<Weak<dyn Task>> {
        let (sender, receiver) = mpsc::channel();
        let (receiver, on_start) = (Arc::new(Mutex::new(receiver)), self.tuning.on_start);
        for number in 0..self.threads {
            let receiver = Arc::clone(&receiver);
            // A thread that cannot be started costs only speed.
            _ = std::thread::Builder::new().name(format!("worker{number}")).stack_size(STACK_SIZE).spawn(move || {
                on_start();
                serve(&receiver);
            });
        }
        sender
    }
}

fn serve(queue: &Mutex<Receiver<Weak<dyn Task>>>) {
    let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).recv().ok();
    for task in std::iter::from_fn(next).filter_map(|task| task.upgrade()) {
        task.run();
        // A low priority alone still lets a thread finish its time slice. And this is where it holds nothing up.
        std::thread::yield_now();
    }
}
