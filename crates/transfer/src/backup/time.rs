//! A point in a server's history: seconds since 1970, and a counter of the commits within that second.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// Counters start at one, so with a counter of zero it is the very start of a second.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Time {
    seconds: u32,
    counter: u32,
}

impl Time {
    pub(crate) fn from_bits(bits: u64) -> Self {
        Self { seconds: (bits >> 32) as u32, counter: bits as u32 }
    }
}

impl From<bson::Timestamp> for Time {
    fn from(timestamp: bson::Timestamp) -> Self {
        Self { seconds: timestamp.time, counter: timestamp.increment }
    }
}

impl From<Time> for bson::Timestamp {
    fn from(time: Time) -> Self {
        Self { time: time.seconds, increment: time.counter }
    }
}

impl FromStr for Time {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if let Some((Ok(seconds), Ok(counter))) =
            text.split_once(':').map(|(left, right)| (left.parse(), right.parse()))
        {
            return Ok(Self { seconds, counter });
        }
        let instant: jiff::Timestamp =
            text.parse().or(Err("write a time with its zone, such as 2025-03-01T14:30:00Z, or seconds:counter"))?;
        if instant.subsec_nanosecond() != 0 {
            return Err("commits are dated to the second: leave out the fraction, or write seconds:counter");
        }
        Ok(Self { seconds: instant.as_second().try_into().or(Err("the year must be from 1970 to 2105"))?, counter: 0 })
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let instant = jiff::Timestamp::from_second(self.seconds.into()).map_err(|_| fmt::Error)?;
        write!(f, "{}:{} ({instant})", self.seconds, self.counter)
    }
}
