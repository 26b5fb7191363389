//! The process's pool of workers, which every database in it shares.

use std::sync::{Arc, LazyLock};

use skink_query::parallel::{Tuning, Workers};

/// One for each core that the process may use, but for the core of the request that they help. `None` on one core.
pub fn shared_workers() -> Option<Arc<Workers>> {
    static WORKERS: LazyLock<Option<Arc<Workers>>> = LazyLock::new(|| {
        let threads = std::thread::available_parallelism().map_or(0, |cores| cores.get() - 1);
        (threads > 0).then(|| Workers::new(threads, Tuning { on_start: lower_priority, ..Tuning::default() }))
    });
    WORKERS.clone()
}

/// So that other requests go first. Not the lowest, because a worker briefly holds locks of the page cache. Only on
/// Linux is a priority a thread's own.
fn lower_priority() {
    #[cfg(target_os = "linux")]
    if let Err(error) = rustix::process::nice(10) {
        tracing::debug!(%error, "workers run at normal priority");
    }
}

#[cfg(feature = "simulation")]
impl crate::Db {
    /// Replaces the workers, and the budget for sorts and groups. They then spill to the system's temporary folder.
    pub fn use_workers(&mut self, workers: Option<Arc<Workers>>, budget: usize) {
        self.workspace = skink_query::Workspace::with_workers(workers, budget, || Ok(Box::new(tempfile::tempfile()?)));
    }
}
