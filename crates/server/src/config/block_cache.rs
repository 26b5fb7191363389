//! The block cache's three settings, which make sense only together.

use std::path::PathBuf;

use skink_db::internal::{BlockCacheOptions, CacheDevice};

use super::memory;

/// A throttle of this many percent is none.
const OFF: u8 = 100;

#[derive(Debug, Default)]
pub struct Settings {
    pub path: Option<PathBuf>,
    size: Option<u64>,
    throttle: Option<u8>,
}

impl Settings {
    pub fn set_size(&mut self, text: &str) -> Result<(), String> {
        let (size, sizes) = (memory::parse_size(text)? as u64, BlockCacheOptions::SIZES);
        if !sizes.contains(&size) {
            let (least, most) = (sizes.start() >> 20, sizes.end() >> 40);
            return Err(format!("the block cache must be from {least}MB to {most}TB, not {text}"));
        }
        self.size = Some(size);
        Ok(())
    }

    pub fn set_throttle(&mut self, text: &str) -> Result<(), String> {
        let percent = if text == "off" { Ok(OFF) } else { text.strip_suffix('%').unwrap_or(text).parse() };
        let Ok(percent @ 1..=OFF) = percent else {
            return Err(format!("'{text}' is neither a whole percentage from 1 to 100 nor off"));
        };
        self.throttle = Some(percent);
        Ok(())
    }

    pub fn options(&self) -> Result<Option<BlockCacheOptions>, String> {
        match (&self.path, self.size) {
            (Some(path), Some(size)) => Ok(Some(BlockCacheOptions {
                device: CacheDevice::Path(path.clone()),
                size,
                throttle: Some(self.throttle.unwrap_or(BlockCacheOptions::DEFAULT_THROTTLE)).filter(|&most| most < OFF),
            })),
            (Some(_), None) => Err("--block-cache needs --block-cache-size, such as 100GB".into()),
            (None, None) if self.throttle.is_none() => Ok(None),
            (None, _) => Err("--block-cache-size and --block-cache-throttle need --block-cache PATH".into()),
        }
    }
}
