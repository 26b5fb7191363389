//! What the user sees on standard error: lines, and on a terminal a progress bar beneath them.

use std::fmt::Display;
use std::io::Write;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

/// Draws nothing unless standard error is a terminal.
static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Work goes on even if nobody is listening.
pub fn say(line: impl Display) {
    BARS.suspend(|| _ = writeln!(std::io::stderr(), "{line}"));
}

/// Counts bytes, and is gone once dropped.
pub fn bytes_bar(label: impl Display, total: Option<u64>) -> ProgressBar {
    match total {
        Some(_) => bar(label, total, "{msg} {wide_bar} {bytes}/{total_bytes}, {eta} left"),
        None => bar(label, total, "{msg} {bytes}"),
    }
}

pub fn documents_bar(label: &str, total: u64) -> ProgressBar {
    bar(label, Some(total), "{msg} {wide_bar} {human_pos}/{human_len} documents, {eta} left")
}

/// A line that changes in place. Off a terminal, it is said now and then instead.
pub struct Status {
    line: ProgressBar,
    said: Instant,
}

impl Status {
    const INTERVAL: Duration = Duration::from_secs(5);

    pub fn new() -> Self {
        Self { line: bar("", None, "{msg}"), said: Instant::now() }
    }

    pub fn show(&mut self, text: String) {
        if !BARS.is_hidden() {
            self.line.set_message(text);
        } else if self.said.elapsed() >= Self::INTERVAL {
            say(text);
            self.said = Instant::now();
        }
    }
}

fn bar(label: impl Display, total: Option<u64>, template: &str) -> ProgressBar {
    let bar = BARS.add(total.map_or_else(ProgressBar::no_length, ProgressBar::new));
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    bar.with_style(style).with_message(label.to_string()).with_finish(ProgressFinish::AndClear)
}

/// As in "1 document" and "2 documents".
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
