//! `shutdown`. As with mongod, success is the connection closing.

use skink_value::{DocWriter, Result, ensure};

use super::Sequel;
use crate::request::{Call, Truth, arguments};

arguments! {
    struct Request {
        b"force" => _ignore_secondaries: Optional<Truth>,
        b"timeoutSecs" => _wait_for_secondaries: Optional<u64>,
    }
}

pub fn run(call: &mut Call<'_>, _reply: &mut DocWriter<'_>) -> Result<()> {
    call.parse::<Request>()?;
    let remote = call.client.peer.address;
    let is_trusted = call.server.config.requires_auth || remote.ip().is_loopback();
    ensure!(is_trusted, Unauthorized, "without authentication, shutdown must come from localhost");
    tracing::info!(%remote, "Received the shutdown command");
    call.server.stopper.stop();
    call.sequel = Sequel::HangUp;
    Ok(())
}
