//! `ping`.

use skink_value::{DocWriter, Result};

use crate::request::Call;

pub fn run(call: &mut Call<'_>, _reply: &mut DocWriter<'_>) -> Result<()> {
    call.parse()
}
