//! The secrets with which a client, on a second connection, stops what its first one is running.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use skink_db::internal::Watch;
use skink_value::{Result, error};

use crate::operations::Peer;

#[derive(Default)]
pub struct CancelKeys(Mutex<HashMap<i32, (i32, Arc<Watch>)>>);

impl CancelKeys {
    pub(super) fn issue(&self, peer: &Peer) -> Result<i32> {
        let secret = getrandom::u32().map_err(|cause| error!(InternalError, "cannot get random bytes: {cause}"))?;
        self.0.lock().insert(peer.id, (secret.cast_signed(), Arc::clone(&peer.watch)));
        Ok(secret.cast_signed())
    }

    /// A connection that is idle forgets this when its next statement begins.
    pub(super) fn cancel(&self, id: i32, secret: i32) {
        self.0.lock().get(&id).filter(|(issued, _)| *issued == secret).inspect(|(_, watch)| watch.kill());
    }

    pub(super) fn forget(&self, id: i32) {
        self.0.lock().remove(&id);
    }
}
